"""Fixes that cure the report's example and may yet be wrong. They are made without the hidden checks."""

from __future__ import annotations

import ast
import asyncio
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.evaluation.audit.functions import Located, parsed
from bugs_buddy.evaluation.audit.subject import Subject
from bugs_buddy.evaluation.programs import program, result_in, splices
from bugs_buddy.languages.python.changes import Difference
from bugs_buddy.languages.python.guest.jobs import RunSnippet
from bugs_buddy.languages.python.mutations import Hints, Module, Mutation, mutations_at
from bugs_buddy.languages.python.statements import compile_error
from bugs_buddy.proof.repair.search import as_mutation
from bugs_buddy.sandbox import Limits

_MOST_MUTANTS, _MOST_SLIPS, _MOST_CONDITIONS = 250, 40, 16
_LIMITS = Limits(cpu_seconds=15)
_SIZES = (1, 2, 3, 5, 10, 20, 50, 100, 1000, 10_000)
_SIZE = """
def size_of(value):
    if type(value) in (int, float) or type(value).__name__ == "Decimal":
        return value if value == value else 0
    return len(value) if type(value) in (str, bytes, list, tuple, set, dict) else 0
"""


@dataclass(frozen=True)
class Fix:
    kind: str
    files: Workspace


async def doubtful_fixes(subject: Subject) -> list[Fix]:
    """The kinds take turns."""
    task, kinds = subject.task, []
    for kind, base, make in (
        ("mutant of the bug", task.served, _mutants_of_the_bug),
        ("fix with a slip", task.reference, _slips),
        ("fix for some inputs", task.reference, _conditioned),
    ):
        mutations = await asyncio.to_thread(make, subject)
        arguments = {"witness": task.record.witness, "splices": splices(mutations)}
        run = await subject.sandbox.run(base, RunSnippet(program("curing", arguments)), _LIMITS)
        cures = [mutations[at].applied_to(base) for at in (result_in(run.output) or {}).get("cures", ())]
        kinds.append([Fix(kind, each) for each in cures if each.changed_since(task.reference)])
    return [fix for turn in itertools.zip_longest(*kinds) for fix in turn if fix]


def under_condition(right: Located, buggy: Located, condition: str, preamble: str = "") -> Workspace:
    """The right code where the condition holds, and the buggy code elsewhere."""
    choice = parsed(f"if {condition}: pass")[0]
    assert isinstance(choice, ast.If)
    choice.body, choice.orelse = right.body, buggy.body
    return right.with_body([*parsed(preamble), choice])


def _mutants_of_the_bug(subject: Subject) -> list[Mutation]:
    lines = set(subject.buggy.lines) if subject.buggy else subject.faulty_lines
    return _sample(subject, subject.task.served, lines, subject.faulty_lines, _MOST_MUTANTS)


def _slips(subject: Subject) -> list[Mutation]:
    changes = Difference(subject.task.reference, subject.task.served).changes
    mended = {line for each in changes if each.path == subject.path for line in each.lines}
    lines = set(subject.right.lines) if subject.right else mended
    return _sample(subject, subject.task.reference, lines, mended, _MOST_SLIPS)


def _sample(subject: Subject, files: Workspace, lines: set[int], near: set[int], most: int) -> list[Mutation]:
    """Likelier slips, and those near the fault, are drawn more often."""
    rng, path = subject.rng("mutants"), subject.buggy.symbol.path if subject.buggy else subject.path
    module = Module(path, files.text(path))
    every = {(each.start, each.end, each.text): each for each in mutations_at(module, lines, Hints(guards=True))}
    changing = [each for each in every.values() if each.text != module.text[each.start : each.end]]
    return sorted(changing, key=lambda each: rng.expovariate(1) * each.oddity**2 / (1 + 3 * (each.line in near)))[:most]


def _conditioned(subject: Subject) -> list[Mutation]:
    right, buggy = subject.right, subject.buggy
    if not right or not buggy:
        return []
    conditions, path, found = list(_conditions(right)), right.symbol.path, []
    for condition in subject.rng("conditions").sample(conditions, min(len(conditions), _MOST_CONDITIONS)):
        fixed = under_condition(right, buggy, condition, _SIZE)
        if not compile_error(fixed, path):
            found.append(as_mutation(path, right.workspace.text(path), fixed.text(path)))
    return found


def _conditions(function: Located) -> Iterator[str]:
    """On the size of a parameter, or of something that is stored in one."""
    values = [name for name in function.parameters if name not in ("self", "cls")]
    for node in ast.walk(function.node):
        match node:
            case ast.Attribute(ast.Name(owner), name) if owner in function.parameters:
                values.append(f"getattr({owner}, '__dict__', {{}}).get({name!r})")
    for size in (f"size_of({value})" for value in dict.fromkeys(values)):
        yield from (f"abs({size}) <= {limit}" for limit in _SIZES)
        yield from (f"{size} >= 0", f"{size} != 0", f"{size} > 1", f"{size} % 2 == 0", f"{size} % 2 != 0")
