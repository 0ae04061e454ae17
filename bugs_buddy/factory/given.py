"""Hidden checks for a bug that was given whole, by a diff or a commit."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from bugs_buddy.factory.hidden_checks import Commission, Hardened, harden
from bugs_buddy.factory.parts import part_of
from bugs_buddy.factory.recording import scripts_reaching
from bugs_buddy.factory.validation import Bench
from bugs_buddy.grading.fault import Fault
from bugs_buddy.packs.task import Codebase
from bugs_buddy.sandbox.guest.checking.messages import Effort, Mutant, Script
from bugs_buddy.sandbox.guest.proving.messages import Variant

_FORTUNES = 3


async def checks_for(
    bench: Bench, codebase: Codebase, fault: Fault, own: Sequence[Script], effort: Effort, *, with_example: bool = False
) -> Hardened | None:
    """`own` are scripts that show the bug."""
    healthy, part = codebase.healthy, await asyncio.to_thread(part_of, fault)
    (reaching,) = await scripts_reaching(bench.sandbox, healthy, codebase.scripts, [part])
    variants = [Variant(path, 0, len(healthy.text(path)), fault.served.text(path), False) for path in fault.paths]
    job = Commission(codebase, part, reaching, [Mutant(variants, [])], effort, int(with_example), own, fault.served)
    return await harden(bench, job, _FORTUNES)
