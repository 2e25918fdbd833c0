"""Kernels in Python: statements, memory, TECs, profiles, costs and errors."""

import inspect
import os
import re

import numpy as np
import pytest

from device import needs_clang
from gpnpu import FaultError, HWConfig, InvalidInputError, UnsupportedError, aipu, bind
from gpnpu.aipu import BuildManager, KernelError, testing
from gpnpu.aipu import script as S
from gpnpu.aipu.utils import rand

pytestmark = [needs_clang, pytest.mark.usefixtures("kernel_cache")]

Ints, Floats, Bytes = (S.ptr(dtype, "global") for dtype in ("int32", "fp32", "int8"))


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if text in line)


@S.prim_func
def collatz(start: S.i32, limit: S.i32 = 200) -> S.i32:
    steps = 0
    while True:
        if start == 1 or not steps < limit:
            return steps
        start = start // 2 if start % 2 == 0 else 3 * start + 1
        steps += 1


@S.prim_func(is_inline=False)
def bump(place: S.ptr("int32"), lanes: S.i32x12) -> S.i32x12:
    place[0] += 1
    lanes[place[0]] = -1
    return lanes


@S.macro
def swap(a, b):
    a, b = b, a


@S.macro(hygienic=False)
def emit(value):
    out[cursor] = value  # noqa: F821


def test_statements_do_what_python_does():
    @S.prim_func
    def statements(x: Ints, out: Ints, absent: Ints):
        if S.get_local_id() != 0:
            return
        total, cursor = 0, 0
        for i in range(9, -1, -1):
            if i == 7:
                continue
            if 0 <= i < 2 and x[i] != 99:
                break
            total += x[i]
        emit(total)
        a, b = collatz(27), collatz(27, limit=5)
        swap(a, b)
        out[1], out[2] = a, b
        counter = 2
        out[3:15] = bump(counter.addr, x[0:12])
        cursor += 15
        emit(counter if absent.is_nullptr else absent[0])
        width = S.meta_var(3)
        matrix, turned = S.match_buffer(x, (4, width)), S.match_buffer(out + 16, (width, 4))
        for row, column in S.grid(4, width):
            with S.block("turn"):
                turned[column, S.axis.remap("S", [row])] = matrix[row, column]
        for offset, factor in (28, 2), (29, -3):
            out[offset] = -7 // S.tag(x[2], "no_zip") * factor
        for lane in S.vectorized(2):
            out[30 + lane] = S.alloc_const(2, "int32", [5, -6])[lane]
        out[32:48:2] = S.i32x8([*range(7), x[5]]) + S.i32x8(list(range(8)))
        S.flush_cache()

    x, out = np.arange(12, dtype="i4"), np.zeros(48, "i4")
    statements(x, out, None)
    lanes = np.zeros(16, int)
    lanes[::2] = np.r_[0:7, 5] + np.arange(8)
    turned = x.reshape(4, 3).T.ravel()
    assert out.tolist() == [
        37,
        5,
        111,
        0,
        1,
        2,
        -1,
        *range(4, 12),
        3,
        *turned,
        -6,
        9,
        5,
        -6,
        *lanes,
    ]


