"""How much of a document a class has seen before. A text that fits no class has little."""

from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import unsigned


@inner
def familiarity(rows: Array, column: int, counts: Counts) -> float:
    """Return the share of some words that a class has had."""
    known = 0
    for row in rows:
        known += counts.words[unsigned(row), column] > 0
    return share_known(known, len(rows))


@inlined
def share_known(known: int, words: int) -> float:
    return (known + 1) / (words + 1)
