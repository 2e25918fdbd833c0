"""Work that keeps a row in the LRMs, and epilogues with narrow results, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto

from support import assert_float_match, assert_layer_match, run_onnxruntime

# All have the same array, and so add in the same order, whether or not a row fits their LRMs.
HARDWARE = [
    ("--one-plan", "--check"),
    ("--one-plan", "--num-cores", "3", "--ocm-size", "160kB"),
    ("--one-plan", "--lrm-size", "1kB", "--ocm-size", "128kB"),
]
SHAPES = [(70, 32), (37, 197), (3, 23, 384), (5, 1540), (130, 7)]


def run_everywhere(gpnpu, g, *outputs):
    """Requires the same bits on all the hardware. Gives the first run, and ONNX Runtime's."""
    model = g.model(*outputs)
    first, *others = (gpnpu.run(model, g.inputs, "--product", "QC-N", *hw) for hw in HARDWARE)
    for other in others:
        for ours, theirs in zip(first.outputs, other.outputs, strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
    return first, run_onnxruntime(model, g.inputs)


def spelled_out_norm(g, x, width):
    centred = g.Sub(x, g.ReduceMean(x, [-1]))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), [-1]), 1e-5))
    return g.Add(g.Mul(g.Div(centred, deviation), g.array(width)), g.array(width))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_norms_and_softmax(gpnpu, g, shape):
    x, width = g.input(*shape), shape[-1]
    norm = spelled_out_norm(g, x, width)
    halves = g.Cast(norm, to=TensorProto.FLOAT16)
    statistics = g.LayerNormalization(g.Neg(x), g.array(width), outputs=3)
    outputs = norm, halves, *statistics, g.Softmax(x), g.LogSoftmax(g.Abs(x), axis=0)
    run, expected = run_everywhere(gpnpu, g, *outputs)
    for ours, theirs in zip(run.outputs, expected, strict=True):
        assert_float_match(ours, theirs)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_codes_with_a_scale_for_each_row(gpnpu, g, shape):
    x = g.Cast(g.input(*shape, dtype=np.float16), to=TensorProto.FLOAT)
    scales = g.Mul(g.ReduceMax(g.Abs(x), [-1]), 1 / 127)
    codes = g.QuantizeLinear(g.Mul(x, g.Reciprocal(scales)), 1.0, np.uint8(128))
    real = g.DequantizeLinear(g.input(*shape, dtype=np.int8), 0.05, np.int8(3))
    norm = g.LayerNormalization(real, g.array(shape[-1]), g.array(shape[-1]))
    run, expected = run_everywhere(
        gpnpu, g, scales, codes, g.QuantizeLinear(norm, 0.03, np.int8(-5))
    )
    assert_float_match(run.outputs[0], expected[0])
    assert_layer_match(run.outputs[1], expected[1])
    assert_layer_match(run.outputs[2], expected[2])


def test_a_norm_reads_its_input_once_and_is_one_region(gpnpu, g):
    model = g.model(spelled_out_norm(g, g.input(256, 384), 384))
    report = gpnpu.run(model, g.inputs, "--product", "QC-N", "--one-plan").report
    assert report["metrics"]["ext_rd_bytes"] < 1.1 * g.inputs[0].nbytes
    assert [len(region["nodes"]) for region in report["regions"]] == [0, 9]


def test_a_nan_or_an_infinity_stays_in_its_row(gpnpu, g):
    x = g.array(40, 99) - 200
    x[3, 98], x[17, 0], x[20, 5] = np.nan, np.inf, -np.inf
    run, (expected,) = run_everywhere(gpnpu, g, g.Softmax(g.feed(x)))
    assert np.isnan(run.outputs[0][[3, 17]]).all()
    assert_float_match(*(np.delete(y, [3, 17], 0) for y in (run.outputs[0], expected)))


