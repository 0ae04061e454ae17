"""Tree-sitter trees, which exist even for a file with syntax errors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import tree_sitter_python
from tree_sitter import Language, Node, Parser


@dataclass(frozen=True)
class SyntaxFault:
    line: int
    column: int
    message: str


@cache
def _python() -> Language:
    return Language(tree_sitter_python.language())


def parse(text: str) -> Node:
    return Parser(_python()).parse(text.encode()).root_node


def text_of(node: Node | None) -> str:
    return node.text.decode() if node is not None and node.text else ""


def first_line(node: Node) -> int:
    return node.start_point[0] + 1


def last_line(node: Node) -> int:
    return node.end_point[0] + 1


def syntax_faults(root: Node) -> Iterator[SyntaxFault]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            message = f"missing {node.type!r}" if node.is_missing else "invalid syntax"
            yield SyntaxFault(first_line(node), node.start_point[1] + 1, message)
        elif node.has_error:
            pending += reversed(node.children)
