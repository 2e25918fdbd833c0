"""Sweeps: their points, what they show, and what survives an interruption."""

import contextlib
import csv
import io
import itertools
import json
import os
import pty
import resource
import signal
import sqlite3
import subprocess
import time

import pytest
from onnx import helper

from small_models import save_convnet, save_model
from support import ROOT, run_within
from test_cli_store import count_whole_runs, query

GRID = ["--array-size", "4:16:x2", "--ocm-size", "1,2", "--ext-rd-bw", "1:7:+3"]


def rows_of(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


def figures(points):
    return [(point["hw"], point["metrics"], point["regions"]) for point in points]


def test_each_point_is_the_run_with_its_options(gpnpu, net):
    gpnpu("compile", "zoo:mobilenetv2", "-o", "mobile.elf", "--ext-latency", 40)
    axes = {
        "--product": ["QC-P", "QC-U"],
        "--num-cores": ["1", "2"],
        "--dram": ["none", "lpddr5-6400"],
    }
    fixed = ["--target-fps", 30, "--set", "branch_penalty=2"]
    lists = [word for option, values in axes.items() for word in (option, ",".join(values))]
    points = gpnpu.json("sweep", net, "mobile.elf", *lists, *fixed, "-j", 3)
    runs = [
        gpnpu.json("run", model, "--timing-only", *map("{}={}".format, axes, values), *fixed)
        for model in (net, "mobile.elf")
        for values in itertools.product(*axes.values())
    ]
    for report in points + runs:
        del report["id"], report["created"]
    assert points == runs


@pytest.mark.parametrize(
    ("option", "column", "expected"),
    [
        ("--ocm-size=512kB:4MB:x2", "ocm_bytes", [2**19, 2**20, 2**21, 2**22]),
        ("--ext-rd-bw=8:30:+8, 100GB/s", "ext_rd_bw_gbps", [8, 16, 24, 100]),
        ("--clock-freq-ghz=0.1:0.4:+100MHz", "clock_freq_ghz", [0.1, 0.2, 0.3, 0.4]),
        ("--set=load_latency=1:5:x1.5", "load_latency", [1, 2, 3, 5]),
        ("--set=temperature=-40:20:+30", "temperature_c", [-40, -10, 20]),
        ("--set=voltage=auto,0.8", "voltage", [0, 0.8]),
    ],
)
def test_lists_and_ranges(gpnpu, net, option, column, expected):
    rows = rows_of(gpnpu("sweep", net, option, "--csv", "--no-db"))
    assert [float(row[column]) for row in rows] == expected
    assert {row["id"] for row in rows} == {""}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--ocm-size 1:8", "FIRST:LAST:xFACTOR"),
        ("--ocm-size 1:1:8", "FIRST:LAST:+STEP"),
        ("--ocm-size 8:1:x2", "smaller value first"),
        ("--ocm-size 1:8:x1", "factor above 1"),
        ("--ocm-size 1:8:+0", "step above 0"),
        ("--ocm-size 1,,2", "empty value"),
        ("--ocm-size 1,1024", "256MB"),
        ("--ocm-size 1 --ocm-size 2", "one list"),
        ("--product QC-N,QC-P --array-size 4", "one list"),
        ("--ext-rd-bw 8,16Gbps", "bits"),
        ("--ext-rd-bw 1:1000:+0.001", "larger steps"),
        ("--ext-rd-bw 1:999:+1 --ext-wr-bw 1:999:+1", "998001 points"),
        (" ".join(f"--ext-{x} 1:9999:+1" for x in ["rd-bw", "wr-bw", "latency"]), "points or more"),
        ("--pareto " + ",".join(["fps"] * 33), "at most 32"),
        ("--ext-rd-bw 8,16 --dram ddr4-2400", "leave one out"),
        ("--set ocm_sise=1,2", "ocm_size"),
        ("--where fsp>1", "no such column"),
        ("--pareto fps,model", "not a figure"),
        ("--shard 2/2", "I/N"),
        ("-j 0", "from 1"),
        ("--shape 1x2", "shape"),
        ("absent.onnx", "absent.onnx"),
    ],
)
def test_mistakes_are_refused_before_any_point(gpnpu, net, tmp_path, options, words):
    done = gpnpu("sweep", net, *options.split(), status=2)
    assert words in done.stderr
    assert not done.stdout
    assert not (tmp_path / "gpnpu.db").exists()


