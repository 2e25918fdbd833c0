"""Users' OpenCL C kernels."""

from .bench import PROGRAMS, Bench
from .commands import Row, measure_rows
from .report import Report

ROUNDS = 5
MATRICES = "random:512x512 random:512x512 zeros:512x512 512"
ROWS = [
    Row(
        "Tiled 512x512 OpenCL matrix product",
        f"launch tiled.elf product {MATRICES} --global 512,512 --local 16,16",
        7,
        needs=("cc tiled.cl -o tiled.elf",),
    ),
    Row(
        "First launch of an object file",
        "launch twice.o twice random:64 --global 64",
        1,
        needs=("cc -c twice.cl -o twice.o",),
    ),
]


def measure(bench: Bench, report: Report) -> None:
    bench.link(*PROGRAMS.iterdir())
    measure_rows(bench, report, ROWS)
