"""Rewords the reference, to find the held-back tests that depend on its messages or private names."""

from __future__ import annotations

import ast
import re

from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.env.grading.function_diff import changed_code, changed_sources
from bugs_buddy.languages.python.statements import parse_python

_LOGGING = frozenset({"warn", "debug", "info", "warning", "error", "exception", "critical"})


def reworded(reference: Workspace, fixed: Workspace, optional_names: frozenset[str]) -> Workspace:
    """Returns the reference with other messages wherever the fix has its own, and with `optional_names` renamed.

    It behaves as the reference does, so a test that fails on it demands wording that a correct fix need not have.
    """
    files = {}
    statements = changed_code(reference, fixed).statements
    for path in changed_sources(reference, fixed):
        lines = {each.first for where, each in statements if where == path}
        if lines and (tree := parse_python(reference.text(path))):
            for node in ast.walk(tree):
                if isinstance(node, ast.stmt) and node.lineno in lines:
                    _reword(node)
            files[path] = File(ast.unparse(tree).encode())
    changed = reference.with_files(files)
    if not optional_names:
        return changed
    name = re.compile(rf"\b({'|'.join(map(re.escape, sorted(optional_names)))})\b".encode())
    sources = filter(changed.layout.is_source, changed.files)
    return changed.with_files({path: File(name.sub(rb"\1_renamed", changed.files[path].data)) for path in sources})


def _reword(statement: ast.stmt) -> None:
    match statement:
        case ast.Raise(exc=ast.Call() as call):
            pass
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr=verb) | ast.Name(id=verb)) as call) if verb in _LOGGING:
            pass
        case ast.Assign(targets=[ast.Name("msg" | "message")]):
            statement.value = ast.Constant("?")
            return
        case _:
            return
    call.args = [ast.Constant("?") if _is_prose(each) else each for each in call.args]


def _is_prose(node: ast.expr) -> bool:
    """Whether it is built from a string of several words. A code such as "#NAME?" is not."""
    texts = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str))
    return any(" " in text for text in texts)
