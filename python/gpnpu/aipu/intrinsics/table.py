"""The table of intrinsics. A row is a function, whose docstring is its documentation."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

from .._code import unit

P = ParamSpec("P")
R = TypeVar("R")


class Row(NamedTuple):
    family: str
    function: Callable[..., Any]


TABLE: dict[str, Row] = {}


def family(title: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """The decorator that adds a row. A trailing underscore is not part of the name."""

    def add(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def in_kernel(*arguments: P.args, **keywords: P.kwargs) -> R:
            unit()
            return function(*arguments, **keywords)

        in_kernel.__name__ = in_kernel.__qualname__ = function.__name__.rstrip("_")
        TABLE[in_kernel.__name__] = Row(title, in_kernel)
        return in_kernel

    return add


def named(name: str, doc: str, function: Callable[P, R]) -> Callable[P, R]:
    """For rows that one function makes."""
    function.__name__, function.__doc__ = name, doc
    return function


def manual() -> str:
    """The names by family, as Markdown."""
    lines = ["| Family | Intrinsics |", "|---|---|"]
    for title in sorted({row.family for row in TABLE.values()}):
        names = (f"`{name}`" for name, row in TABLE.items() if row.family == title)
        lines.append(f"| {title} | {', '.join(names)} |")
    return "\n".join(lines) + "\n"
