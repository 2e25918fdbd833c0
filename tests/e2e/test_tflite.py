"""TFLite files as a whole: other people's models, refusals, damage, and each way to use one."""

import io
import json
import re
import struct
import zipfile

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema

from device import needs_clang
from gpnpu import ChimeraJob
from gpnpu.device import AIPUJob, AIPUModel, Context
from serving import Server
from support import (
    ROOT,
    assert_float_match,
    assert_quantized_match,
    load_arrays,
    run_onnxruntime,
)
from tflite_cases import CASES, build, lstm, window
from tflite_files import RELU, SAME, SIGN_BIT, TANH, VALID, Net, options

SAME_NETWORKS = {
    "ad01_int8": "ad01_qdq",
    "kws_int8": "dscnn_kws_qdq",
    "resnet8_int8": "resnet8_qdq",
    "resnet8_float": "resnet8_f32",
    "vww_int8": "vww_mobilenetv1_qdq",
}


def classifier(form="int8"):
    """With the names and the open batch that the converter writes."""
    net = Net(form)
    x, w = net.input(1, 12, 12, 3), net.weights(16, 3, 3, 3, axis=0)
    a = net.op("CONV_2D", [x, w, net.bias(16, x, w)], window("Conv2D", SAME, (2, 2), RELU))
    w = net.weights(1, 3, 3, 16, axis=3)
    settings = window("DepthwiseConv2D", SAME, (1, 1), depthMultiplier=1)
    b = net.op("DEPTHWISE_CONV_2D", [a, w, net.bias(16, a, w)], settings)
    c = net.op("ADD", [a, b], options("Add", fusedActivationFunction=RELU))
    d, w = net.op("MEAN", [c, [1, 2]], options("Reducer")), net.weights(10, 16)
    y = net.op("FULLY_CONNECTED", [d, w, net.bias(10, d, w)], options("FullyConnected"))
    names = ["image:0", "net/conv/Relu;net/conv/BiasAdd", "net/depthwise", "net/add", "net/pool"]
    for tensor, name in zip((x, a, b, c, d, y), [*names, "scores:0"], strict=True):
        tensor.table.name = name
    net.expected = net.run()[0]
    net.open_axes(0)
    return net


def assert_match(ours, theirs):
    if theirs.dtype == np.float32:
        assert_float_match(ours, theirs)
    else:
        assert_quantized_match(ours, theirs, 1)


@pytest.fixture
def refusal(gpnpu, tmp_path):
    def of(content, name="m.tflite"):
        (tmp_path / name).write_bytes(content.pack() if isinstance(content, Net) else content)
        return gpnpu("run", name, "--no-db", status=2).stderr

    return of


@pytest.mark.parametrize("name", [*SAME_NETWORKS, "kws_hybrid"])
def test_other_peoples_models_match(gpnpu, shared, name):
    folder = shared / "deployed" / f"tflite_{name}"
    run = gpnpu.run(folder / "model.tflite", load_arrays(folder, "input"))
    assert_match(run.outputs[0], load_arrays(folder, "output")[0])


@pytest.mark.parametrize("product", ["QC-N", "QC-P", "QC-U"])
@pytest.mark.parametrize("name", SAME_NETWORKS)
def test_cycles_are_those_of_the_same_network_in_onnx(gpnpu, shared, name, product):
    ours, theirs = (
        gpnpu.json("run", shared / path, "--timing-only", "--no-db", "--product", product)
        for path in (
            f"deployed/tflite_{name}/model.tflite",
            f"models/{SAME_NETWORKS[name]}/model.onnx",
        )
    )
    assert ours["compile"]["network_macs"] == theirs["compile"]["network_macs"]
    # That ONNX file starts by transposing and quantizing floats, and the TFLite file by neither.
    start = theirs["regions"][1]["cycles"] if name == "vww_int8" else 0
    assert ours["metrics"]["cycles"] == pytest.approx(theirs["metrics"]["cycles"] - start, rel=0.1)


def test_a_layer_is_one_region_with_the_files_name(gpnpu, tmp_path):
    net = classifier()
    run = gpnpu.run(net.save(tmp_path / "any name.bin"), net.inputs)
    assert_match(run.outputs[0], net.expected)
    names = [region["name"] for region in run.report["regions"]]
    assert "net/add" in run.report["regions"][2]["nodes"]
    assert names == ["default", "net/conv/Relu", "net/depthwise", "net/pool", "scores:0"]
    text = gpnpu("run", "any name.bin", "--no-db").stdout
    assert "image:0: int8 1x12x12x3" in text
    assert "scores:0: int8 1x10" in text


