"""Runs commands in a scratch folder, and measures them."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "scripts" / "programs"
SHARED = Path(os.environ.get("GPNPU_SHARED", ROOT.parent / "shared")).resolve()
STOPWATCH = [sys.executable, "-I", "-S", str(Path(__file__).with_name("stopwatch.py"))]


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    wall_seconds: float
    megabytes: float = 0


Trial = Callable[[], Cost]


class CommandError(Exception):
    """A command failed, so that there is nothing to measure."""


@contextmanager
def one_processor() -> Iterator[None]:
    """For this thread and its children. A host's processors may differ in speed."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


class Bench:
    def __init__(self, gpnpu: Path, folder: Path, rounds: int, only: str = "") -> None:
        self.folder, self.rounds, self.only = folder, rounds, only
        self.gpnpu = str(gpnpu)
        self.libraries = gpnpu.parent / ".libs"
        self.env = {
            **os.environ,
            "GPNPU_DB": str(folder / "gpnpu.db"),
            # Programs in Python and in C get the library that was built with the command.
            "GPNPU_BUILD": str(gpnpu.parent),
            "PYTHONPATH": str(ROOT / "python"),
            "LD_LIBRARY_PATH": str(self.libraries),
        }
        # In a build tree the command may be libtool's shell wrapper, whose time is not ours.
        if (self.libraries / gpnpu.name).is_file():
            self.gpnpu = str(self.libraries / gpnpu.name)

    def wants(self, row: str) -> bool:
        return self.only.lower() in row.lower()

    def execute(self, command: list[str], **env: str) -> subprocess.CompletedProcess[str]:
        """Runs with an empty cache."""
        with tempfile.TemporaryDirectory() as cache:
            env = {**self.env, "XDG_CACHE_HOME": cache, **env}
            done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)
        if done.returncode:
            raise CommandError(f"{shlex.join(command)}: status {done.returncode}: {done.stderr}")
        return done

    def run(self, arguments: str) -> str:
        """Gives what gpnpu prints."""
        return self.execute([self.gpnpu, *shlex.split(arguments)]).stdout

    def link(self, *paths: Path) -> None:
        """Lets commands name each of these without its folder."""
        for path in paths:
            (self.folder / path.name).symlink_to(path)

    def cost(self, command: list[str]) -> Cost:
        cpu, wall, peak_bytes = map(float, self.execute(STOPWATCH + command).stdout.split())
        return Cost(cpu, wall, peak_bytes / 1e6)

    def trial(self, arguments: str) -> Trial:
        return lambda: self.cost([self.gpnpu, *shlex.split(arguments)])

    def alternate(self, trials: Sequence[Trial], pinned: bool = True) -> list[Cost]:
        """Gives each trial's median times and largest peak."""
        with one_processor() if pinned else nullcontext():
            rounds = [[trial() for trial in trials] for _ in range(self.rounds)]
        return [
            Cost(
                median(cost.cpu_seconds for cost in costs),
                median(cost.wall_seconds for cost in costs),
                max(cost.megabytes for cost in costs),
            )
            for costs in zip(*rounds, strict=True)
        ]
