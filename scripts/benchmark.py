#!/usr/bin/env python3
"""Measures whole gpnpu processes against R, and exits with 1 if a target is missed.

R is the CPU time of one fp32 ResNet-18 inference in ONNX Runtime on one thread. Rounds alternate
between R and the commands, so that both meet the same load. Times are medians.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

SCRIPTS = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Row:
    arguments: str
    target_r: float | None = None
    target_mb: float | None = None
    points: int = 1  # the time shown is for one


# These make the files that the rows use.
PREPARATION = [
    "zoo resnet18 -o resnet18_int8.onnx",
    "compile resnet18_int8.onnx -o resnet18.elf",
    "run resnet18.elf --timing-only --trace resnet18.trace",
]

GRID = "--ocm-size 1:10:+1 --ext-rd-bw 16:160:+16 --ext-wr-bw 16:160:+16"

ROWS = [
    Row("run resnet18_int8.onnx", target_r=8, target_mb=200),
    Row("run resnet18_int8.onnx --timing-only", target_r=2),
    Row("run resnet18.elf"),
    Row("run resnet18.elf --timing-only"),
    Row("replay resnet18.trace", target_r=0.15),
    Row(f"sweep resnet18_int8.onnx {GRID} --rerun", target_r=0.1, target_mb=300, points=1000),
    Row("run zoo:resnet50"),
    Row("run zoo:mobilenetv2"),
]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


class Command:
    def __init__(self, path: Path, folder: Path) -> None:
        self.path = path
        self.folder = folder
        self.env = {**os.environ, "GPNPU_DB": str(folder / "gpnpu.db")}
        # In a build tree the command may be libtool's shell wrapper, whose time is not ours.
        libraries = path.parent / ".libs"
        if (libraries / path.name).is_file():
            self.path = libraries / path.name
            self.env["LD_LIBRARY_PATH"] = str(libraries)

    def measure(self, arguments: str) -> Cost:
        """Runs with an empty cache. No peak is below this script's own, about 15 MB."""
        with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as messages:
            process = subprocess.Popen(
                [self.path, *arguments.split()],
                cwd=self.folder,
                env={**self.env, "XDG_CACHE_HOME": cache},
                stdout=subprocess.DEVNULL,
                stderr=messages,
            )
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                messages.seek(0)
                sys.exit(f"gpnpu {arguments}: status {process.returncode}\n{messages.read()}")
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def drawing_libraries(command: Command) -> list[str]:
    """Those that a simulation loads, by the dynamic linker's log. There must be none."""
    log = subprocess.run(
        [command.path, "run", "zoo:resnet18", "--timing-only", "--no-db"],
        env={**command.env, "LD_DEBUG": "files"},
        capture_output=True,
        check=True,
    ).stderr
    return [name for name in ("cairo", "SDL2") if f"file=lib{name}".encode() in log]


def measure(command: Command, rows: list[Row], rounds: int) -> tuple[float, dict[Row, Cost]]:
    """Gives R in seconds, and each row's cost."""
    references: list[float] = []
    samples: dict[Row, list[Cost]] = {row: [] for row in rows}
    # A child inherits its parent's peak memory, so ONNX Runtime gets a process of its own.
    with subprocess.Popen(
        [sys.executable, SCRIPTS / "reference_time.py"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as reference:
        assert reference.stdin
        assert reference.stdout
        for _ in range(rounds):
            print(file=reference.stdin, flush=True)
            answer = reference.stdout.readline()
            if not answer:
                sys.exit("R could not be measured; install tests/requirements.txt")
            references.append(float(answer))
            for row in rows:
                samples[row].append(command.measure(row.arguments))
    return median(references), {
        row: Cost(median(c.seconds for c in costs) / row.points, max(c.megabytes for c in costs))
        for row, costs in samples.items()
    }


def report(r: float, costs: dict[Row, Cost]) -> bool:
    """Prints a Markdown table, and gives whether every target is met."""
    table = [["Command", "CPU ms", "R", "Peak MB", "Target", "Met"]]
    for row, cost in costs.items():
        figures = ((cost.seconds / r, row.target_r, "R"), (cost.megabytes, row.target_mb, "MB"))
        targets = {f"{most:g} {unit}": found <= most for found, most, unit in figures if most}
        met = "" if not targets else "yes" if all(targets.values()) else "NO"
        numbers = f"{cost.seconds * 1e3:.1f}", f"{cost.seconds / r:.2f}", f"{cost.megabytes:.0f}"
        title = f"`gpnpu {row.arguments}`" + (", a point" if row.points > 1 else "")
        table.append([title, *numbers, ", ".join(targets), met])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    print(f"R = {r * 1e3:.1f} ms\n")
    for cells in table:
        print("|", " | ".join(map(str.ljust, cells, widths)), "|")
    return all(cells[-1] != "NO" for cells in table)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = os.environ.get("GPNPU", SCRIPTS.parent / "build" / "gpnpu")
    parser.add_argument("--gpnpu", type=Path, default=default, help="the command to measure")
    parser.add_argument("--rounds", type=int, default=9, help="runs of each row (default 9)")
    parser.add_argument("--only", default="", metavar="TEXT", help="rows that contain this")
    options = parser.parse_args()
    rows = [row for row in ROWS if options.only in row.arguments]
    if not options.gpnpu.is_file():
        parser.error(f"{options.gpnpu} does not exist; build it, or name it with --gpnpu")
    if not rows:
        parser.error(f"no row contains {options.only!r}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    with tempfile.TemporaryDirectory() as folder:
        command = Command(options.gpnpu.resolve(), Path(folder))
        for arguments in PREPARATION:
            command.measure(arguments)
        met = report(*measure(command, rows, options.rounds))
        loaded = drawing_libraries(command)
        print(f"\nDrawing libraries that a simulation loads: {', '.join(loaded) or 'none'}")
        return 0 if met and not loaded else 1


if __name__ == "__main__":
    sys.exit(main())
