"""Where the kernels write a batch's features."""

from typing import NamedTuple

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import PADDING, copy

WRITTEN, WEIGHT, OVERFLOWED = range(3)


class Sheet(NamedTuple):
    """Feature i is data[bounds[i]:bounds[i + 1]], and counts weights[i] times.

    `state` holds how many are WRITTEN, the WEIGHT to give the next, and whether the sheet
    OVERFLOWED, in which case the caller starts again with a larger one.
    """

    data: Array
    bounds: Array
    weights: Array
    state: Array


def new_sheet(size: int) -> Sheet:
    """Return an empty sheet with room for about `size` bytes of features."""
    features = size // 6
    bounds = np.empty(features + 1, np.int64)
    bounds[0] = 0
    return Sheet(
        np.empty(size + PADDING, np.uint8),
        bounds,
        np.empty(features, np.int64),
        np.zeros(3, np.int64),
    )


def constant(text: str) -> Array:
    """Return a fixed feature or prefix for `write_constant` and `put_constant`."""
    return np.frombuffer(text.encode() + bytes(PADDING), np.uint8)


@inlined
def has_room(sheet: Sheet, features: int, size: int) -> bool:
    """Whether that many more features, of that many bytes in all, fit. If not, it overflows."""
    written = sheet.state[WRITTEN]
    if (
        written + features > len(sheet.weights)
        or sheet.bounds[written] + size > len(sheet.data) - PADDING
    ):
        sheet.state[OVERFLOWED] = 1
        return False
    return True


@inlined
def write(sheet: Sheet, text: Array, prefix_end: int, start: int, end: int) -> None:
    """Write the feature text[:prefix_end] + text[start:end]."""
    if not has_room(sheet, 1, prefix_end + end - start):
        return
    written = sheet.state[WRITTEN]
    at = sheet.bounds[written]
    if prefix_end:
        at = copy(text, 0, prefix_end, sheet.data, at)
    sheet.bounds[written + 1] = copy(text, start, end, sheet.data, at)
    sheet.weights[written] = sheet.state[WEIGHT]
    sheet.state[WRITTEN] = written + 1


@inner
def write_constant(sheet: Sheet, feature: Array) -> None:
    write(sheet, feature, 0, 0, len(feature) - PADDING)


@inner
def put_constant(text: Array, at: int, prefix: Array) -> int:
    """Copy a constant to text[at:], and return where it ends."""
    return copy(prefix, 0, len(prefix) - PADDING, text, at)
