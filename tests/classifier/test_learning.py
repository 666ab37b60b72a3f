import tracemalloc
import weakref

import pytest

from streamnb import Classifier, Document, InvalidDocument, InvalidSettings, Lesson, Refused
from streamnb.upkeep.models import delete_model
from streamnb.values import limits
from tests.models import recount, stored_counters, topical_texts

MAIL = b"From: a@example.com\nSubject: Cheap watches\nMessage-ID: <1@x>\n\nBuy now\nFrom us\n"


@pytest.fixture
def classifier(config):
    with Classifier(config=config) as classifier:
        yield classifier


@pytest.mark.parametrize(("document", "preset"), [(MAIL, "mail"), ("some text", "text")])
def test_the_first_learn_picks_the_preset(classifier, document, preset):
    classifier.learn(document, "spam")
    assert classifier.stats().settings.preset == preset


def test_the_reported_copy_of_a_mail_is_the_same_document(classifier, config):
    classifier.learn(b"Subject: other\n\nBuy", "ham")
    before = stored_counters(config.redis_url)
    first = classifier.learn(MAIL, "spam")
    delivered = b"From a@example.com Sat Jan  2 09:00:00 2027\nReceived: by x\nX-Spam-Flag: YES\n"
    copy = delivered + MAIL.replace(b"Cheap ", b"***SPAM*** Cheap\n ").replace(
        b"\nFrom us", b"\n>From us"
    )
    copy = copy.replace(b"\n", b"\r\n") + b"\r\n"
    again = classifier.learn(copy, "spam")
    assert (again.id, again.status) == (first.id, "unchanged")
    assert classifier.learn(copy, "ham").status == "relabelled"
    assert classifier.unlearn(MAIL).status == "unlearned"
    assert stored_counters(config.redis_url) == before
    assert list(classifier.stats().classes) == ["ham"]


def test_two_mails_that_share_a_message_id_stay_two(classifier):
    classifier.learn_many([MAIL, MAIL + b"more"], "spam")
    assert classifier.stats().documents == 2


def test_a_text_with_no_id_counts_each_time_and_is_unlearned_by_its_receipt(classifier):
    receipts = classifier.learn_many(["same", "same"], ["ham", "ham"])
    assert classifier.stats().documents == 2
    with pytest.raises(InvalidDocument, match="id on its receipt"):
        classifier.unlearn("same")
    classifier.unlearn(id=receipts[0].id)
    assert classifier.stats().documents == 1


def test_unlearning_an_unknown_mail_changes_nothing(classifier, config):
    classifier.learn(MAIL, "spam")
    before = stored_counters(config.redis_url)
    assert classifier.unlearn(MAIL + b"more").status == "unchanged"
    assert stored_counters(config.redis_url) == before


def test_unlearning_before_any_learning_leaves_the_preset_open_and_still_stands(classifier):
    assert classifier.unlearn(id="unknown").status == "unchanged"
    assert classifier.stats().settings is None
    (late,) = classifier.teach([Lesson(Document(MAIL, "unknown", ("spam",)), submitted=1)])
    assert late.status == "superseded"
    assert classifier.stats().settings.preset == "mail"


def test_a_known_id_with_other_content_is_refused_and_the_rest_goes_on(classifier):
    classifier.learn("first", "ham", id="7")
    with pytest.raises(Refused, match="index 0: Another document") as refused:
        classifier.learn_many([Document("second", "7"), "third"], "ham")
    assert [receipt.status for receipt in refused.value.receipts] == ["refused", "learned"]
    classifier.unlearn(id="7")
    assert classifier.learn("second", "ham", id="7").status == "learned"


def test_an_automatic_lesson_is_told_that_a_person_s_stands(classifier):
    automatic = Lesson(Document(MAIL, labels=("spam",)), automatic=True)
    classifier.teach([automatic])
    classifier.learn(MAIL, "ham")
    (receipt,) = classifier.teach([automatic])
    assert (receipt.status, receipt.reason) == (
        "superseded",
        "A person labelled it ham, and that stands.",
    )


def test_past_the_undo_window_old_counts_stay(config, shared_server):
    classifier = Classifier(config=config, preset="textbook", undo_window=2)
    for word in ("one", "two", "three", "four"):
        classifier.learn(word, "ham", id=word)
    assert shared_server.client.hlen("streamnb:{default}:1:retained:ham") == 2
    assert classifier.unlearn(id="one").status == "expired"
    assert classifier.unlearn(id="four").status == "unlearned"
    relabel = classifier.learn("two", "spam", id="two")
    assert relabel.status == "relabelled"
    assert "undo window" in relabel.reason
    left = [(["one"], "ham"), (["two"], "ham"), (["three"], "ham"), (["two"], "spam")]
    assert stored_counters(config.redis_url) == recount(left)


