"""The handles of gpnpu.h: options, inputs, models and programs."""

import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ._log import log
from ._native import Handle, StrPath, call, fetch, ffi, lib, setting
from ._tensors import TensorInfo, describe, each_tensor, to_tensor
from .errors import InvalidInputError
from .hardware import HWConfig, hardware_handle
from .profile import Run

Settings = Mapping[str, object]
# By name; or in graph order; or one array, for the first input.
Feeds = Mapping[str, Any] | Sequence[Any] | np.ndarray[Any, Any] | None

_calls = threading.local()


def _remember(_kind: object, exception: BaseException, _traceback: object) -> None:
    _calls.failure = exception


def _print(_user: Any, stream: int, data: Any, size: int) -> None:
    text = str(ffi.unpack(data, size), "utf-8", "replace")
    if stream == lib.GPNPU_LOG:
        log.info("%s", text.rstrip("\n"))
    else:
        (sys.stdout if stream == lib.GPNPU_STDOUT else sys.stderr).write(text)


def _poll(_user: Any) -> int:
    """Entering Python runs the signal handlers, so Ctrl-C raises here."""
    return getattr(_calls, "failure", None) is not None


_PRINT = ffi.callback("void(void *, int, const char *, size_t)", _print, onerror=_remember)
_POLL = ffi.callback("int(void *)", _poll, error=1, onerror=_remember)


@contextmanager
def options(settings: Settings, quiet: bool = False) -> Iterator[Handle]:
    """A `gpnpu_options` for calls on this thread, which Ctrl-C stops. None is not given, and a list
    sets its key once for each item. Unless `quiet`, the program's text is printed."""
    pointer = fetch("gpnpu_options *", lib.gpnpu_options_create)
    with Handle(pointer, lib.gpnpu_options_free) as handle:
        for key, value in settings.items():
            for item in value if isinstance(value, list | tuple) else [value]:
                if item is not None:
                    call(lib.gpnpu_options_set, handle, key, setting(item))
        if not quiet:
            lib.gpnpu_options_set_printer(pointer, _PRINT, ffi.NULL)
        if threading.current_thread() is threading.main_thread():
            lib.gpnpu_options_set_interrupt(pointer, _POLL, ffi.NULL)
        try:
            yield handle
        finally:
            if failure := vars(_calls).pop("failure", None):
                raise failure from None


def named_feeds(feeds: Feeds) -> list[tuple[str | None, Any]]:
    if feeds is None:
        return []
    if isinstance(feeds, Mapping):
        return list(feeds.items())
    if isinstance(feeds, np.ndarray):
        return [(None, feeds)]
    if isinstance(feeds, list | tuple):
        return [(None, value) for value in feeds]
    raise InvalidInputError(
        f"the inputs are a {type(feeds).__name__}; expected a dict of arrays by name, or a list"
    )


class Inputs(Handle):
    """A `gpnpu_inputs`. A value is an array, or the path of a tensor file."""

    def __init__(self, feeds: Feeds) -> None:
        super().__init__(fetch("gpnpu_inputs *", lib.gpnpu_inputs_create), lib.gpnpu_inputs_free)
        for name, value in named_feeds(feeds):
            if name is not None and not isinstance(name, str):
                raise InvalidInputError(f"an input's name is {name!r}; expected a string")
            if isinstance(value, str) or hasattr(value, "__fspath__"):
                call(lib.gpnpu_inputs_add_file, self, name, value)
            else:
                tensor, kept = to_tensor(name, value)
                self._needs.append(kept)
                call(lib.gpnpu_inputs_add, self, tensor)


class Model(Handle):
    """An ONNX file, a compiled ELF or "zoo:NAME"."""

    def __init__(self, source: StrPath) -> None:
        if not isinstance(source, str) and not hasattr(source, "__fspath__"):
            raise InvalidInputError(f"the model is a {type(source).__name__}; expected a path")
        super().__init__(fetch("gpnpu_model *", lib.gpnpu_model_open, source), lib.gpnpu_model_free)


class Program(Handle):
    """A model compiled for some hardware. Threads may run it at once."""

    def __init__(
        self, model: Model, hw: HWConfig | None, feeds: Feeds = None, **settings: object
    ) -> None:
        with options(settings) as chosen:
            given = hardware_handle(hw), Inputs(feeds), chosen
            pointer = fetch("gpnpu_program *", lib.gpnpu_compile, model, *given)
            super().__init__(pointer, lib.gpnpu_program_free, model)
        self.inputs = self._ports(lib.gpnpu_program_input)
        self.outputs = self._ports(lib.gpnpu_program_output)

    def _ports(self, getter: Callable[..., int]) -> list[TensorInfo]:
        return [describe(tensor) for tensor in each_tensor(getter, self)]

    def run(self, feeds: Feeds = None, quiet: bool = False, **settings: object) -> Run:
        with options(settings, quiet) as chosen:
            return Run(fetch("gpnpu_run *", lib.gpnpu_program_run, self, Inputs(feeds), chosen))

    def write(self, path: StrPath, what: int = lib.GPNPU_EMIT_ELF) -> None:
        call(lib.gpnpu_program_write, self, what, path)
