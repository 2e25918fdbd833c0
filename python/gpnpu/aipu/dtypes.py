"""The language's types, and the type that an operator gives."""

import functools
import importlib
import re
from typing import Self

import numpy as np

from ..errors import InvalidInputError

PES_PER_TEC = 8
VECTOR_BITS = 32 * PES_PER_TEC
MOST_LANES = 4096

_C_NAMES = {
    "int8": "char",
    "uint8": "uchar",
    "int16": "short",
    "uint16": "ushort",
    "int32": "int",
    "uint32": "uint",
    "float16": "half",
    "bfloat16": "ushort",
    "float32": "float",
    "bool": "uchar",
    "void": "uchar",
}
_LONG_KINDS = {"i": "int", "u": "uint", "fp": "float", "bf": "bfloat"}
_SPELLING = re.compile(r"([a-z]+?)(\d*)(?:x([1-9]\d*))?")


class DataType(str):
    """A name such as "int8" or "float16x16", which numpy takes too if it is a scalar's."""

    kind: str
    bits: int
    lanes: int

    def __new__(cls, name: object) -> Self:
        text = np.dtype(name).name if isinstance(name, type) else str(name)
        found = _SPELLING.fullmatch(text)
        kind, bits, lanes = found.groups("1") if found else ("", "", "1")
        kind = _LONG_KINDS.get(kind, kind)
        if kind + bits not in _C_NAMES:
            raise InvalidInputError(
                f"there is no type {text!r}; expected one of {', '.join(_C_NAMES)}, "
                "or a vector such as int8x32"
            )
        if int(lanes) > MOST_LANES:
            raise InvalidInputError(f"{text} has more than {MOST_LANES} lanes; use a loop")
        if kind == "bfloat":
            # It teaches numpy this type, and takes several times as long to import.
            importlib.import_module("ml_dtypes")
        self = super().__new__(cls, kind + bits + (f"x{lanes}" if lanes != "1" else ""))
        self.kind, self.bits, self.lanes = kind, int(bits or 8), int(lanes)
        return self

    is_bool = property(lambda self: self.kind == "bool")
    is_void = property(lambda self: self.kind == "void")
    is_int = property(lambda self: self.kind == "int")
    is_uint = property(lambda self: self.kind == "uint")
    is_integer = property(lambda self: self.kind in ("int", "uint"))
    is_float = property(lambda self: self.kind == "float")
    is_floating = property(lambda self: self.kind in ("float", "bfloat"))
    is_floating16 = property(lambda self: self.is_floating and self.bits == 16)
    is_scalar = property(lambda self: self.lanes == 1)
    is_vector = property(lambda self: self.lanes > 1)
    bytes = property(lambda self: self.bits // 8)
    total_bits = property(lambda self: self.bits * self.lanes)
    total_bytes = property(lambda self: self.bytes * self.lanes)

    def __getattr__(self, name: str) -> bool:
        """Further questions, such as `is_int32` and `is_floating16_vector`."""
        question, _, shape = name.rpartition("_")
        if question.startswith("is_") and shape in ("scalar", "vector"):
            return bool(getattr(self, question) and getattr(self, f"is_{shape}"))
        if question == "is" and shape in _C_NAMES:
            return self.element_of == shape
        raise AttributeError(f"a type has no {name!r}")

    @functools.cached_property
    def element_of(self) -> "DataType":
        return DataType(self.partition("x")[0])

    @property
    def c_name(self) -> str:
        return _C_NAMES[self.element_of]

    @property
    def slots(self) -> int:
        """How many of its lanes each PE holds."""
        return -(-self.lanes // PES_PER_TEC)

    def with_lanes(self, lanes: int) -> "DataType":
        return DataType(f"{self.element_of}x{lanes}")

    def with_bits(self, bits: int) -> "DataType":
        return DataType(f"{'float' if self.is_floating else self.kind}{bits}x{self.lanes}")

    def with_int(self) -> "DataType":
        return DataType(f"int{self.bits}x{self.lanes}")

    def with_uint(self) -> "DataType":
        return DataType(f"uint{self.bits}x{self.lanes}")


BOOL, INT, UINT, FLOAT = map(DataType, ("bool", "int32", "uint32", "float32"))


def get_range(dtype: object) -> tuple[float, float]:
    """The least and the greatest finite value of a type's elements."""
    element = DataType(dtype).element_of
    if element.is_bool:
        return 0, 1
    if element.is_integer:
        return int(np.iinfo(element).min), int(np.iinfo(element).max)
    greatest = float(np.nextafter(np.array(np.inf, element), np.array(0, element)))
    return -greatest, greatest


def holds(dtype: DataType, other: DataType | float) -> bool:
    """Whether a number, or every value of a type, is in range. Floats take any number."""
    if dtype.is_floating:
        return not isinstance(other, DataType) or not other.is_floating or other.bits <= dtype.bits
    if other.is_floating if isinstance(other, DataType) else isinstance(other, float):
        return False
    low, high = get_range(other) if isinstance(other, DataType) else (other, other)
    return get_range(dtype)[0] <= low and high <= get_range(dtype)[1]


def hw_native_vdtype(dtype: object) -> DataType:
    """The 256-bit vector of a type's elements."""
    element = DataType(dtype)
    if element.is_bool or element.is_void:
        raise InvalidInputError(f"{element} has no native vector; give the number of lanes")
    return element.with_lanes(VECTOR_BITS // element.bits)


def literal_type(number: float) -> DataType:
    if isinstance(number, bool):
        return BOOL
    if isinstance(number, float):
        return FLOAT
    if not holds(INT, number) and not holds(UINT, number):
        raise InvalidInputError(f"{number} does not fit 32 bits")
    return INT if holds(INT, number) else UINT


def get_binary_op_result_type(left: str | float, right: str | float) -> DataType:
    """The element type of `left + right`, each a type or a number. An integer that fits the other
    operand takes its type; otherwise floats win, then the wider type, then the unsigned one."""
    types = [
        DataType(x).element_of if isinstance(x, str) else literal_type(x) for x in (left, right)
    ]
    for number, other, dtype in (left, right, types[1]), (right, left, types[0]):
        fits = isinstance(number, int) and dtype.is_integer and holds(dtype, number)
        if fits and isinstance(other, str):
            return dtype
    return max(types, key=lambda t: (t.is_floating, t.is_float, not t.is_bool, t.bits, t.is_uint))
