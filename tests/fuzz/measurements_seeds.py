"""Writes tables of latencies, as spreadsheets save them, into the folder that is named."""

import csv
import sys
from pathlib import Path

ROWS = [
    ["A title"],
    ["Model", "Latency (ms)", "options"],
    ["zoo:resnet18", "2.5", "--precision int8 --shape x=1x3x224x224 --num-cores=2"],
    ["# a comment"],
    ['a "b".onnx', "0,25", "--set 'dram_cl=20' --dram hbm3 --product QC-N --steady-state"],
    ["llama", "40 us", "--prompt-ids 5,77 --new-tokens 4 --max-size n=3 --image-mean 1,2,3"],
    ["m", "1e3", "--calibration-method percentile:99 --weight-block 32 --ccl-op-nodes a=b -i x"],
]

for number, (delimiter, encoding) in enumerate(
    [(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-16")]
):
    with Path(sys.argv[1], f"seed{number}").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(ROWS)
