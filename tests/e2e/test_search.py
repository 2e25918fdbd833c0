"""Searches, the options that a sweep varies, and the details that it does not store."""

import csv
import io
import random

import pytest

import gpnpu as package
from figures import Svg, assert_legible
from small_models import save_convnet
from support import Gpnpu, save_text
from test_cli_store import query

KWS = "zoo:tiny-kws"
GRID = [
    "--array-size=4,8,16",
    "--macs-per-pe=8,16",
    "--ocm-size=32kB,128kB",
    "--clock-freq-ghz=0.4:2:+0.2",
    "--ext-bw=0.25:8:x2",
]


def rows_of(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


@pytest.fixture(scope="module")
def swept(command, tmp_path_factory):
    """The command, with every point of the grid in its store."""
    gpnpu = Gpnpu(command, tmp_path_factory.mktemp("grid"))
    gpnpu("sweep", KWS, *GRID, "--csv")
    return gpnpu


def best_of(gpnpu, goal, where):
    extreme = "min" if goal[0] == "--minimize" else "max"
    sql = f"SELECT {extreme}({goal[1]}) AS best FROM runs WHERE {where}"
    return query(gpnpu.folder / "gpnpu.db", sql)[0]["best"]


def tried(done):
    return int(done.stderr.partition("tried ")[2].partition(" ")[0])


@pytest.mark.parametrize(
    ("goal", "where"),
    [
        (("--minimize", "system_area_mm2"), "fps >= {fps}"),
        (("--minimize", "power_mw"), "fps >= {fps} AND array_size < 16"),
        (("--maximize", "fps"), "power_mw <= {power_mw} AND area_mm2 <= {area_mm2}"),
        (("--minimize", "energy_mj * latency_ms"), "(latency_ms BETWEEN 0 AND {latency_ms})"),
        (("--minimize", "area_mm2"), "fps >= {fps} OR energy_mj <= {energy_mj}"),
    ],
    ids=str,
)
def test_a_search_finds_the_best_of_the_grid_from_few_points(swept, goal, where):
    store = swept.folder / "gpnpu.db"
    rows = query(store, "SELECT * FROM runs ORDER BY name")
    for row in random.Random(where).sample(rows, 2):
        slack = {
            key: value * (0.98 if key == "fps" else 1.02)
            for key, value in row.items()
            if isinstance(value, float)
        }
        condition = where.format(**slack)
        done = swept("sweep", KWS, *GRID, *goal, "--where", condition, "--csv")
        (found,) = rows_of(done)
        assert best_of(swept, goal, f"id = {found['id']} AND ({condition})") == pytest.approx(
            best_of(swept, goal, condition), rel=0.01
        )
        assert tried(done) < len(rows) / 4


def test_the_answer_is_a_whole_run_and_needs_no_store(swept):
    question = ["--minimize", "ocm-size", "--where", "fps > 20000", "-j", 3]
    (found,) = swept.json("sweep", KWS, *GRID, *question, "--no-db")
    assert found["hw"]["ocm_size"] == "32kB"
    assert sum(region["cycles"] for region in found["regions"]) == found["metrics"]["cycles"]


def test_when_nothing_fits_the_nearest_are_shown_with_what_they_miss(swept):
    fastest = best_of(swept, ("--maximize", "fps"), "1")
    where = ["--where", f"fps >= {2 * fastest:.0f} AND power_mw < 900W"]
    for question in (["--minimize", "area_mm2"], []):
        done = swept("sweep", KWS, *GRID, *question, *where)
        first = done.stdout.splitlines()[3]
        assert f"fps >= {2 * fastest:.0f} (fps is {fastest:,.0f})" in first
        assert "power_mw" not in done.stdout
    done = swept("sweep", KWS, *GRID, "--maximize", "fps", "--where", "area_mm2 < 0.001", "--json")
    assert done.stdout.split() in (["[]"], ["[", "]"])
    assert "area_mm2 < 0.001 (area_mm2 is" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--minimize", "arae_mm2"], "area_mm2"),
        (["--minimize", "model"], "not a figure"),
        (["--minimize", "fps +"], "expression"),
        (["--minimize", "fps); DROP TABLE run_data; --"], "expression"),
        (["--minimize", "fps", "--maximize", "fps"], "one goal"),
        (["--minimize", "fps", "--pareto", "fps"], "--pareto"),
        (["--minimize", "fps", "--shard", "0/2"], "--shard"),
        (["--minimize", "fps", "--where", "id IN (SELECT run_id FROM regions)"], "stored run"),
    ],
)
def test_a_bad_question_is_refused(gpnpu, words, message):
    assert message in gpnpu("sweep", KWS, *words, status=2).stderr


def test_a_search_passes_over_failures_and_chips_that_cannot_work(gpnpu):
    grid = ["--ext-bw=1,4", "--ext-background-bw=2", "--process-node=28", "--clock-freq-ghz=0.5,9"]
    (found,) = gpnpu.json("sweep", KWS, *grid, "--maximize", "fps")
    assert (found["hw"]["ext_bw"], found["metrics"]["beyond_voltage_curve"]) == ("4GBps", False)


def test_shapes_and_target_rates_are_axes(gpnpu):
    text = "g (float[rows, 64] x) => (float[rows, 64] y) { y = Relu(x) }"
    save_text(gpnpu.folder / "m.onnx", text)
    for shape, rows in ("rows=8:32:x2", [8, 16, 32]), ("x=8x64,16x64", [8, 16]), ("x=8,64", [8]):
        points = gpnpu.json("sweep", "m.onnx", "--shape", shape, "--target-fps", "0.5,30")
        assert [(p["inputs"][0]["shape"][0], p["target"]["fps"]) for p in points] == [
            (each, rate) for rate in (0.5, 30) for each in rows
        ]
    assert "rows=32" in gpnpu("sweep", "m.onnx", "--shape", "rows=8,32").stdout
    (most,) = package.sweep(
        gpnpu.folder / "m.onnx", shape={"rows": [8, 64]}, maximize="ext_rd_bytes"
    )
    assert most["variant"] == "rows=64"


