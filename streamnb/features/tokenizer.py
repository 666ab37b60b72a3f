"""The one tokeniser: bytes to a line of words, each followed by a single space."""

import string
from collections.abc import Mapping

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import PADDING, bits_between, unsigned
from streamnb.arrays.records import Record
from streamnb.values.limits import MAX_FEATURE_BYTES

SPACE, _A, _Z, _ZERO = b" AZ0"
BEYOND_ASCII = bytes(range(128, 256)).decode("latin-1")

# A line starts with space for its words' prefix, then for composing a feature.
COMPOSING = 192
WORDS_START = 512
# Callers split at most one window at a time, and only onto a line that is not yet full.
WINDOW = 8192
FULL = 32768
# Splitting can double a window's length, and folding can first multiply it by twelve.
_LINE_SIZE = WORDS_START + FULL + 24 * (WINDOW + MAX_FEATURE_BYTES) + PADDING

# An alphabet's entry for a byte: what to write, the kind of word it is in, and a flag.
_LETTER, _PUNCTUATION, _KIND, _ONCE = 1 << 8, 2 << 8, 3 << 8, 4 << 8


class Line(Record):
    """Word i is text[bounds[i]:bounds[i + 1] - 1], so neighbours also spell their pair."""

    text: Array
    bounds: Array


def new_line() -> Line:
    bounds = np.empty(_LINE_SIZE, np.int64)
    bounds[0] = WORDS_START
    return Line(np.empty(_LINE_SIZE, np.uint8), bounds)


def alphabet(
    *, joiners: str = "", punctuation: str = "", spellings: Mapping[str, str] = {}, once: str = ""
) -> Array:
    """Return a table that tells `split` what to do with each byte.

    A word is a run of letters, digits, bytes beyond ASCII and `joiners`, or else a run of
    `punctuation`. All else separates words. Characters are written as `spellings` says, which is
    keyed by groups of them, and those in `once` are not written twice in a row.
    """
    table = np.zeros(256, np.int64)
    for byte in (string.ascii_letters + string.digits + joiners + BEYOND_ASCII).encode("latin-1"):
        table[byte] = _LETTER | byte
    for byte in punctuation.encode():
        table[byte] = _PUNCTUATION | byte
    for characters, spelling in spellings.items():
        table[list(characters.encode("latin-1"))] = _LETTER | ord(spelling)
    table[list(once.encode("latin-1"))] |= _ONCE
    return table


LOWER_CASE = {letter: letter.lower() for letter in string.ascii_uppercase}
# For raw bytes, so that every stored word is valid UTF-8.
UNKNOWN_CHARSET = {BEYOND_ASCII: "?"}


@inner
def split(source: Array, start: int, end: int, table: Array, line: Line, words: int) -> int:
    """Add the words of source[start:end] to a line that has `words`, and return the new number."""
    # Where a word ends cannot be predicted, so this loop has no branches: it always writes, and
    # moves on only when the write counts.
    text, bounds = line.text, line.bounds
    at, count = unsigned(bounds[words]), unsigned(words + 1)
    previous = 0
    for place in range(unsigned(start), unsigned(max(start, end))):
        entry = table[source[place]]
        ended = unsigned((previous & _KIND != 0) & ((previous ^ entry) & _KIND != 0))
        text[at] = SPACE
        at += ended
        bounds[count] = at
        count += ended
        text[at] = entry
        at += unsigned((entry != 0) & (entry != previous | _ONCE))
        previous = entry
    text[at] = SPACE
    bounds[count] = at + unsigned(1)
    return int(np.int64(count)) - (previous == 0)


@inlined
def is_noise(text: Array, start: int, end: int, longest: int) -> bool:
    """Whether a word is a signature, an id or the like, which would never be seen again."""
    letters = bits_between(text, start, _A, _Z) | bits_between(text, start, _A + 32, _Z + 32)
    switches = bits_between(text, start, _ZERO, _ZERO + 9) << 1 & letters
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
