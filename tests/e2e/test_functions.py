"""A model's own functions."""

import numpy as np
import onnx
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
