"""Writes assembly and machine code into the folder that is named."""

import os
import re
import struct
import sys
import tempfile
from pathlib import Path

from small_models import save_convnet
from support import ROOT, Gpnpu

SYNTAX = r"""
    .macro twice reg   /* a comment; @all nop */
    @all add \reg, \reg, $t0 ; @!t1 fadd.s ft0, ft1, $fa0, rtz
    .endm
size = 4 * (1 + 2)     // another
again\@: @t0 li a0, size << 20
    @all mv a1, a2 # and a third
    @all fsq.b ft0, -4(sp)
    lane.read a0, t1
    fence 0, rw
    fcvt.s.h ft0, ft1, rup
    .ascii "@all; \"#"
    li a0, ';'
"""

folder = Path(sys.argv[1])
(folder / "syntax.s").write_text(SYNTAX)

rows = re.findall(r'"([\w.]+)", +(0x\w+)', (ROOT / "isa" / "insns.def").read_text())
for start in range(0, len(rows), 16):
    part = rows[start : start + 16]
    (folder / f"names{start}.s").write_text("".join(f"@all {name} t0, t1, 2\n" for name, _ in part))
    words = b"".join(struct.pack("<3I", int(bits, 16), 0x0B, int(bits, 16)) for _, bits in part)
    (folder / f"words{start}").write_bytes(words)

with tempfile.TemporaryDirectory() as scratch:
    gpnpu = Gpnpu(Path(os.environ["GPNPU"]).resolve(), Path(scratch))
    gpnpu("compile", save_convnet(gpnpu.folder / "net.onnx"), "--emit", "asm", "-o", "net.s")
    lines = (gpnpu.folder / "net.s").read_text().splitlines()
by_mnemonic = {line.split()[line.split()[0] == "@all"]: line for line in lines if line.strip()}
(folder / "compiled.s").write_text("\n".join(by_mnemonic.values()))
