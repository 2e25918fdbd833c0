"""The ways to write a mask."""

import re
from collections.abc import Sequence

import numpy as np

from ..errors import InvalidInputError
from ._code import require_tecs
from ._values import Value, describe
from .dtypes import BOOL, MOST_LANES, PES_PER_TEC


def mask_flags(spelled: object) -> list[bool]:
    """From booleans, or from patterns with repeat counts: "3T5F", or "4FT" for FT four times."""
    if isinstance(spelled, str):
        if not re.fullmatch(r"([1-9]\d{0,3})?[TF]+((_|_?[1-9]\d{0,3})[TF]+)*", spelled):
            raise InvalidInputError(
                f'the mask is {spelled!r}; expected counts and patterns of T and F, as in "3T5F"'
            )
        runs = re.findall(r"(\d*)([TF]+)", spelled)
        spelled = [flag == "T" for count, run in runs for flag in run * int(count or 1)]
    flags = list(spelled) if isinstance(spelled, list | tuple | np.ndarray) else []
    if not 0 < len(flags) <= MOST_LANES or not all(isinstance(f, bool | np.bool_) for f in flags):
        raise InvalidInputError(
            f"the mask is {describe(spelled)}; expected a comparison, booleans or a string"
        )
    return [bool(flag) for flag in flags]


def constant_mask(flags: Sequence[bool]) -> Value:
    require_tecs("a mask")

    def part(own: Sequence[bool]) -> str:
        bits = sum(flag << pe for pe, flag in enumerate(own))
        return {0: "0", (1 << PES_PER_TEC) - 1: "1"}.get(bits, f"({bits:#x} >> tec_lane & 1)")

    starts = range(0, len(flags), PES_PER_TEC)
    return Value(BOOL.with_lanes(len(flags)), [part(flags[s : s + PES_PER_TEC]) for s in starts])


def as_mask(spelled: object, lanes: int) -> Value | None:
    """None is all lanes. False fills the rest of a constant mask."""
    if spelled is None:
        return None
    if lanes == 1:
        raise InvalidInputError("a scalar takes no mask")
    if isinstance(spelled, Value):
        if spelled.dtype != BOOL.with_lanes(lanes):
            raise InvalidInputError(f"the mask is {spelled!r}; expected boolx{lanes}")
        return spelled
    flags = mask_flags(spelled)
    if len(flags) > lanes:
        raise InvalidInputError(f"the mask has {len(flags)} lanes, but the vector has {lanes}")
    return constant_mask(flags + [False] * (lanes - len(flags)))
