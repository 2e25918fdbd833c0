"""That scripts/benchmark.py measures what it says. No test here depends on a time."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from benchmark_parts import scalesim
from benchmark_parts.bench import Bench
from benchmark_parts.float_form import float_form
from benchmark_parts.report import Figure, Report
from support import ROOT, run_onnxruntime

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("resnet18", [RANDOM.normal(size=(1, 3, 224, 224)).astype(np.float32)]),
        ("bert-base:layers=1:vocab=1000", [RANDOM.integers(1000, size=(1, 128))]),
    ],
)
def test_the_float_form_is_the_same_network(gpnpu, tmp_path, name, inputs):
    gpnpu("zoo", name, "-o", "model.onnx")
    model = onnx.load(tmp_path / "model.onnx")
    floats = float_form(model)
    assert "QuantizeLinear" not in {node.op_type for node in floats.graph.node}
    a, b = (run_onnxruntime(form, inputs)[0].ravel() for form in (model, floats))
    assert a @ b / np.linalg.norm(a) / np.linalg.norm(b) > 0.99


def test_the_layers_for_scalesim_have_the_macs_of_resnet18(gpnpu, command, tmp_path):
    layers = scalesim.resnet18_layers(Bench(command, tmp_path, rounds=1))
    onnx.save(scalesim.int8_model(layers), tmp_path / "layers.onnx")
    assert gpnpu.json("analyze", "layers.onnx")["macs"] == 1_814_073_344


def test_peak_memory_is_the_commands_own(command, tmp_path):
    bench = Bench(command, tmp_path, rounds=1)
    small, large = (bench.cost([sys.executable, "-c", f"b'x' * {n}"]) for n in (1, 10**8))
    assert small.megabytes < 40
    assert 100 < large.megabytes < 140


@pytest.mark.unsanitized
def test_the_status_follows_the_table(command):
    script = [sys.executable, ROOT / "scripts/benchmark.py", "--gpnpu", command]
    done = subprocess.run(
        [*script, "--only", "trace's replay", "--rounds", "1"], capture_output=True, text=True
    )
    _, _, row = (line for line in done.stdout.splitlines() if line.startswith("|"))
    assert "replay" in row
    assert done.returncode == ("**" in row)


def test_a_report_marks_misses_and_shows_an_earlier_build():
    before, report = Report(), Report()
    before.add("Run", Figure(1234.5, "R", most=2), Figure(1, "x", least=1.5))
    report.add("Run", Figure(1.987, "R", most=2), Figure(1.5, "x", least=1.5))
    report.compare(before)
    assert (before.met, report.met) == (False, True)
    row = "| Run | **1,234 R**, **1x** → 1.99 R, 1.5x | 2 R, 1.5x |"
    assert str(report).splitlines()[2] == row
