"""Timing models on every combination of hardware values."""

import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._callbacks import wait
from ._core import Inputs, Options, Settings, Shapes, is_path, listed_shapes
from ._feeds import Feeds
from ._log import log
from ._native import Handle, StrPath, call, decode, encode, fetch, ffi, lib, setting, text
from ._slurm import shard_arguments, use_slurm
from .errors import InvalidInputError
from .hardware import HWConfig, hardware_handle
from .profile import open_store, write_plot


class Points(list[dict[str, Any]]):
    """What `gpnpu sweep --json` prints: a failed point has "error" in place of "metrics".

    If no point meets `where`, `nearest` is a table of the nearest and what each misses.
    """

    def __init__(self, selection: Handle, drawn: Handle, asked: Settings, nearest: str) -> None:
        self._selection, self._drawn, self._asked = selection, drawn, asked
        self.nearest = nearest
        super().__init__(json.loads(self._report(lib.GPNPU_JSON)))

    def _report(self, form: int) -> str:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "report")
            wait(lib.gpnpu_selection_write, self._selection, form, lib.GPNPU_REPORT_LIST, path)
            return path.read_text("utf-8", "replace")

    def plot(self, path: StrPath, **settings: object) -> None:
        """Draws the sweep as PNG, SVG or PDF. The settings are the options of `gpnpu plot`."""
        count = ffi.new("size_t *")
        runs = lib.gpnpu_selection_runs(self._drawn.pointer, count)
        write_plot(list(runs[0 : count[0]]) if count[0] else [], path, {**self._asked, **settings})

    def __str__(self) -> str:
        return self.nearest or self._report(lib.GPNPU_TEXT)


def _listed(values: object) -> str:
    is_list = isinstance(values, Iterable) and not is_path(values)
    return ",".join(map(setting, values)) if is_list else setting(values)  # type: ignore[call-overload]


def _shape_axes(shapes: object) -> list[str]:
    """Each as `--shape` takes it."""
    if not isinstance(shapes, Mapping):
        return [_listed(shapes)]
    axes = []
    for name, values in shapes.items():
        each = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        axes.append(f"{name}=" + ",".join(listed_shapes({name: value})[0][1] for value in each))
    return axes


def _select(function: Any, plan: Handle, store: Handle | None) -> Handle:
    selected = ffi.new("gpnpu_selection **")
    wait(function, selected, plan)
    return Handle(selected[0], lib.gpnpu_selection_free, plan, store)


def sweep(
    models: StrPath | Sequence[StrPath],
    hw_config: HWConfig | None = None,
    *,
    inputs: Feeds = None,
    shapes: Shapes = None,
    options: Settings | None = None,
    db: StrPath | None = None,
    jobs: int | None = None,
    where: str | None = None,
    minimize: str | None = None,
    maximize: str | None = None,
    pareto: str | Sequence[str] | None = None,
    shard: str | None = None,
    rerun: bool | None = None,
    details: bool | None = None,
    slurm: bool | Sequence[str] = False,
    shards: int | None = None,
    throttle: int | None = None,
    retries: int | None = None,
    **values: object,
) -> Points:
    """Times each model on every combination of the hardware `values`, over `hw_config`.

        sweep("zoo:resnet18", ocm_size="1MB:16MB:x2", product=["QC-P", "QC-U"])

    The last key varies fastest. A key may also be `precision`, `batch_size`, `prompt_tokens`,
    `target_fps` or their like. `shape` varies inputs or named dimensions: {"seq": [64, 128]}.
    With `minimize` or `maximize` the result is only the best point that meets `where`.

    `options` are a run's, such as {"precision": "int8"}. With a `db`
    the points are stored, and those that it has are not run again. `slurm` is True or a list of
    sbatch's options, such as ["--partition=short"]. The others are the command's.
    """
    if not is_path(models) and not isinstance(models, list | tuple):
        raise InvalidInputError(
            f"the models are a {type(models).__name__}; expected a path or a list"
        )
    plan = Handle(fetch("gpnpu_sweep *", lib.gpnpu_sweep_create), lib.gpnpu_sweep_free)
    sources = models if isinstance(models, list | tuple) else [models]
    for model in sources:
        call(lib.gpnpu_sweep_add_model, plan, encode(model))
    shape_axes = _shape_axes(values.pop("shape", {}))
    lists = {key: _listed(value) for key, value in values.items()}
    for key, listed in [*lists.items(), *(("shape", axis) for axis in shape_axes)]:
        call(lib.gpnpu_sweep_vary, plan, key, listed)
    question = {"where": where, "minimize": minimize, "maximize": maximize}
    asked = {key: value for key, value in question.items() if value is not None}
    searches = minimize is not None or maximize is not None
    if pareto and searches:
        raise InvalidInputError("a search gives one point, and so has no front; drop pareto")
    settings = {"jobs": jobs, "shard": shard, "rerun": rerun, "details": details, **asked}
    cluster = {"shards": shards, "throttle": throttle, "retries": retries}
    for key, value in {**settings, **cluster}.items():
        if value is not None:
            call(lib.gpnpu_sweep_set, plan, key, setting(value))
    if slurm is not False and slurm is not None:
        for_shards = {**(options or {}), "jobs": jobs, "details": details, "shape": shape_axes}
        words = shard_arguments(hw_config, lists, inputs, for_shards)
        words += [f"--shape={name}={shape}" for name, shape in listed_shapes(shapes)]
        use_slurm(plan, slurm, [*words, "--", *map(setting, sources)])
    if pareto:
        call(lib.gpnpu_selection_keep_pareto, None, _listed(pareto))
    store = None if db is None else open_store(db)
    failures: list[str] = []
    pending = [""]

    def listen(progress: Any, _user: Any) -> None:
        if progress.pending and decode(progress.pending) != pending[0]:
            pending[0] = decode(progress.pending)
            log.info("%s", pending[0])
        if progress.first_failure:
            failures[:] = [
                f"{progress.failed} points failed; the first: {decode(progress.first_failure)}"
            ]

    with Options(options or {}, quiet=True) as chosen:
        listener = chosen.callback("gpnpu_sweep_listener *", listen)
        given = hardware_handle(hw_config), Inputs(inputs, shapes), chosen
        wait(lib.gpnpu_sweep_run, plan, *given, store, listener, None)
    for failure in failures:
        log.warning("%s", failure)
    selection = _select(lib.gpnpu_sweep_select, plan, store)
    if pareto:
        call(lib.gpnpu_selection_keep_pareto, selection, _listed(pareto))
    count = ffi.new("size_t *")
    lib.gpnpu_selection_runs(selection.pointer, count)
    nearest = (
        text(lib.gpnpu_sweep_report_nearest, plan, lib.GPNPU_TEXT) if where and not count[0] else ""
    )
    drawn = _select(lib.gpnpu_sweep_select_all, plan, store) if searches else selection
    return Points(selection, drawn, asked, nearest)
