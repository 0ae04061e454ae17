"""Hidden checks for a bug that was given whole, by a diff or a commit."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault import Fault
from bugs_buddy.factory.guest.messages import CheckEffort, Mutant
from bugs_buddy.factory.hidden_checks import CheckSpec, Hardened, harden
from bugs_buddy.factory.parts import Part, module_of, part_of
from bugs_buddy.factory.recording import scripts_reaching
from bugs_buddy.factory.validation import Bench
from bugs_buddy.languages.python.guest.swapping import Replacement
from bugs_buddy.languages.python.statements import FUNCTIONS
from bugs_buddy.packs.task import Codebase
from bugs_buddy.proof.repair.search import as_mutation

_SEEDED_RUNS, _MOST_TESTS_RECORDED = 3, 20


async def checks_for(
    bench: Bench,
    codebase: Codebase,
    fault: Fault,
    own: Sequence[Script],
    effort: CheckEffort,
    *,
    with_example: bool = False,
) -> Hardened | None:
    """`own` are scripts that show the bug."""
    healthy, part = codebase.healthy, await asyncio.to_thread(part_of, fault)
    (reaching,) = await scripts_reaching(bench.sandbox, healthy, codebase.scripts, [part])
    variants = [Replacement(path, 0, len(healthy.text(path)), fault.served.text(path), False) for path in fault.paths]
    variants = _in_one_body(healthy, part, variants) if with_example else variants
    job = CheckSpec(codebase, part, reaching, [Mutant(variants, [])], effort, int(with_example), own, fault.served)
    return await harden(bench, job, _SEEDED_RUNS)


def with_only_tests(healthy: Workspace, tests: Collection[str]) -> Workspace:
    """It runs the first few of those tests."""
    return Workspace(healthy.files, replace(healthy.layout, test_paths=tuple(sorted(tests)[:_MOST_TESTS_RECORDED])))


def _in_one_body(healthy: Workspace, part: Part, variants: list[Replacement]) -> list[Replacement]:
    """If that is where the bug is, it can be swapped in with no import, which is a hundred times quicker."""
    if len(variants) == len(part.own) == 1 and part.function:
        (path, first, last), module = part.own[0], module_of(healthy, variants[0].path)
        body = next(node.body for node, _ in module.statements if isinstance(node, FUNCTIONS) and node.lineno >= first)
        change = as_mutation(path, module.text, variants[0].text)
        if module.offset(body[0].lineno) <= change.start and change.end < module.offset(last + 1):
            return [Replacement(path, change.start, change.end, change.text, True)]
    return variants
