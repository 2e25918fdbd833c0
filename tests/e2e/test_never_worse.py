"""More hardware is never slower, and the bound is never beaten."""

import json
import random
from itertools import pairwise

import numpy as np
import onnx
import pytest

import never_worse
from networks import Network
from support import ROOT, assert_float_match, run_onnxruntime
from test_planning import residual_network, timed

SLOW = "--product", "QC-N", "--ocm-size", "512kB", "--ext-bw", 6.4


@pytest.mark.parametrize("seed", range(6))
def test_zoo_models_on_random_hardware(command, seed):
    model = ["zoo:resnet18", "zoo:tiny-vww", "zoo:tiny-kws"][seed % 3]
    steps = list(never_worse.steps_from_a_point(command, model, random.Random(seed)))
    assert steps
    assert [str(step) for step in steps if step.is_worse] == []


@pytest.mark.parametrize("seed", range(3))
def test_fewer_tokens_on_random_hardware(command, seed):
    model = "zoo:bert-base:layers=1:tokens={size}"
    steps = list(never_worse.steps_from_a_point(command, model, random.Random(seed)))
    assert never_worse.SMALLER in [step.axis for step in steps]
    assert [str(step) for step in steps if step.is_worse] == []


def test_cores_that_would_not_help_stay_idle(gpnpu):
    one, eight = (timed(gpnpu, "zoo:resnet18", "--num-cores", n) for n in (1, 8))
    assert eight["metrics"]["cycles"] == one["metrics"]["cycles"]
    assert (one["metrics"]["idle_cores"], eight["metrics"]["idle_cores"]) == (0, 7)
    for core in range(8):
        own = [region for region in eight["regions"] if region["core"] == core]
        assert sum(region["cycles"] for region in own) == eight["metrics"]["cycles"]
    text = gpnpu("run", "zoo:resnet18", "--num-cores", 8, "--timing-only", "--no-db").stdout
    assert "7 of 8, which would not make it faster" in text
    forced = timed(gpnpu, "zoo:resnet18", "--num-cores", 8, "--one-plan")
    assert forced["metrics"]["idle_cores"] == 0
    assert forced["metrics"]["cycles"] > eight["metrics"]["cycles"]
    assert forced["point_key"] != eight["point_key"]


def test_idle_cores_in_a_full_run_an_elf_and_a_trace(gpnpu):
    hardware = "--product", "QC-N", "--num-cores", 8, "--ext-bw", 128
    source = gpnpu.json("run", "zoo:tiny-vww", *hardware, "--no-db", "--trace", "t", "-o", "out")
    assert 0 < source["metrics"]["idle_cores"] < 7  # so that barriers pass without them
    gpnpu("compile", "zoo:tiny-vww", *hardware, "-o", "m.elf")
    for again in ("run", "m.elf"), ("replay", "t"):
        assert gpnpu.json(*again, "--no-db")["metrics"] == source["metrics"]
    alone = gpnpu.run("zoo:tiny-vww", (), "--product", "QC-N").outputs[0]
    np.testing.assert_array_equal(np.load(gpnpu.folder / "out/output_0.npy"), alone)


def test_a_batch_that_would_spill_goes_a_sample_at_a_time(gpnpu, g):
    one, two = (timed(gpnpu, "zoo:mobilenetv2", *SLOW, "--batch-size", n) for n in (1, 2))
    for keys in ["cycles"], ["ext_rd_bytes", "ext_wr_bytes"]:
        alone, together = (sum(run["metrics"][key] for key in keys) for run in (one, two))
        assert together <= 2 * never_worse.TOLERANCE * alone
    model = residual_network(g, 6)
    small = "--product", "QC-N", "--ocm-size", "64kB", "--ext-bw", 1.6
    chosen, whole = (gpnpu.run(model, g.inputs, *small, *more) for more in ((), ("--one-plan",)))
    assert chosen.report["metrics"]["cycles"] <= whole.report["metrics"]["cycles"]
    np.testing.assert_array_equal(chosen.outputs[0], whole.outputs[0])


def test_a_point_of_a_sweep_has_the_plan_of_a_run(gpnpu):
    fixed = "zoo:tiny-vww", "--product", "QC-N", "--ocm-size", "64kB", "--num-cores", 4
    bandwidths = "0.8", "1", "3.2", "12.8", "14", "51.2"
    points = gpnpu.json("sweep", *fixed, "--ext-bw", ",".join(bandwidths), "--no-db")
    assert len({point["metrics"]["instructions"] for point in points}) > 1
    for point, bandwidth in zip(points, bandwidths, strict=True):
        assert point["metrics"] == timed(gpnpu, *fixed, "--ext-bw", bandwidth)["metrics"]


def test_an_elf_says_what_it_was_planned_for(gpnpu):
    gpnpu("compile", "zoo:tiny-vww", "--ext-bw", 51.2, "-o", "m.elf")
    assert not timed(gpnpu, "m.elf")["notices"]
    slower = timed(gpnpu, "m.elf", "--ext-bw", 1.6)
    assert not slower["replanned"]
    assert "planned for reads of 51.2 GBps" in slower["notices"][0]
    assert slower["point_key"] != timed(gpnpu, "zoo:tiny-vww", "--ext-bw", 1.6)["point_key"]


