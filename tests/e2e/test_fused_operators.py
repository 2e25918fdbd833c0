"""What ONNX Runtime's optimizer and quantizer write, against ONNX Runtime."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import QuantType, quantize_dynamic

from graphs import Graph
from support import assert_float_match, run_onnxruntime

MS = {"domain": "com.microsoft"}
i8, u8, i32 = np.int8, np.uint8, np.int32
LOWEST = float(np.finfo(np.float32).min)


def integers(g, high, *shape):
    return g.feed(g.random.integers(0, high, shape).astype(i32))


def cosine(a, b):
    a, b = a.astype(np.float64), b.astype(np.float64)
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def test_fused_conv(g, check):
    x, addend = g.input(2, 4, 6, 5), g.input(2, 6, 3, 5)
    window = {"group": 2, "pads": [1] * 4, "strides": [2, 1], **MS}
    activations = [{"activation": name} for name in ("Relu", "Tanh", "Sigmoid")] + [
        {"activation": name, "activation_params": numbers}
        for name, numbers in [
            ("LeakyRelu", [0.3]),
            ("Clip", [-1.0, 2]),
            ("HardSigmoid", [0.1, 0.4]),
        ]
    ]
    check(
        *(
            g.FusedConv(x, g.array(6, 2, 3, 3), *rest, **window, **activation)
            for activation in [{}, *activations]
            for rest in [(), (g.array(6), addend), (None, addend)]
        )
    )


def test_fused_gemm(g, check):
    x = g.input(5, 4)
    alpha, beta, gamma = (f"activation_{name}" for name in ("alpha", "beta", "gamma"))
    activations = {name: {} for name in ("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign")}
    activations |= {name: {alpha: 0.7} for name in ("LeakyRelu", "Elu", "ThresholdedRelu")}
    activations |= {"HardSigmoid": {alpha: 0.1, beta: 0.4}, "Selu": {alpha: 1.2, gamma: 0.8}}
    own = {"transA": 1, "transB": 1, "alpha": 0.5, "beta": -2.0, **MS}
    check(
        *(
            g.FusedGemm(x, g.array(3, 5), g.array(3), activation=name, **numbers, **own)
            for name, numbers in activations.items()
        )
    )


def test_fused_matmul(g, check):
    a, b = g.input(3, 3, 3, 3), g.input(3, 3, 3, 3)
    flags = ["transA", "transB", "transBatchA", "transBatchB"]
    check(
        *(
            g.FusedMatMul(a, b, **{flag: n >> i & 1 for i, flag in enumerate(flags)}, **MS)
            for n in range(16)
        ),
        g.FusedMatMul(g.input(4), g.input(2, 5, 4), transA=1, transB=1, alpha=0.25, **MS),
        g.TransposeMatMul(g.input(2, 4, 5), g.array(4, 6), transA=1, alpha=-3.0, **MS),
    )


def test_the_gelu_family(gpnpu, g):
    x, bias = g.feed(g.array(3, 50) * 2), g.array(50)
    model = g.model(
        g.Gelu(x, **MS),
        g.BiasGelu(x, bias, **MS),
        g.FastGelu(x, **MS),
        g.FastGelu(x, bias, **MS),
        g.QuickGelu(x, **MS),
        g.QuickGelu(x, alpha=1.0, **MS),
    )
    # The exact and the tanh forms are only 5e-4 apart.
    for ours, theirs in zip(
        gpnpu.run(model, g.inputs).outputs, run_onnxruntime(model, g.inputs), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-5, strict=True)


@pytest.mark.parametrize("skip", [(2, 5, 8), (1, 5, 8), (5, 8)])
def test_skip_normalizations(g, check, skip):
    x, skip = g.feed(g.array(2, 5, 8) / 1e3), g.feed(g.array(*skip) / 1e3)
    gamma, beta, bias = g.array(8), g.array(8), g.array(8) / 1e3
    check(
        g.SkipLayerNormalization(x, skip, gamma, **MS),
        *g.SkipLayerNormalization(x, skip, gamma, beta, bias, epsilon=1e-6, outputs=4, **MS)[::3],
        g.SkipSimplifiedLayerNormalization(x, skip, gamma, epsilon=1e-5, **MS),
        *g.SkipSimplifiedLayerNormalization(x, skip, gamma, bias, outputs=4, **MS)[::3],
        g.SimplifiedLayerNormalization(x, gamma),
        g.SimplifiedLayerNormalization(x, g.array(5, 8), axis=1, epsilon=1e-7),
    )


def test_embed_layer_normalization(g, check):
    ids, segments, mask = integers(g, 20, 2, 5), integers(g, 2, 2, 5), integers(g, 3, 2, 5)
    words, places, kinds, gamma, beta = (g.array(*n, 8) for n in [(20,), (9,), (2,), (), ()])
    embed = g.EmbedLayerNormalization
    check(
        *embed(ids, segments, words, places, kinds, gamma, beta, mask, outputs=3, **MS),
        *(
            embed(ids, None, words, places, None, gamma, beta, None, at, outputs=2, **MS)[0]
            for at in (None, integers(g, 9, 2, 5), integers(g, 9, 1, 5))
        ),
    )


@pytest.mark.parametrize("dtype", [i8, u8])
def test_quantized_embed_layer_normalization(g, check, dtype):
    ids, segments, mask = integers(g, 20, 2, 5), integers(g, 2, 2, 5), integers(g, 2, 2, 5)
    codes = [g.array(*n, 8, dtype=dtype) for n in [(20,), (9,), (2,), (), ()]]
    scales, zeros = [g.positive() / 50 for _ in codes], [g.array(dtype=dtype) for _ in codes]
    check(
        *g.QEmbedLayerNormalization(
            ids, segments, *codes, mask, *scales, *zeros, epsilon=1e-5, outputs=2, **MS
        )
    )


def masks(g, keys):
    """For two samples of four queries. In the last, one sample sees nothing."""
    return [
        None,
        g.feed(np.array([keys, 2], i32)),
        integers(g, 3, 2, keys),
        integers(g, 3, 2, 4, keys),
        g.feed(np.array([[1] * keys, [0] * keys], i32)),
    ]


MASKING = [
    {"mask_filter_value": -3.0},
    {"unidirectional": 1, "scale": 0.2, "mask_filter_value": -50.0},
    {"unidirectional": 1, "mask_filter_value": LOWEST},
]


@pytest.mark.parametrize("attributes", MASKING)
def test_attention(g, check, attributes):
    x, weights, bias = g.input(2, 4, 6), g.array(6, 36) / 3, g.array(36)
    past, added = g.input(2, 2, 3, 3, 4), g.input(1, 3, 4, 4)
    own = {"num_heads": 3, **attributes, **MS}
    check(
        *(g.Attention(x, weights, bias, mask, **own) for mask in masks(g, 4)),
        *(
            y
            for mask in masks(g, 7)
            for y in g.Attention(x, weights, bias, mask, past, outputs=2, **own)
        ),
        g.Attention(x, weights, bias, g.feed(np.array([3, 4, 0, 2], i32)), **own),
        g.Attention(x, weights, bias, integers(g, 2, 2, 1), **own),
        g.Attention(x, weights, bias, None, None, added, qkv_hidden_sizes=[9, 9, 18], **own),
    )


@pytest.mark.parametrize("attributes", MASKING)
def test_multi_head_attention(g, check, attributes):
    q, k, v, bias = g.input(2, 4, 12), g.input(2, 4, 12), g.input(2, 4, 12), g.array(36)
    past = [g.input(2, 3, 3, 4) for _ in range(2)]
    own = {"num_heads": 3, **attributes, **MS}
    attend = g.MultiHeadAttention
    check(
        *(attend(q, k, v, bias, mask, **own) for mask in masks(g, 4)),
        *attend(q, k, v, bias, integers(g, 3, 2, 7), g.input(2, 1, 4, 7), *past, outputs=3, **own),
        *attend(
            g.input(2, 1, 12), *(g.input(2, 1, 12),) * 2, None, None, None, *past, outputs=3, **own
        ),
        attend(q, g.input(2, 6, 12), g.input(2, 6, 6), g.array(30), **own),
        attend(g.input(2, 1, 12), k, v, **own),
        attend(q, *past, bias, **own),
    )


def test_packed_inputs_of_multi_head_attention(gpnpu, g):
    """ONNX Runtime runs these only on a GPU, so it is given them unpacked."""
    packed, bias = g.array(2, 4, 3, 3, 5), g.array(45)
    q, k, v = (packed[:, :, :, role].reshape(2, 4, 15) for role in range(3))
    plain = Graph()
    model = plain.model(
        plain.MultiHeadAttention(*map(plain.feed, (q, k, v)), bias, num_heads=3, **MS)
    )
    (expected,) = run_onnxruntime(model, plain.inputs)
    model = g.model(
        g.MultiHeadAttention(g.feed(packed), None, None, bias, num_heads=3, **MS),
        g.MultiHeadAttention(g.feed(q), g.feed(packed[:, :, :, 1:]), None, bias, num_heads=3, **MS),
    )
    for ours in gpnpu.run(model, g.inputs).outputs:
        assert_float_match(ours, expected)


@pytest.mark.parametrize("columns", [(), (36,)])
def test_quantized_attention(g, check, columns):
    x, weights, bias = g.input(2, 4, 6, dtype=u8), g.array(6, 36, dtype=u8), g.array(36)
    scales = [g.feed(np.array(0.01, np.float32)), g.positive(*columns) / 300]
    zeros = [g.input(dtype=u8), g.array(*columns, dtype=u8)]
    mask, past = integers(g, 3, 2, 7), g.input(2, 2, 3, 3, 4)
    own = {"num_heads": 3, **MS}
    check(
        g.QAttention(x, weights, bias, *scales, **own),
        *g.QAttention(
            x, weights, bias, *scales, mask, *zeros, past, unidirectional=1, outputs=2, **own
        ),
    )


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(g, check, interleaved):
    caches = g.array(9, 2), g.array(9, 2)
    each, first = g.feed(g.random.integers(0, 9, (2, 3))), g.feed(np.array([4]))
    own = {"interleaved": interleaved, **MS}
    check(
        *(
            g.RotaryEmbedding(x, at, *caches, **own)
            for x in (g.input(2, 3, 8), g.input(2, 5, 3, 4))
            for at in (each, first)
        ),
        g.RotaryEmbedding(
            g.input(2, 3, 12), each, *caches, num_heads=2, rotary_embedding_dim=4, **own
        ),
    )


def test_max_pool_with_channels_last(g, check):
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1], "ceil_mode": 1}
    check(g.NhwcMaxPool(g.input(2, 6, 7, 3, dtype=u8), **window, **MS), exact=True)


def attention(g, *rest, **attributes):
    attributes = {"num_heads": 2, **attributes, **MS}
    return g.Attention(g.input(2, 4, 6), g.array(6, 12), g.array(12), *rest, **attributes)


def convolution(g, **attributes):
    return g.FusedConv(g.input(1, 2, 3, 3), g.array(2, 2, 1, 1), **attributes, **MS)


def multi_head(g, *rest, **attributes):
    return g.MultiHeadAttention(*[g.input(1, 2, 4)] * 3, *rest, num_heads=2, **attributes, **MS)


REFUSED = {
    "activation is 'Mish'": lambda g: convolution(g, activation="Mish"),
    "'activation_params' has 0 numbers": lambda g: convolution(g, activation="Clip"),
    "'do_rotary'": lambda g: attention(g, do_rotary=1),
    "'past_present_share_buffer'": lambda g: attention(g, past_present_share_buffer=1),
    "'past_sequence_length'": lambda g: attention(g, None, None, None, i32(0)),
    "mask has shape 2x1x4x4": lambda g: attention(g, integers(g, 2, 2, 1, 4, 4)),
    "'num_heads' is 3": lambda g: attention(g, num_heads=3),
    "'qkv_hidden_sizes'": lambda g: attention(g, qkv_hidden_sizes=[4, 4, 6]),
    "'cache_indirection'": lambda g: multi_head(g, *[None] * 6, integers(g, 1, 1, 1, 2)),
    "output 3": lambda g: multi_head(g, outputs=4)[3],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_not_implemented_is_refused_by_name(gpnpu, g, cause):
    onnx.save(g.model(REFUSED[cause](g)), gpnpu.folder / "model.onnx")
    message = gpnpu("compile", "model.onnx", "--emit", "ir", status=2).stderr
    assert cause in message
    assert "com.microsoft." in message


def image_network(g):
    relu = {"activation": "Relu", "pads": [1] * 4, **MS}
    x = g.FusedConv(g.input(1, 3, 8, 8), g.array(8, 3, 3, 3), g.array(8), name="a", **relu)
    x = g.FusedConv(x, g.array(8, 8, 3, 3) / 8, g.array(8), x, name="b", **relu)
    clip = {"activation": "Clip", "activation_params": [0.0, 6.0], **MS}
    x = g.Flatten(g.FusedConv(x, g.array(4, 8, 1, 1) / 9, name="c", **clip), name="flat")
    return g.FusedGemm(x, g.array(256, 9) / 99, g.array(9), activation="Tanh", name="d", **MS)


def encoder(g):
    mask = g.feed(np.array([[1] * 6, [1] * 4 + [0] * 2], i32))
    tables = g.array(20, 16), g.array(9, 16), None, g.positive(16), g.array(16) / 9
    x, ends = g.EmbedLayerNormalization(integers(g, 20, 2, 6), None, *tables, mask, outputs=2, **MS)
    own = {"num_heads": 2, "unidirectional": 1, **MS}
    y = g.Attention(x, g.array(16, 48) / 5, g.array(48) / 9, ends, name="a", **own)
    x = g.SkipLayerNormalization(y, x, g.positive(16), name="sum", **MS)
    y = g.BiasGelu(g.MatMul(x, g.array(16, 32) / 4, name="b"), g.array(32), name="gelu", **MS)
    y = g.FusedMatMul(y, g.array(16, 32), transB=1, alpha=0.2, name="c", **MS)
    return g.MultiHeadAttention(y, x, x, None, mask, mask_filter_value=-99.0, name="d", **own)


@pytest.mark.parametrize("network", [image_network, encoder])
@pytest.mark.parametrize("opset", [11, 19])
@pytest.mark.parametrize(("precision", "least"), [("int8", 0.998), ("fp16", 0.99999)])
def test_the_products_inside_are_converted(gpnpu, g, network, opset, precision, least):
    g.opset = opset
    model = g.model(network(g))
    direct = gpnpu.run(model, g.inputs, "--precision", precision)
    assert cosine(direct.outputs[0], run_onnxruntime(model, g.inputs)[0]) > least
    products = [(r["name"], r["precision"]) for r in direct.report["regions"] if r["macs"]]
    wanted = [(name, precision) for name in "abcd"]
    if network is encoder and precision == "int8":  # which rotates the inputs of an MLP's products
        wanted[1:3] = ("t2_0_MatMul", "fp16"), wanted[1], ("t4_0_MatMul", "fp16"), wanted[2]
    assert products == wanted

    onnx.save(model, gpnpu.folder / "source.onnx")
    given = []
    for index, array in enumerate(g.inputs):
        np.save(gpnpu.folder / f"{index}.npy", array)
        given += ["-i", f"{index}.npy"]
    gpnpu("quantize", "source.onnx", "-o", "out.onnx", "--precision", precision, *given)
    written = onnx.load(gpnpu.folder / "out.onnx")
    assert cosine(direct.outputs[0], run_onnxruntime(written, g.inputs)[0]) > 0.9999
    np.testing.assert_array_equal(direct.outputs[0], gpnpu.run(written, g.inputs).outputs[0])


def test_a_written_attention_takes_other_shapes(gpnpu, g):
    past = g.input(2, 2, 2, 3, 2)
    model = g.model(*attention(g, g.feed(np.array([7, 5], i32)), past, unidirectional=1, outputs=2))
    shapes = [(2, "batch", 2, "past", 2), ("batch",), ("batch", "tokens", 6)]
    for port, shape in zip(model.graph.input, shapes, strict=True):
        kind = port.type.tensor_type.elem_type
        port.CopyFrom(onnx.helper.make_tensor_value_info(port.name, kind, shape))
    onnx.save(model, gpnpu.folder / "source.onnx")
    sizes = ["--shape=input0=2x2x2x3x2", "--shape=input1=2", "--shape=input2=2x4x6"]
    gpnpu("quantize", "source.onnx", "-o", "out.onnx", "--precision", "fp16", *sizes)
    others = [g.array(2, 3, 2, 1, 2), np.array([6, 2, 4], i32), g.array(3, 5, 6)]
    ours, theirs = (run_onnxruntime(gpnpu.folder / f, others) for f in ("out.onnx", "source.onnx"))
    assert min(map(cosine, ours, theirs)) > 0.9999


def test_directives_and_reports_go_by_the_whole_nodes(gpnpu, g):
    model = g.model(image_network(g))
    directives = [
        {"type": "FusedConv", "precision": "int8"},
        {"name": "c", "precision": "fp16", "fusion_boundary": True},
    ]
    (gpnpu.folder / "d.json").write_text(json.dumps({"version": 1, "directives": directives}))
    regions = gpnpu.run(model, g.inputs, "--directives", "d.json").report["regions"]
    found = {region["name"]: region["precision"] for region in regions if region["macs"]}
    assert found == {"a": "int8", "b": "int8", "c": "fp16", "d": "fp32"}
    assert not [name for region in regions for name in region["nodes"] if "::" in name]
    onnx.save(model, gpnpu.folder / "source.onnx")
    listed = gpnpu("analyze", "source.onnx").stdout
    assert "com.microsoft.FusedConv" in listed
    assert "Relu" not in listed


def plain_network(g):
    """What the optimizer makes each of its fusions from."""
    x = g.Relu(g.Conv(g.input(1, 3, 4, 4), g.array(8, 3, 1, 1), g.array(8)))
    x = g.Reshape(x, [1, 8, 16])
    y = g.Add(g.MatMul(x, g.array(16, 16) / 4), g.array(16))
    y = g.Mul(g.Mul(y, g.Add(g.Erf(g.Div(y, 2**0.5)), 1.0)), 0.5)
    x = g.LayerNormalization(g.Add(x, y), g.positive(16), g.array(16))
    x = g.Div(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1])), 16.0)
    x = g.Flatten(g.Mul(x, g.Sigmoid(x)))
    return g.LeakyRelu(g.Gemm(x, g.array(64, 5), g.array(5)), alpha=0.2)


def test_a_file_that_the_optimizer_wrote(gpnpu, g):
    model = g.model(plain_network(g))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(gpnpu.folder / "optimized.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    optimized = onnx.load(options.optimized_model_filepath)
    assert {node.op_type for node in optimized.graph.node} >= {
        *("FusedConv", "FusedGemm", "FusedMatMul"),
        *("Gelu", "QuickGelu", "SkipLayerNormalization"),
    }
    assert_float_match(
        gpnpu.run(optimized, g.inputs).outputs[0], run_onnxruntime(model, g.inputs)[0]
    )


def quantized_dynamically(folder, model, **options):
    onnx.save(model, folder / "float.onnx")
    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(folder / "float.onnx", folder / "codes.onnx", extra_options=extra, **options)
    return onnx.load(folder / "codes.onnx")


def test_an_encoder_that_the_quantizer_wrote(gpnpu, g):
    ids, segments, mask = integers(g, 20, 2, 5), integers(g, 2, 2, 5), np.ones((2, 5), i32)
    tables = [g.array(*n, 8) for n in [(20,), (9,), (2,), (), ()]]
    x, ends = g.EmbedLayerNormalization(ids, segments, *tables, mask, outputs=2, name="e", **MS)
    y = g.Attention(x, g.array(8, 24) / 4, g.array(24), ends, num_heads=2, name="a", **MS)
    model = quantized_dynamically(gpnpu.folder, g.model(y), weight_type=QuantType.QUInt8)
    assert {node.op_type for node in model.graph.node} >= {"QEmbedLayerNormalization", "QAttention"}
    assert_float_match(gpnpu.run(model, g.inputs).outputs[0], run_onnxruntime(model, g.inputs)[0])


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("per_channel", [False, True])
def test_an_lstm_that_the_quantizer_wrote(gpnpu, g, direction, per_channel):
    ways = 1 + (direction == "bidirectional")
    weights = g.array(ways, 24, 5), g.array(ways, 24, 6), g.array(ways, 48)
    states = g.input(ways, 2, 6), g.input(ways, 2, 6)
    own = {"direction": direction, "hidden_size": 6, "outputs": 3, "name": "cell"}
    model = g.model(*g.LSTM(g.input(4, 2, 5), *weights, None, *states, g.array(ways, 18), **own))
    codes = QuantType.QInt8 if per_channel else QuantType.QUInt8
    # With seven bits, ONNX Runtime's sums do not saturate on processors without VNNI.
    model = quantized_dynamically(
        gpnpu.folder, model, per_channel=per_channel, weight_type=codes, reduce_range=True
    )
    assert [node.op_type for node in model.graph.node] == ["DynamicQuantizeLSTM"]
    run = gpnpu.run(model, g.inputs)
    assert run.report["precision"] == "int8"
    for ours, theirs in zip(run.outputs, run_onnxruntime(model, g.inputs), strict=True):
        assert_float_match(ours, theirs)


def test_a_fusion_boundary_is_after_the_activation(gpnpu, g):
    x = convolution(g, activation="Relu", name="conv")
    model = g.model(g.Mul(x, 2.0, name="twice"))
    directives = [{"name": "conv", "fusion_boundary": True}]
    (gpnpu.folder / "d.json").write_text(json.dumps({"version": 1, "directives": directives}))
    for precision in ("fp32", "fp16"):
        options = ["--directives", "d.json", "--precision", precision]
        regions = gpnpu.run(model, g.inputs, *options).report["regions"]
        (own,) = (region for region in regions if "conv" in region["nodes"])
        assert "twice" not in own["nodes"]


@pytest.mark.parametrize("attributes", MASKING)
def test_attention_in_a_float16_file(gpnpu, g, attributes):
    x, weights, bias = (
        a.astype(np.float16) for a in (g.array(2, 4, 6), g.array(6, 12) / 3, g.array(12))
    )
    mask = np.array([[1, 1, 1, 0], [1, 1, 0, 0]], i32)
    model = g.model(g.Attention(g.feed(x), weights, bias, mask, num_heads=2, **attributes, **MS))
    (ours,), (theirs,) = gpnpu.run(model, g.inputs).outputs, run_onnxruntime(model, g.inputs)
    np.testing.assert_allclose(ours, theirs, atol=1e-2, strict=True)


def test_quick_gelu_costs_what_its_parts_did(gpnpu):
    def cycles(activate):
        g = Graph()
        x = activate(g, g.Conv(g.input(1, 32, 52, 52), g.array(32, 32, 1, 1)))
        model = g.model(g.Conv(x, g.array(32, 32, 1, 1)))
        return gpnpu.run(model, g.inputs, "--precision", "int8").report["metrics"]["cycles"]

    fused = cycles(lambda g, x: g.QuickGelu(x, alpha=1.0, **MS))
    assert fused == cycles(lambda g, x: g.Mul(x, g.Sigmoid(x)))
