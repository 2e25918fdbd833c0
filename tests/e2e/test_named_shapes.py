"""Dimensions by name, shapes from calibration, and ports by pattern."""

import shlex

import numpy as np
import onnx
import pytest
from PIL import Image

from gpnpu import ChimeraJob, InvalidInputError, sweep
from gpnpu.device import AIPUModel, Device
from support import run_onnxruntime, save_text

RANDOM = np.random.default_rng(0)
X, PAST = (RANDOM.uniform(-1, 1, (1, length, 4)).astype("f") for length in (3, 5))
MASK = np.ones((1, 3, 1), "f")
SIZES = ("--shape", "seq=3", "--shape", "past_len=5")


@pytest.fixture
def model(tmp_path):
    for name, value in {"x": X, "mask": MASK, "past": PAST}.items():
        np.save(tmp_path / f"{name}.npy", value)
    return save_text(
        tmp_path / "model.onnx",
        """g (float[batch, seq, 4] x, float[batch, seq, 1] mask, float[batch, past_len, 4] past)
          => (float[batch, total, 4] y) {
            masked = Mul(x, mask)
            all = Concat<axis = 1>(past, masked)
            y = MatMul(all, W)
        }""",
        W=np.linspace(-1, 1, 16, dtype="f").reshape(4, 4),
    )


def expected(path):
    return run_onnxruntime(path, [X, MASK, PAST])[0]


def shapes_of(report):
    return [port["shape"] for port in report["inputs"] + report["outputs"]]


def test_every_command_takes_a_dimension_by_name(gpnpu, model):
    wanted = [[2, 3, 4], [2, 3, 1], [2, 5, 4], [2, 8, 4]]
    sizes = (*SIZES, "--shape", "batch=2")
    report = gpnpu.json("run", model, *sizes)
    assert shapes_of(report) == wanted
    assert f"{report['metrics']['cycles']:,}" in gpnpu("report", "--what-if").stdout
    gpnpu("compile", model, *sizes, "-o", "model.elf")
    assert shapes_of(gpnpu.json("run", "model.elf", "--no-db")) == wanted
    assert gpnpu.json("analyze", model, *sizes)["nodes"][-1]["outputs"][0]["shape"] == wanted[-1]
    (point,) = gpnpu.json("sweep", model, *sizes, "--no-db")
    assert point["metrics"]["cycles"] == report["metrics"]["cycles"]
    gpnpu("validate", model, *sizes)
    gpnpu("quantize", model, *sizes, "--seed", "0", "-o", "int8.onnx")
    assert shapes_of(gpnpu.json("run", "int8.onnx", *sizes, "--no-db")) == wanted


@pytest.mark.parametrize("name", ["encoder_sequence_length / 2", "it's"])
def test_the_suggested_options_can_be_pasted_into_a_shell(gpnpu, model, name):
    renamed = onnx.load(model)
    renamed.graph.input[2].type.tensor_type.shape.dim[1].dim_param = name
    onnx.save(renamed, model)
    refusal = gpnpu("run", model, "--no-db", status=2).stderr
    suggested = refusal.split("fix them with ")[1].split(" or an input file")[0]
    report = gpnpu.run(model, (), *shlex.split(suggested.replace("=N", "=3"))).report
    assert shapes_of(report)[-1] == [1, 6, 4]


def test_a_name_sizes_a_raw_file(gpnpu, model, tmp_path):
    X.tofile(tmp_path / "x.bin")
    sizes = ("--shape", "seq=3", "--shape", "batch=1")
    (y,) = gpnpu.run(model, [MASK, PAST], "-i", "x=x.bin", *sizes).outputs
    np.testing.assert_allclose(y, expected(model), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            "",
            "[batch, seq, 4], with symbolic dimensions; fix them with --shape seq=N --shape past_",
        ),
        ("-i x.npy", "input 'past' has shape [1, past_len, 4]"),
        ("--shape pastlen=5", "did you mean 'past_len'"),
        ("--shape total=8", "with the dimensions 'batch', 'seq', 'past_len'"),
        ("--shape seq=2x3", "dimension 'seq' is given 2x3; expected one number"),
        ("--shape seq=2 --shape seq=3", "dimension 'seq' is already 2, so it cannot be 3"),
        ("--shape seq=4 -i x.npy", "needs the shape [batch, 4, 4], as dimension 'seq' is 4"),
        ("--shape x=3x4", "needs the shape [batch, seq, 4]"),
    ],
)
def test_errors_name_the_dimension(gpnpu, model, options, message):
    assert message in gpnpu("run", model, "--no-db", *options.split(), status=2).stderr


