"""Full runs, over ONNX Runtime's inference of the same network."""

import shlex
from pathlib import Path
from statistics import geometric_mean

import onnx

from .bench import SHARED, Bench, Trial
from .float_form import float_form
from .reference import in_r, inference_trial
from .report import Figure, Report

ROUNDS = 5
ZOO = {
    "ResNet-50 from ELF, over ONNX Runtime": ("resnet50", 3),
    "BERT-base, likewise": ("bert-base", 3),
    "MobileNetV2, likewise": ("mobilenetv2", 6),
}
TRAINED = "Trained models over 3 ms, from ONNX, likewise"
SMALLEST = "The four smallest trained models"


def measure_zoo(bench: Bench, report: Report) -> None:
    for row in filter(bench.wants, ZOO):
        name, most = ZOO[row]
        bench.run(f"zoo {name} -o model.onnx")
        bench.run("compile model.onnx -o model.elf")
        reference = inference_trial(float_form(onnx.load(bench.folder / "model.onnx")))
        theirs, ours = bench.alternate([reference, bench.trial("run model.elf")])
        report.add(row, Figure(ours.cpu_seconds / theirs.cpu_seconds, "x", most))


def full_run(bench: Bench, model: Path) -> Trial:
    inputs = [f"--input={path}" for path in sorted(model.parent.glob("input_*.npy"))]
    return bench.trial(shlex.join(["run", str(model), *inputs]))


def measure_trained(bench: Bench, report: Report, models: list[Path]) -> None:
    ratios = {}
    for model in models:
        reference = inference_trial(model)
        if bench.alternate([reference])[0].cpu_seconds > 0.003:
            theirs, ours = bench.alternate([reference, full_run(bench, model)])
            ratios[model.parent.name] = ours.cpu_seconds / theirs.cpu_seconds
    if ratios:
        report.add(TRAINED, Figure(geometric_mean(ratios.values()), "x", 3))
    each = ", ".join(f"{name} {ratio:.1f}" for name, ratio in ratios.items())
    report.note(f"The trained models that take ONNX Runtime over 3 ms: {each or 'none'}.")


def measure_smallest(bench: Bench, report: Report, models: list[Path]) -> None:
    smallest = sorted(models, key=lambda model: model.stat().st_size)[:4]
    costs = in_r(bench, [full_run(bench, model) for model in smallest])
    report.add(SMALLEST, Figure(geometric_mean(r for r, _ in costs), "R", 0.1))


def measure(bench: Bench, report: Report) -> None:
    measure_zoo(bench, report)
    models = sorted(SHARED.glob("models/*/model.onnx"))
    for row, measure_row in ((TRAINED, measure_trained), (SMALLEST, measure_smallest)):
        if bench.wants(row) and models:
            measure_row(bench, report, models)
        elif bench.wants(row):
            report.note(f"{row}: skipped, as {SHARED} has no models; set GPNPU_SHARED.")
