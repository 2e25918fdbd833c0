"""Variables, and the names that a statement can see."""

import builtins
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import InvalidInputError
from ._code import TranslateAgain, emit, fresh, temporary
from ._pointers import Buffer, Origin, Pointer, PointerType, allocate, as_pointer
from ._values import Value, as_value, convert_to, describe, plain
from .dtypes import DataType, holds

Type = DataType | PointerType


def type_of(thing: Value | Pointer) -> Type:
    return thing.type if isinstance(thing, Pointer) else thing.dtype


def slots_of(kind: Type) -> int:
    return 1 if isinstance(kind, PointerType) else kind.slots


def made_of(kind: Type, parts: list[str], origin: Origin) -> Value | Pointer:
    return Pointer(kind, parts[0], origin) if isinstance(kind, PointerType) else Value(kind, parts)


def passed_as(thing: object, kind: Type, origin: Origin, what: str) -> list[str]:
    """The C operands that give `thing` to something of that type, converted as C would."""
    if isinstance(kind, PointerType):
        if thing is None:
            return ["0"]
        pointer = as_pointer(thing, what)
        if pointer.scope != kind.scope:
            raise InvalidInputError(f"{what} is {pointer!r}; expected the scope {kind.scope!r}")
        origin.add(pointer.origin)
        return [pointer.as_ptr(kind.dtype).code]
    value = plain(thing)
    lanes = value.dtype.lanes if isinstance(value, Value) else 1
    if not isinstance(value, Value | int | float) or lanes not in (1, kind.lanes):
        raise InvalidInputError(f"{what} is {describe(thing)}; expected {kind}")
    return list(convert_to(value, kind).parts)


class Variable:
    """It keeps the type of its first value. One whose address is taken lives at `home`.

    `changing` has the names that their function is known to assign again. Any other variable is
    read without a copy, and may be a constant.
    """

    def __init__(
        self, name: str, first: Value | Pointer, in_memory: bool, changing: set[str]
    ) -> None:
        self.name, self.type, self.origin = name, type_of(first), Origin()
        self.home: Pointer | None = None
        self.changing, self.is_fixed = changing, name not in changing
        self.constant = first if isinstance(first, Value) and first.known is not None else None
        if in_memory and isinstance(self.type, DataType):
            self.home = allocate([1], self.type, "private")
            self.home[0] = first
            return
        values = passed_as(first, self.type, self.origin, name)
        self.parts = [fresh(name) for _ in values]
        for part, value in zip(self.parts, values, strict=True):
            emit(f"{self.type.c_name} {part} = {value};")

    def read(self) -> Value | Pointer:
        if self.home is not None:
            return replace(self.home[0], variable=self)
        if self.is_fixed and self.constant is not None:
            return replace(self.constant, variable=self)
        parts = [p if self.is_fixed else temporary(self.type.c_name, p) for p in self.parts]
        if isinstance(self.type, PointerType):
            return Pointer(self.type, parts[0], self.origin, self)
        return Value(self.type, parts, {self.parts[0]: 1}, self)

    def _check(self, new: Any) -> None:
        if isinstance(self.type, PointerType):
            fits = as_pointer(new, f"the new value of {self.name}").type == self.type
        elif isinstance(new, int | float):
            fits = holds(self.type, new)
        else:
            dtype = as_value(new).dtype
            resigned = dtype.is_integer and self.type.is_integer and dtype.bits == self.type.bits
            fits = dtype.lanes in (1, self.type.lanes) and (resigned or holds(self.type, dtype))
        if not fits:
            kind = self.type if isinstance(self.type, DataType) else repr(self.type)
            raise InvalidInputError(
                f"{self.name} has the type {kind}, so it cannot take {describe(new)}; "
                "convert the value, or use another name"
            )

    def assign(self, thing: object) -> None:
        new = plain(thing)
        self._check(new)
        if self.home is not None:
            self.home[0] = new
            return
        if self.is_fixed:
            self.changing.add(self.name)
            raise TranslateAgain
        values = passed_as(new, self.type, self.origin, self.name)
        emit(" ".join(f"{part} = {value};" for part, value in zip(self.parts, values, strict=True)))


@dataclass
class Scope:
    """The names that a block defines: variables, buffers, and Python's own objects."""

    names: dict[str, Any] = field(default_factory=dict)
    outer: "Scope | None" = None

    def find(self, name: str) -> "Scope | None":
        scope: Scope | None = self
        while scope and name not in scope.names:
            scope = scope.outer
        return scope


class Names(dict[str, Any]):
    """What `eval` sees: the scopes, and behind them what Python's function has captured."""

    def __init__(self, scope: Scope, captured: Mapping[str, Any], own: Container[str]) -> None:
        super().__init__()
        self.scope, self.captured, self.own = scope, captured, own

    def __missing__(self, name: str) -> Any:
        if scope := self.scope.find(name):
            found = scope.names[name]
            return found.read() if isinstance(found, Variable) else found
        if name in self.own:
            raise InvalidInputError(
                f"{name} is not defined here; as in C, a variable ends with the block that first "
                "assigns it"
            )
        if name in self.captured:
            return self.captured[name]
        if name == "print":
            raise InvalidInputError("print would run once, while the kernel is built; use S.printf")
        return vars(builtins)[name]


def is_run_time(thing: object) -> bool:
    return isinstance(thing, Value | Pointer | Buffer)
