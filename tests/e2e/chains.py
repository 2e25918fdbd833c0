"""Random chains of operators, which may fork. ONNX Runtime evaluates each prefix, so a step knows
its input."""

import math
from dataclasses import dataclass

import numpy as np
from onnx import helper

from graphs import Graph
from support import run_onnxruntime

# How far our value of a tensor may be from ONNX Runtime's.
EXACT, CLOSE, ONE_STEP = range(3)


@dataclass(frozen=True)
class Step:
    """`build(chain, x)` adds nodes and gives their result."""

    name: str
    build: object
    types: tuple = (np.float32,)
    ranks: tuple = (1, 2, 3, 4, 5)
    domain: str = "any"
    error: int = CLOSE  # that it adds
    tolerates: int = CLOSE  # in its input; a discontinuous step tolerates none


class Dice:
    """An empty graph, and seeded choices for it."""

    def __init__(self, seed):
        self.g = Graph(opset=20, seed=seed)
        self.random = self.g.random

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def flag(self):
        return self.between(0, 1)

    def real(self, low, high):
        return float(self.random.uniform(low, high))


class Chain(Dice):
    def __init__(self, seed):
        super().__init__(seed)
        self.outputs = []  # of a name and an error
        self.earlier = []  # each step's input: its name, value and error
        self.x = self.value = None
        self.error = EXACT

    @property
    def shape(self):
        return list(self.value.shape)

    def axis(self):
        """An axis, counted from either end."""
        return self.between(-self.value.ndim, self.value.ndim - 1)

    def axes(self):
        rank = self.value.ndim
        chosen = self.random.permutation(rank)[: self.between(1, rank)]
        return [int(axis) - rank * self.flag() for axis in chosen]

    def array(self, shape, dtype=None):
        dtype = np.dtype(dtype or self.value.dtype)
        if dtype == np.bool_:
            return np.asarray(self.random.random(shape) < 0.5)
        if dtype.kind in "iu" and dtype.itemsize > 1:
            return np.asarray(self.random.integers(-30 * (dtype.kind == "i"), 30, shape), dtype)
        return self.g.array(*shape, dtype=dtype)

    def operand(self, array):
        """As a constant or as another input."""
        return self.g.feed(array) if self.flag() else array

    def broadcastable(self, dtype=None):
        shape = [self.pick(n, n, 1) for n in self.shape][self.between(0, self.value.ndim) :]
        return self.array(shape, dtype)

    def _advance(self, name, error=EXACT):
        self.x, self.error = name, max(self.error, error)
        self.value = run_onnxruntime(self.g.model(name), self.g.inputs)[0]

    def _feed(self, array):
        self.x, self.value, self.error = self.g.feed(array), array, EXACT

    def _restart(self):
        """Checks the chain so far, and goes on from ONNX Runtime's value of it."""
        self.outputs.append((self.x, self.error))
        self._feed(self.value)

    def _start(self, step):
        rank = self.pick(*step.ranks)
        shape = [self.pick(1, 2, 3, self.between(1, 12), self.between(1, 12)) for _ in range(rank)]
        if self.between(0, 3) == 0:
            shape[self.between(0, rank - 1)] = self.pick(32, 128, self.between(13, 300))
        while math.prod(shape) > 40000:
            shape[int(np.argmax(shape))] //= 2
        self._feed(self.array(shape, self.pick(*step.types)))

    def _fit_rank(self, ranks):
        if self.value.ndim in ranks:
            return
        rank, shape = self.pick(*ranks), self.shape
        while len(shape) < rank:
            shape.insert(self.between(0, len(shape)), 1)
        while len(shape) > rank:
            at = self.between(0, len(shape) - 2)
            shape[at : at + 2] = [shape[at] * shape[at + 1]]
        self._advance(self.g.Reshape(self.x, shape))

    def _cast(self, dtype):
        self._advance(self.g.Cast(self.x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype))))

    def _fit_type(self, types):
        """Also keeps magnitudes moderate, so that nothing overflows or drowns."""
        largest = np.abs(self.value.astype(np.float64)).max()
        is_float = self.value.dtype.kind == "f"
        too_large = largest > (8 if is_float else 255)
        if self.value.dtype in types and not too_large and not (is_float and 0 < largest < 0.1):
            return
        if largest < 1e-3 and self.error != EXACT:
            # What is left may be only rounding error, which must not be magnified.
            self._feed(self.array(self.shape, np.float32))
            largest = np.abs(self.value).max()
        self._cast(np.float32)
        if largest > 0:
            self._advance(self.g.Mul(self.x, 2.0 ** (2 - math.ceil(math.log2(largest)))))
        dtype = self.pick(*types)
        if dtype != np.float32:
            if self.error != EXACT:
                self._restart()
            if np.dtype(dtype).kind == "u":
                self._advance(self.g.Abs(self.x))
            self._cast(dtype)

    def _fit_domain(self, domain):
        if domain == "positive":
            self._advance(self.g.Add(self.g.Abs(self.x), 1.25), CLOSE)
        elif domain == "unit":
            self._advance(self.g.Mul(self.g.Softsign(self.x), 0.9), CLOSE)
        elif domain == "varied":
            self._advance(self.g.Add(self.x, self.array(self.shape)), CLOSE)

    def add(self, step):
        if self.x is not None and self.value.size > 200000:
            self.outputs.append((self.x, self.error))
            self.x = None
        if self.x is None:
            self._start(step)
        elif self.between(0, 3) == 0:
            self.outputs.append((self.x, self.error))
            self.x, self.value, self.error = self.pick(*self.earlier)
        if self.error > step.tolerates or (
            self.error == ONE_STEP and self.value.dtype not in step.types
        ):
            self._restart()
        self._fit_rank(step.ranks)
        self._fit_type(step.types)
        self._fit_domain(step.domain)
        if self.between(0, 7) == 0:
            self.outputs.append((self.x, self.error))
        self.earlier.append((self.x, self.value, self.error))
        self._advance(step.build(self, self.x), step.error)

    def finish(self):
        """The model, and each output's error."""
        outputs = dict([*self.outputs, (self.x, self.error)])
        return self.g.model(*outputs), list(outputs.values())
