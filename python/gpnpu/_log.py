"""The log: the logger "gpnpu", which prints on standard error until logging is configured."""

import logging
import sys
import threading
from typing import Self


class _Fallback(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if len(log.handlers) == 1 and not logging.getLogger().handlers:
            print(f"gpnpu: {record.getMessage()}", file=sys.stderr)


log = logging.getLogger("gpnpu")
log.setLevel(logging.INFO)
log.addHandler(_Fallback())


class DisableLogger:
    """`with DisableLogger():` silences gpnpu's log, on every thread."""

    _lock = threading.Lock()
    _depth = 0

    def __enter__(self) -> Self:
        with self._lock:
            DisableLogger._depth += 1
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            DisableLogger._depth -= 1


log.addFilter(lambda _: DisableLogger._depth == 0)
