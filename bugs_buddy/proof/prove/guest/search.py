"""Does the job `SearchInputs`: a coverage-guided search for an input that breaks the function's specification."""

from __future__ import annotations

import ast
import json
import os
import re
from collections import Counter
from dataclasses import replace
from random import Random
from time import monotonic
from types import CodeType

from ....checks.guest.values import constants_in, from_source
from .bisecting import Bisector
from .doctests import Examples, run_examples
from .generate import CannotGenerate
from .inputs import InputMaker, texts_of
from .messages import DOCSTRING, Budget, Case, Failure, Findings, RequestError, Target, Texts, Trial
from .oracles import ILL_TYPED, PASSING, Oracles, Verdict
from .preconditions import Inputs
from .reporting import failure_of, lines_of, trial_of
from .shrinking import shrink_input

PATIENCE = 50  # An input is stuck, and not just slow, if this many times the usual lines don't see it through.
_MOST_SHRINKS, _MOST_SHRINKS_OF_A_HANG, _MOST_HANGS_STUDIED = 600, 120, 3
_SMALL_NUMBER, _SMALL_SOURCE = 20, 120
_INPUTS_AFTER_A_FAILURE, _INPUTS_REPEATED = 300, 12
_MOST_FAILING, _MOST_PASSING = 24, 150
_ARCS_IN_TEXT = 20  # What taking a text adds to a function's breadth.
_LARGE_IN_TEXT = re.compile(r"(?<![.\d])\d{7}")
_INPUTS_A_LIMIT = 30  # About what it takes to find one, so that bisecting gets at most half of the search.
_VALID = (*PASSING, "unchecked", "failed")


def search(target: Target, budget: Budget, start: list[Case]) -> Findings:
    try:
        return _Search(Oracles(target), budget).run(start)
    except RequestError as error:
        return Findings(error=str(error))


def is_small(texts: Texts) -> bool:
    text = f"[{', '.join(texts.values())}]"
    numbers = [each for each in constants_in(ast.parse(text)) if isinstance(each, int | float)]
    is_enormous = "float(" in text or _LARGE_IN_TEXT.search(text)
    return len(text) <= _SMALL_SOURCE and all(abs(each) <= _SMALL_NUMBER for each in numbers) and not is_enormous


