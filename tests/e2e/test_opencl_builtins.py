"""The built-ins: math against float64, within OpenCL's bounds, and the rest against PoCL."""

import itertools
import math
import re

import numpy as np
import pytest

from launching import Pocl, Range, launch

HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
SPECIAL = [0, 0.5, 1, 1.5, 2, 3, 2.5, 1e-45, 1e-39, 1e-20, 88.7, 2**24, 3e38, np.inf, np.nan]
DTYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
DTYPES |= {"long": "i8", "ulong": "u8", "float": "f4"}
INTEGERS = list(DTYPES)[:-1]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def each(function, failed=np.nan):
    def one(*values):
        try:
            return function(*values)
        except OverflowError:
            return np.copysign(np.inf, values[0])
        except ValueError:
            return failed

    return np.vectorize(one, otypes=[float])


def sinpi(x):
    rest = np.fmod(x, 2)
    return np.where(rest == np.rint(rest), np.copysign(0, x), np.sin(np.pi * rest))


def cospi(x):
    return sinpi(np.fmod(x, 2) + 0.5) + 0.0


def gamma(x):
    return np.where(x == 0, 1 / x, each(math.gamma)(x))


def rootn(x, n):
    root = abs(x) ** (1 / n) * np.where(n % 2, np.copysign(1, x), 1)
    return np.where((n == 0) | ((x < 0) & (n % 2 == 0)), np.nan, root)


def powr(x, y):
    return np.where(x < 0, np.nan, np.exp(y * np.log(abs(x))))


def by_magnitude(x, y, sign, tie):
    order = sign * (abs(x) - abs(y))
    return np.where(order > 0, x, np.where(order < 0, y, tie(x, y)))


def fraction(x):
    rest = np.minimum(x - np.floor(x), 1 - 2.0**-24)
    return np.where(np.isinf(x) | (x == 0), np.copysign(0, x), rest)


# Each expression, its exact value, and the units in the last place by which OpenCL lets it miss.
MATH = {
    "acos(x)": (np.arccos, 4),
    "acosh(x)": (np.arccosh, 4),
    "acospi(x)": (lambda x: np.arccos(x) / np.pi, 5),
    "asin(x)": (np.arcsin, 4),
    "asinh(x)": (np.arcsinh, 4),
    "asinpi(x)": (lambda x: np.arcsin(x) / np.pi, 5),
    "atan(x)": (np.arctan, 5),
    "atan2(x, y)": (np.arctan2, 6),
    "atan2pi(x, y)": (lambda x, y: np.arctan2(x, y) / np.pi, 6),
    "atanh(x)": (np.arctanh, 5),
    "atanpi(x)": (lambda x: np.arctan(x) / np.pi, 5),
    "cbrt(x)": (np.cbrt, 2),
    "ceil(x)": (np.ceil, 0),
    "copysign(x, y)": (np.copysign, 0),
    "cos(x)": (np.cos, 4),
    "cosh(x)": (np.cosh, 4),
    "cospi(x)": (cospi, 4),
    "degrees(x)": (np.degrees, 2),
    "erf(x)": (each(math.erf), 16),
    "erfc(x)": (each(math.erfc), 16),
    "exp(x)": (np.exp, 3),
    "exp2(x)": (np.exp2, 3),
    "exp10(x)": (lambda x: 10**x, 3),
    "expm1(x)": (np.expm1, 3),
    "fabs(x)": (np.abs, 0),
    "fdim(x, y)": (lambda x, y: np.where(x <= y, 0, x - y), 0.5),
    "floor(x)": (np.floor, 0),
    "fma(x, y, x)": (lambda x, y: x * y + x, 0.5001),
    "fmod(x, y)": (np.fmod, 0),
    "fract(x, &second)": (fraction, 0.5),
    "(fract(x, &second), second)": (np.floor, 0),
    "frexp(x, &whole)": (lambda x: np.frexp(x)[0], 0),
    "(frexp(x, &whole), whole)": (lambda x: np.frexp(x)[1], 0),
    "hypot(x, y)": (np.hypot, 4),
    "ldexp(x, n)": (lambda x, n: x * 2**n, 0.5),
    "log(x)": (np.log, 3),
    "log2(x)": (np.log2, 3),
    "log10(x)": (np.log10, 3),
    "log1p(x)": (np.log1p, 2),
    "logb(x)": (lambda x: np.floor(np.log2(abs(x))), 0),
    "modf(x, &second)": (lambda x: np.modf(x)[0], 0),
    "nextafter(x, y)": (lambda x, y: np.nextafter(np.float32(x), np.float32(y)), 0),
    "pow(x, y)": (np.power, 16),
    "pown(x, n)": (np.power, 16),
    "powr(x, y)": (powr, 16),
    "radians(x)": (np.radians, 2),
    "remainder(x, y)": (each(math.remainder), 0),
    "rint(x)": (np.rint, 0),
    "rootn(x, n)": (rootn, 16),
    "round(x)": (lambda x: np.copysign(np.floor(abs(x) + 0.5), x), 0),
    "rsqrt(x)": (lambda x: 1 / np.sqrt(x), 2),
    "sin(x)": (np.sin, 4),
    "(sincos(x, &second), second)": (np.cos, 4),
    "sinh(x)": (np.sinh, 4),
    "sinpi(x)": (sinpi, 4),
    "sqrt(x)": (np.sqrt, 3),
    "tan(x)": (np.tan, 5),
    "tanh(x)": (np.tanh, 5),
    "tanpi(x)": (lambda x: sinpi(x) / cospi(x), 6),
    "tgamma(x)": (gamma, 16),
    "trunc(x)": (np.trunc, 0),
}


