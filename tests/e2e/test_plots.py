"""Figures: their geometry is read back through their own axes and compared with the report."""

import json
import re
import shutil
import sqlite3
import struct
from collections import defaultdict
from contextlib import closing

import numpy as np
import pytest

from figures import (
    AWKWARD_NAMES,
    Svg,
    add_summaries,
    add_thousand,
    assert_legible,
    awkward_names,
    pdf_words,
    save_chain,
)
from support import Gpnpu

THREE, MANY, RESNET, CORES = 1, 2, 3, 4
MB = 2**20


@pytest.fixture(scope="module")
def store(command, tmp_path_factory):
    maker = Gpnpu(command, tmp_path_factory.mktemp("plots"))
    three = save_chain(maker.folder / "три_模型.onnx", AWKWARD_NAMES[:2])
    many = save_chain(maker.folder / "many.onnx", awkward_names(300))
    for model in (three, many, "zoo:resnet18"):
        maker("run", model, "--timing-only")
    maker("run", "zoo:resnet18", "--timing-only", "--num-cores", 4, "--one-plan")
    for size in (1, 2, 4, 8):
        for rate in (16, 64):
            options = ("--ocm-size", size, "--ext-rd-bw", rate, "--ext-wr-bw", rate)
            maker("run", "zoo:resnet18", "--timing-only", "--tag", "loop", *options)
    path = maker.folder / "gpnpu.db"
    add_thousand(path, "thousand")
    add_summaries(
        path,
        (
            {"tag": "models", "model": name, "ocm_bytes": size * MB, "fps": size * 10.0**index}
            for index, name in enumerate(AWKWARD_NAMES)
            for size in (1, 2, 3)
        ),
    )
    return path


@pytest.fixture
def gpnpu(gpnpu, store):
    shutil.copy(store, gpnpu.folder)
    return gpnpu


def draw(gpnpu, *options):
    gpnpu("plot", "-o", "figure.svg", *options)
    return Svg(gpnpu.folder / "figure.svg")


def query(store, sql):
    with closing(sqlite3.connect(store)) as db:
        return np.array(db.execute(sql).fetchall())


def area_under(svg, outline, panel):
    x, y = svg.reader("x", panel)(outline[:, 0]), svg.reader("y", panel)(outline[:, 1])
    return np.trapezoid(y, x)


def test_bars_have_the_cycles_of_each_region_and_cause(gpnpu):
    svg, regions = draw(gpnpu, "--run", RESNET), gpnpu.json("report", "--run", RESNET)["regions"]
    read = svg.reader("x")
    for cause in regions[0]["breakdown"]:
        drawn = [np.ptp(read(bar[:, 0])) for bar in svg.outlines(cause)]
        cycles = [region["breakdown"][cause] for region in regions if region["breakdown"][cause]]
        assert drawn == pytest.approx(cycles, abs=3)
    names = sorted(svg.find("region", "text"), key=lambda name: float(name.get("y")))
    assert [name.text for name in names] == [region["name"] for region in regions]


def test_curves_integrate_to_the_totals(gpnpu):
    svg, run = draw(gpnpu, "--run", RESNET), gpnpu.json("report", "--run", RESNET)
    metrics = run["metrics"]
    assert (svg.texts("x-title"), svg.texts("y-title")) == (
        ["Cycles", "Time (µs)"],
        ["W", "GB/s", "MB"],
    )
    microjoules = area_under(svg, svg.outlines("power")[0], 1)
    assert microjoules == pytest.approx(1000 * metrics["energy_mj"], rel=2e-3)
    kilobytes = area_under(svg, svg.outlines("read")[0], 2)
    assert kilobytes == pytest.approx(metrics["ext_rd_bytes"] / 1000, rel=2e-3)
    fullest = svg.reader("y", 3)(svg.outlines("ocm")[0][:, 1]).max()
    assert fullest == pytest.approx(max(r["ocm_bytes"] for r in run["regions"]) / MB, rel=2e-3)
    figures = svg.texts("headline")
    shown = dict(zip(figures[1::2], figures[::2], strict=True))
    assert float(shown["FPS"].replace(",", "")) == pytest.approx(metrics["fps"], rel=1e-3)
    assert float(shown["Latency (µs)"]) == pytest.approx(1000 * metrics["latency_ms"], rel=1e-3)


