#!/usr/bin/env python3
"""Compares `sweep --minimize` and `--maximize` with the whole grid, on seeded questions.

Each grid is simulated once, and kept in the folder. Each search starts with an empty store.
"""

import argparse
import json
import random
import resource
import sqlite3
import subprocess
import sys
from pathlib import Path

WORKLOAD = [
    {"model": "zoo:tiny-vww", "rate": 900, "deadline_ms": 0.8},
    {"model": "zoo:tiny-kws", "rate": 1500},
    {"model": "zoo:tiny-ad", "rate": 300},
]
GRIDS = {
    "replays": "zoo:tiny-vww --array-size 4:32:x2 --macs-per-pe 4:32:x2 --ocm-size 64kB:2MB:x2"
    " --clock-freq-ghz 0.4:1.8:+0.2 --ext-bw 0.5:16:x2",
    "plans": "zoo:tiny-resnet8 --array-size 4:16:x2 --macs-per-pe 4:32:x2 --ocm-size 32kB:512kB:x2"
    " --lrm-size 1:4:x2 --num-cores 1,2,4 --clock-freq-ghz 0.5:2:+0.5 --ext-bw 1,8",
    "workload": "workload.json --array-size 4:16:x2 --macs-per-pe 8:32:x2 --ocm-size 64kB:1MB:x2"
    " --process-node 7,16 --clock-freq-ghz 0.3:1.2:+0.1 --ext-bw 0.5:8:x2",
}
# A goal, and the figures that are limited. A minus marks those of which less is better.
QUESTIONS = [
    ("-system_area_mm2", ["fps"]),
    ("-power_mw", ["fps"]),
    ("fps", ["-system_area_mm2"]),
    ("-system_area_mm2", ["-latency_ms", "-power_mw"]),
    ("-energy_mj", ["fps"]),
    ("fps", ["-power_mw"]),
    ("fps_per_watt", ["fps", "-area_mm2"]),
    ("-latency_ms", ["-area_mm2", "-energy_mj"]),
    ("-area_mm2", ["fps", "-energy_mj"]),
    ("-energy_mj", []),
]
OF_WORKLOADS = [
    ("-system_area_mm2", ["-power_mw"]),
    ("-power_mw", ["-system_area_mm2"]),
    ("-system_area_mm2", ["-load"]),
    ("-load", ["-power_mw", "-area_mm2"]),
    ("-power_mw", []),
]


def sweep(
    command: str, folder: Path, *words: str
) -> tuple[subprocess.CompletedProcess[str], float]:
    """Gives the CPU time too."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [command, "sweep", *words], cwd=folder, capture_output=True, text=True, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def ask(store: sqlite3.Connection, rng: random.Random, number: int) -> tuple[str, str]:
    """The limits are a little short of a random point's figures, so that some point meets them."""
    rows = store.execute(
        "SELECT * FROM runs WHERE NOT beyond_voltage_curve"
        " AND coalesce(missed_deadlines, 0) = 0 ORDER BY name"
    ).fetchall()
    row = rng.choice(rows)
    kinds = OF_WORKLOADS if row["load"] else QUESTIONS
    goal, limited = kinds[number % len(kinds)]
    limits = ["missed_deadlines = 0"] if row["load"] else []
    for figure in limited:
        name, room = figure.lstrip("-"), rng.uniform(1.001, 1.2)
        is_ceiling = figure.startswith("-")
        limits.append(
            f"{name} <= {row[name] * room:.6g}"
            if is_ceiling
            else f"{name} >= {row[name] / room:.6g}"
        )
    return goal, " AND ".join(limits) or "1"


def check(command: str, folder: Path, name: str, seed: int, count: int) -> bool:
    words, seconds = GRIDS[name].split(), folder / f"{name}.seconds"
    if not seconds.exists():
        (folder / f"{name}.db").unlink(missing_ok=True)
        seconds.write_text(str(sweep(command, folder, *words, "-j1", "--db", f"{name}.db")[1]))
    grid_seconds = float(seconds.read_text())
    store = sqlite3.connect(folder / f"{name}.db")
    store.row_factory = sqlite3.Row
    rng, gaps, shares = random.Random(seed), [], []
    for number in range(count):
        goal, where = ask(store, rng, number)
        figure, extreme = goal.lstrip("-"), "min" if goal.startswith("-") else "max"
        best = store.execute(
            f"SELECT {extreme}({figure}) FROM runs WHERE NOT beyond_voltage_curve AND {where}"
        ).fetchone()[0]
        (folder / "search.db").unlink(missing_ok=True)
        question = [f"--{extreme}imize", figure, "--where", where]
        done, spent = sweep(command, folder, *words, *question, "--db", "search.db", "--json")
        found = json.loads(done.stdout)
        gaps.append(abs(found[0]["metrics"][figure] / best - 1) if found else float("inf"))
        shares.append(spent / grid_seconds)
        tried = done.stderr.partition("tried ")[2].partition(" ")[0]
        print(
            f"  {gaps[-1]:6.2%} off, {shares[-1]:5.1%} of the time, {tried:>4} points:", *question
        )
    points = store.execute("SELECT count(*) FROM runs").fetchone()[0]
    print(
        f"{name}: {points} points in {grid_seconds:.1f} s. {sum(gap <= 0.01 for gap in gaps)} of"
        f" {count} within 1%, the worst {max(gaps):.2%} off. Time {sum(shares) / count:.1%} on"
        f" average, {max(shares):.1%} at most"
    )
    return max(gaps) <= 0.01 and max(shares) <= 0.1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--command", default="gpnpu")
    parser.add_argument("--grids", nargs="+", choices=list(GRIDS), default=list(GRIDS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--questions", type=int, default=20)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    (given.folder / "workload.json").write_text(json.dumps({"workload": WORKLOAD}))
    passed = [
        check(given.command, given.folder, name, given.seed, given.questions)
        for name in given.grids
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
