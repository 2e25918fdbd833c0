"""Several models on one chip, each at its own rate."""

from ._core import Model
from ._log import log
from ._native import StrPath
from .errors import InvalidInputError
from .hardware import HWConfig
from .profile import Profile


def run_workload(path: StrPath, hw_config: HWConfig | None = None, **options: object) -> Profile:
    """Schedules the models of a workload file. The options are those of `gpnpu run`.

    The profile has `load`, `missed_deadlines` and `power_mw`, and `workload` has each model's
    figures.
    """
    settings = {"timing_only": True, **options}
    run = Model.open(path).run(hw_config, None, **settings)
    profile = Profile(run)
    if "workload" not in profile:
        raise InvalidInputError(f"{path} is a model; expected a workload's JSON file")
    for notice in run.notices():
        log.warning("%s", notice)
    return profile
