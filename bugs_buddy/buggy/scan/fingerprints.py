"""Computes a function's fingerprint: a hash of its own text and of everything that it depends on, in any file.

It depends on the functions, constants and types that it names, and on their dependencies, and on what runs when its
file is imported. A run's footprint adds what no name leads to. Line numbers play no part.
"""

from __future__ import annotations

import hashlib
import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import PurePosixPath

from cachetools import LRUCache, cached

from bugs_buddy.buggy.scan.chunks import Chunk, python_chunks
from bugs_buddy.buggy.scan.script_chunks import script_chunks
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.callgraph import Symbol, call_graph
from bugs_buddy.languages.python.resolver import PythonResolver
from bugs_buddy.languages.typescript.links import WHOLE, Link, Links, links_of
from bugs_buddy.languages.typescript.resolver import resolver_for
from bugs_buddy.sandbox.guest.footprint import Footprint

Part = tuple[str, Chunk | None]
"""A chunk of a file, or the whole of a file that is not code."""
_SIDE_EFFECTS = ""
"""The name under which a file's statements that run for their side effects are bound."""
_CLASS = re.compile(r"^[\w ]*\bclass ", re.M)
_FILE_NAME = re.compile(r"[\w-]+\.\w+(?=[\"'`])")
_DYNAMIC_PYTHON = re.compile(
    r"\b(get|has)attr\((?![^,()]+, *[\"']\w+[\"'] *[,)])|(?<![.\w])(globals|eval|exec|vars(?!\(self\)))\(|sys\.modules"
    r"|import_module|__import__|__subclasses__|__init_subclass__|getmembers|metaclass=(?!abc|ABC)|(?<!self)\.__dict__"
)
_DYNAMIC_SCRIPT = re.compile(
    r"\b(import|require)\((?![\"'][^\"']+[\"']\))|\beval\(|\bthis(\s+as\s+\w+\))?\[|globalThis"
    r"|read(Text)?File|read[dD]ir|existsSync|Bun\.file"
)


@cached(LRUCache(8192), key=lambda path, file: (path, file.digest), condition=threading.Condition())
def chunks_of(path: str, file: File) -> list[Chunk]:
    return script_chunks(path, file) if is_script(path) else python_chunks(file)


def _number(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest())


def _is_dynamic(part: Part) -> bool:
    """Whether it finds names or files by a computation, so that it may depend on any."""
    path, chunk = part
    return bool(chunk and (_DYNAMIC_SCRIPT if is_script(path) else _DYNAMIC_PYTHON).search(chunk.text))


