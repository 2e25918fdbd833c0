"""The steps of random chains: operators with random attributes."""

import math

import numpy as np
from onnx import TensorProto

from chains import CLOSE, EXACT, ONE_STEP, Step

F32, BOOL, BYTES = (np.float32,), (np.bool_,), (np.int8, np.uint8)
NUMBERS = (np.float32, np.float32, np.int32, np.int64)
ANY = (*NUMBERS, np.float16, np.int8, np.uint8)
STEPS = []


def step(name, **traits):
    def add(build):
        STEPS.append(Step(name, build, **traits))
        return build

    return add


def moves(name, types=ANY, **traits):
    return step(name, types=types, error=EXACT, tolerates=ONE_STEP, **traits)


def jumps(name, error=EXACT, **traits):
    return step(name, error=error, tolerates=EXACT, **traits)


def node(c, operator, *operands, **attributes):
    return getattr(c.g, operator)(*operands, **attributes)


def unary(operator, **ranges):
    return lambda c, x: node(c, operator, x, **{k: c.real(*r) for k, r in ranges.items()})


def binary(operator):
    return lambda c, x: node(
        c, operator, *c.pick(list, reversed)([x, c.operand(c.broadcastable())])
    )


for op in ("Asinh", "Atan", "Cos", "Cosh", "Erf", "Exp", "Gelu", "HardSwish", "Mish", "Sigmoid"):
    step(op)(unary(op))
for op in ("Relu", "Sin", "Sinh", "Softplus", "Softsign", "Tanh"):
    step(op)(unary(op))
for op in ("Acosh", "Log", "Reciprocal", "Sqrt"):
    step(op, domain="positive")(unary(op))
for op in ("Acos", "Asin", "Atanh", "Tan"):
    step(op, domain="unit")(unary(op))
for op in ("Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu"):
    step(op)(unary(op, alpha=(0.1, 2)))
for op in ("Abs", "Neg"):
    step(op, types=NUMBERS, error=EXACT)(unary(op))
for op in ("Ceil", "Floor", "Round", "Sign", "IsNaN", "IsInf"):
    jumps(op)(unary(op))
jumps("ThresholdedRelu")(unary("ThresholdedRelu", alpha=(0, 1)))
jumps("Shrink", CLOSE)(unary("Shrink", bias=(0, 1), lambd=(0, 1)))
jumps("Not", types=BOOL)(unary("Not"))
jumps("BitwiseNot", types=(np.int32, np.uint8))(unary("BitwiseNot"))
moves("Identity")(unary("Identity"))
for op in ("Add", "Sub", "Mul", "Max", "Min"):
    step(op, types=NUMBERS)(binary(op))
for op in ("Sum", "Mean"):
    step(op)(binary(op))
for op in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"):
    jumps(op, types=NUMBERS)(binary(op))
for op in ("And", "Or", "Xor"):
    jumps(op, types=BOOL)(binary(op))
for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
    jumps(op, types=(np.int32, np.uint8, np.int16))(binary(op))


def divisor(c):
    array = c.broadcastable()
    return c.operand(np.asarray((np.abs(array) + 1) * c.pick(1, -1), array.dtype))


step("Div", types=NUMBERS)(lambda c, x: c.g.Div(x, divisor(c)))
step("Pow", domain="positive")(lambda c, x: c.g.Pow(x, c.pick(2.0, 0.5, c.broadcastable())))
step("PRelu")(lambda c, x: c.g.PRelu(x, c.operand(c.broadcastable())))
step("Clip")(lambda c, x: c.g.Clip(x, c.pick(None, c.real(-1, 0)), c.real(0.5, 2)))
step("Where", types=NUMBERS, error=EXACT)(
    lambda c, x: c.g.Where(c.operand(c.broadcastable(np.bool_)), x, c.operand(c.broadcastable()))
)
jumps("Mod", types=NUMBERS)(
    lambda c, x: c.g.Mod(x, divisor(c), fmod=c.value.dtype.kind == "f" or c.flag())
)
jumps("BitShift", types=(np.uint8,))(
    lambda c, x: c.g.BitShift(x, c.broadcastable() % np.uint8(8), direction=c.pick("LEFT", "RIGHT"))
)
jumps("Cast", types=ANY)(
    lambda c, x: c.g.Cast(
        x, to=c.pick(TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT32, TensorProto.BOOL)
    )
)


