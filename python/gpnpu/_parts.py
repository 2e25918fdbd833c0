"""Python's values as the parts of the library's structs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ._native import encode, ffi, lib
from ._tensors import address, dense, type_code
from .errors import InvalidInputError

Attribute = tuple[str, str, list[Any]]  # its name, the end of its kind's name, and its items

_KINDS = {"b": "INT", "i": "INT", "u": "INT", "f": "FLOAT", "U": "TEXT"}


def _attribute(name: str, value: object) -> Attribute:
    if isinstance(value, np.ndarray):
        return name, "TENSOR", [dense(value, name).copy()]
    try:
        array = np.asarray(value)
    except ValueError:  # lists of unequal lengths
        array = np.asarray(value, object)
    if array.ndim > 1 or array.dtype.kind not in _KINDS:
        raise InvalidInputError(
            f"the attribute {name} is {value!r}; expected a number, string, flat list or array"
        )
    kind = _KINDS[array.dtype.kind] if array.size else "INT"
    return name, kind + "S" * array.ndim, array.ravel().tolist()


def checked_attributes(given: Mapping[str, object]) -> list[Attribute]:
    """Copies, in which an array is a tensor and None is left out."""
    return [_attribute(name, value) for name, value in given.items() if value is not None]


class Parts:
    """Makes them, and keeps their memory for as long as it is itself kept."""

    def __init__(self) -> None:
        self._kept: list[object] = []

    def new(self, ctype: str, value: object) -> Any:
        try:
            self._kept.append(ffi.new(ctype, value))
        except OverflowError:
            raise InvalidInputError(f"{value} does not fit 64 bits") from None
        return self._kept[-1]

    def string(self, text: object) -> Any:
        return self.new("char[]", encode(text))

    def counted(self, ctype: str, items: Iterable[object]) -> tuple[Any, int]:
        array = self.new(f"{ctype}[]", list(items))
        return array, len(array)

    def strings(self, texts: Iterable[object]) -> tuple[Any, int]:
        return self.counted("char *", map(self.string, texts))

    def port(self, name: str | None, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        """A `gpnpu_tensor *` without data."""
        fields = type_code(dtype, name or "an input"), len(shape), self.new("int64_t[]", shape)
        return self.new(
            "gpnpu_tensor *", (ffi.NULL if name is None else self.string(name), *fields)
        )

    def tensor(self, name: str | None, value: object) -> Any:
        array = dense(value, f"the input {name!r}" if name else "an input")
        self._kept.append(array)
        tensor = self.port(name, array.shape, array.dtype)
        tensor.data = address(array)
        return tensor

    def _attribute(self, name: str, kind: str, items: list[Any]) -> object:
        if kind == "TENSOR":
            values = self.tensor(None, *items)
        elif kind.startswith("TEXT"):
            values = self.string(*items) if kind == "TEXT" else self.strings(items)[0]
        else:
            values = self.new("int64_t[]" if kind.startswith("INT") else "float[]", items)
        return self.string(name), getattr(lib, f"GPNPU_ATTRIBUTE_{kind}"), values, len(items)

    def attributes(self, given: Iterable[Attribute]) -> tuple[Any, int]:
        return self.counted("gpnpu_operator_attribute", (self._attribute(*a) for a in given))
