"""Copies and their events. A TEC's own PEs do the copying, several loads at a time."""

import operator
from collections.abc import Callable

from ...errors import InvalidInputError
from .._code import block, emit, fresh, require_tecs, unit
from .._operators import binary
from .._pointers import Pointer, as_pointer, gather, scatter
from .._values import Value, as_index, convert, lane_numbers, lanewise, plain
from ..dtypes import BOOL, INT, PES_PER_TEC, holds
from .table import family

intrinsic = family("Copies")

EVENTS = 32
# Elements in flight at once. More would not fit the registers, and a spill waits for its load.
_LANES, _BULK_LANES = 4 * PES_PER_TEC, 8 * PES_PER_TEC


def _product(*factors: object) -> Value:
    total = as_index(1, "")
    for factor in factors:
        size = as_index(factor, "a size")
        if size.known is not None and size.known < 0:
            raise InvalidInputError(f"a size is {size.known}")
        total = binary(
            "*", total, size if size.known is not None else lanewise(INT, "tec_max({0}, 0)", size)
        )
    return total


def _loop(start: Value, stop: Value, lanes: int, step: Callable[[Value], None]) -> None:
    if start.known is not None and start.known == stop.known:
        return
    first = fresh("first")
    header = f"for (int {first} = {start.code}; {first} < {stop.code}; {first} += {lanes})"
    with block(f'_Pragma("nounroll") {header}'):
        step(lanewise(INT, f"{first} + {{0}}", lane_numbers(lanes)))


def _for_each(
    count: Value, step: Callable[[Value, Value | None], None], in_bulk: bool = False
) -> None:
    """Calls `step` with a vector of the numbers below `count`, and the mask of those that are."""
    whole = as_index(0, "")
    if in_bulk:
        whole = binary("*", binary("/", count, _BULK_LANES), _BULK_LANES)
        _loop(as_index(0, ""), whole, _BULK_LANES, lambda numbers: step(numbers, None))
    left = binary("-", count, whole).known
    lanes = _LANES if left is None else max(min(_LANES, left), 2)

    def rest(numbers: Value) -> None:
        is_even = left is not None and left % lanes == 0
        step(numbers, None if is_even else lanewise(BOOL, "{0} < {1}", numbers, count))

    _loop(whole, count, lanes, rest)


def _ends(dst: object, src: object) -> tuple[Pointer, Pointer]:
    target, source = as_pointer(dst, "dst"), as_pointer(src, "src")
    if target.elements().dtype != source.elements().dtype:
        raise InvalidInputError(f"dst is {target!r}, but src is {source!r}; use as_ptr")
    return target.elements(), source.elements()


def _move(target: Pointer, to: Value, source: Pointer, at: Value, mask: Value | None) -> None:
    bits = target.dtype.with_uint()
    scatter(target.as_ptr(bits), to, gather(source.as_ptr(bits), at, mask, zeroed=False), mask)


def _copy_rows(target: Pointer, source: Pointer, times: Value, sizes: list[Value]) -> None:
    width, source_stride, target_stride = sizes

    def step(numbers: Value, mask: Value | None) -> None:
        if times.known == 1:
            _move(target, numbers, source, numbers, mask)
            return
        row = lanewise(INT, "(uint){0} / (uint){1}", numbers, width)
        at, to = (
            lanewise(INT, "{0} + {1} * ({2} - {3})", numbers, row, s, width)
            for s in (source_stride, target_stride)
        )
        _move(target, to, source, at, mask)

    _for_each(_product(width, times), step, in_bulk=target.dtype.bits == 32)


@intrinsic
def dma_copy(
    dst: object,
    src: object,
    width: object,
    src_stride: object = None,
    times: object = 1,
    dst_stride: object = None,
) -> None:
    """Copies `times` rows of `width` scalar elements. By default the rows are adjacent"""
    target, source = _ends(dst, src)
    rows, per_word = as_index(times, "times"), 4 // target.dtype.bytes
    strides = (
        width if stride is None or rows.known == 1 else stride
        for stride in (src_stride, dst_stride)
    )
    sizes = [as_index(size, "a size") for size in (width, *strides)]
    if per_word == 1 or any((size.known or 0) % per_word for size in sizes):
        _copy_rows(target, source, rows, sizes)
        return
    ragged = " | ".join(dict.fromkeys(size.code for size in sizes))
    with block(f"if (((uint){target.code} | (uint){source.code}) % 4 || ({ragged}) % {per_word}u)"):
        _copy_rows(target, source, rows, sizes)
    with block("else"):
        words = [binary("/", size, per_word) for size in sizes]
        _copy_rows(target.as_ptr("uint32"), source.as_ptr("uint32"), rows, words)


