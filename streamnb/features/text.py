"""The features of running text."""

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import PADDING, bits_between, copy, either, find_between, unsigned
from streamnb.features import folding
from streamnb.features.folding import Folder
from streamnb.features.names import is_digit
from streamnb.features.sheet import (
    WEIGHT,
    WRITTEN,
    Sheet,
    constant,
    has_room,
    put_constant,
    write,
    write_constant,
)
from streamnb.features.splitting import (
    COMPOSING,
    FULL,
    SPACE,
    WINDOW,
    Line,
    is_noise,
    split,
    word_end,
)
from streamnb.features.style import Style
from streamnb.values.limits import MAX_FEATURE_BYTES

LONGEST_WORD = 40

_INVISIBLE_INSIDE = constant("trick:invisible-character")
_LOOK_ALIKE = constant("trick:look-alike-letter")
_STYLED_LETTER = constant("trick:styled-letter")
_CODE = constant("code:")
_SUBJECT, _OPENING, _DIGITS = map(constant, ("subject:", "opening:", "digits:"))


@inner
def write_text(
    source: Array,
    start: int,
    end: int,
    is_title: bool,
    read: int,
    style: Style,
    line: Line,
    folder: Folder,
    sheet: Sheet,
) -> int:
    """Write the features of some UTF-8, of a document of which `read` words came before.

    Return how many words have been read now.
    """
    # A title must leave most of the budget to the text.
    most = min(read + style.words // 4 + 1, style.words) if is_title else style.words
    while start < end and read < most:
        start, words, disguises = _fill(source, start, end, most - read, style, line, folder)
        words = min(words, most - read)
        write_words(line, words, 0, style.extras, sheet)
        leads = words if is_title and style.extras else min(words, style.leads - read)
        write_words(
            line,
            leads,
            put_constant(line.text, 0, _SUBJECT if style.mail else _OPENING),
            True,
            sheet,
        )
        _write_pairs(line, min(words, style.pairs - read), sheet)
        if style.digits:
            _write_digits(line, words, sheet)
        if style.extras:
            _write_disguises(disguises, sheet)
        read += words
    return read


@inner
def write_words(line: Line, words: int, prefix_end: int, drop_noise: bool, sheet: Sheet) -> None:
    """Write a line's first words, each after line.text[:prefix_end]."""
    text, bounds = line
    if words <= 0 or not has_room(sheet, words, bounds[words] - bounds[0] + words * prefix_end):
        return
    written, weight = sheet.state[WRITTEN], sheet.state[WEIGHT]
    at = sheet.bounds[written]
    for word in range(unsigned(words)):
        start, end = bounds[word], bounds[word + unsigned(1)] - 1
        stop = copy(text, 0, prefix_end, sheet.data, at)
        stop = copy(text, start, min(end, start + MAX_FEATURE_BYTES), sheet.data, stop)
        sheet.bounds[unsigned(written + 1)], sheet.weights[unsigned(written)] = stop, weight
        keep = not (drop_noise & is_noise(text, start, end, LONGEST_WORD))
        at, written = either(keep, stop, at), written + keep
    dropped = sheet.state[WRITTEN] + words - written
    sheet.state[WRITTEN] = written
    if dropped and not prefix_end:
        write_constant(sheet, _CODE)


@inner
def _fill(
    source: Array, start: int, end: int, wanted: int, style: Style, line: Line, folder: Folder
) -> tuple[int, int, int]:
    """Put the wanted words on the line, or as many as fit, or a few more.

    Return where to go on, the number of words, and the disguises found.
    """
    words = disguises = 0
    while start < end and words < wanted and line.bounds[words] < FULL:
        stop = word_end(source, min(end, start + min(4 * (wanted - words) + 32, WINDOW)), end)
        foreign = find_between(source, start, stop, 0x80, 0xFF)
        if foreign < stop:
            # ASCII needs no folding, so take all of it that comes before this word.
            stop = foreign
            while stop > start and source[stop - 1] > SPACE:
                stop -= 1
        if stop > start:
            words = split(source, start, stop, style.alphabet, line, words)
        else:
            stop = word_end(source, foreign, end)
            length, found = folding.fold(source, start, stop, folder, style.extras)
            words = split(folder.folded, 0, length, style.alphabet, line, words)
            disguises |= found
        start = stop
    return start, words, disguises


@inlined
def _write_pairs(line: Line, words: int, sheet: Sheet) -> None:
    for word in range(words - 1):
        start, end = line.bounds[word], line.bounds[word + 2] - 1
        if end - start <= 2 * LONGEST_WORD:
            write(sheet, line.text, 0, start, end)


@inner
def _write_digits(line: Line, words: int, sheet: Sheet) -> None:
    text, bounds = line
    prefix_end = put_constant(text, 0, _DIGITS)
    for word in range(words):
        start = bounds[word]
        length = min(bounds[word + 1] - 1 - start, PADDING)
        if bits_between(text, start, ord("0"), ord("9")) & (1 << length) - 1 and not is_noise(
            text, start, start + length, PADDING - 1
        ):
            for index in range(length):
                byte = text[start + index]
                text[COMPOSING + index] = ord("9") if is_digit(byte) else byte
            write(sheet, text, prefix_end, COMPOSING, COMPOSING + length)


@inlined
def _write_disguises(disguises: int, sheet: Sheet) -> None:
    if disguises & folding.INVISIBLE_INSIDE:
        write_constant(sheet, _INVISIBLE_INSIDE)
    if disguises & folding.LOOK_ALIKE:
        write_constant(sheet, _LOOK_ALIKE)
    if disguises & folding.STYLED_LETTER:
        write_constant(sheet, _STYLED_LETTER)
