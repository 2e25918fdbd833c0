"""The launch command: its files, arguments, profile and messages."""

import sqlite3

import numpy as np
import pytest

from launching import Range, launch

SOURCE = """\
kernel void saxpy(global const float *x, global float *y, float a)
{
    y[get_global_id(0)] += a * x[get_global_id(0)];
}
__attribute__((noinline)) int triple(int x)
{
    return 3 * x + 1;
}
kernel void costly(global int *out, local int *banks)
{
    int i = get_global_id(0), x = i;
    banks[i * 128] = i;
    if (i % 4 == 0)
        x = triple(i);
    out[i * 16] = x;
}
kernel void values(global long *out, char c, ulong u, short3 v, half h, float f)
{
    vstore8((long8)(c, u, v.x, v.y, v.z, h * 4, isinf(f) ? -1 : f, get_num_groups(3)), 0, out);
}
kernel void vote(global const int *x, global int *out)
{
    local int found;
    prefetch(x, 1);
    found = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (x[get_global_id(0)])
        found = 1;
    write_mem_fence(CLK_LOCAL_MEM_FENCE);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (found)
        barrier(CLK_GLOBAL_MEM_FENCE);
    read_mem_fence(CLK_GLOBAL_MEM_FENCE);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    out[get_global_id(0)] = found;
}
kernel void deserter(global int *out)
{
    if (get_local_id(0) != 5)
        barrier(CLK_LOCAL_MEM_FENCE);
}
kernel void hoarder(global int *out)
{
    volatile int kept[1500];
    kept[out[0]] = 1;
}
kernel void runaway(volatile global int *flag)
{
    while (!*flag)
        ;
}
__attribute__((reqd_work_group_size(4, 2, 1))) kernel void shaped(global float4 *out)
{
    out[get_global_id(0)] = get_local_size(0);
}
kernel void nothing(void)
{
}
"""
SAXPY = ("saxpy", "random:4096", "zeros:4096", "2", "--global", "4096")


@pytest.fixture(scope="module")
def built(session_gpnpu):
    folder = session_gpnpu.folder
    (folder / "k.cl").write_text(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#line 1\n" + SOURCE
    )
    session_gpnpu("cc", "-c", "k.cl")
    session_gpnpu("ld", "k.o", "-o", "k.elf")
    return folder


@pytest.fixture
def elf(built):
    return built / "k.elf"