def test_a_point_takes_little_of_the_store(swept):
    store = swept.folder / "gpnpu.db"
    assert store.stat().st_size <= 2000 * len(query(store, "SELECT id FROM runs"))
    assert "regions" not in swept.json("report", "--list")[0]


def test_a_point_is_simulated_again_for_its_details(gpnpu, net):
    gpnpu("sweep", net, "--ocm-size", "1,2", "--precision", "fp16", "-j", 1)
    store = gpnpu.folder / "gpnpu.db"
    assert not query(store, "SELECT * FROM regions")
    run = gpnpu.json("run", net, "--ocm-size", 2, "--precision", "fp16", "--timing-only", "--no-db")
    assert gpnpu.json("report", "--run", 2)["regions"] == run["regions"]
    assert len(rows_of(gpnpu("report", "--run", "1,2", "--regions", "--csv"))) == 2 * len(
        run["regions"]
    )
    gpnpu("plot", "--run", 1, "-o", "point.svg")

    gpnpu("sweep", net, "--ocm-size", 1, "--precision", "fp16", "--details")
    assert len(query(store, "SELECT * FROM regions WHERE run_id = 3")) == len(run["regions"])
    save_convnet(gpnpu.folder / net, name="another")
    assert "hash differs" in gpnpu("report", "--run", 1).stdout
    assert "hash differs" in gpnpu("plot", "--run", 1, "-o", "point.svg", status=2).stderr
    assert "hash differs" in gpnpu("report", "--run", 1, "--regions", "--csv", status=2).stderr
    assert "ocm_size" in gpnpu("diff", 1, 2).stdout


def test_a_figure_names_what_is_fixed_and_draws_limits_on_expressions(swept):
    where = "fps / area_mm2 >= 30000 AND array_size = 8 AND power_mw <= 0.3W"
    figure = ["--kind", "pareto", "--x", "power_mw", "--y", "fps/area_mm2", "--where", where]
    swept("plot", "-o", "front.svg", *figure)
    svg = Svg(swept.folder / "front.svg")
    assert "8 PEs, 3 nm, 4 kB LRM" in svg.texts("fixed")[0]
    level, upright = svg.outlines("limit")
    assert svg.reader("y")(level[0][1]) == pytest.approx(30000, rel=0.01)
    assert svg.reader("x")(upright[0][0]) == pytest.approx(300, rel=0.01)


def test_stacked_bars_total_each_figure(swept):
    where = "clock_freq_ghz = 1 AND ext_bw_gbps = 1 AND macs_per_pe = 8 AND ocm_bytes = 32768"
    rows = query(swept.folder / "gpnpu.db", f"SELECT * FROM runs WHERE {where} ORDER BY array_size")
    for column in "energy_mj", "system_area_mm2", "area_mm2":
        swept("plot", "-o", "bars.svg", "--kind", "stacked", "--y", column, "--where", where)
        svg = Svg(swept.folder / "bars.svg")
        assert list(map(float, svg.texts("total"))) == pytest.approx(
            [r[column] for r in rows], 0.01
        )
    assert "at most 64" in swept("plot", "-o", "bars.svg", "--kind", "stacked", status=2).stderr


@pytest.mark.parametrize("size", [[], ["--size", "320x240"], ["--size", "500x1500"]], ids=str)
def test_the_new_figures_are_legible(swept, size):
    question = ["--minimize", "system_area_mm2", "--where", "fps >= 20000 AND power_mw <= 300"]
    swept("sweep", KWS, *GRID, *question, "--plot", "search.pdf", *size)
    assert_legible(swept.folder / "search.pdf")
    where = "ext_bw_gbps = 1 AND clock_freq_ghz < 0.9"
    swept("plot", "-o", "bars.pdf", "--kind", "stacked", "--where", where, *size)
    assert_legible(swept.folder / "bars.pdf")


def test_python_searches_draws_and_explains(swept, tmp_path):
    grid = dict(word.removeprefix("--").replace("-", "_").split("=") for word in GRID)
    store = swept.folder / "gpnpu.db"
    found = package.sweep(KWS, db=store, minimize="power_mw", where="fps >= 20000", **grid)
    best = best_of(swept, ("--minimize", "power_mw"), "fps >= 20000")
    assert [point["metrics"]["power_mw"] for point in found] == [pytest.approx(best, rel=0.01)]
    found.plot(tmp_path / "search.svg")
    assert "Misses fps >= 20000" in Svg(tmp_path / "search.svg").texts("legend")
    none = package.sweep(KWS, db=store, minimize="power_mw", where="fps >= 1e9", **grid)
    assert (none, "fps >= 1e9 (fps is" in none.nearest) == ([], True)


def test_a_search_knows_what_other_masters_leave_of_a_bandwidth(gpnpu):
    grid = "zoo:tiny-ad", "--product=QC-N", "--ext-background-bw=7.5", "--ext-bw=8,12,16,24,32,64"
    sweep = "sweep", *grid, "-j1", "--no-db", "--where=fps >= 12000"
    (best,) = gpnpu.json(*sweep, "--minimize=system_area_mm2")
    areas = [point["metrics"]["system_area_mm2"] for point in gpnpu.json(*sweep)]
    assert best["metrics"]["system_area_mm2"] == min(areas) < max(areas)
