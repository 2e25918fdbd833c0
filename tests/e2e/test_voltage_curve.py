"""Points beyond their node's voltage curve are marked, and are never the answer."""

import csv
import io
import os
import shlex
import shutil

import pytest

from support import ROOT
from test_cli_store import query

FIXTURES = ROOT / "tests" / "fixtures"
# The curve of 28 nm ends at 1.2 times 0.9 GHz.
GRID = ["--process-node", "28nm", "--array-size", "4,16", "--clock-freq-ghz", "1,4"]


def beyond(points):
    return [point["metrics"]["beyond_voltage_curve"] for point in points]


def test_each_format_marks_them(gpnpu, net):
    assert beyond(gpnpu.json("sweep", net, *GRID)) == [False, True] * 2
    rows = csv.DictReader(io.StringIO(gpnpu("report", "--list", "--csv").stdout))
    stored = query(gpnpu.folder / "gpnpu.db", "SELECT * FROM runs ORDER BY id")
    for row, run in zip(rows, stored, strict=True):
        fast = run["clock_freq_ghz"] == 4
        assert int(row["beyond_voltage_curve"]) == run["beyond_voltage_curve"] == fast
        assert ("beyond the voltage" in gpnpu("report", "--run", run["id"]).stdout) == fast
    lines = gpnpu("sweep", net, *GRID).stdout.splitlines()[1:]
    assert ["2.14V, beyond the curve" in line for line in lines] == [False, True] * 2


def test_the_smallest_chip_is_within_the_curve(gpnpu, net):
    _, small_fast, large_slow, _ = gpnpu.json("sweep", net, *GRID)
    assert small_fast["metrics"]["area_mm2"] < large_slow["metrics"]["area_mm2"]
    text = gpnpu("sweep", net, *GRID, "--where", "array_size = 16 OR clock_freq_ghz = 4").stdout
    assert text.split("The smallest chip\n")[1].splitlines()[1].split()[0] == str(large_slow["id"])
    text = gpnpu("sweep", net, *GRID, "--where", "clock_freq_ghz = 4").stdout
    assert "The smallest chip" not in text
    assert "each of these points is beyond its voltage curve" in text


def test_they_are_on_no_front_and_push_none_off_it(gpnpu, net):
    front = gpnpu.json("sweep", net, *GRID, "--pareto", "fps,area_mm2")
    assert [point["hw"]["clock_freq_ghz"] for point in front] == [1, 1]
    done = gpnpu("report", "--where", "clock_freq_ghz = 4", "--pareto", "fps", status=2)
    assert "every run is beyond" in done.stderr


def heed_permissions(gpnpu):
    """Root writes anywhere unless it gives that up."""
    if os.geteuid() == 0:
        script = gpnpu.folder / "as_user"
        command = shlex.quote(str(gpnpu.command))
        script.write_text(f'#!/bin/sh\nexec setpriv --bounding-set -dac_override {command} "$@"\n')
        script.chmod(0o755)
        gpnpu.command = script


@pytest.mark.parametrize("read_only", [None, "old", "old/gpnpu.db"])
def test_runs_of_an_earlier_store_are_marked(gpnpu, read_only):
    store = gpnpu.env["GPNPU_DB"] = gpnpu.folder / "old" / "gpnpu.db"
    store.parent.mkdir()
    shutil.copy(FIXTURES / "store_voltages_v1.db", store)
    if read_only:
        (gpnpu.folder / read_only).chmod(0o555)
        heed_permissions(gpnpu)
    before = store.read_bytes()
    marked = {
        (run["hw"]["clock_freq_ghz"], round(run["metrics"]["supply_volts"], 2))
        for run in gpnpu.json("report", "--where", "beyond_voltage_curve")
    }
    assert marked == {(4, 2.14), (1, 0.7), (1, 1.4)}
    assert sum(beyond(gpnpu.json("report", "--list"))) == 3
    (fastest,) = gpnpu.json("report", "--pareto", "fps")
    assert fastest["options"]["power_coefficients"] == "nominal_ghz_28nm=4"
    if read_only:
        gpnpu("delete", "--all", status=4)
        assert store.read_bytes() == before
