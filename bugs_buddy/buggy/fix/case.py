"""What a way of fixing is given, and what it gives back. None of it touches the user's files."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from bugs_buddy.buggy.project.opened import OpenProject
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.proof.report import Result

Ending = Literal["passed", "failed", "build_failed", "never_ready", "port_conflict", "hung", "not_found"]
Kind = Literal["status", "thought", "tool", "output"]


class RootCause(Result):
    filename: str
    line: int
    """In the file as it was before the change."""
    explanation: str


@dataclass(frozen=True)
class Verdict:
    """One run of the user's build and test steps."""

    ending: Ending
    summary: str
    """A sentence or two, which name the cause and the cure where the steps could not run."""
    build_output: str = ""
    test_output: str = ""
    """In both, the project's files are named by their paths in the project."""


@dataclass(frozen=True)
class Case:
    description: str
    project: OpenProject
    workspace: Workspace
    """The project as it was at the start, ignored files included."""
    test_command: str | None
    build_command: str | None
    verify: Callable[[Workspace], Awaitable[Verdict]] | None
    """Runs the user's steps on a copy that holds these files. None without a test step."""
    reproduced: Verdict | None
    """What `verify` gave at the start."""
    say: Callable[[Kind, str], None]
    """Tells the user of progress."""
    feedback: Callable[[], list[str]]
    """What the user has typed since it was last called."""


@dataclass(frozen=True)
class Proposal:
    workspace: Workspace
    """With files changed, added and removed. It is the case's own where nothing is proposed."""
    root_cause: RootCause | None = None
    reproduction_passes: bool = False
    """With no test step: a reproduction that failed in the sandbox before the change passes after it."""
    notes: list[str] = field(default_factory=list)
    objection: str | None = None
    """Why it is no fix although the test step passes: it is overfitted, or breaks other tests."""
