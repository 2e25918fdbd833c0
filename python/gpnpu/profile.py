"""The figures of a run."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from ._callbacks import STORE_LISTENER, wait
from ._native import Handle, StrPath, call, encode, fetch, ffi, lib, setting, strings, text
from ._tensors import Array, arrays


class Profile(Mapping[str, Any]):
    """A run's figures: the object that `gpnpu run --json` prints.

    Its keys, and those under "metrics" and "compile", are also attributes: `profile.cycles`,
    `profile["metrics"]["fps"]`, `profile.regions`. `str()` is the report, and a notebook shows the
    combined figure.
    """

    def __init__(self, run: Handle) -> None:
        self._run = run

    def _report(self, form: int, flags: int = 0) -> str:
        pointer = self._run.pointer
        return text(lib.gpnpu_report, [pointer], 1, form, flags)

    @cached_property
    def _figures(self) -> dict[str, Any]:
        return dict(json.loads(self._report(lib.GPNPU_JSON)))

    def __getitem__(self, key: str) -> Any:
        for group in self._figures, self._figures.get("metrics"), self._figures.get("compile"):
            if group and key in group:
                return group[key]
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self:
            raise AttributeError(f"a profile has no figure {key!r}; see dict(profile)")
        return self[key]

    def __str__(self) -> str:
        return self._report(lib.GPNPU_TEXT)

    def __repr__(self) -> str:
        outcome = f"{self['cycles']} cycles" if "cycles" in self else self.get("error")
        return f"<Profile {self['name']}: {outcome}>"

    def plot(self, path: StrPath, **settings: object) -> None:
        """Draws the run as PNG, SVG or PDF. The settings are the options of `gpnpu plot`."""
        write_plot([self._run.pointer], path, settings)

    def store(self, path: StrPath = "gpnpu.db") -> int:
        """Adds the run to an SQLite store, and gives its id."""
        with open_store(path) as store:
            wait(lib.gpnpu_store_add, store, self._run)
        vars(self).pop("_figures", None)
        return int(self["id"])

    def _repr_png_(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.plot(Path(folder, "run.png"))
            return Path(folder, "run.png").read_bytes()


def open_store(path: StrPath) -> Handle:
    """Calls that use it go through `wait`."""
    pointer = fetch("gpnpu_store *", lib.gpnpu_store_open, encode(path))
    lib.gpnpu_store_set_listener(pointer, STORE_LISTENER, ffi.NULL)
    return Handle(pointer, lib.gpnpu_store_close)


def write_plot(runs: list[Any], path: StrPath, settings: Mapping[str, object]) -> None:
    plot = Handle(fetch("gpnpu_plot *", lib.gpnpu_plot_create), lib.gpnpu_plot_free)
    for key, value in settings.items():
        call(lib.gpnpu_plot_set, plot, key, setting(value))
    call(lib.gpnpu_plot_write, plot, runs, len(runs), encode(path))


class Run(Handle):
    """Owns a `gpnpu_run`."""

    def __init__(self, pointer: Any) -> None:
        super().__init__(pointer, lib.gpnpu_run_free)

    def outputs(self) -> dict[str, Array]:
        return arrays(lib.gpnpu_run_output, self)

    def number(self, column: str) -> float:
        """One figure, without the cost of the whole report."""
        return float(fetch("double", lib.gpnpu_run_number, self, column))

    def notices(self) -> list[str]:
        return strings(lib.gpnpu_run_notice, self)
