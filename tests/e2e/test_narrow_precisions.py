"""w8a8, w8a16, w4a8 and w4a16, and int8 on transformers, against ONNX Runtime and numpy."""

import json

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

import gpnpu as package
import llamas
from converting import cosine, quantize, residual_network
from graphs import Graph
from support import run_onnxruntime, run_within

PRECISIONS = ["w8a8", "w8a16", "w4a8", "w4a16"]
WIDTH, TOKENS, VOCABULARY = 64, 12, 80


def matrix(g, rows, columns):
    return g.array(rows, columns) / np.float32(rows**0.5)


def rms_norm(g, x, gain):
    mean = g.ReduceMean(g.Pow(x, 2.0), axes=[-1])
    return g.Mul(gain, g.Mul(x, g.Div(1.0, g.Sqrt(g.Add(mean, 1e-6)))))


def language_model(g, outlier=1.0, residual=1.0):
    """One layer with a tied head. Two channels of each norm are `outlier` times the rest, which
    their weights undo, and the MLP's result is `residual` times too large."""
    sizes = np.where(np.arange(WIDTH) % 32 == 5, outlier, 1).astype(np.float32)

    def project(x, columns):
        return g.MatMul(x, matrix(g, WIDTH, columns) / sizes[:, None])

    table = g.name(g.array(VOCABULARY, WIDTH))
    x = g.Gather(table, g.feed(g.random.integers(0, VOCABULARY, (1, TOKENS))))
    normal = rms_norm(g, x, g.positive(WIDTH) * sizes)
    query, key, value = (project(normal, columns) for columns in (32, 32, WIDTH))
    scores = g.Div(g.MatMul(query, g.Transpose(key, perm=[0, 2, 1])), 6.0)
    mixed = g.MatMul(g.Softmax(scores, axis=-1), value)
    x = g.Add(x, g.Add(g.MatMul(mixed, matrix(g, WIDTH, WIDTH)), g.array(WIDTH)))
    normal = g.LayerNormalization(x, g.positive(WIDTH) * sizes, g.array(WIDTH) / 8)
    gate = project(normal, 128)
    hidden = g.Mul(g.Mul(gate, g.Sigmoid(gate)), project(normal, 128))
    x = g.Add(x, g.MatMul(hidden, matrix(g, 128, WIDTH) * np.float32(residual)))
    return g.MatMul(rms_norm(g, x, g.positive(WIDTH)), g.Transpose(table))


def perceptron(g):
    x = g.Relu(g.Gemm(g.input(5, 64), matrix(g, 64, 96), g.array(96), alpha=0.5, beta=2.0))
    x = g.Tanh(g.Gemm(x, matrix(g, 96, 40).T, g.array(5, 1), transB=1))
    return g.MatMul(x, matrix(g, 40, 8))


def wide_convolutions(g):
    x = g.Relu(g.Conv(g.input(1, 3, 8, 8), g.array(32, 3, 3, 3), g.array(32)))
    x = g.Conv(x, g.array(64, 32, 3, 3) / 16)
    x = g.BatchNormalization(x, g.positive(64), g.array(64), g.array(64), g.positive(64))
    x = g.ConvTranspose(g.Relu(x), g.array(64, 4, 2, 2) / 8)
    return g.Gemm(g.Flatten(g.Slice(x, [0, 0], [4, 4], [2, 3])), matrix(g, 64, 10), g.array(10))


def stem_and_attention(g):
    x = g.Transpose(g.Conv(g.input(1, 2, 12), g.array(32, 2, 3), g.array(32)), perm=[0, 2, 1])
    query, key, value = (g.MatMul(x, matrix(g, 32, 32) / 2) for _ in range(3))
    scores = g.Div(g.MatMul(query, g.Transpose(key, perm=[0, 2, 1])), 6.0)
    return g.MatMul(g.Softmax(scores, axis=-1), value)