def test_a_failed_point_shows_its_own_peak(gpnpu, net):
    table = gpnpu("sweep", net, "--dram=lpddr5-6400", "--ext-background-bw=0,15").stdout
    assert "128GBps" not in table
    assert "less than 12.8GBps" in gpnpu("report", "--failed").stdout


def test_a_failed_point_is_recorded_once_and_the_sweep_goes_on(gpnpu, net, tmp_path):
    gpnpu("compile", net, "-o", "net.elf")
    sweep = ["sweep", "net.elf", "--as-compiled", "--macs-per-pe", "8,16", "--ext-rd-bw", "4,8"]
    points = gpnpu.json(*sweep)
    assert ["metrics" in point for point in points] == [False, False, True, True]
    assert "macs_per_pe 16 (not 8)" in points[0]["error"]
    assert gpnpu.json(*sweep) == points
    assert gpnpu(*sweep).stdout.count("macs_per_pe 16 (not 8)") == 2
    done = gpnpu(*sweep, "--csv")
    assert len(rows_of(done)) == 2
    assert "2 of 4 points failed" in done.stderr
    assert len(query(tmp_path / "gpnpu.db", "SELECT * FROM failed_points")) == 2
    assert len(gpnpu.json("report", "--failed")) == 2
    assert gpnpu("delete", "--failed").stdout == "Deleted 2 runs.\n"
    gpnpu("sweep", "net.elf", "--as-compiled", "--macs-per-pe", "8,32", status=2)


def test_one_unsupported_model_fails_only_its_own_points(gpnpu, net, tmp_path):
    node = helper.make_node("NoSuchOperator", ["x"], ["y"])
    odd = save_model(tmp_path / "odd.onnx", [node], {"x": ("f4", [2])}, {"y": ("f4", [2])})
    failed, timed = gpnpu.json("sweep", odd, net)
    assert "NoSuchOperator" in failed["error"]
    assert timed["metrics"]["cycles"] > 0


