#!/usr/bin/env python3
"""Fits hardware to each table of chips/measured, and prints the errors that docs/silicon.md gives.

Every figure is simulated, so it is the same on any host.
"""

import argparse
import csv
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
CHIPS = ROOT / "chips"
PROMPT_TOKENS = 128


@dataclass(frozen=True)
class Chip:
    name: str
    title: str
    is_shipped: bool = False  # its MACs, clock and memory all have a source
    is_silicon: bool = True


TABLES = [
    Chip("rk3588", "RK3588, one core, CNNs", is_shipped=True),
    Chip("rk3588-decode", "RK3588, decode", is_shipped=True),
    Chip("rk3576-decode", "RK3576, decode"),
    Chip("ra8p1", "Ethos-U55-256 in RA8P1", is_shipped=True),
    Chip("ax650n", "AX650N, 1 and 3 cores"),
    Chip("andla", "AnDLA I370 on an FPGA"),
    Chip("nvdla", "NVDLA, NVIDIA's estimates", is_shipped=True, is_silicon=False),
]


@dataclass(frozen=True)
class Result:
    chip: Chip
    fit: dict[str, Any]
    hardware: str
    first_token_ratios: list[float]

    @property
    def ratios(self) -> list[float]:
        return [row["base_ms"] / row["latency_ms"] for row in self.fit["rows"]]


def report(command: Path, *words: object) -> Any:
    arguments = [str(word) for word in (command, *words, "--json")]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{shlex.join(arguments)}: {done.stderr}")
    return json.loads(done.stdout)


def first_token_ratios(command: Path, table: Path, hardware: Path) -> list[float]:
    """Ours over the chip's, on hardware that was fitted to its decode steps alone."""
    lines = [line for line in table.read_text().splitlines() if not line.startswith("#")]
    ratios = []
    for row in csv.DictReader(lines):
        if "ttft_ms" in row:
            options = re.sub(r"--shape \S+", "", row["options"]).split()
            options += ["--prompt-tokens", str(PROMPT_TOKENS), "--new-tokens", "1"]
            options += ["--hw", str(hardware), "--timing-only", "--no-db"]
            run = report(command, "generate", table.parent / row["model"], *options)
            ratios.append(run["metrics"]["ttft_ms"] / float(row["ttft_ms"]))
    return ratios


def fit_chip(command: Path, chip: Chip) -> Result:
    table, base = CHIPS / f"measured/{chip.name}.csv", CHIPS / f"base/{chip.name}.json"
    with tempfile.TemporaryDirectory() as folder:
        fitted = Path(folder, "chip.json")
        fit = report(command, "fit", table, "--hw", base, "-o", fitted)
        return Result(chip, fit, fitted.read_text(), first_token_ratios(command, table, fitted))


def spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def figures(results: list[Result]) -> str:
    lines = [
        "| Chip | Rows | Our latency over theirs | Error | Fitted, held out | A fitted roofline |",
        "|---|--:|---|--:|--:|--:|",
    ]
    for r in results:
        errors = (r.fit[f"{key}_error"] for key in ("base", "held_out", "roofline_held_out"))
        cells = [r.chip.title, str(len(r.ratios)), spread(r.ratios), *(f"{e:.1%}" for e in errors)]
        lines.append(f"| {' | '.join(cells)} |")
    measured = [r for r in results if r.chip.is_silicon]
    ratios = [ratio for r in measured for ratio in r.ratios]
    if ratios:
        held_out = sum(r.fit["held_out_error"] * len(r.ratios) for r in measured) / len(ratios)
        lines.append(
            f"\n**Over these {len(ratios)} measurements our latency is a median "
            f"{statistics.median(ratios):.2f} of the chip's, with a mean error of "
            f"{statistics.mean(abs(ratio - 1) for ratio in ratios):.0%}.** "
            f"Fitted and held out, it is {held_out:.0%}."
        )
    prefills = [r for r in results if r.first_token_ratios]
    if prefills:
        lines += ["\n| Chip, fitted to decode alone | Our time to first token over theirs |"]
        lines += ["|---|---|"]
        lines += [f"| {r.chip.title} | {spread(r.first_token_ratios)} |" for r in prefills]
    return "\n".join(lines) + "\n"


def write(results: list[Result]) -> None:
    for r in results:
        if r.chip.is_shipped:
            (CHIPS / f"{r.chip.name}.json").write_text(
                f"// An approximation of another architecture: {r.chip.title}.\n"
                f"// Its mean error on a row of measured/{r.chip.name}.csv that the fit left out "
                f"is {r.fit['held_out_error']:.1%}.\n"
                f"// Only latency was fitted, so its power and area are not that chip's.\n"
                f"{r.hardware}"
            )
    page = ROOT / "docs/silicon.md"
    start, end = "<!-- scripts/silicon.py writes this -->\n", "<!-- up to here -->"
    before, _, rest = page.read_text().partition(start)
    page.write_text(f"{before}{start}\n{figures(results)}\n{end}{rest.partition(end)[2]}")


def main() -> None:
    names = [chip.name for chip in TABLES]
    parser = argparse.ArgumentParser(description=__doc__)
    default = os.environ.get("GPNPU", ROOT / "build" / "gpnpu")
    parser.add_argument("chips", nargs="*", help=f"some of {', '.join(names)}; default all")
    parser.add_argument("--gpnpu", type=Path, default=default, help="the command to run")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="chips to fit at once")
    parser.add_argument("--write", action="store_true", help="update chips/ and the manual")
    arguments = parser.parse_args()
    if set(arguments.chips) - set(names):
        parser.error(f"the chips are {', '.join(names)}")
    if arguments.write and arguments.chips:
        parser.error("--write is for all chips")
    chips = [chip for chip in TABLES if chip.name in (arguments.chips or names)]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda chip: fit_chip(arguments.gpnpu.resolve(), chip), chips))
    print(figures(results), end="")
    if arguments.write:
        write(results)


if __name__ == "__main__":
    main()
