"""How the corrected rule moves its corrections as it learns."""

import math
from typing import NamedTuple

import numpy as np

from streamnb.arrays.bags import Bags
from streamnb.arrays.counts import DOCUMENTS
from streamnb.arrays.jit import Array, inlined, inner, kernel
from streamnb.arrays.machine import unsigned
from streamnb.arrays.sparse import SparseCounts, add, cell_at, places, value_of
from streamnb.rules.steps import (
    ASSESS,
    FORGET,
    INSIST,
    LEARN,
    REHEARSE,
    REHEARSE_AS_NEW,
    RETRACT,
    Steps,
    count,
)
from streamnb.rules.weights import (
    EVIDENCE,
    MASS,
    NORM,
    NOT_COUNTED,
    SHRINK,
    UNIT,
    YES_OR_NO,
    class_sizes,
    clipped_log,
    evidence,
    finish,
    norm,
    share_known,
    weigh_yes_or_no,
    worth_of,
)

MARGIN = 3.0  # The lead in log-odds that training aims beyond.
REPAIR_MARGIN = 4.0
RATE = 10.0
FLOOR = 0.1  # Smaller errors move nothing, which keeps corrections sparse.
DOUBT = 2.0  # A label that the evidence contradicts by this much may be wrong.
SETTLE = 2.0  # The lead that a corrected verdict is given.
# A narrow retraction's share for a word falls with this power of its count. At 0, one retraction
# changes up to 1.3% of other outcomes, and at 0.75 under 0.5%.
FOCUS = 0.75
MOST_EFFORT = 3.0  # How much further a retraction may move its words than an even one would.
# Padding is this many runs of so many features, each of which is this innocent in log-odds.
LEAST_RUNS, PADDING_RUN, INNOCENT = 6, 40, 0.8
_PER_WORD = 4  # Numbers in the workspace's table.


class _Workspace(NamedTuple):
    """Working space for one document."""

    per_document: Array
    rates: Array
    sums: Array
    scores: Array
    moves: Array
    shares: Array
    table: Array
    offsets: Array


def correct_steps(bags: Bags, counts: SparseCounts, steps: Steps) -> None:
    classes = len(counts.documents)
    rates, sums = np.empty(len(counts.words.cells)), np.empty(EVIDENCE + 2 * classes)
    per_document, scores, moves, offsets = np.zeros((4, classes))
    words = len(counts.totals)
    shares, table = np.empty(words), np.empty(words * _PER_WORD)
    work = _Workspace(per_document, rates, sums, scores, moves, shares, table, offsets)
    _learn(bags, counts, steps, work)


@kernel
def _learn(bags: Bags, counts: SparseCounts, steps: Steps, work: _Workspace) -> None:
    for step in range(len(steps.actions)):
        action, document = steps.actions[step], steps.documents[step]
        labels = steps.labels[document]
        if action != FORGET:
            label = 0
            while not labels[label]:
                label += 1
            for other in range(steps.offsets.shape[1]):
                work.offsets[other] = steps.offsets[step, other]
            _correct(bags, document, label, action, steps, counts, work)
        if action < REHEARSE:
            count(bags, document, labels, -1 if action == FORGET else 1, counts)


