"""Operators, with their attributes and in chains, against ONNX Runtime."""

import numpy as np
import pytest

MS = {"domain": "com.microsoft"}
i8, u8 = np.int8, np.uint8


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((2, 3, 9), (4, 3, 3), {"pads": [2, 0], "strides": [2]}),
        ((1, 4, 9, 8), (6, 2, 3, 2), {"group": 2, "dilations": [2, 3], "pads": [1, 0, 2, 3]}),
        ((1, 5, 7, 7), (10, 1, 3, 3), {"group": 5, "strides": [2, 1], "auto_pad": "SAME_LOWER"}),
        ((1, 3, 8, 6), (2, 3, 2, 4), {"auto_pad": "SAME_UPPER", "strides": [3, 1]}),
        ((1, 3, 8, 6), (2, 3, 1, 1), {"auto_pad": "VALID", "strides": [2, 2]}),
        ((1, 2, 1, 1), (3, 2, 3, 3), {"pads": [2, 2, 2, 2]}),
        ((2, 2, 4, 5, 3), (3, 2, 2, 3, 1), {"pads": [1, 1, 0, 0, 1, 1]}),
    ],
)
def test_conv(g, check, x, w, attributes):
    check(
        g.Conv(g.input(*x), g.array(*w), g.array(w[0]), **attributes),
        g.Conv(g.input(*x), g.input(*w), g.input(w[0]), **attributes),
    )


@pytest.mark.parametrize("transposed", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_gemm(g, check, transposed):
    a, b = (5, 7)[:: 1 - 2 * transposed[0]], (7, 3)[:: 1 - 2 * transposed[1]]
    attributes = {"transA": transposed[0], "transB": transposed[1], "alpha": -0.5, "beta": 2.0}
    addends = [None, g.array(), g.array(3), g.array(5, 1), g.input(5, 3)]
    check(*(g.Gemm(g.input(*a), g.array(*b), c, **attributes) for c in addends))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((4,), (4,)),
        ((4,), (2, 4, 3)),
        ((2, 5, 4), (4,)),
        ((2, 3, 5, 4), (4, 6)),
        ((2, 1, 5, 4), (3, 4, 6)),
        ((5, 0), (0, 6)),
    ],
)
def test_matmul(g, check, a, b):
    check(
        g.MatMul(g.input(*a), g.input(*b)),
        g.MatMul(g.input(*a), g.array(*b)),
        g.MatMul(g.array(*a), g.input(*b)),
    )


WINDOWS = [
    {"kernel_shape": [3], "pads": [1, 2]},
    {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 1], "ceil_mode": 1},
    {"kernel_shape": [2, 2], "strides": [3, 3], "pads": [0, 0, 1, 1], "ceil_mode": 1},
    {"kernel_shape": [2, 3], "dilations": [2, 2], "pads": [1, 1, 1, 1]},
    {"kernel_shape": [2, 4], "strides": [2, 1], "auto_pad": "SAME_LOWER"},
    {"kernel_shape": [2, 2, 3], "auto_pad": "SAME_UPPER"},
]


@pytest.mark.parametrize("window", WINDOWS)
def test_pools(g, check, window):
    shape = (2, 3, *(6, 7, 5)[: len(window["kernel_shape"])])
    x, codes = g.input(*shape), g.input(*shape, dtype=i8)
    real = g.DequantizeLinear(codes, 0.1, i8(-7))
    check(
        g.MaxPool(codes, **window),
        *(g.MaxPool(v, **window) for v in (x, real)),
        *(g.AveragePool(v, count_include_pad=n, **window) for v in (x, real) for n in (0, 1)),
    )


def test_global_pools_and_means(g, check):
    x = g.input(2, 3, 4, 5)
    check(
        g.GlobalAveragePool(x),
        g.GlobalMaxPool(x),
        g.ReduceMean(x),
        g.ReduceMean(g.Mul(x, x), [0, -1], keepdims=0),
        g.ReduceMean(x, noop_with_empty_axes=1),
        g.Sub(x, g.ReduceMean(x, [1])),
        g.Relu(g.Mul(g.ReduceMean(x, [2], keepdims=0), g.input(3, 5))),
        g.ReduceMean(g.input(3, 7, dtype=np.int32), [1]),
    )


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_spans_the_axes_of_its_opset(g, check, opset):
    g.opset = opset
    x = g.feed(g.array(2, 3, 4) * 50)
    check(g.Softmax(x), *(g.Softmax(x, axis=axis) for axis in (0, 1, -1)))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.int32, np.int64, i8, u8])
