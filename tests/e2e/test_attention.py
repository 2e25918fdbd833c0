"""Attention is recognized however it is spelled, and gives what ONNX Runtime does."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import exports
from graphs import Graph
from support import assert_float_match, run_onnxruntime

LOWEST = float(np.finfo(np.float32).min)
MICROSOFT = {"domain": "com.microsoft"}


def graph_of(gpnpu, model, inputs, *options):
    onnx.save(model, gpnpu.folder / "model.onnx")
    for index, array in enumerate(inputs):
        np.save(gpnpu.folder / f"given_{index}.npy", array)
        options += ("-i", f"given_{index}.npy")
    gpnpu("compile", "model.onnx", "--emit", "graph", "-o", "model.graph", *options)
    return (gpnpu.folder / "model.graph").read_text()


def attends(graph):
    """For each Attend: whether it is causal, and its window."""
    lines = [line for line in graph.splitlines() if "gpnpu.Attend" in line]
    return [
        tuple(int(re.search(rf"{key}=(\d+)", line)[1]) for key in ("causal", "window"))
        for line in lines
    ]


def assert_same(ours, theirs):
    for actual, expected in zip(ours, theirs, strict=True):
        if expected.size:
            np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))
            assert_float_match(np.nan_to_num(actual), np.nan_to_num(expected))


def checked(gpnpu, model, inputs):
    """Compares the outputs, and gives the graph."""
    assert_same(gpnpu.run(model, inputs).outputs, run_onnxruntime(model, inputs))
    return graph_of(gpnpu, model, inputs)


PLAIN, CAUSAL, WINDOW = (0, 0), (1, 0), (1, 5)
# A finite mask that depends on an input leaves no tile to skip: a query may see no key.
EXPORTS = {
    "optimum_llama": [CAUSAL] * 2,
    "optimum_mistral": [WINDOW] * 2,
    "optimum_qwen3": [CAUSAL] * 2,
    "optimum_phi3": [CAUSAL] * 2,
    "optimum_gemma2": [PLAIN] * 2,
    "optimum_gpt2": [CAUSAL] * 2,
    "optimum_opt": [PLAIN] * 2,
    "optimum_bloom": [PLAIN] * 2,
    "optimum_bert": [PLAIN] * 2,
    "optimum_vit": [PLAIN] * 2,
    "optimum_t5": [CAUSAL, PLAIN],
    "optimum_whisper": [CAUSAL, PLAIN],
    "script_llama": [CAUSAL] * 2,
    "script_gpt2": [CAUSAL] * 2,
    "script_mistral": [PLAIN] * 2,
    "dynamo_mistral": [PLAIN] * 2,
    "dynamo_gemma2": [PLAIN] * 2,
    "dynamo_llama": [CAUSAL] * 2,
}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports_with_padding_and_a_past(gpnpu, name):
    model = exports.load(name)
    inputs = exports.inputs_for(model, exports.some_tokens(2, 5), past=4, padded=True)
    graph = checked(gpnpu, exports.nameless(model), inputs)
    assert attends(graph) == EXPORTS[name]
    assert "Softmax" not in graph


@pytest.mark.parametrize(("tokens", "past"), [(7, 0), (1, 9), (3, 6)])
def test_an_export_by_genai(gpnpu, tokens, past):
    model = exports.load("genai_llama")
    graph = checked(gpnpu, model, exports.inputs_for(model, exports.some_tokens(1, tokens), past))
    assert len(attends(graph)) == 2
    assert len(re.findall(r": Gather\(%\w+_cache", graph)) == (2 if past else 0), (
        "angles are looked up once"
    )


@pytest.mark.parametrize(
    ("name", "expected"), [("dynamo_mistral", [WINDOW] * 2), ("dynamo_gemma2", [WINDOW, CAUSAL])]
)
def test_a_long_prompt_skips_tiles_and_its_padding_still_averages(gpnpu, name, expected):
    model = exports.load(name)
    inputs = exports.inputs_for(model, exports.some_tokens(2, 130), padded=True)
    inputs[1][1, 40:50] = 0  # longer than the window
    assert attends(checked(gpnpu, model, inputs)) == expected


def test_a_cache_is_not_joined_repeated_or_scaled(gpnpu):
    model = exports.load("optimum_llama")
    graph = graph_of(gpnpu, model, exports.inputs_for(model, exports.some_tokens(1, 1), past=37))
    lines = [
        line for line in graph.splitlines() if re.search(r"-> .*float32\[[^]]*\b3[78]\b", line)
    ]
    assert len(lines) == 2
    assert all("gpnpu.Attend" in line for line in lines)


def test_a_region_is_named_for_attention_and_lists_its_nodes(gpnpu):
    model = exports.load("optimum_llama")
    run = gpnpu.run(model, exports.inputs_for(model, exports.some_tokens(1, 3), past=2))
    prefix = "/model/layers.1/self_attn/"
    regions = {region["name"].removeprefix(prefix): region for region in run.report["regions"]}
    nodes = [node.removeprefix(prefix) for node in regions["Attention"]["nodes"]]
    assert {"MatMul", "Softmax", "IsNaN", "MatMul_1"} <= set(nodes)
    assert not {"Neg", "Neg_1"} & set(regions), "a rotary embedding is one op"


# ---- Spellings ----


def operands(g, queries=6, keys=6):
    return g.input(2, 4, queries, 8), g.input(2, 4, keys, 8), g.input(2, 4, keys, 5)


def scores(g, q, k):
    return g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2]))


def weighed(g, s, v):
    return g.MatMul(g.Softmax(s, axis=-1), v)


def masked(make, **sizes):
    def spell(g):
        q, k, v = operands(g, **sizes)
        return weighed(g, make(g, scores(g, q, k)), v)

    return spell


def padding(g):
    seen = np.ones((2, 1, 1, 6), bool)
    seen[0] = seen[1, ..., :2] = False
    return g.feed(seen)


def band(first, last, queries=6, keys=6):
    lead = np.arange(keys) - np.arange(queries)[:, None] - (keys - queries)
    return (lead >= first) & (lead <= last)


def additive(seen, hidden=-np.inf):
    return np.where(seen, 0, hidden).astype(np.float32)


def folded_heads(g):
    q, k, v = (g.Reshape(x, [8, 6, -1]) for x in operands(g))
    s = g.Reshape(g.MatMul(g.Mul(0.3, q), g.Transpose(k, perm=[0, 2, 1])), [2, 4, 6, 6])
    return weighed(g, g.Reshape(g.Add(s, g.input(2, 1, 6, 6)), [8, 6, 6]), v)


def grouped_by_broadcast(g):
    s = g.MatMul(g.input(2, 2, 3, 6, 8), g.input(2, 2, 1, 8, 7))
    return weighed(g, g.Add(s, g.input(3, 1, 7)), g.input(2, 2, 1, 7, 5))


def repeated(axis):
    def spell(g):
        times = [1] * 5
        times[axis] = 2
        k, v = (
            g.Reshape(g.Tile(g.Unsqueeze(g.input(2, 2, 6, 8), [axis]), times), [2, 4, 6, 8])
            for _ in "kv"
        )
        return weighed(g, scores(g, g.input(2, 4, 6, 8), k), v)

    return spell


def matrices(g):
    return weighed(g, g.MatMul(g.input(5, 8), g.input(8, 7)), g.input(7, 3))


def upcast(g):
    q, k, v = (g.input(2, 4, 6, 8, dtype=np.float16) for _ in "qkv")
    s = scores(g, *(g.Cast(x, to=TensorProto.FLOAT) for x in (q, k)))
    p = g.Cast(g.Softmax(g.Mul(s, 0.1)), to=TensorProto.FLOAT16)
    return g.Cast(g.MatMul(p, v), to=TensorProto.FLOAT)


def triangle(g, s):
    return g.Add(s, g.Trilu(g.Expand(-np.inf, [6, 6]), np.int64(1)))


def joined_triangle(g, s):
    places = g.Range(np.int64(0), np.int64(6), np.int64(1))
    square = g.Where(g.Less(places, g.Unsqueeze(g.Add(places, np.int64(1)), [1])), 0.0, LOWEST)
    return g.Add(s, g.Concat(g.Expand(0.0, [6, 3]), square, axis=1))


def with_hole():
    seen = band(-9, 0)
    seen[4, 1] = False
    return seen


def with_leak():
    seen = band(-9, 0)
    seen[0, 5] = True
    return seen


SPELLINGS = {
    "folded heads": (folded_heads, PLAIN),
    "groups by broadcasting": (grouped_by_broadcast, PLAIN),
    "repeat_interleave": (repeated(2), PLAIN),
    "heads repeated as a whole": (repeated(1), PLAIN),
    "plain matrices": (matrices, PLAIN),
    "upcast": (upcast, PLAIN),
    "cross": (masked(lambda g, s: g.Div(s, 3.0), keys=11), PLAIN),
    "Trilu": (masked(triangle), CAUSAL),
    "zeros and a triangle": (masked(joined_triangle, keys=9), CAUSAL),
    "stored triangle": (masked(lambda g, s: g.Add(s, additive(band(-9, 0), -1e4))), CAUSAL),
    "stored window": (masked(lambda g, s: g.Where(band(-4, 0), s, LOWEST)), WINDOW),
    "two-sided window": (masked(lambda g, s: g.Add(s, additive(band(-2, 2)))), PLAIN),
    "strictly earlier": (masked(lambda g, s: g.Add(s, additive(band(-9, -1)))), CAUSAL),
    "strictly earlier, finite": (
        masked(lambda g, s: g.Add(s, additive(band(-9, -1), LOWEST))),
        PLAIN,
    ),
    "from the top left": (
        masked(lambda g, s: g.Add(s, additive(band(-9, -3, 6, 9))), keys=9),
        CAUSAL,
    ),
    "more queries than keys": (
        masked(lambda g, s: g.Add(s, additive(band(-9, 0, 6, 4), LOWEST)), keys=4),
        PLAIN,
    ),
    "a hole": (masked(lambda g, s: g.Add(s, additive(with_hole()))), CAUSAL),
    "a leak": (masked(lambda g, s: g.Add(s, additive(with_leak()))), PLAIN),
    "a mild penalty": (masked(lambda g, s: g.Add(s, additive(band(-9, 0), -3))), PLAIN),
    "masked_fill": (masked(lambda g, s: g.Where(g.Not(padding(g)), -1e9, s)), PLAIN),
    "padding to NaN": (masked(lambda g, s: g.Where(padding(g), triangle(g, s), -np.inf)), CAUSAL),
    "subtracted": (masked(lambda g, s: g.Sub(s, g.Where(padding(g), 0.0, 100.0))), PLAIN),
    "scaled after the bias": (masked(lambda g, s: g.Mul(g.Add(g.input(4, 6, 6), s), 0.4)), PLAIN),
    "clamped": (
        masked(lambda g, s: g.Max(g.Where(padding(g), triangle(g, s), -np.inf), LOWEST)),
        PLAIN,
    ),
    "capped": (masked(lambda g, s: g.Mul(g.Mul(g.Tanh(g.Div(s, 2.0)), 2.0), 0.7)), PLAIN),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(gpnpu, g, name):
    spell, expected = SPELLINGS[name]
    assert attends(checked(gpnpu, g.model(spell(g)), g.inputs)) == [expected]


def with_maps(g):
    q, k, v = operands(g)
    p = g.Softmax(scores(g, q, k))
    return g.MatMul(p, v), p


def with_head_mask(g):
    q, k, v = operands(g)
    return (g.MatMul(g.Mul(g.Softmax(scores(g, q, k)), g.input(4, 1, 1)), v),)


def along_queries(g):
    q, k, v = operands(g)
    return (g.MatMul(g.Softmax(scores(g, q, k), axis=2), v),)


OTHERS = {
    "maps": with_maps,
    "head mask": with_head_mask,
    "along the queries": along_queries,
    "filled with zero": lambda g: [masked(lambda g, s: g.Where(band(-9, 0), s, 0.0))(g)],
    "negated": lambda g: [masked(lambda g, s: g.Mul(g.Tanh(s), -1.0))(g)],
    "doubled": lambda g: [masked(lambda g, s: g.Add(s, s))(g)],
    "capped after the mask": lambda g: [masked(lambda g, s: g.Tanh(triangle(g, s)))(g)],
    "coarse codes": lambda g: [masked(lambda g, s: g.requantized(s, 3.0, np.int8(0)))(g)],
}


@pytest.mark.parametrize("name", OTHERS)
def test_what_is_not_recognized_still_runs(gpnpu, g, name):
    assert not attends(checked(gpnpu, g.model(*OTHERS[name](g)), g.inputs))


@pytest.mark.parametrize("cores", [1, 2])
def test_a_bias_that_windows_share_is_loaded_once(gpnpu, g, cores):
    query, key, value = (g.input(24, 2, 49, 4) for _ in range(3))
    bias = g.array(2, 49, 49)
    model = g.model(weighed(g, g.Add(scores(g, query, key), bias), value))
    result = gpnpu.run(model, g.inputs, "--product", "QC-N", "--num-cores", str(cores))
    assert_same(result.outputs, run_onnxruntime(model, g.inputs))
    inputs = sum(x.nbytes for x in g.inputs)
    assert result.report["metrics"]["ext_rd_bytes"] < inputs + 6 * bias.nbytes


def test_a_cache_that_others_read_stays_joined(gpnpu, g):
    q, k, v = operands(g, keys=6)
    k, v = (g.Concat(g.input(2, 4, 3, width), x, axis=2) for x, width in ((k, 8), (v, 5)))
    model = g.model(weighed(g, scores(g, q, k), v), k, v, g.Relu(k))
    assert attends(checked(gpnpu, model, g.inputs)) == [PLAIN]


def test_codes_give_int8_products(gpnpu, g):
    q, k, v = (g.requantized(x, 0.03, np.int8(0)) for x in operands(g))
    s = g.requantized(scores(g, q, k), 0.1, np.int8(0))
    p = g.requantized(g.Softmax(g.Mul(s, 0.35)), 1 / 255, np.uint8(0))
    model = g.model(g.MatMul(p, v))
    run = gpnpu.run(model, g.inputs)
    (expected,) = run_onnxruntime(model, g.inputs)
    assert np.abs(run.outputs[0] - expected).max() < 0.03 * np.abs(expected).max()
    assert [r["precision"] for r in run.report["regions"] if r["macs"]] == ["int8"]


def test_a_cache_type_needs_a_cache(gpnpu, g):
    onnx.save(g.model(matrices(g)), gpnpu.folder / "model.onnx")
    refusal = gpnpu("run", "model.onnx", "--kv-precision", "fp16", status=2).stderr
    assert "--kv-precision is for a cache, and the model has none" in refusal


# ---- GroupQueryAttention ----


def grouped(g, tokens, rows, lengths, packed=False, angles=0, bias=False, **attributes):
    """`lengths` counts each sample's keys, with the new ones."""
    batch, total = len(lengths), max(lengths)
    qkv = [g.input(batch, tokens, 32 * heads) for heads in ([8] if packed else [4, 2, 2])]
    past = [g.input(batch, 2, rows, 32) if rows else None for _ in "kv"]
    last = g.feed(np.array(lengths, np.int32) - 1)
    tables = [g.array(20, angles) if angles else None for _ in range(2)]
    extra = [None, g.input(batch, 1, tokens, total)] if bias else []
    return g.GroupQueryAttention(
        *(qkv + [None] * (3 - len(qkv))), *past, last, np.int32(total), *tables, *extra,
        outputs=3, num_heads=4, kv_num_heads=2, do_rotary=int(angles > 0),
        **attributes, **MICROSOFT,
    )  # fmt: skip


