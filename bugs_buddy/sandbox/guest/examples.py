"""Runs the examples in a function's docstring."""

from __future__ import annotations

import doctest
import inspect
import sys
from typing import Any

from . import codebase
from .meter import Meter, OverBudget
from .subject import Subject, quietly

_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
_MOST_LINES = 200_000


def examples_of(subject: Subject) -> list[doctest.Example]:
    try:
        examples = doctest.DocTestParser().get_examples(inspect.getdoc(subject.function) or "")
    except ValueError:
        return []
    return [example for example in examples if not example.options.get(doctest.SKIP)]


def first_failure(subject: Subject) -> tuple[int, dict[str, Any] | None]:
    """How many examples ran, and the first that doesn't do what it shows."""
    package = subject.module.__name__.partition(".")[0]
    names = {package: sys.modules[package], **subject.names}
    examples = examples_of(subject)
    for position, example in enumerate(examples):
        try:
            observed = _disagreement(example, names)
        except (NameError, ImportError, SyntaxError, OSError, OverBudget):
            return position, None  # It leans on a set-up that we don't have.
        if observed:
            call, want = example.source.strip(), (example.exc_msg or example.want).strip()
            verb = "raises" if example.exc_msg else "gives"
            setup = [earlier.source.strip() for earlier in examples[:position] if not earlier.want]
            lacks_import = package not in subject.names and any(f"{package}." in each for each in [*setup, call])
            return position + 1, {
                "oracle": "postcondition",
                "violated": f"the docstring's example {verb} {want}" if want else "the docstring's example runs",
                "inputs": {},
                "observed": observed,
                "setup": [f"import {package}"] * lacks_import + setup,
                "call": call,
                "from_example": True,
            }
    return len(examples), None


def _disagreement(example: doctest.Example, names: dict[str, Any]) -> str | None:
    try:
        with quietly() as output, Meter(_MOST_LINES):
            exec(compile(example.source, codebase.SCRIPT_FILE, "single"), names)
    except Exception as error:
        if example.exc_msg and type(error).__name__ == example.exc_msg.partition(":")[0].strip().rpartition(".")[2]:
            return None
        if isinstance(error, NameError | ImportError | SyntaxError | OSError):
            raise
        return f"raised {codebase.describe(error)}"
    got = output.getvalue()
    # An example that shows no output is taken as set-up, as its readers take it.
    if not example.want or doctest.OutputChecker().check_output(example.want, got, _FLAGS):
        return None
    return f"gave {codebase.stable(got.strip())[:300] or 'None'}"
