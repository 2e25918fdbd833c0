"""Random graphs whose sizes depend on data. Every tail starts as NaN, so that none goes unseen."""

import numpy as np
from onnx import TensorProto

from chains import Dice
from support import run_onnxruntime

END = 2**63 - 1
LIMIT = 12  # of what `number` gives


class Sized(Dice):
    """`x` is the latest tensor, and `shape` what ONNX Runtime gives it."""

    def __init__(self, seed):
        super().__init__(seed)
        self.x = self.selected([self.between(1, 4), self.between(2, 5), self.between(1, 9)])
        self.shape = self.evaluate(self.x).shape

    def evaluate(self, x):
        return run_onnxruntime(self.g.model(x), self.g.inputs)[0]

    def selected(self, shape, axis=None):
        """A tensor of that shape, picked from a larger one."""
        axis = self.between(0, len(shape) - 1) if axis is None else axis
        bound = shape[axis] + self.between(1, 4)
        keep = np.zeros(bound, bool)
        keep[1 + self.random.permutation(bound - 1)[: shape[axis]]] = True
        data = self.g.array(*shape[:axis], bound, *shape[axis + 1 :])
        np.moveaxis(data, axis, 0)[~keep] = np.nan
        return self.g.Compress(self.g.feed(data), self.g.feed(keep), axis=axis)

    def operand(self, shape):
        return self.selected(list(shape)) if shape and self.flag() else self.g.array(*shape)

    def number(self, value):
        """A list of that one integer, which the network may compute."""
        if not self.between(0, 2) or abs(value) > LIMIT:
            return [value]
        scores = np.zeros(2 * LIMIT + 1, np.float32)
        scores[value + LIMIT] = 1
        return self.g.Sub(self.g.ArgMax(self.g.feed(scores)), [LIMIT])

    def numbers(self, values):
        return self.g.Concat(*map(self.number, map(int, values)), axis=0)

    def size(self, axis):
        return self.g.Gather(self.g.Shape(self.x), [axis])

    def axis(self):
        return self.between(0, len(self.shape) - 1)

    def indices(self, shape, size):
        data = self.random.integers(-size, size, [n + (d == 0) for d, n in enumerate(shape)])
        data[0] = 10**10
        return self.g.Compress(self.g.feed(data), self.g.feed(np.arange(len(data)) > 0), axis=0)

    def as_image(self):
        rank = len(self.shape)
        return self.x if rank > 2 else self.g.Unsqueeze(self.x, list(range(3 - rank)))

    def add(self, step):
        """Leaves out a step that gives a large or an empty tensor."""
        x = step(self, self.g)
        value = self.evaluate(x)
        if 0 < value.size <= 600 and 1 <= value.ndim <= 4 and np.isfinite(value).all():
            self.x, self.shape = x, value.shape

    def finish(self):
        return self.g.model(self.g.Reshape(self.x, [-1]), self.g.Shape(self.x), self.g.Size(self.x))


def binary(s, g):
    shape = [s.pick(n, n, 1) for n in s.shape][s.axis() :]
    return s.pick(g.Add, g.Mul, g.Max)(s.x, s.operand(shape))


def broadcast(s, g):
    return g.Sub(s.operand([n if n > 1 else s.between(1, 3) for n in s.shape]), s.x)


def reduce(s, g):
    name = s.pick("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp")
    axes = sorted({s.axis(), s.axis()})
    return getattr(g, f"Reduce{name}")(g.Tanh(s.x), axes, keepdims=s.flag())


def extreme(s, g):
    found = s.pick(g.ArgMax, g.ArgMin)(g.Sign(s.x), axis=s.axis(), select_last_index=s.flag())
    return g.Cast(found, to=TensorProto.FLOAT)


def softmax(s, g):
    return s.pick(g.Softmax, g.LogSoftmax)(s.x, axis=s.axis())


def cumsum(s, g):
    return g.CumSum(s.x, np.int64(s.axis()), reverse=s.flag(), exclusive=s.flag())


def top_k(s, g):
    axis = s.axis()
    k = s.number(s.between(1, s.shape[axis]))
    return g.TopK(s.x, k, axis=axis, largest=s.flag(), outputs=2)[0]


def matmul(s, g):
    return g.MatMul(s.x, s.operand([s.shape[-1], s.between(1, 5)]))


def attention(s, g):
    x = g.Unsqueeze(s.x, [0])
    rank = len(s.shape)
    turned = g.Transpose(x, perm=[*range(rank - 1), rank, rank - 1])
    return g.Squeeze(g.MatMul(g.Softmax(g.Tanh(g.MatMul(x, turned))), x), [0])


def gemm(s, g):
    a, turns = g.Flatten(s.x), s.flag()
    depth = int(np.prod(s.shape[1:]))
    b = s.operand([3, depth] if turns else [depth, 3])
    return g.Gemm(a, b, s.operand([s.shape[0], 1]), transB=turns)


