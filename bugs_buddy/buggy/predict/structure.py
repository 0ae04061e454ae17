"""Measures the size and complexity of files and functions, and their place in the call graph."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import CallGraph, Symbol
from bugs_buddy.languages.parsing import first_line, parse
from bugs_buddy.languages.typescript.syntax import tree_of

_BRANCHES = syntax.BRANCHES | syntax.CHOICES | syntax.LOOPS | syntax.HANDLERS
_BRANCHES |= {"boolean_operator", "binary_expression", "case_clause", "switch_case", "if_clause"}
_PROSE = re.compile(r"""(?ms)^[ \t]*(r?(\"{3}|'{3}).*?\2|/\*.*?\*/|(# |//)[^\n]*)""")


@dataclass
class Function:
    name: str
    first: int
    last: int
    complexity: int = 1
    """McCabe's: one more than its branches, without those of the functions in it."""
    callers: int = 0
    code: list[str] = field(default_factory=list)
    """Its own lines, stripped, without blank ones, comments and docstrings."""


@dataclass
class Structure:
    lines: int
    """The number of lines that are not blank."""
    comments: int
    """The number of comment lines. Code that had to be explained is fixed more often."""
    branches: int = 0
    outside: int = 0
    """The number of lines of code that are in no function."""
    functions: list[Function] = field(default_factory=list)
    """In source order, so each comes before those inside it."""
    used_by: int = 0
    uses: int = 0
    """How many other files call into it, and how many it calls into."""

    def function_at(self, line: int) -> Function | None:
        return next((each for each in reversed(self.functions) if each.first <= line <= each.last), None)


def structures_of(workspace: Workspace, paths: Sequence[str]) -> dict[str, Structure]:
    """Measures each file, and blocks."""
    graph = CallGraph(workspace)
    structures = {path: _counted([line.strip() for line in workspace.lines(path)]) for path in paths}
    callers, links = defaultdict[Symbol, set[Symbol]](set), set[tuple[str, str]]()
    for path, structure in structures.items():
        with suppress(RecursionError):  # A file nested that deeply is ranked by its size and its history.
            _measure(workspace, graph, path, structure)
            for edge in (each for each in graph.edges_from(path) if each.certain and each.caller != each.callee):
                callers[edge.callee].add(edge.caller)
                links.add((path, edge.callee.path))
    uses = Counter(source for source, target in links if source != target)
    used_by = Counter(target for source, target in links if source != target)
    for path, structure in structures.items():
        structure.uses, structure.used_by = uses[path], used_by[path]
        for function in structure.functions:
            function.callers = len(callers.get(Symbol(path, function.name), ()))
    return structures


def _counted(lines: list[str]) -> Structure:
    return Structure(sum(map(bool, lines)), sum(line.startswith(("#", "//")) for line in lines))


def _measure(workspace: Workspace, graph: CallGraph, path: str, structure: Structure) -> None:
    definitions = sorted(graph.symbols(path).definitions.values(), key=lambda each: (each.first, -each.last))
    structure.functions = [Function(e.name, e.first, e.last) for e in definitions if e.kind == "function"]
    owners = {line: each for each in structure.functions for line in range(each.first, each.last + 1)}
    without_prose = _PROSE.sub(lambda match: "\n" * match[0].count("\n"), workspace.text(path))
    for line, text in enumerate(map(str.strip, without_prose.split("\n")), 1):
        if text and line in owners:
            owners[line].code.append(text)
        elif text:
            structure.outside += 1
    for line in _branch_lines(workspace, path):
        structure.branches += 1
        if line in owners:
            owners[line].complexity += 1


def _branch_lines(workspace: Workspace, path: str) -> list[int]:
    root = tree_of(path, workspace.files[path]) if is_script(path) else parse(workspace.text(path))
    return [
        first_line(node)
        for node in syntax.nodes_in(path, root, _BRANCHES)
        if node.type != "binary_expression" or syntax.operator(node) in ("&&", "||", "??")
    ]
