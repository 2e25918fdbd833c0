"""The names that a kernel uses, as `S.vadd`, `S.i32x8` and so on."""

import functools
import inspect
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from ..errors import InvalidInputError, UnsupportedError
from ._functions import Macro
from .dtypes import DataType
from .intrinsics import TABLE
from .intrinsics.conversion import cast
from .tir import PrimFunc

# With this, help() lists the intrinsics.
__all__ = sorted(["axis", "macro", "prim_func", *TABLE])

_REFUSED = {
    "aiff": "the vendor's fixed-function unit; S.matmul uses the array's MACs",
    "async_aiff": "the vendor's fixed-function unit; S.matmul uses the array's MACs",
    "asm": "the vendor's instruction set",
}


class _TypeName(DataType):
    """It is an annotation, a constructor and a cast."""

    def __call__(self, init_value: object) -> Any:
        return cast(init_value, self)


def prim_func(
    func: Callable[..., Any] | None = None, is_entry: bool = False, is_inline: bool | None = None
) -> Any:
    """Marks a function of the device. Whichever is built or called from Python is the entry."""
    nearby = dict(inspect.stack(0)[1].frame.f_locals)

    def mark(function: Callable[..., Any]) -> PrimFunc:
        marked = PrimFunc(function, is_inline, nearby)
        functools.update_wrapper(marked, function)
        return marked

    return mark(func) if func else mark


def macro(func: Callable[..., Any] | None = None, *, hygienic: bool = True) -> Any:
    """Marks a function that is expanded where it is called. Unless hygienic, it sees the names
    that are there."""
    return Macro(func, hygienic) if func else lambda function: Macro(function, hygienic)


def _remap(kinds: str, bindings: Sequence[object]) -> object:
    return bindings[0] if len(bindings) == 1 else bindings


# Without schedules, a block's axis is the loop's variable.
axis = SimpleNamespace(
    remap=_remap, **dict.fromkeys(("spatial", "reduce", "S", "R"), lambda dom, binding: binding)
)


def __getattr__(name: str) -> Any:
    if name in TABLE:
        return TABLE[name].function
    if name in _REFUSED:
        raise UnsupportedError(f"S.{name} is not supported: it is for {_REFUSED[name]}")
    try:
        return _TypeName(name.removeprefix("size_"))
    except InvalidInputError:
        raise AttributeError(f"the language has no S.{name}") from None


def __dir__() -> list[str]:
    return __all__
