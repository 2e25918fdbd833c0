"""Tensors, the operators between them, and their description for the library."""

import itertools
import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._core import Model
from ._native import fetch, ffi, lib
from ._parts import Attribute, Parts, checked_attributes
from ._tensors import Array, dense, type_code
from .errors import InvalidInputError, UnsupportedError, checked_name

OPSET = 20

# The results that nothing has used yet, within `with Graph():`.
loose_ends: ContextVar[dict["Tensor", None] | None] = ContextVar("loose_ends", default=None)
_serials = itertools.count()


def as_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    try:
        return np.dtype(dtype)
    except TypeError:
        raise InvalidInputError(f"{dtype!r} is not a type; expected one such as 'int8'") from None


def _own_copy(value: object, dtype: DTypeLike | None) -> Array:
    array = dense(value, "a tensor")
    if dtype is None:
        dtype = np.float32 if array.dtype == np.float64 else array.dtype
    copy = array.astype(as_dtype(dtype))
    if copy.dtype.kind in "iu" and array.dtype.kind in "iu" and np.any(copy != array):
        raise InvalidInputError(f"{array.min()} to {array.max()} does not fit {copy.dtype}")
    copy.flags.writeable = False
    return copy


class Tensor:
    """An input of a graph, or an operator's result.

    `Tensor(array)` is an input whose value is used when a run gives none, and to find int8 ranges.
    `Tensor(shape=...)` is one without a value. With `scale` it is quantized: it stands for
    `(value - zero_point) * scale`, by `axis` if the scale is a vector. float64 becomes float32.
    """

    __array_ufunc__ = None  # so that `array + tensor` comes here

    def __init__(
        self,
        value: ArrayLike | None = None,
        name: str | None = None,
        *,
        shape: Sequence[int] | None = None,
        dtype: DTypeLike | None = None,
        scale: ArrayLike | None = None,
        zero_point: ArrayLike = 0,
        axis: int = 0,
        constant: bool = False,
    ) -> None:
        if (value is None) == (shape is None) or (constant and value is None):
            raise InvalidInputError("a Tensor takes either a value or, unless constant, a shape")
        try:
            self.value = None if value is None else _own_copy(value, dtype)
            sizes = self.value.shape if self.value is not None else shape or ()
            self.shape = tuple(map(operator.index, sizes))
            self.dtype = (
                self.value.dtype if self.value is not None else np.dtype(dtype or "float32")
            )
        except TypeError as cause:
            raise InvalidInputError(f"a Tensor's shape or dtype is wrong: {cause}") from None
        type_code(self.dtype, "a tensor")
        if min(self.shape, default=0) < 0:
            raise InvalidInputError(f"the shape {self.shape} has a negative size; give every size")
        self.name, self.is_constant = name, constant
        self.scale: Array | None = None
        self.zero_point: Array | None = None
        self.axis = axis
        if scale is not None:
            self.scale, self.zero_point = quantization(scale, zero_point, self.dtype)
        elif np.any(zero_point):
            raise InvalidInputError("a Tensor with a zero_point needs a scale")
        self._node: Node | None = None
        self._serial = next(_serials)

    def __repr__(self) -> str:
        name = "" if self.name is None else f"{self.name!r}, "
        scale = "" if self.scale is None else f", scale={self.scale}"
        return f"Tensor({name}shape={self.shape}, dtype={self.dtype}{scale})"

    def __add__(self, other: "Operand") -> "Tensor":
        return compute("Add", self, other)

    def __radd__(self, other: "Operand") -> "Tensor":
        return compute("Add", other, self)

    def __sub__(self, other: "Operand") -> "Tensor":
        return compute("Sub", self, other)

    def __rsub__(self, other: "Operand") -> "Tensor":
        return compute("Sub", other, self)

    def __mul__(self, other: "Operand") -> "Tensor":
        return compute("Mul", self, other)

    def __rmul__(self, other: "Operand") -> "Tensor":
        return compute("Mul", other, self)

    def __truediv__(self, other: "Operand") -> "Tensor":
        return compute("Div", self, other)

    def __rtruediv__(self, other: "Operand") -> "Tensor":
        return compute("Div", other, self)

    def __matmul__(self, other: "Operand") -> "Tensor":
        return compute("MatMul", self, other)

    def __rmatmul__(self, other: "Operand") -> "Tensor":
        return compute("MatMul", other, self)

    def __neg__(self) -> "Tensor":
        return compute("Neg", self)


