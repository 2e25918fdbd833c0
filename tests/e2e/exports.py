"""Tiny transformers as the real exporters wrote them, and inputs for them."""

import functools
import tarfile

import numpy as np
import onnx
from onnx import helper

from support import ROOT

VOCABULARY = 48
SOURCE_TOKENS = 6  # of an encoder's output


@functools.cache
def _archive():
    with tarfile.open(ROOT / "tests/fixtures/exports.tar.xz") as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


def load(name):
    """Without `accuracy_level`, by which ONNX Runtime would round the activations to int8."""
    model = onnx.load_from_string(_archive()[f"{name}.onnx"])
    for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 0
    return model


def nameless(model):
    """A copy in which no name of a node, a tensor or a dimension says anything."""
    model = onnx.load_from_string(model.SerializeToString())
    names = {"": ""}

    def other(name):
        return names.setdefault(name, f"x{len(names)}")

    def rename(graph):
        for port in (*graph.input, *graph.output):
            for dim in port.type.tensor_type.shape.dim:
                if dim.dim_param:
                    dim.dim_param = other(dim.dim_param)
        for tensor in (*graph.input, *graph.output, *graph.initializer):
            tensor.name = other(tensor.name)
        for node in graph.node:
            node.name = ""
            node.input[:], node.output[:] = (
                map(other, list(node.input)),
                map(other, list(node.output)),
            )
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    rename(attribute.g)

    rename(model.graph)
    return model


def inputs_for(model, ids, past=0, padded=False):
    """With `padded`, the first sample's first queries see no key, and the last has a gap."""
    rng = np.random.default_rng(0)
    batch, tokens = ids.shape
    has_past = any("past" in port.name for port in model.graph.input)

    def mask(keys):
        seen = np.ones((batch, keys))
        if padded:
            seen[0, : keys - 2] = seen[-1, 1] = 0
        return seen

    def value(name, dims):
        if "past" in name:
            rows = SOURCE_TOKENS if "encoder" in name else past
            return rng.normal(size=(batch, dims[1], rows, dims[3] or 16))
        return {
            "input_ids": lambda: ids,
            "token_type_ids": lambda: ids % 2,
            "attention_mask": lambda: mask(tokens + past * has_past),
            "encoder_attention_mask": lambda: mask(SOURCE_TOKENS),
            "position_ids": lambda: np.tile(np.arange(past, past + tokens), (batch, 1)),
            "cache_position": lambda: np.arange(past, past + tokens),
            "use_cache_branch": lambda: [past > 0],
            "encoder_hidden_states": lambda: rng.normal(size=(batch, SOURCE_TOKENS, 16)),
            "pixel_values": lambda: rng.normal(size=(batch, 3, 16, 16)),
        }[name]()

    return [
        np.asarray(
            value(port.name, [dim.dim_value for dim in port.type.tensor_type.shape.dim]),
            helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type),
        )
        for port in model.graph.input
    ]


def some_tokens(batch, tokens):
    return np.random.default_rng(1).integers(3, VOCABULARY, (batch, tokens))
