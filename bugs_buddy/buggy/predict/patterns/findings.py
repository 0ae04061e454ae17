"""Defines the patterns, and the findings that the scanner returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from bugs_buddy.buggy.predict.report import AdviceKind, Severity

Interpretation = tuple[str, Severity, str]
"""The pattern, severity and advice that a tool's diagnostic stands for."""


@dataclass(frozen=True)
class Pattern:
    summary: str
    kind: AdviceKind


PATTERNS: Mapping[str, Pattern] = {
    "null_reference": Pattern("A value that may be None, null or undefined is used unchecked.", "error_handling"),
    "type_mismatch": Pattern("A value is used as a type that it is not.", "annotations"),
    "race_condition": Pattern("Shared state can change between a read and the step that relies on it.", "design"),
    "eval_exec": Pattern("Text is run as code.", "design"),
    "broad_exception": Pattern("A handler catches every error and hides it.", "error_handling"),
    "resource_leak": Pattern("A file, socket or connection may be left open.", "refactoring"),
    "off_by_one": Pattern("An index or a loop's bound is one out.", "test"),
    "syntax_error": Pattern("The file does not parse.", "refactoring"),
    "mutable_default": Pattern("One mutable value is shared where each use expects its own.", "refactoring"),
    "undefined_name": Pattern("A name is used where it has no value.", "test"),
    "logic_error": Pattern("The code cannot do what it appears to.", "test"),
}


@dataclass(frozen=True)
class Finding:
    file: str
    """A path in the workspace."""
    line: int
    pattern: str
    """A key of `PATTERNS`."""
    severity: Severity
    description: str
    advice: str
    source: str = "buggy"
    """The rule that found it, such as `ruff:S307` or `ty:missing-attribute`."""
    needs_proof: bool = False
    """Its kind is wrong too often to be reported, so it only tells the search for proofs where to look."""


@dataclass(frozen=True)
class ScanResult:
    findings: list[Finding]
    """Sorted by file, line and pattern, with at most one finding for each."""
    notes: list[str]
    """What could not be checked, and why."""