def test_arithmetic_broadcasts_and_wraps(g, check, dtype):
    a, b = g.input(2, 1, 4, dtype=dtype), g.input(3, 1, dtype=dtype)
    divisor = np.array([1, 3, 7, 100], dtype)
    check(
        g.Add(a, b),
        g.Sub(b, a),
        g.Div(g.Mul(a, b), divisor),
        g.Clip(a, dtype(1), dtype(90)),
        g.Clip(a, None, dtype(3)),
        exact=np.issubdtype(dtype, np.integer),
        options=["--precision", "fp32"] if dtype == np.float64 else [],
    )


def test_expressions_too_large_for_one_operation(g, check):
    chain = g.input(3, 4)
    for step in range(150):
        chain = g.Sub(1.0 + step, g.Relu(chain))
    check(chain, g.Sum(*(g.input(3, 4) for _ in range(20))))


def test_views(g, check):
    x = g.input(2, 6, 3, 4)
    shuffled = g.Transpose(g.Reshape(x, [0, 2, -1, 3, 4]), perm=[0, 2, 1, 3, 4])
    left, right = g.Split(g.Reshape(shuffled, [2, 6, 3, 4]), [2, 4], axis=1, outputs=2)
    check(
        g.Flatten(g.Transpose(x), axis=-1),
        g.Concat(right, g.Relu(left), g.array(2, 1, 3, 4), right, axis=-3),
        *g.Split(g.Dropout(x), axis=3, num_outputs=2, outputs=2),
        g.Reshape(x, g.Shape(g.Transpose(x))),
        exact=True,
    )


def test_outputs_may_be_inputs_constants_repeated_or_empty(g, check):
    x, empty = g.input(2, 3), g.input(0, 3)
    y = g.Relu(x)
    outputs = [x, g.array(4), y, g.Identity(y), g.Relu(empty), g.Concat(empty, y, axis=0)]
    check(*outputs, g.ConstantOfShape([2, 2]), g.Constant(value_ints=[1, -2]), exact=True)


@pytest.mark.parametrize("options", [(), ("--num-cores", 2), ("--steady-state", "--check")])
def test_a_model_may_have_nothing_to_compute(gpnpu, g, options):
    run = gpnpu.run(g.model(g.Relu(g.input(0, 3))), g.inputs, *options)
    assert run.outputs[0].shape == (0, 3)


def test_constant_int64_arithmetic_is_exact(g, check):
    large = g.Concat(g.Mul([3, 2], [1 << 40]), [1 << 62], axis=0)
    shape = g.Div(large, [1 << 40, 1 << 40, 1 << 60])
    check(g.Reshape(g.input(24), shape), exact=True)


def test_constant_subgraphs_fold(g, check):
    weights = g.Softmax(g.Gemm(g.array(4, 5), g.array(5, 6), g.array(6)))
    for _ in range(100):
        weights = g.Transpose(g.Mul(weights, 1.01))
    report = check(g.MatMul(g.input(3, 4), weights))
    assert report["compile"]["network_macs"] == 3 * 4 * 6


def regions(report):
    return [region["nodes"] for region in report["regions"] if region["name"] != "default"]


def batch_normalized(g, x, scale):
    size = len(scale)
    return g.BatchNormalization(x, scale, g.array(size), g.array(size), g.positive(size))


def test_a_convolution_absorbs_what_follows_it(g, check):
    y = g.Conv(g.input(1, 3, 5, 5), g.array(4, 3, 3, 3), g.array(4))
    y = g.Clip(g.Add(batch_normalized(g, y, g.array(4)), g.array(4, 1, 1)), -1.0, 2.0)
    assert regions(check(y)) == [["Conv_0", "BatchNormalization_1", "Add_2", "Clip_3"]]


