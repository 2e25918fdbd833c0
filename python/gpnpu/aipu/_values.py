"""Scalars and vectors at translation time, and what is done to each lane on its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import InvalidInputError
from ._code import require_tecs, temporary
from .dtypes import BOOL, FLOAT, INT, PES_PER_TEC, DataType, get_range, literal_type

# A sum of terms, by factor. The key None is the constant.
Form = Mapping[object, int]


@dataclass(eq=False, repr=False)
class Value:
    """`parts` are C operands: part k is lane 8k + p on PE p. A scalar has one, the same on all."""

    dtype: DataType
    parts: Sequence[str]
    # Of an integer scalar. It shows that a slice such as [i : i + 8] has a constant length.
    form: Form = field(default_factory=dict)
    variable: Any = None  # that it was read from
    bits: str = ""  # of a float constant

    __array_ufunc__ = None

    def __post_init__(self) -> None:
        self.form = self.form or {self.parts[0]: 1}

    @property
    def code(self) -> str:
        return self.parts[0]

    @property
    def known(self) -> int | None:
        """A difference such as i - i is not known: i may have changed between the two reads."""
        return self.form[None] if self.form.keys() == {None} else None

    @property
    def addr(self) -> Any:
        if not self.variable or self.variable.home is None:
            raise InvalidInputError("only a variable of this function has an address")
        return self.variable.home

    def part(self, slot: int) -> str:
        return self.parts[slot if self.dtype.is_vector else 0]

    def __index__(self) -> int:
        if self.known is None:
            raise InvalidInputError(
                f"found {self!r}, which is known only at run time; expected a constant"
            )
        return self.known

    def __bool__(self) -> bool:
        raise InvalidInputError(
            "plain Python cannot branch on a value that is known only at run time; "
            "mark the function with @S.prim_func or @S.macro, or use S.min and S.max"
        )

    def __repr__(self) -> str:
        return f"a value of type {self.dtype}"


def describe(thing: object) -> str:
    return f"{thing!r:.60}"


def plain(thing: object) -> Any:
    """numpy's scalars become numbers, or values if the language has their type."""
    if not isinstance(thing, np.generic):
        return thing
    number = thing.item()
    return (
        number
        if thing.itemsize > 4 or isinstance(number, bool | str)
        else constant(number, DataType(thing.dtype))
    )


def constant(number: float, dtype: DataType) -> Value:
    """A scalar. Integers wrap, and floats are cut to them as a cast does."""
    if dtype.is_floating:
        with np.errstate(over="ignore"):
            real = np.array(float(number)).astype(dtype)
        bits = f"{int(real.view(dtype.with_uint())):#x}"
        if dtype.is_float and np.isfinite(real):
            return Value(dtype, [f"(({dtype.c_name}){float(real)!r}f)"], bits=bits)
        return Value(
            dtype, [f"TEC_AS({dtype.c_name}, ({dtype.with_uint().c_name}){bits})"], bits=bits
        )
    if dtype.is_bool:
        return Value(dtype, [str(int(bool(number)))], {None: int(bool(number))})
    if isinstance(number, float):
        top = get_range(dtype if dtype.bits == 32 else INT)[1]
        number = 0 if number != number else min(max(number, get_range(INT)[0]), top)
    low = int(get_range(dtype)[0])
    whole = (int(number) - low) % (1 << dtype.bits) + low
    text = str(whole) if dtype == INT and whole >= 0 else f"(({dtype.c_name}){whole})"
    return Value(dtype, [text], {None: whole})


def as_value(thing: object) -> Value:
    thing = plain(thing)
    if isinstance(thing, int | float):
        return constant(thing, literal_type(thing))
    if not isinstance(thing, Value):
        raise InvalidInputError(f"found {describe(thing)}; expected a scalar or a vector")
    return thing


def as_vector(thing: object, what: str = "the operand") -> Value:
    if not isinstance(thing, Value) or thing.dtype.is_scalar:
        raise InvalidInputError(f"{what} is {describe(thing)}; expected a vector")
    return thing


def as_index(thing: object, what: str) -> Value:
    value = plain(thing)
    is_whole = isinstance(value, Value) and value.dtype.is_scalar and not value.dtype.is_floating
    if not is_whole and not isinstance(value, int):
        raise InvalidInputError(f"{what} is {describe(thing)}; expected an integer scalar")
    return convert(value, INT)


def common_lanes(values: Sequence[Value]) -> int:
    lanes = {value.dtype.lanes for value in values} - {1}
    if len(lanes) > 1:
        types = " and ".join(value.dtype for value in values if value.dtype.is_vector)
        raise InvalidInputError(f"the operands have different numbers of lanes: {types}")
    return max(lanes, default=1)


