"""Corrected naive Bayes, the default rule. docs/scoring.md gives the formulas and the reasons.

A class's score is the mean evidence of the document's words, which the counts give, plus their
corrections, which move only when the model was wrong or hesitant.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnb.arrays.bags import Bags
from streamnb.arrays.counts import DOCUMENTS, Counts
from streamnb.arrays.jit import Array, inlined, inner, kernel
from streamnb.arrays.machine import unsigned
from streamnb.rules.counting import FORGET, LEARN, REHEARSE, Steps, count
from streamnb.rules.rule import Rule
from streamnb.rules.summing import sum_words
from streamnb.values.settings import Settings

UNIT = 10_000  # Corrections are stored as whole numbers of 1/UNIT.
PRIOR = 0.05  # How many documents' worth of "no evidence" each word starts with.
CLIP = 4.0  # The most log-odds that one word can give.
SHRINK = 3.0  # How many strong words a document needs to get half of their mean evidence.
BOOST = 0.5  # Corrections go more to telling words,
COMMON = 3.0  # and less to common ones.
MARGIN = 3.0  # The lead in log-odds that training aims beyond.
RATE = 10.0
FLOOR = 0.1  # Smaller errors move nothing, which keeps corrections sparse.
DOUBT = 2.0  # A label that the evidence contradicts by this much may be wrong.
SETTLE = 2.0  # The lead that a corrected verdict is given.

# A word's weights: these two, then its evidence for each class, then its corrections.
_MASS, _NORM, _EVIDENCE = range(3)
_NOT_COUNTED = -1
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


class _Room(NamedTuple):
    """Working space for one document."""

    per_document: Array
    weights: Array
    sums: Array
    scores: Array
    moves: Array
    shares: Array


class Corrected(Rule):
    rehearses = True
    uses_priors = False

    def scores(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        sums = sum_words(bags, _weights(counts))
        return _finished(sums, sums)

    def parts(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        weights = _weights(counts)
        sums = np.repeat(sum_words(bags, weights), np.diff(bags.bounds), axis=0)
        return _finished(weights[bags.rows], sums)

    def learn(self, bags: Bags, counts: Counts, steps: Steps) -> None:
        classes = len(counts.documents)
        weights, sums = np.empty((2, _EVIDENCE + 2 * classes))
        per_document, scores, moves = np.empty((3, classes))
        room = _Room(per_document, weights, sums, scores, moves, np.empty(len(counts.totals)))
        _learn(bags, counts, steps, room)


RULE = Corrected()


def _weights(counts: Counts) -> Array:
    classes = len(counts.documents)
    weights = np.empty((len(counts.totals), _EVIDENCE + 2 * classes))
    _weigh_all(counts, np.empty(classes), weights)
    return weights


def _finished(terms: Array, sums: Array) -> Array:
    result = np.empty((len(terms), (terms.shape[1] - _EVIDENCE) // 2))
    _finish_all(terms, sums, result)
    return result


@inlined
def _class_sizes(counts: Counts, own: int, per_document: Array) -> int:
    """Put 1/N_c in `per_document`, less the `own` document. Return how many classes have any."""
    classes = 0
    for label in range(len(per_document)):
        per_document[label] = 1 / max(counts.documents[label] - (label == own), 1)
        classes += counts.documents[label] > 0
    return classes


@inlined
def _weigh(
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
        weights[_EVIDENCE + label] = rate
        top, whole = max(top, rate), whole + rate
    if seen > 0:
        prior = PRIOR * whole / (classes * seen)
        rest = (whole - top) / max(classes - 1, 1)
        strength = _clipped_log((prior + top) / (prior + rest))
        mass = (strength / CLIP) ** 2
        for label in range(width):
            rate = weights[_EVIDENCE + label]
            against = (
                strength * (rate < top)
                if width == 2
                else _clipped_log((prior + top) / (prior + rate))
            )
            weights[_EVIDENCE + label] = -mass * against
        documents = max(counts.overall[DOCUMENTS] - (own >= 0), 1)
        share = (1 + BOOST * strength) / (1 + COMMON * math.sqrt(seen / documents))
    weights[_MASS], weights[_NORM] = mass, share * share
    for label in range(width):
        correction = counts.corrections[unsigned(row), label]
        weights[_EVIDENCE + width + label] = share * (1 / UNIT) * correction
    return share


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
def _evidence(terms: Array, sums: Array, label: int) -> float:
    return float(terms[_EVIDENCE + label] / (sums[_MASS] + SHRINK))


@inlined
def _norm(sums: Array) -> float:
    return max(math.sqrt(sums[_NORM]), 1e-9)


@inner
def _finish(terms: Array, sums: Array, scores: Array) -> None:
    """Turn the weights of some or all of a document's words into scores, given its `sums`."""
    for label in range(len(scores)):
        correction = terms[_EVIDENCE + len(scores) + label] / _norm(sums)
        scores[label] = _evidence(terms, sums, label) + correction


