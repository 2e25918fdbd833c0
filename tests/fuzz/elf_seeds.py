"""Writes compiled models, executables and object files into the folder that is named."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from device import build
from graphs import Graph
from support import Gpnpu

OPENCL = """
kernel void twice(global const float *x, global float *y) {
    y[get_global_id(0)] = 2 * x[get_global_id(0)];
}
kernel void flip(global int *x, local int *tile, int4 shift) {
    tile[get_local_id(0)] = x[get_global_id(0)] + shift.y;
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}
"""
BLOCKS = """
#include <gpnpu_device.h>
GPNPU_KERNEL(copy, const float *x, float *y, float gain, int64_t count)
{
    gpnpu_region("own");
    for (int i = 0; i < count; i++)
        y[i] = gain * x[i];
}
"""
PROGRAM = """
int total;
int main(int argc, char **argv) {
    gpnpu_region("sum");
    for (int i = 0; i < argc; i++)
        total += argv[i][0];
    return total;
}
"""


def convolution(g):
    x = g.Conv(g.input(1, 3, 6, 6), g.array(4, 3, 3, 3), g.array(4), pads=[1, 1, 1, 1])
    return g.MaxPool(g.Relu(x), kernel_shape=[2, 2], strides=[2, 2])


def quantized(g):
    x, w = g.input(1, 4, 5, 5, dtype=np.uint8), g.array(4, 1, 3, 3, dtype=np.int8)
    return g.QLinearConv(x, 0.1, np.uint8(3), w, 0.1, np.int8(0), 4.0, np.uint8(9), group=4)


def attention(g):
    x = g.input(2, 4, 8)
    return g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1])))


def indexed(g):
    rows = g.Gather(g.array(9, 4), g.feed(np.array([1, 7, 2])))
    return g.ScatterElements(rows, g.feed(np.array([[0, 2, 1, 0]])), g.input(1, 4))


def moves(g):
    x = g.input(3, 5, dtype=np.float16)
    return g.Concat(g.Pad(x, [0, 1, 0, 2]), g.Slice(x, [4], [0], [1], [-2]), axis=1)


def counted(g):
    return g.NonZero(g.input(6))


def custom(g):
    return g.Neg(g.Twice(g.Abs(g.input(8)), domain="com.microsoft"))


def compile_model(gpnpu, make, name, *options):
    g = Graph()
    onnx.save(g.model(make(g)), gpnpu.folder / "m.onnx")
    gpnpu("compile", "m.onnx", "--array-size", 4, "--ocm-size", "256kB", "-o", name, *options)


folder = Path(sys.argv[1]).resolve()
with tempfile.TemporaryDirectory() as scratch:
    gpnpu = Gpnpu(Path(os.environ["GPNPU"]).resolve(), Path(scratch))
    for make in (convolution, quantized, attention, indexed, moves, counted):
        compile_model(gpnpu, make, folder / make.__name__)
    compile_model(gpnpu, convolution, folder / "cores", "--num-cores", 2, "--steady-state")

    shutil.copy(gpnpu.folder / build(gpnpu, PROGRAM, "-gdwarf-5"), folder)
    gpnpu("cc", "-c", "main.c", "-o", folder / "object")
    for source, text, entry in [
        ("lanes.cl", OPENCL, {"entry": "twice"}),
        ("blocks.c", BLOCKS, {"arguments": {"gain": 2, "count": 8}}),
    ]:
        (gpnpu.folder / source).write_text(text)
        gpnpu("cc", source, "-o", folder / f"{source}.elf")
        result = {"shape": "input0", "type": "input0"}
        op = {"op_type": "Twice", "source": source, "outputs": result, **entry}
        (gpnpu.folder / "ops.json").write_text(json.dumps(op))
        compile_model(gpnpu, custom, folder / f"{source}.model", "--custom-ops", "ops.json")
