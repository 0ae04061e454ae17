"""Suggests postconditions by the PROBE loop: guess some, keep those that hold, and combine them to rule out mutants."""

from __future__ import annotations

import copy
import itertools
import keyword
from collections.abc import Iterator
from time import monotonic
from typing import Any

from ....languages.python.guest.swapping import Replacement
from ....sandbox.guest import codebase
from ....sandbox.guest.tracer import LineMeter, OverBudget
from .function_under_test import quietly
from .messages import Budget, Case, Suggestion, Target
from .oracles import Oracles
from .patcher import Patcher

_FEWEST_INPUTS, _MOST_INPUTS_A_VARIANT, _MOST_SUGGESTED = 12, 40, 3
_LONGEST = 4  # More parts than this, and nobody would read it.
Scope = dict[str, Any]


def suggest(
    target: Target,
    variants: list[Replacement],
    passing: list[Case],
    budget: Budget,
    most_properties: int,
    most_rounds: int,
) -> list[Suggestion]:
    versions = Patcher(target)
    deadline = monotonic() + budget.seconds
    calls = [(case, *seen) for case in passing if (seen := _called(versions.original, case, budget))]
    if len(calls) < _FEWEST_INPUTS:
        return []
    names = [name for name in versions.original.subject.signature.parameters if name in calls[0][1]]
    proposed = itertools.islice(dict.fromkeys(_proposed(names, calls[0][1])), most_properties)
    holding = [each for each in proposed if all(_holds(each, scope) for _, scope, _ in calls)]
    caught: dict[str, set[int]] = {each: set() for each in holding}
    wrong = 0
    for variant in variants if holding else ():
        if monotonic() > deadline:
            break
        with versions.applied(variant) as oracles:
            changed = _changed_scopes(oracles, calls[:_MOST_INPUTS_A_VARIANT], budget) if oracles else []
            wrong += bool(changed)
            for each in holding:
                if not all(_holds(each, scope) for scope in changed):
                    caught[each].add(wrong)
    strengthened = {_strengthened(each, caught, most_rounds) for each in holding if caught[each]}
    suggestions = [
        Suggestion(" and ".join(parts), len(set[int]().union(*(caught[each] for each in parts))), wrong)
        for parts in strengthened
    ]
    suggestions.sort(key=lambda each: (-each.catches, len(each.condition), each.condition))
    return list({each.catches: each for each in reversed(suggestions)}.values())[::-1][:_MOST_SUGGESTED]


def _strengthened(first: str, caught: dict[str, set[int]], most_rounds: int) -> tuple[str, ...]:
    """Each round adds the property that rules out the most of the wrong variants that still get through."""
    parts, ruled_out = {first}, set(caught[first])
    for _ in range(min(most_rounds, _LONGEST - 1)):
        best = max(caught, key=lambda each: len(caught[each] - ruled_out))
        if caught[best] <= ruled_out:
            break
        parts.add(best)
        ruled_out |= caught[best]
    return tuple(each for each in caught if each in parts)


def _called(oracles: Oracles, case: Case, budget: Budget) -> tuple[Scope, str] | None:
    oracles.subject.need(case.imports)
    verdict = oracles.judge(case.inputs, budget.lines_an_input, guessed=case.guessed)
    if verdict.kind != "passed":
        return None
    with quietly():
        return {**oracles.scope(case.inputs), "result": copy.copy(verdict.result)}, verdict.outcome()


def _changed_scopes(oracles: Oracles, calls: list[tuple[Case, Scope, str]], budget: Budget) -> list[Scope]:
    """Returns the calls whose results the mutant changes. If it crashes there are none, since that exposes it."""
    changed = []
    for case, _, outcome in calls:
        seen = _called(oracles, case, budget)
        if seen is None:
            return []
        if seen[1] != outcome:
            changed.append(seen[0])
    return changed


def _holds(condition: str, scope: Scope) -> bool:
    try:
        with quietly(), LineMeter(10_000):
            return bool(eval(compile(condition, codebase.SCRIPT_FILE, "eval"), scope))
    except (Exception, OverBudget):
        return False


def _proposed(names: list[str], scope: Scope) -> Iterator[str]:
    result = scope["result"]
    fields = [
        f"result.{name}" for name in getattr(result, "__dict__", ()) if name[0] != "_" and not keyword.iskeyword(name)
    ]
    parts = [f"result[{at}]" for at in range(len(result))][:3] if type(result) is tuple else []
    numbers = [name for name in names if type(scope[name]) in (int, float)]
    collections = [name for name in names if isinstance(scope[name], str | bytes | list | tuple | set | dict)]
    for term in ["result", *fields, *parts]:
        value = eval(term, scope)
        if type(value) in (int, float):
            yield from _about_a_number(term, numbers, collections)
        elif isinstance(value, str | bytes | list | tuple | set | dict):
            yield from _about_a_collection(term, value, collections, scope)
            yield from _about_a_number(f"len({term})", numbers, collections)


def _about_a_number(term: str, numbers: list[str], collections: list[str]) -> Iterator[str]:
    bounds = ["0", *numbers, *(f"len({name})" for name in collections)]
    bounds += [f"{function}({name})" for name in collections for function in ("min", "max", "sum")]
    bounds += [f"abs({name})" for name in numbers]
    for one, other in itertools.combinations(numbers, 2):
        bounds += [f"{function}({one}, {other})" for function in ("min", "max")]
        bounds += [f"{one} {operator} {other}" for operator in "+-*"]
    yield from (f"{term} in {name}" for name in collections)
    if len(numbers) > 1:
        yield f"{term} in ({', '.join(numbers)})"
    for bound in bounds:
        yield from (f"{term} {relation} {bound}" for relation in ("==", "<=", ">="))
    yield from (
        f"{term} {relation} {bound}" for bound in bounds[: 1 + len(numbers) + len(collections)] for relation in "<>"
    )


def _about_a_collection(term: str, value: Any, collections: list[str], scope: Scope) -> Iterator[str]:
    if isinstance(value, list):
        yield from (f"{term} == sorted({term})", f"len(set({term})) == len({term})", f"all({term})")
    if isinstance(value, str):
        yield from (f"{term} == {term}.{method}()" for method in ("strip", "lower", "upper"))
    for name in collections:
        yield from (f"sorted({term}) == sorted({name})", f"set({term}) == set({name})")
        yield from (f"all(each in {name} for each in {term})", f"all(each in {term} for each in {name})")
        yield f"[each for part in {term} for each in part] == list({name})"
        if isinstance(value, str) and isinstance(scope[name], str):
            yield from (
                f"{term} in {name}",
                f"{name} in {term}",
                f"{name}.startswith({term})",
                f"{name}.endswith({term})",
            )
