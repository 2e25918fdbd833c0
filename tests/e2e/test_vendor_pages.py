"""Scripts in the manner of the vendors' manuals, with every name that each page shows."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import gpnpu as package
from gpnpu import (
    DEFAULT_HEARTBEAT_PERIOD,
    DEFAULT_MAX_REGION_CYCLES,
    AIPUJob,
    AIPUModel,
    ChimeraJob,
    ChimeraValidationDifference,
    DisableLogger,
    FixedPointModel,
    HWConfig,
    InvalidInputError,
    bind,
    import_cl,
    ops,
    run_graph,
    run_node,
)
from gpnpu.device import Context, Device, Event, Memory, Stream
from gpnpu.directive_builder import DirectiveBuilder
from gpnpu.job import DATA_PATH
from support import ROOT, assert_float_match, run_onnxruntime, save_text

X = np.random.default_rng(1).uniform(-1, 1, (1, 3, 16, 16)).astype(np.float32)
TOOLS = [
    "aipubuild",
    "aipuparser",
    "aipugsim",
    "aipuopt",
    "aipurun",
    "aipugb",
    "aipuocc",
    "aipuoas",
    "aipuold",
]


@pytest.fixture(autouse=True)
def _in_its_own_folder(tmp_path, monkeypatch, device):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(device.env["XDG_CACHE_HOME"]))


def test_the_builders_tools(net, tmp_path, monkeypatch, capfd):
    def tool(name, *words):
        monkeypatch.setattr(sys, "argv", [name, *map(str, words)])
        return getattr(package, name)(), capfd.readouterr().out

    for name in TOOLS:
        status, text = tool(name, "-h")
        assert (status, text.startswith(f"{name} is `gpnpu "), "Usage: " in text) == (0, True, True)
    np.save("x.npy", X)
    assert "Conv" in tool("aipuparser", net)[1]
    assert tool("aipuopt", net, "--calibration", "x.npy", "-o", "int8.onnx")[0] == 0
    assert tool("aipugb", "int8.onnx", "-o", "a.elf")[0] == 0
    assert tool("aipubuild", net, "-o", "b.elf")[0] == 0
    quantized = json.loads(tool("aipugsim", "a.elf", "-i", "x.npy", "--json")[1])
    plain = json.loads(tool("aipurun", "b.elf", "-i", "x.npy", "--json", "-o", "out")[1])
    assert quantized["metrics"]["cycles"] < plain["metrics"]["cycles"]
    assert_float_match(np.load("out/output_0.npy"), run_onnxruntime(net, [X])[0])
    (tmp_path / "a.c").write_text("int seven(void); int main(void) { return seven(); }")
    (tmp_path / "b.s").write_text(".globl seven\nseven: li a0, 7\nret\n")
    assert tool("aipuocc", "-c", "a.c")[0] == tool("aipuoas", "b.s")[0] == 0
    assert tool("aipuold", "a.o", "b.o", "-o", "seven.elf")[0] == 0
    assert package.commands.exec(["seven.elf"]).status == 7
    assert tool("aipugb", "absent.onnx", "-o", "c.elf")[0] == 2


def test_the_builders_device_operators_and_kernels(net, tmp_path):
    package.commands.compile([net, "-o", "net.elf"])
    job = AIPUJob(AIPUModel("net.elf"))
    assert_float_match(job.infer([X])["y"], run_onnxruntime(net, [X])[0])
    again = AIPUJob(model=job.model, inputs=job.inputs)
    assert_float_match(again.infer()["y"], run_onnxruntime(net, [X])[0])
    assert (package.get_cluster_number(), package.get_core_number()) == (1, 1)
    assert (package.get_cur_freq(), package.get_device_status()) == (1700, "idle")
    assert package.get_device_version()

    picture = np.random.default_rng(2).integers(0, 256, (48, 64, 3), np.uint8)
    with DisableLogger():
        small = ops.image_resize(ops.Tensor(picture), (24, 32), "bilinear")
        graph = ops.Graph(small)
        (resized,) = run_graph(graph)
        np.testing.assert_array_equal(run_node(small), resized)
    assert (resized.dtype, graph.perf.cycles > 0) == (np.uint8, True)
    assert abs(resized - np.float32(Image.fromarray(picture).reduce(2))).max() <= 1

    source = """kernel void add(global const float4 *a, global const float4 *b, global float4 *c)
        { int i = get_global_id(0); c[i] += a[i] + b[i]; }"""
    a, b, c = np.arange(6000, dtype="f4"), np.ones(6000, "f4"), np.zeros(6000, "f4")
    bind(source)(a, b, c)
    np.testing.assert_array_equal(c, a + b)
    (tmp_path / "add.cl").write_text(source)
    import_cl("add.cl")
    globals().pop("add")(a, b, c)
    np.testing.assert_array_equal(c, 2 * (a + b))


@pytest.mark.parametrize(
    ("shape", "layout", "expected"),
    [
        ((48, 64), None, (6, 8)),
        ((48, 64, 1), None, (6, 8, 1)),
        ((3, 48, 64), None, (3, 6, 8)),
        ((2, 48, 64, 4), None, (2, 6, 8, 4)),
        ((1, 16, 48, 64), None, (1, 16, 6, 8)),
        ((1, 16, 4, 4), None, (1, 16, 6, 8)),
        ((16, 48, 64), "CHW", (16, 6, 8)),
        ((16, 48, 64), "hwc", (6, 8, 64)),
        ((16, 48, 64), None, "give layout='CHW' or layout='HWC'"),
        ((3, 48, 3), None, "channels first or last"),
        ((1, 4, 4, 3), None, "layout='NHWC'"),
        ((16, 48, 64), "NHWC", "expected CHW or HWC"),
    ],
)
def test_a_pictures_layout_is_seen_given_or_refused(shape, layout, expected):
    if isinstance(expected, str):
        with pytest.raises(InvalidInputError, match=expected):
            ops.image_resize(ops.Tensor(shape=shape), (6, 8), layout=layout)
    else:
        assert ops.image_resize(ops.Tensor(shape=shape), (6, 8), layout=layout).shape == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("for (int i = 0; i < 8; i++) y[i] += 1;", [1] * 8),
        ("y[get_local_id(0)] += 1;", [1] * 8),
        ("for (int i = get_local_id(0); i < 8; i += get_local_size(0)) y[i] += i;", [*range(8)]),
        ("y[get_global_id(0) + get_global_id(1)] = 1;", "several dimensions"),
        ("y[get_group_id(0)] = 1;", "works by groups"),
        ("atomic_add(y, get_global_id(0));", "has atomics"),
    ],
)
def test_a_kernels_default_size_follows_from_the_ids_that_it_reads(body, expected):
    kernel, y = bind(f"kernel void k(global int *y) {{ {body} }}"), np.zeros(8, "i4")
    if isinstance(expected, str):
        with pytest.raises(InvalidInputError, match=f"needs a global size, since it.*{expected}"):
            kernel(y)
    else:
        kernel(y)
        assert y.tolist() == expected


def test_the_job_with_its_documented_arguments(net, tmp_path):
    hardware = "QC-P", "8MB", "4kB", "64GBps", "32GBps", 8, 1.0, 1, "0x0C010000"
    limits = DEFAULT_MAX_REGION_CYCLES, DEFAULT_HEARTBEAT_PERIOD
    options = "", True, [], False, "", False, True, "", False, *limits, [], "ASM", False, 1, "", ""
    job = ChimeraJob(str(net), None, *hardware, *options)
    assert job.hw_config == HWConfig(*hardware)
    assert not job.has_custom_op()
    assert not job.check_quantized_nodes(job.ingest_onnx().graph, ["Quantize"])
    assert "Conv" in job.analyze_network(print_ccl=False)
    assert "contract" in job.generate_fully_quantized_relay()
    job.compile(upload_on_success=False, quiet=True)
    analysis = package.commands.run([net, "--timing-only", "--json"]).json()
    assert job.total_network_gmacs == analysis["compile"]["network_macs"] / 1e9
    labels = "Module Name", "ONNX File", "Product Target", "Number of Cores", "ISS Clock Frequency"
    labels += "L2M Size", "External Read BW", "External Write BW", "MACS per PE", "Max L2M"
    labels += (
        "Max LRM",
        "Max Temp Ext Bytes",
        "Network GMACs",
        "mse",
        "n/a",
        str(job.experiment_path),
    )
    assert [label for label in labels if label not in str(job)] == []

    job.run_inference_harness({}, True, False, "")
    feeds = [{"x": X}, {"x": X / 2}]
    results = job.run_batch_inference_harness(feeds, threads=2)
    references = job.run_batch_ort_harness(feeds, threads=2)
    mse = np.mean((np.float64(results[1]["y"]) - references[1]["y"]) ** 2)
    np.testing.assert_array_equal(job.run_relay_inf_session(feeds[1])["y"], results[1]["y"])
    results[1]["y"][:] = 0
    assert f"{mse:.3g}" in str(job)
    assert_float_match(job.run_onnx_inf_session(feeds[0], False)["y"], references[0]["y"])
    assert len(job.parse_profile_results()) == 9
    assert (
        job.plot_run_statistics(per_core=False, close=True) / f"{job.name}.combined.png"
    ).exists()
    assert all(row["passed"] for row in job.validate_ort_iss({}, quiet=True))
    assert (job.experiment_path / DATA_PATH / "validation_report.xlsx").exists()

    fixed = job.convert_to_fxpt_onnx("")
    model, relay, io_info, path = fixed
    assert isinstance(fixed, FixedPointModel)
    assert (model, relay, io_info, path) == (fixed.onnx, fixed.relay, fixed.io_info, fixed.path)
    assert (path, job.check_quantized_nodes(model.graph, ["Quantize"])) == (
        tmp_path / "net_fxpt.onnx",
        True,
    )


def test_the_jobs_directives_and_differences(net, tmp_path):
    builder = DirectiveBuilder().add(type="Conv", precision="fp16")
    for directives in builder, builder.save("choices.json"):
        job = ChimeraJob.from_hw_config(net, HWConfig(product="QC-N"), directives=directives)
        job.run_inference_harness({"x": X}, compare_ort=False)
        assert "fp16" in {region["precision"] for region in job.profile.regions}

    ours, theirs = (
        save_text(tmp_path / f"{op}.onnx", f"g (float[4] x) => (float[4] y) {{ y = {op}(x) }}")
        for op in ("Neg", "Exp")
    )
    job = ChimeraJob(ours, onnx_ort_override_p=theirs)
    with pytest.raises(ChimeraValidationDifference, match="1 regions differ") as raised:
        job.validate_golden_outputs_vs_iss()
    assert raised.value.rows == job.validate_ort_iss()


@pytest.mark.parametrize("mode", ["endpoint", "root_complex"])
def test_the_runtime_has_models_operators_pictures_and_streams(net, mode):
    device = Device(mode=mode)
    context = Context(device)
    stream, done = Stream(context), Event(context)
    outputs = AIPUJob(context, AIPUModel(device, net)).infer([X], stream)
    stream.record(done)
    assert not outputs["y"].any()
    done.synchronize()
    assert_float_match(outputs["y"], run_onnxruntime(net, [X])[0])
    (negated,) = context.run_operator("Neg", context.upload(X))
    assert isinstance(negated, Memory)
    np.testing.assert_array_equal(negated.read(), -X)
    red = np.zeros((8, 8, 3), np.uint8) + np.uint8([255, 0, 0])
    hsv = package.media.convert(package.media.upload(context, red), "hsv").read()
    assert hsv[0, 0].tolist() == [0, 255, 255]


def test_an_operator_is_checked_from_its_binary_and_its_tiling_function(device):
    example = ROOT / "examples" / "matmul_leaky_relu"
    device("cc", "-c", example / "kernel.c", "-o", "kernel.o")
    shared_library = "-shared", "-fPIC", f"-I{ROOT}/include", "-o", "liboptiling.so"
    subprocess.run(["cc", example / "tiling.c", *shared_library], check=True)
    rng = np.random.default_rng(3)
    a, b, bias = (rng.integers(-9, 10, shape) for shape in ((256, 64), (64, 160), 160))
    inputs, output = [a.astype("f2"), b.astype("f2"), bias.astype("f4")], np.zeros((256, 160), "f4")
    infos = [
        {"shape": [*x.shape], "dtype": x.dtype.name, "format": "ND"} for x in (*inputs, output)
    ]
    plan = package.tiling_func(
        op_type="MatmulLeakyrelu",
        inputs_info=infos[:3],
        outputs_info=infos[3:],
        inputs=inputs,
        outputs=[output],
        attr={},
        lib_path="liboptiling.so",
        soc_version="",
    )
    assert plan.tiling_data.blockdim == plan.blockdim
    workspace = np.zeros(plan.workspace_size).astype(np.uint8)
    package.get_kernel_from_binary("kernel.o", "mix")(*inputs, output, workspace, plan.tiling_data)
    sums = np.float32(a @ b + bias)
    np.testing.assert_array_equal(output, np.where(sums >= 0, sums, sums * 0.001))
