"""Files, streams and images past a limit, and disks that fill."""

import json
import os
import resource
import subprocess
import zlib

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image

from benchmark_parts.bench import STOPWATCH
from graphs import field
from small_models import save_difference, save_model

MB = 1 << 20
RUN = "run", "m.onnx", "--no-db"

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def lean(gpnpu):
    """Runs the command, which must stay within 100 MB, and gives its messages."""
    save_difference(gpnpu.folder / "m.onnx", shape=(1, 3, 224, 224))

    def run(*words, status=2, stdin=None):
        command = [*STOPWATCH, gpnpu.command, *words]
        options = {"cwd": gpnpu.folder, "env": gpnpu.env, "capture_output": True, "text": True}
        done = subprocess.run(command, stdin=stdin, check=False, **options)
        assert done.returncode == status, done.stderr
        assert int(done.stdout.split()[-1]) < 100 * MB
        return done.stderr

    return run


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "[" * 101 + "]" * 101, "deeper than the limit of 100"),
        (lambda: "[" * 100 + "]" * 100, "found an array"),
        (lambda: json.dumps({"product": "[" * 200}), "product is"),
        (lambda: "[" + "0," * 2_000_000 + "0]", "more values than the limit of 2000000"),
        (lambda: "{}".ljust(32 * MB + 1), "the limit for a JSON file is 32MB"),
    ],
)
def test_json(lean, tmp_path, content, message):
    (tmp_path / "hw.json").write_text(content())
    assert message in lean("hw", "--hw", "hw.json")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("hw", "--hw"), "the limit for a JSON file is 32MB"),
        (("hw", "--dram"), "the limit for a JSON file is 32MB"),
        ((*RUN, "--power-coefficients"), "the limit for a JSON file is 32MB"),
        ((*RUN, "-i"), "does not start as a tensor file does"),
        (("run",), "does not start as an ONNX file does"),
        (("replay",), "does not start as an ELF file or a trace does"),
        (("serve", "--listen=127.0.0.1:0", "--secret-file"), "the limit for a secret is 1MB"),
    ],
)
def test_an_endless_pipe(lean, words, message):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as source:
        assert message in lean(*words, "/dev/stdin", stdin=source.stdout)


@pytest.mark.parametrize("words", [("run",), ("replay",), ("objdump",), (*RUN, "-i")])
def test_an_endless_device(lean, words):
    assert "32MB" in lean(*words, "/dev/zero")


def test_a_long_pipe_arrives_whole(gpnpu, tmp_path):
    values = np.random.default_rng(0).integers(0, 256, 35 * MB + 5, np.uint8)
    np.save(tmp_path / "x.npy", values)
    ends = [helper.make_node("Gather", ["x", "places"], ["y"])]
    places = np.array([0, 32 * MB - 128, 32 * MB - 127, 33 * MB, values.size - 1])
    ports = {"x": ("u1", values.shape)}, {"y": ("u1", places.shape)}
    save_model(tmp_path / "m.onnx", ends, *ports, {"places": places})
    with subprocess.Popen(["cat", "x.npy"], cwd=tmp_path, stdout=subprocess.PIPE) as source:
        words = [gpnpu.command, *RUN, "-i", "/dev/stdin", "-o", "."]
        subprocess.run(words, stdin=source.stdout, cwd=tmp_path, env=gpnpu.env, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), values[places])


def png(width, height, *chunks):
    header = b"IHDR" + width.to_bytes(4, "big") + height.to_bytes(4, "big") + b"\x08\0\0\0\0"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4, "big") + chunk + zlib.crc32(chunk).to_bytes(4, "big")
        for chunk in (header, *chunks, b"IEND")
    )


@pytest.mark.parametrize(
    ("width", "height", "message"),
    [
        (16385, 16384, "the limit is 268435456"),
        (2**31 - 1, 2**31 - 1, "the limit is 268435456"),
        (1, 1_000_001, "1000000 along a side"),
        (16384, 16384, "it ends early"),
    ],
)
def test_a_png_of_too_many_pixels(lean, tmp_path, width, height, message):
    (tmp_path / "a.png").write_bytes(png(width, height, b"IDAT" + zlib.compress(bytes(MB))))
    assert message in lean(*RUN, "-i", "a.png")


