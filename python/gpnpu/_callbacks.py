"""Python functions in a device's streams or a store, and the waits during which they are called."""

import itertools
import threading
from collections.abc import Callable
from typing import Any

from ._log import log
from ._native import call, decode, ffi, lib
from .errors import InvalidInputError

# What queued work needs, by number: a function to call, which may keep a host buffer alive.
_callbacks: dict[int, Callable[[], object]] = {}
_numbers = itertools.count(1)
_waiting = threading.local()


def _remember(_kind: object, exception: BaseException, _traceback: object) -> None:
    vars(_waiting).setdefault("failure", exception)


def _dispatch(user: Any, status: int) -> None:
    function = _callbacks.pop(int(ffi.cast("uintptr_t", user)))
    if status == lib.GPNPU_OK:
        function()


_DISPATCH = ffi.callback("gpnpu_callback", _dispatch, onerror=_remember)


def _note_wait(_user: Any, notice: Any) -> int:
    if notice:
        log.warning("%s", decode(notice))
    return 0


# Entering Python runs the signal handlers, and what they raise ends the store's wait.
STORE_LISTENER = ffi.callback("gpnpu_store_listener", _note_wait, error=1, onerror=_remember)


def wait(function: Callable[..., int], *arguments: Any) -> None:
    """Calls a function that may wait, and raises what a callback did meanwhile."""
    earlier = vars(_waiting).pop("failure", None)  # a callback may itself get here
    try:
        call(function, *arguments)
    finally:
        failure = vars(_waiting).pop("failure", None)
        if earlier:
            _waiting.failure = earlier
        if failure:
            raise failure from None


def add_callback(stream: object, function: Callable[[], object]) -> None:
    number = next(_numbers)
    _callbacks[number] = function
    try:
        call(lib.gpnpu_stream_add_callback, stream, _DISPATCH, ffi.cast("void *", number))
    except InvalidInputError:
        del _callbacks[number]
        raise
