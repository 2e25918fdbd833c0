"""ONNX's own conformance suite, from the pinned onnx package, run on the simulator."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator

from philox import uniform
from support import load_arrays, run_onnxruntime


def by_onnxruntime(case, inputs):
    return run_onnxruntime(case.model, inputs)


def evaluate(model, inputs):
    names = (port.name for port in model.graph.input)
    return ReferenceEvaluator(model).run(None, dict(zip(names, inputs, strict=True)))


def by_reference(case, inputs):
    return evaluate(case.model, inputs)


def in_float32(case, inputs):
    name = case.name.removesuffix("_expanded")
    (model,) = (each.model for each in load_model_tests(kind="node") if each.name == name)
    outputs = evaluate(model, [x.astype(np.float32) for x in inputs])
    return [y.astype(np.float16) for y in outputs]


def in_float64(case, inputs):
    (y,) = evaluate(case.model, [np.float64(inputs[0]), *inputs[1:]])
    return [np.float32(y)]


def by_philox(case, inputs):
    node, x = case.model.graph.node[0], inputs[0]
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    drawn = uniform(x.shape, attributes.get("seed", f"{node.op_type}_0"))
    if node.op_type == "Dropout":
        kept = drawn >= inputs[1]
        return [x * kept / (1 - inputs[1]), kept][: len(node.output)]
    # ONNX's expansion of Bernoulli compares in its own direction.
    is_reversed = any(each.op_type == "Greater" for each in case.model.graph.node)
    return [(drawn > x if is_reversed else drawn < x).astype(case.data_sets[0][1][0].dtype)]


# Cases whose own outputs are not the ones to have, and what gives those. The tolerances stay.
OTHER_JUDGES = {
    # It counts what ceil_mode adds as padding, unlike ONNX Runtime and PyTorch.
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": by_onnxruntime,
    # It expects LogSoftmax's accuracy of Log(ReduceSum(Exp)), whose sum rounds to 1.
    "logsoftmax_small_log_probability_float(32|64)_.*_expanded.*": by_reference,
    # These round every step to float16, and end further from the exact result than we do.
    "attention_4d_(fp16|causal_fp16(_expanded)?|gqa_with_past_and_present_fp16)": in_float32,
    # They expect a rounding error of 2e-7 where the exact result is 0.
    "dft_inverse(_opset19)?": in_float64,
    # ONNX leaves the generator open, and stores what NumPy's drew.
    "(bernoulli.*|training_dropout(_default)?(_mask)?)": by_philox,
}


def expected_outputs(case, inputs, own):
    for pattern, judge in OTHER_JUDGES.items():
        if re.fullmatch(f"test_{pattern}", case.name):
            return judge(case, inputs)
    return own


def stored_tensors(folder, stem):
    return [onnx.load_tensor(path) for path in sorted(folder.glob(f"{stem}_*.pb"))]


def model_and_data(case):
    """The node suite is made in memory, and the other is stored."""
    if case.model:
        return case.model, case.data_sets
    folder = Path(case.model_dir)
    sets = sorted(folder.glob("test_data_set_*"))
    data = ((stored_tensors(each, "input"), stored_tensors(each, "output")) for each in sets)
    return onnx.load(folder / "model.onnx"), data


def as_tensor(value):
    is_tensor = isinstance(value, onnx.TensorProto)
    return value if is_tensor else numpy_helper.from_array(np.asarray(value))


def names_in(nodes):
    for node in nodes:
        yield node.op_type
        for attribute in node.attribute:
            yield from names_in(attribute.g.node)


def assert_names_its_reason(message, model):
    """A refusal names an operator of the graph, or a tensor whose type gpnpu lacks."""
    graph = model.graph
    names = [*names_in(graph.node)]
    names += [f"'{each.name}'" for each in (*graph.input, *graph.output, *graph.initializer)]
    reason = message.split("model.onnx", 1)[-1]
    assert any(name in reason for name in names), message


def assert_output(actual, tensor, case):
    """With the tolerances of ONNX's runner."""
    expected, rtol = numpy_helper.to_array(tensor), case.rtol
    if tensor.data_type == onnx.TensorProto.BFLOAT16:  # which .npy files have widened
        expected, rtol = expected.astype(np.float32), max(rtol, 2**-6)
    if tensor.data_type > onnx.TensorProto.BFLOAT16:  # and these too
        kinds = {"f": np.float32, "i": np.int8, "u": np.uint8}
        expected = expected.astype(kinds[expected.dtype.name[0]])
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=case.atol)
    else:
        np.testing.assert_array_equal(actual, expected)


