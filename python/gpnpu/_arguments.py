"""Checking what a caller passes to a device."""

import operator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ._tensors import type_code
from .errors import InvalidInputError

T = TypeVar("T")


def expect(value: object, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise InvalidInputError(f"{what} is a {type(value).__name__}; expected a {kind.__name__}")
    return value


def whole(value: Any, what: str, least: int = 0, most: int = 2**31 - 1) -> int:
    try:
        if least <= (number := operator.index(value)) <= most:
            return number
    except TypeError:
        pass
    raise InvalidInputError(f"{what} is {value!r}; expected a whole number from {least} to {most}")


def element_type(dtype: DTypeLike) -> np.dtype[Any]:
    try:
        found = np.dtype(dtype)
    except (TypeError, ValueError):
        raise InvalidInputError(f"{dtype!r} is not a numpy type, such as 'float32'") from None
    type_code(found, "the memory")
    return found.newbyteorder("=")