@pytest.mark.parametrize("form", ["float", "int8", "dynamic"])
def test_open_dimensions_follow_the_input(gpnpu, tmp_path, form):
    net = classifier(form)
    net.open_axes(0, 1, 2)
    path = net.save(tmp_path / "m.tflite")
    assert "--shape" in gpnpu("run", path, status=2).stderr
    x = net.random.choice(net.inputs[0].ravel(), (3, 9, 14, 3))
    x[1] //= 4
    assert_match(gpnpu.run(path, [x]).outputs[0], net.run([x])[0])


@pytest.mark.parametrize("padding", [SAME, VALID])
def test_a_transposed_convolution_of_any_size(gpnpu, tmp_path, padding):
    net = Net()
    x, integers = net.input(1, 1, 1, 2), [("int32",)]
    shape = net.op(
        "SHAPE", [x], options("Shape", outType=schema.TensorType.INT32), results=integers
    )
    shape = net.op("MUL", [shape, [1, 2, 2, 2]], results=integers)
    shape = net.op("ADD", [shape, [0, padding, padding, 0]], results=integers)
    net.op(
        "TRANSPOSE_CONV",
        [shape, net.weights(4, 3, 3, 2), x],
        window("TransposeConv", padding, (2, 2)),
    )
    net.run()
    net.open_axes(1, 2)
    x = net.random.normal(size=(1, 5, 4, 2)).astype(np.float32)
    assert_match(gpnpu.run(net.save(tmp_path / "m.tflite"), [x]).outputs[0], net.run([x])[0])


def test_a_sequence_keeps_its_saved_length(gpnpu, tmp_path):
    net = build("lstm0-plain-float")
    [expected] = net.run()
    net.open_axes(1)
    path = net.save(tmp_path / "m.tflite")
    assert_match(gpnpu.run(path, net.inputs).outputs[0], expected)
    assert "2x12x6" in gpnpu("run", path, "--shape", "t0=2x5x6", status=2).stderr


@pytest.mark.parametrize("form", ["float", "dynamic", "int8"])
def test_a_sequence_loads_its_weights_once(gpnpu, tmp_path, form):
    net = Net(form)
    lstm(net, "plain", False, 10, cells=128)
    report = gpnpu.json("run", net.save(tmp_path / "m.tflite"), "--timing-only")
    recurrence = 4 * 128 * 128 * (4 if form == "float" else 1)
    assert recurrence < report["metrics"]["ext_rd_bytes"] < 3 * recurrence


def test_dynamic_range_products_are_of_integers(gpnpu, tmp_path):
    nodes = gpnpu.json("analyze", classifier("dynamic").save(tmp_path / "m.tflite"))["nodes"]
    assert [node["precision"] for node in nodes if node["macs"]] == ["int8"] * 3


def test_names_may_be_empty_or_repeat(gpnpu, tmp_path):
    net = classifier()
    for index, tensor in enumerate(net.graph.tensors):
        tensor.name = "x" if index % 2 or index in net.graph.outputs else None
    assert_match(gpnpu.run(net.save(tmp_path / "m.tflite"), net.inputs).outputs[0], net.expected)
    text = gpnpu("run", "m.tflite", "--no-db").stdout
    assert " tensor_0: int8" in text
    assert " x: int8 1x10" in text


def test_weights_may_follow_the_flatbuffer(gpnpu, tmp_path, refusal):
    net, tail, start = classifier(), b"", 8191
    for buffer in net.model.buffers[1:]:
        buffer.offset, buffer.size = start + len(tail), len(buffer.data)
        tail += buffer.data.tobytes()
        buffer.data = None
    whole = net.pack().ljust(start, b"\0") + tail
    (tmp_path / "m.tflite").write_bytes(whole)
    assert_match(gpnpu.run("m.tflite", net.inputs).outputs[0], net.expected)
    assert "truncated" in refusal(whole[:-1])


def test_all_that_is_unsupported_is_listed(gpnpu, refusal):
    net = Net()
    x = net.op("Mystery", [net.op("Mystery", [net.input(1, 4, 4, 2)])])
    x = net.op("SEGMENT_SUM", [x, [0]])
    x = net.op("ADD", [x, x], options("Add", fusedActivationFunction=SIGN_BIT))
    x = net.op("MUL", [x, x], options("Mul", fusedActivationFunction=TANH))
    x = net.op(
        "FULLY_CONNECTED", [x, net.weights(2, 2)], options("FullyConnected", weightsFormat=1)
    )
    x = net.op("FULLY_CONNECTED", [x, net.weights(2, 2)], options("FullyConnected", quantSpec=[1]))
    x = net.op("TRANSPOSE", [x, net.given(np.array([1, 0], np.int32))])
    net.op("RELU", [net.op("ABS", [x])])
    net.model.operatorCodes[-2].builtinCode = 999
    text = refusal(net)
    for part in (
        "tflite.Mystery (node 't1' and 1 more)",
        "tflite.SEGMENT_SUM (node",
        "ADD with activation 5",
        "MUL with a fused tanh",
        "FULLY_CONNECTED with shuffled weights",
        "FULLY_CONNECTED with the unknown option 5",
        "TRANSPOSE with computed axes",
        "tflite.BUILTIN_999",
    ):
        assert part in text
    assert "tflite.SEGMENT_SUM" in gpnpu("analyze", "m.tflite").stdout


