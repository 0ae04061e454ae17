"""The job that looks for an input on which a function breaks its specification, and shrinks it."""

from __future__ import annotations

import ast
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Any

from . import chance
from .examples import examples_of, first_failure
from .generate import CannotGenerate, Generator
from .seeds import Seeds
from .subject import Subject, UsersError, Verdict
from .values import Pool, constants_in, simpler, source, vary

Inputs = dict[str, Any]

_LINES_AN_INPUT = 10_000
_LINES_FOR_TIMEOUT = 500_000
_MOST_SHRINKS = 600
_SMALL = 20  # An input that is slow with no number above this is stuck, not busy.


def search(spec: dict[str, Any], budget: dict[str, int]) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    chance.stop_clocks()
    try:
        return _Search(Subject(spec), spec, budget).run()
    except UsersError as error:
        return {"error": str(error)}


def try_again(spec: dict[str, Any], failure: dict[str, Any]) -> dict[str, Any] | None:
    """The job that replays a failure. It returns what happened this time, or None if it didn't fail."""
    warnings.simplefilter("ignore")
    chance.stop_clocks()
    subject = Subject(spec)
    if failure["from_example"]:
        return first_failure(subject)[1]
    exec("\n".join(failure["setup"]), subject.names)
    verdict = _judge(subject, failure["inputs"], patient=True)
    return {**failure, **_what_happened(verdict)} if verdict.kind == "failed" else None


def _judge(subject: Subject, inputs: dict[str, str], *, patient: bool = False) -> Verdict:
    verdict = subject.judge(inputs, _LINES_FOR_TIMEOUT if patient else _LINES_AN_INPUT)
    if patient and verdict.kind == "too_long" and verdict.oracle:
        return replace(verdict, kind="failed")
    if patient and verdict.kind == "too_long" and verdict.meter.count > _LINES_FOR_TIMEOUT:
        return Verdict("failed", "timeout", "it finishes", f"was still running after {_LINES_FOR_TIMEOUT:,} lines")
    return verdict


def _what_happened(verdict: Verdict) -> dict[str, str]:
    return {"oracle": verdict.oracle, "violated": verdict.violated, "observed": verdict.observed}


