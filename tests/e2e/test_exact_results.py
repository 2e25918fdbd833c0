"""Results that a narrower step on the way would spoil."""

import math
from fractions import Fraction

import numpy as np
import onnx
import pytest


def extremes(g, dtype, *shape):
    """Of any size that the type holds."""
    limits = np.iinfo(dtype)
    x = g.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return x >> g.random.integers(0, limits.bits, (shape[0], 1)).astype(dtype)


def computed(gpnpu, g, tmp_path, *outputs):
    onnx.save(g.model(*outputs), tmp_path / "m.onnx")
    return [y.tolist() for y in gpnpu.run(tmp_path / "m.onnx", g.inputs).outputs]


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_what_fits_its_type_is_exact_whatever_lies_between(gpnpu, g, tmp_path, dtype):
    limits = np.iinfo(dtype)
    x = extremes(g, dtype, 60, 7)
    x[0], x[1], x[2], x[3] = limits.max - 9, limits.min, 3, [*[0] * 6, limits.min]
    small = x >> dtype(limits.bits - 29)
    rows, given = x.tolist(), g.feed(x)
    axes = {"axes": [1], "keepdims": 0}
    means, logs, shrunk, lengths = computed(
        gpnpu,
        g,
        tmp_path,
        g.ReduceMean(given, **axes),
        g.ReduceLogSumExp(given, **axes),
        g.Shrink(given, bias=1.5, lambd=2.5),
        g.ReduceL2(g.feed(small), **axes),
    )
    assert means == [int(Fraction(sum(row), 7)) for row in rows]
    gaps = [sum(math.exp(v - max(row)) for v in row) for row in rows]
    for actual, row, gap in zip(logs, rows, gaps, strict=True):
        if gap == 1 or gap > 1.001:  # between those, a float32 cannot tell
            assert actual == int(max(row) + Fraction(math.log(gap)))
    half = Fraction(3, 2)
    assert shrunk == [
        [int(v + half if v < -2.5 else v - half if v > 2.5 else 0) for v in row] for row in rows
    ]
    assert lengths == [math.isqrt(sum(v * v for v in row)) for row in small.tolist()]


def test_a_length_stops_where_its_squares_wrap(gpnpu, g, tmp_path):
    onnx.save(g.model(g.ReduceL2(g.feed(np.int64([5 * 10**9, 1])))), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", g.inputs[0])
    assert "exceeds 64 bits" in gpnpu("run", "m.onnx", "-i", "x.npy", status=3).stderr


def test_a_length_beyond_int32_saturates_as_in_onnx_runtime(gpnpu, g, tmp_path):
    length = g.ReduceL2(g.feed(np.int32([2 * 10**9, -2 * 10**9])))
    assert computed(gpnpu, g, tmp_path, length) == [[2**31 - 1]]


def test_a_large_odd_exponent_keeps_the_sign(gpnpu, g, tmp_path):
    bases, exponents = np.float32([-1, -1, -2, -2]), np.int64([2**40 + 1, 2**40, 2**24 + 1, 3])
    (powers,) = computed(gpnpu, g, tmp_path, g.Pow(g.feed(bases), g.feed(exponents)))
    np.testing.assert_allclose(powers, [-1, 1, -np.inf, -8], 1e-6)


def test_a_float_remainder_is_exact_for_any_quotient(gpnpu, g, tmp_path):
    x, y = g.random.integers(0, 2**32, (2, 20000), np.uint32).view(np.float32)
    x[:4], y[:4] = 3e38, [1e-10, 1.4e-45, 0, np.inf]
    given = g.feed(x)
    actual = computed(
        gpnpu, g, tmp_path, g.Mod(given, g.feed(y), fmod=1), g.Mod(given, 1e-10, fmod=1)
    )
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(actual, [np.fmod(x, y), np.fmod(x, np.float32(1e-10))])