class _Search:
    def __init__(self, oracles: Oracles, budget: Budget) -> None:
        self._oracles, self._subject, self._budget = oracles, oracles.subject, budget
        self._announce("imported")
        self._lines_left, self._lines_an_input = budget.lines, budget.lines_an_input
        self._deadline = monotonic() + budget.seconds if budget.seconds else float("inf")
        self._rng = Random(budget.seed)
        self._maker = InputMaker(oracles, self._rng, budget.largest)
        self._tried: set[str] = set()
        self._bisector = Bisector(self._rng, self._maker.miner, self._attempt)
        self._outcomes: set[object] = set()
        self._novel: list[Inputs] = []
        """The inputs that were the first to reach an arc or an outcome."""
        self._history: list[Texts] = []
        self._arcs: set[tuple[str, int, int]] = set()
        self._corpus: list[Inputs] = []
        self._counts: Counter[str] = Counter()
        self._first: dict[str, tuple[Inputs, Verdict]] = {}
        self._misuses: dict[object, tuple[Inputs, Verdict]] = {}
        self._passing: list[tuple[Case, Verdict]] = []
        self._other_passing: list[tuple[Case, Verdict]] = []
        self._failing: list[tuple[Case, Verdict]] = []
        self._hangs_studied, self._repeated = 0, _INPUTS_REPEATED
        self._has_guessed = False
        self._findings = Findings()

    def run(self, start: list[Case]) -> Findings:
        findings, target = self._findings, self._subject.target
        examples = run_examples(self._subject)
        findings.examples = len(examples.passed) + bool(examples.failure)
        for case in start:
            self._subject.need(case.imports)
        expected = [(case, self._expectation(case)) for case in start if case.origin and case.origin != DOCSTRING]
        for case, verdict in expected:
            if verdict.oracle == ILL_TYPED:
                findings.notes.append(f"{case.origin} fails, but is not a proof: {verdict.observed}")
        expected = [(case, verdict) for case, verdict in expected if verdict.kind == "failed"]
        example_failure = examples.failure or (failure_of(self._oracles, *expected[0]) if expected else None)
        if example_failure and target.parameters:  # The question is about other inputs.
            outcome = f"{example_failure.call} {example_failure.observed}"
            findings.notes.append(f"{outcome}, against what {example_failure.case.origin} says.")
            example_failure = None
        if target.postconditions or not example_failure:
            self._explore([case for case in start if not case.origin])
        if example_failure and not findings.failure:
            findings.failure = example_failure
            findings.trials = self._example_trials(example_failure, examples, expected)
        else:
            findings.trials = self._trials()
        findings.valid_inputs = sum(self._counts[kind] for kind in _VALID)
        findings.has_numbers = any(type(each) in (int, float) for inputs in self._corpus for each in inputs.values())
        findings.arcs = self._breadth
        findings.missed_lines = self._missed_lines()
        findings.notes += self._notes()
        return findings

    def _expectation(self, case: Case) -> Verdict:
        return self._oracles.judge(case.inputs, PATIENCE * self._lines_an_input, expects=case.expects)

    def _explore(self, start: list[Case]) -> None:
        given = [{name: from_source(text) for name, text in case.inputs.items()} for case in start]
        pending, stale, budget = (given + self._maker.seeds)[::-1], 0, self._budget
        for turn in range(budget.inputs):
            if not self._has_budget or stale > budget.patience + budget.patience_an_arc * self._breadth:
                return
            try:
                inputs = pending.pop() if pending else self._next(turn)
            except CannotGenerate as error:
                self._findings.notes.append(f"No inputs could be made: {error}.")
                return
            reached = len(self._novel)
            inputs, verdict = self._try(inputs)
            stale = 0 if len(self._novel) > reached else stale + 1
            if verdict and verdict.kind == "too_long":
                inputs, verdict = self._check_for_hang(inputs, verdict)
            elif verdict and verdict.kind == "failed":
                inputs, verdict, _ = shrink_input(self._subject.varied, inputs, verdict, self._attempt, _MOST_SHRINKS)
                if misuse := self._misuses.get((verdict.violated, verdict.raised_at)):
                    verdict, self._failing = misuse[1], []  # The same crash, on an input that only looks fairer.
                    self._first.setdefault("not_counted", misuse)
            if verdict and verdict.kind == "failed":
                self._gather_around(inputs, verdict)
                return

    @property
    def _breadth(self) -> int:
        """How much there is to explore. Patterns and string methods have branches that no arc shows."""
        takes_text = any(type(each) is str for inputs in self._novel[:3] for each in inputs.values())
        return len(self._arcs) + (_ARCS_IN_TEXT if takes_text and not self._subject.target.is_unspecified else 0)

    def _next(self, turn: int) -> Inputs:
        rng, limits = self._rng, self._bisector.limits
        parents = rng.choice((self._corpus, self._corpus, self._novel, self._novel[-4:], limits)) or self._corpus
        can_afford = len(limits) * _INPUTS_A_LIMIT <= 2 * turn and self._counts["too_long"] < _MOST_HANGS_STUDIED
        failing = self._bisector.bisect(rng.choice(parents)) if parents and can_afford and rng.random() < 0.15 else None
        return failing or self._maker.next(parents)

    def _try(self, inputs: Inputs) -> tuple[Inputs, Verdict | None]:
        """Adjusts an input to the preconditions and runs it. One that has been tried before gets no verdict."""
        if self._oracles.preconditions:
            inputs = self._maker.meet_preconditions(inputs)
        key = repr(texts_of(inputs))
        if key in self._tried:
            return inputs, None
        self._tried.add(key)
        verdict = self._attempt(inputs)
        if verdict:
            self._counts[verdict.kind] += 1
            self._first.setdefault(verdict.kind, (inputs, verdict))
        return inputs, verdict

    @property
    def _has_budget(self) -> bool:
        return self._lines_left > 0 and monotonic() < self._deadline

    def _attempt(self, inputs: Inputs, patience: int = 1) -> Verdict | None:
        if monotonic() > self._deadline + 1:
            return None
        case = Case(texts_of(inputs), guessed=self._maker.is_guessed(inputs))
        self._has_guessed |= case.guessed
        self._announce(case)
        verdict = self._oracles.judge(case.inputs, patience * self._lines_an_input, guessed=case.guessed)
        self._lines_left -= verdict.meter.count
        is_new = not verdict.meter.arcs <= self._arcs
        if verdict.kind in PASSING and (is_new or len(self._history) < self._repeated or self._rng.random() < 0.03):
            verdict = self._oracles.repeated(case.inputs, verdict, guessed=case.guessed)
        if verdict.kind in _VALID:
            self._history.append(case.inputs)
        if verdict.kind in PASSING:
            self._arcs |= verdict.meter.arcs
            # A match and a mismatch often take the same lines.
            outcome = verdict.raised or (verdict.result if type(verdict.result) is bool else type(verdict.result))
            if is_new or outcome not in self._outcomes:
                self._outcomes.add(outcome)
                self._novel.append(inputs)
                self._maker.miner.notice_patterns()
                self._corpus += [inputs] * 3
            elif self._rng.random() < 0.1:
                self._corpus.append(inputs)
            (self._passing if is_new else self._other_passing).append((case, verdict))
            if len(self._other_passing) > 2 * _MOST_PASSING:
                self._other_passing = self._rng.sample(self._other_passing, _MOST_PASSING)
        elif verdict.kind == "failed":
            self._failing.append((case, verdict))
        elif verdict.kind == "not_counted" and verdict.raised in ("TypeError", "AttributeError"):
            self._misuses[verdict.violated, verdict.raised_at] = inputs, verdict
        return verdict

    def _announce(self, message: object) -> None:
        if self._budget.announce:
            os.write(1, b"\n" + json.dumps(message, default=vars).encode()[:400] + b"\n")

    def _check_for_hang(self, inputs: Inputs, verdict: Verdict) -> tuple[Inputs, Verdict]:
        """Counts running long, deep or out of memory as a failure only if the input's size does not explain it."""
        timed, by_clock = self._subject.target.seconds, verdict.oracle == "timeout" and not verdict.meter.is_spent
        self._hangs_studied += not is_small(texts_of(inputs))
        is_wanted = self._budget.report_hangs if verdict.oracle == "timeout" else verdict.oracle
        if not is_wanted or (self._hangs_studied > _MOST_HANGS_STUDIED and not is_small(texts_of(inputs))):
            return inputs, verdict
        if by_clock:  # Each try would cost as much again.
            self._maker.miner.largest = max(self._maker.miner.largest // 1000, 1000)
            return inputs, replace(verdict, kind="failed") if is_small(texts_of(inputs)) else verdict
        smallest, _, is_least = shrink_input(
            self._subject.varied, inputs, verdict, self._attempt, _MOST_SHRINKS_OF_A_HANG
        )
        small = is_small(texts_of(smallest))
        again = self._attempt(smallest, PATIENCE) if small or (timed and is_least) else None
        if again and again.kind == "too_long" and (small or again.oracle == "timeout"):
            return smallest, replace(again, kind="failed") if again.oracle else verdict
        if again and again.kind in PASSING and small and self._lines_an_input == self._budget.lines_an_input:
            self._lines_an_input = 2 * again.meter.count  # Even its smallest inputs are costly.
        return (smallest, again) if again and again.kind == "failed" else (inputs, verdict)

    def _gather_around(self, inputs: Inputs, verdict: Verdict) -> None:
        """Records the failure, then tries inputs near it. Repair needs them to rank lines and to screen patches."""
        case = Case(texts_of(inputs), guessed=self._maker.is_guessed(inputs))
        self._findings.failure = failure_of(self._oracles, case, verdict)
        self._findings.history = [each for each in self._history if each != case.inputs]
        self._failing.insert(0, (case, verdict))
        if verdict.calls > 1:  # Then an input that was called only once can't be said to have passed.
            self._passing, self._other_passing, self._repeated = [], [], len(self._history) + _INPUTS_AFTER_A_FAILURE
        self._corpus += [inputs] * max(3, len(self._corpus) // 3)
        self._lines_left = min(self._lines_left, 30 * self._lines_an_input)
        if self._budget.seconds:
            self._deadline = min(self._deadline, monotonic() + self._budget.seconds / 8)
        for _ in range(_INPUTS_AFTER_A_FAILURE):
            if not self._budget.gather or not self._has_budget:
                break
            other, result = self._try(self._maker.next(self._corpus))
            if result and verdict.oracle == result.oracle == "timeout" and is_small(texts_of(other)):
                self._failing.append((Case(texts_of(other), guessed=case.guessed), result))

    def _trials(self) -> list[Trial]:
        failing = list({repr(case): (case, verdict) for case, verdict in self._failing}.values())
        failing[1:] = self._rng.sample(failing[1:], min(len(failing[1:]), _MOST_FAILING))
        others = self._rng.sample(self._other_passing, min(len(self._other_passing), _MOST_PASSING))
        passing = list({repr(case): (case, verdict) for case, verdict in self._passing + others}.values())
        chosen = [(each, True) for each in failing] + [(each, False) for each in passing[:_MOST_PASSING]]
        return [trial_of(self._subject, *each, failed=failed) for each, failed in chosen]

    def _example_trials(
        self, failure: Failure, examples: Examples, expected: list[tuple[Case, Verdict]]
    ) -> list[Trial]:
        """Returns trials for the examples alone, since a generated input that ran cleanly may still be wrong."""
        trials = [Trial(failure.case, True, lines_of(examples.failed), failure.call)] if examples.failed else []
        trials += [trial_of(self._subject, *each, failed=True) for each in expected]
        return trials + [Trial(Case({}, origin=DOCSTRING), False, lines_of(each)) for each in examples.passed]

    def _missed_lines(self) -> bool:
        code, path = self._subject.code, self._subject.target.path
        reached = {line for each, _, line in self._arcs if each == path}
        return bool(code and _body_lines(code, self._subject.tree) - reached)

    def _notes(self) -> list[str]:
        findings, notes = self._findings, []
        if types := self._maker.guessed_types:
            guesses = ", ".join(f"{name}: {each}" for name, each in types.items())
            notes.append(f"With no hint or example to go by, these types were guessed: {guesses}.")
        if findings.failure:
            return notes
        if self._subject.target.preconditions and not self._has_guessed:
            for text, error in self._oracles.ill_typed.items():
                if error:
                    raise _cannot_be_evaluated(text, error)
        if "unchecked" in self._first:
            verdict = self._first["unchecked"][1]
            if verdict.violated and not self._counts["passed"]:
                raise _cannot_be_evaluated(verdict.violated, verdict.observed)
            prefix = f"`{verdict.violated}` could not be evaluated on some inputs. " if verdict.violated else ""
            notes.append(prefix + verdict.observed)
        if "not_counted" in self._first:
            inputs, verdict, _ = shrink_input(
                self._subject.varied, *self._first["not_counted"], self._attempt, _MOST_SHRINKS // 4
            )
            notes.append(
                f"{self._subject.call_text(texts_of(inputs))} {verdict.observed}. That is not counted, since "
                f"{verdict.why_not_counted}. A precondition, even `True`, makes every crash count."
            )
        if "denied" in self._first:
            notes.append(f"Some calls need a file, a process or the network. {self._first['denied'][1].observed}")
        if not findings.valid_inputs and "invalid" in self._first:
            verdict, stated = self._first["invalid"][1], self._subject.target.preconditions
            reason = verdict.observed or f"`{verdict.violated}` was not met."
            met = "met the preconditions" if stated else "was accepted"
            notes.append(f"None of {self._counts.total()} inputs {met}. {reason}")
        elif not findings.valid_inputs and "too_long" in self._first:
            notes.append("Every input took too long to be judged.")
        return notes


def _cannot_be_evaluated(condition: str, error: str) -> RequestError:
    return RequestError(f"The condition `{condition}` cannot be evaluated. {error}")


def _body_lines(code: CodeType, tree: ast.FunctionDef | ast.AsyncFunctionDef | None) -> set[int]:
    first = tree.body[0].lineno if tree else code.co_firstlineno + 1
    return {line for _, _, line in code.co_lines() if line and line >= first}
