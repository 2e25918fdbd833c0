"""Remote devices: a server, or a pool of them behind a TVM RPC tracker."""

from dataclasses import dataclass
from typing import Any

from ._core import Options, Program, Settings
from ._native import StrPath, as_path, call, lib
from .errors import InvalidInputError


@dataclass(frozen=True)
class RpcSession:
    """Where runs go. It holds no connection and no device, so threads may share it."""

    settings: Settings


def get_rpc_session(
    rpc_key: str | None = None,
    tracker_host: str | None = None,
    tracker_port: int | str | None = None,
    *,
    remote: str | None = None,
    secret_file: StrPath | None = None,
    wait: int | None = None,
) -> RpcSession:
    """A session with the pool of that key, or with the one server at `remote`, "HOST:PORT".

    What is not given comes from the environment, as for the command. A server must answer now.
    """
    tracker = f"{tracker_host or ''}:{tracker_port or ''}"
    settings = {
        "remote": "tracker" if remote is None else remote,
        "tracker": None if tracker == ":" else tracker,
        "key": rpc_key,
        "secret_file": None if secret_file is None else str(as_path(secret_file).absolute()),
        "wait": wait,
    }
    with Options(settings) as chosen:
        call(lib.gpnpu_remote_check, chosen)
    return RpcSession(settings)


def session_settings(session: object) -> dict[str, Any]:
    """The options that send a run to a job's or a kernel's `rpc_sess`, which may be None."""
    if session is None:
        return {}
    if not isinstance(session, RpcSession):
        raise InvalidInputError(
            f"rpc_sess is a {type(session).__name__}; expected what gpnpu.get_rpc_session gives"
        )
    return dict(session.settings)


def upload(program: Program, session: RpcSession | None) -> None:
    if session is None:
        raise InvalidInputError("there is nowhere to upload to; set rpc_sess first")
    with Options(session_settings(session)) as chosen:
        call(lib.gpnpu_remote_upload, program, chosen)
