"""The wall time of a full run on one host thread, over that on two."""

import json

from .bench import Bench
from .report import Figure, Report

ROUNDS = 9
TITLE = "ResNet-50, speed on two threads over one"
LEAST_SPEEDUP = 1.6


def results(bench: Bench, threads: int) -> object:
    folder = bench.folder / f"outputs{threads}"
    report = json.loads(bench.run(f"run model.elf --threads {threads} --json -o {folder.name}"))
    outputs = {path.name: path.read_bytes() for path in folder.iterdir()}
    return report["metrics"], report["regions"], outputs


def measure(bench: Bench, report: Report) -> None:
    if not bench.wants(TITLE):
        return
    bench.run("compile zoo:resnet50 -o model.elf")
    trials = [bench.trial(f"run model.elf --threads {n}") for n in (1, 2)]
    one, two = bench.alternate(trials, pinned=False)
    report.add(TITLE, Figure(one.wall_seconds / two.wall_seconds, "x", least=LEAST_SPEEDUP))
    if results(bench, 1) != results(bench, 2):
        report.note("Two threads give other outputs or cycles than one.", met=False)
