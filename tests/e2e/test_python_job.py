"""ChimeraJob, against the command and ONNX Runtime."""

import json
import sys
import types

import numpy as np
import onnx
import openpyxl
import pytest
from onnx import helper

from gpnpu import (
    ChimeraJob,
    FaultError,
    Graph,
    HWConfig,
    InvalidInputError,
    MissingExtraError,
    UnsupportedError,
    get_kernel_from_binary,
    ops,
    sweep,
    tiling_func,
)
from small_models import save_convnet, save_difference, save_model
from support import assert_float_match, assert_model_match, load_arrays, run_onnxruntime

X = np.random.default_rng(1).uniform(-1, 1, (1, 3, 16, 16)).astype(np.float32)


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_convnet(tmp_path / "net.onnx")


def near(actual, expected, share=0.05):
    return (
        actual.shape == expected.shape
        and np.abs(actual - expected).max() <= share * np.abs(expected).max()
    )


def test_a_job_gives_the_commands_outputs_and_figures(model, gpnpu, caplog):
    job = ChimeraJob(
        model, HWConfig("QC-P", hw_version="B0"), product="QC-N", disable_prefetch=True
    )
    assert job.parse_profile_results() == {}
    assert "not compiled" in str(job)
    job.compile()
    assert "Max L2M" in str(job)
    outputs = job.run_inference_harness(inputs={"x": np.asfortranarray(X, np.float64)})
    expected = gpnpu.run(
        model, [X], "--product", "QC-P", "--precision", "int8", "--disable-prefetch"
    )
    np.testing.assert_array_equal(outputs["y"], expected.outputs[0])
    metrics = expected.report["metrics"]
    assert (job.profile["metrics"], job.profile.tag) == (metrics, "B0")
    assert caplog.text.count("used seeded ones") == caplog.text.count("of the given inputs") == 1
    texts = job.parse_profile_results()
    assert texts["MAC Utilization"].endswith("%")
    assert {key: float(text.rstrip("%")) for key, text in texts.items()} == pytest.approx(
        {
            "Latency (ms)": metrics["latency_ms"],
            "FPS": metrics["fps"],
            "Average Power @ 3nm SSGNP (mW)": metrics["chip_power_mw"],
            "FPS per Watt @ 3nm SSGNP (FPS/W)": metrics["fps"] / metrics["chip_power_mw"] * 1e3,
            "Ext Rd Bytes (MB)": metrics["ext_rd_bytes"] / 2**20,
            "Ext Wr Bytes (MB)": metrics["ext_wr_bytes"] / 2**20,
            "Avg Ext Rd BW (GBps)": metrics["ext_rd_gbps"],
            "Avg Ext Wr BW (GBps)": metrics["ext_wr_gbps"],
            "MAC Utilization": metrics["mac_utilization"] * 100,
        },
        rel=0.005,
    )
    mse = np.mean((outputs["y"] - run_onnxruntime(model, [X])[0]) ** 2)
    assert f"{mse:.3g}" in str(job)


def test_the_power_keys_are_at_3nm_on_any_node(model):
    old, new = ChimeraJob(model, process_node="16nm"), ChimeraJob.from_hw_config(model, HWConfig())
    np.testing.assert_array_equal(
        old.run_inference_harness()["y"], new.run_inference_harness()["y"]
    )
    assert old.profile.chip_power_mw > new.profile.chip_power_mw
    assert old.parse_profile_results() == new.parse_profile_results()


def test_precision_and_ranges_have_their_effect(model, tmp_path, caplog):
    def run(**options):
        return ChimeraJob(model, **options).run_inference_harness({"x": X * 50}, False)["y"]

    (expected,) = run_onnxruntime(model, [X * 50])
    assert_float_match(run(bypass_quantization_checks=True), expected)
    assert near(run(precision="fp16"), expected, 0.005)
    assert near(run(calibration=[{"x": X * 50}]), expected)
    ranges = {"x": [-50, 50], "c": [-700, 700], "r": [0, 700], "y": [-5000, 5000]}
    (tmp_path / "ranges.json").write_text(json.dumps(ranges))
    assert near(run(trange_file="ranges.json"), expected)
    assert "seeded" not in caplog.text
    assert near(run(), expected)
    assert_float_match(run(directives=[{"type": "Conv", "precision": "fp32"}]), expected)


