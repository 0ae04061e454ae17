"""Describes a script that the search is about to vary, and changes the arguments of its calls."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from ....checks.guest.scripts import Script
from .steps import calls_in, calls_of


@dataclass(frozen=True)
class Parameter:
    """A parameter of one of the library's functions."""

    name: str
    position: int | None
    """None if it can only be given by name."""
    hint: str
    default: str | None
    """As source, if it is a simple value. It is empty for any other, and None if the parameter has no default."""


@dataclass(frozen=True)
class Parent:
    """A script, with what was learnt from running it."""

    steps: Script
    reaching: Sequence[int]
    """The steps that run the statements that differ, or else those that get to the studied functions."""
    texts: Sequence[str]
    """The texts that the statements that differ worked on."""
    signatures: dict[str, list[Parameter]]
    operations: dict[str, list[list[str]]]
    """For each variable that holds one of the library's objects, the ways to use each of its methods."""


def parameters_in(step: str, parent: Parent) -> list[tuple[int, str, Parameter]]:
    """Lists each parameter of each call in a step, after the call's position and name."""
    calls = enumerate(calls_of(step))
    return [(at, name, each) for at, (name, _) in calls for each in parent.signatures.get(name, ())]


def with_argument(step: str, call_at: int, parameter: Parameter, value: str | None) -> str:
    """Gives one of the step's calls this argument. With no `value`, the argument is left out."""
    tree = ast.parse(step)
    _, call = list(calls_in(tree))[call_at]
    call.keywords = [each for each in call.keywords if each.arg != parameter.name]
    if parameter.position is not None and parameter.position < len(call.args):
        if value is None:
            del call.args[parameter.position :]
        else:
            call.args[parameter.position] = ast.Name(value)
    elif value is not None:
        call.keywords.append(ast.keyword(parameter.name, ast.Name(value)))
    return ast.unparse(tree)
