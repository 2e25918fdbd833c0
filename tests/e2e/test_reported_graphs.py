"""Kinds of graph that other tools have had trouble with, against ONNX Runtime's stored outputs."""

import csv
import shlex

import numpy as np
import pytest

from support import load_arrays

SMALL = ["--product", "QC-N", "--num-cores", "3", "--ocm-size", "256kB"]


@pytest.mark.parametrize("hardware", [[], SMALL], ids=["default", "small"])
def test_each_matches(gpnpu, shared, hardware):
    with (shared / "reports/index.csv").open() as index:
        cases = list(csv.DictReader(index))
    assert cases
    for case in cases:
        folder = shared / "reports" / case["name"]
        text = "".join(file.read_text() for file in folder.glob("options.txt"))
        options = [word.replace("=", f"={folder}/") for word in shlex.split(text)]
        inputs = load_arrays(folder, "input")
        run = gpnpu.run(folder / "model.onnx", inputs, *options, *hardware)
        for ours, theirs in zip(run.outputs, load_arrays(folder, "output"), strict=True):
            assert ours.shape == theirs.shape, case["name"]
            np.testing.assert_allclose(
                ours, theirs, float(case["rtol"]), float(case["atol"]), err_msg=case["name"]
            )
