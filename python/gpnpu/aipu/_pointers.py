"""Pointers and buffers, and the loads and stores through them."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..errors import InvalidInputError
from ._code import emit, fresh, require_tecs, temporary, unit
from ._masks import constant_mask
from ._operators import COMPARISONS, binary
from ._values import (
    Value,
    as_index,
    both,
    convert_to,
    describe,
    lane_numbers,
    lanewise,
    select,
)
from .dtypes import BOOL, INT, PES_PER_TEC, DataType

# A TEC's private data is in the OCM too, since all of its PEs must reach it.
SPACES = {"global": "global", "constant": "constant"} | dict.fromkeys(
    ("lsram", "shared", "private"), "local"
)


class PointerType(NamedTuple):
    dtype: DataType
    scope: str

    @property
    def c_name(self) -> str:
        return f"{SPACES[self.scope]} {self.dtype.c_name} *"

    def __repr__(self) -> str:
        return f'S.ptr("{self.dtype}", "{self.scope}")'


@dataclass(eq=False)
class Origin:
    """Where a pointer may have come from: which parameters a kernel writes, and its bounds."""

    sources: list["Origin"] = field(default_factory=list)
    is_written: bool = False
    extent: tuple[str, int] | None = None  # of a buffer: its address in C, and its bytes

    def bounds(self) -> str:
        """C that tells whether `bytes` bytes `at` an address lie in a buffer that it may reach."""
        reached = [self]
        for origin in reached:
            reached += [source for source in origin.sources if source not in reached]
        extents = [origin.extent for origin in reached if not origin.sources]
        if None in extents or not extents:
            return "1"
        return " | ".join(
            f"((uint)(at) - (uint){start} < tec_max({size + 1} - (bytes), 0))"
            for start, size in filter(None, extents)
        )

    def write(self) -> None:
        if not self.is_written:
            self.is_written = True
            for source in self.sources:
                source.write()

    def add(self, source: "Origin") -> None:
        self.sources.append(source)
        if self.is_written:
            source.write()


SCRATCH = Origin()


@dataclass(eq=False, repr=False)
class Pointer:
    """`code` points to a single element, also if the type is a vector's."""

    type: PointerType
    code: str
    origin: Origin = field(default_factory=Origin)
    variable: Any = None

    __array_ufunc__ = None
    __iter__ = None

    @property
    def dtype(self) -> DataType:
        return self.type.dtype

    @property
    def scope(self) -> str:
        return self.type.scope

    @property
    def is_nullptr(self) -> Value:
        return lanewise(BOOL, f"!{self.code}")

    def as_ptr(self, dtype: object) -> "Pointer":
        new = PointerType(DataType(dtype), self.scope)
        code = self.code if new.c_name == self.type.c_name else f"(({new.c_name}){self.code})"
        return Pointer(new, code, self.origin)

    def elements(self) -> "Pointer":
        if self.dtype.is_void:
            raise InvalidInputError("a void pointer has no elements; give it a type with as_ptr")
        return self.as_ptr(self.dtype.element_of)

    def __add__(self, step: object) -> "Pointer":
        offset = as_index(step, "a pointer's offset")
        scale = f" * {self.dtype.lanes}" if self.dtype.is_vector else ""
        moved = f"{self.elements().code} + {offset.code}{scale}"
        return Pointer(self.type, temporary(self.type.c_name, moved), self.origin)

    __radd__ = __add__

    def __sub__(self, step: object) -> "Pointer":
        return self + binary("-", 0, as_index(step, "a pointer's offset"))

    def _lanes_of(self, index: slice) -> tuple["Pointer", Value]:
        """The start of a slice, and the offset of each lane from there."""
        if index.stop is None:
            raise InvalidInputError("a slice of a pointer needs its end")
        start = as_index(0 if index.start is None else index.start, "the slice's start")
        terms = dict(binary("-", as_index(index.stop, "the slice's end"), start).form)
        length = terms.pop(None, 0)
        step = 1 if index.step is None else operator.index(index.step)
        if any(terms.values()) or length < 1 or step < 1:
            raise InvalidInputError(
                "a slice is a vector, so its length and step must be constants above 0"
            )
        width = self.dtype.lanes
        lanes = lane_numbers(-(-length // step) * width)
        if lanes.dtype.is_scalar:
            return self + start, as_index(0, "")
        if step > 1:
            lanes = lanewise(INT, f"{{0}} / {width} * {width * step} + {{0}} % {width}", lanes)
        return self + start, lanes

    def _locate(self, index: object) -> tuple["Pointer", Value]:
        if isinstance(index, slice):
            return self._lanes_of(index)
        if self.dtype.is_scalar:
            return self, as_index(index, "the index")
        return self + as_index(index, "the index"), lane_numbers(self.dtype.lanes)

    def __getitem__(self, index: object) -> Value:
        return gather(*self._locate(index))

    def __setitem__(self, index: object, value: object) -> None:
        scatter(*self._locate(index), value)

    def __bool__(self) -> bool:
        raise InvalidInputError("a pointer is neither true nor false; use its is_nullptr")

    def __repr__(self) -> str:
        return f"a pointer of type {self.type!r}"


def _comparison(symbol: str) -> Any:
    return lambda x, y: lanewise(BOOL, f"(uint){x.code} {symbol} (uint){as_pointer(y).code}")


for _name, _symbol in COMPARISONS.items():
    setattr(Pointer, f"__{_name}__", _comparison(_symbol))


@dataclass(eq=False, repr=False)
class Buffer:
    """A pointer with a row-major shape."""

    start: Pointer
    shape: tuple[Any, ...]

    __iter__ = None

    @property
    def dtype(self) -> DataType:
        return self.start.dtype

    def _offset(self, indices: Sequence[object]) -> Value:
        offset = as_index(0, "")
        for axis, size in enumerate(self.shape):
            index = as_index(indices[axis] if axis < len(indices) else 0, "the index")
            offset = binary("+", binary("*", offset, size), index) if axis else index
        return offset

    def _indices(self, index: object) -> list[Any]:
        indices = list(index) if isinstance(index, tuple | list) else [index]
        if len(indices) > len(self.shape):
            raise InvalidInputError(f"found {len(indices)} indices for {self!r}")
        return indices

    def addr_of(self, index: object) -> Pointer:
        """Missing indices are 0."""
        return self.start + self._offset(self._indices(index))

    def _locate(self, index: object) -> tuple[Pointer, object]:
        *outer, last = indices = self._indices(index)
        if len(indices) < len(self.shape):
            raise InvalidInputError(f"found {len(indices)} indices for {self!r}")
        for each, size in zip(indices, self.shape, strict=True):
            known = None if isinstance(each, slice) else as_index(each, "the index").known
            if known is not None and isinstance(size, int) and not 0 <= known < size:
                raise InvalidInputError(f"the index {known} is outside {self!r}")
        if isinstance(last, slice) and last.stop is None:
            last = slice(last.start, self.shape[-1], last.step)
        return self.addr_of(outer) if outer else self.start, last

    def __getitem__(self, index: object) -> Value:
        row, last = self._locate(index)
        return row[last]

    def __setitem__(self, index: object, value: object) -> None:
        row, last = self._locate(index)
        row[last] = value

    def __repr__(self) -> str:
        sizes = (str(size) if isinstance(size, int) else "?" for size in self.shape)
        return f"a buffer of {self.dtype}[{', '.join(sizes)}]"


def as_pointer(thing: object, what: str = "the operand") -> Pointer:
    if not isinstance(thing, Pointer | Buffer):
        raise InvalidInputError(f"{what} is {describe(thing)}; expected a pointer or a buffer")
    return thing.start if isinstance(thing, Buffer) else thing


def allocate(shape: Sequence[int], dtype: DataType, scope: str) -> Pointer:
    require_tecs(f"{scope} memory")
    arena, base = (unit().shared, "TEC_OCM") if scope == "shared" else (unit().own, "tec_own")
    size = math.prod(shape) * dtype.total_bytes
    start = f"({base} + {arena.allot(size)})"
    origin = Origin(extent=(start, size))
    return Pointer(PointerType(DataType("void"), scope), start, origin).as_ptr(dtype)


def _places(pointer: Pointer, offsets: Value, mask: Value | None) -> list[str | None]:
    """An lvalue for each slot that has active lanes."""
    pointer, lanes = pointer.elements(), offsets.dtype.lanes
    if lanes > 1 and lanes % PES_PER_TEC:
        mask = both(mask, constant_mask([True] * lanes))

    # The simulator knows the bounds of global arrays.
    is_checked = pointer.scope != "global" and pointer.origin is not SCRATCH
    bounds = is_checked and unit().bounds.setdefault(pointer.origin, fresh("TEC_WITHIN"))

    def place(offset: str, active: str) -> str | None:
        if active != "0" and bounds:
            inside = f"{bounds}({pointer.code} + {offset}, {pointer.dtype.bytes})"
            emit(f"TEC_IN_BOUNDS({inside}{'' if active == '1' else f' | !{active}'});")
        if active in ("0", "1"):
            return f"{pointer.code}[{offset}]" if active == "1" else None
        address = f"tec_pick({active}, (uint)({pointer.code} + {offset}), (uint)&tec_sink)"
        return f"*(volatile {pointer.type.c_name}){address}"

    return [
        place(offset, "1" if mask is None else mask.parts[slot])
        for slot, offset in enumerate(offsets.parts)
    ]


def gather(
    pointer: Pointer, offsets: Value, mask: Value | None = None, zeroed: bool = True
) -> Value:
    """The elements at those offsets. Inactive lanes read nothing, and are 0 if `zeroed`."""
    dtype = pointer.dtype.with_lanes(offsets.dtype.lanes)
    parts = [temporary(dtype.c_name, place or "0") for place in _places(pointer, offsets, mask)]
    loaded = Value(dtype, parts, {(pointer.code, frozenset(offsets.form.items())): 1})
    return select(mask, loaded, 0) if zeroed else loaded


def scatter(pointer: Pointer, offsets: Value, value: object, mask: Value | None = None) -> None:
    """Where lanes have the same offset, the highest wins."""
    if pointer.scope == "constant":
        raise InvalidInputError("constant memory cannot be written")
    pointer.origin.write()
    stored = convert_to(value, pointer.elements().dtype.with_lanes(offsets.dtype.lanes))
    pairs = zip(_places(pointer, offsets, mask), stored.parts, strict=True)
    stores = " ".join(f"{place} = {part};" for place, part in pairs if place)
    emit(f"TEC_ORDER; {stores} TEC_ORDER;" if offsets.dtype.is_vector else stores)
