"""The features of running text."""

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import (
    PADDING,
    bits_between,
    copy,
    either,
    find,
    find_between,
    unsigned,
)
from streamnb.arrays.segments import BEYOND, BLOCK, COMMON
from streamnb.features.buffer import (
    WEIGHT,
    WRITTEN,
    FeatureBuffer,
    constant,
    end_segment,
    has_capacity,
    put_constant,
    write,
    write_constant,
)
from streamnb.features.folding import (
    INVISIBLE_INSIDE,
    LOOK_ALIKE,
    STYLED_LETTER,
    FoldBuffer,
    fold_within,
)
from streamnb.features.names import is_digit
from streamnb.features.recipe import Recipe
from streamnb.features.tokenizer import (
    COMPOSING,
    FULL,
    SPACE,
    WINDOW,
    Line,
    is_noise,
    split,
    word_end,
)
from streamnb.values.limits import MAX_FEATURE_BYTES

LONGEST_WORD = 40
_BLOCK_WORDS = 30
_SHORTEST_ENCODED, _UUENCODED_LINE, _MOST_UUENCODED_SPACES = 60, 61, 4
_NEWLINE = ord("\n")
_FIRST_HAN_BYTE, _LAST_HAN_BYTE = "\u4e00".encode()[0], "\u9fff".encode()[0]

_INVISIBLE_INSIDE = constant("trick:invisible-character")
_LOOK_ALIKE = constant("trick:look-alike-letter")
_STYLED_LETTER = constant("trick:styled-letter")
_CODE = constant("code:")
_SUBJECT, _OPENING, _DIGITS, _GRAM = map(constant, ("subject:", "opening:", "digits:", "gram:"))


