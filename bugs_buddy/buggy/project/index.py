"""Keeps the call graph in the database up to date. A file is indexed again only if a change can have affected it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version

from bugs_buddy.buggy.project.call_resolver import CallResolver, ResolvedCalls
from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.buggy.project.store import FileIndex
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace, split_lines
from bugs_buddy.languages.callgraph import CallGraph, Symbol
from bugs_buddy.languages.importers import with_importers
from bugs_buddy.proof.syntax import TREE_SITTER, FileGraph, GraphEdge, GraphNode, errors_in

MODULE = "<module>"
_CONFIGURATION = re.compile(r"(config[^/]*|package|deno)\.jsonc?$|\.(toml|pyi|lock)$|-lock\.\w+$")


def node_id(symbol: Symbol) -> str:
    return f"{symbol.path}::{symbol.name or MODULE}"


@dataclass(frozen=True)
class IndexEntry:
    indexed: FileIndex
    is_new: bool
    """It was indexed just now, and not read from the database."""


class Index:
    """The call graph of the project at one moment. Each method blocks."""

    def __init__(
        self, project: OpenProject, workspace: Workspace, resolver_for: Callable[[bool], CallResolver]
    ) -> None:
        self._store, self._settings, self._resolver_for = project.history.store, project.settings, resolver_for
        self.workspace, self.graph = workspace, CallGraph(workspace)  # Not the shared one, which would outlive this.

    def entries(self, paths: Sequence[str]) -> dict[str, IndexEntry]:
        digests = {path: file.digest for path, file in self.workspace.files.items() if is_code(path)}
        self._store.catch_up(digests, self._affected_by)
        found: dict[str, IndexEntry] = {}
        for scripts in sorted({is_script(path) for path in paths}):
            found |= dict(self._entries([path for path in paths if is_script(path) == scripts], scripts, digests))
        return {path: found[path] for path in paths if path in found}

    def node(self, symbol: Symbol) -> GraphNode:
        path, id = symbol.path, node_id(symbol)
        if not symbol.name:
            last = len(split_lines(self.workspace.text(path)))
            return GraphNode(id=id, name=MODULE, kind="module", file=path, line=1, end_line=last)
        each = self.graph.definition(symbol)
        return GraphNode(id=id, name=each.name, kind=each.kind, file=path, line=each.first, end_line=each.last)

    def _entries(self, paths: list[str], scripts: bool, digests: dict[str, str]) -> Iterator[tuple[str, IndexEntry]]:
        resolver = self._resolver_for(scripts)
        absence = resolver.absence
        basis = hashlib.sha256(f"{self._configuration} {resolver.name} {absence}".encode()).hexdigest()
        stored = self._store.indexed({path: digests[path] for path in paths}, basis)
        for path, each in stored.items():
            _record_resolver(each.graph, resolver, absence)
            yield path, IndexEntry(each, is_new=False)
        stale = [path for path in paths if path not in stored]
        to_save, outline = {}, cache(self._outline)
        for resolved in resolver.resolve(self.workspace, self.graph, stale, meanwhile=outline):
            made = outline(resolved.path)
            made.graph.edges = self._edges(resolved)
            _record_resolver(made.graph, resolver, resolved.note)
            if resolved.note == absence:  # A server that failed is asked again next time.
                to_save[resolved.path] = made, self._resolutions(resolved)
            yield resolved.path, IndexEntry(made, is_new=True)
        self._store.save_graphs(to_save, digests, basis)

    def _outline(self, path: str) -> FileIndex:
        """Returns a file's nodes and syntax errors, without its edges."""
        symbols = self.graph.symbols(path)
        errors = errors_in(self.workspace.text(path), symbols.faults, is_python=not is_script(path))
        nodes = [self.node(Symbol(path, name)) for name in dict.fromkeys(["", *symbols.definitions])]
        return FileIndex(FileGraph(nodes=nodes, edges=[]), errors)

    def _edges(self, resolved: ResolvedCalls) -> list[GraphEdge]:
        defined = self.graph.symbols(resolved.path).definitions
        return [
            GraphEdge(caller=node_id(e.caller), callee=node_id(e.callee), line=e.site.line, certain=e.certain)
            for e in resolved.edges
            if not e.caller.name or e.caller.name in defined
        ]

    def _resolutions(self, resolved: ResolvedCalls) -> list[tuple[int, str, str | None]]:
        callees = {id(each.site): node_id(each.callee) for each in resolved.edges if each.certain}
        sites = self.graph.symbols(resolved.path).calls
        return [(e.line, e.callee, callees.get(id(e))) for e in sites if not e.is_passed or id(e) in callees]

    def _affected_by(self, changed: list[str]) -> tuple[set[str], set[str]]:
        ids = set[str]()
        for path in changed:
            with suppress(BadInputError):  # Without the extra for scripts, none has a graph.
                ids |= {node_id(Symbol(path, name)) for name in self.graph.symbols(path).definitions}
        return with_importers(self.workspace, changed), ids

    @cached_property
    def _configuration(self) -> str:
        """Describes everything other than source that decides what a name means."""
        files = [(path, file.digest) for path, file in self.workspace.files.items() if _CONFIGURATION.search(path)]
        settings = self._settings.lsp, self._settings.sandbox.python, self.workspace.layout.import_roots
        return repr((files, settings, version("bugs-buddy")))


def _record_resolver(graph: FileGraph, resolver: CallResolver, note: str) -> None:
    graph.resolved_by = TREE_SITTER if note else resolver.name
    graph.notes = [note] if note else []
