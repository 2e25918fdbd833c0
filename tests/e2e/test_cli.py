"""The commands, their options, and the names that scripts rely on."""

import csv
import io
import json
import os
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from small_models import save_convnet, save_difference, save_model
from support import ROOT, assert_float_match, run_onnxruntime

COMMANDS = ["run", "compile", "report", "plot", "view", "zoo", "hw", "objdump"]
COMMANDS += ["replay", "sweep", "diff", "merge", "delete", "launch", "cc", "as", "ld", "exec"]
COMMANDS += ["quantize", "validate", "analyze", "serve", "generate"]
CAUSES = {"mac", "alu", "scalar", "data_array", "data_ocm", "data_external", "sync", "stall"}
A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = A * A


def output_of(gpnpu, *args):
    gpnpu("run", *args, "--no-db", "-o", "out/deep")
    return np.load(gpnpu.folder / "out/deep/output_0.npy")


def figures(report):
    return {key: report[key] for key in ("name", "hw", "compile", "metrics", "regions")}


def test_help_and_version(gpnpu):
    assert re.fullmatch(r"gpnpu \d+\.\d+\.\d+\n", gpnpu("--version").stdout)
    overview = gpnpu("--help").stdout
    assert gpnpu(status=2).stderr == overview
    assert max(map(len, overview.splitlines())) <= 80
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for command in COMMANDS:
        text = gpnpu(command, "--help").stdout
        assert f"  {command} " in overview
        assert f"Examples:\n  gpnpu {command}" in text
        assert text == gpnpu("help", command).stdout
        assert max(map(len, text.splitlines())) <= 80
        for option in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE):
            assert option in manual


def test_the_manual_lists_the_hardware_as_the_command_does(gpnpu):
    assert gpnpu("hw", "--markdown").stdout in (ROOT / "docs/hardware.md").read_text()


def test_json_has_its_promised_keys_and_sums(gpnpu, net):
    report = gpnpu.json("run", net, "--batch-size", 2, "--tag", "first")
    metrics, regions = report["metrics"], report["regions"]
    assert (report["schema"], report["id"], report["tag"]) == (1, 1, "first")
    assert report["name"] == "net_QC_U_1d7_16MB_4kB_128GBps_128GBps_16_x1"
    macs = 2 * (8 * 27 * 16 * 16 + 4 * 72 * 14 * 14)
    assert report["compile"]["network_macs"] == macs == sum(r["macs"] for r in regions)
    assert report["compile"]["weight_bytes"] >= 4 * (8 * 27 + 4 * 72)
    assert report["compile"]["max_temp_ext_bytes"] == 0
    assert 0 < report["compile"]["max_lrm_bytes"] <= 4096 < report["compile"]["max_ocm_bytes"]
    for key in ("cycles", "instructions", "ext_rd_bytes", "ext_wr_bytes", "energy_mj"):
        assert sum(region[key] for region in regions) == pytest.approx(metrics[key], rel=1e-12)
    for region in regions:
        assert set(region["breakdown"]) == CAUSES
        assert sum(region["breakdown"].values()) == region["cycles"]
        assert region["core"] == 0
    assert {node for region in regions for node in region["nodes"]} == {"conv", "relu", "head"}

    seconds = metrics["cycles"] / 1.7e9
    expected = {
        "latency_ms": seconds * 1e3,
        "fps": 2 / seconds,
        "power_mw": metrics["energy_mj"] / seconds,
        "fps_per_watt": 2e3 / metrics["energy_mj"],
        "ext_wr_bytes": 2 * 4 * 14 * 14 * 4,
        "ext_rd_gbps": metrics["ext_rd_bytes"] / seconds / 1e9,
        "ext_wr_gbps": metrics["ext_wr_bytes"] / seconds / 1e9,
        "mac_utilization": macs / (metrics["cycles"] * 1024 * 16),
        "precision_utilization": macs / (metrics["cycles"] * 1024),
        "area_mm2": sum(report["area_breakdown_mm2"].values()),
    }
    assert {key: metrics[key] for key in expected} == pytest.approx(expected)
    assert metrics["chip_power_mw"] < metrics["power_mw"] <= metrics["peak_power_mw"]
    assert report["roofline"]["distance"] >= 1
    assert gpnpu.json("run", net, "--no-db")["id"] is None


