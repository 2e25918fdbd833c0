"""The graph after each pass, and what a node keeps of its origin."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from support import ROOT, assert_float_match, run_onnxruntime

MODEL = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    main (float[N, 2, 4, 4] x) => (float[N, 48] y) {
        [unused] u = Exp (x)
        [flatten] y = Reshape (sum, shape)
        [conv] c = Conv (x, w)
        [block] sum = local.Residual (c)
        [batch] n = Shape <end = 1> (c)
        rest = Constant <value_ints = [-1]> ()
        [join] shape = Concat <axis = 0> (n, rest)
    }
    <domain: "local", opset_import: ["" : 18]>
    Residual (x) => (y) {
        [relu] r = Relu (x)
        [add] y = Add (r, x)
    }"""


def network():
    model = parser.parse_model(MODEL)
    weights = np.random.default_rng(0).standard_normal((3, 2, 1, 1)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return model


def graph_after(gpnpu, model, name, *options, status=0):
    onnx.save(model, gpnpu.folder / "m.onnx")
    words = ("compile", "m.onnx", "--emit", "graph", "--after", name, *options)
    done = gpnpu(*words, status=status)
    return done.stderr if status else done.stdout


def operators(text):
    return re.findall(r": ([\w.]+)\(", text)


def test_each_pass_does_its_part(gpnpu):
    def after(name):
        return graph_after(gpnpu, network(), name, "--batch-size", "2")

    assert operators(after("inline"))[:5] == ["Exp", "Reshape", "Conv", "Relu", "Add"]
    ordered = operators(after("order"))
    assert (ordered[0], ordered[-1], "Exp" in ordered) == ("Conv", "Reshape", False)
    assert "%x: float32[2, 2, 4, 4]" in after("inputs")
    assert "%y: float32[2, 48]" in after("infer")
    folded = after("fold")
    assert operators(folded) == ["Conv", "Relu", "Add", "Reshape"]
    assert "weight %shape: int64[2] = 2, -1" in folded
    assert re.findall(r"%(\w+):.* shared", after("fuse")) == ["c"]
    assert after("layout").count("layout 0231") == 3


def test_the_manual_lists_the_passes(gpnpu):
    listed = graph_after(gpnpu, network(), "nothing", status=2).split("the passes are ")[1]
    section = (ROOT / "docs/compiler.md").read_text().split("## The graph")[1].split("\n## ")[0]
    assert re.findall(r"^\| `(\w+)`", section, re.MULTILINE) == listed.strip().split(", ")


def test_conversion_is_a_pass(gpnpu):
    def after(name):
        return operators(graph_after(gpnpu, network(), name, "--precision", "int8"))

    assert "QuantizeLinear" not in after("plan")
    assert after("convert")[0] == "QuantizeLinear"


def test_an_operator_on_codes_is_rewritten_as_its_parts(gpnpu, g):
    scale, zero = np.float32(0.1), np.uint8(3)
    a, b = g.input(2, 4, dtype=np.uint8), g.array(4, 3, dtype=np.uint8)
    model = g.model(g.QLinearMatMul(a, scale, zero, b, scale, zero, scale, zero))
    assert operators(graph_after(gpnpu, model, "check")) == ["QLinearMatMul"]
    parts = ["DequantizeLinear", "DequantizeLinear", "MatMul", "QuantizeLinear"]
    assert operators(graph_after(gpnpu, model, "rewrite")) == parts


def test_a_graph_that_cannot_run_is_printed_up_to_the_check(gpnpu, g):
    model = g.model(g.Unheard(g.input(2)))
    assert "Unheard" in graph_after(gpnpu, model, "infer")
    assert "unsupported operator: Unheard" in graph_after(gpnpu, model, "check", status=2)


def test_the_graph_never_replaces_its_model(gpnpu):
    graph_after(gpnpu, network(), "infer", "-o", "m.onnx", status=2)
    assert onnx.load(gpnpu.folder / "m.onnx") == network()


def exported_by_torch():
    model = network()
    paths = {"conv": ["layer1", "layer1.0", "layer1.0.conv1", "conv2d"]}
    classes = ["torch.nn.modules.container.Sequential", "Block", "torch.nn.modules.conv.Conv2d"]
    for node in model.graph.node:
        if node.name in paths:
            notes = {
                "name_scopes": ["", *paths[node.name]],
                "class_hierarchy": ["Net", *classes, "aten.conv2d.default"],
            }
            for key, value in notes.items():
                node.metadata_props.add(key=f"pkg.torch.onnx.{key}", value=repr(value))
    return model


def region_names(report):
    return [region["name"] for region in report["regions"]]


@pytest.mark.parametrize("options", [(), ("--precision", "fp16")])
def test_regions_take_module_paths(gpnpu, options):
    x = np.random.default_rng(1).standard_normal((1, 2, 4, 4)).astype(np.float32)
    run = gpnpu.run(exported_by_torch(), [x], *options)
    assert "layer1.0.conv1" in region_names(run.report)
    if not options:
        assert_float_match(run.outputs[0], run_onnxruntime(network(), [x])[0])


@pytest.mark.parametrize("choice", [{"name": "conv"}, {"pattern": "layer1.*"}])
def test_a_quantized_file_keeps_the_paths_that_directives_take(gpnpu, choice):
    onnx.save(exported_by_torch(), gpnpu.folder / "m.onnx")
    directives = {"version": 1, "directives": [{**choice, "precision": "int8"}]}
    (gpnpu.folder / "d.json").write_text(json.dumps(directives))
    options = ("--precision", "fp32", "--directives", "d.json", "--seed", "1")
    gpnpu("quantize", "m.onnx", "-o", "q.onnx", *options)
    regions = gpnpu.json("run", "q.onnx", "--timing-only")["regions"]
    assert {region["name"]: region["precision"] for region in regions}["layer1.0.conv1"] == "int8"
