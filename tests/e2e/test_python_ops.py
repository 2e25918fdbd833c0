"""gpnpu.ops, against numpy and against ONNX Runtime on the saved graph."""

import inspect
import math
import pickle

import numpy as np
import onnx
import pytest

from gpnpu import DisableLogger, HWConfig, InvalidInputError, ops
from support import assert_float_match, assert_layer_match, run_onnxruntime

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(2, 1, 4, 6, 6)).astype(np.float32)
W = RANDOM.normal(size=(8, 4, 3, 3)).astype(np.float32)
M, V = W.reshape(8, 36)[:, :6], np.float32([1, 2, 3, 4])
CHANNELS = V.reshape(4, 1, 1)
BLOCKS = X.reshape(1, 4, 3, 2, 3, 2)
SIZE = np.abs(X) + 1


def convolve(x, weights, stride=1, padding=0):
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, weights.shape[2:], (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows[:, :, ::stride, ::stride], weights)


def normalized(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


# For each operator: its use on a Tensor of X, and the result by numpy.
CASES = {
    "add": (lambda x: ops.add(x, Y), X + Y),
    "sub": (lambda x: ops.sub(1, x), 1 - X),
    "mul": (lambda x: ops.mul(x, CHANNELS), X * CHANNELS),
    "div": (lambda x: ops.div(x, SIZE), X / SIZE),
    "maximum": (lambda x: ops.maximum(x, Y), np.maximum(X, Y)),
    "minimum": (lambda x: ops.minimum(x, 0.5), np.minimum(X, 0.5)),
    "constant": (lambda x: (Y - x) * -x / 2 + ops.constant(Y), (Y - X) * -X / 2 + Y),
    "relu": (ops.relu, np.maximum(X, 0)),
    "leaky_relu": (lambda x: ops.leaky_relu(x, 0.5), np.maximum(X, X / 2)),
    "clip": (lambda x: ops.clip(x, high=1), np.minimum(X, 1)),
    "sigmoid": (ops.sigmoid, 1 / (1 + np.exp(-X))),
    "tanh": (ops.tanh, np.tanh(X)),
    "gelu": (ops.gelu, X / 2 * (1 + np.vectorize(math.erf)(X / math.sqrt(2)))),
    "hard_swish": (ops.hard_swish, X * np.clip(X / 6 + 0.5, 0, 1)),
    "exp": (ops.exp, np.exp(X)),
    "log": (lambda x: ops.log(x * x + 1), np.log(X * X + 1)),
    "sqrt": (lambda x: ops.sqrt(x * x), np.abs(X)),
    "cast": (lambda x: ops.cast(x * 8, "int32"), (X * 8).astype(np.int32)),
    "conv": (lambda x: ops.conv(x, W, np.ones(8), 2, 1), convolve(X, W, 2, 1) + 1),
    "conv_transpose": (
        lambda x: ops.conv_transpose(x, W.swapaxes(0, 1)),
        convolve(X, W[..., ::-1, ::-1], padding=2),
    ),
    "matmul": (lambda x: ops.matmul(M @ x, M.T), M @ X @ M.T),
    "linear": (lambda x: ops.linear(ops.reshape(x, (-1, 6)), M), X.reshape(-1, 6) @ M.T),
    "max_pool": (lambda x: ops.max_pool(x, 2), BLOCKS.max((3, 5))),
    "avg_pool": (lambda x: ops.avg_pool(x, (2, 2)), BLOCKS.mean((3, 5))),
    "global_avg_pool": (ops.global_avg_pool, X.mean((2, 3), keepdims=True)),
    "image_resize": (lambda x: ops.image_resize(x, (3, 3)), BLOCKS.mean((3, 5))),
    "batch_norm": (lambda x: ops.batch_norm(x, V, V, V, V * V), X),
    "layer_norm": (lambda x: ops.layer_norm(x, M[0], M[1]), normalized(X) * M[0] + M[1]),
    "softmax": (lambda x: ops.softmax(x, 1), np.exp(X) / np.exp(X).sum(1, keepdims=True)),
    "reduce_sum": (lambda x: ops.reduce_sum(x, (1, 3)), X.sum((1, 3))),
    "reduce_mean": (ops.reduce_mean, X.mean()),
    "reduce_max": (lambda x: ops.reduce_max(x, 1, True), X.max(1, keepdims=True)),
    "argmax": (ops.argmax, X.argmax(-1)),
    "reshape": (lambda x: ops.reshape(x, -1), X.ravel()),
    "flatten": (lambda x: ops.flatten(x, 2), X.reshape(4, 36)),
    "transpose": (lambda x: ops.transpose(x, (0, 2, 3, 1)), X.transpose(0, 2, 3, 1)),
    "concat": (lambda x: ops.concat([x, Y], 2), np.concatenate([X, Y], 2)),
    "split": (lambda x: ops.split(x, [1, 3], 1)[1], X[:, 1:]),
    "gather": (lambda x: ops.gather(x, [3, 0], 1), X[:, [3, 0]]),
    "pad": (
        lambda x: ops.pad(x, [(0, 0), (0, 1), (2, 0), (1, 3)], 5),
        np.pad(X, [(0, 0), (0, 1), (2, 0), (1, 3)], constant_values=5),
    ),
    "quantize": (lambda x: ops.quantize(x, 0.5, 9, "uint8"), (np.rint(X * 2) + 9).astype("u1")),
    "dequantize": (lambda x: ops.dequantize(ops.quantize(x, 0.5)), np.rint(X * 2) / 2),
    "operator": (lambda x: ops.operator("Trilu", x, upper=0), np.tril(X)),
}


def test_every_operator_has_a_case_and_a_docstring():
    public = {
        name: function
        for name, function in inspect.getmembers(ops, inspect.isfunction)
        if function.__module__ == ops.__name__ and not name.startswith("_")
    }
    assert public.keys() == CASES.keys()
    assert all(function.__doc__ for function in public.values())


@pytest.mark.parametrize("name", CASES)
def test_an_operator_matches_numpy_and_saves_as_onnx(name, tmp_path):
    build, expected = CASES[name]
    result = build(ops.Tensor(X))
    expected = np.asarray(expected, result.dtype)
    assert result.shape == expected.shape
    assert_float_match(ops.run_node(result), expected)
    ops.Graph(result).save(tmp_path / "graph.onnx")
    onnx.checker.check_model(tmp_path / "graph.onnx", full_check=True)
    assert_float_match(run_onnxruntime(tmp_path / "graph.onnx", [X])[0], expected)


def test_a_graph_of_equal_content_compiles_nothing():
    def run(weights, x, hw=None):
        graph = ops.Graph(ops.conv(ops.Tensor(shape=X.shape, name="x"), weights))
        assert_float_match(ops.run_graph(graph, {"x": x}, hw)[0], convolve(X * 0 + x, weights))
        assert graph.perf.network_macs == W.size * 16
        return ops.cache_info().compilations

    ops.clear_cache()
    assert [run(W, X), run(W.copy(), Y[..., ::-1]), run(-W, X)] == [1, 1, 2]
    assert [run(W, X, HWConfig("QC-N")), run(W, X, HWConfig(array_size=8))] == [3, 3]


def test_a_with_block_collects_the_unused_results():
    with ops.Graph() as graph:
        a, b = ops.Tensor(shape=X.shape), ops.Tensor(Y, "b")
        total = a + b
        ops.relu(total), ops.tanh(total)
    assert list(graph.inputs) == ["input_0", "b"]
    first, second = ops.run_graph(graph, [X.astype(np.float64)])
    assert_float_match(first, np.maximum(X + Y, 0))
    assert_float_match(second, np.tanh(X + Y))


def test_run_node_takes_an_onnx_operator_and_arrays():
    assert_float_match(ops.run_node("Conv", [X, W], strides=[2, 2]), convolve(X, W, 2))
    assert_float_match(ops.run_node("Reshape", [X, [4, -1]]), X.reshape(4, -1))


def test_every_kind_of_attribute_is_saved_as_it_was_given(tmp_path):
    fill, order, step = np.float32([2.5]), [0, 1, 3, 2], (np.float32(0.25), np.int8(0))
    x = ops.operator("Transpose", ops.Tensor(X), perm=order, name="turn")
    x = x + ops.operator("ConstantOfShape", [6], value=fill)
    x = x * ops.operator("Constant", value_floats=[1.0, 2, 3, 4, 5, 6])
    x = ops.pad(ops.leaky_relu(x, 0.25), [(0, 0)] * 4, mode="edge")
    x = ops.operator("com.microsoft.QuantizeLinear", ops.reshape(x, (24, 1, 6)), *step)
    x = ops.operator("DequantizeLinear", x, *step)
    weights = np.full((1, 2, 6), 0.01, np.float32), np.eye(2, dtype=np.float32)[None]
    y = ops.operator("RNN", x, *weights, hidden_size=2, activations=["Sigmoid"])
    fill[0], order[:] = 0, []
    y = pickle.loads(pickle.dumps(y))
    ops.Graph(y, "layer.1").save(tmp_path / "graph.onnx")
    model = onnx.load(tmp_path / "graph.onnx")
    onnx.checker.check_model(model)
    saved = {
        a.name: onnx.helper.get_attribute_value(a) for n in model.graph.node for a in n.attribute
    }
    assert onnx.numpy_helper.to_array(saved.pop("value")).tolist() == [2.5]
    assert saved == {
        "perm": [0, 1, 3, 2],
        "value_floats": [1, 2, 3, 4, 5, 6],
        "alpha": 0.25,
        "mode": b"edge",
        "hidden_size": 2,
        "activations": [b"Sigmoid"],
    }
    assert {o.domain: o.version for o in model.opset_import} == {"": 20, "com.microsoft": 1}
    assert (model.ir_version, model.graph.name, model.graph.node[0].name) == (9, "layer.1", "turn")
    assert_float_match(ops.run_node(y), run_onnxruntime(tmp_path / "graph.onnx", [X])[0])


def test_a_big_endian_constant_keeps_its_values():
    np.testing.assert_array_equal(ops.run_node(ops.Tensor(X) + ops.constant(Y, ">f4")), X + Y)


def test_a_graph_is_quantized_from_its_inputs_values(tmp_path):
    graph = ops.Graph(ops.relu(ops.conv(ops.Tensor(X * 100), W)), precision="int8")
    expected = np.maximum(convolve(X * 100, W), 0)
    (actual,) = ops.run_graph(graph)
    assert 0 < np.abs(actual - expected).max() < 0.02 * expected.max()
    for factor in (1e-3, 50):
        (other,) = ops.run_graph(graph, [X * 100 * factor])
        assert np.abs(other / factor - expected).max() < 0.02 * expected.max()
    graph.save(tmp_path / "int8.onnx")
    assert "QuantizeLinear" in {
        node.op_type for node in onnx.load(tmp_path / "int8.onnx").graph.node
    }
    assert_layer_match(
        actual, run_onnxruntime(tmp_path / "int8.onnx", [X * 100])[0], expected.max() / 250
    )
    narrow = ops.Graph(graph.outputs, precision="int8", calibration=[[X]])
    assert ops.run_graph(narrow)[0].max() < expected.max() / 10


def test_quantized_tensors_multiply_as_integers():
    x, weights = ops.quantize(ops.Tensor(X)), ops.quantize(W, axis=0)
    np.testing.assert_allclose(weights.scale, np.abs(W).max((1, 2, 3)) / 127, rtol=1e-6)
    np.testing.assert_allclose(x.scale, np.ptp(X) / 255, rtol=1e-6)
    y = ops.quantize(ops.conv(x, weights))
    graph = ops.Graph(y)
    (codes,) = ops.run_graph(graph)
    assert (codes.min(), codes.max()) == (-128, 127)
    assert np.abs((codes - y.zero_point.astype(int)) * y.scale - convolve(X, W)).max() < 3 * y.scale
    assert {region["precision"] for region in graph.perf.regions if region["macs"]} == {"int8"}


def test_the_log_can_be_silenced(caplog):
    ops.clear_cache()
    with DisableLogger():
        ops.run_node("Relu", [X])
    assert not caplog.records
    ops.run_node("Abs", [X])
    assert "compiled" in caplog.text


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: ops.conv(x, W[:, :3]), r"Conv\(float32\[1, 4, 6, 6\], float32\[8, 3, 3, 3\]\)"),
        (lambda x: x + ops.Tensor(X, dtype="int32"), "int32"),
        (lambda x: ops.operator("Nonesuch", x), "Nonesuch"),
        (lambda x: ops.operator("Relu", x, slope=2), "slope"),
        (lambda x: ops.softmax(x, 2**63), "does not fit 64 bits"),
        (lambda x: -ops.Tensor(shape=[2**70]), "does not fit 64 bits"),
        (lambda x: ops.transpose(x, [[0, 1], [2, 3]]), "flat list"),
        (lambda x: ops.image_resize(x, 3, "lanczos"), "bicubic"),
        (lambda x: ops.reshape(x, (2.5, -1)), "whole numbers"),
        (lambda x: ops.cast(x, "int8") + 300, "does not fit int8"),
        (lambda x: ops.cast(x, "real"), "not a type"),
        (lambda x: ops.run_node(-x, timing_only=True), "graph.perf"),
        (lambda x: ops.quantize(x, -1), "positive"),
        (lambda x: ops.quantize(x, 1, 300), "zero point"),
        (lambda x: ops.quantize(ops.Tensor(shape=[2])), "give a scale"),
        (lambda x: ops.Tensor(["text"]), "expected one of"),
        (lambda x: ops.run_node(-x, {"y": X}), "'y'"),
        (lambda x: ops.run_node(-x, [X[0]]), "1x4x6x6"),
        (lambda x: ops.run_node(x + ops.Tensor(X, "x")), "two tensors are named 'x'"),
        (lambda x: ops.run_graph(ops.Graph()), "no operators"),
        (lambda x: ops.run_graph(x), "takes a Graph"),
    ],
)
def test_a_mistake_says_what_is_wrong(mistake, message):
    with pytest.raises(InvalidInputError, match=message):
        mistake(ops.Tensor(X, "x"))
