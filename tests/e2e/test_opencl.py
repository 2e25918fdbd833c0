"""Kernels of many kinds give PoCL's results, on any array."""

import numpy as np
import pytest
from numpy import float32, int8, int16, int32, uint8, uint16, uint32, uint64

from launching import KERNELS, Local, Pocl, Range, Value, launch

SOURCE = KERNELS / "kinds.cl"
SETTINGS = np.dtype([("tag", "i1"), ("scale", "f4"), ("offsets", "i2", 3), ("big", "i8")], True)
rng = np.random.default_rng(5)


def reals(*shape):
    return rng.normal(size=shape).astype(float32)


def whole(dtype, *shape, below=None):
    limits = np.iinfo(dtype)
    low, high = (0, below - 1) if below else (limits.min, limits.max)
    return rng.integers(low, high, shape, dtype, endpoint=True)


def settings(count):
    """Their padding is zero, since a copy of a struct need not keep it."""
    records = np.zeros(count, SETTINGS)
    records["tag"], records["scale"] = whole(int8, count), whole(int8, count)
    records["offsets"], records["big"] = whole(int16, count, 3), whole(int32, count) * 2**25.0
    return records.view(uint8)


def sparse_matrix(rows):
    starts = np.cumsum([0, *whole(int32, rows, below=12)], dtype=int32)
    return [starts, whole(int32, starts[-1], below=rows), reals(starts[-1])]


CASES = {
    "saxpy": ([reals(2990), reals(2990), float32(-2.5), int32(2990)], Range((3000,))),
    "ids": ([np.zeros(12 * 10 * 14 * 3, uint32)], Range((12, 10, 14), (3, 5, 2), (7, 0, 100))),
    "reduce": (
        [whole(int32, 4096, below=9999), np.zeros(64, int32), Local(256)],
        Range((4096,), (64,)),
    ),
    "scan": ([whole(int32, 2400, below=99), Local(192), Local(192)], Range((2400,), (48,))),
    "histogram": ([whole(uint8, 9000), np.zeros(256, uint32), int32(9000)], Range((1280,), (64,))),
    "stencil": ([reals(37, 50), reals(37, 50), reals(9)], Range((50, 37))),
    "matmul": ([reals(40, 24), reals(24, 48), reals(40, 48), int32(24)], Range((48, 40), (8, 8))),
    "bitonic_sort": ([whole(int32, 1280)], Range((1280,), (64,))),
    "private_sort": ([whole(int16, 1100, 13)], Range((1100,))),
    "collatz": ([np.zeros(2000, uint32)], Range((2000,))),
    "mandelbrot": ([np.zeros((32, 64), uint8)], Range((64, 32))),
    "int8_dot": (
        [*whole(int8, 2, 1500, 16), np.zeros((1500, 4), int8), Value(int32([1, -900, 70, 0]))],
        Range((1500,)),
    ),
    "transpose": ([whole(uint16, 48, 64), np.zeros((64, 48), uint16)], Range((64, 48), (16, 16))),
    "sparse_product": ([*sparse_matrix(1500), reals(1500), reals(1500)], Range((1500,))),
    "binary_search": (
        [np.arange(0, 3000, 3, int32), int32(1000), whole(int32, 1200, below=3100)],
        Range((1200,)),
    ),
    "nbody": ([reals(200, 4), reals(200, 4)], Range((200,))),
    "softmax": ([reals(300, 10) * 9, int32(10)], Range((300,))),
    "fft": ([reals(40, 64, 2)], Range((40 * 32,), (32,))),
    "half_storage": (
        [(reals(500, 4) ** 7).astype(np.float16), np.zeros((500, 8), np.float16)],
        Range((500,)),
    ),
    "hash64": ([whole(uint64, 1100), uint64(0xFEDCBA9876543210)], Range((1100,))),
    "crc": ([whole(uint8, 4096), np.zeros(100, uint32)], Range((100,))),
    "interpreter": ([whole(uint8, 1100, 8), whole(int32, 1100, below=9999)], Range((1100,))),
    "atomics": ([whole(int32, 1100), int32([0, 0, 0, 0, 0, -1, 0, 0, 0, 3])], Range((1100,))),
    "structs": (
        [settings(90), Value(settings(1)), uint8(200), Value(float32([0.5, -2]))],
        Range((90,)),
    ),
    "swizzle": ([whole(uint8, 700, 3), np.zeros((700, 8), uint8)], Range((700,))),
}


@pytest.fixture(scope="module")
def program(session_gpnpu):
    session_gpnpu("cc", SOURCE, "-o", "kinds.elf")
    return session_gpnpu.folder / "kinds.elf"


@pytest.fixture(scope="module")
def pocl(tmp_path_factory):
    return Pocl(SOURCE.read_text(), tmp_path_factory.mktemp("pocl"))


@pytest.mark.parametrize("name", CASES)
def test_kernel_matches_pocl(gpnpu, program, pocl, name):
    arguments, extent = CASES[name]
    expected = pocl.launch(name, arguments, extent)
    assert expected
    for hardware in ([], ["--array-size=16", "--num-cores=3", "--lrm-size=1kB"]):
        outputs = launch(gpnpu, program, name, arguments, extent, *hardware).outputs
        for ours, theirs in zip(outputs, expected, strict=True):
            if theirs.dtype == float32:  # OpenCL allows some units in the last place
                np.testing.assert_allclose(ours, theirs, atol=2e-6 * abs(theirs).max(), rtol=0)
            else:
                np.testing.assert_array_equal(ours, theirs, strict=True)


def test_every_host_gives_the_same_run(gpnpu, program):
    def run():
        done = launch(gpnpu, program, "interpreter", *CASES["interpreter"])
        return done.report["source_lines"], done.outputs[0].tolist()

    best = run()
    gpnpu.env["GPNPU_HOST_KERNELS"] = "portable"
    assert run() == best


def test_unoptimized_code_runs_too(gpnpu, program):
    gpnpu("cc", "-O0", SOURCE, "-o", "plain.elf")
    for name in ("scan", "interpreter", "structs"):
        plain, optimized = (launch(gpnpu, f, name, *CASES[name]) for f in ("plain.elf", program))
        np.testing.assert_array_equal(plain.outputs[0], optimized.outputs[0])
