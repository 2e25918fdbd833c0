"""cc, as, ld, objdump and exec."""

import itertools
import random
import re
import shutil
import struct
import subprocess

import pytest

from device import PROGRAMS, build, needs_clang
from support import ROOT

pytestmark = needs_clang
STOCK = ["clang", "--target=riscv32", "-march=rv32imaf_zfh_zbb", "-mabi=ilp32f", "-mno-relax"]
STOCK += ["-O2", "-nostdlib", "-fuse-ld=lld"]
FREESTANDING = """
static long call(long number, long a, const void *b, long c) {
    register long a0 __asm__("a0") = a, a1 __asm__("a1") = (long)b, a2 __asm__("a2") = c;
    register long a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
    return a0;
}
char text[] = "out err", zeros[5000];
void _start(void) {
    long written = call(64, 1, text, 3) + call(64, 2, text + 4, 3);
    call(93, 10 * written - call(64, 77, text, 1) + zeros[4999], 0, 0);
}
"""


def text_section(path):
    data = path.read_bytes()
    start, count = struct.unpack_from("<I", data, 32)[0], struct.unpack_from("<H", data, 48)[0]
    headers = [struct.unpack_from("<10I", data, start + 40 * index) for index in range(count)]
    return b"".join(data[h[4] : h[4] + h[5]] for h in headers if h[2] & 4)


def assert_reassembles(gpnpu, name):
    gpnpu("objdump", name, "-o", "again.s")
    gpnpu("as", "again.s")
    code = text_section(gpnpu.folder / name)
    assert code
    assert text_section(gpnpu.folder / "again.o") == code
    return (gpnpu.folder / "again.s").read_text()


def test_the_library_computes_and_prints_as_the_host_does(device, tmp_path):
    source = PROGRAMS / "arithmetic.c"
    subprocess.run(["cc", "-w", "-ffp-contract=off", source, "-o", tmp_path / "host"], check=True)
    expected = subprocess.run(tmp_path / "host", capture_output=True, text=True, check=True).stdout
    device("cc", source, "-w")
    assert device("exec", "a.out", "--check").stdout.splitlines() == expected.splitlines()


def test_intrinsics_do_what_the_manual_says(device):
    assert not device("cc", PROGRAMS / "intrinsics.c", "-Wall").stderr
    hardware = ("--product", "QC-N", "--ocm-size", 2)
    assert device("exec", "a.out", "--check", *hardware).stdout == "8 16 4096 2097152 0/1\n"
    regions = device.json("run", "a.out", *hardware)["regions"]
    assert [region["name"] for region in regions] == ["default", "lanes", "flows"]


@pytest.mark.parametrize("simulator", ["gpnpu", "qemu-riscv32"])
def test_a_program_from_stock_tools_runs(device, tmp_path, simulator):
    if simulator != "gpnpu" and not shutil.which(simulator):
        pytest.skip(f"needs {simulator}")
    (tmp_path / "bare.c").write_text(FREESTANDING)
    subprocess.run([*STOCK, "bare.c"], cwd=tmp_path, check=True)
    start = [device.command, "exec"] if simulator == "gpnpu" else [simulator]
    done = subprocess.run([*start, "a.out"], cwd=tmp_path, capture_output=True, check=False)
    assert (done.stdout, done.stderr, done.returncode) == (b"out", b"err", 69)


def test_exec_passes_arguments_and_stores_only_on_request(device, tmp_path):
    elf = build(device, 'int main(int n, char **v) { printf("%s", v[n - 1]); return n + !v[n]; }')
    assert device("exec", elf, "--", "a", "--b c", status=4).stdout == "--b c"
    assert not list(tmp_path.glob("*.db"))
    done = device("exec", elf, "--db", "runs.db", "--tag", "t", "--report", status=2)
    cycles = device.json("report", "--db", "runs.db")["metrics"]["cycles"]
    assert done.stdout == elf
    assert f"{cycles:,} cycles" in done.stderr