GROUPED = {
    "prompt": (5, 0, [5, 5], {}),
    "packed prompt": (5, 0, [5], {"packed": True, "angles": 16}),
    "step": (1, 6, [7], {"angles": 16, "scale": 0.1}),
    "later prompt": (3, 6, [9], {"angles": 16, "rotary_interleaved": 1}),
    "partly rotated": (1, 6, [7], {"angles": 8, "packed": True}),
    "window": (6, 4, [10], {"local_window_size": 3}),
    "both ways": (4, 0, [4], {"causal": 0}),
    "windowed cache with room": (1, 9, [7], {"local_window_size": 4, "sliding_window_cache": 1}),
    "softcap": (4, 0, [4], {"softcap": 1.5}),
    "bias": (2, 3, [5], {"bias": True}),
    "samples of different lengths": (1, 6, [3, 7], {"angles": 16}),
    "step in a shared buffer": (1, 12, [5, 8], {"angles": 16, "local_window_size": 4}),
    "prompt in a shared buffer": (4, 12, [4], {"angles": 16}),
}


@pytest.mark.parametrize("name", GROUPED)
def test_group_query_attention(gpnpu, g, name):
    tokens, rows, lengths, settings = GROUPED[name]
    model = g.model(*grouped(g, tokens, rows, lengths, **settings))
    ours, theirs = gpnpu.run(model, g.inputs).outputs, run_onnxruntime(model, g.inputs)
    assert_float_match(ours[0], theirs[0])
    for actual, expected in zip(ours[1:], theirs[1:], strict=True):
        assert actual.shape == expected.shape
        for sample, length in enumerate(lengths):
            assert_float_match(actual[sample, :, :length], expected[sample, :, :length])


