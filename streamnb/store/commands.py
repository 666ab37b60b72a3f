"""Redis commands as bytes, and numbers out of replies.

A batch's commands have tens of thousands of arguments. Kernels pack them straight from the word
buffer, because making a Python object of each costs more than Redis takes to run them.
"""

from collections.abc import Sequence

import hiredis
import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.jit import Array, inlined, kernel
from streamnb.arrays.machine import PADDING, copy
from streamnb.arrays.strings import Strings

_CR, _LF, _DOLLAR, _ZERO, _SPACE = b"\r\n$0 "
_MOST_DIGITS = 20
_MOST_FRAMING = 24  # Two arguments' length lines and line ends.
_NO_VALUES = strings.from_list([])


def pack(*arguments: str | bytes | int) -> bytes:
    packed: bytes = hiredis.pack_command(arguments)  # type: ignore[arg-type]
    return packed


def pack_words(words: Strings, rows: Array, values: Strings = _NO_VALUES) -> memoryview:
    """Return some distinct words as arguments, each followed by its value if there are values."""
    size = words.bounds[-1] + values.bounds[-1] + len(rows) * _MOST_FRAMING
    packed = np.empty(size + PADDING, np.uint8)
    return packed.data[: _pack_words(words, rows, values, packed)]


def spell_numbers(numbers: Array) -> Strings:
    """Return counts in decimal; zero as an empty string."""
    data = np.empty(len(numbers) * _MOST_DIGITS + PADDING, np.uint8)
    spelled = Strings(data, np.zeros(len(numbers) + 1, np.int64))
    _spell_numbers(numbers, spelled)
    return spelled


def pack_hash_command(name: str, key: str, arguments: int, packed: memoryview) -> bytes:
    """Return a command on one key, followed by a number of arguments that are packed already."""
    return b"*%d%b" % (arguments + 2, pack(name, key)[2:]) + packed


def parse_numbers(replies: Sequence[bytes | None]) -> Array:
    """Return the count that each reply holds; zero for a missing one."""
    numbers = np.zeros(len(replies), np.int64)
    text = b" ".join([reply or b"" for reply in replies])
    _parse_numbers(np.frombuffer(text, np.uint8), numbers)
    return numbers


def load_wire_kernels() -> None:
    pack_words(spell_numbers(parse_numbers([])), np.empty(0, np.int32))


@inlined
def _put_number(number: int, packed: Array, at: int) -> int:
    end, rest = at + 1, number
    while rest >= 10:
        end, rest = end + 1, rest // 10
    for place in range(end - 1, at - 1, -1):
        packed[place] = _ZERO + number % 10
        number //= 10
    return end


@inlined
def _end_line(packed: Array, at: int) -> int:
    packed[at], packed[at + 1] = _CR, _LF
    return at + 2


@inlined
def _put_argument(texts: Strings, index: int, packed: Array, at: int) -> int:
    start, end = texts.bounds[index], texts.bounds[index + 1]
    packed[at] = _DOLLAR
    at = _end_line(packed, _put_number(end - start, packed, at + 1))
    return _end_line(packed, copy(texts.data, start, end, packed, at))


@kernel
def _pack_words(words: Strings, rows: Array, values: Strings, packed: Array) -> int:
    at = 0
    for index in range(len(rows)):
        at = _put_argument(words, rows[index], packed, at)
        if len(values.bounds) > 1:
            at = _put_argument(values, index, packed, at)
    return at


@kernel
def _spell_numbers(numbers: Array, spelled: Strings) -> None:
    at = 0
    for index in range(len(numbers)):
        if numbers[index]:
            at = _put_number(numbers[index], spelled.data, at)
        spelled.bounds[index + 1] = at


@kernel
def _parse_numbers(text: Array, numbers: Array) -> None:
    index = 0
    for byte in text:
        if byte != _SPACE:
            numbers[index] = numbers[index] * 10 + byte - _ZERO
        elif index + 1 < len(numbers):  # Only a damaged count has a space in it.
            index += 1