def reduction(operator):
    return lambda c, x: node(c, operator, x, c.axes(), keepdims=c.flag())


for op in ("L1", "L2", "LogSumExp", "Mean", "SumSquare"):
    step(f"Reduce{op}")(reduction(f"Reduce{op}"))
for op in ("Max", "Min", "Sum"):
    step(f"Reduce{op}", types=NUMBERS)(reduction(f"Reduce{op}"))
step("ReduceLogSum", domain="positive")(reduction("ReduceLogSum"))
step("ReduceProd", domain="unit")(
    lambda c, x: c.g.ReduceProd(c.g.Add(c.g.Mul(x, 1 / c.value.size), 1.0), c.axes())
)
for op in ("Softmax", "LogSoftmax"):
    step(op)(lambda c, x, op=op: node(c, op, x, axis=c.axis()))
for op in ("ArgMax", "ArgMin"):
    jumps(op, types=(np.float32, np.int32))(
        lambda c, x, op=op: node(
            c, op, x, axis=c.axis(), keepdims=c.flag(), select_last_index=c.flag()
        )
    )
jumps("Hardmax")(lambda c, x: c.g.Hardmax(x, axis=c.axis()))
step("CumSum", types=NUMBERS)(
    lambda c, x: c.g.CumSum(x, np.int64(c.axis()), exclusive=c.flag(), reverse=c.flag())
)


@jumps("TopK", types=NUMBERS)
def top_k(c, x):
    axis = c.axis()
    k = c.between(1, min(c.shape[axis], 20))
    return c.pick(*c.g.TopK(x, [k], axis=axis, largest=c.flag(), outputs=2))


def channels(c, count=2):
    return [c.g.positive(c.shape[1]) for _ in range(count)]


step("BatchNormalization", ranks=(2, 3, 4))(lambda c, x: c.g.BatchNormalization(x, *channels(c, 4)))
step("InstanceNormalization", ranks=(3, 4), domain="varied")(
    lambda c, x: c.g.InstanceNormalization(x, *channels(c), epsilon=0.01)
)
step("LpNormalization", domain="positive")(
    lambda c, x: c.g.LpNormalization(x, axis=c.axis(), p=c.pick(1, 2))
)
step("LRN", ranks=(4,))(lambda c, x: c.g.LRN(x, size=c.pick(1, 3, 5), alpha=c.real(0.01, 1)))


@step("LayerNormalization", domain="varied")
def layer_normalization(c, x):
    axis = c.axis()
    scale, bias = (c.array(c.shape[axis:]) for _ in range(2))
    return c.g.LayerNormalization(x, scale, bias, axis=axis, epsilon=0.01)


moves("Transpose")(lambda c, x: c.g.Transpose(x, perm=c.random.permutation(c.value.ndim).tolist()))
moves("Flatten")(lambda c, x: c.g.Flatten(x, axis=c.axis()))
moves("Reshape")(lambda c, x: c.g.Reshape(x, c.random.permutation(c.shape).tolist()))
moves("Unsqueeze", ranks=(1, 2, 3, 4))(lambda c, x: c.g.Unsqueeze(x, [c.axis()]))
moves("Squeeze")(lambda c, x: c.g.Squeeze(x))
moves("Tile", NUMBERS)(lambda c, x: c.g.Tile(x, [c.pick(1, 1, 2) for _ in c.shape]))
moves("Expand", ranks=(1, 2, 3, 4))(
    lambda c, x: c.g.Expand(x, [c.pick(1, 2), *(n if n > 1 else c.pick(1, 3) for n in c.shape)])
)
moves("Trilu", (np.float32, np.int64), ranks=(2, 3, 4))(
    lambda c, x: c.g.Trilu(x, np.int64(c.between(-2, 2)), upper=c.flag())
)


@moves("Slice")
def slice_(c, x):
    axes, bounds = c.axes(), []
    for axis in axes:
        low, high = sorted(c.between(0, c.shape[axis] - 1) for _ in range(2))
        stride = c.pick(1, 1, 2, 3)
        backwards = (high, low - 1 - c.shape[axis], -stride)
        bounds.append(c.pick((low, high + 1, stride), backwards))
    starts, ends, steps = map(list, zip(*bounds, strict=True))
    return c.g.Slice(x, starts, ends, axes, steps)


