"""Finds patterns that suggest bugs, with Ruff and ty where they can, and with our own tree-sitter rules elsewhere."""

from bugs_buddy.buggy.predict.patterns.findings import PATTERNS, Finding, Pattern, ScanResult
from bugs_buddy.buggy.predict.patterns.scanner import find_patterns

__all__ = ["PATTERNS", "Finding", "Pattern", "ScanResult", "find_patterns"]
