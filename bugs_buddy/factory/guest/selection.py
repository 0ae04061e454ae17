"""Chooses, from all that was tried, the few checks that a grade has time for."""

from __future__ import annotations

import ast
import linecache
from collections import Counter
from collections.abc import Collection
from random import Random

from ...checks.guest.probes import NUDGES, nudging
from ...sandbox.guest import codebase
from .corpus import Candidate, CheckCorpus
from .messages import Allowance

_MOST_FOR_TRAITS = 24
_CHARACTERS_A_STEP = 40  # Changed steps are stored, so long ones count for more.


def rarity(candidates: list[Candidate]) -> list[float]:
    marks = Counter(mark for each in candidates for mark in each.healthy.marks)
    places = Counter(mark.partition(" ")[0] for mark in marks)  # Or a way out that takes any size gets every turn.
    weights = {mark: 1 / count / places[mark.partition(" ")[0]] ** 2 for mark, count in marks.items()}
    return [max(map(weights.__getitem__, each.healthy.marks), default=1e-9) for each in candidates]


def selected(field: CheckCorpus, bugs: Collection[int], rng: Random) -> list[Candidate]:
    candidates, effort = rng.sample(field.candidates, len(field.candidates)), field.order.effort
    candidates.sort(key=lambda each: not each.is_key)
    chosen = dict.fromkeys(each for each in candidates if each.kills)
    for bug in bugs:
        showing = [each for each in candidates if bug in each.shows]
        chosen |= dict.fromkeys(_covering(showing, chosen) + _spread(showing, effort.exposing))
    chosen |= dict.fromkeys(_covering(candidates, chosen))
    tested = [each for each in candidates if each.route is not None and not each.is_direct and not each.parent]
    chosen |= dict.fromkeys(_spread([each for each in tested if each not in chosen], effort.tested))
    rest = [each for each in candidates if each not in chosen]
    chosen |= dict.fromkeys(_spread([each for each in rest if each.route is not None], effort.nearby))
    chosen |= dict.fromkeys(_spread([each for each in rest if each.route is None], effort.elsewhere))
    return _off_cliffs(field, sorted(chosen, key=lambda each: (each.check.script, bool(each.check.changes))))


def _covering(group: list[Candidate], chosen: Collection[Candidate]) -> list[Candidate]:
    """A few more, so that between them they have every trait that the group has."""
    covered, more = {trait for each in group if each in chosen for trait in each.healthy.traits}, list[Candidate]()
    while len(more) < _MOST_FOR_TRAITS and (group := [each for each in group if not each.healthy.traits <= covered]):
        more.append(max(group, key=lambda each: len(each.healthy.traits - covered) / (10 + _price(each))))
        covered |= more[-1].healthy.traits
    return more


def _price(candidate: Candidate) -> int:
    stored = sum(map(len, candidate.check.changes.values())) // _CHARACTERS_A_STEP
    return candidate.check.length + candidate.healthy.cost // 500 + stored


def _spread(group: list[Candidate], allowance: Allowance) -> list[Candidate]:
    """Takes turns among the kinds of check, so that a common one can't crowd out a rare one. New sizes go first."""
    taken: Counter[object] = Counter()
    turns, marks = [], set[str]()
    for each in group:
        kind = each.route, each.is_direct, each.is_key, each.healthy.cost.bit_length() // 2
        taken[kind] += 1 + each.check.length // 10
        share = 1 if not each.check.changes else 12 if each.is_key else 4
        turns.append((each.healthy.marks <= marks, taken[kind] / share))
        marks |= each.healthy.marks
    chosen, steps = [], allowance.steps
    for _, each in sorted(zip(turns, group, strict=True), key=lambda pair: pair[0])[: allowance.checks]:
        if (price := _price(each)) <= steps:
            steps -= price
            chosen.append(each)
    return chosen


def _makes_floats(function: str) -> bool:
    """Whether it has arithmetic, and something that brings a float into it."""
    is_indented = function.startswith((" ", "\t")) and not function.partition("\n")[0].partition("#")[0].isspace()
    nodes = list(ast.walk(ast.parse("if 1:\n" * is_indented + function)))
    return any(isinstance(each, ast.BinOp) for each in nodes) and any(
        isinstance(each, ast.Div | ast.Pow)
        or type(getattr(each, "value", None)) is float
        or getattr(each, "id", "") in ("float", "math")
        for each in nodes
    )


def _off_cliffs(field: CheckCorpus, chosen: list[Candidate]) -> list[Candidate]:
    lines = (linecache.getlines(f"{codebase.root}/{path}")[first - 1 : last] for path, first, last in field.order.spans)
    near, shaky = [each for each in chosen if each.route is not None], set()
    if any(each.healthy.has_floats for each in near) or any(_makes_floats("".join(each)) for each in lines):
        for error in NUDGES:
            with field.rewritten(nudging(error)):
                shaky |= {each for each in near if not each.healthy.agrees_with(field.watcher.run(each.steps))}
    # If a bug shows only on cliffs, then it is about rounding, and they are the point.
    showing = Counter(bug for each in chosen for bug in each.shows)
    firm = Counter(bug for each in chosen if each not in shaky for bug in each.shows)
    about_rounding = {bug for bug in showing if 4 * firm[bug] < showing[bug] and not field.order.examples}
    return [each for each in chosen if each not in shaky or about_rounding]
