"""Ranks lines by how much more the failing runs reach them than the passing ones (the Ochiai measure)."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from bugs_buddy.core.layout import is_code
from bugs_buddy.languages.callgraph import Symbol, call_graph
from bugs_buddy.proof.prove.guest.messages import Failure, Trial
from bugs_buddy.proof.prove.specify import Specified
from bugs_buddy.proof.report import Suspect

Place = tuple[str, int]
# These break ties, of which there are many: the lines of one block always run together.
_WHERE_IT_RAISED, _IN_THE_FUNCTION = 0.05, 0.01


def ochiai(failing: Sequence[Iterable[Place]], passing: Sequence[Iterable[Place]]) -> dict[Place, float]:
    """Of each line that a failing run reaches."""
    failed, passed = (Counter(place for run in runs for place in run) for runs in (failing, passing))
    return {place: count / math.sqrt(len(failing) * (count + passed[place])) for place, count in failed.items()}


def rank_suspects(specified: Specified, failure: Failure, trials: list[Trial]) -> list[Suspect]:
    workspace, target = specified.workspace, specified.target
    own = call_graph(workspace).definition(Symbol(target.path, target.name))
    failing, passing = (
        [[(path, line) for path in each.lines for line in each.lines[path]] for each in trials if each.failed == kind]
        for kind in (True, False)
    )
    suspects = []
    texts: dict[str, list[str]] = {}
    for (path, line), score in ochiai(failing, passing).items():
        if path not in workspace.files or not is_code(path) or (workspace.layout.is_test(path) and path != target.path):
            continue
        lines = texts[path] = texts.get(path) or workspace.lines(path)
        score += _WHERE_IT_RAISED * (failure.raised_at == (path, line))
        score += _IN_THE_FUNCTION * (path == target.path and own.first <= line <= own.last)
        code = lines[line - 1].strip() if line <= len(lines) else ""
        suspects.append(
            Suspect(file=path, line=line, code=code, score=round(score / (1 + _WHERE_IT_RAISED + _IN_THE_FUNCTION), 3))
        )
    return sorted(suspects, key=lambda each: (-each.score, each.file, -each.line))
