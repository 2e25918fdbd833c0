"""Seeded random graphs on random hardware, against ONNX Runtime.

Each seed gives a chain and a network. GPNPU_RANDOM_GRAPHS is END or FIRST:END, the range of seeds.
By default each step of a chain is once the last and once feeds another.
"""

import os

import numpy as np
import pytest

from chain_steps import STEPS
from chains import CLOSE, EXACT, ONE_STEP, Chain
from networks import Network
from support import assert_float_match, assert_layer_match, run_onnxruntime

SEEDS = range(*map(int, os.environ.get("GPNPU_RANDOM_GRAPHS", str(2 * len(STEPS))).split(":")))


def random_options(dice):
    return [
        *("--array-size", dice.pick(4, 8, 16, 32, 64)),
        *("--macs-per-pe", dice.pick(8, 16, 32)),
        *("--lrm-size", dice.pick(1, 2, 4, 64)),
        *("--ocm-size", dice.pick("256kB", "256kB", "300kB", "1MB", "16MB")),
        *dice.pick((), (), *(("--num-cores", cores) for cores in range(2, 9))),
        *dice.pick([], [], [], ["--steady-state"], ["--disable-prefetch"]),
    ]


def compare(gpnpu, dice, model, errors):
    options = random_options(dice)
    print("options:", *options)
    expected = run_onnxruntime(model, dice.g.inputs)
    actual = gpnpu.run(model, dice.g.inputs, *options).outputs
    for ours, theirs, error in zip(actual, expected, errors, strict=True):
        if error == ONE_STEP:
            assert_layer_match(ours, theirs)
        elif error == CLOSE and theirs.dtype.kind == "f":
            assert_float_match(ours, theirs)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_chain_matches_onnx_runtime(session_gpnpu, seed):
    chain = Chain(seed)
    before = [chain.pick(*STEPS) for _ in range(chain.between(0, 3))]
    after = [chain.pick(*STEPS) for _ in range(seed % 2)]
    steps = [*before, STEPS[seed // 2 % len(STEPS)], *after]
    print("steps:", ", ".join(step.name for step in steps))
    for step in steps:
        chain.add(step)
    compare(session_gpnpu, chain, *chain.finish())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_network_matches_onnx_runtime(session_gpnpu, seed):
    network = Network(seed)
    model = network.finish()
    print("nodes:", *(node.op_type for node in model.graph.node))
    compare(session_gpnpu, network, model, [EXACT] * len(model.graph.output))
