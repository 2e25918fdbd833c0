"""Times ONNX Runtime's inference, on one thread."""

import time

import numpy as np
import onnx
import onnxruntime

from .bench import Cost, Trial


def inference_trial(model: onnx.ModelProto, **sizes: int) -> Trial:
    """Inputs are seeded, and a dimension not in `sizes` is 1. Loading the model is not counted."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    random = np.random.default_rng(0)
    inputs = {}
    for port in session.get_inputs():
        shape = [size if isinstance(size, int) else sizes.get(size, 1) for size in port.shape]
        if port.type == "tensor(int64)":
            inputs[port.name] = random.integers(1000, size=shape)
        else:
            inputs[port.name] = random.normal(size=shape).astype(np.float32)

    def trial() -> Cost:
        session.run(None, inputs)  # warms the caches
        cpu, wall = time.thread_time(), time.perf_counter()
        session.run(None, inputs)
        return Cost(time.thread_time() - cpu, time.perf_counter() - wall)

    return trial
