"""ONNX Runtime as the reference for a model."""

from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from ._native import StrPath, lib
from ._tensors import Array
from .errors import InvalidInputError, UnsupportedError, import_extra


def load_onnx(path: StrPath) -> Any:
    onnx = import_extra("onnx", "ort", "reading a model into Python")
    try:
        return onnx.load(path, format="protobuf")
    except Exception as cause:
        raise InvalidInputError(f"cannot read {path} as ONNX: {cause}") from None


def walk(graph: Any) -> Iterator[Any]:
    """The nodes of a graph and of its subgraphs."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            for body in [attribute.g, *attribute.graphs]:
                yield from walk(body)


def _keep(field: Any, items: list[Any]) -> None:
    del field[:]
    field.extend(items)


def _ports_named(graph: Any, lists: Collection[str]) -> set[str]:
    """As --io-to-ignore reads them: a port's own name is never a list or a pattern."""
    ports, found = {port.name for port in (*graph.input, *graph.output)}, set()
    for rest in lists:
        while rest:
            name, _, rest = (rest, "", "") if rest in ports else rest.partition(",")
            pattern, rest = name.replace("[^", "[!"), rest.lstrip(" ")
            found |= {name} if name in ports else {p for p in ports if fnmatchcase(p, pattern)}
    return found


def _drop_outputs(graph: Any, ignored: Collection[str]) -> None:
    """Also drops what only they need."""
    _keep(graph.output, [port for port in graph.output if port.name not in ignored])
    producers = {name: node for node in graph.node for name in node.output if name}
    needed, pending = set(), [port.name for port in graph.output]
    while pending:
        name = pending.pop()
        if name not in needed and name in producers:
            node = producers[name]
            inner = (n for a in node.attribute for n in walk(a.g))
            pending += [operand for n in (node, *inner) for operand in n.input]
        needed.add(name)
    needed.discard("")
    _keep(graph.node, [node for node in graph.node if needed.intersection(node.output)])
    _keep(graph.input, [port for port in graph.input if port.name in needed])


def _mixes_signs(graph: Any) -> bool:
    """Whether an integer product has uint8 activations and int8 weights, by their zero points."""
    types = {tensor.name: tensor.data_type for tensor in graph.initializer}
    return any(
        [types.get(name) for name in node.input[2:6:3]] == [lib.GPNPU_UINT8, lib.GPNPU_INT8]
        for node in graph.node
        if node.op_type in ("QLinearConv", "QLinearMatMul", "QGemm")
    )


class Reference:
    """A session on one thread. With `intermediates` it gives every node's results."""

    def __init__(self, path: StrPath, ignored: Collection[str], intermediates: bool) -> None:
        runtime = import_extra("onnxruntime", "ort", "running ONNX Runtime")
        model = load_onnx(path)
        graph = model.graph
        if ignored:
            _drop_outputs(graph, _ports_named(graph, ignored))
        known = {"", *(port.name for port in graph.output)}
        for node in graph.node if intermediates else ():
            for name in node.output:
                if name not in known and node.op_type != "Constant":
                    graph.output.add().name = name
        options, levels = runtime.SessionOptions(), runtime.GraphOptimizationLevel
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        # Optimizing changes a QDQ model's results. But on AVX2 uint8 x int8 products saturate
        # without this setting, which only the optimizer applies.
        options.graph_optimization_level = levels.ORT_DISABLE_ALL
        if _mixes_signs(graph):
            options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED
            options.add_session_config_entry("session.x64quantprecision", "1")
        try:
            self._session = runtime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
        except Exception as cause:
            raise UnsupportedError(f"ONNX Runtime cannot load {path}: {cause}") from None
        self.inputs = {port.name: port for port in self._session.get_inputs()}
        self._outputs = [port.name for port in self._session.get_outputs()]

    def _convert(self, name: str, value: Array) -> Array:
        kind = self.inputs[name].type.removeprefix("tensor(").removesuffix(")")
        wanted = np.dtype({"float": "float32", "double": "float64"}.get(kind, kind))
        return value.astype(wanted, copy=False) if value.dtype.kind == wanted.kind else value

    def _run_once(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        try:
            given = {name: self._convert(name, feeds[name]) for name in self.inputs}
            return dict(zip(self._outputs, self._session.run(None, given), strict=True))
        except KeyError as cause:
            raise InvalidInputError(f"ONNX Runtime's model needs the input {cause}") from None
        except Exception as cause:
            raise InvalidInputError(f"ONNX Runtime cannot run these inputs: {cause}") from None

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """Where a model of one sample is given several, it runs once for each."""
        batched = {
            name: value
            for name, value in feeds.items()
            if name in self.inputs and self.inputs[name].shape[:1] == [1] and value.shape[:1] > (1,)
        }
        sizes = {len(value) for value in batched.values()}
        if len(sizes) != 1:
            return self._run_once(feeds)
        results = [
            self._run_once({**feeds, **{name: value[i : i + 1] for name, value in batched.items()}})
            for i in range(sizes.pop())
        ]
        return {
            name: np.concatenate([np.atleast_1d(r[name]) for r in results])
            for name in self._outputs
        }
