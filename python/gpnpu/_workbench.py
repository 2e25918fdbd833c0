"""What a job is made from, and its programs and reference sessions."""

import json
import os
import re
import shlex
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from ._core import Model, Program, Settings
from ._feeds import Feeds, digest, fits, given_arrays, named_feeds
from ._log import log
from ._native import StrPath, call, lib
from ._reference import Reference
from .errors import InvalidInputError, UnsupportedError, writing
from .hardware import HWConfig
from .profile import Profile

T = TypeVar("T")
CustomOps = StrPath | Mapping[str, Any] | Sequence[StrPath | Mapping[str, Any]]

# These decide the code, and not the model that is compiled.
_PLANNING = ("one_plan", "disable_prefetch", "steady_state")


def parse_options(options: str | Sequence[str] | Settings | None) -> dict[str, Any]:
    """A dict, or words as the command takes them: "--timing-only --seed 3"."""
    if options is None or isinstance(options, Mapping):
        return dict(options or {})
    try:
        words = shlex.split(options) if isinstance(options, str) else [*map(str, options)]
    except (TypeError, ValueError) as cause:
        raise InvalidInputError(
            f"cannot read the options {options!r}: {cause}; expected words like --seed 3"
        ) from None
    settings: dict[str, Any] = {}
    key = None
    for word in words:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            key = name.replace("-", "_")
            settings[key], key = (value, None) if equals else (True, key)
        elif key:
            settings[key], key = word, None
        else:
            raise InvalidInputError(f"{word!r} follows no option; expected words like --seed 3")
    return settings


def list_custom_ops(given: CustomOps | None, attention: StrPath | None) -> list[Any]:
    """Each is a file, or what one would hold."""
    ops = [*given] if isinstance(given, list | tuple) else [] if given is None else [given]
    return ops + ([] if attention is None else [{"source": attention, "op_type": "Attention"}])


