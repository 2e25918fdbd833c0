"""A built kernel, to call with numpy arrays."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import FaultError, InvalidInputError
from ..hardware import HWConfig
from ..kernels import Kernel
from ..profile import Profile
from ..remote import RpcSession
from ._cache import built
from ._entry import Lowered
from ._functions import Parameter
from ._pointers import PointerType
from .dtypes import PES_PER_TEC, DataType


class BenchmarkResult(NamedTuple):
    """Seconds of simulated time. Every run takes the same, so `std` is 0."""

    mean: float
    median: float
    min: float
    max: float
    std: float
    results: tuple[float, ...]
    cycles: int

    def __str__(self) -> str:
        return f"{self.mean * 1e3:.6g} ms ({self.cycles:,} cycles)"


class _BoundsError(FaultError, IndexError):
    pass


class _DivisionError(FaultError, ZeroDivisionError):
    pass


_FAULTS = {
    "out of bounds|that is (byte|outside)|has the index": _BoundsError,
    "by zero": _DivisionError,
}


def _is_null(parameter: Parameter, given: object) -> bool:
    is_zero = given is None or (isinstance(given, int) and given == 0)
    return is_zero and isinstance(parameter.type, PointerType)


def _stored(dtype: DataType) -> str:
    """The type of the kernel's parameter in C."""
    is_bits = dtype.kind in ("bfloat", "bool", "void")
    return f"uint{dtype.bits}" if is_bits else dtype.element_of


def _argument(parameter: Parameter, given: Any) -> Any:
    kind = parameter.type
    if isinstance(kind, DataType):
        is_converted = kind.is_bfloat16 or kind.is_bool
        return np.array(given).astype(kind).view(_stored(kind)) if is_converted else given
    if _is_null(parameter, given):
        return np.zeros(1, _stored(kind.dtype))
    if not isinstance(given, np.ndarray):
        raise InvalidInputError(
            f"{parameter.name} is a {type(given).__name__}; expected a numpy array"
        )
    element = kind.dtype.element_of
    if element.is_void:
        if not given.flags.c_contiguous:
            raise InvalidInputError(f"{parameter.name} is void, so its array must be contiguous")
        return given.reshape(-1).view(np.uint8)
    same_bits = element.is_integer and given.dtype.kind in "iub" and given.itemsize == element.bytes
    if given.dtype.name != element and not same_bits:
        raise InvalidInputError(f"{parameter.name} holds {given.dtype}; expected {element}")
    return given.view(np.dtype(_stored(element)).newbyteorder(given.dtype.byteorder))


def _in_our_words(message: str) -> str:
    """The simulator speaks of instructions and work-items."""
    message = re.sub(
        r"work-item (\d+) on PE \d+", lambda m: f"TEC {int(m[1]) // PES_PER_TEC}", message
    )
    message = re.sub(r"[\w.]+, (.*?:\d+): at .*? in region '.*?': ", r"\1: ", message, count=1)
    return message.replace("reached a breakpoint", "fails the assertion").replace("thread ", "TEC ")


class Executor:
    """Calling it runs the kernel, and changes in place the arrays that it writes.

    `perf` is then the run's profile. With `rpc_sess` set, it runs on that remote device.
    """

    def __init__(
        self,
        lowered: Lowered,
        bind: Callable[..., list[Any]],
        options: Sequence[str],
        hw_config: HWConfig,
    ) -> None:
        self.name, self.c_code, self.tecs = lowered.name, lowered.c_code, lowered.tecs
        self.hw_config = hw_config
        self.rpc_sess: RpcSession | None = None
        self.perf: Profile | None = None
        self._lowered, self._bind, self._options = lowered, bind, options
        self._kernels: dict[int, Kernel] = {}
        self._kernel(0)

    def _kernel(self, nulls: int) -> Kernel:
        if nulls not in self._kernels:
            options = [*self._options, f"-DTEC_NULLS={nulls}ul"]
            self._kernels[nulls] = built(self.c_code, self.name, options, self.hw_config)
        return self._kernels[nulls]

    def _run(self, arguments: Sequence[object], keywords: dict[str, object]) -> Profile:
        pairs = list(zip(self._lowered.parameters, self._bind(*arguments, **keywords), strict=True))
        kernel = self._kernel(sum(_is_null(*pair) << i for i, pair in enumerate(pairs)))
        kernel.rpc_sess, sizes = self.rpc_sess, self._lowered.launch
        try:
            kernel(
                *(_argument(*pair) for pair in pairs),
                global_size=sizes.get("global"),
                local_size=sizes.get("local"),
            )
        except FaultError as fault:
            message = _in_our_words(str(fault))
            kind = next((k for sign, k in _FAULTS.items() if re.search(sign, message)), FaultError)
            raise kind(message) from None
        assert kernel.perf
        self.perf = kernel.perf
        return kernel.perf

    def run(self, *arguments: object, **keywords: object) -> None:
        self._run(arguments, keywords)

    __call__ = run

    def benchmark(
        self, *arguments: object, repeat: int = 2, **_host_timing: object
    ) -> BenchmarkResult:
        """Runs it once. TVM's other keywords are against noise, and a simulator has none."""
        cycles = self._run(arguments, {}).cycles
        seconds = cycles / (self.hw_config.clock_freq_ghz * 1e9)
        return BenchmarkResult(seconds, seconds, seconds, seconds, 0.0, (seconds,) * repeat, cycles)

    def profile(self, *arguments: object, **keywords: object) -> int:
        """Runs it, prints the cycles by tick and by Python line, and gives their total."""
        perf = self._run(arguments, keywords)
        print(perf)
        return int(perf.cycles)

    def __repr__(self) -> str:
        return f"<Executor {self.name} on {self.tecs} TECs>"
