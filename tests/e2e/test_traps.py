"""A run stops with status 3, naming the node and the value, where ONNX gives no result."""

import numpy as np
import onnx
import pytest

from support import run_onnxruntime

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
def test_a_trapping_division_takes_as_long_as_a_float_one(gpnpu, g, size):
    def cycles(dtype):
        graph = type(g)()
        y = graph.Div(*(graph.feed(divisors(graph, size, dtype=dtype)) for _ in range(2)))
        return gpnpu.run(graph.model(y), graph.inputs).report["metrics"]["cycles"]

    assert cycles(np.int32) <= cycles(np.float32)
