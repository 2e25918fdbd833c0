"""Yosys on the RTL, and that the recorded areas and the power model's coefficients follow from it.

Synthesizing every unit takes minutes, so only small ones are done again here. Verilator's lint
looks for latches in all of them.
"""

import csv
import re
import shutil
import subprocess

import numpy as np
import pytest

from support import ROOT
from synthesis import cells, stimulus, units, yosys

needs_yosys = pytest.mark.skipif(
    not (shutil.which("yosys") and cells.LIBERTY.exists()),
    reason="needs yosys and qflow-tech-osu018",
)


def coefficients():
    rows = re.findall(
        r"^NPU_\w+\((\w+), ([\d.e]+),", (ROOT / "power/coefficients.def").read_text(), re.M
    )
    return {key: float(value) for key, value in rows}


@needs_yosys
def test_a_latch_stops_the_synthesis(tmp_path, capfd):
    (tmp_path / "latch.v").write_text(
        "module m(input e, d, output reg q); always @* if (e) q = d; endmodule"
    )
    script = f"read_verilog latch.v; {yosys.ELABORATE}"
    assert subprocess.run(["yosys", "-q", "-p", script], cwd=tmp_path, check=False).returncode
    assert "$dlatch" in capfd.readouterr().err


def numbers(values, port, bits, runs):
    return [
        sum((values[f"{port}[{bit}]"] >> run & 1) << bit for bit in range(bits))
        for run in range(runs)
    ]


@needs_yosys
def test_the_gates_of_the_integer_mac_give_its_sums():
    """This checks the mapping to cells, and the simulation that measures their energy."""
    gates = units.netlist("mac_int8")
    stimuli = stimulus.make_stimuli(gates.inputs, 4, 8)
    last = list(gates.simulate(stimuli))[-1]

    def elements(cycle, port, bits):
        words = numbers(stimuli[cycle], port, 16 * bits, 8)
        return np.array([[word >> bits * i & (1 << bits) - 1 for i in range(16)] for word in words])

    weights = (elements(0, "weights10", 10) ^ 512) - 512
    dots = (elements(1, "activations8", 8) * weights).sum(axis=1)
    assert dots.any()
    assert numbers(last, "result", 32, 8) == list((dots + numbers(last, "sums", 32, 8)) % 2**32)


@needs_yosys
def test_the_recorded_areas_and_the_coefficients_are_what_yosys_gives():
    for unit in ("integer_mac", "flow_port", "ocm_port"):
        assert units.share_um2(unit) == pytest.approx(units.UNITS[unit].um2, rel=0.03), unit
    for key in ("mac_int8_pj", "mac_int16_pj", "lane_multiply_pj"):
        assert units.OTHER_COEFFICIENTS[key]() == pytest.approx(coefficients()[key], rel=0.05), key


def test_the_area_coefficients_are_the_sums_of_the_recorded_areas():
    for key, value in units.area_coefficients(lambda unit: units.UNITS[unit].um2).items():
        assert coefficients()[key] == pytest.approx(value, rel=0.005), key


def test_srams_are_priced_as_cacti_has_them(shared):
    """At 22 nm, whose `sram_energy_ratio` is 1.79, and over both of its kinds of cell."""
    with open(shared / "reference/sram.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["node_nm"] == "22"]
    kb, read, write, mm2 = (
        np.array([float(row[key]) for row in rows]) / unit
        for key, unit in (("bytes", 1024), ("read_pj", 0.128), ("write_pj", 0.128), ("area_mm2", 1))
    )
    ours = coefficients()
    fitted = ours["sram_base_fj_per_bit"] + ours["sram_fj_per_bit_root_kb"] * np.sqrt(kb)
    np.testing.assert_allclose(1.79 * fitted, (read + write) / 2, rtol=0.17)
    assert 1.79 * ours["lrm_4kb_fj_per_bit"] == pytest.approx(read[kb == 4].mean(), rel=0.01)
    density = mm2 / (kb + ours["sram_periphery_kb"])
    np.testing.assert_allclose(density, density.mean(), rtol=0.25)
