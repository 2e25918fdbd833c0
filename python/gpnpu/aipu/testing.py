"""Compares a kernel's results with what was expected."""

from typing import Any

import numpy as np

from .utils import rand

__all__ = ["assert_allclose", "rand"]

_LAST_PLACES = 2


def assert_allclose(
    actual: Any, desired: Any, rtol: float | None = None, atol: float | None = None
) -> None:
    """The types must be the same. By default integers must be equal, and floats within 1e-6 or two
    units in the last place. With both tolerances 0, floats must be equal too."""
    found, wanted = np.asarray(actual), np.asarray(desired)
    if found.dtype != wanted.dtype:
        raise AssertionError(f"the result is {found.dtype}, but {wanted.dtype} was expected")
    is_real = "float" in found.dtype.name
    atol = (1e-6 if is_real else 0) if atol is None else atol
    if is_real and (atol or rtol):
        whole = f"int{found.itemsize * 8}"
        apart = np.abs(found.view(whole).astype(np.float64) - wanted.view(whole))
        is_near = (apart <= _LAST_PLACES) & np.isfinite(found) & np.isfinite(wanted)
        found = np.where(is_near, wanted, found)
    np.testing.assert_allclose(found.astype(np.float64), wanted.astype(np.float64), rtol or 0, atol)
