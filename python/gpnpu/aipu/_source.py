"""A Python function's syntax tree, and the errors that point into it."""

import ast
import contextlib
import inspect
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..errors import Error, InvalidInputError, UnsupportedError
from ._code import Place


class KernelError(InvalidInputError, RuntimeError):
    """A kernel is not valid. The message starts with the file and the line."""


class _UnsupportedKernelError(KernelError, UnsupportedError):
    pass


class Source:
    """It is read at once, since the file may change. Captured names are looked up when used."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not inspect.isfunction(function) or function.__name__ == "<lambda>":
            raise InvalidInputError(f"found {function!r}; expected a function that def defines")
        self.function, self.file = function, function.__code__.co_filename
        try:
            self.lines, self.first_line = inspect.getsourcelines(function.__code__)
        except OSError:
            raise InvalidInputError(
                f"Python has not kept the source of {function.__name__}; "
                "define it in a file or a notebook"
            ) from None
        indented = self.lines[0][0].isspace()
        module = ast.parse("if 1:\n" * indented + "".join(self.lines))
        ast.increment_lineno(module, self.first_line - 1 - indented)
        nodes = list(ast.walk(module))
        self.tree = next(n for n in nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef))
        stored = (n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        self.own_names = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
        counts = Counter([*inspect.signature(function).parameters, *(name.id for name in stored)])
        self.changing = {name for name, count in counts.items() if count > 1}
        self.addressed = {
            node.value.id
            for node in nodes
            if isinstance(node, ast.Attribute)
            and node.attr == "addr"
            and isinstance(node.value, ast.Name)
        }

    def captured(self) -> Mapping[str, Any]:
        closure = {}
        for name, cell in zip(
            self.function.__code__.co_freevars, self.function.__closure__ or (), strict=True
        ):
            with contextlib.suppress(ValueError):
                closure[name] = cell.cell_contents
        return ChainMap(closure, self.function.__globals__)

    def place(self, node: ast.stmt) -> Place:
        return Place(self.file, node.lineno)

    @contextlib.contextmanager
    def blaming(self, node: ast.stmt) -> Iterator[None]:
        """Makes any error one of this statement. One from a function that it calls gains a line."""
        try:
            yield
        except KernelError as error:
            where = f"{self.file}:{node.lineno}"
            if isinstance(
                node, ast.If | ast.For | ast.While | ast.With | ast.FunctionDef
            ) or f"{where}:" in str(error):
                raise
            raise type(error)(f"{error}\n  called at {where}") from error.__cause__
        except Exception as error:
            is_ours = isinstance(error, Error)
            kind = _UnsupportedKernelError if isinstance(error, UnsupportedError) else KernelError
            problem = str(error) if is_ours else f"{type(error).__name__}: {error}"
            text = self.lines[node.lineno - self.first_line].strip()
            raise kind(
                f"{self.file}:{node.lineno}: in {self.function.__name__}: {problem}\n    {text}"
            ) from (None if is_ours else error)
