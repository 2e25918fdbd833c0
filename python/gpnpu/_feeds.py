"""The forms in which a model's inputs are given."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._tensors import Array, TensorInfo, dense
from .errors import InvalidInputError

# By name; or in graph order; or one array, for the first input.
Feeds = Mapping[str, Any] | Sequence[Any] | np.ndarray[Any, Any] | None


def named_feeds(feeds: Feeds) -> list[tuple[str | None, Any]]:
    if feeds is None:
        return []
    if isinstance(feeds, Mapping):
        return list(feeds.items())
    if isinstance(feeds, np.ndarray):
        return [(None, feeds)]
    if isinstance(feeds, list | tuple):
        return [(None, value) for value in feeds]
    raise InvalidInputError(
        f"the inputs are a {type(feeds).__name__}; expected a dict of arrays by name, or a list"
    )


def given_arrays(inputs: Feeds) -> Feeds:
    pairs = [
        (name, dense(value, f"input {name or index!r}"))
        for index, (name, value) in enumerate(named_feeds(inputs))
    ]
    return dict(pairs) if isinstance(inputs, Mapping) else [value for _, value in pairs]  # type: ignore[arg-type]


def by_name(inputs: Feeds, ports: Sequence[TensorInfo], has_seed: bool) -> dict[str, Array]:
    """Those that are given. Without a seed, they must be all or none."""
    given, names = named_feeds(inputs), [port.name for port in ports]
    if len(given) > len(ports) or any(name not in (None, *names) for name, _ in given):
        found = [name for name, _ in given] if isinstance(inputs, Mapping) else len(given)
        raise InvalidInputError(f"the model's inputs are {names}, but {found} are given")
    arrays = {
        name or port: dense(value, name or port)
        for (name, value), port in zip(given, names, strict=False)
    }
    missing = [p.name for p in ports if p.name not in arrays and 0 not in p.shape]
    if arrays and missing and not has_seed:
        raise InvalidInputError(
            f"input {next(iter(arrays))!r} is given and {missing[0]!r} is not, so the outputs "
            "would come from random numbers; give every input, or a seed to accept that"
        )
    return arrays


def fits(inputs: Feeds, ports: Sequence[TensorInfo]) -> bool:
    """Whether each has the shape of its port."""
    shapes = {port.name: port.shape for port in ports}
    given = zip(named_feeds(inputs), ports, strict=False)
    return all(np.shape(value) == shapes.get(name or port.name) for (name, value), port in given)


def digest(inputs: Feeds) -> bytes:
    """Of the values as they are now, for the caller may change its arrays."""
    summary = hashlib.sha256()
    for name, value in named_feeds(inputs):
        array = dense(value, name or "an input")
        summary.update(repr((name, array.shape, array.dtype)).encode())
        summary.update(array.tobytes())
    return summary.digest()
