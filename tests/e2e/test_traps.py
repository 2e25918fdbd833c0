"""A run stops with status 3, naming the node and the value, where ONNX gives no result."""

import numpy as np
import onnx
import pytest

from gpnpu import ChimeraJob, FaultError
from graphs import Graph
from serving import Server
from support import assert_float_match, run_onnxruntime

CHIPS = [
    ["--product", "QC-N"],
    ["--product", "QC-N", "--num-cores", 3],
    ["--product", "QC-P", "--threads", 2],
]
TYPES = [np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64]


def save(gpnpu, model, inputs):
    """The words that name the model and its inputs."""
    onnx.save(model, gpnpu.folder / "model.onnx")
    words = ["model.onnx"]
    for index, array in enumerate(inputs):
        np.save(gpnpu.folder / f"input_{index}.npy", array)
        words += ["-i", f"input_{index}.npy"]
    return words


@pytest.fixture
def stops(gpnpu, g):
    """Requires a run to stop with that message."""

    def run(output, message, *options):
        words = save(gpnpu, g.model(output), g.inputs)
        assert message in gpnpu("run", *words, "--no-db", *options, status=3).stderr

    return run


@pytest.fixture
def matches(gpnpu, g):
    """Requires a run to give exactly what ONNX Runtime does."""

    def run(output, *options):
        model = g.model(output)
        (ours,) = gpnpu.run(model, g.inputs, *options).outputs
        np.testing.assert_array_equal(ours, run_onnxruntime(model, g.inputs)[0], strict=True)

    return run


def divisors(g, *shape, dtype=np.int32):
    return g.random.integers(1, 9, shape).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("operator", ["Div", "Mod"])
def test_an_integer_division_by_zero_stops(g, stops, operator, dtype):
    a, b = g.feed(np.array([5, 77, 9], dtype)), g.feed(np.array([2, 0, 3], dtype))
    y = getattr(g, operator)(g.Add(a, a), b, name="ratio")
    stops(g.Add(y, a), f"{operator} node 'ratio': it divides {np.array(154).astype(dtype)} by 0")


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("size", [1, 700, 40001])
def test_only_an_element_that_exists_traps(g, stops, matches, chip, size):
    a, b = np.arange(size, dtype=np.int32) + 3, divisors(g, size)
    y = g.Div(g.feed(a), g.feed(b), name="ratio")
    matches(y, *chip, "--check")
    b[-1] = 0
    stops(y, f"'ratio': it divides {size + 2} by 0", *chip)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("shape", [(3, 5), (301, 7), (5, 1001), (1, 30011)])
def test_a_reduction_traps_in_its_elements_and_in_its_result(g, stops, matches, chip, shape):
    b, c = divisors(g, *shape), divisors(g, shape[0], 1)
    inner = g.Div(g.feed(np.full(shape, 40, np.int32)), g.feed(b), name="inner")
    y = g.Mod(g.ReduceSum(inner, [1]), g.feed(c), name="outer")
    matches(y, *chip)
    c[-1] = 0
    stops(y, f"Mod node 'outer': it divides {(40 // b[-1]).sum()} by 0", *chip)
    b[-1, -1] = 0
    stops(y, "Div node 'inner': it divides 40 by 0", *chip)


def test_the_unused_tail_of_a_counted_tensor_does_not_trap(g, stops, matches):
    x = np.array([0, 0, 4, 0, 7, 1, 0], np.int32)
    y = g.Div([60], g.NonZero(g.feed(x)), name="ratio")
    matches(y)
    x[:] = 0
    matches(y)
    x[0] = 1
    stops(y, "'ratio': it divides 60 by 0")


def test_bytes_that_the_data_does_not_hold_do_not_trap(g, matches):
    x = g.feed(divisors(g, 300000, dtype=np.int8))
    matches(g.Mod(g.Div(np.int8(100), x), g.Add(x, x)))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_division_of_constants_by_zero_stops(g, stops, dtype):
    folded = g.Div(np.array([8, 9], dtype), np.array([2, 0], dtype), name="ratio")
    stops(g.Add(g.input(2, dtype=dtype), folded), "Div node 'ratio': it divides 9 by 0")


