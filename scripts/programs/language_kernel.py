"""Runs a kernel written in Python on as many rows as its argument says."""

# The kernel language's annotations are values, which mypy does not take for types.
# mypy: ignore-errors

import sys

import numpy as np

from gpnpu.aipu import script as S

Floats = S.ptr("fp32", "global")


@S.prim_func
def soften(x: Floats, rows: S.i32):
    for row in S.tec_range(rows):
        for i in range(row * 256, row * 256 + 256, 8):
            lanes = x[i : i + 8]
            x[i : i + 8] = lanes * S.rsqrt(lanes * lanes + 1)


count = int(sys.argv[1])
soften(np.ones(count * 256, np.float32), count)
