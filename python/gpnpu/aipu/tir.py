"""Builds kernels."""

import json
import shlex
from pathlib import Path
from typing import Any

from .._guard import guarded
from .._native import StrPath, as_path
from ..errors import InvalidInputError, UnsupportedError, checked_name, writing, wrong_type
from ..hardware import HWConfig, hardware_handle
from ._code import is_translating
from ._entry import CLANG_OPTIONS, MARK, Lowered, lower
from ._functions import Function
from .executor import Executor

# As on the vendor's cores, for which a kernel may have been written.
DEFAULT_TECS = 4
MOST_TECS = 1 << 20


class PrimFunc(Function):
    """Inside a kernel, a call is one on the device. Outside, it runs the function on the
    simulator, with the settings of its latest build and with exact checks of bounds."""

    manager: "BuildManager | None" = None

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        if is_translating():
            return self.call(*arguments, **keywords)
        return (self.manager or BuildManager()).executor(self, None, True)(*arguments, **keywords)


class BuildManager:
    """`target` is an HWConfig, or one of the vendor's names, which all mean the default hardware.

    `tecs` is a number, or "all" for as many as the hardware runs at once. `check` looks for races
    and for accesses beside a buffer. With `output_dir`, each build leaves its OpenCL C there.
    """

    def __init__(
        self,
        target: HWConfig | str = "X2_1204",
        output_dir: StrPath | None = None,
        cc_options: str = "",
        disabled_pass: object = None,
        *,
        tecs: int | str = DEFAULT_TECS,
        check: bool = True,
    ) -> None:
        if isinstance(target, str) and not target.rpartition("=")[2].startswith(
            ("X1_", "X2_", "X3")
        ):
            raise wrong_type("target", target, "an HWConfig, or a name such as X2_1204")
        self.hw_config = HWConfig() if isinstance(target, str) else target
        hardware_handle(self.hw_config)
        if disabled_pass:
            raise UnsupportedError("disabled_pass names TVM's passes, and there are none here")
        if tecs != "all" and not (isinstance(tecs, int) and 0 < tecs <= MOST_TECS):
            raise wrong_type("tecs", tecs, f'1 to {MOST_TECS}, or "all"')
        self.output_dir = None if output_dir is None else as_path(output_dir)
        self.cc_options = [*CLANG_OPTIONS, *shlex.split(checked_name(cc_options, "cc_options"))]
        self.tecs, self.check = tecs, check

    def _lower(self, inp: object, name: str | None, instrumented: bool) -> Lowered:
        if not isinstance(inp, Function):
            raise wrong_type("the kernel", inp, "a function with @S.prim_func")
        return lower(
            inp, checked_name(name or inp.name, "name"), self.tecs, self.hw_config, instrumented
        )

    def lower(self, inp: PrimFunc, name: str | None = None) -> Lowered:
        """Translates it, and runs no clang."""
        return self._lower(inp, name, instrumented=True)

    def executor(self, inp: PrimFunc, name: str | None, is_thorough: bool = False) -> Executor:
        """One that `is_thorough` spends cycles on the bounds of every access to a buffer."""
        lowered = self.lower(inp, name)
        level = 0 if not self.check else 2 if is_thorough and lowered.has_buffers else 1
        options = [*self.cc_options, f"-DTEC_CHECK={level}"]
        return Executor(lowered, inp.bound, options, self.hw_config)

    def build(self, inp: PrimFunc, name: str | None = None) -> Executor:
        executor = self.executor(inp, name)
        inp.manager = self
        if self.output_dir:
            _write(self.output_dir / f"{executor.name}.cl", executor.c_code)
        return executor

    def custom_op(self, inp: PrimFunc, name: str | None = None, **keys: object) -> dict[str, Any]:
        """The kernel as an op for `custom_ops=`, with further keys such as `op_type`.

        It also writes NAME.cl, and NAME.json for `--custom-ops`, in `output_dir` or gpnpu_build.
        """
        lowered = self._lower(inp, name, instrumented=False)
        op = {
            "name": name or inp.name,
            "entry": lowered.name,
            "options": self.cc_options,
            **lowered.launch,
        }
        if taken := sorted(keys.keys() & {*op, "source", "comment"}):
            raise InvalidInputError(f"{taken[0]} follows from the kernel, and cannot be given")
        if isinstance(given := keys.get("arguments"), dict):
            keys["arguments"] = {lowered.c_names.get(n, n): x for n, x in given.items()}
        source = (self.output_dir or Path("gpnpu_build")).absolute() / f"{lowered.name}.cl"
        _write(source, lowered.c_code)
        _write(
            source.with_suffix(".json"),
            json.dumps({"comment": MARK, "source": source.name, **op, **keys}, indent=2) + "\n",
        )
        return {"source": str(source), **op, **keys}


def _write(path: Path, text: str) -> None:
    with writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    with guarded(path):
        if path.is_file() and MARK.encode() not in path.read_bytes()[:100]:
            raise InvalidInputError(
                f"{path} is not from an earlier build; move it, or give another output_dir or name"
            )
        path.write_text(text)


def __getattr__(name: str) -> Any:
    if name in ("schedule", "Schedule", "Aiff"):
        what = "the vendor's fixed-function unit" if name == "Aiff" else "TVM's schedules"
        raise UnsupportedError(f"aipu.{name} is not supported: it is for {what}")
    raise AttributeError(f"there is no aipu.{name}")
