"""Kept weights never show: verdicts are those of the counts, whatever came before."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import softmax

from streamnb import Classifier
from streamnb.classifier.inputs import batch_of
from streamnb.rules import corrected
from tests.models import topical_texts


def trained(classes, seed=0, **settings):
    labels = [f"class{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(classes)]
    model = Classifier.scratch("text", min_documents=0, **settings)
    model.learn_many(*zip(*topical_texts(10 * classes, labels, seed, words=12), strict=True))
    return model, [text for text, _ in topical_texts(60, labels, seed + 1, words=12)]


def from_counts(model, texts):
    scorer, batch = model._predictor.prepare(batch_of(texts), 0)
    state = scorer.state
    scores = corrected.RULE.scores(batch.bags, batch.counts, state.settings)
    return softmax(state.calibration.scale * scores, axis=1)[:, np.argsort(state.labels)]


def precision(classes):
    """More than two classes have 32-bit terms."""
    return 1e-12 if classes == 2 else 1e-7


def probabilities(verdicts):
    return np.array([list(each.probabilities.values()) for each in verdicts])


def in_a_new_thread(work):
    """It starts with an empty cache of the least size."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(work).result()


@pytest.mark.parametrize("classes", [2, 3, 40])
@pytest.mark.parametrize("stop_words", [(), ("wb", "wc")])
def test_verdicts_are_those_of_the_counts_singly_and_together(classes, stop_words):
    model, texts = trained(classes, stop_words=stop_words)
    together = model.classify_many(texts)
    assert probabilities(together) == pytest.approx(
        from_counts(model, texts), abs=precision(classes)
    )
    assert list(map(model.classify, texts)) == together


def test_models_and_their_states_share_a_cache_but_no_weights():
    chance, models = random.Random(0), [trained(classes, seed=classes) for classes in (2, 3, 9)]
    for _ in range(150):
        model, texts = chance.choice(models)
        text = chance.choice(texts)
        assert probabilities([model.classify(text)]) == pytest.approx(from_counts(model, [text]))
        if chance.random() < 0.3:
            model.learn(text, chance.choice(sorted(model.stats().classes)))


@pytest.mark.parametrize("classes", [2, 40])
@pytest.mark.parametrize(("documents", "words"), [(2000, 100), (2, 150_000)])
def test_a_cache_that_fills_up_or_is_too_small_gives_the_same(classes, documents, words):
    model, known = trained(classes, max_words=0)
    chance = random.Random(0)
    texts = [
        " ".join([chance.choice(known), *(f"x{chance.getrandbits(30)}" for _ in range(words))])
        for _ in range(documents)
    ]
    found = in_a_new_thread(lambda: model.classify_many(texts))
    expected = from_counts(model, texts[-2:])
    assert probabilities(found[-2:]) == pytest.approx(expected, abs=precision(classes))


@pytest.mark.parametrize("rule", ["multinomial", "bernoulli", "complement", "corrected"])
@pytest.mark.parametrize("multi_label", [False, True])
def test_scoring_the_words_in_parts_gives_the_same(rule, multi_label, monkeypatch):
    model, texts = trained(4, rule=rule, multi_label=multi_label)
    whole = probabilities(model.classify_many(texts))
    monkeypatch.setattr("streamnb.classifier.scorer._MOST_CELLS", 400)
    assert probabilities(model.classify_many(texts)) == pytest.approx(whole, abs=1e-9)
