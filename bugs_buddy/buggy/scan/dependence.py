"""A function's fingerprint: a hash of its own text and of all that it rests on, in any file.

It rests on the functions, constants and types that it names, and on what those rest on. Line numbers play no part.
"""

from __future__ import annotations

import hashlib
import posixpath
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import PurePosixPath

from cachetools import LRUCache, cached

from bugs_buddy.buggy.scan.pieces import Import, Piece, Pieces, python_pieces
from bugs_buddy.buggy.scan.script_pieces import script_pieces
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.callgraph import Symbol, call_graph
from bugs_buddy.languages.typescript.links import WHOLE, links_of
from bugs_buddy.languages.typescript.resolving import resolver

Part = tuple[str, Piece | None]
"""A piece of a file, or all of one that is not code."""
_CLASS = re.compile(r"^[\w ]*\bclass ", re.M)
_FILE_NAME = re.compile(r"[\w-]+\.\w+(?=[\"'`])")


@cached(LRUCache(8192), key=lambda path, file: (path, file.digest), condition=threading.Condition())
def pieces_of(path: str, file: File) -> Pieces:
    return script_pieces(path, file) if is_script(path) else python_pieces(file)


class Dependence:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._graph = workspace, call_graph(workspace)
        self._needs, self._hash, self._bindings = cache(self._direct_needs), cache(self._hashed), cache(self._by_name)
        self._closures: dict[Part, set[Part]] = {}

    def fingerprint(self, function: Symbol) -> str | None:
        """None if there is no such function."""
        start = self._part_of(function) if function.path in self._workspace.files else None
        if start is None:
            return None
        reached, pending = {start}, [start]
        while pending:
            for part in self._needs(pending.pop()) - reached:
                reached |= self._closures.get(part, {part})
                pending += [part] * (part not in self._closures)
        self._closures[start] = reached
        effects = {(path, each) for path in {path for path, _ in reached} for each in self._bindings(path).get("", ())}
        return f"{sum(map(self._hash, reached | effects)) % (1 << 128):032x}"

    def _hashed(self, part: Part) -> int:
        path, piece = part
        if piece is None:
            text = self._workspace.files[path].text or self._workspace.files[path].digest
        else:  # Where a name comes from counts even if that is a package.
            imports = self._pieces(path).imports
            text = piece.text + repr([imports[name] for name in sorted(piece.names) if name in imports])
            text += repr(list(self._origins(path, piece))) if is_script(path) else ""
        return int.from_bytes(hashlib.sha256(f"{path}\0{text}".encode(errors="replace")).digest())

    def _origins(self, path: str, piece: Piece) -> Iterator[tuple[str, str] | None]:
        """What each import stands for, which an `export` can change without touching a piece."""
        files = resolver(self._workspace)
        for name in sorted(piece.names & self._pieces(path).imports.keys()):
            yield (origin := files.origin(path, name))
            if origin and origin[1] == WHOLE:
                yield from (files.exported(origin[0], each) for each in sorted(piece.attributes))

    def _direct_needs(self, part: Part) -> set[Part]:
        path, piece = part
        if piece is None:
            return set()
        named = {each for name in piece.names for each in self._meaning(path, name, piece.attributes, set())}
        named.update(each for one in piece.imports for each in self._imported(path, one, piece.attributes, set()))
        tabled = {(file, each) for file, table in named if table for each in table.members if each.is_in_a_table}
        named.update([(path, piece.owner)] if piece.owner else [])
        members = {each for owner in named for each in self._members(owner, piece.attributes, set())}
        implicit = {(path, each) for each in piece.members if each.is_implicit}
        data = {(each, None) for name in _FILE_NAME.findall(piece.text) for each in self._data.get(name, ())}
        return named | members | tabled | implicit | data | set(self._called(path, piece))

    def _members(self, part: Part, wanted: set[str], seen: set[Part]) -> Iterator[Part]:
        """Of a class, and of those that it extends or holds."""
        path, piece = part
        if piece and (piece.members or _CLASS.search(piece.text)) and part not in seen:
            seen.add(part)
            yield from ((path, each) for each in piece.members if each.binds & wanted)
            for other in (each for name in piece.names for each in self._meaning(path, name, piece.attributes, set())):
                yield from self._members(other, wanted, seen)

    def _called(self, path: str, piece: Piece) -> Iterator[Part]:
        """A method of an object whose class the piece doesn't name."""
        for edge in self._graph.edges_from(path) if piece.attributes and not piece.members else ():
            if piece.first <= edge.site.line <= piece.last and (part := self._part_of(edge.callee)):
                yield part

    def _meaning(self, path: str, name: str, attributes: set[str], seen: set[object]) -> Iterator[Part]:
        """The pieces behind a top-level name. If it is a module, those behind these `attributes` of it."""
        if (path, name) in seen:
            return
        seen.add((path, name))
        imports, own = self._pieces(path).imports, self._bindings(path).get(name, [])
        yield from ((path, each) for each in own)
        if is_script(path) and not own and name not in imports:
            yield from ((other, each) for other in self._ambient for each in self._bindings(other).get(name, ()))
        for each in imports.get(name) or [Import(star.module, name) for star in imports.get("*", ()) if not own]:
            yield from self._imported(path, each, attributes, seen)

    def _imported(self, path: str, wanted: Import, attributes: set[str], seen: set[object]) -> Iterator[Part]:
        if is_script(path):
            yield from self._imported_script(path, wanted, attributes, seen)
            return
        if other := self._python_file(path, wanted.module):
            yield from ((other, each) for each in self._bindings(other).get("", ()))
        for name in [wanted.name] if wanted.name else attributes:
            yield from self._meaning(other, name, attributes, seen) if other else ()
            inner = Import(f"{wanted.module}{'.' * (not wanted.module.endswith('.'))}{name}")
            if self._python_file(path, inner.module) or inner.module in self._modules:
                yield from self._imported(path, inner, attributes, seen)

    def _imported_script(self, path: str, wanted: Import, attributes: set[str], seen: set[object]) -> Iterator[Part]:
        files = resolver(self._workspace)
        other = files.file(path, wanted.module)
        if other and not is_script(other):
            yield other, None
        pending = [(other, wanted.name or WHOLE)] if other and is_script(other) else []
        while pending:
            other, name = pending.pop()
            if (other, name, WHOLE) in seen:
                continue
            seen.add((other, name, WHOLE))
            yield from ((other, each) for each in self._bindings(other).get("", ()))
            origin, local = files.exported(other, name) or (other, name)
            if local == WHOLE or WHOLE in links_of(other, self._workspace.files[other]).exports:
                pending += [(origin, each) for each in attributes]
            yield from self._meaning(origin, local, attributes, seen)

    def _python_file(self, importer: str, module: str) -> str | None:
        name = module.lstrip(".")
        if dots := len(module) - len(name):
            stem = posixpath.normpath(posixpath.join(importer, *[".."] * dots, name.replace(".", "/")))
            choices = (posixpath.normpath(f"{stem}/__init__.py"), f"{stem}.py")
            return next((each for each in choices if each in self._workspace.files), None)
        paths = self._modules.get(name, ())
        return max(paths, key=lambda path: (len(posixpath.commonpath([path, importer])), -len(path)), default=None)

    @cached_property
    def _modules(self) -> dict[str, list[str]]:
        """Any folder that is not a package may be where imports start. A namespace package has no file."""
        modules = defaultdict[str, list[str]](list)
        for path in (each for each in self._workspace.files if each.endswith(".py")):
            names = path.removesuffix(".py").removesuffix("/__init__").split("/")
            for start in range(len(names)):
                if not start or "/".join([*names[:start], "__init__.py"]) not in self._workspace.files:
                    modules[".".join(names[start:])].append(path)
                    modules.setdefault(".".join(names[start:-1]), [])
        return dict(modules)

    @cached_property
    def _ambient(self) -> list[str]:
        """The files whose types need no import."""
        files = self._workspace.files
        return [path for path in files if path.endswith(".d.ts") and not links_of(path, files[path]).is_esm]

    @cached_property
    def _data(self) -> dict[str, list[str]]:
        data = defaultdict[str, list[str]](list)
        for path in (each for each in self._workspace.files if not is_code(each)):
            data[PurePosixPath(path).name].append(path)
        return dict(data)

    def _by_name(self, path: str) -> dict[str, list[Piece]]:
        """The empty name has the statements that are run for their effect."""
        bindings = defaultdict[str, list[Piece]](list)
        for piece in self._pieces(path).top if is_code(path) else ():
            for name in (*piece.binds, *[""] * piece.is_implicit):
                bindings[name].append(piece)
        return dict(bindings)

    def _part_of(self, symbol: Symbol) -> Part | None:
        definition = self._graph.symbols(symbol.path).definitions.get(symbol.name)
        found, choices, name = None, self._pieces(symbol.path).top, symbol.name.split(".")
        while definition and (around := [each for each in choices if each.first <= definition.last <= each.last]):
            found = (
                next((each for each in around if each.binds.intersection(name)), None if found else around[0]) or found
            )
            choices = found.members if found in around else []
        return (symbol.path, found) if found else None

    def _pieces(self, path: str) -> Pieces:
        return pieces_of(path, self._workspace.files[path])
