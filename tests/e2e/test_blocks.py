"""Control-core kernels, tiling functions and the worked example."""

import subprocess

import numpy as np
import pytest

from device import build, needs_clang
from support import ROOT

pytestmark = needs_clang
EXAMPLE = ROOT / "examples" / "matmul_leaky_relu"


@pytest.fixture(scope="module")
def example(session_gpnpu):
    """The arguments that name the example's object and kernel, and those for its tiling."""
    environment = {**session_gpnpu.env, "GPNPU": str(session_gpnpu.command)}
    folder = session_gpnpu.folder
    subprocess.run([EXAMPLE / "run.sh", "--no-db"], cwd=folder, env=environment, check=True)
    return folder / "kernel.o", "matmul_leaky_relu", "--tiling", folder / "tiling.so"


def multiply(device, example, sizes, *options, slope=0.001):
    """Checks the result against numpy, and gives the report."""
    (m, n, k), rng = sizes, np.random.default_rng(0)
    a, b, bias = (rng.integers(-9, 10, shape) for shape in ((m, k), (k, n), n))
    np.save(device.folder / "a.npy", a.astype(np.float16))
    np.save(device.folder / "b.npy", b.astype(np.float16))
    np.save(device.folder / "bias.npy", bias.astype(np.float32))
    buffers = "a.npy", "b.npy", "bias.npy", f"zeros:{m}x{n}"
    report = device.json("launch", *example, *buffers, "-o", ".", "--check", *options)
    sums = a.astype(np.float32) @ b.astype(np.float32) + bias.astype(np.float32)
    expected = np.where(sums >= 0, sums, sums * np.float32(slope))
    np.testing.assert_array_equal(np.load(device.folder / "output_0.npy"), expected, strict=True)
    return report


def test_the_example_equals_numpy_within_its_cycles(device, example):
    metrics = multiply(device, example, (1024, 640, 256))["metrics"]
    assert 34816 < metrics["cycles"] <= 45000
    assert metrics["ext_wr_bytes"] == 1024 * 640 * 4
    macs = metrics["mac_utilization"] * metrics["cycles"] * 1024 * 16
    assert macs == pytest.approx(1024 * 640 * 256)


@pytest.mark.parametrize(
    "hardware", ["--product QC-N --lrm-size 1", "--product QC-P --num-cores 3", "--array-size 4"]
)
def test_the_example_tiles_ragged_sizes_for_other_hardware(device, example, hardware):
    multiply(
        device, example, (77, 301, 100), "--attribute", "slope=.5", *hardware.split(), slope=0.5
    )


def test_timing_only_gives_the_examples_cycles(device, example):
    launch = ("launch", *example, "random:99x64", "random:64x50", "random:50", "zeros:99x50")
    assert device.json(*launch, "--timing-only")["metrics"] == device.json(*launch)["metrics"]


@pytest.mark.parametrize("cores", [1, 4])
def test_each_block_runs_once(device, cores):
    source = """GPNPU_KERNEL(mark, const int base[], unsigned *restrict out) {
        out[gpnpu_block_index()] += *base + 10 * gpnpu_block_count() + gpnpu_core_index(); }"""
    np.save(device.folder / "base.npy", np.int32([100]))
    arguments = "base.npy", "zeros:7", "--blocks", 6, "--num-cores", cores, "-o", "."
    device("launch", build(device, source), "mark", *arguments)
    expected = [160 + block % cores for block in range(6)] + [0]
    assert np.load(device.folder / "output_0.npy").tolist() == expected


def test_scalars_of_every_type_arrive_in_registers_and_on_the_stack(device):
    values = [("int8_t", -3), ("unsigned short", 65535), ("double", 0.1), ("short", -300)]
    values += [("float", index + 0.5) for index in range(9)]
    values += [("int64_t", -(2**40)), ("int", -7), ("uint64_t", 2**50 + 1), ("uint8_t", 200)]
    parameters = ", ".join(f"{kind} p{index}" for index, (kind, _) in enumerate(values))
    stores = "".join(f"out[{index}] = p{index};" for index in range(len(values)))
    elf = build(device, f"GPNPU_KERNEL(take, double *out, {parameters}) {{ {stores} }}")
    numbers = [value for _, value in values]
    device("launch", elf, "take", "-o", ".", "--", f"zeros:{len(values)}", *numbers)
    assert np.load(device.folder / "output_0.npy").tolist() == numbers


def test_a_wrong_launch_is_named(device, example):
    buffers = ["random:8x4", "random:4x2", "random:2", "zeros:8x2"]
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", device.folder / "no.so"], check=True)
    cases = {
        "expected A of M x K": [*buffers[:3], "zeros:8x3"],
        "the only attribute is slope": [*buffers, "--attribute", "alpha=1"],
        "'c', is missing": buffers[:3],
        "tiling function gives 'workspace'": [*buffers, "zeros:9"],
        "drop --blocks": [*buffers, "--blocks", 2],
        "runs on the control core": [*buffers, "--global", 2],
        "absent.so": [*buffers, "--tiling", "absent.so"],
        "no.so has no function gpnpu_tiling": [*buffers, "--tiling", "no.so"],
    }
    for message, arguments in cases.items():
        assert message in device("launch", *example, *arguments, status=2).stderr
    elf = build(device, "typedef int count; GPNPU_KERNEL(odd, count n) {}")
    assert "cannot take 'count n'" in device("launch", elf, "odd", 1, status=2).stderr


def test_check_follows_a_workspace_into_an_output(device, example):
    source = "GPNPU_KERNEL(copy, const _Float16 *a, const _Float16 *b, const float *bias, float *c,"
    elf = build(device, source + "float *workspace) {\nc[3] = *workspace; }")
    buffers = ["random:8x4", "random:4x2", "random:2", "zeros:8x2"]
    errors = device("launch", elf, "copy", *buffers, *example[2:], "--check", status=3).stderr
    assert "element 3 of the output 'c'" in errors
    assert "main.c:2" in errors


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("out[i] = shared[i % 15];", None),
        ("out[i] = shared[i];", "element 15 of the output 'out'"),
        ("if (shared[i] > 3) out[i] = 1;", "work-item 15 on PE 15: the branch"),
        ("volatile int own[4]; own[0] = 1; out[own[i / 9]] = 1;", "LRM address"),
    ],
)
def test_check_follows_work_items(device, use, expected):
    (device.folder / "k.cl").write_text(f"""kernel void k(global int *out) {{
        local int shared[16]; int i = get_global_id(0);
        if (i < 15) shared[i] = i; barrier(CLK_LOCAL_MEM_FENCE);
        {use} }}""")
    launch = ("launch", "k.cl", "k", "zeros:16", "--global", 16, "--check")
    errors = device(*launch, status=3 if expected else 0).stderr
    assert not expected or (expected in errors and "k.cl:4" in errors), errors
