"""Turns a QDQ model of the zoo into the fp32 network that it stands for."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def dequantize(node: onnx.NodeProto, constants: dict[str, onnx.TensorProto]) -> onnx.TensorProto:
    codes, scale, zero = (numpy_helper.to_array(constants[name]) for name in node.input)
    axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 1)
    shape = [-1 if i == axis else 1 for i in range(codes.ndim)]
    values = (codes.astype(np.float32) - zero.reshape(shape)) * scale.reshape(shape)
    return numpy_helper.from_array(values.astype(np.float32), node.output[0])


def float_form(model: onnx.ModelProto) -> onnx.ModelProto:
    """Only an embedding table stays int8. ONNX Runtime removes the Identity nodes."""
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    producers = {node.output[0]: node.op_type for node in model.graph.node}
    nodes, weights = [], []
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in constants:
            weights.append(dequantize(node, constants))
        elif node.op_type == "DequantizeLinear" and producers[node.input[0]] == "QuantizeLinear":
            nodes.append(helper.make_node("Identity", node.input[:1], node.output))
        elif node.op_type == "QuantizeLinear":
            # A ReLU has no node: it is a range that starts at zero.
            starts_at_zero = numpy_helper.to_array(constants[node.input[2]]) == -128
            rectifies = starts_at_zero and producers.get(node.input[0]) in ("Conv", "Add")
            kind = "Relu" if rectifies else "Identity"
            nodes.append(helper.make_node(kind, node.input[:1], node.output))
        else:
            nodes.append(node)
    weights += constants.values()
    graph = helper.make_graph(nodes, "float", model.graph.input, model.graph.output, weights)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
