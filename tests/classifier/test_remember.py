"""Remembered verdicts, and lessons that are only an id and a label."""

import io
import random
from datetime import datetime, timedelta

import pytest
import redis
from msgspec.structs import replace

from streamnb import (
    Classifier,
    Document,
    InvalidSettings,
    Lesson,
    Refused,
    export_model,
    import_model,
)
from streamnb.classifier import LiveModel
from streamnb.store.remembered import Entries
from streamnb.upkeep.models import delete_model
from streamnb.values.config import Config
from tests.models import stored_counters, topical_texts
from tests.rules.test_passages import HAM, SPAM, words
from tests.servers import wait_for

LABELS = ("billing", "cards", "other")


def tickets(count, seed=0, prefix="t"):
    texts = topical_texts(count, LABELS, seed, words=15)
    return [
        Document(text, f"{prefix}{n}", (label,), title=text[:12], numbers={"size": n % 7})
        for n, (text, label) in enumerate(texts)
    ]


def mails(count):
    texts = topical_texts(count, words=1200)  # Past the budget of words, which passages read on.
    header = "From: a{0}@example.org\nMessage-ID: <{0}@example.org>\nSubject: about {0}\n\n"
    return [
        Document((header.format(n) + text).encode(), labels=(label,))
        for n, (text, label) in enumerate(texts)
    ]


def by_id(id, *labels, user=None):
    return Lesson(Document(None, id, labels, user=user))


def statuses(receipts):
    return [receipt.status for receipt in receipts]


def kept_bytes(url):
    with redis.Redis.from_url(url) as client:
        return sum(client.memory_usage(key, samples=0) or 0 for key in client.keys("*:remembered*"))


@pytest.fixture
def model(config):
    with Classifier(config=config, preset="text", remember="1h") as classifier:
        classifier.learn_many(tickets(60, seed=9, prefix="first"))
        yield classifier


@pytest.mark.parametrize(
    ("preset", "documents"),
    [("text", tickets(150)), ("textbook", tickets(50)), ("mail", mails(40))],
)
def test_feedback_by_id_is_learning_the_document(redis_url, preset, documents):
    with (
        Classifier("late", redis_url, preset=preset, remember="1h") as late,
        Classifier("plain", redis_url, preset=preset) as plain,
    ):
        late.classify_many(documents)
        ids = [each.id for each in late.history()]
        receipts = late.teach([by_id(id, *d.labels) for id, d in zip(ids, documents, strict=True)])
        assert receipts == plain.learn_many(documents)
        assert stored_counters(redis_url, "late") == stored_counters(redis_url, "plain")
        for ours, theirs in zip(*(m.classify_many(documents) for m in (late, plain)), strict=True):
            assert ours.probabilities == pytest.approx(theirs.probabilities, abs=1e-3)

        assert set(statuses(late.learn_many(documents))) == {"unchanged"}
        late.unlearn_many(ids=ids)
        assert not +stored_counters(redis_url, "late")


def test_a_learned_id_needs_no_remember_however_lessons_are_batched(redis_url):
    first, second, third = (Document(f"some words {n}", n, ("a",)) for n in "xyz")
    lessons = [
        *map(Lesson, (first, second, third)),
        by_id("x", "b"),
        by_id("y", "a"),
        by_id("x", "c"),
        Lesson(third, unlearn=True),
        by_id("z", "b"),
        by_id("never", "b"),
    ]
    with (
        Classifier("together", redis_url) as together,
        Classifier("apart", redis_url) as apart,
        Classifier("plain", redis_url) as plain,
    ):
        receipts = together.teach(lessons)
        assert receipts == [apart.teach([lesson])[0] for lesson in lessons]
        expected = ["relabelled", "unchanged", "relabelled", "unlearned", "refused", "refused"]
        assert statuses(receipts[3:]) == expected
        plain.learn(first, "c")
        plain.learn(second)
        assert stored_counters(redis_url, "together") == stored_counters(redis_url, "plain")
        assert stored_counters(redis_url, "apart") == stored_counters(redis_url, "plain")
        with pytest.raises(Refused, match="Another document"):
            together.learn("other words", "a", id="x")


