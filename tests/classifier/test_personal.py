import io

import pytest
from msgspec.structs import replace

from streamnb import (
    Classifier,
    Document,
    InvalidDocument,
    Lesson,
    Refused,
    export_model,
    import_model,
)
from streamnb.classifier import personal, reports
from tests.models import stored_counters, topical_texts

TEXTS, LABELS = zip(*topical_texts(800), strict=True)
OTHERS = [text for text, _ in topical_texts(200, seed=1)]
NEWSLETTER = TEXTS[LABELS.index("ham")] + " weekly garden digest tulips roses unsubscribe"


@pytest.fixture
def classifier(config):
    with Classifier(config=config) as classifier:
        classifier.learn_many(TEXTS, LABELS)
        yield classifier


def by(user, text=NEWSLETTER, id="1"):
    return Document(text, id, user=user)


def test_a_report_changes_that_user_s_verdicts_at_once_and_nobody_else_s(classifier, config):
    counters, before = stored_counters(config.redis_url), classifier.classify(by(None))
    assert classifier.learn(by("Ann"), "spam").status == "learned"
    own, near, other, shared = Classifier(config=config).classify_many(
        [by("ann"), by("ANN", NEWSLETTER.replace("tulips", "lilies")), by("bob"), by(None)]
    )
    assert (before.label, own.label, own.outcome, near.label) == ("ham", "spam", "sure", "spam")
    assert other == shared == before
    assert stored_counters(config.redis_url) == counters
    (explanation,) = classifier.classify(by("ann"), explain=1).explanations
    assert explanation.contributions[0][0] == "(personal corrections)"


def hmgets(server):
    return server.client.info("commandstats").get("cmdstat_hmget", {"calls": 0})["calls"]


@pytest.fixture
def reader(classifier, config, monkeypatch):
    """Another process, which copies a user's corrections in several steps, and checks them."""
    monkeypatch.setattr(personal, "_LOAD_STEP", 40)
    classifier.learn_many([by("ann", text, text) for text in OTHERS[:8]] + [by("ann")], "spam")
    documents = [by(user, text) for user in ("ann", "bob") for text in [NEWSLETTER, *OTHERS[:9]]]
    with (
        Classifier(config=config) as copying,
        Classifier(config=replace(config, mirror=False)) as direct,
    ):
        copying.warm_up()

        def check():
            expected = direct.classify_many(documents)
            assert copying.classify_many(documents[:1]) == expected[:1]
            for _ in range(3):
                assert list(map(copying.classify, documents)) == expected
            return expected

        copying.check = check
        yield copying


def test_a_busy_user_s_verdicts_ask_redis_nothing_while_others_teach(
    classifier, reader, shared_server
):
    reader.check()
    classifier.learn("more words", "ham")
    classifier.learn(by("carol"), "spam")
    before = hmgets(shared_server)
    assert reader.classify_many([by("ann")])[0].label == "spam"
    assert hmgets(shared_server) == before


def report_unseen(classifier, _):
    classifier.unlearn(by("ann"))
    classifier.learn_many([by("carol", id=str(n)) for n in range(20)], "spam")


def import_another(classifier, config):
    classifier.unlearn(by("ann"))
    export_model(file := io.BytesIO(), config=config)
    import_model(io.BytesIO(file.getvalue()), config=config, replace=True)


@pytest.mark.parametrize(
    "change",
    [
        lambda classifier, _: classifier.learn(by("bob"), "spam"),
        lambda classifier, _: classifier.learn(by("ann"), "ham"),
        lambda classifier, _: classifier.unlearn(by("ann")),
        lambda classifier, _: classifier.relabel("spam", "advert"),
        report_unseen,
        import_another,
    ],
)
def test_a_copy_of_a_user_s_corrections_never_outlasts_them(classifier, config, reader, change):
    before = reader.check()
    change(classifier, config)
    assert reader.check() != before


def test_a_report_leaves_unlike_mail_alone(classifier):
    classifier.learn(by("ann"), "spam")
    own, shared = (
        classifier.classify_many(by(user, text) for text in OTHERS) for user in ("ann", None)
    )
    assert sum(a.label != b.label for a, b in zip(own, shared, strict=True)) <= 2


def test_a_report_counts_once_and_can_be_changed_or_taken_back(classifier, shared_server):
    before = classifier.classify(by("ann"))
    classifier.learn(by("ann"), "spam")
    reported = classifier.classify(by("ann"))
    assert classifier.learn(by("ann"), "Spam").status == "unchanged"
    assert classifier.classify(by("ann")) == reported
    assert classifier.learn(by("ann"), "ham").status == "relabelled"
    assert classifier.classify(by("ann")).label == "ham"
    classifier.learn(by("ann"), "spam")
    assert classifier.unlearn(by("ann")).status == "unlearned"
    assert classifier.classify(by("ann")) == before
    assert not shared_server.client.exists("streamnb:{default}:1:personal:ann")


