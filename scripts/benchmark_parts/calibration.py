"""Calibrating on one sample, over a full run of the float model."""

import numpy as np
import onnx

from .bench import Bench
from .networks import resnet18, vision_transformer
from .report import Figure, Report

ROUNDS = 3
MOST_RATIO = 1.5
COMPILE = "compile model.onnx --precision int8 --calibration sample.npy -o model.elf"
ROWS = {
    "Calibrating a ViT-S/14 on one sample, over a full run": vision_transformer,
    "Calibrating ResNet-18, likewise": resnet18,
}


def measure(bench: Bench, report: Report) -> None:
    sample = np.random.default_rng(0).normal(size=(1, 3, 224, 224))
    np.save(bench.folder / "sample.npy", sample.astype(np.float32))
    for row in filter(bench.wants, ROWS):
        onnx.save(ROWS[row](), bench.folder / "model.onnx")
        trials = [bench.trial("run model.onnx -i sample.npy"), bench.trial(COMPILE)]
        run, ours = bench.alternate(trials)
        report.add(row, Figure(ours.cpu_seconds / run.cpu_seconds, "x", MOST_RATIO))
