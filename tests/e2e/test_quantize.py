"""--precision and quantize, against ONNX Runtime and numpy."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnxruntime.quantization import calibrate, write_calibration_table

import gpnpu as package
from converting import cosine, normalized, quantize, residual_network
from graphs import Graph
from support import assert_float_match, load_arrays, run_onnxruntime


def joined_branches(g):
    x = g.input(1, 4, 6, 6)
    a = g.Conv(x, g.array(4, 4, 1, 1))
    joined = g.Concat(g.Mul(a, g.Sigmoid(a)), g.Relu(g.Conv(x, g.array(4, 4, 1, 1))), axis=1)
    y = g.ConvTranspose(joined, g.array(8, 3, 2, 2), g.array(6), group=2, strides=[2, 2])
    return normalized(g, y, 6)


def masked_attention(g):
    x = g.input(1, 6, 16)
    query, key, value = (g.Add(g.MatMul(x, g.array(16, 16) / 6), g.array(16) / 4) for _ in range(3))
    scores = g.Div(g.MatMul(query, g.Transpose(key, perm=[0, 2, 1])), 4.0)
    mask = np.array([0, 0, 0, 0, -3e38, -3e38], np.float32)
    return g.MatMul(g.Softmax(g.Add(scores, mask), axis=-1), value)


def unusual_products(g):
    x = g.MatMul(g.array(5, 7), g.input(7, 9))
    x = g.Gemm(x, g.array(5, 4), g.array(9, 1), transA=1, alpha=0.5, beta=2.0)
    return g.MatMul(normalized(g, g.Gemm(x, g.array(4, 6)), 6), g.array(6))


def dead_channel(g):
    weights = g.array(3, 2, 1, 1) * np.array([1, 1e-12, 0], np.float32).reshape(3, 1, 1, 1)
    return g.Conv(g.input(1, 2, 4, 4), weights, np.array([1, 50, -70], np.float32))


NETWORKS = [residual_network, joined_branches, masked_attention, unusual_products, dead_channel]


def constants(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def range_of(model, name):
    values = constants(model)
    return (np.array([-128, 127]) - values[f"{name}_zero_point"]) * values[f"{name}_scale"]


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize(("precision", "least"), [("int8", 0.998), ("fp16", 0.99999)])
def test_a_converted_model_is_standard_close_and_the_same_as_its_file(
    gpnpu, g, save, network, precision, least
):
    (expected,) = run_onnxruntime(save(g, network(g)), g.inputs)
    options = ["--precision", precision] + ["--calibration", "samples"] * (precision == "int8")
    converted = quantize(gpnpu, *options)
    assert {node.domain for node in converted.graph.node} == {""}
    assert "BatchNormalization" not in {node.op_type for node in converted.graph.node}
    direct, from_file = gpnpu.run("model.onnx", g.inputs, *options), gpnpu.run(converted, g.inputs)
    assert direct.report["precision"] == precision
    assert direct.report["metrics"] == from_file.report["metrics"]
    np.testing.assert_array_equal(direct.outputs[0], from_file.outputs[0], strict=True)
    assert cosine(direct.outputs[0], run_onnxruntime(converted, g.inputs)[0]) > 0.9999
    assert cosine(direct.outputs[0], expected) > least
    assert np.abs(direct.outputs[0] - expected).max() < 0.1 * np.abs(expected).max()


def test_no_float_is_stored_between_the_layers_of_a_residual_network(gpnpu, g, save):
    save(g, residual_network(g))
    done = gpnpu("compile", "model.onnx", "--precision", "int8", "--emit", "ir")
    assert "used seeded ones, which is enough for timing" in done.stderr
    stored = [line.split()[3] for line in done.stdout.splitlines() if " = temporary " in line]
    assert stored == ["int8[768]", "int8[2048]", "int8[512]", "int8[512]", "int8[512]", "int8[8]"]


def test_weights_have_a_scale_for_each_channel(gpnpu, g, save):
    weights = g.array(5, 3) * np.array([1, 100, 1e-3], np.float32)
    save(g, g.MatMul(g.input(2, 5), weights))
    values, scales = constants(quantize(gpnpu)), np.abs(weights).max(axis=0) / 127
    np.testing.assert_allclose(values["w0_scale"], scales, rtol=1e-6)
    np.testing.assert_array_equal(values["w0_quantized"], np.rint(weights / scales))


OLD_FORMS = {
    "slice": (9, lambda g, x: g.Slice(x, starts=[1], ends=[3], axes=[2])),
    "clip": (10, lambda g, x: g.Clip(x, max=0.5)),
    "pad": (10, lambda g, x: g.Pad(x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=1.5)),
    "split": (11, lambda g, x: g.Split(x, split=[1, 3], axis=1, outputs=2)[1]),
    "axes": (11, lambda g, x: g.Squeeze(g.ReduceSum(g.Unsqueeze(x, axes=[0]), axes=[3]), axes=[0])),
    "softmax": (11, lambda g, x: g.Softmax(x, axis=2)),
    "top": (9, lambda g, x: g.TopK(x, k=2, outputs=2)[0]),
    "dropout": (10, lambda g, x: g.Dropout(x, ratio=0.3)),
    "upsample": (7, lambda g, x: g.Upsample(x, scales=[1.0, 1.0, 2.0, 1.5])),
    "linear": (9, lambda g, x: g.Upsample(x, np.float32([1, 1, 2, 2]), mode="linear")),
    "shrink": (10, lambda g, x: g.Resize(x, np.float32([1, 1, 0.75, 0.75]))),
    "sizes": (11, lambda g, x: g.Resize(x, np.float32([]), np.float32([]), [1, 4, 6, 6])),
}


@pytest.mark.parametrize("form", OLD_FORMS)
def test_an_old_opset_keeps_its_meaning(gpnpu, save, form):
    opset, build = OLD_FORMS[form]
    g = Graph(opset)
    x = g.input(1, 4, 4, 4)
    model = save(g, g.Conv(x, g.array(2, 4, 1, 1)), build(g, x))
    converted = quantize(gpnpu, "--calibration", "samples")
    assert converted.opset_import[0].version == 13
    expected = run_onnxruntime(model, g.inputs)[1]
    assert_float_match(run_onnxruntime(converted, g.inputs)[1], expected)
    assert_float_match(gpnpu.run(converted, g.inputs).outputs[1], expected)


def test_opset_6_broadcasts_along_its_axis(gpnpu, save):
    g = Graph(6)
    x, addend = g.input(1, 3, 3, 3), g.array(3)
    save(g, g.Conv(x, g.array(2, 3, 1, 1)), g.Add(x, addend, broadcast=1, axis=1))
    actual = run_onnxruntime(quantize(gpnpu), g.inputs)[1]
    assert_float_match(actual, g.inputs[0] + addend.reshape(3, 1, 1))


def test_fp16_of_opset_1_has_a_standard_cast(gpnpu):
    g = Graph(1)
    model = g.model(g.Softsign(g.input(5)))
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    onnx.save(model, gpnpu.folder / "model.onnx")
    (actual,) = run_onnxruntime(quantize(gpnpu, "--precision", "fp16"), g.inputs)
    np.testing.assert_allclose(actual, g.inputs[0] / (1 + np.abs(g.inputs[0])), atol=1e-3)


@pytest.mark.parametrize("options", [("--calibration", "samples"), ("--precision", "fp16")])
def test_the_chosen_branch_of_an_if_is_converted(gpnpu, g, save, options):
    x, weights = g.input(2, 8), g.name(g.array(8, 8))
    result = [helper.make_tensor_value_info("result", onnx.TensorProto.FLOAT, [2, 8])]
    product = helper.make_graph(
        [helper.make_node("MatMul", [x, weights], ["result"])], "a", [], result
    )
    negation = helper.make_graph([helper.make_node("Neg", [x], ["result"])], "b", [], result)
    chosen = g.If(np.array(True), then_branch=product, else_branch=negation)
    (expected,) = run_onnxruntime(save(g, g.MatMul(chosen, weights)), g.inputs)
    converted = quantize(gpnpu, *options)
    assert cosine(run_onnxruntime(converted, g.inputs)[0], expected) > 0.999
    assert cosine(gpnpu.run(converted, g.inputs).outputs[0], expected) > 0.999


def test_every_form_of_calibration_gives_the_range_of_all_samples(gpnpu, g, save, tmp_path):
    save(g, g.MatMul(g.input(1, 50), g.array(50, 2)))
    samples = g.array(4, 1, 50)
    np.save(tmp_path / "stack.npy", samples)
    np.save(tmp_path / "batch.npy", samples[:, 0].astype(np.float64))
    (tmp_path / "files").mkdir()
    for index, sample in enumerate(samples):
        sample.tofile(tmp_path / "files" / f"{index}.bin")
        folder = tmp_path / "sets" / f"test_data_set_{index}"
        folder.mkdir(parents=True)
        onnx.save_tensor(numpy_helper.from_array(sample), folder / "input_0.pb")
        onnx.save_tensor(numpy_helper.from_array(sample * 100), folder / "output_0.pb")
    step = np.ptp(samples) / 255
    for path in ("stack.npy", "input0=batch.npy", "files", "sets"):
        found = range_of(quantize(gpnpu, "--calibration", path), "input0")
        np.testing.assert_allclose(found, [samples.min(), samples.max()], atol=step / 2)


def test_a_percentile_leaves_outliers_out(gpnpu, g, save):
    values = g.array(1, 4000)
    values[0, :2] = 1000, np.inf
    save(g, g.MatMul(g.feed(values), g.array(4000, 1)))
    model = quantize(gpnpu, "--calibration", "samples", "--calibration-method", "percentile:98")
    expected = np.percentile(values[np.isfinite(values)], [1, 99])
    np.testing.assert_allclose(range_of(model, "input0"), expected, rtol=0.02)


def test_calibration_of_several_inputs(gpnpu, g, save, tmp_path):
    save(g, g.MatMul(g.input(2, 8), g.input(8, 3)))
    np.save(tmp_path / "two.npy", g.array(2, 8, 3))
    words = ("quantize", "model.onnx", "-o", "out.onnx", "--calibration")
    assert not gpnpu(*words, "samples").stderr
    assert "no samples of 'input0'" in gpnpu(*words, "input1=two.npy", "--seed", 0).stderr
    assert "name one" in gpnpu(*words, "two.npy", status=2).stderr
    uneven = gpnpu(*words, "samples", "--calibration", "input1=two.npy", status=2)
    assert "1 samples of input 'input0', but 3 of 'input1'" in uneven.stderr


def test_onnx_runtimes_range_file_gives_what_our_calibration_does(gpnpu, g, save, tmp_path):
    save(g, residual_network(g))

    class Reader(calibrate.CalibrationDataReader):
        samples = iter([{"input0": g.inputs[0]}])

        def get_next(self):
            return next(self.samples, None)

    calibrator = calibrate.create_calibrator(
        tmp_path / "model.onnx", augmented_model_path=str(tmp_path / "augmented.onnx")
    )
    calibrator.collect_data(Reader())
    write_calibration_table(calibrator.compute_data(), str(tmp_path))
    theirs = constants(quantize(gpnpu, "--trange-file", "calibration.json"))
    ours = constants(quantize(gpnpu, "--calibration", "samples"))
    assert theirs.keys() == ours.keys()
    for name in (name for name in ours if name.endswith("_scale")):
        np.testing.assert_allclose(theirs[name], ours[name], rtol=1e-5)


def test_a_written_range_file(gpnpu, g, save, tmp_path):
    save(g, g.MatMul(g.Relu(g.MatMul(g.input(1, 4), g.array(4, 4))), g.array(4, 4)))
    words = ("quantize", "model.onnx", "-o", "out.onnx", "--trange-file", "r.json")
    (tmp_path / "r.json").write_bytes(
        b'\xef\xbb\xbf{"t1_0": {"MAX": "5.1", "Min": 1},\r\n "input0": ["-1.28", 1.27],}\r\n'
    )
    model = quantize(gpnpu, *words[4:])
    np.testing.assert_allclose(range_of(model, "input0"), [-1.28, 1.27], rtol=1e-6)
    np.testing.assert_allclose(range_of(model, "t1_0"), [0, 5.1], rtol=1e-6)
    for text, message in [
        ('{"input0": [0, 1], "t1_O": [0, 1]}', "lacks the range of 't1_0'.*'t1_O'"),
        ('{"input0": [2, 1]}', "tensor 'input0': its min 2 is above"),
        ('{"input0": [0, "1,5"]}', "a bound is '1,5'"),
        ('{"input0": [0, 1, 2]}', r"expected \[min, max\]"),
        ('{\n"input0" [0, 1]}', "line 2, column 10"),
    ]:
        (tmp_path / "r.json").write_text(text)
        with pytest.raises(AssertionError, match=f"status 2.*r.json.*{message}"):
            gpnpu(*words)
    (tmp_path / "r.json").write_text(json.dumps({"input0": [-9, 9]}))
    assert "calibration gives it" in gpnpu(*words, "--calibration", "samples").stderr


def test_fp16_does_not_clip_large_constants(gpnpu, g, save):
    x = g.Conv(g.input(1, 4, 3, 3), g.array(4, 4, 1, 1) * 1e5)
    model = save(g, g.Div(g.Mul(normalized(g, x, 4, variance=1e10), 1e6), 2e6))
    run = gpnpu.run(model, g.inputs, "--precision", "fp16")
    assert "2 nodes, from 'Mul_2', have numbers beyond fp16" in run.report["notices"][0]
    np.testing.assert_allclose(run.outputs[0], run_onnxruntime(model, g.inputs)[0], atol=0.01)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_half_model_converts_and_keeps_its_ports(gpnpu, g, precision):
    x, weights = g.input(3, 32, dtype=np.float16), g.array(32, 5, dtype=np.float16)
    model = g.model(g.Relu(g.MatMul(g.Mul(x, np.float16(0.2)), weights)))
    options = ["--precision", precision]
    run = gpnpu.run(model, [np.clip(g.inputs[0], -0.9, 0.9)], *options)
    assert (run.report["precision"], run.outputs[0].dtype) == (precision, np.float16)
    expected = np.maximum(np.clip(g.inputs[0], -0.9, 0.9).astype(np.float32) * 0.2 @ weights, 0)
    assert cosine(run.outputs[0], expected) > 0.999


def test_a_symbolic_batch_stays_symbolic(gpnpu, shared):
    folder = shared / "cases" / "dynamic_batch"
    gpnpu("quantize", folder / "model.onnx", "-o", "out.onnx", "--calibration", folder)
    (actual,) = run_onnxruntime(gpnpu.folder / "out.onnx", load_arrays(folder, "input"))
    assert cosine(actual, load_arrays(folder, "output")[0]) > 0.999


@pytest.mark.parametrize("name", ["mnist_cntk", "mnist_torch_extdata", "resnet8_f32", "vittrack"])
def test_other_peoples_models_keep_their_results_in_int8(gpnpu, shared, name):
    folder = shared / "models" / name
    inputs = load_arrays(folder, "input")
    gpnpu("quantize", folder / "model.onnx", "-o", "out.onnx", "--calibration", folder)
    for outputs in (
        gpnpu.run("out.onnx", inputs).outputs,
        run_onnxruntime(gpnpu.folder / "out.onnx", inputs),
    ):
        for actual, expected in zip(outputs, load_arrays(folder, "output"), strict=True):
            assert cosine(actual, expected) >= 0.99


def test_a_converted_mobilenet_is_as_quick_as_the_zoos(gpnpu, shared):
    words = ("--no-db", "--timing-only", "--precision", "int8")
    ours = gpnpu.json("run", shared / "shapes" / "mobilenetv2.onnx", "--random-weights", *words)
    zoo = gpnpu.json("run", "zoo:mobilenetv2", *words)
    assert ours["metrics"]["cycles"] <= 1.02 * zoo["metrics"]["cycles"]
    assert not any("seeded" in notice for notice in zoo["notices"])


def test_options_that_cannot_apply_are_refused(gpnpu, g, save):
    save(g, g.MatMul(g.input(1, 4), g.array(4, 4)))
    assert "--precision int8" in gpnpu("run", "model.onnx", "--no-db").stderr
    gpnpu("compile", "model.onnx", "-o", "model.elf")
    for words, message in [
        (("model.onnx", "--precision", "int4"), "expected int8, fp16, fp32, w8a8, w8a16"),
        (("model.onnx", "--calibration", "samples"), "add --precision int8"),
        (("model.onnx", "--precision", "int8", "--calibration", "absent"), "absent"),
        (("model.onnx", "--calibration-method", "entropy"), "expected minmax"),
        (("model.elf", "--precision", "int8"), "precision needs the ONNX model"),
        (("zoo:resnet18", "--precision", "fp16"), "'conv1' is already quantized"),
    ]:
        assert message in gpnpu("run", *words, "--no-db", status=2).stderr
    assert "replace" in gpnpu("quantize", "model.onnx", "-o", "model.onnx", status=2).stderr


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_what_if_converts_the_model_as_the_run_did(gpnpu, g, precision):
    y = g.Conv(g.input(1, 8, 12, 12), g.array(8, 8, 3, 3))
    onnx.save(g.model(y), gpnpu.folder / "m.onnx")
    run = ("run", "m.onnx", "--precision", precision)
    gpnpu(*run)
    outcome = gpnpu.json("report", "--what-if")["what_if"][-1]
    assert outcome["metrics"] == gpnpu.json(*run, "--macs-per-pe=32", "--no-db")["metrics"]


@pytest.mark.parametrize("seed", [None, 7])
def test_python_seeds_the_inputs_that_the_command_calibrates_with(gpnpu, g, save, seed):
    x = g.Add(g.input(4, 32), g.Gather(g.array(2, 32), g.feed(np.zeros(4, np.int64))))
    save(g, g.MatMul(x, g.array(32, 8)))
    options = ("--precision", "int8", "--seed", seed or 0)
    (expected,) = gpnpu.run("model.onnx", [], *options).outputs
    job = package.ChimeraJob(gpnpu.folder / "model.onnx", seed=seed)
    (actual,) = job.run_inference_harness().values()
    np.testing.assert_array_equal(actual, expected)


def test_the_error_is_reported_for_an_output_whose_size_depends_on_data(gpnpu, g, save):
    y = g.MatMul(g.input(6, 32), g.array(32, 8))
    save(g, g.Compress(y, g.feed(np.arange(6) % 2 == 0), axis=0))
    report = gpnpu.json("quantize", "model.onnx", "-o", "out.onnx", "--calibration", "samples")
    assert 0.999 < report["outputs"][0]["cosine"] < 1
