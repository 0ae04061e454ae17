"""Socket settings that the client and the server both need."""

from __future__ import annotations

import contextlib
import socket
import sys

_SHORTEST_SECONDS, _LONGEST_MILLISECONDS = 5, (1 << 31) - 1
_DESCRIPTORS_WANTED = 1 << 16


def give_up_after(connection: socket.socket, seconds: float) -> None:
    """Has Linux end a connection whose peer takes no data for that long. A blocked event loop can't trip this."""
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        milliseconds = int(min(max(seconds, _SHORTEST_SECONDS) * 1000, _LONGEST_MILLISECONDS))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)


def allow_many_connections() -> None:
    """Raises the limit on open files. Each connection takes one, and a process often starts with only 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _DESCRIPTORS_WANTED if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS_WANTED)
        if 0 <= soft < wanted:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
