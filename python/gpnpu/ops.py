"""Operators on `Tensor`s, each with the meaning of the ONNX operator that it names.

An operand that is not a Tensor is a constant. A quantized operand stands for its real values, and a
convolution or matrix product of two of them runs in integers. Images are [N, C, H, W]. Shapes and
types are checked as each operator is built.
"""

from collections.abc import Callable, Sequence
from operator import index
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._expression import Operand, apply, as_dtype, as_tensor, compute, quantization, real
from ._expression import Tensor as Tensor
from ._log import DisableLogger as DisableLogger
from ._tensors import Array, type_code
from .errors import InvalidInputError, checked_name, wrong_type
from .graph import Graph as Graph
from .graph import cache_info as cache_info
from .graph import clear_cache as clear_cache
from .graph import interpret
from .graph import run_graph as run_graph
from .graph import run_node as run_node

T = TypeVar("T")
Sizes = int | Sequence[int]


def _converted(convert: Callable[[Any], T], value: object, what: str, expected: str) -> T:
    try:
        return convert(value)
    except (TypeError, ValueError):
        raise wrong_type(what, value, expected) from None


def _number(value: float, what: str) -> float:
    return _converted(float, value, what, "a number")


def _sizes(sizes: object) -> Array:
    return _converted(np.atleast_1d, sizes, "a size or axis", "a whole number, or a list of them")


