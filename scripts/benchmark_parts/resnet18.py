"""Ways to run ResNet-18 in int8."""

from .bench import Bench
from .commands import Row, measure_rows
from .reference import unit_trial
from .report import Report

ROUNDS = 9
ONNX = ("zoo resnet18 -o resnet18.onnx",)
ELF = (*ONNX, "compile resnet18.onnx -o resnet18.elf")
TRACE = (*ELF, "run resnet18.elf --timing-only --trace resnet18.trace")
GRID = "--ocm-size 1:10:+1 --ext-rd-bw 16:160:+16 --ext-wr-bw 16:160:+16"
FULL = Row("ResNet-18, full, from ONNX", "run resnet18.onnx", 1.15, most_mb=45, needs=ONNX)
TIMED = "run resnet18.elf --timing-only"
ROWS = [
    FULL,
    Row("Timing-only", "run resnet18.onnx --timing-only", 0.25, needs=ONNX),
    Row("Timing-only, from ELF", TIMED, 0.3, needs=ELF),
    Row("The same on LPDDR5", f"{TIMED} --dram lpddr5-6400", 1.5, needs=ELF),
    Row("Its trace's replay", "replay resnet18.trace", 0.08, needs=TRACE),
    Row(
        "One of 1,000 sweep points",
        f"sweep resnet18.onnx {GRID} --rerun",
        0.01,
        points=1000,
        needs=ONNX,
    ),
]


def drawing_libraries(bench: Bench) -> list[str]:
    """Those that a simulation loads, by the dynamic linker's log. There must be none."""
    log = bench.execute([bench.gpnpu, "run", "resnet18.onnx"], LD_DEBUG="files").stderr
    return [name for name in ("cairo", "SDL2") if f"file=lib{name}" in log]


def measure(bench: Bench, report: Report) -> None:
    measure_rows(bench, report, ROWS)
    if bench.wants(FULL.work):
        (unit,) = bench.alternate([unit_trial()])
        report.note(f"R is {unit.cpu_seconds * 1e3:.1f} ms.")
        if loaded := drawing_libraries(bench):
            report.note(f"A run loads {' and '.join(loaded)}.", met=False)
