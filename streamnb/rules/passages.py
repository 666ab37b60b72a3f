"""Find the spammiest passage of a mail, which innocent words around it cannot dilute.

A passage is the header with a few neighbouring blocks of text or links. See docs/scoring.md.
"""

import math
from collections.abc import Sequence

from streamnb.arrays.jit import Array, inlined
from streamnb.arrays.machine import unsigned
from streamnb.arrays.segments import COMMON
from streamnb.rules.weights import SHRINK
from streamnb.values.document import label_key
from streamnb.values.settings import Settings

BLOCKS = 3
# A long mail has many chances to look like spam, so a passage loses DISCOUNT in log-odds. It loses
# more in a mail that reads alike throughout, as a shop's does, and less under a spammy header.
DISCOUNT, FOR_EVIDENCE, FOR_CORRECTIONS, FOR_HEADER = 8.05, 1.3, 0.2, -0.15
# It also loses less for words that several spams and no ham had. An odd passage of ham has few.
FOR_PITCH, LEAST_SPAMS = -2.2, 3
LEAST_DISCOUNT = -1.0

# The columns of a table of words: a yes or no's four weights, with spam as yes; 1 for a word of a
# pitch; and how often the word is inside the passage, which is zero before and after a search.
PITCH, INSIDE = 4, 5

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
    words: Array, rows: Array, bounds: Array, kinds: Array, whole: Sums, cut: float
) -> tuple[int, int, float, float]:
    """Slide over one mail's blocks. Segment s has the `rows` of `words` from bounds[s] - bounds[0].

    If the log-odds of spam pass `cut` for a passage and not for the `whole`, return its first
    segment and the one after its last, those log-odds and its discount. Otherwise, zeros.
    """
    found, (evidence, corrections) = (0, 0, 0.0, 0.0), _terms(whole)
    if len(kinds) <= BLOCKS or evidence + corrections > cut:
        return found
    sums = 0.0, 0.0, 0.0, 0.0, 0.0
    for segment in range(len(kinds)):
        if kinds[segment] == COMMON:
            sums = _moved(sums, words, rows, bounds, segment, 1.0)
    most = DISCOUNT + FOR_EVIDENCE * evidence + FOR_CORRECTIONS * corrections
    most += FOR_HEADER * odds_of(sums)
    tail, held, best = 0, 0, cut
    for segment in range(len(kinds)):
        if kinds[segment] != COMMON:
            sums, held = _moved(sums, words, rows, bounds, segment, 1.0), held + 1
            while held > BLOCKS:
                if kinds[tail] != COMMON:
                    sums, held = _moved(sums, words, rows, bounds, tail, -1.0), held - 1
                tail += 1
            odds = odds_of(sums)
            if held == BLOCKS and odds - LEAST_DISCOUNT > best:
                discount = max(most + FOR_PITCH * math.log1p(sums[PITCH]), LEAST_DISCOUNT)
                if odds - discount > best:
                    best, found = odds - discount, (tail, segment + 1, odds - discount, discount)
    for segment in range(len(kinds)):
        if segment >= tail or kinds[segment] == COMMON:
            for place in range(bounds[segment] - bounds[0], bounds[segment + 1] - bounds[0]):
                words[unsigned(rows[unsigned(place)]), INSIDE] = 0
    return found


@inlined
def plus(sums: Sums, words: Array, row: int, times: float) -> Sums:
    return (
        sums[0] + times * words[row, 0],
        sums[1] + times * words[row, 1],
        sums[2] + times * words[row, 2],
        sums[3] + times * words[row, 3],
        sums[4] + times * words[row, PITCH],
    )


@inlined
def odds_of(sums: Sums) -> float:
    evidence, corrections = _terms(sums)
    return evidence + corrections


@inlined
def _moved(sums: Sums, words: Array, rows: Array, bounds: Array, segment: int, step: float) -> Sums:
    """Put a segment into the passage or take it out. A word counts once, however often it comes."""
    first, stop = bounds[segment] - bounds[0], bounds[segment + 1] - bounds[0]
    for place in range(unsigned(first), unsigned(stop)):
        row = unsigned(rows[place])
        before = words[row, INSIDE]
        words[row, INSIDE] = before + step
        sums = plus(sums, words, row, min(before + step, 1.0) - min(before, 1.0))
    return sums


@inlined
def _terms(sums: Sums) -> tuple[float, float]:
    """Return the two parts of the log-odds of spam: the evidence, and the corrections."""
    mass, squares, evidence, corrections, _ = sums
    return evidence / (mass + SHRINK), corrections / math.sqrt(max(squares, 1e-18))
