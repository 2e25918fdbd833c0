"""Every intrinsic. Importing a family adds its rows to the table."""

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