@moves("Concat")
def concat(c, x):
    axis, shape = c.axis(), c.shape
    shape[axis] = c.between(1, 5)
    parts = [x, c.operand(c.array(shape)), x][: c.between(2, 3)]
    return c.g.Concat(*c.pick(list, reversed)(parts), axis=axis)


@moves("Split")
def split(c, x):
    axis = c.axis()
    first = c.between(1, c.shape[axis])
    parts = c.g.Split(x, [first, c.shape[axis] - first], axis=axis, outputs=2)
    return parts[c.flag() if first < c.shape[axis] else 0]


@moves("Pad", (*NUMBERS, *BYTES), ranks=(1, 2, 3, 4))
def pad(c, x):
    mode = c.pick("constant", "edge", "reflect")
    widest = c.pick(1, 3, 16 // c.value.ndim)
    pads = [c.between(0, min(n - 1, widest) if mode == "reflect" else widest) for n in c.shape * 2]
    return c.g.Pad(x, pads, c.array([]) if mode == "constant" else None, mode=mode)


@moves("DepthToSpace", F32, ranks=(4,))
def depth_to_space(c, x):
    return c.g.DepthToSpace(c.g.Tile(x, [1, 4, 1, 1]), blocksize=2, mode=c.pick("DCR", "CRD"))


@moves("SpaceToDepth", F32, ranks=(4,))
def space_to_depth(c, x):
    even = c.g.Pad(x, [0] * 6 + [n % 2 for n in c.shape[2:]])
    return c.g.SpaceToDepth(even, blocksize=2)


def indices(c, size, shape):
    return c.operand(np.asarray(c.random.integers(-size, size, shape), np.int64))


@moves("Gather", ranks=(1, 2, 3, 4))
def gather(c, x):
    axis = c.axis()
    shape = [c.between(1, 4) for _ in range(c.between(0, 2))]
    return c.g.Gather(x, indices(c, c.shape[axis], shape), axis=axis)


@moves("GatherElements")
def gather_elements(c, x):
    axis = c.axis()
    shape = [c.between(1, n) for n in c.shape]
    return c.g.GatherElements(x, indices(c, c.shape[axis], shape), axis=axis)


def tuples(c, count):
    """Different positions along the leading axes."""
    leading = c.shape[: c.between(1, c.value.ndim)]
    flat = c.random.permutation(math.prod(leading))[:count]
    return np.stack(np.unravel_index(flat, leading), axis=-1).astype(np.int64)


moves("GatherND")(lambda c, x: c.g.GatherND(x, c.operand(tuples(c, 5))))


@step("ScatterND", types=NUMBERS)
def scatter_nd(c, x):
    where = tuples(c, 4)
    updates = c.operand(c.array([len(where), *c.shape[where.shape[1] :]]))
    return c.g.ScatterND(x, c.operand(where), updates, reduction=c.pick("none", "add", "max"))


@step("ScatterElements", types=NUMBERS)
def scatter_elements(c, x):
    axis = c.axis()
    order = np.argsort(c.random.random(c.shape), axis=axis)
    where = np.take(order, range(c.between(1, min(c.shape[axis], 4))), axis=axis)
    updates = c.operand(c.array(where.shape))
    kind = c.pick("none", "add", "mul")
    return c.g.ScatterElements(x, c.operand(where), updates, axis=axis, reduction=kind)


def window(c, dilated=True, wide=False):
    """Attributes of a window that fits the input. Only `wide` pads can hold a whole window."""
    kernel, dilations, begins, ends = [], [], [], []
    for size in c.shape[2:]:
        dilations.append(c.pick(1, 1, 2) if dilated else 1)
        kernel.append(c.between(1, min(4, (size - 1) // dilations[-1] + 1)))
        widest = kernel[-1] - 1 + wide * c.pick(0, 2, 6)
        begins.append(c.between(0, widest))
        ends.append(c.between(0, widest))
    attributes = {"kernel_shape": kernel, "strides": [c.pick(1, 1, 2, 3) for _ in kernel]}
    if max(dilations) == 1 and c.between(0, 3) == 0:
        attributes["strides"] = [
            min(s, k) for s, k in zip(attributes["strides"], kernel, strict=True)
        ]
        return attributes | {"auto_pad": c.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    return attributes | {"pads": begins + ends, "dilations": dilations}


def filters(c, attributes, dtype=np.float32):
    """Weights for the window, whose attributes gain a group."""
    count = c.shape[1]
    group = attributes["group"] = c.pick(1, 1, count, math.gcd(count, c.between(1, 6)))
    outputs = group * c.between(1, max(1, 24 // group))
    return c.array([outputs, count // group, *attributes["kernel_shape"]], dtype)


IMAGES = (3, 4, 4, 4, 5)


@step("Conv", ranks=IMAGES)
def conv(c, x):
    attributes = window(c, wide=True)
    weights = filters(c, attributes)
    return c.g.Conv(x, c.operand(weights), c.pick(None, c.array([len(weights)])), **attributes)


@step("ConvTranspose", ranks=IMAGES)
def conv_transpose(c, x):
    rank = c.value.ndim - 2
    kernel, strides = ([c.between(1, 3) for _ in range(rank)] for _ in range(2))
    group = math.gcd(c.shape[1], c.between(1, 4))
    return c.g.ConvTranspose(
        x,
        c.array([c.shape[1], c.between(1, 4), *kernel]),
        group=group,
        strides=strides,
        dilations=[c.pick(1, 1, 2) for _ in kernel],
        pads=[c.between(0, (k - 1) // 2) for k in kernel * 2],
        output_padding=[c.between(0, s - 1) for s in strides],
    )


step("MaxPool", types=(*F32, *F32, *BYTES), ranks=IMAGES, error=EXACT)(
    lambda c, x: c.g.MaxPool(x, **window(c))
)
step("AveragePool", ranks=IMAGES)(
    lambda c, x: c.g.AveragePool(x, count_include_pad=c.flag(), **window(c))
)
step("LpPool", ranks=IMAGES)(lambda c, x: c.g.LpPool(x, p=c.pick(1, 2), **window(c, False)))
for op in ("GlobalAveragePool", "GlobalMaxPool"):
    step(op, ranks=IMAGES)(unary(op))


@step("Resize", ranks=(4,))
def resize(c, x):
    """Scales are powers of two or 3, so that no coordinate rounds differently."""
    scales = [1, 1, *(c.pick(1, 2, 3, 0.5 if n % 2 == 0 else 4) for n in c.shape[2:])]
    return c.g.Resize(
        x,
        None,
        np.array(scales, np.float32),
        mode=c.pick("nearest", "linear", "cubic"),
        coordinate_transformation_mode=c.pick("half_pixel", "asymmetric", "pytorch_half_pixel"),
        nearest_mode=c.pick("round_prefer_floor", "round_prefer_ceil"),
    )


@step("GridSample", ranks=(4,))
def grid_sample(c, x):
    grid = c.g.feed(c.array([c.shape[0], c.between(1, 6), c.between(1, 6), 2]) * np.float32(0.6))
    return c.g.GridSample(x, grid, padding_mode=c.pick("zeros", "border"), align_corners=c.flag())


def right_operand(c, dtype=np.float32):
    batch = [c.pick(n, 1) for n in c.shape[:-2]][c.between(0, c.value.ndim) :]
    return c.array([*batch, c.shape[-1], c.between(1, 40)], dtype)


step("MatMul")(lambda c, x: c.g.MatMul(x, c.operand(right_operand(c))))


@step("Gemm", ranks=(2,))
def gemm(c, x):
    flip_a, flip_b, columns = c.flag(), c.flag(), c.between(1, 40)
    b = c.array([c.shape[1 - flip_a], columns][:: 1 - 2 * flip_b])
    bias = c.array(c.pick([columns], [1], [c.shape[flip_a], columns]))
    factors = {"alpha": c.real(0.5, 2), "beta": c.real(0.5, 2)}
    return c.g.Gemm(x, c.operand(b), c.operand(bias), transA=flip_a, transB=flip_b, **factors)


@step("Einsum", ranks=(3,))
def einsum(c, x):
    sizes = dict(zip("abc", c.shape, strict=True)) | {"d": c.between(1, 8)}
    right, result = c.pick(("cd", "abd"), ("adc", "adb"), ("bd", "dca"), ("abc", "b"), ("ca", "bc"))
    other = c.operand(c.array([sizes[letter] for letter in right]))
    return c.g.Einsum(x, other, equation=f"abc,{right}->{result}")


def recurrent(operator, gates):
    def build(c, x):
        if c.shape[0] > 12:
            x = c.g.Slice(x, [0], [12])
        direction, hidden = c.pick("forward", "reverse", "bidirectional"), c.between(1, 9)
        rows = [1 + (direction == "bidirectional"), gates * hidden]
        weights = (c.array([*rows, n]) / np.float32(n) for n in (c.shape[2], hidden))
        bias = c.array([rows[0], 2 * rows[1]])
        results = node(
            c, operator, x, *weights, bias, direction=direction, hidden_size=hidden, outputs=2
        )
        return c.pick(*results)

    return build


for op, gate_count in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
    step(op, ranks=(3,))(recurrent(op, gate_count))


def quantization(c, dtype, scale=0.05):
    return np.float32(scale * c.real(0.5, 2)), c.array([], dtype) // dtype(2)


def own_quantization(c, scale=0.05):
    return quantization(c, c.value.dtype.type, scale)


def requantization(c, weights):
    """The operands after the input's: scales that leave most results unsaturated."""
    depth = weights.size // len(weights)
    return weights, *own_quantization(c, 0.01), *own_quantization(c, 0.1 * depth**0.5)


jumps("QuantizeLinear", ONE_STEP)(
    lambda c, x: c.g.QuantizeLinear(x, *quantization(c, c.pick(*BYTES)))
)
jumps("DequantizeLinear", CLOSE, types=BYTES)(
    lambda c, x: c.g.DequantizeLinear(x, *own_quantization(c))
)
jumps("DynamicQuantizeLinear", ONE_STEP)(lambda c, x: c.g.DynamicQuantizeLinear(x, outputs=3)[0])
jumps("MatMulInteger", types=(np.uint8,))(
    lambda c, x: c.g.MatMulInteger(
        x, c.operand(right_operand(c, np.uint8)), c.array([]), c.array([])
    )
)
jumps("QLinearMatMul", ONE_STEP, types=(np.uint8,))(
    lambda c, x: c.g.QLinearMatMul(
        x, *own_quantization(c), *requantization(c, right_operand(c, np.uint8))
    )
)


@jumps("ConvInteger", types=(np.uint8,), ranks=(3, 4))
def conv_integer(c, x):
    attributes = window(c, wide=True)
    weights = filters(c, attributes, np.uint8)
    return c.g.ConvInteger(x, weights, c.array([]), c.array([]), **attributes)


@jumps("QLinearConv", ONE_STEP, types=(np.uint8,), ranks=IMAGES)
def qlinear_conv(c, x):
    attributes = window(c, wide=True)
    weights = filters(c, attributes, np.uint8)
    bias = c.array([len(weights)], np.int32) * np.int32(100)
    return c.g.QLinearConv(x, *own_quantization(c), *requantization(c, weights), bias, **attributes)


@jumps("QDQ convolution", ONE_STEP, types=BYTES, ranks=IMAGES)
def qdq_conv(c, x):
    attributes = window(c, wide=True)
    weights = filters(c, attributes, np.int8)
    real_weights = c.g.DequantizeLinear(weights, c.g.positive(len(weights)) / 100, axis=0)
    y = c.g.Conv(c.g.DequantizeLinear(x, *own_quantization(c)), real_weights, **attributes)
    return c.g.QuantizeLinear(c.pick(c.g.Relu, c.g.Identity)(y), *requantization(c, weights)[3:])


@jumps("QDQ sum", ONE_STEP, types=BYTES)
def qdq_sum(c, x):
    terms = [x, c.operand(c.broadcastable())]
    y = c.g.Add(*(c.g.DequantizeLinear(term, *own_quantization(c)) for term in terms))
    return c.g.QuantizeLinear(y, *own_quantization(c, 0.1))
