"""Recurrent networks, attention and Einsum, against ONNX Runtime."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from support import assert_float_match

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent(g, operator, full, source=None, **attributes):
    """With `full`, it has every optional input."""
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    source, width, states = source or g.array, 6 * GATES[operator], 1 + (operator == "LSTM")
    inputs = [g.input(5, 4, 7), source(directions, width, 7), source(directions, width, 6)]
    if full:
        inputs += [source(directions, 2 * width), g.feed(np.array([5, 2, 0, 4], np.int32))]
        inputs += [g.input(directions, 4, 6) for _ in range(states)]
        inputs += [source(directions, 18)] * (states - 1)
    return getattr(g, operator)(*inputs, outputs=1 + states, hidden_size=6, **attributes)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("operator", GATES)
def test_recurrent(g, check, operator, direction):
    check(
        *recurrent(g, operator, False, direction=direction),
        *recurrent(g, operator, True, direction=direction, clip=1.5),
        recurrent(g, operator, True, g.input, direction=direction)[1],
    )


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("GRU", {"linear_before_reset": 1}),
        ("LSTM", {"input_forget": 1}),
        ("RNN", {"activations": ["Relu", "Softplus"], "direction": "bidirectional"}),
        ("GRU", {"activations": ["Softsign", "Elu"], "activation_alpha": [0.7]}),
        ("GRU", {"activations": ["Sigmoid", "ThresholdedRelu"], "activation_alpha": [0.3]}),
        (
            "GRU",
            {
                "activations": ["Sigmoid", "Affine"],
                "activation_alpha": [0.3],
                "activation_beta": [0.1],
            },
        ),
        (
            "LSTM",
            {
                "activations": ["HardSigmoid", "LeakyRelu", "ScaledTanh"],
                "activation_alpha": [0.3, 0.1, 1.2],
                "activation_beta": [0.4, 0.8],
            },
        ),
    ],
)
def test_recurrent_attributes(g, check, operator, attributes):
    check(*recurrent(g, operator, True, **attributes))


def test_recurrence_weights_are_read_once(g, check):
    report = check(
        g.RNN(g.input(20, 1, 4), g.array(1, 64, 4), g.array(1, 64, 64) / 8, hidden_size=64)
    )
    assert report["metrics"]["ext_rd_bytes"] < 1.5 * 64 * 64 * 4


def assert_like_reference(gpnpu, g, *outputs):
    """For what ONNX Runtime does not implement."""
    model = g.model(*outputs)
    feeds = {port.name: array for port, array in zip(g.ports, g.inputs, strict=True)}
    expected = ReferenceEvaluator(model).run(None, feeds)
    for ours, theirs in zip(gpnpu.run(model, g.inputs).outputs, expected, strict=True):
        assert_float_match(ours, theirs)


def test_recurrent_with_batch_first(gpnpu, g):
    weights = g.array(1, 18, 7), g.array(1, 18, 6)
    assert_like_reference(
        gpnpu, g, *g.GRU(g.input(4, 5, 7), *weights, outputs=2, hidden_size=6, layout=1)
    )


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(3, 4), (4, 5)]),
        ("bhqd, bhkd -> bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ibnd,jbnd->bnij", [(4, 2, 3, 5), (6, 2, 3, 5)]),
        ("...ij,...jk->...ki", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("...ii->...i", [(2, 4, 4)]),
        ("ii", [(4, 4)]),
        ("cab", [(2, 3, 4)]),
        ("i,j->ji", [(3,), (4,)]),
        ("i,i", [(9,), (9,)]),
        ("abc,cd,de,x->ea", [(2, 3, 4), (4, 5), (5, 6), (3,)]),
        ("abc,acb->a", [(2, 3, 4), (2, 4, 3)]),
        (",ij->j", [(), (1, 4)]),
    ],
)
def test_einsum(g, check, equation, shapes):
    first, *rest = shapes
    check(
        g.Einsum(*(g.input(*shape) for shape in shapes), equation=equation),
        g.Einsum(g.input(*first), *(g.array(*shape) for shape in rest), equation=equation),
        g.Einsum(
            *(g.feed(g.random.integers(-9, 9, s, np.int32)) for s in shapes), equation=equation
        ),
    )


@pytest.mark.parametrize(
    "equation", ["ij", "ij,jk,k", "ijk,jk", "ij,ik", "ij,jk->ii", "i1,jk", "ij,jk->z"]
)
def test_bad_einsum_is_refused(gpnpu, g, equation):
    model = g.model(g.Einsum(g.input(3, 4), g.input(4, 5), equation=equation))
    (gpnpu.folder / "bad.onnx").write_bytes(model.SerializeToString())
    assert f"equation '{equation}'" in gpnpu("run", "bad.onnx", status=2).stderr


@pytest.mark.parametrize("stage", range(4))
def test_attention_with_a_cache(g, check, stage):
    g.opset = 23
    tensors = g.input(2, 4, 3, 8), g.input(2, 2, 3, 8), g.input(2, 2, 3, 6), g.input(3, 8)
    past = g.input(2, 2, 5, 8), g.input(2, 2, 5, 6)
    check(*g.Attention(*tensors, *past, outputs=4, qk_matmul_output_mode=stage, scale=0.3))


def test_attention(g, check):
    g.opset = 23
    x = g.input(2, 5, 24), g.input(2, 7, 8), g.input(2, 7, 10)
    heads, mask = {"q_num_heads": 6, "kv_num_heads": 2}, g.array(2, 1, 5, 7) > -0.5
    check(
        g.Attention(*x, **heads),
        g.Attention(*x, **heads, is_causal=1, softcap=1.5),
        g.Attention(*x, g.feed(mask), **heads),
        g.Attention(*x, g.array(6, 5, 7), **heads, is_causal=1),
    )


def test_attention_windows_and_padding(gpnpu, g):
    g.opset = 25
    x, counts = [g.input(2, 2, tokens, 4) for tokens in (3, 7, 7)], g.feed(np.array([2, 6]))
    assert_like_reference(
        gpnpu,
        g,
        g.Attention(*x, None, None, None, counts, is_causal=1),
        g.Attention(*x, g.input(3, 6), None, None, counts),
        g.Attention(*x, left_window_size=1, right_window_size=2),
        g.Attention(*x, None, None, None, counts, is_causal=1, left_window_size=2),
    )


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(g, check, interleaved):
    g.opset, positions = 23, g.feed(g.random.integers(0, 9, (2, 5)))
    check(
        g.RotaryEmbedding(
            g.input(2, 3, 5, 8), g.array(9, 4), g.array(9, 4), positions, interleaved=interleaved
        ),
        g.RotaryEmbedding(
            g.input(2, 5, 24),
            g.input(2, 5, 3),
            g.input(2, 5, 3),
            interleaved=interleaved,
            num_heads=3,
            rotary_embedding_dim=6,
        ),
    )
