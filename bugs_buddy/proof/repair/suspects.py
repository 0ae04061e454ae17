"""Localises a fault: ranks lines by how much more the failing runs reach them than the passing ones."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable, Container, Iterable

from bugs_buddy.core.layout import is_code
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol, call_graph
from bugs_buddy.proof.prove.guest.messages import Failure, Trial
from bugs_buddy.proof.prove.specify import SpecifiedFunction
from bugs_buddy.proof.repair.guest.messages import Place
from bugs_buddy.proof.report import Suspect

# These break ties, of which there are many: the lines of one block always run together.
_WHERE_IT_RAISED, _IN_THE_FUNCTION = 0.05, 0.01


def ochiai(failed: int, passed: int, all_failed: int) -> float:
    """Scores a line that `failed` of the `all_failed` failing runs reach, and `passed` passing runs."""
    return failed / math.sqrt(all_failed * (failed + passed))


def rank_lines(
    workspace: Workspace,
    failing: list[list[Place]],
    passing: list[list[Place]],
    may_change: Callable[[str], bool],
    *,
    raised_at: Place | None = None,
    function: Container[Place] = (),
) -> list[Suspect]:
    """Ranks the lines that failing runs reach in the files that may change, the most suspect first."""
    failed, passed = (Counter(place for run in runs for place in run) for runs in (failing, passing))
    paths = {path for path in {path for path, _ in failed} if path in workspace.files and may_change(path)}
    lines_of, most_failed = functools.cache(workspace.lines), max(failed.values(), default=0)
    suspects = []
    for place in (place for place in failed if place[0] in paths):
        # One change can fix every run only on a line that they all reach, though a cache may hide that from some.
        score = ochiai(failed[place], passed[place], len(failing)) * (failed[place] / most_failed) ** 2
        if place == raised_at:
            score += _WHERE_IT_RAISED
        if place in function:
            score += _IN_THE_FUNCTION
        score = round(score / (1 + _WHERE_IT_RAISED + _IN_THE_FUNCTION), 3)
        path, line = place
        code = lines_of(path)[line - 1].strip() if line <= len(lines_of(path)) else ""
        suspects.append(Suspect(file=path, line=line, code=code, score=score))
    return sorted(suspects, key=lambda each: (-each.score, each.file, -each.line))


def rank_suspects(specified: SpecifiedFunction, failure: Failure, trials: list[Trial]) -> list[Suspect]:
    """Ranks lines by the inputs that the Prove stage tried."""
    workspace, target = specified.workspace, specified.target

    def may_change(path: str) -> bool:
        return is_code(path) and (path == target.path or not workspace.layout.is_test(path))

    def places(runs: Iterable[Trial]) -> list[list[Place]]:
        return [[(path, line) for path in each.lines for line in each.lines[path]] for each in runs]

    return rank_lines(
        workspace,
        places(each for each in trials if each.failed),
        places(each for each in trials if not each.failed),
        may_change,
        raised_at=failure.raised_at,
        function=places_in(workspace, Symbol(target.path, target.name)),
    )


def places_in(workspace: Workspace, function: Symbol) -> set[Place]:
    definition = call_graph(workspace).definition(function)
    return {(function.path, line) for line in range(definition.first, definition.last + 1)}