def test_each_core_shows_its_own_energy_and_bytes(gpnpu):
    svg = draw(gpnpu, "--run", CORES, "--kind", "per-core")
    regions = gpnpu.json("report", "--run", CORES)["regions"]
    assert svg.texts("core") == [f"Core {core}" for core in range(4)]
    tops, reads = svg.outlines("power")[::6], svg.outlines("read")
    for core in range(4):
        own = [region for region in regions if region["core"] == core]
        energy, read = (sum(region[key] for region in own) for key in ("energy_mj", "ext_rd_bytes"))
        assert area_under(svg, tops[core], 4 * core + 1) == pytest.approx(1e3 * energy, rel=0.01)
        assert area_under(svg, reads[core], 4 * core + 2) == pytest.approx(read / 1e3, rel=0.01)


def test_roofline_places_regions_and_roofs(gpnpu):
    svg = draw(gpnpu, "--run", RESNET, "--kind", "roofline")
    regions = gpnpu.json("report", "--run", RESNET)["regions"]
    regions = [r for r in regions if r["macs"] and r["ext_rd_bytes"]]
    assert not any(r["ext_wr_bytes"] for r in regions)
    regions.sort(key=lambda region: -region["cycles"])
    x, y, points = svg.reader("x", log=True), svg.reader("y", log=True), svg.circles("point")
    assert x(points[:, 0]) == pytest.approx([r["macs"] / r["ext_rd_bytes"] for r in regions], 1e-2)
    assert y(points[:, 1]) == pytest.approx(
        [r["macs"] / r["cycles"] * 1.7e-3 for r in regions], 1e-2
    )
    ridge, peak = svg.outlines("roof")[0][1], 32 * 32 * 16 * 1.7e9
    assert (x(ridge[0]), y(ridge[1])) == pytest.approx((peak / 128e9, peak / 1e12), 1e-2)


@pytest.mark.parametrize("bus", ["--ext-rd-bw 16 --ext-wr-bw 4", "--ext-bw 16"])
def test_roofline_counts_writes(gpnpu, bus):
    run = gpnpu.json("run", "zoo:mobilenetv2", "--timing-only", "--ocm-size", "256kB", *bus.split())
    regions = sorted((r for r in run["regions"] if r["macs"]), key=lambda r: -r["cycles"])
    assert any(r["ext_wr_bytes"] > r["ext_rd_bytes"] for r in regions)
    svg = draw(gpnpu, "--kind", "roofline")
    x, y = svg.reader("x", log=True), svg.reader("y", log=True)
    expected = [r["macs"] / (r["ext_rd_bytes"] + r["ext_wr_bytes"]) for r in regions]
    assert x(svg.circles("point")[:, 0]) == pytest.approx(expected, 1e-2)
    slopes = [1000 * y(line[0, 1]) / x(line[0, 0]) for line in svg.outlines("slope")]
    assert slopes == pytest.approx([4, 20] if "-wr-" in bus else [], 1e-2)


@pytest.mark.parametrize("run", [RESNET, CORES])
def test_roofline_shows_regions_without_macs(gpnpu, run):
    svg = draw(gpnpu, "--run", run, "--kind", "roofline")
    regions = gpnpu.json("report", "--run", run)["regions"]
    shares = defaultdict(float)
    for region in regions:
        if region["cycles"] and not any(r["macs"] for r in regions if r["name"] == region["name"]):
            shares[region["name"]] += region["cycles"] / sum(r["cycles"] for r in regions)
    whole = np.ptp(svg.outlines("all-cycles")[0][:, 0])
    drawn = [np.ptp(piece[:, 0]) / whole for piece in svg.outlines("no-macs")]
    assert drawn == pytest.approx(sorted(shares.values(), reverse=True), abs=1e-4)
    caption, costliest = svg.texts("no-macs")
    assert caption.startswith(f"{len(shares)} regions without MACs: {sum(shares.values()):.1%}")
    assert costliest.startswith(max(shares, key=shares.get))


def trace_lanes(path):
    events = json.loads(path.read_text())["traceEvents"]
    named = {
        kind: {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == kind}
        for kind in ("process_name", "thread_name")
    }
    lanes = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            core = named["process_name"][event["pid"], event["pid"]]
            lanes[core, named["thread_name"][event["pid"], event["tid"]]].append(event)
    return lanes


