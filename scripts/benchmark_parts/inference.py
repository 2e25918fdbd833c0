"""Full runs of compiled models, over ONNX Runtime's fp32 inference of each."""

import os
import shlex
from pathlib import Path

import onnx

from .bench import ROOT, Bench
from .float_form import float_form
from .reference import inference_trial
from .table import Table

ROUNDS = 5
SHARED = Path(os.environ.get("GPNPU_SHARED", ROOT.parent / "shared")).resolve()
MOST_RATIO = {"zoo:resnet50": 3, "zoo:bert-base": 3, "zoo:mobilenetv2": 6, "yolox_nano": 6}


def measure(bench: Bench) -> Table:
    table = Table("Model", "CPU ms", "Peak MB", "ONNX Runtime ms", "Ratio", "Target", "Met")
    for name in filter(bench.wants, MOST_RATIO):
        if name.startswith("zoo:"):
            path = bench.folder / "model.onnx"
            bench.run(f"zoo {name.removeprefix('zoo:')} -o {path.name}")
            reference = inference_trial(float_form(onnx.load(path)))
        elif (path := SHARED / "models" / name / "model.onnx").is_file():
            reference = inference_trial(onnx.load(path))
        else:
            table.note(f"{name} is skipped: there is no {path}; set GPNPU_SHARED.")
            continue
        bench.run(f"compile {shlex.quote(str(path))} -o model.elf")
        theirs, ours = bench.alternate([reference, bench.trial("run model.elf")])
        ratio = ours.cpu_seconds / theirs.cpu_seconds
        table.add(
            name,
            f"{ours.cpu_seconds * 1e3:.1f}",
            f"{ours.megabytes:.0f}",
            f"{theirs.cpu_seconds * 1e3:.1f}",
            f"{ratio:.2f}",
            f"at most {MOST_RATIO[name]}",
            met=ratio <= MOST_RATIO[name],
        )
    return table
