#!/usr/bin/env python3
"""Measures whole gpnpu processes against their targets, and exits with 1 if one is missed.

Each figure is a ratio of medians. Rounds alternate between its two sides, so that both meet the
same load.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmark_parts import calibration, generation, inference, resnet18, scalesim, scaling, threads
from benchmark_parts.bench import ROOT, Bench

PARTS = {
    "resnet18": resnet18,
    "inference": inference,
    "generation": generation,
    "calibration": calibration,
    "threads": threads,
    "scaling": scaling,
    "scalesim": scalesim,
}
DEFAULT_PARTS = [name for name in PARTS if name != "scalesim"]


def parse_options() -> argparse.Namespace:
    summaries = (f"  {name:11} {str(part.__doc__).splitlines()[0]}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(["parts:", *summaries]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", default=DEFAULT_PARTS, metavar="PART", help="default: all but scalesim")
    default = os.environ.get("GPNPU", ROOT / "build" / "gpnpu")
    add("--gpnpu", type=Path, default=default, help="the command to measure")
    add("--rounds", type=int, metavar="N", help="runs of each row; default 3 to 9, by the part")
    add("--only", default="", metavar="TEXT", help="the rows whose first cell contains this")
    add("--layers", type=int, metavar="N", help="for scalesim: the first N layers; default all")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; expected {', '.join(PARTS)}")
    if not options.gpnpu.is_file():
        parser.error(f"{options.gpnpu} does not exist; build it, or name it with --gpnpu")
    if any(count is not None and count < 1 for count in (options.rounds, options.layers)):
        parser.error("--rounds and --layers must be at least 1")
    if options.layers and "scalesim" not in options.parts:
        parser.error("--layers is for the part scalesim")
    return options


def main() -> int:
    options = parse_options()
    tables = []
    for name in options.parts:
        part = PARTS[name]
        with tempfile.TemporaryDirectory() as folder:
            rounds = options.rounds or part.ROUNDS
            bench = Bench(options.gpnpu.resolve(), Path(folder), rounds, options.only)
            table = part.measure(bench, options.layers) if part is scalesim else part.measure(bench)
        if table.rows or table.notes:
            print(f"## {name}\n\n{table}\n", flush=True)
            tables.append(table)
    if not tables:
        print(f"no row contains {options.only!r}", file=sys.stderr)
        return 2
    return 0 if all(table.met for table in tables) else 1


if __name__ == "__main__":
    sys.exit(main())
