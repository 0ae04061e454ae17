"""Corrects the call graph's edges with a language server's answers."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import CallGraph
from bugs_buddy.languages.lsp.session import OUTSIDE, Answer, Location, result_or_raise
from bugs_buddy.languages.symbols import CallSite, Edge, Symbol
from bugs_buddy.languages.typescript.calls import member_names

_PYTHON_NAMES = re.compile(r"(?:def|class|as)\s+(\w+)")
_SCRIPT_NAMES = re.compile(r"(?:class|as|import) +([\w$]+)")
_PYTHON_BINDINGS = re.compile(r"(?:[(,*\n]|for |as )[ \t]*+(\w++)(?= *[,):=]| in )")


def names_defined(workspace: Workspace, paths: Iterable[str]) -> set[str]:
    """Returns every name that a definition in these files may have, and more. It parses nothing."""
    names = set[str]()
    for path in paths:
        file = workspace.files[path]
        names.update((_SCRIPT_NAMES if is_script(path) else _PYTHON_NAMES).findall(file.text or ""))
        names.update(member_names(file) if is_script(path) else ())
    return names


class FileCalls:
    """The calls in one file. Requests are slow, so the server is asked only about the calls where it could help."""

    def __init__(self, graph: CallGraph, path: str, text: str, names: set[str]) -> None:
        self._graph, self._path, self._sites = graph, path, graph.symbols(path).calls
        # These may hide a definition, which tree-sitter notices only in a script.
        self._rebound = set() if is_script(path) else {*_PYTHON_BINDINGS.findall(text), *graph.symbols(path).imports}
        self._guessed = defaultdict[int, list[Edge]](list)
        for edge in graph.edges_from(path):
            self._guessed[id(edge.site)].append(edge)
        self._asked = {id(site): Location(path, site.at) for site in self._sites if self._is_ambiguous(site, names)}
        self.ambiguous = list(dict.fromkeys(self._asked.values()))

    def edges(self, answers: Mapping[Location, Answer]) -> list[Edge]:
        """Returns the edges, given the answers for `ambiguous`. Where they name no definition, tree-sitter's stand."""
        edges = list[Edge]()
        for site in self._sites:
            locations = result_or_raise(answers[self._asked[id(site)]]) if id(site) in self._asked else []
            if locations and (callees := self._callees(site, locations)):
                edges += [Edge(Symbol(self._path, site.scope), callee, site, certain=True) for callee in callees]
            elif not (locations and self._is_shadowed(site, locations)):
                # A certain edge stays even so: the server may have found an installed copy of this project.
                edges += [edge for edge in self._guessed[id(site)] if edge.certain or locations != [OUTSIDE]]
        return edges

    def _is_ambiguous(self, site: CallSite, names: set[str]) -> bool:
        receiver, _, name = site.callee.rpartition(".")
        edges = self._guessed[id(site)]
        if receiver in ("", "self", "this") and edges and edges[0].certain and edges[0].callee.path == self._path:
            return not receiver and name in self._rebound and self._matched_by_name(site)
        return (name in names or bool(edges)) and (bool(receiver) or not site.is_passed)

    def _matched_by_name(self, site: CallSite) -> bool:
        """Whether tree-sitter resolved the call to a definition of that name, and not to `cls` or an instance."""
        return any(site.callee in edge.callee.name.split(".") for edge in self._guessed[id(site)])

    def _is_shadowed(self, site: CallSite, locations: list[Location]) -> bool:
        """Whether the name is a parameter or a variable of the caller, and not the definition of that name."""
        caller = self._graph.symbols(self._path).definitions.get(site.scope)
        if caller is None or site.callee not in self._rebound or not self._matched_by_name(site):
            return False
        return all(path == self._path and caller.first <= row + 1 <= caller.last for path, (row, _) in locations)

    def _callees(self, site: CallSite, locations: list[Location]) -> list[Symbol]:
        found = []
        for path, place in locations:
            if is_code(path) and is_script(path) == is_script(self._path):
                symbols = self._graph.symbols(path)
                definition = symbols.definitions.get(symbols.named_at.get(place, ""))
                if definition and not (site.is_passed and definition.kind == "class"):
                    found.append(self._graph.target(Symbol(path, definition.name)))
        return list(dict.fromkeys(found))
