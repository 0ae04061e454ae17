"""Has Hypothesis draw inputs from the whole of each type, and shrink the one that fails."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from random import Random
from time import monotonic
from typing import Any

os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = tempfile.gettempdir()

import hypothesis
from hypothesis import strategies

from ....checks.guest.to_source import NoSourceError
from ....checks.guest.values import Code, constants_in
from .generate import CannotGenerate, Generator
from .inputs import InputMaker, texts_of
from .messages import Budget, Case, Proposal, Target
from .oracles import PASSING, Oracles

_CHARACTERS = (0x20, 0x7E), (0, 0x24F), (0x250, 0xD7FF), (0xE000, 0x1FFFF)


class _Failed(Exception):
    pass


class _OutOfTime(BaseException):
    pass


class _HypothesisGenerator(Generator):
    """Our own generator knows how to build a codebase's classes. Hypothesis supplies what goes into them."""

    data: strategies.DataObject | None = None
    scalars: dict[type, strategies.SearchStrategy[Any]]

    def _scalar(self, kind: type) -> Any:
        return self.data.draw(self.scalars[kind]) if self.data else super()._scalar(kind)

    def _length(self, depth: int) -> int:
        return self.data.draw(strategies.integers(0, 24 // depth)) if self.data else super()._length(depth)

    def _foreign(self, cls: type) -> Any:
        if self.data is None:
            return super()._foreign(cls)
        try:
            return Code(self._writer.source_of(self.data.draw(strategies.from_type(cls))))
        except (hypothesis.errors.InvalidArgument, NoSourceError, TypeError):
            return super()._foreign(cls)


def search_widely(target: Target, budget: Budget) -> Proposal:
    oracles, rng = Oracles(target), Random()
    maker = InputMaker(oracles, rng, budget.largest, _HypothesisGenerator)
    generator, proposal, tried = maker.generator, Proposal(), set()
    assert isinstance(generator, _HypothesisGenerator)
    generator.scalars = _scalars(oracles)
    deadline = monotonic() + budget.seconds

    @hypothesis.seed(budget.seed)
    @hypothesis.settings(
        max_examples=budget.inputs,
        database=None,
        deadline=None,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        suppress_health_check=list(hypothesis.HealthCheck),
        report_multiple_bugs=False,
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategies.data(), strategies.integers(0, 1 << 16))
    def holds(data: strategies.DataObject, seed: int) -> None:
        seconds_to_shrink = budget.seconds if proposal.case else 0
        if monotonic() > deadline + seconds_to_shrink:
            raise _OutOfTime
        rng.seed(seed)
        generator.data = data
        inputs = maker.fresh()
        generator.data = None  # Solving depends on earlier inputs, and Hypothesis must see the same draws each time.
        inputs = maker.meet_preconditions(inputs) if oracles.preconditions else inputs
        case = Case(texts_of(inputs), guessed=maker.is_guessed(inputs))
        verdict = oracles.judge(case.inputs, budget.lines_an_input, guessed=case.guessed)
        if verdict.kind in PASSING:
            tried.add(repr(case))
        # The search that follows decides whether running long is a hang.
        if verdict.kind == "too_long" and verdict.meter.is_spent:
            proposal.add_slow(oracles.subject.with_imports(case))
        if verdict.kind == "failed":
            proposal.case = oracles.subject.with_imports(case)
            raise _Failed

    with contextlib.suppress(
        _Failed, _OutOfTime, CannotGenerate, hypothesis.errors.HypothesisException, ExceptionGroup
    ):
        holds()
    proposal.valid_inputs, proposal.used = len(tried), bool(tried or proposal.case or proposal.slow)
    return proposal


def _scalars(oracles: Oracles) -> dict[type, strategies.SearchStrategy[Any]]:
    """NaN, infinity and enormous numbers are fair only where someone has said which inputs are."""
    largest = 10**9 if oracles.subject.target.is_unspecified else None
    least = largest and -largest
    bounds = [
        abs(each)
        for condition in oracles.preconditions
        for each in constants_in(condition.tree)
        if isinstance(each, int | float) and 1 < abs(each) < sys.float_info.max
    ]
    floats = strategies.floats(least, largest, allow_subnormal=not largest)
    floats = floats.map(lambda number: round(number, 9)) if largest else floats
    # `text()` would first spend over a second on Unicode tables, which a run has nowhere to keep.
    characters = strategies.one_of(*(strategies.integers(*each) for each in _CHARACTERS)).map(chr)
    return {
        bool: strategies.booleans(),
        int: strategies.one_of(
            strategies.integers(least, largest), *(strategies.integers(0, int(n)) for n in bounds[:2])
        ),
        float: strategies.one_of(floats, *(strategies.floats(0, float(each)) for each in bounds[:2])),
        str: strategies.lists(characters).map("".join),
        bytes: strategies.binary(),
    }