Operand = Tensor | ArrayLike


def quantization(
    scale: ArrayLike, zero_point: ArrayLike, dtype: np.dtype[Any]
) -> tuple[Array, Array]:
    scales, zeros = _own_copy(scale, np.float32), dense(zero_point, "the zero point")
    if dtype.kind not in "iu":
        raise InvalidInputError(f"a quantized tensor has type {dtype}; expected int8 or uint8")
    if not np.all(np.isfinite(scales) & (scales > 0)):
        raise InvalidInputError(f"the scale is {scales}; expected positive numbers")
    if zeros.shape not in ((), scales.shape) or np.any(zeros != zeros.astype(dtype)):
        raise InvalidInputError(f"the zero point is {zeros}; expected one {dtype} for each scale")
    return scales, np.broadcast_to(zeros, scales.shape).astype(dtype)


@dataclass(eq=False)
class Node:
    op_type: str
    attributes: list[Attribute]
    inputs: Sequence[Tensor | None]
    name: str | None
    outputs: list[Tensor] = field(default_factory=list)


class Description:
    """A `gpnpu_graph`. Each node comes with the names of its results."""

    def __init__(
        self,
        name: str,
        names: Mapping[Tensor, str],
        given: Sequence[Tensor],
        nodes: Sequence[tuple[Node, str, list[str]]],
        outputs: Sequence[Tensor | str],
    ) -> None:
        self._parts = parts = Parts()
        self.inputs = {names[t]: t for t in given if not t.is_constant}

        def port(t: Tensor | str) -> Any:
            if isinstance(t, str):
                return (parts.string(t),)
            return parts.port(names[t], t.shape, t.dtype)[0]

        rows = (
            (
                parts.string(node.op_type),
                *parts.strings(names[t] if t else "" for t in node.inputs),
                *parts.strings(results),
                *parts.attributes(node.attributes),
                parts.string(node.name or label),
            )
            for node, label, results in nodes
        )
        tensors = (parts.tensor(names[t], t.value)[0] if t.is_constant else port(t) for t in given)
        lists = *parts.counted("gpnpu_tensor", tensors), *parts.counted("gpnpu_node", rows)
        ends = parts.counted("gpnpu_tensor", map(port, outputs))
        self._pointer = ffi.new("gpnpu_graph *", (parts.string(name), OPSET, *lists, *ends))

    def model(self) -> Model:
        return Model(fetch("gpnpu_model *", lib.gpnpu_model_of_graph, self._pointer), self._parts)

    def onnx(self) -> Any:
        """A buffer of the file's bytes."""
        size = ffi.new("size_t *")
        data = fetch("char *", lib.gpnpu_graph_to_onnx, size, self._pointer)
        return ffi.buffer(ffi.gc(data, lib.gpnpu_text_free), size[0])


def as_tensor(operand: Operand, dtype: DTypeLike | None = None) -> Tensor:
    """Anything but a Tensor is a constant."""
    return operand if isinstance(operand, Tensor) else Tensor(operand, dtype=dtype, constant=True)


def _infer(node: Node, output_count: int) -> list[dict[str, Any]]:
    """Has the compiler check the node alone, and describe its results."""
    names = {t: f"input_{i}" for i, t in enumerate(node.inputs) if t}
    results = [f"output_{i}" for i in range(output_count)]
    alone = Description(node.op_type, names, [*names], [(node, node.op_type, results)], results)
    (found,) = alone.model().nodes()
    if found["reason"]:
        operands = ", ".join(f"{t.dtype}{list(t.shape)}" for t in node.inputs if t)
        raise InvalidInputError(f"{node.op_type}({operands}): {found['reason']}")
    if any(output["type"] == "bfloat16" for output in found["outputs"]):
        raise UnsupportedError(f"{node.op_type} gives bfloat16, which numpy lacks; use float16")
    return list(found["outputs"])


