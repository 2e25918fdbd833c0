"""The timing model against the RTL, on a 4x4 core. scripts/rtl_error.py has the larger trial."""

import shutil

import numpy as np
import pytest

from agreement import SMALLEST, compare, compare_random, keep_builds, transformer_steps
from device import PROGRAMS, needs_clang

pytestmark = pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")

OTHER_LATENCIES = {
    "pipeline_stages": 8,
    "branch_penalty": 4,
    "load_latency": 3,
    "ocm_latency": 4,
    "multiply_latency": 4,
    "divide_latency": 17,
    "float_latency": 4,
    "pe_divide_cycles": 9,
    "pe_special_cycles": 5,
}


@pytest.fixture
def core(gpnpu):
    return keep_builds(gpnpu)


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 6, 7, 8])
def test_a_random_graph_agrees(core, seed):
    agreement = compare_random(core, seed, SMALLEST)
    assert agreement.holds, agreement


def test_a_transformer_with_four_bit_weights_agrees(core):
    for step in transformer_steps(core.folder, "w4a8").values():
        agreement = compare(core, *step, *SMALLEST)
        assert agreement.holds, agreement


def test_the_layers_of_a_mobile_network_agree(core, g):
    def coded(x):
        return g.requantized(x, 0.05, np.int8(-20))

    def weights(*shape):
        return g.DequantizeLinear(g.array(*shape, dtype=np.int8), 0.002)

    x = coded(g.Conv(coded(g.input(1, 2, 24, 18)), weights(32, 2, 1, 1)))
    x = coded(g.Conv(x, weights(32, 1, 3, 3), group=32, strides=[2, 2], pads=[1] * 4))
    x = coded(g.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4))
    x = coded(g.Resize(x, None, np.float32([1, 1, 2, 4]), mode="linear"))
    x = coded(g.Mul(x, g.array(32, 1, 1)))
    model = g.model(coded(g.AveragePool(x, kernel_shape=[3, 3], strides=[3, 3])))
    agreement = compare(core, model, g.inputs, *SMALLEST)
    assert agreement.holds, agreement


def region_cycles(core, latencies, *options):
    settings = [word for key, value in latencies.items() for word in ("--set", f"{key}={value}")]
    report = core.json("run", "main.elf", "--no-db", *SMALLEST, *settings, *options)
    return {region["name"]: region["cycles"] for region in report["regions"]}


@needs_clang
def test_every_latency_agrees_to_the_cycle_and_a_change_in_one_model_shows(core):
    core("cc", PROGRAMS / "latencies.c", "-o", "main.elf")
    built, changed = (region_cycles(core, each, "--rtl") for each in ({}, OTHER_LATENCIES))
    assert region_cycles(core, {}) == built
    assert region_cycles(core, OTHER_LATENCIES) == changed
    for key, value in OTHER_LATENCIES.items():
        assert region_cycles(core, {key: value}) != built, key
    assert region_cycles(core, {}, "--ext-latency", "101ns") != built


def test_row_stages_a_residual_epilogue_and_attention_agree(core, g):
    x = g.LayerNormalization(g.input(1, 1, 19, 70), g.array(70), g.array(70))
    y = g.Attention(x, g.input(1, 1, 100, 70), g.input(1, 1, 100, 9))
    codes = g.requantized(g.Softmax(y), 2**-7, np.int8(0))
    weights = g.DequantizeLinear(g.array(9, 9, dtype=np.int8), 2**-7)
    total = g.Add(g.requantized(g.MatMul(codes, weights), 2**-6, np.int8(3)), codes)
    g.opset = 23
    agreement = compare(core, g.model(g.QuantizeLinear(total, 2**-5)), g.inputs, *SMALLEST)
    assert agreement.holds, agreement
