"""Workspaces written out as read-only folders, with their modules compiled once."""

from __future__ import annotations

import base64
import os
import posixpath
import shutil
import tempfile
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bugs_buddy.core.memory import SharedCache
from bugs_buddy.core.store import Store
from bugs_buddy.core.workspace import Workspace, per_origin
from bugs_buddy.sandbox.guest.compiled import packed
from bugs_buddy.sandbox.guest.protocol import FILE_TIME, READ_TIME, Confinement
from bugs_buddy.sandbox.temporary import Inventory

_MOST_TREES = 128
_MOST_TREE_BYTES = 512 << 20
_MOST_BYTES_A_COMPILE = 2 << 20  # Its result, many times the size, must fit the limit on a run's files.


@dataclass
class Tree:
    """A workspace on disk, whole and under a random name. Shared files or a name from its hash would show the bug."""

    folder: Path
    provides: list[str]
    library: list[str]
    """The dotted names of the library's outermost modules and packages, if it has dependencies."""
    inventory: Inventory = field(default_factory=Inventory)
    size: int = 0
    compiled: str = ""
    compiled_paths: frozenset[str] = frozenset()
    users: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def project(self) -> Path:
        return self.folder / "project"


Compiler = Callable[[Tree, dict[str, bool]], dict[str, str]]


class Trees:
    """Writes trees, and keeps the recent ones. It is safe to use from several threads."""

    def __init__(self, precompile: bool, store: Store | None = None) -> None:
        self._precompile, self._store = precompile, store
        self._lock = threading.Lock()
        self._trees: OrderedDict[Hashable, Tree] = OrderedDict()
        self._code = SharedCache[tuple[str, bool], bytes](len)

    @contextmanager
    def use(self, workspace: Workspace, confinement: Confinement, compile_files: Compiler) -> Iterator[Tree]:
        """Gives the workspace's tree, and keeps it while it is in use. Raises `CleanedError` if it has lost files."""
        home = confinement.home
        library = library_modules(workspace.first) if workspace.layout.requirements else []
        provides = top_level_modules(workspace)
        key = workspace.digest, workspace.layout, home, tuple(provides), tuple(library)
        with self._lock:
            if key not in self._trees:
                self._trees[key] = Tree(Path(tempfile.mkdtemp(dir=home)), provides, library)
            self._trees.move_to_end(key)
            tree = self._trees[key]
            tree.users += 1
        try:
            with tree.lock:
                if not os.path.exists(tree.compiled):
                    self._write(tree, workspace, compile_files)
            yield tree
            if confinement.level != "none":  # Unconfined code can delete them itself.
                tree.inventory.check()
        finally:
            self._release(tree)

    def _write(self, tree: Tree, workspace: Workspace, compile_files: Compiler) -> None:
        tree.compiled = ""
        workspace.write_to(tree.project)
        wanted = _worth_compiling(workspace) if self._precompile else {}
        keys = {
            path: (file.digest, is_test) for path, is_test in wanted.items() if (file := workspace.files[path]).data
        }
        code = {path: found for path, key in keys.items() if (found := self._code.get(key))}
        # An edited file is seldom seen again, so only a codebase's own are worth storing.
        lasting = {path for path in keys.keys() - code if workspace.first.files.get(path) is workspace.files[path]}
        for path in lasting:
            if self._store and (found := self._store.get(("code", keys[path]))):
                code[path] = self._code[keys[path]] = found
        for batch in _batches(workspace, [path for path in keys if path not in code]):
            fresh = compile_files(tree, {path: wanted[path] for path in batch})
            for path in fresh:
                code[path] = self._code[keys[path]] = base64.b64decode(fresh[path])
                if self._store and path in lasting:
                    self._store.put(("code", keys[path]), code[path])
        tree.compiled_paths = frozenset(code)
        size = (tree.folder / "compiled").write_bytes(packed(code))
        tree.inventory = Inventory.of(tree.folder)  # If a file has already gone, the next lines fail on it.
        for path in workspace.files:  # Only new files were read just now, and the faulty one is always new.
            os.utime(tree.project / path, (READ_TIME, FILE_TIME))
        tree.size = size + sum(len(file.data) for file in workspace.files.values())
        tree.compiled = str(tree.folder / "compiled")

    def _release(self, tree: Tree) -> None:
        evicted = []
        with self._lock:
            tree.users -= 1
            size = sum(each.size for each in self._trees.values())
            for key, oldest in list(self._trees.items()):
                if len(self._trees) <= _MOST_TREES and size <= _MOST_TREE_BYTES:
                    break
                if not oldest.users:
                    evicted.append(self._trees.pop(key))
                    size -= oldest.size
        for each in evicted:
            shutil.rmtree(each.folder, ignore_errors=True)


@per_origin
def _worth_compiling(workspace: Workspace) -> dict[str, bool]:
    """Picks the files to compile ahead, and says whether each is a test. Most of a large codebase's never run."""
    layout = workspace.layout
    chosen, set_aside = tuple(f"{posixpath.normpath(each)}/" for each in layout.test_paths), set(layout.set_aside)

    def is_idle(path: str) -> bool:
        is_chosen = not chosen or "./" in chosen or f"{path}/".startswith(chosen)
        return posixpath.basename(path).startswith("test_") and (path in set_aside or not is_chosen)

    modules = [path for path in workspace.files if path.endswith(".py")]
    if "_pytest" in top_level_modules(workspace):  # A codebase's own pytest must rewrite its tests' asserts.
        modules = [path for path in modules if not layout.is_test(path)]
    return {path: layout.is_test(path) for path in modules if not (workspace.is_large and is_idle(path))}


def _batches(workspace: Workspace, paths: list[str]) -> Iterable[list[str]]:
    batches, size = defaultdict[int, list[str]](list), 0
    for path in paths:
        batches[size // _MOST_BYTES_A_COMPILE].append(path)
        size += len(workspace.files[path].data)
    return batches.values()


@per_origin
def library_modules(workspace: Workspace) -> list[str]:
    """Names the library's outermost modules. A namespace package is shared, so what is in it is named instead."""
    names = {workspace.layout.module_name(path) for path in workspace.files if workspace.layout.is_library(path)}
    return sorted(name for name in names if not any(name[:at] in names for at, dot in enumerate(name) if dot == "."))


@per_origin
def top_level_modules(workspace: Workspace) -> list[str]:
    """Names the modules at the import roots. Deleted ones count, or an installed copy with no bug would stand in."""
    paths = {*workspace.files, *workspace.first.files}
    modules = (path.removesuffix(".py").removesuffix("/__init__") for path in paths if path.endswith(".py"))
    places = map(posixpath.split, modules)
    return sorted({name for folder, name in places if (folder or ".") in workspace.layout.import_roots})
