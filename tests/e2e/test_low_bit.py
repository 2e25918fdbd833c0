"""Low-bit weights: right answers, at their stored size. numpy and ml_dtypes are the judges of
ONNX's operators, and ONNX Runtime of its own."""

import math

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from graphs import Graph
from support import run_onnxruntime

CODES = {
    "int8": (np.int8, 8),
    "uint8": (np.uint8, 8),
    "int4": (ml_dtypes.int4, 4),
    "uint4": (ml_dtypes.uint4, 4),
    "int2": (ml_dtypes.int2, 2),
    "uint2": (ml_dtypes.uint2, 2),
    "e4m3": (ml_dtypes.float8_e4m3fn, 8),
    "e4m3uz": (ml_dtypes.float8_e4m3fnuz, 8),
    "e5m2": (ml_dtypes.float8_e5m2, 8),
    "e5m2uz": (ml_dtypes.float8_e5m2fnuz, 8),
    "e2m1": (ml_dtypes.float4_e2m1fn, 4),
}
SMALL_FLOATS = [name for name in CODES if "int" not in name]
SMALL = ("--product", "QC-N", "--lrm-size", "1kB", "--ocm-size", "256kB", "--num-cores", "3")
EDGE = ("--product", "QC-P", "--ocm-size", "4MB", "--ext-bw", "25.6", "--clock-freq-ghz", "1")
MICROSOFT = {"domain": "com.microsoft"}


@pytest.fixture
def g():
    return Graph(opset=25)


def any_codes(g, kind, *shape):
    dtype = CODES[kind][0]
    if kind in SMALL_FLOATS:
        return (2 * g.array(*shape)).astype(dtype)
    limits = ml_dtypes.iinfo(dtype)
    return g.random.integers(limits.min, limits.max + 1, shape).astype(dtype)


def weight(g, kind, shape, axis=None, block=0, zeros=False, real=np.float32):
    """A DequantizeLinear, what it gives, and the bytes of its inputs."""
    codes, sizes = any_codes(g, kind, *shape), [1] * len(shape)
    if block:
        sizes = [math.ceil(n / block) if d == axis else n for d, n in enumerate(shape)]
    elif axis is not None:
        sizes[axis] = shape[axis]
    scales = (g.positive(*sizes) / 2 ** CODES[kind][1]).astype(real)
    points = any_codes(g, kind, *sizes) if zeros else None

    def spread(x):
        x = x.astype(np.float64)
        return x.repeat(block, axis).take(range(shape[axis]), axis) if block else x

    stored = [x if block else x.squeeze() for x in (scales, points) if x is not None]
    name = g.DequantizeLinear(codes, *stored, axis=axis or 0, block_size=block)
    values = (codes.astype(np.float64) - (spread(points) if zeros else 0)) * spread(scales)
    return name, values, codes.size * CODES[kind][1] / 8 + sum(x.nbytes for x in stored)


def assert_near(ours, theirs):
    assert ours.shape == theirs.shape
    error = np.abs(ours.astype(np.float64) - theirs).max() / np.abs(theirs).max()
    assert error < (1e-3 if ours.dtype == np.float16 else 1e-5)


def wider(report):
    return [notice for notice in report["notices"] if "runs wider" in notice]


def run_narrow(gpnpu, g, y, expected, stored, *options):
    """The answer is right, and the weights take no more than the file gives them."""
    run = gpnpu.run(g.model(y), g.inputs, "--check", *options)
    assert_near(run.outputs[0], expected)
    assert not wider(run.report)
    assert run.report["compile"]["weight_bytes"] <= 1.05 * stored + 64
    return run.report


@pytest.mark.parametrize("kind", CODES)
@pytest.mark.parametrize("real", [np.float32, np.float16])
@pytest.mark.parametrize(("axis", "block"), [(None, 0), (1, 0), (0, 32)])
def test_a_product_widens_its_weights_on_the_device(gpnpu, g, kind, real, axis, block):
    x = g.input(19, 320, dtype=real)
    w, values, stored = weight(g, kind, (320, 70), axis, block, "int" in kind, real)
    report = run_narrow(gpnpu, g, g.MatMul(x, w), g.inputs[0] @ values, stored, *SMALL)
    assert report["precision"] == {np.float32: "fp32", np.float16: "fp16"}[real]


