"""Works out which definition each call in a Python file runs, through scopes, instances and base classes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import cache

from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.python.resolver import PythonResolver
from bugs_buddy.languages.symbols import CallSite, Symbol

_MOST_HOPS = 12  # Variables and base classes can form cycles.


class PythonCalls:
    """Resolves the calls in Python files. An instance is represented by the symbol of its class."""

    constructor = "__init__"
    built_in_methods = frozenset(name for kind in (str, bytes, list, dict, set, int, float) for name in dir(kind))

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._resolver = workspace, PythonResolver(workspace)
        self.paths = [path for path in workspace.files if path.endswith(".py")]
        self.symbols = self._resolver.symbols
        self._member = cache(self._find_member)  # With star imports, one search goes through a whole package.

    def target(self, symbol: Symbol) -> Symbol:
        return (self._member(symbol, self.constructor) if self._is_class(symbol) else None) or symbol

    def callee(self, caller: Symbol, site: CallSite) -> Symbol | None:
        found = self._resolve(caller, site.callee)
        return found if found and found.name else None

    def imported_names(self, path: str) -> Collection[str]:
        return self.symbols(path).imports

    @staticmethod
    def member_names(file: File) -> Iterable[str]:
        return set(re.findall(r"def ([^\s(]+)\(", file.text or ""))

    def possible_callers(self, symbol: Symbol) -> list[str]:
        """Returns the files that could call a symbol: by its name, by an alias, or through a subclass."""
        parts = symbol.name.split(".")
        names, known = set(parts[-2:] if parts[-1] == "__init__" else parts[-1:]), set[str]()
        while names - known:
            known |= names
            for symbols in map(self.symbols, self._files_containing(known)):
                names |= {alias for alias, target in symbols.imports.items() if target.rpartition(".")[2] in known}
                subclasses = (each for each in symbols.definitions.values() if each.bases)
                names |= {
                    e.name.rpartition(".")[2] for e in subclasses if known & {b.rpartition(".")[2] for b in e.bases}
                }
        return self._files_containing(known)

    def _files_containing(self, texts: set[str]) -> list[str]:
        files = self._workspace.files
        return [path for path in self.paths if any(text in (files[path].text or "") for text in texts)]

    def _is_class(self, symbol: Symbol) -> bool:
        definition = self.symbols(symbol.path).definitions.get(symbol.name)
        return definition is not None and definition.kind == "class"

    def _resolve(self, scope: Symbol, dotted: str, hops: int = 0) -> Symbol | None:
        """Returns what a dotted name refers to in a scope."""
        head, *rest = dotted.split(".")
        found = self._in_scope(scope, head, hops) if hops < _MOST_HOPS else None
        for name in rest:
            found = found and self._member(found, name.removesuffix("()"), hops + 1)
        return found

    def _in_scope(self, scope: Symbol, head: str, hops: int) -> Symbol | None:
        symbols, name = self.symbols(scope.path), head.removesuffix("()")
        parts = scope.name.split(".") if scope.name else []
        enclosing = [Symbol(scope.path, ".".join(parts[:end])) for end in range(len(parts), 0, -1)]
        for each in enclosing:
            if self._is_class(each) and each != scope:
                if name in ("self", "cls"):
                    return each
                if head == "super()":
                    return next(iter(self._bases(each, hops)), None)
            elif f"{each.name}.{name}" in symbols.definitions:
                return Symbol(scope.path, f"{each.name}.{name}")
            elif kind := symbols.types.get((each.name, name)):
                return self._class_named(each, kind, hops)
            elif name in symbols.imports and (targets := self._resolver.targets(scope.path, name, each.name)):
                return self._first_defined(self._resolver.lookup_dotted(scope.path, *targets), hops + 1)
        return self._member(Symbol(scope.path, ""), name, hops + 1)

    def _find_member(self, owner: Symbol, name: str, hops: int = 0) -> Symbol | None:
        """Looks up an attribute of a module, or of a class and its bases."""
        if not owner.name:
            return self._first_defined(self._resolver.lookup(owner.path, name), hops)
        symbols = self.symbols(owner.path)
        if f"{owner.name}.{name}" in symbols.definitions:
            return Symbol(owner.path, f"{owner.name}.{name}")
        if hops >= _MOST_HOPS:
            return None
        if kind := symbols.types.get((owner.name, f"self.{name}")) or symbols.types.get((owner.name, name)):
            return self._class_named(Symbol(owner.path, ""), kind, hops)
        inherited = (self._member(base, name, hops + 1) for base in self._bases(owner, hops))
        return next(filter(None, inherited), None)

    def _first_defined(self, candidates: Iterable[Symbol], hops: int) -> Symbol | None:
        """Returns the first candidate that is a module, a definition or an instance of a known class."""
        for each in candidates:
            if not each.name or each.name in self.symbols(each.path).definitions:
                return each
            if kind := self.symbols(each.path).types.get(("", each.name)):
                return self._class_named(Symbol(each.path, ""), kind, hops)
        return None

    def _class_named(self, scope: Symbol, kind: str, hops: int) -> Symbol | None:
        found = self._resolve(scope, kind, hops + 3)
        return found if found and self._is_class(found) else None

    def _bases(self, symbol: Symbol, hops: int) -> list[Symbol]:
        names = self.symbols(symbol.path).definitions[symbol.name].bases if self._is_class(symbol) else ()
        return [base for name in names if (base := self._class_named(Symbol(symbol.path, ""), name, hops - 2))]
