"""Puts several tasks of one codebase together as a hunt, and takes a hunt apart again for grading."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

from bugs_buddy.core.edits import LineChange, line_changes, original_line, spliced
from bugs_buddy.core.errors import counted
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.python.units import Unit, graft
from bugs_buddy.packs.cutting_tests import cuts_for, with_all_cuts
from bugs_buddy.packs.format import Report
from bugs_buddy.packs.quoted_places import with_places_moved
from bugs_buddy.packs.task import Task

SECTION = "\n\n## Bug "
"""Begins each member's part of the report."""
_MASKING = "One bug can hide another, so you may see a different symptom until that one is fixed."
_REPEATED = "A bug may have been made in several places, and counts only when all of them are fixed."
_KNOWABLE = "What the code should do can be told from its documents, docstrings, tests and callers."


def with_all_faults(tasks: Sequence[Task]) -> Workspace | None:
    """Returns the first task's files with the faults of all, or None if two of them change the same lines."""
    reference, changes = tasks[0].reference, defaultdict[str, list[LineChange]](list)
    for task in tasks:
        for path in task.served.changed_since(task.reference):
            faulty = task.served.lines(path)
            opcodes = line_changes(reference.lines(path), faulty)
            changes[path] += [LineChange(a, b, tuple(faulty[c:d])) for tag, a, b, c, d in opcodes if tag != "equal"]
    files = dict[str, File]()
    for path, each in changes.items():
        if (lines := spliced(reference.lines(path), each)) is None:
            return None
        ending = "\n" if reference.text(path).endswith("\n") else ""
        files[path] = reference.files[path].rewritten("\n".join(lines) + ending)
    return reference.with_files(files)


class Hunt(Task):
    """A task with the faults of some others in it too. Its id and its tests come from the first task."""

    is_hunt = True

    def __init__(self, members: Sequence[Task], reported: int, hidden_tests: Collection[str] = ()) -> None:
        """The faults must fit together. The report shows the first `reported`, and `hidden_tests` are held back."""
        own, served = members[0], with_all_faults(members)
        assert served
        self._members = list(members)
        self.summary, self.codebase, self.checks = own.summary, own.codebase, own.checks
        cuts = cuts_for(own.reference, hidden_tests)
        self.served = with_all_cuts(served, cuts)
        self.reference = own.reference.with_files({path: self.served.files[path] for path in cuts})
        self.record = own.record.model_copy(update={"other_lines": []})
        self.set_report(self._report(members[:reported]))

    @property
    def members(self) -> list[Task]:
        return self._members

    @cached_property
    def digest(self) -> str:
        parts = self.bug_report, self.served.digest, [each.digest for each in self.members]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def _report(self, reported: Sequence[Task]) -> Report:
        total, shown = len(self.members), len(reported)
        if shown == total:
            title, opening = "all reported", "Each is reported below."
        elif shown:
            title = f"{shown} reported"
            opening = f"{shown} of them {'is' if shown == 1 else 'are'} reported below, and the rest you must find."
        else:
            title, opening = "none reported", "Nothing has been reported."
        sentences = [f"This codebase has {counted(total, 'separate bug')}.", opening, _REPEATED]
        if shown < total:
            sentences.append(_KNOWABLE)
        if shown:
            sentences.append(_MASKING)
        sections = [f"{SECTION}{number}: {self._section(task)}" for number, task in enumerate(reported, 1)]
        description = " ".join(sentences) + "".join(sections)
        return Report(title=f"{counted(total, 'bug')}, {title}", description=description)

    def _section(self, task: Task) -> str:
        """Returns a member's report. Its traceback is quoted anew, or it could show the right code of another fault."""

        def new_line(path: str, line: int) -> int | None:
            if path not in task.served.files or not task.served.layout.is_source(path):
                return None
            alone = task.served.lines(path)
            return original_line(self.served.lines(path), alone, line) if 0 < line <= len(alone) else None

        report = task.record.report
        trace = report.stack_trace and f"```\n{report.stack_trace.strip()}\n```"
        text = "\n\n".join(filter(None, [report.title, report.description, trace]))
        return with_places_moved(text, self.served, new_line)


class LoneFault(Task):
    """One of a hunt's faults as a task of its own, in the hunt's files with all the other faults mended.

    Attributes:
        hunt: The hunt. It may be a variant, whose files and names differ from the stored task's.
        units: The parts of the code that the fault is in. No other fault of the hunt is in any of them.
    """

    def __init__(self, hunt: Task, member: Task) -> None:
        self.hunt, self._member = hunt, member
        self.summary, self.codebase, self.checks = member.summary, member.codebase, member.checks
        self.units = [Unit(each.path, hunt.with_served_names(each.name)) for each in member.units]
        self.served, self.reference = graft(hunt.reference, hunt.served, self.units), hunt.reference
        witness = hunt.with_served_names(member.record.witness)
        self.record = member.record.model_copy(
            update={"witness": witness, "edition": hunt.record.edition, "other_lines": []}
        )
        self.bug_report = member.bug_report

    @cached_property
    def digest(self) -> str:
        parts = self._member.digest, self.served.digest, self.reference.digest
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def with_served_names(self, code: str) -> str:
        return self.hunt.with_served_names(code)
