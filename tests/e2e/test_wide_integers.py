"""int64 on a device of 32 bits."""

import numpy as np
import onnx
import onnx.parser
import pytest

from support import run_onnxruntime

X = np.array([1, 2**31 - 1, -(2**31), -3])


def model(body):
    return onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]> g (int64[4] x) => (int64[4] y)
        <int64 top = {{{2**63 - 1}}}, int64 bottom = {{{1 - 2**63}}},
         int64[2, 2] sizes = {{100000, 70000, -3, 2000000000}}, int64 prime = {{1000003}}>
        {{ {body} }}"""
    )


@pytest.mark.parametrize(
    "body",
    [
        "y = Min(x, top)",
        "y = Max(bottom, x)",
        "y = Clip(x, bottom, top)",
        "p = ReduceProd<axes = [0]>(sizes) s = ReduceSum<keepdims = 0>(p) "
        "c = Mod(s, prime) y = Max(x, c)",
    ],
)
def test_wide_constants_with_results_that_fit_are_exact(gpnpu, body):
    (expected,) = run_onnxruntime(model(body), [X])
    np.testing.assert_array_equal(gpnpu.run(model(body), [X]).outputs[0], expected)


@pytest.mark.parametrize("body", ["y = Max(x, top)", "y = Clip(x, top)", "y = Add(x, top)"])
def test_a_wide_constant_that_matters_is_refused(gpnpu, body):
    onnx.save(model(body), gpnpu.folder / "m.onnx")
    assert "constant 'top'" in gpnpu("run", "m.onnx", "--no-db", status=2).stderr


@pytest.mark.parametrize(("body", "warns"), [("y = Mul(x, x)", True), ("y = Max(x, x)", False)])
def test_possible_overflow_is_noted_and_an_elf_keeps_the_note(gpnpu, body, warns):
    onnx.save(model(body), gpnpu.folder / "m.onnx")
    gpnpu("compile", "m.onnx", "-o", "m.elf")
    for words in (["m.onnx"], ["m.elf"], ["m.elf", "--product", "QC-N"]):
        notes = gpnpu("run", *words, "--no-db").stderr
        assert notes.count("int64 in 32 bits, first in Mul node 'Mul_0'") == warns


def test_a_running_sum_of_constants_is_noted_too(gpnpu):
    body = "a = Constant<value_int = 0>() c = CumSum(sizes, a) s = ReduceMin<keepdims = 0>(c) "
    onnx.save(model(body + "y = Max(x, s)"), gpnpu.folder / "m.onnx")
    assert "first in CumSum node" in gpnpu("run", "m.onnx", "--no-db").stderr
