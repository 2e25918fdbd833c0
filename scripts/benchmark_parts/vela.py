"""Arm's Vela beside gpnpu. Each compiles a TFLite file for 256 MACs, and gives its cycles."""

from .bench import SHARED, Bench
from .peers import compare, install
from .report import Report

ROUNDS = 9
MODEL = SHARED / "deployed" / "tflite_vww_int8" / "model.tflite"


def measure(bench: Bench, report: Report) -> None:
    if not MODEL.is_file():
        report.note(f"Vela is skipped: there is no {MODEL}; set GPNPU_SHARED.")
        return
    bench.link(MODEL)
    vela = [install("vela", ["ethos-u-vela==5.2.0"]), "-m", "ethosu.vela"]
    theirs = [*vela, MODEL.name, "--accelerator-config", "ethos-u55-256"]
    ours = f"run {MODEL.name} --array-size 4 --macs-per-pe 16 --ocm-size 512kB"
    compare(bench, report, "Vela: MLPerf Tiny's person detector", theirs, ours)
