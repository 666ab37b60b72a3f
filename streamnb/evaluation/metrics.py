"""Figures from true labels and probabilities, as scikit-learn defines them.

It is only the tests' reference, since it brings SciPy along and takes a second to import.
"""

from collections.abc import Collection, Iterable
from statistics import fmean

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.evaluation.report import Bin, Calibration, ClassFigures, Figures, Rates
from streamnb.evaluation.tally import DOUBTED, UNTRAINED, ClassScores, Scored

_BINS = 10
_EDGES = np.linspace(0, 1, _BINS + 1)
# Without a floor, one certain mistake would make the log loss infinite. This is scikit-learn's.
_LEAST = np.finfo(np.float64).eps


def mistakes(scored: Scored) -> Array:
    """Return, for each document, whether it got any label too many or too few."""
    wrong = np.zeros(scored.documents, bool)
    for class_scores in scored.by_class.values():
        wrong |= class_scores.truth != class_scores.chosen
    return wrong


def confusion(scored: Scored) -> list[list[int]]:
    """Count by true and likeliest class. An empty model has no likeliest class."""
    truth, classes = np.zeros(scored.documents, np.int32), len(scored.by_class)
    for place, class_scores in enumerate(scored.by_class.values()):
        truth[class_scores.members] = place
    by_pick = [np.bincount(truth[c.picks], minlength=classes) for c in scored.by_class.values()]
    return [row.tolist() for row in np.array(by_pick).T]


def figures_by_class(scored: Scored, beta: float) -> dict[str, ClassFigures]:
    return {label: class_figures(each, beta) for label, each in scored.by_class.items()}


def class_figures(class_scores: ClassScores, beta: float) -> ClassFigures:
    truth, members = class_scores.truth, len(class_scores.members)
    hits = int(truth[class_scores.picks].sum())
    false, missed = len(class_scores.picks) - hits, members - hits
    return ClassFigures(
        *_ratios(hits, false, missed, beta),
        documents=members,
        true_positives=hits,
        false_positives=false,
        false_negatives=missed,
        true_negatives=len(truth) - members - false,
        roc_area=roc_area(truth, class_scores.probabilities) if 0 < members < len(truth) else None,
    )


def micro_average(classes: Collection[ClassFigures], beta: float) -> Figures:
    hits = sum(each.true_positives for each in classes)
    false = sum(each.false_positives for each in classes)
    missed = sum(each.false_negatives for each in classes)
    return Figures(*_ratios(hits, false, missed, beta))


def macro_average(classes: Iterable[ClassFigures]) -> Figures:
    """A class that no document had or was given has nothing to be right or wrong about."""
    rows = [(c.precision, c.recall, c.f_score) for c in classes if c.documents or c.false_positives]
    return Figures(*map(fmean, zip(*rows or [(0, 0, 0)], strict=True)))


def macro_roc_area(classes: Iterable[ClassFigures]) -> float | None:
    areas = [each.roc_area for each in classes if each.roc_area is not None]
    return fmean(areas) if areas else None


def roc_area(positive: Array, scores: Array) -> float:
    """Return the chance that a positive document outscores a negative one; a tie counts half."""
    negatives, positives = np.sort(scores[~positive]), np.sort(scores[positive])
    beaten = sum(np.searchsorted(negatives, positives, side).sum() for side in ("left", "right"))
    return float(beaten / (2 * len(negatives) * len(positives)))


def roc_curve(positive: Array, scores: Array, rates: Array) -> list[float]:
    """Return the best recall within each false-positive rate."""
    positives = np.sort(scores[positive])
    missed = np.searchsorted(positives, _thresholds(scores[~positive], rates), "right")
    return [1 - count / len(positives) for count in missed.tolist()]


def rates_at(class_scores: ClassScores, outcomes: Array, threshold: float) -> Rates:
    """Flag as the model does: it chose the class, with a probability above the threshold."""
    flagged = class_scores.chosen & (flaggable(class_scores, outcomes) > threshold)
    return _rates(class_scores.truth, flagged, outcomes, threshold)


