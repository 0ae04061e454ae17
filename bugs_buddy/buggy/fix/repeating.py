"""Repeats the user's steps before and after a change, so that a flaky test does not verify it by chance."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from math import comb

from bugs_buddy.buggy.fix.case import Verdict
from bugs_buddy.core.workspace import Workspace

_QUICK_ENDINGS = ("passed", "failed", "build_failed")  # The others take the whole time limit, or are not the bug's.
_SAMPLE, _ENOUGH_FAILURES, _MOST_RUNS, _ODDS = 20, 10, 60, 500


class RepeatedSteps:
    def __init__(self, run: Callable[[Workspace], Awaitable[Verdict]], original: Workspace, times: int) -> None:
        self._run, self._original, self._times = run, original, times
        self._is_flaky = self._is_quick = False
        self.note = ""
        """What a verified change rests on, if the test is flaky."""

    async def reproduce(self) -> Verdict:
        """Runs the steps on the original code. If they fail only sometimes, this measures how often."""
        verdicts = [await self._run(self._original)]
        while verdicts[-1].ending in _QUICK_ENDINGS and self._needs_another(verdicts):
            verdicts.append(await self._run(self._original))
        failures = [each for each in verdicts if each.ending != "passed"]
        self._is_flaky, self._is_quick = 0 < len(failures) < len(verdicts), verdicts[-1].ending in _QUICK_ENDINGS
        if not self._is_flaky:
            return verdicts[0]
        flaky = f"The test step is flaky: with no change, it failed in {len(failures)} of {len(verdicts)} runs."
        if (needed := _passes_needed(len(verdicts), len(failures))) is None:
            cure = "That is too seldom to tell a fix from luck. Make it fail more often, as by running it in a loop."
            return replace(failures[0], ending="flaky", summary=f"{flaky} {cure}")
        self._times = max(self._times, needed)
        self.note = f"{flaky} With the change, it passed {self._times} times in a row."
        return replace(failures[0], summary=f"{failures[0].summary} {flaky}")

    def _needs_another(self, verdicts: list[Verdict]) -> bool:
        failures = sum(each.ending != "passed" for each in verdicts)
        is_flaky = 0 < failures < len(verdicts)
        return len(verdicts) < self._times or (is_flaky and len(verdicts) < _SAMPLE and failures < _ENOUGH_FAILURES)

    async def verify(self, workspace: Workspace) -> Verdict:
        """Judges a candidate. One run does for that, unless the test is known to be flaky."""
        return await self._first_failure(workspace, self._times if self._is_flaky else 1)

    async def doubt_about(self, workspace: Workspace) -> str | None:
        """Judges the final change by new runs, and says why it is not verified, if it is not."""
        if (verdict := await self._first_failure(workspace, self._times)).ending != "passed":
            return f"With the change: {verdict.summary}"
        # A test may have begun to pass for another reason, as when a service that it needs has come up.
        if self._times > 1 and self._is_quick and not self._is_flaky:  # noqa: SIM102
            if (await self._run(self._original)).ending == "passed":
                return "The test step is flaky: it now passes without the change too."
        return None

    async def _first_failure(self, workspace: Workspace, times: int) -> Verdict:
        for passes in range(times):
            if (verdict := await self._run(workspace)).ending != "passed":
                flaky = f" It is flaky: that was run {passes + 1}, and the earlier ones passed." if passes else ""
                return replace(verdict, summary=verdict.summary + flaky)
        return verdict


def _passes_needed(runs: int, failures: int) -> int | None:
    """Returns how many passes in a row would not be luck, by Fisher's exact test. None means too many."""
    enough = (more for more in range(_MOST_RUNS + 1) if comb(runs + more, failures) >= _ODDS * comb(runs, failures))
    return next(enough, None)