def test_the_text_report_and_the_fp32_notice(gpnpu, net):
    done = gpnpu("run", net, "--no-db", "--macs-per-pe", 32, "--set", "branch_penalty=1")
    cycles = gpnpu.json("run", net, "--macs-per-pe=32", "--set=branch_penalty=1")["metrics"][
        "cycles"
    ]
    for words in (
        f"{cycles:,} cycles",
        "32x32 PEs",
        "x: float32 1x3x16x16",
        "branch_penalty",
        "head",
    ):
        assert words in done.stdout
    assert "32 times as many MACs" in done.stderr
    assert not gpnpu("run", "zoo:mobilenetv2", "--timing-only").stderr


def test_csv_rows_append_from_a_loop(gpnpu, net):
    text = gpnpu("run", net, "--csv", "--ocm-size", "1MB").stdout
    text += gpnpu("run", net, "--csv", "--no-header", "--ocm-size", "2", "--tag", 'a,"b"').stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [(row["id"], row["ocm_bytes"], row["tag"]) for row in rows] == [
        ("1", "1048576", ""),
        ("2", "2097152", 'a,"b"'),
    ]
    assert gpnpu("report", "--list", "--csv").stdout == text


def test_flags_override_the_file_in_any_order(gpnpu, net, tmp_path):
    (tmp_path / "hw.json").write_text('{"product": "QC-N", "ocm_size": 2, "ext_rd_bw": "8GB/s"}')
    hw = gpnpu.json("hw", "--ocm-size", "4M", "--hw", "hw.json")
    assert (hw["array_size"], hw["ocm_size"], hw["ext_rd_bw"]) == (8, "4MB", "8GBps")
    assert gpnpu.json("hw", "--array-size", 64, "--product", "qc_n")["array_size"] == 64
    (tmp_path / "again.json").write_text(json.dumps(hw))
    assert gpnpu.json("run", net, "--hw", "again.json")["hw"] == hw


@pytest.mark.parametrize(
    "change",
    [
        "--product QC-N",
        "--array-size 4",
        "--macs-per-pe 8",
        "--lrm-size 1",
        "--ocm-size 256kB",
        "--ext-rd-bw 1",
        "--ext-wr-bw 1",
        "--ext-latency 1us",
        "--clock-freq-ghz 1",
        "--process-node 16nm",
        "--set temperature=25",
        "--disable-prefetch",
    ],
)
def test_every_option_has_an_effect(gpnpu, change):
    run = ("run", "zoo:mobilenetv2", "--timing-only", "--no-db")
    before, after = gpnpu.json(*run)["metrics"], gpnpu.json(*run, *change.split())["metrics"]
    assert before["energy_mj"] != after["energy_mj"]


def test_target_rate_and_coefficients(gpnpu, net, tmp_path):
    base = gpnpu.json("run", net)
    paced = gpnpu.json("run", net, "--target-fps", 30)
    assert paced["target"]["duty_cycle"] == pytest.approx(30 / base["metrics"]["fps"])
    assert paced["target"]["power_mw"] < base["metrics"]["power_mw"]
    assert "out of reach" in gpnpu("run", net, "--target-fps", "1e9").stderr
    (tmp_path / "power.json").write_text('{"external_pj_per_bit": 100}')
    costly = gpnpu.json("run", net, "--power-coefficients", "power.json")
    assert costly["energy_breakdown_mj"]["external"] > base["energy_breakdown_mj"]["external"]
    assert costly["options"]["power_coefficients"] == "external_pj_per_bit=100"
    assert len({run["point_key"] for run in (base, paced, costly)}) == 3
    assert gpnpu.json("run", net, "--timing-only", "--tag", "x")["point_key"] == base["point_key"]


