"""Defines the report of a scan, all of which is public. Paths are from the project's root, and times are in UTC."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from bugs_buddy.buggy.project.trust import TrustQuestion
from bugs_buddy.proof.report import Result


class Finding(Result):
    """A proved bug. A function has at most one at a time."""

    id: str
    """An identifier that stays the same as lines move, and when the file is renamed."""
    status: Literal["new", "open", "fixed"]
    function: str
    file: str
    line: int
    oracle: str
    violated: str
    inputs: dict[str, str]
    call: str
    observed: str
    command: str
    """The command that investigates and repairs the function, when run in the project's root."""
    first_seen: str
    fixed_at: str | None = None


class Skipped(Result):
    """A function that could not be tried."""

    function: str
    file: str
    line: int
    reason: str


class Doubt(Skipped):
    """A failure that may be the caller's fault, and so is not a finding."""


class Problem(Result):
    """An error that kept a file from being scanned. If `file` is None, it affected several."""

    file: str | None = None
    line: int | None = None
    column: int | None = None
    message: str


class Counts(Result):
    files: int = 0
    functions: int = 0
    """The sum of the next four counts."""
    scanned: int = 0
    unchanged: int = 0
    """The functions whose result from an earlier scan still holds."""
    skipped: int = 0
    failed: int = 0
    """The functions that were not searched because of one of the `errors`."""


class FileTrend(Result):
    file: str
    open: int
    fixed: int


class Moment(Result):
    """A scan that changed the findings. `open` counts the whole project's open findings after it."""

    at: str
    open: int
    new: int
    fixed: int


class Trends(Result):
    """The history of the whole project's findings, whichever files were scanned."""

    by_file: list[FileTrend] = Field(default_factory=list)
    over_time: list[Moment] = Field(default_factory=list)


class ScanReport(Result):
    findings: list[Finding] = Field(default_factory=list)
    """The findings that are new or still open. Having none never means that the code is right."""
    fixed: list[Finding] = Field(default_factory=list)
    """The findings that this scan found to be gone."""
    skipped: list[Skipped] = Field(default_factory=list)
    doubts: list[Doubt] = Field(default_factory=list)
    errors: list[Problem] = Field(default_factory=list)
    counts: Counts = Counts()
    scanned: list[str] = Field(default_factory=list)
    """The functions that were searched this time, as `file::function`."""
    trends: Trends = Trends()
    notes: list[str] = Field(default_factory=list)
    untrusted: TrustQuestion | None = None
    """The project's own programs that this scan needed, and left out until the user decides on them."""

    @property
    def is_fruitless(self) -> bool:
        """Whether errors kept every function from being searched."""
        return bool(self.errors) and not (self.counts.scanned or self.counts.unchanged)
