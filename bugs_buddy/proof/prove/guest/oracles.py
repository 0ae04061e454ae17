"""Calls the function on one input, and checks for a crash, a hang, overflow, randomness or a broken postcondition."""

from __future__ import annotations

import ast
import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any, Literal

from ....checks.guest.snapshot.take import snapshot_in_full
from ....checks.guest.values import constants_in
from ....languages.python.guest import django_app
from ....sandbox.guest import codebase, determinism
from ....sandbox.guest.tracer import LineMeter, OverBudget, backstop
from . import intended_errors
from .closure import subject_of
from .conditions import Condition, allowed_exceptions, postconditions_of, preconditions_of
from .function_under_test import MOST_ITEMS_READ, InvalidInputError, IteratorItems, quietly, short_repr
from .messages import Target, Texts
from .misuse import lacks_a_fixed_key, misuse_reason, uses_absent_field
from .type_check import IllTypedError, TypeCheck, could_be

Kind = Literal["invalid", "passed", "refused", "unchecked", "denied", "too_long", "not_counted", "failed"]
PASSING = ("passed", "refused")
FINISHES, ILL_TYPED = "it finishes", "type"
_EVERYDAY = 10_000  # Overflow from numbers no larger is the function's doing, and not the input's.
_NOT_FINITE = re.compile(r"\b(inf|nan)|e\+?\d{3}|\d{100}", re.I)  # As a text may spell it.


@dataclass
class Verdict:
    kind: Kind
    oracle: str = ""
    violated: str = ""
    observed: str = ""
    why_not_counted: str = ""
    result: Any = None
    raised: str = ""
    raised_at: tuple[str, int] | None = None
    meter: LineMeter = field(default_factory=lambda: LineMeter(0))
    calls: int = 1
    """How many times the call had to be made."""

    def outcome(self) -> str:
        """Returns a string that is equal for calls that did the same."""
        with quietly():
            return self.raised or json.dumps(intended_errors.without_volatile_fields(snapshot_in_full(self.result)))


