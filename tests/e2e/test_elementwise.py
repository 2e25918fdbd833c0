"""Element-wise operators against numpy, in float64 or in each integer type's own arithmetic."""

import math

import numpy as np
import pytest
from onnx import TensorProto, helper

f32 = np.float32
SPECIAL = f32([0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 1e-40, 3e38, np.inf, -np.inf, np.nan])
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32]
erf = np.vectorize(math.erf)


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def all_kinds_of_floats(g):
    """Every exponent, and densely where functions bend or overflow."""
    bits = g.random.integers(0, 2**32, 20000, np.uint32).view(f32)
    spans = [np.linspace(-end, end, 4001, dtype=f32) for end in (1, 5, 100, 2e5)]
    return np.concatenate([SPECIAL, bits, *spans])


def extremes(g, dtype):
    limits = np.iinfo(dtype)
    edges = np.array([0, 1, 2, 3, 7, 8, 31, 32, -1, -2, -3, limits.min, limits.max]).astype(dtype)
    return np.concatenate([edges, g.random.integers(limits.min, limits.max, 8, dtype)])


def outputs(gpnpu, g, *names):
    return gpnpu.run(g.model(*names), g.inputs, "--product", "QC-N").outputs


def assert_exact(gpnpu, g, expected):
    """`expected` maps outputs to arrays."""
    for name, ours in zip(expected, outputs(gpnpu, g, *expected), strict=True):
        node = next(node for node in g.nodes if name in node.output)
        np.testing.assert_array_equal(ours, expected[name], str(node), strict=True)


def softplus(x):
    return np.logaddexp(x, 0)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


FUNCTIONS = {
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    "Erf": erf,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tan": np.tan,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Tanh": np.tanh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Sigmoid": sigmoid,
    "Softplus": softplus,
    "Softsign": lambda x: x / (1 + abs(x)),
    "Swish": lambda x: x * sigmoid(x),
    "Mish": lambda x: x * np.tanh(softplus(x)),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Celu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Selu": lambda x: 1.05070102 * np.where(x < 0, 1.67326319 * np.expm1(x), x),
    "LeakyRelu": lambda x: np.where(x < 0, 0.01 * x, x),
    "HardSigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Gelu": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "Sign": np.sign,
    "Round": np.rint,
    "Floor": np.floor,
    "Ceil": np.ceil,
}
# Where a function cancels, as the manual says, its error is bounded absolutely.
ABSOLUTE = {"HardSigmoid": 1e-7, "HardSwish": 3e-7, "Gelu": 3e-7}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_is_accurate_over_all_floats(gpnpu, g, name):
    g.opset = 29
    x = all_kinds_of_floats(g)
    (ours,) = outputs(gpnpu, g, getattr(g, name)(g.feed(x)))
    exact = FUNCTIONS[name](x.astype(np.float64))
    allowed = np.full(x.shape, ABSOLUTE.get(name, 1e-36))
    if name in ("Sin", "Cos", "Tan"):
        allowed[abs(x) > 2**17] = 5e-9
        allowed *= 1 + exact**2
    good = (ours == exact.astype(f32)) | (np.isnan(ours) & np.isnan(exact))
    good |= abs(ours - exact) <= 5e-7 * abs(exact) + allowed
    assert good.all(), (x[~good][:5], ours[~good][:5], exact[~good][:5])


def test_pow_has_the_special_cases_of_c(gpnpu, g):
    x = np.concatenate([SPECIAL, g.array(40) * 30])
    fixed = [*SPECIAL, f32(1.5), f32(-0.75), f32(65), f32(66)]
    base = g.feed(x)
    varied, *each = outputs(
        gpnpu, g, g.Pow(g.feed(x[:, None]), g.feed(x)), *(g.Pow(base, y) for y in fixed)
    )
    for ours, y in ((varied, x), (np.stack(each, 1), f32(fixed))):
        exact = np.float_power(x[:, None], y).astype(f32)
        np.testing.assert_allclose(ours, exact, rtol=1e-5, atol=1e-37)


def test_integer_powers_are_exact(gpnpu, g):
    x, y = np.int32([[-3], [-1], [0], [1], [2], [7]]), np.int32([0, 1, 2, 5, 11])
    squares = np.arange(300, dtype=np.int32) ** 2
    expected = {
        g.Pow(g.feed(x), g.feed(y)): x**y,
        g.Pow(g.feed(x), g.feed(f32(y))): x**y,
        g.Pow(g.feed(x), np.int64(3)): x**3,
        g.Pow(g.feed(np.int32([-1, 1, 2])), g.feed(np.int32(-3))): np.int32([-1, 1, 0]),
        g.Pow(g.feed(np.int32([-1, 0, 1])), g.feed(np.int32(1000))): np.int32([1, 0, 1]),
        g.Pow(g.feed(squares), g.feed(f32(0.5))): np.arange(300, dtype=np.int32),
    }
    assert_exact(gpnpu, g, expected)


