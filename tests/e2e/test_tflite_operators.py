"""Each TFLite operator, in each of its forms, against LiteRT."""

import numpy as np
import pytest

from support import assert_float_match, assert_layer_match
from tflite_cases import CASES, build
from tflite_files import Net, options


@pytest.mark.parametrize("name", CASES)
def test_matches_litert(gpnpu, tmp_path, name):
    net = build(name)
    expected = net.run()
    run = gpnpu.run(net.save(tmp_path / "m.tflite"), net.inputs, "--product", "QC-N")
    for ours, theirs, index in zip(run.outputs, expected, net.graph.outputs, strict=True):
        if net.graph.tensors[index].quantization:
            assert np.ptp(theirs.astype(int)) > 10
            assert_layer_match(ours, theirs)
        elif theirs.dtype == np.float32:
            assert_float_match(ours, theirs)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    ("form", "kind", "precision"), [("int8", "int4", "int8"), ("int16", "int8", "int16")]
)
def test_weights_run_at_their_stored_size(gpnpu, tmp_path, form, kind, precision):
    net = Net(form)
    x, data = net.input(2, 256), net.random.integers(0, 256, 256 * 256, np.uint8)
    data = data[: len(data) // 2] if kind == "int4" else data
    w = net.tensor((256, 256), kind, (0.003 if kind == "int4" else 0.0002, 0), data=data)
    net.op("FULLY_CONNECTED", [x, w, net.bias(256, x, w)], options("FullyConnected"))
    (expected,) = net.run()
    run = gpnpu.run(net.save(tmp_path / "m.tflite"), net.inputs)
    assert_layer_match(run.outputs[0], expected)
    assert run.report["precision"] == precision
    assert run.report["metrics"]["ext_rd_bytes"] < 1.2 * data.nbytes
