"""Running the command, running ONNX Runtime, and the rules by which their outputs match."""

import json
import os
import pty
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("GPNPU_SHARED", ROOT.parent / "shared")).resolve()


@dataclass
class Run:
    report: dict
    outputs: list


class Gpnpu:
    """The command, run in a folder of its own that also holds its store and cache."""

    def __init__(self, command, folder):
        self.command = command
        self.folder = folder
        self.timeout = 300
        self.env = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}
        self.env.pop("GPNPU_DB", None)

    def __call__(self, *args, status=0, env=None, limit=None):
        """Gives the finished process, which must exit with `status` unless that is None.

        `limit` is one of resource's RLIMIT names and a number.
        """
        done = subprocess.run(
            [self.command, *map(str, args)],
            cwd=self.folder,
            env={**self.env, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            errors="backslashreplace",
            timeout=self.timeout,
            preexec_fn=limit and (lambda: resource.setrlimit(limit[0], (limit[1], limit[1]))),
            check=False,
        )
        assert status in (None, done.returncode), f"status {done.returncode}: {done.stderr}"
        return done

    def json(self, *args):
        return json.loads(self(*args, "--json").stdout)

    def run(self, model, inputs=(), *options):
        """A full run, not stored, of a path, `zoo:NAME` or ModelProto on arrays in graph order."""
        if "--num-cores" in options and not str(model).endswith(".elf"):
            options += ("--one-plan",)  # or a small model would use only one
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            folder = Path(name)
            if isinstance(model, onnx.ModelProto):
                onnx.save(model, folder / "model.onnx")
                model = folder / "model.onnx"
            for index, array in enumerate(inputs):
                np.save(folder / f"input_{index}.npy", array)
                options += ("-i", folder / f"input_{index}.npy")
            report = self.json("run", model, "--no-db", "-o", folder, *options)
            return Run(report, load_arrays(folder, "output"))


def save_text(path, text, **weights):
    """A graph in ONNX's textual syntax, as a model's file."""
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + text)
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(model, path)
    return path


def run_within(gpnpu, megabytes, *words):
    """The limit is on what is allocated, and leaves out mapped files."""
    return gpnpu(*words, status=None, limit=(resource.RLIMIT_DATA, megabytes << 20))


def terminal_until(gpnpu, end, *words):
    """What the command's standard error shows on a terminal. It is stopped once that has `end`."""
    screen, terminal = pty.openpty()
    with subprocess.Popen([gpnpu.command, *words], stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while end not in shown:
            shown += os.read(screen, 4096)
        process.terminate()
    os.close(screen)
    return shown


def wait_for(condition, seconds=60):
    """The first true value of `condition()`, or None."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if value := condition():
            return value
        time.sleep(0.02)
    return None


def eventually(condition):
    """The same, but it must come."""
    value = wait_for(condition)
    assert value, "it did not happen in time"
    return value


def load_arrays(folder, stem):
    """The arrays STEM_0.npy, STEM_1.npy and so on."""
    count = len(list(folder.glob(f"{stem}_*.npy")))
    return [np.load(folder / f"{stem}_{index}.npy") for index in range(count)]


def _with_unsigned_weights(model):
    """An equal model without uint8 x int8 products, which ONNX Runtime saturates on AVX2."""
    # The inputs that hold the activation's zero point, the weights and their zero point.
    operands = {"QLinearConv": (2, 3, 5), "QLinearMatMul": (2, 3, 5), "QGemm": (2, 3, 5)}
    model = onnx.ModelProto.FromString(model.SerializeToString())
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for number, node in enumerate(model.graph.node):
        positions = operands.get(node.op_type, ())
        tensors = [constants.get(node.input[i]) for i in positions]
        types = [tensor and tensor.data_type for tensor in tensors]
        if types != [onnx.TensorProto.UINT8, onnx.TensorProto.INT8, onnx.TensorProto.INT8]:
            continue
        for position, tensor in zip(positions[1:], tensors[1:], strict=True):
            shifted = np.asarray(numpy_helper.to_array(tensor).astype(np.int16) + 128, np.uint8)
            node.input[position] = f"{tensor.name}/unsigned{number}"
            model.graph.initializer.append(numpy_helper.from_array(shifted, node.input[position]))
    return model


def run_onnxruntime(model, inputs):
    """The outputs of a path or ModelProto. Graph optimization is off: it moves quantized logits."""
    if not isinstance(model, onnx.ModelProto):
        model = onnx.load(model)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(
        _with_unsigned_weights(model).SerializeToString(), options, ["CPUExecutionProvider"]
    )
    names = [port.name for port in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))


def output_steps(model):
    """For each output of a ModelProto: its quantization step or None, and whether that is the step
    of the logits under a float Softmax."""
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    producers = {name: node for node in model.graph.node for name in node.output}

    def step(output):
        if output.type.tensor_type.elem_type in (onnx.TensorProto.INT8, onnx.TensorProto.UINT8):
            return 1.0, False
        node, softmax = producers.get(output.name), False
        while node and node.op_type in ("Identity", "Reshape", "Flatten", "Transpose", "Softmax"):
            softmax |= node.op_type == "Softmax"
            node = producers.get(node.input[0])
        if node and node.op_type == "DequantizeLinear" and node.input[1] in constants:
            return float(numpy_helper.to_array(constants[node.input[1]]).max()), softmax
        return None, False

    return [step(output) for output in model.graph.output]


def _comparable(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    return actual.astype(np.float64).ravel(), expected.astype(np.float64).ravel()


def assert_float_match(actual, expected):
    """The largest error is at most 1e-3 of the largest expected magnitude."""
    actual, expected = _comparable(actual, expected)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    error = np.abs(actual[finite] - expected[finite]).max(initial=0)
    assert error <= 1e-3 * np.abs(expected[finite]).max(initial=0)


def assert_quantized_match(actual, expected, step, softmax=False):
    """The cosine is at least 0.99, and the expected top element is within 2 steps of our top."""
    actual, expected = _comparable(actual, expected)
    if np.array_equal(actual, expected):
        return
    assert actual @ expected / (np.linalg.norm(actual) * np.linalg.norm(expected)) >= 0.99
    if softmax:
        actual = np.log(np.maximum(actual, np.finfo(np.float64).tiny))
    assert round((actual.max() - actual[expected.argmax()]) / step, 3) <= 2


def assert_layer_match(actual, expected, step=1.0):
    """Every element of one quantized layer is within a step."""
    actual, expected = _comparable(actual, expected)
    assert round(np.abs(actual - expected).max(initial=0) / step, 3) <= 1


def assert_model_match(model, actual, expected):
    """Holds each output of a whole model, a path or ModelProto, to the rule for its kind."""
    if not isinstance(model, onnx.ModelProto):
        model = onnx.load(model)
    for ours, theirs, (step, softmax) in zip(actual, expected, output_steps(model), strict=True):
        if step is None:
            assert_float_match(ours, theirs)
        else:
            assert_quantized_match(ours, theirs, step, softmax)
