"""Describing a sweep to the command, which is what runs on a cluster's nodes."""

from collections.abc import Mapping, Sequence

from ._core import Settings, is_path
from ._feeds import Feeds, named_feeds
from ._native import COMMAND, Handle, call, lib, setting
from .errors import InvalidInputError
from .hardware import HWConfig, hardware_handle


def _file(value: object) -> str:
    if not is_path(value):
        raise InvalidInputError(
            "on Slurm, inputs and calibration data must be files; save arrays with numpy.save"
        )
    return setting(value)


def _plain(key: str) -> str:
    return "".join(filter(str.isalnum, key.lower()))


def _hardware_arguments(config: HWConfig | None, lists: Mapping[str, str]) -> list[str]:
    hardware_handle(config)
    given, file = ({}, None) if config is None else config.__getstate__()
    left_out = {_plain(key) for key in ("hw_version", *lists)}
    fixed = {key: setting(value) for key, value in given.items() if _plain(key) not in left_out}
    words = [] if file is None else [f"--hw={setting(file)}"]
    return words + [f"--set={key}={value}" for key, value in {**fixed, **lists}.items()]


def shard_arguments(
    config: HWConfig | None, lists: Mapping[str, str], inputs: Feeds, options: Settings
) -> list[str]:
    words = _hardware_arguments(config, lists)
    for name, value in named_feeds(inputs):
        words.append(f"--input={'' if name is None else f'{name}='}{_file(value)}")
    for key, value in options.items():
        for item in value if isinstance(value, list | tuple) else [value]:
            if item is True:
                words.append(f"--{key}")
            elif item is not None and item is not False:
                words.append(f"--{key}={_file(item) if key == 'calibration' else setting(item)}")
    return words


def use_slurm(sweep: Handle, sbatch: bool | Sequence[str], arguments: Sequence[str]) -> None:
    if sbatch is not True and not isinstance(sbatch, list | tuple):
        raise InvalidInputError(f"slurm is {sbatch!r}; expected True or a list of sbatch's options")
    for option in () if sbatch is True else sbatch:
        call(lib.gpnpu_sweep_set, sweep, "sbatch", setting(option))
    for word in (COMMAND, *arguments):
        call(lib.gpnpu_sweep_set, sweep, "slurm_command", setting(word))
