"""Recording traces, and timing them on other hardware."""

import json
import os
import random
import resource

import pytest

from small_models import save_convnet
from support import ROOT

TRACES = ROOT / "traces"
HARDWARE = [
    "",
    "--ext-rd-bw 12.8 --ext-wr-bw 3 --ext-latency 250ns",
    "--clock-freq-ghz 1 --process-node 16nm --set branch_penalty=1 --set ocm_latency=20",
    "--dram lpddr4-3200 --dram-channels 2",
]


@pytest.fixture
def trace(gpnpu, tmp_path):
    gpnpu("run", save_convnet(tmp_path / "net.onnx"), "--no-db", "--trace", "net.trace")
    return tmp_path / "net.trace"


@pytest.mark.parametrize(
    "made", ["", "--product QC-P --num-cores 2 --ocm-size 1 --disable-prefetch", "--steady-state"]
)
def test_a_replay_is_the_run_of_the_same_elf(gpnpu, made):
    gpnpu("compile", "zoo:resnet18", "-o", "net.elf", *made.split())
    gpnpu("run", "net.elf", "--timing-only", "--trace", "recorded")
    for hardware in HARDWARE:
        run = gpnpu.json("run", "net.elf", "--timing-only", *hardware.split())
        for file in ("recorded", "net.elf"):
            replay = gpnpu.json("replay", file, *hardware.split())
            for key in ("name", "hw", "options", "compile", "metrics", "regions", "inputs"):
                assert replay[key] == run[key]


def test_a_trace_is_the_same_with_or_without_data_and_keeps_its_hardware(gpnpu, trace, tmp_path):
    gpnpu("run", "net.onnx", "--timing-only", "--trace", "timed.trace")
    assert (tmp_path / "timed.trace").read_bytes() == trace.read_bytes()
    gpnpu("compile", "net.onnx", "-o", "net.elf")
    run = gpnpu.json("run", "net.elf", "--ext-rd-bw", 5, "--trace", "slow.trace")
    assert gpnpu.json("replay", "slow.trace")["metrics"] == run["metrics"]


def test_only_a_trace_of_the_first_version_says_what_it_lacks(gpnpu, trace):
    assert "record it again" in gpnpu("replay", TRACES / "resnet18.trace").stderr
    assert "record it again" not in gpnpu("replay", trace).stderr


def test_a_replay_is_stored_and_drawn(gpnpu, trace, tmp_path):
    fresh = gpnpu("replay", trace, "--tag", "again", "--plot", "replay.svg").stdout
    assert gpnpu("report").stdout == fresh
    assert "head" in (tmp_path / "replay.svg").read_text()


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ("--product=QC-N", "array_size is 8"),
        ("--macs-per-pe=8", "macs_per_pe is 8"),
        ("--lrm-size=8", "lrm_size is 8kB"),
        ("--ocm-size=32", "ocm_size is 32MB"),
        ("--num-cores=2", "num_cores is 2"),
        ("--disable-prefetch", "--disable-prefetch"),
        ("--steady-state", "--steady-state"),
    ],
)
def test_what_needs_a_recompile_is_named(gpnpu, trace, option, named):
    message = gpnpu("replay", trace, option, status=2).stderr
    assert all(words in message for words in ("net.trace", named, "recompile"))


def test_a_program_that_reads_the_clock_is_never_timed_from_other_events(gpnpu, tmp_path):
    (tmp_path / "clock.c").write_text(
        'int main(void) { unsigned c; __asm__ volatile("rdcycle %0" : "=r"(c));'
        " for (volatile unsigned i = 0; i < c % 50; i++) {} return 0; }"
    )
    gpnpu("cc", "clock.c", "-o", "clock.elf")
    run = gpnpu.json("run", "clock.elf", "--trace", "clock.trace")
    assert gpnpu.json("replay", "clock.trace")["metrics"] == run["metrics"]
    assert "cycle counter" in gpnpu("replay", "clock.trace", "--ext-latency=9", status=2).stderr
    points = gpnpu.json("sweep", "clock.elf", "--set=pipeline_stages=3,20", "-j1")
    other = gpnpu.json("run", "clock.elf", "--set=pipeline_stages=20")
    assert points[1]["metrics"] == other["metrics"]


def test_a_damaged_trace_is_refused_and_left_alone(gpnpu, trace, tmp_path):
    whole, chance = trace.read_bytes(), random.Random(0)
    places = [0, 8, len(whole) - 1, *chance.sample(range(len(whole)), 12)]
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in places]
    for damaged in [*flipped, *(whole[:at] for at in places), whole + b"\0"]:
        trace.write_bytes(damaged)
        done = gpnpu("replay", trace, status=2)
        assert "net.trace" in done.stderr
        assert (done.stdout, trace.read_bytes()) == ("", damaged)
    assert not (tmp_path / "gpnpu.db").exists()


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("run net.trace", "gpnpu replay"),
        ("compile net.trace -o net.elf", "holds no code"),
        ("replay net.onnx", "--timing-only"),
        ("run net.onnx --trace net.onnx", "would replace"),
        ("run net.onnx --trace gpnpu.db", "would replace"),
        ("run net.onnx --trace -", "name a file"),
        ("run net.onnx --trace absent/x.trace", "absent/x.trace"),
    ],
)
@pytest.mark.usefixtures("trace")
def test_mistakes(gpnpu, words, advice):
    assert advice in gpnpu(*words.split(), status=2).stderr


def test_a_full_disk_loses_the_trace_but_not_the_results(gpnpu, tmp_path):
    run = ["run", "zoo:resnet18", "--timing-only", "--no-db", "--json", "--trace", "x.trace"]
    done = gpnpu(*run, status=4, limit=(resource.RLIMIT_FSIZE, 1000))
    assert not list(tmp_path.iterdir())
    assert "x.trace" in done.stderr
    assert json.loads(done.stdout)["metrics"]["cycles"] > 0


def test_the_recorded_traces_keep_their_figures(gpnpu):
    found = {}
    for path in sorted(TRACES.glob("*.trace")):
        for hardware in HARDWARE:
            metrics = gpnpu.json("replay", path, "--no-db", *hardware.split())["metrics"]
            figures = {key: metrics[key] for key in ("cycles", "ext_rd_bytes", "ext_wr_bytes")}
            figures["energy_mj"] = float(f"{metrics['energy_mj']:.6g}")
            found[f"{path.name} {hardware}".strip()] = figures
    if os.environ.get("GPNPU_UPDATE_EXPECTED"):
        (TRACES / "expected.json").write_text(json.dumps(found, indent=2) + "\n")
    assert found == json.loads((TRACES / "expected.json").read_text()), "see traces/README.md"