@inner
def write_text(
    source: Array,
    start: int,
    end: int,
    is_title: bool,
    read: int,
    recipe: Recipe,
    line: Line,
    folding: FoldBuffer,
    buffer: FeatureBuffer,
) -> int:
    """Write the features of some UTF-8, of a document of which `read` words came before.

    Return how many words have been read now.
    """
    # A title must leave most of the budget to the text.
    most = min(read + recipe.words // 4 + 1, recipe.words) if is_title else recipe.words
    reach = most if is_title else max(most, recipe.reach)
    first = start
    while start < end and read < reach:
        kind = BEYOND if read >= most else COMMON if is_title and not read else BLOCK
        left = (reach if kind == BEYOND else most) - read
        # Pairs do not cross from one block to the next.
        wanted = min(left, max(_BLOCK_WORDS, recipe.pairs - read)) if recipe.reach else left
        start, words, disguises = _fill(source, first, start, end, wanted, recipe, line, folding)
        words = min(words, left)
        write_words(line, words, 0, recipe.extras, buffer)
        leads = words if is_title and recipe.extras else min(words, recipe.leads - read)
        write_words(
            line,
            leads,
            put_constant(line.text, 0, _SUBJECT if recipe.mail else _OPENING),
            True,
            buffer,
        )
        _write_pairs(line, min(words, recipe.pairs - read), buffer)
        _write_grams(line, min(words, recipe.grams - read), buffer)
        if recipe.digits:
            _write_digits(line, words, buffer)
        if recipe.extras:
            _write_disguises(disguises, buffer)
        end_segment(buffer, kind)
        read += words
    return read


@inner
def blank_encoded_lines(text: Array, start: int, end: int, buffer: FeatureBuffer) -> None:
    """Overwrite lines of base64 or uuencoding with spaces, or they would use up the budget."""
    has_any = False
    while start < end:
        stop = find(text, start, end, _NEWLINE)
        if stop - start >= _SHORTEST_ENCODED and _is_encoded(text, start, stop):
            for place in range(start, stop):
                text[place] = SPACE
            has_any = True
        start = stop + 1
    if has_any:
        write_constant(buffer, _CODE)


@inlined
def _is_encoded(text: Array, start: int, end: int) -> bool:
    if text[start] == ord("M") and end - start == _UUENCODED_LINE:
        spaces = 0
        for place in range(start, end):
            spaces += text[place] == SPACE
        if (
            spaces <= _MOST_UUENCODED_SPACES
            and find_between(text, start, end, ord("a"), 0xFF) == end
        ):
            return True
    upper = lower = digits = 0
    for at in range(start, end, PADDING):
        within = (1 << min(end - at, PADDING)) - 1
        capitals, small = (
            bits_between(text, at, ord("A"), ord("Z")),
            bits_between(text, at, ord("a"), ord("z")),
        )
        numerals = bits_between(text, at, ord("/"), ord("9"))
        signs = bits_between(text, at, ord("+"), ord("+")) | bits_between(
            text, at, ord("="), ord("=")
        )
        if within & ~(capitals | small | numerals | signs):
            return False
        upper, lower, digits = (
            upper | capitals & within,
            lower | small & within,
            digits | numerals & within,
        )
    return upper != 0 and lower != 0 and digits != 0


@inner
def write_words(
    line: Line, words: int, prefix_end: int, drop_noise: bool, buffer: FeatureBuffer
) -> None:
    """Write a line's first words, each after line.text[:prefix_end]."""
    text, bounds = line.text, line.bounds
    if words <= 0 or not has_capacity(
        buffer, words, bounds[words] - bounds[0] + words * prefix_end
    ):
        return
    written, weight = buffer.state[WRITTEN], buffer.state[WEIGHT]
    at = buffer.bounds[written]
    for word in range(unsigned(words)):
        start, end = bounds[word], bounds[word + unsigned(1)] - 1
        stop = copy(text, 0, prefix_end, buffer.data, at)
        stop = copy(text, start, min(end, start + MAX_FEATURE_BYTES), buffer.data, stop)
        buffer.bounds[unsigned(written + 1)], buffer.weights[unsigned(written)] = stop, weight
        keep = not (drop_noise & is_noise(text, start, end, LONGEST_WORD))
        at, written = either(keep, stop, at), written + keep
    dropped = buffer.state[WRITTEN] + words - written
    buffer.state[WRITTEN] = written
    if dropped and not prefix_end:
        write_constant(buffer, _CODE)


@inner
def _fill(
    source: Array,
    first: int,
    start: int,
    end: int,
    wanted: int,
    recipe: Recipe,
    line: Line,
    folding: FoldBuffer,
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
            words = split(source, start, stop, recipe.alphabet, line, words)
        else:
            stop = word_end(source, foreign, end)
            length, found = fold_within(
                source[first:end], start - first, stop - first, folding, recipe.extras
            )
            words = split(folding.folded, 0, length, recipe.alphabet, line, words)
            disguises |= found
        start = stop
    return start, words, disguises


@inlined
def _write_pairs(line: Line, words: int, buffer: FeatureBuffer) -> None:
    for word in range(words - 1):
        start, end = line.bounds[word], line.bounds[word + 2] - 1
        if end - start <= 2 * LONGEST_WORD:
            write(buffer, line.text, 0, start, end)


@inner
def _write_grams(line: Line, words: int, buffer: FeatureBuffer) -> None:
    """Write `<car`, `card` and `ard>` for `card`. Of Chinese, write each character."""
    text, bounds = line.text, line.bounds
    prefix_end = put_constant(text, 0, _GRAM)
    for word in range(words):
        start, end = bounds[word], bounds[word + 1] - 1
        if is_noise(text, start, end, LONGEST_WORD):
            continue
        stop = copy(text, start, end, text, COMPOSING + 1)
        text[COMPOSING], text[stop] = ord("<"), ord(">")
        is_han = _FIRST_HAN_BYTE <= text[start] <= _LAST_HAN_BYTE
        first, stop, wanted = (COMPOSING + 1, stop, 1) if is_han else (COMPOSING, stop + 1, 4)
        characters = 0
        for at in range(first + 1, stop + 1):
            if at == stop or not _is_inside_character(text[unsigned(at)]):
                characters += 1
                if characters >= wanted:
                    write(buffer, text, prefix_end, first, at)
                    first += 1
                    while first < at and _is_inside_character(text[unsigned(first)]):
                        first += 1


@inlined
def _is_inside_character(byte: int) -> bool:
    return byte & 0xC0 == 0x80


@inner
def _write_digits(line: Line, words: int, buffer: FeatureBuffer) -> None:
    text, bounds = line.text, line.bounds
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
            write(buffer, text, prefix_end, COMPOSING, COMPOSING + length)


@inlined
def _write_disguises(disguises: int, buffer: FeatureBuffer) -> None:
    if disguises & INVISIBLE_INSIDE:
        write_constant(buffer, _INVISIBLE_INSIDE)
    if disguises & LOOK_ALIKE:
        write_constant(buffer, _LOOK_ALIKE)
    if disguises & STYLED_LETTER:
        write_constant(buffer, _STYLED_LETTER)
