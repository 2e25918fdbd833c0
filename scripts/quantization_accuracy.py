#!/usr/bin/env python3
"""Measures what each precision costs three published transformers, on the simulator's outputs.

It downloads about 500 MB and takes some minutes, so it is no part of CI. It needs
tests/requirements.txt and `pip install huggingface_hub safetensors onnx_ir`, and two
files from optimum, which brings PyTorch:

    optimum-cli export onnx -m HuggingFaceTB/SmolLM2-135M-Instruct \\
        --task text-generation-with-past smollm2
    optimum-cli export onnx -m openai/whisper-tiny whisper
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from tokenizers import Tokenizer

from hugging_face import (
    ROOT,
    Array,
    Check,
    as_options,
    cosine,
    minilm_inputs,
    run_gpnpu,
    run_onnxruntime,
)

TOKENS, WINDOW, BLOCK = 2000, 500, 32
PRECISIONS = ("w8a8", "w8a16", "w4a8", "w4a16")


class Decoder:
    """It is tested on Python's language reference, and calibrated on this project's licence."""

    def __init__(self, export: Path, folder: Path) -> None:
        self.file, self.folder = export / "model.onnx", folder
        self.config = json.loads((export / "config.json").read_text())
        self.tokenizer = Tokenizer.from_file(str(export / "tokenizer.json")).compile()
        text = topics["execmodel"] + topics["objects"] + topics["exceptions"]
        self.windows = self.encode(text)[:TOKENS].reshape(-1, 1, WINDOW)
        self.calibration = folder / "ids.npy"
        np.save(self.calibration, self.encode((ROOT / "LICENSE").read_text())[:512])

    def encode(self, text: str) -> Array:
        return np.array(self.tokenizer.encode(re.sub(r"\s+", " ", text)).ids)

    def inputs(self, ids: Array) -> dict[str, Array]:
        c = self.config
        past = np.zeros((1, c["num_key_value_heads"], 0, c["head_dim"]), np.float32)
        layers = range(c["num_hidden_layers"])
        return {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "position_ids": np.arange(WINDOW)[None],
            **{f"past_key_values.{n}.{kind}": past for n in layers for kind in ("key", "value")},
        }

    def perplexity(self, logits: Iterator[Array]) -> float:
        surprises = []
        for ids, window in zip(self.windows, logits, strict=True):
            rows = window[0, :-1] - window[0, :-1].max(axis=1, keepdims=True)
            surprises += [np.log(np.exp(rows).sum(axis=1)) - rows[range(WINDOW - 1), ids[0, 1:]]]
        return float(np.exp(np.mean(surprises)))

    def in_onnxruntime(self, file: Path) -> float:
        return self.perplexity(run_onnxruntime(file, self.inputs(ids)) for ids in self.windows)

    def in_gpnpu(self, command: Path, *options: object) -> float:
        file = self.folder / "converted.onnx"
        words = [command, "quantize", self.file, "-o", file, *options]
        subprocess.run(list(map(str, words)), check=True, capture_output=True)
        return self.perplexity(
            run_gpnpu(command, self.folder, file, *as_options(self.folder, self.inputs(ids)))[0]
            for ids in self.windows
        )


def check_decoder(command: Path, folder: Path, export: Path) -> Iterator[Check]:
    decoder = Decoder(export, folder)
    exact = decoder.in_onnxruntime(decoder.file)
    yield True, f"SmolLM2 float: perplexity {exact:.2f}"
    peer = exact
    for symmetric in (True, False):
        quantizer = MatMulNBitsQuantizer(
            onnx.load(decoder.file), block_size=BLOCK, is_symmetric=symmetric
        )
        quantizer.process()
        onnx.save(quantizer.model.model, folder / "peer.onnx")
        found = decoder.in_onnxruntime(folder / "peer.onnx")
        peer = found if symmetric else min(peer, found)
        kind = "symmetric" if symmetric else "with zero points"
        yield True, f"SmolLM2 ONNX Runtime's 4 bits, {kind}: {found:.2f} ({found / exact - 1:+.1%})"
    limits = {"w8a8": 1.05 * exact, "w8a16": 1.05 * exact, "w4a8": 1.05 * peer, "w4a16": peer}
    for options in ([], ["--calibration", decoder.calibration]):
        for precision in PRECISIONS:
            found = decoder.in_gpnpu(command, "--precision", precision, *options)
            name = precision + (", calibrated" if options else "")
            yield (
                found <= limits[precision],
                f"SmolLM2 {name}: {found:.2f} ({found / exact - 1:+.1%})",
            )


def voice_features() -> Array:
    """The log-mel spectrogram, as Whisper scales it, of ten seconds of a synthetic voice."""
    time = np.arange(160_000) / 16_000
    phase = 2 * np.pi * np.cumsum(140 + 40 * np.sin(2.3 * time)) / 16_000
    sound = sum(np.sin(k * phase) / k * (1 + np.sin(0.7 * k + 5 * time)) for k in range(1, 25))
    sound = 0.05 * sound * np.maximum(np.sin(9 * time), 0)
    sound = np.pad(sound + np.random.default_rng(0).normal(0, 0.002, time.size), (200, 320_200))
    frames = np.lib.stride_tricks.sliding_window_view(sound, 400)[:480_000:160]
    power = np.abs(np.fft.rfft(frames * np.hanning(400))) ** 2
    edges = 700 * np.expm1(np.linspace(0, np.log1p(8000 / 700), 82))
    bands = [edges[band : band + 3] for band in range(80)]
    filters = [np.interp(np.arange(201) * 40, at, [0, 2 / np.ptp(at), 0]) for at in bands]
    levels = np.log10(np.maximum(np.array(filters) @ power.T, 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8)[None] + 4) / 4, np.float32)


def check_encoder(
    command: Path, folder: Path, name: str, file: object, inputs: dict[str, Array]
) -> Iterator[Check]:
    expected = run_onnxruntime(file, inputs)
    for precision in ("int8", *PRECISIONS[1:]):
        options = ["--precision", precision, *as_options(folder, inputs)]
        similarity = cosine(run_gpnpu(command, folder, file, *options)[0], expected)
        least = 0.95 if precision.startswith("w4") else 0.98
        yield similarity >= least, f"{name} {precision}: cosine {similarity:.4f}"


def checks(command: Path, folder: Path, arguments: argparse.Namespace) -> Iterator[Check]:
    yield from check_encoder(command, folder, "MiniLM", *minilm_inputs("model"))
    if arguments.whisper:
        inputs = {"input_features": voice_features()}
        yield from check_encoder(command, folder, "Whisper", arguments.whisper, inputs)
    if arguments.smollm2:
        yield from check_decoder(command, folder, arguments.smollm2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpnpu", type=Path, default=ROOT / "build" / "gpnpu", help="the command")
    parser.add_argument("--smollm2", type=Path, help="the folder of its export")
    parser.add_argument("--whisper", type=Path, help="its encoder_model.onnx")
    arguments = parser.parse_args()
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        for passed, text in checks(arguments.gpnpu.resolve(), Path(name), arguments):
            print("ok    " if passed else "FAILED", text, flush=True)
            failures += not passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
