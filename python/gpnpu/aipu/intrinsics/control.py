"""Loops, the TECs, printing and profiling."""

import contextlib
import re
from typing import Any

from ...errors import InvalidInputError
from .._code import c_string, emit, fresh, function_apart, require_tecs, unit
from .._lanes import spill
from .._pointers import Buffer, Pointer, as_pointer
from .._statements import Loops, MetaVar, counter
from .._values import Value, as_index, as_value, convert, describe, lanewise, same_bits
from ..dtypes import FLOAT, INT, UINT
from .operands import floats, require
from .table import family

intrinsic = family("Control")

_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d+)?)(?:v(\d+)(?:hh|hl|h))?(.?)")
# As on the vendor's device.
_PREFIXES = {"o": "0", "x": "0x", "X": "0x"}


@intrinsic
def get_local_id() -> Value:
    """This TEC's number"""
    require_tecs("S.get_local_id")
    return Value(INT, ["tec_id"])


@intrinsic
def get_local_size() -> Value:
    """The number of TECs"""
    return Value(INT, ["TEC_COUNT"])


@intrinsic
def tec_range(start: object, stop: object = None) -> Loops:
    """A range in which TEC t takes the numbers that are t modulo the number of TECs"""
    low, high = (0, start) if stop is None else (start, stop)
    first = (
        get_local_id()
        if as_index(low, "start").known == 0
        else lanewise(
            INT,
            "{0} + (({1} - {0}) % {2} + {2}) % {2}",
            as_index(low, "start"),
            get_local_id(),
            get_local_size(),
        )
    )
    # A loop needs to know only the sign of its step.
    return Loops([counter(first, high, Value(INT, ["TEC_COUNT"], {None: 1}))])


@intrinsic
def grid(*extents: object) -> Loops:
    """Nested ranges: `for i, j in S.grid(h, w)`"""
    return Loops([counter(extent) for extent in extents])


@intrinsic
def vectorized(start: object, stop: object = None) -> Loops:
    """A range. It stays a scalar loop: use slices or `vload` for vectors"""
    return Loops([counter(start) if stop is None else counter(start, stop)])


@intrinsic
def barrier() -> None:
    """Waits for all TECs, and for their copies and stores"""
    require_tecs("S.barrier")
    unit().has_barrier = True
    emit("TEC_BARRIER;")


@intrinsic
def flush_cache(invalidate: bool = True) -> None:
    """Waits for the stores so far. There is no cache"""
    emit('__asm__ volatile("fence" ::: "memory");')


@intrinsic
def meta_var(value: object) -> MetaVar:
    """`n = S.meta_var(8)` keeps n a Python value, and makes no variable"""
    return MetaVar(value)


@intrinsic
def block(name: str = "") -> contextlib.nullcontext[None]:
    """`with S.block():` names statements for a schedule, and changes nothing"""
    return contextlib.nullcontext()


@intrinsic
def tag(node: Any, attr: str) -> Any:
    """node itself. The attribute is advice to the vendor's compiler"""
    return node


def _printed(letter: str, thing: object) -> Value:
    if letter == "p" or isinstance(thing, Pointer | Buffer):
        return lanewise(UINT, f"(uint){as_pointer(thing, 'the argument').code}")
    value = as_value(thing)
    if letter in "feEgG":
        return convert(floats(value), FLOAT)
    if value.dtype.is_floating:
        require(value, letter in "xX", f"an integer for %{letter}")
        value = same_bits(value, value.dtype.with_uint())
    unsigned = value.dtype.is_vector and letter not in "di"
    return convert(convert(value, value.dtype.with_uint()) if unsigned else value, INT)


@intrinsic
def printf(fmt: str, *args: object) -> None:
    """As in C, once for each TEC. `%v8hlf` prints a vector's lanes, and a plain `%x` or `%o` has
    its prefix"""
    require_tecs("S.printf")
    given, operands = list(args), []

    def convert_one(found: re.Match[str]) -> str:
        flags, lanes, letter = found.groups()
        if letter == "%":
            return "%%"
        if not letter or letter not in "diuoxXcfeEgGsp":
            raise InvalidInputError(f"the format has {found[0]!r}, which printf does not know")
        if not given:
            raise InvalidInputError(f"the format has no argument for {found[0]}")
        thing = given.pop(0)
        if letter == "s":
            if not isinstance(thing, str):
                raise InvalidInputError(f"%s takes a string, not {describe(thing)}")
            return (f"%{flags}s" % thing).replace("%", "%%")
        value, count = _printed(letter, thing), int(lanes or 1)
        require(
            value,
            value.dtype.lanes == count,
            f"{count} lanes for {found[0]}" if lanes else "a scalar",
        )
        memory = spill(value) if lanes else None
        operands.extend([value] if memory is None else [memory[lane] for lane in range(count)])
        one = "0x%x" if letter == "p" else f"%{flags}{letter}"
        return ",".join([("" if flags else _PREFIXES.get(letter, "")) + one] * count)

    text = c_string(_CONVERSION.sub(convert_one, fmt))
    if given:
        raise InvalidInputError(f"the format has no conversion for {describe(given[0])}")
    rest = "".join(f", x{i + 1}" for i in range(len(operands)))
    types = ["int", *(operand.dtype.c_name for operand in operands)]
    function = function_apart("void", types, f"if (!x0) printf({text}{rest});")
    emit(f"{function}({', '.join(['tec_lane', *(operand.code for operand in operands)])});")


def _enter_region() -> None:
    """Of the innermost open tick, or else the launch's own."""
    require_tecs("a tick")
    if not unit().open_ticks:
        emit("TEC_REGION(-1);")
        return
    marker = fresh("marker")
    unit().definitions.append(f"TEC_MARKER({marker}, {c_string(unit().open_ticks[-1])})")
    emit(f"TEC_REGION({marker}.number);")


def _tick_name(cid: object) -> str:
    return cid if isinstance(cid, str) else f"tick {as_index(cid, 'cid').__index__()}"


@intrinsic
def perf_tick_begin(cid: object) -> None:
    """Starts a region of the profile. cid is a constant number or a name"""
    unit().open_ticks.append(_tick_name(cid))
    _enter_region()


@intrinsic
def perf_tick_end(cid: object) -> None:
    """Ends that tick. A region inside another is left out of the outer one's cycles"""
    if _tick_name(cid) not in unit().open_ticks:
        raise InvalidInputError(f"no S.perf_tick_begin({cid!r}) comes before")
    unit().open_ticks.remove(_tick_name(cid))
    _enter_region()
