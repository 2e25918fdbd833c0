"""Writes model.onnx: a matrix product, an operator in a custom domain, and a Relu."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

random = np.random.default_rng(0)
nodes = [
    helper.make_node("MatMul", ["x", "weights"], ["projected"], "project"),
    helper.make_node(
        "RmsScale", ["projected", "gain"], ["scaled"], "norm", domain="com.example", epsilon=1e-5
    ),
    helper.make_node("Relu", ["scaled"], ["y"], "activate"),
]
graph = helper.make_graph(
    nodes,
    "custom_op",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 32, 128])],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", 32, 256])],
    [
        numpy_helper.from_array(random.standard_normal((128, 256), np.float32), "weights"),
        numpy_helper.from_array(random.standard_normal(256, np.float32), "gain"),
    ],
)
opsets = [helper.make_opsetid("", 19), helper.make_opsetid("com.example", 1)]
onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), "model.onnx")
