"""Each TFLite operator, in each of its forms, against LiteRT."""

import numpy as np
import pytest

from support import assert_float_match, assert_layer_match
from tflite_cases import CASES, build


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
