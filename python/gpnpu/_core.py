"""The handles of gpnpu.h: options, inputs, models and programs."""

import json
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from ._feeds import Feeds, by_name, named_feeds
from ._log import log
from ._native import Handle, StrPath, call, encode, fetch, ffi, lib, setting, strings, text
from ._parts import Parts
from ._tensors import Array, TensorInfo, arrays, describe, each_tensor
from .errors import InvalidInputError
from .hardware import HWConfig, hardware_handle
from .profile import Run

Settings = Mapping[str, Any]
# An input's dimensions, or the size of one named dimension.
Shapes = Mapping[str, Sequence[int] | int] | None


class Options(Handle):
    """A `gpnpu_options`, for a `with` block on one thread, whose calls Ctrl-C stops.

    None is not given, and a list sets its key once for each item. Unless `quiet`, what the program
    prints is printed.
    """

    def __init__(self, settings: Settings, quiet: bool = False) -> None:
        pointer = fetch("gpnpu_options *", lib.gpnpu_options_create)
        super().__init__(pointer, lib.gpnpu_options_free)
        self._failures: list[BaseException] = []
        if not isinstance(settings, Mapping):
            raise InvalidInputError(f"the options are {settings!r}; expected a dict")
        for key, value in settings.items():
            for item in value if isinstance(value, list | tuple) else [value]:
                if key == "calibration" and item is not None and not is_path(item):
                    self._needs.append(Inputs(item))
                    call(lib.gpnpu_options_add_calibration, self, self._needs[-1])
                elif item is not None:
                    call(lib.gpnpu_options_set, self, key, setting(item))
        if not quiet:
            printer = self.callback("void(void *, int, const char *, size_t)", _print)
            lib.gpnpu_options_set_printer(pointer, printer, ffi.NULL)
        # Entering Python runs the signal handlers, which only the main thread has.
        if threading.current_thread() is threading.main_thread():
            failures = self._failures
            poll = self.callback("int(void *)", lambda _: bool(failures))
            lib.gpnpu_options_set_interrupt(pointer, poll, ffi.NULL)

    def callback(self, signature: str, function: Callable[..., object]) -> Any:
        """An exception in the function stops the call, and is raised at the end of the block."""
        failures = self._failures
        self._needs.append(
            ffi.callback(signature, function, onerror=lambda *e: failures.append(e[1]))
        )
        return self._needs[-1]

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._failures:
            raise self._failures[0] from None


def _print(_user: Any, stream: int, data: Any, size: int) -> None:
    text = str(ffi.unpack(data, size), "utf-8", "replace")
    if stream == lib.GPNPU_LOG:
        log.info("%s", text.rstrip("\n"))
    else:
        (sys.stdout if stream == lib.GPNPU_STDOUT else sys.stderr).write(text)


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def name_list(given: str | Iterable[str] | None, what: str) -> list[str]:
    """From one name, several or none."""
    found = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if given is not None and not all(isinstance(name, str) for name in found):
        raise InvalidInputError(f"{what} is {given!r}; expected a name or a list of names")
    return [name for name in found if name is not None]


def listed_shapes(shapes: Shapes) -> list[tuple[str, str]]:
    """Each as the command takes it."""
    if not isinstance(shapes, Mapping | None):
        raise InvalidInputError(f"shapes is a {type(shapes).__name__}; expected a dict by name")

    def spelled(shape: object) -> str:
        is_list = isinstance(shape, Iterable) and not isinstance(shape, str)
        return ("x".join(map(str, shape)) or "scalar") if is_list else str(shape)  # type: ignore[call-overload]

    return [(name, spelled(shape)) for name, shape in (shapes or {}).items()]


class Inputs(Handle):
    """A `gpnpu_inputs`. A value is an array, or the path of a tensor file."""

    def __init__(self, feeds: Feeds, shapes: Shapes = None) -> None:
        pointer, parts = fetch("gpnpu_inputs *", lib.gpnpu_inputs_create), Parts()
        super().__init__(pointer, lib.gpnpu_inputs_free, parts)
        for sized, shape in listed_shapes(shapes):
            call(lib.gpnpu_inputs_add_shape, self, encode(sized), shape)
        for name, value in named_feeds(feeds):
            if name is not None and not isinstance(name, str):
                raise InvalidInputError(f"an input's name is {name!r}; expected a string")
            if is_path(value):
                call(lib.gpnpu_inputs_add_file, self, name, value)
            else:
                call(lib.gpnpu_inputs_add, self, parts.tensor(name, value))


def _written(write: Callable[[Path], None]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "text"))
        return Path(folder, "text").read_text("utf-8", "replace")


