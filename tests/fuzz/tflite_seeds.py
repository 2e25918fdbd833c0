"""Writes TFLite files into the folder that is named: those that the operators' tests build."""

import sys
from pathlib import Path

from tflite_cases import CASES, build

for name in CASES:
    net = build(name)
    net.run()
    net.save(Path(sys.argv[1], f"{name}.tflite"))
