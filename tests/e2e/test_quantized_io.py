"""--quantized-io: the host converts between floats and the device's codes."""

import numpy as np
import pytest

import gpnpu as package
from converting import cosine, quantize, residual_network
from graphs import Graph
from support import run_onnxruntime


@pytest.fixture
def g():
    return Graph(opset=21)


def rounded(g, x, scale, zero):
    return g.DequantizeLinear(g.QuantizeLinear(x, scale, zero), scale, zero)


def traffic(report):
    return report["metrics"]["ext_rd_bytes"], report["metrics"]["ext_wr_bytes"]


@pytest.mark.parametrize("zero", [np.int8(-3), np.uint8(200), np.int16(5), np.uint16(9)], ids=repr)
def test_only_codes_cross_and_they_round_as_onnx_says(gpnpu, g, save, zero):
    x = g.array(64, 64) * 100
    x[0, :6] = [0.25, 0.75, -0.25, 1e30, -np.inf, np.inf]
    y = g.Flatten(rounded(g, g.Unsqueeze(g.feed(x), [0]), 0.5, zero))
    (expected,) = run_onnxruntime(save(g, y), g.inputs)
    plain = gpnpu.run("model.onnx", g.inputs)
    coded = gpnpu.run("model.onnx", g.inputs, "--quantized-io")
    np.testing.assert_array_equal(coded.outputs[0], expected, strict=True)
    saved = np.subtract(traffic(plain.report), traffic(coded.report))
    assert list(saved) == [x.size * (4 - zero.itemsize)] * 2


def test_a_network_keeps_its_outputs_in_fewer_cycles_also_when_compiled(gpnpu, g, save):
    save(g, residual_network(g))
    converted = quantize(gpnpu, "--calibration", "samples", "--quantized-io")
    del converted.metadata_props[:]
    plain, coded = gpnpu.run(converted, g.inputs), gpnpu.run("out.onnx", g.inputs)
    np.testing.assert_array_equal(coded.outputs[0], plain.outputs[0], strict=True)
    assert coded.report["metrics"]["cycles"] < plain.report["metrics"]["cycles"]
    gpnpu("compile", "out.onnx", "-o", "out.elf")
    for options in ([], ["--ocm-size", "1MB"]):
        done = gpnpu.run("out.elf", g.inputs, "--check", *options)
        np.testing.assert_array_equal(done.outputs[0], plain.outputs[0])
    gpnpu("validate", "out.onnx")
    assert "is compiled" in gpnpu("run", "out.elf", "--quantized-io", status=2).stderr


def test_a_conversion_quantizes_its_outputs_too(gpnpu, g, save):
    y = g.Conv(g.input(1, 3, 32, 32), g.array(8, 3, 1, 1))
    (expected,) = run_onnxruntime(save(g, y), g.inputs)
    done = gpnpu.run("model.onnx", g.inputs, "--precision", "int8", "--quantized-io")
    assert done.report["metrics"]["ext_wr_bytes"] == expected.size
    assert cosine(done.outputs[0], expected) > 0.999
    job = package.ChimeraJob(gpnpu.folder / "model.onnx", quantized_io=True)
    (actual,) = job.run_inference_harness(g.inputs).values()
    np.testing.assert_array_equal(actual, done.outputs[0])


def test_a_port_that_needs_its_floats_keeps_them_and_is_named(gpnpu, g, save):
    twice, read = g.input(4, 8), g.input(4, 8)
    zero = np.int8(0)
    finer = g.Add(rounded(g, twice, 0.5, zero), rounded(g, twice, 0.01, zero))
    save(g, g.Softmax(g.Add(finer, g.Add(rounded(g, read, 0.5, zero), read))))
    plain = gpnpu.run("model.onnx", g.inputs)
    coded = gpnpu.run("model.onnx", g.inputs, "--quantized-io")
    np.testing.assert_array_equal(coded.outputs[0], plain.outputs[0])
    notes = gpnpu("run", "model.onnx", "--no-db", "--quantized-io").stderr
    assert "and 1 more stay float on the device" in notes
    assert "note: output '" in notes
