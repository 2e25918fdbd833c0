"""Loops, branches and sequences, against ONNX Runtime."""

import os
import random
import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from support import assert_float_match, run_onnxruntime, terminal_until

HEADER = '<ir_version: 10, opset_import: ["" : 18]>'
SMALL_CORES = ("--product", "QC-N", "--num-cores", 3, "--ocm-size", "256kB")
SEEDS = range(*map(int, os.environ.get("GPNPU_RANDOM_GRAPHS", "40").split(":")))


def floats(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def model_of(text, **weights):
    model = parser.parse_model(HEADER + text)
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return model


def assert_matches(gpnpu, model, inputs, *options):
    run = gpnpu.run(model, inputs, *options)
    for ours, theirs in zip(run.outputs, run_onnxruntime(model, inputs), strict=True):
        if theirs.dtype.kind == "f" and theirs.size:
            assert_float_match(ours, theirs)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)
    return run.report


def branches():
    return model_of(
        """main (float[4, 8] x) => (float[4, 8] y) <float zero = {0}> {
            total = ReduceSum <keepdims = 0> (x)
            positive = Greater (total, zero)
            y = If (positive) <
                then_branch = a () => (float[4, 8] r) { t = MatMul (x, w)  r = MatMul (t, w) },
                else_branch = b () => (float[4, 8] r) { r = MatMul (x, v) }
            >
        }""",
        w=floats(1, 8, 8) / 3,
        v=floats(2, 8, 8),
    )


def halving(trips="most"):
    """Goes on while the state is large, and collects each pass's."""
    collected = ", rows" if trips else ""
    return model_of(
        f"""main (float[2, 8] x) => (float[2, 8] y{collected})
        <int64 most = {{20}}, float one = {{1}}, bool yes = {{1}}> {{
            y{collected} = Loop ({trips or '""'}, yes, x) <
                body = b (int64 i, bool go, float[2, 8] s)
                => (bool more, next{collected and ", row"}) {{
                    next = MatMul (s, w)
                    size = ReduceL2 <keepdims = 0> (next)
                    more = Greater (size, one)
                    number = Cast <to = 1> (i)
                    row = Add (s, number)
                }}
            >
        }}""",
        w=np.eye(8, dtype=np.float32) / 2 + floats(3, 8, 8) / 50,
    )


CASES = {
    "then": (branches, [abs(floats(0, 4, 8))]),
    "else": (branches, [-abs(floats(0, 4, 8))]),
    "while": (lambda: halving(""), [floats(0, 2, 8) * 40]),
    "collecting": (halving, [floats(0, 2, 8) * 40]),
    "swapping": (
        lambda: model_of("""main (int64 n, int64[2] a, int64[2] b) => (int64[2] p, int64[2] q) {
            p, q = Loop (n, "", a, b) <
                body = f (int64 i, bool go, int64[2] x, int64[2] y) => (bool on, u, v) {
                    on = Identity (go)  u = Identity (y)  v = Add (x, y)
                }
            >
        }"""),
        [np.array(80), np.array([0, 2]), np.array([1, 1])],
    ),
    "growing": (
        lambda: model_of("""main (float[1, 3] x) => (y) <int64 n = {3}> {
            y = Loop (n, "", x) <
                body = f (int64 i, bool go, float[?, 3] s) => (bool on, r) {
                    on = Identity (go)  t = Sin (s)  r = Concat <axis = 0> (s, t)
                }
            >
        }"""),
        [floats(0, 1, 3)],
    ),
    "appending": (
        lambda: model_of("""main (float[5, 3] x) => (y) <bool yes = {1}> {
            rows = SplitToSequence <keepdims = 0> (x)
            n = SequenceLength (rows)
            none = SequenceEmpty ()
            all = Loop (n, yes, none) <
                body = f (int64 i, bool go, seq(float) s) => (bool on, seq(float) r) {
                    on = Identity (go)  row = SequenceAt (rows, i)
                    t = Exp (row)  r = SequenceInsert (s, t)
                }
            >
            fewer = SequenceErase (all)
            y = ConcatFromSequence <axis = -1, new_axis = 1> (fewer)
        }"""),
        [floats(0, 5, 3)],
    ),
    "optional": (
        lambda: model_of("""main (float[3] x) => (y) {
            maybe = Optional (x)
            has = OptionalHasElement (maybe)
            y = If (has) <
                then_branch = a () => (float[3] r) { r = OptionalGetElement (maybe) },
                else_branch = b () => (float[3] r) { r = Neg (x) }
            >
        }"""),
        [floats(0, 3)],
    ),
    "scan": (
        lambda: model_of(
            """main (float[2, 5] h, float[2, 7, 5] x) => (last, all) {
                last, all = Scan (h, x) <
                    num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                    scan_output_axes = [2], scan_output_directions = [1],
                    body = f (float[2, 5] s, float[2, 5] row) => (float[2, 5] r, float[2, 5] o) {
                        t = MatMul (s, w)  u = Add (t, row)  r = Tanh (u)  o = Mul (r, s)
                    }
                >
            }""",
            w=floats(1, 5, 5),
        ),
        [floats(2, 2, 5), floats(3, 2, 7, 5)],
    ),
}


