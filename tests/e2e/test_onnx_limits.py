"""Models past a limit are refused in little memory, and large ones within the limits are read."""

import numpy as np
import onnx
import pytest
from onnx import helper, parser

from graphs import Graph, field
from support import run_within

HEADER = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>'
LOCAL = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'


def of_graph(build):
    g = Graph()
    return g.model(build(g)).SerializeToString()


def doubling_functions(depth, name="t"):
    """Each calls the one before it twice."""
    text = f"{HEADER} main (float[2] x) => (y) {{ y = local.F{depth} (x) }}"
    text += f"{LOCAL} F0 (x) => (y) {{ {name} = Neg (x) y = Neg ({name}) }}"
    for n in range(depth):
        text += f"{LOCAL} F{n + 1} (x) => (y) {{ t = local.F{n} (x) y = local.F{n} (t) }}"
    return parser.parse_model(text).SerializeToString()


def nested_functions(depth):
    text = f"{HEADER} main (float[2] x) => (y) {{ y = local.F{depth} (x) }}"
    text += f"{LOCAL} F0 (x) => (y) {{ y = Neg (x) }}"
    for n in range(depth):
        text += f"{LOCAL} F{n + 1} (x) => (y) {{ y = local.F{n} (x) }}"
    return parser.parse_model(text).SerializeToString()


def recurrent_layers(g, layers, steps):
    x = g.input(steps, 1, 2)
    for _ in range(layers):
        x = g.Squeeze(g.LSTM(x, g.array(1, 8, 2), g.array(1, 8, 2), hidden_size=2), [1])
    return x


def spreadings(g):
    x, w = g.input(1, 1, 2, 2), g.array(1, 1, 1, 1)
    return g.Sum(*(g.ConvTranspose(x, w, strides=[128, 128]) for _ in range(17)))


def ones(g, *shape):
    return g.ConstantOfShape(list(shape), value=helper.make_tensor("", 7, [1], [1]))


def shaped_by(make):
    """A model whose shape is the first element of a constant."""
    return of_graph(lambda g: g.Reshape(g.input(1), g.Slice(make(g), [0], [1])))


def count_to(g, end):
    return g.Range(np.int64(1), np.int64(end), np.int64(1))


def long_chain(g):
    x = g.Cast(count_to(g, 1 << 28), to=1)
    for _ in range(40):
        x = g.Neg(x)
    return x


def long_sequence(g):
    return g.ConcatFromSequence(g.SplitToSequence(g.input(4097)), axis=0)


WORK = "to compute; the limit is 67108864"
UNROLLED = "unrolled, and the limit is 262144"
PAST_A_LIMIT = {
    "nodes": (lambda: field(7, field(1, b"") * (2**20 + 1)), "nodes; the limit is 1048576"),
    "fields": (lambda: field(7, field(1, field(1, b"") * 2**24)), "fields; the limit is 16777216"),
    "parts": (lambda: field(7, field(1, b"")) * 100000, "in parts; the limit is 64"),
    "inlined nodes": (lambda: doubling_functions(40), "the limit is 1048576 nodes"),
    "inlined names": (lambda: doubling_functions(15, "t" * 100000), "1GB of names"),
    "function depth": (lambda: nested_functions(100), "nest more than 100 deep"),
    "rank": (lambda: of_graph(lambda g: g.Relu(g.input(*[1] * 9))), "rank 9; the limit is 8"),
    "expand": (lambda: of_graph(lambda g: g.Expand(g.input(1), [2**40 + 1])), "1099511627776"),
    "tile": (lambda: of_graph(lambda g: g.Tile(g.input(2), [2**40])), "1099511627776"),
    "range": (lambda: of_graph(lambda g: count_to(g, 2**40)), "the limit is 2147483647"),
    "long shape": (lambda: of_graph(lambda g: g.Reshape(g.input(1), ones(g, 2**23))), "4194304"),
    "folded range": (lambda: shaped_by(lambda g: count_to(g, 2**31)), WORK),
    "folded sum": (lambda: shaped_by(lambda g: g.ReduceSum(ones(g, 2**29))), WORK),
    "folded tile": (lambda: shaped_by(lambda g: g.Tile([1, 2], [2**38])), WORK),
    "folded chain": (lambda: of_graph(long_chain), WORK),
    "sequence": (lambda: of_graph(long_sequence), "more than 4096 items"),
    "all phases": (lambda: of_graph(spreadings), UNROLLED),
}


