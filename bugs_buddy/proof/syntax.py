"""Defines the Parse stage's public results: a file's tree and errors, and the graph of what calls what."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal

from pydantic import Field
from tree_sitter import Language, Node

from bugs_buddy.languages.parsing import SyntaxFault, parse, position, syntax_faults
from bugs_buddy.languages.python.statements import syntax_error
from bugs_buddy.proof.report import Result

TREE_SITTER = "tree-sitter"
_PIECE = 200_000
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


class _Resolved(Result):
    resolved_by: str = TREE_SITTER
    """The language server's command, or `tree-sitter`."""
    notes: list[str] = Field(default_factory=list)
    """Why no server answered, and how to install one."""


class Callees(_Resolved):
    callees: list[GraphNode]
    edges: list[GraphEdge]


class FileGraph(_Resolved):
    nodes: list[GraphNode]
    edges: list[GraphEdge]


def parse_source(source: str, grammar: Language | None = None, depth: int = _DEEPEST) -> ParseResult:
    root = parse(source, grammar)
    errors = errors_in(source, syntax_faults(root, source), is_python=root.type == "module")
    return ParseResult(cst=_cst(root, source.split("\n"), depth), errors=errors)


def errors_in(source: str, faults: Iterable[SyntaxFault], *, is_python: bool) -> list[ParseError]:
    errors = [ParseError(**vars(fault)) for fault in faults]
    # tree-sitter forgives some faults, such as bad indentation, and says little of the rest.
    if is_python and (error := _first_error(source)):
        line = error.lineno or 1
        errors = [each for each in errors if each.line != line]
        errors.insert(0, ParseError(line=line, column=max(error.offset or 1, 1), message=error.msg))
    return errors


def _first_error(source: str) -> SyntaxError | None:
    """Compiles a file in pieces, to save memory. An error that goes away with the next piece came from the cut."""
    pending, lines_before, error = "", 0, None
    for piece in re.findall(rf".{{1,{_PIECE}}}.*?(?:\n\n(?=def |class )|\Z)", source, re.S):
        pending += piece
        earlier, error = error, syntax_error("\n" * lines_before + pending)
        if error is None:
            pending, lines_before = "", lines_before + pending.count("\n")
        elif earlier and earlier.args == error.args:
            break
    return error


def _cst(node: Node, lines: list[str], depth: int) -> CstNode:
    (line, column), (end_line, end_column) = position(node.start_point, lines), position(node.end_point, lines)
    children = [_cst(child, lines, depth - 1) for child in node.named_children] if depth else []
    return CstNode(
        type=node.type, line=line, column=column, end_line=end_line, end_column=end_column, children=children
    )
