"""Helpers for scripts that test kernels."""

from typing import Any

import numpy as np

from .. import remote
from ..errors import InvalidInputError
from .dtypes import VECTOR_BITS, DataType, get_binary_op_result_type, get_range, hw_native_vdtype

__all__ = [
    "double_elem_width",
    "get_binary_op_result_type",
    "get_range",
    "get_rpc_session",
    "hw_native_vdtype",
    "rand",
    "resolve_dtype_alias",
]

resolve_dtype_alias = DataType


def double_elem_width(vdtype: object) -> DataType:
    """The vector whose lanes are twice as wide, and if need be half as many. 32 bits stay so."""
    dtype = DataType(vdtype)
    if dtype.bits == 32:
        return dtype
    wide = dtype.with_bits(2 * dtype.bits)
    return wide if wide.total_bits <= VECTOR_BITS else wide.with_lanes(dtype.lanes // 2)


def get_rpc_session(
    session_timeout: int | None = None,
    rpc_key: str | None = None,
    tracker_host: str | None = None,
    tracker_port: int | str | None = None,
    **settings: Any,
) -> remote.RpcSession:
    """`gpnpu.get_rpc_session`, in the vendor's order. A session holds no device, so the timeout
    limits the wait for one."""
    return remote.get_rpc_session(
        rpc_key, tracker_host, tracker_port, **{"wait": session_timeout, **settings}
    )


def rand(
    shape: Any,
    dtype: object,
    low: float | None = None,
    high: float | None = None,
    enable_corner_values: bool = True,
    return_python_type: bool = False,
) -> Any:
    """Numbers from `low` up to but not including `high`, by default of the whole type. Unless told
    otherwise, both ends and 0 are among them. A shape of 1 gives a scalar. `np.random.seed` fixes
    them."""
    kind = DataType(dtype).element_of
    least, greatest = get_range(kind)
    least = least if low is None else low
    if high is not None:
        greatest = (
            float(np.nextafter(np.array(high, kind), np.array(-np.inf, kind)))
            if kind.is_floating
            else high - 1
        )
    if least > greatest:
        raise InvalidInputError(f"no {kind} lies from {low} up to {high}")
    if kind.is_floating:
        # Most products of two then stay finite.
        spread = min((greatest - least) / 6, 700 if kind.is_float16 else 1e6)
        numbers = np.random.normal((least + greatest) / 2, spread, shape).clip(least, greatest)
    else:
        numbers = np.random.randint(int(least), int(greatest) + 1, shape, np.int64)
    corners = [least, greatest, *[0] * (least < 0 < greatest)]
    if enable_corner_values and numbers.size > len(corners):
        numbers.flat[np.random.choice(numbers.size, len(corners), replace=False)] = corners
    result = numbers.astype(kind)[0] if shape == 1 else numbers.astype(kind)
    return result.tolist() if return_python_type else result