@pytest.mark.parametrize("hardware", [(), SMALL_CORES])
@pytest.mark.parametrize("case", CASES)
def test_it_matches_onnx_runtime(gpnpu, case, hardware):
    make, inputs = CASES[case]
    assert_matches(gpnpu, make(), inputs, "--check", *hardware)


@pytest.mark.parametrize("case", ["then", "else", "while", "scan"])
def test_the_three_ways_to_run_agree(gpnpu, case):
    make, inputs = CASES[case]
    full = gpnpu.run(make(), inputs, "--trace", gpnpu.folder / "t.trace").report["metrics"]
    onnx.save(make(), gpnpu.folder / "m.onnx")
    given = []
    for index, array in enumerate(inputs):
        np.save(gpnpu.folder / f"{index}.npy", array)
        given += ["-i", f"{index}.npy"]
    assert gpnpu.json("run", "m.onnx", "--timing-only", *given)["metrics"] == full
    assert gpnpu.json("replay", "t.trace")["metrics"]["cycles"] == full["cycles"]
    gpnpu("validate", "m.onnx", *given)


def test_one_program_takes_either_branch_and_counts_its_macs(gpnpu):
    onnx.save(branches(), gpnpu.folder / "m.onnx")
    gpnpu("compile", "m.onnx", "-o", "m.elf")
    for case, products in ("then", 2), ("else", 1):
        inputs = CASES[case][1]
        run = gpnpu.run("m.elf", inputs, "--array-size", 8)
        assert_float_match(run.outputs[0], run_onnxruntime(branches(), inputs)[0])
        assert sum(region["macs"] for region in run.report["regions"]) == products * 4 * 8 * 8


@pytest.mark.parametrize("precision", ["int8", "fp16"])
@pytest.mark.parametrize("case", ["then", "while", "scan"])
def test_bodies_are_converted(gpnpu, case, precision):
    make, inputs = CASES[case]
    expected = run_onnxruntime(make(), inputs)
    run = gpnpu.run(make(), inputs, "--precision", precision)
    assert run.report["precision"] == precision
    onnx.save(make(), gpnpu.folder / "m.onnx")
    given = []
    for port, array in zip(make().graph.input, inputs, strict=True):
        np.save(gpnpu.folder / f"{port.name}.npy", array)
        given += ["--calibration", f"{port.name}={port.name}.npy"]
    gpnpu("quantize", "m.onnx", "-o", "q.onnx", "--precision", precision, *given)
    written = run_onnxruntime(gpnpu.folder / "q.onnx", inputs)
    # One range serves all the passes, so its step is that of the largest.
    step = max(abs(array).max() for array in inputs) / 20
    for outputs in run.outputs, written, gpnpu.run("q.onnx", inputs).outputs:
        for ours, theirs in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=step)
    if case == "then":
        other = CASES["else"][1]
        (ours,), (theirs,) = gpnpu.run("q.onnx", other).outputs, run_onnxruntime(make(), other)
        np.testing.assert_allclose(ours, theirs, atol=0.02)


