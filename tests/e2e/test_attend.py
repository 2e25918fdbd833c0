"""Tiled attention and its cache, as the node that the passes make, against numpy."""

import numpy as np
import onnx
import pytest
from onnx import helper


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


def save(gpnpu, g, *outputs):
    model = g.model(*outputs)
    model.opset_import.append(helper.make_opsetid("gpnpu", 1))
    onnx.save(model, gpnpu.folder / "attend.onnx")
    return gpnpu.folder / "attend.onnx"


def attend(g, *operands, **attributes):
    outputs = 3 if len(operands) > 4 else 1
    return g.Attend(*operands, outputs=outputs, domain="gpnpu", **attributes)


def assert_near(actual, expected, tolerance=1e-5):
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


@pytest.mark.parametrize("used", [0, 1, 37, 300])
def test_new_rows_follow_those_in_use(gpnpu, g, used):
    fresh = [g.input(2, heads, 3, 16) for heads in (6, 2, 2)]
    past = [g.input(2, 2, 300, 16) for _ in range(2)]
    outputs = attend(g, *fresh, None, *past, g.feed(np.array([used], np.int32)), causal=1)
    y, *present = gpnpu.run(save(gpnpu, g, *outputs), g.inputs).outputs
    q, k, v, past_k, past_v, _ = g.inputs
    k, v = (np.concatenate([old[:, :, :used], new], 2) for old, new in ((past_k, k), (past_v, v)))
    assert_near(y, attention(q, k, v, causal=1))
    for actual, expected in zip(present, (k, v), strict=True):
        np.testing.assert_array_equal(actual[:, :, : used + 3], expected)