def _each(sizes: Sizes, count: int) -> list[int]:
    """One size for all, or a list. Padding before each axis also stands for that after it."""
    values = _sizes(sizes).tolist()
    return list(values * (count // len(values)) if values and count % len(values) == 0 else values)


def _indices(sizes: Sizes | None) -> ArrayLike | None:
    if sizes is None:
        return None
    array = _sizes(sizes)
    if array.size and array.dtype.kind not in "iu":
        raise InvalidInputError(f"the sizes or axes are {sizes!r}; expected whole numbers")
    return array.astype(np.int64)


def _window(x: Operand, stride: Sizes, padding: Sizes) -> dict[str, list[int]]:
    axes = len(as_tensor(x).shape) - 2
    return {"strides": _each(stride, axes), "pads": _each(padding, 2 * axes)}


def operator(
    op_type: str,
    *inputs: Operand | None,
    outputs: int = 1,
    name: str | None = None,
    **attributes: object,
) -> Tensor | list[Tensor]:
    """Any supported ONNX operator of opset 20, on the operands as they are stored. With several
    `outputs` it gives a list. A type may have a domain: "com.microsoft.QGemm"."""
    count = _converted(index, outputs, "outputs", "a whole number")
    results = apply(op_type, inputs, attributes, count, name)
    return results[0] if outputs == 1 else list(results)


def constant(value: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor whose value is compiled into the program."""
    return Tensor(value, dtype=dtype, constant=True)


def _automatic(
    x: Tensor, dtype: np.dtype[np.generic], axis: int | None
) -> tuple[ArrayLike, ArrayLike]:
    value, limits = interpret(x).astype(np.float64), np.iinfo(dtype.name)
    if axis is not None and not -value.ndim <= axis < value.ndim:
        raise InvalidInputError(f"axis is {axis}, but the tensor has the shape {x.shape}")
    others = None if axis is None else tuple(np.delete(range(value.ndim), axis))
    low, high = value.min(others, initial=0), value.max(others, initial=0)
    if x.is_constant and limits.min < 0:
        step = np.maximum(-low, high) / limits.max
        return np.where(step == 0, 1, step), 0
    step = np.where(high == low, 1, (high - low) / (limits.max - limits.min))
    return step, np.rint(limits.min - low / step)


def quantize(
    x: Operand,
    scale: ArrayLike | None = None,
    zero_point: ArrayLike = 0,
    dtype: DTypeLike = "int8",
    axis: int | None = None,
) -> Tensor:
    """QuantizeLinear, with one scale or one for each index of `axis`. Without a scale, both it and
    the zero point come from the tensor's range for the inputs' own values; for a constant of a
    signed type the range is symmetric."""
    source, kind = real(as_tensor(x)), as_dtype(dtype)
    axis = None if axis is None else _converted(index, axis, "axis", "a whole number")
    if scale is None and kind.kind in "iu":
        scale, zero_point = _automatic(source, kind, axis)
    scales, zeros = quantization(1 if scale is None else scale, zero_point, kind)
    if scales.ndim and axis is None:
        raise InvalidInputError(f"there are {scales.size} scales; give the axis that they are for")
    if source.is_constant:
        with Graph():
            (codes,) = apply("QuantizeLinear", [source, scales, zeros], {"axis": axis})
        result = constant(interpret(codes))
    else:
        (result,) = apply("QuantizeLinear", [source, scales, zeros], {"axis": axis})
    result.scale, result.zero_point, result.axis = scales, zeros, axis or 0
    return result


def dequantize(x: Tensor) -> Tensor:
    """DequantizeLinear: the real values of a quantized tensor, as float32."""
    if not isinstance(x, Tensor) or x.scale is None:
        raise InvalidInputError("dequantize takes a Tensor that has a scale")
    return real(x)


def cast(x: Operand, dtype: DTypeLike) -> Tensor:
    """Cast: the values in another type."""
    return compute("Cast", x, to=type_code(as_dtype(dtype), "the result"))


def conv(
    x: Operand,
    weights: Operand,
    bias: Operand | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Conv, over 1 to 3 axes. The weights are [out channels, in channels / groups, kernel...]."""
    window = _window(x, stride, padding)
    dilations = _each(dilation, len(window["strides"]))
    return compute("Conv", x, weights, bias, group=groups, dilations=dilations, **window)


def conv_transpose(
    x: Operand,
    weights: Operand,
    bias: Operand | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    groups: int = 1,
) -> Tensor:
    """ConvTranspose. The weights are [in channels, out channels / groups, kernel...]."""
    return compute("ConvTranspose", x, weights, bias, group=groups, **_window(x, stride, padding))


def matmul(a: Operand, b: Operand) -> Tensor:
    """MatMul: `a @ b`, as numpy has it."""
    return compute("MatMul", a, b)


def linear(x: Operand, weights: Operand, bias: Operand | None = None) -> Tensor:
    """Gemm: `x @ weights.T + bias`, for a matrix x and weights of [outputs, inputs]."""
    return compute("Gemm", x, weights, bias, transB=1)


def _pool(op_type: str, x: Operand, kernel: Sizes, stride: Sizes | None, padding: Sizes) -> Tensor:
    window = _window(x, kernel if stride is None else stride, padding)
    return compute(op_type, x, kernel_shape=_each(kernel, len(window["strides"])), **window)


def max_pool(x: Operand, kernel: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> Tensor:
    """MaxPool. The stride is by default the kernel's size."""
    return _pool("MaxPool", x, kernel, stride, padding)


def avg_pool(x: Operand, kernel: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> Tensor:
    """AveragePool, which does not count padding. The stride is by default the kernel's size."""
    return _pool("AveragePool", x, kernel, stride, padding)


def global_avg_pool(x: Operand) -> Tensor:
    """GlobalAveragePool: the mean of each channel, with the other axes kept at size 1."""
    return compute("GlobalAveragePool", x)


_LAYOUTS = {"HW": 2, "CHW": 3, "HWC": 3, "NCHW": 4, "NHWC": 4}
_MOST_COLOURS = 4


def _has_channels_last(shape: Sequence[int], layout: str | None) -> bool:
    if layout is not None:
        if _LAYOUTS.get(name := checked_name(layout, "layout").upper()) != len(shape):
            fitting = [key for key, rank in _LAYOUTS.items() if rank == len(shape)] or _LAYOUTS
            raise InvalidInputError(
                f"layout is {layout!r} for {len(shape)} axes; expected {' or '.join(fitting)}"
            )
        return name.endswith("C")
    if len(shape) not in (3, 4):
        return False
    first, middle, last = (size <= _MOST_COLOURS for size in shape[-3:])
    if last and not first and not middle:
        return True
    if (first and not last) or (len(shape) == 4 and (not last or shape[-1] == shape[-2])):
        return False
    batch = "N" * (len(shape) - 3)
    raise InvalidInputError(
        f"the shape {tuple(shape)} may have its channels first or last; "
        f"give layout='{batch}CHW' or layout='{batch}HWC'"
    )


def image_resize(
    x: Operand,
    size: Sizes,
    mode: str = "bilinear",
    align_corners: bool = False,
    layout: str | None = None,
) -> Tensor:
    """Resize to (height, width): "nearest", "bilinear" or "bicubic", with pixel centres at halves
    unless `align_corners`, and no antialiasing. `layout` is "HW", "HWC", "CHW", "NHWC" or "NCHW".
    By default an axis of at most 4 beside two larger ones is the channels, as in an OpenCV image,
    and four axes are otherwise NCHW."""
    modes = {"nearest": "nearest", "bilinear": "linear", "bicubic": "cubic"}
    if checked_name(mode, "mode") not in modes:
        raise InvalidInputError(f"mode is {mode!r}; expected one of {', '.join(modes)}")
    shape = as_tensor(x).shape
    channels = shape[-1:] if _has_channels_last(shape, layout) else ()
    sizes = _indices([*shape[: -2 - len(channels)], *_each(size, 2), *channels])
    centres = "align_corners" if align_corners else "half_pixel"
    return compute(
        "Resize", x, None, None, sizes, mode=modes[mode], coordinate_transformation_mode=centres
    )


def batch_norm(
    x: Operand,
    scale: Operand,
    bias: Operand,
    mean: Operand,
    variance: Operand,
    epsilon: float = 1e-5,
) -> Tensor:
    """BatchNormalization, for inference, by channel."""
    return compute(
        "BatchNormalization", x, scale, bias, mean, variance, epsilon=_number(epsilon, "epsilon")
    )


def layer_norm(
    x: Operand, scale: Operand, bias: Operand | None = None, axis: int = -1, epsilon: float = 1e-5
) -> Tensor:
    """LayerNormalization, over the axes from `axis` on."""
    return compute(
        "LayerNormalization", x, scale, bias, axis=axis, epsilon=_number(epsilon, "epsilon")
    )


def softmax(x: Operand, axis: int = -1) -> Tensor:
    """Softmax along one axis."""
    return compute("Softmax", x, axis=axis)


def add(a: Operand, b: Operand) -> Tensor:
    """Add, with broadcasting: `a + b`."""
    return compute("Add", a, b)


def sub(a: Operand, b: Operand) -> Tensor:
    """Sub, with broadcasting: `a - b`."""
    return compute("Sub", a, b)


def mul(a: Operand, b: Operand) -> Tensor:
    """Mul, with broadcasting: `a * b`."""
    return compute("Mul", a, b)


def div(a: Operand, b: Operand) -> Tensor:
    """Div, with broadcasting: `a / b`; integers round towards zero."""
    return compute("Div", a, b)


def maximum(a: Operand, b: Operand) -> Tensor:
    """Max, with broadcasting: the larger of each pair."""
    return compute("Max", a, b)


def minimum(a: Operand, b: Operand) -> Tensor:
    """Min, with broadcasting: the smaller of each pair."""
    return compute("Min", a, b)


def relu(x: Operand) -> Tensor:
    """Relu: max(x, 0)."""
    return compute("Relu", x)


def sigmoid(x: Operand) -> Tensor:
    """Sigmoid: 1 / (1 + exp(-x))."""
    return compute("Sigmoid", x)


def tanh(x: Operand) -> Tensor:
    """Tanh: the hyperbolic tangent."""
    return compute("Tanh", x)


def gelu(x: Operand) -> Tensor:
    """Gelu: x times the normal distribution function of x."""
    return compute("Gelu", x)


def hard_swish(x: Operand) -> Tensor:
    """HardSwish: x * clip(x / 6 + 0.5, 0, 1)."""
    return compute("HardSwish", x)


def exp(x: Operand) -> Tensor:
    """Exp: e to the power of each element."""
    return compute("Exp", x)


def log(x: Operand) -> Tensor:
    """Log: the natural logarithm."""
    return compute("Log", x)


def sqrt(x: Operand) -> Tensor:
    """Sqrt: the square root."""
    return compute("Sqrt", x)


def reduce_sum(x: Operand, axes: Sizes | None = None, keepdims: bool = False) -> Tensor:
    """ReduceSum: the sum along the axes, by default all."""
    return compute("ReduceSum", x, _indices(axes), keepdims=keepdims)


def reduce_mean(x: Operand, axes: Sizes | None = None, keepdims: bool = False) -> Tensor:
    """ReduceMean: the mean along the axes, by default all."""
    return compute("ReduceMean", x, _indices(axes), keepdims=keepdims)


def reduce_max(x: Operand, axes: Sizes | None = None, keepdims: bool = False) -> Tensor:
    """ReduceMax: the largest element along the axes, by default all."""
    return compute("ReduceMax", x, _indices(axes), keepdims=keepdims)


def leaky_relu(x: Operand, alpha: float = 0.01) -> Tensor:
    """LeakyRelu: x, or alpha * x where x is negative."""
    return compute("LeakyRelu", x, alpha=_number(alpha, "alpha"))


def clip(x: Operand, low: float | None = None, high: float | None = None) -> Tensor:
    """Clip: each element within the bounds that are given."""
    return compute("Clip", x, low, high)


def argmax(x: Operand, axis: int = -1, keepdims: bool = False) -> Tensor:
    """ArgMax: the first index of the largest element along an axis, as int64."""
    return compute("ArgMax", x, axis=axis, keepdims=keepdims)


def reshape(x: Operand, shape: Sizes) -> Tensor:
    """Reshape. One size may be -1, for what is left."""
    return compute("Reshape", x, _indices(shape))


def flatten(x: Operand, axis: int = 1) -> Tensor:
    """Flatten: a matrix whose rows are the axes before `axis`."""
    return compute("Flatten", x, axis=axis)


def transpose(x: Operand, axes: Sequence[int] | None = None) -> Tensor:
    """Transpose: the axes in the given order, by default reversed."""
    order = None if axes is None else _converted(list, axes, "axes", "a list")
    return compute("Transpose", x, perm=order)


def concat(tensors: Sequence[Operand], axis: int = 0) -> Tensor:
    """Concat: the tensors joined along an axis."""
    return compute("Concat", *_converted(list, tensors, "tensors", "a list"), axis=axis)


def split(x: Operand, sizes: Sequence[int], axis: int = 0) -> list[Tensor]:
    """Split: parts of these sizes along an axis."""
    count = _converted(len, sizes, "sizes", "a list")
    return list(apply("Split", [real(as_tensor(x)), _indices(sizes)], {"axis": axis}, count))


def gather(x: Operand, indices: Operand, axis: int = 0) -> Tensor:
    """Gather: numpy's `take` along an axis."""
    return compute("Gather", x, as_tensor(indices), axis=axis)


def pad(
    x: Operand, widths: Sequence[tuple[int, int]], value: float = 0, mode: str = "constant"
) -> Tensor:
    """Pad, by (before, after) for each axis: "constant", "edge", "reflect" or "wrap"."""
    return compute("Pad", x, _indices(_sizes(widths).T.ravel().tolist()), value, mode=mode)