def test_a_user_s_memory_follows_the_latest_reports(classifier, shared_server, monkeypatch):
    monkeypatch.setattr(reports, "MOST_REPORTS", 3)
    for number in range(10):
        classifier.learn(by("ann", f"only{number}x", str(number)), "spam")
    assert shared_server.client.hlen("streamnb:{default}:1:reports:ann") == 3
    words = shared_server.client.hkeys("streamnb:{default}:1:personal:ann")
    assert {word for word in words if word.startswith(b"only")} == {b"only7x", b"only8x", b"only9x"}


def test_a_report_to_an_untrained_model_says_that_it_must_wait(config):
    classifier = Classifier(config=config)
    assert (
        "once the shared model is trained" in classifier.learn(by("ann", "tulips"), "spam").reason
    )
    classifier.learn_many(TEXTS, LABELS)
    assert classifier.classify(by("ann", "tulips")).label == "spam"


def test_a_report_can_also_teach_the_shared_model(classifier):
    shared = Lesson(Document(NEWSLETTER, "1", ("spam",)), source="ann")
    own = Lesson(Document(NEWSLETTER, "1", ("spam",), user="ann"))
    assert [receipt.status for receipt in classifier.teach([own, shared])] == ["learned"] * 2
    assert classifier.stats().documents == len(TEXTS) + 1
    assert {each.user for each in classifier.taught(user="Ann")} == {"ann", None}


def test_a_user_s_name_cannot_reach_another_s_records(classifier):
    with pytest.raises(InvalidDocument, match="NUL"):
        classifier.unlearn(id="1\0ann")


def test_a_report_on_a_delivered_copy_counts_in_full_for_mail_on_its_way(config):
    classifier = Classifier(config=config, preset="mail")
    classifier.learn_many(TEXTS, LABELS)
    scanned = f"Subject: Digest\n\n{NEWSLETTER}"
    hops = (
        "Delivered-To: ann@example.org\nReceived: from mx.example.org by store with LMTP for ann\n"
    )
    classifier.learn(by("ann", hops + scanned), "spam")
    assert classifier.classify(by("ann", scanned)).outcome == "sure"
    assert classifier.classify(by("ann", scanned)).label == "spam"


def test_a_report_that_later_ones_pushed_out_counts_again_when_repeated(classifier, monkeypatch):
    monkeypatch.setattr(reports, "MOST_REPORTS", 3)
    for turn in range(2):
        assert classifier.learn(by("ann"), "spam").status == "learned"
        assert classifier.learn(by("ann"), "spam").status == "unchanged"
        assert classifier.classify(by("ann")).label == "spam"
        for word in ("first", "second", "third"):
            classifier.learn(by("ann", f"{word}{turn}", f"{word}{turn}"), "spam")
        assert classifier.classify(by("ann")).label == "ham"


def test_a_report_counts_again_once_the_shared_model_has_turned_against_it(classifier):
    classifier.learn(by("ann"), "ham")
    classifier.learn_many([f"{NEWSLETTER} {n}" for n in range(20)], "spam")
    assert classifier.classify(by("ann")).label == "spam"
    assert classifier.learn(by("ann"), "ham").status == "learned"
    assert classifier.classify(by("ann")).label == "ham"


def test_undoing_a_changed_report_restores_the_one_before(classifier, shared_server):
    classifier.learn(by("ann"), "spam")
    reported = classifier.classify(by("ann"))
    for _ in range(2):
        classifier.teach([Lesson(Document(NEWSLETTER, "1", ("ham",), user="ann"), source="slip")])
        assert classifier.undo(classifier.taught(source="slip"))[0].status == "relabelled"
        assert classifier.classify(by("ann")) == reported
    classifier.learn(by("ann"), "ham")
    assert classifier.undo(classifier.taught(user="ann"))[0].status == "unlearned"
    assert not shared_server.client.keys("streamnb:{default}:1:*:ann")


def test_a_shared_teacher_s_report_is_learned_or_refused_as_a_whole(config):
    config = replace(config, shared_teachers=("ann",))
    tags = Classifier(config=replace(config, model="tags"), preset="text", multi_label=True)
    assert tags.learn(by("ann"), ["a", "b"]).status == "learned"
    assert tags.learn(by("ann"), ["a", "b"]).status == "unchanged"
    assert tags.unlearn(by("ann")).status == "unlearned"
    classifier = Classifier(config=config)
    classifier.learn("other content", "ham", id="1")
    with pytest.raises(Refused, match="Another document"):
        classifier.learn(by("ann"), "spam")
    assert classifier.taught(user="ann") == []