def test_the_bound_by_hand(gpnpu, g, tmp_path):
    weights = g.array(256, 64)
    onnx.save(g.model(g.MatMul(g.input(32, 256), weights)), tmp_path / "m.onnx")
    hardware = "--array-size", 8, "--clock-freq-ghz", 1, "--ext-bw", 4
    read, written = 4 * (32 * 256 + 256 * 64), 4 * 32 * 64
    assert timed(gpnpu, "m.onnx", *hardware)["bound"] == {
        "by": "external",
        "cycles": (read + written) // 4,
        "mac": 32 * 256 * 64 // 64,
        "lanes": 32 * 64 // 64,
        "ocm_bus": (read + written) // (8 * 16),
        "external": (read + written) // 4,
    }


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_keep_to_their_bounds_and_gain_from_more(gpnpu, command, tmp_path, seed):
    onnx.save(Network(seed).finish(), tmp_path / "m.onnx")
    report = timed(gpnpu, "m.onnx", "--array-size", 8, "--num-cores", 1 + seed % 3)
    assert 0 < report["bound"]["cycles"] <= report["metrics"]["cycles"]
    assert all(region["bound"]["cycles"] <= region["cycles"] for region in report["regions"])
    steps = never_worse.steps_from_a_point(command, str(tmp_path / "m.onnx"), random.Random(seed))
    assert [str(step) for step in steps if step.is_worse] == []


def generation(gpnpu, command, *options):
    sizes = {"hidden_size": 256, "intermediate_size": 768, "vocab_size": 8000}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "num_hidden_layers": 2}
    config = {"model_type": "llama", "max_position_embeddings": 4096, **sizes, **heads}
    (gpnpu.folder / "config.json").write_text(json.dumps(config))
    return gpnpu.json(command, "config.json", "--precision=w8a8", "--product=QC-P", *options)


def test_a_generation_is_not_slower_on_more_cores(gpnpu):
    work = "--prompt-tokens=64", "--new-tokens=3", "--ext-bw=25.6"
    points = generation(gpnpu, "sweep", *work, "--num-cores=1,2,8")
    for fewer, more in pairwise(point["metrics"]["cycles"] for point in points):
        assert more <= never_worse.TOLERANCE * fewer


def test_a_generation_has_the_bound_and_the_gating_of_all_its_steps(gpnpu):
    fixed = "--prompt-tokens=4", "--timing-only", "--set=power_gating=on"
    runs = [generation(gpnpu, "generate", *fixed, "--new-tokens", count) for count in (2, 12)]
    assert runs[1]["bound"]["ocm_bus"] > 5 * runs[0]["bound"]["ocm_bus"]
    energy = sum(step["energy_mj"] for step in runs[1]["steps"])
    assert energy == pytest.approx(runs[1]["metrics"]["energy_mj"])


def test_more_macs_do_not_slow_a_model_that_is_near_its_bound(gpnpu):
    runs = [timed(gpnpu, "zoo:resnet18", "--macs-per-pe", macs) for macs in (16, 64)]
    assert runs[1]["metrics"]["cycles"] <= never_worse.TOLERANCE * runs[0]["metrics"]["cycles"]


def cycles(gpnpu, model, *options):
    return timed(gpnpu, model, "--set=ocm_latency=8", *options)["metrics"]["cycles"]


def test_a_tensor_that_just_fits_does_not_crowd_out_the_blocks(gpnpu, g, tmp_path):
    x = g.Relu(g.MatMul(g.input(96, 16), g.array(16, 384)))
    for _ in range(2):
        x = g.Add(x, g.MatMul(g.Relu(g.MatMul(x, g.array(384, 1536))), g.array(1536, 384)))
    onnx.save(g.model(x), tmp_path / "m.onnx")
    small = "--ext-bw=3.2", "--ocm-size=256kB"
    assert cycles(gpnpu, "m.onnx", *small) < 0.9 * cycles(gpnpu, "m.onnx", *small, "--one-plan")


def test_an_output_in_parts_is_assembled_where_that_gains(gpnpu, g, tmp_path):
    x = g.Conv(g.input(1, 3, 48, 48), g.array(16, 3, 1, 1))
    heads = [g.Conv(x, g.array(channels, 16, 1, 1)) for channels in (4, 1, 40)]
    joined = g.Reshape(g.Concat(*heads, axis=1), [1, 45, 48 * 48])
    onnx.save(g.model(g.Transpose(joined, perm=[0, 2, 1])), tmp_path / "m.onnx")
    sizes = [cycles(gpnpu, "m.onnx", *SLOW, f"--ocm-size={size}kB") for size in (384, 512, 2048)]
    assert max(sizes) < 1.15 * min(sizes)


def test_the_first_plan_does_not_write_an_output_an_element_at_a_time(gpnpu, g, tmp_path):
    x = g.input(1, 30000, 1)
    onnx.save(g.model(g.Concat(g.Relu(x), g.Abs(x), g.Neg(x), axis=2)), tmp_path / "m.onnx")
    first, chosen = (cycles(gpnpu, "m.onnx", *SLOW, *more) for more in (["--one-plan"], []))
    assert first < 1.1 * chosen


def test_a_long_sum_for_each_channel_loads_its_tensor_once(gpnpu, g):
    x = g.Conv(g.input(1, 2, 120, 128), g.array(12, 2, 1, 1))
    model = g.model(g.GlobalAveragePool(g.Abs(x)), g.GlobalMaxPool(x))
    run = gpnpu.run(model, g.inputs, "--product", "QC-N", "--ocm-size", "64kB")
    assert run.report["metrics"]["ext_rd_bytes"] < 3 * 12 * 120 * 128 * 4
    for ours, theirs in zip(run.outputs, run_onnxruntime(model, g.inputs), strict=True):
        assert_float_match(ours, theirs)


def test_a_large_model_leaves_room_for_its_blocks(gpnpu):
    fixed = ROOT / "examples/llama-8b", "--precision=w8a8", "--prompt-tokens=512", "--new-tokens=1"
    run = gpnpu.json("generate", *fixed, "--timing-only", "--one-plan", "--no-db")
    assert run["metrics"]["cycles"] < 1.5 * run["bound"]["cycles"]
