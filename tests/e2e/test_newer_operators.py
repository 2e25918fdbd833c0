"""Operators that ONNX's suite covers only at toy sizes, and sparse weights."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from support import assert_float_match, run_onnxruntime

SMALL_CORES = ("--product", "QC-N", "--num-cores", "3", "--ocm-size", "256kB")


@pytest.fixture
def judge(gpnpu, g):
    g.opset = 29

    def compare(*outputs):
        model = g.model(*outputs)
        feeds = {port.name: x for port, x in zip(g.ports, g.inputs, strict=True)}
        expected = ReferenceEvaluator(model).run(None, feeds)
        run = gpnpu.run(model, g.inputs, *SMALL_CORES)
        for ours, theirs in zip(run.outputs, expected, strict=True):
            (assert_float_match if ours.dtype.kind == "f" else np.testing.assert_array_equal)(
                ours, theirs
            )

    return compare


def test_streaming_layers(g, judge):
    x, past = g.input(2, 24, 50), g.input(2, 24, 6)
    convolved = g.CausalConvWithState(
        x, g.array(24, 1, 4), g.array(24), past, dilation=2, activation="silu", outputs=2
    )
    keys, values = g.feed(g.array(2, 20, 32) / 4), g.input(2, 20, 32)
    gates = g.feed(-g.positive(2, 20, 64) / 9), g.feed(g.positive(2, 20, 4) / 2)
    heads = {"q_num_heads": 2, "kv_num_heads": 2, "v_num_heads": 4}
    attended = g.LinearAttention(values, keys, values, None, *gates, **heads, outputs=3)
    judge(*convolved, *attended, g.LogCumSumExp(g.feed(30 * g.array(3, 777)), axis=1))


@pytest.mark.parametrize("chosen", [range(7), [6], [0, 3]])
def test_grouped_matmul_whatever_the_rows_choose(gpnpu, g, chosen):
    g.opset = 29
    x, w, bias = g.array(45, 16), g.array(7, 16, 9), g.array(7, 9)
    groups = g.random.choice(chosen, (45, 2))
    run = gpnpu.run(g.model(g.GroupedMatMul(g.feed(x), w, g.feed(groups), bias)), g.inputs)
    assert_float_match(run.outputs[0], np.einsum("mk,mskn->msn", x, w[groups]) + bias[groups])
    assert run.report["regions"][-1]["macs"] <= 2 * 90 * 16 * 9


@pytest.mark.parametrize(
    ("radix", "grouping"),
    [(256, {"bits": 8}), (3, {"radix": 3, "group_size": 39}), (16, {"radix": 16, "group_size": 8})],
)
def test_packing(g, judge, radix, grouping):
    codes = g.feed(g.random.integers(0, radix, (100, 3), np.uint8))
    words = g.Pack(codes, axis=0, output_type=onnx.TensorProto.UINT32, **grouping)
    judge(words, g.Unpack(words, np.int64(100), axis=0, **grouping))


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_tf_idf(g, check, mode):
    items = np.array([1, -2, 3 + 2**32, 3])
    pool = [*items[:3], *items[[0, 1, 2, 2, 3, 0]], *items[[0, 0, 1, 2, 3, 1]]]
    attributes = {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 2}
    attributes |= {"ngram_counts": [0, 3, 9], "ngram_indexes": [7, 0, 2, 1, 6, 3, 5, 4]}
    text = g.feed(g.random.choice(items, (5, 12)))
    check(g.TfIdfVectorizer(text, mode=mode, pool_int64s=pool, weights=g.positive(8), **attributes))


def forest_model(g, trees=6, depth=4, **changes):
    """Full trees with every kind of test, on features that often equal a split or are missing."""
    inner, draw = 2**depth - 1, g.random.integers
    count, local = trees * inner, np.arange(trees * inner) % inner
    tree, is_last = np.arange(count) // inner, local >= inner // 2
    modes = np.uint8(draw(0, 7, count))
    members = [[*g.random.permutation(3)[:2] + 1, np.nan] for _ in range(sum(modes == 6))]
    attributes = {
        "n_targets": 3,
        "tree_roots": np.arange(trees) * inner,
        "nodes_featureids": draw(0, 5, count),
        "nodes_missing_value_tracks_true": draw(0, 2, count),
        "leaf_targetids": draw(0, 3, count + trees),
        "nodes_modes": numpy_helper.from_array(modes),
        "nodes_splits": numpy_helper.from_array(np.float32(draw(0, 4, count))),
        "leaf_weights": numpy_helper.from_array(g.array(count + trees)),
        "membership_values": numpy_helper.from_array(np.float32(members).ravel()),
    }
    for side, child in (("true", 2 * local + 1), ("false", 2 * local + 2)):
        attributes[f"nodes_{side}leafs"] = np.int64(is_last)
        attributes[f"nodes_{side}nodeids"] = child + tree * inner + is_last * (tree - inner)
    x = g.feed(g.random.choice(np.float32([0, 1, 2, 3, np.nan]), (200, 5)))
    model = g.model(g.TreeEnsemble(x, domain="ai.onnx.ml", **attributes | changes))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 5))
    return model


@pytest.mark.parametrize(("function", "transform"), [(0, 0), (1, 1), (1, 2), (2, 0), (3, 0)])
def test_tree_ensemble(gpnpu, g, function, transform):
    model = forest_model(g, aggregate_function=function, post_transform=transform)
    [ours] = gpnpu.run(model, g.inputs, *SMALL_CORES).outputs
    # ONNX Runtime numbers the two transforms the other way round.
    [setting] = (each for each in model.graph.node[0].attribute if each.name == "post_transform")
    setting.i = 0
    [y] = run_onnxruntime(model, g.inputs)
    softmax, logistic = np.exp(y) / np.exp(y).sum(1, keepdims=True), 1 / (1 + np.exp(-y))
    assert_float_match(ours, (y, softmax, logistic)[transform])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"nodes_truenodeids": [0] * 90}, "a tree has a circle"),
        ({"nodes_featureids": [5] * 90}, "'nodes_featureids' holds 5; expected 0 to 4"),
        ({"nodes_falseleafs": [0]}, "'nodes_falseleafs' has only 1 values"),
    ],
)
def test_a_broken_tree_is_named(gpnpu, g, changes, cause):
    onnx.save(forest_model(g, **changes), gpnpu.folder / "model.onnx")
    assert cause in gpnpu("run", "model.onnx", "--no-db", status=2).stderr


def test_batch_normalization_in_training_mode(g, check):
    x = g.Conv(g.input(3, 2, 5, 5), g.array(4, 2, 3, 3))
    parameters = g.array(4), g.array(4), g.array(4), g.positive(4)
    check(*g.BatchNormalization(x, *parameters, training_mode=1, momentum=0.7, outputs=3))


def test_a_crop_may_reach_into_the_padding(g, check):
    check(g.Pad(g.input(3, 4), [-5, 6, 4, -5], 7.0), exact=True)


def sparse_model(g, indices):
    values, indices = np.float32([1.5, -2, 3]), numpy_helper.from_array(np.int64(indices))
    sparse = helper.make_sparse_tensor(numpy_helper.from_array(values, "w"), indices, [4, 3])
    model = g.model(g.MatMul(g.input(2, 4), g.Add("w", g.Constant(sparse_value=sparse))))
    model.graph.sparse_initializer.append(sparse)
    return model


@pytest.mark.parametrize("indices", [[1, 5, 11], [[0, 1], [1, 2], [3, 2]]])
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_sparse_weights(gpnpu, g, indices, precision):
    dense = np.zeros((4, 3), np.float32)
    dense.flat[[1, 5, 11]] = 3, -4, 6
    [y] = gpnpu.run(sparse_model(g, indices), g.inputs, "--precision", precision).outputs
    assert_float_match(y, g.inputs[0] @ dense)


@pytest.mark.parametrize(
    ("indices", "cause"),
    [([1, 5, 12], "index 12; expected 0 to 11"), ([[0, 1], [1, 2]], "expected int64 3x2")],
)
def test_bad_sparse_indices_are_named(gpnpu, g, indices, cause):
    onnx.save(sparse_model(g, indices), gpnpu.folder / "model.onnx")
    assert cause in gpnpu("run", "model.onnx", "--no-db", status=2).stderr