@kernel
def _weigh_all(counts: Counts, per_document: Array, weights: Array) -> None:
    classes = _class_sizes(counts, _NOT_COUNTED, per_document)
    for row in range(len(weights)):
        if len(per_document) == 2:
            _weigh(counts, row, _NOT_COUNTED, per_document, classes, 2, weights[row])
        else:
            _weigh(
                counts, row, _NOT_COUNTED, per_document, classes, len(per_document), weights[row]
            )


@kernel
def _finish_all(terms: Array, sums: Array, result: Array) -> None:
    for document in range(len(sums)):
        _finish(terms[document], sums[document], result[document])


@kernel
def _learn(bags: Bags, counts: Counts, steps: Steps, room: _Room) -> None:
    for step in range(len(steps.actions)):
        action, document = steps.actions[step], steps.documents[step]
        labels = steps.labels[document]
        if action != FORGET:
            label = 0
            while not labels[label]:
                label += 1
            _correct(bags, document, label, action == LEARN, counts, room)
        if action != REHEARSE:
            count(bags, document, labels, 1 if action == LEARN else -1, counts)


@inner
def _correct(
    bags: Bags, document: int, label: int, is_new: bool, counts: Counts, room: _Room
) -> None:
    """Score a document as if it had not been learned, and move its words' corrections."""
    own = _NOT_COUNTED if is_new else label
    classes = _class_sizes(counts, own, room.per_document)
    if classes < 2:
        return
    classes += counts.documents[label] == 0
    first, stop = bags.bounds[document], bags.bounds[document + 1]
    if len(room.scores) == 2:
        _sum_weights(bags, first, stop, own, counts, classes, 2, room)
    else:
        _sum_weights(bags, first, stop, own, counts, classes, len(room.scores), room)
    _finish(room.sums, room.sums, room.scores)
    for other in range(len(room.scores)):
        if counts.documents[other] == 0 and other != label:
            room.scores[other] = -np.inf

    _choose_moves(label, is_new, room)
    if classes == 2 and room.moves[0] != 0 and room.moves[1] != 0:
        # Only the difference matters, so one class can do without corrections.
        room.moves[0], room.moves[1] = 0, room.moves[1] - room.moves[0]
    for other in range(len(room.moves)):
        if room.moves[other] != 0:
            move = room.moves[other] * UNIT / _norm(room.sums)
            for entry in range(first, stop):
                row = bags.rows[entry]
                if is_new or counts.totals[row]:
                    counts.corrections[row, other] += math.floor(move * room.shares[row] + 0.5)


@inlined
def _sum_weights(
    bags: Bags,
    first: int,
    stop: int,
    own: int,
    counts: Counts,
    classes: int,
    width: int,
    room: _Room,
) -> None:
    for column in range(len(room.sums)):
        room.sums[column] = 0
    for entry in range(unsigned(first), unsigned(stop)):
        row = bags.rows[entry]
        room.shares[unsigned(row)] = _weigh(
            counts, row, own, room.per_document, classes, width, room.weights
        )
        for column in range(_EVIDENCE + 2 * width):
            room.sums[column] += room.weights[column]


@inner
def _choose_moves(label: int, is_new: bool, room: _Room) -> None:
    """Work out how far each class's score for this document should move."""
    sums, scores, moves = room.sums, room.scores, room.moves
    rival, is_doubted = label, False
    for other in range(len(moves)):
        rival = other if scores[other] > scores[rival] else rival
        is_doubted |= _evidence(sums, sums, other) - _evidence(sums, sums, label) > DOUBT
    total = 0.0
    for other in range(len(moves)):
        handicap = MARGIN * (other == label)
        moves[other] = math.exp(scores[other] - handicap - scores[rival])
        total += moves[other]
    for other in range(len(moves)):
        error = (other == label) - moves[other] / total
        moves[other] = RATE / 2 * error if abs(error) > FLOOR and not is_doubted else 0.0
    if is_new and rival != label:
        # Whoever corrects a verdict must see it change, doubt or no doubt.
        lead = scores[label] + moves[label] - scores[rival] - moves[rival]
        moves[label] += max(SETTLE - lead, 0) / 2
        moves[rival] -= max(SETTLE - lead, 0) / 2
