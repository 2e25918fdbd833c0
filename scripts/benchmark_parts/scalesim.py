"""SCALE-Sim beside gpnpu, on ResNet-18's layers. It takes minutes and gigabytes.

SCALE-Sim has only convolutions, unpadded and each on its own, so both simulators get those. It
has a square systolic array with as many MACs as the default hardware, and as much SRAM as its OCM.
"""

import configparser
import csv
import json
import math
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .bench import Bench
from .peers import compare, install
from .report import Report

ROUNDS = 9
# It converts arrays of one element to numbers, which later versions of NumPy refuse.
PACKAGES = ["scalesim==3.0.0", "numpy<2.4"]
# Its own command always writes traces, which would cost it time.
DRIVER = """
from scalesim.scale_sim import scalesim
scalesim(save_disk_space=True, verbose=False, config="array.cfg", topology="layers.csv",
         layout="layouts.csv").run_scale(top_path="results")
"""


@dataclass(frozen=True)
class Layer:
    """The fields are the columns of SCALE-Sim's topology file."""

    name: str
    height: int
    width: int
    kernel_height: int
    kernel_width: int
    channels: int
    filters: int
    stride: int


def resnet18_layers(bench: Bench) -> list[Layer]:
    layers = []
    for node in json.loads(bench.run("analyze zoo:resnet18 --json"))["nodes"]:
        if node["macs"]:
            # A Gemm is a 1x1 convolution of one pixel.
            ports = *node["inputs"][:2], node["outputs"][0]
            x, weights, y = ([*port["shape"], 1, 1][:4] for port in ports)
            filters, channels, kernel, _ = weights
            stride = x[2] // y[2]
            side = (y[2] - 1) * stride + kernel  # with the padding
            layers.append(
                Layer(node["name"], side, side, kernel, kernel, channels, filters, stride)
            )
    return layers


def int8_model(layers: list[Layer]) -> onnx.ModelProto:
    random = np.random.default_rng(0)
    constants: dict[str, np.ndarray] = {"scale": np.array(0.01, "f4"), "zero": np.array(0, "i1")}
    nodes, inputs, outputs = [], [], []
    for layer in layers:
        x, weights, y = (f"{layer.name}.{part}" for part in ("input", "weights", "output"))
        shape = layer.filters, layer.channels, layer.kernel_height, layer.kernel_width
        constants[weights] = random.integers(-9, 9, shape, np.int8)
        operands = [x, "scale", "zero", weights, *["scale", "zero"] * 2]
        nodes.append(helper.make_node("QLinearConv", operands, [y], strides=[layer.stride] * 2))
        shape = 1, layer.channels, layer.height, layer.width
        inputs.append(helper.make_tensor_value_info(x, onnx.TensorProto.INT8, shape))
        outputs.append(helper.make_tensor_value_info(y, onnx.TensorProto.INT8, None))
    tensors = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    return helper.make_model(helper.make_graph(nodes, "layers", inputs, outputs, tensors))


def write_inputs(folder: Path, layers: list[Layer], side: int, sram_kb: int) -> None:
    """It requires every one of these settings, even of features that are off."""
    operands = "Ifmap", "Filter", "Ofmap"
    banks = {"CustomLayout": False, "SRAMBankBandwidth": 10, "SRAMBankNum": 10, "SRAMBankPort": 2}
    config = configparser.ConfigParser()
    config.read_dict(
        {
            "general": {"run_name": "layers"},
            # With CALC it assumes enough external bandwidth never to stall.
            "run_presets": {"InterfaceBandwidth": "CALC", "UseRamulatorTrace": False},
            "architecture_presets": {
                "ArrayHeight": side,
                "ArrayWidth": side,
                "Dataflow": "ws",
                "ReadRequestBuffer": 32,
                "WriteRequestBuffer": 32,
                **{f"{name}SramSzkB": sram_kb // len(operands) for name in operands},
                **{f"{name}Offset": i * 10_000_000 for i, name in enumerate(operands)},
            },
            "layout": {name + key: value for name in operands[:2] for key, value in banks.items()},
            "sparsity": {"SparsitySupport": False},
        }
    )
    with (folder / "array.cfg").open("w") as file:
        config.write(file)
    # It skips the first line, and needs a comma after the last field.
    rows = "".join(f"{','.join(map(str, astuple(layer)))},\n" for layer in layers)
    (folder / "layers.csv").write_text(f"header\n{rows}")
    (folder / "layouts.csv").write_text("header\n")


def scalesim_cycles(folder: Path) -> int:
    with (folder / "results" / "layers" / "COMPUTE_REPORT.csv").open() as file:
        return sum(int(row["Total Cycles"]) for row in csv.DictReader(file, skipinitialspace=True))


def measure(bench: Bench, report: Report, layer_count: int | None) -> None:
    layers = resnet18_layers(bench)[:layer_count]
    onnx.save(int8_model(layers), bench.folder / "layers.onnx")
    ours = json.loads(bench.run("run layers.onnx --timing-only --json"))
    hw = ours["hw"]
    side = math.isqrt(hw["array_size"] ** 2 * hw["macs_per_pe"])
    write_inputs(bench.folder, layers, side, int(hw["ocm_size"].removesuffix("MB")) * 1024)
    theirs = [install("scalesim", PACKAGES), "-c", DRIVER]
    compare(
        bench, report, f"SCALE-Sim: ResNet-18's {len(layers)} layers", theirs, "run layers.onnx"
    )
    cycles = f"{scalesim_cycles(bench.folder):,} cycles, and gpnpu {ours['metrics']['cycles']:,}"
    report.note(f"SCALE-Sim's {side}x{side} array takes {cycles}.")
