"""The one tokeniser: bytes to a line of words, each followed by a single space."""

import string
from typing import NamedTuple

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import PADDING
from streamnb.values.limits import MAX_FEATURE_BYTES

SPACE = ord(" ")

# A line starts with room for its words' prefix, then for composing a feature.
COMPOSING = 128
WORDS_START = 512
# Callers split at most one window at a time, and only onto a line that is not yet full.
WINDOW = 8192
FULL = 32768
# Splitting can double a window's length, and folding can first multiply it by twelve.
_LINE_SIZE = WORDS_START + FULL + 24 * (WINDOW + MAX_FEATURE_BYTES) + PADDING

_IN_WORD, _ENDS_WORD, _STANDS_ALONE = 1 << 8, 1 << 9, 1 << 10


class Line(NamedTuple):
    """Word i is text[bounds[i]:bounds[i + 1] - 1], so neighbours also spell their pair."""

    text: Array
    bounds: Array


def new_line() -> Line:
    bounds = np.empty(_LINE_SIZE, np.int64)
    bounds[0] = WORDS_START
    return Line(np.empty(_LINE_SIZE, np.uint8), bounds)


def alphabet(*, lower: bool, joiners: str = "", marks: str = "") -> Array:
    """Return a table that tells `split` what to do with each byte.

    Letters, digits, bytes beyond ASCII and the `joiners` make up words. Each of the `marks` is a
    word by itself. All else separates words.
    """
    table = np.full(256, _ENDS_WORD, np.int64)
    for byte in (*(string.ascii_letters + string.digits + joiners).encode(), *range(128, 256)):
        table[byte] = _IN_WORD | (bytes([byte]).lower()[0] if lower else byte)
    for byte in marks.encode():
        table[byte] = _IN_WORD | _ENDS_WORD | _STANDS_ALONE | byte
    return table


@inner
def split(source: Array, start: int, end: int, table: Array, line: Line, words: int) -> int:
    """Add the words of source[start:end] to a line that has `words`, and return the new number."""
    # Where a word ends cannot be predicted, so this loop has no branches: it always writes, and
    # moves on only when the write counts. Unsigned indexes spare Numba's test for negative ones.
    text, bounds = line
    at, count = np.uint64(bounds[words]), np.uint64(words + 1)
    in_word = alone = np.uint64(0)
    one = np.uint64(1)
    for place in range(start, end):
        entry = np.uint64(table[source[np.uint64(place)]])
        ended = in_word & (entry >> np.uint64(9) | alone)
        text[at] = SPACE
        at += ended
        bounds[count] = at
        count += ended
        text[at] = entry
        in_word = entry >> np.uint64(8) & one
        alone = entry >> np.uint64(10)
        at += in_word
    text[at] = SPACE
    bounds[count] = at + one
    return int(np.int64(count + in_word) - 1)


@inlined
def word_end(source: Array, start: int, end: int) -> int:
    """Return the first white space at or after `start`, giving up on an endless word."""
    limit = min(end, start + MAX_FEATURE_BYTES)
    while start < limit and source[start] > SPACE:
        start += 1
    while start < min(end, limit + 3) and source[start] & 0xC0 == 0x80:  # Inside a character.
        start += 1
    return min(start, end)