@pytest.mark.parametrize(("run", "cores"), [(MANY, 1), (CORES, 4)])
def test_perfetto_has_a_lane_for_each_unit(gpnpu, run, cores):
    assert gpnpu("report", "--run", run, "--perfetto", "trace.json").stdout == ""
    lanes, report = trace_lanes(gpnpu.folder / "trace.json"), gpnpu.json("report", "--run", run)
    units = {"Region", "MAC", "ALU", "Flow", "DMA load", "DMA store"}
    assert set(lanes) == {(f"Core {core}", unit) for core in range(cores) for unit in units}
    for events in lanes.values():
        edges = np.rint(1000 * np.array([(e["ts"], e["ts"] + e["dur"]) for e in events])).ravel()
        assert (np.diff(edges) >= 0).all()
        assert edges[-1] <= report["metrics"]["latency_ms"] * 1e6 + 0.5
    for core in range(cores):
        cycles = defaultdict(int)
        for event in lanes[f"Core {core}", "Region"]:
            cycles[event["name"]] += event["args"]["cycles"]
        own = [r for r in report["regions"] if r["core"] == core and r["cycles"]]
        assert cycles == {region["name"]: region["cycles"] for region in own}


def test_timeline_fills_each_lane_by_its_busy_time(gpnpu):
    svg = draw(gpnpu, "--run", RESNET, "--kind", "timeline")
    gpnpu("report", "--run", RESNET, "--perfetto", "trace.json")
    lanes = trace_lanes(gpnpu.folder / "trace.json")
    cycles = gpnpu.json("report", "--run", RESNET)["metrics"]["cycles"]
    drawn = zip(svg.texts("unit")[1:], svg.outlines("lane")[1:], svg.outlines("busy"), strict=True)
    for label, lane, busy in drawn:
        unit, percent = label.rsplit(" ", 1)
        share = sum(event["args"]["busy_cycles"] for event in lanes["Core 0", unit]) / cycles
        filled = (
            np.trapezoid(lane[:, 1].max() - busy[:, 1], busy[:, 0]) / np.ptp(lane, axis=0).prod()
        )
        assert filled == pytest.approx(share, abs=2e-3)
        assert percent == f"{share:.0%}"


def test_a_shell_loop_becomes_lines_of_what_varies(gpnpu, store):
    svg = draw(gpnpu, "--tag", "loop")
    assert svg.texts("x-title") + svg.texts("y-title") == ["OCM size (MB)", "Throughput (FPS)"]
    assert svg.texts("legend") == ["Read bandwidth:", "16 GB/s", "64 GB/s"]
    for line, rate in zip(svg.outlines("line"), (16, 64), strict=True):
        fps = query(store, f"SELECT fps FROM runs WHERE tag = 'loop' AND ext_rd_bw_gbps = {rate}")
        assert svg.reader("x", log=True)(line[:, 0]) == pytest.approx([1, 2, 4, 8], 1e-3)
        assert svg.reader("y")(line[:, 1]) == pytest.approx(fps.ravel(), 1e-3)


def test_columns_and_title_can_be_chosen(gpnpu):
    options = ("--x", "ext-rd-bw", "--y", "latency_ms", "--series", "ocm_bytes")
    svg = draw(gpnpu, "--tag", "loop", *options, "--title", "A <b>&</b>")
    assert svg.texts("title") == ["A <b>&</b>"]
    assert svg.texts("x-title") + svg.texts("y-title") == ["Read bandwidth (GB/s)", "Latency (ms)"]
    assert svg.texts("legend")[1:] == ["1 MB", "2 MB", "4 MB", "8 MB"]


@pytest.mark.parametrize(("side", "colour"), [("--y", "--series"), ("--series", "--y")])
def test_heat_map_shows_the_median_and_says_so(gpnpu, store, side, colour):
    options = (side, "ext_rd_bw_gbps", colour, "power_mw", "--size", "1400x500")
    svg = draw(gpnpu, "--tag", "thousand", "--kind", "heatmap", *options)
    power = query(store, "SELECT power_mw FROM runs WHERE tag = 'thousand'").reshape(100, 10)
    assert [float(text) for text in svg.texts("cell")] == pytest.approx(
        np.median(power, 1), abs=0.5
    )
    assert svg.texts("note")[0].endswith("1000 runs; median over write bandwidth")
    fills = [cell.get("fill") for cell in svg.find("cell", "polygon")]
    assert (fills[0], fills[-1]) == ("#440154", "#fde725")


def test_heat_map_gives_each_model_a_panel(gpnpu):
    add_summaries(
        gpnpu.folder / "gpnpu.db",
        (
            {
                "tag": "two",
                "model": model,
                "ocm_bytes": size * MB,
                "clock_freq_ghz": clock,
                "fps": fps,
            }
            for model, fps in (("a", 5), ("b", 7))
            for size in (1, 2)
            for clock in (1, 2)
        ),
    )
    svg = draw(gpnpu, "--tag", "two", "--kind", "heatmap")
    assert (svg.texts("heading"), svg.texts("cell")) == (["a", "b"], ["5"] * 4 + ["7"] * 4)


