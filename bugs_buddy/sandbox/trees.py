"""Workspaces written out as read-only folders, with their modules compiled once."""

from __future__ import annotations

import base64
import marshal
import os
import shutil
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from cachetools import LRUCache

from bugs_buddy.layout import Layout
from bugs_buddy.workspace import Workspace

_MOST_TREES = 128
_MOST_TREE_BYTES = 512 << 20
_MOST_COMPILED_BYTES = 64 << 20


@dataclass
class Tree:
    """Each is written whole under a random name. Shared files or a name from its hash would show where the bug is."""

    folder: Path
    size: int
    provides: list[str]
    library: list[str]
    """The dotted names of the library's outermost modules and packages, if it has dependencies."""
    compiled: str = ""
    users: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def project(self) -> Path:
        return self.folder / "project"


Compiler = Callable[[Tree, dict[str, bool]], dict[str, str]]


class Trees:
    """Safe to use from several threads."""

    def __init__(self, home: Path, precompile: bool) -> None:
        self._home, self._precompile = home, precompile
        self._lock = threading.Lock()
        self._trees: OrderedDict[tuple[str, Layout], Tree] = OrderedDict()
        self._code: LRUCache[tuple[str, bool], bytes] = LRUCache(_MOST_COMPILED_BYTES, lambda code: len(code) + 200)

    @contextmanager
    def use(self, workspace: Workspace, compile_files: Compiler) -> Iterator[Tree]:
        key = workspace.digest, workspace.layout
        with self._lock:
            if key not in self._trees:
                size = sum(len(file.data) for file in workspace.files.values())
                library = library_modules(workspace) if workspace.layout.requirements else []
                folder = Path(tempfile.mkdtemp(dir=self._home))
                self._trees[key] = Tree(folder, size, _top_level_modules(workspace), library)
            self._trees.move_to_end(key)
            tree = self._trees[key]
            tree.users += 1
        try:
            with tree.lock:
                # A long-running server may outlive the system's patience with temporary files.
                if not os.path.exists(tree.compiled):
                    self._write(tree, workspace, compile_files)
            yield tree
        finally:
            self._release(tree)

    def _write(self, tree: Tree, workspace: Workspace, compile_files: Compiler) -> None:
        tree.compiled = ""
        workspace.write_to(tree.project)
        keys = {
            path: (file.digest, workspace.layout.is_test(path))
            for path, file in workspace.files.items()
            if path.endswith(".py") and file.data and self._precompile
        }
        with self._lock:
            code = {path: self._code[key] for path, key in keys.items() if key in self._code}
        if missing := {path: is_test for path, (_, is_test) in keys.items() if path not in code}:
            fresh = compile_files(tree, missing)
            with self._lock:
                for path in fresh:
                    code[path] = self._code[keys[path]] = base64.b64decode(fresh[path])
        (tree.folder / "compiled").write_bytes(marshal.dumps(dict(sorted(code.items()))))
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


def library_modules(workspace: Workspace) -> list[str]:
    """The outermost ones. A namespace package is shared with other projects, so what is in it is named instead."""
    names = {workspace.layout.module_name(path) for path in workspace.files if workspace.layout.is_library(path)}
    return sorted(name for name in names if not any(name[:at] in names for at, dot in enumerate(name) if dot == "."))


def _top_level_modules(workspace: Workspace) -> list[str]:
    names = set()
    for path in map(PurePosixPath, workspace.files):
        module = path.parent if path.name == "__init__.py" else path.with_suffix("")
        if path.suffix == ".py" and str(module.parent) in workspace.layout.import_roots:
            names.add(module.name)
    return sorted(names)
