"""Groups of arrays and numbers that kernels take by reference.

Numba passes a tuple by value, at seven machine words an array. With dozens of arrays, that costs
more than a short text's features do. A `Record` is passed as one address.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, dataclass_transform

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.np.arrayobj import populate_array

_WORD = ir.IntType(64)


class _RecordType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(f"{name}({', '.join(map(str, fields.values()))})")


@dataclass_transform(frozen_default=True)
class Record:
    """A subclass is a frozen dataclass of contiguous arrays, numbers and other records.

    All of a class's records must have the same types. Kernels read the fields by name.
    """

    _numba_type_: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)

    def __post_init__(self) -> None:
        values, kind = vars(self), type(self)
        if "_numba_type_" not in vars(kind):
            fields = {name: _type_of(value) for name, value in values.items()}
            kind._numba_type_ = _RecordType(kind.__name__, fields)
        words = np.array([word for value in values.values() for word in _words_of(value)], np.int64)
        values.update(_words=words, _address=words.ctypes.data)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy needs addresses of its own."""
        return type(self), tuple(map(vars(self).get, self._numba_type_.fields))


def _type_of(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return types.Array(numba.from_dtype(value.dtype), value.ndim, "C")
    return numba.typeof(value)


def _words_of(value: Any) -> Iterator[int]:
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        yield from (value.ctypes.data, *value.shape)
    elif isinstance(value, Record):
        yield vars(value)["_address"]
    else:
        yield from struct.unpack("q", struct.pack("d" if isinstance(value, float) else "q", value))


@extending.register_model(_RecordType)
class _Address(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _RecordType) -> None:
        super().__init__(manager, kind, _WORD)


@extending.unbox(_RecordType)  # type: ignore[untyped-decorator]
def _unbox(_: _RecordType, record: Any, unboxing: Any) -> Any:
    python = unboxing.pyapi
    number = python.object_getattr_string(record, "_address")
    address = python.long_as_longlong(number)
    python.decref(number)
    return extending.NativeValue(address)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _RecordType

    def generic_resolve(self, kind: _RecordType, name: str) -> Any:
        return kind.fields.get(name)


@lower_getattr_generic(_RecordType)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, kind: _RecordType, address: Any, name: str) -> Any:
    names = list(kind.fields)
    first = sum(1 + getattr(kind.fields[each], "ndim", 0) for each in names[: names.index(name)])
    words, field = builder.inttoptr(address, _WORD.as_pointer()), kind.fields[name]

    def read(place: int) -> Any:
        word = builder.load(builder.gep(words, [_WORD(first + place)]))
        # Otherwise each write to an array would make a loop read the field again.
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
        return word

    if isinstance(field, types.Array):
        array = context.make_array(field)(context, builder)
        shape = [read(1 + axis) for axis in range(field.ndim)]
        size = _WORD(context.get_abi_sizeof(context.get_data_type(field.dtype)))
        strides = [size]
        for length in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], length))
        data = builder.inttoptr(read(0), array.data.type)
        populate_array(array, data, shape, strides, size, meminfo=None)
        return array._getvalue()
    if isinstance(field, types.Float):
        return builder.bitcast(read(0), ir.DoubleType())
    return builder.trunc(read(0), context.get_value_type(field))
