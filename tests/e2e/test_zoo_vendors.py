"""The zoo's networks that vendors quote, against published sizes, real files and ONNX Runtime."""

import numpy as np
import onnx
import pytest

from support import assert_model_match, run_onnxruntime, save_text

# Billions of MACs and millions of parameters, from the papers and from Ultralytics' tables.
PUBLISHED = {
    "mobilenetv1": (0.569, 4.2),
    "vgg16": (15.47, 138.4),
    "inceptionv1": (1.58, 7.0),
    "yolov5n": (4.5 / 2, 1.9),
    "yolov5s": (16.5 / 2, 7.2),
    "yolov5s-relu": (16.5 / 2, 7.2),
    "yolov5m": (49.0 / 2, 21.2),
    "yolov8n": (8.7 / 2, 3.2),
    "yolov8s": (28.6 / 2, 11.2),
    "yolov8m": (78.9 / 2, 25.9),
}
TINY = {"kws": "kws", "vww": "vww", "ad": "ad01", "resnet8": "resnet8"}


def summary(gpnpu, model):
    return gpnpu.json("run", model, "--timing-only", "--no-db")["compile"]


@pytest.mark.parametrize("name", PUBLISHED)
def test_its_size_is_the_published_one(gpnpu, name):
    found = summary(gpnpu, f"zoo:{name}")
    assert found["network_macs"] / 1e9 == pytest.approx(PUBLISHED[name][0], rel=0.01)
    assert found["weight_bytes"] / 1e6 == pytest.approx(PUBLISHED[name][1], rel=0.04)


@pytest.mark.parametrize("name", TINY)
def test_a_tiny_one_has_the_macs_of_mlperfs_file(gpnpu, shared, name):
    real = summary(gpnpu, shared / f"deployed/tflite_{TINY[name]}_int8/model.tflite")
    assert summary(gpnpu, f"zoo:tiny-{name}")["network_macs"] == real["network_macs"]


@pytest.mark.parametrize(
    "name", ["mobilenetv1", "inceptionv1", "yolov5n", "yolov8n", *(f"tiny-{n}" for n in TINY)]
)
def test_it_computes_what_onnx_runtime_does(gpnpu, tmp_path, name):
    path = tmp_path / "model.onnx"
    gpnpu("zoo", name, "-o", path)
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    shape = [dim.dim_value or 1 for dim in model.graph.input[0].type.tensor_type.shape.dim]
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    expected = run_onnxruntime(path, [x])
    assert_model_match(path, gpnpu.run(f"zoo:{name}", [x]).outputs, expected)
    for output in expected:
        assert 0.2 < np.sqrt(np.mean(output**2)) < 6, "the signal has died or saturated"


@pytest.mark.parametrize("gate_first", [False, True])
@pytest.mark.parametrize("gate_is_output", [False, True])
def test_a_quantized_silu_is_one_lookup_unless_its_gate_is_needed(
    gpnpu, tmp_path, gate_first, gate_is_output
):
    gate = ", int8[1,32,64,64] g" * gate_is_output
    path = save_text(
        tmp_path / "silu.onnx",
        f"""silu (uint8[1,32,64,64] x) => (int8[1,32,64,64] y{gate}) {{
            real = DequantizeLinear(x, step, middle)
            sigmoid = Sigmoid(real)
            g = QuantizeLinear(sigmoid, fine, lowest)
            gate = DequantizeLinear(g, fine, lowest)
            product = Mul({"gate, real" if gate_first else "real, gate"})
            y = QuantizeLinear(product, step, lowest)
        }}""",
        step=np.float32(0.05),
        fine=np.float32(1 / 255),
        middle=np.uint8(100),
        lowest=np.int8(-120),
    )
    ir = gpnpu("compile", path, "--emit", "ir").stdout
    assert (ir.count("  gather "), ir.count(" = constant int8[256] ")) == (1, 1)
    assert ("  map " in ir) == gate_is_output
    x = np.random.default_rng(0).integers(0, 256, (1, 32, 64, 64), np.uint8)
    for actual, expected in zip(
        gpnpu.run(path, [x]).outputs, run_onnxruntime(path, [x]), strict=True
    ):
        np.testing.assert_array_equal(actual, expected)
