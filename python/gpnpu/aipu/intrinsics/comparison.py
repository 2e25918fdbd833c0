"""Comparisons, and the greatest and the least."""

import math
from collections.abc import Callable

from .._lanes import deal, fold, join
from .._masks import as_mask, constant_mask
from .._operators import binary, promoted
from .._values import (
    Value,
    as_value,
    as_vector,
    both,
    constant,
    convert,
    lane_numbers,
    lanewise,
    plain,
    same_bits,
    select,
    through_float,
)
from ..dtypes import BOOL, FLOAT, get_range
from .arithmetic import in_lane_zero
from .operands import floats, masked, vectors
from .table import family, named

intrinsic = family("Comparison")


def _comparing(symbol: str) -> Callable[..., Value]:
    def compare(x: object, y: object, mask: object = None) -> Value:
        return masked(binary(symbol, *vectors(x, y)), mask)

    return compare


def _classifying(test: str) -> Callable[..., Value]:
    def classify(x: object, mask: object = None) -> Value:
        magnitude = "(TEC_AS(uint, {0}) & 0x7fffffff)"
        return masked(
            lanewise(BOOL, f"{magnitude} {test} 0x7f800000", convert(floats(x), FLOAT)), mask
        )

    return classify


for _name, _symbol in {
    "eq": "==",
    "neq": "!=",
    "ge": ">=",
    "gt": ">",
    "le": "<=",
    "lt": "<",
}.items():
    intrinsic(named(f"vc{_name}", f"The mask of x {_symbol} y", _comparing(_symbol)))
for _name, _test, _what in (
    ("nan", ">", "NaN"),
    ("inf", "==", "infinite"),
    ("finite", "<", "finite"),
):
    intrinsic(
        named(f"is{_name}", f"Whether a float, or each lane, is {_what}", _classifying(_test))
    )


def _extreme(which: str, x: Value, y: Value) -> Value:
    dtype = x.dtype
    if dtype.is_scalar and y.dtype.is_scalar:
        if x.known is not None and y.known is not None:
            return constant((max if which == "max" else min)(x.known, y.known), dtype)
        choice = f"{{0}} {'>' if which == 'max' else '<'} {{1}}"
        if dtype.is_floating:
            return through_float(f"{choice} || {{0}} != {{0}} ? {{0}} : {{1}}", x, y)
        return lanewise(dtype, f"{choice} ? {{0}} : {{1}}", x, y)
    if dtype.is_floating:
        return through_float(f"tec_f{which}({{0}}, {{1}})", x, y)
    return lanewise(dtype, f"tec_{which}{'u' * dtype.is_uint}({{0}}, {{1}})", x, y)


def _pair(x: object, y: object) -> list[Value]:
    has_lanes = any(isinstance(v, Value) and v.dtype.is_vector for v in (x, y))
    return vectors(x, y) if has_lanes else list(promoted(x, y))


@intrinsic
def max_(x: object, y: object, mask: object = None, r: object = None) -> Value:
    """The greater, of scalars too; NaN if either is"""
    return masked(_extreme("max", *_pair(x, y)), mask, r)


@intrinsic
def min_(x: object, y: object, mask: object = None, r: object = None) -> Value:
    """The less, of scalars too; NaN if either is"""
    return masked(_extreme("min", *_pair(x, y)), mask, r)


@intrinsic
def clip(x: object, min_val: object, max_val: object, mask: object = None) -> Value:
    """x within those bounds, of a scalar too. Inactive lanes keep x"""
    value = result = as_value(x)
    low, high = get_range(value.dtype)
    for which, given in ("min", max_val), ("max", min_val):
        bound = plain(given)
        if isinstance(bound, int | float) and math.isfinite(bound):
            bound = min(max(bound, low), high)
        if value.dtype.is_floating:
            bound = convert(bound, value.dtype)
        result = _extreme(which, *_pair(result, bound))
    return select(as_mask(mask, value.dtype.lanes), convert(result, value.dtype), value)


@intrinsic
def vmaxh(x: object, y: object) -> Value:
    """The greater of each two adjacent lanes of x, and then of y"""
    return _extreme("max", *deal(join(vectors(x, y)), 2))


@intrinsic
def vminh(x: object, y: object) -> Value:
    """`vmaxh` for the less"""
    return _extreme("min", *deal(join(vectors(x, y)), 2))


def _reduce(which: str, x: object, mask: object, return_idx: bool) -> Value:
    value = as_vector(x)
    dtype, lanes, active = value.dtype, value.dtype.lanes, as_mask(mask, value.dtype.lanes)
    ends = (-math.inf, math.inf) if dtype.is_floating else get_range(dtype)
    best = fold(value, active, ends[which == "min"], lambda a, b: _extreme(which, a, b))
    result = in_lane_zero(best, lanes)
    if not return_idx:
        return result
    found = both(active, binary("==", value, best))
    first = fold(lane_numbers(lanes), found, lanes, lambda a, b: _extreme("min", a, b))
    index = same_bits(convert(first, dtype.with_uint()), dtype)
    return select(constant_mask([lane != 1 for lane in range(lanes)]), result, index)


@intrinsic
def vrpmax(x: object, mask: object = None, return_idx: bool = False) -> Value:
    """The greatest active lane in lane 0, and zeros. With `return_idx`, the bits of lane 1 are its
    number"""
    return _reduce("max", x, mask, return_idx)


@intrinsic
def vrpmin(x: object, mask: object = None, return_idx: bool = False) -> Value:
    """`vrpmax` for the least"""
    return _reduce("min", x, mask, return_idx)