def test_float_operators_pass_nan_and_infinity(gpnpu, g):
    g.opset = 28
    x = np.concatenate([SPECIAL, g.array(20) * 10, g.array(10) * 1e20])[:, None]
    y = x[(abs(x) > 1e-30) | (x == 0) | np.isnan(x)]
    a, b = g.feed(x), g.feed(y)
    divisors = np.where(abs(x / y) == np.inf, f32(0), y)
    expected = {
        g.Max(a, b): np.maximum(x, y),
        g.Min(a, b, 2.0): np.minimum(np.minimum(x, y), 2),
        g.Mod(a, g.feed(divisors), fmod=1): np.fmod(x, divisors),
        g.Mod(a, g.feed(divisors)): np.mod(x, divisors),
        g.Equal(a, b): x == y,
        g.Less(a, b): x < y,
        g.GreaterOrEqual(a, b): x >= y,
        g.IsNaN(a): np.isnan(x),
        g.IsInf(a, detect_positive=0): x == -np.inf,
        g.Where(g.Greater(a, b), a, b): np.where(x > y, x, y),
        g.Cast(a, to=TensorProto.BOOL): x != 0,
        g.BitCast(g.Neg(b), to=TensorProto.INT32): (-y).view(np.int32),
    }
    assert_exact(gpnpu, g, expected)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("folded", [False, True])
def test_integers_wrap_in_their_own_width(gpnpu, g, dtype, folded):
    g.opset = 28
    y = extremes(g, dtype)
    x, divisors = y[:, None], y[y != 0]
    a, b, d = (g.name(v) if folded else g.feed(v) for v in (x, y, divisors))
    expected = {
        g.Abs(a): abs(x),
        g.Sign(a): np.sign(x),
        g.Max(a, b): np.maximum(x, y),
        g.Min(a, b): np.minimum(x, y),
        g.Mod(a, d): np.mod(x, divisors),
        g.Mod(a, d, fmod=1): np.fmod(x, divisors),
        g.Less(g.BitwiseNot(a), b): ~x < y,
        g.LessOrEqual(g.Add(a, b), b): x + y <= y,
        g.Greater(g.BitShift(a, b, direction="LEFT"), b): x << y > y,
        g.BitShift(a, b, direction="RIGHT"): x >> y,
        g.BitwiseXor(g.BitwiseAnd(a, b), g.BitwiseOr(a, b)): x ^ y,
        g.ReduceMax(b): y.max(keepdims=True),
        g.ReduceMin(b): y.min(keepdims=True),
        g.ReduceSum(b): y.sum(keepdims=True, dtype=dtype),
        g.ArgMax(b): y.argmax(keepdims=True),
        g.CumSum(b, np.int64(0)): y.cumsum(dtype=dtype),
        g.TopK(b, [5], outputs=2)[0]: np.sort(y)[::-1][:5],
    }
    for other in (*INTEGERS, f32, np.float16, bool):
        cast = g.Cast(b, to=helper.np_dtype_to_tensor_dtype(np.dtype(other)))
        expected[g.Cast(cast, to=TensorProto.FLOAT)] = y.astype(other).astype(f32)
    assert_exact(gpnpu, g, expected)


def test_cast_rounds_within_a_chain(gpnpu, g):
    x = g.array(100) * 30
    a = g.feed(x)
    bfloat = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
    expected = {
        g.CastLike(g.Cast(a, to=helper.np_dtype_to_tensor_dtype(np.dtype(kind))), a): f32(
            x.astype(kind)
        )
        for kind in (np.float16, bfloat, np.float64, np.int8, np.int32, np.int64)
    }
    assert_exact(gpnpu, g, expected)


def test_shape_arithmetic_keeps_64_bits(gpnpu, g):
    x = g.array(4, 6)
    end = g.Where(g.Equal(g.Gather([2**63 - 1, 7], [0]), [2**63 - 1]), [2**63 - 1], [0])
    start = g.Neg(g.Mod(g.Abs([-(2**40) - 2]), g.Max([4], [2])))
    assert_exact(gpnpu, g, {g.Slice(g.feed(x), start, end, [1]): x[:, -2:]})
