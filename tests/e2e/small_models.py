"""Tiny ONNX models, for tests of the command rather than of the compiler."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def save_model(path, nodes, inputs, outputs, weights=None, **save_options):
    """`inputs` and `outputs` map a name to (NumPy type, shape), and `weights` to an array."""

    def ports(described):
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(t)), shape)
            for name, (t, shape) in described.items()
        ]

    constants = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", ports(inputs), ports(outputs), constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path, **save_options)
    return path


def save_convnet(path, name="conv", **save_options):
    """Two fp32 convolutions of `x`, which is Nx3x16x16."""
    random = np.random.default_rng(0)
    weights = {
        "w1": random.normal(size=(8, 3, 3, 3)).astype(np.float32),
        "w2": random.normal(size=(4, 8, 3, 3)).astype(np.float32),
    }
    nodes = [
        helper.make_node("Conv", ["x", "w1"], ["c"], name, pads=[1, 1, 1, 1]),
        helper.make_node("Relu", ["c"], ["r"], "relu"),
        helper.make_node("Conv", ["r", "w2"], ["y"], "head"),
    ]
    inputs, outputs = {"x": ("f4", ["N", 3, 16, 16])}, {"y": ("f4", ["N", 4, 14, 14])}
    return save_model(path, nodes, inputs, outputs, weights, **save_options)


def save_difference(path, dtype="f4", shape=(2, 3), names=("a", "b")):
    """The first input less the second."""
    nodes = [helper.make_node("Sub", names, ["y"], "sub")]
    return save_model(path, nodes, dict.fromkeys(names, (dtype, shape)), {"y": (dtype, shape)})
