"""Mixtures of experts: the device routes, and loads only the experts that were chosen."""

import numpy as np
import onnx
import pytest

import llamas
from support import assert_float_match

ASSUMPTION = "assumed that the tokens spread evenly"
GROUPS, DEPTH, COLUMNS = 6, 256, 320
MATRIX_BYTES = 4 * DEPTH * COLUMNS

HARDWARE = [
    (),
    ("--product", "QC-N", "--ocm-size", "256kB", "--check"),
    ("--num-cores", "3", "--ocm-size", "512kB", "--check"),
    ("--steady-state",),
    ("--disable-prefetch", "--dram", "lpddr4-3200"),
]


def routed(g, groups):
    """The model, whose inputs are then g's, and its result."""
    g.opset = 29
    x, w = g.array(len(groups), DEPTH), g.array(GROUPS, COLUMNS, DEPTH)
    model = g.model(g.GroupedMatMul(g.feed(x), w, g.feed(np.array(groups)), transB=1))
    products = np.einsum("mk,gnk->mgn", x, w)
    return model, np.take_along_axis(products, np.array(groups)[..., None], 1)


@pytest.mark.parametrize("hardware", HARDWARE)
@pytest.mark.parametrize("tokens", [1, 3, 400])
def test_each_row_meets_its_own_matrix(gpnpu, g, tokens, hardware):
    shares = np.array([30, 10, 0, 3, 1, 1]) / 45
    model, expected = routed(g, g.random.choice(GROUPS, (tokens, 2), p=shares))
    assert_float_match(gpnpu.run(model, g.inputs, *hardware).outputs[0], expected)


@pytest.mark.parametrize(
    ("groups", "loads"),
    [([[5, 0]], 2), ([[1, 4], [4, 1]], 2), ([[1, 4], [2, 1]], 3), ([[0], [1], [2]] * 3, 3)],
)
def test_only_the_chosen_matrices_are_read(gpnpu, g, groups, loads):
    model, _ = routed(g, groups)
    report = gpnpu.run(model, g.inputs).report
    assert report["metrics"]["ext_rd_bytes"] == pytest.approx(loads * MATRIX_BYTES, rel=0.04)
    assert report["compile"]["network_macs"] == np.size(groups) * DEPTH * COLUMNS


@pytest.mark.parametrize(
    "hardware", [(), ("--num-cores", "2", "--ocm-size", "256kB", "--one-plan")]
)
@pytest.mark.parametrize(
    ("groups", "tolerance"), [([[4, 2]], 0), (np.arange(240).reshape(-1, 2) % GROUPS, 0.1)]
)
def test_timing_only_is_a_run_with_even_routing(gpnpu, g, groups, tolerance, hardware):
    """It also moves the rows that a tile leaves idle."""
    model, _ = routed(g, groups)
    onnx.save(model, gpnpu.folder / "routed.onnx")
    full = gpnpu.run(model, g.inputs, *hardware).report
    timed = gpnpu.json("run", "routed.onnx", "--timing-only", *hardware)
    assert timed["metrics"]["cycles"] == pytest.approx(full["metrics"]["cycles"], rel=tolerance)
    assert ASSUMPTION in str(timed)
    assert ASSUMPTION not in str(full)


def test_compiled_model_is_planned_again_and_validated(gpnpu, tmp_path):
    folder = llamas.save("qwen3_moe", tmp_path / "moe")
    inputs = llamas.prefill_inputs(llamas.config_of("qwen3_moe"))
    shapes = (
        "--shape",
        f"sequence_length={len(llamas.PROMPT)}",
        "--shape",
        "past_sequence_length=0",
    )
    gpnpu("compile", folder, *shapes, "-o", "moe.elf")
    for hardware in (), ("--product", "QC-N", "--num-cores", "2"):
        logits = gpnpu.run("moe.elf", inputs, *hardware).outputs[0]
        assert_float_match(logits[0], llamas.expected("qwen3_moe")[0])
    gpnpu("validate", folder, *shapes)
    listing = gpnpu("compile", folder, *shapes, "--emit", "ir", "-o", "-").stdout
    assert "is one of 6 choices" in listing
    assert f"+{2 * 32 * 64}*choice" in listing
