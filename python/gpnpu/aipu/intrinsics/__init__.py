"""Every intrinsic. Importing a family adds its rows to the table.

An intrinsic runs in Python, on values that write OpenCL C. The PEs of a TEC pass lanes through
memory with no barrier, so it must write no branch on a vector: use `select` or `function_apart`.
"""

from . import (  # noqa: F401
    arithmetic,
    bitwise,
    comparison,
    control,
    conversion,
    functions,
    memory,
    permutation,
    products,
    transfers,
)
from .table import TABLE, manual

__all__ = ["TABLE", "manual"]
