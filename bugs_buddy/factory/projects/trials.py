"""Finds by trial how to set a project up: which packages its tests need, Django's settings, and whether a session."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.projects.dependencies import with_dependencies
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.languages.python.django_settings import uses_django, with_django_settings
from bugs_buddy.languages.python.guest.django_app import SETTINGS, SETTINGS_MODULE
from bugs_buddy.languages.python.guest.suite_result import SuiteResult
from bugs_buddy.sandbox import Run

# A session, or packages for tests that are only skipped, slow every run.
# They must gain this share of the tests, and more than one.
_WORTHWHILE_SHARE = 0.02
_DJANGO_PLUGIN = "pytest-django"
_TEST = re.compile(r"^\s*(?:async )?def test", re.MULTILINE)


@dataclass(frozen=True)
class Trial:
    """One way to set a project up, and what came of running its tests so."""

    project: Workspace
    run: Run[SuiteResult]

    def having(self, *outcomes: str) -> set[str]:
        return self.run.value.having(*outcomes) if self.run.value else set()

    @property
    def failing(self) -> set[str]:
        return self.having("failed", "error")

    @property
    def hindered(self) -> set[str]:
        """The tests and files that did not pass, less those that were only too slow."""
        if not (result := self.run.value):
            return set()
        suspect = {*result.denied, *result.missing} & {*result.outcomes, *result.missing}
        return (self.failing | suspect) - self.having("passed")

    def could_gain(self, tests: Collection[str]) -> bool:
        return self._is_worthwhile(sum(size_of(self.project, test) for test in tests))

    def is_beaten_by(self, other: Trial) -> bool:
        return self._is_worthwhile(len(other.having("passed")) - len(self.having("passed")))

    def _is_worthwhile(self, gain: int) -> bool:
        passed = len(self.having("passed"))
        return gain >= passed or gain > max(1, (passed + gain) * _WORTHWHILE_SHARE)


Attempt = Callable[[Workspace], Awaitable[Trial]]


async def best_trial(
    sandboxes: Sandboxes, read: Workspace, attempt: Attempt, name: str = "", with_packages: Sequence[str] = ()
) -> Trial:
    """Runs the tests with the least set-up, and with more wherever enough of them do not pass."""

    async def installed(*more: str, generous: bool = False) -> Workspace:
        return await asyncio.to_thread(with_dependencies, read, name, [*with_packages, *more], generous=generous)

    added: list[str] = []
    is_generous: bool | None = None  # None until it has been tried.

    async def with_more_packages(best: Trial) -> Trial:
        nonlocal is_generous
        denied = best.run.value.denied if best.run.value else ()
        failing, skipped = best.failing.difference(denied), best.hindered | best.having("skipped")
        if is_generous is not None or not (failing or best.could_gain(skipped.difference(denied))):
            return best
        pinned, is_generous = (await installed(*added, generous=True)).layout, False
        if pinned.requirements == best.project.layout.requirements:
            return best
        trial = await attempt(with_layout(best.project, requirements=pinned.requirements, hashes=pinned.hashes))
        has_gained = len(trial.having("passed")) > len(best.having("passed"))
        is_generous = best.is_beaten_by(trial) or (has_gained and bool(failing - trial.failing))
        return trial if is_generous else best

    best = await with_more_packages(await attempt(await installed()))
    if _lacks_django_settings(best) and (configured := await with_django_settings(sandboxes.main, best.project)):
        pinned = (await installed(_DJANGO_PLUGIN, generous=bool(is_generous))).layout
        trial = await attempt(with_layout(configured, requirements=pinned.requirements, hashes=pinned.hashes))
        if len(trial.having("passed")) >= len(best.having("passed")):
            best, added = trial, [_DJANGO_PLUGIN]
    if best.could_gain(best.hindered) and (await sandboxes.sessions()).available:
        trial = await attempt(with_layout(best.project, needs_session=True, set_aside=read.layout.set_aside))
        if best.is_beaten_by(trial) and (trial := await with_more_packages(trial)).run.value:
            sockets = trial.having("passed").intersection(trial.run.value.sockets) - best.having("passed")
            best = Trial(with_layout(trial.project, socket_tests=tuple(sorted(sockets))), trial.run)
    return best


def _lacks_django_settings(trial: Trial) -> bool:
    variables = trial.run.value.environment if trial.run.value else {}
    return uses_django(trial.project) and SETTINGS_MODULE not in variables and SETTINGS not in variables


def with_layout(project: Workspace, **changes: Any) -> Workspace:
    return Workspace(project.files, replace(project.layout, **changes))


def tests_in(project: Workspace, place: str) -> int:
    """Counts the tests in a file or folder that pytest did not collect, by searching its text."""
    if place == ".":  # pytest's id for the whole run.
        return 0
    paths = [place] if place in project.files else project.inside(place)
    return sum(len(_TEST.findall(project.files[path].text or "")) for path in paths if path.endswith(".py"))


def size_of(project: Workspace, test: str) -> int:
    """Counts the tests that an id stands for. A file may be collected for its doctests alone."""
    return 1 if "::" in test else tests_in(project, test) or 1