def compile_within(gpnpu, megabytes, *options):
    return run_within(gpnpu, megabytes, "compile", "model.onnx", "-o", "model.elf", *options)


@pytest.mark.unsanitized
@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_past_a_limit(gpnpu, case):
    make, complaint = PAST_A_LIMIT[case]
    (gpnpu.folder / "model.onnx").write_bytes(make())
    done = compile_within(gpnpu, 60)
    assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr


def nested_loops(outer_condition):
    """Both must be unrolled, since they change a sequence."""
    return parser.parse_model(f"""{HEADER} main (float[1] x) => (float[k] y)
        <int64 n = {{4000}}, int64 last = {{5}}, bool c = {{1}}> {{
        e = SequenceConstruct (x)
        s = Loop (n, c, e) <body = g (int64 i, bool go, seq(float) v) => (bool d, seq(float) r) {{
            d = {outer_condition}
            r = Loop (n, c, v) <body = h (int64 j, bool c1, seq(float) u) => (bool b, seq(float) w)
                {{ b = Identity (c1)  t = SequenceInsert (u, x)  w = SequenceErase (t) }}>
        }}>
        y = ConcatFromSequence <axis = 0> (s)
    }}""")


@pytest.mark.unsanitized
def test_nested_loops_are_refused_before_they_are_unrolled(gpnpu):
    onnx.save(nested_loops("Identity (go)"), gpnpu.folder / "model.onnx")
    done = compile_within(gpnpu, 300)
    assert done.returncode == 2
    assert "in each of 4000 passes; the limit is 1048576 nodes" in done.stderr
    onnx.save(nested_loops("Less (i, last)"), gpnpu.folder / "model.onnx")
    gpnpu("run", "model.onnx", "--timing-only")


def test_a_file_of_more_than_2gb(gpnpu):
    with (gpnpu.folder / "model.onnx").open("wb") as file:
        file.truncate(2**31)
    assert "the limit is 2GB" in gpnpu("run", "model.onnx", status=2).stderr


def test_a_batch_past_the_limit_of_a_tensor(gpnpu, g):
    onnx.save(g.model(g.Expand(g.input(1, 1), [1, 2**30])), gpnpu.folder / "model.onnx")
    done = gpnpu("run", "model.onnx", "--batch-size", 2**20, status=2)
    assert str(2**40) in done.stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "make",
    [lambda: field(7, field(1, b"") * 2**20), lambda: doubling_functions(17)],
    ids=["parsing", "inlining"],
)
def test_running_out_of_memory_is_the_hosts_failure(gpnpu, make):
    (gpnpu.folder / "model.onnx").write_bytes(make())
    done = compile_within(gpnpu, 30)
    assert (done.returncode, "out of memory" in done.stderr) == (4, True), done.stderr


def test_steps_have_no_limit(g, check):
    check(recurrent_layers(g, 2, 2**14 + 1))


def test_thousands_of_ifs_each_on_the_last_ones_shape(gpnpu):
    """They drop a first axis of size 1, or else add one."""
    count = 2001
    text = (
        f"{HEADER} main (float[1, 2] x0) => (x{count}) <int64[1] a = {{0}}, int64[1] b = {{1}}> {{"
    )
    for n in range(count):
        text += f"""s{n} = Shape <end = 1> (x{n}) c{n} = Equal (s{n}, b)
            x{n + 1} = If (c{n}) <then_branch = p () => (r) {{ r = Squeeze (x{n}, a) }},
                                  else_branch = q () => (r) {{ r = Unsqueeze (x{n}, a) }}>"""
    x = np.array([[3, 4]], np.float32)
    output = gpnpu.run(parser.parse_model(text + "}"), [x]).outputs[0]
    np.testing.assert_array_equal(output, x[0], strict=True)