@pytest.fixture
def g():
    return Graph(opset=17)


def error_of(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def weights(model, *types):
    return [t for t in model.graph.initializer if t.data_type in types and len(t.dims) > 1]


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    "network", [language_model, perceptron, wide_convolutions, stem_and_attention]
)
def test_a_narrow_model_is_standard_close_and_the_same_as_its_file(
    gpnpu, g, save, network, precision
):
    (expected,) = run_onnxruntime(save(g, network(g)), g.inputs)
    options = ["--precision", precision]
    options += ["--calibration", "samples"] * (network is wide_convolutions)
    converted = quantize(gpnpu, *options)
    assert {node.domain for node in converted.graph.node} == {""}
    assert bool(weights(converted, TensorProto.UINT4)) == precision.startswith("w4")
    direct, from_file = gpnpu.run("model.onnx", g.inputs, *options), gpnpu.run(converted, g.inputs)
    timed = gpnpu.json("run", "model.onnx", "--no-db", "--timing-only", *options)
    assert direct.report["precision"] == precision
    assert direct.report["metrics"] == from_file.report["metrics"]
    assert timed["metrics"]["cycles"] == direct.report["metrics"]["cycles"]
    np.testing.assert_array_equal(direct.outputs[0], from_file.outputs[0], strict=True)
    # ONNX Runtime leaves attention in float.
    assert error_of(direct.outputs[0], run_onnxruntime(converted, g.inputs)[0]) < 0.015
    assert error_of(direct.outputs[0], expected) < (0.03 if precision[1] == "8" else 0.2)


def test_int8_gives_a_transformer_with_outliers_what_fixed_ranges_cannot(gpnpu, g, save):
    (expected,) = run_onnxruntime(save(g, language_model(g, outlier=40)), g.inputs)

    def error(*options):
        done = gpnpu.run("model.onnx", g.inputs, "--precision", "int8", *options)
        return error_of(done.outputs[0], expected)

    without_data, smoothed = error(), error("--calibration", "samples")
    assert smoothed < 0.025
    assert smoothed < without_data < error("--calibration-method", "minmax") / 2


def hybrid(g, size=(8, 8), normalizes=True):
    """Two convolutions, a transformer's layer, and two more."""

    def convolve(x, channels, name):
        x = g.Conv(x, g.array(16, channels, 3, 3) / 8, g.array(16), pads=[1] * 4, name=name)
        return g.Mul(x, g.Sigmoid(x))

    x = convolve(convolve(g.input(1, 3, *size), 3, "stem"), 16, "body")
    x = g.Transpose(g.Reshape(x, [1, 16, -1]), perm=[0, 2, 1])
    query, key, value = (g.MatMul(x, matrix(g, 16, 128) / 2) for _ in range(3))
    scores = g.Div(g.MatMul(query, g.Transpose(key, perm=[0, 2, 1])), 16.0)
    x = g.Add(x, g.MatMul(g.MatMul(g.Softmax(scores, axis=-1), value), matrix(g, 128, 16)))
    if normalizes:
        x = g.LayerNormalization(x, g.positive(16), g.array(16))
    x = g.Reshape(g.Transpose(x, perm=[0, 2, 1]), [1, 16, *size])
    return convolve(convolve(x, 16, "neck"), 16, "head")


def int8_convolutions(report):
    regions = [r for r in report["regions"] if r["macs"] and r["precision"] == "int8"]
    return {"stem", "body", "neck", "head"} & {node for r in regions for node in r["nodes"]}


