"""Lists what a module refers to: the modules that it imports, and its strings, which may name files."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.statements import parse_python


def modules_imported_by(workspace: Workspace, path: str) -> set[str]:
    """Returns dotted names, parent packages included. `from a import b` gives `a.b`, which may be a module."""
    package = workspace.layout.module_name(path).split(".")
    if not path.endswith("__init__.py"):
        package.pop()
    names = []
    for node in _nodes(workspace, path):
        if isinstance(node, ast.Import):
            names += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package[: max(len(package) - node.level + 1, 0)] if node.level else []
            source = [*start, *(node.module.split(".") if node.module else ())]
            names += [[*source, alias.name] for alias in node.names]
    return {".".join(parts[:end]) for parts in names for end in range(1, len(parts) + 1)}


def strings_in(workspace: Workspace, path: str) -> set[str]:
    """Returns a module's string literals, apart from docstrings."""
    nodes = list(_nodes(workspace, path))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    return {value for value in constants if isinstance(value, str)}


def _nodes(workspace: Workspace, path: str) -> Iterator[ast.AST]:
    file = workspace.files.get(path)
    tree = parse_python(file.text) if file and file.text else None
    return ast.walk(tree) if tree else iter(())