def passes(gpnpu, case):
    """False if it is refused. Anything but a right answer or a refusal is an error."""
    model, data_sets = model_and_data(case)
    folder = gpnpu.folder / case.name
    folder.mkdir()
    onnx.save(model, folder / "model.onnx")
    ports = (*model.graph.input, *model.graph.output)
    if not all(port.type.HasField("tensor_type") for port in ports):
        data_sets = [([], None)]  # no file holds a sequence, so this must be refused
    for number, (inputs, outputs) in enumerate(data_sets):
        out = folder / f"outputs_{number}"
        words = ["--no-db", "--product", "QC-N", "-o", out]
        for index, value in enumerate(inputs):
            onnx.save_tensor(as_tensor(value), folder / f"{index}.pb")
            words += ["-i", folder / f"{index}.pb"]
        done = gpnpu("run", folder / "model.onnx", *words, status=None)
        if "it computes in float64" in done.stderr:
            done = gpnpu("run", folder / "model.onnx", *words, "--precision", "fp32", status=None)
        if done.returncode:
            assert done.returncode == 2, done.stderr
            assert_names_its_reason(done.stderr, model)
            return False
        outputs = expected_outputs(case, inputs, outputs)
        for actual, expected in zip(load_arrays(out, "output"), outputs, strict=True):
            assert_output(actual, as_tensor(expected), case)
    return True


@pytest.mark.parametrize(("suite", "least"), [("node", 2139), ("simple", 7)])
def test_suite(gpnpu, suite, least):
    with warnings.catch_warnings(action="ignore"):  # some cases overflow on purpose
        cases = load_model_tests(kind=suite)
    # Its input is not a float32 number, so --precision fp32 rounds it to -1.
    cases = [case for case in cases if case.name != "test_log1p_near_negative_one_float64"]
    passed, refused, wrong = [], [], {}

    def judge(case):
        try:
            (passed if passes(gpnpu, case) else refused).append(case.name)
        except AssertionError as error:
            wrong[case.name] = re.sub(r"\s+", " ", str(error))[:300]

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(judge, cases))
    print(f"{suite}: {len(passed)} of {len(cases)} pass; refused:", *sorted(refused))
    assert not wrong, "\n".join(f"{name}: {error}" for name, error in wrong.items())
    assert len(passed) >= least


def model_with_opsets(g, own, of_function):
    body = [helper.make_node("Neg", ["a"], ["b"])]
    imports = [helper.make_opsetid("", of_function)]
    x = g.QuantizeLinear(g.Negated(g.input(4), domain="local"), 0.1, domain="com.microsoft")
    model = g.model(x)
    model.functions.append(helper.make_function("local", "Negated", ["a"], ["b"], body, imports))
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*each) for each in own.items())
    return model


NEWEST = onnx.defs.onnx_opset_version()
KNOWN = {"": NEWEST, "com.microsoft": 1, "local": 7, "ai.onnx.ml": 99}


def test_the_newest_opset_runs_whatever_is_imported_and_not_used(gpnpu, g):
    assert gpnpu.run(model_with_opsets(g, KNOWN, NEWEST), g.inputs).outputs[0].shape == (4,)


@pytest.mark.parametrize(
    ("own", "of_function", "named"),
    [
        ({"": NEWEST + 1}, NEWEST, f"opset {NEWEST + 1} of ONNX"),
        ({}, NEWEST + 1, f"opset {NEWEST + 1} of ONNX"),
        ({"com.microsoft": 2}, NEWEST, "opset 2 of com.microsoft"),
    ],
)
def test_a_newer_opset_is_refused(gpnpu, g, own, of_function, named):
    onnx.save(model_with_opsets(g, KNOWN | own, of_function), gpnpu.folder / "model.onnx")
    assert named in gpnpu("run", "model.onnx", "--no-db", status=2).stderr