@pytest.mark.parametrize("cost", ["area_mm2", "power_mw"])
def test_pareto_front_is_what_no_run_beats(gpnpu, store, cost):
    svg = draw(gpnpu, "--tag", "thousand", "--kind", "pareto", "--x", cost)
    runs = query(store, f"SELECT DISTINCT {cost}, -fps FROM runs WHERE tag = 'thousand' ORDER BY 1")
    front = np.array([run for run in runs if (runs <= run).all(axis=1).sum() == 1])
    points = svg.circles("front")
    assert len(svg.circles("point")) == 1000
    assert svg.reader("x")(points[:, 0]) == pytest.approx(front[:, 0], 2e-3)
    assert svg.reader("y")(points[:, 1]) == pytest.approx(-front[:, 1], 2e-3)


def test_pareto_labels_are_whole_and_give_what_differs(gpnpu):
    steps = [(0, 0, 1, 1, 1), (0, 1, 1, 1, 1), (0, 1, 2, 1, 1), (0, 1, 2, 2, 1), (0, 1, 2, 2, 2)]
    steps.append((1, 1, 2, 2, 2))
    points = [
        {
            "array_size": 4 << step,
            "ocm_bytes": MB << step,
            "lrm_bytes": 1024 << lrm,
            "ext_rd_bw_gbps": 12.8 * rate,
            "ext_latency_ns": 123.25 * latency,
            "clock_freq_ghz": 1.125 * clock,
            "temperature_c": heat,
            "fps": 100.0 * size,
            "power_mw": 100.0 * size + heat,
        }
        for size, (step, lrm, rate, latency, clock) in enumerate(steps)
        for heat in (25, 85)
    ]
    add_summaries(gpnpu.folder / "gpnpu.db", ({"tag": "wide", **point} for point in points))
    svg = draw(gpnpu, "--tag", "wide", "--kind", "pareto")
    labels = " ".join(svg.texts("label"))
    assert "4 PEs, 2 kB, 12.8 GB/s, 123.25 ns, 1.125 GHz" in labels
    assert "8 PEs, 2 kB, 25.6 GB/s, 246.5 ns, 2.25 GHz" in labels
    assert "…" not in labels
    assert "°C" not in labels
    assert "all with temperature 25 °C" in " ".join(svg.texts("note"))


@pytest.mark.parametrize("kind", ["sweep", "heatmap", "pareto"])
def test_points_beyond_the_voltage_curve_are_crossed(gpnpu, net, kind):
    grid = ["--process-node", "28nm", "--array-size", "4,16", "--clock-freq-ghz", "0.5,1,4"]
    points = gpnpu.json("sweep", net, *grid, "--tag", "fast", "-j", 1)
    svg = draw(gpnpu, "--tag", "fast", "--kind", kind, *["--x", "array_size"] * (kind == "pareto"))
    assert len(svg.outlines("beyond")) == 2
    assert "Beyond the voltage curve" in svg.texts("legend")
    if kind == "pareto":
        fps = [point["metrics"]["fps"] for point in points]
        read = svg.reader("y", log=max(fps) > 30 * min(fps))
        assert read(svg.circles("front")[:, 1]) == pytest.approx(fps[1::3], 2e-3)
        assert [read(cross[2, 1]) for cross in svg.outlines("beyond")] == pytest.approx(
            fps[2::3], 2e-3
        )
        assert "beyond the voltage curve" in " ".join(
            draw(gpnpu, "--kind", "combined").texts("note")
        )


def test_one_bus_is_captioned_as_shared(gpnpu, net):
    table = gpnpu("sweep", net, "--dram", "lpddr5-6400", "--dram-channels", "2,1", "-j", 1).stdout
    assert "Shared BW" in table
    assert draw(gpnpu).texts("x-title") == ["DRAM channels"]
    svg = draw(gpnpu, "--kind", "combined")
    note = " ".join(svg.texts("note"))
    assert "1 channel of lpddr5-6400, 12.8 GB/s shared by reads and writes" in note
    assert "Limit of their sum" in svg.texts("legend")
    assert "12.8 GB/s shared" in draw(gpnpu, "--kind", "roofline").texts("legend")[0]
    gpnpu("sweep", net, "--ext-bw", "4,8", "-j", 1)
    assert draw(gpnpu).texts("x-title") == ["Shared bandwidth (GB/s)"]
    assert gpnpu.json("diff")["settings"]["ext_rd_bw"] == {"a": "4GBps shared", "b": "8GBps shared"}
    assert "8GBps shared" in gpnpu("report", "--list").stdout