@intrinsic
def async_dma_copy(
    dst: object,
    src: object,
    width: object,
    src_stride: object = None,
    times: object = 1,
    dst_stride: object = None,
    event: object = None,
) -> None:
    """`dma_copy` after the event's last copy. To use its memory before the wait is a fault"""
    emit(f"TEC_COPY_BEGINS({as_index(event, 'event').code});")
    dma_copy(dst, src, width, src_stride, times, dst_stride)
    emit("TEC_COPY_ENDS;")


@intrinsic
def dma_transpose2d(
    dst: object,
    src: object,
    row: object,
    col: object,
    dst_stride: object = None,
    src_stride: object = None,
) -> None:
    """Transposes a matrix of `row` by `col` elements"""
    target, source = _ends(dst, src)
    columns = as_index(col, "col")
    to_pitch = as_index(row if dst_stride is None else dst_stride, "dst_stride")
    from_pitch = as_index(col if src_stride is None else src_stride, "src_stride")

    def step(numbers: Value, mask: Value | None) -> None:
        y = lanewise(INT, "(uint){0} / (uint){1}", numbers, columns)
        x = lanewise(INT, "{0} - {1} * {2}", numbers, y, columns)
        to = lanewise(INT, "{0} * {1} + {2}", x, to_pitch, y)
        _move(target, to, source, lanewise(INT, "{0} * {1} + {2}", y, from_pitch, x), mask)

    _for_each(_product(row, col), step)


@intrinsic
def dma_upsample(
    dst: object,
    src: object,
    h_scale: object,
    w_scale: object,
    c: object,
    w: object,
    src_c_stride: object = None,
    dst_c_stride: object = None,
    dst_w_stride: object = None,
) -> None:
    """Repeats each of w pixels of c elements `w_scale` times, and that row `h_scale` times.
    `dst_w_stride` counts pixels"""
    target, source = _ends(dst, src)
    channels, scale, pixels = as_index(c, "c"), as_index(w_scale, "w_scale"), _product(w, w_scale)
    from_pitch, to_pitch = (
        as_index(c if s is None else s, "a stride") for s in (src_c_stride, dst_c_stride)
    )
    row_pitch = as_index(pixels if dst_w_stride is None else dst_w_stride, "dst_w_stride")

    def step(numbers: Value, mask: Value | None) -> None:
        pixel, channel = (
            lanewise(INT, f"(uint){{0}} {s} (uint){{1}}", numbers, channels) for s in "/%"
        )
        y, x = (lanewise(INT, f"(uint){{0}} {s} (uint){{1}}", pixel, pixels) for s in "/%")
        to = lanewise(INT, "({0} * {1} + {2}) * {3} + {4}", y, row_pitch, x, to_pitch, channel)
        at = lanewise(INT, "(uint){0} / (uint){1} * {2} + {3}", x, scale, from_pitch, channel)
        _move(target, to, source, at, mask)

    _for_each(_product(h_scale, pixels, c), step)


@intrinsic
def dma_memset(ptr: object, value: object, num: object) -> None:
    """Sets `num` scalar elements"""
    target, number = as_pointer(ptr, "ptr").elements(), plain(value)
    if isinstance(number, int | float) and not holds(target.dtype, number):
        raise InvalidInputError(f"{number} does not fit {target.dtype}")
    scalar = convert(number, target.dtype)
    _for_each(_product(num), lambda to, mask: scatter(target, to, scalar, mask))


@intrinsic
def alloc_events(count: int) -> int | tuple[int, ...]:
    """An event, or a tuple of several. An event is an int32"""
    require_tecs("an event")
    if not 0 < operator.index(count) <= EVENTS - unit().events:
        raise InvalidInputError(
            f"count is {count}; a kernel may allocate 1 to {EVENTS} events in all"
        )
    events = tuple(range(unit().events, unit().events + count))
    unit().events += count
    return events[0] if count == 1 else events


@intrinsic
def wait_events(*events: object) -> None:
    """Waits for the events' copies"""
    require_tecs("an event")
    for event in events:
        emit(f"TEC_WAIT({as_index(event, 'the event').code});")


@intrinsic
def free_events(*events: object) -> None:
    """Waits for the events, and gives them up"""
    wait_events(*events)
