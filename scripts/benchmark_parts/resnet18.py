"""Ways to run ResNet-18, in R: one fp32 inference of it in ONNX Runtime."""

import math
from dataclasses import dataclass

from . import networks
from .bench import Bench
from .reference import inference_trial
from .table import Table

ROUNDS = 9


@dataclass(frozen=True)
class Row:
    arguments: str
    most_r: float
    most_mb: float = math.inf
    points: int = 1  # the time shown is for one

    @property
    def title(self) -> str:
        return f"`gpnpu {self.arguments}`" + (", a point" if self.points > 1 else "")

    @property
    def target(self) -> str:
        return f"{self.most_r:g} R" + (f", {self.most_mb} MB" if self.most_mb < math.inf else "")


PREPARATION = [
    "zoo resnet18 -o resnet18_int8.onnx",
    "compile resnet18_int8.onnx -o resnet18.elf",
    "run resnet18.elf --timing-only --trace resnet18.trace",
]
GRID = "--ocm-size 1:10:+1 --ext-rd-bw 16:160:+16 --ext-wr-bw 16:160:+16"
ROWS = [
    Row("run resnet18_int8.onnx", 3, most_mb=120),
    Row("run resnet18_int8.onnx --timing-only", 1),
    Row("run resnet18.elf --timing-only", 0.3),
    Row("replay resnet18.trace", 0.15),
    Row(f"sweep resnet18_int8.onnx {GRID} --rerun", 0.1, points=1000),
    Row("run resnet18.elf --timing-only --dram lpddr5-6400", 1.5),
]


def drawing_libraries(bench: Bench) -> list[str]:
    """Those that a simulation loads, by the dynamic linker's log. There must be none."""
    log = bench.execute([bench.gpnpu, "run", "resnet18.elf"], LD_DEBUG="files").stderr
    return [name for name in ("cairo", "SDL2") if f"file=lib{name}" in log]


def measure(bench: Bench) -> Table:
    table = Table("Command", "CPU ms", "R", "Peak MB", "Target", "Met")
    rows = [row for row in ROWS if bench.wants(row.title)]
    if not rows:
        return table
    for arguments in PREPARATION:
        bench.run(arguments)
    trials = [bench.trial(row.arguments) for row in rows]
    reference, *costs = bench.alternate([inference_trial(networks.resnet18()), *trials])
    for row, cost in zip(rows, costs, strict=True):
        seconds = cost.cpu_seconds / row.points
        r = seconds / reference.cpu_seconds
        figures = f"{seconds * 1e3:.1f}", f"{r:.3f}", f"{cost.megabytes:.0f}"
        met = r <= row.most_r and cost.megabytes <= row.most_mb
        table.add(row.title, *figures, row.target, met=met)
    table.note(f"R is {reference.cpu_seconds * 1e3:.1f} ms.")
    loaded = drawing_libraries(bench)
    table.note(f"Drawing libraries loaded: {', '.join(loaded) or 'none'}.", met=not loaded)
    return table
