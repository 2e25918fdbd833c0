"""Nodes that run users' kernels, against numpy and ONNX Runtime."""

import json
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from device import needs_clang
from gpnpu import ChimeraJob
from graphs import Graph
from support import ROOT, assert_float_match, run_onnxruntime

pytestmark = needs_clang

EXAMPLE = ROOT / "examples" / "custom_op"
SMALL = ("--product", "QC-N")
KERNELS = """
kernel void twice(global const float *x, global float *y) {
    y[get_global_id(0)] = 2 * x[get_global_id(0)];
}
kernel void sigmoid(global const float *x, global float *y) {
    y[get_global_id(0)] = 1 / (1 + exp(-x[get_global_id(0)]));
}
kernel void stray(global const float *x, global float *y) {
    y[get_global_id(0) + 1] = x[get_global_id(0)];
}
kernel void rows(global const float *x, global const int *shift, global float *largest,
                 global int *where, global float *workspace, constant int *tiling) {
    int row = get_global_id(0), width = tiling[1], best = 0;
    global float *own = workspace + row * width;
    for (int i = 0; i < width; i++)
        own[i] = x[row * width + i] + shift[i];
    for (int i = 1; i < width; i++)
        best = own[i] > own[best] ? i : best;
    largest[row] = own[best];
    where[row] = best;
}
kernel void flip(global const float *x, global float *y, local float *tile, int spread) {
    int i = get_local_id(0), n = get_local_size(0);
    for (int k = 0; k < spread; k++)
        tile[k * n + i] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = tile[(spread - 1) * n + n - 1 - i];
}
kernel void spin(global const volatile float *x, global float *y) {
    while (*x < 100) {}
}
"""
ATTENTION = """
kernel void attend(global const float *q, global const float *k, global const float *v,
                   global float *y, constant int *tiling) {
    int queries = tiling[2], width = tiling[3], keys = tiling[6];
    int row = get_global_id(0) / width, first = row / queries * keys * width;
    float total = 0, sum = 0;
    for (int key = first; key < first + keys * width; key += width) {
        float score = 0;
        for (int i = 0; i < width; i++)
            score += q[row * width + i] * k[key + i];
        score = exp(score * rsqrt((float)width));
        total += score;
        sum += score * v[key + get_global_id(0) % width];
    }
    y[get_global_id(0)] = sum / total;
}
"""
LIKE_INPUT = {"outputs": [{"shape": "input0", "type": "input0"}]}


@pytest.fixture(scope="module")
def kernels(session_gpnpu):
    (session_gpnpu.folder / "custom.cl").write_text(KERNELS)
    session_gpnpu("cc", "-c", "custom.cl", "-o", "custom.o")
    return session_gpnpu.folder / "custom.o"


@pytest.fixture
def bind(device, kernels):
    """Writes a file of custom ops, and gives the options that name it."""

    def write(*ops):
        ops = [{"source": str(kernels), **op} for op in ops]
        (device.folder / "ops.json").write_text(json.dumps({"version": 1, "custom_ops": ops}))
        return "--custom-ops", "ops.json"

    return write


def save(device, model):
    onnx.save(model, device.folder / "model.onnx")
    return "model.onnx"


def timing_only_cycles(device, model, inputs, *options):
    np.save(device.folder / "x.npy", inputs[0])
    return device.json("run", model, "-i", "x.npy", "--timing-only", *options)["metrics"]["cycles"]


@pytest.fixture
def example(device):
    """The example's model and options, an input, and what numpy makes of it."""
    subprocess.run([sys.executable, EXAMPLE / "make_model.py"], cwd=device.folder, check=True)
    weights, gain = map(
        numpy_helper.to_array, onnx.load(device.folder / "model.onnx").graph.initializer
    )
    x = Graph().array(2, 32, 128)
    h = x @ weights
    y = np.maximum(gain * h / np.sqrt((h * h).mean(-1, keepdims=True) + 1e-5), 0)
    return ("--custom-ops", EXAMPLE / "ops.json"), x, y


def test_the_example_matches_numpy_and_counts_its_macs(device, example):
    options, x, y = example
    run = device.run("model.onnx", [x], *options, "--check")
    assert_float_match(run.outputs[0], y)
    region = next(region for region in run.report["regions"] if "norm" in region["nodes"])
    assert region["macs"] == y.size
    assert {row["function"] for row in run.report["functions"]} >= {"rms_scale"}


