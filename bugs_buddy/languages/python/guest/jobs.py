"""The jobs that run a piece of Python, or a codebase's tests."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from ....sandbox.guest.jobs import Job
from .suite_result import Callers, SuiteResult


@dataclass(frozen=True)
class RunSnippet(Job[bool]):
    """Runs code as a script beside the codebase, and says whether it ended without an exception."""

    name = "snippet"
    code: str

    @classmethod
    def handler(cls) -> Callable[[Self], bool]:
        from .snippet import run_snippet

        return lambda job: run_snippet(job.code)


@dataclass(frozen=True)
class RunTests(Job[SuiteResult]):
    """Runs pytest with these arguments."""

    name = "tests"
    args: list[str]
    diagnose: bool = False
    """Also find the tests that the sandbox stood in the way of, and where imports came from."""
    survey: int = 0
    """How many calls to spend on learning what the tests cost."""
    budget: tuple[int, int] | None = None
    """The most tests to run, and the most files to take them from."""
    stalls: bool = False
    """Act out a busy machine, so that tests which race against the clock fail."""

    @classmethod
    def handler(cls) -> Callable[[Self], SuiteResult]:
        from .suite import run_suite

        return lambda job: run_suite(job.args, job.diagnose, job.survey, job.budget, job.stalls)

    @classmethod
    def warm_up(cls, folder: str) -> None:
        from .suite import warm_up

        warm_up(folder)


@dataclass(frozen=True)
class FindCallers(Job[Callers]):
    """Runs pytest with these arguments, and notes which tests call each function."""

    name = "callers"
    args: list[str]
    is_reversed: bool

    @classmethod
    def handler(cls) -> Callable[[Self], Callers]:
        from .callers import find_callers

        return lambda job: find_callers(job.args, job.is_reversed)


@dataclass(frozen=True)
class FindDjangoSettings(Job[dict[str, str]]):
    """Runs a script such as `manage.py`, and gives the variables that would configure Django as the script does."""

    name = "django_settings"
    script: str

    @classmethod
    def handler(cls) -> Callable[[Self], dict[str, str]]:
        from .application import writing_to_scratch
        from .django_app import settings_made_by

        return writing_to_scratch()(lambda job: settings_made_by(job.script))


@dataclass(frozen=True)
class FindSetUp(Job[SuiteResult]):
    """Runs pytest up to the start of an empty test, and gives the variables and import roots that it has by then."""

    name = "set_up"
    preload = "never"
    args: list[str]

    @classmethod
    def handler(cls) -> Callable[[Self], SuiteResult]:
        from .application import writing_to_scratch
        from .suite import find_set_up

        return writing_to_scratch()(lambda job: find_set_up(job.args))


@dataclass(frozen=True)
class GetTraceback(Job[str]):
    """Runs a report's example, and gives its traceback. It is empty if nothing was raised."""

    name = "traceback"
    code: str

    @classmethod
    def handler(cls) -> Callable[[Self], str]:
        from .snippet import traceback_of

        return lambda job: traceback_of(job.code)
