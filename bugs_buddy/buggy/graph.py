"""Answers queries about a project's call graph."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Sequence

from bugs_buddy.buggy.project.call_resolver import CallResolver
from bugs_buddy.buggy.project.index import MODULE, Index, IndexEntry, node_id
from bugs_buddy.buggy.project.open_project import OpenProject, PathLike
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.proof.syntax import Callees, FileGraph, GraphNode


class GraphQueries:
    def __init__(self, project: OpenProject) -> None:
        self._project = project
        self._resolvers: dict[bool, CallResolver] = {}
        self._lock, self._is_closed = threading.Lock(), False

    async def close(self) -> None:
        """Ends any language server that is still at work."""
        with self._lock:
            self._is_closed = True
        for resolver in self._resolvers.values():
            resolver.close()

    async def of_file(self, file_path: PathLike) -> FileGraph:
        path = self._project.path_of(file_path)
        return (await self.entries(await self._project.workspace(path), [path]))[path].indexed.graph

    async def entries(self, workspace: Workspace, paths: Sequence[str]) -> dict[str, IndexEntry]:
        return await asyncio.to_thread(self._index(workspace).entries, paths)

    async def node(self, node_id: str, file_path: PathLike | None) -> GraphNode:
        index, symbol = await self._find(node_id, file_path)
        return await asyncio.to_thread(index.node, symbol)

    async def callees(self, node_id: str, file_path: PathLike | None) -> Callees:
        return await asyncio.to_thread(_callees, *await self._find(node_id, file_path))

    async def _find(self, node_id: str, file_path: PathLike | None) -> tuple[Index, Symbol]:
        name, path = self._project.named(node_id, file_path)
        index = self._index(await self._project.workspace(path))
        if path and name == MODULE:
            return index, Symbol(path, "")
        return index, await asyncio.to_thread(_in_either_language, index, name, path)

    def _index(self, workspace: Workspace) -> Index:
        return Index(self._project, workspace, self._resolver)

    def _resolver(self, scripts: bool) -> CallResolver:
        if self._project.trust.has_trusted_server and not self._project.trust.is_current:
            raise BadInputError("The project's own programs have changed since they were trusted. Open it again.")
        with self._lock:
            if self._is_closed:
                raise BadInputError("The debugger was shut down before it could answer.")
            if scripts not in self._resolvers:
                self._resolvers[scripts] = CallResolver(self._project.root, self._project.settings, scripts=scripts)
            return self._resolvers[scripts]


def _in_either_language(index: Index, name: str, path: str | None) -> Symbol:
    """Finds a definition. Scripts are read only if Python has no such name, since that needs an extra."""
    try:
        index.graph.find(name, path)
    except BadInputError:
        word, files = name.removesuffix("()").rpartition(".")[2], index.workspace.files
        if path or not (scripts := [e for e in files if is_script(e) and word in (files[e].text or "")]):
            raise
        return index.graph.find_one(name, paths=scripts)
    return index.graph.find_one(name, path)


def _callees(index: Index, symbol: Symbol) -> Callees:
    graph, own = index.entries([symbol.path])[symbol.path].indexed.graph, node_id(symbol)
    edges = [each for each in graph.edges if f"{each.caller}.".startswith(f"{own}.")]
    symbols = (Symbol(*callee.rsplit("::", 1)) for callee in dict.fromkeys(each.callee for each in edges))
    return Callees(
        callees=list(map(index.node, symbols)), edges=edges, resolved_by=graph.resolved_by, notes=graph.notes
    )