@pytest.mark.parametrize("precision", ["int8", "w4a8"])
def test_the_convolutional_parts_of_a_transformer_get_fixed_ranges(gpnpu, g, save, precision):
    (expected,) = run_onnxruntime(save(g, hybrid(g)), g.inputs)
    converted = quantize(gpnpu, "--precision", precision, "--calibration", "samples")
    assert "ReduceMax" in {node.op_type for node in converted.graph.node}
    result = gpnpu.run(converted, g.inputs)
    assert int8_convolutions(result.report) == {"stem", "body", "neck", "head"}
    assert error_of(result.outputs[0], run_onnxruntime(converted, g.inputs)[0]) < 0.015
    assert error_of(result.outputs[0], expected) < (0.03 if precision == "int8" else 0.2)


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ({"normalizes": False}, {"stem", "body", "head"}),
        ({"size": (24, 24)}, set()),
        ({"size": (1, 64)}, set()),
    ],
    ids=["on the residual stream", "with few of the MACs", "on a sequence"],
)
def test_other_convolutions_of_a_transformer_stay_fp16(gpnpu, g, save, form, expected):
    save(g, hybrid(g, **form))
    report = gpnpu.json("run", "model.onnx", "--no-db", "--timing-only", "--precision", "int8")
    assert int8_convolutions(report) == expected


def test_a_compiled_transformer_serves_any_input_without_calibration(gpnpu, g, save):
    (expected,) = run_onnxruntime(save(g, language_model(g)), g.inputs)
    gpnpu("compile", "model.onnx", "--precision", "int8", "-o", "model.elf")
    assert error_of(gpnpu.run("model.elf", g.inputs).outputs[0], expected) < 0.03


@pytest.mark.parametrize("precision", ["w4a8", "w4a16"])
def test_four_bits_take_the_size_of_each_channel_from_the_norm(gpnpu, g, save, precision):
    """Plain rounding makes the small weights of the large channels 0."""
    (expected,) = run_onnxruntime(save(g, language_model(g, outlier=40)), g.inputs)
    done = gpnpu.run("model.onnx", g.inputs, "--precision", precision)
    assert error_of(done.outputs[0], expected) < 0.15


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_residual_stream_beyond_fp16_is_no_overflow(gpnpu, g, save, precision):
    (expected,) = run_onnxruntime(save(g, language_model(g, residual=2e4)), g.inputs)
    gpnpu("compile", "model.onnx", "--precision", precision, "-o", "model.elf")
    done = gpnpu.run("model.elf", g.inputs)
    assert error_of(done.outputs[0], expected) < (0.03 if precision[1] == "8" else 0.2)


def test_a_product_that_overflows_on_the_given_input_keeps_its_codes(gpnpu, g, save):
    weight = matrix(g, 32, 16)
    save(g, g.MatMul(g.feed(g.array(3, 32) * 1e7), weight))
    done = gpnpu.run("model.onnx", g.inputs, "--precision", "w8a16")
    assert error_of(done.outputs[0], g.inputs[0] @ weight) < 0.01
    converted = quantize(gpnpu, "--precision", "w8a16", "--calibration", "samples")
    assert len(weights(converted, TensorProto.INT8)) == 1


def test_each_token_has_a_scale_of_its_own(gpnpu, g, save):
    x, weight = g.array(4, 48) * np.float32([[1e-12], [1], [1e12], [0]]), matrix(g, 48, 24)
    save(g, g.MatMul(g.feed(x), weight))
    (actual,) = gpnpu.run("model.onnx", g.inputs, "--precision", "w8a8").outputs
    by_row = np.maximum(np.abs(x).max(axis=1, keepdims=True), 1e-30) / 127
    by_column = np.abs(weight).max(axis=0) / 127
    expected = np.rint(x / by_row) @ np.rint(weight / by_column) * by_row * by_column
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def dequantized(model):
    """The one weight of 4 bits, as [columns, depth]."""
    values = {t.name: numpy_helper.to_array(t).astype(np.float32) for t in model.graph.initializer}
    (node,) = (n for n in model.graph.node if n.op_type == "DequantizeLinear")
    codes, scales, zeros = (values[name] for name in node.input)
    block = codes.shape[1] // scales.shape[1]
    return (codes - zeros.repeat(block, 1)) * scales.repeat(block, 1), block


