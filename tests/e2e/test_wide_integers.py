"""int64 and uint64, exact over their whole range on a device of 32 bits."""

import math

import numpy as np
import onnx
import pytest
from onnx import TensorProto

COUNT = 600
BOTH = pytest.mark.parametrize("dtype", [np.int64, np.uint64])
SOURCES = pytest.mark.parametrize("source", ["feed", "name"], ids=["input", "constant"])


def numbers(g, dtype, *shape):
    """Of every length, with a third of them next to a power of two."""
    shape = shape or (COUNT,)
    shifts = g.random.integers(0, 64, shape).astype(dtype)
    limits = np.iinfo(dtype)
    spread = g.random.integers(limits.min, limits.max, shape, dtype, endpoint=True) >> shifts
    edges = (dtype(1) << shifts) * g.random.choice([-1, 1], shape).astype(dtype)
    edges += g.random.integers(-1, 2, shape).astype(dtype)
    return np.where(g.random.random(shape) < 1 / 3, edges, spread)


@pytest.fixture
def expect(gpnpu, g):
    """Takes the expected array of each output, by name."""

    def compare(expected, *options):
        run = gpnpu.run(g.model(*expected), g.inputs, "--product", "QC-N", *options)
        for (name, wanted), ours in zip(expected.items(), run.outputs, strict=True):
            np.testing.assert_array_equal(ours, wanted, strict=True, err_msg=name)
        return run

    return compare


def stops(gpnpu, g, output):
    onnx.save(g.model(output), gpnpu.folder / "m.onnx")
    words = []
    for index, array in enumerate(g.inputs):
        np.save(gpnpu.folder / f"{index}.npy", array)
        words += ["-i", f"{index}.npy"]
    return gpnpu("run", "m.onnx", "--no-db", *words, status=3).stderr


def test_a_product_beyond_32_bits_needs_no_notice(g, expect):
    y = g.Mod(g.Mul(g.feed(np.array([50000, 12345])), [1000003]), [1009])
    assert not expect({y: np.array([542, 737])}).report["notices"]


@BOTH
@SOURCES
def test_element_wise_operators_match_numpy(g, expect, dtype, source):
    a, b = numbers(g, dtype), numbers(g, dtype)
    b[::7] = a[::7]
    count = g.random.integers(0, 70, COUNT).astype(dtype)
    x, y, n = (getattr(g, source)(array) for array in (a, b, count))
    low, high = dtype(2**33 + 5), dtype(2**62)
    expected = {
        g.Add(x, y): a + b,
        g.Sub(x, y): a - b,
        g.Mul(x, y): a * b,
        g.Abs(x): np.abs(a),
        g.Sign(x): np.sign(a),
        g.Min(x, y): np.minimum(a, b),
        g.Max(x, y, high): np.maximum(np.maximum(a, b), high),
        g.Clip(x, low, high): np.clip(a, low, high),
        g.Equal(x, y): a == b,
        g.Less(x, y): a < b,
        g.GreaterOrEqual(x, y): a >= b,
        g.Where(g.Greater(x, low), x, y): np.where(a > low, a, b),
        g.BitwiseAnd(x, y): a & b,
        g.BitwiseOr(x, y): a | b,
        g.BitwiseXor(x, y): a ^ b,
        g.BitwiseNot(x): ~a,
        g.BitShift(x, n, direction="LEFT"): a << count,
        g.BitShift(x, n, direction="RIGHT"): a >> count,
    }
    if dtype == np.int64:
        expected |= {g.Neg(x): -a, g.Relu(x): np.maximum(a, 0)}
        expected[g.PRelu(x, y)] = np.where(a < 0, a * b, a)
    expect(expected)


