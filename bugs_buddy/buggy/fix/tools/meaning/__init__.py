"""Ranks a project's functions by how well they fit a description."""
