"""What the tests of conversions share."""

import numpy as np
import onnx


def cosine(a, b):
    a, b = a.astype(np.float64), b.astype(np.float64)
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def normalized(g, x, channels, variance=1):
    return g.BatchNormalization(
        x,
        g.positive(channels),
        g.array(channels),
        g.array(channels),
        g.positive(channels) * variance,
    )


def residual_network(g):
    x = g.Conv(g.input(1, 3, 16, 16), g.array(8, 3, 3, 3), pads=[1] * 4)
    x = g.MaxPool(g.Relu(normalized(g, x, 8)), kernel_shape=[2, 2], strides=[2, 2])
    branch = g.Conv(x, g.array(8, 1, 3, 3), g.array(8), group=8, pads=[1] * 4)
    x = g.Flatten(g.GlobalAveragePool(g.Relu(g.Add(branch, x))))
    return g.Gemm(x, g.array(10, 8), g.array(10), transB=1)


def quantize(gpnpu, *options):
    gpnpu("quantize", "model.onnx", "-o", "out.onnx", "--seed", 0, *options)
    model = onnx.load(gpnpu.folder / "out.onnx")
    onnx.checker.check_model(model, full_check=True)
    return model
