"""Calibrating on one sample, over a full run of the float model."""

import numpy as np
import onnx

from .bench import Bench
from .networks import resnet18, vision_transformer
from .table import Table

ROUNDS = 3
MOST_RATIO = 1.5
COMPILE = "compile model.onnx --precision int8 --calibration sample.npy -o model.elf"
ROWS = {
    "ViT-S/14, calibrate and compile": (vision_transformer, COMPILE),
    "ViT-S/14, the same by tensor": (vision_transformer, f"{COMPILE} --calibration-method minmax"),
    "ResNet-18, calibrate and compile": (resnet18, COMPILE),
}


def measure(bench: Bench) -> Table:
    table = Table("Work", "CPU ms", "Peak MB", "Float run ms", "Ratio", "Target", "Met")
    sample = np.random.default_rng(0).normal(size=(1, 3, 224, 224))
    np.save(bench.folder / "sample.npy", sample.astype(np.float32))
    for row in filter(bench.wants, ROWS):
        network, command = ROWS[row]
        onnx.save(network(), bench.folder / "model.onnx")
        run, ours = bench.alternate(
            [bench.trial("run model.onnx -i sample.npy"), bench.trial(command)]
        )
        ratio = ours.cpu_seconds / run.cpu_seconds
        table.add(
            row,
            f"{ours.cpu_seconds * 1e3:.0f}",
            f"{ours.megabytes:.0f}",
            f"{run.cpu_seconds * 1e3:.0f}",
            f"{ratio:.2f}",
            f"at most {MOST_RATIO}",
            met=ratio <= MOST_RATIO,
        )
    return table
