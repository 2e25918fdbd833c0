"""A synthesized unit: its area, and its energy from a simulation of its gates.

Flip-flops that share an enable share a clock gate, which counts as one more flip-flop. The
simulation has no delays, and so no glitches. A value holds a bit for each of many runs.
"""

import graphlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from .cells import FLIP_FLOP, Cell

Pins = dict[str, str]
Values = dict[str, int]
REGISTERS = ("$_DFF_P_", "$_DFFE_PP_")


class Netlist:
    def __init__(self, blif: str, library: dict[str, Cell]) -> None:
        self.flip_flop = library[FLIP_FLOP]
        self.gates: list[tuple[Cell, Pins]] = []
        self.registers: list[Pins] = []
        self.inputs: list[str] = []
        self.sources: dict[str, str] = {}  # of the nets that are only another's name
        for keyword, *words in filter(None, map(str.split, blif.splitlines())):
            if keyword == ".inputs":
                self.inputs = words
            elif keyword == ".conn":
                self.sources[words[1]] = words[0]
            elif keyword == ".subckt":
                pins = dict(word.split("=", 1) for word in words[1:])
                if words[0] in REGISTERS:
                    self.registers.append(pins)
                elif words[0] in library:
                    self.gates.append((library[words[0]], pins))
                elif words[0].startswith("$_"):
                    raise ValueError(f"Yosys left a {words[0]}, which the library lacks")
        self.enables = Counter(pins["E"] for pins in self.registers if "E" in pins)

    @property
    def area(self) -> float:
        flip_flops = len(self.registers) + len(self.enables)
        return sum(cell.area for cell, _ in self.gates) + flip_flops * self.flip_flop.area

    @property
    def _tick_pj(self) -> float:
        return 2 * self.flip_flop.toggle_pj["CLK"]

    @property
    def _ungated(self) -> int:
        return len(self.registers) - self.enables.total()

    @property
    def idle_clock_pj(self) -> float:
        """Of a cycle in which nothing is enabled."""
        return (self._ungated + len(self.enables)) * self._tick_pj

    def simulate(self, stimuli: Iterable[Values]) -> Iterator[Values]:
        """Every net's value in each cycle, from the inputs' values."""
        drivers = {
            pins[output]: (function, [pins[name] for name in cell.inputs])
            for cell, pins in self.gates
            for output, function in cell.outputs.items()
        }
        drivers |= {net: (int, [source]) for net, source in self.sources.items()}
        order = graphlib.TopologicalSorter({net: nets for net, (_, nets) in drivers.items()})
        steps = [(net, *drivers[net]) for net in order.static_order() if net in drivers]
        state: Values = {}
        for stimulus in stimuli:
            values = defaultdict(int, {"$true": -1} | state | stimulus)
            for net, function, nets in steps:
                values[net] = function(*[values[each] for each in nets])
            yield values
            for pins in self.registers:
                enable = values[pins.get("E", "$true")]
                state[pins["Q"]] = values[pins["D"]] & enable | values[pins["Q"]] & ~enable

    def cycle_pj(self, stimuli: list[Values], runs: int, warm_up: int) -> float:
        """The mean energy of the cycles after the warm-up, without that of the clock gates."""
        loads: dict[str, float] = defaultdict(float)
        data_pins = [{"D": pins["D"], "Q": pins["Q"]} for pins in self.registers]
        for cell, pins in [*self.gates, *((self.flip_flop, pins) for pins in data_pins)]:
            for pin, net in pins.items():
                loads[net] += cell.toggle_pj[pin]
        every = (1 << runs) - 1
        total = 0.0
        before: Values = {}
        for cycle, values in enumerate(self.simulate(stimuli)):
            if cycle >= warm_up:
                for net, pj in loads.items():
                    total += pj * ((values[net] ^ before[net]) & every).bit_count()
                for net, count in self.enables.items():
                    total += count * self._tick_pj * (values[net] & every).bit_count()
            before = values
        return total / runs / (len(stimuli) - warm_up) + self._ungated * self._tick_pj