LAYOUTS = [
    *(
        f"--run {run} --kind {kind}"
        for run in (THREE, MANY, CORES)
        for kind in ("combined", "roofline", "timeline")
    ),
    f"--run {CORES} --kind per-core",
    *(f"--tag thousand --kind {kind}" for kind in ("sweep", "heatmap", "pareto")),
    "--tag thousand --series id --y cycles",
    "--tag thousand --kind heatmap --x fps --y id --series power_mw",
    "--tag models",
    "--tag models --x model",
    "--tag models --kind heatmap",
    "--tag models --kind pareto --x ocm_bytes",
    f"--run {THREE} --kind sweep",
    f"--run {THREE} --kind pareto",
]


@pytest.mark.parametrize("options", LAYOUTS)
def test_no_text_is_clipped_or_overlaps(gpnpu, options):
    for size in ([], ["--size", "320x240"], ["--size", "3000x700"], ["--size", "500x1500"]):
        gpnpu("plot", "-o", "figure.pdf", *options.split(), *size)
        assert_legible(gpnpu.folder / "figure.pdf")


def test_names_stay_text(gpnpu):
    names = ["<script>&amp;]]>", "卷积层", "свёртка", "a\x1b\n\uffff%n", "x" * 5000 + "end"]
    gpnpu("run", save_chain(gpnpu.folder / "m.onnx", names), "--plot", "figure.svg")
    svg = Svg(gpnpu.folder / "figure.svg")
    shown = set(svg.texts("region"))
    assert shown > {*names[:3], "a\\x1b\\x0a\ufffd%n"}
    assert any(re.fullmatch("x+…x+end", name) for name in shown)
    assert not [element for element in svg.root.iter() if element.tag.endswith("script")]
    gpnpu("plot", "-o", "figure.pdf")
    assert set(pdf_words(gpnpu.folder / "figure.pdf")[1]) > set(names[:3])


def test_formats_have_the_size_asked_for(gpnpu):
    for name in ("figure.PNG", "figure.pdf"):
        gpnpu("plot", "-o", name, "--run", RESNET, "--size", "800x600")
    png = (gpnpu.folder / "figure.PNG").read_bytes()
    assert (png[1:4], struct.unpack(">II", png[16:24])) == (b"PNG", (800, 600))
    assert list(pdf_words(gpnpu.folder / "figure.pdf")[0]) == [600, 450]
    root = draw(gpnpu, "--run", RESNET, "--size", "800x600").root
    assert (root.get("width"), root.get("height")) == ("800", "600")


def test_a_run_draws_and_exports_without_a_store(command, tmp_path, store):
    gpnpu = Gpnpu(command, tmp_path)
    options = ("--timing-only", "--no-db", "--plot", "a.svg", "--perfetto", "a.json")
    assert gpnpu.json("run", "zoo:resnet18", *options)["id"] is None
    assert not (tmp_path / "gpnpu.db").exists()
    gpnpu("plot", "--db", store, "--run", RESNET, "-o", "b.svg")
    gpnpu("report", "--db", store, "--run", RESNET, "--perfetto", "b.json")
    for kind in ("svg", "json"):
        assert (tmp_path / f"a.{kind}").read_text() == (tmp_path / f"b.{kind}").read_text()


def test_drawing_libraries_load_only_when_needed(gpnpu):
    def loaded(*args):
        log = gpnpu(*args, env={"LD_DEBUG": "files"}).stderr
        return set(re.findall(r"file=lib(cairo|SDL2|cjson)\b", log))

    run = ("run", "zoo:resnet18", "--timing-only")
    assert loaded(*run, "--perfetto", "trace.json") == {"cjson"}
    assert loaded(*run, "--plot", "a.png") == loaded("plot", "-o", "a.png") == {"cjson", "cairo"}


