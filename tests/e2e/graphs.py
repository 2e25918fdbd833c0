"""Small ONNX graphs, written as Python calls."""

import numpy as np
from onnx import helper, numpy_helper


def field(number, payload):
    """A length-prefixed protobuf field."""

    def varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    return varint(number << 3 | 2) + varint(len(payload)) + payload


class Graph:
    """`g.Relu(x)` adds a node and gives its output's name. An array becomes an initializer."""

    def __init__(self, opset=19, seed=0):
        self.opset = opset
        self.random = np.random.default_rng(seed)
        self.nodes, self.initializers, self.ports, self.inputs = [], [], [], []

    def array(self, *shape, dtype=np.float32):
        if np.issubdtype(dtype, np.floating):
            return np.asarray(self.random.standard_normal(shape), dtype)
        limits = np.iinfo(dtype)
        low, high = max(limits.min, -1000), min(limits.max, 1000)
        return np.asarray(self.random.integers(low, high + 1, shape), dtype)

    def positive(self, *shape):
        return np.asarray(self.random.uniform(0.5, 1.5, shape), np.float32)

    def feed(self, array):
        name = f"input{len(self.inputs)}"
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.ports.append(helper.make_tensor_value_info(name, kind, array.shape))
        self.inputs.append(array)
        return name

    def input(self, *shape, dtype=np.float32):
        return self.feed(self.array(*shape, dtype=dtype))

    def name(self, operand):
        """Python floats become float32, and lists int64."""
        if operand is None or isinstance(operand, str):
            return operand or ""
        array = np.asarray(operand, {float: np.float32, list: np.int64}.get(type(operand)))
        self.initializers.append(numpy_helper.from_array(array, f"w{len(self.initializers)}"))
        return self.initializers[-1].name

    def __getattr__(self, operator):
        def add(*operands, outputs=1, **attributes):
            names = [f"t{len(self.nodes)}_{index}" for index in range(outputs)]
            operands = [self.name(operand) for operand in operands]
            self.nodes.append(helper.make_node(operator, operands, names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def requantized(self, x, scale, zero):
        return self.DequantizeLinear(self.QuantizeLinear(x, scale, zero), scale, zero)

    def model(self, *outputs):
        ports = [helper.make_empty_tensor_value_info(self.name(output)) for output in outputs]
        graph = helper.make_graph(self.nodes, "test", self.ports, ports, self.initializers)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)
