"""Records what a client and a server on loopback say to each other, into the folder named."""

import json
import os
import struct
import sys
import tempfile
from pathlib import Path

from serving import (
    ACCEPTED,
    ALIVE,
    FAILURE,
    GREETING,
    IMAGE,
    JOB,
    REQUEST,
    RESULT,
    TEXT,
    Server,
    message,
    overhear,
)
from small_models import save_difference
from support import Gpnpu

TO_SERVER, FRAMED_JOB, TO_CLIENT, FRAMED_RESULT, TRACKER_TO_CLIENT, TRACKER_TO_SERVER = range(6)
RUNS = [
    ("run", "tiny.onnx"),
    ("run", "tiny.onnx", "--product=QC-N", "--num-cores=2", "--ocm-size=256kB", "--check"),
    ("run", "tiny.onnx", "--product=QC-N", "--dram=ddr4-2400", "--timing-only"),
    ("launch", "k.cl", "twice", "random:8", "--global=8", "--array-size=4", "--ocm-size=256kB"),
]


def blob(content):
    assert len(content) < 1 << 21
    size = len(content)
    return bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + content


def conversations(gpnpu):
    save_difference(gpnpu.folder / "tiny.onnx", shape=(4, 96))
    kernel = "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }"
    (gpnpu.folder / "k.cl").write_text(kernel)
    server = Server(gpnpu, gpnpu.folder / "log", "--cache-size=0")
    try:
        return [overhear(gpnpu, server, *words) for words in RUNS]
    finally:
        server.stop()


def seeds(gpnpu):
    heard = conversations(gpnpu)
    for said in heard:
        yield FRAMED_JOB, blob(said[JOB]) + said[IMAGE]
    said = heard[0]
    digest = slice(said[REQUEST][0] + 2, said[REQUEST][0] + 34)
    said[REQUEST] = said[REQUEST].replace(said[REQUEST][digest], bytes(32))
    yield TO_SERVER, GREETING + b"".join(message(k, said[k]) for k in (REQUEST, IMAGE, JOB))
    yield FRAMED_RESULT, said[RESULT]
    start = GREETING + message(ALIVE, b"") + message(ACCEPTED, b"\1") + message(ACCEPTED, b"\0")
    yield TO_CLIENT, start + message(TEXT, b"\1hello") + message(RESULT, said[RESULT])
    yield TO_CLIENT, start + message(FAILURE, b"\3" + blob(b"it faulted"))
    summary = [0, {"server_info": [{"key": "server:other"}, {"key": "server:k"}]}]
    yield TRACKER_TO_CLIENT, f'{json.dumps(summary)}\n[0, ["host", 9, "k:1"]]\n'.encode() + start
    yield TRACKER_TO_SERVER, b'0\n["k:1"]\n' + struct.pack("<I", 1) + b"0"


for name in [name for name in os.environ if name.startswith("GPNPU_RPC_")]:
    del os.environ[name]
os.environ["GPNPU_RPC_SECRET"] = "none"
with tempfile.TemporaryDirectory() as scratch:
    command = Gpnpu(Path(os.environ["GPNPU"]).resolve(), Path(scratch))
    for number, (kind, content) in enumerate(seeds(command)):
        Path(sys.argv[1], f"seed{number}").write_bytes(bytes([kind]) + content)
