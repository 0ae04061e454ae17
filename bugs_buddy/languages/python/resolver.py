"""Works out which file a Python import means, and where an imported name may be defined. It runs no code."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import PurePosixPath

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.symbols import join_dotted, symbols_of
from bugs_buddy.languages.symbols import Import, Symbol, Symbols

_IMPORT = re.compile(r"\b(?:from +([\w.]+) *)?import\b *(\([^)]*|(?:.*\\\n)*.*)")


class PythonResolver:
    """Follows absolute, relative and star imports, aliases and re-exports.

    The lookups yield candidates lazily, the likeliest first. A candidate is a module, or a name at the top of one that
    the module may or may not define. The caller checks, since each has its own idea of what defines a name.

    A namespace package goes by the path of the `__init__.py` that it lacks.
    """

    def __init__(self, workspace: Workspace, *, search_all_folders: bool = False) -> None:
        """With `search_all_folders`, any folder may be on `sys.path`, so a file can be mistaken for a library."""
        self._workspace, self._search_all_folders = workspace, search_all_folders
        self.symbols, self._imports = cache(self._read_symbols), cache(self._group_imports)
        self._module_file, self._roots = cache(self._find_module_file), cache(self._find_roots)

    def file(self, importer: str, module: str) -> str | None:
        """Returns the file of a module, as `importer` names it, or None if it is not in the project."""
        return self._module_file(importer.rpartition("/")[0], module)

    def lookup(self, path: str, name: str) -> Iterator[Symbol]:
        """Yields the candidates for a module's attribute: its own definition, what it imports, and a submodule."""
        return self._expand([Symbol(path, name)])

    def lookup_dotted(self, importer: str, *targets: str) -> Iterator[Symbol]:
        """Yields the candidates for full names that a file imports, such as `shop.cart.total` or `..cart`."""
        return self._expand([each for target in targets for each in self._locate(importer, target)])

    def targets(self, path: str, name: str, scope: str = "") -> list[str]:
        """Returns the full names that `scope` may import as `name`. The default scope is the top of the file.

        A name that the top doesn't import may come from a star import, or from a function that imports it and stores
        it in a global or an attribute.
        """
        imports = self._imports(path).get(name, ())
        targets = [each.target for each in imports if each.scope == scope]
        if not targets and not scope:
            targets = [each.target for each in imports]
            targets += [join_dotted(module, name) for module in self.symbols(path).star_imports]
        return list(dict.fromkeys(targets))

    def imported_files(self, path: str) -> set[str]:
        """Returns every file that this one may import. It parses nothing, and errs towards too many."""
        modules = set[str]()
        for module, names in _IMPORT.findall(self._workspace.files[path].text or ""):
            modules.add(module)
            for name in re.findall(r"[\w.]+", names):  # `import a.b` also binds `a`.
                modules.update(join_dotted(module, name[: part.end()]) for part in re.finditer(r"\w+", name))
        return {file for module in modules if (file := self.file(path, module))}

    def _expand(self, start: list[Symbol]) -> Iterator[Symbol]:
        """Yields each symbol, and then whatever its module may import under that name, depth first."""
        pending, seen = start[::-1], set[Symbol]()
        while pending:
            if (symbol := pending.pop()) in seen:
                continue
            seen.add(symbol)
            yield symbol
            path, name = symbol.path, symbol.name
            if not name:
                continue
            if path.rpartition("/")[2] == "__init__.py" and (submodule := self._submodule(path, name)):
                pending.append(Symbol(submodule, ""))
            for target in reversed(self.targets(path, name)):
                pending += self._locate(path, target)

    def _locate(self, importer: str, dotted: str) -> list[Symbol]:
        """Returns where the search for a dotted name starts: as a name in its parent module, or as a module itself."""
        name = dotted.rpartition(".")[2]
        module = dotted.removesuffix(name)
        parent = self.file(importer, module[:-1] if module.strip(".") else module)
        if parent and parent in self._workspace.files:
            return [Symbol(parent, name)]
        whole = self.file(importer, dotted) if parent or not module else None
        return [Symbol(whole, "")] if whole else []

    def _submodule(self, package: str, name: str) -> str | None:
        if package not in self._workspace.files:  # A namespace package can span several roots.
            return self.file(package, f".{name}") or self.file(package, f"{PurePosixPath(package).parent.name}.{name}")
        return self.file(package, f".{name}")

    def _read_symbols(self, path: str) -> Symbols:
        return symbols_of(self._workspace.files[path]) if path in self._workspace.files else Symbols()

    def _group_imports(self, path: str) -> dict[str, list[Import]]:
        """A name's last import comes first. An earlier one may be the other branch of a `try` or an `if`."""
        imports = defaultdict[str, list[Import]](list)
        for each in reversed(self.symbols(path).all_imports):
            imports[each.name].append(each)
        return imports

    def _find_module_file(self, folder: str, module: str) -> str | None:
        """As in Python, a package comes before a module of the same name, and a namespace package comes last."""
        name = module.lstrip(".")
        if dots := len(module) - len(name):
            roots = [posixpath.join(folder, *[".."] * (dots - 1))]
        else:
            roots = [*self._roots(folder), *self._other_roots(folder, name.partition(".")[0])] if name else []
        stems = [posixpath.normpath(posixpath.join(root, *name.split("."))) for root in roots]
        files = [(stem + ending).removeprefix("./") for stem in stems for ending in ("/__init__.py", ".py")]
        if found := next((file for file in files if file in self._workspace.files), None):
            return found
        namespaces = (stem for stem in stems if any(path.endswith(".py") for path in self._workspace.inside(stem)))
        return next((f"{stem}/__init__.py".removeprefix("./") for stem in namespaces), None)

    def _find_roots(self, folder: str) -> list[str]:
        """The folders above the importer come first, as scripts and pytest put them first on `sys.path`."""
        above = map(str, (PurePosixPath(folder), *PurePosixPath(folder).parents))
        return list(dict.fromkeys([*filter(self._can_be_root, above), *self._workspace.layout.import_roots]))

    def _other_roots(self, folder: str, name: str) -> list[str]:
        """Returns the folders anywhere that hold a top-level module of this name, the nearest first."""
        roots = self._roots_by_name.get(name, ()) if self._search_all_folders else ()
        return sorted(roots, key=lambda root: (-len(posixpath.commonpath([root, folder])), len(root), root))

    @cached_property
    def _roots_by_name(self) -> dict[str, set[str]]:
        roots = defaultdict[str, set[str]](set)
        for path in (path for path in self._workspace.files if path.endswith(".py")):
            parts = path.removesuffix(".py").split("/")
            for depth in range(1, len(parts)):
                if self._can_be_root(root := "/".join(parts[:depth])):
                    roots[parts[depth]].add(root)
        return roots

    def _can_be_root(self, folder: str) -> bool:
        return f"{folder}/__init__.py" not in self._workspace.files