def test_source_object_and_executable_give_one_run(session_gpnpu, built):
    x, y = np.random.default_rng(0).integers(-9, 9, (2, 50, 60)).astype(np.float32)
    runs = [
        launch(session_gpnpu, built / name, "saxpy", [x, y, "-2.5"], Range((3000,)))
        for name in ("k.cl", "k.o", "k.elf")
    ]
    for run in runs:
        np.testing.assert_array_equal(run.outputs, [y - 2.5 * x], strict=True)
        assert run.report["metrics"] == runs[0].report["metrics"]
        assert [port["name"] for port in run.report["outputs"]] == ["y"]
    assert runs[0].report["metrics"]["ext_rd_bytes"] == 2 * 64 * -(-x.nbytes // 64)


def test_the_profile_names_what_costs(gpnpu, elf):
    arguments = ("costly", "zeros:16384", "local:512kB", "--global=1024")
    report = gpnpu.json("launch", elf, *arguments)
    lines = {row["line"]: row for row in report["source_lines"]}
    assert {
        line: row["conflict_cycles"] for line, row in lines.items() if row["conflict_cycles"]
    } == {12: 1024 - 8}
    assert (lines[15]["requests"], lines[15]["excess_requests"]) == (1024, 1024 - 64)
    assert (lines[7]["file"], lines[7]["function"]) == ("k.cl", "triple")
    functions = {row["function"]: row for row in report["functions"]}
    assert functions["triple"]["masked_items"] == 3 * functions["triple"]["active_items"] > 0
    assert lines[15]["masked_items"] == 0
    cycles = sum(row["cycles"] for row in report["source_lines"])
    assert cycles == sum(row["cycles"] for row in report["functions"])
    assert report["metrics"]["cycles"] - 20 < cycles < report["regions"][1]["cycles"]
    assert report["compile"]["max_ocm_bytes"] == 512 << 10

    assert gpnpu.json("report") == report
    assert "k.cl:12 costly" in gpnpu("report").stdout
    with sqlite3.connect(gpnpu.folder / "gpnpu.db") as store:
        assert store.execute("SELECT sum(cycles) FROM source_lines").fetchone() == (cycles,)


def test_timing_only_and_a_replay_give_the_same_cycles(gpnpu, elf):
    slow = ("--ext-rd-bw", "8", "--dram", "none", "--set", "branch_penalty=9")
    first = gpnpu.json("launch", elf, *SAXPY, "--num-cores=2", "--trace", "k.trace")
    timed = gpnpu("launch", elf, *SAXPY, "--num-cores=2", "--timing-only", *slow)
    assert "depends on its data" in timed.stderr
    assert gpnpu.json("replay", "k.trace")["metrics"] == first["metrics"]
    replayed = gpnpu.json("replay", "k.trace", *slow)["metrics"]
    assert replayed == gpnpu.json("report", "--run", 2)["metrics"]
    assert replayed["cycles"] > 2 * first["metrics"]["cycles"]


def test_a_sweep_gives_each_points_launch_and_resumes(gpnpu, built):
    grid = ("--array-size=4,8,32", "--ext-rd-bw=16,128", "--local=64")
    sweep = ("sweep", built / "k.cl", *SAXPY[1:], "--kernel=saxpy", *grid)
    points = gpnpu.json(*sweep)
    assert ["larger than the array" in point.get("error", "") for point in points[:2]] == [True] * 2
    for point in points[2:]:
        hardware = [f"--set={key}={point['hw'][key]}" for key in ("array_size", "ext_rd_bw")]
        alone = gpnpu.json("launch", built / "k.elf", *SAXPY, "--local=64", "--no-db", *hardware)
        assert (point["metrics"], point["source_lines"]) == (
            alone["metrics"],
            alone["source_lines"],
        )
    assert [point["id"] for point in gpnpu.json(*sweep)] == [point["id"] for point in points]
    assert "--kernel" in gpnpu("sweep", "zoo:resnet18", "--global=4", status=2).stderr


def test_logging_instructions_changes_no_cycle(gpnpu, elf):
    logged = gpnpu("launch", elf, *SAXPY, "--log-instructions", "--json")
    metrics = gpnpu.json("launch", elf, *SAXPY)["metrics"]
    assert gpnpu.json("report", "--run", 1)["metrics"] == metrics
    assert len(logged.stderr.splitlines()) == metrics["instructions"]
    assert any(" load " in line and "k.cl:3" in line for line in logged.stderr.splitlines())


def test_scalars_and_vectors_arrive_exactly(gpnpu, elf):
    words = ["zeros:8", "-128", "0xffffffffffffffff", "-1,2,32767", "-.75", "-inf"]
    (out,) = launch(gpnpu, elf, "values", words, Range((1,))).outputs
    assert out.tolist() == [-128, -1, -1, 2, 32767, -3, -1, 1]


def test_work_groups_share_local_variables_and_meet_their_own_barriers(gpnpu, elf):
    x = (np.random.default_rng(1).random((64, 32)) < 0.02).astype(np.int32)
    (out,) = launch(gpnpu, elf, "vote", [x, "zeros:64x32"], Range((2048,), (32,))).outputs
    np.testing.assert_array_equal(out, np.repeat(x.max(1, keepdims=True), 32, 1))


def test_defaults_and_raw_files(gpnpu, elf):
    (out,) = launch(gpnpu, elf, "shaped", ["zeros:8"], Range((8, 2))).outputs
    np.testing.assert_array_equal(out, np.full((8, 4), 4, np.float32), strict=True)
    np.arange(7, dtype=np.float32).tofile(gpnpu.folder / "x.bin")
    (y,) = launch(gpnpu, elf, "saxpy", ["x.bin", "x.bin", "1"], Range((5,), None, (2,))).outputs
    assert y.tolist() == [0, 1, 4, 6, 8, 10, 12]
    gpnpu("launch", elf, "nothing", "--global=3", "--num-cores=8")
    assert gpnpu.json("launch", elf, "hoarder", "zeros:1", "--global=1", "--lrm-size=8")["compile"][
        "max_lrm_bytes"
    ] in range(6000, 6064)


def test_macros_headers_and_odd_names_reach_clang(gpnpu):
    (gpnpu.folder / "my headers").mkdir()
    (gpnpu.folder / "my headers/a.h").write_text("#define A 4\n")
    name = "$(touch made); é.cl"
    (gpnpu.folder / name).write_text(
        '#include "a.h"\nkernel void k(global T *out) { local T é[2]; *out = é[0] = max(A, N); }'
    )
    options = ("-D", "T=int", "-I", "my headers", "--cc-option", "-DN=7")
    assert launch(gpnpu, name, "k", ["zeros:1"], Range((1,)), *options).outputs[0] == 7
    assert not (gpnpu.folder / "made").exists()


@pytest.mark.parametrize(
    ("words", "status", "parts"),
    [
        ("saxby --global=1", 2, ["no kernel 'saxby'", "saxpy, costly"]),
        ("saxpy zeros:4 zeros:4 --global=4", 2, ["argument 3, 'a', is missing", "float a)"]),
        ("nothing 1 --global=4", 2, ["too many arguments", "nothing() takes 0"]),
        (
            "saxpy 1 zeros:4 1 --global=4",
            2,
            ["argument 1 of saxpy (global const float *x)", "buffer"],
        ),
        ("saxpy doubles.npy zeros:4 1 --global=4", 2, ["holds float64; expected float32"]),
        ("saxpy absent.npy zeros:4 1 --global=4", 2, ["argument 1", "absent.npy"]),
        (
            "saxpy zeros:4 zeros:4 doubles.npy --global=4",
            2,
            ["(float a)", "4 elements; expected 1"],
        ),
        ("saxpy zeros:4 zeros:4 1e39 --global=4", 2, ["outside the range of float32"]),
        ("saxpy zeros:9999999999 zeros:4 1 --global=4", 2, ["32-bit addresses"]),
        ("values zeros:8 128", 2, ["(char c)", "128 is outside the range of int8"]),
        ("values zeros:8 1.5", 2, ["found '1.5'; expected an integer"]),
        ("values zeros:8 1 -1", 2, ["-1 is outside the range of uint64"]),
        ("values zeros:8 1 1 1,2", 2, ["2 elements; expected 3"]),
        ("shaped floats.npy --global=4,2", 2, ["6 elements; expected a multiple of 4"]),
        ("costly zeros:4 zeros:4", 2, ["(local int *banks)", "local:1024"]),
        (
            "costly zeros:4 local:17MB --global=1",
            2,
            ["local memory, 17 MB, is larger than the OCM"],
        ),
        ("shaped zeros:8", 2, ["needs a global size, since it has several dimensions"]),
        ("nothing --global=0", 2, ["--global: found '0'"]),
        ("nothing --global=1,1,1,1", 2, ["one to three numbers"]),
        ("nothing --global=10 --local=4", 2, ["10 is not a multiple of the local size 4"]),
        ("nothing --global=8,8 --local=4", 2, ["local size has 1 dimension"]),
        ("nothing --global=64,64 --local=64,32", 2, ["2048 work-items is larger than", "1024 PEs"]),
        ("nothing --global=128 --local=128 --product=QC-N", 2, ["64 PEs"]),
        ("nothing --global=2 --offset=4294967295", 2, ["below 2^32"]),
        ("nothing --global=1 -DX", 2, ["is built already"]),
        ("shaped zeros:8 --global=8,2 --local=8,2", 2, ["requires work-groups of 4,2,1"]),
        (
            "saxpy zeros:100 zeros:128 1 --global=128",
            3,
            ["k.cl:3", "work-item 100 on PE 100 reads", "byte 400 of 'x', which has 400"],
        ),
        (
            "deserter zeros:1 --global=32 --local=8",
            3,
            ["k.cl:40", "divergent barrier", "work-item 5 on PE 5", "has returned"],
        ),
        (
            "hoarder zeros:1 --global=1",
            3,
            ["hoarder", "stack outgrows the LRM", "lrm_size is 4096"],
        ),
        ("runaway zeros:1 --global=64 --region-max-cycles=100000", 3, ["k.cl:49", "'runaway'"]),
        ("runaway zeros:1 --global=64 --ext-latency=100us", 3, ["more than 1000000000 cycles"]),
    ],
)
def test_bad_launches_are_named(gpnpu, elf, words, status, parts):
    np.save(gpnpu.folder / "doubles.npy", np.zeros(4))
    np.save(gpnpu.folder / "floats.npy", np.zeros(6, np.float32))
    done = gpnpu("launch", elf, *words.split(), "-o", "out", status=status)
    for part in parts:
        assert part in done.stderr
    assert not done.stdout
    assert not (gpnpu.folder / "out").exists()


@pytest.mark.parametrize(
    ("source", "part"),
    [
        ("kernel void k(void) { int x = ; }", "bad.cl:1:31: error"),
        ("kernel void k(global double *x) {}", ":1:22: gpnpu does not implement double"),
        (
            "kernel void k(read_only image2d_t a) {}",
            "image2d_t 'a': gpnpu does not implement images",
        ),
        ("kernel void k(sampler_t s) {}", "does not implement images and samplers"),
        ("kernel void k(global long *x) { atom_add(x, 1L); }", "implement atomics of 64 bits"),
        ("kernel void k(global int *x) { *x = get_sub_group_id(); }", "implement sub-groups"),
        ("kernel void k(global int *x) { *x = work_group_reduce_add(1); }", "work-group functions"),
        ("kernel void k(global int *x) { *x = my_sub_group; }", "undeclared identifier"),
        ("int missing(void); kernel void k(void) { missing(); }", "undefined symbol: missing"),
        (
            "kernel void a(global int *x) { local int y[2]; y[*x] = 1; }"
            "kernel void k(void) { a(0); }",
            "kernel 'a' has local variables",
        ),
    ],
)
def test_bad_sources_are_named(session_gpnpu, source, part):
    (session_gpnpu.folder / "bad.cl").write_text(source)
    assert part in session_gpnpu("launch", "bad.cl", "k", "--global=1", status=2).stderr


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_kernel_prints_and_calls_inline_functions(session_gpnpu, level):
    (session_gpnpu.folder / "say.cl").write_text(
        r"""
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        inline int twice(int x) { return 2 * x; }
        static inline int next(int x) { return x + 1; }
        kernel void say(global int *status)
        {
            int i = get_global_id(0);
            status[i] = printf("item %d: %.2f %s\n", next(twice(i)), i / 4.0f, "ok");
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i == 0)
                printf("%ld %#v4hhx %v2hld %.1v3hlf %v2lu %v2hg %c\n", -(1L << 40),
                       (uchar4)(1, 2, 3, 255), (int2)(-1, 2), (float3)(1, 2.5f, -3),
                       (ulong2)(5, 1UL << 33), (half2)(0.5f, 8), 'z');
        }"""
    )
    words = ("say.cl", "say", "random:3", "--global=3", "--cc-option", level, "-o", "said")
    lines = session_gpnpu("launch", *words, "--check", "--no-db").stdout.splitlines()
    assert sorted(lines[:3]) == ["item 1: 0.00 ok", "item 3: 0.25 ok", "item 5: 0.50 ok"]
    assert lines[3] == "-1099511627776 0x1,0x2,0x3,0xff -1,2 1.0,2.5,-3.0 5,8589934592 0.5,8 z"
    assert not np.load(session_gpnpu.folder / "said" / "output_0.npy").any()


def test_foreign_and_damaged_files_are_refused(gpnpu, elf, command):
    (gpnpu.folder / "notes.txt").write_text("hello")
    assert "not a file of kernels" in gpnpu("launch", "notes.txt", "k", status=2).stderr
    assert "RISC-V" in gpnpu("launch", command, "k", status=2).stderr
    whole = elf.read_bytes()
    start = whole.index(b"\x01x\x05float") - 7
    for at in range(start, start + 30):
        (gpnpu.folder / "damaged.elf").write_bytes(whole[:at] + b"\xff" + whole[at + 1 :])
        assert gpnpu("launch", "damaged.elf", *SAXPY, status=None).returncode in (0, 2, 3)
