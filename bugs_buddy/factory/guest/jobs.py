"""The jobs that the factory runs to make a task."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from ...checks.guest.scripts import Script, Span
from ...sandbox.guest.jobs import Job
from .messages import CheckSearch, CheckSearchResult, TestTraces


@dataclass(frozen=True)
class ChooseChecks(Job[CheckSearchResult]):
    """Searches for one part's hidden checks, and for an example of each bug."""

    name = "choose_checks"
    request: CheckSearch

    @classmethod
    def handler(cls) -> Callable[[Self], CheckSearchResult]:
        from .search import choose_checks

        return lambda job: choose_checks(job.request)


@dataclass(frozen=True)
class TraceScripts(Job[list[list[int]]]):
    """Lists, for each part of the codebase, the scripts that reach it."""

    name = "scripts_reaching"
    scripts: list[Script]
    parts: list[list[Span]]
    imports: Script

    @classmethod
    def handler(cls) -> Callable[[Self], list[list[int]]]:
        from .reach import scripts_reaching

        return lambda job: scripts_reaching(job.scripts, job.parts, job.imports)


@dataclass(frozen=True)
class TraceTests(Job[TestTraces]):
    """Finds which tests reach each part of the codebase, and each line."""

    name = "tests_reaching"
    args: list[str]
    parts: list[list[Span]]
    sources: list[str]

    @classmethod
    def handler(cls) -> Callable[[Self], TestTraces]:
        from .reach import tests_reaching

        return lambda job: tests_reaching(job.args, job.parts, job.sources)


@dataclass(frozen=True)
class TraceExample(Job[list[tuple[str, int]]]):
    """Lists the codebase's lines that an example runs, other than by importing it."""

    name = "lines_run_by"
    code: str

    @classmethod
    def handler(cls) -> Callable[[Self], list[tuple[str, int]]]:
        from .reach import lines_run_by

        return lambda job: lines_run_by(job.code)