def test_the_three_sessions_agree(model):
    job = ChimeraJob(model, calibration={"x": X})
    seeded = job.run_inference_harness()["y"]
    assert near(job.run_relay_inf_session()["y"], seeded, 0.01)
    simulated, plain = job.run_inference_harness([X])["y"], job.run_onnx_inf_session([X])
    assert plain.keys() == {"y", "c", "r"}
    np.testing.assert_array_equal(plain["r"], np.maximum(plain["c"], 0))
    emulated = job.run_onnx_inf_session([X], enable_gpnpu_emulation=True)["y"]
    assert near(simulated, plain["y"])
    assert np.abs(simulated - emulated).mean() < np.abs(simulated - plain["y"]).mean() / 4
    assert ChimeraJob(model, validate_iss=False).run_onnx_inf_session({"x": X}).keys() == {"y"}


def test_batches_and_shapes(model, tmp_path):
    job, batch = ChimeraJob(model, precision="fp32"), [{"x": X * gain} for gain in (1, 2, 3)]
    ours, theirs = job.run_batch_inference_harness(batch, 2), job.run_batch_ort_harness(batch)
    for feeds, actual, expected in zip(batch, ours, theirs, strict=True):
        assert_float_match(actual["y"], run_onnxruntime(model, [feeds["x"]])[0])
        assert_float_match(actual["y"], expected["y"])
    stacked = job.run_inference_harness({"x": np.concatenate([feeds["x"] for feeds in batch])})
    assert_float_match(stacked["y"], np.concatenate([outputs["y"] for outputs in theirs]))
    assert len(ChimeraJob(model, batch_size=4).run_inference_harness()["y"]) == 4
    single = ChimeraJob(save_difference(tmp_path / "one.onnx", shape=(1, 3)))
    a = np.arange(6.0).reshape(2, 3)
    assert single.run_onnx_inf_session({"a": a, "b": -a})["y"].tolist() == (2 * a).tolist()


def test_validation_has_a_row_for_each_region_and_names_stay_text(tmp_path):
    path = save_convnet(tmp_path / "net.onnx", name="=1+1\x07")
    job = ChimeraJob(path, experiment_path=tmp_path / "out", calibration={"x": X})
    job.run_inference_harness({"x": X})
    rows = job.validate_ort_iss({"x": X})
    assert [row["region"] for row in rows] == [r["name"] for r in job.profile.regions if r["nodes"]]
    assert all(row["passed"] for row in rows)
    assert {"r", "y"} <= {row["tensor"] for row in rows if row["mse"] > 0}
    assert json.loads((tmp_path / "out/validation_report.json").read_text())["regions"] == rows
    sheet = openpyxl.load_workbook(tmp_path / "out/validation_report.xlsx").active
    assert ("=1+1\\x07", "s") in [(cell.value, cell.data_type) for cell in sheet["A"]]
    assert not any(row["passed"] for row in job.validate_ort_iss({"x": X * 9}))
    with pytest.raises(ValueError, match="validate_iss"):
        ChimeraJob(path, validate_iss=False).validate_ort_iss()


def test_another_model_may_stand_in_for_onnx_runtime(model, tmp_path, caplog):
    other = onnx.load(model)
    other.graph.node[1].op_type = "Abs"
    onnx.save(other, "other.onnx")
    job = ChimeraJob(model, onnx_ort_override_p="other.onnx", precision="fp32")
    job.run_inference_harness({"x": X})
    assert "'y' differs" in caplog.text
    assert job.run_onnx_inf_session({"x": X})["r"].min() > 0


def test_a_quantized_model_is_written(model, tmp_path):
    job = ChimeraJob(model)
    fixed = job.convert_to_fxpt_onnx()
    assert fixed.path == tmp_path / "net_fxpt.onnx"
    assert job.check_quantized_nodes(fixed.onnx.graph)
    assert not job.check_quantized_nodes(job.ingest_onnx().graph)
    assert fixed.io_info["outputs"] == [("y", (1, 4, 14, 14), np.float32)]
    assert all("int8" in ir for ir in (fixed.relay, job.generate_fully_quantized_relay()))
    assert near(run_onnxruntime(fixed.path, [X])[0], job.run_inference_harness([X])["y"], 0.01)
    with pytest.raises(InvalidInputError, match="would replace the model"):
        job.convert_to_fxpt_onnx(model)


