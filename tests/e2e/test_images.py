"""Images as inputs, against Pillow."""

import zlib

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import ExifTags, Image, ImageOps

WIDTH, HEIGHT = 37, 26
PIXELS = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 4), np.uint8)
PHOTO = Image.fromarray(PIXELS[..., :3])


@pytest.fixture
def feed(gpnpu, tmp_path):
    """The tensor that an image becomes for an input of that shape."""
    PHOTO.save(tmp_path / "photo.png")

    def feed(shape, *options, path="photo.png", dtype=np.uint8):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        ports = [[helper.make_tensor_value_info(name, kind, shape)] for name in "xy"]
        graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "copy", *ports)
        return gpnpu.run(helper.make_model(graph), (), "-i", path, *options).outputs[0]

    return feed


def assert_within_a_level(actual, expected):
    np.testing.assert_allclose(actual, np.asarray(expected, np.float64), atol=1, rtol=0)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *[("a.png", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        ("a.png", "P", {"transparency": 3}),
        ("a.png", "P", {"bits": 4}),
        *[("a.jpg", mode, {}) for mode in ("L", "RGB", "CMYK")],
        *[("a.JPEG", mode, {"progressive": True}) for mode in ("L", "RGB", "CMYK")],
        ("a.jpg", "RGB", {"restart_marker_blocks": 2, "subsampling": 1}),
        ("a.png", "RGB", {"transparency": tuple(PIXELS[0, 0, :3].tolist())}),
        ("a.jpg", "RGB", {"subsampling": 0, "quality": 95, "optimize": True}),
        ("really a PNG é.jpg", "RGB", {"format": "PNG"}),
    ],
)
def test_ordinary_files_decode_as_in_pillow(feed, tmp_path, name, mode, options):
    image = Image.fromarray(PIXELS) if "A" in mode else PHOTO
    image = image.quantize(16) if mode == "P" else image.convert(mode)
    image.save(tmp_path / name, **options)
    with Image.open(tmp_path / name) as stored:
        expected = stored.convert("RGBA")
    np.testing.assert_array_equal(feed(["h", "w", 4], path=name), expected)
    assert_within_a_level(feed([1, 1, "h", "w"], path=name)[0, 0], expected.convert("L"))


def oriented(orientation, order="<"):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif.endian = order
    return exif


def upright(path):
    with Image.open(path) as stored:
        return np.asarray(ImageOps.exif_transpose(stored))


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation_is_applied_as_in_pillow(feed, tmp_path, name, orientation):
    exif = oriented(orientation, "<>"[orientation % 2])
    PHOTO.save(tmp_path / name, exif=exif, icc_profile=b"not a profile")
    np.testing.assert_array_equal(feed(["h", "w", 3], path=name), upright(tmp_path / name))


def test_exif_is_found_after_xmp_and_after_the_pixels(feed, tmp_path):
    PHOTO.save(tmp_path / "a.jpg", exif=oriented(6))
    jpeg, xmp = (tmp_path / "a.jpg").read_bytes(), b"http://ns.adobe.com/xap/1.0/\0<x/>"
    marker = b"\xff\xe1" + (2 + len(xmp)).to_bytes(2) + xmp
    (tmp_path / "a.jpg").write_bytes(jpeg[:2] + marker + jpeg[2:])
    png, chunk = (tmp_path / "photo.png").read_bytes(), b"eXIf" + oriented(6).tobytes()[6:]
    chunk = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    (tmp_path / "a.png").write_bytes(png[:-12] + chunk + png[-12:])
    for name in ("a.jpg", "a.png"):
        actual = feed(["h", "w", 3], path=name)
        assert actual.shape[:2] == PHOTO.size
        np.testing.assert_array_equal(actual, upright(tmp_path / name))


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_damaged_exif_leaves_the_pixels_as_they_are(feed, tmp_path, name):
    PHOTO.save(tmp_path / name, exif=b"Exif\0\0II*\0\xff\xff\xff\x7f")
    assert feed(["h", "w", 3], path=name).shape[:2] == PHOTO.size[::-1]


def test_a_grey_16_bit_png_keeps_its_bits(feed, tmp_path):
    samples = PIXELS.view(np.uint16)[..., 0]
    Image.fromarray(samples).save(tmp_path / "deep.png")
    actual = feed(["h", "w"], path="deep.png", dtype=np.float32)
    np.testing.assert_allclose(actual, samples / 65535, atol=2e-7)


