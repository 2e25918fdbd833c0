"""ONNX files that are unusual, and files that are wrong."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from graphs import field
from support import assert_float_match, run_onnxruntime


@pytest.fixture
def layer(g):
    return g.model(g.Relu(g.Gemm(g.input(2, 8), g.array(8, 4), g.array(4))))


@pytest.fixture
def refusal(gpnpu, tmp_path):
    """The message for a ModelProto, bytes or a path, which must name the file."""

    def message(model, *options):
        path = tmp_path / "bad.onnx"
        if isinstance(model, onnx.ModelProto):
            path.write_bytes(model.SerializeToString())
        elif isinstance(model, bytes):
            path.write_bytes(model)
        else:
            path = model
        text = gpnpu("run", path, "--no-db", *options, status=2).stderr
        assert path.name in text
        return text

    return message


def test_unusual_files_are_read(gpnpu, g, layer, tmp_path):
    expected = run_onnxruntime(layer, g.inputs)
    graph = layer.graph
    graph.node.append(helper.make_node("Unheard", ["input0"], ["unused"]))
    graph.node.reverse()
    for node in graph.node:
        node.name = "same"
    for tensor in graph.initializer:
        graph.input.append(helper.make_tensor_value_info(tensor.name, 1, tensor.dims))
        tensor.float_data.extend(np.frombuffer(tensor.raw_data, np.float32))
        tensor.ClearField("raw_data")
    graph.initializer.append(helper.make_tensor("spare", TensorProto.INT4, [2], [1, 2]))
    path = tmp_path / "new.onnx"
    path.write_bytes(layer.SerializeToString() + field(999, b"from a later version"))
    run = gpnpu.run(path, g.inputs)
    assert_float_match(run.outputs[0], expected[0])
    assert ["same", "same#2"] in [region["nodes"] for region in run.report["regions"]]


def test_opset_6_broadcasts_from_an_axis(gpnpu, g):
    g.opset = 6
    addend = g.array(3)
    model = g.model(g.Clip(g.Add(g.input(2, 3, 4), addend, broadcast=1, axis=1), min=-0.5))
    expected = np.maximum(g.inputs[0] + addend[:, None], -0.5)
    assert_float_match(gpnpu.run(model, g.inputs).outputs[0], expected)


def test_an_input_may_decide_a_shape(gpnpu, g, refusal):
    model = g.model(g.Reshape(g.input(6), g.feed(np.array([3, -1]))))
    assert gpnpu.run(model, g.inputs).outputs[0].shape == (3, 2)
    assert "input 'shape' must be a constant" in refusal(model)


def test_symbolic_dimensions(gpnpu, g, refusal):
    model = g.model(g.Add(g.input(1, 1), g.input(1, 1)))
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
        port.type.tensor_type.shape.dim[1].dim_param = "width"
    assert "--shape" in refusal(model)
    assert gpnpu.run(model, (), "--shape", "input1=3x5").outputs[0].shape == (3, 5)


def test_truncated_and_foreign_files(layer, refusal):
    whole = layer.SerializeToString()
    for data in (whole[:40], whole[:-30], b"<html>", b"version https://git-lfs.github.com/spec"):
        assert "not an ONNX model" in refusal(data)


def test_deep_nesting(refusal):
    graph = b""
    for _ in range(3000):
        graph = field(1, field(5, field(6, graph)))
    assert "nest more than 100" in refusal(field(7, graph))


def test_all_unsupported_operators_are_listed(g, refusal):
    x = g.First(g.First(g.input(2), name="early"))
    text = refusal(g.model(g.Relu(g.Second(x, domain="org.example"), slope=1.0)))
    assert "First (node 'early' and 1 more), org.example.Second (node" in text
    assert "Relu with attribute 'slope'" in text


BAD_NODES = {
    "shapes 2x3 and 4 do not broadcast": lambda g: g.Add(g.input(2, 3), g.array(4)),
    "input 1 has type int64": lambda g: g.Add(g.input(2), [1]),
    "needs input 1": lambda g: g.MatMul(g.input(2, 2)),
    "cannot be multiplied": lambda g: g.MatMul(g.input(2, 3), g.array(2, 3)),
    "does not fit an input": lambda g: g.Conv(g.input(1, 3, 4, 4), g.array(2, 2, 1, 1)),
    "'strides' holds 0": lambda g: g.MaxPool(g.input(1, 1, 4), kernel_shape=[2], strides=[0]),
    "'auto_pad' is 'FULL'": lambda g: g.Conv(g.input(1, 1, 4), g.array(1, 1, 2), auto_pad="FULL"),
    "axis 2 is out of range": lambda g: g.Softmax(g.input(2, 3), axis=2),
    "'axis' has type FLOAT": lambda g: g.Softmax(g.input(2, 3), axis=1.0),
    "listed twice": lambda g: g.Transpose(g.input(2, 3), perm=[0, 0]),
    "2x3 cannot become 4x1": lambda g: g.Reshape(g.input(2, 3), [4, -1]),
    "rank 9; the limit is 8": lambda g: g.Reshape(g.input(1), [1] * 9),
    "the limit is 1099511627776": lambda g: g.ConstantOfShape([1 << 30] * 3),
    "has type string": lambda g: g.Identity(np.array(["text"], object)),
    "do not add up": lambda g: g.Split(g.input(5), [2, 2], outputs=2)[0],
}


@pytest.mark.parametrize("complaint", BAD_NODES)
def test_a_bad_node_is_named(g, refusal, complaint):
    model = g.model(BAD_NODES[complaint](g))
    model.graph.node[0].name = "culprit"
    text = refusal(model)
    assert "node 'culprit'" in text
    assert complaint in text


def test_bad_structure(g, layer, refusal):
    gemm, relu = layer.graph.node
    gemm.input[0] = "nowhere"
    assert "'nowhere' is used" in refusal(layer)
    gemm.input[0] = relu.output[0]
    assert "cycle" in refusal(layer)
    gemm.input[0] = "input0"
    layer.graph.initializer[0].dims[0] = 9
    assert "holds 128 bytes" in refusal(layer)
    relu.output[0] = gemm.output[0]
    assert "defined twice" in refusal(layer)


def test_external_data(gpnpu, g, layer, refusal, tmp_path):
    expected = run_onnxruntime(layer, g.inputs)
    folder = tmp_path / "model"
    folder.mkdir()
    tensor = layer.graph.initializer[0]
    data = b"odd" + tensor.raw_data
    for path in (folder / "inside.bin", tmp_path / "outside.bin"):
        path.write_bytes(data)
    (folder / "short.bin").write_bytes(data[:-1])
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="offset", value="3")
    location = tensor.external_data.add(key="location")

    def stored_at(name):
        location.value = str(name)
        (folder / "model.onnx").write_bytes(layer.SerializeToString())
        return folder / "model.onnx"

    assert_float_match(gpnpu.run(stored_at("inside.bin"), g.inputs).outputs[0], expected[0])
    for name in ("../outside.bin", tmp_path / "outside.bin", "link.bin", "../absent.bin"):
        assert "outside the model's folder" in refusal(stored_at(name), "--random-weights")
    assert "has only 130" in refusal(stored_at("short.bin"), "--random-weights")
    assert "--random-weights" in refusal(stored_at("absent.bin"))
    made_up = gpnpu.run(stored_at("absent.bin"), g.inputs, "--random-weights").outputs[0]
    assert 0.1 < made_up.max() < 10
