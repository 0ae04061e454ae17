"""Takes steps apart into calls, and puts scripts in the form that is easiest to vary: one call a step."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator
from random import Random

from ....checks.guest.literals import is_like, literals_in, replaced, value_of
from ....checks.guest.scripts import Script, is_import, is_public, last_line, names_in, parsed

VARIABLE = re.compile(r"\b_\d+\b")
_MADE = re.compile(r"(_\d+) = (?:[\w.]+\.)?(\w+)\(")
_RESULT = re.compile(r"(_\d+) = (.*)")
_OPERATION = re.compile(r"(?:_\d+ = )?(_\d+)(\.[^\W_].*|\[.*)")
_FIRST_NEW_VARIABLE = 5000
_ADDED = re.compile(r"_5\d{3} = ")
_BOUND = re.compile(r"(_\d+) = (_\d+\.\w+)")
_CALL = re.compile(r"_\d+\.\w+\(.*\)")
_DEFINED = re.compile(r"^(?:def |class )?(\w+)(?: = |\(|:)", re.MULTILINE)


def assigned(operation: str, steps: Script) -> str:
    """Makes an operation a step, with a variable for its result, since only those are compared."""
    statements = parsed(operation).body
    if len(statements) == 1 and isinstance(statements[0], ast.Expr):
        return f"_{_FIRST_NEW_VARIABLE + len(steps)} = {operation}"
    return operation


def is_added(step: str) -> bool:
    """Says whether the search put the step in."""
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
    """Returns one step, with only the imports and the steps that make what it uses."""
    needed, kept = set(names_in(script[at])), [script[at]]
    for step in reversed(script[:at]):
        if is_import(step) or not needed.isdisjoint(_DEFINED.findall(step)):
            needed |= names_in(step)
            kept.append(step)
    return kept[::-1]


def calls_in(tree: ast.AST) -> Iterator[tuple[str, ast.Call]]:
    """Yields each call that a step makes itself, with the last part of the name that it calls."""
    for statement in getattr(tree, "body", ()):
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            continue
        for node in (each for each in ast.walk(statement) if isinstance(each, ast.Call)):
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            owner = getattr(getattr(node.func, "value", None), "id", "")
            if owner[:1].isupper():  # A method that is called through its class has one more argument.
                name = f"{owner}.{name}"
            if name and not any(isinstance(each, ast.Starred) for each in node.args):
                yield name, node


@functools.lru_cache(5000)
def calls_of(step: str) -> list[tuple[str, ast.Call]]:
    """Lists a step's calls, as `calls_in` does. The nodes are shared, so don't change them."""
    return list(calls_in(parsed(step)))


def makers_in(script: Script) -> dict[str, str]:
    """Returns, for each variable that a call gave, the name of what was called."""
    return {found[1]: found[2] for step in script if (found := _MADE.match(last_line(step)))}


def operation_in(step: str) -> tuple[str, str] | None:
    """Returns the step's variable and what follows it, if the step uses one object and needs no other."""
    found = _OPERATION.fullmatch(step)
    return (found[1], found[2]) if found and not VARIABLE.search(found[2]) and is_public(step) else None


def method_in(use: str) -> str:
    """Returns the attribute that a use of an object begins with. A subscript is named by whether it writes."""
    if use.startswith("["):
        return "[]=" if "] = " in use else "[]"
    return re.split(r"\W", use)[1]


def with_literals_inlined(script: Script) -> Iterator[str]:
    """Puts lists and dicts in place of the variables that the recorder gave them, so that a step can be borrowed."""
    literals: dict[str, str] = {}
    for step in script:
        if literals:
            step = VARIABLE.sub(lambda name: literals.get(name[0], name[0]), step)
        found = _RESULT.fullmatch(step)
        if found and found[2].startswith(("[", "{")) and not VARIABLE.search(found[2]):
            literals[found[1]] = f"({found[2]})"
        yield step


def adapted(operation: str, steps: Script, rng: Random) -> str:
    """Returns a borrowed call, with its keys and dates often changed to those that the script uses."""
    ours = [text for step in steps for text in literals_in(step)]
    for old in literals_in(operation):
        value = value_of(old)
        if isinstance(value, str) and old not in ours and rng.random() < 0.6:
            alike = [each for each in ours if is_like(value_of(each), value)]
            operation = replaced(operation, old, rng.choice(alike or [old]), None)
    return operation
