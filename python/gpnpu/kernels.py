"""Kernels in OpenCL C or C as Python callables."""

import inspect
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._core import Model, is_path, name_list
from ._log import log
from ._native import (
    Handle,
    StrPath,
    as_path,
    call,
    decode,
    encode,
    fetch,
    ffi,
    lib,
    strings,
)
from ._parts import Parts
from ._tensors import Array, dense
from ._tiling import Tiling as Tiling
from ._tiling import TilingData, attribute_pairs, comma_list
from ._tiling import tiling_func as tiling_func
from .errors import InvalidInputError
from .hardware import HWConfig, hardware_handle
from .profile import Profile
from .remote import RpcSession, session_settings

Extent = int | Sequence[int] | None

_KERNEL_TYPES = {
    0: "vec",
    lib.GPNPU_UNIT_LANES: "vec",
    lib.GPNPU_UNIT_MAC: "cube",
    lib.GPNPU_UNIT_LANES | lib.GPNPU_UNIT_MAC: "mix",
}
_UNITS = {
    "vec": "no MAC instruction",
    "cube": "only the MACs",
    "mix": "both the MACs and the lanes",
}


class Parameter(NamedTuple):
    """`space` is "value", "global", "constant" or "local"."""

    name: str
    type_name: str
    space: str
    is_output: bool


def _open_module(path: StrPath, source: str | None, flags: Sequence[str]) -> Handle:
    if isinstance(flags, str):
        raise InvalidInputError(f"flags is one string, {flags!r}; give a list")
    flags = name_list(flags, "flags")
    words = [ffi.new("char[]", encode(flag)) for flag in flags]
    pointer = fetch(
        "gpnpu_module *", lib.gpnpu_module_open, encode(path), source, words, len(words), None
    )
    return Handle(pointer, lib.gpnpu_module_free)


def _plain(value: object, what: str) -> Array:
    """Structs are their bytes."""
    if isinstance(value, np.ndarray | np.void) and value.dtype.names and not value.dtype.hasobject:
        return np.frombuffer(value.tobytes(), np.uint8)
    return np.frombuffer(value, np.uint8) if isinstance(value, bytes) else dense(value, what)


class Kernel(Handle):
    """A kernel to call with numpy arrays and scalars. After a call, `perf` is its profile."""

    def __init__(self, module: Handle, name: str | None, hw_config: HWConfig | None) -> None:
        hardware_handle(hw_config)
        super().__init__(module.pointer, lambda _: None, module)
        self._name, self.hw_config = name, hw_config
        self.perf: Profile | None = None
        self.rpc_sess: RpcSession | None = None
        launch, found = self._launch(), ffi.new("gpnpu_parameter *")
        self.name = name or strings(lib.gpnpu_module_kernel, module)[0]
        self.kernel_type = _KERNEL_TYPES[fetch("unsigned", lib.gpnpu_launch_units, launch)]
        self.parameters: list[Parameter] = []
        while lib.gpnpu_launch_parameter(found, launch.pointer, len(self.parameters)):
            space = ("value", "global", "constant", "local")[found.space]
            names = decode(found.name), decode(found.type_name)
            self.parameters.append(Parameter(*names, space, bool(found.is_output)))

    def _launch(self, *needs: object) -> Handle:
        pointer = fetch(
            "gpnpu_launch *", lib.gpnpu_launch_create, self, self._name and encode(self._name)
        )
        return Handle(pointer, lib.gpnpu_launch_free, self, *needs)

    def _add(self, launch: Handle, index: int, value: object, parts: Parts) -> Array | None:
        parameter = self.parameters[index] if index < len(self.parameters) else None
        what = f"argument {index + 1} of {self.name}"
        if parameter and parameter.space == "local" and isinstance(value, int | np.integer):
            call(lib.gpnpu_launch_add_text, launch, f"local:{value}")
            return None
        if parameter and parameter.space != "value" and not isinstance(value, np.ndarray):
            wanted = "a number of bytes" if parameter.space == "local" else "a numpy array"
            raise InvalidInputError(
                f"{what} ({parameter.name}) is a {type(value).__name__}; expected {wanted}"
            )
        array = _plain(value, what)
        call(lib.gpnpu_launch_add, launch, parts.tensor(None, array))
        return array

    def __call__(
        self,
        *arguments: Any,
        global_size: Extent = None,
        local_size: Extent = None,
        global_offset: Extent = None,
        blockdim: int | None = None,
        tiling: StrPath | None = None,
        attr: Mapping[str, object] | None = None,
        **options: Any,
    ) -> None:
        """Runs the kernel, and updates in place the arrays that it writes.

        An OpenCL kernel takes `global_size`, by default a work-item for each element of its first
        output, and a number of bytes for a `local` pointer. A control-core kernel takes `blockdim`,
        which the data from `tiling_func` also gives, or a `tiling` library with its `attr`. The
        options are those of `gpnpu launch`, such as `check=True`.
        """
        parts = Parts()
        launch = self._launch(parts)
        if blockdim is None:
            blockdim = next((a.blockdim for a in arguments if isinstance(a, TilingData)), None)
        sizes = {
            "global": global_size,
            "local": local_size,
            "offset": global_offset,
            "blocks": blockdim,
        }
        settings = [(key, comma_list(value)) for key, value in sizes.items() if value is not None]
        settings += [("tiling", str(as_path(tiling).absolute()))] if tiling else []
        settings += [("attribute", f"{name}={value}") for name, value in attribute_pairs(attr)]
        for key, value in settings:
            call(lib.gpnpu_launch_set, launch, key, value)
        given = [self._add(launch, index, value, parts) for index, value in enumerate(arguments)]
        model = Model(fetch("gpnpu_model *", lib.gpnpu_launch_model, launch), launch)
        options = session_settings(self.rpc_sess) | options
        run = model.run(self.hw_config, None, **options)
        self.perf, results = Profile(run), run.outputs()
        for notice in run.notices():
            log.warning("%s", notice)
        triples = zip(self.parameters, arguments, given, strict=False)
        _update(
            {
                p.name: (target, results[p.name])
                for p, target, before in triples
                if p.name in results
                and before is not None
                and before.tobytes() != results[p.name].tobytes()
            }
        )

    def __repr__(self) -> str:
        return f"<Kernel {self.name}({', '.join(p.name for p in self.parameters)})>"


