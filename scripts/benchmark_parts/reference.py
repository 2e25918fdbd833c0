"""Times ONNX Runtime's inference, on one thread."""

import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from .bench import Bench, Cost, Trial
from .networks import resnet18


def inference_trial(model: onnx.ModelProto | Path, **sizes: int) -> Trial:
    """Loading the model is not counted.

    The inputs are the files input_N.npy beside the model, or else seeded, and then a dimension that
    is not in `sizes` is 1.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    source = model if isinstance(model, Path) else model.SerializeToString()
    session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    inputs = {}
    for index, port in enumerate(session.get_inputs()):
        shape = [size if isinstance(size, int) else sizes.get(size, 1) for size in port.shape]
        if isinstance(model, Path):
            inputs[port.name] = np.load(model.with_name(f"input_{index}.npy"))
        elif port.type == "tensor(int64)":
            inputs[port.name] = random.integers(1000, size=shape)
        else:
            inputs[port.name] = random.normal(size=shape).astype(np.float32)

    def trial() -> Cost:
        session.run(None, inputs)  # warms the caches
        cpu, wall = time.thread_time(), time.perf_counter()
        session.run(None, inputs)
        return Cost(time.thread_time() - cpu, time.perf_counter() - wall)

    return trial


@cache
def unit_trial() -> Trial:
    """Its CPU time is R."""
    return inference_trial(resnet18())


def in_r(bench: Bench, trials: Sequence[Trial]) -> list[tuple[float, Cost]]:
    """Gives each trial's CPU time in R, and its cost."""
    unit, *costs = bench.alternate([unit_trial(), *trials])
    return [(cost.cpu_seconds / unit.cpu_seconds, cost) for cost in costs]