def test_what_a_convolution_must_not_absorb(g, check):
    def conv():
        return g.Conv(g.input(1, 3, 4, 4), g.array(4, 3, 1, 1))

    shared = conv()
    first, second = g.Split(conv(), axis=1, num_outputs=2, outputs=2)
    check(
        batch_normalized(g, conv(), np.float32([1, 0, -1, 1e-42])),
        g.Mul(g.Relu(conv()), -2.0),
        g.Add(g.Relu(conv()), g.array(4, 1, 1)),
        g.Add(conv(), g.array(4, 1)),
        g.Add(g.Transpose(conv(), perm=[0, 2, 1, 3]), g.array(4, 1, 1)),
        g.Sub(1.0, conv()),
        g.Relu(shared),
        g.Mul(shared, 3.0),
        g.Relu(first),
        second,
    )


@pytest.mark.parametrize("dtype", [i8, u8, np.int16])
def test_quantize_and_dequantize_are_exact(g, check, dtype):
    g.opset = 21
    ties = g.feed(np.arange(-600, 600, dtype=np.float32).reshape(4, 3, 100) * np.float32(0.15))
    codes = g.input(4, 3, 5, dtype=dtype)
    scales, zeros = g.positive(3), np.array([1, 0, 9], dtype)
    blocks = g.positive(4, 3, 3), np.ones((4, 3, 3), dtype)
    check(
        g.QuantizeLinear(ties, 0.3, dtype(3)),
        g.QuantizeLinear(ties, scales, zeros, axis=-2),
        g.QuantizeLinear(ties, g.feed(scales), g.feed(zeros)),
        g.DequantizeLinear(codes, scales, zeros),
        g.DequantizeLinear(codes, *blocks, axis=2, block_size=2),
        exact=True,
    )


@pytest.mark.parametrize("bias", ["none", "int32", "rescaled", "float"])
@pytest.mark.parametrize("dtype", [i8, u8])
def test_a_qdq_convolution_is_one_integer_region(g, check, dtype, bias):
    scales = g.positive(6) / 200
    x = g.DequantizeLinear(g.input(1, 6, 6, 4, dtype=dtype), 0.02, dtype(5))
    x = g.Transpose(x, perm=[0, 3, 1, 2])
    w = g.DequantizeLinear(g.array(6, 2, 3, 3, dtype=i8), scales, g.array(6, dtype=i8) // 9, axis=0)
    b = g.array(6) if bias == "float" else None
    if bias in ("int32", "rescaled"):
        unit = scales * np.float32(0.02 if bias == "int32" else 0.077)
        b = g.DequantizeLinear(g.array(6, dtype=np.int32), unit, axis=0)
    y = g.Relu(g.Conv(x, w, b, group=2, pads=[1, 1, 1, 1]))
    report = check(g.QuantizeLinear(y, 0.05, dtype(11)))
    assert [len(nodes) for nodes in regions(report)] == [len(g.nodes)]


def test_quantized_products_with_float_results(g, check):
    a = g.DequantizeLinear(g.input(3, 2, dtype=i8), 1.0, i8(1))
    w = g.array(2, 4, dtype=i8) // 64
    check(
        g.Gemm(a, g.DequantizeLinear(w, 2.0), g.array(4)),
        g.MatMul(a, g.DequantizeLinear(w, g.positive(2), axis=0)),
        g.MatMul(g.input(3, 2), g.DequantizeLinear(w, g.positive(4))),
        g.MatMul(a, g.DequantizeLinear(g.input(2, 4, dtype=u8), 0.5, u8(100))),
    )


def test_qdq_chains(g, check):
    a = g.DequantizeLinear(g.input(1, 4, 6, 6, dtype=i8), 0.05, i8(-3))
    b = g.DequantizeLinear(g.input(1, 4, 6, 6, dtype=u8), 0.03, u8(120))
    results = [
        g.Relu(g.Add(a, b)),
        g.Clip(g.Sub(a, b), -1.0, 2.0),
        g.Mul(a, b),
        g.Concat(a, b, g.Relu(a), axis=1),
        g.Flatten(g.Transpose(g.MaxPool(a, kernel_shape=[2, 2]))),
        g.GlobalAveragePool(b),
    ]
    check(*(g.QuantizeLinear(y, 0.05, i8(-3)) for y in results))


@pytest.mark.parametrize("dtype", [i8, u8])
def test_qlinear_operators(g, check, dtype):
    def codes(*shape):
        return g.input(*shape, dtype=dtype), 0.04, dtype(9)

    def weights(channels, *shape):
        return g.array(*shape, dtype=dtype), g.positive(channels) / 300, np.full(channels, 7, dtype)

    out, image, bias = (0.1, dtype(60)), codes(1, 4, 5, 5), g.array(3, dtype=np.int32)
    pool = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], **MS}
    check(
        g.QLinearConv(*image, *weights(3, 3, 4, 2, 2), *out, bias, pads=[1, 0, 0, 1]),
        g.QLinearMatMul(*codes(2, 5, 8), *weights(3, 8, 3), *out),
        g.QGemm(*codes(5, 8), *weights(3, 3, 8), bias, *out, transB=1, alpha=0.5, **MS),
        g.QLinearAdd(*image, *codes(5), *out, **MS),
        g.QLinearMul(*image, *codes(4, 1, 1), *out, **MS),
        g.QLinearAveragePool(*image, *out, **pool),
        g.QLinearAveragePool(*image, *out, channels_last=1, count_include_pad=1, **pool),
        *(
            g.QLinearAveragePool(*image, *out, count_include_pad=counts, ceil_mode=1, **window)
            for counts in (0, 1)
            for window in (
                pool | {"strides": [3, 3]},
                {"kernel_shape": [2, 2], "strides": [2, 2], **MS},
            )
        ),
        *(
            g.QLinearSoftmax(*image, 1 / 256, dtype(np.iinfo(dtype).min), opset=opset, **axis, **MS)
            for opset in (11, 13)
            for axis in ({}, {"axis": 2})
        ),
        g.QLinearGlobalAveragePool(*image, *out, channels_last=0, **MS),
        g.QLinearConcat(*out, *image, *codes(1, 2, 5, 5), axis=1, **MS),
    )