def test_every_instruction_reassembles(device, tmp_path):
    """The RTL's decoder says which bits are operands."""
    rng = random.Random(5)
    definitions = ROOT / "isa/insns.def"
    mnemonics = re.findall(r'^NPU_INSN\(\w+, +"(.+?)"', definitions.read_text(), re.M)
    decoder = subprocess.check_output(["awk", "-f", ROOT / "rtl/isa.awk", definitions], text=True)
    table = re.findall(r"32'b([01?]{32}):.* ON_(\w+)", decoder)
    words = []
    for bits, place in table * 24:
        if place == "LANES" or (place == "BOTH" and rng.random() < 0.5):
            predicate = rng.choice([0, rng.randrange(1 << 5) << 7 | rng.randrange(2) << 20])
            words.append(0x0B | predicate | rng.choice([0, rng.randrange(8)]) << 12)
        words.append(int("".join(rng.choice("01") if bit == "?" else bit for bit in bits), 2))
    (tmp_path / "words.s").write_text("".join(f".word {word}\n" for word in words) + ".byte 1\n")
    device("as", "words.s")
    printed = set(re.findall(r"^ +(?:@\S+ )?(\S+)", assert_reassembles(device, "words.o"), re.M))
    assert len(table) == len(mnemonics) > 150
    assert set(mnemonics) <= printed


def test_executables_and_models_reassemble(device):
    listing = assert_reassembles(device, build(device, 'int main(void) {\nprintf("%f", 1.5); }'))
    assert "<main>" in listing
    assert "main.c:2" in listing
    device("compile", "zoo:resnet18", "-o", "model.elf")
    assert_reassembles(device, "model.elf")


def test_assembly_has_labels_macros_and_relocations(device, tmp_path):
    (tmp_path / "sum.S").write_text("""
        .macro total result, source /* a comment; with @all in it */
        @all reduce.add \\result, \\source, SPAN + 1  # and another
        .endm
        .globl sum
    sum: @all lane.id t0; @t0 lui t1, %hi(far); @t0 addi t1, t1, %lo(far)
        total t2, t0
        lane.read a0, zero, t2
        li t0, 1; lane.read t0, t0, 6
    1:  lw t0, (t0)
        add a0, a0, t0
        ret
        .data
    text: .ascii "; mac a0 # @all"
    """)
    (tmp_path / "main.c").write_text("int far = 40, sum(void); int main(void) { return sum(); }")
    device("as", "sum.S", "-DSPAN=1")
    device("cc", "-c", "main.c", "-MMD")
    device("ld", "main.o", "sum.o", "-o", "both.elf")
    device("exec", "both.elf", status=46)
    assert "R_RISCV_HI20 far" in device("objdump", "sum.o").stdout
    assert (tmp_path / "main.d").read_text() == "main.o: main.c\n"
    assert "far = 40" in device("cc", "-E", "main.c").stdout
    assert "sum" in device("cc", "-S", "main.c", "-o", "-").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("@all beq a0, a1, 8", "PEs have no instruction 'beq'"),
        ("@all la a0, x", "PEs have no instruction 'la'"),
        ("fexp.s f0, f1", "put @all before it"),
        ("@all fexp.s a0, f1", "expected 'fexp.s fd, fs1'"),
        ("mac a0, a1", "expected 'mac rs1, rs2, rs3, rs4'"),
        ("wait.flow 256", "from 0 to 255"),
        ("@all add $a0, a0, a0", "use lane.read"),
        ("@zero add a0, a0, a0", "expected @all"),
        ("@t0 li t0, 5000", "two instructions"),
        ("fence 1, 2, 3, 4, 5, 6", "expected 'fence"),
        ("frobnicate", "unrecognized instruction"),
    ],
)
def test_a_mistake_in_assembly_names_its_line(device, tmp_path, line, message):
    (tmp_path / "bad.s").write_text(f"nop\n@all li t0, 1\n{line}\n")
    errors = device("as", "bad.s", status=2).stderr
    assert "bad.s:3" in errors
    assert message in errors