def window(s, g):
    """Its channels are new, since a weight needs them to be known."""
    x = g.Unsqueeze(s.x if len(s.shape) < 4 else g.Flatten(s.x, axis=2), [1])
    sizes = s.evaluate(x).shape[2:]
    if not sizes:
        x, sizes = g.Transpose(g.Unsqueeze(x, [2]), perm=[2, 1, 0]), s.shape
    kernel = [s.between(1, min(3, n)) for n in sizes]
    common = {
        "strides": [s.between(1, 3) for _ in sizes],
        "pads": [s.between(0, (k - 1) // s.pick(1, 2)) for k in kernel * 2],
    }
    kind = s.between(0, 3)
    if kind == 0:
        return g.Conv(x, g.array(2, 1, *kernel), g.array(2), **common)
    if kind == 1:
        return g.ConvTranspose(x, g.array(1, 2, *kernel), g.array(2), **common)
    pool = g.MaxPool if kind == 2 else g.AveragePool
    return pool(x, kernel_shape=kernel, ceil_mode=s.flag(), **common)


def global_pool(s, g):
    return s.pick(g.GlobalAveragePool, g.GlobalMaxPool)(s.as_image())


def transpose(s, g):
    return g.Transpose(s.x, perm=s.random.permutation(len(s.shape)).tolist())


def reshape(s, g):
    order = s.random.permutation(len(s.shape))
    sizes = [s.size(int(axis)) for axis in order]
    if len(sizes) > 1 and s.flag():
        sizes[:2] = [s.pick([-1], g.Mul(*sizes[:2]))]
    return g.Reshape(s.x, g.Concat(*sizes, axis=0))


def flatten(s, g):
    return g.Flatten(s.x, axis=s.between(0, len(s.shape)))


def cut(s, g):
    axis, step = s.axis(), s.pick(1, 1, 2, -1, -2)
    size = s.shape[axis]
    first, last = sorted(s.random.integers(0, size + 1, 2).tolist())
    ends = [s.pick(first, first - size, 0), s.pick(last + 1, last - size, END)]
    start, end = ends if step > 0 else (ends[1], s.pick(ends[0], -END))
    return g.Slice(s.x, s.number(start), s.number(end), [axis], [step])


def concat(s, g):
    axis = s.axis()
    other = s.operand([s.between(1, 3) if d == axis else n for d, n in enumerate(s.shape)])
    return g.Concat(*s.pick([s.x, other], [other, s.x], [s.x, other, s.x]), axis=axis)


def pad(s, g):
    axis, mode = s.axis(), s.pick("constant", "constant", "edge", "reflect", "wrap")
    least, most = -(mode == "constant" and s.shape[axis] > 2), min(s.shape[axis] - 1, 3)
    amounts = s.numbers([s.between(least, most), s.between(least, most)])
    return g.Pad(s.x, amounts, s.pick(None, 2.5), [axis], mode=mode)


def tile(s, g):
    axis = s.axis()
    repeats = [s.number(s.between(1, 2)) if d == axis else [1] for d in range(len(s.shape))]
    return g.Tile(s.x, g.Min(g.Concat(*repeats, axis=0), [3]))


def expand(s, g):
    rows = g.Min(s.number(s.between(1, 3)), [4])
    return g.Expand(s.x, g.Concat(rows, g.Shape(s.x), axis=0))


def ones_like(s, g):
    return g.Add(s.x, g.Exp(g.ConstantOfShape(g.Shape(s.x))))


def positions(s, g):
    size = g.Squeeze(s.size(len(s.shape) - 1))
    if s.flag():
        return g.Mul(s.x, g.Range(0.0, g.Cast(size, to=TensorProto.FLOAT), 1.0))
    places = g.Range(g.Mul(size, np.int64(2)), np.int64(0), np.int64(-2))
    return g.Add(s.x, g.Cast(places, to=TensorProto.FLOAT))


def gather(s, g):
    axis = s.axis()
    return g.Gather(s.x, s.indices([s.between(1, 4)], s.shape[axis]), axis=axis)


def gather_elements(s, g):
    axis = s.axis()
    shape = [s.between(1, n) for n in s.shape]
    return g.GatherElements(s.x, s.indices(shape, s.shape[axis]), axis=axis)


def scatter_elements(s, g):
    axis = s.axis()
    shape = [s.between(1, n) for n in s.shape]
    places = s.indices(shape, s.shape[axis])
    return g.ScatterElements(s.x, places, s.operand(shape), axis=axis, reduction="add")


def masked_update(s, g):
    places = g.Transpose(g.NonZero(g.Greater(s.x, 0.3)))
    return g.ScatterND(s.x, places, g.Neg(g.GatherND(s.x, places)))


def compress(s, g):
    axis = s.axis()
    return g.Compress(s.x, g.feed(s.random.random(s.shape[axis]) < 0.7), axis=axis)


def unique(s, g):
    values, *places = g.Unique(g.Round(g.Mul(s.x, 1.3)), sorted=s.flag(), outputs=4)
    return g.Concat(values, *(g.Cast(p, to=TensorProto.FLOAT) for p in places), axis=0)


STEPS = [
    *(binary, broadcast, reduce, extreme, softmax, cumsum, top_k, matmul, attention, gemm),
    *(window, global_pool, transpose, reshape, flatten, cut, concat, pad, tile, expand),
    *(ones_like, positions, gather, gather_elements, scatter_elements, masked_update),
    *(compress, unique),
]
