"""A decode step with outputs over ONNX Runtime's in fp32, and peak memory over the weights."""

import json

import onnx

from .bench import ROOT, Bench
from .reference import inference_trial
from .report import Figure, Report

ROUNDS = 3
CONFIG = ROOT / "examples" / "llama-135m" / "config.json"
CONTEXT, STEPS = 16, 16
MOST_RATIO, MOST_MEMORY = 3, 1.5
ROWS = {
    "A 135M fp32 decode step over ONNX Runtime's, memory over weights": "float32",
    "The same in bf16": "bfloat16",
}


def measure(bench: Bench, report: Report) -> None:
    """A step is the difference between two generations."""
    rows = list(filter(bench.wants, ROWS))
    if not rows:
        return
    for dtype in ROWS.values():
        config = json.loads(CONFIG.read_text()) | {"torch_dtype": dtype}
        (bench.folder / dtype).mkdir()
        (bench.folder / dtype / "config.json").write_text(json.dumps(config))
    shapes = "--shape sequence_length=1 --shape past_sequence_length=1"
    bench.run(f"quantize float32 --precision fp32 --random-weights {shapes} -o model.onnx")
    model = onnx.load(bench.folder / "model.onnx")
    reference = inference_trial(model, past_sequence_length=CONTEXT + STEPS // 2)
    for row in rows:
        command = f"generate {ROWS[row]} --prompt-tokens {CONTEXT} --new-tokens"
        compiled = json.loads(bench.run(f"{command} 2 --timing-only --json"))["compile"]
        theirs, short, long = bench.alternate(
            [reference, bench.trial(f"{command} 2"), bench.trial(f"{command} {2 + STEPS}")]
        )
        ratio = (long.cpu_seconds - short.cpu_seconds) / STEPS / theirs.cpu_seconds
        memory = long.megabytes * 1e6 / compiled["weight_bytes"]
        report.add(row, Figure(ratio, "x", MOST_RATIO), Figure(memory, "x", MOST_MEMORY))
