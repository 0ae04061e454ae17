"""Has CrossHair solve for inputs that no search would hit. Each is then checked with a real call."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import math
import operator
import types
import typing
from collections.abc import Iterator
from random import Random
from time import monotonic
from typing import Any

import crosshair.core_and_libs  # noqa: F401  It registers its models of the standard library.
import z3
from crosshair.core import deep_realize, explore_paths
from crosshair.options import DEFAULT_OPTIONS
from crosshair.statespace import RootNode, StateSpace
from crosshair.util import CrossHairInternal, IgnoreAttempt

from ....checks.guest.direct_calls import NamespaceWriter
from ....checks.guest.to_source import NoSourceError
from ....sandbox.guest.tracer import OverBudget, backstop
from .constraints import is_met
from .function_under_test import MOST_ITEMS_READ, VARIADIC, FunctionUnderTest, quietly
from .inputs import InputMaker
from .messages import Budget, Case, Proposal, Target
from .oracles import PASSING, Oracles
from .type_model import UNION, UNKNOWN, Type

_LARGEST_WHEN_UNSPECIFIED, _MOST_MEGABYTES, _DEEPEST = 10**15, 80, 4


def solve(target: Target, budget: Budget) -> Proposal:
    oracles, proposal = Oracles(target), Proposal()
    subject = oracles.subject
    if not (signature := _symbolic(subject, InputMaker(oracles, Random(0), budget.largest).types)):
        return proposal
    z3.set_param("memory_max_size", _MOST_MEGABYTES)
    proposal.used, deadline = True, monotonic() + budget.seconds

    def run(arguments: inspect.BoundArguments) -> None:
        """Every branch here is one that the solver will try to take both ways."""
        scope = {**subject.names, **subject.with_defaults(dict(arguments.arguments))}
        if not all(eval(each.code, scope) for each in oracles.preconditions):
            raise IgnoreAttempt
        if not all(_is_within(value, subject.hints.get(name)) for name, value in arguments.arguments.items()):
            raise IgnoreAttempt
        for value in arguments.arguments.values() if subject.target.is_unspecified else ():
            if isinstance(value, int | float) and not -_LARGEST_WHEN_UNSPECIFIED < value < _LARGEST_WHEN_UNSPECIFIED:
                raise IgnoreAttempt
        bound = inspect.BoundArguments(subject.signature, dict(arguments.arguments))
        result = subject.invoke(bound)
        if inspect.iscoroutine(result):
            result = _run_coroutine(result)
        scope["result"] = list(itertools.islice(result, MOST_ITEMS_READ)) if isinstance(result, Iterator) else result
        all(eval(each.code, scope) for each in oracles.postconditions)

    def realised(space: StateSpace, before: inspect.BoundArguments, *_: object) -> Any:
        space.detach_path()
        return deep_realize(dict(before.arguments))

    options = DEFAULT_OPTIONS.overlay(
        per_condition_timeout=budget.seconds, per_path_timeout=budget.seconds, max_iterations=budget.inputs
    )
    paths = iter(explore_paths(run, signature, options, RootNode(), realised, lambda: None))
    while monotonic() < deadline and not proposal.case:
        values = None
        with contextlib.suppress(OverBudget, CrossHairInternal, Exception), quietly(), backstop(2 * budget.seconds):
            values = next(paths, None)
        if values is None:
            break
        with contextlib.suppress(NoSourceError):
            _check_with_real_call(oracles, values, budget, proposal)
    return proposal


def _check_with_real_call(oracles: Oracles, values: dict[str, Any], budget: Budget, proposal: Proposal) -> None:
    subject = oracles.subject
    inputs = {name: NamespaceWriter(subject.names).source_of(value) for name, value in values.items()}
    case = subject.with_imports(Case(inputs, guessed=any(name not in subject.hints for name in inputs)))
    verdict = oracles.judge(inputs, budget.lines_an_input, guessed=case.guessed)
    proposal.valid_inputs += verdict.kind in PASSING
    if verdict.kind == "too_long":
        proposal.add_slow(case)
    is_finite = all(math.isfinite(each) for each in values.values() if type(each) is float)
    if verdict.kind == "failed" and (is_finite or not subject.target.is_unspecified):
        proposal.case = case


def _run_coroutine(coroutine: Any) -> Any:
    """Runs a coroutine by hand. The solver cannot follow an event loop, and most coroutines never really wait."""
    try:
        while True:
            coroutine.send(None)
    except StopIteration as stop:
        return stop.value


def _symbolic(subject: FunctionUnderTest, hints: dict[str, Type]) -> inspect.Signature | None:
    parameters = []
    for name, each in subject.varied.parameters.items():
        if hints.get(name) and each.kind not in VARIADIC:
            parameters.append(each.replace(annotation=_plain(hints[name]), default=each.empty))
        elif each.default is each.empty and each.kind not in VARIADIC:
            return None
    return inspect.Signature(parameters) if parameters else None


def _is_within(value: Any, hint: Type | None) -> bool:
    """Checks an argument's own constraints, so that the solver keeps to them."""
    if hint is None or value is None:
        return True
    if hint.origin is UNION:
        return any(_is_within(value, each) for each in hint.args if each.origin is not type(None))
    return (
        value in hint.hints if hint.origin is typing.Literal else all(is_met(each, value) for each in hint.constraints)
    )


def _plain(hint: Type, depth: int = 0) -> Any:
    """Writes a type as a hint that CrossHair knows. What that leaves out is checked when the real call is made."""
    if hint.origin is typing.Literal:
        return functools.reduce(operator.or_, map(type, hint.hints))
    args = (
        tuple(_plain(each, depth + 1) for each in hint.args) if depth < _DEEPEST and hint.origin is not UNKNOWN else ()
    )
    if hint.is_choice or hint.origin is UNKNOWN:
        return functools.reduce(operator.or_, args or [int])
    return types.GenericAlias(hint.origin, args) if args else hint.origin
