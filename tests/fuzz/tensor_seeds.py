"""Writes tensors and images into the folder named, each after the target's four choices."""

import io
import sys
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

NPY, PB, RAW, PNG, NO_EXTENSION = range(5)
RANDOM = np.random.default_rng(0)
VALUES = np.arange(6).reshape(2, 3)


def npy(array, version):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def tensors():
    for number, code in enumerate(
        ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]
    ):
        array = VALUES.astype(code)
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        yield [NPY, 0, 0, 0], npy(array, (number % 3 + 1, 0))
        yield [PB, 0, 0, 0], numpy_helper.from_array(array, "x").SerializeToString()
        yield [PB, 0, 5, 0], helper.make_tensor("x", kind, [2, 3], array).SerializeToString()
        yield [RAW, kind, 5, 0], array.tobytes()
    yield [NO_EXTENSION, TensorProto.FLOAT16, 5, 0], npy(VALUES.astype(">f8", order="F"), (1, 0))
    yield [NPY, TensorProto.INT32, 6, 0], npy(np.array(7), (1, 0))
    yield [NPY, 0, 7, 0], npy(np.zeros((0, 5)), (1, 0))


def images():
    pixels = RANDOM.integers(0, 256, (9, 11, 4), np.uint8)
    photo = Image.fromarray(pixels)
    files = [(photo.convert(mode), "PNG", {}) for mode in ("1", "L", "LA", "RGB", "RGBA")]
    files += [(photo.quantize(4), "PNG", {"bits": 2, "compress_level": 0})]
    files += [(Image.fromarray(pixels.view(np.uint16)[..., 0]), "PNG", {"compress_level": 0})]
    files += [
        (photo.convert(mode), "JPEG", {"progressive": progressive, "optimize": True})
        for mode in ("L", "RGB", "CMYK")
        for progressive in (False, True)
    ]
    for number, (image, kind, options) in enumerate(files):
        file = io.BytesIO()
        image.save(file, kind, **options)
        yield [PNG, number % 4, number % 5 + 1, number % 3 * 5], file.getvalue()


for number, (choices, content) in enumerate([*tensors(), *images()]):
    Path(sys.argv[1], f"seed{number}").write_bytes(bytes(choices) + content)
