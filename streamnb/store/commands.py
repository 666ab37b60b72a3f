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

_CR, _LF, _DOLLAR, _MINUS, _ZERO = b"\r\n$-0"
# Two length lines, a number, and their line ends.
_MOST_FRAMING = 48


def pack(*arguments: str | bytes | int) -> bytes:
    packed: bytes = hiredis.pack_command(arguments)  # type: ignore[arg-type]
    return packed


def pack_words(words: Strings, rows: Array, values: Array | None = None) -> bytes:
    """Return some words as arguments, each followed by its value if there are values."""
    packed = np.empty(words.bounds[-1] + len(rows) * _MOST_FRAMING + PADDING, np.uint8)
    values = np.empty(0, np.int64) if values is None else values
    return packed[: _pack_words(words, rows, values, packed)].tobytes()


def pack_hash_command(name: str, key: str, arguments: int, packed: bytes) -> bytes:
    """Return a command on one key, followed by a number of arguments that are packed already."""
    return b"*%d%b%b" % (arguments + 2, pack(name, key)[2:], packed)


def parse_numbers(replies: Sequence[bytes | None]) -> Array:
    """Return the number that each reply holds; zero for a missing one."""
    numbers = np.empty(len(replies), np.int64)
    _parse_numbers(strings.from_list([reply or b"" for reply in replies]), numbers)
    return numbers


def load_wire_kernels() -> None:
    pack_words(strings.from_list([]), np.empty(0, np.int32))
    parse_numbers([])


@inlined
def _width(number: int) -> int:
    width, rest = 1 + (number < 0), abs(number)
    while rest >= 10:
        width, rest = width + 1, rest // 10
    return width


@inlined
def _put_number(number: int, packed: Array, at: int) -> int:
    end, rest = at + _width(number), abs(number)
    packed[at] = _MINUS
    for place in range(end - 1, at - 1 + (number < 0), -1):
        packed[place] = _ZERO + rest % 10
        rest //= 10
    return end


@inlined
def _end_line(packed: Array, at: int) -> int:
    packed[at], packed[at + 1] = _CR, _LF
    return at + 2


@inlined
def _put_length(length: int, packed: Array, at: int) -> int:
    packed[at] = _DOLLAR
    return _end_line(packed, _put_number(length, packed, at + 1))


@kernel
def _pack_words(words: Strings, rows: Array, values: Array, packed: Array) -> int:
    at = 0
    for index in range(len(rows)):
        start, end = words.bounds[rows[index]], words.bounds[rows[index] + 1]
        at = _put_length(end - start, packed, at)
        at = _end_line(packed, copy(words.data, start, end, packed, at))
        if len(values):
            at = _put_length(_width(values[index]), packed, at)
            at = _end_line(packed, _put_number(values[index], packed, at))
    return at


@kernel
def _parse_numbers(texts: Strings, numbers: Array) -> None:
    for index in range(len(numbers)):
        at, end = texts.bounds[index], texts.bounds[index + 1]
        negative = at < end and texts.data[at] == _MINUS
        at += negative
        number = 0
        while at < end:
            number = number * 10 + texts.data[at] - _ZERO
            at += 1
        numbers[index] = -number if negative else number