@pytest.mark.parametrize("rows", [1, 2, 5, 150])
@pytest.mark.parametrize(("depth", "block"), [(96, 16), (100, 32), (1024, 512), (90, 6), (75, 0)])
def test_any_rows_depth_and_block(gpnpu, g, rows, depth, block):
    x, bias = g.input(rows, depth), g.array(50)
    w, values, _ = weight(g, "int4", (50, depth), int(block > 0), block, zeros=True)
    y = g.Relu(g.Gemm(x, w, bias, transB=1))
    expected = np.maximum(g.inputs[0] @ values.T + bias, 0)
    for options in ((), SMALL, ("--threads", "2")):
        run_narrow(gpnpu, g, y, expected, math.inf, *options)


def test_a_sum_too_long_for_the_ocm(gpnpu, g):
    x = g.input(2, 65536)
    w, values, stored = weight(g, "uint4", (9, 65536), 1, 32, zeros=True)
    y = g.MatMul(x, g.Transpose(w))
    run_narrow(gpnpu, g, y, g.inputs[0] @ values.T, stored, *SMALL)


@pytest.mark.parametrize(("kind", "block"), [("int8", 0), ("int4", 0), ("uint4", 32), ("int8", 64)])
@pytest.mark.parametrize("scaled", ["tensor", "row", "spelled", "int16"])
def test_integer_activations_use_the_integer_macs(gpnpu, g, kind, block, scaled):
    codes = g.input(33, 640, dtype=np.int16 if scaled == "int16" else np.int8)
    scales = g.positive(33, 1) if scaled in ("row", "spelled") else np.float32(0.25)
    if scaled == "spelled":
        x = g.Mul(g.Cast(codes, to=TensorProto.FLOAT), g.feed(scales))
    else:
        x = g.DequantizeLinear(codes, g.feed(scales[:, 0]) if scaled == "row" else scales, axis=0)
    w, values, stored = weight(g, kind, (640, 48), int(not block), block, zeros=kind == "uint4")
    report = run_narrow(gpnpu, g, g.MatMul(x, w), g.inputs[0] * scales @ values, stored)
    assert report["precision"] == ("int16" if scaled == "int16" else "int8")


@pytest.mark.parametrize(("axis", "block", "group"), [(0, 0, 1), (1, 16, 1), (1, 8, 2), (0, 0, 32)])
def test_a_convolution_too(gpnpu, g, axis, block, group):
    x, bias = g.input(1, 32, 9, 9), g.array(32)
    w, values, _ = weight(g, "int4", (32, 32 // group, 3, 3), axis, block, zeros=True)
    y = g.Conv(x, w, bias, pads=[1] * 4, group=group)
    plain = Graph()
    judge = plain.Conv(plain.feed(g.inputs[0]), np.float32(values), bias, pads=[1] * 4, group=group)
    run_narrow(gpnpu, g, y, run_onnxruntime(plain.model(judge), g.inputs)[0], math.inf, *SMALL)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, np.int8])
def test_a_weight_that_is_only_cast_stays_narrow(gpnpu, g, dtype):
    x, w = g.input(3, 128), (9 * g.array(96, 128)).astype(dtype)
    y = g.MatMul(x, g.Cast(g.Transpose(w), to=TensorProto.FLOAT))
    run_narrow(gpnpu, g, y, g.inputs[0] @ w.astype(np.float64).T, w.nbytes)


def test_scales_that_are_exponents(gpnpu, g):
    x, codes = g.input(4, 128), any_codes(g, "e2m1", 64, 128)
    scales = np.exp2(g.random.integers(-6, 3, (64, 4))).astype(ml_dtypes.float8_e8m0fnu)
    w = g.DequantizeLinear(codes, scales, block_size=32, output_dtype=TensorProto.FLOAT)
    values = codes.astype(np.float64) * scales.astype(np.float64).repeat(32, 1)
    run_narrow(gpnpu, g, g.Gemm(x, w, transB=1), g.inputs[0] @ values.T, 64 * 68)