def apply(
    op_type: str,
    inputs: Sequence[Operand | None],
    attributes: Mapping[str, object],
    output_count: int = 1,
    name: str | None = None,
) -> list[Tensor]:
    """An ONNX operator on the operands as they are."""
    checked_name(op_type, "the operator's type")
    checked_name(name or "", "the operator's name")
    operands = [None if operand is None else as_tensor(operand) for operand in inputs]
    while operands and operands[-1] is None:
        operands.pop()
    node = Node(op_type, checked_attributes(dict(sorted(attributes.items()))), operands, name)
    for found in _infer(node, output_count):
        node.outputs.append(Tensor(shape=found["shape"], dtype=found["type"]))
        node.outputs[-1]._node = node
    if (ends := loose_ends.get()) is not None:
        for operand in filter(None, operands):
            ends.pop(operand, None)
        ends.update(dict.fromkeys(node.outputs))
    return node.outputs


def real(x: Tensor) -> Tensor:
    """What a tensor stands for: itself, unless it is quantized."""
    if x.scale is None:
        return x
    axis = x.axis if x.scale.ndim else None
    return apply("DequantizeLinear", [x, x.scale, x.zero_point], {"axis": axis})[0]


def compute(op_type: str, *inputs: Operand | None, **attributes: object) -> Tensor:
    """An operator on real values. Python numbers and floats take the type of the first Tensor."""
    operands = [real(x) if isinstance(x, Tensor) else x for x in inputs]
    like = next((x.dtype for x in operands if isinstance(x, Tensor)), np.dtype("float32"))

    def constant(x: Operand) -> Tensor:
        is_float = not isinstance(x, Tensor) and dense(x, "an operand").dtype.kind == "f"
        return as_tensor(x, like if type(x) is int or (is_float and like.kind == "f") else None)

    return apply(op_type, [None if x is None else constant(x) for x in operands], attributes)[0]


def reachable(outputs: Sequence[Tensor]) -> list[Tensor]:
    """All that the outputs depend on, in the order in which they were made."""
    found, pending = set(), list(outputs)
    while pending:
        tensor = pending.pop()
        if tensor not in found:
            found.add(tensor)
            if tensor._node:
                pending += [*filter(None, tensor._node.inputs), *tensor._node.outputs]
    return sorted(found, key=lambda tensor: tensor._serial)


def _names(tensors: Sequence[Tensor], outputs: Sequence[Tensor]) -> dict[Tensor, str]:
    """They depend on the graph alone, so that equal graphs have equal bytes."""
    taken = Counter(checked_name(t.name, "a Tensor's name") for t in tensors if t.name)
    if repeated := [name for name, count in taken.items() if count > 1]:
        raise InvalidInputError(f"two tensors are named {repeated[0]!r}; rename one")
    stems = ("input", "output", "constant", "tensor")
    fresh = {stem: map(f"{stem}_{{}}".format, itertools.count()) for stem in stems}
    names: dict[Tensor, str] = {}
    for t in dict.fromkeys([*outputs, *tensors]):
        stem = "output" if t in outputs else "tensor"
        stem = stem if t._node else "constant" if t.is_constant else "input"
        names[t] = t.name or next(name for name in fresh[stem] if name not in taken)
    return names


def describe_graph(name: str, outputs: Sequence[Tensor]) -> Description:
    tensors = reachable(outputs)
    names = _names(tensors, outputs)
    nodes = [
        (node, f"{node.op_type}_{index}", [names[t] for t in node.outputs])
        for index, node in enumerate(dict.fromkeys(t._node for t in tensors if t._node))
    ]
    return Description(name, names, [t for t in tensors if not t._node], nodes, outputs)
