"""Serves episodes over WebSocket, HTTP and MCP."""

from bugs_buddy.server.loopback import local_server

__all__ = ["local_server"]
