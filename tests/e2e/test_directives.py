"""--directives and --io-to-ignore."""

import json

import numpy as np
import onnx
import pytest

from support import assert_float_match, run_onnxruntime

SIDE, CHANNELS = 24, 16
RESULT_BYTES = SIDE * SIDE * CHANNELS * 4


@pytest.fixture
def net(gpnpu, g, tmp_path):
    """Runs a small network under some directives, and checks its output."""
    x = g.input(1, 8, SIDE, SIDE)
    x = g.Relu(g.Conv(x, g.array(CHANNELS, 8, 3, 3), pads=[1] * 4, name="first"), name="relu")
    x = g.Conv(x, g.array(CHANNELS, CHANNELS, 1, 1), name="block/conv")
    x = g.Tanh(g.Mul(g.GlobalAveragePool(x, name="block/pool"), 0.01), name="last")
    model = g.model(x)
    onnx.save(model, tmp_path / "model.onnx")

    def run(directives, *options, exact=True):
        (tmp_path / "d.json").write_text(json.dumps({"version": 1, "directives": directives}))
        run = gpnpu.run(model, g.inputs, "--directives", "d.json", *options)
        if exact:
            assert_float_match(run.outputs[0], run_onnxruntime(model, g.inputs)[0])
        return run.report

    return run


def regions(report, key):
    return {region["name"]: region[key] for region in report["regions"]}


def test_precision_by_name_pattern_and_type(net):
    def convolutions(directives, *options):
        found = regions(net(directives, *options, exact=False), "precision")
        return found["first"], found["block/conv"]

    assert convolutions([{"name": "first", "precision": "fp16"}]) == ("fp16", "fp32")
    assert convolutions([{"pattern": "block/*", "precision": "int8"}]) == ("fp32", "int8")
    assert convolutions(
        [{"type": "Conv", "precision": "fp16"}, {"name": "first", "precision": "fp32"}],
        "--precision=int8",
    ) == ("fp32", "fp16")


def test_a_fusion_boundary_ends_a_region(net):
    fused = regions(net([]), "nodes")
    assert (fused["first"], fused["block/pool"][-1]) == (["first", "relu"], "last")
    boundaries = [{"name": name, "fusion_boundary": True} for name in ("first", "block/pool")]
    cut = regions(net(boundaries), "nodes")
    assert (cut["first"], cut["relu"], cut["block/pool"]) == (["first"], ["relu"], ["block/pool"])
    assert regions(net(boundaries, "--precision=int8", exact=False), "nodes")["relu"][0] != "first"


@pytest.mark.parametrize("tile", [{"rows": 48}, {"columns": 4}, {"depth": 24, "rows": 100}])
def test_a_tile_size_cuts_the_work(net, tile):
    whole, tiled = net([]), net([{"name": "first", "tile_size": tile}])
    assert tiled["metrics"]["instructions"] > whole["metrics"]["instructions"]
    assert regions(tiled, "cycles")["first"] > regions(whole, "cycles")["first"]


def test_an_external_result_is_written_and_read_once(net):
    plain, placed = net([]), net([{"name": "relu", "placement": "external"}])
    assert placed["compile"]["max_temp_ext_bytes"] == RESULT_BYTES
    for key in ("ext_wr_bytes", "ext_rd_bytes"):
        assert placed["metrics"][key] - plain["metrics"][key] == RESULT_BYTES
    net([{"pattern": "*", "placement": "external"}], "--num-cores", 2)


def test_a_result_placed_in_the_ocm_stays_there_or_is_refused(gpnpu, g, tmp_path):
    x = g.input(1, 1, 44, 44)
    a, b = (g.Conv(x, g.array(16, 1, 1, 1), name=name) for name in "ab")
    model = g.model(g.MatMul(a, b))
    for name in "ab":
        (tmp_path / "d.json").write_text(json.dumps([{"name": name, "placement": "ocm"}]))
        run = gpnpu.run(model, g.inputs, "--directives", "d.json", "--ocm-size", "256kB")
        assert regions(run.report, "ext_wr_bytes")[name] == 0
        assert run.report["compile"]["max_temp_ext_bytes"] > 0
    (tmp_path / "d.json").write_text(json.dumps([{"type": "Conv", "placement": "ocm"}]))
    with pytest.raises(AssertionError, match=r"status 2.*in the OCM, where its \d+ kB do not fit"):
        gpnpu.run(model, g.inputs, "--directives", "d.json", "--ocm-size", "256kB")


