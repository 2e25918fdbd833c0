"""The float networks that the benchmark builds."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Network:
    """An ONNX graph under construction, with seeded weights."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def weight(self, *shape: int) -> str:
        # Scaled so that no activation becomes subnormal, which would slow the host.
        values = self.random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        name = f"weight{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def node(self, op_type: str, *inputs: str, **attributes: int | list[int]) -> str:
        output = f"value{len(self.nodes)}"
        node = helper.make_node(op_type, inputs, [output])
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.nodes.append(node)
        return output

    def conv(self, x: str, depth: int, channels: int, kernel: int, stride: int) -> str:
        weights, bias = self.weight(channels, depth, kernel, kernel), self.weight(channels)
        return self.node("Conv", x, weights, bias, pads=[kernel // 2] * 4, strides=[stride] * 2)

    def block(self, x: str, depth: int, channels: int) -> str:
        stride = channels // depth
        y = self.node("Relu", self.conv(x, depth, channels, 3, stride))
        y = self.conv(y, channels, channels, 3, 1)
        shortcut = x if stride == 1 else self.conv(x, depth, channels, 1, stride)
        return self.node("Relu", self.node("Add", y, shortcut))

    def reshape(self, x: str, *shape: int) -> str:
        name = f"weight{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.array(shape), name))
        return self.node("Reshape", x, name)

    def linear(self, x: str, depth: int, width: int) -> str:
        return self.node(
            "Add", self.node("MatMul", x, self.weight(depth, width)), self.weight(width)
        )

    def attention(self, x: str, width: int, heads: int) -> str:
        def by_head(order: list[int]) -> str:
            split = self.reshape(self.linear(x, width, width), 1, -1, heads, width // heads)
            return self.node("Transpose", split, perm=order)

        scores = self.node("MatMul", by_head([0, 2, 1, 3]), by_head([0, 2, 3, 1]))
        mixed = self.node("MatMul", self.node("Softmax", scores), by_head([0, 2, 1, 3]))
        joined = self.reshape(self.node("Transpose", mixed, perm=[0, 2, 1, 3]), 1, -1, width)
        return self.linear(joined, width, width)

    def model(self, input_shape: list[int], output: str) -> onnx.ModelProto:
        x = helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, input_shape)
        y = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "network", [x], [y], self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def resnet18() -> onnx.ModelProto:
    """Its inference defines R."""
    net = Network()
    x = net.node("Relu", net.conv("input", 3, 64, 7, 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for depth, channels in ((64, 64), (64, 128), (128, 256), (256, 512)):
        x = net.block(net.block(x, depth, channels), channels, channels)
    x = net.node("Flatten", net.node("GlobalAveragePool", x))
    x = net.node("Gemm", x, net.weight(1000, 512), net.weight(1000), transB=1)
    return net.model([1, 3, 224, 224], x)


def vision_transformer() -> onnx.ModelProto:
    """With the sizes of DINOv2-small."""
    net, width = Network(), 384
    x = net.node("Conv", "input", net.weight(width, 3, 14, 14), strides=[14, 14])
    x = net.node("Transpose", net.reshape(x, 1, width, -1), perm=[0, 2, 1])
    for _ in range(12):
        # A small gain keeps the scores small, and so their exponentials normal.
        y = net.node("LayerNormalization", x, net.reshape(net.weight(1, width), width))
        x = net.node("Add", x, net.attention(y, width, 6))
        y = net.linear(net.node("LayerNormalization", x, net.weight(width)), width, 4 * width)
        y = net.node("Mul", y, net.node("Erf", y))
        x = net.node("Add", x, net.linear(y, 4 * width, width))
    return net.model([1, 3, 224, 224], x)


def residual_chain(nodes: int) -> onnx.ModelProto:
    """Its tensors are small, so that the number of nodes decides the cost."""
    net, x = Network(), "input"
    while len(net.nodes) < nodes:
        # Tanh keeps the values in range at any depth.
        y = net.conv(net.node("Relu", net.conv(x, 8, 8, 3, 1)), 8, 8, 1, 1)
        x = net.node("Tanh", net.node("Add", x, y))
    return net.model([1, 8, 8, 8], x)


def sensor_classifier() -> onnx.ModelProto:
    """A small network, of sizes that divide by nothing."""
    net = Network()
    x = net.node("HardSwish", net.conv("input", 3, 11, 5, 2))
    x = net.node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = net.node("Flatten", net.node("GlobalMaxPool", net.conv(x, 11, 23, 3, 1)))
    return net.model([1, 3, 37, 53], net.node("Softmax", net.linear(x, 23, 7)))


def unet() -> onnx.ModelProto:
    """A segmenter with large images and few channels, unlike the zoo's networks."""
    net, widths = Network(), [3, 12, 24, 48, 96]

    def stage(x: str, depth: int, channels: int, stride: int) -> str:
        x = net.conv(x, depth, channels, 3, stride)
        x = net.node("InstanceNormalization", x, net.weight(channels), net.weight(channels))
        return net.node("LeakyRelu", x)

    def level(x: str, depth: int, channels: int, *deeper: int) -> str:
        x = stage(x, depth, channels, 2)
        if deeper:
            x = net.node("Concat", x, level(x, channels, *deeper), axis=1)
            x = stage(x, 2 * channels, channels, 1)
        return net.node("ConvTranspose", x, net.weight(channels, depth, 2, 2), strides=[2, 2])

    return net.model([1, 3, 368, 496], net.node("Softmax", level("input", *widths), axis=1))


def recurrent(steps: int, width: int) -> onnx.ModelProto:
    net = Network()
    weights = net.weight(1, 4 * width, 40), net.weight(1, 4 * width, width)
    return net.model([steps, 1, 40], net.node("LSTM", "input", *weights, hidden_size=width))
