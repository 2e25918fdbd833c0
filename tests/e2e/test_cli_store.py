"""The store as its users see it: through `report`, through SQL, and under stress."""

import csv
import io
import json
import random
import resource
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from small_models import save_convnet

HARDWARE = {
    "array_size": 16,
    "macs_per_pe": 16,
    "num_cores": 1,
    "ocm_bytes": 2**21,
    "lrm_bytes": 4096,
    "ext_rd_bw_gbps": 25.6,
    "ext_wr_bw_gbps": 128,
    "ext_latency_ns": 100,
    "clock_freq_ghz": 1.7,
    "process_node": "3nm",
    "dram": "none",
}


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(sql)]


def count_whole_runs(path):
    """Checks that the file is sound and that each run has all its details or none."""
    assert query(path, "PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    runs = query(
        path,
        """SELECT cycles - (SELECT sum(cycles) FROM regions WHERE run_id = id) AS missing,
                  (SELECT count(*) FROM timeline_data WHERE run_id = id) AS timelines FROM runs""",
    )
    assert all(tuple(run.values()) in [(0, 1), (None, 0)] for run in runs)
    assert not query(path, "PRAGMA foreign_key_check")
    return len(runs)


def test_the_views_hold_what_json_prints(gpnpu, net, tmp_path):
    report = gpnpu.json("run", net, "--product", "QC-P", "--ocm-size", 2, "--ext-rd-bw", 25.6)
    store = tmp_path / "gpnpu.db"
    (run,) = query(store, "SELECT * FROM runs")
    labels = {"id": 1, "model": "net", "tag": None, "precision": "fp32", "batch_size": 1}
    expected = {**labels, **HARDWARE, **report["metrics"], **report["compile"]}
    assert {key: run[key] for key in expected} == expected
    for row, region in zip(query(store, "SELECT * FROM regions"), report["regions"], strict=True):
        plain = {key: value for key, value in region.items() if not isinstance(value, dict)}
        row["nodes"] = json.loads(row["nodes"])
        assert row.items() >= {"run_id": 1, **plain, **region["breakdown"]}.items()
    assert query(store, "PRAGMA user_version")[0]["user_version"] == 2


@pytest.mark.parametrize("style", ["", "--json", "--csv", "--markdown", "--csv --regions"])
def test_a_stored_run_reports_as_it_did_when_fresh(gpnpu, net, style):
    fresh = gpnpu("run", net, "--target-fps", 60, *style.split()).stdout
    assert gpnpu("report", *style.split()).stdout == fresh


def test_choosing_runs(gpnpu, net):
    for bandwidth, tag in [(1, "slow"), (2, "slow"), (64, "fast")]:
        gpnpu("run", net, "--ext-rd-bw", bandwidth, "--tag", tag)

    def ids(*choice):
        return [run["id"] for run in gpnpu.json("report", *choice)]

    assert gpnpu.json("report")["id"] == 3
    assert gpnpu.json("report", "--run", 2)["id"] == 2
    assert ids("--list") == [1, 2, 3]
    assert ids("--run", "3,1") == ids("--run", 1, "--run", 3) == [1, 3]
    assert ids("--tag", "fast") == [3]
    assert ids("--tag", "slow", "--where", "ext_rd_bw_gbps > 1") == [2]
    assert ids("--where", "fps = (SELECT max(fps) FROM runs)") == [3]
    assert ids("--list", "--tag", "none") == []
    assert len(gpnpu("report", "--list").stdout.splitlines()) == 4


def test_where_the_store_is(gpnpu, net, tmp_path):
    gpnpu("run", net, "--no-db", env={"GPNPU_DB": "never.db"})
    gpnpu("run", net, env={"GPNPU_DB": "from env.db"})
    gpnpu("run", net, "--db", "file:a?mode=memory", env={"GPNPU_DB": "never.db"})
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"net.onnx", "from env.db", "file:a?mode=memory"}


def test_names_from_a_model_stay_text(gpnpu, tmp_path):
    name = "=cmd|'/c x'!A1,\"\n\x1b]0;t\x07<b>');--"
    model = save_convnet(tmp_path / "@net.onnx", name)
    assert name in gpnpu.json("run", model)["regions"][1]["nodes"]
    assert name in gpnpu.json("report")["regions"][1]["nodes"]
    for style in ([], ["--markdown"], ["--list"]):
        assert gpnpu("report", *style).stdout.replace("\n", "").isprintable()
    assert "<b>" not in gpnpu("report", "--markdown", "--regions").stdout
    for style in (["--csv"], ["--csv", "--regions"]):
        header, *rows = csv.reader(io.StringIO(gpnpu("report", *style).stdout))
        assert all(len(row) == len(header) for row in rows)
        assert not any(cell.startswith(("=", "@")) for row in rows for cell in row)


def test_many_processes_write_one_new_store(gpnpu, net, tmp_path):
    with ThreadPoolExecutor(16) as pool:
        reports = list(pool.map(lambda _: gpnpu.json("run", net, "--timing-only"), range(200)))
    assert sorted(report["id"] for report in reports) == list(range(1, 201))
    assert count_whole_runs(tmp_path / "gpnpu.db") == 200


def test_killed_writers_leave_only_whole_runs(gpnpu, net, tmp_path):
    run = [gpnpu.command, "run", net, "--timing-only", "--db", tmp_path / "gpnpu.db"]
    journal, chance = tmp_path / "gpnpu.db-journal", random.Random(0)
    for _ in range(30):
        with subprocess.Popen(run, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as writer:
            while writer.poll() is None and not journal.exists():
                pass
            time.sleep(chance.uniform(0, 0.002))
            writer.kill()
        latest = gpnpu.json("run", net)["id"]
    assert count_whole_runs(tmp_path / "gpnpu.db") == latest


@pytest.mark.parametrize("earlier_runs", [0, 1])
@pytest.mark.parametrize("more", [[], ["-o", "out"]])
def test_on_a_full_disk_the_results_are_still_printed(gpnpu, net, tmp_path, earlier_runs, more):
    for _ in range(earlier_runs):
        gpnpu("run", net)
    done = gpnpu("run", net, "--json", *more, status=4, limit=(resource.RLIMIT_FSIZE, 1000))
    report = json.loads(done.stdout)
    assert report["id"] is None
    assert not list(tmp_path.glob("out/*"))
    assert gpnpu.json("run", net)["metrics"] == report["metrics"]
    assert count_whole_runs(tmp_path / "gpnpu.db") == earlier_runs + 1
