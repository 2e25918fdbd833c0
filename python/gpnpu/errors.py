"""The exceptions that gpnpu raises. Each is an `Error`, and the built-in kind nearest to it."""

import contextlib
import errno
import importlib
from collections.abc import Iterator, Sequence
from typing import Any


class Error(Exception):
    """The base of them all."""


class InvalidInputError(Error, ValueError):
    """Malformed or contradictory input: a wrong name, shape, type, option or file."""


class UnsupportedError(Error, NotImplementedError):
    """Valid input that gpnpu cannot handle."""


class FaultError(Error, RuntimeError):
    """The simulated program faulted."""


class HostError(Error, OSError):
    """The host failed: memory, disk or network."""


class ChimeraValidationDifference(Error, AssertionError):
    """A region's result differs from ONNX Runtime's. `rows` is the whole comparison."""

    def __init__(self, message: str, rows: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(message)
        self.rows = list(rows)


class FreedHandleError(InvalidInputError):
    """An object was used after it was closed."""


class MissingExtraError(Error, ImportError):
    """An optional package is not installed."""


class _WrongTypeError(InvalidInputError, TypeError):
    """A value is of the wrong type."""


class _PathError(OSError, InvalidInputError):
    """A path cannot be written. Each of its kinds is also the one that Python raises."""


class _NotFoundError(_PathError, FileNotFoundError):
    pass


class _ExistsError(_PathError, FileExistsError):
    pass


class _IsFolderError(_PathError, IsADirectoryError):
    pass


class _NotFolderError(_PathError, NotADirectoryError):
    pass


class _ForbiddenError(_PathError, PermissionError):
    pass


_PATH_ERRORS: dict[int | None, type[OSError]] = {
    errno.ENOENT: _NotFoundError,
    errno.EEXIST: _ExistsError,
    errno.EISDIR: _IsFolderError,
    errno.ENOTDIR: _NotFolderError,
    errno.EACCES: _ForbiddenError,
    errno.EPERM: _ForbiddenError,
    errno.EINVAL: _PathError,
    errno.ENXIO: _PathError,
    errno.EROFS: _PathError,
    errno.ELOOP: _PathError,
    errno.ENAMETOOLONG: _PathError,
}


@contextlib.contextmanager
def writing(path: object) -> Iterator[None]:
    """Around Python's own writing of a file, which then fails as the library's would."""
    try:
        yield
    except OSError as cause:
        kind = _PATH_ERRORS.get(cause.errno, HostError)
        raise kind(cause.errno, cause.strerror or str(cause), cause.filename or str(path)) from None


def wrong_type(what: str, value: object, expected: str) -> InvalidInputError:
    return _WrongTypeError(f"{what} is {value!r:.80}; expected {expected}")


def checked_name(name: object, what: str) -> str:
    if not isinstance(name, str):
        raise wrong_type(what, name, "a string")
    return name


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Imports an optional package, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as cause:
        raise MissingExtraError(
            f"{purpose} needs {module}; install it with: pip install 'gpnpu[{extra}]'"
        ) from cause
