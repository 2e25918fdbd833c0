"""Whole models: their outputs, and the figures that must hold of any run."""

import shutil

import numpy as np
import onnx
import pytest

from support import assert_layer_match, assert_model_match, load_arrays, run_onnxruntime

MODELS = [
    "mnist_cntk",
    "mnist_torch_extdata",
    "resnet8_f32",
    "resnet8_qdq",
    "dscnn_kws_qdq",
    "vww_mobilenetv1_qdq",
    "ad01_qdq",
    "microkws_qop",
    "shufflenetv2_qop",
    "superres_espcn",
    "dtln_lstm",
    "ppocrv3_det_seg",
    "ultraface_rfb320",
    "vittrack",
    "yolox_nano",
]
CASES = [
    "auto_pad",
    "constant_weight",
    "dynamic_batch",
    "external_data",
    "names",
    "per_channel",
    "softmax_opset11",
]
HARDWARE = {
    "QC-N": ("--product", "QC-N"),
    "QC-P": ("--product", "QC-P"),
    "QC-U": ("--product", "QC-U"),
    "256kB": ("--ocm-size", "256kB"),
}
CAUSES = {"mac", "alu", "scalar", "data_array", "data_ocm", "data_external", "sync", "stall"}
# As torchvision publishes them. Its ResNet-50 strides in the 3x3 convolution.
GMACS = {"resnet18": 1.814, "resnet50": 4.089, "mobilenetv2": 0.301}


def assert_consistent(report):
    metrics, regions, hw = report["metrics"], report["regions"], report["hw"]
    for region in regions:
        assert set(region["breakdown"]) == CAUSES
        assert sum(region["breakdown"].values()) == region["cycles"]
    for key in ("cycles", "ext_rd_bytes", "ext_wr_bytes"):
        assert sum(region[key] for region in regions) == metrics[key] > 0
    assert sum(region["energy_mj"] for region in regions) == pytest.approx(metrics["energy_mj"])
    macs = report["compile"]["network_macs"]
    assert sum(region["macs"] for region in regions) == macs
    peak = metrics["cycles"] * hw["array_size"] ** 2 * hw["macs_per_pe"]
    assert metrics["mac_utilization"] == pytest.approx(macs / peak)
    assert macs <= peak
    assert metrics["latency_ms"] == pytest.approx(metrics["cycles"] / hw["clock_freq_ghz"] / 1e6)


def assert_same_figures(one, other):
    for key in ("compile", "metrics", "regions"):
        assert one[key] == other[key]


