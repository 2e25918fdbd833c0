"""What the parts that run other people's tools share."""

import os
import subprocess
import venv

from .bench import ROOT, Bench, one_processor
from .reference import in_r
from .report import Figure, Report


def install(name: str, packages: list[str]) -> str:
    """Gives the Python of a virtual environment of the peer's own."""
    environment = ROOT / os.environ.get("GPNPU_BUILD", "build") / f"{name}-venv"
    python = environment / "bin" / "python"
    if not python.exists():
        venv.create(environment, with_pip=True)
    pip = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run(pip + packages, check=True)
    return str(python)


def compare(bench: Bench, report: Report, work: str, theirs: list[str], ours: str) -> None:
    """The peer runs once. None computes outputs, so gpnpu runs timing-only."""
    with one_processor():
        peer = bench.cost(theirs)
    costs = in_r(bench, [lambda: peer, bench.trial(f"{ours} --timing-only")])
    report.table("Peer and work", "Theirs", "gpnpu").rows[work] = [
        f"{Figure(r, 'R')}, {Figure(cost.megabytes, 'MB')}" for r, cost in costs
    ]