def test_a_timing_only_run_lets_a_kernel_cross_large_tensors(device, g, bind):
    """Without a kernel, such a run holds its tensors in pieces of about 8MB."""
    model = save(device, g.model(g.Neg(g.input(800064), name="step")))
    (device.folder / "step.json").write_text('[{"name": "step", "custom_op": "twice"}]')
    run = ["run", model, *bind({"entry": "twice"}), "--directives", "step.json"]
    run += ["--ocm-size", "1MB"]
    assert device.json(*run, "--timing-only")["metrics"] == device.json(*run)["metrics"]


def test_what_if_binds_the_same_kernels(device, example):
    run = ["run", "model.onnx", *example[0], "--batch-size", 2, "--macs-per-pe", 8]
    device(*run)
    macs = device.json("report", "--what-if")["what_if"][-1]
    assert macs["metrics"] == device.json(*run, "--macs-per-pe", 16)["metrics"]


def test_an_elf_is_planned_again_without_clang(device, example):
    options, x, y = example
    device("compile", "model.onnx", *options, "--batch-size", 2, "-o", "model.elf")
    cycles = device.run("model.onnx", [x], *options).report["metrics"]["cycles"]
    device.env["GPNPU_CLANG"] = device.env["GPNPU_LLD"] = "absent"
    assert device.run("model.elf", [x]).report["metrics"]["cycles"] == cycles
    for hardware in [(), SMALL, ("--num-cores", 3, "--ocm-size", "256kB"), ("--steady-state",)]:
        run = device.run("model.elf", [x], *hardware)
        assert_float_match(run.outputs[0], y)
        assert (
            timing_only_cycles(device, "model.elf", [x], *hardware)
            == run.report["metrics"]["cycles"]
        )
    assert "launch" in device("objdump", "model.elf").stdout
    assert "needs the ONNX model" in device("run", "model.elf", "--ccl-op-nodes=a", status=2).stderr


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_a_kernel_keeps_its_types_in_a_converted_model(device, g, bind, precision):
    x, first, second = g.input(16, 32), g.array(32, 32), g.array(32, 8)
    doubled = g.twice(g.MatMul(x, first), domain="example")
    model = g.model(g.MatMul(doubled, second))
    model.graph.value_info.append(helper.make_tensor_value_info(doubled, 1, [16, 32]))
    np.save(device.folder / "sample.npy", g.inputs[0])
    calibration = ("--calibration", "sample.npy") * (precision == "int8")
    options = (*bind({"entry": "twice"}), "--precision", precision, *calibration)
    expected = 2 * g.inputs[0] @ first @ second
    error = device.run(model, g.inputs, *options).outputs[0] - expected
    assert 0 < np.abs(error).max() < 0.03 * np.abs(expected).max()


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("used", [(0, 1), (1,)])
def test_several_outputs_a_workspace_and_tiling(device, g, bind, cores, used):
    x, shift = g.input(24, 40), np.arange(24) % 3
    results = g.Rows(g.Transpose(x), shift, outputs=2, domain="example")
    outputs = [{"shape": ["input0[0]"], "type": kind} for kind in ("float32", "int64")]
    options = bind({"entry": "rows", "outputs": outputs, "workspace": "4 * input0"})
    model = g.model(*(g.Neg(results[index]) for index in used))
    run = device.run(model, g.inputs, *options, *SMALL, "--num-cores", cores, "--check")
    shifted = g.inputs[0].T + shift.astype(np.float32)
    for ours, index in zip(run.outputs, used, strict=True):
        np.testing.assert_array_equal(ours, -(shifted.max, shifted.argmax)[index](1), strict=True)


@pytest.mark.parametrize("ocm", ["256kB", "1MB", "16MB"])
@pytest.mark.parametrize("more", [(), ("--num-cores", 2), ("--steady-state",)])
def test_local_memory_spares_residents_and_prefetched_weights(device, g, bind, ocm, more):
    x, weights = g.input(128, 256), [g.array(256, 256) / 16 for _ in range(3)]
    skip = g.MatMul(x, weights[0])
    flipped = g.flip(g.Relu(g.MatMul(skip, weights[1])), domain="example")
    model = g.model(g.Add(g.MatMul(g.twice(flipped, domain="example"), weights[2]), skip))
    arguments = {"spread": 32, "tile": "32 * 64 * 4"}
    flip = {"entry": "flip", "local": 64, "arguments": arguments, **LIKE_INPUT}
    options = (*bind(flip, {"entry": "twice", **LIKE_INPUT}), "--ocm-size", ocm, *more)
    run = device.run(model, g.inputs, *options)
    h = g.inputs[0] @ weights[0]
    inner = np.maximum(h @ weights[1], 0).reshape(-1, 64)[:, ::-1].reshape(h.shape)
    assert_float_match(run.outputs[0], 2 * inner @ weights[2] + h)
    timed = timing_only_cycles(device, save(device, model), g.inputs, *options)
    assert timed == run.report["metrics"]["cycles"]


