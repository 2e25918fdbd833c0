"""What patterns become in the IR. Their results are checked in test_operators.py."""

import re

import numpy as np
import onnx
import pytest

from support import run_onnxruntime

ZERO = np.int8(-128)


@pytest.fixture
def lowered(gpnpu, g, tmp_path):
    """The kinds of the ops, the terms other than constants, and the whole text."""

    def lower(*outputs):
        onnx.save(g.model(*outputs), tmp_path / "model.onnx")
        text = gpnpu("compile", "model.onnx", "--emit", "ir").stdout
        terms = re.findall(r"^ +t\d+ = (?!f?const)(\w+)", text, re.MULTILINE)
        return re.findall(r"^  (\w+)", text, re.MULTILINE), sorted(terms), text

    return lower


def dequantized_input(g, scale):
    return g.DequantizeLinear(g.input(1, 4, 6, 6, dtype=np.int8), scale, ZERO)


def test_a_quantized_sum_is_two_multiply_adds(g, lowered):
    total = g.Relu(g.Add(dequantized_input(g, 0.1), dequantized_input(g, 0.3)))
    ops, terms, _ = lowered(g.QuantizeLinear(total, 0.7, ZERO))
    assert (ops, terms) == (["map"], ["fload", "fload", "fma", "fma"])


def test_an_input_is_quantized_and_laid_out_once(g, lowered):
    x = g.requantized(g.input(1, 4, 6, 6), 0.1, ZERO)
    w = g.DequantizeLinear(g.array(4, 4, 3, 3, dtype=np.int8), 0.1)
    ops, terms, text = lowered(g.Concat(g.Conv(x, w), g.Relu(g.Conv(x, w)), axis=1))
    assert (ops, terms) == (["map", "contract", "contract"], ["fload", "fma", "fmul"])
    assert text.count("= constant") == 1


def rolled(g, x, shifts):
    for axis, shift in shifts:
        parts = g.Slice(x, [shift], [99], [axis]), g.Slice(x, [0], [shift], [axis])
        x = g.Concat(*parts, axis=axis)
    return x


@pytest.mark.parametrize("shifts", [[(1, 2), (2, 1)], [(2, -1), (0, 1)]], ids=str)
def test_a_roll_along_two_axes_copies_each_element_once(gpnpu, g, lowered, shifts):
    y = rolled(g, g.input(2, 5, 6, 4), shifts)
    assert lowered(y)[2].count("temporary") == 1
    model = g.model(y, rolled(g, y, [(3, 3), (3, 2), (1, 4)]))
    np.testing.assert_equal(gpnpu.run(model, g.inputs).outputs, run_onnxruntime(model, g.inputs))


def test_equal_quantizations_stay_in_integers(g, lowered):
    pools = [g.MaxPool(dequantized_input(g, 0.1), kernel_shape=[2, 2]) for _ in range(2)]
    ops, _, text = lowered(g.QuantizeLinear(g.Flatten(g.Concat(*pools, axis=1)), 0.1, ZERO))
    assert ops == ["reduce", "reduce"]
    assert "float" not in text


def test_unequal_quantizations_are_joined_without_a_float_buffer(g, lowered):
    joined = g.Concat(dequantized_input(g, 0.1), dequantized_input(g, 0.3), axis=1)
    ops, _, text = lowered(g.QuantizeLinear(joined, 0.7, ZERO))
    assert ops == ["map", "map"]
    assert "temporary" not in text


def test_a_reduction_takes_the_expressions_on_both_sides(g, lowered):
    x = g.input(3, 5)
    ops, _, _ = lowered(g.Relu(g.Add(g.ReduceMean(g.Mul(x, x), [1]), g.array(3, 1))))
    assert ops == ["reduce"]


def test_nothing_is_computed_twice(g, lowered):
    quotient = g.Div(g.input(3, 1), g.input(3, 1))
    _, terms, _ = lowered(g.Softmax(g.Add(quotient, g.input(3, 5))), g.Relu(quotient))
    assert (terms.count("fexp"), terms.count("fdiv")) == (1, 2)
