"""The features of running text."""

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import find_masked
from streamnb.features import folding
from streamnb.features.folding import Folder
from streamnb.features.names import is_digit
from streamnb.features.sheet import Sheet, constant, put_constant, write, write_constant
from streamnb.features.splitting import (
    COMPOSING,
    FULL,
    SPACE,
    WINDOW,
    WORDS_START,
    Line,
    split,
    word_end,
)
from streamnb.features.style import Style

_INVISIBLE_INSIDE = constant("trick:invisible-character")
_LOOK_ALIKE = constant("trick:look-alike-letter")
_STYLED_LETTER = constant("trick:styled-letter")
_LONG = constant("long:")
_SHAPE = constant("shape:")


@inner
def write_text(
    source: Array,
    start: int,
    end: int,
    prefix_end: int,
    budget: int,
    style: Style,
    line: Line,
    folder: Folder,
    sheet: Sheet,
) -> int:
    """Write the features of some UTF-8, each after line.text[:prefix_end].

    Return what is left of the budget.
    """
    pair_words = style.pair_words
    while start < end and budget > 0:
        start, words, disguises = _fill(source, start, end, min(budget, FULL), style, line, folder)
        # The budget counts words, not white space, so that line ends cannot move the cut.
        while words and line.bounds[words - 1] - WORDS_START >= budget:
            words -= 1
        write_words(line, words, prefix_end, style.longest_word, sheet)
        _write_pairs(line, min(words, pair_words), prefix_end, style.longest_word, sheet)
        if style.extras:
            _write_digit_shapes(line, words, prefix_end, sheet)
            _write_disguises(disguises, sheet)
        budget -= line.bounds[words] - WORDS_START
        pair_words -= words
    return budget


@inner
def write_words(line: Line, words: int, prefix_end: int, longest: int, sheet: Sheet) -> None:
    text, bounds = line
    for word in range(words):
        start, end = bounds[word], bounds[word + 1] - 1
        if end - start > longest:
            # Such a word, often base64 or a tracking code, would never be seen again.
            at = put_constant(text, COMPOSING, _LONG)
            text[at], text[at + 1] = ord("0") + min((end - start) // 10, 9), ord("0")
            start, end = COMPOSING, at + 2
        write(sheet, text, prefix_end, start, end)


@inner
def _fill(
    source: Array, start: int, end: int, size: int, style: Style, line: Line, folder: Folder
) -> tuple[int, int, int]:
    """Put about `size` bytes of words on the line. Return where to go on, words, and disguises."""
    words = disguises = 0
    while start < end and line.bounds[words] - WORDS_START < size:
        room = size - (line.bounds[words] - WORDS_START)
        stop = min(end, start + min(max(room, 64), WINDOW))
        stop = word_end(source, stop, end)
        foreign = find_masked(source, start, stop, 0x80, 0x80, 0x80)
        if foreign < stop:
            # ASCII needs no folding, so take all of it that comes before this word.
            stop = foreign
            while stop > start and source[stop - 1] > SPACE:
                stop -= 1
        if stop > start:
            words = split(source, start, stop, style.alphabet, line, words)
        else:
            stop = word_end(source, foreign, end)
            length, found = folding.fold(source, start, stop, folder, style.lower, style.extras)
            words = split(folder.folded, 0, length, style.alphabet, line, words)
            disguises |= found
        start = stop
    return start, words, disguises


@inlined
def _write_pairs(line: Line, words: int, prefix_end: int, longest: int, sheet: Sheet) -> None:
    for word in range(words - 1):
        start, end = line.bounds[word], line.bounds[word + 2] - 1
        if end - start <= longest:
            write(sheet, line.text, prefix_end, start, end)


@inner
def _write_digit_shapes(line: Line, words: int, prefix_end: int, sheet: Sheet) -> None:
    text, bounds = line
    shape_start = put_constant(text, COMPOSING, _SHAPE)
    for word in range(words):
        start, length = bounds[word], bounds[word + 1] - 1 - bounds[word]
        if is_digit(text[start]) and length <= 20:
            for index in range(length):
                byte = text[start + index]
                text[shape_start + index] = ord("9") if is_digit(byte) else byte
            write(sheet, text, prefix_end, COMPOSING, shape_start + length)


@inlined
def _write_disguises(disguises: int, sheet: Sheet) -> None:
    if disguises & folding.INVISIBLE_INSIDE:
        write_constant(sheet, _INVISIBLE_INSIDE)
    if disguises & folding.LOOK_ALIKE:
        write_constant(sheet, _LOOK_ALIKE)
    if disguises & folding.STYLED_LETTER:
        write_constant(sheet, _STYLED_LETTER)