def test_an_id_of_which_nothing_is_kept_gets_a_clear_receipt(config, model):
    with pytest.raises(Refused, match=r"no verdict on it is remembered.*remember=1h"):
        model.learn(id="never", label="cards")
    model.classify(Document("not kept", "secret"), remember=False)
    model.classify(Document(" ", "blank"))
    assert statuses(model.teach([by_id("secret", "a"), by_id("blank", "a")])) == ["refused"] * 2
    model.change(undo_window=1, remember="off")
    model.learn_many(tickets(90))
    assert model.learn(id="first0", label="new").status == "expired"
    with pytest.raises(Refused, match="remembers no verdicts"):
        model.learn(id="never", label="cards")
    with Classifier("missing", config.redis_url) as missing:
        assert statuses(missing.teach([by_id("never", "a")])) == ["refused"]
    assert not redis.Redis.from_url(config.redis_url).keys("*missing*")


def test_the_first_verdict_after_a_change_is_remembered(model):
    model.change(remember="2h")
    model.classify(Document("after a change", "x"))
    assert model.learn(id="x", label="cards").status == "learned"


def test_history_has_every_verdict_on_an_id_or_a_mail(model):
    mail, started = mails(1)[0].content, datetime.now()
    model.classify_many(["no id", Document("card lost", 7), Document(mail, user="Ann+x@a.org")])
    between = datetime.now()
    verdict = model.classify(Document("card found", 7), explain=3)

    first, scanned, second = model.history(since=started)
    assert list(model.history(id=7)) == [first, second]
    assert list(model.history(since=between)) == [second]
    assert list(model.history(message_id="0@example.org")) == [scanned]
    assert list(model.history(user="ann@a.org")) == [scanned]
    assert (second.label, second.probability) == (verdict.label, verdict.probability)
    assert second.explanations == verdict.explanations
    model.learn(id=7, label="cards")
    assert model.learn("card found", "cards", id=7).status == "unchanged"
    assert model.learn(mail, "other").id == scanned.id


def test_verdicts_level_off_at_their_budget_and_the_latest_stay(config, model):
    model.change(remember_budget="4MB")
    texts, sizes = [each.content for each in tickets(1200)], []
    for turn in range(12):
        model.classify_many([Document(text, f"{turn}-{n}") for n, text in enumerate(texts)])
        sizes.append(kept_bytes(config.redis_url))
    assert max(sizes) <= 4_000_000
    assert min(sizes[-4:]) > 3_000_000
    assert statuses(model.teach([by_id("0-0", "a"), by_id("11-0", "a")])) == ["refused", "learned"]


def test_verdicts_go_when_their_time_is_up_with_no_process_running(config, model):
    model.classify_many(tickets(5))
    model.change(remember=timedelta(seconds=1))
    model.close()
    wait_for(lambda: not kept_bytes(config.redis_url))


@pytest.mark.parametrize("action", ["off", "delete", "import"])
def test_nothing_kept_outlives_remember_or_its_model(config, model, action):
    model.classify(Document("a verysecretword", "x"))
    export_model(file := io.BytesIO(), config=config)
    with Classifier(config=config) as stale:
        stale.warm_up()
        state = stale._store.state()
        if action == "off":
            model.change(remember="off")
        elif action == "delete":
            delete_model(config)
        else:
            import_model(io.BytesIO(file.getvalue()), config=config, replace=True)
        # As a process does that has yet to see the change.
        stale._store.remembered.add(state, Entries([], []))
    assert not kept_bytes(config.redis_url)
    assert statuses(model.teach([by_id("x", "a")])) == ["refused"]


def test_a_full_redis_still_classifies_and_can_be_told_to_forget(own_server, caplog):
    with Classifier(config=Config(redis_url=own_server.url), preset="text", remember="1h") as model:
        model.learn_many(tickets(60, prefix="first"))
        model.classify_many(tickets(10))
        own_server.client.config_set("maxmemory", 1)
        assert model.classify(Document("words", "late")).label
        assert "not being remembered" in caplog.text
        assert len(list(model.history())) == 10
        model.change(remember="off")
    assert not kept_bytes(own_server.url)


def test_feedback_by_id_follows_changes_of_classes(model):
    model.classify_many(tickets(2))
    model.relabel("cards", "plastic")
    model.retire("other")
    before = model.stats().classes["plastic"].documents
    assert statuses(model.teach([by_id("t0", "cards"), by_id("t1", "other")])) == [
        "learned",
        "retired",
    ]
    assert model.stats().classes["plastic"].documents == before + 1


