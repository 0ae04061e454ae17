"""The Parse stage's public results: a file's tree and errors, and the graph of what calls what."""

from __future__ import annotations

from typing import Literal

from tree_sitter import Language, Node

from bugs_buddy.proof.report import Result
from bugs_buddy.source.parsing import parse, position, syntax_faults
from bugs_buddy.source.statements import syntax_error

_DEEPEST = 90  # JSON readers give up on much more.


class CstNode(Result):
    type: str
    line: int
    column: int
    end_line: int
    end_column: int
    children: list[CstNode]


class ParseError(Result):
    line: int
    column: int
    message: str


class ParseResult(Result):
    cst: CstNode
    errors: list[ParseError]


class GraphNode(Result):
    id: str
    """`path::name`."""
    name: str
    kind: Literal["module", "class", "function"]
    file: str
    line: int
    end_line: int


class GraphEdge(Result):
    caller: str
    callee: str
    line: int
    certain: bool
    """False where only the method's name matched."""


class Callees(Result):
    callees: list[GraphNode]
    edges: list[GraphEdge]


class FileGraph(Result):
    nodes: list[GraphNode]
    edges: list[GraphEdge]


def parse_source(source: str, grammar: Language | None = None) -> ParseResult:
    root = parse(source, grammar)
    errors = [ParseError(**vars(fault)) for fault in syntax_faults(root, source)]
    # tree-sitter forgives some faults, such as bad indentation, and says little of the rest.
    if root.type == "module" and (error := syntax_error(source)):
        line = error.lineno or 1
        errors = [each for each in errors if each.line != line]
        errors.insert(0, ParseError(line=line, column=max(error.offset or 1, 1), message=error.msg))
    return ParseResult(cst=_cst(root, source.split("\n"), _DEEPEST), errors=errors)


def _cst(node: Node, lines: list[str], depth: int) -> CstNode:
    (line, column), (end_line, end_column) = position(node.start_point, lines), position(node.end_point, lines)
    children = [_cst(child, lines, depth - 1) for child in node.named_children] if depth else []
    return CstNode(
        type=node.type, line=line, column=column, end_line=end_line, end_column=end_column, children=children
    )