def reals(rng, count):
    """Any bits, small numbers, and numbers near 1 and near multiples of pi / 2."""
    kinds = [
        rng.integers(0, 2**32, count, np.uint32).view(np.float32),
        rng.uniform(-1, 1, count),
        rng.uniform(-10, 10, count),
        rng.uniform(-150, 150, count),
        1 + rng.normal(size=count) * 10.0 ** rng.integers(-6, 0, count),
        np.pi / 2 * rng.integers(-30000, 30000, count),
    ]
    return np.choose(rng.integers(0, len(kinds), count), kinds).astype(np.float32)


def real_operands(count):
    rng = np.random.default_rng(1)
    signed = np.float32([*SPECIAL, *(-np.array(SPECIAL))])
    x, y = (np.append(grid, reals(rng, count)) for grid in np.meshgrid(signed, signed))
    n = rng.integers(-9, 9, x.size) * rng.choice([1, 1, 30], x.size)
    return x, y, n.astype(np.int32)


def evaluate(gpnpu, expressions, x, y, n):
    """A row for each expression, in the type of x."""
    real = "half" if x.dtype == np.float16 else "float"
    rows = (f"out[{k} * get_global_size(0) + i] = {e};" for k, e in enumerate(expressions))
    (gpnpu.folder / "math.cl").write_text(f"""{HALF}
        kernel void math(global const {real} *xs, global const {real} *ys, global const int *ns,
                         global {real} *out) {{
            int i = get_global_id(0), n = ns[i], whole;
            {real} x = xs[i], y = ys[i], second;
            {" ".join(rows)}
        }}""")
    out = np.zeros((len(expressions), x.size), x.dtype)
    return launch(gpnpu, "math.cl", "math", [x, y, n, out], Range((x.size,))).outputs[0]


def misses(ours, exact):
    """In units in the last place. A NaN, an infinity or a zero's sign must be right."""
    limits = np.finfo(ours.dtype)
    nearest = exact.astype(ours.dtype)
    exponent = np.clip(np.frexp(exact)[1] - 1, limits.minexp, limits.maxexp)
    error = abs(ours - exact) / 2.0 ** (np.where(exact, exponent, limits.minexp) - limits.nmant)
    error[(ours == nearest) | (np.isnan(ours) & np.isnan(exact))] = 0
    error[(exact == 0) & (np.signbit(ours) != np.signbit(exact))] = np.inf
    return np.nan_to_num(error, nan=np.inf)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_math_is_within_the_bounds(gpnpu, dtype):
    x, y, n = real_operands(30000 if dtype == np.float32 else 5000)
    x, y = x.astype(dtype), y.astype(dtype)
    table = {e: row for e, row in MATH.items() if dtype == np.float32 or "nextafter" not in e}
    operands = {"x": x.astype(float), "y": y.astype(float), "n": n.astype(float)}
    wrong = []
    for (expression, (exact, bound)), ours in zip(
        table.items(), evaluate(gpnpu, table, x, y, n), strict=True
    ):
        used = [
            values for name, values in operands.items() if re.search(rf"\b{name}\b", expression)
        ]
        error = misses(ours, exact(*used).astype(float))
        at = error.argmax()
        if error[at] > (bound if dtype == np.float32 else 1):
            wrong.append(f"{expression} of {[v[at] for v in used]} is {ours[at]}: {error[at]} ulp")
    assert not wrong, "\n".join(wrong)


