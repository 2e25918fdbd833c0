"""Nodes that run control-core kernels, against numpy."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from device import needs_clang
from support import ROOT

pytestmark = needs_clang

EXAMPLE = ROOT / "examples" / "matmul_leaky_relu"
OPS = ("--custom-ops", "ops.json")
SMALL = ("--product", "QC-N", "--ocm-size", "256kB")
VANDAL = """
#include <gpnpu_device.h>

static int calls = 5;

GPNPU_KERNEL(vandal, const float *x, float *y, int *index, float *workspace, const int *tiling,
             float gain, int8_t a, int b, int64_t c, int16_t d, double e)
{
    uint32_t block = gpnpu_block_index(), width = tiling[0];
    gpnpu_region("own");
    for (uint32_t i = 0; i < width; i++)
        workspace[i] = gain * x[block * width + i] + a + b + (int)(c >> 32) + d + (float)e;
    for (uint32_t i = 0; i < width; i++)
        y[block * width + i] = workspace[width - 1 - i];
    index[block] = calls++ * gpnpu_block_count();
    for (uint32_t at = 0; !block && at < gpnpu_ocm_bytes(); at += 4)
        *(volatile int *)gpnpu_ocm_pointer(at) = -1;
    gpnpu_tile(3, 1);
    gpnpu_qzero(7);
    __asm__ volatile("fsrmi 1");
}
"""


def save(device, nodes, x, outputs, weights, op):
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_tensor_value_info(name, kind, None) for name, kind in outputs.items()],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("example", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets), device.folder / "model.onnx")
    np.save(device.folder / "x.npy", x)
    (device.folder / "ops.json").write_text(json.dumps(op))


def whole_numbers(dtype, *shape):
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)


def check(device, model, x, expected, *options):
    """Also that a timing-only run takes as long. Gives the cycles."""
    run = device.run(model, [x], "--check", *options)
    for found, wanted in zip(run.outputs, expected, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)
    timed = device.json("run", model, "-i", "x.npy", "--timing-only", *options)
    assert timed["metrics"]["cycles"] == run.report["metrics"]["cycles"]
    return timed["metrics"]["cycles"]


@pytest.fixture
def product(device):
    """The worked example between two ordinary nodes: its input and its results."""
    device("cc", "-c", EXAMPLE / "kernel.c", "-o", "kernel.o")
    include = f"-I{ROOT}/include"
    build = ["cc", "-shared", "-fPIC", include, EXAMPLE / "tiling.c", "-o", "tiling.so"]
    subprocess.run(build, cwd=device.folder, check=True)
    x, b = whole_numbers("f2", 200, 64), whole_numbers("f2", 64, 300)
    bias, shift = whole_numbers("f4", 300), whole_numbers("f4", 200, 1)
    nodes = [
        helper.make_node("Neg", ["x"], ["a"]),
        helper.make_node("Leaky", ["a", "b", "bias"], ["c"], domain="example", slope=0.001),
        helper.make_node("Add", ["c", "shift"], ["y"]),
    ]
    op = {
        "op_type": "Leaky",
        "source": "kernel.o",
        "tiling_library": "tiling.so",
        "outputs": [{"shape": ["input0[0]", "input1[1]"], "type": "float32"}],
    }
    save(device, nodes, x, {"y": TensorProto.FLOAT}, {"b": b, "bias": bias, "shift": shift}, op)
    sums = -x.astype("f4") @ b.astype("f4") + bias
    return x, [np.where(sums >= 0, sums, sums * np.float32(0.001)) + shift]


def test_the_worked_example_is_tiled_for_each_hardware(device, product):
    for hardware in [(), (*SMALL, "--lrm-size", "1kB"), ("--num-cores", 3), ("--steady-state",)]:
        check(device, "model.onnx", *product, *OPS, *hardware)


def test_every_core_takes_blocks(device):
    (device.folder / "rows.c").write_text(
        "#include <gpnpu_device.h>\n"
        "GPNPU_KERNEL(rows, const int *x, int *y) {\n"
        '    gpnpu_region("own");\n'
        "    y[gpnpu_block_index()] = x[gpnpu_block_index()] + gpnpu_core_index();\n"
        "}\n"
    )
    nodes = [helper.make_node("Rows", [a], [b], domain="example") for a, b in ("xh", "hy")]
    x, op = whole_numbers("i4", 7), {"source": "rows.c", "blocks": "input0"}
    for most, sharers in (None, 4), (3, 3):
        keys = {"cores": most, "outputs": [{"shape": "input0", "type": "int32"}]}
        save(device, nodes, x, {"y": TensorProto.INT32}, {}, op | keys)
        y = x + 2 * (np.arange(7, dtype="i4") % sharers)
        check(device, "model.onnx", x, [y], *OPS, "--num-cores", 4)


def test_an_elf_keeps_its_tiling_and_refuses_other_hardware(device, product):
    cycles = check(device, "model.onnx", *product, *OPS)
    device("compile", "model.onnx", *OPS, "-o", "model.elf")
    (device.folder / "tiling.so").unlink()
    assert check(device, "model.elf", *product) == cycles
    check(device, "model.elf", *product, "--num-cores", 2, "--disable-prefetch")
    for other in [SMALL[:2], SMALL[2:], ("--lrm-size", "8kB"), ("--macs-per-pe", 8)]:
        refusal = device("run", "model.elf", *other, status=None)
        assert refusal.returncode
        assert "was tiled for array_size 32" in refusal.stderr


@pytest.fixture
def vandal(device):
    """A tensor and a weight are wanted after a kernel that overwrites the OCM."""
    (device.folder / "vandal.c").write_text(VANDAL)
    x, w = whole_numbers("f4", 4, 32), whole_numbers("f4", 32, 32)
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["kept"]),
        helper.make_node("Abs", ["kept"], ["a"]),
        helper.make_node("Vandal", ["a"], ["v", "index"], domain="example", gain=2.0),
        helper.make_node("MatMul", ["v", "w"], ["p"]),
        helper.make_node("Add", ["p", "kept"], ["y"]),
    ]
    op = {
        "source": "vandal.c",
        "blocks": "input0[0]",
        "workspace": "4 * input0[1]",
        "tiling": ["input0[1]"],
        "arguments": {"a": -3, "b": 10, "c": 5 << 32, "d": -20, "e": 0.5},
        "outputs": [{"shape": "input0", "type": "input0"}, {"shape": [4], "type": "int32"}],
    }
    save(device, nodes, x, {"y": TensorProto.FLOAT, "index": TensorProto.INT32}, {"w": w}, op)
    y = (2 * np.abs(x @ w) - 7.5)[:, ::-1] @ w + x @ w
    return x, [y, np.arange(5, 9, dtype="i4") * 4]


def test_nothing_stays_on_chip_across_a_kernel(device, vandal):
    device("compile", "model.onnx", *OPS, "--ocm-size", "256kB", "-o", "model.elf")
    for hardware in [(), SMALL, ("--steady-state",), ("--num-cores", 2)]:
        check(device, "model.elf", *vandal, *hardware)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"global": 4}, "runs on the control core, so it has no 'global'"),
        ({"tiling_library": "tiling.so"}, "the tiling library gives 'blocks'"),
        ({"blocks": 0}, "blocks"),
        ({"workspace": 1 << 30}, "at most 256MB fit"),
        ({"workspace": 4}, "outside the program's memory"),
    ],
)
@pytest.mark.usefixtures("vandal")
def test_a_wrong_binding_is_explained(device, change, message):
    path = device.folder / "ops.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    refusal = device("run", "model.onnx", *OPS, status=None)
    assert refusal.returncode
    assert message in refusal.stderr