def test_a_value_is_what_it_was_when_it_was_read():
    def change(place):
        old = place[0]
        place[0] = 50
        return place[0] - old

    @S.prim_func
    def dot(global_: Ints, kernel: S.i32, M_PI: S.i32, é: S.i32):
        a, b, kept = 1, 2, []
        kept.append(kernel)
        kernel += 1
        swap(a, b)
        global_[1:7] = S.i32x6([a, b, kept[0], M_PI, é, change(global_)])

    x = np.full(7, 8, "i4")
    BuildManager(tecs=1).build(dot)(x, 3, 4, 5)
    assert x.tolist() == [50, 2, 1, 3, 4, 5, 42]


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_loads_stores_and_copies(dtype):
    given = S.ptr(dtype, "global")

    @S.prim_func
    def moves(x: given, y: given, start: S.i32, width: S.i32):
        out = y + S.get_local_id() * 1000
        own = S.alloc_buffer((8, 40), dtype, "lsram")
        loaded, stored = S.alloc_events(2)
        S.dma_memset(own, 7, 320)
        S.async_dma_copy(own, x + start, width, src_stride=44, times=5, dst_stride=40, event=loaded)
        S.wait_events(loaded)
        S.async_dma_copy(out, own, 320, event=stored)
        S.free_events(loaded, stored)
        S.dma_transpose2d(out + 320, x, 5, 7, dst_stride=6, src_stride=9)
        S.dma_upsample(out + 400, x, 2, 3, 5, 4, src_c_stride=6)
        S.dma_copy(out + 600, x + start, width)
        # Inactive lanes would be out of bounds.
        S.vstore(S.vload(x + 250, "3T", 11, 2), out + 700, S.tail_mask(10, 11), 3)
        places = S.i16x5([9, 3, 30000, 3, 0])
        S.vstore_scatter(S.vload_gather(x, places, "TTFTT"), out + 800, places + 1, "TTFTT")

    ex, x = BuildManager().build(moves), np.arange(1, 257).astype(dtype)
    for start, width in (0, 36), (1, 36), (4, 33), (0, 0):
        y, wanted = np.full((4, 1000), 99, dtype), np.full(1000, 99, dtype)
        ex(x, y, start, width)
        wanted[:320] = 7
        wanted[:200].reshape(5, 40)[:, :width] = x[start:][:220].reshape(5, 44)[:, :width]
        wanted[320:362].reshape(7, 6)[:, :5] = x[:45].reshape(5, 9)[:, :7].T
        wanted[400:520] = np.tile(x[:24].reshape(4, 6)[:, :5].repeat(3, 0).ravel(), 2)
        wanted[600:][:width] = x[start:][:width]
        wanted[700:730:3] = [*x[250:255:2], *[0] * 7]
        wanted[[810, 804, 801]] = x[[9, 3, 0]]
        np.testing.assert_array_equal(y, np.tile(wanted, (4, 1)))


@S.prim_func
def scale(x: Floats, y: Floats, n: S.i32):
    """With the whole of a vendor's local memory."""
    own = S.alloc(8192, "fp32", "lsram")
    share = S.ceildiv(n, S.get_local_size())
    first = S.get_local_id() * share
    count = S.clip(n - first, 0, share)
    S.perf_tick_begin(0)
    S.dma_copy(own, x + first, count)
    S.perf_tick_end(0)
    S.perf_tick_begin("work")
    for i in range(0, count, 8):
        own[i : i + 8] *= 3.0
    S.perf_tick_end("work")
    S.dma_copy(y + first, own, count)


def test_a_kernel_can_use_every_pe_of_every_core(capsys):
    x, cycles = rand(30001, "float32"), {}
    for tecs, hardware, count in [
        (4, {}, 4),
        ("all", {}, 128),
        ("all", {"product": "QC-N", "num_cores": 3}, 24),
        ("all", {"ocm_size": "256kB"}, 7),
    ]:
        ex, y = BuildManager(HWConfig(**hardware), tecs=tecs).build(scale), np.zeros_like(x)
        cycles[count] = ex.benchmark(x, y, x.size).cycles
        testing.assert_allclose(y, x * np.float32(3), 0, 0)
        assert ex.tecs == count
    assert cycles[128] < cycles[4] / 2

    total, perf = ex.profile(x, y, x.size), ex.perf
    regions = {region["name"]: region["cycles"] for region in perf.regions}
    lines = {row["line"]: row["cycles"] for row in perf.source_lines if row["file"].endswith(".py")}
    assert regions["tick 0"] == pytest.approx(lines[line_of(scale, "dma_copy(own")], rel=0.02)
    loop = line_of(scale, "for i in")
    assert regions["work"] == pytest.approx(lines[loop] + lines[loop + 1], rel=0.02)
    assert sum(regions.values()) == total
    assert f"test_language.py:{loop + 1}" in capsys.readouterr().out


SIZE, TILE = 64, 32
TILED = f"""
kernel void product(global const float *a, global const float *b, global float *c)
{{
    local float left[{TILE}][{TILE}], right[{TILE}][{TILE}];
    int x = get_local_id(0), y = get_local_id(1);
    for (int row = y; row < {SIZE}; row += {TILE})
        for (int column = x; column < {SIZE}; column += {TILE}) {{
            float sum = 0;
            for (int k = 0; k < {SIZE}; k += {TILE}) {{
                left[y][x] = a[row * {SIZE} + k + x];
                right[y][x] = b[(k + y) * {SIZE} + column];
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int i = 0; i < {TILE}; i++)
                    sum += left[y][i] * right[i][x];
                barrier(CLK_LOCAL_MEM_FENCE);
            }}
            c[row * {SIZE} + column] = sum;
        }}
}}
"""