@pytest.mark.parametrize(
    "text",
    [
        "@all add t0, /* first */ t1, /* ; second */ t2\nadd /* @all */ a0, a0, a0\n",
        "\ufeff@all add t0, t1, t2\r\nadd a0, a0, a0\r\n",
        "@all add t0, t1, t2 # a comment\radd a0, a0, a0\r",
    ],
    ids=["inner comments", "Windows", "carriage returns"],
)
def test_assembly_may_be_spelled_in_other_ways(device, tmp_path, text):
    (tmp_path / "plain.s").write_text("@all add t0, t1, t2\nadd a0, a0, a0\n")
    (tmp_path / "other.s").write_bytes(text.encode())
    device("as", "plain.s")
    device("as", "other.s")
    assert text_section(tmp_path / "other.o") == text_section(tmp_path / "plain.o")


@pytest.mark.parametrize(
    "options",
    ["-gdwarf-2", "-gdwarf-5", "-g -Wl,--compress-debug-sections=zlib", "-Wl,-Ttext=0x80000"],
)
def test_source_lines_are_those_that_llvm_reads(device, options):
    source = """static int unused(void) { return puts("dropped"); }
        __attribute__((section(".data.unused"), used)) static int (*keep)(void) = unused;
        int main(int count, char **words) {
            for (int i = 0; i < count; i++)
                puts(words[i]);
        }"""
    elf = build(device, source, "-ffunction-sections", *options.split())
    lines = re.findall(r"# main\.c:(\d+)", device("objdump", elf).stdout)
    table = subprocess.check_output(
        ["llvm-dwarfdump", "--debug-line", device.folder / elf], text=True
    )
    rows = re.findall(r"^0x(\w{16}) +(\d+) .*$(?<!end_sequence)", table, re.M)
    at = {int(address, 16): line for address, line in rows if int(address, 16) >= 0x10000}
    expected = [line for line, _ in itertools.groupby(at[each] for each in sorted(at))]
    assert lines == [line for line in expected if line != "0"]
    assert {"4", "5"} <= set(lines)


@pytest.mark.parametrize(
    "options", ["", "-g0", "-gdwarf-5", "-gdwarf", "-g0 -g", "-gdwarf-5 -g0 -g"]
)
@pytest.mark.parametrize(
    "text",
    [
        "@all fexp.s ft1, ft2",
        'wait.array\n.section .text.other, "ax"\nnop',
        ".macro twice\nwait.array\nwait.array\n.endm\ntwice",
    ],
    ids=["alone", "a section", "a macro"],
)
def test_code_may_be_only_custom_instructions(device, tmp_path, text, options):
    (tmp_path / "only.s").write_text(text + "\n")
    device("as", "only.s", *options.split())
    assert re.search(r"fexp\.s +ft1, ft2|wait\.array", device("objdump", "only.o").stdout)


@pytest.mark.parametrize("name", ["lines.s", "lines.S"])
@pytest.mark.parametrize("fault", ["@all lw t0, 2(zero)", "fill zero, zero, zero"])
def test_a_custom_instruction_faults_at_its_own_line(device, tmp_path, name, fault):
    (tmp_path / "empty.h").write_text("\n\n\n")
    start = '#include "empty.h"\n/* two\nlines */ .globl main\nmain: nop\n'
    (tmp_path / name).write_text(start + "\n" * 20 + f"wait.array\n{fault}\nret\n")
    device("cc", name, "-o", "lines.elf")
    assert f"{name}:26" in device("exec", "lines.elf", status=3).stderr


def test_utf16_assembly_is_named(device, tmp_path):
    (tmp_path / "wide.s").write_text("nop\n", "utf-16")
    assert "save it as UTF-8" in device("as", "wide.s", status=2).stderr