def test_the_graph_after_a_pass_is_the_commands(model, gpnpu):
    job = ChimeraJob(model, seed=1)
    words = "compile", model, "--precision", "int8", "--seed", 1, "--emit", "graph"
    inferred, last = job.generate_graph("infer"), job.generate_graph()
    assert inferred == gpnpu(*words, "--after", "infer").stdout
    assert last == gpnpu(*words).stdout
    assert "int8" in last
    assert "int8" not in inferred
    with pytest.raises(InvalidInputError, match="no pass 'guess'; the passes are inline"):
        job.generate_graph("guess")
    with pytest.raises(InvalidInputError, match="expected a string"):
        job.generate_graph(5)


def test_custom_nodes_are_found_and_can_be_ignored(model, tmp_path, capsys):
    nodes = [
        helper.make_node("Relu", ["a"], ["y"]),
        helper.make_node("QuadricCustomOp", ["b"], ["z"]),
    ]
    port = ("f4", [2])
    path = save_model(tmp_path / "c.onnx", nodes, {"a": port, "b": port}, {"y": port, "z": port})
    job = ChimeraJob(path)
    assert job.has_custom_op()
    assert not ChimeraJob(model).has_custom_op()
    assert "QuadricCustomOp" in job.analyze_network(print_ccl=True)
    assert "QuadricCustomOp" in capsys.readouterr().out
    branch = helper.make_node("If", ["c"], ["y"], then_branch=job.ingest_onnx().graph)
    assert job.check_quantized_nodes(helper.make_graph([branch], "outer", [], []), ["Relu"])
    with pytest.raises(UnsupportedError, match="QuadricCustomOp"):
        job.compile()
    job, feeds = ChimeraJob(path, io_to_ignore=["z"]), {"a": np.array([-1.0, 2.0])}
    for outputs in job.run_inference_harness(feeds), job.run_onnx_inf_session(feeds):
        assert {name: array.tolist() for name, array in outputs.items()} == {"y": [0, 2]}
    assert job.validate_ort_iss(feeds)[0]["max_error"] == 0


def test_files_of_a_job(model, gpnpu, monkeypatch):
    job = ChimeraJob(model, package_kernel=True, target_lang="QIL", num_cores=2)
    outputs = job.run_inference_harness({"x": X})
    folder, shown = job.experiment_path, []
    assert (folder / f"{job.name}.qil").read_text() == job.generate_fully_quantized_relay()
    package = folder / "package"
    np.testing.assert_array_equal(load_arrays(package, "output")[0], outputs["y"])
    assert json.loads((package / "parameters.json").read_text())["hw"]["num_cores"] == 2
    gpnpu("validate", package / "program.elf", "--golden", package, "--tolerance", 0)
    again = ChimeraJob(package / "program.elf")
    np.testing.assert_array_equal(again.run_inference_harness([X])["y"], outputs["y"])
    assert again.hw_config == job.hw_config
    display = types.SimpleNamespace(display=shown.append, Image=lambda filename: filename)
    monkeypatch.setitem(
        sys.modules, "IPython", types.SimpleNamespace(get_ipython=object, display=display)
    )
    assert job.plot_run_statistics(per_core=True) == job.plot_run_statistics(close=True) == folder
    assert shown == [f"{folder}/{job.name}.{kind}.png" for kind in ("combined", "per-core")]
    assert job._repr_png_() == (folder / f"{job.name}.combined.png").read_bytes()
    assert json.loads((folder / f"{job.name}.profile.json").read_text()) == dict(job.profile)


def test_what_is_logged_and_the_simulators_options(model, caplog):
    def log_of(quiet=False, **options):
        caplog.clear()
        ChimeraJob(model, calibration={"x": X}, **options).run_inference_harness([X], False, quiet)
        return caplog.messages

    assert len(log_of(heartbeat_period=200)) > len(log_of()) > len(log_of(quiet_iss=True))
    assert len(log_of(quiet_iss=True, heartbeat_period=200)) == 1
    assert log_of(quiet=True) == []
    assert "Max L2M" in "".join(log_of(verbose=True))
    with pytest.raises(FaultError, match="more than 10 cycles"):
        log_of(region_max_cycles=10)
    job = ChimeraJob(model)
    assert job.run_inference_harness(additional_archsim_options="--timing-only --tag a") == {}
    assert job.profile.tag == "a"


