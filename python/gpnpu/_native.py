"""libgpnpu through cffi, which releases the GIL for every call."""

import itertools
import os
import re
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import cffi

from . import errors


def _locate() -> tuple[Path, Path, Path]:
    """The library, the command and the headers' folder: a wheel's own, or a checkout's build."""
    package = Path(__file__).resolve().parent
    prefix, checkout = package / "_prefix", package.parents[1]
    if prefix.is_dir():
        return prefix / "lib/libgpnpu.so", prefix / "bin/gpnpu", prefix / "include"
    build = checkout / os.environ.get("GPNPU_BUILD", "build")
    return build / ".libs/libgpnpu.so", build / "gpnpu", checkout / "include"


def _declarations(header: Path) -> str:
    """A header as cffi reads it: without preprocessor lines, but for numeric constants."""
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", header.read_text("utf-8"), flags=re.DOTALL)
    text = re.sub(r"^#(?!define \w+ \d+$).*", "", text, flags=re.MULTILINE)
    return text.replace("GPNPU_API", "")


LIBRARY, COMMAND, _HEADERS = _locate()
ffi: Any = cffi.FFI()
for _header in sorted(_HEADERS.glob("gpnpu*.h")):
    ffi.cdef(_declarations(_header))
try:
    lib: Any = ffi.dlopen(str(LIBRARY), ffi.RTLD_NOW | ffi.RTLD_NODELETE)
except OSError as _cause:
    raise ImportError(
        f"cannot load {LIBRARY}: {_cause}. Install the libraries that it needs; in a checkout, "
        "build it first, or set GPNPU_BUILD to the build folder"
    ) from None

_EXCEPTIONS: dict[int, type[BaseException]] = {
    lib.GPNPU_ERR_INVALID: errors.InvalidInputError,
    lib.GPNPU_ERR_UNSUPPORTED: errors.UnsupportedError,
    lib.GPNPU_ERR_FAULT: errors.FaultError,
    lib.GPNPU_ERR_HOST: errors.HostError,
    lib.GPNPU_ERR_INTERRUPTED: KeyboardInterrupt,
}

StrPath = str | os.PathLike[str]


def encode(value: object) -> bytes:
    """A name or path as a C string."""
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    if not isinstance(value, str):
        raise errors.InvalidInputError(f"expected a string or a path, not {type(value).__name__}")
    if "\0" in value:
        raise errors.InvalidInputError(f"{value[:80]!r} holds a NUL character; remove it")
    try:
        return value.encode("utf-8", "surrogateescape")
    except UnicodeError:
        raise errors.InvalidInputError(f"{value[:80]!r} is not valid Unicode") from None


def as_path(value: Any) -> Path:
    """For a file that Python itself opens."""
    return Path(os.fsdecode(encode(value)))


def decode(pointer: Any) -> str:
    return str(ffi.string(pointer), "utf-8", "surrogateescape")


def setting(value: object) -> str:
    """A Python value as the library's `_set` functions read it."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _argument(value: Any) -> Any:
    if isinstance(value, Handle):
        return value.pointer
    if isinstance(value, str | os.PathLike):
        return encode(value)
    return ffi.NULL if value is None else value


def call(function: Callable[..., int], *arguments: Any) -> None:
    """Calls a function whose last parameter is its error, and raises that. Handles, strings, paths
    and None are converted; `encode` one that must not be NULL."""
    error = ffi.new("gpnpu_error *")
    status = function(*map(_argument, arguments), error)
    if status != lib.GPNPU_OK:
        raise _EXCEPTIONS.get(status, errors.Error)(decode(error.message))


def fetch(ctype: str, function: Callable[..., int], *arguments: Any) -> Any:
    """The same, giving what the function stores through its first parameter, a `ctype *`."""
    out = ffi.new(f"{ctype} *")
    call(function, out, *arguments)
    return out[0]


def text(function: Callable[..., int], *arguments: Any) -> str:
    """The same, for a function that makes text."""
    pointer = fetch("char *", function, *arguments)
    try:
        return decode(pointer)
    finally:
        lib.gpnpu_text_free(pointer)


def _release(free: Callable[[Any], None], pointer: Any, _needs: list[object]) -> None:
    free(pointer)


class Handle:
    """Owns an object of the library. It is freed once it is closed or collected, and neither a call
    in progress nor a handle that needs it holds its `pointer`."""

    _pointer: Any = None

    def __init__(self, pointer: Any, free: Callable[[Any], None], *needs: object) -> None:
        """`needs` are the handles and buffers that must outlive it."""
        self._needs = [need.pointer if isinstance(need, Handle) else need for need in needs]
        self._pointer = ffi.cast(ffi.typeof(pointer), pointer)
        # Unlike ffi.gc, this keeps the order of freeing when a reference cycle is collected.
        weakref.finalize(self._pointer, _release, free, pointer, self._needs).atexit = False

    @property
    def pointer(self) -> Any:
        pointer = self._pointer
        if pointer is None:
            raise errors.FreedHandleError(f"this {type(self).__name__} is closed; make a new one")
        return pointer

    def close(self) -> None:
        """Gives the object up. Closing it again does nothing."""
        self._pointer, self._needs = None, []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def strings(getter: Callable[..., Any], handle: Handle) -> list[str]:
    """What a function such as gpnpu_run_notice gives, up to its NULL."""
    pointer = handle.pointer
    found = (getter(pointer, index) for index in itertools.count())
    return [decode(string) for string in itertools.takewhile(bool, found)]
