"""Building programs for the device in tests."""

import shutil
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
HEADERS = "".join(f"#include <{name}.h>\n" for name in ("assert", "gpnpu_device", "stdio"))

needs_clang = pytest.mark.skipif(
    not (shutil.which("clang") and shutil.which("ld.lld")), reason="needs clang and lld"
)


def build(gpnpu, text, *options, name="main.c"):
    """Links the source as main.elf. C gets the usual headers, and its own lines count from 1."""
    prefix = HEADERS + "#line 1\n" if name.endswith(".c") else ""
    (gpnpu.folder / name).write_text(prefix + text)
    gpnpu("cc", name, "-o", "main.elf", *options)
    return "main.elf"
