"""What lies between the products of a convolutional network costs little, and keeps its results."""

import json
import os
import random
import re
from itertools import pairwise

import numpy as np
import onnx
import pytest

from support import assert_float_match, assert_layer_match, run_onnxruntime

SEEDS = range(*map(int, os.environ.get("GPNPU_RANDOM_GRAPHS", "8").split(":")))
ZERO = np.int8(-20)
SLOW = ("--product", "QC-N", "--ocm-size", "256kB", "--ext-bw", 3.2)
HARDWARE = [SLOW, ("--array-size", 4, "--lrm-size", "1kB", "--check"), ("--num-cores", 2)]


def codes(g, *shape, scale=0.05):
    return g.DequantizeLinear(g.input(*shape, dtype=np.int8), scale, ZERO)


def convolve(g, x, *shape, **attributes):
    weights = g.DequantizeLinear(g.array(*shape, dtype=np.int8), 0.002)
    return g.Conv(x, weights, pads=[shape[-1] // 2] * 4, **attributes)


def silu(g, x):
    return g.QuantizeLinear(
        g.Mul(x, g.requantized(g.Sigmoid(x), 1 / 256, np.int8(-128))), 0.04, ZERO
    )


def ir_of(gpnpu, model, tmp_path, *options):
    onnx.save(model, tmp_path / "model.onnx")
    text = gpnpu("compile", "model.onnx", "--emit", "ir", *options).stdout
    return re.findall(r"^  (\w+)", text, re.MULTILINE), text


def test_quantizing_by_products_gives_the_codes_of_a_division(gpnpu, g, tmp_path):
    outputs, expected = [], []
    for scale in np.exp(g.random.uniform(-12, 4, 40)).astype(np.float32):
        middles = ((np.arange(-140, 170) + 0.5) * scale).astype(np.float32)
        x = (middles.view(np.int32)[:, None] + np.arange(-6, 7, dtype=np.int32)).view(np.float32)
        x = np.append(x, np.float32([np.inf, -np.inf, 3e38, -3e38, 0, 1e-45]))
        outputs.append(g.QuantizeLinear(g.feed(x), scale, ZERO))
        with np.errstate(over="ignore"):
            expected.append(np.clip(np.rint(x / scale) + ZERO, -128, 127))
    model = g.model(*outputs)
    np.testing.assert_array_equal(gpnpu.run(model, g.inputs).outputs, expected)
    assert ir_of(gpnpu, model, tmp_path)[1].count("fdiv") < 4


@pytest.mark.parametrize("hardware", HARDWARE)
@pytest.mark.parametrize(("groups", "stride"), [(1, 1), (24, 1), (24, 2)])
def test_a_product_looks_up_its_activation(gpnpu, g, hardware, groups, stride):
    x = convolve(
        g, codes(g, 2, 24, 13, 9), 24, 24 // groups, 3, 3, group=groups, strides=[stride] * 2
    )
    before = g.QuantizeLinear(x, 0.06, ZERO)
    y = silu(g, g.DequantizeLinear(before, 0.06, ZERO))
    fused, apart = (gpnpu.run(g.model(*ends), g.inputs, *hardware) for ends in ([y], [y, before]))
    assert len(fused.report["regions"]) < len(apart.report["regions"])
    np.testing.assert_array_equal(fused.outputs[0], apart.outputs[0])
    assert_layer_match(fused.outputs[0], run_onnxruntime(g.model(y), g.inputs)[0], step=2)


def depthwise(g, x, channels, taps, **attributes):
    scales = g.random.uniform(0.001, 0.003, channels).astype(np.float32)
    weights = g.DequantizeLinear(g.array(channels, 1, *taps, dtype=np.int8), scales, axis=0)
    bias = g.random.integers(-9000, 9000, channels, np.int32)
    bias = g.DequantizeLinear(bias, scales * np.float32(0.05), axis=0)
    return g.Conv(x, weights, bias, group=channels, **attributes)


@pytest.mark.parametrize("hardware", HARDWARE)
@pytest.mark.parametrize(("taps", "width", "neighbours"), [(3, 12, 3), (3, 35, 5), (5, 10, 2)])
def test_depthwise_neighbours_share_a_window(gpnpu, g, tmp_path, hardware, taps, width, neighbours):
    weights = g.DequantizeLinear(g.array(32, 1, taps, taps, dtype=np.int8), 0.002, np.int8(5))
    y = g.Conv(codes(g, 2, 32, 11, width), weights, group=32, pads=[1, taps - 1, 0, 0])
    model = g.model(g.QuantizeLinear(y, 0.04, ZERO))
    assert f"<{neighbours} column" in ir_of(gpnpu, model, tmp_path)[1]
    run = gpnpu.run(model, g.inputs, *hardware)
    assert_layer_match(run.outputs[0], run_onnxruntime(model, g.inputs)[0])


@pytest.mark.parametrize("hardware", HARDWARE)
@pytest.mark.parametrize(("width", "columns"), [(22, ["2"]), (18, ["3", "2"])])
def test_a_strided_depthwise_takes_channels_in_pairs(gpnpu, g, tmp_path, hardware, width, columns):
    y = depthwise(g, codes(g, 1, 62, 27, width), 62, (3, 3), strides=[2, 2], pads=[1] * 4)
    model = g.model(g.QuantizeLinear(y, 0.04, ZERO))
    text = ir_of(gpnpu, model, tmp_path)[1]
    assert re.findall(r"<([2-9]) column", text) == columns
    run = gpnpu.run(model, g.inputs, *hardware)
    assert_layer_match(run.outputs[0], run_onnxruntime(model, g.inputs)[0])


def test_a_dilation_costs_a_depthwise_little(gpnpu, g):
    x = g.requantized(convolve(g, codes(g, 1, 4, 36, 36), 64, 4, 1, 1), 0.05, ZERO)
    cycles = []
    for dilation in (1, 2):
        y = depthwise(g, x, 64, (3, 3), dilations=[dilation] * 2, pads=[dilation] * 4)
        model = g.model(g.GlobalMaxPool(g.requantized(y, 0.04, ZERO)))
        regions = gpnpu.run(model, g.inputs, "--product", "QC-N").report["regions"]
        cycles += [region["cycles"] for region in regions if region["macs"] == 36 * 36 * 64 * 9]
    assert cycles[1] < 1.3 * cycles[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_depthwise_layers(gpnpu, g, seed):
    pick = random.Random(seed).choice
    channels, taps = pick([3, 6, 24, 58, 64]), (pick([2, 3, 3, 5]), pick([2, 3, 3, 5]))
    x = codes(g, pick([1, 2]), 4, pick([13, 20, 24]), pick([14, 24, 28, 30, 41]))
    y = depthwise(
        g,
        g.requantized(convolve(g, x, channels, 4, 1, 1), 0.05, ZERO),
        channels,
        taps,
        strides=pick([[1, 1], [2, 2], [2, 2], [1, 3], [2, 1]]),
        dilations=pick([[1, 1], [1, 1], [2, 2], [3, 2]]),
        pads=[pick([0, 1, 2]) for _ in range(4)],
    )
    y = g.requantized(y, 0.06, ZERO)
    y = g.DequantizeLinear(silu(g, y), 0.04, ZERO) if seed % 2 else y
    model = g.model(g.QuantizeLinear(y, 0.06, ZERO))
    run = gpnpu.run(model, g.inputs, *pick([*HARDWARE, ("--ocm-size", "32kB")]))
    assert_layer_match(run.outputs[0], run_onnxruntime(model, g.inputs)[0], step=2)


def enlarged(g, x, factors, transform="half_pixel", mode="linear"):
    scales = np.float32([1, 1, *factors])
    return g.Resize(x, None, scales, mode=mode, coordinate_transformation_mode=transform)


@pytest.mark.parametrize("hardware", HARDWARE)
@pytest.mark.parametrize(
    ("shape", "factors", "transform", "products"),
    [
        ((2, 19, 7, 5), (2, 2), "half_pixel", 3),
        ((1, 3, 2, 9), (4, 2), "asymmetric", 2),
        ((1, 40, 6, 11), (2, 2), "align_corners", 2),
        ((1, 2, 5, 3), (8, 3), "pytorch_half_pixel", 2),
        ((1, 5, 4, 6), (1, 4), "half_pixel", 1),
    ],
)
def test_enlarging_codes_is_a_product(
    gpnpu, g, tmp_path, hardware, shape, factors, transform, products
):
    y = enlarged(g, codes(g, *shape), factors, transform)
    model = g.model(
        y, g.QuantizeLinear(enlarged(g, codes(g, *shape), factors, transform), 0.04, ZERO)
    )
    assert ir_of(gpnpu, model, tmp_path)[0].count("contract") == 2 * products
    run, expected = gpnpu.run(model, g.inputs, *hardware), run_onnxruntime(model, g.inputs)
    assert_float_match(run.outputs[0], expected[0])
    assert_layer_match(run.outputs[1], expected[1])
    assert not any(region["macs"] for region in run.report["regions"])


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_enlarging_integer_sums_is_a_product(gpnpu, g, tmp_path, mode):
    y = enlarged(g, convolve(g, codes(g, 1, 8, 9, 12), 5, 8, 1, 1), (4, 4), mode=mode)
    model = g.model(y)
    assert ir_of(gpnpu, model, tmp_path)[0].count("contract") == 3
    assert_float_match(gpnpu.run(model, g.inputs).outputs[0], run_onnxruntime(model, g.inputs)[0])


def test_enlarging_spreads_a_nan_no_further_than_its_taps(gpnpu, g):
    x = np.ones((1, 1, 7, 7), np.float32)
    x[0, 0, 3, 3] = np.nan
    model = g.model(enlarged(g, g.feed(x), (2, 2)))
    assert np.isnan(gpnpu.run(model, g.inputs).outputs[0]).sum() == 16


def test_an_activation_before_a_residual_sum_is_a_lookup(gpnpu, g, tmp_path):
    x = g.Relu(g.Conv(g.input(1, 4, 9, 9), g.array(8, 4, 1, 1)))
    y = g.Conv(x, g.array(8, 8, 1, 1))
    model = g.model(g.Conv(g.Add(x, g.Mul(y, g.Sigmoid(y))), g.array(8, 8, 1, 1)))
    assert "fexp" not in ir_of(gpnpu, model, tmp_path, "--precision", "int8")[1]
    actual = gpnpu.run(model, g.inputs, "--precision", "int8").outputs[0]
    expected = run_onnxruntime(model, g.inputs)[0]
    assert np.abs(actual - expected).max() < 0.03 * np.abs(expected).max()


@pytest.mark.parametrize("seed", SEEDS)
def test_random_pools(gpnpu, g, seed):
    pick = random.Random(seed).choice
    channels, kernel = pick([8, 21, 64]), [pick([2, 3, 3, 5]), pick([1, 3, 3, 7])]
    x = codes(g, pick([1, 2]), 4, pick([13, 31, 40]), pick([15, 29, 36]))
    x = g.requantized(convolve(g, x, channels, 4, 1, 1), 0.05, pick([ZERO, np.uint8(9)]))
    window = {
        "kernel_shape": kernel,
        "strides": pick([[1, 1], [2, 2], [1, 2]]),
        "pads": [pick([0, size // 2]) for size in kernel * 2],
    }
    largest = g.MaxPool(x, **window, ceil_mode=pick([0, 1]), dilations=pick([[1, 1], [2, 1]]))
    mean = g.AveragePool(x, **window, count_include_pad=pick([0, 1]))
    model = g.model(*(g.QuantizeLinear(y, 0.05, ZERO) for y in (x, largest, mean)))
    run = gpnpu.run(model, g.inputs, *pick([*HARDWARE, ("--ocm-size", "32kB")]))
    for actual, expected in zip(run.outputs, run_onnxruntime(model, g.inputs), strict=True):
        assert_layer_match(actual, expected)


def test_overlapping_maxima_share_their_taps(gpnpu, g):
    model = g.model(g.MaxPool(g.input(1, 16, 65, 64, dtype=np.int8), kernel_shape=[1, 5]))
    run = gpnpu.run(model, g.inputs, "--array-size", 4)
    np.testing.assert_array_equal(run.outputs, run_onnxruntime(model, g.inputs))
    # A window alone takes 5 loads, 4 comparisons and a store.
    steps = sum(run.report["breakdown"][cause] for cause in ("alu", "data_array"))
    assert steps < 8 * run.outputs[0].size / 16


@pytest.mark.parametrize("hardware", HARDWARE)
@pytest.mark.parametrize("shape", [(2, 24, 19, 98), (1, 132, 39, 13)])
def test_squeeze_and_excitation_are_products(gpnpu, g, tmp_path, hardware, shape):
    x = g.feed(g.array(shape[0], *shape[2:], shape[1], dtype=np.int8))
    x = g.DequantizeLinear(g.Transpose(x, perm=[0, 3, 1, 2]), 0.05, ZERO)
    means = g.GlobalAveragePool(x)
    gate = g.requantized(g.Sigmoid(g.Add(means, g.array(shape[1], 1, 1))), 1 / 256, np.int8(-128))
    model = g.model(means, g.QuantizeLinear(g.Mul(x, gate), 0.04, ZERO))
    assert ir_of(gpnpu, model, tmp_path)[0].count("contract") == 2
    run, expected = gpnpu.run(model, g.inputs, *hardware), run_onnxruntime(model, g.inputs)
    assert_float_match(run.outputs[0], expected[0])
    assert_layer_match(run.outputs[1], expected[1])


def test_a_leaky_sum_of_codes_takes_four_operations(gpnpu, g):
    slopes = g.random.uniform(-0.5, 1.5, (16, 1, 1)).astype(np.float32)
    y = g.PRelu(g.Add(codes(g, 1, 16, 8, 8), codes(g, 1, 16, 8, 8, scale=0.03)), slopes)
    model = g.model(g.QuantizeLinear(y, 0.07, ZERO))
    run = gpnpu.run(model, g.inputs, "--array-size", 4, "--check")
    assert_layer_match(run.outputs[0], run_onnxruntime(model, g.inputs)[0])
    assert run.report["breakdown"]["alu"] == 4 * run.outputs[0].size / 16


def test_a_leaky_relu_leaves_its_input_for_other_uses(gpnpu, g):
    x = g.Sub(g.input(7, 33), g.input(7, 33))
    slope = g.Neg(g.input(7, 33))
    model = g.model(g.Mul(g.PRelu(g.Add(g.LeakyRelu(x, alpha=0.3), x), slope), slope))
    assert_float_match(gpnpu.run(model, g.inputs).outputs[0], run_onnxruntime(model, g.inputs)[0])


def test_equal_functions_share_a_table(gpnpu, g, tmp_path):
    model = g.model(*(silu(g, codes(g, size)) for size in (300, 5000)))
    ops, text = ir_of(gpnpu, model, tmp_path)
    assert (ops, text.count("= constant")) == (["gather", "gather"], 1)
    run = gpnpu.run(model, g.inputs)
    np.testing.assert_array_equal(run.outputs[1], run_onnxruntime(model, g.inputs)[1])


def test_a_smaller_activation_is_not_slower(gpnpu, g):
    cycles = []
    for size in (500, 3000, 4096, 4100, 70_000, 75_000):
        g.ports, g.inputs, g.nodes = [], [], []
        model = g.model(silu(g, codes(g, size)))
        cycles.append(gpnpu.run(model, g.inputs, "--product", "QC-N").report["metrics"]["cycles"])
    assert all(small < 1.05 * large for small, large in pairwise(cycles))


def test_a_channel_shuffle_stays_in_codes(gpnpu, g, tmp_path):
    joined = g.Concat(codes(g, 1, 6, 5, 5), codes(g, 1, 6, 5, 5, scale=0.03), axis=1)
    turned = g.Transpose(g.Reshape(joined, [1, 2, 6, 5, 5]), perm=[0, 2, 1, 3, 4])
    model = g.model(g.QuantizeLinear(g.Reshape(turned, [1, 12, 5, 5]), 0.05, ZERO))
    assert "float32" not in ir_of(gpnpu, model, tmp_path)[1]
    run = gpnpu.run(model, g.inputs)
    np.testing.assert_array_equal(run.outputs, run_onnxruntime(model, g.inputs))


def test_space_to_depth_by_slices_goes_with_the_quantization(gpnpu, g, tmp_path):
    x = g.QuantizeLinear(g.input(1, 3, 16, 24), 0.03, ZERO)
    parts = [g.Slice(x, [i, j], [99, 99], [2, 3], [2, 2]) for j in (0, 1) for i in (0, 1)]
    x = g.DequantizeLinear(g.Concat(*parts, axis=1), 0.03, ZERO)
    model = g.model(g.QuantizeLinear(convolve(g, x, 8, 12, 3, 3), 0.05, ZERO))
    assert ir_of(gpnpu, model, tmp_path)[0][:2] == ["map", "contract"]
    assert_layer_match(gpnpu.run(model, g.inputs).outputs[0], run_onnxruntime(model, g.inputs)[0])


@pytest.mark.parametrize(
    "window",
    [
        {"kernel_shape": [9, 5], "pads": [4, 1, 2, 3]},
        {"kernel_shape": [7, 6], "strides": [2, 3], "dilations": [2, 1], "ceil_mode": 1},
    ],
)
def test_a_large_maximum_goes_by_axes(gpnpu, g, tmp_path, window):
    model = g.model(g.MaxPool(g.input(1, 3, 40, 21), **window))
    assert ir_of(gpnpu, model, tmp_path)[0].count("reduce") == 2
    run = gpnpu.run(model, g.inputs)
    np.testing.assert_array_equal(run.outputs, run_onnxruntime(model, g.inputs))


def test_a_transposed_convolution_without_overlap_is_one_product(gpnpu, g, tmp_path):
    weights = g.array(6, 2, 2, 3)
    model = g.model(
        g.ConvTranspose(g.input(2, 6, 5, 7), weights, g.array(4), strides=[2, 3], group=2)
    )
    assert ir_of(gpnpu, model, tmp_path)[0].count("contract") == 1
    assert_float_match(gpnpu.run(model, g.inputs).outputs[0], run_onnxruntime(model, g.inputs)[0])


@pytest.mark.parametrize("weight_scale", [1e-8, 0.002])
@pytest.mark.parametrize("bias", [2**31 - 100, 100 - 2**31])
def test_a_bias_near_the_limit_costs_nothing(gpnpu, g, weight_scale, bias):
    x, weights = codes(g, 1, 64, 14, 14), g.array(16, 64, 3, 3, dtype=np.int8)
    scales = np.float32([weight_scale] + [0.002] * 15)

    def layer(first_bias):
        biases = g.DequantizeLinear(np.int32([first_bias] + [7] * 15), scales * 0.05, axis=0)
        y = g.Conv(x, g.DequantizeLinear(weights, scales, axis=0), biases)
        return gpnpu.run(g.model(g.QuantizeLinear(y, 0.25, ZERO)), g.inputs)

    plain, large = layer(7), layer(bias)
    assert large.report["metrics"]["cycles"] == plain.report["metrics"]["cycles"]
    np.testing.assert_array_equal(large.outputs[0][:, 1:], plain.outputs[0][:, 1:])
    expected = np.clip(np.rint(bias * weight_scale * 0.05 / 0.25) + ZERO, -128, 127)
    assert (large.outputs[0][:, 0] == expected).all()


def test_layers_work_while_the_input_arrives(gpnpu, g):
    x = g.requantized(g.input(1, 3, 96, 96), 0.03, ZERO)
    for channels in (3, 16, 16):
        x = g.requantized(convolve(g, x, 16, channels, 3, 3), 0.05, ZERO)
    model = g.model(g.GlobalMaxPool(x))
    hardware = ("--product", "QC-N", "--ext-bw", 3.2)
    early, late = (
        gpnpu.run(model, g.inputs, *hardware, *more) for more in ([], ["--disable-prefetch"])
    )
    assert early.report["metrics"]["cycles"] < 0.8 * late.report["metrics"]["cycles"]
    np.testing.assert_array_equal(early.outputs, late.outputs)


def test_they_do_so_although_a_later_tensor_spills(gpnpu, g):
    x = g.requantized(g.input(1, 3, 128, 128), 0.03, ZERO)
    for channels, stride in ((3, 1), (16, 2), (16, 2)):
        x = convolve(g, x, 16, channels, 3, 3, strides=[stride] * 2)
        x = g.requantized(x, 0.05, ZERO)
    wide = convolve(g, x, 256, 16, 1, 1)
    model = g.model(g.ReduceMax(g.Sub(wide, g.GlobalMaxPool(wide))))
    hardware = ("--product", "QC-N", "--ocm-size", "1MB", "--ext-bw", 3.2, "--one-plan")
    report = gpnpu.run(model, g.inputs, *hardware).report
    assert report["metrics"]["ext_wr_bytes"] >= 4 * 256 * 32 * 32
    loading = 4 * 3 * 128 * 128 / 3.2 * report["hw"]["clock_freq_ghz"]
    assert report["regions"][1]["cycles"] < 0.7 * loading


def test_a_head_works_while_its_output_leaves(gpnpu, g):
    x = g.requantized(convolve(g, codes(g, 1, 16, 48, 48), 48, 16, 3, 3), 0.05, ZERO)
    model = g.model(g.requantized(convolve(g, x, 128, 48, 3, 3), 0.2, ZERO))
    hardware = ("--product", "QC-N", "--ocm-size", "512kB", "--ext-bw", 12.8, "--one-plan")
    early, late = (
        gpnpu.run(model, g.inputs, *hardware, *more) for more in ([], ["--disable-prefetch"])
    )
    metrics, bound = early.report["metrics"], early.report["bound"]
    assert metrics["ext_wr_bytes"] == early.outputs[0].nbytes
    assert metrics["cycles"] < 0.9 * (bound["mac"] + bound["external"])
    np.testing.assert_array_equal(early.outputs, late.outputs)
    assert_layer_match(early.outputs[0], run_onnxruntime(model, g.inputs)[0], step=0.2)


def test_weights_arrive_while_the_banks_are_idle(gpnpu):
    def depthwise_cycles(*options):
        arguments = (
            "zoo:mobilenetv1",
            "--product",
            "QC-P",
            "--timing-only",
            "--one-plan",
            "--json",
        )
        regions = json.loads(gpnpu("run", *arguments, *options).stdout)["regions"]
        return sum(region["cycles"] for region in regions if "depthwise" in region["name"])

    assert depthwise_cycles() < 1.05 * depthwise_cycles("--steady-state")
