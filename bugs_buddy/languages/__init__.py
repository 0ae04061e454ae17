"""Reads, resolves and mutates source code. What one language needs is in its own folder."""