@pytest.mark.parametrize("block", [16, 32, 128])
def test_the_search_beats_rounding_to_each_blocks_range(gpnpu, g, save, block):
    weight = g.array(48, 256, 1, 1)
    save(g, g.Conv(g.input(1, 256, 1, 1), weight))
    model = quantize(gpnpu, "--precision", "w4a16", "--weight-block", block)
    for tensor in weights(model, TensorProto.UINT4, TensorProto.FLOAT16):
        del tensor.dims[1:3]
    found, its_block = dequantized(model)
    blocks = weight.reshape(-1, block)
    low, step = blocks.min(axis=1, keepdims=True), np.ptp(blocks, axis=1, keepdims=True) / 15
    zero = np.rint(-low / step)
    plain = (np.clip(np.rint(blocks / step) + zero, 0, 15) - zero) * step
    assert its_block == block
    assert error_of(found.ravel(), weight.ravel()) < 0.96 * error_of(plain, blocks)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_tied_table_is_stored_once_and_no_float_matrix_is_left(gpnpu, g, save, precision):
    save(g, language_model(g))
    converted = quantize(gpnpu, "--precision", precision)
    assert not weights(converted, TensorProto.FLOAT)
    tables = [t for t in converted.graph.initializer if list(t.dims) == [VOCABULARY, WIDTH]]
    assert [t.data_type for t in tables] == [TensorProto.INT8]


def test_what_stays_wider_is_named_with_its_reason(gpnpu, g, save):
    save(g, language_model(g), perceptron(g))
    notes = gpnpu("quantize", "model.onnx", "-o", "out.onnx", "--precision", "w4a16").stderr
    assert "2 nodes, from 'Gather_0': 8-bit weights, as an embedding" in notes
    assert "narrow a normalized tensor" in notes
    assert "no block of 16 or more divides the input channels" in notes


def test_a_directive_gives_a_node_its_own_width(gpnpu, g, save):
    save(g, perceptron(g))
    rules = [{"type": "Gemm", "precision": "w4a8"}, {"type": "MatMul", "precision": "fp32"}]
    (gpnpu.folder / "rules.json").write_text(json.dumps(rules))
    converted = quantize(gpnpu, "--precision", "w8a16", "--directives", "rules.json")
    assert [list(t.dims) for t in weights(converted, TensorProto.FLOAT)] == [[5, 1], [40, 8]]
    assert [n.op_type for n in converted.graph.node].count("QuantizeLinear") == 2
    assert not weights(converted, TensorProto.INT8)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--precision", "w4a8"), "int8"),
        (("--precision", "w8a16"), "fp16"),
        (("--precision", "w8a8", "--directives", "rules.json"), "fp32"),
    ],
)
def test_attention_has_the_activations_form_unless_directed(gpnpu, g, save, options, expected):
    save(g, language_model(g))
    (gpnpu.folder / "rules.json").write_text('[{"type": "Softmax", "precision": "fp32"}]')
    regions = gpnpu.run(quantize(gpnpu, *options), g.inputs).report["regions"]
    (attention,) = (r for r in regions if r["name"].startswith("Attention") and r["macs"])
    assert attention["precision"] == expected


LATER_FORMS = {
    "reduce": (13, lambda g, x: g.ReduceL2(g.ReduceMax(x, axes=[2]), axes=[3], keepdims=0)),
    "old_reduce": (9, lambda g, x: g.ReduceSum(g.ReduceMean(x, axes=[2]), axes=[3])),
    "split": (13, lambda g, x: g.Sub(*g.Split(x, axis=2, outputs=2))),
    "grid": (16, lambda g, x: g.GridSample(x, g.array(1, 3, 3, 2), mode="bicubic")),
    "regions": (13, lambda g, x: g.RoiAlign(x, np.float32([[0, 0, 2, 3]]), [0], output_width=2)),
    "fourier": (17, lambda g, x: g.DFT(g.Reshape(x, [4, 4, 4, 1]))),
    "groups": (
        18,
        lambda g, x: g.Reshape(
            g.Cast(g.GroupNormalization(x, g.array(2), g.array(2), num_groups=2), to=1), [64]
        ),
    ),
}


