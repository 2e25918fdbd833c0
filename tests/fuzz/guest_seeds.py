"""Writes the code and descriptors of compiled models, as guest_fuzz.c takes them."""

import struct
import sys
import tempfile
from pathlib import Path

from small_programs import compiled_programs

SLOTS, PT_LOAD, PF_X, PF_W = 4, 1, 1, 2
CODE, READ_ONLY, WRITABLE = range(3)


def seed_of(elf, large_array, cores):
    entry, table = struct.unpack_from("<II", elf, 24)
    slots, contents = b"", b""
    for index in range(struct.unpack_from("<H", elf, 44)[0]):
        form, offset, address, _, size, _, flags = struct.unpack_from(
            "<7I", elf, table + 32 * index
        )
        if form == PT_LOAD and size:
            kind = CODE if flags & PF_X else WRITABLE if flags & PF_W else READ_ONLY
            slots += struct.pack("<IHH", address, (size + 3) // 4, kind)
            contents += elf[offset : offset + size] + bytes(-size % 4)
    assert len(slots) <= 8 * SLOTS
    header = struct.pack("<4BI", large_array, cores - 1, 1, 2 * large_array, entry)
    return header + slots.ljust(8 * SLOTS, b"\0") + contents


with tempfile.TemporaryDirectory() as scratch:
    for large, count in ((0, 1), (1, 1), (0, 2)):
        hardware = [f"--array-size={4 << large}", f"--num-cores={count}"]
        for _, program in compiled_programs(Path(scratch), hardware):
            seed = seed_of(program.read_bytes(), large, count)
            Path(sys.argv[1], f"{program.stem}_{large}_{count}").write_bytes(seed)
