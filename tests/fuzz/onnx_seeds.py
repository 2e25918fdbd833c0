"""Writes small ONNX files into the folder that is named: those that the operators' tests build.

Each test is stopped where it would run the command, and each output of its model becomes a file.
"""

import hashlib
import sys
from pathlib import Path

import onnx
import pytest

TESTS = ["elementwise", "functions", "fusion", "indexing", "integer_products", "onnx_files"]
TESTS += ["operators", "sampling", "selection", "sequences", "wide_integers"]
TESTS += ["control_flow", "fused_operators", "linear_algebra", "newer_operators", "sizes"]
TESTS += ["signals", "sorting"]
MAX_BYTES = 3000
MAX_OF_A_KIND = 2


def cut_to(model, output):
    """The model with one output, and without what that does not need."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    graph = model.graph
    needed, nodes = {output.name}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.insert(0, node)
    if any(attribute.HasField("g") for node in nodes for attribute in node.attribute):
        return model
    inputs = [port for port in graph.input if port.name in needed]
    weights = [tensor for tensor in graph.initializer if tensor.name in needed]
    graph.CopyFrom(onnx.helper.make_graph(nodes, "g", inputs, [output], weights))
    return model


class Collector:
    def __init__(self, folder):
        self.folder = folder
        self.kinds = {}

    def keep(self, whole):
        for output in whole.graph.output:
            model = cut_to(whole, output)
            kind = str([(n.op_type, [a.name for a in n.attribute]) for n in model.graph.node])
            count = self.kinds.get(kind, 0)
            if model.ByteSize() <= MAX_BYTES and count < MAX_OF_A_KIND:
                self.kinds[kind] = count + 1
                name = f"{hashlib.sha256(kind.encode()).hexdigest()[:12]}_{count}.onnx"
                (self.folder / name).write_bytes(model.SerializeToString())

    @pytest.fixture(autouse=True)
    def intercept(self, monkeypatch):
        def run(_, model, *args):
            if isinstance(model, onnx.ModelProto):
                self.keep(model)
            pytest.skip()

        def call(gpnpu, *args, **options):
            for path in gpnpu.folder.glob("*.onnx"):
                self.keep(onnx.load(path, load_external_data=False))
            pytest.skip()

        monkeypatch.setattr("support.Gpnpu.run", run)
        monkeypatch.setattr("support.Gpnpu.__call__", call)


collector = Collector(Path(sys.argv[1]).resolve())
tests = [str(Path(__file__).parents[1] / "e2e" / f"test_{name}.py") for name in TESTS]
pytest.main(["-q", "--tb=no", "--no-summary", "-p", "no:cacheprovider", *tests], [collector])
sys.exit(0 if collector.kinds else "the tests built no model")
