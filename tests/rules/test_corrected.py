import numpy as np
import pytest

from streamnb import Classifier, Document, Lesson
from streamnb.classifier.change import LessonFeatures
from streamnb.classifier.inputs import batch_of
from streamnb.classifier.precedence import IdentifiedLesson
from streamnb.features.featurizer import Featurizer
from streamnb.rules import corrected
from streamnb.rules.one_vs_rest import OneVsRest
from streamnb.rules.steps import ASSESS, Steps
from streamnb.store.sparse import sparse_counts
from tests.models import topical_texts

TRAIN, TEST = topical_texts(1200), topical_texts(1000, seed=1)


def trained(examples):
    classifier = Classifier.scratch("text")
    classifier.learn_many(*zip(*examples, strict=True))
    return classifier


def errors(classifier, examples=TEST):
    verdicts = classifier.classify_many(text for text, _ in examples)
    return sum(v.label != label for v, (_, label) in zip(verdicts, examples, strict=True))


@pytest.mark.parametrize("spam_first", [False, True])
def test_training_a_folder_at_a_time_is_as_good_as_mixed(spam_first):
    mixed = errors(trained(TRAIN))
    assert mixed < 60
    by_folder = sorted(TRAIN, key=lambda example: example[1], reverse=spam_first)
    assert errors(trained(by_folder)) < mixed + 25


def test_unlearning_wrong_labels_leaves_no_trace_of_them():
    wrong = [(text, "ham") for text, label in topical_texts(120, seed=2) if label == "spam"]
    truth = [(text, "spam") for text, _ in wrong]
    classifier = trained(TRAIN)
    clean = errors(classifier), errors(classifier, truth)
    receipts = classifier.learn_many(*zip(*wrong, strict=True))
    assert errors(classifier, truth) > len(wrong) / 2
    classifier.unlearn_many(ids=[receipt.id for receipt in receipts])
    assert errors(classifier) < clean[0] + 15
    assert errors(classifier, truth) <= clean[1] + 3


@pytest.mark.parametrize("was_learned", [False, True])
def test_a_correction_flips_a_verdict_that_the_model_was_certain_of(was_learned):
    classifier = trained(TRAIN)
    text = max((t for t, _ in TEST), key=lambda t: classifier.classify(t).probabilities["spam"])
    if was_learned:
        classifier.learn(text, "spam", id="it")
    assert classifier.classify(text).probabilities["spam"] > 0.99
    classifier.learn(text, "ham", id="it")
    assert classifier.classify(text).label == "ham"


def test_an_unlearn_keeps_people_s_corrections():
    classifier = trained(TRAIN)
    texts = sorted((t for t, _ in TEST), key=lambda t: classifier.classify(t).probabilities["ham"])
    corrected = [f"{text} my own club {n}th letter{n}" for n, text in enumerate(texts[:4])]
    classifier.learn_many(corrected, "ham")
    classifier.unlearn(id=classifier.learn("unrelated", "ham").id)
    assert [verdict.label for verdict in classifier.classify_many(corrected)] == ["ham"] * 4


@pytest.mark.parametrize("labels", [("ham", "spam"), ("art", "law", "sea", "sky")])
@pytest.mark.parametrize("window", [1, 100])
def test_the_model_is_the_same_however_lessons_are_batched(labels, window):
    examples = topical_texts(300, labels)
    one_by_one = Classifier.scratch("text", undo_window=window)
    for text, label in examples:
        one_by_one.learn(text, label)
    at_once = Classifier.scratch("text", undo_window=window)
    at_once.learn_many(*zip(*examples, strict=True))
    texts = [text for text, _ in topical_texts(50, labels, seed=3)]
    assert at_once.classify_many(texts) == [one_by_one.classify(text) for text in texts]


def test_the_model_is_the_same_whichever_batch_brings_a_third_class():
    labels = ("ham", "spam", "news")
    later = topical_texts(30, labels, seed=4)
    apart = trained(TRAIN[:200])
    apart.learn_many(*zip(*later, strict=True))
    texts = [text for text, _ in topical_texts(50, labels, seed=3)]
    assert trained(TRAIN[:200] + later).classify_many(texts) == apart.classify_many(texts)


def test_a_class_added_mid_stream_is_learned():
    labels = ("ham", "spam", "news")
    later = topical_texts(900, labels, seed=4)
    assert errors(trained(TRAIN + later), topical_texts(500, labels, seed=5)) < 50


def test_a_document_with_no_known_word_is_unsure():
    verdict = trained(TRAIN).classify("zzz")
    priors = {name: sum(y == name for _, y in TRAIN) / len(TRAIN) for name in ("ham", "spam")}
    assert (verdict.outcome, verdict.probabilities) == ("unsure", pytest.approx(priors))


def test_many_classes_trained_a_folder_at_a_time_are_as_good_as_mixed():
    labels = tuple(f"topic{letter}" for letter in "abcdefgh")
    train, test = topical_texts(1600, labels), topical_texts(800, labels, seed=1)
    by_folder = Classifier.scratch("text")
    for label in labels:
        by_folder.learn_many([text for text, own in train if own == label], label)
    assert errors(by_folder, test) < errors(trained(train), test) + 10


def test_documents_with_several_labels_make_a_multi_label_model():
    def tagged(seed):
        one, other = topical_texts(900, seed=seed), topical_texts(900, ("old", "new"), seed + 9)
        return [(f"{a} {b}", sorted((x, y))) for (a, x), (b, y) in zip(one, other, strict=True)]

    classifier = Classifier.scratch()
    classifier.learn_many(*zip(*tagged(0), strict=True))
    texts, labels = zip(*tagged(1), strict=True)
    verdicts = classifier.classify_many(texts)
    assert sum(v.labels == own for v, own in zip(verdicts, labels, strict=True)) > 750


def test_weighing_all_labels_at_once_is_a_yes_or_no_for_each():
    classifier = Classifier.scratch("text", multi_label=True)
    tags = (["a"], ["a", "b"], [], ["c"], ["b"])
    classifier.learn_many([text for text, _ in TRAIN[:200]], tags * 40)
    texts = ["", "unknown words", *(text for text, _ in TEST[:20])]
    scorer, batch = classifier._predictor.prepare(batch_of(texts), 0)
    given = batch.bags, batch.counts, scorer.state.settings
    one_by_one = OneVsRest(corrected.RULE)
    assert corrected.MULTI_LABEL_RULE.scores(*given) == pytest.approx(one_by_one.scores(*given))
    assert corrected.MULTI_LABEL_RULE.parts(*given) == pytest.approx(one_by_one.parts(*given))


def test_learning_scores_a_text_from_sparse_rows_as_classifying_does():
    labels = ("art", "law", "sea", "sky", *(f"rare {n}" for n in range(70)))
    classifier = trained(topical_texts(300, labels))
    texts = [text for text, _ in topical_texts(20, labels, seed=3)]
    state, table = classifier._store.mirrored(0)
    words, bags = LessonFeatures(
        Featurizer(state.settings), [IdentifiedLesson(Lesson(Document(t)), t, None) for t in texts]
    ).parts[0]
    classes, hashes = len(state.labels), words.hashes()
    steps = Steps(
        np.full(20, ASSESS),
        np.arange(20),
        np.ones((20, classes), bool),
        forecasts=np.zeros((20, classes)),
    )
    corrected.RULE.learn(
        bags, sparse_counts(classes, np.zeros(1, int), table, state, hashes), steps
    )
    dense = corrected.RULE.scores(bags, table.counts(state, hashes), state.settings)
    assert steps.forecasts == pytest.approx(dense, abs=1e-9)
