#!/usr/bin/env python3
"""Writes what transformers makes of the tests' tiny language models, for the tests to compare with.

It needs `pip install torch 'transformers>=5'`, so it is no part of CI.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForCausalLM

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))
import llamas

LEAST_LEAD = 2e-4  # of a greedy token over the next, relative, so that rounding cannot change it


def results_of(folder: Path) -> dict[str, NDArray[Any]]:
    model, loading = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    if any(loading.values()):
        sys.exit(f"{folder.name} is not a whole checkpoint: {loading}")
    ids = torch.tensor([llamas.PROMPT])
    with torch.no_grad():
        logits = model(ids).logits[0]
        for _ in range(llamas.NEW_TOKENS):
            best = model(ids).logits[0, -1].topk(2)
            if best.values[0] - best.values[1] < LEAST_LEAD * logits.abs().max():
                sys.exit(f"{folder.name} has two tokens that are nearly tied")
            ids = torch.cat([ids, best.indices[None, :1]], dim=1)
    return {"logits": logits.numpy(), "tokens": ids[0, len(llamas.PROMPT) :].numpy()}


def main() -> None:
    arrays: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in llamas.CASES:
            results = results_of(llamas.save(name, Path(folder, name)))
            arrays |= {f"{name}.{key}": array for key, array in results.items()}
    np.savez_compressed(llamas.REFERENCES, **arrays)


if __name__ == "__main__":
    main()