@pytest.mark.parametrize("options", [["--as-compiled"], ["--product", "QC-N", "--num-cores", 2]])
def test_a_compiled_model_keeps_its_messages(gpnpu, g, options):
    y = g.Div(g.feed(np.int32([6, 7])), g.feed(np.int32([1, 0])), name="ratio")
    model, *inputs = save(gpnpu, g.model(y), g.inputs)
    gpnpu("compile", model, "-o", "model.elf")
    done = gpnpu("run", "model.elf", *inputs, *options, status=3)
    assert "Div node 'ratio': it divides 7 by 0" in done.stderr


@pytest.mark.parametrize("size", [5, 256, 3000, 50000])
def test_a_trapping_division_takes_as_long_as_a_float_one(gpnpu, size):
    def cycles(dtype):
        graph = Graph()
        y = graph.Div(*(graph.feed(divisors(graph, size, dtype=dtype)) for _ in range(2)))
        return gpnpu.run(graph.model(y), graph.inputs).report["metrics"]["cycles"]

    # Items that may trap stay in order, so each waits a cycle for its load.
    assert cycles(np.int32) <= 1.002 * cycles(np.float32)


def ones(*shape):
    return np.ones(shape, np.float32)


def tuples(g, i, *others):
    """One index tuple, whose second part is `i`."""
    return g.feed(np.int64([[0, i, *others]]))


def attend(g, i):
    q, k = g.input(2, 1, 1, 4), g.input(2, 1, 5, 4)
    return g.Attention(q, k, k, None, None, None, g.feed(np.int64([3, i])))


def recur(g, i, **attributes):
    weights, lengths = g.array(1, 8, 2), g.feed(np.int32([2, i]))
    return g.LSTM(g.input(5, 2, 2), weights, weights, None, lengths, hidden_size=2, **attributes)


def write_cache(g, i, mode):
    return g.TensorScatter(g.input(2, 5, 3), g.input(2, 2, 3), g.feed(np.int64([1, i])), mode=mode)


# What the number is called, its least and greatest values, and a node that takes it.
RANGES = {
    "Gather": ("index", -5, 4, lambda g, i: g.Gather(g.input(5, 3), g.feed(np.int64([1, i])))),
    "Gather of one row": ("index", -1, 0, lambda g, i: g.Gather(ones(1, 3), g.feed(np.int32([i])))),
    "Gather of equal rows": (
        "index",
        *(-5, 4),
        lambda g, i: g.Gather(g.Expand(g.input(3), [5, 3]), g.feed(np.int64([i]))),
    ),
    "Gather by DMA": (
        "index",
        *(-9000, 8999),
        lambda g, i: g.Gather(g.array(9000, 128), g.feed(np.int64([[7, i, 9]]))),
    ),
    "GatherElements": (
        "index",
        *(-3, 2),
        lambda g, i: g.GatherElements(g.input(1, 3), tuples(g, i), axis=1),
    ),
    "GatherND": ("index", -3, 2, lambda g, i: g.GatherND(g.input(5, 3, 2), tuples(g, i, 1))),
    "ScatterND": (
        "index",
        *(-3, 2),
        lambda g, i: g.ScatterND(g.input(5, 3), tuples(g, i), ones(1)),
    ),
    "ScatterElements": (
        "index",
        *(-4, 3),
        lambda g, i: g.ScatterElements(g.input(1, 4), tuples(g, i), ones(1, 2), axis=1),
    ),
    "ScatterElements by add": (
        "index",
        *(-4, 3),
        lambda g, i: g.ScatterElements(g.input(4), g.feed(np.int64([i])), ones(1), reduction="add"),
    ),
    "NegativeLogLikelihoodLoss": (
        "index",
        *(-3, 2),
        lambda g, i: g.NegativeLogLikelihoodLoss(
            g.input(3, 3), g.feed(np.int64([1, -100, i])), ignore_index=-100
        ),
    ),
    "MaxUnpool": (
        "index",
        *(0, 3),
        lambda g, i: g.MaxUnpool(
            g.input(1, 1, 2), g.feed(np.int64([[[1, i]]])), kernel_shape=[2], strides=[2]
        ),
    ),
    "RotaryEmbedding": (
        "index",
        *(0, 5),
        lambda g, i: g.RotaryEmbedding(
            g.input(1, 1, 2, 4), g.array(6, 2), g.array(6, 2), tuples(g, i)
        ),
    ),
    "ReverseSequence": (
        "sequence length",
        *(0, 5),
        lambda g, i: g.ReverseSequence(g.input(5, 2, 3), g.feed(np.int64([2, i]))),
    ),
    "LSTM": ("sequence length", 0, 5, recur),
    "LSTM in reverse": ("sequence length", 0, 5, lambda g, i: recur(g, i, direction="reverse")),
    "Attention": ("key count", 0, 5, attend),
    "TensorScatter": ("write index", 0, 3, lambda g, i: write_cache(g, i, "linear")),
    "TensorScatter in a circle": (
        "write index",
        *(0, 2**31 - 3),
        lambda g, i: write_cache(g, i, "circular"),
    ),
}


