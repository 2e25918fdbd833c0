"""Writes into the folder that is named the tests' tiny configs, alone and with weights."""

import json
import sys
from pathlib import Path

import llamas

for name in llamas.CASES:
    config = llamas.config_of(name, hidden_size=4, intermediate_size=4, vocab_size=4, head_dim=16)
    text = json.dumps(config).encode()
    weights = llamas.safetensors_bytes(llamas.weights_of(config), "bfloat16")
    Path(sys.argv[1], f"{name}.json").write_bytes(text)
    Path(sys.argv[1], f"{name}.whole").write_bytes(text + b"\0" + weights)
