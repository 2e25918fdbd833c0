"""Synthesizes the core's units with Yosys, and prints the table of docs/rtl.md, the areas for
synthesis/units.py and the coefficients of power/ that follow.
Needs Debian's yosys and qflow-tech-osu018."""

import argparse

from synthesis import units


def rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def print_anchors() -> None:
    print("| Anchor | µm²: published | Synthesized | pJ: published | Synthesized |")
    print("|---|--:|--:|--:|--:|")
    for name, (um2, pj) in units.ANCHORS.items():
        ours = f"{units.area_um2(name):,.0f}", f"{units.energy_pj(name):.2g}"
        print(f"| `{name}` | {um2:,} | {ours[0]} | {pj} | {ours[1]} |", flush=True)


def print_units(names: list[str]) -> None:
    print("| Part | Unit | Holds | µm² |\n|---|---|---|--:|")
    for name in names:
        part, _, _, holds = units.UNITS[name]
        print(f"| {part} | `{name}` | {holds} | {units.share_um2(name):,.0f} |", flush=True)


def print_coefficients() -> None:
    for key, value in units.area_coefficients().items():
        print(f"{key} {rounded(value):g}")
    for key, measure in units.OTHER_COEFFICIENTS.items():
        print(f"{key} {rounded(measure(), 2):g}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--unit", action="append", choices=units.UNITS, help="only this unit's area"
    )
    chosen = parser.parse_args().unit
    print_anchors()
    print()
    print_units(chosen or list(units.UNITS))
    if not chosen:
        print()
        print_coefficients()


if __name__ == "__main__":
    main()