def _with_absolute_sources(value: Any) -> Any:
    """In a file they would start at its folder."""
    if isinstance(value, list | tuple):
        return [_with_absolute_sources(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    return {
        key: os.path.abspath(item)
        if str(key).lower() == "source" and isinstance(item, str | os.PathLike)
        else _with_absolute_sources(item)
        for key, item in value.items()
    }


class Workbench:
    """A model with its settings. It makes each program, file and session once; threads share it."""

    def __init__(self, source: StrPath, hw: HWConfig | None, settings: Settings) -> None:
        self.model, self.source, self.hw = Model.open(source), os.fspath(source), hw
        self.is_compiled = bool(lib.gpnpu_model_is_compiled(self.model.pointer))
        self.settings = dict(settings)
        self.latest: Program | None = None
        self.shapes: Feeds = None  # the inputs that `latest` was compiled for
        self._calibrated_on = b""  # their digest, if its ranges come from them
        self._made: dict[object, Any] = {}
        self._warned: set[str] = set()
        self._lock = threading.RLock()
        if isinstance(directives := settings.get("directives"), Mapping | list):
            self.settings["directives"] = self._as_file("directives.json", directives)
        self.settings["custom_ops"] = [
            self._as_file(f"custom_ops_{index}.json", _with_absolute_sources(ops))
            if isinstance(ops, Mapping)
            else ops
            for index, ops in enumerate(settings.get("custom_ops", ()))
        ]

    @cached_property
    def _scratch(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="gpnpu-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    def _as_file(self, name: str, value: object) -> Path:
        try:
            text = json.dumps(value)
        except (TypeError, ValueError) as cause:
            raise InvalidInputError(f"{name} cannot be made: {cause}") from None
        with writing(name):
            (self._scratch / name).write_text(text, "utf-8")
        return self._scratch / name

    def _once(self, key: object, make: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]  # type: ignore[no-any-return]

    def warn(self, notices: Sequence[str]) -> None:
        """Logs each of them once."""
        for notice in notices:
            if notice not in self._warned:
                self._warned.add(notice)
                log.warning("%s", notice)

    def compile(self, inputs: Feeds = None, **changes: Any) -> Program:
        program = Program(self.model, self.hw, inputs, **{**self.settings, **changes})
        self.warn(program.notices())
        return program

    def program(self, inputs: Feeds = None) -> Program:
        """The latest one, unless these inputs have other shapes."""
        with self._lock:
            if self.latest is None or not fits(inputs, self.latest.inputs):
                return self.recompile(inputs)
            return self.latest

    def recompile(self, inputs: Feeds) -> Program:
        with self._lock:
            program = self.compile(inputs)
            self._calibrated_on = digest(inputs) if program.lacks_calibration else b""
            self.latest, self.shapes = program, inputs
            return program

    def program_to_run(self, inputs: Feeds) -> Program:
        """The same, but one without calibration takes its int8 ranges from these very inputs."""
        inputs = given_arrays(inputs)
        with self._lock:
            program = self.program(inputs)
            is_stale = program.lacks_calibration and self._calibrated_on != digest(inputs)
            return self.recompile(inputs) if is_stale and not self.is_compiled else program

    def seed(self, inputs: Feeds) -> int | None:
        """The job's own. To give no input at all is also to ask for seeded ones."""
        seed: int | None = self.settings.get("seed")
        return 0 if seed is None and not named_feeds(inputs) else seed

    def timing(self) -> Profile:
        """The latest program's figures, without a full run."""
        program = self.program()
        if self._made.get("timed") is not program:
            self._made["timing"] = Profile(program.run(self.shapes, quiet=True, timing_only=True))
            self._made["timed"] = program
        return self._made["timing"]  # type: ignore[no-any-return]

    def kernels_only(self) -> dict[str, Any]:
        return {key: self.settings.get(key) for key in ("custom_ops", "ccl_op_nodes")}

    def ports_only(self) -> dict[str, Any]:
        ports = {
            key: self.settings.get(key)
            for key in ("batch_size", "shapes", "max_size", "io_to_ignore")
        }
        return ports | self.kernels_only()

    def convert(self, path: StrPath, **changes: object) -> None:
        settings: dict[str, Any] = {
            k: v for k, v in self.settings.items() if k not in _PLANNING
        } | changes
        settings["seed"] = self.seed(self.shapes)
        self.warn(self.model.convert(path, self.shapes, **settings))

    def onnx_file(self) -> StrPath:
        """The model as it was given."""
        if self.is_compiled:
            raise UnsupportedError(
                f"{self.source} is compiled, and this needs its ONNX model; "
                "for ONNX Runtime, give onnx_ort_override_p"
            )
        return self.as_onnx(self.source, self.model)

    def as_onnx(self, source: StrPath, model: Model | None = None) -> StrPath:
        """The file itself if it is ONNX, and otherwise one with its operators."""

        def write() -> StrPath:
            opened = model or Model.open(source)
            if lib.gpnpu_model_is_onnx(opened.pointer):
                return source
            path = self._scratch / f"read_{len(self._made)}.onnx"
            call(lib.gpnpu_model_write_onnx, opened, path)
            return path

        return self._once(("onnx", os.fspath(source)), write)

    def converted_file(self) -> StrPath:
        """The model as it is compiled."""
        if not self.settings.get("precision"):
            return self.onnx_file()
        shapes = tuple(port.shape for port in self.program().inputs)
        values = (
            digest(self.shapes) if self.settings["precision"] == "fp16" else self._calibrated_on
        )
        path = self._once(
            ("path", shapes, values), lambda: self._scratch / f"converted_{len(self._made)}.onnx"
        )
        self._once(path, lambda: self.convert(path))
        return path

    def probed(self, inputs: Feeds, names: list[str]) -> Program:
        """A program that also gives these tensors of `converted_file`."""
        if not self.settings.get("precision"):
            return self.compile(inputs, extra_output=names)
        kept = {key: self.settings.get(key) for key in (*_PLANNING, "batch_size", "max_size")}
        if self.settings["custom_ops"]:  # the file does not say which nodes run them
            kept |= self.kernels_only() | {"directives": self._once("bound", self._bindings)}
        model = Model.open(self.converted_file())
        return Program(model, self.hw, inputs, extra_output=names, **kept)

    def _bindings(self) -> StrPath | None:
        """The directives that bind kernels, without the precisions that a conversion applied."""
        path: StrPath | None = self.settings.get("directives")
        if path is None:
            return None
        try:
            content = json.loads(Path(path).read_bytes())
            listed = content["directives"] if isinstance(content, dict) else content
        except (KeyError, OSError, ValueError):
            return path  # the library reads more forms than this
        keys = ("name", "pattern", "type", "customop")
        rows = [{re.sub("[-_]", "", k.lower()): v for k, v in row.items()} for row in listed]
        bound = [
            {key.replace("customop", "custom_op"): row[key] for key in keys if key in row}
            for row in rows
            if "customop" in row
        ]
        return self._as_file("bindings.json", bound) if bound else None

    def reference(self, path: StrPath, intermediates: bool) -> Reference:
        ignored = self.settings.get("io_to_ignore") or []
        return self._once((path, intermediates), lambda: Reference(path, ignored, intermediates))
