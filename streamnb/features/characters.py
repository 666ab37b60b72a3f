"""What each Unicode character is, as tables for the folding kernel.

They come from unicode.txt and not from `unicodedata`, which differs between Pythons.
"""

from functools import cache
from importlib.resources import files

import numpy as np

from streamnb.arrays.jit import Array, inlined
from streamnb.arrays.records import Record

# Kinds of character. From HAN on, they are scripts written without spaces.
BLANK, INVISIBLE, SYMBOL, LATIN, DIGIT, LETTER, HAN, HIRAGANA, KATAKANA, SOUTHEAST_ASIAN = range(10)
# Sorts of mark: a script's own, one that writers may leave out, a line or ring, and accents.
SPELLING, OPTIONAL, OVERLAY, ACCENT, RARE_ACCENT = range(1, 6)
# The scripts whose words can be restored. Each is one bit in a set of scripts.
SCRIPTS = ("Latin", "Cyrillic", "Greek", "Armenian", "Georgian", "Cherokee", "Hebrew", "Arabic")
LATIN_SCRIPT, CYRILLIC_SCRIPT, GREEK_SCRIPT, OTHER_SCRIPT = 1, 2, 4, 1 << len(SCRIPTS)

TABLE_SIZE = 0x20000
# The kernel's buffers allow for this many characters in place of one.
LONGEST = 4
# Flags of a spelling: a letter in fancy dress, and one that is also an honest emoji.
STYLED, EMOJI = 1 << 30, 1 << 29
# The flag of a letter and accent that only full folding joins.
FULLY = 1 << 42


class Characters(Record):
    """Tables by code point.

    Attributes:
        kinds: Its kind.
        lower: Its simple lower case.
        marks: Its sort of mark, or zero.
        scripts: Three rows of sets: its own script, if it is a letter; with that, the scripts in
            which it has a close look-alike; and those in which it has any.
        plain: Where its plain spelling starts in `spellings`, with flags, or zero if it is plain.
        folded: Where its case folding starts in `spellings`, or zero if that is its lower case.
        spellings: Code points, each spelling ending in zero.
        accented: Two rows, sorted by the first: letter << 21 | accent, and the two as one.
        twins: Likewise: script << 21 | foreign letter, and the script's letter that it looks like.
    """

    kinds: Array
    lower: Array
    marks: Array
    scripts: Array
    plain: Array
    folded: Array
    spellings: Array
    accented: Array
    twins: Array


@cache
def characters() -> Characters:
    tables = _read_tables()
    lower = np.arange(TABLE_SIZE, dtype=np.int32)
    lower[tables["lower"][:, 0]] = tables["lower"][:, 1]

    plain, folded = np.zeros((2, TABLE_SIZE), np.int32)
    spellings = np.zeros(1, np.int32)
    for starts, rows in ((plain, tables["plain"]), (folded, tables["folded"])):
        # A row is a code point, its flags and its spelling.
        starts[rows[:, 0]] = len(spellings) + np.arange(len(rows)) * (LONGEST + 1) | rows[:, 1]
        spellings = np.append(spellings, np.pad(rows[:, 2:], ((0, 0), (0, 1))).astype(np.int32))

    script, letter, twin, is_close = tables["twins"].T
    scripts = np.tile(_from_runs(tables["scripts"], np.int16), (3, 1))
    np.bitwise_or.at(scripts[1], letter, script * is_close)
    np.bitwise_or.at(scripts[2], letter, script)
    return Characters(
        _from_runs(tables["kinds"], np.uint8),
        lower,
        _from_runs(tables["marks"], np.uint8),
        scripts,
        plain,
        folded,
        spellings,
        tables["accented"].T.copy(),
        np.array([script << 21 | letter, twin]),
    )


def _read_tables() -> dict[str, Array]:
    text = files(__package__).joinpath("unicode.txt").read_text("ascii")
    sections = (section.splitlines() for section in text.split("\n[")[1:])
    return {name.rstrip("]"): np.loadtxt(rows, np.int64) for name, *rows in sections}


def _from_runs(rows: Array, dtype: type) -> Array:
    """Expand rows of a first code point and the value that holds from there on."""
    return np.repeat(rows[:, 1].astype(dtype), np.diff(rows[:, 0], append=TABLE_SIZE))


@inlined
def kind_of(point: int, characters: Characters) -> int:
    if point < TABLE_SIZE:
        return int(characters.kinds[point])
    return INVISIBLE if 0xE0000 <= point < 0xE1000 else HAN


@inlined
def is_spaced_letter(kind: int) -> bool:
    return LATIN <= kind < HAN


@inlined
def decode(source: Array, at: int, end: int) -> tuple[int, int]:
    """Return the code point at a place, and the next place. A stray byte is read as Latin-1."""
    lead = int(source[at])
    more = (lead >= 0xC2) + (lead >= 0xE0) + (lead >= 0xF0)
    if more == 0 or at + more >= end:
        return lead, at + 1
    point = lead & (0x3F >> more)
    for following in range(at + 1, at + more + 1):
        if source[following] & 0xC0 != 0x80:
            return lead, at + 1
        point = point << 6 | source[following] & 0x3F
    return point, at + more + 1
