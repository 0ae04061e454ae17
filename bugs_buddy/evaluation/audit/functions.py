"""Finds the faulty function in one version of a codebase, and replaces its body."""

from __future__ import annotations

import ast
import copy
import textwrap
from dataclasses import dataclass
from typing import Self

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.languages.python.mutations.syntax import Function, outermost_functions
from bugs_buddy.languages.python.statements import after_preamble, compiling, first_line


def parsed(code: str) -> list[ast.stmt]:
    with compiling():
        return ast.parse(code).body


@dataclass(frozen=True)
class LocatedFunction:
    workspace: Workspace
    symbol: Symbol
    node: Function
    top_line: int
    """The first line of the top-level statement that contains the function."""

    @classmethod
    def find(cls, workspace: Workspace, symbol: Symbol, lines: set[int], rank: int | None = None) -> Self | None:
        """If several share the name, as a property's parts do, picks by `rank`, or else by one of the `lines`."""
        found = _definitions_of(workspace, symbol)
        holding = [each for each in found if any(each[0].lineno <= line <= (each[0].end_lineno or 0) for line in lines)]
        chosen = found[rank : rank + 1] if rank is not None else holding or found[-1:]
        return cls(workspace, symbol, *chosen[0]) if chosen else None

    def counterpart_in(self, workspace: Workspace) -> LocatedFunction | None:
        lines = [node.lineno for node, _ in _definitions_of(self.workspace, self.symbol)]
        return self.find(workspace, self.symbol, set(), lines.index(self.node.lineno))

    @property
    def lines(self) -> range:
        return range(self.node.lineno, (self.node.end_lineno or 0) + 1)

    @property
    def parameters(self) -> list[str]:
        given = self.node.args
        every = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
        return [each.arg for each in every if each]

    @property
    def body(self) -> list[ast.stmt]:
        """A copy of its statements, without the docstring."""
        return copy.deepcopy(self.node.body[after_preamble(self.node.body) :])

    def with_body(self, body: list[ast.stmt], before: str = "") -> Workspace:
        """Returns the workspace with a new body in the function. `before` is put above it, at the top level."""
        lines, first = self.workspace.lines(self.symbol.path), self.node.body[after_preamble(self.node.body)]
        code = ast.unparse(ast.fix_missing_locations(ast.Module(body, [])))
        start = lines[first.lineno - 1].encode()[: first.col_offset].decode()
        header = [] if start.isspace() else [start.rstrip()]  # The body was on the header's line.
        indent = start if start.isspace() else " " * (self.node.col_offset + 4)
        lines[first_line(first) - 1 : self.node.end_lineno] = [*header, textwrap.indent(code, indent)]
        if before:
            lines[self.top_line - 1 : self.top_line - 1] = [before, "", ""]
        return self.workspace.with_text(self.symbol.path, "\n".join(lines) + "\n")


def _definitions_of(workspace: Workspace, symbol: Symbol) -> list[tuple[Function, int]]:
    return [
        (node, first_line(top))
        for top in parsed(workspace.text(symbol.path))
        for name, node in outermost_functions(ast.Module([top], []))
        if name == symbol.name and after_preamble(node.body) < len(node.body)
    ]
