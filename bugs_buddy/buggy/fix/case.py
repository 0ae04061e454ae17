"""Defines what a fixer is given and what it returns. `with_model/` and `without_model/` are the two fixers."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.proof.report import Result

Ending = Literal["passed", "failed", "build_failed", "never_ready", "port_conflict", "hung", "not_found", "flaky"]
ProgressKind = Literal["status", "thought", "tool", "output"]


class RootCause(Result):
    filename: str
    line: int
    """Counted in the file as it was before the change."""
    explanation: str


class Choice(Result):
    """One of several changes that pass the checks, and that behave differently."""

    id: str
    summary: str
    diff: str
    results: dict[str, str]
    """What it does with each input that tells the choices apart. An input is a few lines of code."""


@dataclass(frozen=True)
class Verdict:
    """The result of one run of the user's build and test steps."""

    ending: Ending
    summary: str
    """A sentence or two. If the steps could not run, it gives the cause and the cure."""
    build_output: str = ""
    test_output: str = ""
    """In both outputs, the copy's paths are rewritten as paths in the project."""
    refusal: str = ""
    """If the steps seem to have failed because they are confined, this says what they were refused, and the cure."""


@dataclass(frozen=True)
class Case:
    """One bug to fix. Nothing here touches the user's files."""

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
    say: Callable[[ProgressKind, str], None]
    """Tells the user of progress."""
    feedback: Callable[[], list[str]]
    """What the user has typed since it was last called."""


@dataclass(frozen=True)
class Proposal:
    workspace: Workspace
    """The project with the fix. It is the case's own workspace if nothing is proposed."""
    root_cause: RootCause | None = None
    reproduction_passes: bool = False
    """For a case with no test step: whether a reproduction fails before the change and passes after it."""
    notes: list[str] = field(default_factory=list)
    objection: str | None = None
    """Why the change is no fix even if the test step passes: it is overfitted, or it breaks other tests."""
