"""Runs the examples in a function's docstring."""

from __future__ import annotations

import ast
import contextlib
import doctest
import re
import sys
from dataclasses import dataclass, field
from typing import Any

from ....checks.guest.values import source
from ....sandbox.guest import codebase, determinism
from ....sandbox.guest.tracer import LineMeter, OverBudget
from . import intended_errors
from .function_under_test import FunctionUnderTest, quietly
from .messages import DOCSTRING, Case, Failure
from .seeds import Seeds

_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
_MOST_LINES = 200_000
_FENCE = re.compile(r"^\s*(```|~~~).*$", re.M)
_PYTHON_2_PREFIX = re.compile(r"""(?<![\w'"])u(?=['"])""")
_NEEDS_SET_UP = (NameError, ImportError, SyntaxError, OSError, EOFError)


@dataclass
class Examples:
    passed: list[LineMeter] = field(default_factory=list)
    failure: Failure | None = None
    failed: LineMeter | None = None


def examples_of(subject: FunctionUnderTest) -> list[doctest.Example]:
    try:
        examples = doctest.DocTestParser().get_examples(_FENCE.sub("", subject.documentation))
    except ValueError:
        return []
    return [example for example in examples if not example.options.get(doctest.SKIP)]


def run_examples(subject: FunctionUnderTest) -> Examples:
    """Runs the examples in order, up to the first that does not do what it shows."""
    package = subject.module.__name__.partition(".")[0]
    names = {package: sys.modules[package], **subject.names}
    examples, outcome = examples_of(subject), Examples()
    determinism.restart(0)
    for position, example in enumerate(examples):
        meter, random_state = LineMeter(_MOST_LINES), determinism.state()
        try:
            observed = _disagreement(example, names, meter)
        except (*_NEEDS_SET_UP, OverBudget):
            break
        if observed and (determinism.state() != random_state or not meter.codes):
            break  # Its result is random, or it never runs the codebase.
        if observed:
            outcome.failure, outcome.failed = _failure(subject, examples[: position + 1], observed, meter), meter
            break
        outcome.passed.append(meter)
    return outcome


def _failure(subject: FunctionUnderTest, examples: list[doctest.Example], observed: str, meter: LineMeter) -> Failure:
    *earlier, example = examples
    package = subject.module.__name__.partition(".")[0]
    call, want = example.source.strip(), (example.exc_msg or example.want).strip()
    setup = [each.source.strip() for each in earlier if not each.want]
    if package not in subject.names and any(f"{package}." in each for each in [*setup, call]):
        setup.insert(0, f"import {package}")
    verb = "raises" if example.exc_msg else "gives"
    inputs = next(iter(Seeds(subject, [call]).inputs), {})
    test = [*subject.imports_for(*setup, call), *setup]
    if example.exc_msg:
        test += ["import pytest", "with pytest.raises(Exception) as raised:", f"    {call}"]
        test += [f"assert raised.type.__name__ == {_class_in(example.exc_msg)!r}"]
    elif _literal(want) is not ... and not call.startswith("print("):
        test += [f"assert ({call}\n) == {want}" if "#" in call else f"assert ({call}) == {want}"]
    else:
        text = f">>> {example.source.strip().replace(chr(10), chr(10) + '... ')}\n{example.want}"
        test += ["import doctest", f"example = doctest.DocTestParser().get_doctest({text!r}, locals(), '', None, 0)"]
        test += ["flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE"]
        test += ["assert not doctest.DocTestRunner(optionflags=flags).run(example).failed"]
    return Failure(
        oracle="postcondition",
        violated=f"the docstring's example {verb} {want}" if want else "the docstring's example runs",
        observed=observed,
        case=Case({name: source(value) for name, value in inputs.items()}, origin=DOCSTRING),
        setup=setup,
        call=call,
        test=test,
        files=sorted({path for path, _ in meter.lines if path}),
    )


def _disagreement(example: doctest.Example, names: dict[str, Any], meter: LineMeter) -> str | None:
    try:
        with quietly() as output, meter:
            exec(compile(example.source, codebase.SCRIPT_FILE, "single"), names)
    except (Exception, SystemExit) as error:
        if example.exc_msg and _class_in(example.exc_msg) in (cls.__name__ for cls in type(error).__mro__):
            return None
        if isinstance(error, _NEEDS_SET_UP) and (
            not intended_errors.raised_at(error) or intended_errors.is_denied(error)
        ):
            raise
        if type(error).__name__ in example.want:  # It is shown without the traceback that doctest wants.
            return None
        return f"raised {codebase.describe(error)}"
    got = output.getvalue()
    # An example that shows no output is taken as set-up, as its readers take it.
    if not example.want or doctest.OutputChecker().check_output(example.want, got, _FLAGS) or _alike(example.want, got):
        return None
    return f"gave {codebase.printable(got.strip())[:300] or 'None'}"


def _alike(want: str, got: str) -> bool:
    """Compares output as a reader would: quotes, comments, addresses and the order of a set make no difference."""
    if _literal(want) is not ... and _literal(want) == _literal(got or "None"):
        return True
    if _PYTHON_2_PREFIX.sub("", want).split() == got.split():
        return True
    return codebase.stable(want).split() == codebase.stable(got).split() or want.strip() == _literal(got)


def _literal(text: str) -> Any:
    with contextlib.suppress(SyntaxError, ValueError, TypeError, RecursionError):
        return ast.literal_eval(text.strip())
    return ...


def _class_in(message: str) -> str:
    return message.partition(":")[0].strip().rpartition(".")[2]