@pytest.mark.parametrize(("side", "channels", "taps"), [(9, 21, 3), (30, 64, 1), (2, 700, 1)])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_codes_are_added_in_a_products_epilogue(gpnpu, g, side, channels, taps, dtype):
    def convolved(x, zero):
        weights = g.DequantizeLinear(g.array(channels, channels, taps, taps, dtype=np.int8), 2**-9)
        return g.requantized(g.Conv(x, weights, pads=[taps // 2] * 4), 0.25, dtype(zero))

    x = g.DequantizeLinear(g.input(1, channels, side, side, dtype=dtype), 2**-5, dtype(100))
    skipped = convolved(x, 90)
    y = g.QuantizeLinear(g.Relu(g.Add(convolved(skipped, 70), skipped)), 0.5, dtype(9))
    pooled = g.MaxPool(y, kernel_shape=[2, 2])
    run, (expected,) = run_everywhere(gpnpu, g, pooled)
    assert_layer_match(run.outputs[0], expected)
    assert sum(region["macs"] > 0 and len(region["nodes"]) > 6 for region in run.report["regions"])


@pytest.mark.parametrize(("rows", "columns"), [(300, 128), (41, 1001)])
@pytest.mark.parametrize("dtype", [np.float16, np.int8])
def test_an_activation_narrows_what_would_not_fit(gpnpu, g, rows, columns, dtype):
    g.opset = 20
    sums = g.MatMul(g.input(rows, 12), g.array(12, columns))
    y = g.Gelu(g.Add(g.Mul(sums, g.input(rows, 1)), g.array(columns)))
    if dtype == np.int8:
        y = g.QuantizeLinear(y, 0.125, np.int8(-100))
    else:
        y = g.Cast(y, to=TensorProto.FLOAT16)
    run, (expected,) = run_everywhere(gpnpu, g, y)
    (assert_layer_match if dtype == np.int8 else assert_float_match)(run.outputs[0], expected)


def test_rows_stay_in_the_lrms_only_if_a_block_has_enough_of_them(gpnpu, g):
    x = g.Add(g.input(17, 1000), g.input(17, 1000))
    x = g.Sub(x, g.ReduceLogSumExp(x, [-1]))
    model = g.model(g.Div(x, g.Sqrt(g.ReduceMean(g.Mul(x, x), [-1]))))
    small = "--product", "QC-U", "--one-plan", "--lrm-size", "1kB", "--ocm-size"
    cramped, roomy = (gpnpu.run(model, g.inputs, *small, size) for size in ("128kB", "1MB"))
    assert cramped.report["metrics"]["cycles"] < 1.25 * roomy.report["metrics"]["cycles"]


def test_rows_that_fit_the_lrms_only_as_one_tile(gpnpu, g):
    model = g.model(g.Softmax(g.Add(g.input(43, 2048), g.input(43, 2048))))
    small = "--product", "QC-P", "--one-plan", "--lrm-size", "1kB", "--ocm-size", "128kB"
    run = gpnpu.run(model, g.inputs, *small)
    assert_float_match(run.outputs[0], run_onnxruntime(model, g.inputs)[0])


def test_a_residual_does_not_shrink_the_blocks_of_a_product_that_spills(gpnpu, g):
    def codes(*shape):
        return g.DequantizeLinear(g.input(*shape, dtype=np.int8), 2**-5, np.int8(0))

    def bytes_read(y):
        model = g.model(g.QuantizeLinear(y, 0.25, np.int8(0)))
        run = gpnpu.run(model, g.inputs, "--product", "QC-P", "--one-plan", "--ocm-size", "64kB")
        return run.report["metrics"]["ext_rd_bytes"]

    weights = g.DequantizeLinear(g.array(1024, 384, dtype=np.int8), 2**-11)
    product = g.requantized(g.MatMul(codes(197, 1024), weights), 0.25, np.int8(0))
    alone = bytes_read(product)
    assert bytes_read(g.Add(product, codes(197, 384))) < 1.05 * (alone + 2 * 197 * 384)
