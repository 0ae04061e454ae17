"""Fetches a project, makes its tests pass in the sandbox, and records what they do. Nothing here involves a bug."""
