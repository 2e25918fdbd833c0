"""Kernels in OpenCL C or C as Python callables, and their tiling functions."""

import inspect
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._core import Model, Program, is_path, name_list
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
    setting,
    strings,
)
from ._tensors import Array, dense, to_tensor, type_code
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


def _as_list(value: object) -> str:
    return ",".join(map(setting, np.ravel(np.array(value, object))))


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

    def _add(self, launch: Handle, index: int, value: object, kept: list[object]) -> Array | None:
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
        tensor, needs = to_tensor(None, array)
        kept.append(needs)
        call(lib.gpnpu_launch_add, launch, tensor)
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

        An OpenCL kernel takes `global_size`, and a number of bytes for a `local` pointer. A
        control-core kernel takes `blockdim`, or a `tiling` library with its `attr`. The options are
        those of `gpnpu launch`, such as `check=True`.
        """
        kept: list[object] = []
        launch = self._launch(kept)
        sizes = {
            "global": global_size,
            "local": local_size,
            "offset": global_offset,
            "blocks": blockdim,
        }
        settings = [(key, _as_list(value)) for key, value in sizes.items() if value is not None]
        settings += [("tiling", str(as_path(tiling).absolute()))] if tiling else []
        settings += [("attribute", f"{name}={value}") for name, value in _attributes(attr)]
        for key, value in settings:
            call(lib.gpnpu_launch_set, launch, key, value)
        given = [self._add(launch, index, value, kept) for index, value in enumerate(arguments)]
        model = Model(fetch("gpnpu_model *", lib.gpnpu_launch_model, launch), launch)
        options = session_settings(self.rpc_sess) | options
        run = Program(model, self.hw_config, None, **options).run(**options)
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


class Tiling(NamedTuple):
    """What a tiling function chose. `tiling_data` is bytes, as uint8."""

    blockdim: int
    workspace_size: int
    tiling_data: Array


def _attributes(attr: Any) -> list[tuple[str, str]]:
    """From a dict, or a list of {"name", "value"}."""
    try:
        pairs = (
            attr.items()
            if isinstance(attr, Mapping)
            else [(a["name"], a["value"]) for a in attr or ()]
        )
    except (KeyError, TypeError):
        raise InvalidInputError(f"attr is {attr!r}; expected a dict of values by name") from None
    return [(name, _as_list(value)) for name, value in pairs]


class _Request:
    """Builds the parts of a gpnpu_tiling_request, and keeps their memory."""

    def __init__(self) -> None:
        self._kept: list[object] = []

    def new(self, ctype: str, value: object) -> Any:
        self._kept.append(ffi.new(ctype, value))
        return self._kept[-1]

    def string(self, text: object) -> Any:
        return self.new("char[]", encode(text))

    def tensor(self, what: str, value: object, info: Any) -> object:
        array = None if value is None else dense(value, what)
        try:
            shape = tuple(
                map(int, info["shape"] if array is None else info.get("shape", array.shape))
            )
            dtype = np.dtype(info["dtype"] if array is None else info.get("dtype", array.dtype))
            dims = self.new("int64_t[]", shape)
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            raise InvalidInputError(
                f"{what} has the info {info!r}; expected {{shape, dtype, format}}, or an array"
            ) from None
        if min(shape, default=0) < 0:
            raise InvalidInputError(f"{what} has the shape {shape}; give every size")
        if array is not None and (shape, dtype) != (array.shape, array.dtype):
            raise InvalidInputError(
                f"{what} is {array.dtype}{list(array.shape)}, but its info says "
                f"{dtype}{list(shape)}"
            )
        self._kept.append(array)
        data = ffi.NULL if array is None else ffi.cast("void *", array.ctypes.data)
        tensor = self.string(what), type_code(dtype, what), len(shape), dims, data
        return tensor, self.string(info.get("format", "ND"))

    def tensors(self, kind: str, values: Sequence[Any] | None, infos: Sequence[Any] | None) -> Any:
        if not all(isinstance(given, list | tuple | None) for given in (values, infos)):
            raise InvalidInputError(f"{kind}s and {kind}s_info must be lists")
        if values and infos and len(values) != len(infos):
            raise InvalidInputError(
                f"there are {len(values)} {kind}s, but {len(infos)} in {kind}s_info"
            )
        items = [
            self.tensor(
                f"{kind}_{i}", values[i] if values else None, (infos[i] if infos else None) or {}
            )
            for i in range(len(values or infos or ()))
        ]
        return self.new("gpnpu_tiling_tensor[]", items)


def tiling_func(
    op_type: str,
    lib_path: StrPath,
    inputs: Sequence[Any] | None = None,
    outputs: Sequence[Any] | None = None,
    inputs_info: Sequence[Mapping[str, Any] | None] | None = None,
    outputs_info: Sequence[Mapping[str, Any] | None] | None = None,
    attr: Mapping[str, object] | Sequence[Mapping[str, object]] | None = None,
    soc_version: str | None = None,
    hw_config: HWConfig | None = None,
) -> Tiling:
    """Calls the host library's `gpnpu_tiling` for these tensors. Each is an array, an info
    `{shape, dtype, format}`, or both. `soc_version` is a product's name, and sets the array of
    `hw_config`."""
    hardware_handle(hw_config)
    if soc_version is not None:
        hw_config = (hw_config or HWConfig()).replace(product=soc_version, array_size=None)
    parts, request = _Request(), ffi.new("gpnpu_tiling_request *")
    request.version, request.op_type = lib.GPNPU_TILING_VERSION, parts.string(op_type)
    request.inputs = given = parts.tensors("input", inputs, inputs_info)
    request.outputs = made = parts.tensors("output", outputs, outputs_info)
    pairs = [(parts.string(name), parts.string(value)) for name, value in _attributes(attr)]
    request.attributes = parts.new("gpnpu_attribute[]", pairs)
    request.input_count, request.output_count, request.attribute_count = (
        len(given),
        len(made),
        len(pairs),
    )
    result = ffi.new("gpnpu_tiling_result *")
    call(lib.gpnpu_tiling_call, result, encode(lib_path), request, hardware_handle(hw_config))
    data = np.frombuffer(ffi.buffer(result.data, result.data_bytes), np.uint8).copy()
    return Tiling(result.block_count, result.workspace_bytes, data)
