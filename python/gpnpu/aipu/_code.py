"""The OpenCL C that a translation has written so far, and the memory that it has allotted."""

import contextlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..errors import InvalidInputError

# Before and after each buffer lie at least this many bytes that no access may touch.
GUARD_BYTES = 64
ALIGNMENT = 32


class Place(NamedTuple):
    file: str
    line: int


class TranslateAgain(BaseException):
    """Something has been learnt that changes the code so far."""


class NeedsControlCore(TranslateAgain):
    """The entry function is one for the control core."""


def c_string(text: str) -> str:
    plain = range(ord(" "), ord("~") + 1)
    data = text.encode("utf-8", "surrogateescape")
    return (
        '"'
        + "".join(chr(b) if b in plain and b not in b'"\\?' else f"\\{b:03o}" for b in data)
        + '"'
    )


def line_directive(place: Place) -> str:
    return f"#line {place.line} {c_string(place.file)}\n"


@dataclass
class Arena:
    """A TEC's own part of the OCM, or the part that all share."""

    size: int = 0
    guards: list[tuple[int, int]] = field(default_factory=list)

    def allot(self, size: int) -> int:
        if not self.size:
            self._guard()
        offset = self.size
        self.size += size
        self._guard()
        return offset

    def _guard(self) -> None:
        size = GUARD_BYTES + -self.size % ALIGNMENT
        self.guards.append((self.size, size))
        self.size += size


@dataclass
class Body:
    """The statements of one C function."""

    place: Place
    on_control_core: bool = False
    statements: list[tuple[Place, int, str]] = field(default_factory=list)
    depth: int = 1

    def text(self) -> str:
        """What comes from one Python line stays on one line, which the profile then counts."""
        lines: list[str] = []
        previous = Place("", 0)
        for place, depth, statement in self.statements:
            if place == previous:
                lines[-1] += " " + statement
                continue
            follows = place == Place(previous.file, previous.line + 1)
            lines.append(("" if follows else line_directive(place)) + "    " * depth + statement)
            previous = place
        return "\n".join(lines)


@dataclass
class Unit:
    """An entry function with all that it calls."""

    body: Body
    entry_body: Body
    definitions: list[str] = field(default_factory=list)
    functions: dict[object, Any] = field(default_factory=dict)
    bounds: dict[Any, str] = field(default_factory=dict)  # a macro for each pointer's origin
    own: Arena = field(default_factory=Arena)
    shared: Arena = field(default_factory=Arena)
    scratch_bytes: int = 0
    has_barrier: bool = False
    events: int = 0
    open_ticks: list[str] = field(default_factory=list)
    names: int = 0
    translator: Any = None  # of the statement in hand

    @property
    def is_one_group(self) -> bool:
        """Otherwise each TEC is a work-group, and they need not run at once or on one core."""
        return self.has_barrier or bool(self.shared.size)


_current: ContextVar[Unit] = ContextVar("unit")


def is_translating() -> bool:
    return _current.get(None) is not None


def unit() -> Unit:
    if not is_translating():
        raise InvalidInputError("this has a meaning only inside a function with @S.prim_func")
    return _current.get()


@contextlib.contextmanager
def translating(new: Unit) -> Iterator[None]:
    token = _current.set(new)
    try:
        yield
    finally:
        _current.reset(token)


def fresh(stem: str = "t") -> str:
    """A C name that nothing else has."""
    unit().names += 1
    return f"{stem.lstrip('_') or 'v' if stem.isascii() else 'v'}_{unit().names}"


def emit(statement: str) -> None:
    body = unit().body
    body.statements.append((body.place, body.depth, statement))


def temporary(c_type: str, expression: str) -> str:
    name = fresh()
    emit(f"{c_type} {name} = {expression};")
    return name


@contextlib.contextmanager
def block(header: str) -> Iterator[None]:
    body = unit().body
    emit(f"{header} {{".lstrip())
    body.depth += 1
    yield
    body.depth -= 1
    emit("}")


def require_tecs(what: str) -> None:
    if unit().body.on_control_core:
        raise InvalidInputError(
            f"{what} needs the TECs, but a function with S.matmul runs on the control core; "
            "move it into another function, and call that"
        )


def function_apart(result: str, c_types: Sequence[str], statements: str) -> str:
    """Defines a function of x0, x1 and so on, in which the PEs of a TEC may take different
    branches. They are together again when it returns."""
    place = unit().body.place
    key = result, tuple(c_types), statements, place
    if key not in unit().functions:
        name = unit().functions[key] = fresh("apart")
        parameters = ", ".join(f"{c_type} x{i}" for i, c_type in enumerate(c_types)) or "void"
        unit().definitions.append(
            f"{line_directive(place)}TEC_APART {result} {name}({parameters}) {{ {statements} }}"
        )
    return str(unit().functions[key])
