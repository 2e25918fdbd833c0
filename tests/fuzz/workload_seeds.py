"""Writes workload files into the folder that is named."""

import json
import sys
from pathlib import Path

WORKLOADS = [
    [{"rate": 30, "deadline_ms": 20}, {"rate": 50}],
    [{"rate": "90000 fps", "cores": [0, 2]}, {"rate": 2e5, "cores": 2, "deadline_ms": "9us"}],
    [{"rate": 0.5, "name": "é", "precision": "fp16", "steady_state": True, "seed": 3}],
    [{"rate": 1, "shape": {"a": [4, 96]}, "image_mean": [1, 2, 3], "max_size": ["sub=4"]}],
    [{"rate": 1, "prompt_tokens": 8, "new_tokens": 2, "prompt_ids": [[1, 2]], "input": "a=x.npy"}],
]

for number, entries in enumerate(WORKLOADS):
    text = json.dumps({"workload": [{"model": "m.onnx", **entry} for entry in entries]})
    Path(sys.argv[1], f"seed{number}").write_text(text, "utf-8" if number else "utf-16")
