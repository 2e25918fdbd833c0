"""The library's guard, for the files that Python itself writes."""

from collections.abc import Iterator
from contextlib import contextmanager

from ._native import Handle, StrPath, call, encode, fetch, lib
from .errors import writing


@contextmanager
def guarded(path: StrPath, run: Handle | None = None) -> Iterator[None]:
    """As `writing`, but first refuses a store, or a file that the run was made from."""
    guard = Handle(fetch("gpnpu_guard *", lib.gpnpu_guard_create), lib.gpnpu_guard_free)
    if run is not None:
        call(lib.gpnpu_guard_protect_run, guard, run)
    call(lib.gpnpu_guard_claim, guard, lib.GPNPU_OUTPUT_FILE, encode(path))
    with writing(path):
        yield
