"""What a transformer does between its products: strips, epilogues and bands, against numpy."""

import math

import numpy as np
import onnx
import pytest

from support import assert_float_match

SMALL = "--product", "QC-N", "--ocm-size", "512kB"
HARDWARE = [
    SMALL,
    (*SMALL, "--num-cores", "3", "--check"),
    ("--array-size", "4", "--lrm-size", "1kB", "--ocm-size", "256kB"),
    ("--product", "QC-P", "--steady-state"),
]
on_any_hardware = pytest.mark.parametrize("hardware", HARDWARE, ids=range(len(HARDWARE)))


@on_any_hardware
@pytest.mark.parametrize(("rows", "width"), [(150, 192), (333, 100), (77, 1028)])
def test_rows_are_normalized_and_transposed(gpnpu, g, hardware, rows, width):
    x, gain = g.array(rows, width), g.array(width)
    t = g.Neg(g.feed(x))
    y = g.Mul(g.Div(t, g.ReduceL2(t, [1])), gain)
    outputs = gpnpu.run(
        g.model(y, g.Abs(g.Transpose(y)), g.ReduceMax(y, [1])), g.inputs, *hardware
    ).outputs
    expected = -x / np.linalg.norm(x, axis=1, keepdims=True) * gain
    wanted = expected, abs(expected.T), expected.max(1, keepdims=True)
    for ours, theirs in zip(outputs, wanted, strict=True):
        assert_float_match(ours, theirs)


@on_any_hardware
@pytest.mark.parametrize(("rows", "depth", "columns"), [(2, 40, 70), (130, 24, 101), (3, 70000, 5)])
def test_a_residual_is_added_in_an_epilogue(gpnpu, g, hardware, rows, depth, columns):
    x, weights, stream = g.array(rows, depth), g.array(depth, columns), g.array(rows, columns)
    scales, bias = g.array(rows, 1), g.array(columns)
    residual = g.Neg(g.feed(stream))
    total = g.ReduceSum(residual)
    y = g.Add(g.Add(g.Mul(g.MatMul(g.feed(x), weights), g.feed(scales)), bias), residual)
    model = g.model(total, g.Abs(y), g.ReduceMax(y, [0]))
    _, ours, _ = gpnpu.run(model, g.inputs, *hardware).outputs
    assert_float_match(ours, abs(x @ weights * scales + bias - stream))


@on_any_hardware
def test_a_gated_mlp_goes_by_columns(gpnpu, g, hardware):
    x, gate, up = g.array(64, 40), g.array(40, 700), g.array(40, 700)
    t = g.Neg(g.feed(x))
    y = g.Mul(g.Sigmoid(g.MatMul(t, gate)), g.MatMul(t, up))
    model = g.model(g.ReduceSum(y, [0]), g.ReduceMin(y, [1]))
    run = gpnpu.run(model, g.inputs, *hardware, "--one-plan")
    expected = -x @ up / (1 + np.exp(x @ gate))
    assert_float_match(run.outputs[0], expected.sum(0, keepdims=True))
    assert_float_match(run.outputs[1], expected.min(1, keepdims=True))
    if hardware is SMALL:
        assert run.report["metrics"]["ext_wr_bytes"] < 4000
        assert run.report["metrics"]["ext_rd_bytes"] < 1.1 * (gate.nbytes + up.nbytes + x.nbytes)


def test_a_spelled_out_gelu_is_as_exact_as_the_operator(gpnpu, g):
    x = np.float32([*np.linspace(-9, 9, 20001), 1e-20, 1e30, np.inf, np.nan])
    t = g.feed(x)
    y = g.Mul(g.Mul(t, g.Add(g.Erf(g.Div(t, 2**0.5)), 1.0)), 0.5)
    (ours,) = gpnpu.run(g.model(y), g.inputs).outputs
    expected = [value * math.erfc(-value / 2**0.5) / 2 for value in x.tolist()]
    np.testing.assert_allclose(ours, expected, rtol=5e-7, atol=5e-7)


@pytest.mark.parametrize("half", ["product", "x", "gate"])
@pytest.mark.parametrize("curve", ["erf", "power", "products", "steeper"])
def test_each_spelling_of_a_gelu_becomes_the_operator(gpnpu, g, check, curve, half):
    x = g.feed(4 * g.array(3, 200))
    if curve in ("erf", "steeper"):
        gate = g.Erf(g.Mul(0.5**0.5 if curve == "erf" else 0.71, x))
    else:
        cube = g.Pow(x, 3.0) if curve == "power" else g.Mul(g.Mul(x, x), x)
        gate = g.Tanh(g.Mul(g.Add(x, g.Mul(cube, 0.044715)), (2 / math.pi) ** 0.5))
    gate = g.Add(1.0, gate)
    if half == "product":
        y = g.Div(g.Mul(x, gate), 2.0)
    else:
        y = g.Mul(g.Mul(x, 0.5), gate) if half == "x" else g.Mul(g.Mul(0.5, gate), x)
    assert sum(len(region["nodes"]) for region in check(y)["regions"]) == len(g.nodes)
    onnx.save(g.model(y), gpnpu.folder / "m.onnx")
    graph = gpnpu("compile", "m.onnx", "--emit", "graph", "-o", "-").stdout
    assert ("Gelu" in graph) == (curve != "steeper")


@pytest.mark.parametrize(("dtype", "zero"), [(np.int8, -3), (np.uint8, 120)])
@pytest.mark.parametrize("width", [258, 1024, 30000])
def test_the_variance_of_codes_does_not_cancel(gpnpu, g, dtype, zero, width):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    codes = np.random.default_rng(0).integers(low, high + 1, (4, width)).astype(dtype)
    codes[1], codes[2], codes[3] = high, high, low
    codes[2, 7] -= 1
    codes[3, ::2] = high
    x = g.DequantizeLinear(g.feed(codes), np.float32(0.5), dtype(zero))
    outputs = g.LayerNormalization(x, np.ones(width, np.float32), epsilon=1e-9, outputs=3)
    _, mean, inverse = gpnpu.run(g.model(*outputs), g.inputs).outputs
    real = (codes - np.float64(zero)) * 0.5
    np.testing.assert_allclose(mean[:, 0], real.mean(1), rtol=1e-6, atol=1e-5)
    np.testing.assert_allclose(inverse[:, 0], (real.var(1) + 1e-9) ** -0.5, rtol=1e-5)
