#!/usr/bin/env python3
"""Runs two published models from Hugging Face on the simulator, and checks their results.

It downloads about 160 MB, so it is no part of CI. It needs tests/requirements.txt and
`pip install huggingface_hub safetensors`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from PIL import Image
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[1]
MINILM, RESNET = "Xenova/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"
TOKENS = "[CLS] a simulator tells an architect where the time goes . [SEP] [PAD] [PAD]"

Array = NDArray[Any]
Check = tuple[bool, str]


def run_gpnpu(command: Path, folder: Path, model: object, *options: object) -> tuple[Array, int]:
    """The first output and the cycles."""
    words = [command, "run", model, "--no-db", "--json", "-o", folder, *options]
    report = json.loads(subprocess.check_output(list(map(str, words))))
    return np.load(folder / "output_0.npy"), report["metrics"]["cycles"]


def run_onnxruntime(model: object, inputs: dict[str, Array]) -> Array:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return np.asarray(onnxruntime.InferenceSession(str(model), options).run(None, inputs)[0])


def cosine(a: Array, b: Array) -> float:
    return float(np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b))


def relative_error(actual: Array, expected: Array) -> float:
    return float(np.abs(actual - expected).max() / np.abs(expected).max())


def as_options(folder: Path, inputs: dict[str, Array]) -> list[str]:
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
    return [f"--input={name}={folder / name}.npy" for name in inputs]


def minilm_inputs(name: str) -> tuple[str, dict[str, Array]]:
    """The file of that name, and inputs for it."""
    tokenizer = json.loads(Path(hf_hub_download(MINILM, "tokenizer.json")).read_bytes())
    tokens = TOKENS.split()
    lists = {
        "input_ids": [tokenizer["model"]["vocab"][token] for token in tokens],
        "attention_mask": [token != "[PAD]" for token in tokens],
        "token_type_ids": [0] * len(tokens),
    }
    inputs = {name: np.array([values], np.int64) for name, values in lists.items()}
    return hf_hub_download(MINILM, f"onnx/{name}.onnx"), inputs


def check_minilm(command: Path, folder: Path) -> Iterator[Check]:
    for name in ("model", "model_quantized"):
        model, inputs = minilm_inputs(name)
        actual, cycles = run_gpnpu(command, folder, model, *as_options(folder, inputs))
        expected = run_onnxruntime(model, inputs)
        error, similarity = relative_error(actual, expected), cosine(actual, expected)
        yield (
            error <= 1e-3 if name == "model" else similarity >= 0.99,
            f"{MINILM} {name}: error {error:.2g}, cosine {similarity:.6f}, {cycles:,} cycles",
        )


class ResNet18:
    """timm's network as an ONNX graph, with its batch normalizations left in."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def node(self, kind: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def normalized_conv(self, conv: str, norm: str, x: str, stride: int) -> str:
        pad = self.weights[f"{conv}.weight"].shape[-1] // 2
        x = self.node("Conv", conv, x, f"{conv}.weight", strides=[stride] * 2, pads=[pad] * 4)
        parts = [f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var")]
        return self.node("BatchNormalization", norm, x, *parts)

    def block(self, name: str, x: str) -> str:
        stride = 2 if f"{name}.downsample.0.weight" in self.weights else 1
        y = self.normalized_conv(f"{name}.conv1", f"{name}.bn1", x, stride)
        y = self.node("Relu", f"{name}.act1", y)
        y = self.normalized_conv(f"{name}.conv2", f"{name}.bn2", y, 1)
        if stride == 2:
            x = self.normalized_conv(f"{name}.downsample.0", f"{name}.downsample.1", x, stride)
        return self.node("Relu", f"{name}.act2", self.node("Add", f"{name}.add", y, x))

    def model(self) -> onnx.ModelProto:
        x = self.node("Relu", "act1", self.normalized_conv("conv1", "bn1", "image", 2))
        x = self.node("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage in range(1, 5):
            x = self.block(f"layer{stage}.1", self.block(f"layer{stage}.0", x))
        x = self.node("Flatten", "flatten", self.node("GlobalAveragePool", "global_pool", x))
        self.node("Gemm", "logits", x, "fc.weight", "fc.bias", transB=1)
        used = {name for node in self.nodes for name in node.input}
        graph = helper.make_graph(
            self.nodes,
            "resnet18",
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["N", 3, 224, 224])],
            [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["N", 1000])],
            [numpy_helper.from_array(a, name) for name, a in self.weights.items() if name in used],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def preprocess(path: Path, config: dict[str, Any]) -> Array:
    """With Pillow, as timm does it."""
    image = Image.open(path).convert("RGB")
    short = int(224 / config["crop_pct"])
    width, height = (short * side // min(image.size) for side in image.size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    image = image.resize((width, height), Image.Resampling[config["interpolation"].upper()])
    pixels = np.asarray(image.crop((left, top, left + 224, top + 224))) / 255
    return np.asarray(((pixels - config["mean"]) / config["std"]).transpose(2, 0, 1)[None], "f4")


def check_resnet(command: Path, folder: Path, photographs: list[Path]) -> Iterator[Check]:
    config = json.loads(Path(hf_hub_download(RESNET, "config.json")).read_text())["pretrained_cfg"]
    floats, quantized = folder / "resnet18.onnx", folder / "resnet18_int8.onnx"
    onnx.save(ResNet18(load_file(hf_hub_download(RESNET, "model.safetensors"))).model(), floats)
    options = [
        f"--image-resize=crop:{config['crop_pct']}",
        f"--image-filter={config['interpolation']}",
        f"--image-mean={','.join(map(str, config['mean']))}",
        f"--image-std={','.join(map(str, config['std']))}",
    ]
    for photograph in photographs:
        # Calibrated on the others, so that it has not seen the one that it is tested on.
        others = [f"--calibration={other}" for other in photographs if other != photograph]
        subprocess.check_call([command, "quantize", floats, "-o", quantized, *others, *options])
        actual, cycles = run_gpnpu(command, folder, quantized, "-i", photograph, *options)
        expected = run_onnxruntime(floats, {"image": preprocess(photograph, config)})
        yield (
            actual.argmax() == expected.argmax(),
            f"{RESNET} int8 on {photograph.name}: class {actual.argmax()}, float "
            f"{expected.argmax()}, cosine {cosine(actual, expected):.4f}, {cycles:,} cycles",
        )


def main() -> int:
    shared = Path(os.environ.get("GPNPU_SHARED", ROOT.parent / "shared"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpnpu", type=Path, default=ROOT / "build" / "gpnpu", help="the command")
    parser.add_argument("--images", type=Path, default=shared / "images", help="of photographs")
    arguments = parser.parse_args()
    photographs = sorted([*arguments.images.glob("*.png"), *arguments.images.glob("*.jpg")])
    if len(photographs) < 2:
        parser.error(f"{arguments.images} needs two or more .png or .jpg files")
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        command, folder = arguments.gpnpu.resolve(), Path(name)
        for checks in (check_resnet(command, folder, photographs), check_minilm(command, folder)):
            for passed, text in checks:
                print("ok    " if passed else "FAILED", text, flush=True)
                failures += not passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
