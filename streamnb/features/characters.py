"""What each Unicode character is, as tables for the folding kernel."""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from streamnb.arrays.jit import Array

# Kinds of character. From HAN on, they are scripts written without spaces.
BLANK, INVISIBLE, SYMBOL, LATIN, DIGIT, LETTER, HAN, HIRAGANA, KATAKANA, SOUTHEAST_ASIAN = range(10)

TABLE_SIZE = 0x20000
STYLED = 1 << 30

# Whole blocks, so that newer Pythons' additions to them change no feature.
_BLOCKS = [
    (0x0E00, 0x0EFF, SOUTHEAST_ASIAN),  # Thai and Lao.
    (0x1000, 0x109F, SOUTHEAST_ASIAN),  # Myanmar.
    (0x1780, 0x17FF, SOUTHEAST_ASIAN),  # Khmer.
    (0x3041, 0x309F, HIRAGANA),
    (0x30A1, 0x30FA, KATAKANA),
    (0x30FC, 0x30FF, KATAKANA),
    (0x3005, 0x3007, HAN),
    (0x3400, 0x9FFF, HAN),
    (0xF900, 0xFAFF, HAN),
    (0x1F300, 0x1FAFF, SYMBOL),  # Emoji.
    (0x034F, 0x034F, INVISIBLE),  # The grapheme joiner.
    (0x115F, 0x1160, INVISIBLE),  # Hangul fillers.
    (0x180B, 0x180F, INVISIBLE),  # Variation selectors.
    (0xFE00, 0xFE0F, INVISIBLE),
    (0x2800, 0x2800, BLANK),  # The empty Braille cell.
    (0xFFFD, 0xFFFD, LETTER),  # It stands for an undecodable letter.
]
# The ranges that hold anything but plain letters. Skipping the rest halves the start-up time.
_VARIED = [(0, 0x3400), (0xA490, 0xAC00), (0xF900, 0x11000), (0x1D000, 0x1D800), (0x1F000, 0x1F300)]
_KIND_OF_CATEGORY = {"Z": BLANK, "P": SYMBOL, "S": SYMBOL, "Cc": BLANK, "Cf": INVISIBLE}
_TYPOGRAPHY = dict(zip("‘’‚“”„‐‑‒–—−", "'''\"\"\"------", strict=True))
_SMALL_CAPITALS = dict(zip("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡʏᴢ", "abcdefghijklmnopqrstuvwyz", strict=True))
_RESPELLED = _TYPOGRAPHY | _SMALL_CAPITALS
_LOOK_ALIKES = {
    "АВЕКМНОРСТУХЅІЈԚԜҺӀаеорсухѕіјԁԛԝһӏкѵ": "ABEKMHOPCTYXSIJQWHIaeopcyxsijdqwhlkv",  # Cyrillic
    "ΑΒΕΖΗΙΚΜΝΟΡΤΥΧϹοινρυακχϲϳ": "ABEZHIKMNOPTYXCoivpuakxcj",  # Greek
}


class Characters(NamedTuple):
    """Tables by code point.

    Attributes:
        kinds: Its kind.
        lower: Its lower case.
        latin: The Latin letter that it looks like, or zero.
        plain: Where its plain spelling starts in `spellings`, or zero if it is plain already.
            The STYLED bit marks a letter in fancy dress.
        spellings: Code points, each spelling ending in zero.
        accented: Two rows, sorted by the first: letter << 21 | accent, and the two as one.
    """

    kinds: Array
    lower: Array
    latin: Array
    plain: Array
    spellings: Array
    accented: Array


@cache
def characters() -> Characters:
    kinds = np.full(TABLE_SIZE, LETTER, np.uint8)
    lower = np.arange(TABLE_SIZE, dtype=np.int32)
    latin = np.zeros(TABLE_SIZE, np.uint8)
    plain = np.zeros(TABLE_SIZE, np.int32)
    spellings = [0]
    accented = []
    for first, stop in _VARIED:
        for point in range(first, stop):
            character = chr(point)
            category = unicodedata.category(character)
            kinds[point] = _kind(point, category)
            if category in ("Lu", "Lt"):
                lower[point] = ord(character.lower()[0])
            spelling = _RESPELLED.get(character) or unicodedata.normalize("NFKC", character)
            # The kernel's buffers allow for four characters in place of one.
            if spelling != character and len(spelling) <= 4:
                plain[point] = len(spellings) | STYLED * _is_styled(character, spelling)
                spellings += (*map(ord, spelling), 0)
            elif point < 0x3100 and len(parts := unicodedata.decomposition(character).split()) == 2:
                accented.append((int(parts[0], 16) << 21 | int(parts[1], 16), point))
    for first, last, block_kind in _BLOCKS:
        kinds[first : last + 1] = block_kind
    lower[ord("ς")] = ord("σ")
    for foreign, letters in _LOOK_ALIKES.items():
        latin[list(map(ord, foreign))] = list(letters.encode())
    pairs = np.array(sorted(accented), np.int64).T.copy()
    return Characters(kinds, lower, latin, plain, np.array(spellings, np.int32), pairs)


def _kind(point: int, category: str) -> int:
    if point < 0x250 and category[0] in "LN":
        return LATIN if category[0] == "L" else DIGIT
    return _KIND_OF_CATEGORY.get(category, _KIND_OF_CATEGORY.get(category[0], LETTER))


def _is_styled(character: str, spelling: str) -> bool:
    styles = ("<font>", "<wide>", "<circle>", "<square>")
    is_letter = spelling.isascii() and spelling.isalpha()
    is_dressed = unicodedata.decomposition(character).startswith(styles)
    return is_letter and (is_dressed or character in _SMALL_CAPITALS)
