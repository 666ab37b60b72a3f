"""Text in any script to bytes that the tokeniser can split on ASCII alone.

Folding undoes disguises, sets symbols apart, and spells scripts without spaces as character pairs.
Folding `fully` also keeps symbols, and makes one word of the ways in which honest writers spell it.
"""

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner, kernel
from streamnb.arrays.machine import PADDING
from streamnb.arrays.records import Record
from streamnb.features import characters as kind
from streamnb.features.characters import (
    EMOJI,
    LONGEST,
    STYLED,
    TABLE_SIZE,
    Characters,
    decode,
    is_spaced_letter,
    kind_of,
)
from streamnb.features.look_alikes import replace_look_alikes
from streamnb.features.marks import mark_of, settle_marks
from streamnb.features.tokenizer import SPACE, WINDOW, word_end
from streamnb.values.limits import MAX_FEATURE_BYTES

# Disguises found, as bits.
INVISIBLE_INSIDE, LOOK_ALIKE, STYLED_LETTER = 1, 2, 4
WORD_EDGE = ord("\n")

# How many bytes to each side of a word say which script it is in.
_NEARBY = 48
_EMOJI_STYLE = 0xFE0F
_LONGEST_PLAIN_WORD = 5 * LONGEST * (MAX_FEATURE_BYTES + 5)


class FoldBuffer(Record):
    """The tables, and buffers for one window: as code points, twice, and as folded bytes."""

    characters: Characters
    typed: Array
    points: Array
    folded: Array


def new_fold_buffer() -> FoldBuffer:
    most = WINDOW + MAX_FEATURE_BYTES + 4
    typed, points = np.empty((2, LONGEST * most), np.int32)
    return FoldBuffer(kind.characters(), typed, points, np.empty(12 * most + PADDING, np.uint8))


@inner
def fold(source: Array, start: int, end: int, folding: FoldBuffer, fully: bool) -> tuple[int, int]:
    """Fold UTF-8 into `folding.folded`. Return the folded length, and the disguises found."""
    return fold_within(source[start:end], 0, end - start, folding, fully)


@inner
def fold_within(
    text: Array, start: int, end: int, folding: FoldBuffer, fully: bool
) -> tuple[int, int]:
    """Like `fold`, where all of `text` is one document's, so that neighbours may settle scripts."""
    length, disguises = _undisguise(text, start, end, folding, fully)
    return _spell(folding, length, fully), disguises


def plain_text(text: bytes, most: int) -> tuple[bytes, int]:
    """Return about `most` bytes of a text as handwritten rules see it, and the disguises found.

    It is on one line but for a WORD_EDGE at each end of a word. Simple case is left to RE2.
    """
    # There is at most one edge for each byte.
    target = np.empty(2 * most + _LONGEST_PLAIN_WORD, np.uint8)
    source = np.frombuffer(bytearray(text), np.uint8)  # Read-only, it would be compiled for anew.
    length, disguises = _write_plain_text(source, most, new_fold_buffer(), target)
    return target[:length].tobytes(), disguises


@kernel
def _write_plain_text(
    text: Array, most: int, folding: FoldBuffer, target: Array
) -> tuple[int, int]:
    characters = folding.characters
    start = at = edges = disguises = 0
    previous = kind.BLANK
    while start < len(text) and at - edges < most:
        end = word_end(text, start + 1, len(text))
        length, found = _undisguise(text, start, end, folding, True)
        start, disguises = end, disguises | found
        for point in folding.points[:length]:
            current = kind_of(point, characters)
            if is_spaced_letter(current) or point == ord("_"):
                current = kind.LETTER
            if current >= kind.HAN or (current != previous and max(current, previous) > kind.DIGIT):
                target[at] = WORD_EDGE
                at, edges = at + 1, edges + 1
            if current != kind.BLANK:
                at = _encode_folded(point, point, characters, target, at)
            elif previous != kind.BLANK:
                at = encode(SPACE, target, at)
            previous = current
    if previous > kind.DIGIT:
        at = encode(WORD_EDGE, target, at)
    return at, disguises


@inner
def _undisguise(
    text: Array, start: int, end: int, folding: FoldBuffer, fully: bool
) -> tuple[int, int]:
    """Put plain characters in `folding.points`. Return how many, and the disguises found."""
    characters, typed, points = folding.characters, folding.typed, folding.points
    length, disguises, has_marks = _decode_plainly(text, start, end, characters, points)
    if has_marks:
        for place in range(length):
            typed[place] = points[place]
        length, is_decorated = settle_marks(typed, length, characters, fully, points)
        disguises |= STYLED_LETTER if is_decorated else 0
    nearby = text[max(0, start - _NEARBY) : end + _NEARBY]
    if replace_look_alikes(points, length, characters, fully, nearby):
        disguises |= LOOK_ALIKE
    return length, disguises


