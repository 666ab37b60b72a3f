"""How the corrected rule weighs a word, and turns a document's weights into scores."""

import math

import numpy as np

from streamnb.arrays.counts import DOCUMENTS, Counts
from streamnb.arrays.jit import Array, inlined, inner, kernel
from streamnb.arrays.machine import unsigned

UNIT = 10_000  # Corrections are stored as whole numbers of 1/UNIT.
PRIOR = 0.05  # How many documents' worth of "no evidence" each word starts with.
CLIP = 4.0  # The most log-odds that one word can give.
SHRINK = 3.0  # How many strong words a document needs to get half of their mean evidence.
BOOST = 0.5  # Corrections go more to telling words,
COMMON = 3.0  # and less to common ones.

# A word's weights: these two, then its evidence for each class, then its corrections.
_MASS, _NORM, EVIDENCE = range(3)
NOT_COUNTED = -1
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


def word_weights(counts: Counts) -> Array:
    classes = len(counts.documents)
    weights = np.empty((len(counts.totals), EVIDENCE + 2 * classes))
    _weigh_all(counts, np.empty(classes), weights)
    return weights


def label_weights(counts: Counts) -> Array:
    """Return weights by word and label, for a multi-label model.

    Each label's are those of a model with one class, whose score is the log-odds of yes.
    """
    weights = np.empty((*counts.words.shape, EVIDENCE + 2))
    others = counts.overall[DOCUMENTS] - counts.documents
    per_yes, per_no = 1 / np.maximum((counts.documents, others), 1)
    _weigh_labels(counts, per_yes, per_no, weights.reshape(-1))
    return weights


def finished(terms: Array, sums: Array) -> Array:
    result = np.empty((len(terms), (terms.shape[1] - EVIDENCE) // 2))
    _finish_all(terms, sums, result)
    return result


@inlined
def class_sizes(counts: Counts, own: int, per_document: Array) -> int:
    """Put 1/N_c in `per_document`, less the `own` document. Return how many classes have any."""
    classes = 0
    for label in range(len(per_document)):
        per_document[label] = 1 / max(counts.documents[label] - (label == own), 1)
        classes += counts.documents[label] > 0
    return classes


@inlined
def weigh(
    counts: Counts,
    row: int,
    own: int,
    per_document: Array,
    classes: int,
    width: int,
    weights: Array,
) -> float:
    """Fill in one word's weights, leaving out a document of class `own`. Return its share, v.

    `width` is the number of columns. Given as a constant 2, it lets the loops be unrolled.
    """
    seen = counts.totals[unsigned(row)] - (own >= 0)
    share, mass = 1.0, 0.0
    top = whole = 0.0
    for label in range(width):
        # A word that was pruned no longer counts the document that is left out.
        rate = max(counts.words[unsigned(row), label] - (label == own), 0) * per_document[label]
        weights[EVIDENCE + label] = rate
        top, whole = max(top, rate), whole + rate
    if seen > 0:
        documents = counts.overall[DOCUMENTS] - (own >= 0)
        prior, strength, mass, share = _worth(top, whole, seen, classes, documents)
        for label in range(width):
            rate = weights[EVIDENCE + label]
            against = (
                strength * (rate < top)
                if width == 2
                else _clipped_log((prior + top) / (prior + rate))
            )
            weights[EVIDENCE + label] = -mass * against
    weights[_MASS], weights[_NORM] = mass, share * share
    for label in range(width):
        correction = counts.corrections[unsigned(row), label]
        weights[EVIDENCE + width + label] = share * (1 / UNIT) * correction
    return share


@inlined
def _worth(
    top: float, whole: float, seen: int, classes: int, documents: int
) -> tuple[float, float, float, float]:
    """Return a known word's h, a, f and v, from the largest of its rates and their sum."""
    prior = PRIOR * whole / (classes * seen)
    rest = (whole - top) / max(classes - 1, 1)
    strength = _clipped_log((prior + top) / (prior + rest))
    share = (1 + BOOST * strength) / (1 + COMMON * math.sqrt(seen / max(documents, 1)))
    return prior, strength, (strength / CLIP) ** 2, share


@inlined
def _clipped_log(odds: float) -> float:
    """Return min(log odds, CLIP) to within 1e-7, for odds of at least 1.

    Unlike math.log it has no branches and no call, so a loop over classes takes several at once.
    """
    bits = np.float64(odds).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    near_one = np.int64(bits - (exponent << 52)).view(np.float64)
    x = (near_one - 1) / (near_one + 1)
    series = x * (2 + x * x * (2 / 3 + x * x * (2 / 5 + x * x * (2 / 7))))
    return min(float(exponent * math.log(2) + series), CLIP)


@inlined
def evidence(terms: Array, sums: Array, label: int) -> float:
    return float(terms[EVIDENCE + label] / (sums[_MASS] + SHRINK))


@inlined
def norm(sums: Array) -> float:
    return max(math.sqrt(sums[_NORM]), 1e-9)


@inner
def finish(terms: Array, sums: Array, scores: Array) -> None:
    """Turn the weights of some or all of a document's words into scores, given its `sums`."""
    for label in range(len(scores)):
        correction = terms[EVIDENCE + len(scores) + label] / norm(sums)
        scores[label] = evidence(terms, sums, label) + correction


@kernel
def _weigh_all(counts: Counts, per_document: Array, weights: Array) -> None:
    classes = class_sizes(counts, NOT_COUNTED, per_document)
    for row in range(len(weights)):
        if len(per_document) == 2:
            weigh(counts, row, NOT_COUNTED, per_document, classes, 2, weights[row])
        else:
            weigh(counts, row, NOT_COUNTED, per_document, classes, len(per_document), weights[row])


@kernel
def _weigh_labels(counts: Counts, per_yes: Array, per_no: Array, weights: Array) -> None:
    documents, labels = counts.overall[DOCUMENTS], len(per_yes)
    for row in range(len(counts.totals)):
        seen, words, corrections = counts.totals[row], counts.words[row], counts.corrections[row]
        own = weights[row * labels * (EVIDENCE + 2) :]
        for label in range(labels):
            yes, no = words[label] * per_yes[label], (seen - words[label]) * per_no[label]
            _, strength, mass, share = _worth(max(yes, no), yes + no, seen, 2, documents)
            evidence = mass * strength if yes > no else -mass * strength
            at = label * (EVIDENCE + 2)
            own[at + _MASS] = mass if seen else 0.0
            own[at + _NORM] = share * share if seen else 1.0
            own[at + EVIDENCE] = evidence if seen else 0.0
            own[at + EVIDENCE + 1] = share * (1 / UNIT) * corrections[label] if seen else 0.0


@kernel
def _finish_all(terms: Array, sums: Array, result: Array) -> None:
    for document in range(len(sums)):
        finish(terms[document], sums[document], result[document])
