"""Masks, and lanes that change places."""

import operator
from collections.abc import Sequence

from ...errors import InvalidInputError
from .._lanes import compact, cut, join, lane_index, part_of, pick_lanes, spill
from .._masks import as_mask, constant_mask, mask_flags
from .._pointers import gather
from .._values import (
    Value,
    as_index,
    as_value,
    as_vector,
    broadcast,
    convert_to,
    describe,
    lane_numbers,
    lanewise,
    select,
)
from ..dtypes import BOOL, INT, hw_native_vdtype
from .operands import integers, masked, require, vectors
from .table import family

intrinsic = family("Masks and permutations")


def lane_count(lanes: object) -> int:
    count = as_index(lanes, "lanes").known
    if count is None or count < 2:
        raise InvalidInputError(f"lanes is {describe(lanes)}; expected a constant above 1")
    return count


def _several(things: object, what: str) -> Sequence[object]:
    if not isinstance(things, tuple | list) or not things:
        raise InvalidInputError(f"{what} is {describe(things)}; expected a tuple of vectors")
    return things


@intrinsic
def const_mask(x: object) -> Value:
    """The mask that booleans or a string such as `"3T5F"` spell"""
    return constant_mask(mask_flags(x))


@intrinsic
def tail_mask(n: object, lanes: object) -> Value:
    """The mask whose first n lanes are true"""
    return lanewise(BOOL, "{0} < {1}", lane_numbers(lane_count(lanes)), as_index(n, "n"))


@intrinsic
def vsel(x: object, y: object, mask: object = None) -> Value:
    """x in the active lanes, and y in the others"""
    chosen, otherwise = vectors(x, y)
    return select(as_mask(mask, chosen.dtype.lanes), chosen, otherwise)


@intrinsic
def vbcast(x: object, mask: object = None, lanes: object = None) -> Value:
    """The scalar in every lane; by default of a 256-bit vector"""
    value = as_value(x)
    require(value, value.dtype.is_scalar, "a scalar")
    count = hw_native_vdtype(value.dtype).lanes if lanes is None else lane_count(lanes)
    return masked(broadcast(value, count), mask)


@intrinsic
def vreplic(x: object, index: object = 0) -> Value:
    """That lane of x in every lane"""
    value = as_vector(x)
    return broadcast(spill(value)[lane_index(value, index)], value.dtype.lanes)


@intrinsic
def vconcat(inps: object, part: str = "all") -> Value:
    """The vectors end to end, or the `"low"`, `"high"`, `"even"` or `"odd"` lanes of each"""
    return join([part_of(vector, part) for vector in vectors(*_several(inps, "inps"))])


@intrinsic
def vsplit(x: object) -> tuple[Value, ...]:
    """A longer vector as a tuple of 256-bit ones"""
    value = as_vector(x)
    native = hw_native_vdtype(value.dtype).lanes
    require(value, value.dtype.lanes % native == 0, f"a multiple of {native} lanes")
    return tuple(cut(value, start, native) for start in range(0, value.dtype.lanes, native))


@intrinsic
def vzip(x: object, y: object, part: str = "all") -> Value:
    """Lanes of x and y in turn: all of them, or a part of each as in `vconcat`"""
    a, b = (part_of(vector, part) for vector in vectors(x, y))
    lanes = a.dtype.lanes
    return pick_lanes([a, b], 2 * lanes, f"({{0}} >> 1) + ({{0}} & 1) * {lanes}")


@intrinsic
def vrevs(x: object) -> Value:
    """The lanes in reverse"""
    value = as_vector(x)
    return pick_lanes([value], value.dtype.lanes, f"{value.dtype.lanes - 1} - {{0}}")


@intrinsic
def vsldl(x: object, y: object, shift: object) -> Value:
    """x from lane `shift` on, and then the start of y"""
    a, b = vectors(x, y)
    count = lane_index(a, shift)
    if count.known is not None:
        return cut(join([a, b]), operator.index(count), a.dtype.lanes)
    return pick_lanes([a, b], a.dtype.lanes, "{0} + {1}", count)


@intrinsic
def vshfl(x: object, shift: object) -> Value:
    """`vsldl(x, x, shift)`: a rotation"""
    return vsldl(x, x, shift)


@intrinsic
def vcompc(x: object, y: object, mask: object) -> Value:
    """The active lanes of x, and then the start of y"""
    a, b = vectors(x, y)
    active = as_mask(mask, a.dtype.lanes)
    return a if active is None else compact(a, active, b)


@intrinsic
def vcompt(x: object, mask: object) -> Value:
    """The active lanes of x, and then zeros"""
    return vcompc(x, convert_to(0, as_vector(x).dtype), mask)


@intrinsic
def vtbl(table: object, indices: object) -> Value:
    """Those lanes of the vectors laid end to end; 0 for an index out of range"""
    rows = vectors(*_several(table, "table"))
    numbers = lanewise(INT, "{0}", integers(as_vector(indices, "indices")))
    exists = lanewise(BOOL, f"(uint){{0}} < {len(rows) * rows[0].dtype.lanes}", numbers)
    return gather(spill(*rows), numbers, exists)
