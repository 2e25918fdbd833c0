"""Time outside the array, and `gpnpu fit`."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import gpnpu as package
from support import ROOT

BASE = {"array_size": 4, "clock_freq_ghz": 0.5, "ocm_size": "1MB", "ext_bw": 4}
ROWS = [
    ("zoo:tiny-kws", ""),
    ("zoo:tiny-vww", "--quantized-io"),
    ("zoo:tiny-ad", ""),
    ("zoo:tiny-ad", "--batch-size 16 --ocm-size=64kB"),
    ("zoo:tiny-resnet8", "--num-cores 2 --set ext_latency=300ns"),
    ("zoo:tiny-resnet8:hidden=8", "--shape input=2x3x32x32"),
]
TRUTH = {"dispatch_time": 3000, "ext_efficiency": 0.6, "pe_alu_cycles": 3, "driver_time": 40000}
FIT = ("fit", "measured.csv", "--hw", "base.json")


def latency(gpnpu, model, options, *more):
    run = gpnpu.json("run", model, "--timing-only", "--no-db", *options.split(), *more)
    return run["metrics"]["latency_ms"]


def save(gpnpu, rows):
    (gpnpu.folder / "base.json").write_text(json.dumps(BASE))
    lines = "".join(f"{model},{ms},{options}\n" for model, ms, options in rows)
    (gpnpu.folder / "measured.csv").write_text("model,latency_ms,options\n" + lines)


def measure(gpnpu, truth, rows=ROWS):
    (gpnpu.folder / "truth.json").write_text(json.dumps(BASE | truth))
    return [(m, latency(gpnpu, m, options, "--hw=truth.json"), options) for m, options in rows]


@pytest.fixture(scope="module")
def measured(session_gpnpu):
    return measure(session_gpnpu, TRUTH)


@pytest.mark.parametrize("hardware", ["", "--num-cores 3", "--ocm-size 32kB"])
def test_the_driver_delays_a_run_once_and_dispatch_each_region(gpnpu, hardware):
    def run(*options):
        model = ["zoo:tiny-resnet8", "--array-size=4", "--clock-freq-ghz=2", *hardware.split()]
        return gpnpu.json("run", *model, "--no-db", *options)

    plain = run("--timing-only")
    driven = run("--timing-only", "--set=driver_time=5us")
    assert driven["metrics"]["cycles"] == pytest.approx(plain["metrics"]["cycles"] + 10000, abs=1)
    slow = run("--timing-only", "--set=dispatch_time=10ms")
    regions = [r for r in slow["regions"] if r["core"] == 0 and r["region"] and r["instructions"]]
    waits = [r["breakdown"]["sync"] // 20_000_000 for r in regions]
    # Cores also wait at barriers for each other's dispatch.
    assert min(waits) == 1
    assert sum(waits) <= len(waits) * (1.5 if "cores" in hardware else 1)
    assert run("--set=dispatch_time=10ms")["metrics"]["cycles"] == slow["metrics"]["cycles"]


def test_a_slower_alu_stretches_its_steps_and_no_macs(gpnpu):
    run = ("run", "zoo:tiny-resnet8", "--timing-only", "--quantized-io", "--array-size=4")
    plain, slow = (gpnpu.json(*run, f"--set=pe_alu_cycles={n}")["breakdown"] for n in (1, 5))
    assert slow["alu"] == pytest.approx(5 * plain["alu"], rel=0.01)
    assert slow["mac"] == plain["mac"]


def test_a_workload_pays_the_driver_once_for_each_job(gpnpu):
    entries = [{"model": f"zoo:tiny-{name}", "rate": 100} for name in ("kws", "ad")]
    (gpnpu.folder / "both.json").write_text(json.dumps({"workload": entries}))
    run = ("run", "both.json", "--steady-state", "--ocm-size=288kB", "--array-size=4")
    plain, driven = (gpnpu.json(*run, f"--set=driver_time={n}ms")["metrics"] for n in (0, 1))
    assert driven["load"] - plain["load"] == pytest.approx(0.2, rel=0.01)


def test_transfers_go_on_during_a_dispatch(gpnpu):
    starved = ("zoo:tiny-ad", "--ext-bw 0.1")
    assert latency(gpnpu, *starved, "--set=dispatch_time=1us") < latency(gpnpu, *starved) + 0.004


@pytest.mark.parametrize("memory", ["--ext-bw 1", "--ext-rd-bw 1", "--dram lpddr4-3200-x16"])
def test_efficiency_stretches_the_transfers(gpnpu, memory):
    run = ["run", "zoo:tiny-ad", "--timing-only", *memory.split(), "--set=ext_efficiency=25%"]
    report = gpnpu.json(*run)
    peak = 6.4 if "dram" in memory else 1
    assert 0.22 < report["metrics"]["ext_rd_gbps"] / peak <= 0.25
    assert 1 <= report["roofline"]["distance"] < 1.15


@pytest.mark.parametrize(
    "truth",
    [
        TRUTH,
        TRUTH | {"driver_time": 2e6},
        {"clock_freq_ghz": 0.3, "ext_bw": 7},
        {"ocm_latency": 40},
    ],
    ids=" ".join,
)
def test_it_finds_the_hardware_that_made_the_measurements(gpnpu, truth):
    rows = measure(gpnpu, truth)
    save(gpnpu, rows)
    choice = [] if truth.keys() == TRUTH.keys() else ["--fit", ",".join(truth)]
    fit = gpnpu.json(*FIT, "-o", "chip.json", *choice)
    assert fit["parameters"] == pytest.approx(truth, rel=0.1)
    assert fit["fitted_error"] < 0.01
    assert fit["held_out_error"] < 0.04 < fit["roofline_held_out_error"]
    again = [latency(gpnpu, model, options, "--hw=chip.json") for model, _, options in rows]
    assert again == [row["fitted_ms"] for row in fit["rows"]]
    assert gpnpu.json("hw", "--hw=chip.json") == fit["hw"]


def test_a_held_out_row_is_predicted_by_a_fit_to_the_others(gpnpu, measured):
    command = (*FIT, "--fit=dispatch_time,ext_efficiency,driver_time")
    noise = np.random.default_rng(0).uniform(0.8, 1.25, len(measured))
    rows = [
        (model, ms * n, options) for (model, ms, options), n in zip(measured, noise, strict=True)
    ]
    save(gpnpu, rows)
    fit = gpnpu.json(*command)
    errors = [abs(row["held_out_ms"] / row["latency_ms"] - 1) for row in fit["rows"]]
    assert fit["held_out_error"] == pytest.approx(np.mean(errors))
    assert fit["held_out_error"] > fit["fitted_error"]
    save(gpnpu, rows[:1] + rows[2:])
    gpnpu(*command, "-o", "without.json")
    alone = latency(gpnpu, rows[1][0], rows[1][2], "--hw=without.json")
    assert fit["rows"][1]["held_out_ms"] == pytest.approx(alone, rel=0.03)
    # Neither its own figure nor a repeat of it has any bearing.
    save(gpnpu, [rows[0], (rows[1][0], 50, rows[1][2]), *rows[2:], rows[1]])
    changed = gpnpu.json(*command)["rows"][1]
    for key in ("held_out_ms", "roofline_held_out_ms"):
        assert changed[key] == fit["rows"][1][key]


def test_the_roofline_is_exact_on_a_chip_that_is_one(gpnpu):
    def roofline(model, options):
        run = gpnpu.json("run", model, "--timing-only", "--no-db", *options.split())
        read = sum(region["compulsory_bytes"] for region in run["regions"])
        return max(run["compile"]["network_macs"] / 64e6, read / 1e6)

    rows = [(f"zoo:tiny-{name}", "") for name in ("kws", "resnet8", "resnet8:hidden=8")]
    rows += [("zoo:tiny-ad", f"--batch-size {n}") for n in (1, 2)]
    save(gpnpu, [(model, roofline(model, options), options) for model, options in rows])
    assert gpnpu.json(*FIT)["roofline_held_out_error"] < 0.02


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spreadsheets_file_reads_the_same(gpnpu, measured, encoding):
    save(gpnpu, measured[:3])
    expected = gpnpu.json(*FIT)["parameters"]
    (gpnpu.folder / "lab").mkdir()
    gpnpu("zoo", "tiny-kws", "-o", "lab/my; kws.onnx")
    lines = ["Board 7;;;", "", "Notes; Latency (ms) ;Options;MODEL"]
    for model, ms, options in measured[:3]:
        name = '"my; kws.onnx"' if "kws" in model else model
        lines += [f'"said ""ok""\ntwice";{str(ms).replace(".", ",")};{options};{name}', ";;;"]
    (gpnpu.folder / "lab/sheet.csv").write_bytes("\r\n".join(lines).encode(encoding))
    assert gpnpu.json("fit", "lab/sheet.csv", "--hw=base.json")["parameters"] == expected


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("", "", "--fit=" + ",".join([*TRUTH, "ext_bw"]), "at least 7 rows"),
        (
            "--batch-size 16 --ocm-size=64kB",
            "",
            "--fit=ext_bw,driver_time,ocm_latency,load_latency",
            "it has 5",
        ),
        ("", "", "--fit=drivr_time", "did you mean 'driver_time'"),
        ("", "", "--fit=array_size", "only a few values"),
        ("", "", "--fit=ext_rd_bw", "not used by the base"),
        ("", "", "--fit=wake_time", "changes none of these latencies"),
        ("", "", "--fit=ext_latency", "line 6: the options set ext_latency"),
        ("", "", "-o measured.csv", "measured.csv"),
        ("", "", "-o base.json", "base.json"),
        ("latency_ms", "fps", "", "no column 'latency_ms'"),
        (",options", ",option", "", "did you mean 'options'"),
        ("zoo:tiny-kws,", "zoo:tiny-kws,-", "", "line 2: latency_ms is '-"),
        ("zoo:tiny-kws,", 'zoo:tiny-kws,"1,234"\n#', "", "line 2: the comma"),
        ("zoo:tiny-kws", "absent.onnx", "", "line 2: cannot read 'absent.onnx'"),
        ("--quantized-io", "--quantised-io", "", "did you mean 'quantized_io'"),
        ("--quantized-io", "int8", "", "line 3: found 'int8' in the options"),
        ("--quantized-io", "--trace t", "", "leave out --trace"),
        ("--quantized-io", "--image-mean 1,2,3", "", "line 3: found 5 cells"),
        ("--quantized-io", '"--quantized-io', "", "line 3: a quote is never closed"),
    ],
)
def test_refusal(gpnpu, measured, old, new, options, message):
    save(gpnpu, measured)
    path = gpnpu.folder / "measured.csv"
    path.write_text(path.read_text().replace(old, new))
    assert message in gpnpu(*FIT, *options.split(), status=2).stderr


def test_python_gives_what_the_command_does(gpnpu, measured, tmp_path):
    save(gpnpu, measured)
    table, keys = tmp_path / "measured.csv", ["driver_time", "ext_bw"]
    fit = package.fit(table, package.HWConfig(**BASE), tmp_path / "chip.json", parameters=keys)
    assert fit == gpnpu.json(*FIT, "--fit", ",".join(keys))
    assert package.HWConfig.load(tmp_path / "chip.json").to_dict() == fit["hw"]
    with pytest.raises(package.InvalidInputError, match="the measurements"):
        package.fit(table, output=table, parameters="driver_time")


def test_the_script_fits_a_published_chip(gpnpu):
    script = [sys.executable, ROOT / "scripts/silicon.py", "--gpnpu", gpnpu.command, "ra8p1"]
    row = re.search(r"^\| .*RA8P1.*", subprocess.check_output(script, text=True), re.MULTILINE)[0]
    base, held_out, roofline = map(float, re.findall(r"([\d.]+)%", row))
    assert held_out < min(base, roofline)


@pytest.mark.parametrize("path", sorted(ROOT.glob("chips/*.json")), ids=lambda path: path.stem)
def test_a_shipped_chip_loads_and_says_what_it_is(gpnpu, path):
    assert re.match(r"// An approximation of .*\n// .*\d%", path.read_text())
    gpnpu("run", "zoo:tiny-kws", "--timing-only", "--hw", path)
