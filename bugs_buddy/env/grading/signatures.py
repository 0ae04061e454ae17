"""Reads functions' signatures, to tell how a check may call them."""

from __future__ import annotations

import ast
import re

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.function_diff import file_statements
from bugs_buddy.languages.python.statements import FUNCTIONS, parse_python
from bugs_buddy.languages.symbols import Symbol

_NONE = re.compile(r"\b(None|Optional)\b")


def parameters_of(workspace: Workspace, function: Symbol) -> ast.arguments | None:
    """Returns None if the file has no such function. Of overloads with one name, the last is read."""
    body = file_statements(workspace, function.path).functions.get(function.name, [])
    headers = [each for each in body if each.depth == body[0].depth and ".setter" not in each.text]
    tree = parse_python(f"{headers[-1].text} pass") if headers else None
    return tree.body[0].args if tree and isinstance(tree.body[0], FUNCTIONS) else None


def none_only_in_reference(fault: FaultDiff) -> list[str]:
    """Returns the parameters that accept None in the reference's signature, but not in the served one."""
    names = set()
    for function in fault.functions:
        correct, served = (_taking_none(parameters_of(each, function)) for each in (fault.reference, fault.served))
        names |= correct - served
    return sorted(names)


def _taking_none(parameters: ast.arguments | None) -> set[str]:
    if not parameters:
        return set()
    positional = [*parameters.posonlyargs, *parameters.args]
    defaults = [*[None] * (len(positional) - len(parameters.defaults)), *parameters.defaults, *parameters.kw_defaults]
    return {
        each.arg
        for each, default in zip([*positional, *parameters.kwonlyargs], defaults, strict=True)
        if any(_NONE.search(ast.unparse(part)) for part in (each, default) if part)
    }