def test_group_query_attention_normalizes_queries_and_keys(gpnpu, g):
    """ONNX Runtime is given the norms as nodes of their own."""
    g.opset = 23
    q, k, v = (g.input(1, 5, 16 * heads) for heads in (4, 2, 2))
    rest = [None, None, np.array([4], np.int32), np.int32(5), g.array(9, 8), g.array(9, 8)]
    weights = g.array(16), g.array(16)
    settings = {"outputs": 3, "num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, **MICROSOFT}
    apart = [
        g.Reshape(g.RMSNormalization(g.Reshape(x, [1, -1, 16]), weight, epsilon=0.5), [1, 5, -1])
        for x, weight in zip((q, k), weights, strict=True)
    ]
    expected = run_onnxruntime(
        g.model(*g.GroupQueryAttention(*apart, v, *rest, **settings)), g.inputs
    )
    fused = g.GroupQueryAttention(
        q, k, v, *rest, *[None] * 5, *weights, qk_norm_epsilon=0.5, **settings
    )
    assert_same(gpnpu.run(g.model(*fused), g.inputs).outputs, expected)


def test_a_length_beyond_the_cache_stops_the_run(gpnpu, g):
    model = g.model(*grouped(g, 1, 6, [7]))
    g.inputs[-1][0] = 9
    graph_of(gpnpu, model, g.inputs)
    given = [word for i in range(len(g.inputs)) for word in ("-i", f"given_{i}.npy")]
    assert "past length 9 is out of range" in gpnpu("run", "model.onnx", *given, status=3).stderr


# ---- A user's kernel ----

KERNEL = """
kernel void attend(global const float *q, global const float *k, global const float *v, MASK
                   global float *y, constant int *tiling, float scale, int is_causal) {
    int heads = tiling[0], queries = tiling[1], width = tiling[2];
    int shared = tiling[3], keys = tiling[4];
    int row = get_global_id(0) / width, query = row % queries;
    int first = row / queries / (heads / shared) * keys;
    float total = 0, sum = 0;
    for (int key = 0; key < keys; key++) {
        float score = 0;
        for (int i = 0; i < width; i++)
            score += q[row * width + i] * k[(first + key) * width + i];
        score = SEEN ? exp(score * scale) : 0;
        total += score;
        sum += score * v[(first + key) * width + get_global_id(0) % width];
    }
    y[get_global_id(0)] = sum / total;
}
"""
UNMASKED = KERNEL.replace("MASK", "").replace("SEEN", "!is_causal || key <= query")
MASKED = KERNEL.replace("MASK", "global const uchar *mask,").replace(
    "SEEN", "mask[query * keys + key]"
)


def exported(name, tokens, past):
    model = exports.load(name)
    return model, exports.inputs_for(model, exports.some_tokens(1, tokens), past)


def multi_head():
    g = Graph()
    y = g.MultiHeadAttention(*(g.input(2, 5, 16) for _ in "qkv"), num_heads=2, **MICROSOFT)
    return g.model(y), g.inputs


def grouped_step():
    g = Graph()
    return g.model(*grouped(g, 2, 4, [6], angles=16)), g.inputs


@pytest.mark.parametrize(
    ("source", "make", "calls"),
    [
        (UNMASKED, lambda: exported("script_llama", 5, 0), 2),
        (UNMASKED, lambda: exported("script_gpt2", 1, 4), 2),
        (MASKED, lambda: exported("script_llama", 3, 4), 2),
        (UNMASKED, multi_head, 1),
        (MASKED, grouped_step, 1),
    ],
    ids=["prompt", "step", "later prompt", "MultiHeadAttention", "GroupQueryAttention"],
)
def test_a_kernel_replaces_any_spelling(device, source, make, calls):
    model, inputs = make()
    (device.folder / "attend.cl").write_text(source)
    sizes = '["input0[1]", "input0[2]", "input0[3]", "input1[1]", "input1[2]"]'
    (device.folder / "ops.json").write_text(
        f'[{{"source": "attend.cl", "op_type": "Attention", "tiling": {sizes}}}]'
    )
    options = ("--custom-ops", device.folder / "ops.json")
    assert_same(device.run(model, inputs, *options).outputs, run_onnxruntime(model, inputs))
    graph = graph_of(device, model, inputs, *options)
    assert (len(re.findall(r": Attention\(", graph)), attends(graph)) == (calls, [])
