#!/usr/bin/env python3
"""Measures whole gpnpu processes against their targets, and exits with 1 if one is missed.

Each figure is a ratio of medians. Rounds alternate between its two sides, so that both meet the
same load. A figure in bold misses its target.
"""

import argparse
import os
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from benchmark_parts.bench import ROOT, Bench, CommandError
from benchmark_parts.report import Report

MODELS = ["resnet18", "inference", "large", "generation", "calibration", "threads", "scaling"]
DEFAULT_PARTS = [*MODELS, "kernels", "qemu", "python", "remote", "survey"]
PEERS = ["scalesim", "vela", "genz"]
PARTS = {name: import_module(f"benchmark_parts.{name}") for name in DEFAULT_PARTS + PEERS}


def parse_options() -> argparse.Namespace:
    summaries = (f"  {name:11} {str(part.__doc__).splitlines()[0]}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(["parts:", *summaries]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", default=DEFAULT_PARTS, metavar="PART", help="default: all but peers")
    default = os.environ.get("GPNPU", ROOT / "build" / "gpnpu")
    add("--gpnpu", type=Path, default=default, help="the command to measure")
    add("--before", type=Path, metavar="GPNPU", help="another build's command, to show beside it")
    add("--rounds", type=int, metavar="N", help="runs of each row; default by the part")
    add("--only", default="", metavar="TEXT", help="the rows whose first cell contains this")
    add("--layers", type=int, metavar="N", help="for scalesim: the first N layers; default all")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; expected {', '.join(PARTS)}")
    if not options.gpnpu.is_file():
        parser.error(f"{options.gpnpu} does not exist; build it, or name it with --gpnpu")
    if options.before and not options.before.is_file():
        parser.error(f"{options.before} does not exist")
    if any(count is not None and count < 1 for count in (options.rounds, options.layers)):
        parser.error("--rounds and --layers must be at least 1")
    if options.layers and "scalesim" not in options.parts:
        parser.error("--layers is for the part scalesim")
    return options


def measure(name: str, gpnpu: Path, options: argparse.Namespace, report: Report) -> None:
    part, start = PARTS[name], time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(gpnpu.resolve(), Path(folder), options.rounds or part.ROUNDS, options.only)
        try:
            part.measure(bench, report, *([options.layers] if name == "scalesim" else []))
        except CommandError as error:
            report.note(str(error).strip(), met=False)
    print(f"{name}: {time.monotonic() - start:.0f} s", file=sys.stderr)


def main() -> int:
    options = parse_options()
    report, before = Report(), Report()
    for name in options.parts:
        if options.before:
            measure(name, options.before, options, before)
        measure(name, options.gpnpu, options, report)
    report.compare(before)
    if not str(report):
        print(f"no row contains {options.only!r}", file=sys.stderr)
        return 2
    print(report)
    return 0 if report.met else 1


if __name__ == "__main__":
    sys.exit(main())