def _update(changes: Mapping[str, tuple[Array, Array]]) -> None:
    """Writes each result into its array, or none of them."""
    names = list(changes)
    for index, (name, (target, _)) in enumerate(changes.items()):
        if not target.flags.writeable:
            raise InvalidInputError(f"the kernel writes {name}, but that array is read-only")
        for other in names[:index]:
            if np.shares_memory(target, changes[other][0]):
                raise InvalidInputError(
                    f"the kernel writes {other} and {name}, which share memory; pass a copy"
                )
    for target, result in changes.values():
        dtype = target.dtype if target.dtype.names else target.dtype.newbyteorder("=")
        target[...] = result.ravel().view(dtype).reshape(target.shape)


def bind(
    source: str | StrPath,
    name: str | None = None,
    hw_config: HWConfig | None = None,
    *,
    flags: Sequence[str] = (),
) -> Kernel:
    """Builds a kernel from OpenCL C, from C that uses GPNPU_KERNEL, or from the file at a path.
    `name` chooses among several, and `flags` go to clang."""
    if not is_path(source):
        raise InvalidInputError(f"the source is a {type(source).__name__}; expected text or a path")
    if isinstance(source, str) and (
        "\n" in source or not source.endswith((".cl", ".c", ".s", ".S"))
    ):
        path = "source.c" if "GPNPU_KERNEL" in source else "source.cl"
        return Kernel(_open_module(path, source, flags), name, hw_config)
    return Kernel(_open_module(source, None, flags), name, hw_config)


def import_cl(
    path: StrPath, hw_config: HWConfig | None = None, *, flags: Sequence[str] = ()
) -> dict[str, Kernel]:
    """Adds each kernel of a file to the caller's global names, and gives them by name."""
    module = _open_module(path, None, flags)
    kernels = {
        name: Kernel(module, name, hw_config) for name in strings(lib.gpnpu_module_kernel, module)
    }
    if not kernels:
        raise InvalidInputError(f"{os.fspath(path)} has no kernel; mark a function with __kernel")
    inspect.stack(0)[1].frame.f_globals.update(kernels)
    return kernels


def get_kernel_from_binary(
    path: StrPath,
    kernel_type: str | None = None,
    *,
    name: str | None = None,
    hw_config: HWConfig | None = None,
) -> Kernel:
    """A kernel of an object file or an executable. `kernel_type` is checked against its code: "vec"
    has no MAC instruction, "cube" has those and no lane arithmetic, and "mix" has both."""
    if kernel_type not in (None, *_UNITS):
        raise InvalidInputError(f"kernel_type is {kernel_type!r}; expected 'vec', 'cube' or 'mix'")
    kernel = Kernel(_open_module(path, None, ()), name, hw_config)
    if kernel_type not in (None, kernel.kernel_type):
        raise InvalidInputError(
            f"kernel_type is {kernel_type!r}, but {kernel.name} uses {_UNITS[kernel.kernel_type]}; "
            f"it is {kernel.kernel_type!r}"
        )
    return kernel
