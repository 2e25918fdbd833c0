"""Runs a model on the RTL and on the simulator, and says how far apart they are."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import llamas
from chain_steps import STEPS
from chains import Chain, Dice
from networks import Network

RUN_ERROR, REGION_ERROR = 0.02, 0.05
LONG_REGION_CYCLES = 1000
# Each core costs a build, so graphs share a few. The first has the default latencies.
CORES = 6
SMALLEST = ["--array-size", 4, "--ocm-size", "256kB"]


@dataclass
class Agreement:
    same_outputs: bool
    cycles: int  # the RTL's
    error: float
    regions: list  # the name and error of each long one

    @property
    def worst_region(self):
        return max((error for _, error in self.regions), key=abs, default=0.0)

    @property
    def holds(self):
        close = abs(self.error) <= RUN_ERROR and abs(self.worst_region) <= REGION_ERROR
        return self.same_outputs and close


def keep_builds(gpnpu):
    """Lets the command use the user's cache, so that a core is built once."""
    gpnpu.env["XDG_CACHE_HOME"] = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    return gpnpu


def agreement_of(simulated, built):
    same = all(
        a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes()
        for a, b in zip(simulated.outputs, built.outputs, strict=True)
    )
    regions = [
        (theirs["name"], ours["cycles"] / theirs["cycles"] - 1)
        for ours, theirs in zip(simulated.report["regions"], built.report["regions"], strict=True)
        if max(ours["cycles"], theirs["cycles"]) > LONG_REGION_CYCLES
    ]
    cycles = built.report["metrics"]["cycles"]
    return Agreement(same, cycles, simulated.report["metrics"]["cycles"] / cycles - 1, regions)


def compare(gpnpu, model, inputs, *options, most_cycles=math.inf):
    """None if the simulator finds it longer than that."""
    simulated = gpnpu.run(model, inputs, *options)
    if simulated.report["metrics"]["cycles"] > most_cycles:
        return None
    return agreement_of(simulated, gpnpu.run(model, inputs, *options, "--rtl"))


def random_core(number):
    if number == 0:
        return SMALLEST
    dice = Dice(number)
    branch_penalty = dice.between(1, 5)
    latencies = {
        "branch_penalty": branch_penalty,
        "pipeline_stages": branch_penalty + dice.between(1, 5),
        "load_latency": dice.between(2, 4),
        "ocm_latency": dice.between(3, 14),
        "multiply_latency": dice.between(1, 5),
        "divide_latency": dice.between(4, 30),
        "float_latency": dice.between(1, 6),
        "pe_divide_cycles": dice.between(2, 16),
        "pe_special_cycles": dice.between(1, 8),
        "icache_size": dice.pick("4kB", "32kB", "256kB"),
        "icache_prefetch_lines": dice.pick(2, 8, 16, 32),
    }
    return [
        *("--array-size", (4, 8, 4, 8, 16, 4)[number]),
        *("--macs-per-pe", (16, 8, 32)[number % 3]),
        *("--lrm-size", dice.pick(1, 2, 4, 8)),
        *("--ocm-size", dice.pick("256kB", "300kB", "1MB")),
        *(word for key, value in latencies.items() for word in ("--set", f"{key}={value}")),
    ]


def random_memory(dice):
    return [
        *("--clock-freq-ghz", dice.pick(0.5, 1, 1.7)),
        *("--ext-rd-bw", dice.pick(3.2, 12.8, 50, 128)),
        *("--ext-wr-bw", dice.pick(3.2, 12.8, 50, 128)),
        *("--ext-latency", dice.pick("20ns", "100ns", "250ns")),
        *("--set", f"ext_requests_in_flight={dice.pick(16, 64, 256, 256)}"),
    ]


def random_graph(seed):
    """A model, its inputs and options for its external memory."""
    if seed % 2:
        dice = Network(seed)
        model = dice.finish()
    else:
        dice = Chain(seed)
        for _ in range(dice.between(1, 4)):
            dice.add(dice.pick(*STEPS))
        model, _ = dice.finish()
    return model, [np.asarray(x) for x in dice.g.inputs], random_memory(dice)


def compare_random(gpnpu, seed, core=None, most_cycles=math.inf):
    model, inputs, memory = random_graph(seed)
    core = core or random_core(seed // 2 % CORES)
    return compare(gpnpu, model, inputs, *core, *memory, most_cycles=most_cycles)


def transformer_steps(folder, precision):
    """The arguments of `compare` for a tiny Llama's prefill, and for a step of its decode."""
    model = llamas.save("llama", folder / "llama")
    tokens = "--shape", "sequence_length=12", "--shape", "past_sequence_length=0"
    token = "--shape", "sequence_length=1", "--shape", "past_sequence_length=12"
    common = model, (), "--precision", precision
    return {"prefill": (*common, *tokens), "decode": (*common, *token)}
