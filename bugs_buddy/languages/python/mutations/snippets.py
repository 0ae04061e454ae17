"""Collects short pieces of a file's own code, which a repair may reuse elsewhere in that file."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from bugs_buddy.languages.python.mutations.module import Module
from bugs_buddy.languages.python.mutations.syntax import is_docstring, read_in

_LONGEST = 70  # In bytes.


class Snippet(NamedTuple):
    text: str
    line: int
    variables: set[str]
    """The names that it reads, other than the built-in ones and the file's top-level ones."""


class Snippets(NamedTuple):
    values: list[Snippet]
    conditions: list[Snippet]
    statements: list[Snippet]


@lru_cache(maxsize=4)
def snippets_of(module: Module) -> Snippets:
    known = {*module.top_level_names, *vars(builtins)}

    def snippets(nodes: Iterable[ast.expr | ast.stmt]) -> list[Snippet]:
        return [
            Snippet(module.text_of(each), each.lineno, read_in(each) - known)
            for each in nodes
            if each.lineno == each.end_lineno and (each.end_col_offset or 0) - each.col_offset <= _LONGEST
        ]

    values = (
        node
        for node, parent in module.parents.items()
        if isinstance(node, ast.Attribute | ast.Call | ast.Subscript) and node is not getattr(parent, "func", None)
        if isinstance(node, ast.Call) or isinstance(node.ctx, ast.Load)
    )
    conditions = (each for each in module.parents if isinstance(each, ast.Compare))
    simple = ast.Assign | ast.AugAssign | ast.Expr | ast.Delete
    statements = (each for each, function in module.statements if function and isinstance(each, simple))
    return Snippets(
        snippets(values), snippets(conditions), snippets(each for each in statements if not is_docstring(each))
    )
