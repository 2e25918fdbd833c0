"""Kernels in Python, in the language of Arm China's Compass DSL. See the manual's language.md."""

from typing import Any

from . import script, testing, tir, utils
from ._source import KernelError
from .dtypes import DataType, get_range, hw_native_vdtype
from .executor import Executor
from .tir import BuildManager
from .utils import get_rpc_session, resolve_dtype_alias

__all__ = [
    "BuildManager",
    "DataType",
    "Executor",
    "KernelError",
    "get_range",
    "get_rpc_session",
    "hw_native_vdtype",
    "resolve_dtype_alias",
    "script",
    "testing",
    "tir",
    "utils",
]


def __getattr__(name: str) -> Any:
    return tir.__getattr__(name)
