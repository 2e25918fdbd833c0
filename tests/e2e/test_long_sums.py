"""Sums of codes that pass 32 bits, against 64-bit arithmetic. ONNX Runtime wraps some of them."""

import numpy as np
import pytest

from support import run_onnxruntime

MS = {"domain": "com.microsoft"}
i8, u8 = np.int8, np.uint8
HARDWARE = [("--product", "QC-N"), ("--array-size", 4, "--ocm-size", "256kB", "--num-cores", 3)]


def high(g, *shape, dtype=u8):
    """Codes near the top of their range."""
    return (np.iinfo(dtype).max - g.random.integers(0, 4, shape)).astype(dtype)


def product(a, b):
    return a.astype(np.int64) @ b.astype(np.int64)


def assert_gives(gpnpu, g, y, expected, atol=0):
    for options in HARDWARE:
        (actual,) = gpnpu.run(g.model(y), g.inputs, *options).outputs
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, rtol=3e-7, atol=atol)


@pytest.mark.parametrize("depth", [33025, 33026, 34000, 400001])
@pytest.mark.parametrize("dtype", [u8, i8])
def test_a_product_of_dequantized_codes(gpnpu, g, depth, dtype):
    a, b = high(g, 2, depth, dtype=dtype), high(g, depth, 3, dtype=dtype)
    a[1] = b[:, 0] = np.iinfo(dtype).max
    lowest = np.iinfo(dtype).min
    zeros, scales = np.array([lowest, lowest + 9, 100], dtype), np.float32([0.5, 2, 0.25])
    y = g.MatMul(
        g.DequantizeLinear(g.feed(a), 0.125, dtype(lowest)), g.DequantizeLinear(b, scales, zeros)
    )
    expected = product(a.astype(int) - lowest, b.astype(int) - zeros) * scales / 8
    assert_gives(gpnpu, g, y, expected)


def test_parts_that_cancel_lose_nothing(gpnpu, g):
    a, b = np.tile(high(g, 1, 70000), 2), np.repeat(i8([[127], [-127]]), 70000, axis=0)
    a[0, 0] -= 1
    y = g.MatMul(g.DequantizeLinear(g.feed(a), 1.0), g.DequantizeLinear(b, 1.0))
    assert_gives(gpnpu, g, y, np.array([[-127]]))


@pytest.mark.parametrize("operator", ["QLinearMatMul", "QGemm", "QLinearConv"])
def test_operators_on_codes(gpnpu, g, operator):
    a, b = high(g, 2, 40000), high(g, 40000, 3)
    unit, result = (1.0, u8(0)), (2.0**24, u8(3))
    if operator == "QLinearConv":
        image, filters = g.feed(a.reshape(2, 400, 10, 10)), b.T.reshape(3, 400, 10, 10)
        y = g.Flatten(g.QLinearConv(image, *unit, filters, *unit, *result))
    elif operator == "QGemm":
        y = g.QGemm(g.feed(a), *unit, b, *unit, None, *result, **MS)
    else:
        y = g.QLinearMatMul(g.feed(a), *unit, b, *unit, *result)
    assert_gives(gpnpu, g, y, np.rint(product(a, b) / 2**24) + 3)


@pytest.mark.parametrize(("depth", "bias"), [(30000, 2**29), (100, 2**31 - 128), (40000, -(2**31))])
def test_a_bias_cannot_wrap_a_sum(gpnpu, g, depth, bias):
    a, b, biases = high(g, 2, depth), high(g, depth, 3), np.int32([bias, 0, 1024])
    y = g.QGemm(g.feed(a), 1.0, u8(0), b, 1.0, u8(0), biases, **MS)
    assert_gives(gpnpu, g, y, product(a, b) + biases, atol=256 * (bias < 0))


def in_floats_and_exactly(g, operator, x, weights, scales, axis, **attributes):
    """The node on dequantized codes, and what ONNX Runtime's sums of a few channels add up to."""
    real = g.DequantizeLinear(weights, scales, np.zeros(len(scales), u8), axis=axis)
    y = getattr(g, operator)(g.DequantizeLinear(g.feed(x), 1.0), real, **attributes)
    model, expected = g.model(y), 0
    # With one bit of the input at a time, every float sum is exact.
    for bit in range(8):
        expected += run_onnxruntime(model, [x >> bit & 1])[0].astype(np.float64) * 2**bit
    return y, expected


