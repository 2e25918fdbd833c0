"""Comparing regions with ONNX Runtime."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._tensors import Array

RELATIVE_TOLERANCE = 0.1
COLUMNS = ("region", "tensor", "mse", "max_error", "relative_error", "passed", "note")

Row = dict[str, Any]


class Probe(NamedTuple):
    """A region's result, by its names in the compiled model and in the reference."""

    ours: str
    theirs: str


def _candidates(node: Row, nodes: Sequence[Row], reference: Container[str]) -> Iterator[Probe]:
    for output in node["outputs"]:
        name = output["name"]
        if name in reference:
            yield Probe(name, name)
        # A conversion names a tensor's other forms after it.
        elif (form := re.fullmatch(r"(.*)_float(16|32)", name, re.DOTALL)) and form[1] in reference:
            yield Probe(name, form[1])
        elif node["type"] == "QuantizeLinear" and node["inputs"][0]["name"] in reference:
            for reader in nodes:
                if reader["type"] == "DequantizeLinear" and reader["inputs"][0]["name"] == name:
                    yield Probe(reader["outputs"][0]["name"], node["inputs"][0]["name"])


def choose_probes(
    regions: Iterable[Row], nodes: Sequence[Row], reference: Container[str]
) -> dict[str, Probe | None]:
    """For each region of nodes, its last result that the reference has too."""
    position = {node["name"]: index for index, node in enumerate(nodes)}
    probes: dict[str, Probe | None] = {}
    for region in regions:
        if region["nodes"] and region["name"] not in probes:
            order = sorted((position[n] for n in region["nodes"] if n in position), reverse=True)
            found = (p for index in order for p in _candidates(nodes[index], nodes, reference))
            probes[region["name"]] = next(found, None)
    return probes


def difference(actual: Array, expected: Array) -> Row:
    """`relative_error` is the largest error over the largest expected magnitude."""
    if actual.shape != expected.shape:
        return {"passed": False, "note": f"the shape is {actual.shape}, not {expected.shape}"}
    ours, theirs = actual.astype(np.float64).ravel(), expected.astype(np.float64).ravel()
    finite = np.isfinite(ours) & np.isfinite(theirs)
    if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
        return {"passed": False, "note": "some elements are NaN or infinite on one side only"}
    errors = np.abs(ours[finite] - theirs[finite])
    largest, scale = float(errors.max(initial=0)), float(np.abs(theirs[finite]).max(initial=0))
    return {
        "mse": float(np.mean(errors**2)) if errors.size else 0.0,
        "max_error": largest,
        "relative_error": largest / scale if scale else None if largest else 0.0,
        "passed": largest <= RELATIVE_TOLERANCE * scale,
    }


def compare(
    probes: Mapping[str, Probe | None], actual: Mapping[str, Array], expected: Mapping[str, Array]
) -> list[Row]:
    rows = []
    for region, probe in probes.items():
        found: Row = {"note": "ONNX Runtime's model has none of its results"}
        if probe:
            found = {
                "tensor": probe.theirs,
                **difference(actual[probe.ours], expected[probe.theirs]),
            }
        rows.append({**dict.fromkeys(COLUMNS), "region": region, **found})
    return rows
