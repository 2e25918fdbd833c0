"""Decode, resize and infer on streams, with the frame rate that results."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from . import _pictures as pictures
from ._arguments import expect, whole
from ._tensors import Array
from .device import AIPUJob, AIPUModel, Context, Event, Memory, Stream
from .errors import InvalidInputError, UnsupportedError


@dataclass(frozen=True)
class PipelineResult:
    """Times are simulated, from the first coded byte's upload to the last output's arrival."""

    fps: float
    elapsed_ms: float
    latencies_ms: list[float] = field(repr=False)
    outputs: list[dict[str, Array]] = field(repr=False)


class _Frame(NamedTuple):
    begin: Event
    end: Event
    outputs: dict[str, Array]


class Pipeline:
    """Feeds frames to a model of one RGB or grey picture, NCHW or NHWC with a batch of 1. A float
    input gets (sample / 255 - mean) / std, and a uint8 one, which must be NHWC, the samples.
    `streams` frames are under way at once."""

    def __init__(
        self,
        context: Context,
        model: AIPUModel,
        mean: float | Sequence[float] = 0.0,
        std: float | Sequence[float] = 1.0,
        filter: str = "bilinear",
        streams: int = 4,
    ) -> None:
        ports = expect(model, AIPUModel, "the model").inputs
        shape = ports[0].shape if len(ports) == 1 else ()
        if len(shape) != 4 or shape[0] != 1 or not {shape[1], shape[3]} & {1, 3}:
            found = ", ".join(f"{port.name!r} {port.shape}" for port in ports)
            raise InvalidInputError(
                f"the model's inputs are {found}; expected one, 1xCxHxW or 1xHxWxC with C 1 or 3"
            )
        self._layout = "chw" if shape[1] in (1, 3) else "hwc"
        channels, height, width = shape[1:] if self._layout == "chw" else (shape[3], *shape[1:3])
        self._size, self._format = (width, height), "rgb" if channels == 3 else "grey"
        self._dtype = ports[0].dtype
        unscaled = np.array_equal(mean, 0) and np.array_equal(std, 1)
        as_it_is = unscaled and (self._layout == "hwc" or channels == 1)
        if self._dtype not in ("float32", "float16") and not (self._dtype == "uint8" and as_it_is):
            raise UnsupportedError(
                f"the model's input is {self._dtype} {shape}; a pipeline feeds float32, float16, "
                "or uint8 NHWC without mean and std"
            )
        self._context, self._model = context, model
        self._mean, self._std, self._filter = mean, std, filter
        self._streams = [Stream(context) for _ in range(whole(streams, "streams", 1, 1024))]

    def _prepare(self, frame: pictures.File | pictures.VideoFrame, stream: Stream) -> Memory:
        if isinstance(frame, pictures.VideoFrame):
            picture = frame.decode(self._context, stream)
        else:
            picture = pictures.decode(self._context, frame, stream)
        if picture.size != self._size:
            picture = pictures.resize(picture, self._size, self._filter, stream)
        if picture.format != self._format:
            picture = pictures.convert(picture, self._format, stream)
        if self._dtype == "uint8":
            return picture
        return pictures.normalize(picture, self._mean, self._std, self._layout, self._dtype, stream)

    def run(self, frames: Iterable[pictures.File | pictures.VideoFrame]) -> PipelineResult:
        """Each frame is a JPEG or PNG file, its bytes, or one from `read_video`."""
        if isinstance(frames, str | bytes) or not isinstance(frames, Iterable):
            raise InvalidInputError("expected a list of files, or the frames of read_video(file)")
        done: list[_Frame] = []
        for frame, stream in zip(frames, itertools.cycle(self._streams)):
            stream.synchronize()
            begin = stream.record()
            job = AIPUJob(self._context, self._model, self._prepare(frame, stream))
            outputs = job.infer(stream=stream)
            done.append(_Frame(begin, stream.record(), outputs))
        if not done:
            raise InvalidInputError("there are no frames; give at least one")
        for stream in self._streams:
            stream.synchronize()
        elapsed = max(done[0].begin.elapsed_ms(frame.end) for frame in done)
        latencies = [frame.begin.elapsed_ms(frame.end) for frame in done]
        return PipelineResult(
            1e3 * len(done) / elapsed, elapsed, latencies, [f.outputs for f in done]
        )
