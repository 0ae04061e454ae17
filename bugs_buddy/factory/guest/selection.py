"""Chooses, from all that was tried, the few checks that a grade has time for."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Collection
from random import Random

from ...checks.guest.probes import FLOAT_ERRORS, perturbing_floats
from .corpus import Candidate, CheckCorpus
from .messages import Allowance, CheckEffort

_MOST_FOR_INPUT_CLASSES = 24
_CHARACTERS_A_STEP = 40  # Changed steps are stored, so long ones count for more.


def rarity(candidates: list[Candidate]) -> list[float]:
    """Weighs each candidate by the rarest of its signals."""
    signals = Counter(signal for each in candidates for signal in each.healthy.signals)
    places = Counter(
        signal.partition(" ")[0] for signal in signals
    )  # Or a way out that takes any size gets every turn.
    weights = {signal: 1 / count / places[signal.partition(" ")[0]] ** 2 for signal, count in signals.items()}
    return [max(map(weights.__getitem__, each.healthy.signals), default=1e-9) for each in candidates]


def selected(candidates: list[Candidate], effort: CheckEffort, bugs: Collection[int], rng: Random) -> list[Candidate]:
    """Returns the checks that kill a mutant, and a varied sample of each other kind, within the allowances."""
    candidates = rng.sample(candidates, len(candidates))
    candidates.sort(key=lambda each: not each.is_systematic)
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
    return sorted(chosen, key=lambda each: (each.check.script, bool(each.check.changes)))


def _covering(group: list[Candidate], chosen: Collection[Candidate]) -> list[Candidate]:
    """Returns a few more candidates, so that with those chosen they have every input class that the group has."""
    covered, more = (
        {input_class for each in group if each in chosen for input_class in each.healthy.input_classes},
        list[Candidate](),
    )
    while len(more) < _MOST_FOR_INPUT_CLASSES and (
        group := [each for each in group if not each.healthy.input_classes <= covered]
    ):
        more.append(max(group, key=lambda each: len(each.healthy.input_classes - covered) / (10 + _price(each))))
        covered |= more[-1].healthy.input_classes
    return more


def _price(candidate: Candidate) -> int:
    stored = sum(map(len, candidate.check.changes.values())) // _CHARACTERS_A_STEP
    return candidate.check.length + candidate.healthy.cost // 500 + stored


def _spread(group: list[Candidate], allowance: Allowance) -> list[Candidate]:
    """Takes turns among the kinds of check, so that a common one can't crowd out a rare one. New sizes go first."""
    taken: Counter[object] = Counter()
    turns, signals = [], set[str]()
    for each in group:
        kind = each.route, each.is_direct, each.is_systematic, each.healthy.cost.bit_length() // 2
        taken[kind] += 1 + each.check.length // 10
        share = 1 if not each.check.changes else 12 if each.is_systematic else 4
        turns.append((each.healthy.signals <= signals, taken[kind] / share))
        signals |= each.healthy.signals
    chosen, steps = [], allowance.steps
    for _, each in sorted(zip(turns, group, strict=True), key=lambda pair: pair[0])[: allowance.checks]:
        if (price := _price(each)) <= steps:
            steps -= price
            chosen.append(each)
    return chosen


def _makes_floats(function: str) -> bool:
    """Says whether a function has arithmetic, and something that brings a float into it."""
    is_indented = function.startswith((" ", "\t")) and not function.partition("\n")[0].partition("#")[0].isspace()
    nodes = list(ast.walk(ast.parse(f"if 1:\n{function}" if is_indented else function)))
    return any(isinstance(each, ast.BinOp) for each in nodes) and any(
        isinstance(each, ast.Div | ast.Pow)
        or type(getattr(each, "value", None)) is float
        or getattr(each, "id", "") in ("float", "math")
        for each in nodes
    )


def without_rounding_risks(corpus: CheckCorpus, chosen: list[Candidate]) -> list[Candidate]:
    """Drops the checks whose results change when floats are slightly off, since a right fix could fail them."""
    near, sensitive = [each for each in chosen if each.route is not None], set()
    if any(each.healthy.has_floats for each in near) or any(map(_makes_floats, corpus.studied_code)):
        for error in FLOAT_ERRORS:
            with corpus.rewritten(perturbing_floats(error)):
                sensitive |= {each for each in near if not each.healthy.agrees_with(corpus.watcher.run(each.steps))}
    # If a bug shows mostly on such checks, then it is about rounding, and they are the point.
    showing = Counter(bug for each in chosen for bug in each.shows)
    steady = Counter(bug for each in chosen if each not in sensitive for bug in each.shows)
    about_rounding = {bug for bug in showing if 4 * steady[bug] < showing[bug] and not corpus.request.examples}
    return [each for each in chosen if each not in sensitive or about_rounding]