@pytest.mark.parametrize("kind", ["int8", "int4", "uint2", "e4m3", "e2m1"])
@pytest.mark.parametrize(("axis", "block"), [(0, 0), (1, 32)])
def test_a_table_tied_with_the_head_is_stored_once(gpnpu, g, kind, axis, block):
    ids = g.feed(np.array([[7, 2999, -1], [0, 7, 1500]]))
    w, values, stored = weight(g, kind, (3000, 128), axis, block, zeros=kind == "int8")
    y = g.MatMul(g.Neg(g.Gather(w, ids)), g.Transpose(w))
    report = run_narrow(gpnpu, g, y, -values[g.inputs[0]] @ values.T, stored + 3000)
    assert report["metrics"]["ext_rd_bytes"] < 1.15 * stored


def test_a_table_with_blocks_along_the_indexed_axis(gpnpu, g):
    ids = g.feed(np.array([5, 299, 64, 63]))
    w, values, stored = weight(g, "int4", (300, 64), 0, 64)
    run_narrow(gpnpu, g, g.Gather(w, ids), values[g.inputs[0]], stored)


def nbits(g, depth, columns, bits, block, zeros=None, real=np.float32, give=lambda x: x):
    """The inputs of MatMulNBits after the first, and its attributes."""
    blocks = math.ceil(depth / block)
    inputs = [
        give(g.array(columns, blocks, block * bits // 8, dtype=np.uint8)),
        give((g.positive(columns, blocks) / 2**bits).astype(real)),
        None,
    ]
    if zeros == "packed":
        inputs[2] = give(g.array(columns, math.ceil(blocks * bits / 8), dtype=np.uint8))
    elif zeros == "float":
        inputs[2] = give(g.positive(columns, blocks) * 2 ** (bits - 1))
    return inputs, {"K": depth, "N": columns, "bits": bits, "block_size": block, **MICROSOFT}


def match_onnxruntime(gpnpu, g, y, *options):
    model = g.model(y)
    run = gpnpu.run(model, g.inputs, *options)
    assert_near(run.outputs[0], run_onnxruntime(model, g.inputs)[0].astype(np.float64))
    return run.report


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(
    ("depth", "block"), [(96, 16), (160, 32), (200, 64), (512, 256), (40, 128)]
)
@pytest.mark.parametrize("zeros", [None, "packed"])
def test_matmul_nbits(gpnpu, g, bits, depth, block, zeros):
    x = g.input(2, 3, depth)
    inputs, attributes = nbits(g, depth, 45, bits, block, zeros)
    y = g.MatMulNBits(x, *inputs, None, g.array(45), **attributes)
    assert not wider(match_onnxruntime(gpnpu, g, y))


@pytest.mark.parametrize("case", ["fp16", "float zeros", "shuffled", "uneven", "inputs"])
def test_the_other_inputs_of_matmul_nbits(gpnpu, g, case):
    real = np.float16 if case == "fp16" else np.float32
    x = g.input(5, 80, dtype=real)
    # With 'g_idx', ONNX Runtime does not read packed zero points as its own formula has it.
    zeros = {"fp16": "packed", "inputs": "packed", "float zeros": "float"}.get(case)
    inputs, attributes = nbits(
        g, 80, 40, 4, 32, zeros, real, g.feed if case == "inputs" else np.array
    )
    if case == "shuffled":
        inputs.append(g.random.permutation(np.arange(80, dtype=np.int32) // 32))
    elif case == "uneven":
        inputs.append(np.arange(80, dtype=np.int32) % 2)
    notices = wider(match_onnxruntime(gpnpu, g, g.MatMulNBits(x, *inputs, **attributes)))
    assert bool(notices) == (case == "uneven")


@pytest.mark.parametrize(
    ("change", "named"),
    [({"K": 32}, "'K' is 32"), ({"N": 9}, "expected 9x2"), ({"bits": 3}, "'bits' is 3")],
)
def test_a_matmul_nbits_that_does_not_fit_is_refused(gpnpu, g, change, named):
    x = g.input(1, 64)
    inputs, attributes = nbits(g, 64, 8, 4, 32)
    onnx.save(g.model(g.MatMulNBits(x, *inputs, **attributes | change)), gpnpu.folder / "m.onnx")
    assert named in gpnpu("run", "m.onnx", "--no-db", status=2).stderr


@pytest.mark.parametrize(("kind", "bits"), [("uint8", 4), ("uint8", 8), ("int4", 4), ("uint4", 4)])
@pytest.mark.parametrize("zeros", [False, True])
def test_gather_block_quantized_moves_only_its_rows(gpnpu, g, kind, bits, zeros):
    ids, in_byte = g.feed(np.array([[3, 19999], [-2, 3]])), CODES[kind][1] // bits
    data, scales = any_codes(g, kind, 20000, 96 // in_byte), g.positive(20000, 3)
    points = any_codes(g, kind, 20000, math.ceil(3 / in_byte)) if zeros else None
    y = g.GatherBlockQuantized(data, ids, scales, points, bits=bits, block_size=32, **MICROSOFT)
    report = match_onnxruntime(gpnpu, g, y, *SMALL[:-2])
    assert report["metrics"]["ext_rd_bytes"] < 2000
    assert report["compile"]["weight_bytes"] <= 20000 * (12 * bits + 15) + 64


@pytest.mark.parametrize("kind", SMALL_FLOATS)
def test_each_small_float_is_cast_both_ways(gpnpu, g, kind):
    dtype, bits = CODES[kind]
    values = np.arange(2**bits, dtype=np.uint8).view(dtype).astype(np.float32)
    finite = np.sort(values[np.isfinite(values)])
    ties = (finite[1:] + finite[:-1]) / 2
    near = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    x = np.concatenate([values, near, finite[[0, -1]] * 1.5]).astype(np.float32)
    to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    codes = g.Cast(g.feed(x), to=to, saturate=0)
    run = gpnpu.run(g.model(codes, g.Cast(codes, to=TensorProto.FLOAT)), g.inputs)
    for ours in run.outputs:
        np.testing.assert_array_equal(ours, x.astype(dtype).astype(np.float32))


def test_an_input_that_its_type_cannot_hold_is_refused(gpnpu, g):
    y = g.Cast(g.feed(np.zeros(2, ml_dtypes.int4)), to=TensorProto.FLOAT)
    onnx.save(g.model(y), gpnpu.folder / "m.onnx")
    np.save(gpnpu.folder / "x.npy", np.int8([7, 8]))
    assert "as int4" in gpnpu("run", "m.onnx", "--no-db", "-i", "x.npy", status=2).stderr


def test_arithmetic_on_codes_is_refused(gpnpu, g):
    x = g.feed(np.zeros(2, ml_dtypes.float8_e5m2))
    onnx.save(g.model(g.Equal(x, x)), gpnpu.folder / "m.onnx")
    assert "type float8e5m2" in gpnpu("run", "m.onnx", "--no-db", status=2).stderr


def test_the_report_says_where_a_model_runs_wider_and_why(gpnpu, g):
    x = g.input(4, 64)
    across, values, _ = weight(g, "int4", (64, 64), 1, 16)
    added, more, _ = weight(g, "int8", (4, 64, 64))
    y = g.Mul(g.Unsqueeze(g.MatMul(x, across, name="across"), [1]), g.Exp(added), name="scaled")
    run = gpnpu.run(g.model(y), g.inputs)
    assert_near(run.outputs[0], (g.inputs[0] @ values)[:, None] * np.exp(more))
    first, second = wider(run.report)
    assert "MatMul node 'across' reads 'w0' as float32, though it is stored as int4" in first
    assert "its blocks do not lie along the axis that is summed" in first
    assert "Mul node 'scaled' reads 'w2' as float32, though it is stored as int8" in second


def test_a_compiled_model_keeps_them_packed(gpnpu, g):
    x = g.input(3, 256)
    w, values, stored = weight(g, "int4", (256, 512), 0, 32, zeros=True)
    onnx.save(g.model(g.MatMul(x, w)), gpnpu.folder / "m.onnx")
    gpnpu("compile", "m.onnx", "-o", "m.elf")
    assert (gpnpu.folder / "m.elf").stat().st_size < stored + 20000
    for options in ((), SMALL):
        assert_near(gpnpu.run("m.elf", g.inputs, *options).outputs[0], g.inputs[0] @ values)
    assert "float32 x int4" in gpnpu("objdump", "m.elf").stdout
    gpnpu("validate", "m.onnx")


def layers(g, form, rows, shapes):
    """A product for each shape, in the form that a file of that precision has."""
    real = np.float16 if form in ("fp16", "w8a16", "w4a16") else np.float32
    outputs = []
    for depth, columns in shapes:
        if form.endswith("a8"):
            x = g.DequantizeLinear(g.input(rows, depth, dtype=np.int8), 0.1)
        else:
            x = g.input(rows, depth, dtype=real)
        if form.startswith("fp"):
            w = np.ones((columns, depth), real)
        elif form.startswith("w8"):
            w = weight(g, "int8", (columns, depth), 0, real=real)[0]
        else:
            w = weight(g, "uint4", (columns, depth), 1, 32, form != "int4", real)[0]
        outputs.append(g.Gemm(x, w, transB=1))
    return g.model(*outputs)


FORMS = ["fp32", "fp16", "w8a16", "w8a8", "w4a16", "w4a8", "int4"]


@pytest.mark.parametrize("form", FORMS)
def test_matrix_vector_products_run_at_the_roofline(gpnpu, g, form):
    shapes = [(576, 960), (576, 576), (576, 1536), (576, 1536), (1536, 576)] * 2
    onnx.save(layers(g, form, 1, shapes), gpnpu.folder / "m.onnx")
    for hardware, bytes_a_cycle in (((), 128 / 1.7), (EDGE, 25.6)):
        report = gpnpu.json("run", "m.onnx", "--no-db", "--timing-only", *hardware)
        least = (gpnpu.folder / "m.onnx").stat().st_size / bytes_a_cycle
        assert report["metrics"]["cycles"] < 1.15 * least


@pytest.mark.parametrize(
    ("form", "least"), [("w8a16", 0.85), ("w8a8", 0.8), ("w4a16", 0.7), ("w4a8", 0.55)]
)
def test_prefill_keeps_the_macs_busy(gpnpu, g, form, least):
    onnx.save(layers(g, form, 512, [(1536, 576)]), gpnpu.folder / "m.onnx")
    report = gpnpu.json("run", "m.onnx", "--no-db", "--timing-only", *EDGE, "--ext-bw", "100")
    assert report["metrics"]["precision_utilization"] > least


@pytest.mark.parametrize("form", ["nbits", "int4", "e4m3"])
def test_absent_weights_can_be_made_up(gpnpu, g, form):
    x = g.input(2, 512)
    if form == "nbits":
        inputs, attributes = nbits(g, 512, 256, 4, 32, "packed")
        y = g.MatMulNBits(x, *inputs, **attributes)
    else:
        y = g.MatMul(x, weight(g, form, (512, 256), 0, 32, zeros=form == "int4")[0])
    onnx.save(g.model(y), gpnpu.folder / "m.onnx", save_as_external_data=True, location="m.data")
    real = gpnpu.run("m.onnx", g.inputs)
    (gpnpu.folder / "m.data").unlink()
    made_up = gpnpu.run("m.onnx", g.inputs, "--random-weights")
    assert made_up.report["metrics"]["cycles"] == real.report["metrics"]["cycles"]
    assert 0.1 < made_up.outputs[0].std() < 10