def test_where_and_the_smallest_chip(gpnpu, net):
    rows = rows_of(gpnpu("sweep", net, *GRID, "--csv"))
    target = sorted(float(row["fps"]) for row in rows)[len(rows) // 2] - 1e-3
    enough = [row for row in rows if float(row["fps"]) >= target]
    where = ["sweep", net, *GRID, "--where", f"fps >= {target}"]
    assert rows_of(gpnpu(*where, "--csv")) == enough
    assert len(gpnpu.json(*where, "--no-db")) == len(enough)
    best = min(enough, key=lambda row: (float(row["system_area_mm2"]), float(row["power_mw"])))
    assert gpnpu(*where).stdout.splitlines()[-1].split()[0] == best["id"]
    assert gpnpu.json("sweep", net, *GRID, "--where", "fps < 0") == []


@pytest.mark.parametrize(
    "goals",
    [
        {"fps": -1, "area_mm2": 1},
        {"fps": -1, "power_mw": 1, "max:ocm_bytes": -1},
        {"fps": -1, "energy_mj": 1, "area_mm2": 1, "ext_rd_bw_gbps": 1, "ext_wr_bw_gbps": 1},
    ],
)
def test_the_pareto_front_of_each_model(gpnpu, net, tmp_path, goals):
    sweep = ["sweep", net, save_convnet(tmp_path / "twin.onnx"), *GRID, "--ext-wr-bw", "1,9,9"]
    rows = rows_of(gpnpu(*sweep, "--csv"))

    def beats(a, b):
        gaps = [
            s * (float(a[k.split(":")[-1]]) - float(b[k.split(":")[-1]])) for k, s in goals.items()
        ]
        return a["model"] == b["model"] and max(gaps) <= 0 and min(gaps) < 0

    front = [row for row in rows if not any(beats(other, row) for other in rows)]
    assert 2 < len(front) < len(rows)
    stored = rows_of(gpnpu("report", "--pareto", ",".join(goals), "--csv"))
    assert {row["id"] for row in stored} == {row["id"] for row in front}
    shown = rows_of(gpnpu(*sweep, "--pareto", ",".join(goals), "--csv"))
    assert [row["name"] for row in shown] == [row["name"] for row in front]


def count_rows(path):
    try:
        return len(query(path, "SELECT id FROM runs")) if path.exists() else 0
    except sqlite3.OperationalError:
        return 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_resumes(gpnpu, tmp_path, how):
    sweep = ["sweep", "zoo:resnet18", "--ocm-size", "2,4", "--ext-rd-bw", "1:200:+1"]
    store = tmp_path / "gpnpu.db"
    with subprocess.Popen(
        [gpnpu.command, *sweep, "-j1", "--db", store],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not count_rows(store):
            time.sleep(0.002)
        process.send_signal(how)
    before = count_whole_runs(store)
    assert process.returncode == -how
    assert 0 < before < 400
    done = gpnpu(*sweep, "--csv")
    assert f"{before} of 400 points were already" in done.stderr
    assert len({row["name"] for row in rows_of(done)}) == count_whole_runs(store) == 400


def test_only_the_same_point_is_taken_from_the_store(gpnpu, tmp_path):
    net = save_convnet(
        tmp_path / "net.onnx", save_as_external_data=True, location="weights", size_threshold=0
    )

    def number(*options):
        return gpnpu.json("sweep", net, *options)[0]["id"]

    changes = [[], ["--tag=a"], ["--batch-size=2"], ["--disable-prefetch"], ["--target-fps=9"]]
    assert [number(*change) for change in changes * 2] == [1, 2, 3, 4, 5] * 2
    assert number("--rerun") == 6
    weights = tmp_path / "weights"
    weights.write_bytes(bytes(4) + weights.read_bytes()[4:])
    assert number() == 7


def test_shards_merge_into_the_whole_sweep_once(gpnpu, net, tmp_path):
    whole = gpnpu.json("sweep", net, *GRID, "--no-db")
    shards = [gpnpu.json("sweep", net, *GRID, "--shard", f"{i}/4") for i in range(4)]
    assert [len(shard) for shard in shards] == [5, 5, 4, 4]
    stores = [f"gpnpu.shard{i}of4.db" for i in range(4)]
    assert "Added 18 runs" in gpnpu("merge", *stores).stdout
    assert "Added 0 runs" in gpnpu("merge", *stores, "gpnpu.db").stdout
    assert figures(gpnpu.json("sweep", net, *GRID)) == figures(whole)
    assert count_whole_runs(tmp_path / "gpnpu.db") == 18
    assert gpnpu.json("sweep", net, "--shard", "1/2") == []


def test_on_a_full_disk_every_point_is_still_printed(gpnpu, net, tmp_path):
    sweep = ["sweep", net, "--ext-rd-bw", "1:150:+1", "--details"]
    done = gpnpu(*sweep, "--json", status=4, limit=(resource.RLIMIT_FSIZE, 900_000))
    points = json.loads(done.stdout)
    stored = sum(point["id"] is not None for point in points)
    assert count_whole_runs(tmp_path / "gpnpu.db") == stored < 150
    assert figures(points) == figures(gpnpu.json(*sweep))


def test_progress_shows_only_on_a_terminal(gpnpu, net, tmp_path):
    assert "points" not in gpnpu("sweep", net, *GRID, "--plot", "sweep.svg").stderr
    assert "Throughput" in (tmp_path / "sweep.svg").read_text()
    screen, terminal = pty.openpty()
    sweep = [gpnpu.command, "sweep", net, *GRID, "--no-db"]
    subprocess.run(sweep, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as file:
        while chunk := file.read(4096):
            shown += chunk
    assert b"18 of 18 points, about 0:00 left" in shown


def test_the_shell_loop_gives_the_points_of_a_sweep(gpnpu, net, tmp_path):
    loop = [ROOT / "scripts/sweep_loop.sh", net, tmp_path / "a loop"]
    subprocess.run(loop, env={**gpnpu.env, "GPNPU": gpnpu.command}, capture_output=True, check=True)
    looped = csv.DictReader(io.StringIO((tmp_path / "a loop/results.csv").read_text()))
    swept = rows_of(gpnpu("sweep", net, "--ocm-size=1:16:x2", "--ext-rd-bw=16:128:x2", "--csv"))
    assert {row["name"]: row["cycles"] for row in looped} == {
        row["name"]: row["cycles"] for row in swept
    }


def test_models_that_share_a_file_name_are_kept_apart(gpnpu, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
    save_convnet(tmp_path / "a/model.onnx")
    gpnpu("zoo", "mobilenetv2", "-o", "b/model.onnx")
    sweep = ["sweep", "a/model.onnx", "b/model.onnx", "--ocm-size", "4,8"]
    assert len(gpnpu.json(*sweep, "--pareto", "area_mm2,ext_wr_bytes")) == 2
    smallest = gpnpu(*sweep, "--where", "fps > 0").stdout.split("The smallest chip")[1]
    assert "a/model.onnx" in smallest
    assert "b/model.onnx" in smallest


def test_the_table_shows_the_workload_only_where_it_varies(gpnpu, net):
    assert "batch" not in gpnpu("sweep", net, "--ocm-size", "1,2").stdout
    gpnpu("run", net, "--batch-size", 2, "--disable-prefetch")
    table = gpnpu("report", "--list").stdout
    assert table.count("fp32, batch 1") == 2
    assert table.count("fp32, batch 2, no prefetch") == 1


def test_custom_dram_devices_are_named_by_what_tells_them_apart(gpnpu, net, tmp_path):
    for name, keys in {
        "a": '"trcd": 32',
        "b": '"trcd": 40, "trp": 40',
        "c": '"trcd": 32, "cl": 30',
    }.items():
        (tmp_path / f"{name}.json").write_text(f'{{"preset": "lpddr4-3200", {keys}}}')
    table = gpnpu(
        "sweep", net, "--dram", "a.json,b.json,c.json,ddr4-2400", "--plot", "p.svg"
    ).stdout
    labels = ["custom cl=32 trcd=32", "custom cl=32 trcd=40", "custom cl=30 trcd=32", "ddr4-2400"]
    for label, row in zip(labels, table.splitlines()[1:], strict=True):
        assert f" {label}  " in row
        assert f">{label}<" in (tmp_path / "p.svg").read_text()
    assert len(query(tmp_path / "gpnpu.db", "SELECT * FROM runs WHERE dram = 'custom'")) == 3


def test_a_steady_state_uses_only_the_ocm_that_it_needs(gpnpu, net):
    points = gpnpu.json("sweep", net, "--steady-state", "--ocm-size", "4,64")
    small, large = (point["compile"] for point in points)
    assert small["weight_bytes"] < small["max_ocm_bytes"] == large["max_ocm_bytes"] < 2**20
    # The kept weights still lie at the top.
    gpnpu("compile", net, "--steady-state", "--ocm-size", 4, "-o", "steady.elf")
    refusal = gpnpu("run", "steady.elf", "--as-compiled", "--ocm-size", 2, status=2)
    assert "at least 4MB" in refusal.stderr


def test_the_reports_of_many_runs_are_those_of_each(gpnpu, net):
    gpnpu("sweep", net, "--ext-latency", "1:40:+1")
    each = [gpnpu("report", "--run", number).stdout for number in range(1, 41)]
    assert gpnpu("report", "--where", "cycles > 0").stdout == "\n".join(each)


def test_points_that_share_their_plans_get_back_the_regions_of_their_own_runs(gpnpu, net):
    grid = "--ocm-size", "1,2", "--ext-rd-bw", "4,64", "--precision", "fp32,fp16"
    regions = {}
    for tag, options in (("restored", []), ("stored", ["--details"])):
        gpnpu("sweep", net, *grid, "-j", 1, "--tag", tag, *options)
        runs = gpnpu.json("report", "--tag", tag)
        regions[tag] = {run["point_key"]: run["regions"] for run in runs}
    assert len(regions["stored"]) == 8
    assert regions["restored"] == regions["stored"]


@pytest.mark.unsanitized
def test_the_plans_that_points_share_keep_no_scratch(gpnpu):
    words = ["zoo:yolov5n", "--ocm-size=256kB", "--ext-bw=8,16", "--jobs=1", "--no-db"]
    done = run_within(gpnpu, 150, "sweep", *words)
    assert done.returncode == 0, done.stderr
