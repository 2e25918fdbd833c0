"""Scatters with a reduction and TopK where they sort, and how their cost grows."""

import numpy as np
import pytest

from graphs import Graph

UFUNCS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@pytest.mark.parametrize("dtype", ["f4", "i1", "i4", "u4", "i8", "u8", "bool"])
def test_long_scatters_combine_every_update(gpnpu, g, dtype):
    def values(*shape):
        if dtype == "f4":
            return g.random.choice(np.float32([-2, -1, 0.5, 1, 2]), shape)
        bits = g.random.integers(0, 2**64, shape, np.uint64)
        return bits % 3 == 0 if dtype == "bool" else bits.astype(dtype)

    data, updates = values(150, 3), values(333, 2)
    indices = g.random.integers(-150, 150, (333, 2))
    indices[:20, 0] = 149
    operands = [g.feed(each) for each in (data, indices, updates)]
    names = [g.ScatterElements(*operands, reduction=each) for each in UFUNCS]
    run = gpnpu.run(g.model(*names), g.inputs, "--product", "QC-N")
    for ours, ufunc in zip(run.outputs, UFUNCS.values(), strict=True):
        expected = data.copy()
        ufunc.at(expected, (indices, np.arange(2)), updates)
        np.testing.assert_array_equal(ours, expected, strict=True)


@pytest.mark.parametrize("dtype", ["i1", "u4", "i8", "u8"])
def test_an_integer_mean_rounds_down_and_never_wraps(gpnpu, dtype):
    g = Graph(opset=29)
    data, updates = (g.random.integers(0, 2**64, n, np.uint64).astype(dtype) for n in (140, 300))
    places = g.random.integers(0, 140, 300)
    y = g.ScatterElements(g.feed(data), g.feed(places), g.feed(updates), reduction="mean")
    groups = [[int(x), *map(int, updates[places == i])] for i, x in enumerate(data)]
    [ours] = gpnpu.run(g.model(y), g.inputs).outputs
    assert ours.tolist() == [sum(group) // len(group) for group in groups]


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
def test_long_products(gpnpu, g, dtype):
    x = g.random.choice([-1, 1], (70, 3, 4099))
    x[::11, :, ::1000] *= 2
    every_axes = [0], [2], [0, 2]
    names = [g.ReduceProd(g.feed(x.astype(dtype)), axes, keepdims=0) for axes in every_axes]
    for ours, axes in zip(gpnpu.run(g.model(*names), g.inputs).outputs, every_axes, strict=True):
        np.testing.assert_array_equal(ours, x.prod(tuple(axes)).astype(dtype), strict=True)


@pytest.mark.parametrize("options", [(), ("--num-cores", "3", "--ocm-size", "256kB")])
def test_scatters_of_rows(g, check, options):
    edges = g.random.integers(0, 3000, (20_000, 1))
    data, messages = g.input(3000, 4), g.input(20_000, 4)
    check(
        g.ScatterND(data, g.feed(edges), messages, reduction="add"),
        g.ScatterND(data, edges[:500], g.input(500, 4), reduction="min"),
        g.ScatterND(data, g.feed(0 * edges), messages, reduction="add"),
        g.ScatterElements(data, g.Expand(g.feed(edges), [1, 4]), messages, reduction="max"),
        options=options,
    )


@pytest.mark.parametrize("largest", [0, 1])
def test_a_large_top_k_keeps_equal_elements_in_order(g, check, largest):
    x = g.feed(np.round(g.array(2, 5001), 2) + np.float32(0))
    check(*g.TopK(x, [4100], largest=largest, outputs=2), exact=True)


@pytest.mark.parametrize("cores", [1, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.int64])
def test_a_table_of_a_few_times_the_ocm_goes_through_it_in_pieces(g, check, dtype, cores):
    rows = 200_000 // 3 // np.dtype(dtype).itemsize
    table, places = g.input(rows, 3, dtype=dtype), g.random.permutation(rows)[:, None]
    report = check(
        g.Gather(table, g.feed(g.random.integers(-rows, rows, (2, rows)))),
        g.ScatterND(table, g.feed(places[5:]), g.input(rows - 5, 3, dtype=dtype)),
        exact=True,
        options=("--ocm-size", "256kB", "--num-cores", cores),
    )
    assert dtype == np.int64 or report["metrics"]["instructions"] < 10 * rows  # or 39 with DMAs


def indices(g, count):
    return g.feed(g.random.integers(0, count, count))


@pytest.mark.parametrize(
    "build",
    [
        lambda g, n: g.ScatterElements(g.input(n), indices(g, n), g.input(n), reduction="add"),
        lambda g, n: g.GatherElements(g.input(n), indices(g, n)),
        lambda g, n: g.TopK(g.input(n), [n], outputs=2)[1],
        lambda g, n: g.ReduceProd(g.input(n)),
    ],
)
def test_ten_times_the_elements_cost_at_most_n_log_n(gpnpu, build):
    def cycles(count):
        g = Graph()
        return gpnpu.run(g.model(build(g, count)), g.inputs).report["metrics"]["cycles"]

    assert cycles(50_000) <= 10 * np.log(50_000) / np.log(5000) * cycles(5000)
