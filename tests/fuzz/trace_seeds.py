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


def with_hardware_of_keys(description, keys):
    """Keeps only those parameters, so that most mutations fall on the events."""
    start = end = description.index(b"\x0aarray_size")
    kept = []
    for _ in range(description[start - 1]):
        entry = description[end : end + 1 + description[end] + 8]
        kept += [entry] * entry[1:].startswith(keys)
        end += len(entry)
    hardware = b"".join(kept)
    # A version and a varint of two bytes, the length, come first.
    length = (description[1] & 0x7F | description[2] << 7) - (end - start - len(hardware))
    head = bytes([description[0], length & 0x7F | 0x80, length >> 7]) + description[3 : start - 1]
    return head + bytes([len(kept)]) + hardware + description[end:]


def unsealed(trace, keys):
    contents, at = b"", HEADER_BYTES
    while at < len(trace):
        _, core, size, packed = struct.unpack_from("<BBII", trace, at)
        plain = ctypes.create_string_buffer(size)
        sizes = ctypes.c_size_t(size), ctypes.c_size_t(packed)
        assert ZSTD.ZSTD_decompress(plain, sizes[0], trace[at + 10 :], sizes[1]) == size
        chunk = plain.raw if contents else with_hardware_of_keys(plain.raw, keys)
        contents += struct.pack("<BH", core, len(chunk)) + chunk if chunk else b""
        at += 10 + packed + 8
    return contents


with tempfile.TemporaryDirectory() as scratch:
    for number, options in enumerate(HARDWARE):
        for gpnpu, program in compiled_programs(
            Path(scratch), ["--array-size=8", *options.split()]
        ):
            gpnpu("run", program, "--timing-only", "--no-db", "--trace=recorded")
            recorded = Path(scratch, "recorded").read_bytes()
            keys = (b"num_cores", b"ext_bw", *[b"dram"] * ("dram" in options))
            seed = unsealed(recorded, b"" if program.stem == "pool" else keys)
            Path(sys.argv[1], f"{program.stem}_{number}").write_bytes(seed)
    Path(sys.argv[1], "sealed").write_bytes(recorded)