def write_npy(path, array, version=None):
    with path.open("wb") as file:
        np.lib.format.write_array(file, array, version)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.npy", lambda path: write_npy(path, np.asfortranarray(A))),
        ("a.npy", lambda path: write_npy(path, A.astype(">f4"), (2, 0))),
        ("a.npy", lambda path: write_npy(path, np.asfortranarray(A.astype(">f8")), (3, 0))),
        ("é = ü.NPY", lambda path: write_npy(path, A)),
        ("no extension", lambda path: write_npy(path, A)),
        ("a.pb", lambda path: onnx.save_tensor(numpy_helper.from_array(A), path)),
        ("a.bin", A.tofile),
    ],
)
def test_tensor_files(gpnpu, tmp_path, name, write):
    write(tmp_path / name)
    np.save(tmp_path / "b.npy", B)
    model = save_difference(tmp_path / "my modèl.onnx")
    np.testing.assert_array_equal(output_of(gpnpu, model, "-i", name, "-i", "b.npy"), A - B)


def test_named_inputs_go_first_and_the_rest_in_order(gpnpu, tmp_path):
    model = save_difference(tmp_path / "m.onnx", names=("x=1", "y:0"))
    np.save(tmp_path / "a.npy", A)
    np.save(tmp_path / "b.npy", B)
    np.testing.assert_array_equal(output_of(gpnpu, model, "-i", "a.npy", "-i", "x=1=b.npy"), B - A)
    np.testing.assert_array_equal(output_of(gpnpu, model, "-iy:0=b.npy", "-i", "a.npy"), A - B)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "?"])
@pytest.mark.parametrize("shape", [(), (5,), (2, 3, 4)])
def test_outputs_have_the_graphs_type_and_shape(gpnpu, tmp_path, dtype, shape):
    node = helper.make_node("Identity", ["x"], ["y"])
    model = save_model(tmp_path / "m.onnx", [node], {"x": (dtype, shape)}, {"y": (dtype, shape)})
    values = np.random.default_rng(0).integers(-100, 100, shape).astype(dtype)
    np.save(tmp_path / "x.npy", values)
    np.testing.assert_array_equal(output_of(gpnpu, model, "-i", "x.npy"), values, strict=True)
    assert (tmp_path / "out/deep/output_0.npy").read_bytes() == (tmp_path / "x.npy").read_bytes()


def test_shapes_come_from_files_and_options(gpnpu, net, tmp_path):
    x = np.random.default_rng(1).normal(size=(3, 3, 16, 16)).astype(np.float32)
    x.tofile(tmp_path / "x.bin")
    actual = output_of(gpnpu, net, "-i", "x.bin", "--shape", "3x3x16x16")
    assert_float_match(actual, run_onnxruntime(net, [x])[0])
    x[:1].astype(np.float64).tofile(tmp_path / "wide.bin")
    assert "--shape" in gpnpu("run", net, "--no-db", "-i", "wide.bin", status=2).stderr
    assert output_of(gpnpu, net).shape == (1, 4, 14, 14)
    assert output_of(gpnpu, net, "--shape", "x=5x3x16x16").shape == (5, 4, 14, 14)
    assert output_of(gpnpu, net, "--shape", "2,3,16,16").shape == (2, 4, 14, 14)


