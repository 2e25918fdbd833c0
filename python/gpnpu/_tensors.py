"""numpy arrays as the library's tensors, and back."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._native import Handle, decode, ffi, lib
from .errors import InvalidInputError

Array = NDArray[Any]

_NAMES: dict[int, str] = {
    code: name.removeprefix("GPNPU_").lower()
    for code, name in ffi.typeof("gpnpu_dtype").elements.items()
}
_CODES = {name: code for code, name in _NAMES.items()}


class TensorInfo(NamedTuple):
    """An input or output. numpy has no bfloat16, so that is given and taken as float32."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def type_code(dtype: np.dtype[Any], what: str) -> int:
    """The `gpnpu_dtype`, which is also ONNX's number."""
    if (code := _CODES.get(dtype.name)) is None:
        raise InvalidInputError(f"{what} has type {dtype}; expected one of {', '.join(_CODES)}")
    return code


def dense(value: object, what: str) -> Array:
    """The value as an aligned, row-major array in the host's byte order, copied only if need be."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as cause:
        raise InvalidInputError(f"{what} is not an array: {cause}") from None
    type_code(array.dtype, what)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def address(array: Array) -> Any:
    return ffi.cast("void *", array.ctypes.data)


def describe(tensor: Any) -> TensorInfo:
    dtype = np.dtype("float32" if tensor.type == lib.GPNPU_BFLOAT16 else _NAMES[tensor.type])
    name = decode(tensor.name) if tensor.name else ""
    return TensorInfo(name, tuple(tensor.dims[i] for i in range(tensor.rank)), dtype)


def to_array(tensor: Any) -> Array:
    """A copy of a tensor's data."""
    _, shape, dtype = describe(tensor)
    brain = tensor.type == lib.GPNPU_BFLOAT16
    array = np.empty(shape, np.uint16 if brain else dtype)
    if array.size:
        ffi.memmove(address(array), tensor.data, array.nbytes)
    return np.asarray(array.astype(np.uint32) << 16).view(np.float32) if brain else array


def each_tensor(getter: Callable[..., int], handle: Handle) -> Iterator[Any]:
    """What a function such as gpnpu_run_output gives. Each lasts until the next."""
    tensor, pointer = ffi.new("gpnpu_tensor *"), handle.pointer
    for index in itertools.count():
        if not getter(tensor, pointer, index):
            return
        yield tensor


def arrays(getter: Callable[..., int], handle: Handle) -> dict[str, Array]:
    return {describe(tensor).name: to_array(tensor) for tensor in each_tensor(getter, handle)}
