"""Writes directives and ranges for the target's network into the folder that is named."""

import json
import sys
from pathlib import Path

DIRECTIVES = [
    {"name": "first", "precision": "fp16", "comment": "half"},
    {"pattern": "block/*", "precision": "int8"},
    {"pattern": "[a-f]ir?t", "placement": "external"},
    {"type": "Conv", "tile_size": {"rows": 2, "columns": "3", "depth": 4}},
    {"name": "block/product", "type": "MatMul", "tile_size": {"depth": 1}, "placement": "ocm"},
    {"name": "relu", "fusion_boundary": True},
    {"name": 7, "precision": "fp32", "placement": "auto", "fusion_boundary": "false"},
    {"type": "Relu", "custom_op": "mine"},
]
TENSORS = "xcramy"
BOUNDS = {"lowest": {"data": [-1.5], "dtype": "float32"}, "highest": {"data": [2e1]}}
SEEDS = [
    *DIRECTIVES,
    DIRECTIVES[:3],
    {"version": 1, "directives": DIRECTIVES[:-1]},
    dict.fromkeys(TENSORS, (-3.25, 1e2)),
    {name: {"min": "0", "max": 1e-30} for name in TENSORS},
    {"CLS": "TensorsData", "data": dict.fromkeys(TENSORS, BOUNDS)},
]

for number, seed in enumerate(SEEDS):
    Path(sys.argv[1], f"{number}.json").write_text(json.dumps(seed))
commented = f"// first\r\n[{json.dumps(DIRECTIVES[0])}, /* last */]"
Path(sys.argv[1], "windows.json").write_text(commented, "utf-16")
