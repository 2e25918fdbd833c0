#!/usr/bin/env python3
"""Prints how near the compiler comes to the roofline, and exits with 1 if a target is missed.

Every figure is simulated, so it is the same on any host.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Report = dict[str, Any]


@dataclass(frozen=True)
class Measure:
    of: Callable[[Report], float]
    text: str  # a format for the value
    is_floor: bool = False


@dataclass(frozen=True)
class Target:
    work: str
    arguments: str
    measure: Measure
    bound: float


def traffic(report: Report) -> float:
    compulsory: int = sum(region["compulsory_bytes"] for region in report["regions"])
    moved: int = report["metrics"]["ext_rd_bytes"] + report["metrics"]["ext_wr_bytes"]
    return moved / compulsory


def roofline_distance(report: Report) -> float:
    hw, metrics = report["hw"], report["metrics"]
    bytes_per_cycle = float(hw["ext_rd_bw"].removesuffix("GBps")) / hw["clock_freq_ghz"]
    compulsory: int = sum(region["compulsory_bytes"] for region in report["regions"])
    cycles: int = metrics["cycles"]
    bound: float = max(cycles * metrics["mac_utilization"], compulsory / bytes_per_cycle)
    return cycles / bound


def middle_utilization(report: Report) -> float:
    hw = report["hw"]
    (region,) = (region for region in report["regions"] if region["name"] == "middle")
    return float(region["macs"] / region["cycles"] / hw["array_size"] ** 2 / hw["macs_per_pe"])


ROOFLINE = Measure(roofline_distance, "{:.2f} x roofline")
TRAFFIC = Measure(traffic, "{:.2f} x compulsory bytes")
CYCLES = Measure(lambda report: report["metrics"]["cycles"], "{:,.0f} cycles")
MAC_USE = Measure(lambda report: report["metrics"]["mac_utilization"], "{:.1%} MAC use", True)
LAYER_MAC_USE = Measure(middle_utilization, "{:.1%} MAC use", True)

FOUR_CORES = "zoo:resnet50 --product QC-P --num-cores 4"
TARGETS = [
    Target("ResNet-18", "zoo:resnet18", ROOFLINE, 1.15),
    Target("ResNet-50", "zoo:resnet50", ROOFLINE, 1.1),
    Target("BERT-base, 128 tokens", "zoo:bert-base", ROOFLINE, 1.15),
    Target("ViT-B/16", "zoo:vit-b16", ROOFLINE, 1.25),
    Target("Decode step, 156M parameters", "zoo:llama-decode", ROOFLINE, 1.08),
    Target("MobileNetV2", "zoo:mobilenetv2", ROOFLINE, 2),
    Target("ResNet-18 on QC-P", "zoo:resnet18 --product QC-P", MAC_USE, 0.75),
    Target("ResNet-50 on QC-P", "zoo:resnet50 --product QC-P", MAC_USE, 0.75),
    Target("ResNet-50, 2MB OCM", "zoo:resnet50 --ocm-size 2MB", TRAFFIC, 1.1),
    Target("ResNet-50, 512kB OCM", "zoo:resnet50 --ocm-size 512kB", TRAFFIC, 1.5),
    *(
        Target(f"{k}x{k} convolution", f"conv{k}.onnx --steady-state", LAYER_MAC_USE, least)
        for k, least in ((1, 0.80), (3, 0.88), (5, 0.90), (7, 0.90))
    ),
    Target("ResNet-50, 4 QC-P cores, batch 4", f"{FOUR_CORES} --batch-size 4", CYCLES, 1_550_000),
    Target("ResNet-50, 4 QC-P cores, batch 1", FOUR_CORES, CYCLES, 620_000),
]


def convolution_model(size: int) -> onnx.ModelProto:
    """64x64, 256 channels in and out, between two other layers so that its operands are in OCM."""
    constants = {"scale": np.float32(0.01), "zero": np.int8(0)}
    nodes, tensors = [], []
    layers = (("x", "before", 1), ("before", "middle", size), ("middle", "after", 1))
    for source, name, k in layers:
        weights = np.random.default_rng(k).integers(-9, 9, (256, 256, k, k), np.int8)
        tensors.append(numpy_helper.from_array(weights, f"{name}.weights"))
        inputs = [source, "scale", "zero", f"{name}.weights", *["scale", "zero"] * 2]
        nodes.append(helper.make_node("QLinearConv", inputs, [name], name, pads=[k // 2] * 4))
    tensors += [numpy_helper.from_array(np.array(v), name) for name, v in constants.items()]
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.INT8, [1, 256, 64, 64])
        for name in ("x", "after")
    )
    return helper.make_model(helper.make_graph(nodes, "convolution", [x], [y], tensors))


def measure(command: Path) -> Iterator[tuple[Target, float]]:
    with tempfile.TemporaryDirectory() as folder:
        for size in (1, 3, 5, 7):
            onnx.save(convolution_model(size), Path(folder, f"conv{size}.onnx"))
        for target in TARGETS:
            arguments = ["run", *target.arguments.split(), "--timing-only", "--no-db", "--json"]
            done = subprocess.run(
                [command, *arguments], cwd=folder, capture_output=True, text=True, check=False
            )
            if done.returncode:
                sys.exit(f"gpnpu {' '.join(arguments)}: {done.stderr}")
            yield target, target.measure.of(json.loads(done.stdout))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = os.environ.get("GPNPU", Path(__file__).resolve().parents[1] / "build" / "gpnpu")
    parser.add_argument("--gpnpu", type=Path, default=default, help="the command to run")
    command = parser.parse_args().gpnpu.resolve()
    missed = 0
    print("| Work | Result | Target | Met |\n|---|---|---|---|")
    for target, value in measure(command):
        how = target.measure
        met = value >= target.bound if how.is_floor else value <= target.bound
        missed += not met
        bound = f"{'at least' if how.is_floor else 'at most'} {how.text.format(target.bound)}"
        print(f"| {target.work} | {how.text.format(value)} | {bound} | {'yes' if met else 'NO'} |")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