def region_of(run, node):
    return next(region for region in run.report["regions"] if node in region["nodes"])


@pytest.fixture
def between(g):
    """A kernel of 64 waves on the small array, between two other nodes."""
    x = g.input(64, 64)
    model = g.model(g.Softmax(g.twice(g.Softmax(x), domain="example")))
    model.graph.node[1].name = "kernel"

    def softmax(rows):
        return np.exp(rows) / np.exp(rows).sum(1, keepdims=True)

    return model, softmax(2 * softmax(g.inputs[0]))


def test_every_core_takes_a_share_of_the_work_groups(device, g, bind, between):
    cycles = {}
    for most in (None, 2, 1):
        options = bind({"entry": "twice", "cores": most, **LIKE_INPUT})
        run = device.run(between[0], g.inputs, *options, *SMALL, "--num-cores", 4, "--check")
        assert_float_match(run.outputs[0], between[1])
        cycles[most] = region_of(run, "kernel")["cycles"]
    assert 1.6 * cycles[None] < cycles[2] < cycles[1] / 1.6


def test_operands_stay_in_the_ocm(device, g, bind, between):
    options = *bind({"entry": "twice", **LIKE_INPUT}), *SMALL, "--check"
    (device.folder / "far.json").write_text('[{"pattern": "*", "placement": "external"}]')
    runs = [
        device.run(between[0], g.inputs, *options, *more)
        for more in [(), ("--directives", "far.json")]
    ]
    for run in runs:
        assert_float_match(run.outputs[0], between[1])
    near, far = (region_of(run, "kernel") for run in runs)
    assert near["ext_rd_bytes"] == near["ext_wr_bytes"] == 0
    assert far["ext_rd_bytes"] == far["ext_wr_bytes"] == 64 * 64 * 4
    assert 4 * near["cycles"] < far["cycles"]


def calls(device, model, *options):
    device("compile", save(device, model), *options, "--emit", "ir", "-o", "model.ir")
    return re.findall(r'call "(\w+)"', (device.folder / "model.ir").read_text())


@pytest.mark.parametrize(
    ("op", "options", "count"),
    [
        ({"op_type": "Sigmoid"}, (), 2),
        ({"nodes": ["Sigmoid_0"]}, (), 1),
        ({}, ("--ccl-op-nodes", "Sigmoid_0,Sigmoid_2"), 2),
        ({"name": "mine"}, ("--ccl-op-nodes", "Sigmoid_2=mine"), 1),
        ({}, ("--directives", "directives.json"), 1),
    ],
)
def test_ways_to_replace_a_standard_node(device, g, bind, op, options, count):
    (device.folder / "directives.json").write_text('[{"pattern": "*_2", "custom_op": "sigmoid"}]')
    model = g.model(g.Sigmoid(g.Neg(g.Sigmoid(g.input(4, 50)))))
    options = (*bind({"entry": "sigmoid", **op}), *options)
    assert calls(device, model, *options) == ["sigmoid"] * count
    assert_float_match(
        device.run(model, g.inputs, *options).outputs[0], run_onnxruntime(model, g.inputs)[0]
    )


def wrapped(g, kind):
    """A model whose middle node doubles its input, by a sub-graph or a function."""
    inner = Graph()
    result = inner.Mul(inner.input(4, 50), 2.0)
    body = inner.model(result).graph
    x = g.Relu(g.input(4, 50))
    if kind == "sub_graph":
        y = g.QuadricCustomOp(x, domain="com.quadric", ccl_func_name="twice", sub_graph=body)
        return g.model(g.Neg(y))
    model = g.model(g.Neg(g.twice(x, domain="example")))
    nodes = [helper.make_node("Add", ["a", "a"], ["b"])]
    opsets = model.opset_import[:1]
    model.functions.append(helper.make_function("example", "twice", ["a"], ["b"], nodes, opsets))
    return model


