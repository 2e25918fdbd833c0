"""A conversion suits the data that was given, and made-up data is never used unasked."""

import numpy as np
import onnx
import pytest

from gpnpu import ChimeraJob, FaultError, HWConfig, InvalidInputError
from gpnpu._core import Model, Program
from gpnpu.device import AIPUModel, Device
from support import run_onnxruntime

HALF, INT8 = ("--precision", "fp16"), ("--precision", "int8")


def assert_close(actual, expected, share):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=share * np.abs(expected).max())


@pytest.fixture
def save(tmp_path, g):
    def save(*outputs):
        onnx.save(onnx.shape_inference.infer_shapes(g.model(*outputs)), tmp_path / "m.onnx")
        for index, array in enumerate(g.inputs):
            np.save(tmp_path / f"{index}.npy", array)
        return tmp_path / "m.onnx"

    return save


@pytest.fixture
def layers(g, save):
    """For pixels from 0 to 255, far from the seeded inputs."""
    x = g.feed(g.random.uniform(0, 255, (1, 32)).astype(np.float32))
    return save(g.MatMul(g.Relu(g.MatMul(x, g.array(32, 16))), g.array(16, 8)))


def test_int8_calibrates_on_the_given_inputs(gpnpu, g, layers):
    (expected,) = run_onnxruntime(layers, g.inputs)
    full = gpnpu.run(layers, g.inputs, *INT8)
    assert_close(full.outputs[0], expected, 0.03)
    timed = gpnpu.json("run", layers, "-i", "0.npy", "--timing-only", *INT8)
    assert timed["metrics"] == full.report["metrics"]
    gpnpu("compile", layers, "-i", "0.npy", "-o", "a.elf", *INT8)
    gpnpu("quantize", layers, "-i", "0.npy", "-o", "a.onnx")
    for file in ("a.elf", "a.onnx"):
        np.testing.assert_array_equal(gpnpu.run(file, g.inputs).outputs[0], full.outputs[0])


def test_int8_does_not_make_a_number_of_a_given_nan(gpnpu, g, layers):
    g.inputs[0][0, 3] = np.nan
    np.save(gpnpu.folder / "0.npy", g.inputs[0])
    assert "NaN into 'input0'" in gpnpu("run", layers, "-i", "0.npy", *INT8, status=2).stderr


def test_ranges_of_one_input_are_not_used_for_another(gpnpu, g, layers):
    np.save(gpnpu.folder / "other.npy", g.inputs[0] * 50)
    gpnpu("compile", layers, "-i", "0.npy", "-o", "a.elf", *INT8)
    gpnpu("quantize", layers, "-i", "0.npy", "-o", "a.onnx")
    gpnpu("compile", "a.onnx", "-o", "b.elf")
    for words in (["a.onnx"], ["a.elf"], ["b.elf"], ["a.elf", "--product", "QC-N"]):
        run = ("run", *words, "--no-db", "-i")
        assert "--calibration" in gpnpu(*run, "other.npy", status=2).stderr
        for allowed in (["0.npy"], ["other.npy", "--timing-only"], ["other.npy", "--seed", 0]):
            gpnpu(*run, *allowed)
    with pytest.raises(InvalidInputError, match="--calibration"):
        AIPUModel(Device(HWConfig()), gpnpu.folder / "a.elf")
    gpnpu("compile", layers, "--calibration", "0.npy", "-o", "a.elf", *INT8)
    gpnpu("run", "a.elf", "-i", "other.npy")


def test_a_job_takes_from_each_run_the_ranges_that_calibration_lacks(g, save):
    model = save(g.MatMul(g.Add(g.input(1, 32), g.input(1, 32)), g.array(32, 8)))
    job = ChimeraJob(model, calibration=[{"input0": g.inputs[0]}])
    job.compile()
    for factor in (1, 100):
        inputs = [g.inputs[0], g.inputs[1] * factor]
        (actual,) = job.run_inference_harness(inputs, compare_ort=False).values()
        assert_close(actual, run_onnxruntime(model, inputs)[0], 0.03)


def test_what_if_outlives_the_input_that_gave_the_ranges(gpnpu, layers):
    gpnpu("run", layers, "-i", "0.npy", *INT8)
    before = gpnpu.json("report", "--what-if")["what_if"]
    (gpnpu.folder / "0.npy").unlink()
    after = gpnpu.json("report", "--what-if")["what_if"]
    # Other scales may quantize with another number of products, so the instructions can differ.
    assert [(o["change"], o["metrics"]["cycles"]) for o in after] == [
        (o["change"], o["metrics"]["cycles"]) for o in before
    ]


def test_a_repeated_model_calibrates_on_its_whole_batch(gpnpu, g, layers):
    samples = [g.inputs[0], g.inputs[0] * -3]
    expected = np.concatenate([run_onnxruntime(layers, [x])[0] for x in samples])
    run = gpnpu.run(layers, [np.concatenate(samples)], "--batch-size", 2, *INT8)
    assert_close(run.outputs[0], expected, 0.03)


