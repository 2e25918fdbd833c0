"""The wall time of a full run on one host thread, over that on two."""

import json

from .bench import Bench
from .table import Table

ROUNDS = 9
MODEL = "zoo:resnet50"
LEAST_SPEEDUP = 1.3


def results(bench: Bench, threads: int) -> object:
    folder = bench.folder / f"outputs{threads}"
    report = json.loads(bench.run(f"run model.elf --threads {threads} --json -o {folder.name}"))
    outputs = {path.name: path.read_bytes() for path in folder.iterdir()}
    return report["metrics"], report["regions"], outputs


def measure(bench: Bench) -> Table:
    table = Table("Model", "1 thread, ms", "2 threads, ms", "Speed-up", "Target", "Met")
    if not bench.wants(MODEL):
        return table
    bench.run(f"compile {MODEL} -o model.elf")
    trials = [bench.trial(f"run model.elf --threads {n}") for n in (1, 2)]
    costs = bench.alternate(trials, pinned=False)
    speedup = costs[0].wall_seconds / costs[1].wall_seconds
    times = (f"{cost.wall_seconds * 1e3:.1f}" for cost in costs)
    target = f"at least {LEAST_SPEEDUP}"
    table.add(MODEL, *times, f"{speedup:.2f}", target, met=speedup >= LEAST_SPEEDUP)
    same = results(bench, 1) == results(bench, 2)
    table.note(f"Outputs and cycles {'are equal' if same else 'DIFFER'}.", met=same)
    return table
