"""What the Python package adds to the library."""

import json
import sys

from .bench import PROGRAMS, Bench
from .report import Figure, Report

ROUNDS = 1  # the program has its own
OVERHEAD = "Python's share of a ResNet-18 run"
SPEEDUP = "Python, a batch's speed on two threads"
MOST_GROWTH_KB = 256  # less than one allocation a round


def measure(bench: Bench, report: Report) -> None:
    if not bench.wants(OVERHEAD) and not bench.wants(SPEEDUP):
        return
    costs = json.loads(bench.execute([sys.executable, str(PROGRAMS / "python_costs.py")]).stdout)
    report.add(OVERHEAD, Figure(costs["overhead"], "%", 5))
    report.add(SPEEDUP, Figure(costs["speedup"], "x", least=1.7))
    growth, compilations = costs["growth"], costs["compilations"]
    report.note(f"10,000 Python runs grow it by {growth:.0f} kB.", met=growth <= MOST_GROWTH_KB)
    if compilations:
        report.note("A second `run_graph` compiles again.", met=False)
