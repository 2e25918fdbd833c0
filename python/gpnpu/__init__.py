"""gpnpu: a cycle-level simulator and profiler for general-purpose NPUs."""

from . import commands, device, directive_builder, media, ops, rpc, tools
from ._log import DisableLogger
from ._native import decode as _decode
from ._native import lib as _lib
from .device import (
    AIPUJob,
    AIPUModel,
    get_cluster_number,
    get_core_number,
    get_cur_freq,
    get_device_status,
    get_device_version,
)
from .errors import (
    ChimeraValidationDifference,
    Error,
    FaultError,
    FreedHandleError,
    HostError,
    InvalidInputError,
    MissingExtraError,
    UnsupportedError,
)
from .fitting import fit
from .generation import Generation, generate
from .graph import Graph, run_graph, run_node
from .hardware import HWConfig
from .job import DEFAULT_HEARTBEAT_PERIOD, DEFAULT_MAX_REGION_CYCLES, ChimeraJob, FixedPointModel
from .kernels import Kernel, bind, get_kernel_from_binary, import_cl, tiling_func
from .ops import Tensor
from .profile import Profile
from .quantization import quantize
from .remote import RpcSession, get_rpc_session
from .sweeps import sweep
from .tools import (
    aipubuild,
    aipugb,
    aipugsim,
    aipuoas,
    aipuocc,
    aipuold,
    aipuopt,
    aipuparser,
    aipurun,
)
from .workloads import run_workload

__version__ = _decode(_lib.gpnpu_version())

__all__ = [
    "DEFAULT_HEARTBEAT_PERIOD",
    "DEFAULT_MAX_REGION_CYCLES",
    "AIPUJob",
    "AIPUModel",
    "ChimeraJob",
    "ChimeraValidationDifference",
    "DisableLogger",
    "Error",
    "FaultError",
    "FixedPointModel",
    "FreedHandleError",
    "Generation",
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
    "aipubuild",
    "aipugb",
    "aipugsim",
    "aipuoas",
    "aipuocc",
    "aipuold",
    "aipuopt",
    "aipuparser",
    "aipurun",
    "bind",
    "commands",
    "device",
    "directive_builder",
    "fit",
    "generate",
    "get_cluster_number",
    "get_core_number",
    "get_cur_freq",
    "get_device_status",
    "get_device_version",
    "get_kernel_from_binary",
    "get_rpc_session",
    "import_cl",
    "media",
    "ops",
    "quantize",
    "rpc",
    "run_graph",
    "run_node",
    "run_workload",
    "sweep",
    "tiling_func",
    "tools",
]