def test_a_jpeg_of_too_many_pixels(lean, tmp_path):
    Image.new("RGB", (16, 16)).save(tmp_path / "a.jpg", progressive=True)
    whole = (tmp_path / "a.jpg").read_bytes()
    (tmp_path / "a.jpg").write_bytes(whole.replace(b"\x08\0\x10\0\x10", b"\x08\xff\0\xff\0"))
    assert "65280x65280 pixels" in lean(*RUN, "-i", "a.jpg")


@pytest.mark.parametrize(("scans", "status"), [(500, 0), (501, 2)])
def test_a_jpeg_of_many_scans(lean, tmp_path, scans, status):
    """The markers in its comment, as in a thumbnail, do not count."""
    Image.new("L", (16, 16)).save(tmp_path / "a.jpg", progressive=True)
    whole = (tmp_path / "a.jpg").read_bytes()
    comment = b"\xff\xfe\0\x0a\xff\xda\0\x02\xff\xd9\0\0"
    repeats = whole[whole.rindex(b"\xff\xda") : -2] * (scans - whole.count(b"\xff\xda"))
    (tmp_path / "a.jpg").write_bytes(whole[:2] + comment + whole[2:-2] + repeats + whole[-2:])
    assert ("more than 500 scans" in lean(*RUN, "-i", "a.jpg", status=status)) == bool(status)


def test_a_large_file_of_too_many_nodes(lean, tmp_path):
    (tmp_path / "m.onnx").write_bytes(field(7, field(1, field(3, bytes(120))) * (2**20 + 1)))
    assert "nodes; the limit is 1048576" in lean(*RUN)


def test_a_model_with_large_weights_and_too_high_a_rank(lean, tmp_path, g):
    product = g.MatMul(g.input(1, 4096), np.ones((4096, 8192), np.float32))
    onnx.save(g.model(g.Reshape(product, [1] * 8 + [-1])), tmp_path / "m.onnx")
    assert "rank 9; the limit is 8" in lean(*RUN)


def test_a_pngs_text_is_not_unpacked(lean, tmp_path):
    text = b"zTXtnote\0\0" + zlib.compress(b"a" * 7 * MB)
    (tmp_path / "a.png").write_bytes(png(1, 1, *[text] * 40, b"IDAT" + zlib.compress(bytes(2))))
    lean(*RUN, "-i", "a.png", status=0)


def test_a_tall_image_is_resized_in_little_memory(lean, tmp_path):
    Image.new("L", (1, 120_000)).save(tmp_path / "a.png")
    lean(*RUN, "-i", "a.png", "--image-filter=nearest", status=0)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((1,) * 9, "more than 8 dimensions"), ((2**40,), "cut short"), ((2**40, 2**40), "too large")],
)
def test_an_npy_header_that_promises_too_much(lean, tmp_path, shape, message):
    with (tmp_path / "x.npy").open("wb") as file:
        header = {"descr": ">f4", "fortran_order": True, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    assert message in lean(*RUN, "-i", "x.npy")


def test_an_npy_header_that_is_too_long(lean, tmp_path):
    size = MB + 64
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\2\0" + size.to_bytes(4, "little") + b" " * size)
    assert "the limit is 1MB" in lean(*RUN, "-i", "x.npy")


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (("compile", "m.onnx", "-o"), "m.elf"),
        (("compile", "m.onnx", "--emit=asm", "-o"), "m.s"),
        (("quantize", "m.onnx", "-o"), "q.onnx"),
        (("zoo", "mobilenetv2", "-o"), "z.onnx"),
        ((*RUN, "--trace"), "m.trace"),
        ((*RUN, "--plot"), "m.svg"),
        ((*RUN, "--plot"), "m.png"),
        ((*RUN, "--plot"), "m.pdf"),
        ((*RUN, "-o", "."), "output_0.npy"),
    ],
)
def test_a_full_disk_is_status_4_and_keeps_the_old_file(gpnpu, tmp_path, words, name):
    save_difference(tmp_path / "m.onnx", shape=(8, 8))
    last = [] if words[-1] == "." else [name]
    if last:
        (tmp_path / name).write_text("good")
    else:
        gpnpu(*words, "--seed=1")
    good, names = (tmp_path / name).read_bytes(), set(os.listdir(tmp_path))
    assert name in gpnpu(*words, *last, status=4, limit=(resource.RLIMIT_FSIZE, 64)).stderr
    assert (tmp_path / name).read_bytes() == good
    assert set(os.listdir(tmp_path)) - {"cache"} == names - {"cache"}