class Oracles:
    def __init__(self, target: Target) -> None:
        subject = self.subject = subject_of(target)
        self._target = target
        self.preconditions, self.postconditions = preconditions_of(subject), postconditions_of(subject)
        self.allowed = allowed_exceptions(subject)
        self.ill_typed: dict[str, str] = {}
        """For each precondition, the error that it has raised, or nothing once it could be evaluated."""
        self.on_call: Callable[[FrameType], None] | None = None
        self.most_seconds = 0.5 if self._target.seconds else 0
        """A limit on each call, for the hangs that counting lines cannot stop. 0 means no limit."""

    def scope(self, inputs: Texts) -> dict[str, Any]:
        return {**self.subject.names, **self.subject.with_defaults(self.subject.values(inputs))}

    def judge(
        self, inputs: Texts, most_lines: int, *, guessed: bool = False, expects: str = "", turn: int = 0
    ) -> Verdict:
        """Makes one call. With `guessed`, its types may be wrong. Each `turn` has its own random seed."""
        django_app.prepare()  # What one call saved must not be there for the next.
        determinism.restart(turn)
        meter = LineMeter(most_lines, self.on_call)
        try:
            with quietly(), backstop(self.most_seconds, 4 * self.most_seconds if most_lines else self.most_seconds):
                verdict = self._call_and_check(inputs, meter, guessed, expects)
        except OverBudget:
            verdict = Verdict("too_long", "timeout", FINISHES)
        verdict.meter = meter
        return verdict

    def repeated(self, inputs: Texts, first: Verdict, *, guessed: bool = False, expects: str = "") -> Verdict:
        """The determinism oracle. It also catches a call that fails only once it has been made before."""
        if first.kind != "passed" or self._target.repeats < 2:
            return first
        outcome, observed = first.outcome(), short_repr(first.result)
        for turn in range(1, self._target.repeats):
            again = self.judge(inputs, first.meter.budget, guessed=guessed, expects=expects, turn=turn)
            if again.kind == "failed":
                return replace(again, observed=f"{again.observed}, on call {turn + 1} with this input", calls=turn + 1)
            if again.kind in PASSING and again.outcome() != outcome:
                if intended_errors.is_meant_to_vary(self.subject, first.meter.codes):
                    return first
                observed = f"returned {observed}, and on call {turn + 1} {again.observed or short_repr(again.result)}"
                violated = "the same input gives the same result"
                return Verdict("failed", "determinism", violated, observed, meter=first.meter, calls=turn + 1)
        return first

    def _call_and_check(self, inputs: Texts, meter: LineMeter, guessed: bool, expects: str) -> Verdict:
        subject, check = self.subject, TypeCheck(self.subject.names)
        try:
            with LineMeter(10 * meter.budget):
                scope = {**subject.names, **subject.checked_values(inputs, check)}
                arguments = subject.bound(subject.values(inputs))
                if unmet := next((each for each in self.preconditions if not self._meets(each, scope)), None):
                    return Verdict("invalid", violated=unmet.text)
        except IllTypedError as error:
            return Verdict("invalid", ILL_TYPED, observed=str(error))
        except (Exception, SystemExit) as error:
            return Verdict("invalid", observed=codebase.describe(error))
        given, began = [scope[name] for name in inputs], determinism.now()
        try:
            with meter:
                result = subject.call(arguments)
        except InvalidInputError as error:
            return Verdict("invalid", observed=str(error))
        except (Exception, SystemExit) as error:
            verdict = self._judge_exception(error, inputs, given, guessed, check)
            return replace(verdict, raised=type(error).__name__, raised_at=intended_errors.raised_at(error))
        if isinstance(result, IteratorItems) and len(result) == MOST_ITEMS_READ:
            return Verdict("unchecked", observed=f"Only the first {MOST_ITEMS_READ:,} items of a result are read.")
        waited, longest = determinism.now() - began, self._target.seconds or math.inf
        if waited > longest and not intended_errors.is_meant_to_wait(subject, meter.codes):
            return Verdict("failed", "timeout", FINISHES, f"slept for {waited:.0f} s")
        guessed = guessed or intended_errors.loads_any_type(meter.codes)
        extra = [Condition.of(ast.parse(expects, mode="eval").body)] if expects else []
        try:
            with LineMeter(10 * meter.budget):
                verdict = self._overflow(result, given, meter) or self._judge_result(result, scope, extra, guessed)
        except OverBudget:
            verdict = Verdict("unchecked", observed="A postcondition took too long on some inputs.")
        return replace(verdict, result=result)

    def _meets(self, precondition: Condition, scope: dict[str, Any]) -> bool:
        try:
            is_met = precondition.holds(scope)
        except (TypeError, AttributeError) as error:
            self.ill_typed.setdefault(precondition.text, codebase.describe(error))
            raise
        self.ill_typed[precondition.text] = ""
        return is_met

    def _judge_result(self, result: Any, scope: dict[str, Any], extra: list[Condition], guessed: bool) -> Verdict:
        scope["result"] = result
        unchecked = None
        # A condition can change the result, and so write its own words in the report.
        untouched = short_repr(result) if self.postconditions and self._target.hides_condition_errors else ""
        for each in (*self.postconditions, *extra):
            try:
                if not each.holds(scope):
                    return Verdict("failed", "postcondition", each.text, f"returned {untouched or short_repr(result)}")
            except (Exception, SystemExit) as error:
                unchecked = unchecked or Verdict("unchecked", violated=each.text, observed=codebase.describe(error))
        promised = self.subject.hints.get("return")
        if promised and not (guessed or isinstance(result, IteratorItems) or could_be(result, promised)):
            violated = f"the result is {promised}"
            return Verdict("failed", "postcondition", violated, f"returned {untouched or short_repr(result)}")
        return unchecked or Verdict("passed")

    def _overflow(self, result: Any, given: list[Any], meter: LineMeter) -> Verdict | None:
        target = self._target
        floats = (each for each in intended_errors.leaves(result) if isinstance(each, float))
        if not target.detect_overflow or all(map(math.isfinite, floats)):
            return None
        # Where postconditions say what is wanted, they decide what an enormous input may give.
        largest = math.inf if target.preconditions and not target.postconditions else _EVERYDAY
        if not _within(given, largest) or intended_errors.is_meant_to_be_infinite(self.subject, meter.codes):
            return None
        if any(isinstance(each, str) and _NOT_FINITE.search(each) for each in intended_errors.leaves(given)):
            return None
        return Verdict("failed", "overflow", "finite inputs give a finite result", f"returned {short_repr(result)}")

    def _judge_exception(
        self, error: BaseException, inputs: Texts, given: list[Any], guessed: bool, check: TypeCheck
    ) -> Verdict:
        target, name, observed = self._target, type(error).__name__, f"raised {codebase.describe(error)}"
        violated, on_purpose = f"does not raise {name}", codebase.raised_on_purpose(error)
        if any(cls.__name__ in self.allowed for cls in type(error).__mro__):
            return Verdict("refused", observed=observed)
        if intended_errors.is_denied(error):
            return Verdict("denied", observed=codebase.describe(error))
        if intended_errors.is_out_of_resources(error) and not on_purpose:
            is_wanted = target.detect_crashes and not (target.is_unspecified and target.is_internal)
            return Verdict("too_long", "crash" if is_wanted else "", violated, observed)
        is_of_wrong_type = isinstance(error, intended_errors.WRONG_TYPE) and not on_purpose
        is_unguarded = uses_absent_field(error, check.absent)
        if guessed and not is_unguarded and (is_of_wrong_type or isinstance(error, TypeError)):
            return Verdict("invalid", observed=codebase.describe(error))
        if not target.preconditions and intended_errors.is_refusal(self.subject, error):
            return Verdict("refused", observed=observed)
        is_overflow = isinstance(error, OverflowError)
        if not (target.detect_overflow if is_overflow else target.detect_crashes):
            return Verdict("refused", observed=observed)
        reason = misuse_reason(self.subject, error, inputs, given, is_unguarded) if target.is_unspecified else ""
        if target.is_unspecified and lacks_a_fixed_key(error, check.open_mappings):
            reason = "nothing says which keys the dict must have, as a TypedDict would"
        if is_overflow and not (target.preconditions or target.parameters or _within(_numbers_in(inputs), _EVERYDAY)):
            reason = "the input is enormous"
        return _failure_unless(reason, "overflow" if is_overflow else "crash", violated, observed)


def _failure_unless(why_not_counted: str, oracle: str, violated: str, observed: str) -> Verdict:
    return Verdict("not_counted" if why_not_counted else "failed", oracle, violated, observed, why_not_counted)


def _numbers_in(inputs: Texts) -> list[object]:
    return constants_in(ast.parse(f"[{', '.join(inputs.values())}]"))


def _within(values: list[Any], largest: float) -> bool:
    return all(abs(each) < largest for each in intended_errors.leaves(values) if isinstance(each, int | float))
