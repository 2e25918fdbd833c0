#!/usr/bin/env python3
"""Gives random hardware more of one thing at a time, and lists the steps that made a model slower.

A model may have {size} in its name or options, as in zoo:bert-base:tokens={size}. It then gets a
random size, and a step to a smaller one too.

Every figure is simulated, so it is the same on any host. It exits with 1 if there is such a step.
"""

import argparse
import json
import os
import random
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

TOLERANCE = 1.01
SMALLER = "size"
SMALLER_TOLERANCE = 1.05
AXES = {
    "--num-cores": ["1", "2", "3", "4", "8"],
    "--ocm-size": ["256kB", "512kB", "1MB", "1536kB", "2MB", "4MB", "16MB"],
    "--lrm-size": ["1kB", "2kB", "4kB", "8kB"],
    "--ext-bw": ["1.6", "3.2", "6.4", "12.8", "25.6", "51.2", "128"],
    "--macs-per-pe": ["8", "16", "32"],
    "--batch-size": ["1", "2", "4"],
}
OTHERS = {"--array-size": ["8", "16", "32"], "--clock-freq-ghz": ["0.8", "1.2", "1.7"]}


@dataclass(frozen=True)
class Step:
    model: str
    point: dict[str, str]
    axis: str
    to: str
    slowdown: float

    @property
    def is_worse(self) -> bool:
        return self.slowdown > (SMALLER_TOLERANCE if self.axis == SMALLER else TOLERANCE)

    def __str__(self) -> str:
        words = " ".join(f"{option} {value}" for option, value in self.point.items())
        return f"{self.slowdown - 1:+.1%} with {self.axis} {self.to}: {self.model} {words}"


def cycles_per_sample(command: Path, model: str, point: dict[str, str]) -> float | None:
    """None if the model cannot have that batch."""
    words = [word for pair in point.items() if pair != ("--batch-size", "1") for word in pair]
    run = [str(command), "run", *model.split(), *words, "--timing-only", "--no-db", "--json"]
    done = subprocess.run(run, capture_output=True, text=True, check=False)
    if done.returncode and point["--batch-size"] != "1" and "batch" in done.stderr:
        return None
    if done.returncode:
        sys.exit(f"{' '.join(run)}: {done.stderr}")
    report = json.loads(done.stdout)
    return float(report["metrics"]["cycles"] / report["batch_size"])


def steps_from_a_point(command: Path, model: str, rng: random.Random) -> Iterator[Step]:
    point = {option: rng.choice(values) for option, values in (AXES | OTHERS).items()}
    point["--set"] = "ocm_latency=8"  # which would otherwise grow with the OCM
    for option in "--num-cores", "--batch-size":
        point[option] = rng.choice(["1", "1", point[option]])
    size = rng.randint(24, 160)
    model, smaller = (model.replace("{size}", str(n)) for n in (size, size * 15 // 16))
    base = cycles_per_sample(command, model, point)
    if base and smaller != model and (less := cycles_per_sample(command, smaller, point)):
        yield Step(model, point, SMALLER, smaller, less / base)
    for axis, values in AXES.items():
        larger = dict(pairwise(values)).get(point[axis])
        if base and larger and (more := cycles_per_sample(command, model, point | {axis: larger})):
            yield Step(model, point, axis, larger, more / base)


def steps(command: Path, models: Sequence[str], seeds: range) -> Iterator[Step]:
    for seed in seeds:
        yield from steps_from_a_point(command, models[seed % len(models)], random.Random(seed))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = os.environ.get("GPNPU", Path(__file__).resolve().parents[1] / "build" / "gpnpu")
    parser.add_argument("models", nargs="+", help="each a MODEL, with any options, in one word")
    parser.add_argument("--gpnpu", type=Path, default=default, help="the command to run")
    parser.add_argument("--points", type=int, default=100, help="the number of random designs")
    parser.add_argument("--seed", type=int, default=0, help="that of the first")
    asked = parser.parse_args()
    seeds = range(asked.seed, asked.seed + asked.points)
    taken = list(steps(asked.gpnpu.resolve(), asked.models, seeds))
    slower = sorted((s for s in taken if s.is_worse), key=lambda s: -s.slowdown)
    print(*slower, f"{len(slower)} of {len(taken)} steps were slower than is allowed", sep="\n")
    return 1 if slower else 0


if __name__ == "__main__":
    sys.exit(main())
