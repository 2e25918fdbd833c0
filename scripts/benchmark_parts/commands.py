"""Rows that are one command each, with a target in R: one fp32 ResNet-18 in ONNX Runtime."""

import math
from dataclasses import dataclass

from .bench import Bench
from .reference import in_r
from .report import Figure, Report


@dataclass(frozen=True)
class Row:
    work: str
    arguments: str
    most_r: float
    most_mb: float = math.inf
    points: int = 1  # the time shown is for one
    needs: tuple[str, ...] = ()  # the commands that make its files


def measure_rows(bench: Bench, report: Report, rows: list[Row]) -> None:
    rows = [row for row in rows if bench.wants(row.work)]
    if not rows:
        return
    for arguments in dict.fromkeys(need for row in rows for need in row.needs):
        bench.run(arguments)
    costs = in_r(bench, [bench.trial(row.arguments) for row in rows])
    for row, (r, cost) in zip(rows, costs, strict=True):
        memory = [Figure(cost.megabytes, "MB", row.most_mb)] if row.most_mb < math.inf else []
        report.add(row.work, Figure(r / row.points, "R", row.most_r), *memory)
