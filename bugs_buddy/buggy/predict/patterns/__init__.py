"""The pattern scanner: Ruff and ty for what they find, and rules over tree-sitter's trees for the rest."""

from bugs_buddy.buggy.predict.patterns.findings import PATTERNS, Finding, Found, Pattern
from bugs_buddy.buggy.predict.patterns.scanner import find_patterns

__all__ = ["PATTERNS", "Finding", "Found", "Pattern", "find_patterns"]
