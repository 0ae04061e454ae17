"""Puts scripts in the form that is easiest to vary: one call a step, and no steps that do not matter."""

from __future__ import annotations

import ast
import re

from ....checks.guest.readable_scripts import is_import, names_in
from ....checks.guest.scripts import Script
from ....checks.guest.variation import parsed

_FIRST_NEW_VARIABLE = 5000
_ADDED = re.compile(r"_5\d{3} = ")
_BOUND = re.compile(r"(_\d+) = (_\d+\.\w+)")
_CALL = re.compile(r"_\d+\.\w+\(.*\)")
_DEFINED = re.compile(r"^(?:def |class )?(\w+)(?: = |\(|:)", re.MULTILINE)


def assigned(operation: str, steps: Script) -> str:
    """The operation as a step to add, with a variable for its result, since only those are compared."""
    statements = parsed(operation).body
    if len(statements) == 1 and isinstance(statements[0], ast.Expr):
        return f"_{_FIRST_NEW_VARIABLE + len(steps)} = {operation}"
    return operation


def is_added(step: str) -> bool:
    """Whether the search put the step in."""
    return bool(_ADDED.match(step))


def tidied(script: Script) -> Script:
    """Joins the fetching of a method to its call, and splits a step that makes several calls."""
    steps: Script = []
    for at, step in enumerate(script):
        *before, last = step.split("\n")
        if before and all(map(_CALL.fullmatch, before)):
            for each in before:
                steps.append(assigned(each, steps))
            step = last
        for bound in filter(None, map(_BOUND.fullmatch, steps[-8:]) if " = _" in step else ()):
            if f" = {bound[1]}(" in step and not any(bound[1] in names_in(each) for each in script[at + 1 :]):
                step = step.replace(f" = {bound[1]}(", f" = {bound[2]}(")
                steps.remove(bound[0])
        steps.append(step)
    return steps


def sliced(script: Script, at: int) -> Script:
    """One step, with only the imports and the steps that make what it uses."""
    needed, kept = set(names_in(script[at])), [script[at]]
    for step in reversed(script[:at]):
        if is_import(step) or not needed.isdisjoint(_DEFINED.findall(step)):
            needed |= names_in(step)
            kept.append(step)
    return kept[::-1]