def test_a_loop_may_have_changed_any_variable(refusal):
    net = build("variables0-float")
    net.op("WHILE", [], options("While"), results=[])
    net.graph.operators.insert(-2, net.graph.operators.pop())
    assert "READ_VARIABLE with a variable whose value is unknown" in refusal(net)


def test_strings_are_refused(refusal):
    net = Net()
    net.graph.inputs.append((x := net.tensor((2,), "string")).index)
    net.op("RESHAPE", [x, [2, 1]], like=x)
    assert "input 't0': string tensors are not supported" in refusal(net)


def damage(part, field, value):
    def apply(net):
        places = {"weights": net.graph.tensors[1], "conv": net.graph.operators[0]}
        places |= {"codes": places["weights"].quantization, "window": places["conv"].builtinOptions}
        setattr(places.get(part, net.model), field, value)

    return apply


DAMAGE = {
    "holds 432 bytes, but int8 16x3x3x4 takes 576": damage("weights", "shape", [16, 3, 3, 4]),
    "impossible shape": damage("weights", "shape", [16, -3, 3, 3]),
    "refers to buffer 99": damage("weights", "buffer", 99),
    "which has no data": damage("weights", "buffer", 0),
    "16 scales and 16 zero points along axis 1": damage("codes", "quantizedDimension", 1),
    "the scale nan": damage("codes", "scale", [np.nan] * 16),
    "zero point 300": damage("codes", "zeroPoint", [300] * 16),
    "refers to tensor 77": damage("conv", "inputs", [0, 77]),
    "CONV_2D node 'net/conv/Relu': it lacks input 1": damage("conv", "inputs", [0]),
    "refers to operator code 9": damage("conv", "opcodeIndex", 9),
    "its window is 0": damage("window", "strideW", 0),
    "version 4 of TFLite's schema": damage("model", "version", 4),
    "refers to subgraph 0": damage("model", "subgraphs", []),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_contradiction_is_named(refusal, message):
    net = classifier()
    DAMAGE[message](net)
    assert message in refusal(net)


def test_a_subgraph_that_calls_itself(refusal):
    net = build("composite0-float")
    net.graph.operators[0].builtinOptions2.decompositionSubgraphIndex = 0
    assert "over 100 deep" in refusal(net)


def test_truncated_files(refusal):
    whole = classifier().pack()
    for size in (0, 5, 8, 30, len(whole) // 2, len(whole) - 8):
        assert re.search(
            "'m.tflite': .*(truncated|not a TFLite model: it is empty)", refusal(whole[:size])
        )
    assert "not a TFLite model: it is a Git LFS" in refusal(
        b"version https://git-lfs.github.com/spec"
    )


def test_changed_bytes_never_crash(gpnpu, tmp_path):
    whole, random = np.frombuffer(classifier().pack(), np.uint8), np.random.default_rng(1)
    statuses = set()
    for _ in range(60):
        changed = whole.copy()
        changed[random.integers(8, len(whole), 3)] = random.integers(0, 256, 3)
        (tmp_path / "m.tflite").write_bytes(changed.tobytes())
        statuses.add(gpnpu("run", "m.tflite", "--timing-only", "--no-db", status=None).returncode)
    assert statuses == {0, 2}


def archive(*names):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as opened:
        for name in names:
            opened.writestr(name, "{}")
    return content.getvalue()


FOREIGN = {
    "model.pt": (archive("model/data.pkl", "model/version"), "torch.onnx.export"),
    "script.pt": (archive("script/data/0", "script/data.pkl"), "torch.onnx.export"),
    "old.pth": (b"\x80\x02\x8a\x0a" + (0x1950A86A20F9469CFC6C).to_bytes(10, "little"), "PyTorch"),
    "model.keras": (archive("metadata.json", "config.json"), "from_keras_model"),
    "model.h5": (b"\x89HDF\r\n\x1a\n" + bytes(40), "from_keras_model"),
    "saved_model.pb": (b"\x08\x01\x12\x00", "from_saved_model"),
    "model.gguf": (b"GGUF" + struct.pack("<IQQ", 3, 0, 0), "a GGUF file"),
    "named.onnx": (struct.pack("<Q", 8) + b'{"a":{}}', "a safetensors file"),
    "hands.task": (archive("hand_detector.tflite"), "unpack it"),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_other_formats_are_told_how_to_convert(gpnpu, refusal, name):
    content, advice = FOREIGN[name]
    assert advice in refusal(content, name)
    if name == "saved_model.pb":
        assert advice in gpnpu("run", ".", status=2).stderr


def test_every_command_takes_it(gpnpu, tmp_path):
    net = classifier()
    path = net.save(tmp_path / "m.tflite")
    direct = gpnpu.run(path, net.inputs)
    gpnpu("compile", path, "-o", "m.elf")
    np.testing.assert_array_equal(gpnpu.run("m.elf", net.inputs).outputs[0], direct.outputs[0])
    swept = gpnpu("sweep", path, "--ocm-size", "1MB,16MB", "--csv").stdout
    assert f",{direct.report['metrics']['cycles']}," in swept
    np.save(tmp_path / "x.npy", net.inputs[0])
    gpnpu("validate", path, "-i", "x.npy")
    assert gpnpu.run(path, [], "--batch-size", 4).outputs[0].shape == (4, 10)
    assert "gpnpu run --timing-only" in gpnpu("replay", path, status=2).stderr
    assert "the model" in gpnpu("compile", path, "-o", path, status=2).stderr
    assert path.read_bytes() == net.pack()


def test_quantize_writes_onnx(gpnpu, tmp_path):
    net = classifier("float")
    np.save(tmp_path / "x.npy", net.inputs[0])
    gpnpu("quantize", net.save(tmp_path / "m.tflite"), "-o", "q.onnx", "--calibration", "x.npy")
    onnx.checker.check_model(tmp_path / "q.onnx", full_check=True)
    run = gpnpu.run("q.onnx", net.inputs)
    for ours in run.outputs[0], run_onnxruntime(tmp_path / "q.onnx", net.inputs)[0]:
        np.testing.assert_allclose(ours, net.expected, atol=0.03 * np.abs(net.expected).max())
    codes = gpnpu.json("run", classifier().save(tmp_path / "codes.tflite"))
    assert len(run.report["regions"]) <= len(codes["regions"]) + 2


@pytest.mark.parametrize("form", ["float", "int8", "dynamic"])
def test_a_python_job_compares_it_with_onnx_runtime(tmp_path, form):
    net = classifier(form)
    path, feeds = net.save(tmp_path / "m.tflite"), {"image:0": net.inputs[0]}
    kept = {"bypass_quantization_checks": form != "int8"}
    job = ChimeraJob(path, experiment_path=tmp_path, **kept)
    assert_match(job.run_inference_harness(feeds)["scores:0"], net.expected)
    assert_match(job.run_onnx_inf_session(feeds)["scores:0"], net.expected)
    assert "net/depthwise" in [row["region"] for row in job.validate_ort_iss(feeds)]


def test_a_server_runs_it(gpnpu, tmp_path):
    net, server = classifier(), Server(gpnpu, tmp_path / "log")
    try:
        run = gpnpu.run(net.save(tmp_path / "m.tflite"), net.inputs, server.flag)
    finally:
        server.stop()
    assert_match(run.outputs[0], net.expected)


@needs_clang
def test_a_kernel_runs_a_custom_operator(device, tmp_path):
    net = Net()
    y = net.op("Twice", [net.input(4, 8)])
    y.table.shape = [4, 8]
    net.op("RELU", [y])
    (tmp_path / "k.cl").write_text(
        "kernel void twice(global const float *x, global float *y) {"
        "y[get_global_id(0)] = 2 * x[get_global_id(0)]; }"
    )
    (tmp_path / "ops.json").write_text(json.dumps({"source": "k.cl"}))
    run = device.run(net.save(tmp_path / "m.tflite"), net.inputs, "--custom-ops", "ops.json")
    np.testing.assert_array_equal(run.outputs[0], np.maximum(2 * net.inputs[0], 0))


def test_the_device_runtime_takes_it(tmp_path):
    net, context = classifier(), Context()
    job = AIPUJob(context, AIPUModel(context.device, net.save(tmp_path / "m.tflite")))
    assert_match(job.infer(net.inputs[0])["scores:0"], net.expected)


def test_the_manual_lists_the_operators_and_each_has_a_case():
    rows = re.compile(r'^    \{"([A-Z0-9_]+)",', re.MULTILINE)
    sources = (ROOT / "compiler/frontend/tflite").glob("*.c")
    known = {name for source in sources for name in rows.findall(source.read_text())}
    table = (ROOT / "docs/operators.md").read_text().split("## TFLite")[1].split("\n\n")[1]
    assert set(re.findall(r"\b[A-Z][A-Z0-9_]+\b", table)) == known
    codes = {code.builtinCode for name in CASES for code in build(name).model.operatorCodes}
    assert codes == {getattr(schema.BuiltinOperator, name) for name in known}