def test_seeded_ranges_are_only_for_timing(gpnpu, g, layers):
    assert "--calibration" in gpnpu("quantize", layers, "-o", "a.onnx", status=2).stderr
    gpnpu("quantize", layers, "-o", "a.onnx", "--seed", 0)
    gpnpu("compile", layers, "-o", "a.elf", *INT8)
    for words in (["a.onnx"], ["a.elf"], ["a.elf", "--product", "QC-N"]):
        run = ("run", *words, "--no-db")
        assert "seeded inputs" in gpnpu(*run, "-i", "0.npy", status=2).stderr
        for allowed in ([], ["-i", "0.npy", "--timing-only"], ["-i", "0.npy", "--seed", 0]):
            gpnpu(*run, *allowed)
    program = Program(Model.open(layers), None, precision="int8")
    for compute in (program.run, program.interpret):
        with pytest.raises(InvalidInputError, match="seeded inputs"):
            compute(g.inputs)
    with pytest.raises(InvalidInputError, match="seeded inputs"):
        AIPUModel(Device(HWConfig()), layers, precision="int8")


def test_a_job_that_was_compiled_first_calibrates_on_each_input(g, layers):
    job, x = ChimeraJob(layers), g.inputs[0]
    job.compile()
    for factor in (1, -40, 1e-4):
        x *= factor  # the same array, with other values
        (expected,) = run_onnxruntime(layers, [x])
        for outputs in (
            job.run_inference_harness([x], compare_ort=False),
            job.run_relay_inf_session([x * 1]),
            job.run_onnx_inf_session([x], enable_gpnpu_emulation=True),
        ):
            assert_close(outputs["t2_0"], expected, 0.03)
    batch = [[x], [x * 500]]
    for inputs, outputs in zip(batch, job.run_batch_inference_harness(batch), strict=True):
        assert_close(outputs["t2_0"], run_onnxruntime(layers, inputs)[0], 0.03)


def test_outputs_from_only_some_inputs_take_a_seed(gpnpu, g, save):
    model = save(g.Add(g.input(4), g.input(4)))
    run = ("run", model, "--no-db", "-i", "0.npy")
    assert "'input1' is not" in gpnpu(*run, "-o", "out", status=2).stderr
    assert not (gpnpu.folder / "out" / "output_0.npy").exists()
    gpnpu(*run)
    gpnpu(*run, "-o", "out", "--seed", 0)
    gpnpu("run", model, "--no-db", "-o", "all_seeded")
    program, some = Program(Model.open(model), None), g.inputs[:1]
    for compute in (program.run, program.interpret, ChimeraJob(model).run_inference_harness):
        with pytest.raises(InvalidInputError, match="'input1' is not"):
            compute(some)
    program.run(some, seed=0)
    program.run(some, timing_only=True)
    first, second = (ChimeraJob(model, seed=n).run_inference_harness(some) for n in (1, 2))
    assert not np.array_equal(first["t0_0"], second["t0_0"])


def large_product(g, x):
    y = g.MatMul(x, g.array(16, 16) * 300, name="large")
    return g.MatMul(g.MatMul(y, g.array(16, 16) / 1000), g.array(16, 4))


def hidden_infinity(g, x):
    """Its outputs would be finite, and all 0."""
    norm = g.MatMul(g.Abs(x), g.positive(16, 1) * 100, name="large")
    return g.MatMul(g.Div(x, norm), g.array(16, 4))


def large_factor(g, x):
    return g.MatMul(
        g.MatMul(g.Mul(x, 1000.0, name="large"), g.array(16, 16) / 1000), g.array(16, 4)
    )


@pytest.mark.parametrize("network", [large_product, hidden_infinity, large_factor])
def test_fp16_keeps_in_fp32_what_the_data_overflows(gpnpu, g, save, network):
    model = save(network(g, g.feed(g.array(4, 16) * 200)))
    (expected,) = run_onnxruntime(model, g.inputs)
    full = gpnpu.run(model, g.inputs, *HALF)
    assert_close(full.outputs[0], expected, 0.01)
    assert {"fp16", "fp32"} <= {r["precision"] for r in full.report["regions"] if r["macs"]}
    timed = gpnpu.json("run", model, "-i", "0.npy", "--timing-only", "--no-db", *HALF)
    assert timed["metrics"] == full.report["metrics"]
    gpnpu("quantize", model, "-o", "a.onnx", "--calibration", "0.npy", *HALF)
    np.testing.assert_array_equal(gpnpu.run("a.onnx", g.inputs).outputs[0], full.outputs[0])
    job = ChimeraJob(model, precision="fp16")
    job.compile()
    (actual,) = job.run_inference_harness(g.inputs, compare_ort=False).values()
    np.testing.assert_array_equal(actual, full.outputs[0])


