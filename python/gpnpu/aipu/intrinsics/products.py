"""Dot products and matrix products."""

from ...errors import InvalidInputError
from .._code import NeedsControlCore, emit, unit
from .._lanes import deal, part_of, pick_lanes, spread
from .._masks import as_mask, constant_mask
from .._operators import binary
from .._pointers import as_pointer, gather, scatter
from .._values import Value, as_index, as_vector, convert, lane_numbers, lanewise, saturated, select
from ..dtypes import FLOAT, INT
from .arithmetic import fused
from .operands import floats, integers, require, vectors
from .table import family

intrinsic = family("Products")

# By the operands' type: the result's, and the former's number in gpnpu_descriptor.h.
_MAC_TYPES = {
    "int8": ("int32", 3),
    "uint8": ("int32", 2),
    "int16": ("int32", 5),
    "float16": ("float32", 10),
    "bfloat16": ("float32", 16),
    "float32": ("float32", 1),
}


def _careful_sum(terms: list[Value]) -> Value:
    """Knuth's two-sum keeps what each addition rounds away, since the terms may cancel."""
    total, lost = terms[0], convert(0, FLOAT)
    for term in terms[1:]:
        rounded = binary("+", total, term)
        error = "({0} - ({2} - ({2} - {0}))) + ({1} - ({2} - {0}))"
        total, lost = rounded, binary("+", lost, lanewise(FLOAT, error, total, term, rounded))
    return binary("+", total, select(binary("==", lost, lost), lost, 0))


def _real_dots(acc: Value | None, x: Value, y: Value, mask: Value | None) -> Value:
    require(x, x.dtype.is_floating16, "8-bit integers or 16-bit floats")
    terms = deal(select(mask, binary("*", convert(x, FLOAT), convert(y, FLOAT)), 0), 4)
    if acc is None:
        return spread(_careful_sum(terms), 2)
    lanes = x.dtype.lanes // 2
    require(acc, acc.dtype == FLOAT.with_lanes(lanes), f"float32x{lanes} as acc")
    sums = spread(_careful_sum([*terms, part_of(acc, "even")]), 2)
    return select(constant_mask([True, False] * (lanes // 2)), sums, acc)


def _dots(acc: Value | None, x: object, y: object, mask: object, group: int) -> Value:
    a, b = vectors(x, y, any_sign=True)
    active = as_mask(mask, a.dtype.lanes)
    if a.dtype.is_floating and group == 4:
        return _real_dots(acc, a, b, active)
    integers(a, (8, 16) if group == 2 else (8,))
    exact = INT if a.dtype.is_int or b.dtype.is_int else INT.with_uint()
    terms = deal(select(active, lanewise(exact, "{0} * {1}", a, b), 0), group)
    dtype = terms[0].dtype.with_bits(a.dtype.bits * group)
    if acc is not None:
        fits = acc.dtype.is_integer and acc.dtype.with_int() == dtype.with_int()
        dtype = require(acc, fits, f"{dtype} as acc").dtype
        terms.append(acc)
    wide = dtype.bits == 32
    total = " + ".join(f"{'(long)' * wide}{{{i}}}" for i in range(len(terms)))
    return saturated(dtype, total, *terms, wide=wide)


@intrinsic
def vdot(x: object, y: object, mask: object = None) -> Value:
    """The sums of 2 adjacent products of 8- or 16-bit integers, twice as wide and saturated"""
    return _dots(None, x, y, mask, 2)


@intrinsic
def vqdot(x: object, y: object, mask: object = None) -> Value:
    """`vdot` of 4 products, from 8 to 32 bits. 16-bit floats give float32, in the even lanes"""
    return _dots(None, x, y, mask, 4)


@intrinsic
def vdpa(acc: object, x: object, y: object, mask: object = None) -> Value:
    """acc + `vdot(x, y)`, saturated once"""
    return _dots(as_vector(acc, "acc"), x, y, mask, 2)


@intrinsic
def vqdpa(acc: object, x: object, y: object, mask: object = None) -> Value:
    """acc + `vqdot(x, y)`, saturated once"""
    return _dots(as_vector(acc, "acc"), x, y, mask, 4)


def _four_by_four(ptr: object, x: object, y: object, accumulates: bool) -> None:
    pointer, (a, b) = as_pointer(ptr, "ptr").elements(), vectors(x, y)
    require(floats(a), a.dtype.is_floating16 and a.dtype.lanes == 16, "16 lanes of 16-bit floats")
    if pointer.dtype != FLOAT:
        raise InvalidInputError(f"ptr is {pointer!r}; expected one to float32")
    total = convert(0, FLOAT)
    for k in range(4):
        row = pick_lanes([a], 16, f"({{0}} & 12) + {k}")
        total = fused(total, row, pick_lanes([b], 16, f"({{0}} & 3) * 4 + {k}"))
    lanes = lane_numbers(16)
    scatter(pointer, lanes, binary("+", gather(pointer, lanes), total) if accumulates else total)


@intrinsic
def vmml(ptr: object, x: object, y: object) -> None:
    """Stores x times y transposed as float32. Both are 4 by 4 matrices of 16-bit floats"""
    _four_by_four(ptr, x, y, False)


@intrinsic
def vmma(acc_ptr: object, x: object, y: object) -> None:
    """`vmml` that adds to what is there"""
    _four_by_four(acc_ptr, x, y, True)


@intrinsic
def matmul(c: object, a: object, b: object, m: object, n: object, k: object) -> None:
    """c[m, n] = a[m, k] b[k, n] on the array's MACs, all in global memory.
    int8, uint8 and int16 give int32, and floats give float32"""
    if not unit().body.on_control_core:
        if unit().body is not unit().entry_body:
            raise InvalidInputError("only the entry function, or a macro in it, can use S.matmul")
        raise NeedsControlCore
    result, left, right = (as_pointer(p, n).elements() for n, p in {"c": c, "a": a, "b": b}.items())
    wanted, code = _MAC_TYPES.get(left.dtype, (None, 0))
    if right.dtype != left.dtype or result.dtype != wanted:
        choices = ", ".join(f"{given} to {total}" for given, (total, _) in _MAC_TYPES.items())
        raise InvalidInputError(
            f"a, b and c hold {left.dtype}, {right.dtype} and {result.dtype}; expected {choices}"
        )
    if result.scope != "global":
        raise InvalidInputError(f"c is {result!r}; expected global memory")
    result.origin.write()
    addresses = [f"(void *)(uint){pointer.code}" for pointer in (result, left, right)]
    sizes = [as_index(size, "a matrix's size").code for size in (m, n, k)]
    emit(f"gpnpu_matmul({', '.join(addresses + sizes)}, {code});")
