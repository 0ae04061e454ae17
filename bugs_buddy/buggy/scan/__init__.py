"""`buggy scan` searches every function for bugs, skips what has not changed, and remembers what it found."""

from bugs_buddy.buggy.scan.report import Finding, ScanReport
from bugs_buddy.buggy.scan.scanner import scan

__all__ = ["Finding", "ScanReport", "scan"]
