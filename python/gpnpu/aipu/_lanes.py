"""Work across the lanes of a vector. The PEs of a TEC exchange them through its scratch memory."""

from collections.abc import Callable, Sequence

from ..errors import InvalidInputError
from ._code import ALIGNMENT, emit, unit
from ._masks import constant_mask
from ._pointers import SCRATCH, Pointer, PointerType, gather, scatter
from ._values import Value, as_index, both, lane_numbers, lanewise, select
from .dtypes import BOOL, INT, PES_PER_TEC, DataType


def scratch(dtype: DataType, count: int) -> Pointer:
    """Room for so many elements, until the next use."""
    size = count * dtype.bytes
    unit().scratch_bytes = max(unit().scratch_bytes, size + -size % ALIGNMENT)
    return Pointer(PointerType(DataType("void"), "private"), "tec_scratch", SCRATCH).as_ptr(
        dtype.element_of
    )


def spill(*vectors: Value) -> Pointer:
    """Lays the vectors end to end in scratch memory."""
    memory = scratch(vectors[0].dtype, sum(v.dtype.lanes for v in vectors) + PES_PER_TEC - 1)
    start = 0
    emit("TEC_ORDER;")
    for vector in vectors:
        for slot, part in enumerate(vector.parts):
            emit(f"{memory.code}[tec_lane + {start + slot * PES_PER_TEC}] = {part};")
        emit("TEC_ORDER;")
        start += vector.dtype.lanes
    return memory


def pick_lanes(vectors: Sequence[Value], lanes: int, template: str, *operands: object) -> Value:
    """Lane {0} of the result is the lane of the joined vectors that the template gives."""
    numbers = lane_numbers(lanes) if lanes > 1 else 0
    return gather(spill(*vectors), lanewise(INT, template, numbers, *operands))


def join(vectors: Sequence[Value]) -> Value:
    lanes = sum(vector.dtype.lanes for vector in vectors)
    if any(vector.dtype.lanes % PES_PER_TEC for vector in vectors[:-1]):
        return pick_lanes(vectors, lanes, "{0}")
    return Value(vectors[0].dtype.with_lanes(lanes), [p for v in vectors for p in v.parts])


def cut(vector: Value, start: int, lanes: int, step: int = 1) -> Value:
    if step > 1 or start % PES_PER_TEC or lanes == 1:
        return pick_lanes([vector], lanes, f"{start} + {{0}} * {step}")
    dtype = vector.dtype.with_lanes(lanes)
    return Value(dtype, vector.parts[start // PES_PER_TEC :][: dtype.slots])


def deal(vector: Value, hands: int) -> list[Value]:
    """Each group of adjacent lanes gives one lane to each result."""
    if vector.dtype.lanes % hands:
        raise InvalidInputError(f"{vector.dtype} does not divide into groups of {hands} lanes")
    memory, lanes = spill(vector), lane_numbers(vector.dtype.lanes // hands)
    if lanes.dtype.is_scalar:
        return [memory[hand] for hand in range(hands)]
    return [gather(memory, lanewise(INT, f"{{0}} * {hands} + {h}", lanes)) for h in range(hands)]


def spread(vector: Value, pitch: int) -> Value:
    """Puts zeros between the lanes, which then lie `pitch` apart."""
    lanes = vector.dtype.lanes * pitch
    wanted = constant_mask([lane % pitch == 0 for lane in range(lanes)])
    return select(wanted, pick_lanes([vector], lanes, f"{{0}} / {pitch}"), 0)


def part_of(vector: Value, part: object) -> Value:
    """The lanes that a name such as "low" or "even" stands for."""
    half, quarter = vector.dtype.lanes // 2, vector.dtype.lanes // 4
    parts = {"all": (0, vector.dtype.lanes, 1), "low": (0, half, 1), "high": (half, half, 1)}
    parts |= {"even": (0, half, 2), "odd": (1, half, 2)}
    parts |= {name: (i * quarter, quarter, 1) for i, name in enumerate(("ll", "lh", "hl", "hh"))}
    if not isinstance(part, str) or part not in parts:
        raise InvalidInputError(f"part is {part!r}; expected one of {', '.join(parts)}")
    if not parts[part][1] or vector.dtype.lanes % parts[part][1]:
        raise InvalidInputError(f"{vector.dtype} has no part {part!r}")
    return cut(vector, *parts[part])


def fold(
    vector: Value, mask: Value | None, neutral: object, combine: Callable[[Value, Value], Value]
) -> Value:
    """The active lanes as one scalar. Each PE combines its own, and then all eight in a tree."""
    whole = vector.dtype.with_lanes(vector.dtype.slots * PES_PER_TEC)
    if whole != vector.dtype:
        mask = both(mask, constant_mask([True] * vector.dtype.lanes))
    first, *rest = select(mask, vector, neutral).parts
    one_each = whole.with_lanes(PES_PER_TEC)
    own = Value(one_each, [first])
    for part in rest:
        own = combine(own, Value(one_each, [part]))
    memory = spill(own)
    level = [memory[pe] for pe in range(PES_PER_TEC)]
    while len(level) > 1:
        level = [combine(*level[i : i + 2]) for i in range(0, len(level), 2)]
    return level[0]


def compact(vector: Value, mask: Value, rest: Value) -> Value:
    """The active lanes, and after them the first of `rest`."""
    lanes, numbers = vector.dtype.lanes, lane_numbers(vector.dtype.lanes)
    flags = spill(mask)
    before, count = as_index(0, ""), as_index(0, "")
    for lane in range(lanes):
        flag = flags[lane]
        before = lanewise(INT, f"{{0}} + ({{1}} & ({{2}} > {lane}))", before, flag, numbers)
        count = lanewise(INT, "{0} + {1}", count, flag)
    memory = scratch(vector.dtype, 2 * lanes)
    scatter(memory + count, numbers, rest)
    scatter(memory, before, vector, mask)
    return gather(memory, numbers)


def lane_index(vector: Value, index: object) -> Value:
    """One that is out of range at run time is a fault."""
    if vector.dtype.is_scalar:
        raise InvalidInputError(f"{vector!r} has no lanes to index")
    number, lanes = as_index(index, "the lane"), vector.dtype.lanes
    if number.known is None:
        emit(f"TEC_REQUIRE_BELOW({number.code}, {lanes});")
    elif not 0 <= number.known < lanes:
        raise InvalidInputError(f"{vector.dtype} has no lane {number.known}")
    return number


def _get_lane(vector: Value, index: object) -> Value:
    number = lane_index(vector, index)
    return spill(vector)[number]


def _set_lane(vector: Value, index: object, scalar: object) -> None:
    number = lane_index(vector, index)
    if not vector.variable:
        raise InvalidInputError("only a lane of a variable can be assigned")
    others = lanewise(BOOL, "{0} != {1}", lane_numbers(vector.dtype.lanes), number)
    vector.variable.assign(select(others, vector, scalar))


for _name, _method in {"getitem": _get_lane, "setitem": _set_lane, "iter": None}.items():
    setattr(Value, f"__{_name}__", _method)
