"""Pictures on a device. Geometry and colour run on the array; the codecs are fixed-function blocks.

Each function takes a `stream`, as in `gpnpu.device`. Sizes are (width, height), and boxes are
(x, y, width, height).
"""

from ._pictures import (
    JpegFile,
    Picture,
    VideoFrame,
    convert,
    crop,
    crop_and_paste,
    decode,
    decode_video,
    encode_jpeg,
    normalize,
    read_video,
    resize,
    upload,
)
from ._pipeline import Pipeline, PipelineResult

__all__ = [
    "JpegFile",
    "Picture",
    "Pipeline",
    "PipelineResult",
    "VideoFrame",
    "convert",
    "crop",
    "crop_and_paste",
    "decode",
    "decode_video",
    "encode_jpeg",
    "normalize",
    "read_video",
    "resize",
    "upload",
]