@pytest.mark.parametrize("kind", ["sub_graph", "function"])
def test_a_body_runs_without_a_kernel_and_is_the_reference_with_one(device, g, bind, kind):
    model = wrapped(g, kind)
    for options, kernels in [((), []), (bind({"entry": "twice"}), ["twice"])]:
        assert calls(device, model, *options) == kernels
        ours = device.run(model, g.inputs, *options).outputs[0]
        np.testing.assert_array_equal(ours, -2 * np.maximum(g.inputs[0], 0))
        report = device.json("validate", "model.onnx", *options)
        assert all(row["checked"] and row["passed"] for row in report["comparisons"])
    wrong = bind({"entry": "sigmoid", "name": "twice"})
    report = json.loads(device("validate", "model.onnx", *wrong, "--json", status=1).stdout)
    assert report["first_divergence"].endswith("_1")


def test_validate_marks_a_kernel_without_a_reference(device, example):
    report = device.json("validate", "model.onnx", *example[0])
    verdicts = {row["region"]: row["passed"] for row in report["comparisons"]}
    assert verdicts == {"project": True, "norm": None, "activate": True}
    assert "unchecked" in device("validate", "model.onnx", *example[0]).stdout


def attention_model():
    g = Graph(opset=23)
    return g, g.model(g.Attention(g.input(1, 2, 6, 8), g.input(1, 2, 10, 8), g.input(1, 2, 10, 8)))


def test_a_kernel_replaces_attention(device, bind):
    g, model = attention_model()
    (device.folder / "attend.cl").write_text(ATTENTION)
    options = bind({"source": "attend.cl", "op_type": "Attention"})
    assert calls(device, model, *options) == ["attend"]
    ours = device.run(model, g.inputs, *options).outputs[0]
    assert_float_match(ours, run_onnxruntime(model, g.inputs)[0])
    assert device.json("validate", "model.onnx", *options)["passed"]


def test_a_job_takes_an_attention_kernel(device, monkeypatch):
    monkeypatch.chdir(device.folder)
    monkeypatch.setenv("XDG_CACHE_HOME", device.env["XDG_CACHE_HOME"])
    g, model = attention_model()
    (device.folder / "attend.cl").write_text(ATTENTION)
    job = ChimeraJob(save(device, model), attn_stub_src_path="attend.cl")
    assert 'call "attend"' in job.generate_fully_quantized_relay()
    (ours,) = job.run_inference_harness(g.inputs).values()
    assert_float_match(ours, run_onnxruntime(model, g.inputs)[0])
    assert [row["passed"] for row in job.validate_ort_iss(g.inputs)] == [True]


def test_a_job_prints_stubs_and_takes_custom_ops(device, g, kernels, monkeypatch):
    monkeypatch.chdir(device.folder)
    monkeypatch.setenv("XDG_CACHE_HOME", device.env["XDG_CACHE_HOME"])
    path = save(device, g.model(g.Neg(g.input(8), name="step")))
    assert "kernel void op0_step" in ChimeraJob(path, ccl_op_nodes=["step"]).analyze_network()
    job = ChimeraJob(path, custom_ops={"source": kernels, "entry": "twice"}, ccl_op_nodes=["step"])
    (ours,) = job.run_inference_harness(g.inputs, compare_ort=False).values()
    np.testing.assert_array_equal(ours, 2 * g.inputs[0])


@pytest.mark.parametrize("precision", ["int8", "fp16"])
@pytest.mark.parametrize(
    "binding",
    [{"ccl_op_nodes": "step"}, {"directives": [{"name": "step", "custom_op": "twice"}]}],
)
def test_a_job_validates_the_kernel_and_not_the_node_it_replaces(
    device, g, kernels, monkeypatch, precision, binding
):
    monkeypatch.chdir(device.folder)
    product = g.MatMul(g.input(4, 8), g.array(8, 8))
    path = save(device, g.model(g.Neg(product, name="step")))
    op = {"source": kernels, "entry": "twice"}
    job = ChimeraJob(path, custom_ops=op, precision=precision, **binding)
    assert [r["region"] for r in job.validate_ort_iss() if r["passed"] is False] == ["step"]


def test_a_job_writes_a_quantized_model_that_has_a_custom_node(device, example, monkeypatch):
    monkeypatch.chdir(device.folder)
    monkeypatch.setenv("XDG_CACHE_HOME", device.env["XDG_CACHE_HOME"])
    written = ChimeraJob("model.onnx", custom_ops=EXAMPLE / "ops.json").convert_to_fxpt_onnx()
    assert {"RmsScale", "QuantizeLinear"} <= {node.op_type for node in written.onnx.graph.node}
    assert 'call "rms_scale"' in written.relay


