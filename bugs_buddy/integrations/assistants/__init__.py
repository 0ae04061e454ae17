"""Holds what `buggy init` writes for Kiro and Claude Code, and what their hooks run. `kiro/` has files to copy."""