def test_rough_math_is_roughly_right(gpnpu):
    """OpenCL leaves the accuracy of these to the device, or allows 8,192 units."""
    x, y = np.random.default_rng(2).uniform(0.1, 9, (2, 2000)).astype(np.float32)
    exact = {
        name: MATH[f"{name}(x)"][0](x.astype(float)) for name in ("cos", "sin", "sqrt", "rsqrt")
    }
    exact |= {name: MATH[f"{name}(x)"][0](x.astype(float)) for name in ("exp", "exp2", "exp10")}
    exact |= {"log": np.log(x), "log2": np.log2(x), "log10": np.log10(x), "recip": 1 / x}
    table = {f"{kind}_{name}(x)": exact[name] for kind in ("half", "native") for name in exact}
    for kind in ("half", "native"):
        table |= {f"{kind}_divide(x, y)": x / y, f"{kind}_powr(x, y)": x**y}
        table[f"{kind}_tan(x / 8)"] = np.tan(x / 8)
    table["lgamma(x)"] = each(math.lgamma)(x)
    table["lgamma_r(-x, &whole)"] = each(math.lgamma)(-x)
    table["(lgamma_r(-x, &whole), whole)"] = np.sign(gamma(-x))
    ours = evaluate(gpnpu, table, x, y, np.zeros(x.size, np.int32))
    np.testing.assert_allclose(ours, list(table.values()), rtol=1e-5, atol=2e-6)


def integer_operands(dtype, shape, rng):
    limits = np.iinfo(dtype)
    edges = np.array([0, 1, 2, limits.max, limits.max - 1, limits.min, limits.min + 1], dtype)
    values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    values >>= rng.integers(0, limits.bits, shape, dtype) * rng.integers(0, 2, shape, dtype)
    return np.where(rng.random(shape) < 0.3, rng.choice(edges, shape), values)


def compare_with_pocl(gpnpu, tmp_path, statements, count=1024, tolerance=None):
    """Each statement is the operands' type, the result's type, and an expression of x, y and z."""
    rng = np.random.default_rng(3)
    buffers, lines = {}, []
    for k, (source, result, expression) in enumerate(statements):
        base = source.rstrip("0123456789")
        if base not in buffers and base == "float":
            buffers[base] = np.resize(real_operands(20000)[0], 3 * 16 * count)
            buffers[base] = rng.permutation(buffers[base])
            if tolerance:
                buffers[base] = rng.normal(size=3 * 16 * count).astype(np.float32)
        elif base not in buffers:
            buffers[base] = integer_operands(DTYPES[base], 3 * 16 * count, rng)
        lines.append(f"""{{ global const {source} *in = (global const {source} *){base}s + 3 * i;
            {source} x = in[0], y = in[1], z = in[2];
            *(global {result} *)(out + ({k} * {count} + i) * 32) = {expression}; }}""")
    parameters = "".join(f"global const {base} *{base}s, " for base in buffers)
    text = f"""kernel void all_of({parameters} global uchar *out) {{
        size_t i = get_global_id(0); {chr(10).join(lines)} }}"""
    (gpnpu.folder / "all.cl").write_text(text)
    arguments = [*buffers.values(), np.zeros((len(lines), count, 32), np.uint8)]
    extent = Range((count,), (1,))
    (ours,) = launch(gpnpu, "all.cl", "all_of", arguments, extent).outputs
    (theirs,) = Pocl(text, tmp_path).launch("all_of", arguments, extent)
    for statement, a, b in zip(statements, ours, theirs, strict=True):
        dtype = DTYPES[statement[1].rstrip("0123456789")]
        width = int(statement[1].lstrip("abcdefghijklmnopqrstuvwxyz") or 1)
        a, b = a.view(dtype)[:, :width], b.view(dtype)[:, :width]
        if tolerance:
            np.testing.assert_allclose(a, b, tolerance, tolerance, err_msg=str(statement))
        else:
            np.testing.assert_array_equal(a, b, err_msg=str(statement))


