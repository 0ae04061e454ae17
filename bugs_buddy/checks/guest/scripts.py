"""Defines scripts and checks, and reads what a step does.

A script is a list of steps that call the library. A step is a piece of Python, which usually keeps its result in a
numbered variable, as `_3 = _1.total()` does. A check is a script that a fix is compared on.
"""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

RESULT = "_9000"  # This is beyond the variables of any recorded script.
Script = list[str]
Span = tuple[str, int, int]
"""A file, with a first and a last line."""
_ASSIGNED = re.compile(r"(_\d+) = ")
_OPERATION = re.compile(r"(?:_\d+ = )?((?:del |await )?_\d+(?:\[|\.[^\W_]\w*\().*)")
_FOLDER = re.compile(r"(_\d+) = mkdtemp\(\)")
ENTERED = re.compile(r"(_\d+) = (await )?(\w+)\.__a?enter__\(\)")
"""Matches the step that begins a `with` block. The groups are its result, any `await`, and the context manager."""
EXITED = re.compile(r"(?:await )?(\w+)\.__a?exit__\(")
_PRIVATE = re.compile(r"\._[A-Za-z]\w*(?<!__)\b|\bimport _[A-Za-z]")


class Check(NamedTuple):
    """The first `length` steps of a script, with some replaced."""

    script: int
    length: int
    changes: dict[int, str]

    def steps(self, scripts: list[Script]) -> Script:
        return with_changes(scripts[self.script][: self.length], self.changes)


def with_changes(script: Script, changes: Mapping[int, str]) -> Script:
    """Returns a copy in which the steps at these positions are replaced."""
    return [changes.get(at, step) for at, step in enumerate(script)]


@functools.lru_cache(5000)
def parsed(step: str) -> ast.Module:
    """Returns the step's tree, or an empty one if it does not parse. The tree is shared, so don't change it."""
    try:
        return ast.parse(step)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def last_line(step: str) -> str:
    """Returns the line that does the step's work. Any lines before it prepare for that."""
    return step.rpartition("\n")[2]


def result_name(step: str) -> str | None:
    """Returns the variable that gets the step's result, if it has one."""
    found = _ASSIGNED.match(last_line(step))
    return found[1] if found else None


def is_import(step: str) -> bool:
    return step.startswith(("from ", "import "))


def folders_in(script: Script) -> list[str]:
    """Returns the variables that hold the script's temporary folders."""
    return [found[1] for step in script if (found := _FOLDER.fullmatch(step))]


def text_with_folders(text: str, variables: Mapping[str, str]) -> str:
    """Writes a text with a variable in place of each folder. That makes an f-string, which no search varies."""
    if text in variables:
        return variables[text]
    text = text.replace("{", "{{").replace("}", "}}")
    for folder in sorted(variables, key=len, reverse=True):
        text = text.replace(folder, f"{{{variables[folder]}}}")
    return f"f{text!r}"


def awaits(node: ast.AST) -> bool:
    """Says whether the code can only run inside a coroutine."""
    if isinstance(node, ast.Await | ast.AsyncWith | ast.AsyncFor) or getattr(node, "is_async", False):
        return True
    return not isinstance(node, ast.AsyncFunctionDef) and any(map(awaits, ast.iter_child_nodes(node)))


def is_public(step: str) -> bool:
    """Says whether the step uses no private attribute and imports no private name."""
    if is_import(step):
        step = step.partition(" import")[1] + step.rpartition(" import")[2]
    return not _PRIVATE.search(step)


@functools.lru_cache(5000)
def names_in(step: str) -> frozenset[str]:
    """Returns the variables that the step reads."""
    names = (node for node in ast.walk(parsed(step)) if isinstance(node, ast.Name))
    return frozenset(node.id for node in names if isinstance(node.ctx, ast.Load))


def operations_in(script: Script) -> dict[int, str]:
    """Returns, by position, the method calls and subscripts on the script's objects, without their results."""
    return {at: found[1] for at, step in enumerate(script) if (found := _OPERATION.fullmatch(last_line(step)))}
