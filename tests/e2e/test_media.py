"""gpnpu.media against Pillow, with the tolerances of docs/device.md."""

import io
import itertools
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from gpnpu import HWConfig, InvalidInputError, MissingExtraError, UnsupportedError, media
from gpnpu._tensors import TensorInfo
from gpnpu.device import AIPUModel, Context, Device, Stream

NOISE = np.random.default_rng(1).integers(0, 256, (45, 62, 3), np.uint8)
SMOOTH = np.asarray(Image.fromarray(NOISE[:6, :8] // 2 + 64).resize((64, 48), Image.BICUBIC))


@pytest.fixture
def context():
    return Context(Device(HWConfig("QC-N", num_cores=2, clock_freq_ghz=1)))


def assert_within(ours, theirs, levels):
    np.testing.assert_allclose(ours.astype(int), np.asarray(theirs, int), 0, levels, strict=True)


def file_of(pixels, format, mode="RGB", **options):
    out = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(out, format, **options)
    return out.getvalue()


def planes_of(picture):
    width, height = picture.size
    y, chroma = np.split(picture.read(), [width * height])
    return [y.reshape(height, width), *chroma.reshape(2, -(-height // 2), -1)]


@pytest.mark.parametrize("size", [(24, 17), (100, 71), (9, 64), (62, 20), (1, 1)])
@pytest.mark.parametrize("filter", ["nearest", "bilinear", "bicubic"])
def test_resize(context, size, filter):
    ours = media.resize(media.upload(context, NOISE), size, filter).read()
    theirs = Image.fromarray(NOISE).resize(size, Image.Resampling[filter.upper()])
    assert_within(ours, theirs, filter != "nearest")


def test_nearest_breaks_ties_as_pillow_does(context):
    pixels = np.resize(NOISE, (512, 96, 3))
    ours = media.resize(media.upload(context, pixels), (42, 224), "nearest").read()
    assert_within(ours, Image.fromarray(pixels).resize((42, 224), Image.NEAREST), 0)


def test_linear_takes_two_taps_at_any_scale(context):
    ours = media.resize(media.upload(context, NOISE[:44, :60, 0]), (15, 11), "linear").read()
    middles = NOISE[:44, :60, 0].reshape(11, 4, 15, 4)[:, 1:3, :, 1:3]
    assert_within(ours, np.rint(middles.mean((1, 3))), 0)


@pytest.mark.parametrize("to", [(5, 7, 30, 11), (0, 0, 64, 9), (60, 0, 4, 48)])
def test_crop_and_paste(context, to):
    source = media.upload(context, NOISE)
    assert_within(media.crop(source, (3, 4, 20, 41)).read(), NOISE[4:, 3:23], 0)
    ours = media.crop_and_paste(media.upload(context, SMOOTH), to, source, (3, 4, 20, 41)).read()
    theirs = Image.fromarray(SMOOTH)
    theirs.paste(Image.fromarray(NOISE[4:, 3:23]).resize(to[2:], Image.BILINEAR), to[:2])
    assert_within(ours, theirs, 1)


def test_yuv420_is_resized_and_cropped_plane_by_plane(context):
    source = media.convert(media.upload(context, NOISE), "yuv420")
    small, part = media.resize(source, (21, 16)), media.crop(source, (4, 2, 9, 7))
    boxes = np.s_[2:9, 4:13], np.s_[1:5, 2:7], np.s_[1:5, 2:7]
    for whole, resized, cropped, box in zip(
        *map(planes_of, (source, small, part)), boxes, strict=True
    ):
        assert_within(
            resized, Image.fromarray(whole).resize(resized.shape[::-1], Image.BILINEAR), 1
        )
        assert_within(cropped, whole[box], 0)


def test_hsv_grey_and_bgr(context):
    pixels = NOISE.copy()
    pixels[0, :27] = list(itertools.product((0, 128, 255), repeat=3))
    image, picture = Image.fromarray(pixels), media.upload(context, pixels)
    assert_within(media.convert(picture, "hsv").read(), image.convert("HSV"), 1)
    assert_within(media.convert(picture, "gray").read(), image.convert("L"), 1)
    assert_within(media.convert(picture, "bgr").read(), pixels[..., ::-1], 0)
    assert_within(media.convert(picture, "rgb").read(), pixels, 0)
    for format, mode, given in ("hsv", "HSV", pixels), ("grey", "L", pixels[..., 0]):
        theirs = Image.frombytes(mode, image.size, given.tobytes()).convert("RGB")
        assert_within(media.convert(media.upload(context, given, format), "rgb").read(), theirs, 1)


@pytest.mark.parametrize("size", [(62, 44), (61, 45)])
def test_yuv420(context, size):
    pixels = NOISE[: size[1], : size[0]]
    y, u, v = Image.fromarray(pixels).convert("YCbCr").split()
    full = media.convert(media.upload(context, pixels), "yuv420_full")
    for ours, theirs in zip(planes_of(full), (y, u.reduce(2), v.reduce(2)), strict=True):
        assert_within(ours, theirs, 1)
    y, *chroma = planes_of(full)
    wide = [c.repeat(2, 0).repeat(2, 1)[: size[1], : size[0]] for c in chroma]
    theirs = Image.frombytes("YCbCr", size, np.dstack([y, *wide]).tobytes()).convert("RGB")
    assert_within(media.convert(full, "rgb").read(), theirs, 1)


@pytest.mark.parametrize(
    ("rgb", "yuv"),
    [((0, 0, 0), (16, 128, 128)), ((255, 255, 255), (235, 128, 128)), ((255, 0, 0), (81, 90, 240))],
)
def test_video_range_has_the_levels_of_bt601(context, rgb, yuv):
    pixels = np.full((2, 2, 3), rgb, np.uint8)
    ours = media.convert(media.upload(context, pixels), "yuv420")
    assert tuple(ours.read()[3:]) == yuv
    assert_within(media.convert(ours, "rgb").read(), pixels, 1)


@pytest.mark.parametrize("size", [(1, 1), (3, 5)])
def test_every_format_becomes_every_other(context, size):
    pixels = np.full((*size, 3), 90, np.uint8)
    formats = "rgb", "bgr", "grey", "hsv", "yuv420", "yuv420_full"
    for first, second in itertools.product(formats, repeat=2):
        picture = media.convert(media.convert(media.upload(context, pixels), first), second)
        assert_within(media.convert(picture, "rgb").read(), pixels, 1)


def test_a_picture_may_be_pasted_onto_itself(context):
    picture, expected = media.upload(context, NOISE), NOISE.copy()
    expected[:10, :20] = NOISE[5:15, 5:25]
    media.crop_and_paste(picture, (0, 0, 20, 10), picture, (5, 5, 20, 10))
    assert_within(picture.read(), expected, 0)


def test_normalize(context):
    mean, std = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    picture, expected = media.upload(context, NOISE[::-1]), (NOISE[::-1] / 255 - mean) / std
    ours = media.normalize(picture, mean, std).read()
    np.testing.assert_allclose(ours, expected.transpose(2, 0, 1), atol=1e-6)
    half = media.normalize(picture, mean, std, "hwc", np.float16).read()
    assert half.dtype == np.float16
    np.testing.assert_allclose(half, expected, atol=1e-3)


def test_the_array_does_the_work_and_compiles_once_for_a_shape():
    elapsed = []
    for product in ("QC-N", "QC-U"):
        context = Context(Device(HWConfig(product), mode="root_complex"))
        for pixels in (NOISE, ~NOISE):
            media.convert(media.upload(context, pixels), "hsv")
        assert context.device.compilations == 1
        elapsed.append(context.device.time_ms)
    assert elapsed[0] > 1.5 * elapsed[1] > 0


@pytest.mark.parametrize(
    ("format", "mode"),
    [("JPEG", "RGB"), ("JPEG", "L"), *(("PNG", mode) for mode in ("RGB", "RGBA", "P", "LA", "1"))],
)
def test_decode(context, format, mode):
    file = file_of(SMOOTH, format, mode)
    context.device.configure(pcie_bw=1, jpeg_decode_rate=200, png_decode_rate=50)
    picture = media.decode(context, file)
    nanoseconds = 1000 + len(file) + 10000 + 64 * 48 * (5 if format == "JPEG" else 20)
    assert context.device.time_ms == pytest.approx(nanoseconds / 1e6)
    assert_within(picture.read(), Image.open(io.BytesIO(file)).convert("RGB"), format == "JPEG")


@pytest.mark.parametrize(("pixels", "mode"), [(NOISE, "RGB"), (NOISE[..., 0], "L")])
@pytest.mark.parametrize("quality", [50, 100])
def test_encode(context, pixels, mode, quality):
    picture, stream = media.upload(context, pixels), Stream(context)
    context.device.configure(pcie_bw=1)
    start = context.device.time_ms
    ours = bytes(media.encode_jpeg(picture, quality, stream))
    nanoseconds = 10000 + 62 * 45 * 4 + 1000 + len(ours)
    assert context.device.time_ms - start == pytest.approx(nanoseconds / 1e6)
    theirs = file_of(pixels, "JPEG", mode, quality=quality)
    assert_within(np.asarray(Image.open(io.BytesIO(ours))), Image.open(io.BytesIO(theirs)), 1)


def pooling(context, shape, dtype=np.float32):
    port = TensorInfo("", shape, np.dtype(dtype))
    return AIPUModel.of_operator(context.device, "ReduceMax", [port], {"axes": [2]})


@pytest.mark.parametrize("streams", [1, 3])
def test_a_pipeline_overlaps_its_stages(context, streams):
    context.device.configure(png_decode_rate=30.72, codec_latency=0, pcie_latency="20us")
    frames = [np.roll(SMOOTH, 5 * i, 0) for i in range(12)]
    pipeline = media.Pipeline(context, pooling(context, (1, 3, 16, 20)), 0.5, 0.25, streams=streams)
    result = pipeline.run([file_of(frame, "PNG") for frame in frames])
    for frame, outputs in zip(frames, result.outputs, strict=True):
        small = np.asarray(Image.fromarray(frame).resize((20, 16), Image.BILINEAR))
        expected = (small.max(0).T / 255 - 0.5) / 0.25
        np.testing.assert_allclose(outputs["output_0"][0, :, 0], expected, atol=1.01 * 4 / 255)
    # The decoder takes 0.1 ms a frame. With three streams, the other stages hide behind it.
    alone = result.latencies_ms[0]
    expected = sum(result.latencies_ms) if streams == 1 else alone + 11 * 0.1
    assert result.elapsed_ms == pytest.approx(expected, rel=1e-3)
    assert result.fps == pytest.approx(12e3 / context.device.time_ms)


def test_video(context, tmp_path):
    av = pytest.importorskip("av")
    frames = [np.roll(SMOOTH, 4 * i, 1) for i in range(5)]
    with av.open(tmp_path / "clip.mp4", "w") as container:
        video = container.add_stream("mpeg4", 25, width=64, height=48, bit_rate=2_000_000)
        for frame in [*(av.VideoFrame.from_ndarray(f, "rgb24") for f in frames), None]:
            container.mux(video.encode(frame))
    with av.open(tmp_path / "clip.mp4") as container:
        decoded = [frame.to_ndarray().ravel() for frame in container.decode(video=0)]
    context.device.configure(mode="root_complex", video_decode_rate=100)
    pictures = list(media.decode_video(context, tmp_path / "clip.mp4"))
    assert context.device.time_ms == pytest.approx(5 * (0.01 + 64 * 48 / 1e5))
    for picture, theirs, frame in zip(pictures, decoded, frames, strict=True):
        assert_within(picture.read(), theirs, 0)
        assert np.abs(media.convert(picture, "rgb").read().astype(int) - frame).mean() < 6
    pipeline = media.Pipeline(context, pooling(context, (1, 24, 32, 3), np.uint8))
    assert len(pipeline.run(media.read_video(tmp_path / "clip.mp4")).outputs) == 5
    with pytest.raises(InvalidInputError, match="as video"):
        next(media.read_video(b"no video" * 100))


@pytest.mark.parametrize(("matrix", "red", "blue"), [(1, 0.2126, 0.0722), (9, 0.2627, 0.0593)])
@pytest.mark.parametrize("full", [False, True])
def test_video_has_the_colours_of_its_own_matrix(context, tmp_path, matrix, red, blue, full):
    """BT.709 and BT.2020, whose samples are worked out here from the standards' shares of luma."""
    av = pytest.importorskip("av")
    colour = np.array([30, 200, 60])
    luma = colour @ [red, 1 - red - blue, blue]
    chroma = (colour[[2, 0]] - luma) / [2 - 2 * blue, 2 - 2 * red]
    yuv = [luma, *chroma + 128] if full else [16 + luma * 219 / 255, *chroma * 224 / 255 + 128]
    samples = np.repeat(np.round(yuv).astype(np.uint8), [1024, 256, 256]).reshape(48, 32)
    with av.open(tmp_path / "clip.mkv", "w") as container:
        video = container.add_stream("ffv1", 25, width=32, height=32)
        frame = av.VideoFrame.from_ndarray(samples, "yuv420p")
        for tagged in video.codec_context, frame:
            tagged.colorspace, tagged.color_range = matrix, 1 + full
        container.mux([*video.encode(frame), *video.encode(None)])
    (picture,) = media.decode_video(context, tmp_path / "clip.mkv")
    expected = np.full((32, 32, 3), colour, np.uint8)
    assert_within(media.convert(picture, "rgb").read(), expected, 3)


def test_video_is_turned_upright(context, tmp_path):
    av = pytest.importorskip("av")
    with av.open(tmp_path / "clip.mp4", "w") as container:
        video = container.add_stream("mpeg4", 25, width=64, height=48, bit_rate=2_000_000)
        container.mux([*video.encode(av.VideoFrame.from_ndarray(SMOOTH, "rgb24")), *video.encode()])
    # The track's matrix, as a phone writes it for a quarter turn clockwise.
    plain, turned = (
        np.array([a, b, 0, c, d, 0, 0, 0, 1 << 30], ">i4")
        for a, b, c, d in np.array([(1, 0, 0, 1), (0, 1, -1, 0)]) << 16
    )
    head, track = (tmp_path / "clip.mp4").read_bytes().split(b"tkhd")
    file = head + b"tkhd" + track.replace(plain.tobytes(), turned.tobytes(), 1)
    (picture,) = media.decode_video(context, file)
    upright = media.convert(picture, "rgb").read().astype(int)
    assert np.abs(upright - np.rot90(SMOOTH, -1)).mean() < 6


def test_video_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MissingExtraError, match=r"gpnpu\[video\]"):
        next(media.read_video(b""))


BAD = {
    "neither PNG nor JPEG": lambda c, p: media.decode(c, b""),
    "JPEG": lambda c, p: media.decode(c, file_of(NOISE, "JPEG")[:900]),
    "PNG": lambda c, p: media.decode(c, file_of(NOISE, "PNG")[:900]),
    "65500 along a side": lambda c, p: media.decode(c, file_of(np.zeros((1, 65501), "u1"), "PNG")),
    "cannot read 'absent.png'": lambda c, p: media.decode(c, "absent.png"),
    "path or bytes": lambda c, p: media.decode(c, NOISE),
    "float64": lambda c, p: media.upload(c, NOISE / 255),
    r"\(45, 62, 2\)": lambda c, p: media.upload(c, NOISE[..., :2]),
    "needs its size": lambda c, p: media.upload(c, NOISE, "yuv420"),
    "expected a Picture": lambda c, p: media.resize(NOISE, (2, 2)),
    "from 1 to 65500": lambda c, p: media.resize(p, (0, 2)),
    "width, height": lambda c, p: media.resize(p, 2),
    "bicubic": lambda c, p: media.resize(p, (2, 2), "lanczos"),
    "not inside the source": lambda c, p: media.crop(p, (2**31 - 1, 0, 9, 9)),
    "even x and y": lambda c, p: media.crop(media.Picture(c, (8, 8), "yuv420"), (1, 0, 2, 2)),
    "convert one first": lambda c, p: media.crop_and_paste(
        media.Picture(c, (2, 2), "hsv"), None, p
    ),
    "another context": lambda c, p: media.crop_and_paste(media.Picture(Context(), (2, 2)), None, p),
    "std not 0": lambda c, p: media.normalize(p, std=0),
    "each channel": lambda c, p: media.normalize(p, (1, 2)),
    "float32 or float16": lambda c, p: media.normalize(p, dtype=np.int8),
    "quality": lambda c, p: media.encode_jpeg(p, 0),
    "to encode it": lambda c, p: media.encode_jpeg(media.Picture(c, (2, 2), "hsv")),
    "1xCxHxW": lambda c, p: media.Pipeline(c, pooling(c, (1, 5, 8, 8))),
    "no frames": lambda c, p: media.Pipeline(c, pooling(c, (1, 3, 8, 8))).run([]),
}


@pytest.mark.parametrize("words", BAD)
def test_bad_input_says_what_to_do(context, words):
    with pytest.raises((InvalidInputError, UnsupportedError), match=words):
        BAD[words](context, media.upload(context, NOISE))


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_photograph_is_decoded_upright(context, format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 8
    file = file_of(SMOOTH, format, exif=exif)
    theirs = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    assert_within(media.decode(context, file).read(), theirs, format == "JPEG")
