"""Calling the tiling function of a kernel's host library."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._native import StrPath, call, encode, ffi, lib, setting
from ._parts import Parts
from ._tensors import Array, address, dense, type_code
from .errors import InvalidInputError
from .hardware import HWConfig, hardware_handle


class TilingData(np.ndarray[Any, Any]):
    """Tiling bytes that give a kernel the block count that they were planned for."""

    blockdim: int | None

    def __array_finalize__(self, source: object) -> None:
        self.blockdim = getattr(source, "blockdim", None)


class Tiling(NamedTuple):
    """What a tiling function chose. `tiling_data` is bytes, as uint8."""

    blockdim: int
    workspace_size: int
    tiling_data: Array


def comma_list(value: object) -> str:
    return ",".join(map(setting, np.ravel(np.array(value, object))))


def attribute_pairs(attr: Any) -> list[tuple[str, str]]:
    """From a dict, or a list of {"name", "value"}."""
    try:
        pairs = (
            attr.items()
            if isinstance(attr, Mapping)
            else [(a["name"], a["value"]) for a in attr or ()]
        )
    except (KeyError, TypeError):
        raise InvalidInputError(f"attr is {attr!r}; expected a dict of values by name") from None
    return [(name, comma_list(value)) for name, value in pairs]


class _Request(Parts):
    """Those of a gpnpu_tiling_request."""

    def described(self, what: str, value: object, info: Any) -> object:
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
        data = ffi.NULL if array is None else address(array)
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
            self.described(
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
    if soc_version:
        hw_config = (hw_config or HWConfig()).replace(product=soc_version, array_size=None)
    parts, request = _Request(), ffi.new("gpnpu_tiling_request *")
    request.version, request.op_type = lib.GPNPU_TILING_VERSION, parts.string(op_type)
    request.inputs = given = parts.tensors("input", inputs, inputs_info)
    request.outputs = made = parts.tensors("output", outputs, outputs_info)
    pairs = [(parts.string(name), parts.string(value)) for name, value in attribute_pairs(attr)]
    request.attributes = parts.new("gpnpu_attribute[]", pairs)
    request.input_count, request.output_count = len(given), len(made)
    request.attribute_count = len(pairs)
    result = ffi.new("gpnpu_tiling_result *")
    call(lib.gpnpu_tiling_call, result, encode(lib_path), request, hardware_handle(hw_config))
    data = np.frombuffer(ffi.buffer(result.data, result.data_bytes), np.uint8).copy()
    planned = data.view(TilingData)
    planned.blockdim = result.block_count
    return Tiling(result.block_count, result.workspace_bytes, planned)
