"""Faults, --check, limits, the log and the cycle counter."""

import re
import signal
import subprocess

import numpy as np
import pytest

from device import build, needs_clang

pytestmark = needs_clang
LOOP = 'int main(void) {\nfor (;;) { gpnpu_region("a"); gpnpu_region("b"); } }'
LOAD = """static gpnpu_descriptor d;
static void load(const void *from) {
    gpnpu_dma_load(gpnpu_describe_dma(&d, &(gpnpu_dma_shape){64}), 0, from);
}
#line 1
"""


def main(body):
    """The body starts on line 1."""
    return f"{LOAD}int main(void) {{ {body}\nreturn 0; }}"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("\n*(volatile int *)8 = 1;", ["main.c:2", "0x00000008", "outside"]),
        ('\n*(volatile char *)"text" = 1;', ["main.c:2", "read-only"]),
        ("\n*(volatile int *)gpnpu_ocm_pointer(1 << 24) = 1;", ["main.c:2", "outside the OCM"]),
        (
            'gpnpu_lane_id(t0); gpnpu_lanes("slli t0, t0, 3");\ngpnpu_lanes("lw t1, 0(t0)");',
            ["main.c:2", "PE 512", "0x1000"],
        ),
        (
            "static char data[64]; load(data);\n*(volatile int *)gpnpu_ocm_pointer(4) = 1;",
            ["main.c:2", "[0x4, 0x8)", "wait.load 0"],
        ),
        ("\nassert(gpnpu_core_count() == 2);", ["main.c:2: assertion failed"]),
        ("volatile char room[999]; room[0] = 1; main(); room[1] = 1;", ["stack has outgrown"]),
        ('__asm__ volatile("li a7, 56; ecall");', ["no system call 56"]),
        ("fwrite(&d, 1, 1 << 30, stdout);", ["outside the program's memory"]),
    ],
)
def test_a_fault_says_where(device, body, expected):
    errors = device("exec", build(device, main(body)), status=3).stderr
    assert all(part in errors for part in expected), errors


FILL = """gpnpu_wait_load(0);
    gpnpu_fill(gpnpu_describe_flow(&d, &(gpnpu_pattern){4, 10, .lanes = {{32, 4}}}), 0, 8);
    gpnpu_wait_flow(0); gpnpu_lane_access(lw, t0, 8);""".replace("\n", " ")
MAC = """gpnpu_pattern all = {1, 10, .lanes = {{1024}}, .inner = {{4, 1}}};
    gpnpu_mac_shape mac = {GPNPU_I8, GPNPU_I8, true, .depth = 4, .stream = &all};
    gpnpu_describe_mac(&d, &mac);
    gpnpu_mac(&d, STREAM, 8, 0); gpnpu_acc_read(t0, 0);""".replace("\n", " ")
FEW_MACS = "enum {STREAM = 0};" + MAC.replace("{{1024}}", "{{5}}")
FEW_RESULTS = """gpnpu_pattern few = {4, 10, .lanes = {{5}}};
    gpnpu_requant(gpnpu_describe_requant(&d, &(gpnpu_requant_shape){GPNPU_I32, .bias = &few}),
                  0, 8, 0);
    gpnpu_lane_access(lw, t0, 8);""".replace("\n", " ")
