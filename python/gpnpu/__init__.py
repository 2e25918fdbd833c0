"""gpnpu: a cycle-level simulator and profiler for general-purpose NPUs."""

import importlib as _importlib
from typing import TYPE_CHECKING

from ._log import DisableLogger
from ._native import decode as _decode
from ._native import lib as _lib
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

# Each of these modules is imported when it, or one of its names, is first used.
_NAMES = {
    "commands": (),
    "device": (
        "AIPUJob",
        "AIPUModel",
        "get_cluster_number",
        "get_core_number",
        "get_cur_freq",
        "get_device_status",
        "get_device_version",
    ),
    "directive_builder": (),
    "fitting": ("fit",),
    "generation": ("Generation", "generate"),
    "graph": ("Graph", "run_graph", "run_node"),
    "hardware": ("HWConfig",),
    "job": (
        "DEFAULT_HEARTBEAT_PERIOD",
        "DEFAULT_MAX_REGION_CYCLES",
        "ChimeraJob",
        "FixedPointModel",
    ),
    "kernels": ("Kernel", "bind", "get_kernel_from_binary", "import_cl", "tiling_func"),
    "media": (),
    "ops": ("Tensor",),
    "profile": ("Profile",),
    "quantization": ("quantize",),
    "remote": ("RpcSession", "get_rpc_session"),
    "rpc": (),
    "sweeps": ("sweep",),
    "tools": (
        "aipubuild",
        "aipugb",
        "aipugsim",
        "aipuoas",
        "aipuocc",
        "aipuold",
        "aipuopt",
        "aipuparser",
        "aipurun",
    ),
    "workloads": ("run_workload",),
}

if TYPE_CHECKING:
    from . import commands, device, directive_builder, media, ops, rpc, tools
    from .device import (
        AIPUJob,
        AIPUModel,
        get_cluster_number,
        get_core_number,
        get_cur_freq,
        get_device_status,
        get_device_version,
    )
    from .fitting import fit
    from .generation import Generation, generate
    from .graph import Graph, run_graph, run_node
    from .hardware import HWConfig
    from .job import (
        DEFAULT_HEARTBEAT_PERIOD,
        DEFAULT_MAX_REGION_CYCLES,
        ChimeraJob,
        FixedPointModel,
    )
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
else:

    def __getattr__(name: str) -> object:
        for home, names in _NAMES.items():
            if name == home or name in names:
                module = _importlib.import_module(f".{home}", __name__)
                return globals().setdefault(
                    name, getattr(module, name) if name in names else module
                )
        raise AttributeError(f"module 'gpnpu' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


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