def unsigned(name):
    return "u" + name.removeprefix("u")


def test_integer_functions_match_pocl(gpnpu, tmp_path):
    calls = ["clz(x)", "popcount(x)", "clamp(x, min(y, z), max(y, z))"]
    calls += [
        f"{name}(x, y)" for name in ("add_sat", "sub_sat", "hadd", "rhadd", "rotate", "mul_hi")
    ]
    calls += [f"{name}(x, y, z)" for name in ("mad_hi", "mad_sat", "bitselect", "select")]
    statements = [(t, t, call) for t in [*INTEGERS, "short3"] for call in calls]
    statements += [(t, unsigned(t), e) for t in INTEGERS for e in ("abs(x)", "abs_diff(x, y)")]
    for narrow, wide in zip(INTEGERS, INTEGERS[2:], strict=False):
        statements.append((narrow, wide, f"upsample(x, ({unsigned(narrow)})y)"))
    statements += [
        ("int", "int", "mul24(x >> 8, y >> 8)"),
        ("uint2", "uint2", "mad24(x >> 8, y >> 8, z)"),
        ("char8", "int", "any(x & y & z) + 2 * all(x | y | z)"),
        ("int4", "int2", "shuffle(max(x, 5), as_uint4(y).lo)"),
    ]
    compare_with_pocl(gpnpu, tmp_path, statements)


def test_conversions_match_pocl(gpnpu, tmp_path):
    modes = ["", "_rte", "_rtz", "_rtp", "_rtn"]
    statements = [(s, d, f"convert_{d}_sat(x)") for s, d in itertools.product(INTEGERS, repeat=2)]
    # Without _sat, only a value that fits has a defined result.
    statements += [
        ("float", d, f"convert_{d}{mode}(fmin(fabs(x), 100.5f) * {1 if d[0] == 'u' else -1})")
        for d in INTEGERS
        for mode in modes
    ]
    statements += [
        ("long3", "uchar3", "convert_uchar3(x)"),
        ("uint8", "float8", "convert_float8(x)"),
    ]
    compare_with_pocl(gpnpu, tmp_path, statements)


