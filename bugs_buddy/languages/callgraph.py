"""Which function calls which, across files. Calls don't cross from one language to the other."""

from __future__ import annotations

import threading
from functools import cached_property

from cachetools import LRUCache, cached

from bugs_buddy.core.errors import BadInputError, did_you_mean, first_few, quoted
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.calls import PythonCalls
from bugs_buddy.languages.symbols import Definition, Edge, Symbol, Symbols
from bugs_buddy.languages.typescript.calls import ScriptCalls

__all__ = ["CallGraph", "Edge", "Symbol", "call_graph"]
_MOST_LISTED = 12


class CallGraph:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._python = workspace, PythonCalls(workspace)
        self._edges: dict[str, list[Edge]] = {}

    def symbols(self, path: str) -> Symbols:
        """A file is parsed only when it is needed."""
        return self._language(path).symbols(path)

    def definition(self, symbol: Symbol) -> Definition:
        return self.symbols(symbol.path).definitions[symbol.name]

    def find(self, name: str, filename: str | None = None, *, paths: list[str] | None = None) -> list[Symbol]:
        """The definitions that a person could mean by `name`. The library's come before its tests'.

        Without a file it looks in `paths`: by default the Python files, or the scripts if there are none.
        """
        name = name.strip().removesuffix("()").replace("::", ".")
        if filename:
            paths = [self._workspace.find_file(filename)]
        elif paths is None:
            paths = self._python.paths or self._scripts.paths
        known = [Symbol(path, each) for path in filter(is_code, paths) for each in self.symbols(path).definitions]
        layout = self._workspace.layout
        modules = {path: layout.module_name(path) for path in filter(is_code, paths)}
        found = [each for each in known if f".{modules[each.path]}.{each.name}".endswith("." + name)]
        if not found:
            short = [each.name.rpartition(".")[2] for each in known]
            listed = ", ".join(each.name for each in known[:_MOST_LISTED]) + ", ..." * (len(known) > _MOST_LISTED)
            otherwise = f"It defines: {listed or 'nothing'}." if filename else "Search the code for its name."
            hint = did_you_mean(name, [*short, *(each.name for each in known)], otherwise)
            raise BadInputError(f"No function {quoted(name)} in {paths[0] if filename else 'the codebase'}. {hint}")
        found = [each for each in found if not layout.is_test(each.path)] or found
        return [each for each in found if each.name == name] or found

    def find_one(self, name: str, filename: str | None = None, *, paths: list[str] | None = None) -> Symbol:
        first, *others = self.find(name, filename, paths=paths)
        if others:
            choices = first_few([f"{each.name} in {each.path}" for each in [first, *others]])
            raise BadInputError(f"{quoted(name)} could be any of: {choices}. Give its class, or `filename`.")
        return first

    def target(self, symbol: Symbol) -> Symbol:
        """What a call to it runs: for a class, its own or an inherited constructor, if it has one."""
        return self._language(symbol.path).target(symbol)

    def callers(self, symbol: Symbol) -> list[Edge]:
        language = self._language(symbol.path)
        constructor = Symbol(symbol.path, f"{symbol.name}.{language.constructor}")
        edges = (edge for path in language.naming(symbol) for edge in self.edges_from(path))
        return [edge for edge in edges if edge.callee in (symbol, constructor)]

    def callees(self, symbol: Symbol) -> list[Edge]:
        """Including what the definitions inside it call."""
        return [edge for edge in self.edges_from(symbol.path) if f"{edge.caller.name}.".startswith(f"{symbol.name}.")]

    def edges_from(self, path: str) -> list[Edge]:
        if path not in self._edges:
            language = self._language(path)
            self._edges[path] = [edge for site in self.symbols(path).calls for edge in language.edges_at(path, site)]
        return self._edges[path]

    def _language(self, path: str) -> PythonCalls | ScriptCalls:
        return self._scripts if is_script(path) else self._python

    @cached_property
    def _scripts(self) -> ScriptCalls:
        return ScriptCalls(self._workspace)


@cached(LRUCache(64), key=lambda workspace: (workspace.digest, workspace.layout), condition=threading.Condition())
def call_graph(workspace: Workspace) -> CallGraph:
    return CallGraph(workspace)