@inner
def _correct(
    bags: Bags,
    document: int,
    label: int,
    action: int,
    steps: Steps,
    counts: SparseCounts,
    work: _Workspace,
) -> None:
    """Score a document as if it had not been learned, and move its words' corrections."""
    own = label if action in (REHEARSE, REHEARSE_AS_NEW) else NOT_COUNTED
    classes = class_sizes(counts.documents, own, work.per_document)
    if classes < 2:
        return
    classes += counts.documents[label] == 0
    rows = bags.rows[bags.bounds[document] : bags.bounds[document + 1]]
    if len(work.scores) == 2:
        _sum_yes_or_no(rows, own, counts, work)
        if label == steps.padded and action < INSIST and len(rows) > PADDING_RUN * LEAST_RUNS:
            _leave_out_padding(len(rows), 1.0 if label else -1.0, work)
    else:
        _sum_weights(rows, own, counts, classes, work)
    if action == REHEARSE_AS_NEW:
        _leave_out_own_corrections(rows, counts, work)
    finish(work.sums, work.sums, work.scores)
    for other in range(len(work.scores)):
        work.scores[other] += work.offsets[other]
        if counts.documents[other] == 0 and other != label:
            work.scores[other] = -np.inf
    if (action < REHEARSE or action == ASSESS) and document < len(steps.forecasts):
        _note_forecast(rows, document, counts, steps, work)
    if action == ASSESS:
        return

    if action < RETRACT:
        _choose_moves(label, action, work)
    elif not _choose_retraction(rows, label, action, counts, work):
        return
    if action >= INSIST:
        # Pruning finds words by their counts, so a word that has none must get no correction.
        for entry in range(len(rows)):
            work.shares[entry] *= counts.totals[unsigned(rows[entry])] > 0
    if classes == 2 and counts.documents[0] > 0 and counts.documents[1] > 0:
        # Only the difference matters, so one class can do without corrections. The arrays' width
        # cannot tell us this: it also counts a class that a later lesson of the batch brings.
        work.moves[0], work.moves[1] = 0, work.moves[1] - work.moves[0]
    for other in range(len(work.moves)):
        if work.moves[other] != 0:
            move = work.moves[other] * UNIT / norm(work.sums)
            for entry in range(len(rows)):
                step = math.floor(move * work.shares[entry] + 0.5)
                if step != 0:
                    add(counts.corrections, rows[entry], other, step)


@inner
def _note_forecast(
    rows: Array, document: int, counts: SparseCounts, steps: Steps, work: _Workspace
) -> None:
    scores, best = work.scores, -1
    for label in range(len(scores)):
        if counts.documents[label] > 0:
            steps.forecasts[document, label] = scores[label]
            if len(steps.evidence):
                steps.evidence[document, label] = evidence(work.sums, work.sums, label)
            best = label if best < 0 or scores[label] > scores[best] else best
    if len(steps.familiarity):
        known = 0
        for row in rows:
            known += value_of(counts.words, row, best) > 0
        steps.familiarity[document] = share_known(known, len(rows))


@inlined
def _rate(counts: SparseCounts, place: int, own: int, work: _Workspace) -> float:
    """Return r_c for a cell, leaving out a document of class `own`."""
    label, seen = cell_at(counts.words, place)
    return float(max(seen - (label == own), 0) * work.per_document[unsigned(label)])


@inner
def _sum_weights(
    rows: Array, own: int, counts: SparseCounts, classes: int, work: _Workspace
) -> None:
    """Sum a document's weights, in time that follows its words' cells and not the classes.

    It goes in passes, so that the processor can take several words, or several cells, at once.
    """
    table, rates, sums = work.table[: len(rows) * _PER_WORD], work.rates, work.sums
    at = unsigned(0)
    for entry in range(len(rows)):
        top = whole = 0.0
        for place in places(counts.words, rows[entry]):
            rates[at] = each = _rate(counts, place, own, work)
            top, whole, at = max(top, each), whole + each, at + unsigned(1)
        word = entry * _PER_WORD
        table[word], table[word + 1] = top, whole
        table[word + 2] = counts.totals[unsigned(rows[entry])] - (own >= 0)
    _weigh_words(table, work.shares, classes, counts.overall[DOCUMENTS] - (own >= 0))

    at = unsigned(0)
    for entry in range(len(rows)):
        top, prior = table[entry * _PER_WORD], table[entry * _PER_WORD + 1]
        for _ in places(counts.words, rows[entry]):
            rates[at], at = (prior + top) / (prior + rates[at]), at + unsigned(1)
    for cell in range(at):
        rates[cell] = clipped_log(rates[cell])

    for column in range(len(sums)):
        sums[column] = 0
    width, at, against_all = len(work.scores), unsigned(0), 0.0
    for entry in range(len(rows)):
        mass, against = table[entry * _PER_WORD + 2], table[entry * _PER_WORD + 3]
        share = work.shares[entry]
        sums[MASS] += mass
        sums[NORM] += share * share
        against_all += mass * against
        for place in places(counts.words, rows[entry]):
            label, _ = cell_at(counts.words, place)
            sums[unsigned(EVIDENCE + label)] += mass * (against - rates[at])
            at += unsigned(1)
        for place in places(counts.corrections, rows[entry]):
            label, correction = cell_at(counts.corrections, place)
            sums[unsigned(EVIDENCE + width + label)] += share * (1 / UNIT) * correction
    for label in range(width):
        sums[EVIDENCE + label] -= against_all


