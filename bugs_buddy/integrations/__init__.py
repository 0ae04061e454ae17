"""Adapts Bugs Buddy to other frameworks: Gymnasium, TRL, Ray, MCP and coding assistants."""
