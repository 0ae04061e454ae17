"""Writes a recorded script as a person would: with nested calls, and names that say what they hold."""

from __future__ import annotations

import ast
import builtins
import inspect
import keyword
import os
import re
import subprocess
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...sandbox.guest import codebase
from .scripts import ENTERED, EXITED, Script, awaits, is_import, names_in
from .snapshot import applications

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
_SHORTER_NAMES = {
    **dict.fromkeys(("TestClient", "FlaskClient", "AsyncClient"), "client"),
    "CliRunner": "runner",
    "CompletedProcess": "done",
    "PosixPath": "path",
    "WrapperTestResponse": "response",
    "StringIO": "output",
    "TextIOWrapper": "file",
    "BufferedReader": "file",
    "BufferedWriter": "file",
}
_WITH = (ast.With, ast.AsyncWith)
_GAP = "__last__"
_METHODS = ("get", "post", "put", "patch", "delete", "head", "options")


def last_call(steps: Script, values: dict[str, Any]) -> str:
    """Names the last call into the library, such as `Ledger.charge`, or else the last attribute that is read."""
    nodes = [node for step in reversed(steps) for node in ast.walk(ast.parse(step))]
    for call in [each for each in nodes if isinstance(each, ast.Call)]:
        node, head = call.func, getattr(call.func, "value", call.func)
        owner = values.get(head.id) if isinstance(head, ast.Name) else None
        if asked := _request_or_command(call, owner, values):
            return asked
        if getattr(node, "attr", "").endswith(("enter__", "exit__")) and codebase.file_of(type(owner).__module__):
            return type(owner).__name__
        if isinstance(node, ast.Name) and codebase.file_of(getattr(owner, "__module__", None)):
            return str(getattr(owner, "__name__", type(owner).__name__))
        if isinstance(node, ast.Attribute) and inspect.ismodule(owner) and codebase.file_of(owner.__name__):
            return node.attr
        if isinstance(node, ast.Attribute) and codebase.defines(
            kind := owner if isinstance(owner, type) else type(owner)
        ):
            return f"{kind.__name__}.{node.attr}"
    return next((node.attr for node in nodes if isinstance(node, ast.Attribute)), "")


def _request_or_command(call: ast.Call, owner: Any, values: dict[str, Any]) -> str | None:
    """Names a request, such as `GET /orders`, or the command that is run."""
    method, first = getattr(call.func, "attr", ""), call.args[0] if call.args else None
    if owner is subprocess and isinstance(first, ast.List):
        words = (node.value for node in ast.walk(first) if isinstance(node, ast.Constant) and node.value != "-m")
        return str(next(words, ""))
    if not applications.is_one_of(owner, applications.CLIENTS):
        return None
    if method in _METHODS and isinstance(first, ast.Constant):
        return f"{method.upper()} {str(first.value).partition('?')[0]}"
    if method == "invoke" and isinstance(first, ast.Name):
        given = values.get(getattr(call.args[-1], "id", ""))
        group, word = values.get(first.id), str(given[0]) if type(given) is list and given else ""
        is_subcommand = word in getattr(group, "commands", ()) or len(getattr(group, "registered_commands", ())) > 1
        return word if is_subcommand and re.fullmatch(r"[a-z][a-z-]*", word) else first.id
    return None


@dataclass(frozen=True)
class Pasted:
    """A script as a user would write it, with a gap where its last statement goes."""

    text: str
    last: str
    """That statement, without its assignment."""

    def ending_in(self, statements: str) -> str:
        return re.sub(rf"(?m)^( *){_GAP}$", lambda gap: textwrap.indent(statements, gap[1]), self.text).strip()


def pasted(steps: Script, values: dict[str, Any], failing: Mapping[int, str]) -> Pasted:
    """`failing` has the class of exception that each of those steps raises."""
    flat: list[ast.stmt] = []
    for at, step in enumerate(steps):
        if at in failing:
            kind = "SystemExit" if failing[at].startswith("SystemExit") else "Exception"
            step = f"with suppress({kind}):\n{textwrap.indent(step, ' ')}"
        flat += [] if is_import(step) else ast.parse(step).body
    module = ast.Module(_in_blocks(flat, values), [])
    uses = Counter(node.id for node in _variables(module) if isinstance(node.ctx, ast.Load))
    module.body = _nested(module.body, uses)
    names = _natural_names(module, values)
    for node in _variables(module):
        node.id = names.get(node.id, node.id)
    module = ast.fix_missing_locations(_Unstarred().visit(module))
    is_async = awaits(module)

    block = module.body
    while isinstance(block[-1], _WITH) and not _is_about_a_block(steps[-1], block[-1]):
        block = block[-1].body
    last, block[-1] = ast.unparse(block[-1]), ast.Expr(ast.Name(_GAP))
    imports = [_TEMPORARY.sub(lambda found: names.get(found[0], found[0]), each) for each in steps if is_import(each)]
    imports += ["from contextlib import suppress"] * bool(failing) + ["import asyncio"] * is_async
    body = ast.unparse(module)
    if is_async:
        main = "example" if "main" in values else "main"
        body = f"async def {main}():\n{textwrap.indent(body, '    ')}\n\nasyncio.run({main}())"
    return Pasted("\n".join([*_merged(imports), "", body]), last)


