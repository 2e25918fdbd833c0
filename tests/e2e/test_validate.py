"""validate and analyze."""

import csv
import io
import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support import run_onnxruntime


@pytest.fixture
def golden(g, tmp_path):
    """Saves model.onnx, and its tensors by ONNX Runtime in the folder that it returns."""
    a = g.Relu(g.Conv(g.input(1, 8, 12, 12), g.array(8, 8, 3, 3), name="a"))
    b = g.Conv(a, g.array(8, 8, 1, 1), name="b")
    y = g.Concat(g.MaxPool(b, kernel_shape=[1, 1], name="pool"), a, axis=1)
    onnx.save(g.model(y), tmp_path / "model.onnx")
    folder = tmp_path / "golden"
    folder.mkdir()
    values = run_onnxruntime(g.model(y, a, b), g.inputs)
    for name, array in zip(["input_0", "output_0", a, b], g.inputs + values, strict=True):
        np.save(folder / f"{name}.npy", array)
    return folder


def validate(gpnpu, *words, status=0):
    report = json.loads(gpnpu("validate", *words, "--json", status=status).stdout)
    assert report == json.loads((gpnpu.folder / "validation_report.json").read_text())
    assert report["passed"] == (status == 0)
    return report


@pytest.mark.usefixtures("golden")
@pytest.mark.parametrize(
    "options", [[], ["--precision=int8"], ["--precision=fp16", "--num-cores=2"]]
)
def test_every_region_is_compared_with_the_interpreter(gpnpu, options):
    rows = validate(gpnpu, "model.onnx", *options)["comparisons"]
    regions = gpnpu.json("run", "model.onnx", *options)["regions"]
    assert {row["region"] for row in rows} == {region["name"] for region in regions} - {"default"}
    assert all(row["max_expected"] > 0 for row in rows)
    assert [row["elements"] for row in rows if row["region"] == "b"] == [800]
    assert (rows[-1]["tensor"], rows[-1]["elements"]) == ("t4_0", 1600)


def test_the_values_are_the_simulators_own(gpnpu, g, tmp_path):
    """The array and the interpreter add in different orders, which only a sum shows."""
    x = g.Softmax(g.MaxPool(g.input(1, 1, 3000), kernel_shape=[2], name="pool"), name="sum")
    onnx.save(g.model(x), tmp_path / "model.onnx")
    assert "All 3 results match" in gpnpu("validate", "model.onnx").stdout
    assert validate(gpnpu, "model.onnx", "--tolerance", 0, status=1)["first_divergence"] == "sum"


def test_a_compiled_model_with_a_counted_output_validates(gpnpu, g, tmp_path):
    boxes = g.feed(np.float32([[[0, 0, 1, 1], [0, 0, 1, 1.1], [5, 5, 6, 6]]]))
    model = g.model(g.NonMaxSuppression(boxes, np.float32([[[0.9, 0.8, 0.7]]]), [3], 0.5))
    onnx.save(model, tmp_path / "m.onnx")
    np.save(tmp_path / "boxes.npy", g.inputs[0])
    gpnpu("compile", "m.onnx", "-o", "m.elf")
    assert validate(gpnpu, "m.elf", "-i", "boxes.npy")["comparisons"][-1]["elements"] == 2 * 3


def test_golden_files_name_the_first_region_that_diverges(gpnpu, golden):
    rows = validate(gpnpu, "model.onnx", "--golden", "golden")["comparisons"]
    assert [row["tensor"] for row in rows] == ["t1_0", "t2_0", "t4_0"]
    true = np.load(golden / "t2_0.npy").astype(np.float64)
    wrong = true + np.random.default_rng(0).standard_normal(true.shape)
    np.save(golden / "t2_0.npy", wrong)
    np.save(golden / "output_0.npy", np.zeros(3))
    report = validate(gpnpu, "model.onnx", "--golden", "golden", status=1)
    _, row, last = report["comparisons"]
    assert (report["first_divergence"], row["nodes"]) == ("b", ["b"])
    cosine = np.vdot(true, wrong) / np.linalg.norm(true) / np.linalg.norm(wrong)
    figures = [np.mean((true - wrong) ** 2), np.abs(true - wrong).max(), cosine]
    np.testing.assert_allclose([row["mse"], row["max_error"], row["cosine"]], figures, rtol=1e-4)
    assert last["reason"] == "its shape is 1x16x10x10, but 3 is expected"
    text = gpnpu("validate", "model.onnx", "--golden", "golden", status=1).stdout
    assert "The first region that diverges is 'b', at tensor 't2_0'" in text


def test_onnx_test_data_and_a_nan(gpnpu, golden, tmp_path):
    for index in range(2):
        folder = tmp_path / "data" / f"test_data_set_{index}"
        folder.mkdir(parents=True)
        for name in ("input_0", "output_0"):
            array = np.load(golden / f"{name}.npy")
            if (index, name) == (1, "output_0"):
                array[0, 0, 0, 0] = np.nan
            onnx.save_tensor(numpy_helper.from_array(array), folder / f"{name}.pb")
    rows = validate(gpnpu, "model.onnx", "--golden", "data", status=1)["comparisons"]
    assert [(row["data_set"][-1], row["passed"]) for row in rows] == [("0", True), ("1", False)]


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_a_conversion_is_compared_with_float_files_but_a_wrong_scale_fails(
    gpnpu, golden, precision
):
    words = ["model.onnx", "--golden", "golden", "--precision", precision]
    words += ["--calibration", "golden/input_0.npy"] * (precision == "int8")
    assert len(validate(gpnpu, *words)["comparisons"]) == 3
    np.save(golden / "output_0.npy", np.load(golden / "output_0.npy") * 2)
    validate(gpnpu, *words, status=1)