DATA = "static char data[64]; load(data);"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('volatile int x; int y = x;\nif (y) puts("set");', "main.c:2.*branch.*stack.*main.c:1"),
        (
            "return *(volatile int *)gpnpu_ocm_pointer(12);",
            "exit status.*OCM address 0xc.*main.c:1",
        ),
        (f"{DATA}\n{FILL}\nreturn gpnpu_lane_read(15, t0);", None),
        (f"{DATA}\n{FILL}\nreturn gpnpu_lane_read(16, t0);", r"OCM address 0x40.*\(fill.*main.c:2"),
        (f"{DATA}\n{FILL}\nreturn gpnpu_lane_read(33, t0);", "LRM address 0x8 of PE 33.*main.c:2"),
        (f"{DATA}{FILL} gpnpu_lane_reduce(add, t0, t0, 4); return gpnpu_lane_read(0, t0);", None),
        (f"{DATA}{FILL} gpnpu_lane_reduce(add, t0, t0, 5); return gpnpu_lane_read(0, t0);", "0x40"),
        (f"enum {{STREAM = 60}}; {DATA}{FILL}{MAC} return gpnpu_lane_read(1, t0);", None),
        (f"enum {{STREAM = 61}}; {DATA}{FILL}{MAC} return gpnpu_lane_read(1, t0);", r"0x40.*\(mac"),
        (f"enum {{STREAM = 0}}; {DATA}{FILL}{MAC} return gpnpu_lane_read(40, t0);", "of PE 40"),
        (f"{DATA}{FILL}{FEW_MACS} return gpnpu_lane_read(4, t0);", None),
        (f"{DATA}{FILL}{FEW_MACS} return gpnpu_lane_read(9, t0);", r"unspecified.*\(mac"),
        (f"{DATA}{FILL}{FEW_RESULTS} return gpnpu_lane_read(4, t0);", None),
        (f"{DATA}{FILL}{FEW_RESULTS} return gpnpu_lane_read(9, t0);", r"unspecified.*\(requant"),
        (f"char junk[64]; load(junk); {FILL} return gpnpu_lane_read(0, t0);", r"stack.*dma\.load"),
        ("volatile union { char c; int i; } u; u.c = 0; return u.i & 0xff;", None),
        ("volatile union { char c; int i; } u; u.c = 0; return u.i >> 8 & 0xff;", "never written"),
    ],
)
def test_check_reports_only_what_reaches_a_result(device, body, expected):
    elf = build(device, main(body))
    device("exec", elf)
    errors = device("exec", elf, "--check", status=3 if expected else 0).stderr
    assert re.search(expected or "^$", errors), errors


PADDED = """typedef struct { char tag; int value; } padded;
__attribute__((noinline)) void fill(padded *p, int i) { p->tag = i; p->value = 10 * i; }
__attribute__((noinline)) void copy(padded *to, const padded *from) { *to = *from; }
kernel void k(global int *out) {
    padded a, b;
    fill(&a, get_global_id(0));
    copy(&b, &a);
    out[get_global_id(0)] = RESULT;
}"""


@pytest.mark.parametrize(
    ("result", "defined"),
    [
        ("b.tag + b.value", True),
        ("(*(volatile int *)&b & 0xff) + b.value", True),
        ("((char *)&b)[1]", False),
        ("*(volatile int *)&b >> 8 & 1", False),
    ],
)
def test_check_tells_a_work_items_padding_from_its_members(gpnpu, result, defined):
    (gpnpu.folder / "k.cl").write_text(PADDED.replace("RESULT", result))
    words = ("launch", "k.cl", "k", "zeros:4", "--global=4", "--check", "--no-db", "-o", ".")
    errors = gpnpu(*words, status=0 if defined else 3).stderr
    if defined:
        assert np.load(gpnpu.folder / "output_0.npy").tolist() == [0, 11, 22, 33]
    else:
        assert "never written" in errors


def test_compiled_models_pass_check(gpnpu):
    run = ("run", "zoo:mobilenetv2", "--no-db", "--product", "QC-P", "--num-cores", 2)
    assert gpnpu.json(*run, "--check")["metrics"] == gpnpu.json(*run, "--timing-only")["metrics"]


