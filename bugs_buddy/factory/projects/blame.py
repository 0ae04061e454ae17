"""Works out whether each test that does not pass is the project's doing, or ours."""

from __future__ import annotations

import posixpath

from bugs_buddy.core.project_folder import is_left_out
from bugs_buddy.factory.projects.kept_tests import Reason
from bugs_buddy.factory.projects.trials import Trial, with_layout
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.languages.python.guest.suite_result import SuiteResult
from bugs_buddy.languages.python.suite import retry_tests

_FIXTURES_LEFT_OUT = {
    f"fixture {name}" for name in ("benchmark", "cov", "extra", "extras", "metadata", "codspeed_benchmark")
}


async def reasons_for(sandboxes: Sandboxes, trial: Trial) -> dict[str, Reason]:
    """Gives a reason for each test or file that the trial hindered.

    A project's code never runs unconfined. The nearest thing to plain pytest is a session with the real clock, so the
    tests are tried again there.
    """
    assert trial.run.value
    result, sessions = trial.run.value, await sandboxes.sessions()
    hindered = trial.hindered - (set(result.unfit) - set(result.denied))
    retried = hindered - result.missing.keys() - set(result.unfit)
    plain = None
    if retried:
        freest = with_layout(trial.project, needs_session=sessions.available)
        plain = (await retry_tests(sandboxes.main, freest, retried)).value

    def reason(test: str) -> Reason:
        if need := result.missing.get(test):
            is_ours = need in _FIXTURES_LEFT_OUT or (result.broken_plugins and not need.startswith("module "))
            return Reason.left_out_plugin if is_ours else Reason.missing
        if (path := result.absent_files.get(test)) and is_left_out(posixpath.normpath(path)):
            return Reason.left_out_file
        was_denied, is_session = test in result.denied, trial.project.layout.needs_session
        if plain and _passes(plain, test):
            return Reason.needs_session if was_denied and not is_session else Reason.clock
        if was_denied and not sessions.available:
            return Reason.no_sessions
        latest = plain if plain and test in plain.outcomes else result
        if test not in latest.denied:
            return Reason.fails
        if test in latest.sockets and not sessions.has_sockets:
            return Reason.no_sockets
        return Reason.denied if is_session or latest is plain else Reason.needs_session

    reasons = {test: reason(test) for test in sorted(hindered)}
    # What is still skipped with nothing denied is skipped by the project itself.
    return {test: each for test, each in reasons.items() if each is not Reason.fails or test in trial.failing}


def _passes(result: SuiteResult, test: str) -> bool:
    if "::" in test or test in result.outcomes:
        return result.outcomes.get(test) == "passed"
    return any(each.startswith((f"{test}::", f"{test}/")) for each in result.having("passed"))