@pytest.mark.parametrize("name", LATER_FORMS)
def test_nodes_keep_their_meaning_in_the_opset_of_blocks(gpnpu, save, name):
    opset, build = LATER_FORMS[name]
    g = Graph(opset)
    save(g, build(g, g.input(1, 4, 4, 4)), g.MatMul(g.input(2, 32), g.array(32, 4)))
    expected = gpnpu.run("model.onnx", g.inputs).outputs[0]
    converted = quantize(gpnpu, "--precision", "w4a8")
    assert converted.opset_import[0].version == 21
    np.testing.assert_allclose(run_onnxruntime(converted, g.inputs)[0], expected, atol=1e-4)


@pytest.mark.parametrize("name", ["llama", "llama-biases", "gemma2", "mixtral"])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_checkpoint_converts(gpnpu, tmp_path, name, precision):
    folder = llamas.save(name, tmp_path / name)
    inputs = llamas.prefill_inputs(llamas.config_of(name))
    logits = gpnpu.run(folder, inputs, "--precision", precision).outputs[0][0]
    # A router's choice may change for a few tokens.
    errors = map(error_of, logits, llamas.expected(name)[0])
    assert np.median(list(errors)) < (0.06 if precision[1] == "8" else 0.35)


@pytest.mark.unsanitized
@pytest.mark.parametrize("precision", PRECISIONS)
def test_timing_makes_no_weights(gpnpu, tmp_path, precision):
    """They would take 240 MB in four bits."""
    sizes = {"hidden_size": 4096, "intermediate_size": 14336, "vocab_size": 32000}
    config = llamas.config_of("mistral", num_attention_heads=32, num_key_value_heads=8, **sizes)
    llamas.save_config(tmp_path, config)
    step = ("--shape", "sequence_length=1", "--shape", "past_sequence_length=16")
    words = ("run", "config.json", *step, "--no-db", "--timing-only", "--precision", precision)
    done = run_within(gpnpu, 100, *words)
    assert done.returncode == 0, done.stderr


def test_quantize_reports_the_error_on_its_calibration_data(gpnpu, g, save):
    (expected,) = run_onnxruntime(save(g, residual_network(g)), g.inputs)
    words = ("quantize", "model.onnx", "-o", "out.onnx", "--calibration", "samples")
    report = gpnpu.json(*words)
    (actual,) = gpnpu.run("out.onnx", g.inputs).outputs
    (output,) = report["outputs"]
    assert report["samples"] == 1
    assert report["perplexity"] is None
    assert output["cosine"] == pytest.approx(cosine(actual, expected), abs=1e-6)
    largest = np.abs(actual - expected).max() / np.abs(expected).max()
    assert output["relative_error"] == pytest.approx(largest, rel=1e-3)
    assert output["top_agreement"] == (actual.argmax() == expected.argmax())
    assert f"{output['cosine']:.6f}" in gpnpu(*words).stdout


def perplexity(logits, ids):
    chances = np.exp(logits[:-1]) / np.exp(logits[:-1]).sum(axis=1, keepdims=True)
    return np.exp(-np.log(chances[range(len(ids) - 1), ids[1:]]).mean())