def test_labels_that_differ_only_in_case_or_padding_are_one_class(classifier):
    classifier.learn_many(list("abcde"), [" spam", "Spam", "spam\n", 1, True])
    assert list(classifier.stats().classes) == ["1", "True", "spam"]


@pytest.mark.parametrize(
    ("document", "label", "message"),
    [
        ("text", None, "no label"),
        ("text", " ", "blank"),
        ("text", "", "1 to 200 characters"),
        ("text", float("nan"), "must be text"),
        ("text", ["a", "b"], "exactly one"),
        (12, "ham", "not int"),
        ({"word": 0.5}, "ham", "whole number"),
        (bytes(limits.MAX_DOCUMENT_BYTES + 1), "ham", "the limit is"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_bad_input_is_refused_with_its_cause(config, document, label, message):
    classifier = Classifier(config=config, preset="text")
    with pytest.raises(InvalidDocument, match=message):
        classifier.learn(document, label)
    assert classifier.stats().documents == 0


def test_lists_of_different_lengths_are_refused_before_anything_is_learned(classifier):
    with pytest.raises(InvalidDocument, match="as many labels"):
        classifier.learn_many(["a", "b"], ["ham"])
    with pytest.raises(InvalidDocument, match="takes a list"):
        classifier.classify_many("one text")
    assert classifier.stats().documents == 0


def test_the_number_of_classes_is_limited(classifier):
    labels = [f"class{number}" for number in range(limits.MAX_CLASSES + 1)]
    with pytest.raises(Refused, match="1,000 classes"):
        classifier.learn_many(labels, labels)
    assert len(classifier.classify("class7").probabilities) == limits.MAX_CLASSES


def test_a_model_s_settings_cannot_change(config):
    Classifier(config=config, preset="textbook", alpha=0.5)
    Classifier(config=config, preset="textbook", alpha="0.5")
    with pytest.raises(InvalidSettings, match="other settings"):
        Classifier(config=config, preset="textbook")


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("post", {}, "Unknown preset"),
        ("text", {"alfa": 1}, "Unknown setting"),
        ("textbook", {"alpha": -1}, "alpha"),
        ("text", {"count": "occurrences"}, "count=presence"),
        (None, {"alpha": 1}, "Name a preset"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(preset, settings, message):
    with pytest.raises(InvalidSettings, match=message):
        Classifier.scratch(preset, **settings)


def test_unlearning_works_before_a_multi_label_model_has_any_class():
    classifier = Classifier.scratch("text", multi_label=True)
    first, _ = classifier.learn_many(["one text", "another"], [[], []])
    assert classifier.unlearn(id=first.id).status == "unlearned"
    assert classifier.stats().documents == 1


def test_a_deleted_model_comes_back_with_the_settings_that_the_classifier_was_given(config):
    with Classifier(config=config, preset="textbook", alpha=0.5) as classifier:
        settings = classifier.stats().settings
        delete_model(config)
        classifier.learn("some text", "ham")
        assert classifier.stats().settings == settings


def test_a_dropped_classifier_frees_its_mirror_without_a_garbage_collection(config):
    classifier = Classifier(config=config)
    classifier.learn_many(*zip(*topical_texts(200), strict=True))
    store = weakref.ref(classifier._store)
    del classifier
    assert store() is None


def test_a_first_batch_with_very_many_classes_takes_little_memory():
    texts = [text for text, _ in topical_texts(2000, words=20)]
    classifier = Classifier.scratch("text")
    classifier.warm_up()
    tracemalloc.start()
    try:
        classifier.learn_many(texts, [n % 500 for n in range(len(texts))])
        assert tracemalloc.get_traced_memory()[1] < 300_000_000
    finally:
        tracemalloc.stop()
    assert classifier.stats().documents == len(texts)


@pytest.mark.parametrize(("last", "is_multi_label"), [(["a", "b"], True), ("b", False)])
def test_a_first_call_is_judged_by_all_its_labels(monkeypatch, last, is_multi_label):
    monkeypatch.setattr("streamnb.classifier.classifier._BATCH_LESSONS", 10)
    classifier = Classifier.scratch()
    classifier.learn_many([f"w{n}" for n in range(31)], iter([*"a" * 30, last]))
    stats = classifier.stats()
    assert (stats.documents, stats.settings.multi_label) == (31, is_multi_label)


def test_a_new_model_learns_from_a_generator_before_it_ends(monkeypatch):
    monkeypatch.setattr("streamnb.classifier.classifier._BATCH_LESSONS", 10)
    classifier = Classifier.scratch()

    def feed():
        yield from (f"w{n}" for n in range(25))
        assert classifier.stats().documents == 20

    assert len(classifier.learn_many(feed(), "a")) == 25
