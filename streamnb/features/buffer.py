"""Where the kernels write a batch's features."""

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import PAD, PADDING, copy
from streamnb.arrays.records import Record

WRITTEN, WEIGHT, OVERFLOWED, SEGMENTS = range(4)


class FeatureBuffer(Record):
    """Feature i is data[bounds[i]:bounds[i + 1]], and counts weights[i] times.

    Segment s has the features from segment_bounds[s] to the next, and is of segment_kinds[s].
    `state` holds how many features are WRITTEN, the WEIGHT to give the next, whether the buffer
    OVERFLOWED, in which case the caller starts again with a larger one, and how many SEGMENTS.
    """

    data: Array
    bounds: Array
    weights: Array
    segment_bounds: Array
    segment_kinds: Array
    state: Array


def new_buffer(size: int) -> FeatureBuffer:
    """Return an empty buffer that holds about `size` bytes of features."""
    features = size // 6
    bounds, segment_bounds = np.empty((2, features + 1), np.int64)
    bounds[0] = segment_bounds[0] = 0
    return FeatureBuffer(
        np.empty(size + PADDING, np.uint8),
        bounds,
        np.empty(features, np.int64),
        segment_bounds,
        np.empty(features, np.int8),
        np.zeros(4, np.int64),
    )


def constant(text: str) -> Array:
    """Return a fixed feature or prefix for `write_constant` and `put_constant`."""
    return np.frombuffer(text.encode() + PAD, np.uint8)


@inlined
def has_capacity(buffer: FeatureBuffer, features: int, size: int) -> bool:
    """Whether that many more features, of that many bytes in all, fit. If not, it overflows."""
    written = buffer.state[WRITTEN]
    if (
        written + features > len(buffer.weights)
        or buffer.bounds[written] + size > len(buffer.data) - PADDING
    ):
        buffer.state[OVERFLOWED] = 1
        return False
    return True


@inlined
def write(buffer: FeatureBuffer, text: Array, prefix_end: int, start: int, end: int) -> None:
    """Write the feature text[:prefix_end] + text[start:end]."""
    if not has_capacity(buffer, 1, prefix_end + end - start):
        return
    written = buffer.state[WRITTEN]
    at = buffer.bounds[written]
    if prefix_end:
        at = copy(text, 0, prefix_end, buffer.data, at)
    buffer.bounds[written + 1] = copy(text, start, end, buffer.data, at)
    buffer.weights[written] = buffer.state[WEIGHT]
    buffer.state[WRITTEN] = written + 1


@inlined
def end_segment(buffer: FeatureBuffer, kind: int) -> None:
    """Make a segment of the features written since the last one, if there are any."""
    count = buffer.state[SEGMENTS]
    if buffer.state[WRITTEN] > buffer.segment_bounds[count]:
        buffer.segment_bounds[count + 1], buffer.segment_kinds[count] = buffer.state[WRITTEN], kind
        buffer.state[SEGMENTS] = count + 1


@inner
def write_constant(buffer: FeatureBuffer, feature: Array) -> None:
    write(buffer, feature, 0, 0, len(feature) - PADDING)


@inner
def put_constant(text: Array, at: int, prefix: Array) -> int:
    """Copy a constant to text[at:], and return where it ends."""
    return copy(prefix, 0, len(prefix) - PADDING, text, at)