@inlined
def encode(point: int, target: Array, at: int) -> int:
    """Write a code point as UTF-8, and return where it ends."""
    if point < 0x80:
        target[at] = point
        return at + 1
    more = 1 + (point >= 0x800) + (point >= 0x10000)
    target[at] = 0xFF80 >> more | point >> 6 * more
    for index in range(more):
        target[at + more - index] = 0x80 | point >> 6 * index & 0x3F
    return at + more + 1


@inlined
def _encode_folded(
    point: int, otherwise: int, characters: Characters, target: Array, at: int
) -> int:
    """Write a character's case folding, or `otherwise` if that is just its lower case."""
    spelling = characters.folded[point] if point < TABLE_SIZE else 0
    if not spelling:
        return encode(otherwise, target, at)
    while characters.spellings[spelling]:
        at = encode(characters.spellings[spelling], target, at)
        spelling += 1
    return at


@inner
def _decode_plainly(
    source: Array, at: int, end: int, characters: Characters, points: Array
) -> tuple[int, int, bool]:
    """Decode, making styled characters plain and dropping invisible ones.

    Return the length, the disguises found, and whether there are marks.
    """
    length = disguises = marks = 0
    dropped_at = -1
    was_emoji = False
    while at < end:
        point, at = decode(source, at, end)
        first = length
        plain = characters.plain[point] if point < TABLE_SIZE else 0
        if was_emoji and point == _EMOJI_STYLE:
            continue
        was_emoji = plain & EMOJI != 0
        if was_emoji and not (
            (first and kind_of(points[first - 1], characters) == kind.LATIN)
            or _word_goes_on(source, at, end, characters)
        ):
            plain = 0
        if plain:
            disguises |= STYLED_LETTER if plain & STYLED else 0
            plain &= ~(STYLED | EMOJI)
            while characters.spellings[plain]:
                points[length] = characters.spellings[plain]
                marks |= mark_of(points[length], characters)
                length, plain = length + 1, plain + 1
        else:
            points[length] = point
            marks |= mark_of(point, characters)
            length += 1
        point_kind = kind_of(points[first], characters)
        if point_kind == kind.INVISIBLE:
            length = dropped_at = first
        elif first and 0x1161 <= points[first] <= 0x11C2:
            syllable = _join_jamo(points[first - 1], points[first])
            if syllable:
                points[first - 1], length = syllable, first
        elif 0 < dropped_at == first and is_spaced_letter(point_kind):
            # From Hebrew on, scripts have honest uses for joiners and direction marks.
            before = points[first - 1]
            is_letter = before < 0x590 and is_spaced_letter(kind_of(before, characters))
            if is_letter and not mark_of(points[first], characters):
                disguises |= INVISIBLE_INSIDE
    return length, disguises, marks != 0


@inner
def _word_goes_on(source: Array, at: int, end: int, characters: Characters) -> bool:
    """Whether what follows an emoji like 🅰 shows that it stands for a letter."""
    is_emoji = False
    while at < end:
        point, at = decode(source, at, end)
        if point != _EMOJI_STYLE or is_emoji:
            is_styled = point < TABLE_SIZE and characters.plain[point] & STYLED != 0
            return is_styled or (not is_emoji and kind_of(point, characters) == kind.LATIN)
        is_emoji = True
    return False


@inlined
def _join_jamo(before: int, jamo: int) -> int:
    """Return the Hangul syllable that two characters spell, or zero (Unicode, section 3.12)."""
    if 0x1100 <= before <= 0x1112 and jamo <= 0x1175:
        return 0xAC00 + ((before - 0x1100) * 21 + jamo - 0x1161) * 28
    if 0xAC00 <= before <= 0xD7A3 and (before - 0xAC00) % 28 == 0 and jamo >= 0x11A8:
        return before + jamo - 0x11A7
    return 0


@inner
def _spell(folding: FoldBuffer, length: int, fully: bool) -> int:
    characters, points, folded = folding.characters, folding.points, folding.folded
    at = 0
    for index in range(length):
        point = int(points[index])
        point_kind = kind_of(point, characters)
        if point < 0x80 or is_spaced_letter(point_kind):
            lower = int(characters.lower[point])
            if fully:
                at = _encode_folded(point, lower, characters, folded, at)
            else:
                at = encode(lower, folded, at)
            continue
        folded[at] = SPACE
        at += 1
        if point_kind >= kind.HAN:
            if index + 1 < length and kind_of(points[index + 1], characters) == point_kind:
                at = encode(int(points[index + 1]), folded, encode(point, folded, at))
            elif index == 0 or kind_of(points[index - 1], characters) != point_kind:
                at = encode(point, folded, at)
        elif point_kind == kind.SYMBOL and fully:
            at = encode(point, folded, at)
        folded[at] = SPACE
        at += 1
    return at
