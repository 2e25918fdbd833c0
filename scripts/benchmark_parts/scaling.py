"""How CPU time and peak memory grow with ten times the work."""

from collections.abc import Callable
from dataclasses import dataclass

import onnx

from . import networks
from .bench import Bench, Cost, Trial
from .report import Figure, Report

ROUNDS = 3
TITLE = "Ten times the nodes, pixels, batch, points or stored runs: worst time, memory"
GROWTH = 10
MOST_TIME_GROWTH = 12
HEIGHT_BY_PIXELS = {448 * 448: 448, 1120 * 1792: 1120}


def nodes(bench: Bench, count: int) -> Trial:
    onnx.save(networks.residual_chain(count), bench.folder / f"chain{count}.onnx")
    return bench.trial(f"run chain{count}.onnx")


def pixels(bench: Bench, count: int) -> Trial:
    path = bench.folder / f"pixels{count}.onnx"
    bench.run(f"zoo resnet18 -o {path.name}")
    model = onnx.load(path)
    height, width = model.graph.input[0].type.tensor_type.shape.dim[2:]
    height.dim_value = HEIGHT_BY_PIXELS[count]
    width.dim_value = count // height.dim_value
    onnx.save(model, path)
    return bench.trial(f"run {path.name}")


def batch(bench: Bench, count: int) -> Trial:
    bench.run("zoo resnet18 -o resnet18.onnx")
    return bench.trial(f"run resnet18.onnx --batch-size {count}")


def into_empty_store(bench: Bench, arguments: str, store: str) -> Trial:
    def trial() -> Cost:
        (bench.folder / store).unlink(missing_ok=True)
        return bench.trial(f"{arguments} --db {store}")()

    return trial


def sweep(bench: Bench, count: int) -> Trial:
    grid = f"--ext-rd-bw 16:160:+16 --ext-latency 1ns:{count // 10}ns:+1ns"
    return into_empty_store(bench, f"sweep zoo:resnet18 {grid}", f"runs{count}.db")


def store_of(bench: Bench, count: int) -> str:
    """The store that a sweep leaves."""
    if not (bench.folder / f"runs{count}.db").exists():
        sweep(bench, count)()
    return f"runs{count}.db"


def report(bench: Bench, count: int) -> Trial:
    return bench.trial(f"report --db {store_of(bench, count)} --where 'fps > 0' --csv")


def merge(bench: Bench, count: int) -> Trial:
    return into_empty_store(bench, f"merge {store_of(bench, count)}", "merged.db")


@dataclass(frozen=True)
class Row:
    work: str
    count: int  # large enough that start-up is a small part of the time
    prepare: Callable[[Bench, int], Trial]


ROWS = [
    Row("Nodes of a full run", 1000, nodes),
    Row("Pixels of a full run", 448 * 448, pixels),
    Row("Batch of a full run", 4, batch),
    Row("Sweep points", 400, sweep),
    Row("Stored runs, reported", 400, report),
    Row("Stored runs, merged", 400, merge),
]


def measure(bench: Bench, report: Report) -> None:
    if not bench.wants(TITLE):
        return
    growths = []
    for row in ROWS:
        counts = row.count, row.count * GROWTH
        small, large = bench.alternate([row.prepare(bench, count) for count in counts])
        time, memory = large.cpu_seconds / small.cpu_seconds, large.megabytes / small.megabytes
        report.note(f"{row.work}, from {row.count:,}: time {time:.1f}x, memory {memory:.1f}x.")
        growths.append((time, memory))
    time, memory = map(max, zip(*growths, strict=True))
    report.add(TITLE, Figure(time, "x", MOST_TIME_GROWTH), Figure(memory, "x", GROWTH))
