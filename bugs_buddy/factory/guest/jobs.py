"""The jobs that the factory runs to make a task."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from ...checks.guest.scripts import Script, Span
from ...languages.python.guest.swapping import Replacement
from ...sandbox.guest.jobs import Job
from .messages import (
    CheckSearch,
    CheckSearchResult,
    FaultyCode,
    Haystack,
    Level,
    MutationTesting,
    MutationTestingResult,
    Screening,
    ScreeningResult,
    ScriptTraces,
    Symptom,
    TestTraces,
)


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
class ScreenDrafts(Job[list[ScreeningResult]]):
    """Tries one function's drafts of bugs on recorded scripts."""

    name = "screen_drafts"
    request: Screening

    @classmethod
    def handler(cls) -> Callable[[Self], list[ScreeningResult]]:
        from .screening import screen

        return lambda job: screen(job.request)


@dataclass(frozen=True)
class FindLeftovers(Job[list[int]]):
    """Lists the scripts that leave the library in a state which changes what the probes give."""

    name = "leaving_state"
    scripts: list[Script]
    probes: list[Script]

    @classmethod
    def handler(cls) -> Callable[[Self], list[int]]:
        from .leftovers import leaving_state

        return lambda job: leaving_state(job.scripts, job.probes)


@dataclass(frozen=True)
class SplitScripts(Job[list[Script]]):
    """Returns the scripts, with each costly one split into pieces that share no variable."""

    name = "split_costly"
    scripts: list[Script]

    @classmethod
    def handler(cls) -> Callable[[Self], list[Script]]:
        from .splitting import split_costly

        return lambda job: split_costly(job.scripts)


@dataclass(frozen=True)
class TraceScripts(Job[list[ScriptTraces]]):
    """Lists, for each part of the codebase, the scripts that reach it."""

    name = "scripts_reaching"
    scripts: list[Script]
    parts: list[list[Span]]
    imports: Script

    @classmethod
    def handler(cls) -> Callable[[Self], list[ScriptTraces]]:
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


@dataclass(frozen=True)
class TryMutants(Job[MutationTestingResult]):
    """Runs checks that were made from the project's tests on one part's mutants."""

    name = "try_mutants"
    request: MutationTesting

    @classmethod
    def handler(cls) -> Callable[[Self], MutationTestingResult]:
        from .mutation_testing import try_mutants

        return lambda job: try_mutants(job.request)


@dataclass(frozen=True)
class ListEntries(Job[dict[str, list[int]]]):
    """Lists the instrumented functions that each test enters, in any of its processes."""

    name = "entries_by_test"
    args: list[str]

    @classmethod
    def handler(cls) -> Callable[[Self], dict[str, list[int]]]:
        from .mutation_testing import entries_by_test

        return lambda job: entries_by_test(job.args)


@dataclass(frozen=True)
class MeasureHaystack(Job[Haystack]):
    """Runs a witness on the buggy code, and measures how much lies between its report and the fault."""

    name = "measure_haystack"
    symptom: Symptom
    report: str
    fault: FaultyCode
    sources: list[str]

    @classmethod
    def handler(cls) -> Callable[[Self], Haystack]:
        from .haystack import measure_haystack

        return lambda job: measure_haystack(job.symptom, job.report, job.fault, job.sources)


@dataclass(frozen=True)
class FindCures(Job[list[int]]):
    """Lists the changes to the buggy code with which a witness passes."""

    name = "find_cures"
    symptom: Symptom
    changes: list[Replacement]

    @classmethod
    def handler(cls) -> Callable[[Self], list[int]]:
        from .haystack import find_cures

        return lambda job: find_cures(job.symptom, job.changes)


@dataclass(frozen=True)
class SurveyHaystacks(Job[list[list[tuple[int, int]]]]):
    """Lists, for each part and the scripts that reach it, those that could give a task of one level."""

    name = "scripts_at_level"
    scripts: list[Script]
    parts: list[tuple[FaultyCode, list[int]]]
    sources: list[str]
    level: Level

    @classmethod
    def handler(cls) -> Callable[[Self], list[list[tuple[int, int]]]]:
        from .haystack import scripts_at_level

        return lambda job: scripts_at_level(job.scripts, job.parts, job.sources, job.level)
