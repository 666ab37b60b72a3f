"""Many byte strings in one buffer, and their hashes."""

import secrets
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from streamnb.arrays.jit import Array, inlined, kernel
from streamnb.arrays.machine import PAD, PADDING, copy, folded_product, load_eight, unsigned

# Hashes never leave the process, and a secret seed keeps senders from making words collide.
SEEDS = np.frombuffer(secrets.token_bytes(32), np.uint64).copy()
_LOW_BYTES = np.array([(1 << 8 * min(max(n - 8, 0), 8)) - 1 for n in range(25)], np.uint64)


class Strings(NamedTuple):
    """String i is data[bounds[i]:bounds[i + 1]]. `data` is padded for the kernels."""

    data: Array
    bounds: Array

    @property
    def size(self) -> int:
        return len(self.bounds) - 1

    def joined(self) -> bytes:
        return self.data[: self.bounds[-1]].tobytes()

    def lengths(self) -> Array:
        return self.bounds[1:] - self.bounds[:-1]

    def to_list(self) -> list[bytes]:
        data = self.joined()
        return [data[start:end] for start, end in pairwise(self.bounds.tolist())]

    def take(self, indexes: Array) -> Strings:
        """Return the strings at some indexes."""
        indexes, bounds = indexes.astype(np.int64, copy=False), np.empty(len(indexes) + 1, np.int64)
        taken = Strings(
            np.empty(_measure(self.bounds, indexes, bounds) + PADDING, np.uint8), bounds
        )
        _take(self, indexes, taken)
        return taken

    def hashes(self) -> Array:
        """Return a 64-bit hash of each string, never zero."""
        hashes = np.empty(self.size, np.uint64)
        _hash_all(self, SEEDS, hashes)
        return hashes


def bounds_of(lengths: Array) -> Array:
    """Return zero, then the running total of some lengths."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=bounds[1:], dtype=np.int64)
    return bounds


def from_parts(parts: Sequence[bytes], lengths: Array) -> Strings:
    """Return the strings of these lengths that the parts hold when joined."""
    return Strings(_padded(parts), bounds_of(lengths))


def from_list(strings: Sequence[bytes]) -> Strings:
    ends = accumulate(map(len, strings), initial=0)
    return Strings(_padded(strings), np.fromiter(ends, np.int64, len(strings) + 1))


def _padded(parts: Sequence[bytes]) -> Array:
    return np.frombuffer(bytearray().join([*parts, PAD]), np.uint8)


def concatenate(groups: Sequence[Strings]) -> Strings:
    lengths = np.concatenate([group.lengths() for group in groups])
    return from_parts([group.joined() for group in groups], lengths)


@kernel
def _measure(bounds: Array, indexes: Array, taken_bounds: Array) -> int:
    taken_bounds[0] = size = 0
    for at in range(len(indexes)):
        size += bounds[indexes[at] + 1] - bounds[indexes[at]]
        taken_bounds[at + 1] = size
    return size


@kernel
def _take(strings: Strings, indexes: Array, taken: Strings) -> None:
    for at in range(len(indexes)):
        index = indexes[at]
        start, end = strings.bounds[index], strings.bounds[index + 1]
        copy(strings.data, start, end, taken.data, taken.bounds[at])


@kernel
def _hash_all(strings: Strings, seeds: Array, hashes: Array) -> None:
    for index in range(len(hashes)):
        hashes[index] = hash_of(
            strings.data, strings.bounds[index], strings.bounds[index + 1], seeds
        )


@inlined
def hash_of(data: Array, start: int, end: int, seeds: Array) -> np.uint64:
    state = seeds[0] + np.uint64(end - start) * seeds[1]
    while True:
        length = unsigned(min(end - start, 16))
        low = load_eight(data, start) & _LOW_BYTES[length + unsigned(8)]
        high = load_eight(data, start + 8) & _LOW_BYTES[length]
        state = folded_product(low ^ seeds[2], high ^ state)
        start += 16
        if start >= end:
            mixed: np.uint64 = folded_product(state, seeds[3]) | np.uint64(1 << 63)
            return mixed
