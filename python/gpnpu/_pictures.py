"""Pictures, the operations on them, and the codecs."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._arguments import element_type, expect, whole
from ._callbacks import wait
from ._native import Handle, StrPath, fetch, ffi, lib
from ._tensors import Array, address, dense, type_code
from .device import Context, Event, Memory, Stream, fill_host, optional_stream
from .errors import InvalidInputError, import_extra

File = StrPath | bytes | bytearray | memoryview


def _names(enum: str, prefix: str) -> dict[str, int]:
    codes = sorted(ffi.typeof(enum).elements.items())
    return {name.removeprefix(prefix).lower(): code for code, name in codes}


_FORMATS = _names("gpnpu_pixel_format", "GPNPU_PIXELS_")
_FILTERS = _names("gpnpu_filter", "GPNPU_FILTER_")


def _choice(value: object, choices: Iterable[str], what: str) -> str:
    name = value.lower().replace("gray", "grey") if isinstance(value, str) else ""
    if name not in choices:
        raise InvalidInputError(f"{what} is {value!r}; expected one of {', '.join(choices)}")
    return name


def _numbers(value: Any, names: Sequence[str]) -> tuple[int, ...]:
    if not isinstance(value, Sequence | np.ndarray) or len(value) != len(names):
        raise InvalidInputError(f"expected ({', '.join(names)}), not {value!r}")
    return tuple(whole(item, name) for item, name in zip(value, names, strict=True))


def _box(box: Sequence[int] | None) -> Any:
    if box is None:
        return None
    return ffi.new("gpnpu_box *", _numbers(box, ("x", "y", "width", "height")))


class Picture(Memory):
    """Device memory that holds a picture, zeroed at first. Its array is (height, width, 3) for
    "rgb", "bgr" and "hsv", (height, width) for "grey", and flat for "yuv420" and "yuv420_full"."""

    def __init__(self, context: Context, size: Sequence[int], format: str = "rgb") -> None:
        super().__init__(context, self._shape(size, format))

    def _shape(self, size: Sequence[int], format: str) -> tuple[int, ...]:
        self.width, self.height = self.size = _numbers(size, ("width", "height"))
        self.format = _choice(format, _FORMATS, "the format")
        view = ffi.new("gpnpu_picture *", (ffi.NULL, *self.size, _FORMATS[self.format]))
        count = fetch("size_t", lib.gpnpu_picture_size, view)
        if self.format.startswith("yuv"):
            return (count,)
        return (self.height, self.width) if self.format == "grey" else (self.height, self.width, 3)


class _View:
    """A `gpnpu_picture`, which keeps the memory while it is used."""

    def __init__(self, picture: Picture, what: str = "the picture") -> None:
        self.memory = expect(picture, Picture, what).pointer
        fields = self.memory, *picture.size, _FORMATS[picture.format]
        self.pointer = ffi.new("gpnpu_picture *", fields)


def upload(
    context: Context,
    pixels: object,
    format: str | None = None,
    size: Sequence[int] | None = None,
    stream: Stream | None = None,
) -> Picture:
    """A picture of an array of bytes: RGB or grey unless `format` says. YUV420 needs its `size`."""
    array = dense(pixels, "the picture")
    planar = format is not None and _choice(format, _FORMATS, "the format").startswith("yuv")
    if size is None and (planar or array.ndim < 2):
        raise InvalidInputError("a YUV420 or flat picture needs its size=(width, height)")
    if format is None:
        format = "grey" if array.ndim == 2 else "rgb"
    picture = Picture(context, array.shape[1::-1] if size is None else size, format)
    picture.write(array.ravel() if planar else array, stream)
    return picture


def crop_and_paste(
    target: Picture,
    to: Sequence[int] | None,
    source: Picture,
    box: Sequence[int] | None = None,
    filter: str = "bilinear",
    stream: Stream | None = None,
) -> Picture:
    """Resizes the source's `box` into the target's box `to`, and gives the target. None is a whole
    picture. The filters are Pillow's "bilinear", "bicubic" and "nearest", and OpenCV's "linear"."""
    into, out_of = _View(target, "the target"), _View(source, "the source")
    code = _FILTERS[_choice(filter, _FILTERS, "the filter")]
    boxes = into.pointer, _box(to), out_of.pointer, _box(box)
    wait(lib.gpnpu_media_crop_and_paste, *boxes, code, optional_stream(stream))
    return target


def _like(
    picture: Picture, size: Sequence[int] | None = None, format: str | None = None
) -> Picture:
    expect(picture, Picture, "the picture")
    chosen = picture.size if size is None else size, picture.format if format is None else format
    return Picture(picture.context, *chosen)


def resize(
    picture: Picture, size: Sequence[int], filter: str = "bilinear", stream: Stream | None = None
) -> Picture:
    """A new picture of that size, with a filter of `crop_and_paste`."""
    return crop_and_paste(_like(picture, size), None, picture, None, filter, stream)


def crop(picture: Picture, box: Sequence[int], stream: Stream | None = None) -> Picture:
    """A new picture of what is in the box."""
    size = _numbers(box, ("x", "y", "width", "height"))[2:]
    return crop_and_paste(_like(picture, size), None, picture, box, stream=stream)


def convert(picture: Picture, format: str, stream: Stream | None = None) -> Picture:
    """A new picture in another of the formats of `Picture`."""
    target = _like(picture, format=format)
    into, out_of = _View(target), _View(picture)
    wait(lib.gpnpu_media_convert, into.pointer, out_of.pointer, optional_stream(stream))
    return target


def _by_channel(value: object, channels: int, what: str) -> list[float]:
    array = dense(value, what)
    if array.ndim > 1 or array.size not in (1, channels):
        raise InvalidInputError(
            f"{what} is {value!r}; expected one number, or one for each channel"
        )
    return [float(item) for item in np.broadcast_to(array, channels)]


def normalize(
    picture: Picture,
    mean: float | Sequence[float] = 0.0,
    std: float | Sequence[float] = 1.0,
    layout: str = "chw",
    dtype: DTypeLike = np.float32,
    stream: Stream | None = None,
) -> Memory:
    """New memory with (sample / 255 - mean) / std, as "chw" or "hwc", in float32 or float16."""
    view = _View(picture)
    channels = 1 if picture.format == "grey" else 3
    last = _choice(layout, ("chw", "hwc"), "the layout") == "hwc"
    moments = _by_channel(mean, channels, "mean"), _by_channel(std, channels, "std")
    how = ffi.new("gpnpu_normalization *", (*moments, type_code(element_type(dtype), ""), last))
    plane = picture.height, picture.width
    tensor = Memory(picture.context, (*plane, channels) if last else (channels, *plane), dtype)
    wait(lib.gpnpu_media_normalize, tensor, view.pointer, how, optional_stream(stream))
    return tensor


def _is_path(file: File) -> bool:
    if not isinstance(file, str | os.PathLike | bytes | bytearray | memoryview):
        raise InvalidInputError(f"the file is a {type(file).__name__}; expected a path or bytes")
    return isinstance(file, str | os.PathLike)


def _open(file: Any) -> io.BufferedIOBase:
    try:
        return Path(file).open("rb") if _is_path(file) else io.BytesIO(bytes(file))
    except InvalidInputError:
        raise
    except (OSError, ValueError) as cause:
        raise InvalidInputError(f"cannot read {os.fspath(file)!r}: {cause}") from None


def decode(context: Context, file: File, stream: Stream | None = None) -> Picture:
    """An RGB picture of a JPEG or PNG file, or of its bytes."""
    expect(context, Context, "the context")
    with _open(file) as reader:
        data = reader.read()
    made, picture = ffi.new("gpnpu_picture *"), Picture.__new__(Picture)
    try:
        wait(lib.gpnpu_media_decode, made, context, data, len(data), optional_stream(stream))
    except InvalidInputError as cause:
        if not _is_path(file):
            raise
        raise type(cause)(f"{file!s}: {cause}") from None
    finally:
        if made.memory:
            Handle.__init__(picture, made.memory, lib.gpnpu_memory_free)
    picture._describe(context, picture._shape((made.width, made.height), "rgb"), np.uint8)
    return picture


class JpegFile:
    """What `encode_jpeg` makes. `bytes(file)` gives it once the stream has got that far."""

    def __init__(self, capacity: int) -> None:
        self._room, self._size = np.empty(capacity, np.uint8), ffi.new("size_t *")
        self._arrived: Event | None = None

    def __bytes__(self) -> bytes:
        if self._arrived:
            self._arrived.synchronize()
        if not self._size[0]:
            raise InvalidInputError("the picture was not encoded, because earlier work failed")
        return self._room[: self._size[0]].tobytes()


def encode_jpeg(picture: Picture, quality: int = 90, stream: Stream | None = None) -> JpegFile:
    """Encodes an RGB or grey picture. `bytes()` of the result waits for it."""
    view = _View(picture)
    file = JpegFile(lib.gpnpu_media_jpeg_bound(view.pointer))
    room = address(file._room), file._room.size, file._size
    arguments = *room, view.pointer, whole(quality, "quality", 1, 100)
    fill_host(stream, (file._room, file._size), lib.gpnpu_media_encode_jpeg, *arguments)
    file._arrived = stream.record() if stream else None
    return file


@dataclass(frozen=True)
class VideoFrame:
    """A frame for the video decoder, with what the host's decoder made of it."""

    size: tuple[int, int]
    format: str
    pixels: Array
    coded_bytes: int

    def decode(self, context: Context, stream: Stream | None = None) -> Picture:
        picture = Picture(context, self.size, self.format)
        view, pixels = _View(picture), dense(self.pixels, "the frame")
        if pixels.nbytes != picture.nbytes:
            raise InvalidInputError(f"the frame has {pixels.nbytes} bytes, not {picture.nbytes}")
        data = address(pixels), whole(self.coded_bytes, "coded_bytes")
        wait(lib.gpnpu_media_decode_frame, view.pointer, *data, optional_stream(stream))
        return picture


