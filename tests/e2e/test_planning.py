"""What the compiler decides: cores, memory, prefetch, and how near the roofline that comes."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from support import ROOT, assert_float_match, assert_layer_match, load_arrays, run_onnxruntime


def timed(gpnpu, model, *options):
    return gpnpu.json("run", model, "--timing-only", "--no-db", *options)


def residual_network(g, batch):
    x = g.input(batch, 8, 96, 96)
    for _ in range(2):
        inner = g.Relu(g.Conv(x, g.array(8, 8, 3, 3) / 8, pads=[1] * 4))
        x = g.Add(x, g.Conv(inner, g.array(8, 8, 1, 1) / 3))
    x = g.Flatten(g.GlobalAveragePool(g.Conv(x, g.array(256, 8, 1, 1), strides=[4, 4])))
    return g.model(g.Softmax(g.Gemm(x, g.array(256, 300) / 16)))


def test_the_compiler_meets_its_targets(command):
    done = subprocess.run(
        [sys.executable, ROOT / "scripts" / "targets.py", "--gpnpu", command],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert done.stdout in (ROOT / "docs" / "compiler.md").read_text(), "update the manual's table"


@pytest.mark.parametrize("first", ["Conv", "Pad", "ConvTranspose"])
def test_a_core_may_first_see_only_the_padding_of_a_tensor(gpnpu, g, first):
    t = g.Conv(g.input(1, 16, 3, 24), g.array(16, 16, 1, 1))
    padded = {
        "Conv": lambda: g.Conv(t, g.array(16, 16, 1, 1), pads=[1, 0, 1, 0]),
        "Pad": lambda: g.Conv(g.Pad(t, [0, 0, 3, 0, 0, 0, 3, 0]), g.array(16, 16, 1, 1)),
        "ConvTranspose": lambda: g.ConvTranspose(t, g.array(16, 16, 1, 1), strides=[2, 1]),
    }[first]()
    model = g.model(padded, g.Conv(t, g.array(64, 16, 3, 3), pads=[1] * 4))
    expected = run_onnxruntime(model, g.inputs)
    for cores in range(2, 9):
        for product in "QC-N", "QC-U":
            run = gpnpu.run(model, g.inputs, "--product", product, "--num-cores", cores)
            for ours, theirs in zip(run.outputs, expected, strict=True):
                assert_float_match(ours, theirs)


@pytest.mark.parametrize(("cores", "batch"), [(2, 1), (3, 1), (8, 1), (4, 4), (2, 3), (4, 2)])
def test_several_cores_give_the_bits_of_one(gpnpu, g, cores, batch):
    model = residual_network(g, batch)
    one = gpnpu.run(model, g.inputs, "--product", "QC-N")
    several = gpnpu.run(model, g.inputs, "--product", "QC-N", "--num-cores", cores)
    np.testing.assert_allclose(one.outputs[0], run_onnxruntime(model, g.inputs)[0], atol=1e-5)
    np.testing.assert_array_equal(several.outputs[0], one.outputs[0])
    cycles = several.report["metrics"]["cycles"]
    assert cycles < one.report["metrics"]["cycles"] / cores**0.5
    for core in range(cores):
        assert sum(r["cycles"] for r in several.report["regions"] if r["core"] == core) == cycles


def test_a_sample_for_each_core_needs_no_exchange(gpnpu):
    report = timed(gpnpu, "zoo:resnet18", "--num-cores", 4, "--batch-size", 4, "--one-plan")
    assert report["compile"]["max_temp_ext_bytes"] == 0
    assert report["metrics"]["ext_wr_bytes"] == 4 * 1000 * 4


def test_tiling_across_layers_keeps_the_outputs(gpnpu, g):
    model = residual_network(g, 1)
    roomy = gpnpu.run(model, g.inputs)
    tight = gpnpu.run(model, g.inputs, "--ocm-size", "256kB")
    np.testing.assert_array_equal(tight.outputs[0], roomy.outputs[0])
    # Layer by layer, seven results of this size would go out.
    assert tight.report["metrics"]["ext_wr_bytes"] < 3 * g.inputs[0].nbytes


def test_the_least_ocm_spills_nothing(gpnpu):
    least = timed(gpnpu, "zoo:resnet18")["compile"]["min_ocm_bytes"]
    report = timed(gpnpu, "zoo:resnet18", "--ocm-size", f"{least // 1024}kB")
    assert report["compile"]["max_temp_ext_bytes"] == 0


def test_a_steady_state_reads_only_the_input(gpnpu):
    first = gpnpu.run("zoo:resnet18")
    later = gpnpu.run("zoo:resnet18", (), "--steady-state")
    np.testing.assert_array_equal(later.outputs[0], first.outputs[0])
    assert later.report["metrics"]["ext_rd_bytes"] == 3 * 224 * 224 * 4
    assert later.report["metrics"]["cycles"] < first.report["metrics"]["cycles"]
    gpnpu("compile", "zoo:resnet18", "--steady-state", "-o", "steady.elf")
    assert timed(gpnpu, "steady.elf")["metrics"] == later.report["metrics"]


def test_a_steady_state_streams_the_weights_that_do_not_fit(gpnpu):
    report = timed(gpnpu, "zoo:resnet18", "--steady-state", "--ocm-size", "8MB")
    weights = report["compile"]["weight_bytes"]
    assert weights - (8 << 20) < report["metrics"]["ext_rd_bytes"] < weights - (4 << 20)


def test_an_embedding_reads_only_its_rows(gpnpu, g, tmp_path):
    table = g.array(20000, 96)
    ids = np.array([[19999, 0, -2, 7, 7]], np.int32)
    onnx.save(g.model(g.Relu(g.Gather(table, g.feed(ids)))), tmp_path / "lookup.onnx")
    np.save(tmp_path / "ids.npy", ids)
    options = ("--dram", "lpddr5-6400")
    full = gpnpu.run("lookup.onnx", [ids], *options)
    np.testing.assert_array_equal(full.outputs[0], np.maximum(table[ids], 0))
    assert full.report["metrics"]["ext_rd_bytes"] == 5 * 96 * 4 + 5 * 4
    assert (
        timed(gpnpu, "lookup.onnx", "-i", "ids.npy", *options)["metrics"] == full.report["metrics"]
    )
    assert "gathered indices" in gpnpu("run", "lookup.onnx", "--timing-only", "--no-db").stderr


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize(
    "options", [(), ("--lrm-size", 1, "--ocm-size", "256kB", "--num-cores", 3)]
)
def test_a_long_function_of_a_byte_is_looked_up(gpnpu, g, dtype, options):
    x = g.DequantizeLinear(g.input(700, 500, dtype=dtype), 0.03, dtype(17))
    model = g.model(g.QuantizeLinear(g.Erf(x), 0.01, dtype(100)))
    run = gpnpu.run(model, g.inputs, *options)
    assert_layer_match(run.outputs[0], run_onnxruntime(model, g.inputs)[0])
    assert sum(region["breakdown"]["alu"] for region in run.report["regions"]) < 200


def test_a_narrow_concatenation_is_stored_in_whole_requests(gpnpu, g):
    planes = [g.input(600, 800, 1, dtype=np.uint8) for _ in range(3)]
    run = gpnpu.run(g.model(g.Concat(*planes, axis=2)), g.inputs, "--ocm-size", "1MB")
    np.testing.assert_array_equal(run.outputs[0], np.concatenate(g.inputs, axis=2))
    # A request for each byte would take 1,200,000 cycles.
    assert run.report["metrics"]["cycles"] < 200_000


def test_a_transpose_moves_long_runs(gpnpu, g):
    model = g.model(g.Relu(g.Transpose(g.input(6400, 128))))
    run = gpnpu.run(model, g.inputs)
    np.testing.assert_array_equal(run.outputs[0], np.maximum(g.inputs[0].T, 0))
    assert run.report["metrics"]["cycles"] < 2 * g.inputs[0].nbytes * 1.7 / 128


@pytest.mark.parametrize("cores", [1, 3])
def test_a_model_for_one_sample_is_repeated_for_a_batch(gpnpu, g, cores):
    model = residual_network(g, 1)
    samples = g.array(3, 8, 96, 96)
    one = gpnpu.run(model, g.inputs)
    run = gpnpu.run(model, [samples], "--batch-size", 3, "--num-cores", cores)
    expected = np.concatenate([run_onnxruntime(model, [x[None]])[0] for x in samples])
    np.testing.assert_allclose(run.outputs[0], expected, atol=1e-5)
    assert run.report["compile"]["network_macs"] == 3 * one.report["compile"]["network_macs"]
    assert run.report["compile"]["weight_bytes"] == one.report["compile"]["weight_bytes"]


@pytest.mark.parametrize("name", ["shufflenetv2_qop", "dtln_lstm", "vittrack"])
def test_trained_models_are_repeated_for_a_batch(gpnpu, shared, name):
    folder = shared / "models" / name
    inputs = load_arrays(folder, "input")
    others = [x[..., ::-1] for x in inputs]
    singles = [gpnpu.run(folder / "model.onnx", x).outputs for x in (inputs, others)]
    both = [np.concatenate(pair) for pair in zip(inputs, others, strict=True)]
    run = gpnpu.run(folder / "model.onnx", both, "--batch-size", 2)
    for actual, *expected in zip(run.outputs, *singles, strict=True):
        # A float reduction may be spread over the PEs in another way, and so round otherwise.
        np.testing.assert_allclose(actual, np.concatenate(expected), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(("groups", "cores"), [(2, 1), (3, 1), (2, 3)])
def test_a_shuffle_that_spills_is_not_stored_an_element_at_a_time(gpnpu, g, groups, cores):
    x = g.Conv(g.input(1, 4, 45, 40), g.array(13, 4, 1, 1))
    parts = [g.Relu(g.Conv(x, g.array(13, 13, 1, 1))) for _ in range(groups)]
    split = g.Reshape(g.Concat(*parts, axis=1), [1, groups, 13, 45, 40])
    mixed = g.Reshape(g.Transpose(split, perm=[0, 2, 1, 3, 4]), [1, groups * 13, 45, 40])
    model = g.model(g.GlobalMaxPool(g.Conv(mixed, g.array(8, groups * 13, 3, 3))))
    hardware = "--product", "QC-N", "--ocm-size", "32kB", "--ext-bw", 6.4, "--num-cores", cores
    run = gpnpu.run(model, g.inputs, *hardware, "--one-plan", "--check")
    assert_float_match(run.outputs[0], run_onnxruntime(model, g.inputs)[0])
    metrics = run.report["metrics"]
    assert metrics["ext_wr_bytes"] > groups * 13 * 45 * 40 * 4
    moving = (metrics["ext_rd_bytes"] + metrics["ext_wr_bytes"]) / 6.4e9
    assert metrics["latency_ms"] < 3 * moving * 1e3
