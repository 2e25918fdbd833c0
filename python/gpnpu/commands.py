"""Each command of `gpnpu` as a function that takes its argument list.

    report = gpnpu.commands.run(["zoo:resnet18", "--timing-only", "--json"]).json()

`as` is spelled `as_`. Bad input, a fault and a failure of the host are raised.
"""

import functools
import json
import re
import subprocess
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from . import errors
from ._log import log
from ._native import COMMAND, encode, setting

_EXCEPTIONS = {2: errors.InvalidInputError, 3: errors.FaultError, 4: errors.HostError}


class Result(NamedTuple):
    """`status` is 1 if a comparison failed. That of `exec` is the program's own."""

    status: int
    stdout: str
    stderr: str

    def json(self) -> Any:
        return json.loads(self.stdout)


def main(arguments: Sequence[object]) -> Result:
    """Runs `gpnpu` with these arguments, the first of which is the command."""
    if isinstance(arguments, str | bytes):
        raise errors.InvalidInputError(f"the arguments are one string, {arguments!r}; give a list")
    if not isinstance(arguments, Iterable):
        raise errors.InvalidInputError(f"the arguments are {arguments!r}; give a list")
    words = [encode(setting(argument)) for argument in arguments]
    done = subprocess.run(
        [COMMAND, *words], capture_output=True, encoding="utf-8", errors="surrogateescape"
    )
    status, message = done.returncode, done.stderr.strip().removeprefix("gpnpu: ")
    programs_own = words[:1] == [b"exec"] and not re.search("^gpnpu: ", done.stderr, re.MULTILINE)
    if status < 0:
        raise errors.HostError(f"gpnpu was ended by signal {-status}: {message}")
    if status in _EXCEPTIONS and not programs_own:
        raise _EXCEPTIONS[status](message)
    if message:
        log.info("%s", message)
    return Result(status, done.stdout, done.stderr)


@functools.cache
def _summaries() -> dict[str, str]:
    listing = main(["--help"]).stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    return dict(re.findall(r"^  (\w+) +(.*)", listing, re.MULTILINE))


def __dir__() -> list[str]:
    return ["Result", "main", *("as_" if name == "as" else name for name in _summaries())]


def __getattr__(name: str) -> Callable[..., Result]:
    word = name.removesuffix("_")
    if name.startswith("_") or word not in _summaries():
        raise AttributeError(f"there is no command {name!r}; see dir(gpnpu.commands)")

    def command(arguments: Sequence[object] = ()) -> Result:
        is_list = isinstance(arguments, Iterable) and not isinstance(arguments, str | bytes)
        return main([word, *arguments] if is_list else arguments)

    command.__name__, command.__doc__ = name, _summaries()[word]
    return command
