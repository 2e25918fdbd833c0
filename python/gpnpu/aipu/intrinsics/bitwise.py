"""Logic, shifts and counts of bits."""

from .._lanes import fold, spread
from .._masks import as_mask
from .._operators import binary, invert, shift
from .._values import Value, as_value, as_vector, convert, lanewise, select
from ..dtypes import INT, UINT, DataType, get_range
from .operands import integers, masked, require, signed_as, vectors
from .table import family

intrinsic = family("Bitwise")


def _unsigned(value: Value) -> Value:
    return convert(integers(value), value.dtype.with_uint())


def _shifted(x: object, count: object) -> tuple[Value, Value]:
    value = x if isinstance(x, Value) and x.dtype.is_vector else vectors(x, count)[0]
    return integers(value), integers(as_value(count))


@intrinsic
def vand(x: object, y: object, mask: object = None) -> Value:
    """x AND y, of integers or masks"""
    return masked(binary("&", *vectors(x, y)), mask)


@intrinsic
def vor(x: object, y: object, mask: object = None) -> Value:
    """x OR y"""
    return masked(binary("|", *vectors(x, y)), mask)


@intrinsic
def vxor(x: object, y: object, mask: object = None) -> Value:
    """x XOR y"""
    return masked(binary("^", *vectors(x, y)), mask)


@intrinsic
def vinv(x: object, mask: object = None) -> Value:
    """NOT x"""
    return masked(invert(as_vector(x)), mask)


def _across(symbol: str, mask: object) -> Value:
    flags = as_vector(mask, "mask")
    require(flags, flags.dtype.is_bool, "a mask")
    return fold(flags, None, symbol == "&", lambda a, b: binary(symbol, a, b))


@intrinsic
def vall(mask: object) -> Value:
    """Whether every lane is true"""
    return _across("&", mask)


@intrinsic
def vany(mask: object) -> Value:
    """Whether any lane is true"""
    return _across("|", mask)


@intrinsic
def vsl(
    x: object, shift: object, mask: object = None, saturate: bool = False, r: object = None
) -> Value:
    """x << shift. A vector's shift is unsigned, and may pass its width"""
    value, count = _shifted(x, shift)
    dtype, result = value.dtype, binary("<<", value, count)
    if saturate:
        limit = f"{get_range(dtype)[1]}u" + " ^ {0} >> 31" * dtype.is_int
        exact = lanewise(INT, "({0} == {1})", value, binary(">>", result, count))
        result = lanewise(dtype, f"tec_pick({{1}}, {{2}}, {limit})", value, exact, result)
    return masked(result, mask, r)


def _right(value: Value, count: Value, with_round: bool) -> Value:
    floor = shift(">>", value, count)
    if not with_round:
        return floor
    count = lanewise(UINT, "tec_minu({0}, 32)", count) if value.dtype.is_int else count
    return lanewise(value.dtype, "{2} + tec_rounds_up({0}, {1}, {2})", value, count, floor)


@intrinsic
def vsr(
    x: object, shift: object, mask: object = None, with_round: bool = False, r: object = None
) -> Value:
    """x >> shift, rounded down or to the nearest even"""
    return masked(_right(*_shifted(x, shift), with_round), mask, r)


@intrinsic
def vnsr(
    x: object,
    shift: object,
    mask: object = None,
    saturate: bool = False,
    out_sign: object = None,
    with_round: bool = False,
    to_h: bool = False,
) -> Value:
    """`vsr`, narrowed to 8 bits or with `to_h` to 16. Each result stays where its lane began, and
    the lanes between and the inactive ones are 0"""
    value, count = _shifted(x, shift)
    integers(value, (32,) if to_h else (16, 32))
    dtype = signed_as(value.dtype.with_bits(16 if to_h else 8), out_sign)
    narrow = convert(_right(value, count, with_round), dtype, saturate)
    return spread(select(as_mask(mask, dtype.lanes), narrow, 0), value.dtype.bits // dtype.bits)


@intrinsic
def vnsrsr(
    x: object, shift: object, mask: object = None, out_sign: object = None, to_h: bool = False
) -> Value:
    """`vnsr` that saturates and rounds"""
    return vnsr(x, shift, mask, True, out_sign, True, to_h)


@intrinsic
def vror(x: object, shift: object, mask: object = None) -> Value:
    """Rotates the bits of each lane to the right"""
    value, count = _shifted(x, shift)
    last = value.dtype.bits - 1
    rotated = f"(uint){{0}} >> ({{1}} & {last}) | (uint){{0}} << (-{{1}} & {last})"
    return masked(lanewise(value.dtype, rotated, _unsigned(value), count), mask)


def _leading_zeros(value: Value, dtype: DataType, less: int) -> Value:
    return lanewise(dtype, f"tec_clz({{0}}) - {32 - dtype.bits + less}", _unsigned(value))


@intrinsic
def clz(x: object, mask: object = None) -> Value:
    """The number of leading zeros, of a scalar too"""
    value = as_value(x)
    return masked(_leading_zeros(value, value.dtype, 0), mask)


@intrinsic
def vcls(x: object, mask: object = None, out_sign: object = None) -> Value:
    """The number of bits after the sign that equal it"""
    value = as_vector(x)
    positive = lanewise(
        value.dtype, "{0} ^ {0} >> 31", require(value, value.dtype.is_int, "signed integers")
    )
    return masked(_leading_zeros(positive, signed_as(value.dtype, out_sign), 1), mask)


@intrinsic
def vpcnt(x: object, mask: object = None, out_sign: object = None) -> Value:
    """The number of set bits"""
    value = as_vector(x)
    count = lanewise(signed_as(value.dtype, out_sign), "__builtin_popcount({0})", _unsigned(value))
    return masked(count, mask)


@intrinsic
def vbrevs(x: object, mask: object = None) -> Value:
    """The bits of each lane in reverse"""
    dtype = integers(as_vector(x)).dtype
    return masked(lanewise(dtype, f"tec_reverse({{0}}) >> {32 - dtype.bits}", x), mask)
