"""Short names, such as a tag's or a header's, as integers that kernels compare at once."""

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import either, unsigned

IGNORE_CASE, MATCH_CASE = 0x20, 0


@inlined
def extend_code(code: int, byte: int) -> int:
    """Return the code of a name with one more byte. The mask keeps Python and Numba alike."""
    return (code * 131 + byte) & ((1 << 55) - 1)


@inlined
def code_at(data: Array | bytes, start: int, end: int, case: int) -> int:
    """Return the code of the name at data[start:end]."""
    code = 0
    for at in range(start, end):
        code = extend_code(code, data[at] | case)
    return code


def code(name: str, case: int = IGNORE_CASE) -> int:
    """Return the code of a name."""
    return code_at(name.encode(), 0, len(name), case)


def codes(names: str) -> tuple[int, ...]:
    """Return the codes of some names, separated by spaces."""
    return tuple(map(code, names.split()))


def code_set(names: str) -> Array:
    """Return names' codes as an array, as `is_among` takes them. A few are quicker as a tuple."""
    return np.array(codes(names))


@inlined
def is_among(name: int, names: Array) -> bool:
    found = False
    for place in range(len(names)):  # With no early exit, several are compared at once.
        found |= names[place] == name
    return found


@inner
def search(ordered: Array, wanted: int) -> int:
    """Return the place of a code in a sorted array; -1 if it is not there."""
    low, size = 0, len(ordered)
    while size > 1:  # Which half is next cannot be predicted, so nothing branches on it.
        half = size >> 1
        low, size = either(ordered[unsigned(low + half)] <= wanted, low + half, low), size - half
    return low if ordered[low] == wanted else -1


@inlined
def is_letter(byte: int) -> bool:
    return ord("a") <= byte | IGNORE_CASE <= ord("z")


@inlined
def is_digit(byte: int) -> bool:
    return ord("0") <= byte <= ord("9")


@inlined
def digit_value(byte: int, base: int) -> int:
    """Return the value of a decimal or hexadecimal digit; -1 if it is none."""
    if is_digit(byte):
        return byte - ord("0")
    value = (byte | IGNORE_CASE) - ord("a") + 10
    return value if 10 <= value < base else -1


@inlined
def escaped_byte(source: Array | bytes, at: int, end: int, mark: int) -> int:
    """Return the byte that an escape such as `%2F` stands for; -1 if there is none there."""
    if source[at] != mark or at + 2 >= end:
        return -1
    high, low = digit_value(source[at + 1], 16), digit_value(source[at + 2], 16)
    return high << 4 | low if high >= 0 and low >= 0 else -1
