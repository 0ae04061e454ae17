"""The WebSocket and HTTP server."""

from bugs_buddy.server.loopback import local_server

__all__ = ["local_server"]
