"""Serves an episode's tools over the Model Context Protocol, to standard clients and to OpenEnv's."""

from bugs_buddy.server.mcp.routes import router

__all__ = ["router"]