def test_a_missing_or_broken_module_is_named(gpnpu, tmp_path):
    env = {"GPNPU_MODULE_DIR": str(tmp_path)}
    done = gpnpu("run", "zoo:resnet18", "--plot", "a.png", status=2, env=env)
    assert "gpnpu-cairo.so" in done.stderr
    assert "libcairo2-dev" in done.stderr
    assert not done.stdout
    (tmp_path / "gpnpu-cairo.so").write_text("no library")
    assert "cannot load" in gpnpu("plot", "-o", "a.png", "--run", 1, status=2, env=env).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("plot", "-o FILE"),
        ("plot -o old.jpg", ".png, .svg or .pdf"),
        ("plot -o nowhere/a.png", "nowhere/a.png"),
        ("plot -o old.png --kind pie", "--kind: found 'pie'; expected one of combined"),
        ("plot -o old.png --size 800", "WxH"),
        ("plot -o old.png --size 99999x600", "from 100 to 10000"),
        ("plot -o old.png --y fsp", "did you mean 'fps'"),
        ("plot -o old.png --y model", "holds text"),
        ("plot -o old.png --y duty_cycle", "none of these runs"),
        ("plot -o old.png --kind roofline --x fps", "takes no x"),
        ("plot -o old.png --kind timeline --tag loop", "draws one run, and there are 8"),
        ("plot -o old.png --kind heatmap --run 1", "two parameters"),
        ("plot -o old.png --tag absent", "no run"),
        ("plot -o old.png --db old.png", "old.png"),
        ("run zoo:resnet18 --title T", "--title is for --plot"),
        ("run zoo:resnet18 --plot a.gif", ".png, .svg or .pdf"),
        ("run zoo:resnet18 --perfetto ./gpnpu.db", "replace a store"),
        ("report --perfetto a.json --tag loop", "8 runs"),
        ("report --perfetto a.json --csv", "cannot be used together"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(gpnpu, store, words, message):
    (gpnpu.folder / "old.png").write_text("an earlier figure")
    assert message in gpnpu(*words.split(), status=2).stderr
    assert (gpnpu.folder / "old.png").read_text() == "an earlier figure"
    assert (gpnpu.folder / "gpnpu.db").read_bytes() == store.read_bytes()
    assert {path.name for path in gpnpu.folder.iterdir()} == {"old.png", "gpnpu.db"}


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE run_data SET num_cores = 3",
        "UPDATE run_data SET clock_freq_ghz = NULL",
        "UPDATE region_data SET region = 1e9",
    ],
)
def test_a_damaged_run_is_refused(gpnpu, damage):
    with closing(sqlite3.connect(gpnpu.folder / "gpnpu.db")) as db, db:
        db.execute(damage)
    for words in (("plot", "-o", "a.png"), ("report", "--perfetto", "a.json")):
        assert "damaged" in gpnpu(*words, "--run", RESNET, status=2).stderr


def test_a_full_disk_keeps_the_report(gpnpu):
    (gpnpu.folder / "full.png").symlink_to("/dev/full")
    done = gpnpu("run", "zoo:resnet18", "--timing-only", "--json", "--plot", "full.png", status=4)
    assert json.loads(done.stdout)["id"]
    assert "full.png" in done.stderr


def test_without_fonts_it_names_a_package(gpnpu, tmp_path):
    (tmp_path / "fonts.conf").write_text(
        f"<fontconfig><dir>{tmp_path}</dir><cachedir>{tmp_path}/cache</cachedir></fontconfig>"
    )
    env = {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}
    assert "fonts-dejavu-core" in gpnpu("plot", "-o", "a.png", "--run", 1, status=4, env=env).stderr


def test_a_bare_plot_draws_what_was_done_last(gpnpu, net):
    def points():
        svg = draw(gpnpu)
        return len(svg.find("point", "circle", "polygon")), bool(svg.texts("headline"))

    gpnpu("sweep", net, "--ocm-size", "1,2,4")
    assert points() == (3, False)
    assert draw(gpnpu, "--kind", "combined").texts("headline")
    gpnpu("run", net)
    assert points() == (0, True)
    gpnpu("sweep", net, "--ocm-size", "1,2")  # all are reused
    assert points() == (2, False)
    gpnpu("sweep", net, "--ocm-size", "2")
    assert "2 MB OCM" in draw(gpnpu).texts("note")[0].replace(".00", "")


def test_no_interval_moves_more_than_the_bandwidth(gpnpu):
    report = gpnpu.json("run", "zoo:resnet18", "--timing-only")
    events = json.loads(gpnpu("report", "--perfetto", "-").stdout)["traceEvents"]
    rates = [e["args"]["read GB/s"] for e in events if e["ph"] == "C" and "read GB/s" in e["args"]]
    assert report["metrics"]["ext_rd_gbps"] < max(rates) < 1.03 * 128