def test_conversions_round_and_saturate_exactly(gpnpu):
    x = real_operands(1000)[0]
    n = integer_operands("i8", x.size, np.random.default_rng(4))
    rounders = {"rte": round, "rtz": math.trunc, "rtp": math.ceil, "rtn": math.floor}
    targets = list(itertools.product(INTEGERS, rounders))
    sources = list(itertools.product(("int", "uint", "long", "ulong"), ("rtz", "rtp", "rtn")))
    body = [f"*whole++ = convert_{d}_sat_{mode}(x[i]);" for d, mode in targets]
    body += [f"*real++ = convert_float_{mode}(({s})n[i]);" for s, mode in sources]
    (gpnpu.folder / "convert.cl").write_text(f"""
        kernel void k(constant float *x, constant long *n, global ulong *whole,
                      global float *real) {{
            int i = get_global_id(0);
            whole += i * {len(targets)}, real += i * {len(sources)};
            {" ".join(body)}
        }}""")
    arguments = [x, n, f"zeros:{x.size}x{len(targets)}", f"zeros:{x.size}x{len(sources)}"]
    whole, real = launch(gpnpu, "convert.cl", "k", arguments, Range((x.size,))).outputs
    bounded = np.nan_to_num(x.astype(float), posinf=1e30, neginf=-1e30).tolist()
    for (name, mode), ours in zip(targets, whole.T, strict=True):
        limits = np.iinfo(DTYPES[name])
        exact = [min(max(rounders[mode](v), limits.min), limits.max) % 2**64 for v in bounded]
        assert ours.tolist() == exact, (name, mode)
    for (name, mode), ours in zip(sources, real.T, strict=True):
        for given, result in zip(n.astype(DTYPES[name]).tolist(), ours, strict=True):
            step = 2 ** max(0, given.bit_length() - 24)
            upward = mode == "rtp" or (mode == "rtz" and given < 0)
            assert int(result) == (-(-given // step) if upward else given // step) * step, name


def test_relational_functions_match_pocl(gpnpu, tmp_path):
    pairs = "equal notequal greater greaterequal less lessequal lessgreater ordered unordered"
    calls = [f"is{name}(x, y)" for name in pairs.split()]
    calls += [f"{name}(x)" for name in ("isfinite", "isinf", "isnan", "isnormal", "signbit")]
    statements = [(f"float{n}", f"int{n}", call) for n in ("", 3) for call in calls]
    calls = ["fmin(x, y)", "fmax(x, y.x)", "maxmag(x, y)", "minmag(x, y)", "sign(x)", "step(y, x)"]
    calls += ["select(x, y, as_int4(z))", "bitselect(x, y, z)", "nan(as_uint4(x))"]
    statements += [("float4", "float4", call) for call in calls]
    compare_with_pocl(gpnpu, tmp_path, statements)


def test_common_and_geometric_functions_match_pocl(gpnpu, tmp_path):
    calls = ["mix(x, y, z)", "mix(x, y, 0.25f)", "smoothstep(-1.0f, 2.0f, x)", "step(0.1f, x)"]
    calls += ["clamp(x, -0.5f, 0.7f)", "mad(x, y, z)", "normalize(x)", "fast_normalize(x)"]
    statements = [(t, t, call) for t in ("float", "float2", "float3", "float4") for call in calls]
    calls = ["dot(x, y)", "length(x)", "distance(x, y)", "fast_length(x)", "fast_distance(x, y)"]
    statements += [(f"float{n}", "float", call) for n in ("", 2, 3, 4) for call in calls]
    statements += [(t, t, "cross(x, y)") for t in ("float3", "float4")]
    statements += [
        ("float4", "float", "length(x * 1e30f) / 1e30f + length(y * 1e-30f) * 1e30f"),
        ("float2", "int2", "ilogb(x)"),
        ("float2", "int2", "({ int2 q; remquo(x * 9, y, &q); q % 8; })"),
    ]
    compare_with_pocl(gpnpu, tmp_path, statements, tolerance=2e-6)


NOT_IN_C = "pi(", "degrees", "radians", "fract", "pown", "powr", "rootn", "rsqrt"


def test_the_control_cores_math_has_the_same_bounds(device):
    cases = {e: case for e, case in MATH.items() if not any(name in e for name in NOT_IN_C)}
    calls = [re.sub(r"(\w)\(", r"\1f(", e).replace("sincosf(x", "sincosf(x, &y") for e in cases]
    rows = (f"y = ys[i]; out[{k} * gpnpu_block_count() + i] = {e};" for k, e in enumerate(calls))
    (device.folder / "math.c").write_text(f"""
        #include <gpnpu_device.h>
        #include <math.h>
        GPNPU_KERNEL(math, const float *xs, const float *ys, const int *ns, float *out) {{
            int i = gpnpu_block_index(), n = ns[i], whole;
            float x = xs[i], y, second;
            {" ".join(rows)}
        }}""")
    x, y, n = real_operands(2000)
    for name, array in {"x": x, "y": y, "n": n}.items():
        np.save(device.folder / name, array)
    buffers = "x.npy", "y.npy", "n.npy", f"zeros:{len(cases)}x{x.size}"
    device("launch", "math.c", "math", *buffers, "--blocks", x.size, "-o", "out")
    results = np.load(device.folder / "out/output_0.npy")
    for ours, (expression, (exact, bound)) in zip(results, cases.items(), strict=True):
        used = [
            v.astype(float)
            for k, v in zip("xyn", (x, y, n), strict=True)
            if re.search(rf"\b{k}\b", expression)
        ]
        assert misses(ours, np.float64(exact(*used))).max() <= bound, expression


def test_math_without_the_f_takes_floats_and_refuses_doubles(device):
    source = "#include <math.h>\n#include <stdio.h>\n"
    source += 'int main(int n, char **words) { printf("%%.4f", %s); }'
    (device.folder / "a.c").write_text(source % "pow(sqrt(n + 1.0f), 3) + exp((float)n)")
    device("cc", "a.c", "-lm", "-o", "a.elf")
    assert device("exec", "a.elf").stdout == f"{2**1.5 + math.e:.4f}"
    (device.folder / "a.c").write_text(source % "exp(n * 0.5)")
    assert "has only float; use expf" in device("cc", "a.c", status=2).stderr
