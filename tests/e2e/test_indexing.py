"""Operators that slice, pad, index, sort, reduce and normalize, against ONNX Runtime and numpy."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

TYPES = [np.float32, np.float16, np.int8, np.int64]


def indices(g, size, *shape):
    return np.asarray(g.random.integers(-size, size, shape))


def turned(g, *shape, dtype=np.float32):
    """An input seen backwards and transposed, so that no stride is the plain one."""
    x = g.Transpose(g.input(*shape[::-1], dtype=dtype))
    rank = len(shape)
    return g.Slice(x, [-1] * rank, [-(2**63)] * rank, list(range(rank)), [-1] * rank)


@pytest.mark.parametrize("dtype", TYPES)
def test_views(g, check, dtype):
    x = turned(g, 2, 8, 4, 6, dtype=dtype)
    slices = [(1, 2**63 - 1, 3), (-2, -100, -2), (5, 2, 1), (-100, 100, 2**40), (100, 0, -1)]
    check(
        *(g.Slice(x, [start], [end], [-3], [step]) for start, end, step in slices),
        g.Squeeze(g.Unsqueeze(x, [-1, 0, 3]), [0]),
        g.Expand(g.input(3, 1, dtype=dtype), [2, 1, 4]),
        g.Concat(g.Tile(g.input(2, 1, 3), [2, 3, 2]), g.input(4, 3, 1), axis=2),
        g.Size(x),
        exact=True,
    )


def test_blocks_move_between_depth_and_space(g, check):
    x = turned(g, 2, 18, 3, 6)
    moved = [g.DepthToSpace(x, blocksize=3, mode=mode) for mode in ("DCR", "CRD")]
    check(*moved, g.Relu(g.SpaceToDepth(x, blocksize=3)), exact=True)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize("dtype", TYPES)
def test_pad(gpnpu, g, mode, dtype):
    x = g.array(2, 1, 3, 2, 4, dtype=dtype)
    fill = {"constant_values": 7} if mode == "constant" else {}
    margins = [[(0, 0), (2, 1), (0, 0), (0, 3), (9, 11)], [(1, 1)] * 5]
    model = g.model(
        *(
            g.Pad(data, np.transpose(m).ravel(), value, mode=mode)
            for m in margins
            for data, value in ((g.feed(x), dtype(7)), (x, g.feed(np.array(7, dtype))))
        ),
        g.Pad(g.feed(x), [-1, 2, 1, -1], dtype(7), [2, -1], mode=mode),
    )
    expected = [np.pad(x, m, mode, **fill) for m in margins for _ in range(2)]
    cropped = x[:, :, 1:, :, :-1]
    expected.append(np.pad(cropped, [(0, 0), (0, 0), (0, 1), (0, 0), (2, 0)], mode, **fill))
    for ours, theirs in zip(gpnpu.run(model, g.inputs).outputs, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_padding_codes_adds_their_zero_point(g, check):
    x = g.DequantizeLinear(g.input(3, 4, dtype=np.int8), 0.5, np.int8(-7))
    check(g.Pad(x, [1, 0, 0, 2]), g.CenterCropPad(g.input(5, 4, 7), [2, 7, 4]), exact=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_gathers(g, check, dtype):
    x = turned(g, 4, 5, 6, dtype=dtype)
    lists = [indices(g, 4, 2, 3), np.int64(-1), np.int32([[3, 2], [1, 0]]), np.int64([])]
    tuples = np.stack([indices(g, 5, 4, 3), indices(g, 6, 4, 3)], -1)
    check(
        *(g.Gather(x, i, axis=axis) for i in lists for axis in (0, 1, -1)),
        *(g.Gather(x, g.feed(np.asarray(i)), axis=axis) for i in lists for axis in (0, 2)),
        g.Gather(g.Expand(g.input(1, 3, dtype=dtype), [4, 3]), g.feed(lists[0])),
        g.Gather(g.array(4, 3, dtype=dtype), lists[0]),
        g.GatherElements(x, g.feed(indices(g, 5, 3, 9, 6)), axis=1),
        g.GatherND(x, g.feed(tuples), batch_dims=1),
        g.GatherND(x, g.feed(indices(g, 4, 2, 3, 2))),
        g.ReverseSequence(x, g.feed(np.int64([1, 4, 2, 3, 4]))),
        exact=True,
    )


@pytest.mark.parametrize("stored", ["by tensor", "by row", "by column", "float16"])
def test_an_embedding_is_converted_after_it_is_looked_up(g, check, stored):
    rows, columns = 5000, 64
    codes = g.array(rows, columns, dtype=np.int8)
    if stored == "float16":
        table = g.Cast(codes.astype(np.float16), to=TensorProto.FLOAT)
    elif stored == "by tensor":
        table = g.DequantizeLinear(codes, 0.1, np.int8(3))
    else:
        axis = int(stored == "by column")
        size = codes.shape[axis]
        table = g.DequantizeLinear(codes, g.positive(size), g.array(size, dtype=np.int8), axis=axis)
    report = check(g.Gather(table, g.feed(indices(g, rows, 2, 7))))
    assert report["compile"]["weight_bytes"] < 2.2 * codes.size


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_scatters(g, check, reduction, dtype):
    x = turned(g, 4, 5, 3, dtype=dtype)
    places, rows = indices(g, 5, 3, 4, 2), indices(g, 4, 2, 3, 2)
    if reduction == "none":
        places = g.random.random((3, 5, 2)).argsort(1)[:, :4] - 5
        rows = np.int64([[[0, 1], [1, 1], [-1, 0]], [[2, -2], [0, 0], [2, 4]]])
    cases = [
        (g.ScatterElements, places, (3, 4, 2), {"axis": 1}),
        (g.ScatterND, rows, (2, 3, 3), {}),
    ]
    check(
        *(
            scatter(data, at, g.input(*shape, dtype=dtype), reduction=reduction, **attributes)
            for scatter, where, shape, attributes in cases
            for data, at in ((x, g.feed(where)), (g.array(4, 5, 3, dtype=dtype), where))
        ),
        x,
    )


@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_tensor_scatter(g, check, mode):
    g.opset = 24
    starts = g.feed(np.int64([1, 5 if mode == "circular" else 3]))
    cache, update = g.input(2, 3, 6, 4), g.input(2, 3, 2, 4)
    check(g.TensorScatter(cache, update, starts, mode=mode), g.TensorScatter(cache, update))


@pytest.mark.parametrize(("size", "k"), [(1, 1), (7, 0), (7, 7), (33, 1), (100, 5), (3000, 70)])
def test_top_k_is_stable(g, check, size, k):
    x = g.feed(np.round(g.array(2, size, 3) * 5))
    check(
        *g.TopK(x, [k], axis=1, outputs=2),
        *g.TopK(g.input(size, dtype=np.int64), [k], largest=0, outputs=2),
        exact=True,
    )


@pytest.mark.parametrize("size", [1, 8, 9, 600])
def test_running_sums(g, check, size):
    x = turned(g, 2, size, 3)
    flags = [{"exclusive": e, "reverse": r} for e in (0, 1) for r in (0, 1)]
    check(*(g.CumSum(x, np.int64(1), **f) for f in flags))


def test_positions(g, check):
    x = g.input(2, 4, 5)
    check(
        *(g.Trilu(x, k, upper=u) for k in (None, g.feed(np.array(-1))) for u in (0, 1)),
        g.Add(g.EyeLike(g.input(4, 5), k=1), x),
        g.OneHot(g.feed(indices(g, 7, 2, 3)), np.int64(5), g.input(2), axis=1),
        g.Range(np.int64(9), np.int64(-3), np.int64(-4)),
        g.Range(np.int32(9), np.int32(3), np.int32(4)),
        g.Range(0.5, 3.1, 0.25),
        exact=True,
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
def test_reductions(g, check, dtype):
    x = g.feed(g.random.uniform(1, 3, (3, 4, 2)).astype(dtype))
    names = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare"]
    names += ["LogSum", "LogSumExp"] if dtype != np.int32 else []
    check(
        *(getattr(g, f"Reduce{name}")(x, [0, -1], keepdims=0) for name in names),
        *(g.Neg(getattr(g, f"Reduce{name}")(x, [1])) for name in names),
        *(f(x, axis=1, select_last_index=n) for f in (g.ArgMax, g.ArgMin) for n in (0, 1)),
    )


def test_reductions_of_nothing_and_of_infinities(g, check):
    empty, x = g.input(2, 0), g.feed(np.float32([[-np.inf, -np.inf], [np.inf, 1], [90, 100]]))
    names = ["Sum", "Max", "Min", "Prod", "L2", "LogSum", "LogSumExp"]
    check(*(getattr(g, f"Reduce{n}")(empty, [1]) for n in names), g.ReduceLogSumExp(x, [1]))


@pytest.mark.parametrize("opset", [11, 13])
def test_softmaxes_span_the_axes_of_their_opset(g, check, opset):
    g.opset = opset
    x = g.feed(np.round(g.array(2, 3, 4)) * 60)
    check(*(f(x, axis=axis) for f in (g.LogSoftmax, g.Hardmax) for axis in (0, 1, -1)))


@pytest.mark.parametrize("opset", [18, 23])
def test_normalizations(g, check, opset):
    g.opset = opset
    x = g.Conv(g.input(2, 3, 4, 5), g.array(6, 3, 1, 1), g.array(6) + 10)
    each = 6 if opset >= 21 else 2
    check(
        *g.LayerNormalization(x, g.array(4, 5), g.input(5), axis=2, outputs=3),
        g.Relu(g.InstanceNormalization(x, g.array(6), g.input(6), epsilon=0.1)),
        g.GroupNormalization(x, g.array(each), g.input(each), num_groups=2),
        g.MeanVarianceNormalization(x),
        *(g.LpNormalization(x, p=p, axis=1) for p in (1, 2)),
        g.LRN(x, size=3, alpha=0.1),
        *([g.RMSNormalization(x, g.array(5))] if opset >= 23 else []),
    )


def test_a_half_precision_variance_does_not_overflow(g, check):
    x = g.feed((g.array(3, 64) * 2000).astype(np.float16))
    check(g.LayerNormalization(x, g.array(64, dtype=np.float16)))


def test_an_input_that_decides_a_shape_is_fixed_by_compiling(gpnpu, g, tmp_path):
    x, rows = g.input(4, 6), g.feed(np.int64([3]))
    shape = g.Concat(g.Mul(rows, [2]), [-1], axis=0)
    tail = g.Slice(x, [1], g.feed(np.int64([2**63 - 1])))
    onnx.save(g.model(g.Reshape(x, shape), shape, tail), tmp_path / "m.onnx")
    for name, array in (("rows", [3]), ("other", [2]), ("end", [2**63 - 1])):
        np.save(tmp_path / f"{name}.npy", np.int64(array))
    assert "give 'input2' one" in gpnpu("run", "m.onnx", status=2).stderr
    gpnpu("compile", "m.onnx", "-o", "m.elf", "-i", "input1=rows.npy", "-i", "input2=end.npy")
    gpnpu("compile", "m.elf", "-o", "planned.elf", "--product", "QC-N")
    for model in ("m.elf", "planned.elf"):
        for inputs in (g.inputs, g.inputs[:1]):
            reshaped, computed, sliced = gpnpu.run(model, inputs).outputs
            np.testing.assert_array_equal(reshaped, g.inputs[0].reshape(6, 4))
            np.testing.assert_array_equal(sliced, g.inputs[0][1:])
            assert computed.tolist() == [6, -1]
        for mode in ((), ("--timing-only",)):
            message = gpnpu("run", model, "-i", "input1=other.npy", *mode, status=2).stderr
            assert "is 2, but input 'input1' decides a shape" in message


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: g.Gather(x, [0, 4]), "index 4 is out of range; expected -4 to 3"),
        (lambda g, x: g.Gather(x, 1.0), "its indices have type float32"),
        (lambda g, x: g.GatherND(x, np.int64([[0, 0, 0]])), "do not fit data of shape 4x6"),
        (lambda g, x: g.ScatterND(x, np.int64([[0]]), x), "shape 4x6; expected 1x6"),
        (lambda g, x: g.Slice(x, [0], [1], [0], [0]), "its step on axis 0 is 0"),
        (lambda g, x: g.Squeeze(x, [1]), "axis 1 has size 6; expected 1"),
        (lambda g, x: g.Tile(x, [2**62, 2**62]), "the limit is"),
        (lambda g, x: g.Expand(x, [-1, 1, 1]), "negative dimension"),
        (lambda g, x: g.Pad(x, [-3, 0, -3, 0]), "crops more than the 4 elements"),
        (lambda g, x: g.Pad(x, [0, 0, 0, 2**30], mode="wrap"), "repeats axis 1 more than"),
        (lambda g, x: g.TopK(x, [7], outputs=2)[0], "k is 7; expected 0 to 6"),
        (lambda g, x: g.Range(*np.int64([-(2**63), 2**63 - 1, 1])), "the limit is"),
        (lambda g, x: g.Cast(x, to=TensorProto.STRING), "has type string"),
        (lambda g, x: g.Reshape(x, g.ArgMax(g.MatMul(x, g.array(6, 2)))), "the network computes"),
    ],
)
def test_bad_operands_are_refused_with_their_node(gpnpu, g, tmp_path, build, message):
    onnx.save(g.model(build(g, g.input(4, 6))), tmp_path / "m.onnx")
    stderr = gpnpu("run", "m.onnx", status=2).stderr
    assert message in stderr
    assert f"{g.nodes[-1].op_type} node" in stderr
