"""Find the spammiest passage of a mail, which innocent words around it cannot dilute.

A passage is the header with a few neighbouring blocks of text or links. See docs/scoring.md.
"""

import math
from collections.abc import Sequence

import numpy as np

from streamnb.arrays.jit import Array, inlined
from streamnb.arrays.machine import add_four, unsigned
from streamnb.arrays.segments import COMMON
from streamnb.rules.weights import SHRINK
from streamnb.values.document import label_key
from streamnb.values.settings import Settings

BLOCKS = 3  # `worst_passage` is written out for this many.
# A long mail has many chances to look like spam, so a passage loses DISCOUNT in log-odds. It loses
# more in a mail that reads alike throughout, as a shop's does, and less under a spammy header.
DISCOUNT, FOR_EVIDENCE, FOR_CORRECTIONS, FOR_HEADER = 8.05, 1.3, 0.2, -0.15
# It also loses less for words that several spams and no ham had. An odd passage of ham has few.
FOR_PITCH, LEAST_SPAMS = -2.2, 3
LEAST_DISCOUNT = -1.0

# The columns of a table of words, and of their sums: a yes or no's four weights, with spam as yes,
# and then 1 for a word of a pitch. VISIT, the word's latest turn, is read through a view of the
# table as whole `numbers`.
PITCH, VISIT, COLUMNS = 4, 7, 8

Sums = tuple[float, float, float, float, float]
"""Of some words: the first five columns."""


def scores_passages(settings: Settings) -> bool:
    return (
        (settings.features, settings.rule, settings.count) == ("mail", "corrected", "presence")
    ) and not settings.multi_label


def padded_class(settings: Settings, labels: Sequence[str]) -> int:
    """Return the place of the label whose senders pad their mail; -1 if there is none."""
    keys = list(map(label_key, labels)) if scores_passages(settings) else []
    return keys.index("spam") if "spam" in keys else -1


@inlined
def worst_passage(
    words: Array,
    numbers: Array,
    rows: Array,
    bounds: Array,
    kinds: Array,
    turn: int,
    whole: Sums,
    cut: float,
    spare: Array,
) -> tuple[int, int, float, float]:
    """Slide over one mail's blocks. Segment s has the `rows` of `words` from bounds[s] - bounds[0].

    If the log-odds of spam pass `cut` for a passage and not for the `whole`, return its first
    segment and the one after its last, those log-odds and its discount. Otherwise, zeros.
    No word may have had a later `turn`, and this takes up to `turns_for` more.
    """
    found, (evidence, corrections) = (0, 0, 0.0, 0.0), _terms(whole)
    if len(kinds) <= BLOCKS or evidence + corrections > cut:
        return found
    # Row g of `spare` sums a block's words that were last seen g turns ago, or for BLOCKS at least.
    # The header's words get a turn that is yet to come, so that no block counts them again.
    _clear(spare)
    for segment in range(len(kinds)):
        if kinds[segment] == COMMON:
            _sort_by_age(words, numbers, rows, bounds, segment, turn + turns_for(kinds), spare)
    common = plus((0.0, 0.0, 0.0, 0.0, 0.0), spare, BLOCKS)
    most = DISCOUNT + FOR_EVIDENCE * evidence + FOR_CORRECTIONS * corrections
    most += FOR_HEADER * odds_of(common)
    # The passages that end at this block and at the next, as far as they have come.
    ending = following = common
    blocks, best, before, tail = 0, cut, 0, 0
    for segment in range(len(kinds)):
        if kinds[segment] != COMMON:
            _clear(spare)
            _sort_by_age(words, numbers, rows, bounds, segment, turn + BLOCKS + blocks, spare)
            sums, blocks = plus(ending, spare, 3), blocks + 1
            ending = plus(plus(following, spare, 3), spare, 2)
            following = plus(plus(plus(common, spare, 3), spare, 2), spare, 1)
            odds = odds_of(sums)
            if blocks >= BLOCKS and odds - LEAST_DISCOUNT > best:
                discount = max(most + FOR_PITCH * math.log1p(sums[PITCH]), LEAST_DISCOUNT)
                if odds - discount > best:
                    best, found = odds - discount, (tail, segment + 1, odds - discount, discount)
            tail, before = before, segment
    return found


@inlined
def turns_for(kinds: Array) -> int:
    return len(kinds) + BLOCKS


@inlined
def plus(sums: Sums, words: Array, row: int) -> Sums:
    return (
        sums[0] + words[row, 0],
        sums[1] + words[row, 1],
        sums[2] + words[row, 2],
        sums[3] + words[row, 3],
        sums[4] + words[row, PITCH],
    )


@inlined
def odds_of(sums: Sums) -> float:
    evidence, corrections = _terms(sums)
    return evidence + corrections


@inlined
def _clear(sums: Array) -> None:
    for age in range(BLOCKS + 1):
        for column in range(PITCH + 1):
            sums[age, column] = 0


@inlined
def _sort_by_age(
    words: Array, numbers: Array, rows: Array, bounds: Array, segment: int, turn: int, sums: Array
) -> None:
    """Add each of a segment's words to the row of `sums` for how many turns ago it last came."""
    first, stop = bounds[segment] - bounds[0], bounds[segment + 1] - bounds[0]
    for place in range(unsigned(first), unsigned(stop)):
        row = unsigned(rows[place])
        last = numbers[row, VISIT]
        numbers[row, VISIT] = now = max(last, turn)
        age = min(now - last, BLOCKS)
        add_four(words, np.int64(row) * COLUMNS, sums, age * COLUMNS)
        sums[unsigned(age), PITCH] += words[row, PITCH]


@inlined
def _terms(sums: Sums) -> tuple[float, float]:
    """Return the two parts of the log-odds of spam: the evidence, and the corrections."""
    mass, squares, evidence, corrections, _ = sums
    return evidence / (mass + SHRINK), corrections / math.sqrt(max(squares, 1e-18))
