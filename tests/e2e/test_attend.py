"""Tiled attention and its cache, as the node that the passes make, against numpy."""

import os

import numpy as np
import pytest
from onnx import helper

from graphs import Graph


def attention(q, k, v, mask=None, first=None, causal=0, window=0, softcap=0.0, scale=None):
    """In float64. Query i stands at key `first` + i."""
    q, k, v = (np.asarray(x, np.float64) for x in (q, k, v))
    k, v = (np.repeat(x, q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) * (q.shape[3] ** -0.5 if scale is None else scale)
    if softcap:
        scores = np.tanh(scores / softcap) * softcap
    if mask is not None:
        mask = mask[..., : k.shape[2]]
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    first = k.shape[2] - q.shape[2] if first is None else first
    ahead = np.arange(k.shape[2]) - np.arange(q.shape[2])[:, None] - first
    if causal:
        scores = np.where(ahead <= 0, scores, -np.inf)
    if window:
        scores = np.where(ahead > -window, scores, -np.inf)
    powers = np.exp(scores - np.maximum(scores.max(3, keepdims=True), np.finfo(np.float32).min))
    total = powers.sum(3, keepdims=True)
    return powers @ v / np.where(total == 0, 1, total)


def model_of(g, *outputs):
    model = g.model(*outputs)
    model.opset_import.append(helper.make_opsetid("gpnpu", 1))
    return model


def attend(g, *operands, **attributes):
    outputs = 3 if len(operands) > 4 else 1
    return g.Attend(*operands, outputs=outputs, domain="gpnpu", **attributes)


def assert_near(actual, expected, tolerance=1e-5):
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


def cached(g, used, capacity, tokens=1, batch=1, heads=(6, 2), depth=16, **attributes):
    """A model with a cache, and what it should give."""
    fresh = [g.input(batch, count, tokens, depth) for count in (*heads, heads[1])]
    past = [g.input(batch, heads[1], capacity - tokens, depth) for _ in range(2)]
    length = g.feed(np.array([used], np.int32))
    model = model_of(g, *attend(g, *fresh, None, *past, length, causal=1, **attributes))
    q, k, v, past_k, past_v, _ = g.inputs
    k, v = (np.concatenate([old[:, :, :used], new], 2) for old, new in ((past_k, k), (past_v, v)))
    return model, attention(q, k, v, causal=1, window=attributes.get("window", 0)), k, v


TOLERANCES = {"fp32": 1e-5, "fp16": 3e-3, "int8": 4e-2}
HARDWARE = [
    (),
    ("--product", "QC-N", "--ocm-size", "256kB", "--lrm-size", "1kB"),
    ("--array-size", "4", "--macs-per-pe", "8", "--ocm-size", "512kB"),
    ("--product", "QC-P", "--ocm-size", "1MB", "--num-cores", "3"),
    ("--product", "QC-N", "--num-cores", "2", "--macs-per-pe", "32", "--steady-state"),
    ("--product", "QC-N", "--disable-prefetch", "--check"),
]


def random_case(g, seed):
    """Gives the node's outputs, the first one's expected value, and its tolerance."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    batch, groups, heads = pick(1, 1, 2, 3), pick(1, 2, 3), pick(1, 1, 2, 5)
    tokens, depth = pick(1, 1, 2, 7, 70, 150), pick(1, 8, 24, 64, 200)
    width, form = pick(depth, depth, 5, 130), pick(*TOLERANCES)
    past = pick(None, None, 0, 9, 200, 700)
    fresh = tokens if past is not None else pick(tokens, tokens, 1, 33, 600)
    how = {"causal": pick(0, 1), "window": pick(0, 0, 1, 20, 100), "softcap": pick(0.0, 0.0, 3.0)}
    how["scale"] = pick(1, 1, -1) * depth**-0.5
    kind = pick(np.float32, np.float32, np.float16) if form != "fp32" else np.float32
    shapes = (groups * heads, tokens, depth), (groups, fresh, depth), (groups, fresh, width)
    q, k, v = arrays = [g.array(batch, *shape, dtype=kind) for shape in shapes]
    # Operands that are computed may stay in the OCM.
    operands = [g.Neg(g.feed(-x)) if pick(0, 1) else g.feed(x) for x in arrays]
    whole = (batch, groups * heads, tokens, fresh + (past or 0))
    shape = [pick(size, size, 1) for size in whole]
    mask = pick(None, None, random.random(shape) < 0.7, g.array(*shape, dtype=kind))
    operands.append(None if mask is None else g.feed(mask))
    used, forms = [0] * batch, {"operands": form}
    if past is not None:
        forms["kv_precision"] = pick(form, form, *TOLERANCES)
        old = [g.array(batch, groups, past, size, dtype=kind) for size in (depth, width)]
        operands += [g.feed(x) if pick(1, 1, 0) else g.Neg(g.feed(-x)) for x in old]
        lengths = pick(None, *(random.integers(0, past + 1, count) for count in (1, 1, batch)))
        used = np.broadcast_to(past if lengths is None else lengths, batch)
        if lengths is not None:
            operands.append(g.feed(lengths.astype(pick(np.int32, np.int64))))
    expected = []
    for b, rows in enumerate(used):
        own = [x[b : b + 1] for x in (q, k, v)]
        if past is not None:
            own[1:] = (np.concatenate([old[i][b : b + 1, :, :rows], own[i + 1]], 2) for i in (0, 1))
        masks = None if mask is None else np.broadcast_to(mask, whole)[b : b + 1]
        expected.append(attention(*own, masks, **how))
    outputs = attend(g, *operands, **how, **forms)
    tolerance = max(TOLERANCES[name] for name in forms.values())
    return [outputs] if past is None else outputs, np.concatenate(expected), tolerance


@pytest.mark.parametrize("seed", range(int(os.environ.get("GPNPU_ATTENTION_CASES", "60"))))
def test_any_shape_on_any_hardware(gpnpu, g, seed):
    outputs, expected, tolerance = random_case(g, seed)
    model, options = model_of(g, *outputs), HARDWARE[seed % len(HARDWARE)]
    run = gpnpu.run(model, g.inputs, *options)
    assert_near(run.outputs[0], expected, tolerance)


@pytest.mark.parametrize("used", [0, 1, 37, 300])
def test_new_rows_follow_those_in_use(gpnpu, g, used):
    model, expected, *rows = cached(g, used, 303, tokens=3, batch=2)
    y, *present = gpnpu.run(model, g.inputs).outputs
    assert_near(y, expected)
    for actual, wanted in zip(present, rows, strict=True):
        np.testing.assert_array_equal(actual[:, :, : used + 3], wanted)


def metrics_of(gpnpu, model, inputs, *options):
    return gpnpu.run(model, inputs, *options).report["metrics"]


@pytest.mark.parametrize("form", TOLERANCES)
def test_a_step_writes_its_new_rows_and_reads_those_in_use_once(gpnpu, form):
    def traffic(used):
        g = Graph()
        model, *_ = cached(g, used, 4096, depth=64, operands=form, kv_precision=form)
        metrics = metrics_of(gpnpu, model, g.inputs)
        return metrics["ext_rd_bytes"], metrics["ext_wr_bytes"]

    (near, written), (far, written_later) = traffic(256), traffic(2304)
    row = {"fp32": 256, "fp16": 128, "int8": 64 + 4}[form]
    assert far - near == pytest.approx(2048 * 2 * 2 * row, rel=0.02), "three heads share each"
    assert written == written_later < 16_000


def test_scores_stay_on_the_chip_and_hidden_tiles_cost_nothing(gpnpu):
    def metrics(**how):
        g = Graph()
        model = model_of(g, attend(g, *(g.input(1, 1, 2048, 16) for _ in "qkv"), **how))
        return metrics_of(gpnpu, model, g.inputs, "--product", "QC-N", "--ocm-size", "1MB")

    whole, causal, window = metrics(), metrics(causal=1), metrics(causal=1, window=128)
    assert whole["ext_wr_bytes"] == 2048 * 16 * 4
    assert causal["cycles"] < 0.56 * whole["cycles"]
    assert window["cycles"] < 0.15 * whole["cycles"]


def test_three_heads_that_share_keys_fill_the_lanes(gpnpu):
    def cycles(heads, tokens):
        g = Graph()
        y = attend(g, g.input(1, heads, tokens, 16), *(g.input(1, 1, 512, 16) for _ in "kv"))
        return metrics_of(gpnpu, model_of(g, y), g.inputs, "--product", "QC-N")["cycles"]

    assert cycles(3, 64) < 1.05 * cycles(1, 192)


@pytest.mark.parametrize("window", [0, 500])
def test_int8_survives_a_first_token_with_high_scores_and_small_values(gpnpu, g, window):
    q, k, v = g.array(1, 3, 700, 16), g.array(1, 1, 700, 16), g.array(1, 1, 700, 16)
    q[..., 0], k[..., 0], k[:, :, 0, 0] = 3, 0, 11
    v *= np.exp(g.array(1, 1, 700, 1) / 3)
    v[:, :, 0] /= 100
    how = {"causal": 1, "window": window}
    model = model_of(g, attend(g, *map(g.feed, (q, k, v)), operands="int8", **how))
    (y,) = gpnpu.run(model, g.inputs, "--product", "QC-N", "--check").outputs
    expected = attention(q, k, v, **how)
    assert np.linalg.norm(y - expected) < 0.03 * np.linalg.norm(expected)
    (shared,) = gpnpu.run(model, g.inputs, "--product", "QC-N", "--num-cores", 3).outputs
    np.testing.assert_array_equal(shared, y)


@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_tensor_scatter_writes_only_its_rows(gpnpu, g, mode):
    cache, rows, starts = g.array(2, 2, 4096, 32), g.array(2, 2, 3, 32), [7, 4000]
    y = g.TensorScatter(g.feed(cache), g.feed(rows), g.feed(np.int64(starts)), mode=mode)
    run = gpnpu.run(g.model(y), g.inputs)
    expected = cache.copy()
    for sample, start in enumerate(starts):
        expected[sample, :, start : start + 3] = rows[sample]
    np.testing.assert_array_equal(run.outputs[0], expected)
    assert run.report["metrics"]["ext_wr_bytes"] < 4 * rows.nbytes
    assert run.report["metrics"]["ext_rd_bytes"] < 8 * rows.nbytes


@pytest.mark.parametrize("zero", [np.int8(-7), np.uint8(131)])
@pytest.mark.parametrize("tokens", [1, 40])
def test_a_quantized_result_is_stored_as_codes(gpnpu, g, zero, tokens):
    q, k, v = g.array(1, 2, tokens, 16), g.array(1, 2, 300, 16), g.array(1, 2, 300, 16)
    y = g.QuantizeLinear(attend(g, *map(g.feed, (q, k, v))), np.float32(0.002), zero)
    run = gpnpu.run(model_of(g, y), g.inputs)
    limits = np.iinfo(zero.dtype)
    expected = np.clip(attention(q, k, v) / 0.002 + zero, limits.min, limits.max)
    assert np.abs(run.outputs[0] - expected).max() < 0.51
    assert sum(bool(region["nodes"]) for region in run.report["regions"]) == 1


@pytest.mark.parametrize("seed", range(12))
def test_queries_that_fill_no_power_of_two(gpnpu, g, seed):
    """They are folded over small groups, or the last ones split their keys."""
    heads, tokens = [(6, 37), (1, 283), (5, 91), (3, 77)][seed % 4]
    keys, form = [40, 300, 97][seed % 3], list(TOLERANCES)[seed // 4]
    q, k, v = (g.array(1, heads, count, 24) for count in (tokens, keys, keys))
    mask = [None, g.array(1, heads, tokens, keys), g.random.random((tokens, keys)) < 0.7][seed % 3]
    causal = int(seed % 6 == 2)
    operands = [g.feed(x) for x in (q, k, v, mask) if x is not None]
    model = model_of(g, attend(g, *operands, causal=causal, operands=form))
    one, several = (
        gpnpu.run(model, g.inputs, "--product", "QC-P", "--one-plan", *options).outputs[0]
        for options in (["--check"], ["--num-cores", "3"])
    )
    assert_near(one, attention(q, k, v, mask, causal=causal), TOLERANCES[form])
    np.testing.assert_array_equal(one, several)


@pytest.mark.parametrize(("heads", "tokens", "alike"), [(3, 80, 256), (1, 320, 420)])
def test_few_lanes_are_left_idle(gpnpu, heads, tokens, alike):
    """Against one head with `alike` queries, for which the array has no better use."""

    def cycles(heads, tokens):
        g = Graph()
        q, k, v = (g.input(1, heads, count, 8) for count in (tokens, 256, 256))
        return metrics_of(gpnpu, model_of(g, attend(g, q, k, v)), g.inputs, "--product", "QC-P")[
            "cycles"
        ]

    assert cycles(heads, tokens) < (1.25 if heads > 1 else 0.8) * cycles(1, alike)
