"""Det, and matrix products of wide integers, against NumPy."""

import numpy as np
import onnx
import pytest


def outputs(gpnpu, g, names):
    return gpnpu.run(g.model(*names), g.inputs, "--product", "QC-N").outputs


def test_det(gpnpu, g):
    matrices = [
        g.array(*shape) for shape in ((0, 0), (1, 1), (2, 3, 2, 2), (50, 3, 3), (2, 20, 20))
    ]
    matrices.append(
        np.float32([[[0, 1, 0], [0, 0, 1], [1, 0, 0]], [[0, 1, 2], [0, 3, 4], [0, 5, 6]]])
    )
    results = outputs(gpnpu, g, [g.Det(g.feed(each)) for each in matrices])
    for ours, matrix in zip(results, matrices, strict=True):
        np.testing.assert_allclose(ours, np.linalg.det(matrix), rtol=1e-4, strict=True)


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8"])
def test_integer_products_wrap(gpnpu, g, dtype):
    def bits(*shape):
        return g.random.integers(0, 2**64, shape, np.uint64).astype(dtype)

    a, b, c, v = bits(2, 5, 7), bits(7, 3), bits(3), bits(7)
    ones = ~np.zeros(20_000, dtype)
    cases = {
        g.MatMul(g.feed(a), g.feed(b)): a @ b,
        g.MatMul(g.feed(a), v): a @ v,
        g.MatMul(g.feed(v), b % 5): v @ (b % 5),
        g.MatMul(g.feed(ones), g.feed(ones)): np.array(20_000, dtype),
        g.Gemm(g.feed(a[0].T), b, g.feed(c), transA=1, alpha=3.0, beta=2.0): 3 * a[0] @ b + 2 * c,
    }
    for ours, theirs in zip(outputs(gpnpu, g, cases), cases.values(), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_integer_gemm_needs_whole_factors(gpnpu, g):
    x = g.input(2, 2, dtype=np.int32)
    onnx.save(g.model(g.Gemm(x, x, alpha=0.5)), gpnpu.folder / "model.onnx")
    assert "'alpha' is 0.5" in gpnpu("run", "model.onnx", "--no-db", status=2).stderr