class Fingerprinter:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._graph = workspace, call_graph(workspace)
        self._python, self._scripts = PythonResolver(workspace, search_all_folders=True), resolver_for(workspace)
        self._dependencies, self._named = cache(self._find_dependencies), cache(self._find_named)
        self._hash, self._bindings = cache(self._compute_hash), cache(self._find_bindings)
        self._imports, self._imported_with = cache(self._find_imports), cache(self._find_imported_with)
        self._on_import, self._is_dynamic = cache(self._find_on_import), cache(_is_dynamic)
        self._closures: dict[Part, set[Part]] = {}

    def fingerprint(self, function: Symbol, used: Footprint | None = None) -> str | None:
        """Returns None if there is no such function. `used` is what a search of it was seen to use."""
        try:
            start = self.part_of(function) if function.path in self._workspace.files else None
            return start and self._fingerprint(function, start, used or Footprint())
        except RecursionError:
            return self._workspace.digest

    def _fingerprint(self, function: Symbol, start: Part, used: Footprint) -> str:
        files = self._workspace.files
        tests = [path for path in used.modules if path in files and self._workspace.layout.is_test(path)]
        examples = [part for path in tests for part in self._naming(path, function.name.rpartition(".")[2])]
        starts = [start, *examples, *(part for each in used.functions for part in self._running_as(each))]
        reached = set[Part]().union(*map(self._closure, starts))
        imported = self.imported_with({*used.modules, *(path for path, _ in reached)})
        effects, registrations = self._on_import(imported)
        whole = {*tests, *used.files, *self.imported_with(filter(is_code, used.files))}
        listed = [path for folder in used.folders for path in files if folder == "." or path.startswith(f"{folder}/")]
        if any(map(self._is_dynamic, reached)):
            whole.update(files if is_script(function.path) else imported)
            listed += filter(is_code, files)
        reached.update(*[registrations[part] for part in reached if part in registrations])
        reached.update((path, None) for path in whole if path in files)
        return f"{(sum(map(self._hash, reached)) + effects + _number(repr(sorted(listed)))) % (1 << 128):032x}"

    def imported_with(self, paths: Iterable[str]) -> frozenset[str]:
        """Returns those of the files that are code, and every file that they may import, however indirectly."""
        return self._imported_with(frozenset(filter(is_code, paths)))

    def _find_imported_with(self, paths: frozenset[str]) -> frozenset[str]:
        found, pending = set[str](), set(paths)
        while pending:
            if (path := pending.pop()) in self._workspace.files and is_code(path):
                found.add(path)
                pending |= self._imports(path) - found
        return frozenset(found)

    def _find_imports(self, path: str) -> set[str]:
        if is_script(path):
            return set(self._scripts.imported_files(path))
        return {str(each / "__init__.py") for each in PurePosixPath(path).parents} | self._python.imported_files(path)

    def _find_on_import(self, paths: frozenset[str]) -> tuple[int, dict[Part, list[Part]]]:
        """Returns a hash of what importing the files does, and for each table or class, what may register in it."""
        effects = set[Part]().union(*(self._closure(e) for path in paths for e in self._bound(path, _SIDE_EFFECTS)))
        registrations = defaultdict[Part, list[Part]](list)
        for path in paths:
            for chunk in (each for top in self._chunks(path) for each in (top, *top.members)):
                for part in self._closure((path, chunk.on_import)) if chunk.on_import else ():
                    if part[1] and part[1].holds_state:
                        registrations[part].append((path, chunk.on_import))
        return sum(map(self._hash, effects)), registrations

    def _closure(self, start: Part) -> set[Part]:
        if start not in self._closures:
            reached, pending = {start}, [start]
            while pending:
                for part in self._dependencies(pending.pop()) - reached:
                    reached |= self._closures.get(part, {part})
                    if part not in self._closures:
                        pending.append(part)
            self._closures[start] = reached
        return self._closures[start]

    def _naming(self, path: str, name: str) -> list[Part]:
        chunks = (each for top in self._chunks(path) for each in (top, *top.members))
        return [(path, each) for each in chunks if name in each.names or name in each.attributes]

    def _running_as(self, function: str) -> list[Part]:
        """Returns the chunks that define `path::qualified.name`. Several may have one name."""
        path, _, name = function.rpartition("::")
        top, *inner = name.split(".")
        found = self._bound(path, top)
        for each in inner:
            found = [(path, one) for _, owner in found if owner for one in owner.members if each in one.binds] or found
        return found

    def _compute_hash(self, part: Part) -> int:
        path, chunk = part
        if chunk is None:
            text = self._workspace.files[path].text or self._workspace.files[path].digest
        else:
            text = chunk.text + repr(list(self._import_origins(path, chunk)))
        return _number(f"{path}\0{text}")

    def _import_origins(self, path: str, chunk: Chunk) -> Iterator[object]:
        """Yields where each imported name comes from. An edit to an import or an export changes no chunk's text."""
        for name in sorted(chunk.names):
            if not is_script(path):
                yield from self._python.targets(path, name)
            elif link := self._links(path).imports.get(name):
                yield link, (origin := self._scripts.origin(path, name))
                if origin and origin[1] == WHOLE:
                    yield from (self._scripts.exported(origin[0], each) for each in sorted(chunk.attributes))

    def _find_dependencies(self, part: Part) -> set[Part]:
        path, chunk = part
        if chunk is None:
            return set()
        named = self._named(path, chunk)
        by_key = {(file, each) for file, table in named if table for each in table.members if each.is_object_member}
        if chunk.owner:
            named = named | {(path, chunk.owner)}
        members = {each for owner in named for each in self._members(owner, chunk.attributes, set())}
        implicit = {(path, each) for each in chunk.members if each.is_implicit}
        data = {(each, None) for name in _FILE_NAME.findall(chunk.text) for each in self._data_files.get(name, ())}
        return named | members | by_key | implicit | data | set(self._called(path, chunk))

    def _members(self, part: Part, wanted: set[str], seen: set[Part]) -> Iterator[Part]:
        """Yields the wanted methods of a class, and of the classes that it extends or holds."""
        path, chunk = part
        if chunk and (chunk.members or _CLASS.search(chunk.text)) and part not in seen:
            seen.add(part)
            yield from ((path, each) for each in chunk.members if each.binds & wanted)
            for other in self._named(path, chunk):
                yield from self._members(other, wanted, seen)

    def _called(self, path: str, chunk: Chunk) -> Iterator[Part]:
        """Yields what the call graph says that a chunk calls, which finds methods of classes that it doesn't name."""
        for edge in self._graph.edges_from(path) if chunk.attributes and not chunk.members else ():
            if chunk.first <= edge.site.line <= chunk.last and (part := self.part_of(edge.callee)):
                yield part

    def _find_named(self, path: str, chunk: Chunk) -> set[Part]:
        """Returns the chunks that define the names that a chunk uses.

        If a name is a module, every attribute that the chunk uses is looked up in it.
        """
        return set(self._named_in_script(path, chunk) if is_script(path) else self._named_in_python(path, chunk))

    def _named_in_python(self, path: str, chunk: Chunk) -> Iterator[Part]:
        pending = [each for name in chunk.names for each in self._python.lookup(path, name)]
        pending += self._python.lookup_dotted(path, *chunk.imports)
        modules = set[str]()
        while pending:
            symbol = pending.pop()
            if symbol.name:
                yield from self._bound(symbol.path, symbol.name)
            elif symbol.path not in modules:
                modules.add(symbol.path)
                pending += [each for name in chunk.attributes for each in self._python.lookup(symbol.path, name)]

    def _named_in_script(self, path: str, chunk: Chunk) -> Iterator[Part]:
        seen, modules = set[tuple[str, str]](), set[str]()

        def local(file: str, name: str) -> Iterator[Part]:
            yield from (own := self._bound(file, name))
            if link := self._links(file).imports.get(name):
                yield from imported(file, link)
            elif not own:
                yield from (each for other in self._ambient_files for each in self._bound(other, name))

        def imported(importer: str, link: Link) -> Iterator[Part]:
            if file := self._scripts.file(importer, link.specifier):
                yield from exported(file, link.name) if is_script(file) else [(file, None)]

        def exported(file: str, name: str) -> Iterator[Part]:
            if (file, name) in seen:
                return
            seen.add((file, name))
            origin, own_name = self._scripts.exported(file, name) or (file, name)
            if (own_name == WHOLE or WHOLE in self._links(file).exports) and origin not in modules:
                modules.add(origin)
                is_indexed = own_name == WHOLE and "[" in chunk.text  # As in `handlers[name]`.
                wanted = {*chunk.attributes, *(self._links(origin).exports if is_indexed else ())}
                yield from (each for attribute in wanted for each in exported(origin, attribute))
            yield from local(origin, own_name)

        yield from (each for name in chunk.names for each in local(path, name))
        yield from (each for specifier in chunk.imports for each in imported(path, Link(specifier, WHOLE)))

    @cached_property
    def _ambient_files(self) -> list[str]:
        """The declaration files whose types need no import."""
        return [path for path in self._workspace.files if path.endswith(".d.ts") and not self._links(path).is_esm]

    @cached_property
    def _data_files(self) -> dict[str, list[str]]:
        data = defaultdict[str, list[str]](list)
        for path in (each for each in self._workspace.files if not is_code(each)):
            data[PurePosixPath(path).name].append(path)
        return dict(data)

    def _bound(self, path: str, name: str) -> list[Part]:
        """Returns the chunks of a file that define or alter a top-level name."""
        return self._bindings(path).get(name, [])

    def _find_bindings(self, path: str) -> dict[str, list[Part]]:
        bindings = defaultdict[str, list[Part]](list)
        for chunk in self._chunks(path) if is_code(path) and path in self._workspace.files else ():
            imports = self._links(path).imports if is_script(path) else self._python.symbols(path).imports
            has_effect = chunk.is_implicit or not chunk.binds.isdisjoint(imports)  # As `config.LIMIT = 0` has.
            for name in chunk.binds | {_SIDE_EFFECTS} if has_effect else chunk.binds:
                bindings[name].append((path, chunk))
        return bindings

    def _links(self, path: str) -> Links:
        return links_of(path, self._workspace.files[path])

    def part_of(self, symbol: Symbol) -> Part | None:
        """Returns the innermost chunk that holds a definition."""
        definition = self._graph.symbols(symbol.path).definitions.get(symbol.name)
        found, choices, name = None, self._chunks(symbol.path), symbol.name.split(".")
        while definition and (around := [each for each in choices if each.first <= definition.last <= each.last]):
            found = (
                next((each for each in around if each.binds.intersection(name)), None if found else around[0]) or found
            )
            choices = found.members if found in around else []
        return (symbol.path, found) if found else None

    def _chunks(self, path: str) -> list[Chunk]:
        return chunks_of(path, self._workspace.files[path])
