"""The rules that intrinsics share: broadcast scalars, signs, and inactive lanes."""

from collections.abc import Sequence

from ...errors import InvalidInputError
from .._masks import as_mask
from .._values import Value, as_value, common_lanes, convert_to, describe, plain, select
from ..dtypes import DataType, holds


def _fitted(scalar: object, vector: DataType) -> Value:
    number = plain(scalar)
    if not isinstance(number, int | float):
        value = as_value(number)
        number = value.dtype if value.known is None else value.known
    other_sign = vector.with_uint() if vector.is_int else vector.with_int()
    for dtype in (vector, other_sign) if vector.is_integer else (vector,):
        if dtype.is_floating or holds(dtype, number):
            return convert_to(scalar, dtype)
    raise InvalidInputError(f"{describe(scalar)} does not fit the lanes of {vector}; cast it")


def vectors(*operands: object, any_sign: bool = False) -> list[Value]:
    """Vectors of one type. A scalar is broadcast, if that loses nothing."""
    given = [x for x in operands if isinstance(x, Value) and x.dtype.is_vector]
    if not given:
        raise InvalidInputError(f"found {', '.join(map(describe, operands))}; expected a vector")
    common_lanes(given)
    first = given[0].dtype
    values = [
        x if isinstance(x, Value) and x.dtype.is_vector else _fitted(x, first) for x in operands
    ]
    for dtype in (value.dtype for value in values):
        only_sign = dtype.is_integer and first.is_integer and dtype.bits == first.bits
        if dtype != first and not (any_sign and only_sign):
            advice = "give out_sign, or use S.i or S.u" if only_sign else "cast one of them"
            raise InvalidInputError(f"the operands are {first} and {dtype}; {advice}")
    return values


def require(value: Value, is_right: bool, expected: str) -> Value:
    if not is_right:
        raise InvalidInputError(f"found {value!r}; expected {expected}")
    return value


def integers(value: Value, widths: Sequence[int] = (8, 16, 32)) -> Value:
    bits = "" if len(widths) == 3 else f" of {' or '.join(map(str, widths))} bits"
    return require(value, value.dtype.is_integer and value.dtype.bits in widths, f"integers{bits}")


def floats(thing: object) -> Value:
    value = as_value(thing)
    return require(value, value.dtype.is_floating, "floats")


def signed_as(dtype: DataType, out_sign: object) -> DataType:
    if out_sign not in (None, "s", "u"):
        raise InvalidInputError(f'out_sign is {out_sign!r}; expected "s" or "u"')
    if out_sign is None or not dtype.is_integer:
        return dtype
    return dtype.with_int() if out_sign == "s" else dtype.with_uint()


def masked(result: Value, mask: object, r: object = None) -> Value:
    """Inactive lanes are those of `r`, or false in a mask, and otherwise unspecified."""
    active = as_mask(mask, result.dtype.lanes)
    if r is None:
        return select(active, result, False) if result.dtype.is_bool else result
    return select(active, result, vectors(result, r, any_sign=True)[1])
