"""Sets how hard to search for hidden checks, and how many to keep."""

from __future__ import annotations

from dataclasses import replace

from bugs_buddy.factory.guest.messages import Allowance, CheckEffort

# The allowances keep a grade within a few tenths of a second.
FROM_A_WITNESS = CheckEffort(
    work=700_000,
    rounds=3,
    tries=400,
    mutants=60,
    recorded=200,
    direct_scripts=24,
    exposing=Allowance(260, 2600),
    tested=Allowance(100, 1000),
    nearby=Allowance(200, 1600),
    elsewhere=Allowance(120, 900),
)
FROM_TESTS = replace(FROM_A_WITNESS, work=250_000, rounds=2, tries=40, recorded=50, exposing=Allowance(100, 1000))
# A writer waits for this one. The grader's own search makes up for it, at the cost of only those fixes that get there.
IN_AN_EPISODE = CheckEffort(
    work=60_000,
    rounds=1,
    tries=30,
    mutants=12,
    recorded=30,
    direct_scripts=4,
    exposing=Allowance(40, 400),
    tested=Allowance(40, 400),
    nearby=Allowance(40, 300),
    elsewhere=Allowance(8, 80),
)


def for_planting(statements: int, times: int) -> CheckEffort:
    """Scales the effort to a function's size. Ten statements take a second or two, multiplied by `times`."""
    size = min(statements, 24) ** 0.7 / 1.6
    return CheckEffort(
        work=int(70_000 * size * times),
        rounds=2,
        tries=int(8 * size * times) + 4,
        mutants=int(14 * size * times),
        recorded=int(14 * size * times) + 12 * times,
        direct_scripts=int(3 * size * times) + 4,
        exposing=Allowance(8 + 4 * times, 80 + 40 * times),
        tested=Allowance(30 * times, 250 * times),
        nearby=Allowance(int(20 * size), int(180 * size)),
        elsewhere=Allowance(6, 60),
    )