def random_step(g, x, shape):
    """One random node on a tensor of rank 4: its output, and that output's shape."""
    n, c, h, w = shape
    pick = g.random.integers
    axis, perm = int(pick(4)), [int(d) for d in g.random.permutation(4)]
    resized = [*shape[:axis], 2 * shape[axis], *shape[axis + 1 :]]
    reduced = [*shape[:axis], 1, *shape[axis + 1 :]]
    permuted, filters = [shape[d] for d in perm], int(pick(1, 6))
    operand = g.array(*(size if pick(2) else 1 for size in shape))
    steps = [
        lambda: (g.Conv(x, g.array(filters, c, 3, 3) / 4, pads=[1] * 4), [n, filters, h, w]),
        lambda: (g.MatMul(x, g.array(w, filters)), [n, c, h, filters]),
        lambda: (g.Transpose(x, perm=perm), permuted),
        lambda: (g.Reshape(x, permuted), permuted),
        lambda: (g.Concat(x, g.Mul(x, -2.0), axis=axis), resized),
        lambda: (g.Split(g.Concat(g.Relu(x), x, axis=axis), axis=axis, **HALVES)[pick(2)], shape),
        lambda: (g.ReduceMean(x, [axis]), reduced),
        lambda: (g.MaxPool(x, kernel_shape=[2, 2], pads=[1, 0, 0, 1]), shape),
        lambda: (g.Add(x, operand), shape),
        lambda: (g.Mul(operand, x), shape),
        lambda: (g.Add(g.feed(operand), x), shape),
        lambda: (g.Relu(x), shape),
    ]
    return steps[pick(len(steps))]()


HALVES = {"num_outputs": 2, "outputs": 2}


@pytest.mark.parametrize("seed", range(20))
def test_random_graphs(g, check, seed):
    g.random = np.random.default_rng(seed)
    shape = [int(size) for size in g.random.integers(1, 5, 4)]
    tensors = [(g.input(*shape), shape)]
    for _ in range(16):
        tensors.append(random_step(g, *tensors[-1 if g.random.integers(5) else len(tensors) // 2]))
    check(*(tensors[index][0] for index in (7, 12, -1)))
