"""Seeded data for the ports of probes.sv, by their names."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .netlist import Values

Array = NDArray[Any]


def _single(x: Array) -> Array:
    return x.astype(np.float32).view(np.uint32)


def _rectified(x: Array) -> Array:
    return np.maximum(x, 0)


# An element's bits, and its value from a standard normal number. Activations have been through a
# ReLU, and codes span four standard deviations. The widths 10 and 20 are a step's widened operands.
ELEMENTS: dict[str, tuple[int, Callable[[Array], Array]]] = {
    "activations8": (8, lambda x: np.minimum(_rectified(x) * 64, 255)),
    "activations16": (16, lambda x: np.minimum(_rectified(x) * 16384, 65535)),
    "weights10": (10, lambda x: np.clip(x * 32, -127, 127)),
    "weights20": (20, lambda x: np.clip(x * 8192, -32767, 32767)),
    "sums": (32, lambda x: x * 16384),
    "scales": (32, lambda x: _single(np.exp(x / 4) / 256)),
    "floats": (32, _single),
    "halves": (16, lambda x: x.astype(np.float16).view(np.uint16)),
    "halves20": (20, lambda x: _single(x) >> 13 << 1),
    "bfloats": (16, lambda x: _single(x) >> 16),
    "bfloats20": (20, lambda x: _single(x) >> 16 << 4),
    "bits": (1, lambda x: x > 0),
    "steady": (1, lambda x: x > 0),  # the same in every cycle
    "zero": (1, np.zeros_like),
    "clk": (1, np.zeros_like),
}


def make_stimuli(inputs: list[str], cycles: int, runs: int) -> list[Values]:
    """The value of each input net, which is `port` or `port[bit]`, in each cycle."""
    stimuli: list[Values] = [{} for _ in range(cycles)]
    random = np.random.default_rng(0)
    for port, width in sorted(Counter(net.partition("[")[0] for net in inputs).items()):
        kind = port.partition("_")[0]
        bits, value_of = ELEMENTS[kind]
        elements = value_of(random.standard_normal((cycles, width // bits, runs))).astype(np.int64)
        for cycle, stimulus in enumerate(stimuli):
            for bit in range(width):
                column = elements[0 if kind == "steady" else cycle, bit // bits] >> bit % bits & 1
                net = f"{port}[{bit}]" if width > 1 else port
                stimulus[net] = int.from_bytes(np.packbits(column).tobytes())
    return stimuli
