"""A model follows labels that change their meaning, and stays put where they only seem to."""

import logging
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from streamnb import Classifier, Document, Lesson
from tests.models import stored_counters, topical_texts

TEAMS = {topic: f"team {topic // 3}" for topic in range(12)}


def stream(count, teams=TEAMS, seed=0):
    """Each topic has words of its own. An id starts with its topic."""
    chance, documents = random.Random(seed), []
    for number in range(count):
        topic = chance.choice(list(teams))
        own = [f"{'abcdefghijkl'[topic] * 2}{chance.choice('mnopqrstuv')}" for _ in range(4)]
        words = own + chance.choices(["the", "my", "is", "to", "why", "how", "can"], k=4)
        text = " ".join(chance.sample(words, len(words)))
        documents.append(Document(text, f"{topic}/{seed}/{number}", (teams[topic],)))
    return documents


OLD = stream(600)
CHANGES = {
    "topic": TEAMS | {0: "team 3"},
    "rename": TEAMS | dict.fromkeys((0, 1, 2), "new"),
    "merge": TEAMS | dict.fromkeys((0, 1, 2), "team 1"),
    "split": TEAMS | {0: "new"},
    "swap": TEAMS | dict.fromkeys((0, 1, 2), "team 1") | dict.fromkeys((3, 4, 5), "team 0"),
}


def run(model, documents, only_mistakes=False):
    """Classify, then learn. Return how many verdicts were wrong."""
    wrong = 0
    for each in documents:
        is_wrong = (model.classify(each).label,) != each.labels
        wrong += is_wrong
        if is_wrong or not only_mistakes:
            model.learn(each)
    return wrong


def trained(preset="text", documents=OLD, **settings):
    model = Classifier.scratch(preset, **settings)
    model.learn_many(documents)
    return model


def moves(model):
    return model.taught(source="label-drift")


def topic_of(taught):
    return int(taught.id.split("/")[0])


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_followed_by_moving_the_documents_it_concerns(change):
    teams, model = CHANGES[change], trained()
    documents = stream(300, teams, seed=1)
    assert run(model, documents) < 0.6 * run(trained(follow_drift=False), documents)
    moved = moves(model)
    assert len(moved) >= 20
    assert sum(each.labels == (teams[topic_of(each)],) for each in moved) >= 0.9 * len(moved)
    assert sum(drift.documents for drift in model.stats().drifts) >= len(moved)


@pytest.mark.parametrize("last", [3, 6])
def test_a_change_is_followed_when_only_mistakes_are_reported(last):
    """The reports may continue a run of their label, with which the training ended."""
    model = trained(documents=OLD + stream(3, {last: TEAMS[last]}, seed=2))
    run(model, stream(600, CHANGES["merge"], seed=1), only_mistakes=True)
    assert {topic_of(each) for each in moves(model)} == {0, 1, 2}


def test_a_change_that_reverts_is_followed_back():
    model = trained()
    run(model, stream(400, CHANGES["merge"], seed=1))
    run(model, stream(400, seed=2))
    assert run(model, stream(200, seed=3)) <= 4


def test_moves_are_logged_exact_kept_through_a_repeat_and_undone(config, caplog):
    new = stream(300, CHANGES["rename"], seed=1)
    with Classifier(config=config, preset="text") as model:
        model.learn_many(OLD)
        with caplog.at_level(logging.INFO, "streamnb"):
            run(model, new)
        assert "from 'team 0' to 'new'" in caplog.text
        labels = {each.id: each.labels for each in model.taught()}
        assert_is_recount(
            config, [replace(each, labels=labels[each.id]) for each in OLD + new], "a"
        )

        moved = moves(model)
        receipts = model.learn_many(OLD)
        assert {receipt.status for receipt in receipts} == {"unchanged"}
        assert sum("was moved to new" in receipt.reason for receipt in receipts) == len(moved) > 100
        assert moves(model) == moved

        assert Counter(receipt.status for receipt in model.undo(moved)) == {
            "relabelled": len(moved)
        }
        assert model.stats().drifts == ()
        assert_is_recount(config, OLD + new, "b")


def assert_is_recount(config, documents, name):
    with Classifier(config=replace(config, model=name), preset="text", follow_drift=False) as other:
        other.learn_many(documents)
    assert stored_counters(config.redis_url, config.model) == stored_counters(
        config.redis_url, name
    )


def test_a_person_can_confirm_or_overrule_a_move():
    model = trained()
    run(model, stream(300, CHANGES["rename"], seed=1))
    by_id = {each.id: each for each in OLD}
    confirmed, overruled = (by_id[each.id] for each in moves(model)[:2])
    assert model.learn(confirmed, "new").status == "unchanged"
    assert model.learn(overruled, "team 2").status == "relabelled"
    model.undo(moves(model))
    labels = {each.id: each.labels for each in model.taught()}
    assert (labels[confirmed.id], labels[overruled.id]) == (("new",), ("team 2",))


def test_undoing_a_bad_feed_takes_back_what_it_moved():
    model = trained()
    before = model.stats().classes
    for each in stream(200, CHANGES["merge"], seed=1):
        model.teach([Lesson(each, source="feed")])
    assert len(moves(model)) > 50
    model.undo(model.taught(source="feed"))
    assert (model.stats().classes, model.stats().drifts) == (before, ())
    assert run(model, stream(200, seed=2)) <= 4


