"""No hardware parameter buys speed for nothing, and designs at both ends of the ranges work."""

import fnmatch
import json
import re

import numpy as np
import pytest

from support import ROOT

SMALL = {"array_size": 8, "ocm_size": "64kB", "num_cores": 2, "power_gating": True}
MEMORIES = {
    "two channels": {"ext_rd_bw": 8, "ext_wr_bw": 8, "ext_requests_in_flight": 8},
    "one bus": {"ext_bw": 8},
    "DRAM": {"dram": {"preset": "lpddr5-6400", "trcd": 16}, "dram_channels": 2},
}
# In place of a half and a double.
OTHER_VALUES = {"process_node": ["5nm"], "voltage": ["0.8V"], "ext_efficiency": [0.5]}
OTHER_VALUES |= {"power_gating": ["off"], "dram_stacked": ["on"], "ext_bw": [4]}
# These set a price, and no time.
PRICES = {"dram_pj_per_bit", "dram_activate_pj"}


def listed_as_free():
    section = (ROOT / "docs/power.md").read_text().partition("### Speed that is free")[2]
    cells = re.findall(r"^\| (`.+?) \| \w.+ \|$", section.partition("\n## ")[0], re.MULTILINE)
    return re.findall(r"`(.+?)`", " ".join(cells))


def other_values(key, value):
    if key in OTHER_VALUES:
        return OTHER_VALUES[key]
    number, unit = re.fullmatch(r"([\d.]+)(.*)", str(value)).groups()
    number = float(number)
    half = number // 2 if not unit and number >= 2 else number / 2
    return [f"{other:g}{unit}" for other in ((half, number * 2) if number else (2,))]


def test_each_parameter_that_buys_speed_costs_area_or_power_or_is_listed(gpnpu, tmp_path):
    def measure(*options):
        """Its latency and its costs, of which power is taken when nearly idle; or None."""
        run = ["run", "base.elf", "--timing-only", "--no-db", "--json", "--target-fps", 1e-6]
        done = gpnpu(*run, "--hw", "base.json", *options, status=None)
        assert done.returncode in (0, 2)
        if done.returncode:
            return None
        report = json.loads(done.stdout)
        costs = np.array([report["metrics"]["system_area_mm2"], report["target"]["power_mw"]])
        return report["metrics"]["latency_ms"], costs

    walked, timed, priced, free = set(), set(), set(), set()
    for memory in MEMORIES.values():
        (tmp_path / "base.json").write_text(json.dumps(SMALL | memory))
        # An ELF keeps its plan, whose choice would otherwise hide a small gain.
        gpnpu("compile", "zoo:tiny-kws", "--hw", "base.json", "-o", "base.elf")
        hardware = gpnpu.json("hw", "--hw", "base.json")
        if isinstance(hardware["dram"], dict):
            hardware |= {f"dram_{key}": value for key, value in hardware["dram"].items()}
        keys = hardware.keys() - walked - {"product", "dram", "dram_summary"}
        keys -= {"ext_bw"} if hardware.get("ext_bw") == "none" else set()
        base = measure()
        for key in keys:
            others = [measure(f"--set={key}={v}") for v in other_values(key, hardware[key])]
            for other in filter(None, others):
                faster, slower = sorted([base, other], key=lambda figures: figures[0])
                priced |= set() if np.allclose(base[1], other[1], 1e-6, 0) else {key}
                if faster[0] < slower[0]:
                    timed.add(key)
                    free |= set() if (faster[1] > slower[1] * (1 + 1e-6)).any() else {key}
        walked |= keys

    listed = {key for pattern in listed_as_free() for key in fnmatch.filter(walked, pattern)}
    assert len(walked) >= 64
    assert len(timed - listed) >= 15
    # So one whose speed this model does not show cannot slip through either.
    assert walked - priced - PRICES == listed
    # More of these can be slower on so small a model: a cost for no speed, and not the reverse.
    assert free - listed <= {
        "num_cores",
        "array_size",
        "ocm_size",
        "lrm_size",
        "icache_prefetch_lines",
    }


def test_a_clock_near_the_end_of_its_curve_costs_area(gpnpu):
    sweep = gpnpu.json("sweep", "zoo:tiny-kws", "--no-db", "--clock-freq-ghz", "1,2,2.2,2.4")
    logic = np.array([run["area_breakdown_mm2"]["mac"] for run in sweep])
    np.testing.assert_allclose(logic / logic[0], [1, 1, 1 + 0.25 / 4, 1.25])


def test_gating_makes_an_always_on_design_draw_under_a_milliwatt(gpnpu):
    chip = "--array-size 4 --ocm-size 128kB --process-node 12 --clock-freq-ghz 0.5 --ext-bw 1"
    sweep = ["sweep", "zoo:tiny-kws", "--no-db", *chip.split(), "--target-fps", 1]
    awake, gated = gpnpu.json(*sweep, "--set", "power_gating=off,on")
    assert gated["target"]["power_mw"] < min(1, awake["target"]["power_mw"] / 20)
    assert gated["metrics"]["cycles"] == awake["metrics"]["cycles"]


def test_a_gated_generations_steps_sum_to_its_energy(gpnpu):
    generate = ["generate", ROOT / "examples/llama-135m", "--prompt-tokens=4", "--new-tokens=2"]
    run = gpnpu.json(*generate, "--timing-only", "--ocm-size=256MB", "--set=power_gating=on")
    steps_mj = sum(step["energy_mj"] for step in run["steps"])
    assert steps_mj == pytest.approx(run["metrics"]["energy_mj"])


@pytest.mark.parametrize(
    "hardware",
    [
        "--array-size 4 --macs-per-pe 4 --ocm-size 32kB --lrm-size 1kB --dram lpddr4-3200-x16",
        "--array-size 8 --macs-per-pe 64 --ocm-size 32kB --dram lpddr5x-8533 --process-node 22",
        "--array-size 4 --num-cores 16 --dram hbm2e --process-node 6",
        "--macs-per-pe 64 --num-cores 13 --dram hbm3 --dram-channels 64 --process-node 2",
    ],
)
@pytest.mark.parametrize(
    "model", ["tiny-vww", "vit-b16:layers=1:hidden=48:heads=2:mlp=96:image=64"]
)
def test_the_ends_of_the_ranges_compute_what_the_interpreter_does(gpnpu, model, hardware):
    gpnpu("validate", f"zoo:{model}", *hardware.split())
