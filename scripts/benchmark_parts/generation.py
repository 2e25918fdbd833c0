"""A language model's decode step over ONNX Runtime's, and a timing-only generation of an 8B one."""

import json
import shlex

import onnx

from .bench import ROOT, Bench
from .networks import resnet18
from .reference import inference_trial
from .table import Table

ROUNDS = 3
SMALL, LARGE = (ROOT / "examples" / name / "config.json" for name in ("llama-135m", "llama-8b"))
CONTEXT, STEPS = 16, 32
MOST_RATIO, MOST_MEMORY = 3, 1.5
MOST_R, MOST_MEGABYTES = 50, 300


def measure_steps(bench: Bench, table: Table) -> None:
    """A step is the difference between two generations. ONNX Runtime's is in fp32."""
    config = json.loads(SMALL.read_text())
    forms = {"fp32 weights": ("float32", ""), "bf16 weights": ("bfloat16", "")}
    rows = [name for name in forms if bench.wants(f"135M, a step, {name}")]
    if not rows:
        return
    for dtype in ("float32", "bfloat16"):
        (bench.folder / dtype).mkdir()
        (bench.folder / dtype / "config.json").write_text(
            json.dumps(config | {"torch_dtype": dtype})
        )
    shapes = "--shape sequence_length=1 --shape past_sequence_length=1"
    bench.run(f"quantize float32 --precision fp32 --random-weights {shapes} -o model.onnx")
    model = onnx.load(bench.folder / "model.onnx")
    reference = inference_trial(model, past_sequence_length=CONTEXT + STEPS // 2)
    for name in rows:
        command = f"generate {' '.join(forms[name])} --prompt-tokens {CONTEXT} --new-tokens"
        report = json.loads(bench.run(f"{command} 2 --timing-only --json"))
        theirs, short, long = bench.alternate(
            [reference, bench.trial(f"{command} 2"), bench.trial(f"{command} {2 + STEPS}")]
        )
        seconds = (long.cpu_seconds - short.cpu_seconds) / STEPS
        ratio = seconds / theirs.cpu_seconds
        memory = long.megabytes * 1e6 / report["compile"]["weight_bytes"]
        table.add(
            f"135M, a step, {name}",
            f"{seconds * 1e3:.1f}",
            f"{ratio:.2f} x ONNX Runtime's {theirs.cpu_seconds * 1e3:.1f} ms",
            f"{long.megabytes:.0f}, {memory:.2f} x the weights",
            f"{MOST_RATIO} x, {MOST_MEMORY} x",
            met=ratio <= MOST_RATIO and memory <= MOST_MEMORY,
        )


def measure_timing_only(bench: Bench, table: Table) -> None:
    for precision in ("w4a16", "w8a8"):
        row = f"8B, 1,024 + 256 tokens, timing-only, {precision}"
        if not bench.wants(row):
            continue
        command = f"generate {shlex.quote(str(LARGE))} --prompt-tokens 1024 --new-tokens 256"
        trial = bench.trial(f"{command} --precision {precision} --timing-only")
        unit, ours = bench.alternate([inference_trial(resnet18()), trial])
        ratio = ours.cpu_seconds / unit.cpu_seconds
        table.add(
            row,
            f"{ours.cpu_seconds * 1e3:.0f}",
            f"{ratio:.1f} R",
            f"{ours.megabytes:.0f}",
            f"{MOST_R} R, {MOST_MEGABYTES} MB",
            met=ratio <= MOST_R and ours.megabytes <= MOST_MEGABYTES,
        )


def measure(bench: Bench) -> Table:
    table = Table("Work", "CPU ms", "Ratio", "Peak MB", "Target", "Met")
    measure_steps(bench, table)
    measure_timing_only(bench, table)
    return table
