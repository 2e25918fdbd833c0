"""Converting a model's precision, and seeing what that costs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ._core import Inputs, Model, Options, Shapes
from ._feeds import Feeds
from ._log import log
from ._native import StrPath, call, decode, encode, ffi, lib


def quantize(
    model: StrPath,
    path: StrPath,
    precision: str = "int8",
    *,
    calibration: StrPath | Feeds | Sequence[StrPath | Feeds] = None,
    shapes: Shapes = None,
    **options: Any,
) -> dict[str, Any]:
    """Writes the model as ONNX in that precision, as `gpnpu quantize` does, and gives its JSON: the
    error against the float model on the calibration data.

    A sample is a path or a dict of arrays. For a decoder it needs only the token ids. Further
    keywords are the command's options, such as `weight_block`.
    """
    samples = [calibration] if isinstance(calibration, Mapping) else calibration
    texts = ffi.new("char *[2]")
    with Options({"precision": precision, "calibration": samples, **options}) as chosen:
        given = (Model.open(model), Inputs(None, shapes), chosen, encode(path), lib.GPNPU_JSON)
        call(lib.gpnpu_quantize_and_compare, texts, texts + 1, *given)
    report, notices = (decode(ffi.gc(pointer, lib.gpnpu_text_free)) for pointer in texts)
    for notice in notices.splitlines():
        log.warning("%s", notice)
    return dict(json.loads(report))