def lanewise(element: DataType, template: str, *operands: object) -> Value:
    """A C expression of {0}, {1} and so on, for each lane. Scalars are broadcast."""
    values = [as_value(operand) for operand in operands]
    dtype = element.with_lanes(common_lanes(values))
    texts = [template.format(*(v.part(slot) for v in values)) for slot in range(dtype.slots)]
    names = {text: temporary(dtype.c_name, text) for text in dict.fromkeys(texts)}
    term = hash((template, *(frozenset(value.form.items()) for value in values)))
    return Value(dtype, [names[text] for text in texts], {term: 1})


def broadcast(value: Value, lanes: int) -> Value:
    if value.dtype.lanes == lanes:
        return value
    if value.dtype.is_vector:
        raise InvalidInputError(f"found {value!r}; expected {value.dtype.with_lanes(lanes)}")
    require_tecs("a vector")
    dtype = value.dtype.with_lanes(lanes)
    return Value(dtype, [value.code] * dtype.slots)


def lane_numbers(lanes: int) -> Value:
    require_tecs("a vector")
    starts = range(0, lanes, PES_PER_TEC)
    return Value(INT.with_lanes(lanes), [f"(tec_lane + {start})" for start in starts])


def saturated(element: DataType, template: str, *operands: object, wide: bool) -> Value:
    """The template gives an int, or if `wide` a long."""
    if wide:
        word = "tec_saturateu" if element.is_uint and element.bits == 32 else "tec_saturate"
        template = f"{word}({template})"
    low, high = get_range(element)
    if element.bits < 32:
        template = f"tec_min(tec_max({template}, {low}), {high})"
    elif element.is_uint and not wide:
        template = f"tec_max({template}, 0)"
    return lanewise(element, template, *operands)


def convert(thing: object, element: DataType, saturate: bool = False) -> Value:
    """To another type of element. Floats are cut towards zero, within the range of int32."""
    thing, element = plain(thing), element.element_of
    if isinstance(thing, int | float) and not saturate:
        return constant(thing, element)
    value = as_value(thing)
    source = value.dtype.element_of
    if source == element:
        return value
    if value.known is not None and not saturate:
        return constant(value.known, element)
    if source.is_floating16:
        wide = lanewise(FLOAT, "{0}" if source.is_float else "tec_from_bf16({0})", value)
        return convert(wide, element, saturate)
    if element.is_bfloat16:
        return lanewise(element, "tec_to_bf16({0})", value)
    if element.is_floating or element.is_bool:
        return lanewise(element, "{0} != 0" if element.is_bool else "{0}", value)
    if source.is_floating and element.is_uint32:
        return lanewise(
            element,
            "tec_pick({0} > 0, tec_cutu({0}), 0)" if saturate else "tec_to_uint({0})",
            value,
        )
    template = "tec_to_int({0})" if source.is_floating else "{0}"
    if not saturate:
        return lanewise(element, template, value)
    if source.is_uint32:
        return lanewise(element, f"tec_minu({{0}}, {get_range(element)[1]})", value)
    return saturated(element, template, value, wide=False)


def convert_to(thing: object, dtype: DataType) -> Value:
    return broadcast(convert(thing, dtype), dtype.lanes)


def through_float(template: str, *values: Value) -> Value:
    """Computes in float32, and rounds to the first operand's type."""
    return convert(lanewise(FLOAT, template, *(convert(v, FLOAT) for v in values)), values[0].dtype)


def same_bits(value: Value, element: DataType) -> Value:
    """As another type of the same width."""
    return lanewise(element, f"TEC_AS({element.c_name}, ({value.dtype.c_name}){{0}})", value)


def select(mask: Value | None, chosen: object, otherwise: object) -> Value:
    """With no branch. `otherwise` is converted to the type of `chosen`."""
    first = as_value(chosen)
    if mask is None:
        return first
    dtype, second = first.dtype, convert(otherwise, first.dtype)
    if dtype.is_float:
        bits = (same_bits(value, dtype.with_uint()) for value in (first, second))
        return same_bits(select(mask, *bits), dtype)
    return lanewise(dtype, "tec_pick({0}, {1}, {2})", mask, first, second)


def both(first: Value | None, second: Value | None) -> Value | None:
    """The lanes that two masks have in common. None is all of them."""
    if first is None or second is None:
        return second if first is None else first
    return lanewise(BOOL, "{0} & {1}", first, second)
