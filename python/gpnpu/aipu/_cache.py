"""Built kernels, kept by their source so that clang runs once for each."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .._core import Options
from .._native import LIBRARY, call, encode, ffi, lib
from ..errors import writing
from ..hardware import HWConfig
from ..kernels import Kernel, get_kernel_from_binary

_MOST_KEPT = 1024


def _folder() -> Path:
    given = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (given if given.is_absolute() else Path.home() / ".cache") / "gpnpu" / "kernels"


def _compile(source: str, options: Sequence[str], folder: str) -> Path:
    text, program = Path(folder, "kernel.cl"), Path(folder, "kernel.elf")
    with writing(text):
        text.write_text(source)
    words = [ffi.new("char[]", encode(word)) for word in (*options, text, "-o", program)]
    with Options({}, quiet=True) as chosen:
        call(lib.gpnpu_tool_run, lib.GPNPU_TOOL_CC, words, len(words), chosen)
    return program


def _keep(program: Path, kept: Path) -> None:
    """A cache that cannot be written only costs time."""
    with contextlib.suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=kept.parent, delete=False) as partial:
            partial.write(program.read_bytes())
        os.replace(partial.name, kept)
        for old in sorted(kept.parent.iterdir(), key=os.path.getmtime)[:-_MOST_KEPT]:
            old.unlink()


def built(source: str, name: str, options: Sequence[str], hw: HWConfig) -> Kernel:
    library = LIBRARY.stat()
    facts = (
        source,
        list(options),
        library.st_size,
        library.st_mtime_ns,
        os.environ.get("GPNPU_CLANG"),
    )
    kept = _folder() / f"{hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]}.elf"
    with contextlib.suppress(OSError, ValueError):  # it is absent or damaged
        return get_kernel_from_binary(kept, name=name, hw_config=hw)
    with tempfile.TemporaryDirectory() as folder:
        program = _compile(source, options, folder)
        _keep(program, kept)
        return get_kernel_from_binary(program, name=name, hw_config=hw)
