"""float64, which the device lacks: it is moved and folded exactly, and narrowed only if asked."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from gpnpu import ChimeraJob, UnsupportedError
from support import run_onnxruntime

BIG = np.float64(1.7e9)


def test_constants_are_folded_in_float64(g, gpnpu):
    gap = g.Sub(g.Add(BIG, np.float64(30)), BIG)
    y = g.Add(g.feed(np.float32([0, 1])), g.Cast(gap, to=TensorProto.FLOAT))
    for options in ([], ["--precision", "fp32"]):
        outputs = gpnpu.run(g.model(gap, y), g.inputs, *options).outputs
        assert (outputs[0].tolist(), outputs[1].tolist()) == (30, [30, 31])


def test_folded_operators_match_onnx_runtime(g, gpnpu):
    x = g.name(g.random.standard_normal((3, 5)))
    steps = g.Range(np.float64(1e9), np.float64(1e9 + 2.25), np.float64(0.5))
    angles = g.Div(g.Cast(np.arange(5) + 2**40, to=TensorProto.DOUBLE), g.Pow(np.float64(3), x))
    model = g.model(
        g.Sin(g.Mul(steps, x)),
        angles,
        g.Exp(g.Neg(g.Sqrt(g.Abs(x)))),
        g.Clip(g.Add(x, BIG), np.float64(BIG - 0.5)),
        g.Max(x, g.Tanh(x), g.Reciprocal(x)),
        g.Mod(g.Add(x, BIG), np.float64(7), fmod=1),
        g.Less(g.Add(x, BIG), BIG),
        g.ReduceMean(x, [0], keepdims=0),
        g.ReduceSum(x),
        g.ReduceMax(x, [1]),
        g.CumSum(x, np.array(1), exclusive=1, reverse=1),
        g.Cast(g.Floor(g.Mul(x, np.float64(2**50))), to=TensorProto.INT64),
    )
    for ours, theirs in zip(gpnpu.run(model, []).outputs, run_onnxruntime(model, []), strict=True):
        if theirs.dtype == np.float64:
            np.testing.assert_allclose(ours, theirs, rtol=1e-13, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)


def test_casts_of_inputs_match_numpy(g, gpnpu):
    singles = g.random.integers(0, 2**32, 4000, np.uint32).view(np.float32)
    singles[:1000] = g.random.integers(0, 2**23, 1000, np.uint32).view(np.float32)
    singles[:5] = [0, -0.0, np.inf, -np.inf, np.finfo(np.float32).max]
    with np.errstate(all="ignore"):
        ties = (singles.astype(np.float64) + np.nextafter(singles, np.float32(0))) / 2
        spread = g.random.standard_normal(4000) * 2.0 ** g.random.integers(-160, 140, 4000)
        rare = [5e-324, 1e300, -1e300, np.nan, 2.0**-150, 2.0**128 - 2.0**103]
        doubles = np.concatenate([ties, np.nextafter(ties, np.inf), spread, rare])
        whole = g.random.uniform(-1, 1, 500) * 2.0 ** g.random.integers(-2, 64, 500)
        x, y = g.feed(doubles), g.feed(singles)
        widened = g.Concat(g.Cast(y, to=TensorProto.DOUBLE), np.float64([0.1]), axis=0)
        expected = {
            g.Cast(x, to=TensorProto.FLOAT): doubles.astype(np.float32),
            g.Cast(g.feed(whole), to=TensorProto.INT32): whole.clip(-(2**31), 2**31 - 1).astype(
                np.int32
            ),
            g.Cast(x, to=TensorProto.BOOL): doubles != 0,
            g.Cast(g.feed(whole), to=TensorProto.INT64): whole.astype(np.int64),
            widened: np.append(singles.astype(np.float64), 0.1),
        }
    outputs = gpnpu.run(g.model(*expected), g.inputs).outputs
    for ours, wanted in zip(outputs, expected.values(), strict=True):
        np.testing.assert_array_equal(ours, wanted, strict=True)


ARITHMETIC = {
    "Add": lambda g: g.Add(g.feed(np.float64([1, 2])), np.float64(30)),
    "Less": lambda g: g.Less(g.feed(np.float64([1, 2])), np.float64(1.5)),
    "Sqrt": lambda g: g.Sqrt(g.Cast(g.feed(np.float32([4, 9])), to=TensorProto.DOUBLE)),
    "Cast": lambda g: g.Cast(g.feed(np.int64([4, 9])), to=TensorProto.DOUBLE),
    "MatMul": lambda g: g.MatMul(g.feed(np.float64([[1, 2]])), np.float64([[3, 4], [5, 6]])),
}


@pytest.mark.parametrize("operator", ARITHMETIC)
def test_arithmetic_on_inputs_is_refused_unless_a_precision_is_given(g, gpnpu, operator):
    model = g.model(ARITHMETIC[operator](g))
    onnx.save(model, gpnpu.folder / "m.onnx")
    message = gpnpu("run", "m.onnx", "--no-db", status=2).stderr
    assert f"{operator} node '{operator}_" in message
    assert "--precision fp32" in message
    (expected,) = run_onnxruntime(model, g.inputs)
    for precision in ("fp32", "fp16"):
        run = gpnpu.run(model, g.inputs, "--precision", precision)
        np.testing.assert_array_equal(run.outputs[0], expected, strict=True)
        assert any("float64 tensors are rounded" in notice for notice in run.report["notices"])


def test_python_takes_the_same_option(g, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "m.onnx"
    onnx.save(g.model(ARITHMETIC["Add"](g)), path)
    with pytest.raises(UnsupportedError, match="Add node 'Add_0': it computes in float64"):
        ChimeraJob(path).compile()
    outputs = ChimeraJob(path, precision="fp32").run_inference_harness({"input0": g.inputs[0]})
    assert [y.tolist() for y in outputs.values()] == [[31, 32]]
