"""AIPUBuilder's tools, as names for gpnpu's commands. Installing the package makes each a program.

Each function reads `sys.argv`, prints what the command prints, and gives its exit status.
"""

import subprocess
import sys
from collections.abc import Callable

from ._native import COMMAND


def _tool(name: str, *command: str) -> Callable[[], int]:
    meaning = f"{name} is `gpnpu {' '.join(command)}`."

    def tool() -> int:
        if {"-h", "--help"} & {*sys.argv[1:]}:
            print(meaning, end="\n\n")
        sys.stdout.flush()
        status = subprocess.run([COMMAND, *command, *sys.argv[1:]]).returncode
        return status if status >= 0 else 128 - status

    tool.__name__ = tool.__qualname__ = name
    tool.__doc__ = meaning
    return tool


aipuparser = _tool("aipuparser", "compile", "--emit", "graph")
aipuopt = _tool("aipuopt", "quantize")
aipugb = _tool("aipugb", "compile")
aipubuild = _tool("aipubuild", "compile")
aipugsim = _tool("aipugsim", "run")
aipurun = _tool("aipurun", "run")
aipuocc = _tool("aipuocc", "cc")
aipuoas = _tool("aipuoas", "as")
aipuold = _tool("aipuold", "ld")