def _as_bt601(frame: Any) -> Any:
    """A picture has no other matrix, so a frame that names another is converted."""
    unspecified, bt470bg, smpte170m = 2, 5, 6
    if frame.colorspace not in (unspecified, bt470bg, smpte170m):
        frame = frame.reformat(format="gbrp", src_color_range=frame.color_range)
        return frame.reformat(format="yuv420p", dst_colorspace="ITU601", dst_color_range="MPEG")
    is_planar = frame.format.name in ("yuv420p", "yuvj420p")
    return frame if is_planar else frame.reformat(format="yuv420p")


def _frame_of(frame: Any, coded_bytes: int) -> VideoFrame:
    jpeg_range = 2
    turns = round(frame.rotation / 90)  # a phone stores an upright video on its side
    frame = _as_bt601(frame)
    full = frame.format.name == "yuvj420p" or frame.color_range == jpeg_range
    rows = (
        np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]
        for plane in frame.planes
    )
    planes = [np.rot90(plane, turns) for plane in rows]
    pixels = np.concatenate([plane.ravel() for plane in planes])
    height, width = planes[0].shape
    return VideoFrame((width, height), "yuv420_full" if full else "yuv420", pixels, coded_bytes)


def read_video(file: File) -> Iterator[VideoFrame]:
    """The frames of a local file's first video stream, through PyAV. A frame is charged the packets
    that were read since the one before."""
    av = import_extra("av", "video", "decoding video")
    name = file if _is_path(file) else "the video"
    with _open(file) as reader:
        try:
            # A playlist must not lead to other files or to the network.
            with av.open(reader, "r", options={"protocol_whitelist": "none"}) as container:
                if not container.streams.video:
                    raise InvalidInputError(f"{name!s} has no video stream")
                coded_bytes = 0
                for packet in container.demux(container.streams.video[0]):
                    coded_bytes += packet.size
                    for frame in packet.decode():
                        yield _frame_of(frame, coded_bytes)
                        coded_bytes = 0
        except (av.FFmpegError, OSError) as cause:
            raise InvalidInputError(f"{name!s} cannot be decoded as video: {cause}") from None


def decode_video(context: Context, file: File, stream: Stream | None = None) -> Iterator[Picture]:
    """Each frame of a video as a YUV420 picture, queued as it is asked for."""
    return (frame.decode(context, stream) for frame in read_video(file))
