"""The core's RTL: that it computes what the simulator does, and what --rtl offers and refuses."""

import json
import random
import re
import shutil
import subprocess

import numpy as np
import pytest

from device import PROGRAMS, build, needs_clang
from gpnpu import ChimeraJob
from support import ROOT, assert_float_match, load_arrays, run_onnxruntime

pytestmark = pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")

SMALLEST = ("--array-size", 4)
# In this small cache, a function's prefetches displace the line to which it returns.
LEAST_HARDWARE = """--macs-per-pe 4 --lrm-size 3kB --ocm-size 200kB --set icache_size=5kB
--set float_latency=1 --set multiply_latency=1 --set branch_penalty=1 --set pe_divide_cycles=1"""
INSTRUCTION = re.compile(
    r'^NPU_INSN\(\w+, +"(\S+)", +\w+, (\S+), +(\w+), +(\w+), +(\w+)\)', re.MULTILINE
)
HALVES = [0, 1, 0x3FF, 0x400, 0x3800, 0x3C00, 0x3C01, 0x4100, 0x7BFF, 0x7C00, 0x7C01, 0x7E00]
SINGLES = [0, 1, 0x7FFFFF, 0x800000, 0x33000000, 0x387FE000, 0x3F000000, 0x3F800000, 0x3FC00000]
SINGLES += [0x40200000, 0x42B10000, 0x477FF000, 0x4F000000, 0x4F800000, 0x7F7FFFFF, 0x7F800000]
SINGLES += [0x7F800001, 0x7FC00000, 0x7FFFFFFF]


@pytest.fixture
def core(device):
    """Runs a command on a 4x4 core, and gives its output from the simulator and from the RTL."""
    return lambda *words: [
        device(*words, *SMALLEST, *more).stdout.splitlines() for more in ((), ("--rtl",))
    ]


