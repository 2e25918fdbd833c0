#!/usr/bin/env python3
"""Generates from SmolLM2-135M-Instruct on the simulator, and checks each token.

It is no part of CI. It needs tests/requirements.txt, torch and transformers, and these folders:

    hf download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir CHECKPOINT
    optimum-cli export onnx -m CHECKPOINT --task text-generation-with-past OPTIMUM
    python -m onnxruntime_genai.models.builder -i CHECKPOINT -o GENAI -p int4 -e cpu
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers

ROOT = Path(__file__).resolve().parents[1]
QUESTION = "Why does a neural processor need so much memory bandwidth?"
NEW_TOKENS = 32
# Of the largest logit.
ROUNDING = 1e-3


def generate(command: Path, model: Path, prompt: list[int]) -> list[int]:
    words = ["--prompt-ids", ",".join(map(str, prompt)), "--new-tokens", str(NEW_TOKENS)]
    report = subprocess.check_output([command, "generate", model, *words, "--no-db", "--json"])
    return list(json.loads(report)["tokens"])


def logits_of_onnxruntime(path: Path, ids: list[int]) -> Any:
    """At every position. The file allows it to round activations to 8 bits, which this undoes."""
    model = onnx.load(path)
    for attribute in (a for node in model.graph.node for a in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 1
    session = onnxruntime.InferenceSession(model.SerializeToString())
    sizes = json.loads(path.with_name("genai_config.json").read_text())["model"]["decoder"]
    empty = np.zeros((1, sizes["num_key_value_heads"], 0, sizes["head_size"]), np.float32)
    given = {"input_ids": np.array([ids]), "attention_mask": np.ones((1, len(ids)), np.int64)}
    return session.run(
        ["logits"], {i.name: given.get(i.name, empty) for i in session.get_inputs()}
    )[0][0]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("checkpoint", "optimum", "genai"):
        parser.add_argument(name, type=Path, metavar=name.upper())
    parser.add_argument("--gpnpu", type=Path, default=ROOT / "build" / "gpnpu", help="the command")
    arguments = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.checkpoint)
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": QUESTION}], add_generation_prompt=True, return_dict=False
    )
    reference = transformers.AutoModelForCausalLM.from_pretrained(
        arguments.checkpoint, dtype=torch.float32
    )
    whole = reference.generate(torch.tensor([prompt]), max_new_tokens=NEW_TOKENS, do_sample=False)
    expected = whole[0, len(prompt) :].tolist()
    checks = []
    for model in (arguments.checkpoint, arguments.optimum / "model.onnx"):
        tokens = generate(arguments.gpnpu, model, prompt)
        same = sum(a == b for a, b in zip(tokens, expected, strict=False))
        text = f"{model}: {same} of {len(expected)} tokens are those of transformers"
        checks.append((tokens == expected, text, tokens))
    model = arguments.genai / "model.onnx"
    tokens = generate(arguments.gpnpu, model, prompt)
    logits = logits_of_onnxruntime(model, prompt + tokens[:-1])[len(prompt) - 1 :]
    gaps = (logits.max(1) - logits[np.arange(len(tokens)), tokens]) / np.abs(logits).max(1)
    text = f"{model}: {np.sum(gaps == 0)} of {len(tokens)} tokens are ONNX Runtime's best"
    checks.append((gaps.max() <= ROUNDING, f"{text}, and all within {gaps.max():.1e}", tokens))
    for passed, text, tokens in checks:
        print("ok    " if passed else "FAILED", text, f"\n       {tokenizer.decode(tokens)!r}")
    return 0 if all(passed for passed, _, _ in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
