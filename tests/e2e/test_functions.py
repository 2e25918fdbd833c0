"""A model's own functions, and If."""

import numpy as np
import onnx
import pytest
from onnx import parser

from support import assert_float_match, run_onnxruntime

X = np.random.default_rng(0).standard_normal((1, 6)).astype(np.float32)
HEADER = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>'
LOCAL = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'


def assert_matches(gpnpu, model, *inputs):
    run = gpnpu.run(model, inputs)
    for ours, theirs in zip(run.outputs, run_onnxruntime(model, inputs), strict=True):
        assert_float_match(ours, theirs)
    return run.report


def refusal(gpnpu, text):
    onnx.save(parser.parse_model(HEADER + text), gpnpu.folder / "bad.onnx")
    return gpnpu("run", "bad.onnx", status=2).stderr


def test_functions_nest_and_pass_attributes(gpnpu):
    model = parser.parse_model(f"""{HEADER}
        main (float[1, 6] x) => (float[1, 6] y, float[1, 6] z, float[1, 6] t) {{
            y, t = local.Block <slope = 0.5> (x)
            z, unused = local.Block (t, half)
            half = Constant <value_float = 0.5> ()
        }}
        {LOCAL}
        Block <slope: float = 0.25> (x, most) => (y, z) {{
            t = local.Leak <rate: float = @slope> (x)
            y = Clip (t, , most)
            z = local.Leak (y)
        }}
        {LOCAL}
        Leak <rate> (y) => (x) {{
            t = Neg (y)
            x = LeakyRelu <alpha: float = @rate> (t)
        }}""")
    assert_matches(gpnpu, model, X)


def test_overloads_differ(gpnpu):
    model = parser.parse_model(f"""{HEADER}
        main (float[1, 6] x) => (float[1, 6] y) {{ t = local.F (x)  y = local.F (t) }}
        {LOCAL} F (x) => (y) {{ y = Neg (x) }}
        {LOCAL} F (x) => (y) {{ y = Exp (x) }}""")
    model.functions[1].overload = model.graph.node[1].overload = "other"
    assert_float_match(gpnpu.run(model, [X]).outputs[0], np.exp(-X))


def test_recursion_is_refused(gpnpu):
    text = (
        f"main (float[2] x) => (y) {{ y = local.F (x) }} {LOCAL} F (x) => (y) {{ y = local.F (x) }}"
    )
    assert "functions call themselves" in refusal(gpnpu, text)


@pytest.mark.parametrize("batch", [1, 2])
def test_if_on_a_shape(gpnpu, batch):
    """The branch that is not taken would be an error."""
    model = parser.parse_model(f"""{HEADER}
        main (float[n, 6] x) => (y) {{ t = Abs (x)  u = local.Drop (t)  y = local.Drop (u) }}
        {LOCAL}
        Drop (x) => (y) {{
            one = Constant <value_ints = [1]> ()
            size = Shape <end = 1> (x)
            single = Equal (size, one)
            y = If (single) <
                then_branch = yes () => (r) <int64[1] axes = {{0}}> {{ r = Squeeze (x, axes) }},
                else_branch = no () => (r) {{
                    other = Not (single)
                    r = If (other) <
                        then_branch = a () => (s) {{ s = Exp (x) }},
                        else_branch = b () => (s) {{ s = Sin (x) }}
                    >
                }}
            >
        }}""")
    assert_matches(gpnpu, model, X.repeat(batch, 0))


CHOICE = """main (float[1, 6] x, bool c) => (y) {
    y = If (c) <
        then_branch = a () => (r) { r = Neg (x) },
        else_branch = b () => (r) { r = Det (x) }
    >
}"""


def test_if_on_a_given_input(gpnpu):
    outputs = gpnpu.run(parser.parse_model(HEADER + CHOICE), [X, np.array(True)]).outputs
    np.testing.assert_array_equal(outputs[0], -X)


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_a_chosen_branch_is_converted(gpnpu, precision):
    model = parser.parse_model(f"""{HEADER}
        main (float[1, 6] x) => (float[1, 2] y) <bool c = {{0}}> {{
            t = If (c) <
                then_branch = a () => (r) {{ r = Det (x) }},
                else_branch = b () => (r)
                <float[6, 2] w = {{1, 2, 3, 4, 5, 6, 6, 5, 4, 3, 2, 1}}> {{
                    r = MatMul (x, w)
                }}
            >
            y = Neg (t)
        }}""")
    onnx.save(model, gpnpu.folder / "float.onnx")
    x = X / abs(X).max() / 2
    expected = -x @ np.array([1, 2, 3, 4, 5, 6, 6, 5, 4, 3, 2, 1], np.float32).reshape(6, 2)
    outputs = gpnpu.run("float.onnx", [x], "--precision", precision).outputs
    if precision == "int8":
        gpnpu("quantize", "--seed=0", "float.onnx", "-o", "int8.onnx")
        outputs += run_onnxruntime(gpnpu.folder / "int8.onnx", [x])
    for output in outputs:
        np.testing.assert_allclose(output, expected, atol=0.2)


def test_unlike_branches_need_a_known_condition(gpnpu):
    message = refusal(gpnpu, CHOICE)
    assert "If node" in message
    assert "must be a constant" in message