def test_a_compiled_model_keeps_them_when_planned_again(gpnpu, net):
    directive = {"name": "first", "tile_size": {"columns": 4}, "placement": "external"}
    expected = net([directive], "--product", "QC-N")
    gpnpu("compile", "model.onnx", "--directives", "d.json", "-o", "model.elf")
    assert gpnpu.json("run", "model.elf", "--product", "QC-N")["metrics"] == expected["metrics"]
    text = gpnpu("compile", "model.elf", "--emit", "ir").stdout
    assert '"first" external' in text
    assert "block of i4 <= 4" in text


def test_a_sweep_does_not_resume_from_runs_without_them(gpnpu, net):
    expected = net([{"name": "first", "placement": "external"}])["metrics"]
    gpnpu("sweep", "model.onnx")
    assert gpnpu.json("sweep", "model.onnx", "--directives", "d.json")[0]["metrics"] == expected


def test_a_hand_written_file_works(gpnpu, net, tmp_path):
    expected = net([{"type": "Conv", "tile_size": {"rows": 48}, "fusion_boundary": True}])
    (tmp_path / "d.json").write_bytes(
        b'\xef\xbb\xbf[ // why\r\n{"Fusion-Boundary": "TRUE", "TILE_SIZE": {"Rows": "48"},\r\n'
        b'"Type": "conv"},]'
    )
    actual = gpnpu.json("run", "model.onnx", "--directives", "d.json")
    assert actual["metrics"] == expected["metrics"]


@pytest.mark.parametrize(
    ("directive", "message"),
    [
        ({"name": "frist", "precision": "fp16"}, "name 'frist'; did you mean 'first'"),
        ({"pattern": "block", "precision": "fp16"}, "no node has the pattern 'block'"),
        ({"name": "first", "type": "Relu", "precision": "fp16"}, "name 'first' and type 'Relu'"),
        ({"name": "first", "precison": "fp16"}, "did you mean 'precision'"),
        ({"name": "first", "precision": "int4"}, "'int4'; expected int8"),
        ({"name": "first", "tile_size": 64}, "expected an object with rows"),
        ({"name": "first", "tile_size": {"rows": 0}}, "'rows' is 0"),
        ({"name": "first"}, "sets nothing"),
        ({"precision": "fp16"}, "chooses no nodes"),
        ({"name": "last", "precision": "int8"}, "no effect on Tanh node 'last'"),
        ({"name": "relu", "tile_size": {"rows": 8}}, "for convolutions and matrix products"),
        ({"name": "last", "placement": "ocm"}, "a graph output"),
    ],
)
def test_a_directive_without_effect_is_refused(net, directive, message):
    with pytest.raises(AssertionError, match=rf"status 2.*d\.json: directive 2: .*{message}"):
        net([{"name": "block/conv", "placement": "auto"}, directive])


def test_ignored_ports_go_with_what_only_they_need(gpnpu, g):
    extra, x, _unused = g.input(3), g.input(2, 3), g.input(1)
    kept = g.Relu(x)
    model = g.model(g.NoSuchOperator(g.Add(kept, extra)), kept)
    run = gpnpu.run(model, [g.inputs[1]], "--io-to-ignore", "t2_0, input2")
    np.testing.assert_array_equal(run.outputs, [np.maximum(g.inputs[1], 0)])
    assert [port["name"] for port in run.report["inputs"]] == ["input1"]
    for names, message in [
        ("input1", "output 't2_0' needs input 'input1'"),
        ("t2_0,t0_0", "one must stay"),
        ("input_1", "did you mean 'input1'"),
    ]:
        with pytest.raises(AssertionError, match=f"status 2.*{message}"):
            gpnpu.run(model, [], "--io-to-ignore", names)