@pytest.mark.parametrize("labels", [("a", "a", "b"), ("a", "b", "c", "d")])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_hard_classes_and_noisy_labels_move_nothing(labels, noise):
    chance, model = random.Random(0), Classifier.scratch("text")
    pairs = topical_texts(2000, labels, words=12, signal=0.4)
    lessons = [
        Document(t, labels=(chance.choice(labels) if chance.random() < noise else y,))
        for t, y in pairs
    ]
    for start in range(0, len(lessons), 50):
        model.classify_many(lessons[start : start + 50])
        model.learn_many(lessons[start : start + 50])
    assert not moves(model)


def test_a_large_class_of_many_topics_takes_nothing_from_a_small_kindred_one():
    teams = dict.fromkeys(range(10), "other") | {10: "small", 11: "apart"}
    documents = [
        # The first topic shares most of its words with the small class, where they weigh far more.
        replace(each, content=f"{each.content} card lost stolen block replace")
        if topic_of(each) in (0, 10)
        else each
        for each in stream(3000, teams)
    ]
    model = Classifier.scratch("text")
    for start in range(0, len(documents), 100):
        model.classify_many(documents[start : start + 100])
        model.learn_many(documents[start : start + 100])
    assert not moves(model)


def test_a_move_outranks_no_lesson_that_was_given_before_it():
    model = trained()
    given = model.taught()[-1].submitted + 1
    run(model, stream(300, CHANGES["rename"], seed=1))
    late = replace(next(each for each in OLD if each.id == moves(model)[0].id), labels=("team 2",))
    assert model.teach([Lesson(late, submitted=given)])[0].status == "relabelled"


@pytest.mark.parametrize("is_classified", [False, True])
def test_verdicts_of_other_processes_count(config, is_classified):
    """When two classes swap no lesson confirms a verdict, so they may be a few slips among many."""
    new = stream(40, {0: "b", 1: "a"}, seed=1)
    with Classifier(config=config, preset="text") as teacher:
        teacher.learn_many(stream(400, {0: "a", 1: "b"}))
        with Classifier(config=config) as worker:
            worker.classify_many(new if is_classified else [])
        teacher.learn_many(new)
        assert bool(moves(teacher)) == is_classified


@pytest.mark.parametrize("teams", [TEAMS, {0: "a", 1: "b"}])
@pytest.mark.parametrize("at_once", [1, 4000])
def test_slips_move_nothing_when_they_are_all_that_is_reported(teams, at_once):
    chance, model = random.Random(0), trained(documents=stream(600, teams))
    documents = stream(4000, teams, seed=1)
    for start in range(0, len(documents), at_once):
        model.classify_many(some := documents[start : start + at_once])
        for each in (each for each in some if chance.random() < 1 / 200):
            model.learn(each, chance.choice(sorted({*teams.values()} - {*each.labels})))
    assert model.stats().documents > 610
    assert not moves(model)


def teach_a_new_topic(model, letters="abc"):
    """Its first lessons have a word that only one team had used, and are unlike it otherwise."""
    chance = random.Random(0)
    for each in stream(10, {9: TEAMS[9]}, seed=1):
        words = ["".join(chance.choices("wxyz", k=3)) for _ in range(3)]
        known = f"{chance.choice(letters) * 2}{chance.choice('mnopqrstuv')}"
        run(model, [Document(" ".join([known, *words]), labels=("new",)), each])


def test_a_drift_that_is_over_does_not_spare_its_pair_the_guards():
    model = trained()
    run(model, stream(800, CHANGES["split"], seed=2))
    moved = moves(model)
    assert moved
    teach_a_new_topic(model, "bc")
    assert moves(model) == moved


def test_a_class_on_a_new_topic_moves_nothing():
    teach_a_new_topic(model := trained())
    assert not moves(model)


def test_a_folder_of_a_class_like_another_moves_nothing():
    model = trained()
    run(model, stream(100, {0: "new"}, seed=1))
    assert not moves(model)


@pytest.mark.parametrize(
    ("preset", "labels"), [("text", ("Ham", "Spam")), ("textbook", ("a", "b"))]
)
def test_ham_and_spam_and_textbook_rules_never_move(preset, labels):
    model = trained(preset, stream(200, dict(enumerate(labels))))
    run(model, stream(200, dict(enumerate(reversed(labels))), seed=1))
    assert not moves(model)


def test_documents_past_the_window_stay_and_the_change_is_still_followed():
    model = trained(undo_window=200)
    run(model, stream(600, CHANGES["merge"], seed=1))
    assert 0 < model.stats().classes["team 0"].documents < 150
    assert run(model, stream(200, CHANGES["merge"], seed=2)) <= 6


def test_a_class_can_be_merged_in_the_middle_of_a_drift():
    model = trained()
    run(model, stream(100, CHANGES["topic"], seed=1))
    model.relabel("team 3", "team 2")
    run(model, stream(300, CHANGES["topic"], seed=2))
    sizes = Counter(each.labels[0] for each in model.taught())
    assert sizes == {label: each.documents for label, each in model.stats().classes.items()}


@pytest.mark.parametrize(
    ("old", "new", "pairs"),
    [
        ("team 0", "zero", [("zero", "team 3")]),
        ("team 3", "team 2", [("team 0", "team 2")]),
        ("team 0", "team 3", []),
        ("team 3", None, []),
    ],
)
def test_the_list_of_drifts_follows_a_change_of_classes(old, new, pairs):
    model = trained()
    run(model, stream(300, CHANGES["topic"], seed=1))
    assert moves(model)
    model.relabel(old, new) if new else model.retire(old)
    assert [(each.old, each.new) for each in model.stats().drifts] == pairs
    model.undo(moves(model))
    assert model.stats().drifts == ()