@pytest.mark.parametrize("case", RANGES)
def test_the_ends_of_a_range_run_and_the_numbers_beyond_stop(gpnpu, case):
    what, least, most, make = RANGES[case]
    for number in (least, most, least - 1, most + 1, -(2**31), 2**31 - 1):
        g = Graph(opset=24)
        y = make(g, number)
        g.nodes[-1].name = "wary"
        model = g.model(y)
        if least <= number <= most:
            (ours,) = gpnpu.run(model, g.inputs).outputs
            assert_float_match(ours, run_onnxruntime(model, g.inputs)[0])
            continue
        done = gpnpu("run", *save(gpnpu, model, g.inputs), "--no-db", status=3)
        problem = f"{what} {number} is out of range; expected {least} to {most}"
        assert f"{case.split()[0]} node 'wary': {problem}" in done.stderr


@pytest.mark.parametrize("operator", ["Gather", "GatherND"])
def test_indices_in_the_unused_tail_do_not_trap(g, stops, matches, operator):
    x = np.zeros(12, np.float32)
    x[[8, 9]] = 1
    places = g.Transpose(g.Sub(g.NonZero(g.feed(x)), [8]))
    y = getattr(g, operator)(g.input(3, 2), places, name="pick")
    matches(y)
    x[11] = 1
    stops(y, "'pick': index 3 is out of range; expected -3 to 2")


def test_one_hot_takes_any_index(g, matches):
    matches(g.OneHot(g.feed(np.int64([-9, -3, 2, 3, 70])), np.int64(3), np.float32([0, 1])))


@pytest.fixture
def bad_lookup(gpnpu, g):
    """The words for a model whose Gather is given an index out of range."""
    rows = g.Gather(g.array(5, 8), g.feed(np.int64([1, 7])), name="embed")
    return save(gpnpu, g.model(g.MatMul(rows, g.array(8, 4))), g.inputs)


BAD_LOOKUP = "Gather node 'embed': index 7 is out of range; expected -5 to 4"


def test_validation_and_calibration_stop_too(gpnpu, bad_lookup):
    assert BAD_LOOKUP in gpnpu("validate", *bad_lookup, status=3).stderr
    words = ["model.onnx", "--precision=int8", "--calibration=input_0.npy", "-o", "model.elf"]
    assert BAD_LOOKUP in gpnpu("compile", *words, status=3).stderr


def test_a_server_and_python_give_the_message(gpnpu, g, bad_lookup, tmp_path):
    server = Server(gpnpu, tmp_path / "server.log")
    try:
        assert BAD_LOOKUP in gpnpu("run", *bad_lookup, server.flag, status=3).stderr
    finally:
        server.stop()
    job = ChimeraJob(str(tmp_path / "model.onnx"), precision="fp32")
    job.compile()
    with pytest.raises(FaultError, match=BAD_LOOKUP):
        job.run_inference_harness({"input0": g.inputs[0]})


def test_seeded_inputs_are_named_and_a_timing_only_run_does_not_trap(gpnpu, g):
    ids = g.input(4, dtype=np.int32)
    ratio = g.Div(g.input(64, dtype=np.int32), g.input(64, dtype=np.int32))
    rows = g.Gather(g.array(9000, 128), ids)
    onnx.save(g.model(g.Neg(ratio), rows), gpnpu.folder / "model.onnx")
    assert "was seeded random" in gpnpu("run", "model.onnx", status=3).stderr
    assert gpnpu.json("run", "model.onnx", "--timing-only")["metrics"]["cycles"] > 0
