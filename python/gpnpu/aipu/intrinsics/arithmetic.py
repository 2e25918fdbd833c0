"""Sums, products and quotients, lane by lane."""

from .._lanes import deal, fold, join, part_of, pick_lanes
from .._masks import as_mask
from .._operators import binary, promoted
from .._values import (
    Value,
    as_value,
    as_vector,
    broadcast,
    convert,
    lane_numbers,
    lanewise,
    saturated,
    select,
    through_float,
)
from ..dtypes import BOOL, FLOAT, INT, UINT, DataType
from .operands import floats, integers, masked, require, signed_as, vectors
from .table import family

intrinsic = family("Arithmetic")


def _combine(symbol: str, x: Value, y: Value, dtype: DataType, saturate: bool) -> Value:
    if dtype.is_floating:
        return binary(symbol, require(x, not saturate, "integers, since saturate is set"), y)
    if not saturate:
        return lanewise(dtype, f"{{0}} {symbol} {{1}}", integers(x), y)
    wide = dtype.bits == 32
    return saturated(dtype, f"{'(long)' * wide}{{0}} {symbol} {{1}}", x, y, wide=wide)


def _binary(symbol: str, x: object, y: object, saturate: bool, out_sign: object) -> Value:
    a, b = vectors(x, y, any_sign=out_sign is not None)
    return _combine(symbol, a, b, signed_as(a.dtype, out_sign), saturate)


def in_lane_zero(scalar: Value, lanes: int) -> Value:
    return select(lanewise(BOOL, "{0} == 0", lane_numbers(lanes)), broadcast(scalar, lanes), 0)


@intrinsic
def vadd(
    x: object,
    y: object,
    mask: object = None,
    saturate: bool = False,
    out_sign: object = None,
    r: object = None,
) -> Value:
    """x + y"""
    return masked(_binary("+", x, y, saturate, out_sign), mask, r)


@intrinsic
def vsub(
    x: object,
    y: object,
    mask: object = None,
    saturate: bool = False,
    out_sign: object = None,
    r: object = None,
) -> Value:
    """x - y"""
    return masked(_binary("-", x, y, saturate, out_sign), mask, r)


@intrinsic
def vmul(
    x: object, y: object, mask: object = None, out_sign: object = None, r: object = None
) -> Value:
    """x * y, in the same width"""
    return masked(_binary("*", x, y, False, out_sign), mask, r)


def _widening(part: str, x: object, y: object, mask: object, out_sign: object, r: object) -> Value:
    a, b = vectors(x, y, any_sign=out_sign is not None)
    lanes, bits = a.dtype.lanes, integers(a).dtype.bits
    active = as_mask(mask, lanes)
    if bits < 32:
        dtype = signed_as(a.dtype.with_bits(2 * bits), out_sign)
        product = lanewise(dtype, "{0} * {1}", part_of(a, part), part_of(b, part))
        return masked(product, None if active is None else part_of(active, part), r)
    twice = f"{{0}} / 2 + {lanes // 2 * (part == 'high')}"
    a, b = (pick_lanes([v], lanes, twice) for v in (a, b))
    words = "tec_pick({2} & 1, (long){0} * {1} >> 32, {0} * {1})"
    product = lanewise(signed_as(a.dtype, out_sign), words, a, b, lane_numbers(lanes))
    return masked(product, None if active is None else pick_lanes([active], lanes, twice), r)


@intrinsic
def vmull(
    x: object, y: object, mask: object = None, out_sign: object = None, r: object = None
) -> Value:
    """The products of the low half of the lanes, twice as wide. One of 64 bits takes two lanes"""
    return _widening("low", x, y, mask, out_sign, r)


@intrinsic
def vmulh(
    x: object, y: object, mask: object = None, out_sign: object = None, r: object = None
) -> Value:
    """`vmull` for the high half"""
    return _widening("high", x, y, mask, out_sign, r)


@intrinsic
def vdiv(x: object, y: object, mask: object = None) -> Value:
    """x / y. Integers round towards zero and saturate, and x / 0 is 0"""
    return masked(binary("/", *vectors(x, y)), mask)


@intrinsic
def vmod(x: object, y: object, mask: object = None) -> Value:
    """The remainder, with the sign of x; 0 where y is"""
    return masked(binary("%", *vectors(x, y)), mask)


@intrinsic
def ceildiv(x: object, y: object) -> Value:
    """(x + y - 1) / y, of integer scalars"""
    a, b = promoted(x, y)
    return binary("/", binary("-", binary("+", integers(a), b), 1), b)


@intrinsic
def abs_(x: object, mask: object = None, saturate: bool = False) -> Value:
    """The magnitude, of a scalar too"""
    value = as_value(x)
    dtype = value.dtype
    if dtype.is_floating:
        return masked(through_float("__builtin_fabsf({0})", value), mask)
    if saturate and dtype.is_int:
        value = lanewise(dtype, f"tec_max({{0}}, {1 - (1 << dtype.bits - 1)})", value)
    return masked(lanewise(dtype, "tec_max({0}, -{0})", value) if dtype.is_int else value, mask)


@intrinsic
def vabs(x: object, mask: object = None, saturate: bool = False) -> Value:
    """`abs`, as Compass 4.0 names it"""
    return abs_(x, mask, saturate)


def _horizontal(symbol: str, x: object, y: object) -> Value:
    even, odd = deal(join(vectors(x, y)), 2)
    return _combine(symbol, even, odd, even.dtype, even.dtype.is_integer)


@intrinsic
def vaddh(x: object, y: object) -> Value:
    """The sums of adjacent lanes of x, and then of y. Integers saturate"""
    return _horizontal("+", x, y)


@intrinsic
def vsubh(x: object, y: object) -> Value:
    """`vaddh` with differences"""
    return _horizontal("-", x, y)


@intrinsic
def vrpadd(x: object, mask: object = None) -> Value:
    """The sum of the active lanes in lane 0, and zeros. 16-bit floats give float32, in half as many
    lanes"""
    value = as_vector(x)
    dtype = value.dtype
    terms = convert(value, FLOAT if dtype.is_floating else UINT)
    total = fold(terms, as_mask(mask, dtype.lanes), 0, lambda a, b: binary("+", a, b))
    if dtype.is_floating16:
        return in_lane_zero(total, max(dtype.lanes // 2, 2))
    return in_lane_zero(convert(total, dtype if not dtype.is_bool else INT), dtype.lanes)


def fused(acc: Value, x: Value, y: Value) -> Value:
    return lanewise(
        FLOAT, "__builtin_fmaf({1}, {2}, {0})", *(convert(v, FLOAT) for v in (acc, x, y))
    )


@intrinsic
def fma(acc: object, x: object, y: object, mask: object = None) -> Value:
    """acc + x * y in float32, rounded once; of scalars too. Inactive lanes keep acc"""
    total = floats(acc)
    require(total, total.dtype.is_float32, "float32 as acc")
    result = fused(total, convert(x, FLOAT), convert(y, FLOAT))
    return select(as_mask(mask, result.dtype.lanes), result, total)


@intrinsic
def vfmae(acc: object, x: object, y: object, mask: object = None) -> Value:
    """`fma` with the even lanes of 16-bit floats x and y"""
    a, b = (part_of(floats(v), "even") for v in vectors(x, y))
    return fma(acc, a, b, mask)


@intrinsic
def vfmao(acc: object, x: object, y: object, mask: object = None) -> Value:
    """`vfmae` with the odd lanes"""
    a, b = (part_of(floats(v), "odd") for v in vectors(x, y))
    return fma(acc, a, b, mask)