@pytest.mark.parametrize(("channels", "kernel"), [(4200, 3), (34000, 1), (1, 190)])
def test_a_padded_convolution_with_groups(gpnpu, g, channels, kernel):
    x, weights = high(g, 1, 2 * channels, kernel + 1, kernel), high(g, 4, channels, kernel, kernel)
    scales = np.float32([1, 2, 4, 0.5])
    assert_gives(
        gpnpu, g, *in_floats_and_exactly(g, "Conv", x, weights, scales, 0, group=2, pads=[1] * 4)
    )


@pytest.mark.parametrize("pads", [[0, 0], [1, 0]])
def test_a_transposed_convolution_of_which_only_some_phases_are_long(gpnpu, g, pads):
    x, weights, scales = high(g, 1, 20000, 4), high(g, 20000, 2, 3), np.float32([1, 2])
    y, expected = in_floats_and_exactly(
        g, "ConvTranspose", x, weights, scales, 1, strides=[2], pads=pads
    )
    assert_gives(gpnpu, g, g.Mul(y, 4.0), 4 * expected)


@pytest.mark.parametrize("zero", ["constant", "input"])
def test_integer_products_to_floats(gpnpu, g, zero):
    a, b = high(g, 2, 70000), high(g, 70000, 3)
    x, a_zero = g.feed(a), u8(2) if zero == "constant" else g.feed(np.array(2, u8))
    y = g.MatMulIntegerToFloat(x, b, 0.5, 0.25, a_zero, u8(1), **MS)
    assert_gives(gpnpu, g, y, product(a - 2, b - 1) / 8)


def test_a_dynamically_quantized_product(gpnpu, g):
    a, b = high(g, 2, 70000), high(g, 70000, 3, dtype=i8)
    y = g.DynamicQuantizeMatMul(g.feed(a.astype(np.float32)), b, 0.25, **MS)
    assert_gives(gpnpu, g, y, product(a, b) / 4)


def test_an_int32_result_wraps_as_onnx_says(gpnpu, g):
    a, b = high(g, 2, 40000), high(g, 40000, 3)
    x = g.feed(a)
    convolved = g.ConvInteger(g.Reshape(x, [2, 40000, 1]), b.T.reshape(3, 40000, 1))
    model = g.model(g.MatMulInteger(x, b), g.Flatten(convolved))
    for actual in gpnpu.run(model, g.inputs).outputs:
        np.testing.assert_array_equal(actual, product(a, b).astype(np.int32), strict=True)


def test_16_bit_codes_are_multiplied_as_floats(gpnpu, g):
    a, b = high(g, 2, 300, dtype=np.uint16), high(g, 300, 3, dtype=np.int16)
    y = g.MatMul(g.DequantizeLinear(g.feed(a), 1.0, **MS), g.DequantizeLinear(b, 1.0, **MS))
    assert_gives(gpnpu, g, y, product(a, b), atol=1e-5 * product(a, b).max())


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [(u8, (1, 2, 300, 300)), (u8, (1, 1, 3000, 3000)), (np.uint16, (1, 2, 3, 40000))],
)
def test_a_mean_of_many_codes(gpnpu, g, dtype, shape):
    x = high(g, *shape, dtype=dtype)
    y = g.GlobalAveragePool(g.DequantizeLinear(g.feed(x), 0.5, dtype(3), **MS))
    assert_gives(gpnpu, g, y, (x.mean((2, 3), np.float64, keepdims=True) - 3) / 2)


def test_a_pool_with_a_large_window(gpnpu, g):
    x = high(g, 1, 1, 400, 800)
    y = g.DequantizeLinear(g.feed(x), 0.5, u8(3))
    y = g.AveragePool(y, kernel_shape=[400, 400], strides=[400, 400])
    expected = (x.reshape(1, 1, 400, 2, 400).mean((2, 4), np.float64)[:, :, None] - 3) / 2
    assert_gives(gpnpu, g, y, expected)