def test_a_runaway_is_stopped_with_heartbeats_on_the_way(device):
    limits = ("--region-max-cycles", 100000, "--heartbeat-period", 30000)
    errors = device("exec", build(device, LOOP), *limits, status=3).stderr
    beats = [int(cycle) // 30000 for cycle in re.findall(r"heartbeat: cycle (\d+)", errors)]
    assert beats == list(range(1, len(beats) + 1))
    assert len(beats) >= 3
    assert re.search("main.c:2.*more than 100000 cycles.*--region-max-cycles", errors)


def test_the_limit_holds_for_a_region_of_few_instructions(gpnpu):
    run = ("run", "zoo:resnet18", "--timing-only", "--no-db")
    longest = max(gpnpu.json(*run)["regions"], key=lambda region: region["cycles"])
    gpnpu(*run, "--region-max-cycles", longest["cycles"])
    errors = gpnpu(*run, "--region-max-cycles", longest["cycles"] - 1, status=3).stderr
    assert f"region '{longest['name']}' has taken more than" in errors


def test_a_runaway_of_long_transfers_is_stopped_after_a_few(device):
    source = """#include <gpnpu_descriptor.h>
    char bytes[4096];
    int main(void) {
        static gpnpu_descriptor dma;
        gpnpu_describe_dma(&dma, &(gpnpu_dma_shape){.run_bytes = 4096, .dims = {{4096, 0, 0}}});
        for (;;) {
            putchar('x');
            gpnpu_dma_load(&dma, 0, bytes);
            gpnpu_wait_load(0);
        }
    }"""
    done = device("exec", build(device, source), "--region-max-cycles", 100000, status=3)
    assert done.stdout == "xx"


def test_ctrl_c_stops_a_run_and_says_where(device):
    command = [device.command, "exec", build(device, LOOP), "--heartbeat-period", "10000000"]
    with subprocess.Popen(
        command,
        cwd=device.folder,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=10) == -signal.SIGINT


def test_a_barrier_that_a_core_never_reaches_is_a_deadlock(device):
    elf = build(device, main("if (gpnpu_core_index())\ngpnpu_barrier();"))
    errors = device("exec", elf, "--num-cores", 2, status=3).stderr
    assert re.search("main.c:2.*core 1.*deadlock", errors)


def test_the_log_gives_each_cycle_and_stall(device):
    source = """.globl _start; .balign 64
    _start: li a7, 93
        div a0, zero, a7
        beqz a0, 1f
        nop
    1:  @all reduce.add t0, t0, 2
        wait.array
        rdcycle a0
        ecall"""
    elf = build(device, source, name="main.s")
    done = device("exec", elf, "--log-instructions", status=None)
    rows = [
        re.match(r" *(\d+) .*?(?:stall (\d+ \w+))? +_start", x) for x in done.stderr.splitlines()
    ]
    start = int(rows[0][1])
    # A divide takes 16 cycles, a taken branch 3 more, and a reduction over 4 PEs 6 + 2 + 2.
    assert [(int(row[1]) - start, row[2]) for row in rows[1:]] == [
        (1, None),
        (17, "15 register"),
        (21, "3 branch"),
        (31, "9 array"),
        (32, None),
        (33, None),
    ]
    assert done.returncode == (start + 32) % 256


def test_each_core_reads_its_own_cycle_after_shared_memory_answers(device):
    body = f'{DATA} gpnpu_wait_load(0); printf("%u %u\\n", gpnpu_core_index(), GPNPU_CSR(cycle));'
    elf = build(
        device,
        main(body)
        .replace("static gpnpu_descriptor d;\n", "")
        .replace("from) {", "from) { gpnpu_descriptor d;"),
    )
    done = device("exec", elf, "--num-cores", 3, "--log-instructions")
    logged = re.findall(r"core (\d): +(\d+) .* csrrs \w+, cycle,", done.stderr)
    printed = dict(line.split() for line in done.stdout.splitlines())
    assert len(printed) == 3
    assert printed == dict(logged)


def test_a_trace_that_read_the_cycle_counter_keeps_to_its_hardware(device):
    elf = build(device, "int main(void) { return gpnpu_cycles() == 0; }")
    cycles = device.json("run", elf, "--trace", "t.trace")["metrics"]["cycles"]
    assert device.json("replay", "t.trace")["metrics"]["cycles"] == cycles
    assert "cycle counter" in device("replay", "t.trace", "--ext-rd-bw", 8, status=2).stderr


@pytest.mark.parametrize(
    ("count", "depends"),
    [("gpnpu_lane_read(9, t0)", True), ("*cell", True), ("9", False)],
)
def test_timing_only_computes_what_the_timing_needs(device, count, depends):
    body = f"""puts("once"); volatile int *cell = gpnpu_ocm_pointer(0); *cell = 9;
        gpnpu_lane_id(t0); for (int i = {count}; i > 0; i--) gpnpu_wait_array();"""
    run = ("run", build(device, main(body)), "--no-db")
    errors = device(*run, "--timing-only", "--json").stderr
    assert errors.count("once") == 1
    assert ("depends on its data" in errors) == depends
    assert device.json(*run, "--timing-only")["metrics"] == device.json(*run)["metrics"]
