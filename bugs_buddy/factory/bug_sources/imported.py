"""Supplies the bug in an imported row whose patch breaks a project."""

from __future__ import annotations

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.factory.bug_sources.comments import commented_like
from bugs_buddy.factory.bug_sources.diff import apply_bug, fault_in, parse_report, parse_witness
from bugs_buddy.factory.candidate import Candidate
from bugs_buddy.factory.importing.rows import Row
from bugs_buddy.factory.rejection import rejected_as
from bugs_buddy.packs.task import reference_for


def imported_candidate(healthy: Workspace, row: Row) -> Candidate:
    """Returns the row's bug, with its report and witness if it has them. It blocks."""
    fault = fault_of(healthy, row)
    with rejected_as("malformed"):
        witness = parse_witness(row.witness) if row.witness else None
    report = parse_report(row.report) if row.report else None
    return Candidate(row.id, "imported", fault, row.fingerprint, report, witness, row.difficulty)


def fault_of(healthy: Workspace, row: Row) -> FaultDiff:
    """Applies the row's patch, without any comments that it adds."""
    with rejected_as("patch_does_not_apply"):
        apply_bug(healthy, row.patch)
    with rejected_as("not_a_bug"):
        fault = fault_in(healthy, row.patch)
    served = fault.served
    for path in fault.paths:
        served = served.with_text(path, commented_like(healthy.text(path), served.text(path)))
    return FaultDiff(served, reference_for(served, healthy))