@BOTH
@SOURCES
def test_division_is_exact(g, expect, dtype, source):
    a, b = numbers(g, dtype, 6000), numbers(g, dtype, 6000)
    b[b == 0] = 1
    a[::3] = (a // b * b + g.random.integers(-1, 2, a.shape).astype(dtype))[::3]
    x, y = getattr(g, source)(a), getattr(g, source)(b)
    with np.errstate(over="ignore"):
        rest = np.fmod(a, b)
        expect({g.Div(x, y): (a - rest) // b, g.Mod(x, y): a % b, g.Mod(x, y, fmod=1): rest})


def test_a_division_by_zero_shows_the_whole_dividend(gpnpu, g):
    y = g.Div(g.feed(np.array([5, -(2**40) - 7])), g.feed(np.array([2**32, 0])))
    assert f"Div node 'Div_0': it divides {-(2**40) - 7} by 0" in stops(gpnpu, g, y)


def test_powers_are_exact(g, expect):
    base = np.array([3, -2, 7, 10, -1, 1, 0, 3037000499, -1, 2])
    exponent = np.array([39, 63, 22, 18, 2**40 + 1, -(2**40), 0, 2, -3, -1])
    powers = np.array([3**39, -(2**63), 7**22, 10**18, -1, 1, 1, 3037000499**2, -1, 0])
    x = g.feed(base)
    expect({g.Pow(x, g.feed(exponent)): powers, g.Pow(x, [2]): base**2, g.Pow(x, 2.0): base**2})


def test_an_exponent_that_must_overflow_stops(gpnpu, g):
    y = g.Pow(g.feed(np.array([1, 3])), g.feed(np.array([100, 100])))
    assert "Pow node 'Pow_0': a power exceeds 64 bits" in stops(gpnpu, g, y)


@pytest.mark.parametrize("seed", range(12))
def test_chains_of_narrow_and_wide_operands_match_numpy(g, expect, seed):
    """The ranges that let a chain stay in 32 bits must hold."""
    g.random = np.random.default_rng(seed)
    pool = [(g.name([k]), np.array([k])) for k in (-3, 255, 65536, -(2**31), 2**31 - 1, 2**35)]
    for dtype in (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32):
        limits = np.iinfo(dtype)
        array = g.random.integers(limits.min, limits.max, 64, dtype, endpoint=True)
        array[:32] = g.random.choice([limits.min, limits.max, limits.max + limits.min], 32)
        pool.append((g.Cast(g.feed(array), to=TensorProto.INT64), array.astype(np.int64)))
    forms = {
        "Add": np.add,
        "Sub": np.subtract,
        "Mul": np.multiply,
        "Min": np.minimum,
        "Max": np.maximum,
        "BitwiseAnd": np.bitwise_and,
        "BitwiseXor": np.bitwise_xor,
        "Mod": np.mod,
        "Div": lambda a, b: (a - np.fmod(a, b)) // b,
    }
    for name in g.random.choice(list(forms), 30):
        (x, a), (y, b) = (pool[i] for i in g.random.integers(len(pool), size=2))
        if name not in ("Div", "Mod") or b.all():
            with np.errstate(over="ignore"):
                pool.append((getattr(g, name)(x, y), forms[name](a, b)))
    expect(dict(pool[12:]))


@BOTH
@SOURCES
def test_casts_match_numpy(g, expect, dtype, source):
    a = numbers(g, dtype, 3000)
    a[:40] = (dtype(2**24 + 1) << np.arange(40, dtype=dtype)) + dtype(1)  # just above a tie
    a[40:80] = a[:40] - dtype(1)
    reals = (a >> dtype(1)).astype(np.float32) * np.float32(0.75)
    x, code = getattr(g, source)(a), onnx.helper.np_dtype_to_tensor_dtype
    expected = {g.Cast(getattr(g, source)(reals), to=code(a.dtype)): reals.astype(dtype)}
    for other in map(np.dtype, ["f4", "i8", "u8", "i4", "u4", "i2", "u1", "bool"]):
        expected[g.Cast(x, to=code(other))] = a.astype(other)
        if other.kind != "f":
            narrow = getattr(g, source)(a.astype(other))
            expected[g.Cast(narrow, to=code(a.dtype))] = a.astype(other).astype(dtype)
    expect(expected)


@BOTH
@SOURCES
def test_reductions_match_numpy(g, expect, dtype, source):
    a = numbers(g, dtype, 5, 37, 3)
    a[0] = a[0] >> dtype(60) << dtype(32) | a[1] & dtype(2**32 - 1)  # equal high words
    odd, small = a | dtype(1), a >> dtype(35)
    x, y, z = (getattr(g, source)(array) for array in (a, odd, small))
    total, squares = a.sum(1, keepdims=True), (small * small).sum(1, keepdims=True)
    exact = a.astype(object).sum(1, keepdims=True)
    means = (abs(exact) // 37 * np.sign(exact)).astype(dtype)
    back = np.flip(np.cumsum(np.flip(a, 1), 1), 1)
    expect(
        {
            g.ReduceSum(x, [1]): total,
            g.ReduceSum(x, keepdims=0): a.sum(),
            g.ReduceMean(x, [1]): means,
            g.ReduceProd(y, [0, 1]): odd.prod((0, 1), keepdims=True),
            g.ReduceMax(x, [1]): a.max(1, keepdims=True),
            g.ReduceMin(x, [1, 2]): a.min((1, 2), keepdims=True),
            g.ReduceL1(x, [2]): np.abs(a).sum(2, keepdims=True),
            g.ReduceSumSquare(x, [0]): (a * a).sum(0, keepdims=True),
            g.ReduceL2(z, [1]): np.vectorize(math.isqrt)(squares).astype(dtype),
            g.ArgMax(x, axis=1, keepdims=0): a.argmax(1),
            g.ArgMin(x, axis=0, keepdims=0): a.argmin(0),
            g.CumSum(x, np.array(1)): np.cumsum(a, 1),
            g.CumSum(x, np.array(1), exclusive=1, reverse=1): back - a,
            g.CumProd(y, np.array(1)): np.cumprod(odd, 1),
            g.CumProd(y, np.array(0), exclusive=1): np.cumprod([odd[0] ** 0, *odd[:-1]], 0),
        }
    )


def test_a_sum_of_many_elements_keeps_its_carries(g, expect):
    a = np.full(70000, 2**32 - 1)
    expect({g.ReduceSum(g.feed(a)): a.sum(keepdims=True)})


def test_einsum_matches_numpy(g, expect):
    a, b = numbers(g, np.int64, 7, 7), numbers(g, np.int64, 7, 5)
    x, y = g.feed(a), g.feed(b)
    expect({g.Einsum(x, y, equation=e): np.einsum(e, a, b) for e in ("ij,jk->ki", "ii,ik->k")})


def test_ranges_count_beyond_32_bits(g, expect):
    bounds = [2**40, -(2**41), -(2**37) - 1]
    expect({g.Add(g.Range(*map(np.array, bounds)), g.feed(np.array(1))): np.arange(*bounds) + 1})


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
@SOURCES
def test_moved_elements_match_onnx_runtime(g, check, dtype, source):
    def data(*shape):
        array = numbers(g, np.int64, *shape)
        return getattr(g, source)(array if dtype == np.int64 else array / 3)

    x, places = data(4, 6), g.feed(np.array([[3, -1, 0, 2, 1, 1]]))
    first, second = g.Split(x, axis=1, num_outputs=2, outputs=2)
    small = g.Cast(
        g.input(1, 6, dtype=np.int8), to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    )
    check(
        g.Identity(x),
        g.Reshape(g.Transpose(x), [3, 8]),
        g.Concat(second, first, axis=0),
        g.Concat(x, small, axis=0),
        g.Slice(x, [2**63 - 1], [-(2**63)], [1], [-2]),
        g.Gather(x, places),
        g.GatherElements(x, places),
        g.GatherND(x, g.feed(np.array([[1, 5], [3, 0]]))),
        g.ScatterElements(x, places, data(1, 6)),
        g.Pad(x, [1, 0, 0, 2], data(1)),
        g.Pad(x, [1, 2, 0, 2], mode="reflect"),
        g.Tile(g.Expand(data(1, 2), [3, 2]), [1, 2]),
        g.Trilu(x),
        g.Where(g.feed(g.random.random((4, 6)) < 0.5), x, data(6)),
        g.Compress(x, g.feed(np.array([True, False, True])), axis=0),
        exact=True,
    )


def test_arithmetic_matches_onnx_runtime(g, check):
    x, y = g.feed(numbers(g, np.int64, 3, 40)), g.feed(numbers(g, np.int64, 1, 40) | 1)
    mixed = g.BitwiseXor(g.Mul(g.Add(x, y), [6364136223846793005]), g.Div(x, [1000]))
    check(
        g.Mod(mixed, [2**61 - 1]),
        g.Gather(g.array(97, 4), g.Mod(mixed, [97])),
        g.ScatterElements(x, g.feed(g.random.integers(0, 3, (1, 40))), y, reduction="add"),
        g.NonZero(g.Mul(x, [2**32])),
        exact=True,
    )


@pytest.mark.parametrize("cores", [1, 4])
def test_wide_ports_pass_the_checker(g, expect, cores):
    a = numbers(g, np.int64, 130, 67)
    x, empty = g.feed(a), g.feed(a[:0])
    expected = {g.Mul(x, x): a * a, g.Transpose(x): a.T, g.Neg(empty): a[:0]}
    expected |= {g.ReduceSum(empty, [0]): a[:1] * 0, g.ReduceProd(empty, [0]): a[:1] ** 0}
    expected[g.ReduceMax(empty, [0])] = np.full((1, 67), -(2**63))
    expect(expected, "--check", "--set", f"num_cores={cores}")


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_wide_constants_survive_a_change_of_precision(g, expect, precision):
    a, b = numbers(g, np.int64, 2, 8), numbers(g, np.int64, 8, 2)
    product = g.MatMul(g.feed(np.zeros((1, 4), np.float32)), g.array(4, 4))
    y = g.Add(g.feed(a), g.Neg(g.Transpose(b)))
    expect({y: a - b.T, product: np.zeros((1, 4), np.float32)}, "--precision", precision)


def test_an_elf_and_a_batch_take_wide_inputs(gpnpu, g):
    a = numbers(g, np.int64, 3, 8)
    onnx.save(g.model(g.Mul(g.feed(a[:1]), [2**33 + 1])), gpnpu.folder / "m.onnx")
    np.save(gpnpu.folder / "x.npy", a)
    gpnpu("compile", "m.onnx", "--batch-size", "3", "-o", "m.elf")
    for words in ([], ["--product", "QC-N"]):
        gpnpu("run", "m.elf", "-i", "x.npy", "-o", "out", "--no-db", *words)
        np.testing.assert_array_equal(np.load(gpnpu.folder / "out/output_0.npy"), a * (2**33 + 1))
    gpnpu("validate", "m.onnx", "--batch-size", "3", "-i", "x.npy")


@pytest.mark.parametrize("operator", ["Gather", "TopK"])
def test_what_takes_32_bits_stops_at_a_wider_value(gpnpu, g, operator):
    x = g.feed(np.array([1, 2**32 + 1]))
    y = g.Gather(g.array(4), x) if operator == "Gather" else g.TopK(x, [1], outputs=2)[0]
    assert f"node '{operator}_0': 4294967297 is out of range" in stops(gpnpu, g, y)


def test_a_range_that_fits_needs_no_high_word(gpnpu, g):
    mask = g.Cast(g.feed(np.ones((1, 64), bool)), to=TensorProto.INT64)
    positions = g.Add(g.Mul(g.CumSum(mask, np.array(1)), mask), [1])
    onnx.save(g.model(g.Gather(g.array(66, 4), g.Div(positions, [2]))), gpnpu.folder / "m.onnx")
    listing = gpnpu("compile", "m.onnx", "--emit", "ir").stdout.lower()
    assert " mul " in listing
    assert "mulhu" not in listing
    assert "fdiv" not in listing


def test_the_report_names_the_models_type(gpnpu, g, tmp_path):
    onnx.save(g.model(g.Abs(g.feed(np.int64([-(2**40)])))), tmp_path / "m.onnx")
    assert gpnpu.json("run", "m.onnx")["precision"] == "int64"
    assert gpnpu.json("report", "--what-if")["what_if"][0]["speedup"] >= 1
