"""Random networks of image layers, which try the planner: tensors with several consumers, several
outputs, pads wider than the image, fewer rows than cores, and tensors too large for a small OCM.

Every number is a small integer and every scale a power of two, so the right outputs are exact.
"""

import math
from dataclasses import dataclass

import numpy as np

from chains import Dice

LARGEST = 127  # of any tensor's magnitudes, so that a sum of products is exact in float32
MOST_ELEMENTS = 300_000
MOST_MACS = 30_000_000


@dataclass(frozen=True)
class Image:
    name: str
    shape: tuple
    unscaled: str  # the result from which it was rounded


class Network(Dice):
    def __init__(self, seed):
        super().__init__(seed)
        self.is_quantized = self.flag()
        self.unread = []
        self.images = []
        flat = (1, self.channels(), self.between(1, 5), self.between(8, 64))
        large = (1, self.between(8, 32), self.between(30, 80), self.between(30, 64))
        batch = (self.between(1, 4), self.channels(), self.between(1, 24), self.between(1, 24))
        shape = self.pick(flat, flat, large, batch)
        self.keep(self.g.feed(self.integers(shape, LARGEST)), shape)
        layers = [self.conv, self.branch] * 4 + [self.pad, self.join] * 2
        layers += [self.conv_transpose, self.pool, self.slice, self.transpose, self.resize]
        layers += [self.concat, self.gather, self.scatter, self.matmul, self.reduce]
        for _ in range(self.between(2, 12)):
            x = self.pick(self.images[-1], self.images[-1], self.pick(*self.images))
            self.pick(*layers)(x)

    def channels(self):
        return self.pick(1, 3, 16, 32, self.between(2, 40))

    def integers(self, shape, largest):
        return self.random.integers(-largest, largest + 1, shape).astype(np.float32)

    def weights(self, *shape):
        values = self.integers(shape, 3)
        if self.is_quantized:
            return self.g.DequantizeLinear(values.astype(np.int8), 1.0)
        return values

    def keep(self, name, shape, *operands, growth=1):
        """Adds a result, scaled back to whole numbers in range if it is `growth` times larger."""
        unscaled, scale = name, 2.0 ** math.ceil(math.log2(growth))
        if self.is_quantized:
            codes = self.g.QuantizeLinear(name, scale, np.int8(0))
            name = self.g.DequantizeLinear(codes, 1.0, np.int8(0))
        elif growth > 1:
            name = self.g.Clip(self.g.Round(self.g.Mul(name, 1 / scale)), -128.0, float(LARGEST))
        self.images.append(Image(name, tuple(shape), unscaled))
        self.unread = [x for x in self.unread if x not in operands] + [self.images[-1]]

    def pads(self, count):
        widest = self.pick(1, 3, 9)
        return [self.pick(0, self.between(0, widest)) for _ in range(count)]

    def window(self, x, pads, kernel=None, dilations=(1, 1)):
        """Its attributes and its outputs' rows and columns. A given kernel has strides of 1."""
        padded = np.add(x.shape[2:], pads[:2]) + pads[2:]
        strides = [1 if kernel else self.pick(1, 1, 2, 3) for _ in padded]
        kernel = kernel or [self.between(1, min(5, n)) for n in (padded - 1) // dilations + 1]
        sizes = (padded - np.subtract(kernel, 1) * dilations - 1) // strides + 1
        return {"kernel_shape": kernel, "strides": strides, "pads": pads}, sizes.tolist()

    def fits(self, shape, depth=1):
        return min(shape) > 0 and math.prod(shape) <= min(MOST_ELEMENTS, MOST_MACS // depth)

    def branch(self, x):
        """Several consumers of a new tensor. Some cores may see only padding in the first."""
        self.conv(x, [0] * 4, (1, 1))
        x = self.images[-1]
        pads = [self.between(0, 9), 0, self.between(0, 9), 0]
        if self.flag():
            self.pad(x, pads)
        else:
            self.conv(x, pads, (1, 1))
        for _ in range(self.between(1, 2)):
            self.conv(x, [2] * 4, self.pick((3, 3), (5, 5)))

    def conv(self, x, pads=None, kernel=None):
        dilations = [1 if kernel else self.pick(1, 1, 1, 2, 3) for _ in range(2)]
        attributes, sizes = self.window(x, pads or self.pads(4), kernel, dilations)
        group = self.pick(1, 1, 1, x.shape[1])
        shape = (x.shape[0], self.channels() if group == 1 else group, *sizes)
        filters = (shape[1], x.shape[1] // group, *attributes["kernel_shape"])
        depth = math.prod(filters[1:])
        if self.fits(shape, depth):
            bias = self.pick(None, self.integers(shape[1], 50))
            y = self.g.Conv(
                x.name, self.weights(*filters), bias, group=group, dilations=dilations, **attributes
            )
            y = self.pick(self.g.Relu, self.g.Identity)(y)
            self.keep(y, shape, x, growth=2 * depth**0.5)

    def conv_transpose(self, x):
        kernel, strides = ([self.between(1, 4) for _ in range(2)] for _ in range(2))
        pads = [self.between(0, 2) for _ in range(4)]
        extra = [self.between(0, stride - 1) for stride in strides]
        sizes = [
            (x.shape[2 + i] - 1) * strides[i] + kernel[i] + extra[i] - pads[i] - pads[2 + i]
            for i in range(2)
        ]
        shape = (x.shape[0], self.channels(), *sizes)
        if self.fits(shape, x.shape[1] * math.prod(kernel)):
            filters = self.weights(x.shape[1], shape[1], *kernel)
            y = self.g.ConvTranspose(
                x.name, filters, strides=strides, pads=pads, output_padding=extra
            )
            self.keep(y, shape, x, growth=2 * x.shape[1] ** 0.5)

    def pad(self, x, pads=None):
        pads = pads or self.pads(4)
        pads = [0, self.pick(0, 0, 2), *pads[:2], 0, self.pick(0, 0, 5), *pads[2:]]
        shape = [n + pads[i] + pads[4 + i] for i, n in enumerate(x.shape)]
        if self.fits(shape):
            mode = self.pick("constant", "constant", "edge")
            value = self.pick(None, 7.0) if mode == "constant" else None
            self.keep(self.g.Pad(x.name, pads, value, mode=mode), shape, x)

    def pool(self, x):
        attributes, sizes = self.window(x, *self.pick(([0] * 4, None), ([1] * 4, (3, 3))))
        self.keep(self.g.MaxPool(x.name, **attributes), (*x.shape[:2], *sizes), x)

    def cropped(self, x, shape):
        starts = [self.between(0, n - size) for n, size in zip(x.shape, shape, strict=True)]
        ends = [start + size for start, size in zip(starts, shape, strict=True)]
        return x.name if tuple(shape) == x.shape else self.g.Slice(x.name, starts, ends)

    def slice(self, x):
        shape = [self.pick(n, self.between(1, n)) for n in x.shape]
        self.keep(self.cropped(x, shape), shape, x)

    def join(self, x):
        other = self.pick(*self.images)
        shape = np.minimum(x.shape, other.shape).tolist()
        operator = self.pick(self.g.Add, self.g.Sub, self.g.Max)
        y = operator(self.cropped(x, shape), self.cropped(other, shape))
        self.keep(y, shape, x, other, growth=2)

    def concat(self, x):
        parts, axis = [x, self.pick(*self.images)], self.between(0, 3)
        shape = np.minimum(*(part.shape for part in parts)).tolist()
        shapes = [[*shape[:axis], part.shape[axis], *shape[axis + 1 :]] for part in parts]
        shape[axis] = sum(part.shape[axis] for part in parts)
        if self.fits(shape):
            self.keep(self.g.Concat(*map(self.cropped, parts, shapes), axis=axis), shape, *parts)

    def transpose(self, x):
        order = [0, *(1 + self.random.permutation(3)).tolist()]
        self.keep(self.g.Transpose(x.name, perm=order), [x.shape[axis] for axis in order], x)

    def resize(self, x):
        scales = [1, 1, self.pick(1, 2, 4), self.pick(1, 2)]
        shape = np.multiply(x.shape, scales).tolist()
        if self.fits(shape):
            self.keep(self.g.Resize(x.name, None, np.array(scales, np.float32)), shape, x)

    def gather(self, x):
        axis, shape = self.between(1, 3), list(x.shape)
        shape[axis] = self.between(1, shape[axis] + 1)
        indices = self.random.integers(0, x.shape[axis], shape[axis])
        self.keep(self.g.Gather(x.name, self.g.feed(indices), axis=axis), shape, x)

    def scatter(self, x):
        channels = self.random.permutation(x.shape[1])[:3]
        where = np.stack([channels % x.shape[0], channels], axis=1)
        updates = self.g.feed(self.integers((len(where), *x.shape[2:]), LARGEST))
        self.keep(self.g.ScatterND(x.name, self.g.feed(where), updates), x.shape, x)

    def matmul(self, x):
        shape = (*x.shape[:3], self.channels())
        if self.fits(shape, x.shape[3]):
            y = self.g.MatMul(x.name, self.weights(x.shape[3], shape[3]))
            self.keep(y, shape, x, growth=2 * x.shape[3] ** 0.5)

    def reduce(self, x):
        """As a softmax or a gate does, it reads the tensor before and after a reduction of it."""
        largest = self.g.ReduceMax(x.name, self.pick([1], [2], [3], [2, 3]))
        self.keep(self.g.Sub(x.name, largest), x.shape, x, growth=2)

    def finish(self):
        outputs = [x for x in self.images if x in self.unread or self.between(0, 5) == 0]
        names = [self.pick(x.name, x.unscaled, x.unscaled) for x in outputs]
        return self.g.model(*map(self.g.Identity, names))
