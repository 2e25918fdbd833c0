"""Allocation, loads and stores."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import InvalidInputError
from .._code import fresh, unit
from .._masks import as_mask
from .._pointers import (
    SPACES,
    Buffer,
    Origin,
    Pointer,
    PointerType,
    allocate,
    as_pointer,
    gather,
    scatter,
)
from .._values import Value, as_index, as_vector, constant, convert, lane_numbers, lanewise
from ..dtypes import INT, DataType, hw_native_vdtype
from .operands import integers, require
from .permutation import lane_count
from .table import TABLE, Row, family

intrinsic = family("Memory")


def pointer_type(dtype: object, scope: str = "private") -> PointerType:
    """The type of a pointer, as an annotation. `"void"` has no elements"""
    element = DataType(dtype)
    space = "global" if scope in ("global.1", "global.2", "global.3") else scope
    if space not in SPACES:
        raise InvalidInputError(f"the scope is {scope!r}; expected one of {', '.join(SPACES)}")
    if element.is_bool:
        raise InvalidInputError("a pointer cannot be to bool; use uint8")
    return PointerType(element, space)


TABLE["ptr"] = Row("Memory", pointer_type)


def _listed(shape: Any) -> list[Any]:
    return list(shape) if isinstance(shape, tuple | list) else [shape]


def _fixed_shape(shape: object) -> tuple[int, ...]:
    sizes = tuple(operator.index(size) for size in _listed(shape))
    if min(sizes, default=0) < 1:
        raise InvalidInputError(f"the shape is {sizes}; expected sizes above 0")
    return sizes


def constant_table(scalars: Sequence[Value]) -> Pointer:
    dtype, name = scalars[0].dtype, fresh("table")
    bits = dtype.with_uint().c_name
    words = ", ".join(
        f"{scalar.known:#x}" if scalar.known is not None else scalar.bits for scalar in scalars
    )
    unit().definitions.append(
        f"constant {bits} {name}[] __attribute__((aligned(4))) = {{{words}}};"
    )
    kind = PointerType(dtype, "constant")
    return Pointer(
        kind, f"(({kind.c_name}){name})", Origin(extent=(name, len(scalars) * dtype.bytes))
    )


@intrinsic
def alloc_buffer(shape: object, dtype: object, scope: str = "private") -> Buffer:
    """A buffer in `"private"`, `"lsram"` or `"shared"` memory. Its contents are unspecified"""
    if scope not in ("private", "lsram", "shared"):
        raise InvalidInputError(f"the scope is {scope!r}; expected private, lsram or shared")
    sizes = _fixed_shape(shape)
    kind = pointer_type(dtype, scope)
    return Buffer(allocate(sizes, kind.dtype, scope).elements().as_ptr(kind.dtype), sizes)


@intrinsic
def alloc(shape: object, dtype: object, scope: str = "private") -> Pointer:
    """A pointer to a new `alloc_buffer`"""
    return alloc_buffer(shape, dtype, scope).start


@intrinsic
def alloc_const(shape: object, dtype: object, data: Any) -> Buffer:
    """A buffer in constant memory that holds an array"""
    sizes, kind, numbers = _fixed_shape(shape), DataType(dtype), np.asarray(data).ravel().tolist()
    if len(numbers) != math.prod(sizes) * kind.lanes:
        raise InvalidInputError(f"data has {len(numbers)} elements, which is not {sizes} of {kind}")
    table = constant_table([constant(number, kind.element_of) for number in numbers])
    return Buffer(table.as_ptr(kind), sizes)


@intrinsic
def match_buffer(pointer: object, shape: object) -> Buffer:
    """A buffer at that address, whose sizes may be run-time values. It has `b[i, j]`, and
    `b.addr_of([i, j])`"""
    sizes = [as_index(size, "a size") for size in _listed(shape)]
    known = tuple(size if size.known is None else size.known for size in sizes)
    return Buffer(as_pointer(pointer, "pointer"), known)


def _strided(lanes: int, stride: object) -> Value:
    step = as_index(stride, "stride")
    return (
        lane_numbers(lanes)
        if step.known == 1
        else lanewise(INT, "{0} * {1}", lane_numbers(lanes), step)
    )


@intrinsic
def vload(ptr: object, mask: object = None, lanes: object = None, stride: object = 1) -> Value:
    """A vector of the pointer's type, or of 256 bits. Inactive lanes read nothing, and are 0"""
    pointer = as_pointer(ptr, "ptr")
    dtype = pointer.dtype if pointer.dtype.is_vector else hw_native_vdtype(pointer.dtype)
    count = dtype.lanes if lanes is None else lane_count(lanes)
    return gather(pointer, _strided(count, stride), as_mask(mask, count))


@intrinsic
def vstore(value: object, ptr: object, mask: object = None, stride: object = 1) -> None:
    """Stores the active lanes, in the vector's own type"""
    vector = as_vector(value, "value")
    lanes = require(vector, not vector.dtype.is_bool, "numbers").dtype.lanes
    pointer = as_pointer(ptr, "ptr").as_ptr(vector.dtype)
    scatter(pointer, _strided(lanes, stride), vector, as_mask(mask, lanes))


def _offsets(indices: object) -> Value:
    return convert(integers(as_vector(indices, "indices")), INT)


@intrinsic
def vload_gather(ptr: object, indices: object, mask: object = None) -> Value:
    """The elements at a vector of indices"""
    offsets = _offsets(indices)
    return gather(as_pointer(ptr, "ptr"), offsets, as_mask(mask, offsets.dtype.lanes))


@intrinsic
def vstore_scatter(value: object, ptr: object, indices: object, mask: object = None) -> None:
    """Stores at a vector of indices. Of lanes with one index, the highest stays"""
    offsets, pointer, vector = _offsets(indices), as_pointer(ptr, "ptr"), as_vector(value, "value")
    wanted = pointer.dtype.with_lanes(offsets.dtype.lanes)
    require(vector, vector.dtype == wanted, wanted)
    scatter(pointer, offsets, vector, as_mask(mask, offsets.dtype.lanes))
