"""How the corrected rule moves its corrections as it learns."""

import math
from typing import NamedTuple

import numpy as np

from streamnb.arrays.bags import Bags
from streamnb.arrays.counts import DOCUMENTS, Counts
from streamnb.arrays.jit import Array, inlined, inner, kernel
from streamnb.arrays.machine import unsigned
from streamnb.rules.counting import FORGET, LEARN, REHEARSE, Steps, count
from streamnb.rules.weighing import (
    EVIDENCE,
    MASS,
    NORM,
    NOT_COUNTED,
    UNIT,
    YES_OR_NO,
    class_sizes,
    evidence,
    finish,
    norm,
    rate,
    weigh,
    weigh_yes_or_no,
)

MARGIN = 3.0  # The lead in log-odds that training aims beyond.
RATE = 10.0
FLOOR = 0.1  # Smaller errors move nothing, which keeps corrections sparse.
DOUBT = 2.0  # A label that the evidence contradicts by this much may be wrong.
SETTLE = 2.0  # The lead that a corrected verdict is given.


class _Room(NamedTuple):
    """Working space for one document."""

    per_document: Array
    weights: Array
    sums: Array
    scores: Array
    moves: Array
    shares: Array
    table: Array


def learn(bags: Bags, counts: Counts, steps: Steps) -> None:
    classes = len(counts.documents)
    weights, sums = np.empty((2, EVIDENCE + 2 * classes))
    per_document, scores, moves = np.empty((3, classes))
    words = len(counts.totals)
    room = _Room(
        per_document, weights, sums, scores, moves, np.empty(words), np.empty(words * YES_OR_NO)
    )
    _learn(bags, counts, steps, room)


@kernel
def _learn(bags: Bags, counts: Counts, steps: Steps, room: _Room) -> None:
    for step in range(len(steps.actions)):
        action, document = steps.actions[step], steps.documents[step]
        labels = steps.labels[document]
        if action != FORGET:
            label = 0
            while not labels[label]:
                label += 1
            _correct(bags, document, label, action, counts, room)
        if action < REHEARSE:
            count(bags, document, labels, 1 if action == LEARN else -1, counts)


@inner
def _correct(
    bags: Bags, document: int, label: int, action: int, counts: Counts, room: _Room
) -> None:
    """Score a document as if it had not been learned, and move its words' corrections."""
    own = NOT_COUNTED if action == LEARN else label
    classes = class_sizes(counts, own, room.per_document)
    if classes < 2:
        return
    classes += counts.documents[label] == 0
    rows = bags.rows[bags.bounds[document] : bags.bounds[document + 1]]
    if len(room.scores) == 2:
        _sum_yes_or_no(rows, own, counts, room)
    else:
        _sum_weights(rows, own, counts, classes, room)
    finish(room.sums, room.sums, room.scores)
    for other in range(len(room.scores)):
        if counts.documents[other] == 0 and other != label:
            room.scores[other] = -np.inf

    _choose_moves(label, action != REHEARSE, room)
    if classes == 2 and counts.documents[0] > 0 and counts.documents[1] > 0:
        # Only the difference matters, so one class can do without corrections. The arrays' width
        # cannot tell us this: it also counts a class that a later lesson of the batch brings.
        room.moves[0], room.moves[1] = 0, room.moves[1] - room.moves[0]
    for other in range(len(room.moves)):
        if room.moves[other] != 0:
            move = room.moves[other] * UNIT / norm(room.sums)
            for entry in range(len(rows)):
                step = math.floor(move * room.shares[entry] + 0.5)
                counts.corrections[unsigned(rows[entry]), other] += step


@inlined
def _sum_weights(rows: Array, own: int, counts: Counts, classes: int, room: _Room) -> None:
    for column in range(len(room.sums)):
        room.sums[column] = 0
    for entry in range(len(rows)):
        room.shares[entry] = weigh(
            counts, rows[entry], own, room.per_document, classes, room.weights
        )
        for column in range(len(room.sums)):
            room.sums[column] += room.weights[column]


@inlined
def _sum_yes_or_no(rows: Array, own: int, counts: Counts, room: _Room) -> None:
    """The same for two classes, the first of which then scores zero."""
    table = room.table[: len(rows) * YES_OR_NO]
    for entry in range(len(rows)):
        at, row = entry * YES_OR_NO, rows[entry]
        table[at] = rate(counts, row, 0, own, room.per_document)
        table[at + 1] = rate(counts, row, 1, own, room.per_document)
        table[at + 2] = counts.totals[unsigned(row)] - (own >= 0)
        table[at + 3] = counts.corrections[unsigned(row), 1]
    weigh_yes_or_no(table, counts.overall[DOCUMENTS] - (own >= 0))
    mass = squares = for_yes = corrections = 0.0
    for entry in range(len(rows)):
        at = entry * YES_OR_NO
        mass += table[at + MASS]
        squares += table[at + NORM]
        for_yes += table[at + EVIDENCE]
        corrections += table[at + EVIDENCE + 1]
        room.shares[entry] = math.sqrt(table[at + NORM])
    room.sums[MASS], room.sums[NORM] = mass, squares
    room.sums[EVIDENCE], room.sums[EVIDENCE + 1] = 0, for_yes
    room.sums[EVIDENCE + 2], room.sums[EVIDENCE + 3] = 0, corrections


@inner
def _choose_moves(label: int, must_win: bool, room: _Room) -> None:
    """Work out how far each class's score for this document should move."""
    sums, scores, moves = room.sums, room.scores, room.moves
    rival, is_doubted = label, False
    for other in range(len(moves)):
        rival = other if scores[other] > scores[rival] else rival
        is_doubted |= evidence(sums, sums, other) - evidence(sums, sums, label) > DOUBT
    total = 0.0
    for other in range(len(moves)):
        handicap = MARGIN * (other == label)
        moves[other] = math.exp(scores[other] - handicap - scores[rival])
        total += moves[other]
    for other in range(len(moves)):
        error = (other == label) - moves[other] / total
        moves[other] = RATE / 2 * error if abs(error) > FLOOR and not is_doubted else 0.0
    if must_win and rival != label:
        # Whoever corrects a verdict must see it change, doubt or no doubt.
        lead = scores[label] + moves[label] - scores[rival] - moves[rival]
        moves[label] += max(SETTLE - lead, 0) / 2
        moves[rival] -= max(SETTLE - lead, 0) / 2
