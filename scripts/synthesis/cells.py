"""The cells of a Liberty library: their areas, their functions, and the energy of a toggle."""

import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

LIBERTY = Path("/usr/share/qflow/tech/osu018/osu018_stdcells.lib")
VOLTS = 1.8
FLIP_FLOP = "DFFPOSX1"


@dataclass(frozen=True)
class Cell:
    area: float
    inputs: tuple[str, ...]
    outputs: dict[str, Callable[..., int]]  # bitwise functions of the inputs, in that order
    toggle_pj: dict[str, float]  # by pin


def _toggle_pj(pin: str) -> float:
    """Charging the pin, and the cell's own energy at its least load and fastest edge."""
    capacitance = float(re.findall(r"\bcapacitance : ([\d.]+)", pin)[0])
    own = re.findall(r'(?:rise|fall)_power.*?values \([\s\\]*"([-\d.]+)', pin, re.DOTALL)
    return capacitance * VOLTS**2 / 2 + statistics.fmean(map(float, own or [0]))


def _function(formula: str, inputs: tuple[str, ...]) -> Callable[..., int]:
    bitwise = formula.replace(" + ", "+").translate(str.maketrans("!+ ", "~|&"))
    function: Callable[..., int] = eval(f"lambda {', '.join(inputs)}: {bitwise}")
    return function


def _cell(text: str) -> Cell:
    parts = re.split(r"\bpin\((\w+)\)", text)
    pins = dict(zip(parts[1::2], parts[2::2], strict=True))
    inputs = tuple(name for name, pin in pins.items() if "direction : input" in pin)
    formulas = {name: re.search(r'function : "(.*?)"', pin) for name, pin in pins.items()}
    return Cell(
        area=float(re.findall(r"area : ([\d.]+)", text)[0]),
        inputs=inputs,
        outputs={name: _function(found[1], inputs) for name, found in formulas.items() if found},
        toggle_pj={name: _toggle_pj(pin) for name, pin in pins.items()},
    )


def read_library() -> dict[str, Cell]:
    parts = re.split(r"^cell \((\w+)\)", LIBERTY.read_text(), flags=re.MULTILINE)
    return {name: _cell(text) for name, text in zip(parts[1::2], parts[2::2], strict=True)}
