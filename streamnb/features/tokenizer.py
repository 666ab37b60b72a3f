"""The one tokeniser: bytes to a line of words, each followed by a single space."""

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import PADDING, bits_between, copy_block, lowest_bit, respell, unsigned
from streamnb.arrays.records import Record
from streamnb.values.limits import MAX_FEATURE_BYTES

SPACE, _A, _Z, _ZERO = b" AZ0"

# A line starts with space for its words' prefix, then for composing a feature.
COMPOSING = 192
WORDS_START = 512
# Callers split at most one window at a time, and only onto a line that is not yet full.
WINDOW = 8192
FULL = 32768
# Splitting can double a window's length, and folding can first multiply it by twelve.
_LINE_SIZE = WORDS_START + FULL + 24 * (WINDOW + MAX_FEATURE_BYTES) + PADDING

# An alphabet is a set of these flags. A word is a run of letters, digits and bytes beyond ASCII,
# with any ASCII signs that join. Or it is a run of signs, other than the underscore.
UNDERSCORE_JOINS, SIGNS_JOIN, SIGNS_ARE_WORDS, LOWER_CASE = 1, 2, 4, 8
UNKNOWN_CHARSET = 16
"""Write `?` for each byte beyond ASCII, so that every stored word is valid UTF-8."""
SQUEEZED = 32
"""Write one 9 for a run of digits, and one byte for a run beyond ASCII."""


class Line(Record):
    """Word i is text[bounds[i]:bounds[i + 1] - 1], so neighbours also spell their pair."""

    text: Array
    bounds: Array


def new_line() -> Line:
    bounds = np.empty(_LINE_SIZE, np.int64)
    bounds[0] = WORDS_START
    return Line(np.empty(_LINE_SIZE, np.uint8), bounds)


@inner
def split(source: Array, start: int, end: int, alphabet: int, line: Line, words: int) -> int:
    """Add the words of source[start:end] to a line that has `words`, and return the new number."""
    text, bounds = line.text, line.bounds
    first = bounds[words]
    at, count = first - 1, unsigned(words)
    # A bit for each byte of a block. Those of the block before tell whether a word goes on.
    letters = signs = digits = foreign = 0
    for block in range(start, end, PADDING):
        before = letters >> 31, signs >> 31, digits >> 31, foreign >> 31
        letters, signs, digits, foreign = _kinds(source, block, end, alphabet)
        openers = letters & ~(letters << 1 | before[0]) | signs & ~(signs << 1 | before[1])
        kept = letters | signs
        if alphabet & SQUEEZED:
            kept &= ~(digits & (digits << 1 | before[2]) | foreign & (foreign << 1 | before[3]))
        starts, stops = kept & (~(kept << 1) | openers), kept & ~((kept & ~openers) >> 1)
        while starts:
            run = lowest_bit(starts)
            opens = openers >> run & 1
            text[unsigned(at)] = SPACE
            at += opens
            bounds[count] = at
            count += unsigned(opens)
            copy_block(source, block + run, text, at)
            at += lowest_bit(stops) + 1 - run
            starts, stops = starts & starts - 1, stops & stops - 1
    text[unsigned(at)], bounds[count] = SPACE, at + 1
    for block in range(first, at, PADDING):
        respell(text, block, _A, _Z, 0xFF, 0x20 * (alphabet & LOWER_CASE != 0))
        if alphabet & UNKNOWN_CHARSET:
            respell(text, block, 0x80, 0xFF, 0, ord("?"))
        if alphabet & SQUEEZED:
            respell(text, block, _ZERO, _ZERO + 9, 0, ord("9"))
    return int(np.int64(count))


@inlined
def _kinds(source: Array, start: int, end: int, alphabet: int) -> tuple[int, int, int, int]:
    """Return the bits of a block's letters and signs, and of the digits and foreign bytes."""
    within = (1 << min(end - start, PADDING)) - 1
    digits = bits_between(source, start, _ZERO, _ZERO + 9)
    foreign = bits_between(source, start, 0x80, 0xFF)
    letters = digits | foreign | _letter_bits(source, start)
    others = bits_between(source, start, ord("!"), ord("~")) & ~letters
    underscores = bits_between(source, start, ord("_"), ord("_"))
    letters |= underscores if alphabet & UNDERSCORE_JOINS else 0
    letters |= others if alphabet & SIGNS_JOIN else 0
    signs = others & ~underscores if alphabet & SIGNS_ARE_WORDS else 0
    return letters & within, signs & within, digits, foreign


@inlined
def _letter_bits(text: Array, start: int) -> int:
    return int(bits_between(text, start, _A, _Z) | bits_between(text, start, _A + 32, _Z + 32))


@inlined
def is_noise(text: Array, start: int, end: int, longest: int) -> bool:
    """Whether a word is a signature, an id or the like, which would never be seen again."""
    switches = bits_between(text, start, _ZERO, _ZERO + 9) << 1 & _letter_bits(text, start)
    switches &= (1 << min(end - start, PADDING)) - 1
    switches &= switches - 1
    return bool((end - start > longest) | (switches & switches - 1 != 0))


@inlined
def word_end(source: Array, start: int, end: int) -> int:
    """Return the first white space at or after `start`, giving up on an endless word."""
    limit = min(end, start + MAX_FEATURE_BYTES)
    while start < limit and source[start] > SPACE:
        start += 1
    while start < min(end, limit + 3) and source[start] & 0xC0 == 0x80:  # Inside a character.
        start += 1
    return min(start, end)
