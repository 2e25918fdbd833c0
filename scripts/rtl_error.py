#!/usr/bin/env python3
"""Prints the timing model's error against the RTL, and exits with 1 if any run is out of bounds.

The model was tuned on random graphs of seeds below 2,000, and never on later ones.
"""

import argparse
import itertools
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "e2e"))

from agreement import compare, compare_random, keep_builds, transformer_steps  # noqa: E402
from support import SHARED, Gpnpu, load_arrays  # noqa: E402

Trials = Iterator[tuple[str, Any]]

QC_N = ("--product", "QC-N")
GRAPHS, MOST_GRAPH_CYCLES, MOST_MODEL_CYCLES = 100, 100_000, 2_000_000


def random_graphs(gpnpu: Any, first: int) -> Trials:
    results = (
        (f"seed {seed}", result)
        for seed in itertools.count(first)
        if (result := compare_random(gpnpu, seed, most_cycles=MOST_GRAPH_CYCLES))
    )
    return itertools.islice(results, GRAPHS)


def shared_models(gpnpu: Any) -> Trials:
    models = sorted(SHARED.glob("models/*/model.onnx"))
    if not models:
        sys.exit(f"no test models in {SHARED}; set GPNPU_SHARED to their folder")
    for model in models:
        inputs = load_arrays(model.parent, "input")
        if result := compare(gpnpu, model, inputs, *QC_N, most_cycles=MOST_MODEL_CYCLES):
            yield model.parent.name, result


def transformers(gpnpu: Any) -> Trials:
    for precision in ("w4a16", "w4a8"):
        for name, step in transformer_steps(gpnpu.folder, precision).items():
            yield f"{precision} {name}", compare(gpnpu, *step, *QC_N)


def resnet(gpnpu: Any) -> Trials:
    yield "resnet18", compare(gpnpu, "zoo:resnet18", (), *QC_N)


def sets_of(gpnpu: Any) -> dict[str, tuple[str, Trials]]:
    return {
        "tuning": ("Random graphs that it was tuned on", random_graphs(gpnpu, 0)),
        "held-out": ("Other random graphs", random_graphs(gpnpu, 2000)),
        "transformer": ("A tiny transformer with 4-bit weights", transformers(gpnpu)),
        "shared": ("Trained models of under 2M cycles", shared_models(gpnpu)),
        "resnet": ("ResNet-18", resnet(gpnpu)),
    }


def spread(errors: list[float]) -> str:
    sizes = [abs(error) for error in errors]
    return f"{len(sizes)} | {statistics.mean(sizes):.2%} | {max(sizes):.2%}"


def print_row(title: str, trials: Trials) -> bool:
    results = []
    for name, result in trials:
        results.append(result)
        print(
            f"{name}: {result.cycles:,} cycles, {result.error:+.2%}, worst region "
            f"{result.worst_region:+.2%}{'' if result.holds else ', OUT OF BOUNDS'}",
            file=sys.stderr,
        )
    runs = spread([result.error for result in results])
    regions = spread([error for result in results for _, error in result.regions])
    same = sum(result.same_outputs for result in results)
    print(f"| {title} | {runs} | {regions} | {same} |", flush=True)
    return all(result.holds for result in results)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        default = os.environ.get("GPNPU", ROOT / "build" / "gpnpu")
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("--gpnpu", type=Path, default=default, help="the command to run")
        names = list(sets_of(None))
        parser.add_argument("--sets", nargs="+", choices=names, default=names, help="the rows")
        options = parser.parse_args()
        gpnpu = keep_builds(Gpnpu(options.gpnpu.resolve(), Path(folder)))
        gpnpu.timeout = None
        sets = sets_of(gpnpu)
        print("| Work | Runs | Mean | Worst | Regions | Mean | Worst | Same outputs |")
        print("|---|--:|--:|--:|--:|--:|--:|--:|")
        held = [print_row(*sets[name]) for name in options.sets]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
