"""Functions and macros, as a kernel calls them."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import InvalidInputError, UnsupportedError
from ._code import Body, emit, fresh, line_directive, temporary, unit
from ._pointers import Origin, PointerType
from ._source import Source
from ._statements import Translator
from ._values import describe
from ._variables import Scope, Type, made_of, passed_as, slots_of
from .dtypes import DataType


@dataclass
class Parameter:
    name: str
    type: Type
    origin: Origin


@dataclass
class Translated:
    """A C function. It takes a vector as its parts, and returns one as a struct of them."""

    name: str
    parameters: list[Parameter]
    result: Type | None
    origin: Origin
    on_control_core: bool
    is_complete: bool = False


class Function:
    """What @S.prim_func has marked."""

    def __init__(
        self, function: Callable[..., Any], is_inline: bool | None, nearby: Mapping[str, Any]
    ) -> None:
        self.source, self.is_inline = Source(function), is_inline
        self.signature = inspect.signature(function)
        self.name = function.__name__
        with self.source.blaming(self.source.tree):
            # A DataType is a kind of string, but not one that a __future__ import has left.
            self.annotations = {
                name: eval(kind, function.__globals__, nearby) if type(kind) is str else kind
                for name, kind in function.__annotations__.items()
            }

    def _type(self, name: str) -> Type:
        kind = self.annotations.get(name)
        if not isinstance(kind, DataType | PointerType):
            what = "the result" if name == "return" else f"the parameter {name}"
            raise InvalidInputError(
                f'{what} needs a type such as S.i32 or S.ptr("fp32", "global") as its annotation'
            )
        return kind

    def _declare(self, on_control_core: bool) -> Translated:
        for parameter in self.signature.parameters.values():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise UnsupportedError(f"a function cannot take {parameter}; a macro can")
        parameters = [Parameter(n, self._type(n), Origin()) for n in self.signature.parameters]
        result = None if self.annotations.get("return") is None else self._type("return")
        return Translated(fresh(self.name), parameters, result, Origin(), on_control_core)

    def _write(self, own: Translated) -> None:
        def give(thing: object) -> None:
            if own.result is None:
                if thing is not None:
                    raise InvalidInputError("a function that returns a value needs a type after ->")
                emit("return;")
            else:
                parts = passed_as(thing, own.result, own.origin, "the result")
                emit(f"return ({own.name}_result){{{{{', '.join(parts)}}}}};")

        translator, declared = Translator(self.source, Scope(), give), []
        emit("" if own.on_control_core else "TEC_PROLOGUE")
        for parameter in own.parameters:
            parts = [fresh(parameter.name) for _ in range(slots_of(parameter.type))]
            declared += [f"{parameter.type.c_name} {part}" for part in parts]
            translator.define(parameter.name, made_of(parameter.type, parts, parameter.origin))
        if not translator.run(self.source.tree.body) and own.result is not None:
            raise InvalidInputError("it can reach its end without returning a value")
        result = "void" if own.result is None else f"{own.name}_result"
        if own.result is not None:
            fields = f"{own.result.c_name} parts[{slots_of(own.result)}];"
            unit().definitions.append(f"typedef struct {{ {fields} }} {result};")
        inlining = {
            None: "",
            True: "__attribute__((always_inline)) ",
            False: "__attribute__((noinline)) ",
        }
        unit().definitions.append(
            line_directive(self.source.place(self.source.tree))
            + f"static {inlining[self.is_inline]}{result} {own.name}"
            + f"({', '.join(declared) or 'void'}) {{\n{unit().body.text()} }}"
        )

    def translate(self, body: Body | None = None) -> Translated:
        """Once for each kernel that calls it."""
        found: Translated | None = unit().functions.get(self)
        if found:
            if not found.is_complete:
                raise UnsupportedError(
                    f"{self.name} calls itself, and the language has no recursion"
                )
            return found
        caller = unit().body, unit().translator
        unit().body = body or Body(self.source.place(self.source.tree))
        with self.source.blaming(self.source.tree):
            own = unit().functions[self] = self._declare(unit().body.on_control_core)
            self._write(own)
        own.is_complete = True
        unit().body, unit().translator = caller
        return own

    def bound(self, *arguments: object, **keywords: object) -> list[Any]:
        try:
            given = self.signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise InvalidInputError(
                f"{self.name}({', '.join(self.signature.parameters)}): {error}"
            ) from None
        given.apply_defaults()
        return list(given.arguments.values())

    def _launch(self, own: Translated, operands: list[str]) -> None:
        """From the control core, on every TEC. The arguments lie on the control core's stack."""
        if own.result is not None:
            raise InvalidInputError(
                f"{self.name} runs on every TEC when a function with S.matmul calls it, so it "
                "cannot return a value; make it a macro"
            )
        start = fresh("start")
        fields = "".join(f"{p.type.c_name} x{i}; " for i, p in enumerate(own.parameters))
        passed = ", ".join(f"given->x{i}" for i in range(len(operands)))
        unit().definitions.append(
            f"{line_directive(unit().body.place)}struct {start} {{ {fields}int end; }}; "
            f"void {start}(global struct {start} *given) {{ TEC_START {own.name}({passed}); }}"
        )
        emit(f"TEC_LAUNCH({start}, {', '.join([*operands, '0'])});")

    def call(self, *arguments: object, **keywords: object) -> Any:
        own = self.translate()
        operands = [
            part
            for parameter, given in zip(
                own.parameters, self.bound(*arguments, **keywords), strict=True
            )
            for part in passed_as(
                given, parameter.type, parameter.origin, f"{self.name}'s argument {parameter.name}"
            )
        ]
        call = f"{own.name}({', '.join(operands)})"
        if unit().body.on_control_core:
            self._launch(own, operands)
            return None
        if own.result is None:
            emit(f"{call};")
            return None
        result = temporary(f"{own.name}_result", call)
        parts = [f"{result}.parts[{slot}]" for slot in range(slots_of(own.result))]
        return made_of(own.result, parts, own.origin)


class Macro:
    """What @S.macro has marked. Its body is translated again at each call."""

    def __init__(self, function: Callable[..., Any], hygienic: bool) -> None:
        self.source, self.hygienic = Source(function), hygienic
        self.signature = inspect.signature(function)
        functools.update_wrapper(self, function)

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        caller, place = unit().translator, unit().body.place
        given = self.signature.bind(*arguments, **keywords)
        given.apply_defaults()
        # A variable is passed by name, so that the macro can assign it.
        names = {n: getattr(x, "variable", None) or x for n, x in given.arguments.items()}
        results: list[object] = [None]

        def give(thing: object) -> None:
            if translator.depth:
                raise UnsupportedError(
                    f"a macro cannot return {describe(thing)} from a loop or a run-time branch"
                )
            results.append(thing)

        scope = Scope(names, None if self.hygienic else caller.scope)
        translator = Translator(self.source, scope, give)
        if not self.hygienic:
            translator.captured = {**translator.captured, **caller.captured}
        translator.run(self.source.tree.body)
        unit().translator, unit().body.place = caller, place
        return results[-1]