def picture(seed):
    """Patches of colour at several sizes, in the range of a normalized photograph."""
    random = np.random.default_rng(seed)
    layers = [
        np.kron(random.normal(size=(1, 3, patches, patches)), np.ones((224 // patches,) * 2))
        for patches in (1, 4, 28, 224)
    ]
    return (0.45 * sum(layers)).astype(np.float32)


@pytest.fixture(scope="session")
def zoo_file(session_gpnpu):
    def write(name):
        path = session_gpnpu.folder / f"{name}.onnx"
        if not path.exists():
            session_gpnpu("zoo", name, "-o", path)
        return path

    return write


@pytest.mark.parametrize("hardware", HARDWARE)
@pytest.mark.parametrize("name", [f"models/{m}" for m in MODELS] + [f"cases/{c}" for c in CASES])
def test_other_peoples_models_match(gpnpu, shared, name, hardware):
    model = shared / name / "model.onnx"
    run = gpnpu.run(model, load_arrays(model.parent, "input"), *HARDWARE[hardware])
    expected = load_arrays(model.parent, "output")
    assert_model_match(model, run.outputs, expected)
    if name == "cases/per_channel":
        assert_layer_match(run.outputs[0], expected[0])
    assert_consistent(run.report)
    if hardware == "256kB":
        assert run.report["compile"]["max_ocm_bytes"] <= 256 * 1024


@pytest.mark.parametrize("name", GMACS)
def test_zoo_activations_neither_saturate_nor_die(zoo_file, name):
    model = onnx.load(zoo_file(name))
    onnx.checker.check_model(model, full_check=True)
    layers = [node for node in model.graph.node if node.op_type == "QuantizeLinear"]
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    model.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in layers)
    noise = np.random.default_rng(0).uniform(-1, 1, (1, 3, 224, 224)).astype(np.float32)
    for image in (picture(1), noise):
        for node, values in zip(layers, run_onnxruntime(model, [image])[1:], strict=True):
            rectified = onnx.numpy_helper.to_array(constants[node.input[2]]) == -128
            clipped = (values == 127) | ((values == -128) & ~rectified)
            assert clipped.mean() < 0.03, node.name
            assert values.std() > 8, node.name


@pytest.mark.parametrize(
    ("name", "hardware"),
    [(name, "QC-U") for name in GMACS] + [("resnet18", "256kB"), ("mobilenetv2", "QC-N")],
)
def test_zoo_matches_onnx_runtime(gpnpu, zoo_file, name, hardware):
    run = gpnpu.run(f"zoo:{name}", [picture(1)], *HARDWARE[hardware])
    [expected] = run_onnxruntime(zoo_file(name), [picture(1)])
    assert_model_match(zoo_file(name), run.outputs, [expected])
    # Untrained networks give like logits for any input, so the cosine alone would prove little.
    [unrelated] = run_onnxruntime(zoo_file(name), [picture(2)])
    assert np.linalg.norm(run.outputs[0] - expected) < np.linalg.norm(unrelated - expected) / 3
    assert run.report["compile"]["network_macs"] / 1e9 == pytest.approx(GMACS[name], abs=5e-4)
    assert_consistent(run.report)


def test_zoo_file_is_the_same_model(gpnpu, zoo_file):
    built = gpnpu.run("zoo:resnet18", [picture(1)])
    read = gpnpu.run(zoo_file("resnet18"), [picture(1)])
    np.testing.assert_array_equal(built.outputs[0], read.outputs[0])
    assert_same_figures(built.report, read.report)


@pytest.mark.parametrize("name", ["resnet18", "mobilenetv2", "light_resnet50"])
def test_models_without_weights_run(gpnpu, shared, name):
    run = gpnpu.run(shared / "shapes" / f"{name}.onnx", [], "--random-weights")
    gmacs = GMACS[name.removeprefix("light_")]
    assert run.report["compile"]["network_macs"] / 1e9 == pytest.approx(gmacs, abs=5e-4)
    assert run.outputs[0].shape == (1, 1000)
    assert np.isfinite(run.outputs[0]).all()
    assert_consistent(run.report)


def test_resnet18_figures(gpnpu, zoo_file):
    report = gpnpu.json("run", "zoo:resnet18", "--timing-only")
    tensors = onnx.load(zoo_file("resnet18")).graph.initializer
    weights = sum(len(t.raw_data) for t in tensors if t.name.endswith("weight_quantized"))
    assert weights == 11_678_912
    assert report["compile"]["network_macs"] == 1_814_073_344
    assert report["compile"]["max_temp_ext_bytes"] == 0
    assert weights <= report["compile"]["weight_bytes"] <= report["metrics"]["ext_rd_bytes"]
    assert report["metrics"]["mac_utilization"] >= 0.40


@pytest.mark.parametrize(
    "arguments",
    [
        ("zoo:resnet18",),
        ("zoo:resnet18", "--disable-prefetch", "--ext-rd-bw", "16GBps"),
        ("zoo:mobilenetv2", "--product", "QC-P", "--ocm-size", "256kB"),
    ],
    ids=" ".join,
)
def test_timing_only_gives_the_full_runs_figures(gpnpu, arguments):
    full = gpnpu.json("run", *arguments)
    assert_same_figures(gpnpu.json("run", *arguments, "--timing-only"), full)


@pytest.mark.parametrize("hardware", ["QC-U", "QC-N"])
def test_compiled_model_runs_without_its_source(gpnpu, zoo_file, tmp_path, hardware):
    source = tmp_path / "model.onnx"
    shutil.copy(zoo_file("mobilenetv2"), source)
    direct = gpnpu.run(source, [picture(1)], *HARDWARE[hardware])
    gpnpu("compile", source, "-o", "model.elf", *HARDWARE[hardware])
    source.unlink()
    compiled = gpnpu.run("model.elf", [picture(1)])
    np.testing.assert_array_equal(compiled.outputs[0], direct.outputs[0])
    assert_same_figures(compiled.report, direct.report)