def test_a_name_of_an_input_and_of_a_dimension(gpnpu, tmp_path):
    path = save_text(tmp_path / "n.onnx", "g (float[1, n] n) => (float[1, n] y) { y = Neg(n) }")
    for shape in ("n=7", "n=1x7"):
        assert shapes_of(gpnpu.run(path, (), "--shape", shape).report) == [[1, 7], [1, 7]]


def test_python_takes_dimensions_by_name(model, tmp_path):
    shapes = {"seq": 3, "past": (1, 5, 4)}
    assert AIPUModel(Device(), model, shapes).outputs[0].shape == (1, 8, 4)
    job = ChimeraJob(model, shapes=shapes, precision="fp32", experiment_path=tmp_path)
    job.compile()
    assert "1x8x4" in job.analyze_network()
    y = job.run_inference_harness([X, MASK, PAST])["y"]
    np.testing.assert_allclose(y, expected(model), atol=1e-6)
    (point,) = sweep(model, shapes=shapes)
    assert point["metrics"]["cycles"] == job.profile.cycles
    with pytest.raises(InvalidInputError, match="as dimension 'seq' is 3"):
        job.run_inference_harness([PAST, MASK, PAST])


def test_quantize_takes_shapes_from_calibration(gpnpu, model, tmp_path):
    files = [f"--calibration={name}={name}.npy" for name in ("x", "mask", "past")]
    gpnpu("quantize", model, *files, "-o", "int8.onnx")
    gpnpu("quantize", model, *files, *SIZES, "-o", "sized.onnx")
    assert (tmp_path / "int8.onnx").read_bytes() == (tmp_path / "sized.onnx").read_bytes()
    np.testing.assert_allclose(expected(tmp_path / "int8.onnx"), expected(model), atol=0.05)
    # What is given comes first, and stacked samples are no batch.
    for name, value in {"x": X, "mask": MASK, "past": PAST}.items():
        np.save(tmp_path / f"{name}.npy", np.concatenate([value, value]))
    run = gpnpu.run(model, (), "--precision=int8", *files, "--shape", "mask=1x2x1")
    assert shapes_of(run.report)[-1] == [1, 7, 4]
    samples = [{"x": X, "mask": MASK, "past": PAST}]
    written = ChimeraJob(model, calibration=samples).convert_to_fxpt_onnx()
    assert written.io_info["outputs"][0].shape == (1, 8, 4)


def test_a_calibration_image_gives_its_size(gpnpu, tmp_path):
    text = "g (float[1, 3, h, w] x) => (float[1, 2, h, w] y) { y = Conv(x, W) }"
    path = save_text(tmp_path / "conv.onnx", text, W=np.ones((2, 3, 1, 1), "f"))
    Image.linear_gradient("L").resize((9, 6)).save(tmp_path / "a.png")
    run = gpnpu.run(path, (), "--precision=int8", "--calibration=a.png")
    assert shapes_of(run.report)[0] == [1, 3, 6, 9]


@pytest.fixture
def heads(tmp_path):
    names = ["y", "k0", "k1", "k[01]"]
    nodes = [onnx.helper.make_node("Neg", ["x"], [name]) for name in names]
    x, *outputs = (onnx.helper.make_tensor_value_info(name, 1, [2]) for name in ["x", *names])
    graph = onnx.helper.make_graph(nodes, "g", [x], outputs)
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(
        onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), tmp_path / "h.onnx"
    )
    return tmp_path / "h.onnx"


@pytest.mark.parametrize(
    ("ignored", "left"),
    [
        ("k*", ["y"]),
        ("k?", ["y", "k[01]"]),
        ("k[01]", ["y", "k0", "k1"]),
        ("k[^0], y", ["k0", "k[01]"]),
    ],
)
def test_ports_are_ignored_by_pattern(gpnpu, heads, ignored, left):
    report = gpnpu.run(heads, (), "--io-to-ignore", ignored).report
    assert [port["name"] for port in report["outputs"]] == left
    job = ChimeraJob(heads, io_to_ignore=ignored, validate_iss=False)
    assert list(job.run_onnx_inf_session({"x": np.ones(2, "f")})) == left


def test_a_pattern_must_match(gpnpu, heads):
    refusal = gpnpu("run", heads, "--no-db", "--io-to-ignore", "present*", status=2).stderr
    assert "no input or output 'present*'" in refusal