def test_a_tensor_that_a_conversion_folds_away_is_passed_over(gpnpu, g, tmp_path):
    x = g.Conv(g.input(1, 2, 3, 3), g.array(2, 2, 1, 1))
    y = g.BatchNormalization(x, *[g.positive(2)] * 4)
    onnx.save(g.model(y), tmp_path / "model.onnx")
    values = g.inputs + run_onnxruntime(g.model(y, x), g.inputs)
    for name, array in zip(["input_0", "output_0", x], values, strict=True):
        np.save(tmp_path / f"{name}.npy", array)
    report = validate(gpnpu, "model.onnx", "--golden", ".", "--precision", "fp16")
    assert [row["tensor"] for row in report["comparisons"]] == [y]
    assert "t0_0.npy names no result" in report["notices"][0]


def test_a_folder_with_nothing_to_compare_is_refused(gpnpu, golden, tmp_path):
    (tmp_path / "empty").mkdir()
    words = ("validate", "model.onnx", "--golden")
    assert "no expected value" in gpnpu(*words, "empty", status=2).stderr
    assert "absent" in gpnpu(*words, "absent", status=2).stderr
    assert "only one" in gpnpu(*words, "golden", "-i", golden / "input_0.npy", status=2).stderr
    (golden / "output_0.npy").rename(golden / "output_1.npy")
    assert "one output too many" in gpnpu(*words, "golden", status=2).stderr
    assert not (tmp_path / "validation_report.json").exists()


@pytest.mark.parametrize("name", ["resnet8_qdq", "dtln_lstm", "microkws_qop", "vittrack"])
def test_other_peoples_models_validate(gpnpu, shared, name):
    folder = shared / "models" / name
    validate(gpnpu, folder / "model.onnx", "--product", "QC-N", "--ocm-size", "256kB")
    validate(gpnpu, folder / "model.onnx", "--golden", folder)


def test_analysis_counts_what_a_run_does(gpnpu):
    analysis = gpnpu.json("analyze", "zoo:resnet18")
    run = gpnpu.json("run", "zoo:resnet18", "--timing-only")
    assert analysis["macs"] == run["compile"]["network_macs"]
    conv = next(node for node in analysis["nodes"] if node["name"] == "conv1")
    assert conv["outputs"][0]["shape"] == [1, 64, 112, 112]
    assert (conv["macs"], conv["precision"]) == (64 * 112 * 112 * 147, "int8")
    sizes = [conv[f"{kind}_bytes"] for kind in ("weight", "input", "output")]
    assert sizes == [64 * 147 + 64 * 4, 3 * 224 * 224, 64 * 112 * 112]


def test_analysis_goes_on_past_unsupported_nodes(gpnpu, g, tmp_path):
    declared = g.Mystery(g.input(2, 3), name="=1+1")
    product = g.MatMul(declared, g.Transpose(g.array(5, 3)))
    unknown = g.Relu(g.Relu(product, mood="odd"))
    model = g.model(unknown, g.MatMul(product, g.array(4, 4)))
    model.graph.value_info.append(helper.make_tensor_value_info(declared, 1, [2, 3]))
    onnx.save(model, tmp_path / "model.onnx")
    analysis = gpnpu.json("analyze", "model.onnx")
    nodes = analysis["nodes"]
    assert [node["support"] for node in nodes] == [
        "unsupported", "folded", "supported", "unsupported", "unchecked", "unsupported"
    ]  # fmt: skip
    assert (analysis["macs"], analysis["weight_bytes"]) == (30, 60 + 64)
    assert "attribute 'mood'" in nodes[3]["reason"]
    assert "2x5 and 4x4 cannot be multiplied" in nodes[5]["reason"]
    rows = list(csv.DictReader(io.StringIO(gpnpu("analyze", "model.onnx", "--csv").stdout)))
    assert [row["support"] for row in rows] == [node["support"] for node in nodes]
    assert (rows[0]["name"], rows[2]["inputs"], rows[4]["outputs"]) == ("'=1+1", "2x3 3x5", "?")
    assert "3 cannot run, and 1 more" in gpnpu("analyze", "model.onnx").stdout


def test_bfloat16_may_be_expected_as_its_bits(gpnpu, g, tmp_path):
    onnx.save(g.model(g.Cast(g.input(4), to=onnx.TensorProto.BFLOAT16)), tmp_path / "model.onnx")
    x = np.array([1.5, -2, np.inf, 0.25], np.float32)
    (tmp_path / "golden").mkdir()
    np.save(tmp_path / "golden/input_0.npy", x)
    for values, status in ((x, 0), (-x, 1)):
        np.save(tmp_path / "golden/output_0.npy", (values.view(np.uint32) >> 16).astype(np.uint16))
        validate(gpnpu, "model.onnx", "--golden", "golden", status=status)


def test_a_damaged_tensor_of_an_unsupported_node_is_named(gpnpu, g):
    model = g.model(g.Unheard(g.input(2), g.array(2)))
    model.graph.initializer[0].dims[0] = -2
    onnx.save(model, gpnpu.folder / "m.onnx")
    assert "Unheard node" in gpnpu("analyze", "m.onnx", status=2).stderr
