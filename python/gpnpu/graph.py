"""Graphs of operators: running them, and the cache of their programs."""

import functools
import hashlib
from collections.abc import Sequence
from contextvars import Token
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from ._core import Program
from ._expression import Description, Operand, Tensor, apply, describe_graph, loose_ends
from ._feeds import Feeds, digest, named_feeds
from ._guard import guarded
from ._log import log
from ._native import StrPath, as_path
from ._tensors import Array, dense
from .errors import InvalidInputError, checked_name
from .hardware import HWConfig, hardware_handle
from .profile import Profile


@dataclass(frozen=True)
class _Content:
    """All that a program is made from, but for the hardware. It compares by its digest."""

    digest: bytes
    name: str = field(compare=False)
    graph: Description = field(compare=False)
    settings: dict[str, Any] = field(compare=False)


class Graph:
    """The operators that compute some tensors: `Graph(y)`, or those built in `with Graph() as g:`,
    whose outputs are the results that nothing uses.

    `precision` "int8" or "fp16" converts the float operators. The int8 ranges come from
    `calibration`, a list of sets of inputs, or else from each run's inputs, and for `save` from
    the input tensors' own values. After a run, `perf` is its profile.
    """

    def __init__(
        self,
        outputs: Tensor | Sequence[Tensor] = (),
        name: str = "graph",
        *,
        precision: str | None = None,
        calibration: Sequence[Feeds] | None = None,
    ) -> None:
        given = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
        self._outputs = {t: None for t in given if isinstance(t, Tensor)}
        if len(self._outputs) != len(given):
            raise InvalidInputError(f"a Graph's outputs are {outputs!r}; expected distinct Tensors")
        if calibration is not None and not isinstance(calibration, list | tuple):
            raise InvalidInputError("calibration must be a list, with a set of inputs in each item")
        self._name = checked_name(name, "a Graph's name")
        self._precision, self._calibration = precision, calibration
        self._made: tuple[object, _Content] | None = None
        self._tokens: list[Token[dict[Tensor, None] | None]] = []
        self.perf: Profile | None = None

    def __enter__(self) -> Self:
        self._tokens.append(loose_ends.set(self._outputs))
        return self

    def __exit__(self, *_: object) -> None:
        loose_ends.reset(self._tokens.pop())

    @property
    def outputs(self) -> list[Tensor]:
        return list(self._outputs)

    @property
    def inputs(self) -> dict[str, Tensor]:
        """By name, in the order in which they were made."""
        return dict(self._content().graph.inputs)

    def _content(self) -> _Content:
        state = [(tensor, tensor.name) for tensor in self._outputs]
        if not state:
            raise InvalidInputError("the graph has no operators; give Graph() its outputs")
        if self._made is None or self._made[0] != state:
            graph = describe_graph(self._name, self.outputs)
            summary = hashlib.sha256(graph.onnx())
            summary.update(repr(self._precision).encode())
            samples = self._calibration or []
            for sample in samples:
                summary.update(digest(sample))
            settings = {"precision": self._precision, "calibration": samples}
            self._made = state, _Content(summary.digest(), self._name, graph, settings)
        return self._made[1]

    def _content_for(self, feeds: dict[str, Any]) -> _Content:
        """With int8 ranges from these inputs, unless there is calibration."""
        content = self._content()
        if self._precision != "int8" or self._calibration or not feeds:
            return content
        settings = content.settings | {"calibration": [feeds]}
        return replace(content, digest=content.digest + digest(feeds), settings=settings)

    def _feeds(self, inputs: Feeds) -> dict[str, Any]:
        ports, given = self._content().graph.inputs, named_feeds(inputs)
        if len(given) > len(ports):
            raise InvalidInputError(f"{len(given)} inputs are given; the graph has {list(ports)}")
        own = {name: t.value for name, t in ports.items() if t.value is not None}
        return own | {
            name or port: value for (name, value), port in zip(given, ports, strict=False)
        }

    def save(self, path: StrPath) -> None:
        """Writes the graph as ONNX, in its precision."""
        content = self._content_for(self._feeds(None))
        if self._precision is None:
            with guarded(path):
                as_path(path).write_bytes(content.graph.onnx())
            return
        for notice in content.graph.model().convert(path, **content.settings):
            log.warning("%s", notice)

    def run(
        self, inputs: Feeds = None, hw_config: HWConfig | None = None, **options: Any
    ) -> list[Array]:
        """See `run_graph`."""
        hardware_handle(hw_config)
        if late := options.keys() & _GRAPH_OPTIONS:
            raise InvalidInputError(f"{late.pop()} is not an option of a run; see Graph()")
        compiling = {
            key: options.pop(key)
            for key in ("steady_state", "disable_prefetch", "one_plan")
            if key in options
        }
        feeds = self._feeds(inputs)
        content = self._content_for(feeds)
        program = _compile(content, hw_config or _DEFAULT_HARDWARE, **compiling)
        if program.lacks_calibration and feeds:
            program = Program(
                content.graph.model(), hw_config, feeds, **content.settings, **compiling
            )
        run = program.run(feeds, **options)
        self.perf = Profile(run)
        return list(run.outputs().values())


