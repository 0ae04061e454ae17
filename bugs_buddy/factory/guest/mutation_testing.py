"""The jobs that run a project's own tests on mutants, and that find what the processes which they start reach."""

from __future__ import annotations

import contextlib
import itertools
import os
import tokenize
from collections.abc import Iterator
from pathlib import Path

from ...checks.guest.messages import ENTRIES_VARIABLE, Behaviour
from ...checks.guest.pytest_runs import ModuleRunner, with_modules
from ...languages.python.guest import suite
from ...languages.python.guest.swapping import Replacement, Swapper, loaded_modules
from ...sandbox.guest import codebase
from .messages import MutantOutcome, MutationTesting, MutationTestingResult

_times = itertools.count(1_700_000_000)  # Python would take a file of the same size and time for the one it compiled.


def try_mutants(request: MutationTesting) -> MutationTestingResult:
    result = MutationTestingResult([], [])
    with_modules(request.args, lambda runner: _Trials(request, runner).run(result))
    return result


class _Trials:
    """Swaps each mutant into the one process, so that pytest and the project start only once."""

    def __init__(self, request: MutationTesting, runner: ModuleRunner) -> None:
        self._request, self._runner, self._swapper = request, runner, Swapper()
        self._healthy: dict[int, Behaviour] = {}

    def run(self, result: MutationTestingResult) -> None:
        """Fills in the result. It stops early if too many mutants survive, or once one has left the process broken."""
        for at, path in enumerate(self._request.paths):
            first = self._runner.observe(path, 0, is_trial=True)
            if first.is_usable and first.failure is None:
                self._healthy[at] = first.behaviour
                if self._differs(at, seed=1) is not False:
                    del self._healthy[at]
        result.usable.extend(self._healthy)
        survivors = 0
        for change, checks, enough in self._request.mutants if self._healthy else ():
            outcome = self._outcome(change, [at for at in checks if at in self._healthy], enough)
            result.outcomes.append(outcome)
            survivors += outcome is not None and not outcome.exposed_by
            if survivors > self._request.most_survivors:
                return
            if outcome and outcome.exposed_by and (outcome.hangs or self._differs(outcome.exposed_by[0]) is not False):
                return

    def _outcome(self, change: Replacement, checks: list[int], enough: int) -> MutantOutcome | None:
        """Returns None if the change cannot be made in a running process."""
        if not checks:
            return MutantOutcome([])
        with contextlib.ExitStack() as stack:
            try:
                is_swapped = stack.enter_context(self._swapper.with_defaults(change))
            except Exception:  # The mutant is a constant that cannot be worked out.
                return None
            if codebase.is_session:
                stack.enter_context(_on_disk(change))
            if not is_swapped and (not codebase.is_session or _is_loaded(change.path)):
                return None
            exposed_by: list[int] = []
            for at in checks:
                if (differs := self._differs(at)) is None:
                    return MutantOutcome([at], hangs=True)
                exposed_by += [at] * differs
                if len(exposed_by) >= enough:
                    break
            return MutantOutcome(exposed_by)

    def _differs(self, check: int, seed: int = 0) -> bool | None:
        """Returns None if the check does not finish."""
        seen = self._runner.observe(self._request.paths[check], seed, is_trial=True)
        return None if seen.hangs else not self._healthy[check].agrees_with(seen.behaviour)


def _is_loaded(path: str) -> bool:
    return path in map(codebase.file_of, loaded_modules())


@contextlib.contextmanager
def _on_disk(change: Replacement) -> Iterator[None]:
    """Puts the change where a child process will find it."""
    file = Path(codebase.root, change.path)
    original = file.read_bytes()
    with tokenize.open(file) as source:
        text, encoding = source.read(), source.encoding

    def write(data: bytes) -> None:
        file.write_bytes(data)
        os.utime(file, (time := next(_times), time))

    write((text[: change.start] + change.text + text[change.end :]).encode(encoding, "backslashreplace"))
    try:
        yield
    finally:
        write(original)


def entries_by_test(args: list[str]) -> dict[str, list[int]]:
    """Runs the tests on instrumented code, and lists the functions that each one enters."""
    plugin = _EntryCollector()
    suite.run_pytest([*args, "--tb=no"], [plugin])
    return plugin.found


class _EntryCollector:
    def __init__(self) -> None:
        self.found: dict[str, list[int]] = {}

    def pytest_runtest_logstart(self) -> None:
        self._file = Path(codebase.scratch, f"entered-{len(self.found)}")
        os.environ[ENTRIES_VARIABLE] = str(self._file)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        lines = self._file.read_text().splitlines() if self._file.exists() else []
        self.found[nodeid] = sorted({int(line.split()[0]) for line in lines})
