"""The files of earlier releases, which tests/fixtures/README.md lists."""

import json
import shutil

import numpy as np
import pytest

import llamas
from device import needs_clang
from small_models import save_convnet
from support import ROOT, assert_float_match, run_onnxruntime
from test_cli_store import query

FIXTURES = ROOT / "tests" / "fixtures"


def part_like(found, earlier):
    """`found` without the keys that were added since `earlier` was written."""
    if isinstance(earlier, dict):
        return {key: part_like(found[key], value) for key, value in earlier.items()}
    if isinstance(earlier, list):
        return [part_like(*pair) for pair in zip(found, earlier, strict=True)]
    return found


def reports_of(store):
    return [json.loads(line) for line in (FIXTURES / f"{store}.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("options", [["--as-compiled"], ["--product", "QC-P"]])
def test_an_earlier_compiled_model_runs_and_is_planned_again(gpnpu, tmp_path, options):
    x = np.random.default_rng(1).normal(size=(1, 3, 16, 16)).astype(np.float32)
    actual = gpnpu.run(FIXTURES / "convnet_v1.elf", [x], *options).outputs[0]
    assert_float_match(actual, run_onnxruntime(save_convnet(tmp_path / "net.onnx"), [x])[0])


@pytest.mark.parametrize("options", [["--as-compiled"], ["--product", "QC-N"]])
def test_an_earlier_compiled_model_keeps_its_traps(gpnpu, tmp_path, options):
    model = FIXTURES / "lookup_v2.elf"
    (y,) = gpnpu.run(model, [np.int64([-1, 0, 3])], *options).outputs
    np.testing.assert_array_equal(y, np.float32([2, 0, 1]), strict=True)
    np.save(tmp_path / "x.npy", np.int64([-1, 5, 3]))
    done = gpnpu("run", model, "-i", "x.npy", *options, status=3)
    assert "Gather node 'pick': index 5 is out of range; expected -5 to 4" in done.stderr


@pytest.mark.parametrize("options", [["--as-compiled"], ["--product", "QC-P", "--one-plan"]])
def test_an_earlier_compiled_decoder_gives_its_logits(gpnpu, options):
    inputs = llamas.prefill_inputs(llamas.config_of("llama"))
    logits = gpnpu.run(FIXTURES / "decoder_v2.elf", inputs, *options).outputs[0]
    assert_float_match(logits[0], llamas.expected("llama")[0])


def test_an_earlier_model_with_seeded_ranges_is_only_for_timing(gpnpu, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1, 3, 16, 16), np.float32))
    run = ("run", FIXTURES / "seeded_int8_v1.elf", "--no-db")
    gpnpu(*run)
    assert "seeded inputs" in gpnpu(*run, "-i", "x.npy", status=2).stderr


def test_an_earlier_store_keeps_its_run_and_takes_more(gpnpu, tmp_path):
    shutil.copy(FIXTURES / "store_v1.db", tmp_path / "gpnpu.db")
    assert gpnpu.json("run", FIXTURES / "convnet_v1.elf")["id"] == 2
    first = gpnpu.json("report", "--run", 1)
    assert first["tag"] == "first"
    assert first["compile"]["network_macs"] == 16 * 16 * 8 * 27 + 14 * 14 * 4 * 72
    assert sum(region["cycles"] for region in first["regions"]) == first["metrics"]["cycles"]


def test_an_upgraded_store_has_the_schema_of_a_new_one(gpnpu, tmp_path):
    shutil.copy(FIXTURES / "store_v1.db", tmp_path / "old.db")
    schemas = []
    for name in "old.db", "new.db":
        gpnpu("run", FIXTURES / "convnet_v1.elf", "--db", name)
        schemas.append(query(tmp_path / name, "SELECT name, sql FROM sqlite_master ORDER BY name"))
    assert schemas[0] == schemas[1]


