"""Serves Buggy's tools to an assistant, over MCP on standard input and output. It needs the `mcp` extra."""
