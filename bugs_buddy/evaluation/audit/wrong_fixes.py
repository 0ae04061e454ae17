"""Makes plausible fixes, which pass the report's example but may be wrong. It never reads the hidden checks."""

from __future__ import annotations

import ast
import asyncio
from collections.abc import Iterator
from dataclasses import dataclass

from bugs_buddy.checks.guest.variation import interleaved
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.evaluation.audit.functions import LocatedFunction, parsed
from bugs_buddy.evaluation.audit.task import AuditedTask
from bugs_buddy.evaluation.programs import program, result_in, splices
from bugs_buddy.languages.python.changes import Difference
from bugs_buddy.languages.python.guest.jobs import RunSnippet
from bugs_buddy.languages.python.mutations import Hints, Module, Mutation, mutations_at
from bugs_buddy.languages.python.statements import compile_error
from bugs_buddy.proof.repair.candidates import as_mutation
from bugs_buddy.sandbox import Limits

_MOST_BUG_MUTANTS, _MOST_FIX_MUTANTS, _MOST_CONDITIONS = 250, 40, 16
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


async def plausible_fixes(audited: AuditedTask) -> list[Fix]:
    """Returns the fixes of three kinds, interleaved so that any prefix of the list has some of each."""
    task, kinds = audited.task, []
    for kind, base, make in (
        ("mutant of the bug", task.served, _mutants_of_the_bug),
        ("fix with a slip", task.reference, _mutants_of_the_fix),
        ("fix for some inputs", task.reference, _conditional_fixes),
    ):
        mutations = await asyncio.to_thread(make, audited)
        arguments = {"witness": task.record.witness, "splices": splices(mutations)}
        run = await audited.sandbox.run(base, RunSnippet(program("fixing_witness", arguments)), _LIMITS)
        cures = [mutations[at].applied_to(base) for at in (result_in(run.output) or {}).get("fixes", ())]
        kinds.append([Fix(kind, each) for each in cures if each.changed_since(task.reference)])
    return list(interleaved(kinds))


def under_condition(right: LocatedFunction, buggy: LocatedFunction, condition: str, preamble: str = "") -> Workspace:
    """Returns a fix that runs the right code where the condition holds, and the buggy code elsewhere."""
    choice = parsed(f"if {condition}: pass")[0]
    assert isinstance(choice, ast.If)
    choice.body, choice.orelse = right.body, buggy.body
    return right.with_body([*parsed(preamble), choice])


def _mutants_of_the_bug(audited: AuditedTask) -> list[Mutation]:
    lines = set(audited.buggy.lines) if audited.buggy else audited.faulty_lines
    return _sample(audited, audited.task.served, lines, audited.faulty_lines, _MOST_BUG_MUTANTS)


def _mutants_of_the_fix(audited: AuditedTask) -> list[Mutation]:
    changes = Difference(audited.task.reference, audited.task.served).changes
    fixed_lines = {line for each in changes if each.path == audited.path for line in each.lines}
    lines = set(audited.right.lines) if audited.right else fixed_lines
    return _sample(audited, audited.task.reference, lines, fixed_lines, _MOST_FIX_MUTANTS)


def _sample(audited: AuditedTask, files: Workspace, lines: set[int], near: set[int], most: int) -> list[Mutation]:
    """Samples mutations of `lines`. Likelier mistakes, and those on the lines in `near`, are drawn more often."""
    rng, path = audited.rng("mutants"), audited.buggy.symbol.path if audited.buggy else audited.path
    module = Module(path, files.text(path))
    every = {(each.start, each.end, each.text): each for each in mutations_at(module, lines, Hints(guards=True))}
    changing = [each for each in every.values() if each.text != module.text[each.start : each.end]]
    return sorted(changing, key=lambda each: rng.expovariate(1) * each.cost**2 / (1 + 3 * (each.line in near)))[:most]


def _conditional_fixes(audited: AuditedTask) -> list[Mutation]:
    right, buggy = audited.right, audited.buggy
    if not right or not buggy:
        return []
    conditions, path, found = list(_conditions(right)), right.symbol.path, []
    for condition in audited.rng("conditions").sample(conditions, min(len(conditions), _MOST_CONDITIONS)):
        fixed = under_condition(right, buggy, condition, _SIZE)
        if not compile_error(fixed, path):
            found.append(as_mutation(path, right.workspace.text(path), fixed.text(path)))
    return found


def _conditions(function: LocatedFunction) -> Iterator[str]:
    """Yields conditions on the size of each parameter, and of each attribute of one that the function uses."""
    values = [name for name in function.parameters if name not in ("self", "cls")]
    for node in ast.walk(function.node):
        match node:
            case ast.Attribute(ast.Name(owner), name) if owner in function.parameters:
                values.append(f"getattr({owner}, '__dict__', {{}}).get({name!r})")
    for size in (f"size_of({value})" for value in dict.fromkeys(values)):
        yield from (f"abs({size}) <= {limit}" for limit in _SIZES)
        yield from (f"{size} >= 0", f"{size} != 0", f"{size} > 1", f"{size} % 2 == 0", f"{size} % 2 != 0")
