"""Finds a language server, talks to it, and interprets its answers."""
