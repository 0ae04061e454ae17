"""A task's faults. Each is one mistake, which may have changed the healthy code at several sites."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bugs_buddy.core.edits import Edit, apply_edits, line_changes
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.packs.format import HiddenChecks, TaskRecord


@dataclass(frozen=True)
class Site:
    """One place where a fault changes the healthy code."""

    edit: Edit
    """Its line counts in the healthy file."""
    other_lines: Sequence[int] = ()
    """Where else a missing statement could go. They count in the file with only this site's fault in it."""


@dataclass(frozen=True)
class Fault:
    """One mistake in a codebase, with the checks that show whether it is fixed."""

    sites: list[Site]
    checks: HiddenChecks

    @classmethod
    def of(cls, record: TaskRecord, checks: HiddenChecks) -> Fault:
        """Reads a stored task's fault. An unproved task's has no sites, since its healthy code is not known."""
        return cls([Site(edit, record.other_lines) for edit in record.bug], checks)


def with_faults(healthy: Workspace, faults: Sequence[Fault]) -> Workspace:
    """Returns the codebase with all these faults in it."""
    return apply_edits(healthy, [site.edit for fault in faults for site in fault.sites])


def other_lines_of(healthy: Workspace, faults: Sequence[Fault]) -> dict[str, set[int]]:
    """Returns every site's `other_lines` by file, counted in the codebase that has all the faults."""
    found = defaultdict[str, set[int]](set)
    together = with_faults(healthy, faults) if len(faults) > 1 else None  # With one fault, no line moves.
    for fault in faults:
        alone = with_faults(healthy, [fault]) if together else None
        for site in fault.sites:
            path, lines = site.edit.filename, site.other_lines
            if alone and together:
                lines = _moved(lines, alone.lines(path), together.lines(path))
            found[path].update(lines)
    return dict(found)


def _moved(numbers: Sequence[int], before: list[str], after: list[str]) -> list[int]:
    """Returns where these lines of `before` are in `after`. One that was changed is left out."""
    return [
        number + new_start - old_start
        for tag, old_start, old_end, new_start, _ in line_changes(before, after)
        for number in numbers
        if tag == "equal" and old_start < number <= old_end
    ]