def test_an_interlaced_16_bit_png_keeps_its_bits(feed, tmp_path):
    samples = np.random.default_rng(1).integers(0, 65536, (HEIGHT, WIDTH, 3)).astype(">u2")
    passes = zip("0040201", "0402010", "8884422", "8844221", strict=True)
    rows = [
        b"\0" + row.tobytes()
        for y, x, down, across in (map(int, numbers) for numbers in passes)
        for row in samples[y::down, x::across]
    ]
    header = (
        b"IHDR" + WIDTH.to_bytes(4, "big") + HEIGHT.to_bytes(4, "big") + bytes([16, 2, 0, 0, 1])
    )
    chunks = [
        (len(chunk) - 4).to_bytes(4, "big") + chunk + zlib.crc32(chunk).to_bytes(4, "big")
        for chunk in (header, b"IDAT" + zlib.compress(b"".join(rows)), b"IEND")
    ]
    (tmp_path / "deep.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    actual = feed(["h", "w", 3], path="deep.png", dtype=np.float32)
    np.testing.assert_allclose(actual, samples / 65535, atol=2e-7)


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "nearest"])
@pytest.mark.parametrize("size", [(11, 7), (80, 61), (WIDTH, 9)])
def test_resizing_is_pillows(feed, name, size):
    actual = feed([size[1], size[0], 3], "--image-filter", name)
    assert_within_a_level(actual, PHOTO.resize(size, Image.Resampling[name.upper()]))


def test_cropping_and_padding_keep_the_proportions(feed):
    def resized(*size):
        return np.asarray(PHOTO.resize(size, Image.Resampling.BILINEAR))

    assert_within_a_level(feed([14, 14, 3], "--image-resize", "crop"), resized(19, 14)[:, 2:16])
    cropped = feed([14, 14, 3], "--image-resize", "crop:0.875")
    assert_within_a_level(cropped, resized(22, 16)[1:15, 4:18])
    padded = np.pad(resized(20, 14), [(3, 3), (0, 0), (0, 0)])
    assert_within_a_level(feed([20, 20, 3], "--image-resize", "pad"), padded)


def test_layout_order_and_numbers(feed):
    pixels, mean, std = PIXELS[..., :3], [0.4, 0.5, 0.6], [0.2, 0.25, 0.5]
    options = ("--image-mean=0.4,0.5,0.6", "--image-std=0.2, 1/4, .5", "--image-channels=BGR")
    actual = feed([2, 3, "h", "w"], *options, dtype=np.float32)
    expected = ((pixels[..., ::-1] / 255 - mean) / std).transpose(2, 0, 1)
    np.testing.assert_allclose(actual, [expected, expected], atol=1e-6)
    actual = feed(["n", "h", "w", "c"], "--image-layout", "nhwc", dtype=np.int8)
    np.testing.assert_array_equal(actual, [pixels.astype(int) - 128])
    actual = feed(["h", "w", 3], "--image-scale", "2", "--image-mean", "100", dtype=np.float16)
    np.testing.assert_array_equal(actual, pixels * 2.0 - 100)


def test_images_calibrate_under_the_same_options(gpnpu, g, tmp_path):
    onnx.save(
        g.model(g.Conv(g.input(1, 3, HEIGHT, WIDTH), g.array(2, 3, 1, 1))), tmp_path / "m.onnx"
    )
    (tmp_path / "photos").mkdir()
    PHOTO.save(tmp_path / "photos" / "a.png")
    gpnpu("quantize", "m.onnx", "-o", "q.onnx", "--calibration", "photos", "--image-scale", "2")
    stored = {tensor.name: tensor for tensor in onnx.load(tmp_path / "q.onnx").graph.initializer}
    assert onnx.numpy_helper.to_array(stored["input0_scale"]) == 2


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ([1, 10], ["--image-resize", "none"], "26 high and 37 wide"),
        ([10], [], "needs a height and a width"),
        ([1, 8, 8, 8], [], "1, 3 or 4 channels"),
        ([1, 3, 8, 3], [], "give --image-layout"),
        ([1, 1, 8, 8], ["--image-mean", "0.1,0.2,0.3"], "has 3 channels"),
        ([1, 3, 8, 8], ["--image-mean", "127.5"], "add --image-scale 1"),
        ([1, 3, 8, 8], ["--image-mean", "0,5"], "expected a number, or one for each"),
        ([1, 3, 8, 8], ["--image-std", "0"], "other than 0"),
        ([1, 3, 8, 8], ["--image-resize", "crop:2"], "expected stretch"),
    ],
)
def test_what_does_not_fit_is_refused(feed, shape, options, message):
    with pytest.raises(AssertionError, match=f"status 2.*{message}"):
        feed(shape, *options, dtype=np.float32)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_truncated_image_is_refused(feed, tmp_path, name):
    PHOTO.save(tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    for size in (0, 20, len(whole) * 3 // 4):
        (tmp_path / name).write_bytes(whole[:size])
        with pytest.raises(AssertionError, match=f"status 2: gpnpu: {name}: "):
            feed([8, 8, 3], path=name)


def test_a_run_without_images_loads_no_decoder_and_takes_no_image_option(gpnpu):
    words = ("run", "zoo:resnet18", "--timing-only", "--no-db")
    loaded = gpnpu(*words, env={"LD_DEBUG": "files"}).stderr
    assert "libpng" not in loaded
    assert "libjpeg" not in loaded
    assert "libexif" not in loaded
    assert "no input is a PNG" in gpnpu(*words, "--image-mean", "0.5", status=2).stderr