class _Search:
    def __init__(self, subject: Subject, spec: dict[str, Any], budget: dict[str, int]) -> None:
        self._subject, self._spec = subject, spec
        self._inputs_left, self._lines_left = budget["inputs"], budget["lines"]
        self._rng, self._pool = Random(0), Pool()
        self._generator = Generator(self._rng, self._pool, subject.names)
        self._tried: set[str] = set()
        self._arcs: set[tuple[str, int, int]] = set()
        self._corpus: list[Inputs] = []
        self._near_misses: list[Inputs] = []
        self._most_met = 0
        self._tally: Counter[str] = Counter()
        self._complaints: dict[str, Verdict] = {}
        self._pool.add(ast.literal_eval(text) for text in spec["constants"])
        seeds = Seeds(subject, [*(example.source for example in examples_of(subject)), *spec["calls"]], self._pool)
        self._seeds = seeds.inputs
        if seeds.instances:
            self._generator.examples[subject.owner] = seeds.instances

    def run(self) -> dict[str, Any]:
        examples, failure = first_failure(self._subject)
        note = None
        if self._spec["postconditions"] or not failure:
            try:
                failure = self._explore() or failure
            except CannotGenerate as error:
                note = f"No inputs could be made: {error}."
        unchecked = self._complaints.get("unchecked")
        if unchecked and not failure and not self._tally["passed"]:
            raise UsersError(f"The condition `{unchecked.violated}` cannot be evaluated. {unchecked.observed}")
        valid = sum(self._tally[kind] for kind in ("passed", "refused", "unchecked", "failed"))
        if not valid and not note and "invalid" in self._complaints:
            reason = self._complaints["invalid"].observed
            met = "met the preconditions" if self._spec["preconditions"] else "was accepted"
            note = f"None of {self._tally.total()} inputs {met}. {reason}".strip()
        if unchecked and not failure:
            note = f"`{unchecked.violated}` could not be evaluated on some inputs. {unchecked.observed}"
        return {"failure": failure, "valid_inputs": valid, "examples": examples, "note": note}

    def _explore(self) -> dict[str, Any] | None:
        seeds = iter(self._seeds)
        while self._inputs_left > 0 and self._lines_left > 0:
            self._inputs_left -= 1
            inputs = next(seeds, None) or self._candidate()
            texts = _texts(inputs)
            if repr(texts) in self._tried:
                continue
            self._tried.add(repr(texts))
            verdict = self._attempt(texts)
            if verdict.kind == "too_long":
                inputs, verdict = self._stuck(inputs, verdict)
            elif verdict.kind == "failed":
                inputs, verdict = self._shrunk(inputs, verdict)
            elif verdict.kind == "invalid" and verdict.met >= max(self._most_met, 1):
                self._near_misses = [*self._near_misses[-20:], inputs] if verdict.met == self._most_met else [inputs]
                self._most_met = verdict.met
            self._tally[verdict.kind] += 1
            self._complaints.setdefault(verdict.kind, verdict)
            if verdict.kind == "failed":
                return self._described(inputs, verdict)
            if verdict.kind in ("passed", "refused") and (verdict.meter.arcs - self._arcs or self._rng.random() < 0.1):
                self._arcs |= verdict.meter.arcs
                self._corpus.append(inputs)
        return None

    def _attempt(self, texts: dict[str, str], *, patient: bool = False) -> Verdict:
        self._subject.guessing |= self._generator.guessed
        verdict = _judge(self._subject, texts, patient=patient)
        self._lines_left -= verdict.meter.count
        return verdict

    def _candidate(self) -> Inputs:
        rng, parents = self._rng, self._corpus or self._near_misses or self._seeds
        if not parents or rng.random() < 0.4:
            try:
                return self._generator.arguments(self._subject.signature, self._subject.hints)
            except CannotGenerate:
                if not self._seeds:
                    raise
        inputs, hints = dict(rng.choice(parents)), self._subject.hints
        nearby = Pool(list(self._pool.numbers), list(self._pool.texts))
        nearby.add(len(value) if isinstance(value, list) else value for value in inputs.values())
        for name in rng.choices(list(inputs), k=rng.choice((1, 1, 2))) if inputs else ():
            twins = [value for other, value in inputs.items() if other != name and hints.get(other) == hints.get(name)]
            copied = twins and name in hints and rng.random() < 0.15
            inputs[name] = rng.choice(twins) if copied else vary(inputs[name], rng, nearby)
            self._subject.guessing |= name not in hints
        return inputs

    def _stuck(self, inputs: Inputs, verdict: Verdict) -> tuple[Inputs, Verdict]:
        """An input that ran out of lines is a failure only if a tiny one does too, given many more."""
        if self._tally["too_long"] >= 3:
            return inputs, verdict
        smallest, _ = self._shrunk(inputs, verdict, most=60)
        numbers = constants_in(ast.parse(source(list(smallest.values()))))
        if any(isinstance(each, int | float) and abs(each) > _SMALL for each in numbers):
            return inputs, verdict
        again = self._attempt(_texts(smallest), patient=True)
        return (smallest, again) if again.kind == "failed" else (inputs, verdict)

    def _shrunk(self, inputs: Inputs, verdict: Verdict, most: int = _MOST_SHRINKS) -> tuple[Inputs, Verdict]:
        def same(other: Verdict) -> bool:
            return (other.kind, other.violated) == (verdict.kind, verdict.violated)

        while most > 0:
            for candidate in self._simpler(inputs):
                most -= 1
                if same(attempt := self._attempt(_texts(candidate))):
                    inputs, verdict = candidate, attempt
                    break
                if most <= 0:
                    break
            else:
                break
        return inputs, verdict

    def _simpler(self, inputs: Inputs) -> Iterator[Inputs]:
        parameters = self._subject.signature.parameters
        for name in inputs:
            if parameters[name].default is not parameters[name].empty:
                yield {other: value for other, value in inputs.items() if other != name}
        for name, value in inputs.items():
            if parameters[name].kind is parameters[name].VAR_POSITIONAL:
                yield from ({**inputs, name: value[:at] + value[at + 1 :]} for at in range(len(value)))
            equal = [other for other in inputs if source(inputs[other]) == source(value)]
            for each in simpler(value):
                yield {**inputs, name: each}
                if len(equal) > 1:
                    yield {**inputs, **dict.fromkeys(equal, each)}

    def _described(self, inputs: Inputs, verdict: Verdict) -> dict[str, Any]:
        texts = _texts(inputs)
        call = self._subject.call_text(texts)
        return {
            **_what_happened(verdict),
            "inputs": texts,
            "setup": self._subject.imports_for(call, only_foreign=True),
            "call": call,
            "from_example": False,
        }


def _texts(inputs: Inputs) -> dict[str, str]:
    return {name: source(value) for name, value in inputs.items()}