def rates_within(class_scores: ClassScores, outcomes: Array, wanted: float) -> Rates:
    """Flag above the lowest threshold whose false-positive rate is at most the wanted one.

    It is at least a half, since below that a model would flag a class that it did not choose.
    """
    negatives = flaggable(class_scores, outcomes)[~class_scores.truth]
    threshold = max(float(_thresholds(negatives, np.array([wanted]))[0]), 0.5)
    return rates_at(class_scores, outcomes, threshold)


def flaggable(class_scores: ClassScores, outcomes: Array) -> Array:
    """Return the probabilities, with 0 for the verdicts that no threshold would flag."""
    return np.where(outcomes < DOUBTED, class_scores.probabilities, 0.0)


def calibration_of(scored: Scored, leading: str) -> Calibration:
    """Say whether what is forecast at 90% comes true nine times in ten.

    With two classes, the bins hold the probability of `leading`.
    """
    by_class = scored.by_class.values()
    squares = sum(float(np.square(c.probabilities - c.truth).sum()) for c in by_class)
    loss = sum(_surprise(c.probabilities[c.members]) for c in by_class)
    forecasts = scored.documents
    if scored.multi_label:
        of, bins = "every label", _bins((c.probabilities, c.truth) for c in by_class)
        loss += sum(_surprise(1 - c.probabilities[~c.truth]) for c in by_class)
        forecasts *= len(by_class)
    elif scored.has_two_classes:
        class_scores = scored.by_class[leading]
        of, bins = leading, _bins([(class_scores.probabilities, class_scores.truth)])
        squares /= 2  # Both classes' errors are the same one.
    else:
        confidence = np.zeros(scored.documents)
        for class_scores in by_class:
            np.maximum(confidence, class_scores.probabilities, out=confidence)
        of, bins = "the likeliest class", _bins([(confidence, ~mistakes(scored))])
    gaps = sum(each.count * abs(each.predicted - each.observed) for each in bins)
    return Calibration(of, gaps / forecasts, squares / forecasts, loss / forecasts, bins)


def _thresholds(negatives: Array, rates: Array) -> Array:
    """Return the lowest scores that at most these shares of the negatives are above."""
    descending = np.append(np.sort(negatives)[::-1], -np.inf)
    # 0.29 × 100 is a hair under 29.
    return np.asarray(descending[(rates * len(negatives) + 1e-9).astype(np.int64)])


def _rates(truth: Array, flagged: Array, outcomes: Array, threshold: float) -> Rates:
    positives, negatives = int(truth.sum()), int((~truth).sum())
    false, missed = int((flagged & ~truth).sum()), int((truth & ~flagged).sum())
    return Rates(
        threshold,
        negatives,
        positives,
        false,
        missed,
        false / negatives if negatives else None,
        missed / positives if positives else None,
        untrained_negatives=int((outcomes[~truth] == UNTRAINED).sum()),
        untrained_positives=int((outcomes[truth] == UNTRAINED).sum()),
    )


def _ratios(hits: int, false: int, missed: int, beta: float) -> tuple[float, float, float]:
    if not hits:
        return 0.0, 0.0, 0.0
    weighted = (1 + beta**2) * hits
    f_score = weighted / (weighted + beta**2 * missed + false)
    return hits / (hits + false), hits / (hits + missed), f_score


def _surprise(probabilities: Array) -> float:
    return float(-np.log(np.clip(probabilities, _LEAST, 1 - _LEAST)).sum())


def _bins(forecasts: Iterable[tuple[Array, Array]]) -> list[Bin]:
    sums = np.zeros((3, _BINS))
    for probabilities, came_true in forecasts:
        places = np.searchsorted(_EDGES[1:-1], probabilities)
        sums += [np.bincount(places, each, _BINS) for each in (None, probabilities, came_true)]
    return [
        Bin(place / _BINS, (place + 1) / _BINS, int(count), predicted / count, observed / count)
        for place, (count, predicted, observed) in enumerate(sums.T.tolist())
        if count
    ]
