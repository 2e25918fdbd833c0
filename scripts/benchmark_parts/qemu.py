"""Our speed over that of qemu-riscv32, which times nothing, on the same C code."""

from dataclasses import dataclass
from functools import partial

from .bench import PROGRAMS, Bench
from .report import Figure, Report

ROUNDS = 3
QEMU = ["qemu-riscv32", "-cpu", "rv32,Zfh=true", "qemu.elf"]


@dataclass(frozen=True)
class Row:
    work: str
    source: str  # in programs/
    arguments: str  # for gpnpu, where the source is built as gpnpu.elf
    least_speed: float
    qemu_flags: str = ""  # that build the source as a stand-alone program


LAUNCH = "launch gpnpu.elf sum_items zeros:1 --global 4096 --no-db"
ROWS = [
    Row("Control core, speed over QEMU's", "matmul.c", "exec gpnpu.elf", 1 / 6),
    Row("An integer kernel's, likewise", "mixing.cl", LAUNCH, 2, "-x c"),
    Row("A float kernel's, likewise", "logistic.cl", LAUNCH, 2, "-x c"),
]


def measure(bench: Bench, report: Report) -> None:
    bench.link(*PROGRAMS.iterdir())
    for row in ROWS:
        if bench.wants(row.work):
            bench.run(f"cc {row.source} -o gpnpu.elf")
            bench.run(f"cc {row.qemu_flags} {row.source} -o qemu.elf")
            ours, theirs = bench.alternate([bench.trial(row.arguments), partial(bench.cost, QEMU)])
            speed = theirs.cpu_seconds / ours.cpu_seconds
            report.add(row.work, Figure(speed, "x", least=row.least_speed))
