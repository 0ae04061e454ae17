"""What a writer is given: a healthy codebase and a brief, with a way to have a bug proved."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.packs.format import UNSIGNED, HiddenChecks, Report, Summary, TaskRecord
from bugs_buddy.packs.task import Codebase, Task

MOST_LINES, MOST_FUNCTIONS, MOST_REPORT_CHARS = 200, 8, 6000
_BRIEF = Report(
    title="Write a bug",
    description=f"""\
This project is healthy. Change its library so that it has a bug that a maintainer could have made, and that takes \
real work to find. A solver will get the changed code and your report, and must restore what the healthy code did. \
The tests that your bug breaks are hidden from the solver for you.

- The change is to existing library files, in up to {MOST_FUNCTIONS} functions and {MOST_LINES} lines. It may not \
depend on chance or on a special value, and no comment or name may point to it.
- The report is what a user would write: a title, then what they did, saw and expected. It may have a short example. \
It may not name the faulty code or the fix. It must describe each thing that you break, or else a test that shows \
that thing stays in sight.
- The witness is a script that uses the public interface, fails with your change and passes without it. The solver \
does not see it.""",
)


class Draft(NamedTuple):
    """What a writer submits."""

    edited: Workspace
    report: str
    witness: str


@dataclass(frozen=True)
class Assignment:
    """It takes the place of a grader in a writer's episode."""

    task: Task
    """It has no fault, and its report is the brief."""
    prove: Callable[[Draft], Awaitable[Task]]
    """Returns the bug as a task, or raises `BadInputError` with what to change."""


def healthy_task(summary: Summary, codebase: Codebase) -> Task:
    record = TaskRecord(report=_BRIEF, bug=[], witness="", certificate=UNSIGNED)
    return Task(summary, record, codebase, HiddenChecks(scripts=[], public=[], direct=[]))
