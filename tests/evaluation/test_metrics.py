"""Every figure against scikit-learn's, from made-up verdicts."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from streamnb import Verdict
from streamnb.evaluation import metrics
from streamnb.evaluation.tally import Tally

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
quickly = settings(max_examples=40, deadline=None, derandomize=True)
betas = st.sampled_from([0, 0.5, 1, 2])


def close(value):
    return pytest.approx(value, abs=1e-9, rel=0)


@st.composite
def cases(draw, multi_label=False, classes=None):
    """Return truths and probabilities, with ties, certainties and values on the bins' edges."""
    classes, documents = classes or draw(st.integers(2, 5)), draw(st.integers(2, 60))
    chance = np.random.default_rng(draw(st.integers(0, 2**32)))
    steps = draw(st.sampled_from([1, 10, 10**6]))
    if multi_label:
        truth = chance.random((documents, classes)) < 0.3
        return truth, chance.integers(0, steps + 1, truth.shape) / steps
    shares = chance.multinomial(steps, chance.dirichlet(np.ones(classes), documents)) / steps
    truth = np.append([0, 1], chance.integers(0, classes, documents - 2))
    return np.eye(classes, dtype=bool)[truth], shares


def scored_from(truth, probabilities, multi_label=False):
    tally, names = Tally(multi_label), np.array(list("abcde"[: truth.shape[1]]))
    for labels, row in zip(truth, probabilities, strict=True):
        chances = dict(zip(names.tolist(), row.tolist(), strict=True))
        chosen = names[row > 0.5].tolist() if multi_label else None
        verdict = Verdict(None, str(names[row.argmax()]), "sure", chances, labels=chosen)
        tally.add(names[labels].tolist(), verdict)
    return tally.finish()


def check_figures(scored, truth, chosen, probabilities, beta):
    classes = [metrics.class_figures(scores, beta) for scores in scored.by_class.values()]
    met = np.flatnonzero((truth | chosen).any(axis=0))

    def expected(**how):
        found = reference.precision_recall_fscore_support(
            truth, chosen, beta=beta, zero_division=0, **how
        )
        return np.array(found[:3]).T

    def ratios(each):
        return each.precision, each.recall, each.f_score

    assert np.array(list(map(ratios, classes))) == close(expected())
    assert ratios(metrics.micro_average(classes, beta)) == close(expected(average="micro"))
    if len(met):
        assert ratios(metrics.macro_average(classes)) == close(
            expected(average="macro", labels=met)
        )
    assert [
        [[c.true_negatives, c.false_positives], [c.false_negatives, c.true_positives]]
        for c in classes
    ] == reference.multilabel_confusion_matrix(truth, chosen).tolist()
    assert 1 - metrics.mistakes(scored).mean() == close(reference.accuracy_score(truth, chosen))
    for each, members, scores in zip(classes, truth.T, probabilities.T, strict=True):
        is_defined = members.any() and not members.all()
        assert each.roc_area == (
            close(reference.roc_auc_score(members, scores)) if is_defined else None
        )


def check_bins(calibration, came_true, forecasts):
    observed, predicted = calibration_curve(came_true, forecasts, n_bins=10, pos_label=True)
    assert [each.observed for each in calibration.bins] == close(observed)
    assert [each.predicted for each in calibration.bins] == close(predicted)
    _, counts = np.unique(
        np.digitize(forecasts, np.linspace(0, 1, 11)[1:-1], True), return_counts=True
    )
    assert calibration.expected_error == close(
        np.average(abs(observed - predicted), weights=counts)
    )


@quickly
@given(cases(), betas)
def test_single_label_figures_match_scikit_learn(case, beta):
    truth, probabilities = case
    scored, labels = scored_from(*case), range(truth.shape[1])
    actual, guessed = truth.argmax(axis=1), probabilities.argmax(axis=1)
    check_figures(scored, truth, np.eye(len(labels), dtype=bool)[guessed], probabilities, beta)
    expected = reference.confusion_matrix(actual, guessed, labels=labels)
    assert metrics.confusion(scored) == expected.tolist()
    found = metrics.calibration_of(scored, "b")
    assert found.log_loss == close(reference.log_loss(actual, probabilities, labels=labels))
    assert found.brier_score == close(
        reference.brier_score_loss(actual, probabilities, labels=labels)
    )
    if len(labels) == 2:
        check_bins(found, truth[:, 1], probabilities[:, 1])
    else:
        check_bins(found, actual == guessed, probabilities.max(axis=1))


@quickly
@given(cases(multi_label=True), betas)
def test_multi_label_figures_match_scikit_learn(case, beta):
    truth, probabilities = case
    scored = scored_from(*case, multi_label=True)
    check_figures(scored, truth, probabilities > 0.5, probabilities, beta)
    found, pairs = metrics.calibration_of(scored, "b"), (truth.ravel(), probabilities.ravel())
    assert found.log_loss == close(reference.log_loss(*pairs, labels=[False, True]))
    assert found.brier_score == close(reference.brier_score_loss(*pairs, pos_label=True))
    check_bins(found, *pairs)


@quickly
@given(cases(classes=2), st.sampled_from([0, 0.01, 0.1, 0.25, 0.5]))
def test_the_threshold_catches_the_most_that_the_rate_allows(case, wanted):
    scored, truth, scores = scored_from(*case), case[0][:, 1], case[1][:, 1]
    false, true, least = reference.roc_curve(truth, scores, drop_intermediate=False)
    best, of_a_model = true[false <= wanted].max(), true[(false <= wanted) & (least > 0.5)].max()
    rates = metrics.rates_within(scored.by_class["b"], scored.outcomes, wanted)
    assert rates.false_positive_rate == close((scores[~truth] > rates.threshold).mean())
    assert rates.false_positive_rate <= wanted
    assert 1 - rates.false_negative_rate == close(of_a_model)
    assert metrics.roc_curve(truth, scores, np.array([wanted, 1])) == close([best, 1])


def test_a_class_that_comes_late_had_no_probability_before():
    tally = Tally(multi_label=False)
    tally.add(["A"], Verdict(None, None, "untrained", {}))
    for _ in range(1500):
        tally.add(["a"], Verdict(None, None, "untrained", {"A": 1.0}))
    tally.add(["b"], Verdict(None, "b", "sure", {"A": 0.25, "b": 0.75}))
    by_class = tally.finish().by_class
    assert list(by_class) == ["A", "b"]
    assert by_class["b"].probabilities.tolist() == [0.5, *[0] * 1500, 0.75]


def test_a_verdict_takes_a_few_dozen_bytes():
    tally = Tally(multi_label=False)
    tracemalloc.start()
    for number in range(20_000):
        tally.add(["a"], Verdict(None, "a", "sure", {"a": 1 - number / 1e6, "b": number / 1e6}))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 50 * 20_000
