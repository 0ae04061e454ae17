"""How hard to look for hidden checks, and how many to keep."""

from __future__ import annotations

from dataclasses import replace

from bugs_buddy.sandbox.guest.checking.messages import Allowance, Effort

# The allowances keep a grade within a few tenths of a second.
FOR_A_DIFF = Effort(
    work=700_000,
    rounds=3,
    tries=400,
    mutants=60,
    recorded=200,
    direct_scripts=24,
    exposing=Allowance(260, 2600),
    nearby=Allowance(200, 1600),
    elsewhere=Allowance(120, 900),
)
FOR_A_COMMIT = replace(FOR_A_DIFF, work=300_000, rounds=2, tries=100, recorded=60, exposing=Allowance(100, 1000))


def for_planting(statements: int) -> Effort:
    """A function of ten statements takes a second or two."""
    size = min(statements, 40) ** 0.5
    return Effort(
        work=int(70_000 * size),
        rounds=2,
        tries=int(10 * size),
        mutants=int(10 * size),
        recorded=int(12 * size),
        direct_scripts=int(3 * size) + 3,
        exposing=Allowance(16, 160),
        nearby=Allowance(int(28 * size), int(240 * size)),
        elsewhere=Allowance(6, 60),
    )
