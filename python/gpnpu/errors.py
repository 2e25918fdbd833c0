"""The exceptions that gpnpu raises. Each is an `Error`, and the built-in kind nearest to it."""

import importlib
from typing import Any


class Error(Exception):
    """The base of them all."""


class InvalidInputError(Error, ValueError):
    """Malformed or contradictory input: a wrong name, shape, type, option or file."""


class UnsupportedError(Error, NotImplementedError):
    """Valid input that gpnpu cannot handle."""


class FaultError(Error, RuntimeError):
    """The simulated program faulted."""


class HostError(Error, OSError):
    """The host failed: memory, disk or network."""


class FreedHandleError(InvalidInputError):
    """An object was used after it was closed."""


class MissingExtraError(Error, ImportError):
    """An optional package is not installed."""


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Imports an optional package, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as cause:
        raise MissingExtraError(
            f"{purpose} needs {module}; install it with: pip install 'gpnpu[{extra}]'"
        ) from cause