@pytest.mark.parametrize("network", [large_product, hidden_infinity, large_factor])
def test_a_later_overflow_names_its_node(gpnpu, g, save, network):
    model = save(network(g, g.feed(g.array(4, 16) * 200)))
    gpnpu("quantize", model, "-o", "a.onnx", *HALF)
    gpnpu("compile", model, "-o", "a.elf", *HALF)
    small = [g.inputs[0] / 200]
    for words in (["a.onnx"], ["a.elf"], ["a.elf", "--threads", 2], ["a.elf", "--num-cores", 2]):
        message = gpnpu("run", *words, "--no-db", "-i", "0.npy", status=3).stderr
        assert "'large'" in message
        assert "overflows fp16" in message
    run = gpnpu.run("a.elf", small)
    assert_close(run.outputs[0], run_onnxruntime(model, small)[0], 0.01)
    assert run.report["metrics"] == gpnpu.run(model, small, *HALF).report["metrics"]
    with pytest.raises(FaultError, match="'large'"):
        Program(Model.open(model), None, precision="fp16").interpret(g.inputs)


@pytest.mark.parametrize(("operator", "x"), [("Mul", 6e4), ("Div", 1e-4), ("MatMul", 6e4)])
def test_a_factor_below_fp16_stays_fp32(gpnpu, g, save, operator, x):
    factor = np.float32([[1e-8]])
    model = save(getattr(g, operator)(g.feed(np.float32([[x]])), factor))
    gpnpu("compile", model, "-o", "a.elf", *HALF)
    assert_close(gpnpu.run("a.elf", g.inputs).outputs[0], run_onnxruntime(model, g.inputs)[0], 0.01)


def logarithm(g, x):
    return g.Log(g.Mul(g.MatMul(x, g.positive(16, 16)), 1.0), name="spoiled")


def ratio(g, x):
    padded = g.Conv(g.Reshape(x, [1, 4, 4, 4]), g.positive(4, 4, 3, 3), pads=[1] * 4)
    return g.Div(padded, g.MaxPool(padded, kernel_shape=[3, 3], pads=[1] * 4), name="spoiled")


@pytest.mark.parametrize("network", [logarithm, ratio])
def test_what_fp16_rounds_to_zero_spoils_no_output(gpnpu, g, save, network):
    model = save(network(g, g.feed(g.positive(4, 16) * 1e-10)))
    (expected,) = run_onnxruntime(model, g.inputs)
    assert_close(gpnpu.run(model, g.inputs, *HALF).outputs[0], expected, 0.01)
    gpnpu("compile", model, "-o", "a.elf", *HALF)
    assert "'spoiled'" in gpnpu("run", "a.elf", "-i", "0.npy", status=3).stderr
    assert not np.isfinite(gpnpu.run("a.elf", [g.inputs[0] * 0]).outputs[0]).any()


def test_an_infinite_input_is_no_overflow(gpnpu, g, save):
    x = np.float32([[np.inf, 1], [2, 3]])
    model = save(g.MatMul(g.feed(x), g.positive(2, 2)))
    gpnpu("compile", model, "-o", "a.elf", *HALF)
    np.testing.assert_allclose(
        gpnpu.run("a.elf", [x]).outputs[0], run_onnxruntime(model, [x])[0], 2e-3
    )


def test_a_weight_that_is_no_number_is_no_overflow(gpnpu, g, save):
    weights = g.positive(8, 8)
    weights[0, 0] = np.nan
    model = save(g.MatMul(g.feed(g.positive(2, 8)), weights))
    gpnpu("compile", model, "-o", "a.elf", *HALF)
    (expected,) = run_onnxruntime(model, g.inputs)
    np.testing.assert_allclose(gpnpu.run("a.elf", g.inputs).outputs[0], expected, 5e-3)


def test_a_mask_stays_fp32_up_to_its_softmax(gpnpu, g, save):
    scores, hidden = g.feed(g.array(2, 8) - 40), g.feed(np.float32([[0, 1] * 4, [1] * 8]))
    weights = g.Softmax(g.Add(scores, g.Mul(hidden, -3.4e38)))
    model = save(g.MatMul(g.Clip(weights, 0.0, 3.4e38), g.array(8, 4)))
    gpnpu("compile", model, "-o", "a.elf", *HALF)
    run = gpnpu.run("a.elf", g.inputs)
    assert_close(run.outputs[0], run_onnxruntime(model, g.inputs)[0], 0.01)
    assert run.report["notices"][0].startswith("3 nodes, from 'Mul_0'")


def test_a_normalization_is_not_folded_into_weights_beyond_fp16(gpnpu, g, save):
    x = g.Conv(g.feed(g.array(1, 2, 3, 3) / 100), g.array(2, 2, 1, 1) * 1000)
    zeros = np.zeros(2, np.float32)
    model = save(g.BatchNormalization(x, g.positive(2) * 900, zeros, zeros, g.positive(2)))
    assert_close(
        gpnpu.run(model, g.inputs, *HALF).outputs[0], run_onnxruntime(model, g.inputs)[0], 0.01
    )
