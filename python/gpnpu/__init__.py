"""gpnpu: a cycle-level simulator and profiler for general-purpose NPUs."""

from . import commands, device, media, ops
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
from .graph import Graph, run_graph, run_node
from .hardware import HWConfig
from .job import ChimeraJob
from .kernels import Kernel, bind, get_kernel_from_binary, import_cl, tiling_func
from .ops import Tensor
from .profile import Profile
from .remote import RpcSession, get_rpc_session
from .sweeps import sweep

__version__ = _decode(_lib.gpnpu_version())

__all__ = [
    "ChimeraJob",
    "DisableLogger",
    "Error",
    "FaultError",
    "FreedHandleError",
    "Graph",
    "HWConfig",
    "HostError",
    "InvalidInputError",
    "Kernel",
    "MissingExtraError",
    "Profile",
    "RpcSession",
    "Tensor",
    "UnsupportedError",
    "bind",
    "commands",
    "device",
    "get_kernel_from_binary",
    "get_rpc_session",
    "import_cl",
    "media",
    "ops",
    "run_graph",
    "run_node",
    "sweep",
    "tiling_func",
]
