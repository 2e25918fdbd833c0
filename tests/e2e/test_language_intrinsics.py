"""Each intrinsic that computes, against numpy. All the cases of a type are one kernel."""

import itertools
import math
import pydoc
import re
from pathlib import Path

import numpy as np
import pytest

from device import needs_clang
from gpnpu.aipu import BuildManager, DataType, get_range, hw_native_vdtype
from gpnpu.aipu import script as S
from gpnpu.aipu.intrinsics import TABLE, manual
from support import ROOT

pytestmark = [needs_clang, pytest.mark.usefixtures("kernel_cache")]

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32"]
FLOATS = ["float16", "bfloat16", "float32"]
ROWS, SLOT_BYTES = 48, 128


def operands(dtype):
    """x, y and z; a count for each lane; and a mask. x and y pair every two corner values."""
    random, shape = np.random.default_rng(dtype.bits), (ROWS, hw_native_vdtype(dtype).lanes)
    low, high = get_range(dtype)
    if dtype.is_floating:
        corners = [0, -0.0, 1, -1, 0.5, 2.5, -1.5, low, high, np.inf, -np.inf, np.nan, 1e-7, 1e-39]
        values = random.normal(0, 4, (3, *shape))
    else:
        corners = [0, 1, -1, 2, 3, low, low + 1, high, high - 1, high // 2 + 1]
        values = random.integers(low, high, (3, *shape), endpoint=True)
        values[:, ROWS // 2 :] >>= random.integers(0, dtype.bits, values[:, ROWS // 2 :].shape)
    pairs = np.array(list(itertools.product(corners, repeat=2))).T
    values.reshape(3, -1)[:2, : pairs.shape[1]] = pairs
    masks = random.random(shape) < 0.6
    masks[-1], masks[-2] = False, True
    return *values.astype(dtype), random.integers(0, dtype.bits + 4, shape).astype(dtype), masks


def exact(array):
    """As Python's integers, which never overflow."""
    return array.astype(object)


def wrap(values, dtype):
    return np.array([int(value) % 2**32 for value in values], np.uint32).astype(dtype)


def clamp(values, dtype):
    return np.clip(np.array(list(values), object), *get_range(dtype)).astype(dtype)


def rounded(values, counts):
    """values / 2^counts, to the nearest even. float64 holds that exactly."""
    return np.rint(values.astype(np.float64) / 2.0 ** counts.astype(np.float64)).astype(np.int64)


def spaced(values, pitch):
    result = np.zeros(len(values) * pitch, values.dtype)
    result[::pitch] = values
    return result


def padded(values, lanes):
    return np.concatenate([values, np.zeros(lanes, values.dtype)])[:lanes]


def pairs(x, y):
    return np.concatenate([x[0::2], y[0::2]]), np.concatenate([x[1::2], y[1::2]])


def zipped(x, y):
    return np.stack([x, y], 1).ravel()


def moving_cases(t, n):
    """Each case is two functions of x, y, z, counts and a mask: the language's, and numpy's."""
    bits, flags = t.with_uint(), [lane % 3 == 0 for lane in range(n)]

    def extreme(which, x, m):
        ends = (-np.inf, np.inf) if t.is_floating else get_range(t)
        return padded(which(np.where(m, x, np.array(ends[which is np.min]).astype(t)))[None], n)

    cases = [
        (lambda x, y, z, k, m: S.vsel(x, y, m), lambda x, y, z, k, m: np.where(m, x, y)),
        (
            lambda x, y, *_: S.vsel(x, y, S.const_mask(flags)),
            lambda x, y, *_: np.where(flags, x, y),
        ),
        (
            lambda x, y, *_: S.vsel(x, y, "2TF_T"),
            lambda x, y, *_: np.where(padded(np.array([1, 0, 1, 0, 1]), n), x, y),
        ),
        (lambda x, y, *_: S.vsel(x, y, S.tail_mask(5, n)), lambda x, y, *_: np.r_[x[:5], y[5:]]),
        (lambda x, *_: S.vbcast(x[3]), lambda x, *_: np.full(n, x[3])),
        (
            lambda x, y, z, k, m: S.vreplic(x, S.i32(k[0]) % n),
            lambda x, y, z, k, m: np.full(n, x[int(k[0]) % n]),
        ),
        (lambda x, *_: S.vrevs(x), lambda x, *_: x[::-1]),
        (lambda x, y, z, *_: S.vconcat((x, y, z), "odd"), lambda x, y, z, *_: np.r_[x, y, z][1::2]),
        (
            lambda x, y, *_: S.vconcat((x, y), "high"),
            lambda x, y, *_: np.r_[x[n // 2 :], y[n // 2 :]],
        ),
        (lambda x, y, *_: S.vsplit(S.vzip(x, y))[1], lambda x, y, *_: zipped(x, y)[n:]),
        (lambda x, y, *_: S.vzip(x, y, "even"), lambda x, y, *_: zipped(x[::2], y[::2])),
        (lambda x, y, *_: S.vsldl(x, y, 3), lambda x, y, *_: np.r_[x[3:], y[:3]]),
        (
            lambda x, y, z, k, m: S.vshfl(x, S.i32(k[1]) % n),
            lambda x, y, z, k, m: np.roll(x, -int(k[1])),
        ),
        (lambda x, y, z, k, m: S.vcompt(x, m), lambda x, y, z, k, m: padded(x[m], n)),
        (lambda x, y, z, k, m: S.vcompc(x, y, m), lambda x, y, z, k, m: np.r_[x[m], y][:n]),
        (
            lambda x, y, z, k, m: S.vtbl((x, y), S.cast(k, "int16") * 3 - 2),
            lambda x, y, z, k, m: padded(np.r_[x, y], 200)[k.astype(int) * 3 - 2],
        ),
        (lambda x, *_: S.reinterpret(x, bits.with_lanes(n)), lambda x, *_: x.view(bits)),
        (lambda x, *_: S.reinterpret(x, "i16x16"), lambda x, *_: x.view("int16")),
        (
            lambda x, y, z, k, m: S.max(x, y, m, r=z),
            lambda x, y, z, k, m: np.where(m, np.maximum(x, y), z),
        ),
        (lambda x, y, *_: S.min(x, y), lambda x, y, *_: np.minimum(x, y)),
        (
            lambda x, y, *_: S.vbcast(S.min(x[0], S.max(y[1], x[2]))),
            lambda x, y, *_: np.full(n, np.minimum(x[0], np.maximum(y[1], x[2]))),
        ),
        (
            lambda x, y, z, k, m: S.clip(x, 1, 3, m),
            lambda x, y, z, k, m: np.where(m, np.clip(x, 1, 3).astype(t), x),
        ),
        (lambda x, y, *_: S.vmaxh(x, y), lambda x, y, *_: np.maximum(*pairs(x, y))),
        (lambda x, y, *_: S.vminh(x, y), lambda x, y, *_: np.minimum(*pairs(x, y))),
        (lambda x, y, z, k, m: S.vrpmax(x, m), lambda x, y, z, k, m: extreme(np.max, x, m)),
        (lambda x, y, z, k, m: S.vrpmin(x, m), lambda x, y, z, k, m: extreme(np.min, x, m)),
        (
            lambda x, y, z, k, m: S.reinterpret(S.vrpmin(k, return_idx=True)[1], bits),
            lambda x, y, z, k, m: k.argmin()[None].astype(bits),
        ),
        (lambda x, y, z, k, m: S.vadd(x, y, m, r=z), lambda x, y, z, k, m: np.where(m, x + y, z)),
        (
            lambda x, y, z, k, m: S.vsub(x, y, m, r=7),
            lambda x, y, z, k, m: np.where(m, x - y, np.array(7, t)),
        ),
        (lambda x, y, z, k, m: S.vmul(x, y, m, r=z), lambda x, y, z, k, m: np.where(m, x * y, z)),
        (lambda x, *_: -S.vabs(x), lambda x, *_: -np.abs(x)),
        (
            lambda x, y, z, k, m: S.vxor(S.vand(x < y, m), S.vor(S.vinv(m), x == z)),
            lambda x, y, z, k, m: (x < y) & m ^ (~m | (x == z)),
        ),
        (lambda x, y, z, k, m: S.vall(m), lambda x, y, z, k, m: m.all()[None]),
        (lambda x, y, z, k, m: S.vany(m), lambda x, y, z, k, m: m.any()[None]),
    ]
    compared = {S.vceq: np.equal, S.vcneq: np.not_equal, S.vcge: np.greater_equal}
    compared |= {S.vcgt: np.greater, S.vcle: np.less_equal, S.vclt: np.less}
    return cases + [
        (lambda x, y, z, k, m, f=ours: f(x, y, m), lambda x, y, z, k, m, f=theirs: f(x, y) & m)
        for ours, theirs in compared.items()
    ]


def integer_cases(t, n):
    w, other = t.bits, t.with_uint() if t.is_int else t.with_int()
    flip, flip_sign = (S.u, "u") if t.is_int else (S.i, "s")

    def digits(x):
        return [format(value, f"0{w}b") for value in x.view(t.with_uint())]

    def quotients(x, y):
        return [
            abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0
            for a, b in zip(exact(x), exact(y), strict=True)
        ]

    def products(x, y, m, z):
        whole = exact(x) * exact(y)
        if w < 32:
            return np.where(m, wrap(whole, t.with_bits(2 * w)), z)
        return np.where(m.repeat(2), zipped(wrap(whole, t), wrap(whole >> 32, t)), z)

    def dots(x, y, m, group, dtype, acc=0):
        return clamp((exact(x) * exact(y) * exact(m)).reshape(-1, group).sum(1) + acc, dtype)

    h = n // 2
    cases = [
        (
            lambda x, y, *_: S.vadd(x, y, saturate=True),
            lambda x, y, *_: clamp(exact(x) + exact(y), t),
        ),
        (
            lambda x, y, *_: S.vsub(x, y, saturate=True),
            lambda x, y, *_: clamp(exact(x) - exact(y), t),
        ),
        (
            lambda x, y, *_: S.vadd(x, flip(y), saturate=True, out_sign=flip_sign),
            lambda x, y, *_: clamp(exact(x) + exact(y.view(other)), other),
        ),
        (
            lambda x, y, *_: S.vaddh(x, y),
            lambda x, y, *_: clamp(np.add(*pairs(exact(x), exact(y))), t),
        ),
        (
            lambda x, y, *_: S.vsubh(x, y),
            lambda x, y, *_: clamp(np.subtract(*pairs(exact(x), exact(y))), t),
        ),
        (
            lambda x, y, z, k, m: S.vmull(x, y, m, r=1),
            lambda x, y, z, k, m: products(x[:h], y[:h], m[:h], 1),
        ),
        (
            lambda x, y, z, k, m: S.vmulh(x, y, m, r=1),
            lambda x, y, z, k, m: products(x[h:], y[h:], m[h:], 1),
        ),
        (lambda x, y, *_: S.vdiv(x, y), lambda x, y, *_: clamp(quotients(x, y), t)),
        (
            lambda x, y, *_: S.vmod(x, y),
            lambda x, y, *_: wrap((exact(x) - quotients(x, y) * exact(y)) * exact(y != 0), t),
        ),
        (
            lambda x, y, z, k, m: S.ceildiv(k[0], k[1] + 1),
            lambda x, y, z, k, m: np.ceil(k[:1] / (k[1] + 1)).astype(t),
        ),
        (lambda x, *_: S.abs(x, saturate=True), lambda x, *_: clamp(abs(exact(x)), t)),
        (
            lambda x, y, z, k, m: S.vrpadd(x, m),
            lambda x, y, z, k, m: padded(wrap([exact(x[m]).sum()], t), n),
        ),
        (
            lambda x, y, z, *_: S.vxor(S.vand(x, y), S.vor(S.vinv(z), 5)),
            lambda x, y, z, *_: x & y ^ (~z | 5),
        ),
        (
            lambda x, y, z, k, m: S.vsl(x, k, m, r=z),
            lambda x, y, z, k, m: np.where(m, wrap(exact(x) << exact(k), t), z),
        ),
        (
            lambda x, y, z, k, m: S.vsl(x, k, saturate=True),
            lambda x, y, z, k, m: clamp(exact(x) << exact(k), t),
        ),
        (
            lambda x, y, z, k, m: S.vsr(x, k, m, r=z),
            lambda x, y, z, k, m: np.where(m, wrap(exact(x) >> exact(k), t), z),
        ),
        (
            lambda x, y, z, k, m: S.vsr(x, k, with_round=True),
            lambda x, y, z, k, m: rounded(x, k).astype(t),
        ),
        (
            lambda x, y, z, k, m: S.vror(x, k),
            lambda x, y, z, k, m: wrap(
                [
                    int((d * 2)[w - c % w :][:w], 2)
                    for d, c in zip(digits(x), exact(k), strict=True)
                ],
                t,
            ),
        ),
        (
            lambda x, *_: S.clz(x),
            lambda x, *_: wrap([w - len(d.lstrip("0")) for d in digits(x)], t),
        ),
        (
            lambda x, *_: S.vcls(S.i(x)),
            lambda x, *_: wrap([w - 1 - len(d.lstrip(d[0])) for d in digits(x)], t.with_int()),
        ),
        (lambda x, *_: S.vpcnt(x), lambda x, *_: wrap([d.count("1") for d in digits(x)], t)),
        (lambda x, *_: S.vbrevs(x), lambda x, *_: wrap([int(d[::-1], 2) for d in digits(x)], t)),
        (lambda x, *_: S.cast(x, "fp32"), lambda x, *_: x.astype("float32")),
        (lambda x, *_: S.cast(x, "int32", "hl"), lambda x, *_: x[h : h + h // 2].astype("int32")),
        (
            lambda x, y, *_: S.cast((x, y), "uint8", saturate=True),
            lambda x, y, *_: clamp(exact(np.r_[x, y]), "uint8"),
        ),
        (lambda x, *_: S.cast(x, other, saturate=True), lambda x, *_: clamp(exact(x), other)),
    ]
    if w < 32:
        wide = t.with_bits(2 * w)
        cases += [
            (lambda x, *_: S.vxtl(x), lambda x, *_: x[:h].astype(wide)),
            (lambda x, *_: S.vxth(x), lambda x, *_: x[h:].astype(wide)),
            (lambda x, y, z, k, m: S.vdot(x, y, m), lambda x, y, z, k, m: dots(x, y, m, 2, wide)),
            (
                lambda x, y, z, k, m: S.vdpa(S.reinterpret(z, wide.with_lanes(h)), x, flip(y), m),
                lambda x, y, z, k, m: dots(x, y.view(other), m, 2, wide, exact(z.view(wide))),
            ),
        ]
    if w == 8:
        word = t.with_bits(32)
        return [
            *cases,
            (
                lambda x, y, z, k, m: S.vqdot(x, flip(y), m),
                lambda x, y, z, k, m: dots(x, y.view(other), m, 4, "int32"),
            ),
            (
                lambda x, y, z, k, m: S.vqdpa(S.reinterpret(z, word.with_lanes(8)), x, y, m),
                lambda x, y, z, k, m: dots(x, y, m, 4, word, exact(z.view(word))),
            ),
        ]
    half = other.with_bits(w // 2)
    return [
        *cases,
        (
            lambda x, y, z, k, m: S.vnsr(x, k, m),
            lambda x, y, z, k, m: spaced(
                wrap((exact(x) >> exact(k)) * exact(m), t.with_bits(8)), w // 8
            ),
        ),
        (
            lambda x, y, z, k, m: S.vnsrsr(x, k, m, flip_sign, w == 32),
            lambda x, y, z, k, m: spaced(clamp(rounded(x, k) * m, half), 2),
        ),
    ]


def float_cases(t, n):
    def real(x):
        return x.astype(np.float64)

    def single(x):
        return x.astype(np.float32)

    def tree(terms):
        terms = single(terms).reshape(-1, 8).sum(0, np.float32)
        return terms.reshape(2, 2, 2).sum(2).sum(1).sum(0)[None]

    def quads(acc, x, y, m):
        terms = np.where(m, single(x) * single(y), 0).reshape(-1, 4)
        sums = np.c_[real(terms), acc[::2]].sum(1)
        overflown = np.c_[terms, single(acc[::2])].cumsum(1)[:, -1]
        return zipped(np.where(np.isfinite(overflown), single(sums), overflown), single(acc[1::2]))

    def fused(acc, x, y, m):
        return np.where(m, single(real(acc) + real(x) * real(y)), single(acc))

    def whole(x):
        return np.clip(np.nan_to_num(real(x)), -(2**31), 2**31 - 1).astype(np.int32)

    functions = {S.exp: np.exp, S.exp2: np.exp2, S.log: np.log, S.sin: np.sin, S.cos: np.cos}
    functions |= {S.tanh: np.tanh, S.erf: np.vectorize(math.erf), S.rsqrt: lambda x: 1 / np.sqrt(x)}
    rounding = {S.sqrt: np.sqrt, S.floor: np.floor, S.ceil: np.ceil, S.rint: np.rint}
    classes = {S.isnan: np.isnan, S.isinf: np.isinf, S.isfinite: np.isfinite}
    cases = [
        *(
            (lambda x, *_, f=f: f(x), lambda x, *_, g=g: g(real(x)).astype(t), 4)
            for f, g in functions.items()
        ),
        *(
            (lambda x, *_, f=f: f(x), lambda x, *_, g=g: g(real(x)).astype(t))
            for f, g in rounding.items()
        ),
        *(
            (lambda x, y, z, k, m, f=f: f(x, m), lambda x, y, z, k, m, g=g: g(x) & m)
            for f, g in classes.items()
        ),
        (lambda x, y, *_: S.pow(x, y), lambda x, y, *_: np.power(real(x), real(y)).astype(t), 16),
        (lambda x, y, *_: S.vdiv(x, y), lambda x, y, *_: x / y),
        (lambda x, y, *_: S.vaddh(x, y), lambda x, y, *_: np.add(*pairs(x, y))),
        (lambda x, y, *_: S.vsubh(x, y), lambda x, y, *_: np.subtract(*pairs(x, y))),
        (
            lambda x, y, z, k, m: S.vrpadd(x, m),
            lambda x, y, z, k, m: padded(tree(np.where(m, single(x), 0)), 8),
        ),
        (
            lambda x, y, z, k, m: S.fma(S.cast(z, "fp32"), x, y, m),
            lambda x, y, z, k, m: fused(z, x, y, m),
        ),
        (lambda x, *_: S.cast(x, "int32"), lambda x, *_: whole(x)),
        (lambda x, *_: S.cast(x, "int8", saturate=True), lambda x, *_: clamp(whole(x), "int8")),
        *(
            (lambda x, *_, to=to: S.cast(x, to), lambda x, *_, to=to: single(x).astype(to))
            for to in FLOATS
        ),
    ]
    if t.bits == 32:
        return cases

    def four_by_four(intrinsic, x, y, z):
        sums = S.alloc(16, "fp32")
        sums[:16] = z
        intrinsic(sums, x, y)
        return sums[:16]

    def product(x, y):
        total = np.zeros((4, 4), np.float32)
        for row, column in zip(x.reshape(4, 4).T, y.reshape(4, 4).T, strict=True):
            total = fused(total, row[:, None], column, True)
        return total.ravel()

    return [
        *cases,
        (
            lambda x, y, z, *_: S.vfmae(S.cast(z, "fp32", "low"), x, y, "5T"),
            lambda x, y, z, *_: fused(z[:8], x[::2], y[::2], np.arange(8) < 5),
        ),
        (
            lambda x, y, z, *_: S.vfmao(S.cast(z, "fp32", "low"), x, y),
            lambda x, y, z, *_: fused(z[:8], x[1::2], y[1::2], True),
        ),
        (
            lambda x, y, z, k, m: S.vqdot(x, y, m),
            lambda x, y, z, k, m: quads(np.zeros(8), x, y, m),
            1,
        ),
        (
            lambda x, y, z, k, m: S.vqdpa(S.cast(z, "fp32", "odd"), x, y, m),
            lambda x, y, z, k, m: quads(real(z[1::2]), x, y, m),
            1,
        ),
        (lambda x, y, z, *_: four_by_four(S.vmml, x, y, z), lambda x, y, *_: product(x, y)),
        (
            lambda x, y, z, *_: four_by_four(S.vmma, x, y, z),
            lambda x, y, z, *_: single(z) + product(x, y),
        ),
    ]


@pytest.mark.parametrize("dtype", [DataType(name) for name in INTEGERS + FLOATS])
def test_results_are_numpys(dtype):
    lanes, types = hw_native_vdtype(dtype).lanes, []
    cases = moving_cases(dtype, lanes) + (float_cases if dtype.is_floating else integer_cases)(
        dtype, lanes
    )
    given = S.ptr(hw_native_vdtype(dtype), "global")

    def store(result, place):
        types.append(result.dtype)
        result = S.cast(result, "uint8") if result.dtype.is_bool else result
        place.as_ptr(result.dtype)[0] = result

    @S.prim_func
    def every(
        x: given,
        y: given,
        z: given,
        k: given,
        m: S.ptr("uint8", "global"),
        out: S.ptr("uint8", "global"),
    ):
        for row in S.tec_range(ROWS):
            values = x[row], y[row], z[row], k[row], S.vload(m + row * lanes, lanes=lanes) != 0
            for number, case in enumerate(cases):
                store(case[0](*values), out + (row * len(cases) + number) * SLOT_BYTES)

    with np.errstate(all="ignore"):
        inputs, out = operands(dtype), np.zeros((ROWS, len(cases), SLOT_BYTES), np.uint8)
        ex = BuildManager(tecs=16).build(every)
        ex(*inputs, out)
        for (number, (_, reference, *places)), row in itertools.product(
            enumerate(cases), range(ROWS)
        ):
            wanted = reference(*(array[row] for array in inputs))
            where = f"the case at line {reference.__code__.co_firstlineno}, row {row}"
            assert types[number] == DataType(wanted.dtype).with_lanes(wanted.size), where
            found = out[row, number, : wanted.nbytes].view(wanted.dtype)
            if places:
                whole = types[number].element_of.with_int()
                apart = np.abs(found.view(whole).astype(int) - wanted.view(whole))
                found = np.where(apart <= (places[0] if dtype.bits == 32 else 1), wanted, found)
            np.testing.assert_array_equal(found.astype(float), wanted.astype(float), where)
    # The PEs of a TEC pass data with no barrier, so no branch may part them.
    ex(*(array[:1].repeat(ROWS, 0) for array in inputs), out)
    assert not sum(row["masked_items"] for row in ex.perf.functions if "every" in row["function"])


def test_every_intrinsic_has_a_test_and_help_and_is_in_the_manual():
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_language*.py"))
    assert not TABLE.keys() - set(re.findall(r"\bS\.(\w+)", tests))
    assert (ROOT / "docs" / "language.md").read_text().endswith(manual())
    text = pydoc.plain(pydoc.render_doc(S))
    for name, row in TABLE.items():
        assert re.search(rf"^    {name}[( ]", text, re.M)
        assert row.function.__doc__.splitlines()[0] in text
