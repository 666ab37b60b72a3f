"""Unlearning leaves other verdicts alone, and takes wrong lessons' harm with it."""

import random
from itertools import product

import pytest
from msgspec.structs import replace

from streamnb import Classifier, Document, Lesson
from streamnb.values.limits import MAX_CLASSES
from tests.models import stored_counters, topical_texts

TWO, EIGHT = ("ham", "spam"), tuple(f"topic{letter}" for letter in "abcdefgh")


def documents(count, labels, seed=0):
    pairs = topical_texts(count, labels, seed)
    return [Document(text, f"{seed}-{n}", (label,)) for n, (text, label) in enumerate(pairs)]


def trained(lessons, **settings):
    classifier = Classifier.scratch("text", character_grams=0, **settings)
    classifier.learn_many(lessons)
    return classifier


def outcomes(classifier, test):
    return [(v.labels or [v.label], v.outcome) for v in classifier.classify_many(test)]


def errors(classifier, test):
    pairs = zip(outcomes(classifier, test), test, strict=True)
    return sum(tuple(labels) != each.labels for (labels, _), each in pairs)


def shifted(document, labels):
    return replace(document, labels=(labels[labels.index(document.labels[0]) - 1],))


@pytest.mark.parametrize(
    ("labels", "history"),
    [
        *product([TWO, EIGHT], ["plain", "past the window", "multi-label"]),
        (EIGHT, "labels changed"),
    ],
)
def test_unlearning_a_right_lesson_leaves_other_outcomes(labels, history):
    train, test = documents(1500, labels), documents(1000, labels, seed=1)
    if history == "labels changed":
        train[900:] = [
            shifted(each, labels) if each.labels[0] in labels[:2] else each for each in train[900:]
        ]
    window = 200 if history == "past the window" else 50_000
    classifier = trained(train, undo_window=window, multi_label=history == "multi-label")
    before = outcomes(classifier, test)
    for each in train[-4:]:
        assert classifier.unlearn(id=each.id).status == "unlearned"
        after = outcomes(classifier, test)
        assert sum(a != b for a, b in zip(before, after, strict=True)) <= 5
        before = after


@pytest.mark.parametrize("labels", [TWO, EIGHT])
@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("way", ["at once", "singly", "undoing relabels"])
def test_wrong_lessons_take_their_harm_with_them(labels, multi_label, way):
    train, test = documents(1500, labels), documents(1000, labels, seed=1)
    classifier = trained(train, multi_label=multi_label)
    clean = errors(classifier, test)
    others = train if way == "undoing relabels" else documents(1000, labels, seed=2)
    wrong = [replace(each, labels=labels[:1]) for each in others if each.labels[0] in labels[1:3]][
        :200
    ]
    classifier.teach([Lesson(each, source="poison") for each in wrong])
    assert errors(classifier, test) > 1.5 * clean
    if way == "singly":
        for each in wrong:
            classifier.unlearn(id=each.id)
    else:
        classifier.undo(classifier.taught(source="poison"))
    # One at a time, each repair leans on the wrong lessons that are still there.
    assert errors(classifier, test) <= (2 if way == "singly" else 1.5) * clean


def test_classes_in_sorted_order_are_learned_alike_singly_and_at_once():
    train, test = documents(800, EIGHT), documents(500, EIGHT, seed=1)
    by_class, singly = sorted(train, key=lambda each: each.labels), trained([])
    for each in by_class:
        singly.learn(each)
    assert singly.classify_many(test) == trained(by_class).classify_many(test)
    assert errors(singly, test) <= errors(trained(train), test) + 10


def test_mistaken_labels_that_are_undone_leave_no_class_behind(config, shared_server):
    train, test = documents(600, TWO), documents(500, TWO, seed=1)
    classifier, follower = Classifier(config=config), Classifier(config=config)
    classifier.learn_many(train)
    counters, clean = stored_counters(config.redis_url), errors(classifier, test)
    for _ in range(2):
        follower.warm_up()
        mistaken = [
            Document(text[:40], f"row-{n:03}", (f"row {n}",))
            for n, (text, _) in enumerate(topical_texts(MAX_CLASSES - 2, seed=2))
        ]
        receipts = classifier.teach([Lesson(each, source="slip") for each in mistaken])
        assert {receipt.status for receipt in receipts} == {"learned"}
        classifier.undo(classifier.taught(source="slip"))
        assert stored_counters(config.redis_url) == counters
        assert classifier._store.state().labels == (
            train[0].labels[0],
            *set(TWO) - {*train[0].labels},
        )
        assert shared_server.client.hlen("streamnb:{default}:model") < 20
    assert errors(classifier, test) <= clean + 5
    direct = Classifier(config=replace(config, mirror=False))
    assert (
        follower.classify_many(test) == classifier.classify_many(test) == direct.classify_many(test)
    )


@pytest.mark.parametrize("rule", ["corrected", "bernoulli"])
@pytest.mark.parametrize("multi_label", [False, True])
def test_classes_come_and_go_and_every_reader_agrees(config, rule, multi_label):
    chance, test = random.Random(0), documents(20, EIGHT, seed=1)
    settings = {"rule": rule, "multi_label": multi_label}
    classifier = Classifier(config=config, preset="text", character_grams=0, **settings)
    follower, direct = Classifier(config=config), Classifier(config=replace(config, mirror=False))
    learned = {}
    for turn in range(12):
        fresh = documents(30, chance.sample(EIGHT, 3), seed=turn + 2)
        classifier.learn_many(fresh)
        learned |= {each.id: each for each in fresh}
        going = chance.sample(sorted({each.labels for each in learned.values()}), 2)
        gone = [id for id, each in learned.items() if each.labels in going]
        classifier.unlearn_many(learned.pop(id) for id in gone)
        verdicts = classifier.classify_many(test)
        assert follower.classify_many(test) == direct.classify_many(test) == verdicts
    if rule == "bernoulli":
        anew = trained(learned.values(), **settings).classify_many(test)
        assert [v.probabilities for v in verdicts] == [pytest.approx(v.probabilities) for v in anew]


def test_a_mirror_that_is_loading_while_a_class_goes_loads_them_all(config):
    classifier, test = Classifier(config=config), documents(50, EIGHT, seed=1)
    classifier.learn_many(train := documents(400, EIGHT))
    follower = Classifier(config=config)
    for _ in range(4):
        assert not follower.warm_up(0)
    classifier.unlearn_many(each for each in train if each.labels == train[0].labels)
    follower.warm_up()
    assert follower.classify_many(test) == classifier.classify_many(test)
