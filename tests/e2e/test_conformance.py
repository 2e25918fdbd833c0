"""ONNX's own conformance suite, run on the simulator."""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from support import load_arrays

DATA = Path(os.environ.get("ONNX_TESTDATA", "/usr/share/libonnx-testdata/data"))
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs the package libonnx-testdata")


def numbered(folder, stem):
    return [folder / f"{stem}_{i}.pb" for i in range(len(list(folder.glob(f"{stem}_*.pb"))))]


def assert_names_its_reason(message, model):
    """A refusal names an operator of the graph, or a port whose type gpnpu lacks."""
    graph = model.graph
    branches = [attribute.g for node in graph.node for attribute in node.attribute]
    names = [node.op_type for part in (graph, *branches) for node in part.node]
    names += [f"'{port.name}'" for port in (*graph.input, *graph.output)]
    reason = message.split("model.onnx", 1)[-1]
    assert any(name in reason for name in names), message


def assert_output(actual, path):
    """With the tolerances of ONNX's runner."""
    expected = numpy_helper.to_array(onnx.load_tensor(path))
    rtol = 1e-3
    if expected.dtype == np.uint16 and actual.dtype == np.float32:
        # The suite keeps bfloat16 as its bits, and .npy files have it widened.
        expected = (expected.astype(np.uint32) << 16).view(np.float32)
        rtol = 2**-6
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=1e-7)
    else:
        np.testing.assert_array_equal(actual, expected)


def passes(gpnpu, case):
    """False if it is refused. Anything but a right answer or a refusal is an error."""
    for data in sorted(case.glob("test_data_set_*")):
        out = gpnpu.folder / case.name / data.name
        inputs = [word for path in numbered(data, "input") for word in ("-i", path)]
        options = ("--no-db", "--product", "QC-N", "-o", out)
        done = gpnpu("run", case / "model.onnx", *options, *inputs, status=None)
        if done.returncode:
            assert done.returncode == 2, done.stderr
            assert_names_its_reason(done.stderr, onnx.load(case / "model.onnx"))
            return False
        for actual, path in zip(load_arrays(out, "output"), numbered(data, "output"), strict=True):
            assert_output(actual, path)
    return True


@pytest.mark.parametrize(
    ("suite", "least"),
    [("node", 838), ("pytorch-converted", 82), ("pytorch-operator", 31), ("simple", 7)],
)
def test_suite(gpnpu, suite, least):
    passed, refused, wrong = [], [], {}
    for case in sorted((DATA / suite).iterdir()):
        try:
            (passed if passes(gpnpu, case) else refused).append(case.name)
        except AssertionError as error:
            wrong[case.name] = re.sub(r"\s+", " ", str(error))[:300]
    print(f"{suite}: {len(passed)} pass; refused:", *refused)
    assert not wrong, "\n".join(f"{name}: {error}" for name, error in wrong.items())
    assert len(passed) >= least
