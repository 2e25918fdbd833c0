"""Code is loops and routines, so it does not grow with the work."""

import struct

import numpy as np
import onnx
import pytest

from graphs import Graph
from support import assert_float_match, run_onnxruntime

TEXT, DESCRIPTORS = 0x10000, 0x40000000


def code_bytes(gpnpu, model, *options):
    if not isinstance(model, str):
        onnx.save(model, gpnpu.folder / "m.onnx")
        model = "m.onnx"
    gpnpu("compile", model, "-o", "m.elf", "--one-plan", *options)
    sizes = segment_sizes((gpnpu.folder / "m.elf").read_bytes())
    return sizes[TEXT] + sizes[DESCRIPTORS]


def segment_sizes(elf):
    """By address."""
    is_64 = elf[4] == 2
    table = struct.unpack_from("<Q" if is_64 else "<I", elf, 32 if is_64 else 28)[0]
    pitch, count = struct.unpack_from("<HH", elf, 54 if is_64 else 42)
    fields = "<16xQ8xQ" if is_64 else "<8xI4xI"
    return dict(struct.unpack_from(fields, elf, table + i * pitch) for i in range(count))


def cnn(g, batch, side):
    x, channels = g.input(batch, 3, side, side), 3
    for width, stride, taps in (16, 2, 3), (16, 1, 3), (32, 2, 3), (32, 1, 1), (64, 2, 3):
        weights = g.array(width, channels, taps, taps) / (taps * channels**0.5)
        x = g.Relu(g.Conv(x, weights, strides=[stride] * 2, pads=[taps // 2] * 4))
        channels = width
    return g.model(g.Softmax(g.MaxPool(x, kernel_shape=[3, 3]), axis=1))


@pytest.mark.parametrize("product", ["QC-N", "QC-U"])
@pytest.mark.parametrize(("batch", "side"), [(10, 160), (1, 506)], ids=["samples", "pixels"])
def test_ten_times_the_work_is_little_more_code(gpnpu, product, batch, side):
    options = ("--product", product, "--one-plan")  # another plan may spend code to save cycles
    small = code_bytes(gpnpu, cnn(Graph(), 1, 160), *options)
    assert code_bytes(gpnpu, cnn(Graph(), batch, side), *options) <= 1.5 * small


def test_ten_times_the_blocks_is_little_more_code(gpnpu):
    def size(rows):
        g = Graph()
        x, y = (g.input(rows, 256) for _ in range(2))
        model = g.model(g.MatMul(g.Add(x, y), g.array(256, 16)), g.Sub(x, y))
        return code_bytes(gpnpu, model, "--product=QC-N", "--ocm-size=256kB")

    assert size(40_000) <= 1.5 * size(4_000)


def test_vit_on_the_smallest_product(gpnpu):
    assert code_bytes(gpnpu, "zoo:vit-b16", "--product=QC-N") < 200_000


def test_a_transformer_on_2048_tokens(gpnpu):
    model = "zoo:bert-base:tokens=2048:vocab=256"
    assert code_bytes(gpnpu, model, "--product=QC-N") < 400_000


@pytest.mark.parametrize("ocm", ["256kB", "16MB"])
def test_loops_and_routines_compute_the_model(gpnpu, g, ocm):
    model = cnn(g, 5, 96)
    run = gpnpu.run(model, g.inputs, "--array-size=4", "--ocm-size", ocm, "--check")
    assert_float_match(run.outputs[0], run_onnxruntime(model, g.inputs)[0])


@pytest.mark.parametrize("constants", [4, 20, 28, 36])
def test_loops_and_float_constants_share_the_registers(check, g, constants):
    x, *others = (g.input(150, 1000) for _ in range(6))
    for other in others:
        x = g.Add(x, other)
    for i in range(constants):
        x = (g.Add if i % 2 else g.Mul)(x, np.float32(1 + i / 1024))
    check(x, options=("--product=QC-N", "--ocm-size=256kB", "--check"))
