"""Writes hardware, DRAM and coefficient files, and lists of settings, into the folder named."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from support import ROOT

HARDWARE_FILE, DRAM_FILE, COEFFICIENT_FILE, SETTINGS = range(4)


def resolved(*options):
    return json.loads(subprocess.check_output([os.environ["GPNPU"], "hw", "--json", *options]))


def seeds():
    custom = resolved("--dram=lpddr5-6400", "--set=dram_cl=20", "--set=dram_channels=2")
    for hw in resolved(), resolved("--set=ext_bw=20", "--num-cores=3"), custom:
        yield HARDWARE_FILE, json.dumps(hw).encode()
        yield SETTINGS, "\n".join(f"{key}={value}" for key, value in hw.items()).encode()
    by_hand = '{/* é */ "product": "qc_n", // small\n "ocm_size": "1 MiB", "dram": "ddr4-2400",}'
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        yield HARDWARE_FILE, by_hand.encode(encoding)
    yield HARDWARE_FILE, b'{"schema": 1, "hw": {"array_size": 4, "voltage": "800mV"}}'
    yield DRAM_FILE, json.dumps(custom["dram"]).encode()
    for preset in "lpddr4-3200", "lpddr5-6400", "ddr4-2400":
        yield DRAM_FILE, json.dumps({"preset": preset, "trefi": 999, "queue_requests": 1}).encode()
        yield SETTINGS, f"dram={preset}\next_background_bw=3\nclock_freq_ghz=1MHz".encode()
    yield SETTINGS, b"ext_latency=1ms\next_rd_bw=1MBps\nclock_freq_ghz=10\next_requests_in_flight=1"
    table = (ROOT / "power/coefficients.def").read_text()
    coefficients = re.findall(r"^NPU_\w+\((\w+), ([\d.]+),", table, re.MULTILINE)
    for first in range(0, len(coefficients), 8):
        some = {key: float(value) for key, value in coefficients[first : first + 8]}
        yield COEFFICIENT_FILE, json.dumps(some).encode()


for number, (kind, content) in enumerate(seeds()):
    Path(sys.argv[1], f"seed{number}").write_bytes(bytes([kind]) + content)
