"""Compiled models of a few hundred instructions, which between them use every kind of event."""

import json
import os
from pathlib import Path

import numpy as np
import onnx

from graphs import Graph
from support import Gpnpu

SMALL = ["--lrm-size=1kB", "--ocm-size=256kB"]
KERNEL = """
kernel void mix(global const float *x, global float *y) {
    local int sums[4];
    constant const int steps[4] = {1, 3, 5, 7};
    volatile int own[4];
    int i = get_global_id(0), lane = get_local_id(0);
    sums[lane] = own[lane] = steps[lane];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i % 3)
        atomic_add(&sums[0], i);
    barrier(CLK_GLOBAL_MEM_FENCE);
    y[i] = x[i * 5 % 32] / sums[0] + own[lane];
}
"""
BINDING = {
    "op_type": "Relu",
    "source": "mix.cl",
    "entry": "mix",
    "outputs": [{"shape": "input0", "type": "float32"}],
    "global": "input0",
    "local": 4,
}


def _quantized(g):
    weights = g.DequantizeLinear(g.array(4, 3, 3, 3, dtype=np.int8), 0.02, np.int8(0))
    x = g.DequantizeLinear(g.input(1, 3, 5, 5, dtype=np.uint8), 0.1, np.uint8(3))
    return g.QuantizeLinear(g.Conv(x, weights, pads=[1] * 4), 0.5, np.uint8(7))


GRAPHS = {
    "conv": lambda g: g.Conv(g.input(1, 2, 6, 6), g.array(4, 2, 3, 3), g.array(4), pads=[1] * 4),
    "quantized": _quantized,
    "half": lambda g: g.MatMul(g.input(5, 9, dtype=np.float16), g.array(9, 6, dtype=np.float16)),
    "pool": lambda g: g.MaxPool(g.input(1, 3, 7, 7), kernel_shape=[3, 3], strides=[2, 2]),
    "softmax": lambda g: g.Softmax(g.Transpose(g.input(20, 3))),
    "gather": lambda g: g.Gather(g.input(8, 6), g.feed(np.array([1, 0, 2], np.int32))),
    "scatter": lambda g: g.ScatterElements(
        g.input(4, 3), g.feed(np.zeros((1, 3), np.int32)), g.input(1, 3)
    ),
    "kernel": lambda g: g.Relu(g.input(32)),
}


def compiled_programs(folder: Path, hardware: list[str]):
    """Gives the command, and the path of each program in `folder`."""
    gpnpu = Gpnpu(Path(os.environ["GPNPU"]).resolve(), folder)
    (folder / "mix.cl").write_text(KERNEL)
    (folder / "ops.json").write_text(json.dumps({"version": 1, "custom_ops": [BINDING]}))
    for name, make in GRAPHS.items():
        graph = Graph()
        onnx.save(graph.model(make(graph)), folder / "model.onnx")
        custom = ["--custom-ops=ops.json"] * (name == "kernel")
        gpnpu("compile", "model.onnx", "-o", f"{name}.elf", *SMALL, *hardware, *custom)
        yield gpnpu, folder / f"{name}.elf"
