"""Writes debuggers' sessions, as gdb_fuzz.c takes them, into the folder that is named."""

import sys
from pathlib import Path

ITEM = f"{10001:x}"
VISITS = [
    ["qSupported:x", "QStartNoAckMode", "qAttached", "qC", "vCont?", "?", "$g#00", "k"],
    ["qXfer:features:read:target.xml:0,ff", "qXfer:threads:read::0,ff", "vFile:fstat:1"],
    ["g", "G00000000", "p20", "P5=01000000", "P20=04000100", "c"],
    ["m10000,8", "me0000000,8", "Mf0000000,2:abcd", "M4fc00000,1:01", "D"],
    [f"Hg{ITEM}", f"T{ITEM}", "g", "P6=ffffffff", "mf0000000,4", f"vCont;s:{ITEM};c", "C05"],
    ["Z0,10040,4;X7,26000522001327", "Z2,e0000000,4", "Z4,f0000ff0,8", "c", "z0,10040,4", "c"],
    [f"qRcmd,{text.encode().hex()}" for text in ("cycle", "region", "acc 1", "registers", "pe 3")],
]
INTO_THE_KERNEL = ["Z0,20001160,4", "c", "z0,20001160,4"]

for number, packets in enumerate(VISITS + [INTO_THE_KERNEL + each for each in VISITS]):
    Path(sys.argv[1], f"seed{number}").write_text("\n".join(packets))