def test_a_loop_that_never_ends_meets_the_watchdog(gpnpu):
    model = model_of("""main (float x) => (float y) <bool yes = {1}> {
        y = Loop ("", yes, x) <
            body = f (int64 i, bool go, float s) => (bool on, float r) {
                r = Sin (s)  on = Equal (r, r)
            }
        >
    }""")
    onnx.save(model, gpnpu.folder / "m.onnx")
    done = gpnpu("run", "m.onnx", "--seed", 1, "--region-max-cycles", 100000, status=3)
    assert "runaway" in done.stderr
    shown = terminal_until(gpnpu, b" left", "run", gpnpu.folder / "m.onnx", "--seed=1", "--no-db")
    assert re.search(rb"looping for \d+ of 1000000000 cycles allowed", shown)


def recurrent(g, kind, steps, **attributes):
    gates, ways = {"GRU": 3, "LSTM": 4}[kind], 1 + (attributes.get("direction") == "bidirectional")
    weights = (g.array(ways, gates * 16, size) / 4 for size in (8, 16))
    lengths = g.feed(np.array([steps, steps // 2, 1], np.int32))
    cell = getattr(g, kind)
    outputs = cell(
        g.input(steps, 3, 8), *weights, None, lengths, hidden_size=16, outputs=2, **attributes
    )
    return g.model(*outputs)


@pytest.mark.parametrize("hardware", [(), SMALL_CORES])
@pytest.mark.parametrize(("kind", "steps"), [("LSTM", 8), ("LSTM", 23), ("GRU", 13)])
def test_a_cell_loops_over_time(gpnpu, g, kind, steps, hardware):
    model = recurrent(g, kind, steps, direction="bidirectional")
    assert_matches(gpnpu, model, g.inputs, "--check", *hardware)


def test_ten_times_the_steps_need_no_more_code_or_loads_of_weights(gpnpu, g):
    sizes, loaded = [], []
    for steps in 30, 300:
        g = type(g)()
        x = g.input(steps, 1, 4)
        model = g.model(g.LSTM(x, g.array(1, 256, 4), g.array(1, 256, 64), hidden_size=64))
        onnx.save(model, gpnpu.folder / "m.onnx")
        sizes.append(gpnpu("compile", "m.onnx", "--emit", "asm").stdout.count("\n"))
        loaded.append(gpnpu.json("run", "m.onnx", "--timing-only")["metrics"]["ext_rd_bytes"])
    assert sizes[1] <= 1.5 * sizes[0]
    assert loaded[1] <= 1.5 * loaded[0]


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_a_converted_file_keeps_the_branch_that_was_not_chosen(gpnpu, precision):
    model = model_of(
        """main (float[2, 8] x, int64 rate) => (float[2, ?] y) { c = Equal (rate, one)
            y = If (c) <then_branch = a () => (r) { r = MatMul (x, w) },
                        else_branch = b () => (s) {
                            t = MatMul (x, w) u = Unsqueeze <axes = [2]> (t) v = Softmax (u)
                            z = Squeeze <axes = [2]> (v) s = Concat <axis = 1> (z, x) }>
        }""",
        w=floats(1, 8, 4),
        one=np.array(1),
    )
    model.opset_import[0].version = 11  # int8 needs a later one, in both branches
    onnx.save(model, gpnpu.folder / "m.onnx")
    x = floats(0, 2, 8)
    np.save(gpnpu.folder / "x.npy", x)
    np.save(gpnpu.folder / "rate.npy", np.array(1))
    given = "--calibration", "x=x.npy", "-i", "rate=rate.npy"
    gpnpu("quantize", "m.onnx", "-o", "q.onnx", "--precision", precision, *given)
    for rate, is_converted in (1, True), (2, False):
        inputs = [x, np.array(rate)]
        (expected,) = run_onnxruntime(model, inputs)
        run = gpnpu.run("q.onnx", inputs)
        assert run.report["precision"] == (precision if is_converted else "fp32")
        for (ours,) in run.outputs, run_onnxruntime(gpnpu.folder / "q.onnx", inputs):
            np.testing.assert_allclose(ours, expected, atol=0.1 if is_converted else 1e-5)


def test_a_size_that_depends_on_data_cannot_enter_a_branch(gpnpu):
    model = model_of("""main (float[8] x) => (y) <float zero = {0}> {
        at = NonZero (x) total = ReduceSum <keepdims = 0> (x) c = Less (total, zero)
        y = If (c) <then_branch = a () => (r) { r = Neg (at) },
                    else_branch = b () => (s) { s = Abs (at) }>
    }""")
    onnx.save(model, gpnpu.folder / "m.onnx")
    message = gpnpu("run", "m.onnx", status=2).stderr
    assert "If node" in message
    assert "the size of 'at' depends on data" in message


def test_max_size_bounds_what_a_loop_collects(gpnpu):
    model = model_of("""main (int64 n, float[4] x) => (y) {
        last, y = Loop (n, "", x) <body = f (int64 i, bool go, float[4] s) => (bool on, t, r) {
            on = Identity (go)  t = Add (s, s)  r = Neg (t) }>
    }""")
    onnx.save(model, gpnpu.folder / "m.onnx")
    assert "--max-size" in gpnpu("compile", "m.onnx", "-o", "m.elf", status=2).stderr
    gpnpu("compile", "m.onnx", "-o", "m.elf", "--max-size", 6)
    for passes in 1, 3, 6:
        inputs = [np.array(passes), floats(0, 4)]
        (ours,), (theirs,) = gpnpu.run("m.elf", inputs).outputs, run_onnxruntime(model, inputs)
        np.testing.assert_array_equal(ours, theirs, strict=True)
    np.save(gpnpu.folder / "n.npy", np.array(7))
    assert "::max_size" in gpnpu("run", "m.elf", "-i", "n=n.npy", status=3).stderr


def test_a_refused_loop_is_named_though_it_carries_a_sequence(gpnpu):
    model = model_of("""main (int64 n, float[4] x) => (y) { none = SequenceEmpty ()
        all = Loop (n, "", none) <body = f (int64 i, bool go, seq(float) s) => (on, seq(float) r) {
            on = Identity (go)  r = SequenceInsert (s, x) }>
        y = ConcatFromSequence <axis = 0> (all)
    }""")
    onnx.save(model, gpnpu.folder / "m.onnx")
    assert "Loop node" in gpnpu("compile", "m.onnx", "-o", "m.elf", status=2).stderr


@pytest.mark.parametrize(
    ("passes", "body", "words"),
    [
        (3, "r = Foo (v)", "unsupported operator: Foo"),
        (3, "r = MatMul (v, w)", "MatMul node"),
        (3, "t = Reshape (v, one)  r = Concat <axis = 0> (t, x)", "Reshape node"),
        (4097, "r = Concat <axis = 0> (v, x)", "more than 4096 passes"),
    ],
)
def test_a_loop_of_known_passes_is_refused_for_its_real_cause(gpnpu, passes, body, words):
    model = model_of(f"""main (float[1] x, float[3, 3] w) => (y)
        <int64 n = {{{passes}}}, int64[1] one = {{1}}> {{
        y = Loop (n, "", x) <body = f (int64 i, bool go, v) => (on, r) {{
            on = Identity (go)  {body} }}>
    }}""")
    onnx.save(model, gpnpu.folder / "m.onnx")
    assert words in gpnpu("compile", "m.onnx", "-o", "m.elf", status=2).stderr


def test_int8_spares_a_branch_that_no_sample_takes_around_a_loop(gpnpu):
    model = model_of(
        """main (float[2, 8] x) => (y) <float zero = {0}, int64 n = {2}> {
        total = ReduceSum <keepdims = 0> (x)  c = Less (total, zero)
        y = If (c) <else_branch = a () => (r) { r = MatMul (x, w) }, then_branch = b () => (s) {
            p = Sin (x)
            q = Loop (n, "", x) <body = f (int64 i, bool go, float[2, 8] u) => (on, v) {
                on = Identity (go)  v = Neg (u) }>
            t = MatMul (p, w)  s = Add (t, q) }>
        }""",
        w=floats(1, 8, 8),
    )
    inputs = [abs(floats(0, 2, 8))]
    (ours,) = gpnpu.run(model, inputs, "--precision", "int8").outputs
    np.testing.assert_allclose(ours, run_onnxruntime(model, inputs)[0], atol=0.15)


def test_each_pass_draws_new_random_numbers(gpnpu):
    model = model_of(
        """main (float[8] x) => (y) { y = Loop (n, yes) <body = a (int64 i, bool go) => (on, rows) {
            on = Identity (go)
            rows = Loop (n, yes) <body = b (int64 j, bool more) => (again, row) {
                again = Identity (more) row = RandomUniformLike (x) }> }> }""",
        n=np.array(4),
        yes=np.array(True),
    )
    (y,) = gpnpu.run(model, [np.zeros(8, np.float32)]).outputs
    assert len(np.unique(y)) == 4 * 4 * 8


class RandomBodies:
    """Images of whole numbers below 7, which stay exact."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.shape = (1, self.dice.choice([1, 4, 16]), *self.dice.choices([1, 5, 24, 60], k=2))
        self.type = f"float[{', '.join(map(str, self.shape))}]"
        self.count = 0

    def name(self):
        self.count += 1
        return f"t{self.count}"

    def body(self, known, depth):
        """Gives its text, and adds to the tensors that are known."""
        text = ""
        for _ in range(self.dice.randint(1, 3)):
            a, b = known[-1], self.dice.choice(known)
            y, t, u = self.name(), self.name(), self.name()
            kind = self.dice.choice(["Conv", "Add", "Pool", *["If", "Loop"] * (depth < 3)])
            if kind == "If":
                text += self.test(a, u) + f"{t} = If ({u}) <"
                text += f"then_branch = {self.graph(known, depth)}, "
                text += f"else_branch = {self.graph(known, depth)}> "
            elif kind == "Loop":
                text += f"{t}, {u} = Loop (n{self.dice.randint(0, 3)}, yes, {a}, {b}) <"
                text += f"body = {self.graph(known, depth, loops=True)}> "
            elif kind == "Conv":
                text += f"{t} = Conv <pads = [1, 1, 1, 1]> ({a}, w) "
            elif kind == "Pool":
                text += f"{t} = MaxPool <kernel_shape = [2, 1], pads = [1, 0, 0, 0]> ({a}) "
            else:
                text += f"{t} = Add ({a}, {b}) "
            text += f"{y} = Mod <fmod = 1> ({t}, seven) "
            known.append(y)
        return text

    def test(self, x, result):
        total, rest = self.name(), self.name()
        return f"""{total} = ReduceSum <keepdims = 0> ({x})
            {rest} = Mod <fmod = 1> ({total}, seven) {result} = Less ({rest}, four) """

    def graph(self, known, depth, loops=False):
        i, go, on, *states = (self.name() for _ in range(5))
        known = known + states * loops
        text = self.body(known, depth + 1)
        results = [self.name() for _ in range(1 + loops)]
        for result, source in zip(results, (known[-1], self.dice.choice(known)), strict=False):
            text += f"{result} = Identity ({source}) "
        outputs = ", ".join(f"{self.type} {result}" for result in results)
        if not loops:
            return f"{self.name()} () => ({outputs}) {{ {text} }}"
        text += self.dice.choice([self.test(known[-1], on), f"{on} = Identity ({go})"])
        inputs = f"int64 {i}, bool {go}, " + ", ".join(f"{self.type} {s}" for s in states)
        return f"{self.name()} ({inputs}) => (bool {on}, {outputs}) {{ {text} }}"


@pytest.mark.parametrize("seed", SEEDS)
def test_random_bodies_match_over_random_hardware(session_gpnpu, seed):
    bodies, numbers, known = RandomBodies(seed), np.random.default_rng(seed), ["x"]
    text = bodies.body(known, 0) + bodies.body(known, 0)
    channels, pick = bodies.shape[1], bodies.dice.choice
    model = model_of(
        f"main ({bodies.type} x) => ({known[-1]}, {known[1]}) {{ {text} }}",
        w=numbers.integers(0, 3, (channels, channels, 3, 3)).astype(np.float32),
        seven=np.array(7, np.float32),
        four=np.array(4, np.float32),
        yes=np.array(True),
        **{f"n{n}": np.array(n) for n in range(4)},
    )
    options = [
        *("--array-size", pick([4, 8, 32]), "--num-cores", pick([1, 1, 2, 3, 8])),
        *("--ocm-size", pick(["256kB", "300kB", "1MB", "16MB"])),
        *pick([[], ["--check"], ["--steady-state"], ["--disable-prefetch"]]),
    ]
    print(text, *options)
    x = numbers.integers(0, 7, bodies.shape).astype(np.float32)
    ours = session_gpnpu.run(model, [x], *options).outputs
    for actual, expected in zip(ours, run_onnxruntime(model, [x]), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)
