"""Seeded random graphs on random hardware, against ONNX Runtime.

GPNPU_RANDOM_GRAPHS sets how many. By default each step is once the last and once feeds another.
"""

import os

import numpy as np
import pytest

from chain_steps import STEPS
from chains import CLOSE, ONE_STEP, Chain
from support import assert_float_match, assert_layer_match, run_onnxruntime

COUNT = int(os.environ.get("GPNPU_RANDOM_GRAPHS", 2 * len(STEPS)))


def random_hardware(c):
    return [
        *("--array-size", c.pick(4, 8, 16, 32, 64)),
        *("--macs-per-pe", c.pick(8, 16, 32)),
        *("--lrm-size", c.pick(1, 2, 4, 64)),
        *("--ocm-size", c.pick("256kB", "1MB", "16MB")),
        *("--num-cores", c.pick(1, 1, 1, 2, 3)),
    ]


@pytest.mark.parametrize("seed", range(COUNT))
def test_a_random_graph_matches_onnx_runtime(gpnpu, seed):
    chain = Chain(seed)
    before = [chain.pick(*STEPS) for _ in range(chain.between(0, 3))]
    after = [chain.pick(*STEPS) for _ in range(seed % 2)]
    steps = [*before, STEPS[seed // 2 % len(STEPS)], *after]
    print("steps:", ", ".join(step.name for step in steps))
    for step in steps:
        chain.add(step)
    model, errors = chain.finish()
    expected = run_onnxruntime(model, chain.g.inputs)
    actual = gpnpu.run(model, chain.g.inputs, *random_hardware(chain)).outputs
    for ours, theirs, error in zip(actual, expected, errors, strict=True):
        if error == ONE_STEP:
            assert_layer_match(ours, theirs)
        elif error == CLOSE and theirs.dtype.kind == "f":
            assert_float_match(ours, theirs)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)
