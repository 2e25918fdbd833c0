#!/usr/bin/env python3
"""Measures gpnpu beside qemu-riscv32 on the same C code, and exits with 1 if a target is missed.

Times are the median CPU times of whole processes. Rounds alternate between the two.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

SCRIPTS = Path(__file__).resolve().parent
QEMU = ["qemu-riscv32", "-cpu", "rv32,Zfh=true", "qemu.elf"]


@dataclass(frozen=True)
class Row:
    source: str  # in programs/
    arguments: str  # for gpnpu, where the source is built as gpnpu.elf
    least_speed: float  # as a multiple of QEMU's
    qemu_flags: str = ""  # that build the source as a stand-alone program


LAUNCH = "launch gpnpu.elf sum_items zeros:1 --global 4096 --no-db"
ROWS = [
    Row("matmul.c", "exec gpnpu.elf", least_speed=1 / 40),
    Row("mixing.cl", LAUNCH, least_speed=2, qemu_flags="-x c"),
    Row("logistic.cl", LAUNCH, least_speed=2, qemu_flags="-x c"),
]


def cpu_seconds(command: list[str], folder: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(gpnpu: str, row: Row, rounds: int) -> tuple[float, float]:
    """Gives gpnpu's seconds and QEMU's."""
    source = str(SCRIPTS / "programs" / row.source)
    with tempfile.TemporaryDirectory() as folder:
        cpu_seconds([gpnpu, "cc", source, "-o", "gpnpu.elf"], folder)
        cpu_seconds([gpnpu, "cc", *row.qemu_flags.split(), source, "-o", "qemu.elf"], folder)
        pairs = [
            (cpu_seconds([gpnpu, *row.arguments.split()], folder), cpu_seconds(QEMU, folder))
            for _ in range(rounds)
        ]
    return median(ours for ours, _ in pairs), median(theirs for _, theirs in pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = os.environ.get("GPNPU", SCRIPTS.parent / "build" / "gpnpu")
    parser.add_argument("--gpnpu", type=Path, default=default, help="the command to measure")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each row (default 5)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    print("| Program | gpnpu ms | QEMU ms | Speed | Target | Met |\n|---|---|---|---|---|---|")
    all_met = True
    for row in ROWS:
        ours, theirs = measure(str(options.gpnpu.resolve()), row, options.rounds)
        met = theirs / ours >= row.least_speed
        figures = f"{ours * 1e3:.0f} | {theirs * 1e3:.0f} | {theirs / ours:.3g}"
        print(f"| `{row.source}` | {figures} | {row.least_speed:g} | {'yes' if met else 'NO'} |")
        all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
