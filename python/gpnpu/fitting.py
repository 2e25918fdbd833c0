"""Fitting hardware to the latencies of a real chip."""

import json
from collections.abc import Sequence
from typing import Any

from ._core import Options
from ._native import Handle, StrPath, call, encode, fetch, lib, text
from .hardware import HWConfig, hardware_handle


def fit(
    measurements: StrPath,
    hw_config: HWConfig | None = None,
    output: StrPath | None = None,
    *,
    parameters: str | Sequence[str] | None = None,
) -> dict[str, Any]:
    """Fits `parameters` of `hw_config` to a CSV file, as `gpnpu fit` does, and gives its JSON.

    `output` gets the fitted hardware's file.
    """
    keys = parameters if parameters is None or isinstance(parameters, str) else ",".join(parameters)
    with Options({}, quiet=True) as options:
        given = encode(measurements), hardware_handle(hw_config), keys, options
        result = Handle(
            fetch("gpnpu_fit *", lib.gpnpu_fit_measurements, *given), lib.gpnpu_fit_free
        )
    with result:
        if output is not None:
            call(lib.gpnpu_fit_write, result, encode(output))
        return dict(json.loads(text(lib.gpnpu_fit_report, result, lib.GPNPU_JSON)))