def test_diagnostics_pass_through_and_a_failure_keeps_the_old_output(device, tmp_path):
    (tmp_path / "a.out").write_text("old")
    (tmp_path / "bad.c").write_text("int main(void) {\nreturn missing; }")
    assert "bad.c:2:8: error: use of undeclared" in device("cc", "bad.c", status=2).stderr
    (tmp_path / "bad.c").write_text("int missing(void); int main(void) { return missing(); }")
    assert "undefined symbol: missing" in device("cc", "bad.c", status=2).stderr
    assert "would replace an input" in device("cc", "-c", "bad.c", "-o", "bad.c", status=2).stderr
    assert "absent.c" in device("cc", "absent.c", status=2).stderr
    assert (tmp_path / "a.out").read_text() == "old"


@pytest.mark.parametrize("name", ["a b;$(touch made)`touch made`'\".c", "-DX.c", "@main.c", "é.c"])
def test_any_file_name_reaches_clang_unchanged(device, tmp_path, name):
    (tmp_path / name).write_text("int main(void) { return 5; }")
    (tmp_path / "main.c").write_text("-not-an-option")
    (tmp_path / "scratch").mkdir()
    device("cc", "--", name, env={"TMPDIR": str(tmp_path / "scratch")})
    device("exec", "a.out", status=5)
    assert not (tmp_path / "made").exists()
    assert not list((tmp_path / "scratch").iterdir())


def test_only_building_needs_clang(device):
    elf = build(device, "int main(void) { return 0; }")
    bare = {"PATH": "/nonexistent", "GPNPU_CLANG": ""}
    assert "apt-get install clang lld" in device("cc", "main.c", env=bare, status=4).stderr
    device("exec", elf, env=bare)
    device("objdump", elf, env=bare)


def test_a_foreign_or_unrunnable_file_is_named(device, tmp_path):
    build(device, "int kernel(void) { return 0; }")
    device("cc", "-c", "main.c")
    (tmp_path / "bare.c").write_text(FREESTANDING)
    subprocess.run([*STOCK, "-march=rv32imafc", "bare.c"], cwd=tmp_path, check=True)
    (tmp_path / "cut.elf").write_bytes((tmp_path / "main.elf").read_bytes()[:200])
    expected = {
        "main.elf": "no function 'main'",
        "main.o": "link it",
        "a.out": "compressed instructions",
        "cut.elf": "truncated",
        "/bin/sh": "expected 32-bit little-endian RISC-V",
    }
    for name, message in expected.items():
        errors = device("exec", name, status=2).stderr
        assert name in errors
        assert message in errors


def test_no_damaged_executable_crashes_the_host(device, tmp_path):
    elf = build(device, 'int main(void) { gpnpu_region("r"); return puts("text") < 0; }')
    original, rng = (tmp_path / elf).read_bytes(), random.Random(1)
    for _ in range(100):
        data = bytearray(original)
        for _ in range(rng.choice([1, 4, 30])):
            data[rng.randrange(len(data))] = rng.choice([0, 255, rng.randrange(256)])
        (tmp_path / "bad.elf").write_bytes(data)
        limit = ("--region-max-cycles", 100000, "--check", "--product", "QC-N")
        assert device("exec", "bad.elf", *limit, status=None).returncode >= 0
        assert device("objdump", "bad.elf", status=None).returncode in (0, 2)


def test_a_link_builds_only_what_it_uses_of_the_library(gpnpu, tmp_path):
    def built():
        return {path.name for path in tmp_path.glob("cache/gpnpu/*/lib/*.o")}

    (tmp_path / "twice.cl").write_text("kernel void f(global int *x) { x[get_global_id(0)] *= 2; }")
    launch = "f", "random:64", "--global", 64
    bare = gpnpu.json("launch", "twice.cl", *launch)
    assert not built()
    gpnpu("cc", "twice.cl", "-o", "twice.elf")
    assert built() == {"start.s.o"}
    assert gpnpu.json("launch", "twice.elf", *launch)["metrics"] == bare["metrics"]
    source = "#include <string.h>\nint main(int count, char **words) { return strlen(words[1]); }"
    (tmp_path / "length.c").write_text(source)
    gpnpu("cc", "length.c")
    assert built() == {"start.s.o", "string.c.o"}
    gpnpu("exec", "a.out", "hello", status=5)
