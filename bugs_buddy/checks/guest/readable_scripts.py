"""Writes a recorded script as a person would: with nested calls, and names that say what they hold."""

from __future__ import annotations

import ast
import builtins
import inspect
import keyword
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Collection
from typing import Any

from ...sandbox.guest import codebase
from .scripts import Script, is_import, names_in

_TEMPORARY = re.compile(r"_\d+")
_LONGEST_NESTED = 90
_USUAL_NAMES: dict[type, str] = {
    list: "items",
    dict: "data",
    str: "text",
    set: "members",
    tuple: "values",
    bytes: "data",
}


def last_call(steps: Script, values: dict[str, Any]) -> str:
    """Names the last call into the library, such as `Ledger.charge`, or else the last attribute that is read."""
    nodes = [node for step in reversed(steps) for node in ast.walk(ast.parse(step))]
    for node in [each.func for each in nodes if isinstance(each, ast.Call)]:
        head = getattr(node, "value", node)
        owner = values.get(head.id) if isinstance(head, ast.Name) else None
        if isinstance(node, ast.Name) and codebase.file_of(getattr(owner, "__module__", None)):
            return str(getattr(owner, "__name__", type(owner).__name__))
        if isinstance(node, ast.Attribute) and inspect.ismodule(owner) and codebase.file_of(owner.__name__):
            return node.attr
        if isinstance(node, ast.Attribute) and codebase.defines(
            kind := owner if isinstance(owner, type) else type(owner)
        ):
            return f"{kind.__name__}.{node.attr}"
    return next((node.attr for node in nodes if isinstance(node, ast.Attribute)), "")


def pasted(steps: Script, values: dict[str, Any], failing: Collection[int]) -> tuple[list[str], str]:
    """Returns the lines that lead up to the last step, and that step without its assignment."""
    body: list[ast.stmt] = []
    for at, step in enumerate(steps):
        statements = [] if is_import(step) else ast.parse(step).body
        if at in failing:
            statements = ast.parse(f"with suppress(Exception):\n{textwrap.indent(step, ' ')}").body
        body += statements
    body = _nested(body)
    names = _natural_names(body, values)
    for statement in body:
        for node in ast.walk(statement):
            if isinstance(node, ast.Name):
                node.id = names.get(node.id, node.id)
    imports = [step for step in steps if is_import(step)]
    if failing:
        imports.append("from contextlib import suppress")
    imports = [_TEMPORARY.sub(lambda found: names.get(found[0], found[0]), each) for each in imports]
    *setup, last = map(ast.unparse, body)
    return [*_merged(imports), "", *setup], last


def _temporary(statement: ast.AST) -> tuple[str, ast.expr] | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value) if _TEMPORARY.fullmatch(name):
            return name, value
    return None


def _nested(body: list[ast.stmt]) -> list[ast.stmt]:
    """Inlines each value that only the next statement uses, and drops the names that nothing uses."""
    names = (node for each in body for node in ast.walk(each) if isinstance(node, ast.Name))
    uses = Counter(node.id for node in names if isinstance(node.ctx, ast.Load))

    class Rewrite(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return moving[1] if moving and node.id == moving[0] else node

        def visit_Assign(self, node: ast.Assign) -> ast.AST:
            self.generic_visit(node)
            return ast.Expr(node.value) if (found := _temporary(node)) and not uses[found[0]] else node

    done: list[ast.stmt] = []
    for statement in body:
        while done and (moving := _temporary(done[-1])) and uses[moving[0]] == 1:
            text = ast.unparse(statement)
            is_alias = (found := _temporary(statement)) and isinstance(found[1], ast.Name)
            fits = is_alias or len(text) + len(ast.unparse(moving[1])) <= _LONGEST_NESTED
            is_simple = isinstance(statement, ast.Assign | ast.Expr) and "lambda" not in text
            if not (fits and is_simple and moving[0] in names_in(text)):
                break
            statement = Rewrite().visit(statement)
            done.pop()
        moving = None
        done.append(Rewrite().visit(statement))
    return done


def _natural_names(body: list[ast.stmt], values: dict[str, Any]) -> dict[str, str]:
    used = [node.id for each in body for node in ast.walk(each) if isinstance(node, ast.Name)]
    taken, names = {*used, *values, *vars(builtins), *keyword.kwlist, "error"}, dict[str, str]()
    for name in dict.fromkeys(filter(_TEMPORARY.fullmatch, used)):
        value = values.get(name)
        kind = "func" if inspect.isroutine(value) else "result" if value is None else type(value).__name__
        word = _USUAL_NAMES.get(type(value)) or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind).lower().strip("_")
        choices = (
            word,
            f"other_{word}" if word in names.values() else f"my_{word}",
            *(f"{word}{n}" for n in range(2, 99)),
        )
        names[name] = next(each for each in choices if each not in taken)
        taken.add(names[name])
    return names


def _merged(imports: list[str]) -> list[str]:
    """Returns one import line for each module, with the standard library's first."""
    members: dict[str, list[str]] = {}
    for line in dict.fromkeys(imports):
        start, found, name = line.partition(" import ")
        members.setdefault(start + found, []).append(name)
    lines = [start + ", ".join(sorted(names)) for start, names in members.items()]
    return sorted(lines, key=lambda line: (line.split()[1].partition(".")[0] not in sys.stdlib_module_names, line))