@pytest.mark.parametrize(
    "settings",
    [
        "",
        "MACS_PER_PE=32 LRM_BYTES=1536 OCM_BYTES=300000 OCM_LATENCY=21",
        "MACS_PER_PE=4 FLOAT_LATENCY=1 MULTIPLY_LATENCY=1 OCM_LATENCY=3 BRANCH_PENALTY=1",
    ],
)
def test_lint_is_clean(tmp_path, settings):
    rtl = ROOT / "rtl"
    table = subprocess.check_output(["awk", "-f", rtl / "isa.awk", ROOT / "isa/insns.def"])
    (tmp_path / "isa.sv").write_bytes(table)
    command = ["verilator", "--lint-only", "-Wall", "--top-module", "gpnpu_core"]
    command += [f"-D{setting}" for setting in settings.split()]
    command += ["-F", rtl / "verilator.f", tmp_path / "isa.sv", "-F", rtl / "sources.f"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def operand_word(rng):
    """Often at the edge of a type."""
    sign = rng.getrandbits(1)
    return rng.choice(
        [
            rng.getrandbits(32),
            rng.getrandbits(32) >> rng.randrange(32),
            rng.choice(SINGLES) | sign << 31,
            rng.randrange(0x3C000000, 0x44000000) | sign << 31,
            0xFFFF0000 | rng.choice(HALVES) | sign << 15,
            0xFFFF0000 | rng.getrandbits(16),
        ]
    )


def spellings(rng, place):
    """Each instruction that computes a0 or fa0 from a1 to a3 or fa1 to fa3, with that result."""
    registers = {
        "XD": "a0",
        "X1": "a1",
        "X2": "a2",
        "X3": "a3",
        "FD": "fa0",
        "F1": "fa1",
        "F2": "fa2",
        "F3": "fa3",
    }
    immediates = {
        "SIGNED": range(-2048, 2048),
        "UPPER": range(1 << 20),
        "U5": range(32),
        "U4": range(5),
    }
    for name, operands, form, unit, places in INSTRUCTION.findall(
        (ROOT / "isa/insns.def").read_text()
    ):
        computes = unit not in ("MEMORY", "BRANCH", "SYSTEM", "ARRAY") and form != "U6"
        if not computes or places not in (place, "BOTH") or "trap" in name or name == "auipc":
            continue
        for mode in ("rne", "rtz", "rdn", "rup", "rmm") if "RM" in operands else (None,):
            words = [registers.get(operand, mode) for operand in operands.split("|")]
            words += [str(rng.choice(immediates[form]))] if form in immediates else []
            yield f"{name} {', '.join(words)}", words[0]


def table_of_operands(rng, count):
    words = ", ".join(f"{operand_word(rng)}u" for _ in range(count))
    return f"static const uint32_t words[] = {{{words}}};"


@needs_clang
def test_the_control_core_computes_every_instruction_alike(device, core):
    rng = random.Random(0)
    cases = "".join(
        f'TRY("{text}", "{"fmv.x.w" if result == "fa0" else "mv"} a0, {result}");'
        for text, result in spellings(rng, "CORE")
    )
    source = f"""{table_of_operands(rng, 300)}
    #define TRY(text, move) hash = 0; \\
        for (const uint32_t *at = words; at < words + 298; at++) \\
            __asm__ volatile("lw a1, 0(%1); lw a2, 4(%1); lw a3, 8(%1);" \\
                "flw fa1, 0(%1); flw fa2, 4(%1); flw fa3, 8(%1);" text ";" move ";" \\
                "csrrw a1, fflags, zero; add a0, a0, a1; rori %0, %0, 7; add %0, %0, a0" \\
                : "+r"(hash) : "r"(at) : "a0", "a1", "a2", "a3", "fa0", "fa1", "fa2", "fa3"); \\
        printf("%s %x\\n", text, hash)
    int main(void) {{ uint32_t hash; {cases} }}"""
    simulated, built = core("exec", build(device, source, "-O1"))
    assert len(simulated) > 200
    assert built == simulated


@needs_clang
def test_the_pes_compute_every_instruction_alike(device, core):
    rng = random.Random(0)
    cases = [
        (text, f"{'fmv.x.w' if result == 'fa0' else 'mv'} a0, {result}")
        for text, result in spellings(rng, "LANES")
    ]
    cases += [(f"{store} fa1, 2000(zero)", f"{load} a0, 2000(zero)")
              for store, load in (("fsq.b", "lb"), ("fsq.bu", "lbu"), ("fsh", "lh"))]  # fmt: skip
    cases += [(f"{load} fa0, 2(t0)", "fmv.x.w a0, fa0") for load in ("flq.b", "flq.bu", "flh")]
    cases += [("acc.write a1, 37", "acc.read a0, 37"), ("trap.geu a0, a1, zero, t2", "mv a0, a0")]
    calls = "".join(f'TRY("{text}", "{move}");' for text, move in cases)
    source = f"""{table_of_operands(rng, 16 * 42)}
    static void load(uint32_t at) {{
        gpnpu_lanes("mv t0, $%0", GPNPU_X(at));
        gpnpu_lanes("lw a1, 0(t0)"); gpnpu_lanes("lw a2, 4(t0)"); gpnpu_lanes("lw a3, 8(t0)");
        gpnpu_lanes("flw fa1, 0(t0)"); gpnpu_lanes("flw fa2, 4(t0)"); gpnpu_lanes("flw fa3, 8(t0)");
        gpnpu_lanes("andi t1, a3, 28");
    }}
    static void add(void) {{ gpnpu_lanes("rori s1, s1, 7"); gpnpu_lanes("add s1, s1, a0"); }}
    static void show(const char *text) {{
        uint32_t hash = 0;
        for (int pe = 0; pe < 16; pe++) hash = 31 * hash + gpnpu_lane_read(pe, s1);
        printf("%s %x\\n", text, hash);
        gpnpu_lanes("li s1, 0"); gpnpu_lanes("li a0, 0"); gpnpu_lanes("fmv.w.x fa0, zero");
    }}
    #define TRY(text, move) for (uint32_t at = 0; at < 160; at += 8) {{ \\
        load(at); gpnpu_lanes_if(t1, text); gpnpu_lanes(move); add(); }} show(text)
    int main(void) {{
        gpnpu_descriptor d;
        gpnpu_dma_load(gpnpu_describe_dma(&d, &(gpnpu_dma_shape){{sizeof words}}), 0, words);
        gpnpu_wait_load(0);
        gpnpu_pattern each = {{4, .groups = {{{{16, 168}}}}, .inner = {{{{42, 4}}}}}};
        gpnpu_fill(gpnpu_describe_flow(&d, &each), 0, 0);
        gpnpu_wait_flow(0);
        gpnpu_qzero(-3);
        gpnpu_lanes("li t2, 1");
        {calls}
    }}"""
    simulated, built = core("exec", build(device, source, "-O1"))
    assert len(simulated) == len(cases)
    assert built == simulated


@needs_clang
def test_atomics_and_unaligned_accesses_reach_both_memories(device, core):
    source = """
    static void exercise(char *bytes) {
        for (int at = 0; at < 130; at += 3) {
            uint32_t word = 0x01020304u * at;
            __asm__ volatile("sw %0, 0(%1); sh %0, 5(%1); lw %0, 3(%1)"
                             : "+r"(word) : "r"(bytes + at) : "memory");
            int *aligned = (int *)bytes + at / 4, expected = *aligned + at % 2;
            __atomic_compare_exchange_n(aligned, &expected, at, false, 5, 5);
            printf("%x %x %x\\n", word, __atomic_fetch_max(aligned, expected, 5),
                   __atomic_fetch_add(aligned, word, 5));
        }
        printf("%.8s\\n", "the end");
    }
    int own[40];
    int main(void) { exercise((char *)own); exercise(gpnpu_ocm_pointer(0)); }"""
    simulated, built = core("exec", build(device, source))
    assert len(simulated) == 90
    assert built == simulated


@needs_clang
@pytest.mark.parametrize(
    ("seed", "hardware"), [(1, ""), (4, LEAST_HARDWARE)], ids=["usual", "least"]
)
def test_random_transfers_flows_and_macs_compute_alike(device, core, seed, hardware):
    device("cc", PROGRAMS / "array_exercise.c", "-o", "main.elf")
    simulated, built = core("exec", "main.elf", seed, 40, *hardware.split())
    assert len(set(simulated)) > 30
    assert built == simulated


@needs_clang
def test_a_program_prints_once_and_gives_its_exit_status(device):
    source = 'int main(void) { printf("%u", GPNPU_CSR(cycle)); fputs("aside", stderr); return 7; }'
    done = device("exec", build(device, source), *SMALLEST, "--rtl", status=7)
    assert int(done.stdout) > 0
    assert done.stderr.count("aside") == 1


def test_a_package_runs_with_its_own_inputs(device, net, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = ChimeraJob(net, array_size=4, package_kernel=True, precision="fp32")
    job.compile()
    job.run_inference_harness()
    (package,) = tmp_path.glob("**/package")
    done = device("run", package, "--rtl", "--no-db", "-o", "out", "--json")
    assert "gives the same outputs" in done.stderr
    report = json.loads(done.stdout)
    assert sum(region["cycles"] for region in report["regions"]) == report["metrics"]["cycles"]
    expected = load_arrays(package, "output")
    assert expected
    np.testing.assert_equal(load_arrays(tmp_path / "out", "output"), expected)


def test_predicated_products_and_rows_that_stay_in_the_lrms(device, g):
    leaky = g.PRelu(g.Sub(g.input(7, 9), 0.1), g.array(9))
    model = g.model(leaky, g.Softmax(g.input(20, 37)))
    run = device.run(model, g.inputs, *SMALLEST, "--rtl")
    for ours, theirs in zip(run.outputs, run_onnxruntime(model, g.inputs), strict=True):
        assert_float_match(ours, theirs)


def test_a_waveform_has_every_cycle(device, g, save, tmp_path):
    save(g, g.Relu(g.input(1, 20)))
    report = device.json("run", "model.onnx", *SMALLEST, "--rtl", "--waveform", "core.vcd")
    text = (tmp_path / "core.vcd").read_text()
    assert "$scope module step_sequencer" in text
    assert len(re.findall(r"^#\d+$", text, re.MULTILINE)) == 2 * report["metrics"]["cycles"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--num-cores 2", "is one core"),
        ("--macs-per-pe 64", "macs_per_pe of at most 32"),
        ("--dram lpddr4-3200", "has no DRAM device"),
        ("--ext-bw 20", "has a channel in each direction"),
        ("--set ocm_latency=2", "ocm_latency is 2; the RTL takes 3 to 64"),
        ("--set branch_penalty=7", "branch_penalty below pipeline_stages"),
        ("--timing-only", "does not go with --timing-only"),
        ("--trace run.trace", "does not go with --trace"),
    ],
)
def test_what_the_rtl_lacks_is_refused_by_name(gpnpu, net, options, words):
    done = gpnpu("run", net, *SMALLEST, "--rtl", *options.split(), status=None)
    assert done.returncode
    assert words in done.stderr


@needs_clang
def test_a_launch_is_refused(device, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int *x) { x[get_global_id(0)] = 1; }")
    done = device("launch", "k.cl", "k", "zeros:16", "--global", 16, "--rtl", status=None)
    assert "the RTL has no launches" in done.stderr


def test_without_verilator_it_says_what_to_install(gpnpu, net):
    done = gpnpu("run", net, *SMALLEST, "--rtl", env={"PATH": "/nonexistent"}, status=None)
    assert done.returncode
    assert "apt-get install verilator" in done.stderr


def test_a_waveform_needs_the_rtl_and_replaces_no_model(gpnpu, net):
    assert "add --rtl" in gpnpu("run", net, "--waveform", "core.vcd", status=None).stderr
    before = net.read_bytes()
    assert gpnpu("run", net, *SMALLEST, "--rtl", "--waveform", net, status=None).returncode
    assert net.read_bytes() == before