def _variables(tree: ast.AST) -> Iterator[ast.Name]:
    return (node for node in ast.walk(tree) if isinstance(node, ast.Name))


def _is_about_a_block(step: str, block: ast.With | ast.AsyncWith) -> bool:
    """Says whether the script ends on entering or leaving this block, and not on a statement inside it."""
    found = EXITED.match(step)
    return vars(block).get("manager") == found[1] if found else isinstance(block.body[0], ast.Pass)


def _in_blocks(flat: list[ast.stmt], values: dict[str, Any]) -> list[ast.stmt]:
    """Turns the calls of `__enter__` and `__exit__` back into `with` blocks."""
    top: list[ast.stmt] = []
    opened: dict[str, ast.With | ast.AsyncWith] = {}
    blocks = []
    for statement in flat:
        body, text = next(reversed(opened.values())).body if opened else top, ast.unparse(statement)
        if entered := ENTERED.fullmatch(text):
            result, is_async, manager = entered.groups()
            item = ast.withitem(ast.Name(manager, ast.Load()), ast.Name(result, ast.Store()))
            made = _temporary(body[-1]) if body else None
            if made and made[0] == manager and values.get(result) is values.get(manager):
                item = ast.withitem(made[1], ast.Name(manager, ast.Store()))
                body.pop()
            block = opened[manager] = (ast.AsyncWith if is_async else ast.With)([item], [], lineno=1)
            vars(block)["manager"] = manager
            body.append(block)
            blocks.append(block)
        elif (exited := EXITED.match(text)) and exited[1] in opened:
            while opened.popitem()[0] != exited[1]:
                pass
        else:
            body.append(statement)
    for block in blocks:
        block.body = block.body or [ast.Pass()]
    return top


class _Unstarred(ast.NodeTransformer):
    """Writes `[a, *[b, c]]` as `[a, b, c]`."""

    def visit_Starred(self, node: ast.Starred) -> Any:
        return node.value.elts if isinstance(node.value, ast.List) else node


def _temporary(statement: ast.AST) -> tuple[str, ast.expr] | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value) if _TEMPORARY.fullmatch(name):
            return name, value
    return None


def _nested(body: list[ast.stmt], uses: Counter[str]) -> list[ast.stmt]:
    """Inlines each value that only the next statement uses, and drops the names that nothing uses."""

    class Rewrite(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return moving[1] if moving and node.id == moving[0] else node

        def visit_Assign(self, node: ast.Assign) -> ast.AST:
            self.generic_visit(node)
            return ast.Expr(node.value) if (found := _temporary(node)) and not uses[found[0]] else node

    done: list[ast.stmt] = []
    for statement in body:
        if isinstance(statement, _WITH):
            statement.body = _nested(statement.body, uses)
            for item in statement.items:
                if isinstance(item.optional_vars, ast.Name) and not uses[item.optional_vars.id]:
                    item.optional_vars = None
        while done and (moving := _temporary(done[-1])) and uses[moving[0]] == 1:
            text = _open_to_inlining(statement)
            is_alias = (found := _temporary(statement)) and isinstance(found[1], ast.Name)
            fits = is_alias or len(text) + len(ast.unparse(moving[1])) <= _LONGEST_NESTED
            if not fits or "lambda" in text or moving[0] not in names_in(text) or f"{{{moving[0]}}}" in text:
                break
            statement = Rewrite().visit(statement)
            done.pop()
        moving = None
        done.append(Rewrite().visit(statement))
    return done


def _open_to_inlining(statement: ast.stmt) -> str:
    """Returns the part of a statement that a value may be moved into."""
    if isinstance(statement, _WITH):
        header = ast.unparse(statement.items[0].context_expr)
        return _open_to_inlining(statement.body[0]) if header.startswith(("suppress(", "redirect_stdout(")) else header
    return ast.unparse(statement) if isinstance(statement, ast.Assign | ast.Expr) else ""


def _natural_names(module: ast.Module, values: dict[str, Any]) -> dict[str, str]:
    used = [node.id for each in module.body for node in _variables(each)]
    taken, names = {*used, *values, *vars(builtins), *keyword.kwlist, "error"}, dict[str, str]()
    for name in dict.fromkeys(filter(_TEMPORARY.fullmatch, used)):
        value = values.get(name)
        kind = "func" if inspect.isroutine(value) else "result" if value is None else type(value).__name__
        if type(value) is str and value.startswith(codebase.scratch):
            kind = "folder" if os.path.dirname(value) == codebase.scratch else "path"
            value = None
        word = (
            _USUAL_NAMES.get(type(value))
            or _SHORTER_NAMES.get(kind)
            or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind).lower().strip("_")
        )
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