def test_a_decoder_is_calibrated_from_its_token_ids_alone(gpnpu, tmp_path):
    folder = llamas.save("llama", tmp_path / "llama")
    np.save(tmp_path / "ids.npy", llamas.PROMPT)
    options = ("--precision", "w4a16", "--calibration", "ids.npy")
    report = gpnpu.json("quantize", folder, "-o", "out.onnx", *options)
    inputs = llamas.prefill_inputs(llamas.config_of("llama"))
    logits = gpnpu.run("out.onnx", inputs).outputs[0]
    np.testing.assert_array_equal(gpnpu.run(folder, inputs, *options).outputs[0], logits)
    assert [output["name"] for output in report["outputs"]] == ["logits"]
    assert report["perplexity"] == pytest.approx(perplexity(logits[0], llamas.PROMPT), rel=1e-4)
    exact = perplexity(llamas.expected("llama")[0], llamas.PROMPT)
    assert report["float_perplexity"] == pytest.approx(exact, rel=1e-3)
    assert error_of(run_onnxruntime(tmp_path / "out.onnx", inputs)[0], logits) < 0.01
    ids = {"input_ids": llamas.PROMPT}
    assert package.quantize(folder, tmp_path / "same.onnx", "w4a16", calibration=ids) == report


def test_long_ids_become_prompts_and_a_wrong_one_is_named(gpnpu, tmp_path):
    words = ("quantize", llamas.save("llama", tmp_path / "llama"), "-o", "out.onnx")
    assert gpnpu.json(*words)["samples"] == 0
    np.save(tmp_path / "ids.npy", np.arange(1030).reshape(2, -1) % 96)
    assert gpnpu.json(*words, "--calibration", "ids.npy")["samples"] == 2 * 9  # of 64 positions
    np.save(tmp_path / "ids.npy", [3, 96])
    refusal = gpnpu(*words, "--calibration", "ids.npy", status=2).stderr
    assert "token 96, outside the vocabulary of 96" in refusal


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--weight-block", 32), "weight_block is for quantized weights"),
        (("--precision", "fp16", "--weight-block", 32), "weight_block is for quantized weights"),
        (("--precision", "w4a16", "--weight-block", 48), "a power of two from 16 to 1024"),
        (("--kv-precision", "w4a8"), "expected int8, fp16 or fp32"),
        (("--precision", "w8a16", "--calibration-method", "minmax"), "for quantizing activations"),
    ],
)
def test_an_option_that_cannot_act_is_refused(gpnpu, g, save, options, message):
    save(g, perceptron(g))
    assert message in gpnpu("run", "model.onnx", "--no-db", *options, status=2).stderr


def test_a_weight_that_is_not_finite_is_named(gpnpu, g, save):
    weight = g.array(32, 4)
    weight[7, 2] = np.nan
    save(g, g.MatMul(g.input(1, 32), weight))
    done = gpnpu("quantize", "model.onnx", "-o", "out.onnx", "--precision", "w4a16", status=2)
    assert "a weight in 'w0' is not finite" in done.stderr


def test_fewer_bits_are_refused_where_every_product_is_int8_already(gpnpu):
    words = ("run", "zoo:mobilenetv2", "--no-db", "--timing-only", "--precision")
    assert "is already quantized" in gpnpu(*words, "w4a8", status=2).stderr
    gpnpu(*words, "w8a8")


@pytest.mark.parametrize("precision", ["w4a8", "w4a16"])
def test_weights_that_have_those_bits_already_keep_their_codes(gpnpu, save, precision):
    g = Graph(opset=21)
    codes = g.random.integers(0, 256, (48, 2, 16), np.uint8)
    sizes = {"K": 64, "N": 48, "bits": 4, "block_size": 32, "domain": "com.microsoft"}
    y = g.MatMulNBits(g.input(3, 64), codes, g.positive(96), **sizes)
    (expected,) = run_onnxruntime(save(g, y), g.inputs)
    done = gpnpu.run("model.onnx", g.inputs, "--precision", precision)
    assert error_of(done.outputs[0], expected) < (0.01 if precision == "w4a8" else 0.001)
    assert done.report["compile"]["weight_bytes"] < 2 * codes.size
    again = gpnpu("run", "model.onnx", "--no-db", "--precision", precision, "--weight-block", 64)
    assert "rounded again" in again.stderr
