"""gpnpu: a cycle-level simulator and profiler for general-purpose NPUs."""

from . import commands
from ._log import DisableLogger
from ._native import decode as _decode
from ._native import lib as _lib
from .errors import (
    Error,
    FaultError,
    FreedHandleError,
    HostError,
    InvalidInputError,
    MissingExtraError,
    UnsupportedError,
)
from .hardware import HWConfig
from .kernels import Kernel, bind, get_kernel_from_binary, import_cl, tiling_func
from .profile import Profile
from .sweeps import sweep

__version__ = _decode(_lib.gpnpu_version())

__all__ = [
    "DisableLogger",
    "Error",
    "FaultError",
    "FreedHandleError",
    "HWConfig",
    "HostError",
    "InvalidInputError",
    "Kernel",
    "MissingExtraError",
    "Profile",
    "UnsupportedError",
    "bind",
    "commands",
    "get_kernel_from_binary",
    "import_cl",
    "sweep",
    "tiling_func",
]
