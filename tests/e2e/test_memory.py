"""DRAM, the shared bus and background traffic, through the command."""

import json
import sqlite3

import pytest


def cycles(gpnpu, *args):
    return gpnpu.json("run", *args, "--no-db")["metrics"]["cycles"]


def test_hw_gives_width_and_peak_and_marks_what_is_unvalidated(gpnpu):
    text = gpnpu("hw", "--dram", "lpddr4-3200-x16", "--dram-channels", 4).stdout
    assert "4 channels of 16 bits, 25.6GBps peak, unvalidated" in text
    text = gpnpu("hw", "--dram", "DDR4_2400").stdout
    assert "1 channel of 64 bits, 19.2GBps peak" in text
    assert "unvalidated" not in text
    assert "unvalidated" in gpnpu("hw", "--dram", "ddr4-2400", "--set", "dram_cl=16").stdout


def test_the_presets_are_alike_in_how_near_a_model_comes_to_their_peak(gpnpu):
    peaks = {"lpddr4-3200": 12.8, "lpddr5-6400": 12.8, "ddr4-2400": 19.2}
    run = ("zoo:resnet18", "--timing-only", "--dram")
    costs = [cycles(gpnpu, *run, name) * peak for name, peak in peaks.items()]
    assert max(costs) < 1.05 * min(costs)


def test_a_device_is_kept_by_json_the_elf_and_the_store(gpnpu, net, tmp_path):
    (tmp_path / "slow.json").write_text('{"preset": "lpddr4-3200", "tRCD": 60}')
    device = ("--dram", "slow.json", "--dram-channels", 2, "--ext-background-bw", 3)
    report = gpnpu.json("run", net, *device)
    expected = report["metrics"]["cycles"]
    assert report["hw"]["dram"]["trcd"] == 60
    assert expected > cycles(gpnpu, net, "--dram", "lpddr4-3200", *device[2:])
    assert cycles(gpnpu, net, *device, "--timing-only") == expected
    (tmp_path / "run.json").write_text(json.dumps(report))
    assert cycles(gpnpu, net, "--hw", "run.json") == expected
    gpnpu("compile", net, *device, "-o", "net.elf")
    assert cycles(gpnpu, "net.elf") == expected
    plain = cycles(gpnpu, "net.elf", "--dram", "none", "--ext-background-bw", 0, "--one-plan")
    assert plain == cycles(gpnpu, net, "--one-plan")
    assert gpnpu.json("report")["hw"] == report["hw"]

    gpnpu("run", net, "--dram", "lpddr5-6400")
    rows = sqlite3.connect(tmp_path / "gpnpu.db").execute(
        "SELECT dram, dram_channels, ext_rd_bw_gbps, ext_background_bw_gbps FROM runs"
    )
    assert rows.fetchall() == [("custom", 2, 25.6, 3), ("lpddr5-6400", 1, 12.8, 0)]


def test_a_description_must_be_whole(gpnpu, tmp_path):
    device = gpnpu.json("hw", "--dram", "ddr4-2400", "--set", "dram_cl=16")["dram"]
    (tmp_path / "whole.json").write_text(json.dumps({**device, "cl": 17}))
    assert gpnpu.json("hw", "--dram", "whole.json")["dram"] == "ddr4-2400"
    del device["twr"]
    (tmp_path / "part.json").write_text(json.dumps(device))
    assert "part.json: dram_twr" in gpnpu("hw", "--dram", "part.json", status=2).stderr


def test_a_flag_overrides_a_files_kind_of_memory(gpnpu, tmp_path):
    (tmp_path / "fixed.json").write_text(gpnpu("hw", "--json", "--ext-rd-bw", 9).stdout)
    assert gpnpu.json("hw", "--hw", "fixed.json", "--dram", "ddr4-2400")["dram"] == "ddr4-2400"
    assert gpnpu.json("hw", "--hw", "fixed.json", "--ext-bw", 7)["ext_bw"] == "7GBps"
    (tmp_path / "dram.json").write_text('{"dram": "ddr4-2400", "dram_channels": 2}')
    assert gpnpu.json("hw", "--hw", "dram.json", "--dram", "none") == gpnpu.json("hw")
    assert gpnpu.json("hw", "--hw", "dram.json", "--dram", "lpddr4-3200")["dram_channels"] == 2
    (tmp_path / "both.json").write_text('{"ext_rd_bw": 9, "dram": "ddr4-2400"}')
    assert "ext_rd_bw" in gpnpu("hw", "--hw", "both.json", status=2).stderr


@pytest.mark.parametrize(
    ("memory", "gbps"),
    [
        ("--ext-bw 10", 10),
        ("--ext-bw 16 --ext-background-bw 6", 10),
        ("--dram lpddr5-6400 --dram-channels 2", 25.6),
        ("--dram lpddr4-3200 --ext-background-bw 4", 8.8),
    ],
)
def test_a_run_bound_by_memory_nears_its_roofline(gpnpu, memory, gbps):
    report = gpnpu.json("run", "zoo:resnet18", "--timing-only", "--no-db", *memory.split())
    metrics = report["metrics"]
    least = (metrics["ext_rd_bytes"] + metrics["ext_wr_bytes"]) / gbps * 1.7
    assert report["roofline"]["cycles"] == pytest.approx(least, abs=1)
    assert least <= metrics["cycles"] < 1.15 * least
