"""Does the `CoverChecks` and `TryPatches` jobs."""

from __future__ import annotations

import contextlib
import itertools
import math
import socket
import sys
from dataclasses import replace
from typing import Any

from ....languages.python.guest import suite
from ....languages.python.guest.swapping import Replacement, Swapper
from ....sandbox.guest.tracer import LineMeter, OverBudget, backstop
from .checkpoint import Checkpoint
from .checks import CheckRun, CheckRunner
from .messages import Covered, CoverRequest, Tried, TryRequest, Verdict

_MOST_PER_CHECK = {"lines": 200_000, "seconds": 3}
_SANDBOX_ERRORS = (OSError, ImportError, KeyError)  # From lacking a folder to write in, a package, or a setting.


def cover_checks(request: CoverRequest) -> dict[str, Covered]:
    runner = CheckRunner(request.checks, request.unit, request.budget)
    found, denials = dict[str, Covered](), list[str]()
    sys.addaudithook(lambda event, given: denials.append(event) if _is_denied(event, given) else None)

    def run(name: str, following: str | None, checkpoint: Checkpoint, *, trace: bool) -> CheckRun:
        with Swapper().applied([], afresh=True) if name in runner.scripts else contextlib.nullcontext():
            result = runner.run(name, following, _MOST_PER_CHECK[request.unit], trace=trace)
        if name in runner.tests:
            checkpoint.restore(runner.tests[name])
        return result

    def work() -> None:
        checkpoint = Checkpoint(runner.tests.values())
        order = runner.scripts + sorted(runner.tests, key=lambda test: runner.tests[test].name not in request.output)
        for name, following in itertools.zip_longest(order, order[1:]):
            if runner.is_spent:
                return
            denials.clear()
            traced = result = run(name, following, checkpoint, trace=True)
            # It may only be too long to trace. Where one check is endless many are, so only one is waited for.
            if traced.is_out_of_time and not any(each.is_endless for each in found.values()):
                result = run(name, following, checkpoint, trace=False)
            was_denied = bool(denials) or _is_from_the_sandbox(runner.error, request.output)
            lines = list(traced.meter.lines)
            found[name] = Covered(result.passed, result.cost, was_denied, lines, result.is_out_of_time)

    runner.serve(work)
    suspect = {line for each in found.values() if not each.passed for line in each.lines}
    return {name: replace(each, lines=sorted(suspect.intersection(each.lines))) for name, each in found.items()}


def _is_denied(event: str, given: tuple[Any, ...]) -> bool:
    """An event loop makes a pair of local sockets, which is allowed."""
    return event in suite.DENIED_EVENTS and not (event == "socket.__new__" and given[1] == socket.AF_UNIX)


def _is_from_the_sandbox(error: BaseException | None, output: str) -> bool:
    return bool(output and isinstance(error, _SANDBOX_ERRORS) and type(error).__name__ not in output)


def try_patches(request: TryRequest) -> list[Tried]:
    runner, results = CheckRunner(request.checks, request.unit, request.budget), list[Tried]()

    def work() -> None:
        for name in runner.scripts if request.reuses_modules else ():
            runner.run_under(LineMeter(0), name)  # This loads the modules.
        validator, most_cost, passing = _Validator(runner, request), math.inf, 0
        for patch, at_risk, cost in request.patches:
            if runner.is_spent or cost > most_cost or passing >= request.most_passing:
                return
            results.append(validator.validate(patch, at_risk))
            if results[-1].verdict is Verdict.PASSES:
                most_cost, passing = min(most_cost, cost + request.cost_window), passing + 1

    runner.serve(work)
    return results


class _UnswappableError(Exception):
    pass


class _Validator:
    def __init__(self, runner: CheckRunner, request: TryRequest) -> None:
        self._runner, self._request, self._swapper = runner, request, Swapper()
        self._checkpoint, self._is_out_of_time = Checkpoint(runner.tests.values()), False
        self._recently_failed: list[str] = []
        """The checks that have rejected a patch, the latest first. They are likely to reject the next one too."""

    def validate(self, patch: Replacement, at_risk: list[str]) -> Tried:
        first, *others = failing = self._request.failing
        verdict = Verdict.FAILS
        try:
            if not (failed := self._first_to_fail(patch, [first])):
                verdict = Verdict.FIXES_SOME
                failed = self._first_to_fail(patch, [*others, *at_risk])
            if failed in failing and self._is_out_of_time and not self._first_to_fail(patch, at_risk):
                return Tried(Verdict.TOO_SLOW, broke=failed)
            if failed:
                return Tried(verdict, broke="" if failed == first else failed)
            also_fixed = [each for each in self._request.also_failing if not self._first_to_fail(patch, [each])]
            return Tried(Verdict.PASSES, also_fixed)
        except _UnswappableError:
            return Tried(Verdict.UNSWAPPABLE)
        except (Exception, OverBudget):  # It does not compile, or a constant cannot be worked out.
            return Tried(verdict)

    def _first_to_fail(self, patch: Replacement, names: list[str]) -> str | None:
        order = list(dict.fromkeys([*(each for each in self._recently_failed if each in names), *names]))
        for name, following in itertools.zip_longest(order, order[1:]):
            run = self._run(patch, name, following)
            if run and run.is_out_of_time and name not in self._request.failing:
                run = self._run(patch, name, following)  # It may only have paused to collect garbage.
            if not run or not run.passed:
                self._recently_failed = list(dict.fromkeys([name, *self._recently_failed]))
                self._is_out_of_time = bool(run and run.is_out_of_time)
                return str(name)
        return None

    def _run(self, patch: Replacement, name: str, following: str | None) -> CheckRun | None:
        """Returns None if there is no such check."""
        runner, limit, test = self._runner, self._request.limits[name], self._runner.tests.get(name)
        if not test and name not in runner.scripts:
            return None
        with contextlib.ExitStack() as stack:
            if test:
                stack.callback(self._checkpoint.restore, test)
            with backstop(_MOST_PER_CHECK["seconds"]):
                may_swap = test or self._request.reuses_modules
                is_swapped = may_swap and stack.enter_context(self._swapper.with_defaults(patch))
            if test and not is_swapped:
                raise _UnswappableError
            if not is_swapped:
                stack.enter_context(self._swapper.applied([patch], afresh=True))
            return runner.run(name, following, limit)
