#!/usr/bin/env python3
"""Measures R: the CPU time of one fp32 ResNet-18 inference in ONNX Runtime, on one thread.

For each line of standard input it prints one measurement, in seconds.
"""

import sys
import time

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

INPUT_SHAPE = (1, 3, 224, 224)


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


def resnet18() -> onnx.ModelProto:
    net = Network()
    x = net.node("Relu", net.conv("input", 3, 64, 7, 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for depth, channels in ((64, 64), (64, 128), (128, 256), (256, 512)):
        x = net.block(net.block(x, depth, channels), channels, channels)
    x = net.node("Flatten", net.node("GlobalAveragePool", x))
    x = net.node("Gemm", x, net.weight(1000, 512), net.weight(1000), transB=1)
    image = helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, INPUT_SHAPE)
    logits = helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, (1, 1000))
    graph = helper.make_graph(net.nodes, "resnet18", [image], [logits], net.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def main() -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        resnet18().SerializeToString(), options, ["CPUExecutionProvider"]
    )
    inputs = {"input": np.random.default_rng(0).normal(size=INPUT_SHAPE).astype(np.float32)}
    for _ in sys.stdin:
        session.run(None, inputs)  # warms the caches
        start = time.thread_time()
        session.run(None, inputs)
        print(time.thread_time() - start, flush=True)


if __name__ == "__main__":
    main()