@S.prim_func
def tiled(a: Floats, b: Floats, c: Floats):
    left = S.alloc_buffer((TILE, TILE), "fp32", "shared")
    right = S.alloc_buffer((TILE, TILE), "fp32", "shared")
    x, y = S.get_local_id() % (TILE // 8) * 8, S.get_local_id() // (TILE // 8)
    for top in range(0, SIZE, TILE):
        for side in range(0, SIZE, TILE):
            total = S.fp32x8(0)
            for k in range(0, SIZE, TILE):
                left[y, x : x + 8] = S.vload(a + (top + y) * SIZE + k + x)
                right[y, x : x + 8] = S.vload(b + (k + y) * SIZE + side + x)
                S.barrier()
                for i in range(TILE):
                    total = S.fma(total, left[y, i], right[i, x : x + 8])
                S.barrier()
            S.vstore(total, c + (top + y) * SIZE + side + x)


def test_a_tiled_kernel_costs_what_it_does_in_opencl_c():
    a, b = np.random.default_rng(0).integers(-9, 9, (2, SIZE, SIZE)).astype("f4")
    ours, theirs = np.zeros((2, SIZE, SIZE), "f4")
    ex, kernel = BuildManager(tecs=128).build(tiled), bind(TILED)
    ex(a, b, ours)
    kernel(a, b, theirs, global_size=(TILE, TILE), local_size=(TILE, TILE))
    np.testing.assert_array_equal([ours, theirs], [a @ b] * 2)
    assert ex.perf.cycles < 1.1 * kernel.perf.cycles


def test_a_second_build_compiles_nothing(tmp_path, monkeypatch):
    def build(step):
        @S.prim_func
        def add(x: Ints):
            x[S.get_local_id()] += step

        return BuildManager(output_dir=tmp_path / "out").build(add)

    text = build(5).c_code
    monkeypatch.setenv("PATH", str(tmp_path))
    x = np.zeros(4, "i4")
    build(5)(x)
    assert (x.tolist(), (tmp_path / "out" / "add.cl").read_text()) == ([5] * 4, text)
    with pytest.raises(OSError, match="building device code needs"):
        build(6)
    (tmp_path / "out" / "add.cl").write_text("// my own")
    with pytest.raises(InvalidInputError, match="not from an earlier build"):
        build(5)


@pytest.mark.parametrize(("dtype", "total"), [("int8", "int32"), ("float16", "float32")])
def test_a_matrix_product_runs_on_the_macs(dtype, total):
    given, sums = S.ptr(dtype, "global"), S.ptr(total, "global")

    @S.prim_func
    def relu(c: sums, count: S.i32):
        for i in S.tec_range(S.ceildiv(count, 8)):
            lanes = S.tail_mask(count - 8 * i, 8)
            S.vstore(S.max(S.vload(c + 8 * i, lanes), 0), c + 8 * i, lanes)

    @S.prim_func
    def layer(a: given, b: given, c: sums, m: S.i32, n: S.i32, k: S.i32):
        S.matmul(c, a, b, m, n, k)
        relu(c, m * n)

    random = np.random.default_rng(0)
    for hardware in [{}, {"array_size": 4, "lrm_size": "1kB", "ocm_size": "256kB"}]:
        ex = BuildManager(HWConfig(**hardware), tecs="all").build(layer)
        for m, n, k in (
            (1, 1, 1),
            (3, 5, 0),
            (70, 37, 1101),
            (37, 9, 5001),
            (5, 1100, 9),
            (300, 3, 33),
        ):
            a, b = (random.integers(-9, 9, shape).astype(dtype) for shape in [(m, k), (k, n)])
            c = np.ones((m, n), total)
            ex(a, b, c, m, n, k)
            np.testing.assert_array_equal(c, np.maximum(a.astype("f4") @ b.astype("f4"), 0))
            assert ex.perf.network_macs >= m * n * k


@pytest.mark.parametrize("cores", [1, 3])
def test_kernels_are_custom_operators(device, g, tmp_path, cores):
    @S.prim_func
    def product(a: Floats, b: Floats, c: Floats, m: S.i32, n: S.i32, k: S.i32):
        S.matmul(c, a, b, m, n, k)

    manager = BuildManager(HWConfig(num_cores=cores), tmp_path, tecs="all")
    like = {"shape": "input0", "type": "input0"}
    manager.custom_op(scale, "Triple", outputs=like, arguments={"n": "input0"})
    sizes = {"m": "input0[0]", "n": "input1[1]", "k": "input0[1]"}
    manager.custom_op(product, op_type="MatMul", arguments=sizes)
    x, weights = g.input(40, 24), g.array(24, 16)
    model = g.model(g.Neg(g.Triple(g.Relu(g.MatMul(x, weights)), domain="example")))
    options = "--custom-ops=Triple.json", "--custom-ops=product.json", "--num-cores", cores
    run = device.run(model, g.inputs, *options, "--check")
    testing.assert_allclose(run.outputs[0], -3 * np.maximum(g.inputs[0] @ weights, 0), atol=1e-4)
    assert line_of(scale, "*= 3.0") in [row["line"] for row in run.report["source_lines"]]


def test_printf_speaks_once_for_each_tec(capsys):
    @S.prim_func
    def chatter(step: S.fp16, kernel: S.u8):
        S.printf(
            '%d: %5.2f %x %s "100%%" %v4hld\n',
            S.get_local_id(),
            step,
            kernel,
            "5%",
            S.i32x4([1, -2, 3, 4]),
        )

    BuildManager(tecs=2).build(chatter, "printf")(1.5, kernel=255)
    assert capsys.readouterr().out == "".join(f'{t}:  1.50 0xff 5% "100%" 1,-2,3,4\n' for t in "01")


@S.prim_func
def faulty(x: Ints, case: S.i32):
    tec, own, shared = S.get_local_id(), S.alloc(8, "int32", "lsram"), S.alloc(4, "int32", "shared")
    event, lanes = S.alloc_events(1), x[:8]
    S.barrier()
    shared[tec] = tec + 1
    if case == 0:
        x[tec] = shared[3 - tec]  # 0
    if case == 1:
        x[0] = tec  # 1
    if case == 2:
        x[0] += 1  # 2
    if case == 3:
        own[case + 5] = 1  # 3
    if case == 4:
        x[tec * 3] = 1  # 4
    S.async_dma_copy(own, x, 8, event=event)
    if case == 5:
        own[0] += 1  # 5
    if case == 6:
        own[0] = lanes[case + 2]  # 6
    assert case != 7  # 7
    own = own + 1 // (case - 9) * 0  # 9
    if case != 8 or tec:
        S.barrier()  # 8
        x[0] = shared[3] + own[1]


def test_faults_name_the_python_line():
    ex, store = BuildManager().build(faulty), line_of(faulty, "shared[tec] =")
    for case, cause in enumerate(
        [
            f"TEC 0 reads .* a race: TEC 3 wrote that at test_language.py:{store}, with no barrier",
            "TEC 1 writes .* a race: TEC 0 wrote that",
            "a race: another TEC read that",
            "TEC 0 writes 4 bytes .* out of bounds",
            "TEC 3 writes .* byte 36 of 'x', which has 32",
            "a copy still uses that",
            "has the index 8; expected 0 to 7",
            "TEC 0 fails the assertion",
            "TEC 1 is at this barrier, but TEC 0, .* has returned",
            "TEC 0 divides by zero",
        ]
    ):
        with pytest.raises(
            FaultError, match=rf"test_language.py:{line_of(faulty, f'# {case}')}: .*{cause}"
        ):
            ex(np.zeros(8, "i4"), case)
    x = np.arange(8, dtype="i4")
    ex(x, 10)
    assert x[0] == 5
    BuildManager(check=False).build(faulty)(x, 1)


def test_a_direct_call_knows_each_pointers_buffer():
    @S.prim_func
    def poke(place: S.ptr("int32", "lsram"), index: S.i32):
        S.vstore(S.i32x8(1), place + index, "2T")

    @S.prim_func
    def strays(x: Ints):
        small, large = S.alloc(16, "int32", "lsram"), S.alloc(100, "int32", "lsram")
        poke(small, x[0])
        large[99] = S.alloc_const(3, "int32", [1, 2, 3])[x[1]]

    strays(np.array([14, 2], "i4"))
    for indices, line in ([40, 0], line_of(poke, "vstore")), ([0, 3], line_of(strays, "const")):
        with pytest.raises(IndexError, match=f"test_language.py:{line}: TEC 0 is out of bounds"):
            strays(np.array(indices, "i4"))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = 1; y = 1.5", "y has the type int32, so it cannot take 1.5"),
        ("if n: y = 1\n    x[0] = y", "y is not defined here"),
        ("x[0] = unknown", "NameError: name 'unknown'"),
        ("x[0:n] = 1", "length and step must be constants"),
        ("x[0] = max(n, 1)", "plain Python cannot branch"),
        ("x[0] = 1 if x[:8] > 0 else 2", "use S.vall or S.vany"),
        ("x[:8] = x[:8] + x[:9]", "different numbers of lanes: int32x8 and int32x9"),
        ("x[:8] = S.vadd(x[:8], S.u32x8(1))", "give out_sign"),
        ("y = S.vadd(S.i8x32(1), 300)", "300 does not fit the lanes of int8x32"),
        ("y = S.vload(x, '3X')", "expected counts and patterns"),
        ("y = S.alloc(n, 'int8')", "known only at run time"),
        ("y = S.alloc(4, 'int64')", "there is no type 'int64'"),
        ("y = S.alloc_buffer(4, 'int8')[4]", "the index 4 is outside a buffer of int8[4]"),
        ("S.alloc_const(1, 'int8', [1])[0] = 2", "constant memory cannot be written"),
        ("y = [0]\n    y[0] = n", "is Python's, so the device cannot change it"),
        ("y = 'a'\n    if n: y = 'b'", "a loop or a branch cannot change it"),
        ("return n", "needs a type after ->"),
        ("kernel(x, n)", "no recursion"),
        ("print(n)", "use S.printf"),
        ("S.printf('%d %d', n)", "no argument for %d"),
        ("del n", "no 'del' statement"),
        ("S.asm('nop')", "S.asm is not supported"),
        ("S.aiff(x, x, x)", "S.aiff is not supported"),
        ("S.vfoo(x)", "the language has no S.vfoo"),
        ("S.matmul(x, x, x, 1, 1, 1)", "expected int8 to int32"),
        ("y = x.as_ptr('i8'); S.matmul(x, y, y, 1, 1, 1); S.vload(x)", "a vector needs the TECs"),
    ],
)
def test_errors_name_the_file_the_line_and_the_construct(tmp_path, body, cause):
    path = tmp_path / 'a 100% "odd" é.py'
    text = f"@S.prim_func\ndef kernel(x: Ints, n: S.i32):\n    {body}\n"
    path.write_text("from __future__ import annotations\n" + text)
    names = {"S": S, "Ints": Ints}
    exec(compile(path.read_text(), os.fspath(path), "exec"), names)
    with pytest.raises(KernelError) as raised:
        BuildManager().lower(names["kernel"])
    *_, line = body.split("\n")
    assert re.fullmatch(
        re.escape(f"{path}:{4 + body.count(chr(10))}: in kernel: ")
        + f".*{re.escape(cause)}.*\n    {re.escape(line.strip())}",
        str(raised.value),
    )


def test_wrong_calls_and_settings_are_refused():
    x = np.zeros(8, "f4")
    for call, cause in [
        (lambda: scale(x, x), "missing a required argument: 'n'"),
        (lambda: scale(x.astype("f8"), x, 8), "x holds float64; expected float32"),
        (lambda: scale([1.0], x, 8), "x is a list"),
        (lambda: scale(x, x, 1.5), "expected an integer"),
        (lambda: collatz(3), "an entry function returns nothing"),
        (lambda: S.vadd(1, 2), "only inside a function with @S.prim_func"),
        (lambda: BuildManager().build(len), "expected a function with @S.prim_func"),
        (lambda: BuildManager(tecs=0), "tecs is 0"),
        (lambda: BuildManager("cuda"), "expected an HWConfig"),
        (lambda: BuildManager(tecs=129).lower(tiled), "an array of 1024 PEs holds 128"),
    ]:
        with pytest.raises(InvalidInputError, match=re.escape(cause)):
            call()
    with pytest.raises(UnsupportedError, match="TVM's schedules"):
        _ = aipu.tir.schedule