class Model(Handle):
    """A `gpnpu_model`."""

    def __init__(self, pointer: Any, *needs: object) -> None:
        super().__init__(pointer, lib.gpnpu_model_free, *needs)

    @classmethod
    def open(cls, source: StrPath) -> Self:
        """An ONNX or TFLite file, a config.json, a compiled ELF or "zoo:NAME"."""
        if not is_path(source):
            raise InvalidInputError(f"the model is a {type(source).__name__}; expected a path")
        return cls(fetch("gpnpu_model *", lib.gpnpu_model_open, source))

    def run(self, hw: HWConfig | None, feeds: Feeds = None, **settings: Any) -> Run:
        """Compiles it for one run."""
        with Options(settings) as chosen:
            given = hardware_handle(hw), Inputs(feeds), chosen
            return Run(fetch("gpnpu_run *", lib.gpnpu_model_run, self, *given))

    def analyze(
        self, form: int, feeds: Feeds = None, shapes: Shapes = None, **settings: object
    ) -> str:
        with Options(settings) as chosen:
            return text(lib.gpnpu_analyze, self, Inputs(feeds, shapes), chosen, form)

    def stubs(self, feeds: Feeds = None, shapes: Shapes = None, **settings: object) -> str:
        with Options(settings) as chosen:
            return text(lib.gpnpu_analyze_stubs, self, Inputs(feeds, shapes), chosen)

    def nodes(self, feeds: Feeds = None, **settings: Any) -> list[dict[str, Any]]:
        return list(json.loads(self.analyze(lib.GPNPU_JSON, feeds, **settings))["nodes"])

    def graph(
        self, after: str | None, feeds: Feeds = None, shapes: Shapes = None, **settings: object
    ) -> str:
        with Options(settings) as chosen:
            given = Inputs(feeds, shapes), chosen, None if after is None else encode(after)
            return _written(lambda path: call(lib.gpnpu_model_write_graph, self, *given, path))

    def convert(
        self, path: StrPath, feeds: Feeds = None, shapes: Shapes = None, **settings: object
    ) -> list[str]:
        """Writes it as ONNX, in int8 unless told otherwise, and gives the notices."""
        with Options(settings) as chosen:
            return text(
                lib.gpnpu_quantize, self, Inputs(feeds, shapes), chosen, encode(path)
            ).splitlines()


class Program(Handle):
    """A model compiled for some hardware. Threads may run it at once."""

    def __init__(
        self,
        model: Model,
        hw: HWConfig | None,
        feeds: Feeds = None,
        shapes: Shapes = None,
        **settings: object,
    ) -> None:
        with Options(settings) as chosen:
            given = hardware_handle(hw), Inputs(feeds, shapes), chosen
            pointer = fetch("gpnpu_program *", lib.gpnpu_compile, model, *given)
            super().__init__(pointer, lib.gpnpu_program_free, model)
        self.inputs = self._ports(lib.gpnpu_program_input)
        self.outputs = self._ports(lib.gpnpu_program_output)
        self.lacks_calibration = bool(lib.gpnpu_program_lacks_calibration(self.pointer))

    def _ports(self, getter: Callable[..., int]) -> list[TensorInfo]:
        return [describe(tensor) for tensor in each_tensor(getter, self)]

    def run(self, feeds: Feeds = None, quiet: bool = False, **settings: object) -> Run:
        with Options(settings, quiet) as chosen:
            return Run(fetch("gpnpu_run *", lib.gpnpu_program_run, self, Inputs(feeds), chosen))

    def write(self, path: StrPath, what: int = lib.GPNPU_EMIT_ELF) -> None:
        call(lib.gpnpu_program_write, self, what, encode(path))

    def ir(self) -> str:
        return _written(lambda path: self.write(path, lib.GPNPU_EMIT_IR))

    def interpret(self, feeds: Feeds = None, **settings: object) -> dict[str, Array]:
        """The outputs by the IR interpreter, on the host."""
        with Options(settings) as chosen:
            given = Inputs(feeds), chosen
            pointer = fetch("gpnpu_values *", lib.gpnpu_program_interpret, self, *given)
        return arrays(lib.gpnpu_values_output, Handle(pointer, lib.gpnpu_values_free))

    def seeded_inputs(self, seed: int) -> dict[str, Array]:
        """Those that the command, and a calibration without data, make from this seed."""
        with Options({"seed": seed}) as chosen:
            pointer = fetch("gpnpu_values *", lib.gpnpu_program_seed_inputs, self, chosen)
        return arrays(lib.gpnpu_values_output, Handle(pointer, lib.gpnpu_values_free))

    def complete(self, feeds: Feeds, seed: int | None) -> dict[str, Array]:
        """By name, with seeded values for those that are not given. That takes a seed, unless it is
        all of them."""
        given = by_name(feeds, self.inputs, seed is not None)
        seeded = self.seeded_inputs(seed or 0) if len(given) < len(self.inputs) else {}
        values = seeded | given
        return {port.name: values[port.name] for port in self.inputs}

    def notices(self) -> list[str]:
        return strings(lib.gpnpu_program_notice, self)
