"""The core's units, and the coefficients of power/ that follow from their areas and energies."""

import functools
import statistics
from collections.abc import Callable
from typing import NamedTuple

from . import yosys
from .cells import read_library
from .netlist import Netlist
from .stimulus import make_stimuli

# What is synthesized: rtl/hw.sv's defaults.
SIDE, MACS, PIECE_BYTES = 4, 16, 16
PES, ROW_BITS, REGISTER_BITS = SIDE * SIDE, 128 * SIDE, 4096
LARGE_SIDE = 32
CYCLES, WARM_UP, RUNS = 40, 32, 256


class Unit(NamedTuple):
    part: str
    copies: float  # for each PE, or in `control` for the core
    um2: int  # of those copies, as scripts/synthesize.py last printed it
    holds: str


UNITS = {
    "integer_mac": Unit("mac", 1, 17_814, "16 multipliers for bytes, 8 for 16 bits, and adders"),
    "float_mac": Unit("mac", 1, 35_940, "The chain of 8 fused multiply-adds"),
    "stream_buffer": Unit("mac", 1, 8_645, "4 entries, and the widening of narrow types"),
    "lane_unit": Unit("alu", 1, 17_341, "Integer, multiply and float pipelines, and the link"),
    "requantizer": Unit("alu", 1, 10_886, "A float add and multiply, and the conversions"),
    "pe": Unit("alu", 1, 365, "What joins a PE's units"),
    "lane_registers": Unit("registers", 1, 20_614, "64 words, with 4 read and 5 write ports"),
    "accumulators": Unit("registers", 1, 12_879, "64 words, with 3 read and 2 write ports"),
    "ocm_port": Unit("links", 1, 4_030, "The crossbar from the banks"),
    "drain_crossbar": Unit("links", 1 / PES, 2_121, "The crossbar to the banks"),
    "flow_port": Unit("links", 1, 1_325, "2 pieces"),
    "group_broadcast": Unit("links", 1 / PES, 1_562, "The butterfly that shares a step's operand"),
    "address_generator": Unit("addresses", 2, 16_629, "One for flows and one for streams"),
    "bank_arbiter": Unit("addresses", 2 / PES, 967, "Likewise"),
    "front_end": Unit("control", 1, 5_180, "Fetching and decoding"),
    "control_core": Unit("control", 1, 53_422, "Issue, registers and scalar pipelines"),
    "descriptor_unit": Unit("control", 1, 119_880, "Its queue, buffer and parsers"),
    "flow_engine": Unit("control", 1, 24_958, "A locator and a walker"),
    "stream_engine": Unit("control", 1, 94_508, "A locator, 3 walkers and their patterns"),
    "step_sequencer": Unit("control", 1, 6_486, "With the accumulators' scoreboard"),
    "lane_sequencer": Unit("control", 1, 2_297, "With the registers' scoreboard"),
    "dma_load": Unit("control", 1, 27_298, "2 walkers and 5 rows"),
    "dma_store": Unit("control", 1, 45_951, "A walker and 17 rows"),
    "ocm": Unit("control", 1, 26_439, "The stages to and from the banks"),
    "gpnpu_core": Unit("control", 1, 731, "What joins the rest"),
}

# Published: square micrometres at 45 nm (Horowitz), and picojoules at 7 nm (Jouppi).
ANCHORS = {"int8_multiply": (282, 0.07), "int32_add": (137, 0.03), "int32_multiply": (3495, 1.48)}


@functools.cache
def netlist(module: str, side: int = SIDE) -> Netlist:
    """A unit without the other units in it, or a whole probe."""
    others = UNITS if module in UNITS else ()
    return Netlist(yosys.run(module, yosys.MAP_TO_CELLS, others, side), read_library())


@functools.cache
def _library_pj(probe: str) -> float:
    gates = netlist(probe)
    return gates.cycle_pj(make_stimuli(gates.inputs, CYCLES, RUNS), RUNS, WARM_UP)


def _area_scale() -> float:
    ratios = (um2 / netlist(name).area for name, (um2, _) in ANCHORS.items())
    return statistics.geometric_mean(ratios)


def _energy_scale() -> float:
    return statistics.geometric_mean(pj / _library_pj(name) for name, (_, pj) in ANCHORS.items())


def area_um2(module: str, side: int = SIDE) -> float:
    return netlist(module, side).area * _area_scale()


def energy_pj(probe: str) -> float:
    return _library_pj(probe) * _energy_scale()


def share_um2(unit: str) -> float:
    """A PE's share of the unit, or the core's."""
    return UNITS[unit].copies * area_um2(unit)


def area_coefficients(share: Callable[[str], float] = share_um2) -> dict[str, float]:
    def total(part: str) -> float:
        return sum(share(name) for name, unit in UNITS.items() if unit.part == part)

    return {
        "mac_um2": total("mac") / MACS,
        "alu_um2": total("alu"),
        "register_um2_per_bit": total("registers") / REGISTER_BITS,
        "link_um2": total("links"),
        "address_um2": total("addresses"),
        "control_um2": total("control"),
    }


def _growth_um2() -> float:
    """For each further bank. The crossbar to the banks is taken to grow as that from them does."""
    grown = ("ocm_port", "address_generator")
    return 2 * sum(area_um2(n, LARGE_SIDE) - area_um2(n) for n in grown) / (LARGE_SIDE - SIDE)


def _pe_clock_pj() -> float:
    units = {name: unit for name, unit in UNITS.items() if unit.part != "control"}
    return _energy_scale() * sum(
        u.copies * netlist(name).idle_clock_pj for name, u in units.items()
    )


OTHER_COEFFICIENTS: dict[str, Callable[[], float]] = {
    "pe_um2_per_bank": _growth_um2,
    "mac_int8_pj": lambda: energy_pj("mac_int8") / MACS,
    "mac_int16_pj": lambda: energy_pj("mac_int16") / (MACS / 2),
    "mac_fp16_pj": lambda: energy_pj("mac_fp16") / (MACS / 2),
    "mac_bf16_pj": lambda: energy_pj("mac_bf16") / (MACS / 2),
    "mac_fp32_pj": lambda: energy_pj("mac_fp32"),
    "widen_pj": lambda: energy_pj("widen") / (MACS / 2),
    "requant_pj": lambda: energy_pj("requant"),
    "lane_int_pj": lambda: energy_pj("lane_int"),
    "lane_multiply_pj": lambda: energy_pj("lane_multiply"),
    "lane_float_pj": lambda: energy_pj("lane_float"),
    "register_fj_per_bit": lambda: 1000 * energy_pj("accumulate") / 64,
    "piece_pj_per_byte": lambda: (
        (energy_pj("request_piece") + energy_pj("take_piece") - energy_pj("pass_row")) / PIECE_BYTES
    ),
    "crossbar_fj_per_bit": lambda: 1000 * energy_pj("pass_row") / ROW_BITS,
    "pe_clock_pj": _pe_clock_pj,
}
