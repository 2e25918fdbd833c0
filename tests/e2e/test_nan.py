"""No operator that is built on a maximum or a minimum loses a NaN. NumPy gives the right values."""

import numpy as np
import pytest

from support import run_onnxruntime

NAN = np.float32(np.nan)


def with_nans(g, *shape, dtype=np.float32):
    """Every other row has a NaN or two, the first row at its start and the last at its end."""
    x = g.array(*shape, dtype=dtype)
    rows = x.reshape(-1, shape[-1])
    for row in rows[2::2]:
        row[g.random.integers(0, shape[-1], 2)] = NAN
    rows[0, 0] = rows[-1, -1] = NAN
    return x


def assert_outputs(gpnpu, g, expected, *options):
    run = gpnpu.run(g.model(*expected), g.inputs, "--product", "QC-N", *options)
    for ours, theirs in zip(run.outputs, expected.values(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_clamps_pass_a_nan(gpnpu, g, dtype):
    x, y = with_nans(g, 9, 7, dtype=dtype), with_nans(g, 7, 9, dtype=dtype).T.copy()
    a, b, low, high = g.feed(x), g.feed(y), dtype(-0.5), dtype(0.25)
    expected = {
        g.Relu(a): np.maximum(x, 0),
        g.Clip(a, low, high): np.clip(x, low, high),
        g.Clip(a, dtype(NAN)): x * dtype(NAN),
        g.Clip(a, None, g.feed(np.array(NAN, dtype))): x * dtype(NAN),
        g.HardSigmoid(a, alpha=0.5, beta=0.0): np.clip(x / 2, 0, 1),
        g.Max(a, b): np.maximum(x, y),
        g.Min(a, high, b): np.minimum(np.minimum(x, high), y),
    }
    assert_outputs(gpnpu, g, expected)


def test_a_contractions_clamp_passes_a_nan(gpnpu, g):
    x, w = with_nans(g, 9, 7), g.array(7, 5)
    a = g.feed(x)
    expected = {
        g.Relu(g.MatMul(a, w)): np.maximum(x @ w, 0),
        g.Clip(g.MatMul(a, w), -1.0, 1.0): np.clip(x @ w, -1, 1),
        g.Max(g.MatMul(a, w), NAN): x @ w * NAN,
    }
    assert_outputs(gpnpu, g, expected)


@pytest.mark.parametrize("cores", [1, 3])
@pytest.mark.parametrize("shape", [(400, 5), (5, 3001)])
def test_a_nan_is_the_extreme_of_a_reduction(gpnpu, g, shape, cores):
    x = with_nans(g, *shape)
    a, last = g.feed(x), shape[1] - 1
    expected = {
        g.ReduceMax(a, [1], keepdims=0): x.max(1),
        g.ReduceMin(a, [1], keepdims=0): x.min(1),
        g.ArgMax(a, axis=1, keepdims=0): x.argmax(1),
        g.ArgMin(a, axis=1, keepdims=0, select_last_index=1): last - x[:, ::-1].argmin(1),
        g.Hardmax(a): np.float32(np.arange(shape[1]) == x.argmax(1, keepdims=True)),
        g.ReduceMax(x, [1], keepdims=0): x.max(1),
    }
    assert_outputs(gpnpu, g, expected, "--num-cores", cores)


def test_a_nan_is_the_maximum_of_a_pool(gpnpu, g):
    x = with_nans(g, 1, 6, 12)
    a = g.feed(x)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1)], constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, 3, 2)
    values, places = g.MaxPool(a, kernel_shape=[3], pads=[1, 1], outputs=2)
    expected = {
        values: windows.max(3),
        places: np.arange(72).reshape(x.shape) - 1 + windows.argmax(3),
        g.GlobalMaxPool(a): x.max(2, keepdims=True),
    }
    assert_outputs(gpnpu, g, expected)


def test_a_scatter_passes_a_nan_of_either_side(gpnpu, g):
    data, updates = g.feed(np.float32([NAN, 1, 2, 3])), g.feed(np.float32([5, NAN, 4, 4]))
    expected = {
        g.ScatterElements(data, [0, 1, 1, 2], updates, reduction=reduction): np.float32(y)
        for reduction, y in {"max": [NAN, NAN, 4, 3], "min": [NAN, NAN, 2, 3]}.items()
    }
    assert_outputs(gpnpu, g, expected)


@pytest.mark.parametrize("activation", ["Relu", "HardSigmoid", "Tanh"])
def test_a_recurrent_gate_passes_a_nan(gpnpu, g, activation):
    x = g.feed(np.float32([[[1], [NAN]]]))
    weights = np.ones((1, 1, 1), np.float32)
    y = g.RNN(x, weights, weights, hidden_size=1, clip=5.0, activations=[activation])
    (ours,) = gpnpu.run(g.model(y), g.inputs).outputs
    assert np.isnan(ours).ravel().tolist() == [False, True]


def test_quantizing_a_nan(gpnpu, g):
    x = g.feed(np.float32([NAN, 1, -2]))
    codes = g.QuantizeLinear(g.Relu(x), 1.0, np.uint8(10))
    expected = {codes: run_onnxruntime(g.model(codes), g.inputs)[0]}
    expected[g.DynamicQuantizeLinear(x, outputs=3)[1]] = NAN
    assert_outputs(gpnpu, g, expected)
