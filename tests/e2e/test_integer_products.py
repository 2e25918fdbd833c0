"""Integer products, dynamic quantization and ONNX Runtime's operators on codes."""

import numpy as np
import pytest

MS = {"domain": "com.microsoft"}
i8, u8 = np.int8, np.uint8


@pytest.mark.parametrize(("a_type", "b_type"), [(u8, u8), (i8, i8), (i8, u8)])
@pytest.mark.parametrize(
    ("a", "b"), [((2, 5, 40), (40, 7)), ((3, 5, 9), (3, 9, 4)), ((9,), (9, 4)), ((2, 9), (9,))]
)
def test_matmul_integer(g, check, a, b, a_type, b_type):
    outputs = [g.MatMulInteger(g.input(*a, dtype=a_type), g.array(*b, dtype=b_type))]
    for zero in (g.array, g.input):
        for source in (g.array, g.input):
            zeros = zero(dtype=a_type), source(*b[1:] if len(b) == 2 else (), dtype=b_type)
            outputs.append(
                g.MatMulInteger(g.input(*a, dtype=a_type), source(*b, dtype=b_type), *zeros)
            )
    check(*outputs)


def test_matmul_integer_with_a_zero_point_for_each_row(gpnpu, g):
    y = g.MatMulInteger(g.input(5, 9, dtype=u8), g.input(9, 4, dtype=i8), g.input(5, dtype=u8))
    a, b, zeros = (array.astype(np.int32) for array in g.inputs)
    np.testing.assert_array_equal(
        gpnpu.run(g.model(y), g.inputs).outputs[0], (a - zeros[:, None]) @ b
    )


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((2, 3, 9), (4, 3, 3), {"pads": [2, 0], "strides": [2]}),
        ((1, 4, 9, 8), (6, 2, 3, 2), {"group": 2, "dilations": [2, 3], "pads": [1, 0, 2, 3]}),
        ((2, 5, 4, 4), (3, 5, 1, 1), {}),
    ],
)
def test_conv_integer(g, check, x, w, attributes):
    check(
        *(
            g.ConvInteger(
                g.input(*x, dtype=u8),
                source(*w, dtype=u8),
                zero(dtype=u8),
                source(dtype=u8),
                **attributes,
            )
            for zero in (g.array, g.input)
            for source in (g.array, g.input)
        )
    )


def test_dynamic_quantize(g, check):
    x = g.array(3, 40)
    ranges = (x, abs(x) + 1, -abs(x) - 1, 0 * x, x[0])
    check(
        *(y for values in ranges for y in g.DynamicQuantizeLinear(g.feed(values), outputs=3)),
        exact=True,
    )


def test_dynamically_quantized_layer_runs_on_integer_macs(gpnpu, g, check):
    codes, scale, zero = g.DynamicQuantizeLinear(g.input(2, 16, 64), outputs=3)
    sums = g.MatMulInteger(codes, g.array(64, 32, dtype=i8) // 2, zero, np.zeros(32, i8))
    y = g.Add(g.Mul(g.Cast(sums, to=1), g.Mul(scale, g.positive(32))), g.array(32))
    assert check(y)["compile"]["network_macs"] == 2 * 16 * 64 * 32
    (gpnpu.folder / "layer.onnx").write_bytes(g.model(y).SerializeToString())
    assert ",int8," in gpnpu("run", "layer.onnx", "--no-db", "--csv").stdout


def test_fused_dynamic_products(g, check):
    b = g.array(20, 6, dtype=u8)
    scales, zeros = g.positive(6), g.array(6, dtype=u8)
    check(
        g.DynamicQuantizeMatMul(g.input(2, 5, 20), b, scales, zeros, g.array(6), **MS),
        g.DynamicQuantizeMatMul(g.input(5, 20), b, 0.1, **MS),
        g.MatMulIntegerToFloat(
            g.input(5, 20, dtype=u8),
            b,
            g.input(1),
            scales,
            g.input(1, dtype=u8),
            zeros,
            g.array(6),
            **MS,
        ),
    )


@pytest.mark.parametrize("kind", [u8, i8])
def test_operators_on_codes(g, check, kind):
    def codes(*shape):
        return g.input(*shape, dtype=kind), 0.04, kind(100)

    result = 0.01, kind(9)
    weights = g.array(4, 3, 3, 3, dtype=kind), g.positive(4) / 5000, np.zeros(4, kind)
    check(
        g.QLinearSigmoid(*codes(5, 50), *result, **MS),
        g.QLinearLeakyRelu(*codes(5, 50), *result, alpha=0.02, **MS),
        g.QLinearWhere(g.feed(g.array(5, 1) > 0), *codes(5, 9), *codes(9), *result, **MS),
        g.QLinearConv(*codes(1, 6, 5, 3), *weights, *result, channels_last=1, **MS),
    )


def test_qlinear_reduce_mean(gpnpu, g):
    """ONNX Runtime has its schema, but no kernel."""
    y = g.QLinearReduceMean(
        g.input(4, 7, 3, dtype=u8), 0.5, u8(9), 0.5, u8(9), axes=[1], keepdims=0, **MS
    )
    np.testing.assert_array_equal(
        gpnpu.run(g.model(y), g.inputs).outputs[0], g.inputs[0].mean(1).round()
    )
