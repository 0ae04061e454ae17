"""Makes a copy of a codebase whose functions note their own calls. Unlike a tracer, that works in child processes."""

from __future__ import annotations

import ast
import posixpath
from collections.abc import Sequence
from pathlib import Path

from bugs_buddy.checks.guest.scripts import Span
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.factory.guest import entries
from bugs_buddy.languages.python.statements import FUNCTIONS, after_preamble, first_line, parse_python

_MODULE = "_noted_entries"


def noting_entries(healthy: Workspace, spans: Sequence[Span], *, with_inputs: bool) -> Workspace:
    """Has each function note its number in `spans` when it is called, and perhaps a checksum of its inputs."""
    numbers = {(path, first): number for number, (path, first, _) in enumerate(spans)}
    home = posixpath.normpath(f"{healthy.layout.import_roots[0]}/{_MODULE}.py")
    files = {home: File(Path(entries.__file__).read_bytes())}
    for path in dict.fromkeys(path for path, _, _ in spans):
        tree = parse_python(healthy.text(path)) or ast.Module([], [])
        for node in ast.walk(tree):
            if isinstance(node, FUNCTIONS) and (number := numbers.get((path, first_line(node)))) is not None:
                used = tuple(sorted({each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute)}))
                arguments = f"{number}, __import__('builtins').locals(), {used}" if with_inputs else number
                call = ast.Expr(ast.Name(f"__import__({_MODULE!r}).note({arguments})"))
                node.body.insert(after_preamble(node.body), call)
        files[path] = File(ast.unparse(tree).encode())
    return healthy.with_files(files)
