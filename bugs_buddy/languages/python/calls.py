"""What the calls in Python files mean, through imports, aliases and methods."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from functools import cache, cached_property

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.symbols import MOST_GUESSES, CallSite, Edge, Symbol, Symbols, symbols_of

_MOST_HOPS = 12  # Imports and base classes can form cycles.
_BUILT_IN_METHODS = frozenset(name for kind in (str, bytes, list, dict, set, int, float) for name in dir(kind))


class PythonCalls:
    constructor = "__init__"

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.paths = [path for path in workspace.files if path.endswith(".py")]
        self._module_names = {path: workspace.layout.module_name(path) for path in self.paths}
        self._modules = {name: path for path, name in self._module_names.items()}
        self._symbols: dict[str, Symbols] = {}
        self._methods: dict[str, list[Symbol]] = {}
        self._member = cache(self._find_member)  # With star imports, one search goes through a whole package.

    def symbols(self, path: str) -> Symbols:
        if path not in self._symbols:
            self._symbols[path] = symbols_of(self._workspace.files[path])
        return self._symbols[path]

    def target(self, symbol: Symbol) -> Symbol:
        """What runs when it is called."""
        return (self._member(symbol, self.constructor) if self._is_class(symbol) else None) or symbol

    def edges_at(self, path: str, site: CallSite) -> list[Edge]:
        caller, (receiver, _, name) = Symbol(path, site.scope), site.callee.rpartition(".")
        callee = self._resolve(caller, site.callee)
        if callee and callee.name:
            return [Edge(caller, self.target(callee), site, certain=True)]
        is_foreign = "()" not in receiver and receiver.partition(".")[0] in self.symbols(path).imports
        guesses = self._methods_named(name) if receiver and not is_foreign and name not in _BUILT_IN_METHODS else []
        return [Edge(caller, guess, site, certain=False) for guess in guesses if len(guesses) <= MOST_GUESSES]

    def _methods_named(self, name: str) -> list[Symbol]:
        """No more than it takes to have too many, since each may cost the parsing of a file."""
        if name not in self._methods:
            found = (Symbol(path, each) for path in self._defining[name] for each in self.symbols(path).definitions)
            methods = (
                each
                for each in found
                if each.name.endswith(f".{name}") and self._is_class(Symbol(each.path, each.name.rpartition(".")[0]))
            )
            self._methods[name] = list(itertools.islice(methods, MOST_GUESSES + 1))
        return self._methods[name]

    @cached_property
    def _defining(self) -> dict[str, list[str]]:
        paths = defaultdict[str, list[str]](list)
        for path in filter(self._workspace.layout.is_source, self.paths):
            for name in set(re.findall(r"def ([^\s(]+)\(", self._workspace.files[path].text or "")):
                paths[name].append(path)
        return paths

    def naming(self, symbol: Symbol) -> list[str]:
        """The files that could call it: by its name, by an alias, or through a subclass."""
        parts = symbol.name.split(".")
        names, known = set(parts[-2:] if parts[-1] == "__init__" else parts[-1:]), set[str]()
        while names - known:
            known |= names
            for symbols in map(self.symbols, self._holding(known)):
                names |= {alias for alias, target in symbols.imports.items() if target.rpartition(".")[2] in known}
                heirs = (each for each in symbols.definitions.values() if each.bases)
                names |= {e.name.rpartition(".")[2] for e in heirs if known & {b.rpartition(".")[2] for b in e.bases}}
        return self._holding(known)

    def _holding(self, texts: set[str]) -> list[str]:
        files = self._workspace.files
        return [path for path in self.paths if any(text in (files[path].text or "") for text in texts)]

    def _is_class(self, symbol: Symbol) -> bool:
        definition = self.symbols(symbol.path).definitions.get(symbol.name)
        return definition is not None and definition.kind == "class"

    def _resolve(self, scope: Symbol, dotted: str, hops: int = 0) -> Symbol | None:
        """What a dotted name means in a scope. An instance is taken for its class."""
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
        return self._member(Symbol(scope.path, ""), name, hops + 1)

    def _find_member(self, owner: Symbol, name: str, hops: int = 0) -> Symbol | None:
        symbols = self.symbols(owner.path)
        full_name = f"{owner.name}.{name}" if owner.name else name
        if full_name in symbols.definitions:
            return Symbol(owner.path, full_name)
        if hops >= _MOST_HOPS:
            return None
        if kind := symbols.types.get((owner.name, f"self.{name}")) or symbols.types.get((owner.name, name)):
            return self._class_named(Symbol(owner.path, ""), kind, hops)
        if owner.name:
            inherited = (self._member(base, name, hops + 1) for base in self._bases(owner, hops))
            return next(filter(None, inherited), None)
        submodule = self._modules.get(f"{self._module_names[owner.path]}.{name}")
        targets = [symbols.imports[name]] if name in symbols.imports else [f"{m}.{name}" for m in symbols.star_imports]
        imported = (self._imported(owner.path, target, hops + 2) for target in targets)
        return next(filter(None, imported), Symbol(submodule, "") if submodule else None)

    def _class_named(self, scope: Symbol, kind: str, hops: int) -> Symbol | None:
        found = self._resolve(scope, kind, hops + 3)
        return found if found and self._is_class(found) else None

    def _bases(self, symbol: Symbol, hops: int) -> list[Symbol]:
        names = self.symbols(symbol.path).definitions[symbol.name].bases if self._is_class(symbol) else ()
        return [base for name in names if (base := self._class_named(Symbol(symbol.path, ""), name, hops - 2))]

    def _imported(self, path: str, target: str, hops: int) -> Symbol | None:
        package = self._module_names[path].split(".")[: None if path.endswith("__init__.py") else -1]
        bare = target.lstrip(".")
        if dots := len(target) - len(bare):
            choices = [".".join([*package[: len(package) - dots + 1], bare])]
        else:  # pytest puts a test's own folder on the path.
            choices = [bare, ".".join([*package, bare])]
        for choice in choices:
            module, _, name = choice.rpartition(".")
            if module in self._modules and self._modules[module] != path:
                found = self._member(Symbol(self._modules[module], ""), name, hops)
                if found:
                    return found
            if choice in self._modules:
                return Symbol(self._modules[choice], "")
        return None