@inner
def _weigh_words(table: Array, shares: Array, classes: int, documents: int) -> None:
    """A flat table has each word's top rate, the sum of its rates, its total count, and a gap.

    The last three become its prior, its mass, and its log-odds against a class that never had it.
    """
    for entry in range(len(table) // _PER_WORD):
        at = entry * _PER_WORD
        top, whole, seen = table[at], table[at + 1], table[at + 2]
        prior, _, mass, share = worth_of(top, whole, seen, classes, documents)
        prior = prior if seen > 0 else 1.0
        table[at], table[at + 1], table[at + 2] = top, prior, mass if seen > 0 else 0.0
        table[at + 3] = clipped_log((prior + top) / prior)
        shares[entry] = share if seen > 0 else 1.0


@inlined
def _sum_yes_or_no(rows: Array, own: int, counts: SparseCounts, work: _Workspace) -> None:
    """The same for two classes, the first of which then scores zero. Their rows are full."""
    table, corrected = work.table[: len(rows) * YES_OR_NO], counts.corrections
    for entry in range(len(rows)):
        at, row = entry * YES_OR_NO, rows[entry]
        table[at] = _rate(counts, 2 * row, own, work)
        table[at + 1] = _rate(counts, 2 * row + 1, own, work)
        table[at + 2] = counts.totals[unsigned(row)] - (own >= 0)
        table[at + 3] = cell_at(corrected, 2 * row + 1)[1] - cell_at(corrected, 2 * row)[1]
    weigh_yes_or_no(table, counts.overall[DOCUMENTS] - (own >= 0))
    mass = squares = for_yes = corrections = 0.0
    for entry in range(len(rows)):
        at = entry * YES_OR_NO
        mass += table[at + MASS]
        squares += table[at + NORM]
        for_yes += table[at + EVIDENCE]
        corrections += table[at + EVIDENCE + 1]
        work.shares[entry] = math.sqrt(table[at + NORM])
    work.sums[MASS], work.sums[NORM] = mass, squares
    work.sums[EVIDENCE], work.sums[EVIDENCE + 1] = 0, for_yes
    work.sums[EVIDENCE + 2], work.sums[EVIDENCE + 3] = 0, corrections


@inner
def _leave_out_padding(entries: int, sign: float, work: _Workspace) -> None:
    """Where a pitch stands among innocent words, score and correct the pitch alone."""
    table, runs, against = work.table, 0, 0.0
    for first in range(0, entries, PADDING_RUN):
        innocence = _innocence(table, first, min(first + PADDING_RUN, entries), sign)
        runs, against = runs + (innocence > 0), against + innocence
    if runs < LEAST_RUNS or sign * work.sums[EVIDENCE + 1] + against <= SHRINK:
        return  # With no pitch, the label is about the innocent words themselves.
    for first in range(0, entries, PADDING_RUN):
        stop = min(first + PADDING_RUN, entries)
        if _innocence(table, first, stop, sign) > 0:
            for entry in range(first, stop):
                at, work.shares[entry] = entry * YES_OR_NO, 0
                work.sums[MASS] -= table[at + MASS]
                work.sums[NORM] -= table[at + NORM]
                work.sums[EVIDENCE + 1] -= table[at + EVIDENCE]
                work.sums[EVIDENCE + 3] -= table[at + EVIDENCE + 1]


@inlined
def _innocence(table: Array, first: int, stop: int, sign: float) -> float:
    """Return a run's evidence against its label; zero unless the run is innocent."""
    mass = against = 0.0
    for at in range(first * YES_OR_NO, stop * YES_OR_NO, YES_OR_NO):
        mass, against = mass + table[at + MASS], against - sign * table[at + EVIDENCE]
    return against if against > INNOCENT * (mass + SHRINK) else 0.0


@inner
def _leave_out_own_corrections(rows: Array, counts: SparseCounts, work: _Workspace) -> None:
    """A document's rare words can hide harm that new documents would suffer."""
    classes = len(work.scores)
    for entry in range(len(rows)):
        row = unsigned(rows[entry])
        own = work.shares[entry] / (UNIT * counts.totals[row])
        for place in places(counts.corrections, row):
            label, correction = cell_at(counts.corrections, place)
            work.sums[EVIDENCE + classes + label] -= own * correction


@inner
def _choose_moves(label: int, action: int, work: _Workspace) -> None:
    """Work out how far each class's score for this document should move."""
    sums, scores, moves = work.sums, work.scores, work.moves
    margin, doubt = (REPAIR_MARGIN, 0.0) if action == REHEARSE_AS_NEW else (MARGIN, DOUBT)
    rival, is_doubted = label, False
    for other in range(len(moves)):
        rival = other if scores[other] > scores[rival] else rival
        is_doubted |= evidence(sums, sums, other) - evidence(sums, sums, label) > doubt
    aims_past = action in (LEARN, REHEARSE, REHEARSE_AS_NEW) and not is_doubted
    total = 0.0
    for other in range(len(moves)):
        handicap = margin * (other == label)
        moves[other] = math.exp(scores[other] - handicap - scores[rival])
        total += moves[other]
    for other in range(len(moves)):
        error = (other == label) - moves[other] / total
        moves[other] = RATE / 2 * error if abs(error) > FLOOR and aims_past else 0.0
    if action not in (REHEARSE, REHEARSE_AS_NEW) and rival != label:
        # Whoever corrects a verdict must see it change, doubt or no doubt.
        lead = scores[label] + moves[label] - scores[rival] - moves[rival]
        moves[label] += max(SETTLE - lead, 0) / 2
        moves[rival] -= max(SETTLE - lead, 0) / 2


@inner
def _choose_retraction(
    rows: Array, label: int, action: int, counts: SparseCounts, work: _Workspace
) -> bool:
    """Where the counts contradict a forgotten label, cancel what the corrections still give it.

    Return whether they do contradict it.
    """
    sums, scores, moves = work.sums, work.scores, work.moves
    favoured, best = label, evidence(sums, sums, label) if counts.documents[label] else -np.inf
    for other in range(len(moves)):
        moves[other] = 0
        if counts.documents[other] > 0 and evidence(sums, sums, other) > best:
            favoured, best = other, evidence(sums, sums, other)
    support = (scores[label] - evidence(sums, sums, label)) - (scores[favoured] - best)
    if favoured == label:
        return False
    retracted = support / 2 if support > FLOOR else 0.0
    if action == RETRACT:
        moves[favoured] = retracted * _focus_on_rare_words(rows, counts, work)
        moves[label] = -moves[favoured]
    else:  # Then aim past the boundary too, as if the document had been of the favoured class.
        scores[favoured] += retracted
        scores[label] = scores[label] - retracted if counts.documents[label] else -np.inf
        _choose_moves(favoured, REHEARSE, work)
        moves[favoured] += retracted
        moves[label] -= retracted
    return True


@inner
def _focus_on_rare_words(rows: Array, counts: SparseCounts, work: _Workspace) -> float:
    """Shift the shares. Return how much larger a move must then be, to do as much to the score."""
    effect = squares = 0.0
    for entry in range(len(rows)):
        seen = counts.totals[unsigned(rows[entry])]
        share = work.shares[entry] * math.exp(-FOCUS * math.log(seen)) if seen else 0.0
        effect += share * work.shares[entry]
        squares += share * share
        work.shares[entry] = share
    length = norm(work.sums)
    return min(length**2 / effect, MOST_EFFORT * length / math.sqrt(squares)) if effect else 0.0
