"""Bound kernels and tiling functions."""

import subprocess

import numpy as np
import pytest

from gpnpu import (
    FaultError,
    FreedHandleError,
    HWConfig,
    InvalidInputError,
    bind,
    commands,
    get_kernel_from_binary,
    import_cl,
    tiling_func,
)
from support import ROOT

EXAMPLE = ROOT / "examples" / "matmul_leaky_relu"
SOURCE = """
typedef struct { int step; float gain; } settings;

kernel void saxpy(global float *x, global float *y, float a)
{
    y[get_global_id(0)] += a * x[get_global_id(0)];
}

kernel void reverse(global int *x, local int *scratch)
{
    scratch[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = scratch[get_local_size(0) - 1 - get_local_id(0)];
}

kernel void grid(global settings *out, settings given, int2 origin)
{
    int x = get_global_id(0), y = get_global_id(1);
    out[y * 4 + x] = (settings){origin.x + x * given.step, origin.y + y * given.gain};
}
"""
UNITS = """
#include <gpnpu_device.h>

__attribute__((noinline)) static void multiply(const void *d) { gpnpu_mac(d, 0, 0, 0); }
__attribute__((noinline)) static void add(void) { gpnpu_lanes("fadd.s ft1, ft1, ft0"); }

GPNPU_KERNEL(vec, int *x) { add(); x[gpnpu_block_index()] = 7; }
GPNPU_KERNEL(cube, const char *d) { multiply(d); }
GPNPU_KERNEL(mix, const char *d) { multiply(d); add(); }
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    path = tmp_path_factory.mktemp("kernels") / "three.cl"
    path.write_text(SOURCE)
    scope = {"import_cl": import_cl, "path": path}
    exec("found = import_cl(path)", scope)
    assert scope["found"] == {name: scope[name] for name in ("saxpy", "reverse", "grid")}
    return scope["found"]


def test_arrays_are_updated_in_place_whatever_their_layout(kernels):
    x, whole = np.arange(64, dtype=">f4")[::-1], np.ones((64, 2), np.float32)
    x.flags.writeable = False
    kernels["saxpy"](x, whole[:, 1], 2, global_size=64)
    np.testing.assert_array_equal(whole, np.stack([np.ones(64), 2 * x + 1], 1))
    assert kernels["saxpy"].perf.cycles > 0


def test_one_array_may_be_both_operands(kernels):
    x = np.arange(8, dtype=np.float32)
    kernels["saxpy"](x, x, 2.0, global_size=8)
    np.testing.assert_array_equal(x, 3 * np.arange(8))


def test_local_memory_structs_and_vectors(kernels):
    x = np.arange(32, dtype=np.int32)
    kernels["reverse"](x, 8 * 4, global_size=32, local_size=8)
    np.testing.assert_array_equal(x, np.arange(32).reshape(4, 8)[:, ::-1].ravel())
    out = np.zeros((3, 4), [("step", "i4"), ("gain", "f4")])
    kernels["grid"](out, np.array((2, 0.5), out.dtype), (10, 20), global_size=(4, 3))
    np.testing.assert_array_equal(out["step"], np.tile([10, 12, 14, 16], (3, 1)))
    np.testing.assert_array_equal(out["gain"].T, np.tile([20, 20.5, 21], (4, 1)))


def test_the_figures_are_the_commands(gpnpu, tmp_path):
    (tmp_path / "k.cl").write_text(SOURCE)
    kernel = bind(SOURCE, "saxpy", HWConfig(product="QC-N"))
    kernel(np.zeros(256, "f4"), np.zeros(256, "f4"), 2.0, global_size=256, local_size=16)
    words = [
        "k.cl",
        "saxpy",
        "zeros:256",
        "zeros:256",
        "2",
        "--global",
        "256",
        "--local",
        "16",
        "--product",
        "QC-N",
    ]
    assert kernel.perf["metrics"] == gpnpu.json("launch", *words)["metrics"]


FLOATS = np.zeros(8, np.float32)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FLOATS, FLOATS), "saxpy"),
        ((FLOATS, FLOATS, 1, 2), "too many arguments"),
        ((np.zeros(8), FLOATS, 1), "holds float64; expected float32"),
        (([1.0] * 8, FLOATS, 1), "expected a numpy array"),
        ((FLOATS, FLOATS, "two"), "argument 3"),
        ((FLOATS + 1, np.broadcast_to(FLOATS, 8), 1), "read-only"),
    ],
)
def test_wrong_arguments_are_refused(kernels, arguments, message):
    with pytest.raises(InvalidInputError, match=message):
        kernels["saxpy"](*arguments, global_size=8)


def test_a_fault_leaves_the_arrays_alone(kernels):
    y = np.zeros(8, np.float32)
    with pytest.raises(FaultError):
        kernels["saxpy"](y + 1, y, 1, global_size=4096)
    assert not y.any()


def test_bad_source_names_and_closed_kernels():
    with pytest.raises(InvalidInputError, match="undeclared identifier 'oops'"):
        bind("kernel void k(global int *x) { *x = oops; }")
    with pytest.raises(InvalidInputError, match=r"no kernel 'sax'; it has .*saxpy"):
        bind(SOURCE, "sax")
    with bind(SOURCE, "saxpy") as kernel:
        pass
    with pytest.raises(FreedHandleError, match="Kernel is closed"):
        kernel(FLOATS, FLOATS, 1, global_size=8)


def test_a_binarys_kernel_type_is_checked(tmp_path):
    (tmp_path / "units.c").write_text(UNITS)
    binary = tmp_path / "units.o"
    commands.cc(["-O2", "-c", tmp_path / "units.c", "-o", binary])
    for kind in ("vec", "cube", "mix"):
        assert get_kernel_from_binary(binary, kind, name=kind).kernel_type == kind
    with pytest.raises(InvalidInputError, match="it is 'mix'"):
        get_kernel_from_binary(binary, "cube", name="mix")
    with pytest.raises(InvalidInputError, match="expected 'vec', 'cube' or 'mix'"):
        get_kernel_from_binary(binary, "vector")
    x = np.zeros(4, np.int32)
    get_kernel_from_binary(binary, name="vec")(x, blockdim=3)
    assert x.tolist() == [7, 7, 7, 0]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("tiling") / "tiling.so"
    include = f"-I{ROOT}/include"
    subprocess.run(
        ["cc", "-shared", "-fPIC", include, EXAMPLE / "tiling.c", "-o", path], check=True
    )
    return path


def test_a_tiling_function_plans_a_kernel(library, g):
    a, b, bias = g.array(40, 24, dtype="f2"), g.array(24, 48, dtype="f2"), g.array(48)
    sums = a.astype("f4") @ b.astype("f4") + bias
    expected, c = np.maximum(sums, 0.25 * sums), np.zeros((40, 48), "f4")
    hw, attr = HWConfig(product="QC-N", num_cores=2), {"slope": 0.25}
    infos = [{"shape": x.shape, "dtype": x.dtype.name, "format": "ND"} for x in (a, b, bias, c)]
    plan = tiling_func("MatMul", library, [a, b, bias], [c], attr=attr, hw_config=hw)
    same = tiling_func(
        "MatMul", library, None, None, infos[:3], infos[3:], attr, "QC-N", HWConfig(num_cores=2)
    )
    assert (plan[:2], plan.tiling_data.tobytes()) == (same[:2], same.tiling_data.tobytes())
    assert plan.blockdim >= 2
    kernel = bind(EXAMPLE / "kernel.c", hw_config=hw)
    assert kernel.kernel_type == "mix"
    workspace = np.zeros(plan.workspace_size, np.uint8)
    kernel(a, b, bias, c, workspace, plan.tiling_data, blockdim=plan.blockdim)
    np.testing.assert_allclose(c, expected, atol=1e-4)
    cycles = kernel.perf.cycles
    kernel(a, b, bias, c, workspace, plan.tiling_data)
    assert kernel.perf.cycles == cycles
    c[:] = 0
    kernel(a, b, bias, c, tiling=library, attr=attr)
    np.testing.assert_allclose(c, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": [FLOATS]}, "expected A of M x K"),
        ({"inputs_info": [{"shape": [2]}]}, "input_0 has the info"),
        ({"inputs": [FLOATS], "inputs_info": [{"shape": [2]}]}, "its info says"),
        ({"soc_version": "QC-X"}, "QC-N"),
        ({"attr": 3}, "expected a dict"),
    ],
)
def test_a_wrong_tiling_request_is_refused(library, options, message):
    with pytest.raises(InvalidInputError, match=message):
        tiling_func("MatMul", library, **options)