def test_what_if_asks_for_an_earlier_run_again(gpnpu, tmp_path):
    shutil.copy(FIXTURES / "store_v1.db", tmp_path / "gpnpu.db")
    model = FIXTURES / "convnet_v1.elf"
    # Its cycles are those of other timing rules.
    assert "run it again" in gpnpu("report", "--what-if", "--model", model, status=2).stderr
    gpnpu("run", model)
    outcomes = gpnpu.json("report", "--what-if")["what_if"]
    (ocm,) = (outcome for outcome in outcomes if outcome["resource"] == "ocm")
    larger = gpnpu.json("run", model, "--ocm-size", 32)
    assert ocm["metrics"]["cycles"] == larger["metrics"]["cycles"]


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize("store", ["store_kinds_v1", "store_v2"])
def test_an_earlier_store_opens_whole(gpnpu, tmp_path, store, merged):
    shutil.copy(FIXTURES / f"{store}.db", tmp_path / ("old.db" if merged else "gpnpu.db"))
    if merged:
        gpnpu("merge", "old.db")
    expected = reports_of(store)
    runs = [gpnpu.json("report", "--run", run["id"]) for run in gpnpu.json("report", "--list")]
    if merged:
        for run in expected:
            del run["id"]
    assert part_like(runs + gpnpu.json("report", "--failed"), expected) == expected
    for run in runs:
        timeline = json.loads(gpnpu("report", "--run", run["id"], "--perfetto", "-").stdout)
        spans = [event["args"] for event in timeline["traceEvents"] if event["ph"] == "X"]
        end = max(s["start_cycle"] + s["cycles"] for s in spans)
        assert (
            end <= run["metrics"]["cycles"]
            if "workload" in run
            else end == run["metrics"]["cycles"]
        )


@pytest.mark.parametrize(("name", "row"), [("convnet_v2.trace", 0), ("generation_v2.trace", 1)])
def test_an_earlier_trace_replays_the_work_that_was_stored(gpnpu, name, row):
    replayed, stored = gpnpu.json("replay", FIXTURES / name), reports_of("store_v2")[row]
    assert replayed["hw"] == stored["hw"]
    for key in "instructions", "ext_rd_bytes", "ext_wr_bytes":
        assert replayed["metrics"][key] == stored["metrics"][key] > 0


@pytest.mark.parametrize("name", ["hardware_v1.json", "hardware_dram_v1.json", "hardware_v2.json"])
def test_an_earlier_hardware_file_means_the_same(gpnpu, name):
    written = json.loads((FIXTURES / name).read_text())
    assert part_like(gpnpu.json("hw", "--hw", FIXTURES / name), written) == written


def test_the_earlier_ddr4_keeps_its_address_map(gpnpu, tmp_path):
    shutil.copy(FIXTURES / "store_ddr4_v1.db", tmp_path / "gpnpu.db")
    stored = gpnpu.json("report", "--run", 1)["hw"]
    assert stored["dram"]["group_interleave_bytes"] == 8192
    assert "unvalidated" not in stored["dram_summary"]
    assert gpnpu.json("hw", "--hw", FIXTURES / "hardware_ddr4_v1.json") == stored
    gpnpu("run", FIXTURES / "convnet_v1.elf", "--dram", "ddr4-2400")
    assert "dram_group_interleave_bytes" in gpnpu("diff", 1, 2).stdout
    (tmp_path / "new.json").write_text(gpnpu("report", "--run", 2, "--json").stdout)
    assert gpnpu.json("hw", "--hw", "new.json")["dram"] == "ddr4-2400"


@pytest.mark.parametrize("options", [["--as-compiled"], ["--product", "QC-N"]])
def test_an_earlier_compiled_model_keeps_its_custom_kernel(gpnpu, options):
    x = np.arange(-32, 32, dtype=np.float32)
    (y,) = gpnpu.run(FIXTURES / "custom_op_v1.elf", [x], *options).outputs
    np.testing.assert_array_equal(y, np.maximum(x, 0) * 2.5, strict=True)


@needs_clang
def test_an_earlier_object_file_is_launched(device, tmp_path):
    x = np.arange(64, dtype=np.float32)
    np.save(tmp_path / "x.npy", x)
    words = ["saxpy", "x.npy", "x.npy", 2, "--global", 64, "-o", "."]
    device("launch", FIXTURES / "saxpy_v1.o", *words)
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), 3 * x, strict=True)


@needs_clang
def test_an_earlier_file_of_custom_operators_binds_its_kernel(device, g):
    x = np.arange(-32, 32, dtype=np.float32)
    model = g.model(g.Relu(g.input(64)))
    (y,) = device.run(model, [x], "--custom-ops", FIXTURES / "custom_ops_v1.json").outputs
    np.testing.assert_array_equal(y, 2 * x, strict=True)


def test_earlier_directives_and_workloads_mean_the_same(gpnpu, tmp_path):
    model = save_convnet(tmp_path / "net.onnx")
    run = gpnpu.json("run", model, "--directives", FIXTURES / "directives_v1.json")
    assert [region["precision"] for region in run["regions"] if region["macs"]] == ["fp32", "fp16"]
    llamas.save("llama", tmp_path / "llama")
    entries = gpnpu.json("run", shutil.copy(FIXTURES / "workload_v1.json", tmp_path))["workload"]
    expected = [("net", 3000, 0.2), ("chat", 50, 20)]
    assert [(each["name"], each["rate"], each["deadline_ms"]) for each in entries] == expected
