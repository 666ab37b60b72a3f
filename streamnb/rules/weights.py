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
MASS, NORM, EVIDENCE = range(3)
YES_OR_NO = EVIDENCE + 2
NOT_COUNTED = -1
_CACHED = 2048  # This many numbers stay in the processor's first cache.
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


def word_weights(counts: Counts) -> Array:
    """Return weights by word. Of two classes, only the second has any: see `weigh_yes_or_no`."""
    classes = len(counts.documents)
    if classes == 2:
        return label_weights(counts, first=1)
    weights = np.empty((len(counts.totals), EVIDENCE + 2 * classes))
    _weigh_all(counts, np.empty(classes), weights)
    return weights


def label_weights(counts: Counts, first: int = 0) -> Array:
    """Return, for each word, the weights of a yes or no for each label from the `first` on."""
    labels = len(counts.documents) - first
    weights = np.empty((len(counts.totals), labels * YES_OR_NO))
    _weigh_labels(counts, first, np.empty((2, labels)), weights.ravel())
    return weights


def finished(terms: Array, sums: Array, classes: int) -> Array:
    """Return a row of scores for each row of `terms`. A class with no weights scores zero."""
    result = np.zeros((len(terms), classes))
    _finish_all(terms, sums, result)
    return result


@inlined
def class_sizes(documents: Array, own: int, per_document: Array) -> int:
    """Put 1/N_c in `per_document`, less the `own` document. Return how many classes have any."""
    classes = 0
    for label in range(len(per_document)):
        per_document[label] = 1 / max(documents[label] - (label == own), 1)
        classes += documents[label] > 0
    return classes


@inlined
def weigh_rates(weights: Array, seen: int, classes: int, documents: int) -> float:
    """Turn a word's rates and stored corrections into its weights, in place. Return its share."""
    width = (len(weights) - EVIDENCE) // 2
    share, mass = 1.0, 0.0
    top = whole = 0.0
    for label in range(width):
        top, whole = max(top, weights[EVIDENCE + label]), whole + weights[EVIDENCE + label]
    if seen > 0:
        prior, _, mass, share = worth_of(top, whole, seen, classes, documents)
        for label in range(width):
            against = clipped_log((prior + top) / (prior + weights[EVIDENCE + label]))
            weights[EVIDENCE + label] = -mass * against
    weights[MASS], weights[NORM] = mass, share * share
    for label in range(width):
        weights[EVIDENCE + width + label] *= share * (1 / UNIT)
    return share


@inner
def weigh_yes_or_no(table: Array, documents: int) -> None:
    """Weigh words for a choice of two, several at once, which is three times as fast as one by one.

    A flat table has four numbers for each word: its rates for no and for yes, its total count, and
    its correction. They become the weights of a one-class model that scores the log-odds of yes.
    """
    for word in range(len(table) // YES_OR_NO):
        at = word * YES_OR_NO
        no, yes, seen, correction = table[at], table[at + 1], table[at + 2], table[at + 3]
        _, strength, mass, share = worth_of(max(yes, no), yes + no, seen, 2, documents)
        evidence = mass * strength if yes > no else -mass * strength
        share = share if seen > 0 else 1.0
        table[at + MASS] = mass if seen > 0 else 0.0
        table[at + NORM] = share * share
        table[at + EVIDENCE] = evidence if seen > 0 else 0.0
        table[at + EVIDENCE + 1] = share * (1 / UNIT) * correction


@inlined
def worth_of(
    top: float, whole: float, seen: float, classes: int, documents: int
) -> tuple[float, float, float, float]:
    """Return a known word's prior, strength, mass and share: h, a, f and v in docs/scoring.md.

    `top` is the largest of its rates, `whole` their sum, and `seen` its total count.
    """
    prior = PRIOR * whole / (classes * seen)
    rest = (whole - top) / max(classes - 1, 1)
    strength = clipped_log((prior + top) / (prior + rest))
    share = (1 + BOOST * strength) / (1 + COMMON * math.sqrt(seen / max(documents, 1)))
    return prior, strength, (strength / CLIP) ** 2, share


@inlined
def clipped_log(odds: float) -> float:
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
def share_known(known: int, words: int) -> float:
    """Return how much of a document a class has seen. A text that fits no class has little."""
    return (known + 1) / (words + 1)


@inlined
def evidence(terms: Array, sums: Array, label: int) -> float:
    return float(terms[EVIDENCE + label] / (sums[MASS] + SHRINK))


@inlined
def norm(sums: Array) -> float:
    return max(math.sqrt(sums[NORM]), 1e-9)


@inner
def finish(terms: Array, sums: Array, scores: Array) -> None:
    """Turn the weights of some or all of a document's words into scores, given its `sums`."""
    for label in range(len(scores)):
        correction = terms[EVIDENCE + len(scores) + label] / norm(sums)
        scores[label] = evidence(terms, sums, label) + correction


@kernel
def _weigh_all(counts: Counts, per_document: Array, weights: Array) -> None:
    classes, width = class_sizes(counts.documents, NOT_COUNTED, per_document), len(per_document)
    for row in range(len(weights)):
        for label in range(width):
            weights[row, EVIDENCE + label] = counts.words[row, label] * per_document[label]
            weights[row, EVIDENCE + width + label] = counts.corrections[row, label]
        weigh_rates(weights[row], counts.totals[row], classes, counts.overall[DOCUMENTS])


@kernel
def _weigh_labels(counts: Counts, first: int, per_document: Array, table: Array) -> None:
    documents, per_no, per_yes = counts.overall[DOCUMENTS], per_document[0], per_document[1]
    for label in range(len(per_yes)):
        per_no[label] = 1 / max(documents - counts.documents[first + label], 1)
        per_yes[label] = 1 / max(counts.documents[first + label], 1)
    done = at = unsigned(0)
    for row in range(len(counts.totals)):
        seen = counts.totals[row]
        for label in range(len(per_yes)):
            yes = counts.words[row, unsigned(first + label)]
            table[at], table[at + unsigned(1)] = (seen - yes) * per_no[label], yes * per_yes[label]
            table[at + unsigned(2)] = seen
            # Of two classes, the first has corrections only if there once was a third.
            against = first * counts.corrections[row, 0]
            table[at + unsigned(3)] = counts.corrections[row, unsigned(first + label)] - against
            at += unsigned(YES_OR_NO)
        if at - done >= _CACHED or row + 1 == len(counts.totals):
            weigh_yes_or_no(table[done:at], documents)
            done = at


@kernel
def _finish_all(terms: Array, sums: Array, result: Array) -> None:
    first = result.shape[1] - (terms.shape[1] - EVIDENCE) // 2
    for document in range(len(sums)):
        finish(terms[document], sums[document], result[document, first:])
