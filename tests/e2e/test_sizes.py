"""Sizes that are known only at run time, against ONNX Runtime.

GPNPU_RANDOM_SIZES is END or FIRST:END, the range of seeds of the random graphs.
"""

import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from chains import CLOSE
from gpnpu import ChimeraJob
from size_steps import END, STEPS, Sized
from support import assert_float_match, assert_quantized_match, run_onnxruntime
from test_random_graphs import compare

SEEDS = range(*map(int, os.environ.get("GPNPU_RANDOM_SIZES", str(2 * len(STEPS))).split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph_matches_onnx_runtime(session_gpnpu, seed):
    sized = Sized(seed)
    steps = [*(sized.pick(*STEPS) for _ in range(sized.between(0, 2))), STEPS[seed % len(STEPS)]]
    print("steps:", *(step.__name__ for step in steps))
    for step in steps:
        sized.add(step)
    compare(session_gpnpu, sized, sized.finish(), [CLOSE] * 3)


class Compiled:
    """A model that is compiled once, with the graph's own inputs, and then run on others."""

    def __init__(self, gpnpu, g, outputs, *options):
        self.gpnpu, self.model = gpnpu, g.model(*outputs)
        onnx.save(self.model, gpnpu.folder / "model.onnx")
        gpnpu("compile", "model.onnx", "-o", "model.elf", *self.files(g.inputs), *options)

    def files(self, inputs):
        for index, array in enumerate(inputs):
            np.save(self.gpnpu.folder / f"{index}.npy", array)
        return [word for index in range(len(inputs)) for word in ("-i", f"{index}.npy")]

    def matches(self, *inputs):
        run = self.gpnpu.run("model.elf", inputs)
        for ours, theirs in zip(run.outputs, run_onnxruntime(self.model, inputs), strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
        return run.report

    def fault(self, *inputs):
        return self.gpnpu("run", "model.elf", "--no-db", *self.files(inputs), status=3).stderr


def positive(g, x):
    return g.Compress(x, g.Greater(x, 0.0))


def with_positive(count, size=9):
    return np.float32(np.where(np.arange(size) < count, 1, -1) * np.linspace(1, 2, size))[::-1]


def test_one_program_takes_every_count(gpnpu, g):
    x = positive(g, g.feed(with_positive(4)))
    image, size = g.Unsqueeze(x, [0, 1]), g.Shape(x)
    outputs = [
        g.Div(g.Add(g.Mul(size, [3]), [1]), [2]),
        *(reduce(x) for reduce in (g.ReduceSum, g.ReduceProd, g.ReduceMax)),
        g.Softmax(x),
        g.Concat(x, np.float32([7, 8]), x, axis=0),
        g.Slice(x, [-1], [-END], [0], [-1]),
        g.Slice(x, [-3], [END]),
        g.Pad(x, [2, 1], 5.0),
        g.Tile(x, [2]),
        g.Conv(g.Pad(image, [0, 0, 0, 0, 0, 1]), g.array(2, 1, 3), pads=[1, 1], strides=[2]),
        g.Range(np.int64(1), g.Squeeze(size), np.int64(2)),
        g.Div([60], g.NonZero(g.Pad(x, [1, 0]))),
    ]
    compiled = Compiled(gpnpu, g, outputs)
    for count in (0, 1, 2, 8, 9):
        compiled.matches(with_positive(count))


def test_a_count_of_one_broadcasts_and_others_must_agree(gpnpu, g):
    a, b = (positive(g, g.feed(with_positive(3, size))) for size in (9, 5))
    compiled = Compiled(gpnpu, g, [g.Add(a, b, name="sum")])
    for counts in ((3, 3), (1, 5), (9, 1), (0, 1)):
        compiled.matches(*map(with_positive, counts, (9, 5)))
    message = compiled.fault(with_positive(2), with_positive(3, 5))
    assert "Add node 'sum': the sizes of its inputs do not broadcast" in message


FAULTS = {
    "index 4 is out of range": lambda g, x: g.Gather(x, [4], name="it"),
    "the sizes of its inputs do not agree": lambda g, x: g.Mul(x, g.array(5), name="it"),
    "its k exceeds": lambda g, x: g.TopK(x, [5], outputs=2, name="it")[0],
    "its new shape has another number": lambda g, x: g.Reshape(x, [-1, 5], name="it"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_what_the_count_makes_invalid_is_a_fault(gpnpu, g, message):
    compiled = Compiled(gpnpu, g, [FAULTS[message](g, positive(g, g.feed(with_positive(5))))])
    compiled.matches(with_positive(5))
    assert f"node 'it': {message}" in compiled.fault(with_positive(4))


def test_a_squeeze_without_axes_keeps_the_counted_one(gpnpu, g):
    x = g.Squeeze(g.Unsqueeze(positive(g, g.feed(with_positive(5))), [1]))
    compiled = Compiled(gpnpu, g, [x])
    for count in (0, 5):
        compiled.matches(with_positive(count))
    assert "give it 'axes'" in compiled.fault(with_positive(1))


def test_a_window_at_an_input_is_read_at_run_time(gpnpu, g):
    offset = g.Unsqueeze(g.feed(np.array(12)), [0])
    window = g.Slice(g.array(1, 64, 8), offset, g.Add(offset, [4]), [1], name="window")
    compiled = Compiled(gpnpu, g, [g.Einsum(window, equation="abc->cb")])
    for start in (12, 16, 0, 60):
        compiled.matches(np.array(start))
    assert "'window': its start is 61; expected 0 to 60" in compiled.fault(np.array(61))


def stretched(g):
    """As a speech model's frames follow from its durations."""
    durations = g.Ceil(g.Exp(g.MatMul(g.feed(np.ones((1, 3), np.float32)), g.positive(3, 2) / 3)))
    frames = g.Cast(g.ReduceSum(durations, keepdims=0), to=TensorProto.INT64)
    times = g.Range(np.int64(0), frames, np.int64(1), name="times")
    signal = g.Unsqueeze(g.Sin(g.Cast(times, to=TensorProto.FLOAT)), [0, 1])
    wide = g.Relu(g.ConvTranspose(signal, g.array(1, 4, 4), strides=[2], pads=[1, 1]))
    return [g.Conv(wide, g.array(2, 4, 3), pads=[1, 1])]


def test_a_size_without_a_bound_needs_the_option(gpnpu, g):
    onnx.save(g.model(*stretched(g)), gpnpu.folder / "model.onnx")
    message = gpnpu("compile", "model.onnx", "-o", "model.elf", status=2).stderr
    assert "Range node 'times'" in message
    assert "--max-size" in message
    for limit, cause in (("none=4", "no such node"), ("0", "expected"), ("times=", "expected")):
        assert cause in gpnpu("run", "model.onnx", "--max-size", limit, status=2).stderr


@pytest.mark.parametrize("limit", ["20", "tim*=20"])
def test_going_past_the_option_is_a_fault(gpnpu, g, limit):
    compiled = Compiled(gpnpu, g, stretched(g), "--max-size", limit)
    for level in (1, -1, 1.8):
        compiled.matches(np.full((1, 3), level, np.float32))
    message = compiled.fault(np.full((1, 3), 4, np.float32))
    assert "Range node 'times': its size is " in message
    assert "expected 0 to 20, which --max-size sets" in message


def test_the_option_lowers_a_bound_and_is_never_taken_on_trust(gpnpu, g):
    size = g.Shape(g.NonZero(g.Relu(g.feed(with_positive(3))), name="found"))
    compiled = Compiled(gpnpu, g, [g.Max(size, [6]), g.Less(size, [6])], "--max-size", "found=4")
    compiled.matches(with_positive(4))
    assert "'found': its size is 7; expected 0 to 4" in compiled.fault(with_positive(7))


def test_with_the_option_an_input_may_give_any_size(gpnpu, g):
    shape, limits = g.feed(np.array([3])), [g.feed(np.array(n, np.float32)) for n in (0, 1, 0.3)]
    outputs = [g.ConstantOfShape(shape), g.Range(*limits)]
    compiled = Compiled(gpnpu, g, outputs, "--max-size", "16")
    for size, numbers in ((0, (0, 0.3, 0.1)), (16, (2, -1, -0.25)), (5, (1, 0, 1))):
        compiled.matches(np.array([size]), *(np.array(n, np.float32) for n in numbers))


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_converted_model_ignores_its_tails(gpnpu, g, precision):
    data, keep = g.array(1, 4, 30), g.random.random(30) < 0.6
    keep[0], data[..., 0] = False, 300
    x = g.Compress(g.feed(data), g.feed(keep), axis=2)
    for _ in range(2):
        x = g.Relu(g.Conv(x, g.array(4, 4, 3), g.array(4), pads=[1, 1]))
    model = g.model(x)
    run = gpnpu.run(model, g.inputs, "--precision", precision)
    expected = run_onnxruntime(model, g.inputs)[0]
    assert run.report["precision"] == precision
    assert_quantized_match(run.outputs[0], expected, np.ptp(expected) / 255)


def test_layers_along_a_counted_axis(gpnpu, g):
    keep = np.arange(7) % 3 > 0
    x = g.Compress(g.input(2, 3, 7), g.feed(keep), axis=2)
    steps = g.Transpose(x, perm=[2, 0, 1])
    model = g.model(
        g.InstanceNormalization(x, g.array(3), g.array(3)),
        g.Resize(x, None, np.float32([1, 1, 3])),
        *(g.Resize(x, None, np.float32([1, 1, scale]), mode="linear") for scale in (0.6, 2.5)),
        g.Resize(g.Unsqueeze(x, [0]), None, np.float32([1, 1, 1, 2]), mode="cubic"),
        g.STFT(g.Slice(g.Transpose(x, perm=[0, 2, 1]), [0], [1], [2]), np.int64(2), g.array(2)),
        g.LayerNormalization(steps, g.array(3)),
        g.OneHot(g.ArgMax(x, axis=1), np.int64(3), np.float32([0, 1])),
        *g.LSTM(
            *(steps, g.array(2, 8, 3), g.array(2, 8, 2)),
            hidden_size=2,
            direction="bidirectional",
            outputs=3,
        ),
    )
    outputs = gpnpu.run(model, g.inputs).outputs
    for ours, theirs in zip(outputs, run_onnxruntime(model, g.inputs), strict=True):
        assert_float_match(ours, theirs)


@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique(g, check, is_sorted):
    x = g.random.integers(0, 2, (9, 3))
    check(
        *g.Unique(g.feed(g.random.integers(-5, 5, (4, 6))), sorted=is_sorted, outputs=4),
        *g.Unique(g.feed(np.float32(x)), axis=0, sorted=is_sorted, outputs=4),
        g.Unique(g.feed(np.int8(x.T)), axis=-1, sorted=is_sorted),
        g.Unique(x, sorted=is_sorted),
        exact=True,
    )


def test_suppression_of_what_a_filter_passed(gpnpu, g):
    boxes = g.feed(g.random.uniform(0, 10, (60, 4)).astype(np.float32))
    scores = g.input(60)
    passed = g.Transpose(g.NonZero(g.Greater(scores, 0.0)))
    boxes, scores = g.GatherND(boxes, passed), g.GatherND(scores, passed)
    kept = g.NonMaxSuppression(g.Unsqueeze(boxes, [0]), g.Unsqueeze(scores, [0, 1]), [END], 0.3)
    compiled = Compiled(gpnpu, g, [g.Gather(boxes, g.Gather(kept, np.int64(2), axis=1))])
    for shift in (0, -1.5, -9):
        compiled.matches(g.inputs[0], g.inputs[1] + np.float32(shift))


@pytest.mark.parametrize(
    "consumer",
    [
        lambda g, x: g.Einsum(x, equation="ab->a", name="it"),
        lambda g, x: g.Split(x, axis=1, num_outputs=2, outputs=2, name="it")[0],
        lambda g, x: g.MatMul(g.Transpose(x), x, name="it"),
    ],
)
def test_what_has_no_rule_is_refused(gpnpu, g, consumer):
    x = g.Cast(g.NonZero(g.input(3, 4)), to=TensorProto.FLOAT)
    onnx.save(g.model(consumer(g, x)), gpnpu.folder / "bad.onnx")
    message = gpnpu("run", "bad.onnx", status=2).stderr
    assert "node 'it'" in message
    assert "on data" in message


def test_python_takes_the_option(g, tmp_path):
    model = g.model(*stretched(g))
    onnx.save(model, tmp_path / "model.onnx")
    job = ChimeraJob(tmp_path / "model.onnx", precision="fp32", max_size=[50, "times=20"])
    job.compile()
    (ours,) = job.run_inference_harness(inputs={"input0": g.inputs[0]}).values()
    assert_float_match(ours, run_onnxruntime(model, g.inputs)[0])
