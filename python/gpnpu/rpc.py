"""A remote device as TVM's scripts ask for it: `connect_tracker(host, port).request(key)`."""

from dataclasses import dataclass
from typing import Any

from .remote import RpcSession, get_rpc_session


@dataclass(frozen=True)
class TrackerSession:
    """A tracker's address. It is first contacted by `request`."""

    host: str
    port: int | str

    def request(self, key: str, **settings: Any) -> RpcSession:
        """A session with the pool of that key. The settings are those of `get_rpc_session`."""
        return get_rpc_session(key, self.host, self.port, **settings)


def connect_tracker(url: str, port: int | str) -> TrackerSession:
    return TrackerSession(url, port)