_DEFAULT_HARDWARE = HWConfig()
_GRAPH_OPTIONS = {"precision", "calibration", "directives", "batch_size", "max_size", "trange_file"}


@functools.lru_cache(maxsize=64)
def _compile(content: _Content, hw: HWConfig, **options: object) -> Program:
    program = Program(content.graph.model(), hw, None, None, **content.settings, **options)
    log.info("compiled %s", content.name)
    for notice in program.notices():
        log.warning("%s", notice)
    return program


def interpret(tensor: Tensor) -> Array:
    """A tensor's value for its inputs' own values, computed on the host, for its range."""
    if tensor.value is not None:
        return tensor.value
    graph = Graph(tensor)
    if lacking := [name for name, t in graph.inputs.items() if t.value is None]:
        raise InvalidInputError(f"no range is known: give a scale, or a value for {lacking[0]!r}")
    (value,) = Program(graph._content().graph.model(), None).interpret(graph._feeds(None)).values()
    return value


def run_graph(
    graph: Graph, inputs: Feeds = None, hw_config: HWConfig | None = None, **options: object
) -> list[Array]:
    """Compiles the graph, unless one of equal content is cached, runs it and gives its outputs.

    `inputs` is a dict by name or a list in order. One that is left out has its Tensor's value, or
    else a seeded one, which beside real ones takes the option `seed`. The options are those of
    `gpnpu run`, such as `timing_only=True`.
    """
    if not isinstance(graph, Graph):
        raise InvalidInputError(f"run_graph takes a Graph, not a {type(graph).__name__}")
    return graph.run(inputs, hw_config, **options)


def run_node(
    node: Tensor | str, inputs: Any = None, hw_config: HWConfig | None = None, **attributes: object
) -> Array:
    """Runs what computes one tensor, `run_node(ops.relu(x))`, or one ONNX operator on arrays,
    `run_node("Softmax", [x], axis=1)`. It caches as `run_graph` does."""
    if isinstance(node, str):
        operands: list[Operand | None] = [
            value if value is None or isinstance(value, Tensor) else _operand(value, index)
            for index, (_, value) in enumerate(named_feeds(inputs))
        ]
        token = loose_ends.set(None)
        try:
            node, inputs, attributes = apply(node, operands, attributes)[0], None, {}
        finally:
            loose_ends.reset(token)
    if attributes.get("timing_only"):
        raise InvalidInputError("a timing-only run has no result; use run_graph and graph.perf")
    return Graph(node, "node").run(inputs, hw_config, **attributes)[0]


def _operand(value: Any, index: int) -> Tensor:
    """A scalar, or a list of sizes or axes, may decide a shape or a scale, and so is constant."""
    array = dense(value, f"input {index}")
    is_setting = array.ndim == 0 or (array.ndim == 1 and array.dtype == "int64")
    return Tensor(array, constant=index > 0 and (is_setting or isinstance(value, list | tuple)))


class CacheInfo(NamedTuple):
    hits: int
    compilations: int
    programs: int


def cache_info() -> CacheInfo:
    """The use of the cache, which holds this process's 64 latest programs."""
    info = _compile.cache_info()
    return CacheInfo(info.hits, info.misses, info.currsize)


def clear_cache() -> None:
    """Frees the cached programs, and resets the counts."""
    _compile.cache_clear()
