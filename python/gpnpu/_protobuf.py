"""Writes ONNX messages, so that building a graph needs no other package.

The numbers are the fields' in onnx.proto.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ._native import encode
from ._tensors import Array, dense, type_code
from .errors import InvalidInputError

IR_VERSION, OPSET = 9, 20
_FLOAT, _INT, _STRING, _TENSOR, _FLOATS, _INTS, _STRINGS = 1, 2, 3, 4, 6, 7, 8
_ATTRIBUTE_FIELDS = {_FLOAT: 2, _INT: 3, _STRING: 4, _TENSOR: 5, _FLOATS: 7, _INTS: 8, _STRINGS: 9}


def _varint(value: int) -> bytes:
    if not -(1 << 63) <= value < 1 << 63:
        raise InvalidInputError(f"{value} does not fit 64 bits")
    value &= (1 << 64) - 1
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def _field(number: int, value: int | float | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", np.float32(value))
    data = encode(value) if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _repeated(number: int, values: Iterable[int | float | str | bytes]) -> bytes:
    return b"".join(_field(number, value) for value in values)


def tensor(name: str, array: Array) -> bytes:
    kind = type_code(array.dtype, name)
    return (
        _repeated(1, array.shape) + _field(2, kind) + _field(8, name) + _field(9, array.tobytes())
    )


def port(name: str, shape: Sequence[int], dtype: np.dtype[Any]) -> bytes:
    dims = _repeated(1, (_field(1, size) for size in shape))
    return _field(1, name) + _field(
        2, _field(1, _field(1, type_code(dtype, name)) + _field(2, dims))
    )


def untyped_port(name: str) -> bytes:
    return _field(1, name)


def _attribute(name: str, value: object) -> bytes:
    if isinstance(value, np.ndarray):
        kind, items = _TENSOR, [tensor("", dense(value, name))]
    else:
        try:
            array = np.asarray(value)
        except ValueError:  # lists of unequal lengths
            array = np.asarray(value, object)
        kinds = {"b": _INT, "i": _INT, "u": _INT, "f": _FLOAT, "U": _STRING}
        if array.ndim > 1 or array.dtype.kind not in kinds:
            raise InvalidInputError(
                f"the attribute {name} is {value!r}; expected a number, string, list or array"
            )
        kind, items = kinds[array.dtype.kind] if array.size else _INT, array.ravel().tolist()
        kind += (_INTS - _INT) * array.ndim
    return _field(1, name) + _repeated(_ATTRIBUTE_FIELDS[kind], items) + _field(20, kind)


def operator(op_type: str, attributes: Mapping[str, object]) -> bytes:
    """The part of a node that holds no names. A type may start with a domain and a dot."""
    domain, _, name = op_type.rpartition(".")
    given = (
        _attribute(key, value) for key, value in sorted(attributes.items()) if value is not None
    )
    return _field(4, name) + _repeated(5, given) + _field(7, domain)


def node(name: str, body: bytes, inputs: Iterable[str], outputs: Iterable[str]) -> bytes:
    return _repeated(1, inputs) + _repeated(2, outputs) + _field(3, name) + body


def model(
    name: str,
    nodes: Iterable[bytes],
    constants: Iterable[bytes],
    inputs: Iterable[bytes],
    outputs: Iterable[bytes],
    domains: Iterable[str],
) -> bytes:
    graph = _repeated(1, nodes) + _field(2, name) + _repeated(5, constants)
    graph += _repeated(11, inputs) + _repeated(12, outputs)
    opsets = (
        _field(1, domain) + _field(2, 1 if domain else OPSET) for domain in sorted({"", *domains})
    )
    return _field(1, IR_VERSION) + _field(2, "gpnpu") + _field(7, graph) + _repeated(8, opsets)
