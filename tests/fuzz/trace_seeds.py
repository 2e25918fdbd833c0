"""Writes a trace, and the contents of others as trace_fuzz.c takes them."""

import ctypes
import struct
import sys
import tempfile
from pathlib import Path

from small_programs import compiled_programs

HEADER_BYTES = 12
HARDWARE = [
    "",
    "--dram=lpddr5-6400",
    "--num-cores=2 --ext-bw=8GBps",
    "--num-cores=3 --dram=ddr4-2400 --dram-channels=2",
]
ZSTD = ctypes.CDLL("libzstd.so.1")


def unsealed(trace):
    contents, at = b"", HEADER_BYTES
    while at < len(trace):
        _, core, size, packed = struct.unpack_from("<BBII", trace, at)
        plain = ctypes.create_string_buffer(size)
        sizes = ctypes.c_size_t(size), ctypes.c_size_t(packed)
        assert ZSTD.ZSTD_decompress(plain, sizes[0], trace[at + 10 :], sizes[1]) == size
        contents += struct.pack("<BH", core, size) + plain.raw if size else b""
        at += 10 + packed + 8
    return contents


with tempfile.TemporaryDirectory() as scratch:
    for number, options in enumerate(HARDWARE):
        for gpnpu, program in compiled_programs(
            Path(scratch), ["--array-size=8", *options.split()]
        ):
            gpnpu("run", program, "--timing-only", "--no-db", "--trace=recorded")
            recorded = Path(scratch, "recorded").read_bytes()
            Path(sys.argv[1], f"{program.stem}_{number}").write_bytes(unsealed(recorded))
    Path(sys.argv[1], "sealed").write_bytes(recorded)
