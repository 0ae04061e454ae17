"""Picks the tests that a fix can affect, so that the others need not be run."""

from __future__ import annotations

import asyncio
import re
from dataclasses import dataclass
from weakref import WeakValueDictionary

from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.memory import SharedCache
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.function_diff import file_statements
from bugs_buddy.languages.python.guest.suite_result import Callers, without_cases
from bugs_buddy.languages.python.statements import Statement
from bugs_buddy.languages.python.suite import find_callers
from bugs_buddy.packs.task import Codebase, Task
from bugs_buddy.sandbox import Runner

# Any other statement might leave something behind that a later test finds, as `getcontext().prec = 2` does.
_STEERS = re.compile(r"(if|elif|else|for|while|try|except|finally|return|raise|assert|pass|break|continue)\b")
_SETS_A_VARIABLE = re.compile(r"[\w, ()*]+(: [^=]+)? (= |[-+]= \d+$)")  # `+=` can also extend a shared list.
_CALLED = re.compile(r"(\w+|[)\]])\(")
_ONLY_READ = {"abs", "all", "any", "bool", "float", "int", "isinstance", "len", "max", "min", "range", "round", "sum"}
_CHANGES_AN_OBJECT = re.compile(r"\b(add|append|clear|discard|extend|insert|next|pop\w*|remove|set\w+|sort|update)\(")


@dataclass(frozen=True)
class _Reach:
    """Which of a codebase's tests call each function. A function that is not listed may matter to any test."""

    tests: list[str]
    callers: dict[str, int]
    """For each function, a bit for each of `tests`."""
    always: frozenset[str]
    """The tests whose calls could not all be seen."""
    passing: frozenset[str]

    @property
    def size(self) -> int:
        return 200 * (len(self.tests) + len(self.passing)) + len(self.callers) * (200 + len(self.tests) // 7)


_UNKNOWN = _Reach([], {}, frozenset(), frozenset())
_known = SharedCache[str, _Reach](lambda reach: reach.size)
_finding = WeakValueDictionary[tuple[str, asyncio.AbstractEventLoop], asyncio.Lock]()


async def tests_to_pass(runner: Runner, task: Task, fault: FaultDiff, fixed: Workspace) -> set[str] | None:
    """Returns the passing tests that call a faulty or changed function, or None if every test must be run."""
    functions = await asyncio.to_thread(_functions_to_test, task, fault, fixed)
    if not functions:
        return None
    reach = await _reach_in(runner, task.codebase)
    return await asyncio.to_thread(_tests_calling, functions, reach, task)


def _functions_to_test(task: Task, fault: FaultDiff, fixed: Workspace) -> set[str] | None:
    has_own_tests = task.all_tests and not task.record.serves_a_subset
    if task.served.layout.needs_session or has_own_tests or task.served.files.keys() - task.codebase.healthy.files:
        return None
    changed = fixed.changed_since(task.reference)
    # New code is searched for differences, which takes longer than a quick suite. So leaving tests out gains little.
    if changed and task.served.layout.suite_scale == 1:
        return None
    functions = {f"{each.path}::{each.scope.name}" for each in fault.changes if each.scope.is_function}
    for path in changed:
        if (names := _changed_bodies(task.reference, fixed, path)) is None:
            return None
        functions |= {f"{path}::{name}" for name in names}
    return functions


def _changed_bodies(reference: Workspace, fixed: Workspace, path: str) -> list[str] | None:
    """Names the functions of a file that differ, or returns None if the change could matter without a call to one."""
    if not (reference.layout.is_source(path) and path in reference.files and path in fixed.files):
        return None
    ours, theirs = file_statements(reference, path), file_statements(fixed, path)
    if (ours.others, ours.docstrings) != (theirs.others, theirs.docstrings) or [*ours.functions] != [*theirs.functions]:
        return None
    names = [name for name, body in ours.functions.items() if body != theirs.functions[name]]
    return names if all(_is_contained(ours.functions[name], theirs.functions[name]) for name in names) else None


def _is_contained(old: list[Statement], new: list[Statement]) -> bool:
    """Whether the statements that differ only steer the function or set its own variables, with the same calls."""
    if any(each.text.startswith(("global ", "nonlocal ")) for each in old + new):
        return False
    changes = [each for each in line_changes(old, new) if each[0] != "equal"]
    removed = [each.text for _, start, end, _, _ in changes for each in old[start:end]]
    added = [each.text for _, _, _, start, end in changes for each in new[start:end]]
    # A new call may leave something behind. So may a lost one, such as one that made a copy.
    before, after = (set(_CALLED.findall("\n".join(each))) - _ONLY_READ for each in (removed, added))
    if before != after:
        return False
    texts = removed + added
    is_local = all(_STEERS.match(each) or _SETS_A_VARIABLE.match(each) for each in texts)
    return is_local and not any(map(_CHANGES_AN_OBJECT.search, texts))


def _tests_calling(functions: set[str], reach: _Reach, task: Task) -> set[str] | None:
    masks = [mask for name, mask in reach.callers.items() if task.with_served_names(name) in functions]
    if len(masks) != len(functions):
        return None
    chosen = reach.always | {test for at, test in enumerate(reach.tests) if any(mask >> at & 1 for mask in masks)}
    return {task.with_served_names(test) for test in reach.passing if without_cases(test) in chosen}


async def _reach_in(runner: Runner, codebase: Codebase) -> _Reach:
    """Runs the codebase's tests forwards and backwards, once for all its tasks."""
    digest = await asyncio.to_thread(lambda: codebase.digest)
    async with _finding.setdefault((digest, asyncio.get_running_loop()), asyncio.Lock()):
        if not (reach := _known.get(digest)):
            runs = await asyncio.gather(*(find_callers(runner, codebase.healthy, each) for each in (False, True)))
            reach = _known[digest] = await asyncio.to_thread(_agreed, runs[0].value, runs[1].value)
    return reach


def _agreed(forwards: Callers | None, backwards: Callers | None) -> _Reach:
    """Keeps the functions that the same tests call in both orders.

    Where a result is kept, as by a cache or a shared fixture, only the first test to need it makes the call.
    """
    if not forwards or not backwards or forwards.tests != backwards.tests:
        return _UNKNOWN
    if {"failed", "error"} & set(forwards.outcomes.values()):  # They may pass without a profiler.
        return _UNKNOWN
    passing = frozenset(test for test, outcome in forwards.outcomes.items() if outcome == "passed")
    in_order = {test.partition("::")[0] for test in passing if backwards.outcomes.get(test, "passed") != "passed"}
    always = {test for test in forwards.tests if test.partition("::")[0] in in_order}
    always |= {*forwards.unclear, *backwards.unclear}
    ignored, callers = sum(1 << at for at, test in enumerate(forwards.tests) if test in always), {}
    for function in forwards.masks.keys() & backwards.masks.keys():
        one, other = (int(each.masks[function], 16) | ignored for each in (forwards, backwards))
        if one == other:
            callers[function] = one
    return _Reach(forwards.tests, callers, frozenset(always), passing)