def test_stubs_compile_and_run_with_their_own_bindings(device, g):
    x = g.input(3, 5, dtype=np.float16)
    odd = g.Odd(x, None, g.input(2, dtype=np.int64), domain="example", name="*/ ??/\n[x]", k=2)
    mask = g.Mask(g.Abs(x, name="kernel"), domain="example")
    model = g.model(odd, mask)
    model.graph.output[1].CopyFrom(helper.make_tensor_value_info(mask, TensorProto.BOOL, [7]))
    stubs = device("analyze", save(device, model), "--stubs", "--ccl-op-nodes", "kernel").stdout
    assert stubs.count("kernel void") == 3
    (device.folder / "stubs.cl").write_text(stubs)
    (device.folder / "ops.json").write_text(stubs.split("--custom-ops:")[1].removesuffix("*/\n"))
    run = device.run(model, g.inputs, "--custom-ops", "ops.json")
    assert [(y.shape, y.dtype, y.any()) for y in run.outputs] == [
        ((3, 5), np.float32, False),
        ((7,), np.bool_, False),
    ]


def test_a_fault_names_the_kernel_and_its_line(device, g, bind):
    model = save(device, g.model(g.stray(g.input(64), domain="example")))
    error = device("run", model, *bind({"entry": "stray", **LIKE_INPUT}), status=3).stderr
    assert "stray" in error
    assert "custom.cl:9" in error


def test_a_runaway_kernel_has_the_limit_of_a_launch(device, g, bind):
    model = save(device, g.model(g.spin(g.input(64), domain="example")))
    options = bind({"entry": "spin", **LIKE_INPUT})
    error = device("run", model, *options, "--ext-latency=100us", status=3).stderr
    assert "more than 1000000000 cycles" in error


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"entry": "thrice"}, ["no kernel 'thrice'", "twice"]),
        ({"source": "absent.cl"}, ["absent.cl"]),
        ({"source": "foreign.o"}, ["foreign.o"]),
        ({"source": "broken.cl"}, ["broken.cl:1", "undeclared"]),
        ({"globl": 4}, ["globl", "global"]),
        ({"name": "other"}, ["'other' binds no node"]),
        ({"nodes": "twice_9"}, ["no node matches 'twice_9'", "twice_0"]),
        ({"outputs": None}, ["does not declare the type", "'outputs'"]),
        ({"outputs": {"shape": [4], "type": "int8"}}, ["float *y", "output 0", "int8"]),
        ({"outputs": {"shape": [4], "type": "complex"}}, ["'type' is 'complex'"]),
        ({"entry": "flip"}, ["local float *tile", "'arguments'"]),
        ({"entry": "flip", "arguments": {"tile": 4}}, ["int spread", "no attribute"]),
        ({"entry": "flip", "arguments": {"tile": 1 << 25, "spread": 1}}, ["local memory", "OCM"]),
        ({"entry": "rows"}, ["const int *shift", "output 0"]),
        ({"arguments": {"n": 1}}, ["'arguments' gives 'n'"]),
        ({"workspace": 64}, ["'workspace' is given"]),
        ({"local": 128}, ["twice_0", "work-group of 128", "64 PEs"]),
        ({"local": 48}, ["256 is not a multiple of the local size 48"]),
        ({"global": "input0[2]"}, ["'global'", "input0 has 2 dimensions"]),
        ({"global": "input1"}, ["'input1' is not"]),
        ({"global": "4 / 0"}, ["divides by zero"]),
        ({"global": "(" * 999}, ["nested too deeply"]),
        ({"macs": -1}, ["'macs'", "expected 0 to"]),
    ],
)
def test_bad_bindings_are_named(device, g, bind, change, words):
    (device.folder / "foreign.o").write_bytes(b"\x7fELF\x02\x01\x01" + bytes(80))
    (device.folder / "broken.cl").write_text("kernel void twice() { nothing++; }")
    model = save(device, g.model(g.twice(g.input(4, 64), domain="example")))
    options = bind({"name": "twice", "entry": "twice", **LIKE_INPUT, **change})
    error = device("run", model, *options, *SMALL, status=2).stderr
    assert all(word in error for word in words), error
