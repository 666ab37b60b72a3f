"""Processor instructions that Numba does not offer, and byte operations made of them.

These work on up to PADDING bytes at a time, so they may touch that much past the span they are
given. Every byte buffer that reaches a kernel must end in PADDING spare bytes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from streamnb.arrays.jit import Array, inlined

PADDING = 32
PAD = bytes(PADDING)
LOOK_AHEAD = 12
"""How many turns of a loop it takes for a `prefetch` to arrive."""

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

# An unsigned index spares Numba's test for a negative one, which counts in the hottest loops.
unsigned: Callable[[Any], Any] = np.uint64

_BLOCK = ir.VectorType(ir.IntType(8), PADDING)
_INT32, _INT64, _INT128 = ir.IntType(32), ir.IntType(64), ir.IntType(128)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, to: Any) -> Any:
    view = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck and to != ir.IntType(8):  # A prefetch may point anywhere.
        last = context.get_abi_sizeof(to) * 8 // array_type.dtype.bitwidth - 1
        for place in (index, builder.add(index, index.type(last))):
            cgutils.do_boundscheck(context, builder, place, view.nitems)
    return builder.bitcast(builder.gep(view.data, [index]), to.as_pointer())


@intrinsic
def load_eight(_: Any, data: Any, index: Any) -> Any:
    """Return data[index:index + 8] as one uint64."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, data, values[0], values[1], _INT64), align=1)

    return types.uint64(data, types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading a flat array's element into the cache."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], ir.IntType(8))
        signature = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature)
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, types.int64), generate


@intrinsic
def folded_product(_: Any, left: Any, right: Any) -> Any:
    """Return the two halves of a 128-bit product, exclusive-ored: the hash's mixing step."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        product = builder.mul(*(builder.zext(value, _INT128) for value in values))
        high = builder.lshr(product, _INT128(64))
        return builder.trunc(builder.xor(product, high), _INT64)

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic
def copy_block(_: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    """Copy PADDING bytes."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        origin = _address(context, builder, source, values[0], values[1], _BLOCK)
        destination = _address(context, builder, target, values[2], values[3], _BLOCK)
        builder.store(builder.load(origin, align=1), destination, align=1)

    return types.void(source, types.int64, target, types.int64), generate


@intrinsic
def add_four(_: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    """Add source[start:start + 4], of any float type, to target[at:at + 4], of float64."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        given, doubles = (
            ir.VectorType(context.get_data_type(a.dtype), 4) for a in (source, target)
        )
        origin = _address(context, builder, source, values[0], values[1], given)
        total = _address(context, builder, target, values[2], values[3], doubles)
        terms = builder.fpext(builder.load(origin, align=1), doubles)
        builder.store(builder.fadd(builder.load(total, align=1), terms), total, align=1)

    return types.void(source, types.int64, target, types.int64), generate


def _repeated(builder: Any, byte: Any) -> Any:
    vector = builder.insert_element(_BLOCK(None), byte, _INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, PADDING)(None))


def _are_between(builder: Any, block: Any, low: Any, high: Any) -> Any:
    above = builder.sub(block, _repeated(builder, low))
    return builder.icmp_unsigned("<=", above, _repeated(builder, builder.sub(high, low)))


@intrinsic
def bits_between(_: Any, data: Any, start: Any, low: Any, high: Any) -> Any:
    """Return a bit for each of PADDING bytes, set if the byte is from `low` to `high`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, data, values[0], values[1], _BLOCK)
        hits = _are_between(builder, builder.load(address, align=1), *values[2:])
        return builder.zext(builder.bitcast(hits, _INT32), _INT64)

    return types.int64(data, types.int64, types.uint8, types.uint8), generate


@intrinsic
def respell(_: Any, data: Any, start: Any, low: Any, high: Any, kept: Any, added: Any) -> Any:
    """Of PADDING bytes, change each that is from `low` to `high` to `byte & kept | added`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, data, values[0], values[1], _BLOCK)
        block, (keep, add) = builder.load(address, align=1), values[4:]
        new = builder.or_(builder.and_(block, _repeated(builder, keep)), _repeated(builder, add))
        hits = _are_between(builder, block, *values[2:4])
        builder.store(builder.select(hits, new, block), address, align=1)

    return types.void(data, types.int64, *[types.uint8] * 4), generate


@intrinsic
def either(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose between two integers without a branch, where the condition cannot be predicted."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        choice = builder.select(*values)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the place of the lowest bit that is set."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@inlined
def copy(source: Array, start: int, end: int, target: Array, at: int) -> int:
    """Copy source[start:end] to target[at:], and return where the copy ends."""
    copy_block(source, start, target, at)
    done = PADDING
    while start + done < end:
        copy_block(source, start + done, target, at + done)
        done += PADDING
    return at + end - start


@inlined
def copy_until(text: bytes, at: int, byte: int, target: Array, written: int) -> tuple[int, int]:
    """Copy text[at:] up to a byte, and return both new places. Neither side needs padding."""
    while at + PADDING <= len(text):
        copy_block(text, at, target, written)
        bits = bits_between(text, at, byte, byte)
        if bits:
            return at + lowest_bit(bits), written + lowest_bit(bits)
        at, written = at + PADDING, written + PADDING
    while at < len(text) and text[at] != byte:
        target[written], at, written = text[at], at + 1, written + 1
    return at, written


@inlined
def find_between(data: Array, start: int, end: int, low: int, high: int) -> int:
    """Return the first place in data[start:end] of a byte from `low` to `high`; else `end`."""
    while start < end:
        bits = bits_between(data, start, low, high)
        if bits:
            return min(start + int(lowest_bit(bits)), end)
        start += PADDING
    return end


@inlined
def find(data: Array, start: int, end: int, byte: int) -> int:
    return find_between(data, start, end, byte, byte)


@inlined
def find_either(data: Array, start: int, end: int, one: int, other: int) -> int:
    while start < end:
        bits = bits_between(data, start, one, one) | bits_between(data, start, other, other)
        if bits:
            return min(start + int(lowest_bit(bits)), end)
        start += PADDING
    return end
