"""--where: units, and conditions that SQLite alone would take for something else."""

import pytest

from gpnpu import InvalidInputError, sweep
from test_cli_store import query

GRID = {
    "ocm_size": "2MB,4MB,8MB",
    "ext_rd_bw": "0.5,12.8",
    "clock_freq_ghz": "0.8,1.1",
    "process_node": "7nm,28nm",
}


def midway(points, key):
    values = sorted({point["metrics"][key] for point in points})
    return sum(values[len(values) // 2 - 1 : len(values) // 2 + 1]) / 2


def test_a_condition_chooses_what_plain_sql_does(gpnpu, net, tmp_path):
    points = sweep(net, db=tmp_path / "gpnpu.db", options={"tag": "5"}, details=True, **GRID)
    keys = "latency_ms", "power_mw", "energy_mj", "mac_utilization", "area_mm2", "fps"
    ms, mw, mj, used, mm2, fps = (midway(points, key) for key in keys)
    small = "ocm_bytes < 4194304"
    meanings = {
        "ocm_bytes < 4MB": small,
        "ocm_bytes < '4MB'": small,
        '"ocm_bytes" < "4 MB"': small,
        "'4096kB' > OCM_BYTES": small,
        "ocm_bytes<4 MiB -- it's 4GHz": small,
        "ocm_bytes < '4194304'": small,
        "ocm_bytes < 4 * 1024 * 1024": small,
        "ocm_bytes * num_cores < 2 * ('2MB')": small,
        "(model, ocm_bytes) IN (VALUES ('net', '2MB'))": small,
        "ocm_bytes / 1MB < 4": small,
        "NOT max(ocm_bytes, '1MB') >= 4MB": small,
        "CASE ocm_bytes WHEN '2MB' THEN 1 ELSE 0 END = 1": small,
        "id IN (SELECT r.id FROM runs r WHERE r.ocm_bytes < '4MB')": small,
        "ocm_bytes < (SELECT min(ocm_bytes) FROM runs WHERE latency_ms < 1s) + 1MB": small,
        "ocm_bytes BETWEEN 3MB AND '1GB' AND ext_latency_ns < 1us": f"NOT {small}",
        "ocm_bytes NOT IN (2MB, '8MB')": "ocm_bytes = 4194304",
        "4MB BETWEEN lrm_bytes AND ocm_bytes": f"NOT {small}",
        "ext_rd_bw_gbps = 12.8GB/s": "ext_rd_bw_gbps = 12.8",
        "ext_rd_bw_gbps <= 500MBps": "ext_rd_bw_gbps = 0.5",
        "clock_freq_ghz = 1100MHz AND temperature_c > -40C": "clock_freq_ghz = 1.1",
        "process_node = '7nm'": "process_nm = 7",
        "process_node > '7nm' AND supply_volts > 1mV": "process_nm = 28",
        "process_node LIKE '2%'": "process_nm = 28",
        f"latency_ms < {ms * 1000}us": f"latency_ms < {ms}",
        f"power_mw < {mw / 1000}W": f"power_mw < {mw}",
        f"energy_mj < {mj * 1000}uJ": f"energy_mj < {mj}",
        f"mac_utilization > {used * 100}% AND id % 2 = 10%3": (
            f"mac_utilization > {used} AND id % 2"
        ),
        f"area_mm2 < {mm2}mm2": f"area_mm2 < {mm2}",
        f"fps * 2 > '{2 * fps}'": f"fps > {fps}",
        'product = "QC-U" AND tag = 5 AND timing_only AND id < 3': "id < 3",
        "created > date('now', '-2 day') AND target_fps IS NULL AND id < 3": "id < 3",
        "created BETWEEN '2001' AND '2999-01-31 14:30' AND id < 3": "id < 3",
        "EXISTS (SELECT * FROM regions WHERE run_id = id AND run_id < 3)": "id < 3",
    }
    for typed, plain in meanings.items():
        rows = query(tmp_path / "gpnpu.db", f"SELECT id FROM runs WHERE {plain} ORDER BY id")
        assert 0 < len(rows) < len(points), typed
        chosen = gpnpu.json("report", "--list", "--where", typed)
        assert [run["id"] for run in chosen] == [row["id"] for row in rows], typed
    assert len(sweep(net, where="ocm_bytes < 4MB", **GRID)) == 8
    assert gpnpu("delete", "--where", "ocm_bytes < '4MB'").stdout == "Deleted 8 runs.\n"


REFUSED = {
    '"fsp" > 5': "did you mean 'fps'",
    '"modle" != "net"': "did you mean 'model'",
    "ocm_byte < 4MB": "did you mean 'ocm_bytes'",
    '"fps > 5"': "no such column",
    "ocm_bytes < 4GHz": "expected a size",
    "ocm_bytes < '4Mb'": "says bits",
    "ocm_bytes < '4,096'": "expected a size",
    "num_cores < 4MB": "for num_cores",
    "fps < 'high'": "'high' is text",
    "'high' > abs(fps)": "'high' is text",
    "fps BETWEEN 0 AND 'x'": "'x' is text",
    "fps NOT IN (1, 'x')": "'x' is text",
    "fps > 2 * 'x'": "'x' is text",
    "(id, fps) < (1, 'x')": "'x' is text",
    "fps < model": "model is text",
    "fps < (SELECT max(name) FROM runs)": "is text",
    "timing_only != 'true'": "'true' is text",
    "created > 2001-01-01": "created is text",
    "created < 'yesterday'": "no date",
    "created > '1/2/2001'": "no date",
    "'2999-1-1' > created": "no date",
    "'fps' > '5'": "without quotes",
    "'tag' NOT IN ('keep')": "without quotes",
    "latency_ms + ext_latency_ns < 1ms": "could be in the unit",
    "1MB < 2MB": "no column",
    "num_cores = 3 OR 2": "2 is not a condition",
    "'5 < fps'": "is not a condition",
    "fps": "is not a condition",
    "1 < fps < 2": "does not chain",
    "fps IS NOT $least": "parameter",
    "(" * 5000: "too deeply",
}


def test_a_condition_that_cannot_be_meant_is_refused_before_any_work(gpnpu, net, tmp_path):
    gpnpu("run", net)
    for typed, message in REFUSED.items():
        assert message in gpnpu("delete", "--where", typed, status=2).stderr, typed
        with pytest.raises(InvalidInputError, match=message):
            sweep(net, where=typed, db=tmp_path / "gpnpu.db", ocm_size=[1, 2])
    assert len(gpnpu.json("report", "--list")) == 1