@pytest.mark.parametrize("id", ["t0", "first0"], ids=["remembered", "learned"])
def test_a_users_feedback_by_id_is_that_users_alone(config, model, id):
    document = tickets(1)[0] if id == "t0" else tickets(60, seed=9, prefix="first")[0]
    shared = model.classify(document, remember=id == "t0")
    wanted = next(label for label in LABELS if label != shared.label)
    counters = stored_counters(config.redis_url)
    lessons = [by_id(id, wanted, user="ann"), by_id("never", wanted, user="ann")]
    assert statuses(model.teach(lessons)) == ["learned", "refused"]

    as_ann = Document(
        document.content, id, (wanted,), document.title, user="ann", numbers=document.numbers
    )
    assert model.classify(as_ann).label == wanted
    assert model.classify(document) == shared
    assert stored_counters(config.redis_url) == counters
    assert model.learn(as_ann).status == "unchanged"


def test_a_server_remembers_why_and_never_learns_the_start_of_a_mail(config):
    *trained, whole, cut = mails(32)
    with Classifier(config=config, preset="mail", remember="1h") as model:
        model.learn_many(trained)
        live = LiveModel(config)
        live.warm_up(30)
        expected = live.classify(whole.content, 10, remember=False)
        live.classify(whole.content)
        live.classify(cut.content, is_whole=False)
        live.classify(Document("at once", "soon"))
        assert statuses(live.teach([by_id("soon", "ham")])) == ["learned"]
        live.close()
        first, second, _ = model.history()
        assert first.explanations == expected.explanations
        assert (first.score >= 5) == (expected.label == "spam" and expected.outcome == "sure")
        lessons = [by_id(each.id, "ham") for each in (first, second)]
        assert statuses(model.teach(lessons)) == ["learned", "refused"]


@pytest.mark.parametrize("preset", ["mail", "text"])
def test_mails_that_a_server_remembers_together_are_each_as_if_alone(config, preset, monkeypatch):
    def mail(*texts):
        return b"From: a@example.org\nSubject: hello\n\n" + "\n".join(texts).encode()

    monkeypatch.setattr("streamnb.classifier.recorder._BATCH_SECONDS", 3600)
    chance, kinds = random.Random(0), [("ham", HAM), ("spam", SPAM)] * 60
    padded = [mail(words(HAM, 1000, chance), words(SPAM, 130, chance)) for _ in range(2)]
    contents = [mail(words(HAM, 30, chance)), padded[0], b"nothing known", padded[1]]
    documents = [Document(each, user=user) for user in (None, "ann") for each in contents]
    with Classifier(config=config, preset=preset, remember="1h") as model:
        model.learn_many(Document(mail(words(own, 40, chance)), labels=(n,)) for n, own in kinds)
        model.learn(documents[4], "spam")
        model.block("b@example.org")
        documents.insert(2, Document(contents[0].replace(b"a@", b"b@")))
        live, kept = LiveModel(config), []
        live.warm_up(30)
        for is_alone in (False, True):
            for number, document in enumerate(documents):
                live.classify(document, is_whole=number != 3, queue_id=str(number))
                if is_alone:
                    live._recorder.flush()
            live._recorder.flush()
            ids = [each.id for each in model.history()]
            kept.append(model._store.remembered.documents(model._store.state(), ids))
        live.close()
        seen = [replace(each, at=0) for each in model.history()]
    assert seen[: len(documents)] == seen[len(documents) :]
    assert kept[0] == kept[1]
    assert ("(one passage)" in str(seen[4].explanations)) == (preset == "mail")


def test_remember_takes_a_time_and_locks_out_no_program(config):
    with Classifier(config=config, preset="text") as model:
        assert model.change(remember="1.5h").remember == 5400
        for bad in ("7", "soon", -1, True):
            with pytest.raises(InvalidSettings, match="remember"):
                model.change(remember=bad)
    Classifier(config=config, preset="text").close()


def test_a_users_report_by_id_clears_a_mail_that_a_passage_flags(config):
    def mail(*texts):
        return b"From: a@example.org\nSubject: hello\n\n" + "\n".join(texts).encode()

    chance, model = random.Random(0), Classifier(config=config, preset="mail", remember="1h")
    kinds = [("ham", HAM), ("spam", SPAM)] * 60
    model.learn_many(Document(mail(words(own, 40, chance)), labels=(name,)) for name, own in kinds)
    padded = mail(words(HAM, 1000, chance), words(SPAM, 130, chance))
    anns = Document(padded, user="ann")
    assert model.classify(anns, explain=999).label == "spam"
    (seen,) = model.history()
    assert "(one passage)" in str(seen.explanations)
    report = Document(None, seen.id, ("ham",), user="ann")
    for status in ("learned", "unchanged"):
        assert model.learn(report).status == status
        verdict = model.classify(anns)
        assert (verdict.label, verdict.outcome) == ("ham", "sure")
        assert verdict.probability < 0.999  # No more than it takes.
    assert model.classify(padded).label == "spam"
