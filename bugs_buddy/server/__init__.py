"""Serves episodes over WebSocket, HTTP and MCP."""

from bugs_buddy.server.threaded import local_server

__all__ = ["local_server"]
