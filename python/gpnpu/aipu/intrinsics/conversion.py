"""Casts."""

from typing import Any

import numpy as np

from ...errors import InvalidInputError
from .._code import temporary
from .._lanes import join, part_of, pick_lanes, scratch, spill
from .._pointers import Buffer, Pointer, PointerType, as_pointer, gather
from .._values import (
    Value,
    as_value,
    as_vector,
    broadcast,
    convert,
    lane_numbers,
    lanewise,
    same_bits,
)
from ..dtypes import DataType
from .memory import constant_table, pointer_type
from .operands import integers, require, vectors
from .table import family

intrinsic = family("Conversion")


def _literal(items: list[Any], dtype: DataType) -> Value:
    if dtype.lanes not in (1, len(items)):
        raise InvalidInputError(f"found {len(items)} values; {dtype} takes {dtype.lanes}")
    scalars = [convert(item, dtype) for item in items]
    if not any(isinstance(item, Value) for item in items):
        return gather(constant_table(scalars), lane_numbers(len(items)))
    memory = scratch(dtype, len(items))
    for lane, scalar in enumerate(scalars):
        memory[lane] = scalar
    return gather(memory, lane_numbers(len(items)))


@intrinsic
def cast(x: object, dtype: object, part: str = "all", saturate: bool | None = None) -> Value:
    """x as that type. A scalar is broadcast, a list of scalars makes a vector, and a tuple of
    vectors is joined first. `part` is `"low"`, `"high"`, `"even"`, `"odd"`, or a quarter: `"ll"`,
    `"lh"`, `"hl"`, `"hh"`. Floats are cut towards zero within int32, and NaN is 0; then integers
    wrap"""
    wanted = DataType(dtype)
    if isinstance(x, str):
        x = float(x)
    elif isinstance(x, np.ndarray):
        x = x.ravel().tolist() if x.ndim else x.item()
    if isinstance(x, tuple | list | range):
        if not any(isinstance(item, Value) and item.dtype.is_vector for item in x):
            return _literal(list(x), wanted)
        x = join(vectors(*x))
    if not isinstance(x, Value) or x.dtype.is_scalar:
        if part != "all":
            raise InvalidInputError("a scalar has no parts")
        return broadcast(convert(x, wanted, bool(saturate)), wanted.lanes)
    result = convert(part_of(x, part), wanted, bool(saturate))
    lanes = result.dtype.lanes
    if wanted.lanes in (1, lanes):
        return result
    if wanted.lanes < lanes or wanted.bits >= x.dtype.bits:
        raise InvalidInputError(f"the cast gives {result.dtype}, and not {wanted}")
    return pick_lanes([result], wanted.lanes, f"{{0}} % {lanes}")


@intrinsic
def i(x: object) -> Value:
    """The same bits as signed integers"""
    value = integers(as_value(x))
    return convert(value, value.dtype.with_int())


@intrinsic
def u(x: object) -> Value:
    """The same bits as unsigned integers"""
    value = integers(as_value(x))
    return convert(value, value.dtype.with_uint())


@intrinsic
def reinterpret(x: object, dtype: object) -> Value | Pointer:
    """The same bits as another type. A pointer's are a 32-bit integer, and `"lsram int8 *"` names a
    pointer's type; the scope is global if left out"""
    if isinstance(dtype, str) and dtype.endswith("*"):
        *scope, element = dtype.removesuffix("*").split()
        kind: PointerType = pointer_type(element, " ".join(scope) or "global")
        address = integers(as_value(x), (32,))
        require(address, address.dtype.is_scalar, "a scalar")
        return Pointer(kind, temporary(kind.c_name, f"({kind.c_name}){address.code}"))
    wanted = DataType(dtype)
    if isinstance(x, Pointer | Buffer):
        pointer = as_pointer(x)
        pointer.origin.write()
        x = lanewise(DataType("uint32"), f"(uint){pointer.code}")
    value = as_value(x)
    same_size = value.dtype.total_bits == wanted.total_bits and not value.dtype.is_bool
    require(value, same_size, f"{wanted.total_bits} bits, as {wanted} has")
    if value.dtype.bits == wanted.bits:
        return same_bits(value, wanted)
    return spill(value).as_ptr(wanted)[0]


def _extended(x: object, part: str) -> Value:
    value = integers(as_vector(x), (8, 16))
    return convert(part_of(value, part), value.dtype.with_bits(2 * value.dtype.bits))


@intrinsic
def vxtl(x: object) -> Value:
    """The low half of the lanes, twice as wide"""
    return _extended(x, "low")


@intrinsic
def vxth(x: object) -> Value:
    """The high half of the lanes, twice as wide"""
    return _extended(x, "high")