def test_absent_weights_can_be_made_up(tmp_path):
    external = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    path = save_convnet(tmp_path / "net.onnx", **external)
    (tmp_path / "weights").unlink()
    with pytest.raises(InvalidInputError, match="does not exist"):
        ChimeraJob(path).compile()
    assert ChimeraJob(path, random_weights=True).run_inference_harness()["y"].any()


def test_missing_extras(model, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert ChimeraJob(model).validate_ort_iss()
    assert "gpnpu[xlsx]" in caplog.text
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    job = ChimeraJob(model)
    assert job.run_inference_harness()["y"].shape == (1, 4, 14, 14)
    assert "gpnpu[ort]" in caplog.text
    with pytest.raises(MissingExtraError, match=r"pip install 'gpnpu\[ort\]'"):
        job.run_onnx_inf_session()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: ChimeraJob("absent.onnx"), "absent.onnx"),
        (lambda m: ChimeraJob(7), "expected a path"),
        (lambda m: ChimeraJob(m, {"product": "QC-U"}), "expected an HWConfig"),
        (lambda m: ChimeraJob(m, ocm_sise=4), "ocm_size"),
        (lambda m: ChimeraJob(m, precision="int4"), "int8"),
        (lambda m: ChimeraJob(m, target_lang="C"), "QIL"),
        (lambda m: ChimeraJob(m).run_inference_harness({"z": X}), "'x'"),
        (lambda m: ChimeraJob(m).run_inference_harness({"x": X[0]}), "3x16x16"),
        (lambda m: ChimeraJob(m).run_inference_harness({"x": X.astype(int)}), "int64"),
        (lambda m: ChimeraJob(m).run_inference_harness({"x": None}), "object"),
        (lambda m: ChimeraJob(m).run_onnx_inf_session({"x": X[0]}), "rank"),
        (lambda m: ChimeraJob(m).run_inference_harness(None, False, False, "--fast"), "fast"),
        (lambda m: ChimeraJob(m).run_batch_inference_harness({"x": X}), "a batch is a list"),
        (lambda m: ChimeraJob(m).plot_run_statistics(), "no run"),
        (lambda m: ChimeraJob(m, io_to_ignore=5), "list of names"),
        (lambda m: ChimeraJob(m, ccl_op_nodes=[5]), "list of names"),
        (lambda m: ChimeraJob(m).run_inference_harness(None, False, False, "'a"), "quotation"),
        (lambda m: ChimeraJob(m).run_inference_harness(None, False, False, 5), "words like"),
    ],
)
def test_a_mistake_says_what_is_wrong(model, mistake, message):
    with pytest.raises(InvalidInputError, match=message):
        mistake(model)


@pytest.mark.parametrize("path", [None, 5])
@pytest.mark.parametrize(
    "use",
    [
        lambda m, path: tiling_func("op", path),
        lambda m, path: get_kernel_from_binary(path),
        lambda m, path: Graph(ops.relu(ops.Tensor(X))).save(path),
        lambda m, path: Graph(ops.relu(ops.Tensor(X)), precision="int8").save(path),
        lambda m, path: sweep([path]),
        lambda m, path: sweep(m, jobs=1).plot(path),
    ],
)
def test_what_is_not_a_path_is_refused(model, use, path):
    with pytest.raises(InvalidInputError, match="expected a string or a path"):
        use(model, path)


@pytest.mark.parametrize(
    "name", ["shufflenetv2_qop", "microkws_qop", "resnet8_qdq", "mnist_torch_extdata"]
)
def test_other_peoples_models(name, shared, tmp_path):
    folder = shared / "models" / name
    inputs, expected = load_arrays(folder, "input"), load_arrays(folder, "output")
    job = ChimeraJob(folder / "model.onnx", experiment_path=tmp_path, calibration=[inputs])
    outputs = job.run_inference_harness(inputs)
    reference = job.run_onnx_inf_session(inputs)
    assert_model_match(folder / "model.onnx", [reference[name] for name in outputs], expected)
    rows = job.validate_ort_iss(inputs)
    assert all(row["tensor"] for row in rows)
    assert rows[0]["passed"]
