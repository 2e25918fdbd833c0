"""Timing-only runs of many instructions or many DRAM requests."""

from .bench import ROOT, Bench
from .commands import Row, measure_rows
from .report import Report

ROUNDS = 3
GENERATE = "generate llama-8b --prompt-tokens 1024 --new-tokens 256 --timing-only --precision"
ROWS = [
    Row(
        "`llama-decode-1b` on four LPDDR5 channels, timing-only",
        "run zoo:llama-decode-1b --timing-only --dram lpddr5-6400 --dram-channels 4",
        6,
    ),
    Row(
        "BERT, 512 tokens, 4x4 PEs, 1MB, timing-only",
        "run zoo:bert-base:tokens=512 --array-size 4 --ocm-size 1MB --timing-only",
        15,
        most_mb=60,
    ),
    Row("Llama 8B, 1,024+256 tokens, w8a8, timing-only", f"{GENERATE} w8a8", 50, most_mb=300),
    Row("The same in w4a16", f"{GENERATE} w4a16", 50, most_mb=300),
]


def measure(bench: Bench, report: Report) -> None:
    bench.link(ROOT / "examples" / "llama-8b")
    measure_rows(bench, report, ROWS)
