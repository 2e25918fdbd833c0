"""Explaining, comparing and managing stored runs."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from gpnpu import sweep
from small_models import save_convnet
from test_cli_store import count_whole_runs, query


@pytest.mark.parametrize(
    "options", ["", "--ext-rd-bw 16 --ocm-size 1", "--num-cores 4", "--ext-rd-bw 900 --ocm-size 2"]
)
def test_no_region_beats_its_roofline(gpnpu, options):
    regions = gpnpu.json("run", "zoo:resnet18", "--timing-only", *options.split())["regions"]
    assert min(region["roofline"]["distance"] or 1 for region in regions) >= 0.98
    assert all(0 <= r["prefetched_bytes"] <= r["ext_rd_bytes"] for r in regions)
    assert any(region["prefetched_bytes"] for region in regions)


def test_without_prefetch_nothing_is_loaded_ahead(gpnpu):
    report = gpnpu.json("run", "zoo:resnet18", "--timing-only", "--disable-prefetch")
    ahead = sum(region["prefetched_bytes"] for region in report["regions"])
    assert ahead < 0.01 * report["metrics"]["ext_rd_bytes"]


def test_the_limit_on_requests_is_named_when_it_binds(gpnpu):
    run = ["run", "zoo:resnet18", "--timing-only", "--ext-rd-bw", 512]
    report = gpnpu.json(*run)
    assert report["roofline"]["bound"] == "ext_requests"
    bytes_a_cycle = 256 * 64 / 170
    least = report["metrics"]["ext_rd_bytes"] / bytes_a_cycle
    assert report["roofline"]["cycles"] == pytest.approx(least, abs=1)
    assert "163.8 GBps; for more, raise ext_requests_in_flight" in report["notices"][0]
    assert not gpnpu.json(*run, "--set", "ext_requests_in_flight=1024")["notices"]


def test_what_if_raises_the_requests_only_where_they_would_bind(gpnpu, net):
    gpnpu("run", net, "--ext-rd-bw=100", "--set=ext_efficiency=0.5", "--timing-only")
    outcomes = gpnpu.json("report", "--what-if")["what_if"]
    assert [outcome["resource"] for outcome in outcomes] == ["bandwidth", "ocm", "macs"]


def test_what_if_gives_the_runs_with_twice_as_much(gpnpu, net, tmp_path):
    (tmp_path / "power.json").write_text('{"mac_fp32_pj": 3, "lane_int_pj": 0.5}')
    run = ["run", net, "--shape=3x3x16x16", "--disable-prefetch", "--power-coefficients=power.json"]
    run += ["--array-size=8", "--ext-rd-bw=100", "--ext-wr-bw=2"]
    base = gpnpu.json(*run)
    bandwidth = ["--ext-rd-bw=200", "--ext-wr-bw=4"]
    doubled = {
        "bandwidth": bandwidth,
        "bandwidth_and_requests": [*bandwidth, "--set=ext_requests_in_flight=512"],
        "ocm": ["--ocm-size=32"],
        "macs": ["--macs-per-pe=32"],
    }
    outcomes = gpnpu.json("report", "--what-if")["what_if"]
    assert {outcome["resource"]: outcome["metrics"] for outcome in outcomes} == {
        resource: gpnpu.json(*run, *more, "--no-db")["metrics"]
        for resource, more in doubled.items()
    }
    assert outcomes[0]["speedup"] == outcomes[0]["metrics"]["fps"] / base["metrics"]["fps"] > 1
    assert "ocm_size 32MB" in gpnpu("report", "--what-if").stdout
    assert count_whole_runs(tmp_path / "gpnpu.db") == 1


def test_what_if_says_what_it_cannot_do(gpnpu, net, tmp_path):
    hardware = ("--macs-per-pe", 64, "--dram", "ddr4-2400")
    gpnpu("run", net, *hardware, "--trace", "net.trace")
    outcomes = gpnpu.json("report", "--what-if")["what_if"]
    assert outcomes[0]["change"] == "dram_channels 2"
    assert "16, 32 or 64" in outcomes[-1]["error"]
    net.rename(tmp_path / "moved.onnx")
    assert "--model" in gpnpu("report", "--what-if", status=2).stderr
    assert gpnpu.json("report", "--what-if", "--model", "moved.onnx")["what_if"] == outcomes
    save_convnet(net, "other")
    assert "hash differs" in gpnpu("report", "--what-if", status=2).stderr
    # A trace holds one plan, as the ELF does.
    gpnpu("compile", "moved.onnx", *hardware, "-o", "net.elf")
    same_plan = gpnpu.json("run", "net.elf", "--dram-channels", 2, "--no-db")["metrics"]
    replayed = gpnpu.json("replay", "net.trace")["metrics"]
    bandwidth, ocm, _ = gpnpu.json("report", "--what-if")["what_if"]
    doubled = gpnpu.json("replay", "net.trace", "--dram-channels", 2, "--no-db")
    assert bandwidth["metrics"]["cycles"] == doubled["metrics"]["cycles"]
    speedup = same_plan["fps"] / replayed["fps"]
    assert bandwidth == outcomes[0] | {"metrics": same_plan, "speedup": speedup}
    assert "recompile" in ocm["error"]


def test_what_if_repeats_the_stored_options_from_any_folder(gpnpu, net, tmp_path):
    samples = np.random.default_rng(0).normal(size=(4, 3, 16, 16)).astype(np.float32)
    np.save(tmp_path / "samples.npy", samples)
    np.save(tmp_path / "x.npy", samples[:2])
    run = ["run", net.name, "-i", "x.npy", "--precision=int8", "--calibration=x=samples.npy"]
    run += ["--calibration-method=percentile:90", "--ext-rd-bw=1", "--ext-wr-bw=1"]
    gpnpu(*run, "--timing-only")
    faster = gpnpu.json(*run, "--ext-rd-bw=2", "--ext-wr-bw=2", "--no-db")["metrics"]
    rows = query(tmp_path / "gpnpu.db", "SELECT key, value FROM run_options")
    assert {(row["key"], row["value"]) for row in rows} == {
        ("folder", str(tmp_path)),
        ("input", "x.npy"),
        ("precision", "int8"),
        ("calibration", "x=samples.npy"),
        ("calibration_method", "percentile:90"),
        ("timing_only", "true"),
    }
    gpnpu.folder /= "elsewhere"
    gpnpu.folder.mkdir()
    gpnpu("merge", "../gpnpu.db")
    assert gpnpu.json("report", "--what-if")["what_if"][0]["metrics"] == faster
    (tmp_path / "x.npy").unlink()
    assert gpnpu.json("report", "--what-if")["what_if"][0]["metrics"] == faster
    (tmp_path / "samples.npy").unlink()
    assert "samples.npy" in gpnpu("report", "--what-if", status=2).stderr
    options = {"precision": "int8", "calibration": {"x": samples[:1]}}
    sweep(net, options=options, db=gpnpu.folder / "gpnpu.db")
    assert "calibration data was in memory" in gpnpu("report", "--what-if", status=2).stderr


def test_what_if_without_stored_options_works_or_says_what_is_missing(gpnpu, net, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1, 3, 16, 16), np.float32))
    gpnpu("run", net, "--precision=fp16")
    gpnpu("run", net, "--precision=int8", "--calibration=x.npy", "--timing-only")
    outcomes = gpnpu.json("report", "--what-if", "--run", 1)["what_if"]
    with closing(sqlite3.connect(tmp_path / "gpnpu.db")) as db, db:
        db.execute("DELETE FROM option_data")
    assert gpnpu.json("report", "--what-if", "--run", 1)["what_if"] == outcomes
    assert "0.1.0 did not store" in gpnpu("report", "--what-if", status=2).stderr


def test_diff_shows_settings_then_figures_then_regions(gpnpu, net):
    a = gpnpu.json("run", net)
    b = gpnpu.json("run", net, "--ext-rd-bw", 1, "--num-cores", 2, "--disable-prefetch")
    diff = gpnpu.json("diff", 1, 2)
    assert diff["settings"] == {
        "ext_rd_bw": {"a": "128GBps", "b": "1GBps"},
        "num_cores": {"a": "1", "b": "2"},
        "prefetch": {"a": "true", "b": "false"},
    }
    for side, run in (("a", a), ("b", b)):
        assert {key: pair[side] for key, pair in diff["metrics"].items()} == run["metrics"]
        assert sum(row[side]["cycles"] for row in diff["regions"]) == run["metrics"]["cycles"]
    assert gpnpu.json("diff") == diff
    assert gpnpu.json("diff", 2, 1)["a"] == diff["b"]
    assert gpnpu.json("diff", 1, 1)["settings"] == {}
    text = gpnpu("diff").stdout
    assert text.index("ext_rd_bw") < text.index("fps") < text.index("head")
    for words in ("1", "1 9", "1 x", "--tag none"):
        gpnpu("diff", *words.split(), status=2)


def test_diff_aligns_regions_that_were_fused_differently(gpnpu, tmp_path):
    fusions = {1: ["ab", "c", "d", "e\x1b"], 2: ["a", "bc", "d", "f"]}
    for _ in fusions:
        gpnpu("run", "zoo:resnet18", "--timing-only")
    with closing(sqlite3.connect(tmp_path / "gpnpu.db")) as db, db:
        db.execute("DELETE FROM timeline_data")
        db.execute("DELETE FROM region_data WHERE region >= 4")
        for run, names in fusions.items():
            for region, name in enumerate(names):
                db.execute(
                    "UPDATE region_data SET name = ?, nodes = ?, cycles = ?"
                    " WHERE run_id = ? AND region = ?",
                    (name, json.dumps(list(name)), run * 10**region, run, region),
                )
    rows = [
        (row["a"]["regions"], row["b"]["regions"], row["a"]["cycles"], row["b"]["cycles"])
        for row in gpnpu.json("diff")["regions"]
    ]
    assert rows == [
        (["ab", "c"], ["a", "bc"], 11, 22),
        (["d"], ["d"], 100, 200),
        (["e\x1b"], [], 1000, 0),
        ([], ["f"], 0, 2000),
    ]
    assert "\x1b" not in gpnpu("diff").stdout


def test_deleting_runs(gpnpu, net, tmp_path):
    store = tmp_path / "gpnpu.db"
    gpnpu("sweep", net, "--ext-rd-bw", "1:5:+1", "-j", 1, "--tag", "old")
    gpnpu("run", net)
    for words in ("", "--run 2,99", "--all --tag old", "--where nonsense"):
        gpnpu("delete", *words.split(), status=2)
    assert count_whole_runs(store) == 6
    assert gpnpu("delete", "--run", 2).stdout == "Deleted 1 run.\n"
    gpnpu("delete", "--tag", "old", "--where", "ext_rd_bw_gbps > 3")
    assert [run["id"] for run in gpnpu.json("report", "--list")] == [1, 3, 6]
    gpnpu("delete", "--all")
    assert not query(store, "SELECT * FROM regions")
    assert gpnpu.json("run", net)["id"] == 7


def test_merge_keeps_runs_that_look_alike_and_checks_every_source_first(gpnpu, net, tmp_path):
    runs = gpnpu.json("sweep", net, "--ext-rd-bw=4,4,8", "--rerun", "-j", 1, "--db", "a.db")
    before = net.read_bytes()
    for source in (net, "absent.db"):
        assert str(source) in gpnpu("merge", "a.db", source, status=2).stderr
    assert net.read_bytes() == before
    assert not (tmp_path / "gpnpu.db").exists()
    gpnpu("merge", "a.db", "--where", "ext_rd_bw_gbps = 4")
    assert gpnpu("merge", "a.db").stdout == "Added 1 run; the store already had 2.\n"
    assert gpnpu.json("report", "--list") == runs
