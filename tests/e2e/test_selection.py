"""Pools that select, and outputs whose size depends on data, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from support import run_onnxruntime

WINDOWS = [
    {"kernel_shape": [3], "pads": [1, 2]},
    {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 1], "ceil_mode": 1},
    {"kernel_shape": [2, 3], "dilations": [2, 1]},
    {"kernel_shape": [2, 2, 3], "strides": [2, 1, 2]},
]


@pytest.mark.parametrize("window", WINDOWS)
def test_max_pool_indices_and_lp_pool(g, check, window):
    shape = (2, 3, 7, 8, 5)[: 2 + len(window["kernel_shape"])]
    ties = g.feed(g.array(*shape).round())
    check(
        *g.MaxPool(ties, outputs=2, **window),
        *g.MaxPool(ties, outputs=2, storage_order=1, **window),
        g.MaxPool(g.input(*shape, dtype=np.uint8), outputs=2, **window)[1],
        *(g.LpPool(g.input(*shape), p=p, **window) for p in (1, 2, 3)),
        g.GlobalLpPool(g.input(*shape), p=3),
    )


def test_max_unpool(g, check):
    window = {"kernel_shape": [2, 3], "strides": [2, 3]}
    pooled = g.MaxPool(g.Conv(g.input(2, 3, 6, 9), g.array(4, 3, 1, 1)), outputs=2, **window)
    check(
        g.MaxUnpool(*pooled, **window),
        *(g.Relu(g.MaxUnpool(*pooled, size, **window)) for size in ([2, 4, 6, 9], [2, 4, 7, 11])),
    )


def test_non_zero_and_compress(g, check):
    sparse, x = np.maximum(g.array(3, 4, 50), 0), g.input(4, 6, 3)
    keep = g.feed(np.array([1, 0, 0, 1, 1], bool))
    check(
        *(
            g.NonZero(g.feed(values))
            for values in (sparse, sparse[0, 0] > 0, 0 * sparse, sparse + 1)
        ),
        g.Compress(x, keep, axis=-2),
        g.Compress(x, keep),
        g.ReduceSum(g.Compress(x, np.array([0, 1, 1], bool), axis=0)),
        g.ReduceSum(g.NonZero(sparse)),
    )


def detections(g, batch=2, classes=3, count=60):
    boxes = g.feed(g.random.uniform(0, 10, (batch, count, 4)).astype(np.float32))
    return boxes, g.feed(g.random.uniform(0, 1, (batch, classes, count)).astype(np.float32))


@pytest.mark.parametrize("centred", [0, 1])
def test_non_max_suppression(g, check, centred):
    limits = [
        (),
        ([5],),
        ([2**63 - 1], 0.3),
        ([9], g.feed(np.float32([0.5])), 0.8),
        ([4], 0.5, 2.0),
    ]
    check(
        *(g.NonMaxSuppression(*detections(g), *rest, center_point_box=centred) for rest in limits)
    )


def detector_head(g):
    boxes, scores = detections(g, batch=1)
    selected = g.NonMaxSuppression(boxes, scores, [20], 0.4, 0.6)
    index = g.Gather(selected, np.int64(2), axis=1)
    classes = g.Cast(g.Slice(selected, [1], [2], [1]), to=onnx.TensorProto.FLOAT)
    chosen = g.Mul(g.Squeeze(g.Gather(boxes, index, axis=1), [0]), g.array(4))
    confidence = g.Unsqueeze(g.GatherND(scores, selected), [1])
    return g.Concat(chosen, confidence, classes, axis=1), g.Transpose(
        g.Reshape(chosen, [1, -1, 2, 2])
    )


def test_count_follows_into_later_nodes(g, check):
    check(*detector_head(g))


@pytest.mark.parametrize("options", [(), ("--array-size", "8"), ("--num-cores", "2")], ids=" ".join)
def test_compiled_model_keeps_its_counts(gpnpu, g, options):
    model = g.model(*detector_head(g))
    onnx.save(model, gpnpu.folder / "head.onnx")
    gpnpu("compile", "head.onnx", "-o", "head.elf")
    for scale in (1, 0.7, 0):
        inputs = [g.inputs[0], g.inputs[1] * np.float32(scale)]
        outputs = gpnpu.run("head.elf", inputs, *options).outputs
        for ours, theirs in zip(outputs, run_onnxruntime(model, inputs), strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)


def test_suppression_costs_by_the_boxes_that_pass_and_are_kept(gpnpu, g):
    """Each box is one of 20 that do not overlap, so that many are kept, however many pass."""
    corners = 20 * g.random.integers(0, 20, (1, 20000, 1)) + g.random.random((1, 20000, 4))
    boxes, scores = np.float32(corners + np.array([0, 0, 9, 9])), g.positive(1, 2, 20000)
    least = g.feed(np.float32([0]))
    model = g.model(g.NonMaxSuppression(g.feed(boxes), g.feed(scores), [2**63 - 1], 0.5, least))
    cycles = []
    for threshold in (2, 1.4998, 1.46, 0):
        inputs = [np.float32([threshold]), boxes, scores]
        run = gpnpu.run(model, inputs, "--product", "QC-N")
        np.testing.assert_array_equal(run.outputs[0], run_onnxruntime(model, inputs)[0])
        cycles.append(run.report["metrics"]["cycles"])
    assert cycles == sorted(set(cycles))
    assert cycles[2] - cycles[0] < (cycles[3] - cycles[0]) / 4