def test_random_inputs_follow_the_seed(gpnpu, tmp_path):
    model = save_difference(tmp_path / "m.onnx")
    first, again, other = (output_of(gpnpu, model, "--seed", seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert first.all()
    assert (first != other).all()


def test_absent_weights_are_made_up_only_on_request(gpnpu, tmp_path):
    external = {"save_as_external_data": True, "location": "w.data", "size_threshold": 0}
    model = save_convnet(tmp_path / "net.onnx", **external)
    real = gpnpu.json("run", model)["metrics"]
    (tmp_path / "w.data").unlink()
    assert "--random-weights" in gpnpu("run", model, status=2).stderr
    assert gpnpu.json("run", model, "--random-weights")["metrics"] == real


def test_host_kernels_are_chosen_by_the_environment(gpnpu, net):
    best = output_of(gpnpu, net)
    gpnpu.env["GPNPU_HOST_KERNELS"] = "portable"
    np.testing.assert_array_equal(output_of(gpnpu, net), best)
    gpnpu.env["GPNPU_HOST_KERNELS"] = "sse"
    assert "GPNPU_HOST_KERNELS" in gpnpu("run", net, status=2).stderr


def test_an_elf_keeps_its_hardware_and_is_planned_again_for_other(gpnpu, net):
    made_for = ("--product", "QC-P", "--ext-rd-bw", 8)
    gpnpu("compile", net, "-o", "net.elf", *made_for)
    for change, replanned in [
        ((), False),
        (("--ext-latency", 300), False),
        (("--product", "QC-N"), True),
        (("--disable-prefetch",), True),
    ]:
        report = gpnpu.json("run", "net.elf", *change)
        assert figures(report) == figures(gpnpu.json("run", net, *made_for, *change))
        assert report["replanned"] == replanned
        assert ("planned again" in gpnpu("run", "net.elf", *change).stdout) == replanned
    gpnpu("compile", "net.elf", "-o", "small.elf", "--product", "QC-N")
    assert_float_match(output_of(gpnpu, "small.elf"), output_of(gpnpu, net))


@pytest.mark.parametrize("model", ["net.onnx", "zoo:mobilenetv2", "zoo:resnet18"])
@pytest.mark.usefixtures("net")
def test_as_compiled_runs_on_exactly_what_it_says_it_needs(gpnpu, model):
    gpnpu("compile", model, "-o", "m.elf", "--lrm-size", 16)
    run = ("run", "m.elf", "--no-db", "--as-compiled", "--timing-only")
    cycles = gpnpu.json(*run)["metrics"]["cycles"]
    message = gpnpu(
        *run, "--product", "QC-N", "--ocm-size", "256k", "--lrm-size", 1, status=2
    ).stderr
    assert "array_size 32 (not 8)" in message
    needs = {"ocm_size": "256kB", "lrm_size": "1kB", "ocm_latency": 8}
    needs.update(re.findall(r"(\w+) of at least (\S+)", message))
    report = gpnpu.json(*run, *(f"--set={key}={value}" for key, value in needs.items()))
    assert (report["metrics"]["cycles"], report["replanned"]) == (cycles, False)


def test_compile_writes_text_and_to_pipes(gpnpu, net, tmp_path):
    gpnpu("compile", net, "-o", "net.elf")
    piped = subprocess.check_output([gpnpu.command, "compile", net, "-o", "/dev/stdout"])
    assert piped == (tmp_path / "net.elf").read_bytes()
    ir = gpnpu("compile", net, "--emit", "ir").stdout
    assert "head" in ir
    assert gpnpu("compile", "net.elf", "--emit", "ir").stdout == ir
    gpnpu("compile", "net.elf", "--emit", "asm", "-o", "net.s")
    assert gpnpu("objdump", "net.elf").stdout == (tmp_path / "net.s").read_text()
    assert re.search(r"\bmac\b", (tmp_path / "net.s").read_text())


def test_a_model_is_read_from_a_pipe(gpnpu, net):
    run = [gpnpu.command, "run", "/dev/stdin", "--no-db", "--json"]
    report = json.loads(subprocess.check_output(run, input=net.read_bytes()))
    assert report["metrics"] == gpnpu.json("run", net)["metrics"]


def test_zoo_lists_and_writes(gpnpu, tmp_path):
    names = [entry["name"] for entry in gpnpu.json("zoo")]
    assert {"resnet18", "resnet50", "mobilenetv2"} <= set(names)
    assert all(f"zoo:{name}" in gpnpu("zoo").stdout for name in names)
    gpnpu("zoo", "zoo:mobilenetv2", "-o", "m.onnx")
    onnx.checker.check_model(tmp_path / "m.onnx")
    assert os.listdir(tmp_path) == ["m.onnx"]


def test_a_report_sums_repeated_layers_and_ports(gpnpu, tmp_path):
    layers = range(60)
    nodes = [helper.make_node("Sqrt", [f"x{i}"], [f"y{i}"], f"block.{i}.root") for i in layers]
    ports = [
        [helper.make_tensor_value_info(f"{stem}{i}", onnx.TensorProto.FLOAT, [8]) for i in layers]
        for stem in "xy"
    ]
    onnx.save(helper.make_model(helper.make_graph(nodes, "deep", *ports)), tmp_path / "deep.onnx")
    text = gpnpu("run", "deep.onnx", "--timing-only").stdout
    cycles = sum(region["cycles"] for region in gpnpu.json("report")["regions"][1:])
    assert re.search(rf"block\.\*\.root +60 +{cycles:,} ", text)
    assert "x*: 60 of float32 8" in text
    assert text.count("Output") == 1
    assert "block.59.root" in gpnpu("report", "--regions").stdout
