"""Works out which definition each call in a TypeScript or JavaScript file runs."""

from __future__ import annotations

import re
import threading
from collections.abc import Collection
from functools import cache

from cachetools import LRUCache, cached

from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.importers import with_importers
from bugs_buddy.languages.symbols import CallSite, Symbol, Symbols
from bugs_buddy.languages.typescript.links import WHOLE, links_of
from bugs_buddy.languages.typescript.resolver import resolver_for
from bugs_buddy.languages.typescript.symbols import RETURNED, script_symbols

_MOST_HOPS = 12  # Aliases and base classes can form cycles.
_MEMBER = re.compile(r"""(?<![\w$.])(?<!\bnew )(#?[\w$]++)["']? *[(<:=]|\.([\w$]++) *=""")
_BUILT_IN_METHODS = frozenset(
    """add all apply assign at bind call catch charAt charCodeAt clear concat constructor delete endsWith entries error
    every exec fill filter finally find findIndex flat flatMap floor forEach from get getTime has hasOwnProperty
    includes indexOf isArray join keys lastIndexOf log map match max min next now padEnd padStart parse pop push reduce
    reject repeat replace replaceAll resolve reverse round set shift slice some sort splice split startsWith stringify
    substring test then toFixed toJSON toLowerCase toString toUpperCase trim unshift valueOf values warn""".split()  # noqa: SIM905
)


@cached(LRUCache(4096), key=lambda file: file.digest, condition=threading.Condition())
def member_names(file: File) -> tuple[str, ...]:
    """Returns every name that a function or method in the file may have, and more. It parses nothing."""
    return tuple({plain or assigned for plain, assigned in _MEMBER.findall(file.text or "")})


class ScriptCalls:
    """A Symbol here can also be an object or a namespace. An instance is represented by the symbol of its class."""

    constructor = "constructor"
    built_in_methods = _BUILT_IN_METHODS
    member_names = staticmethod(member_names)

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._resolver = workspace, resolver_for(workspace)
        self.paths = list(filter(is_script, workspace.files))
        self.symbols, self._declared_names = cache(self._symbols), cache(self._find_declared_names)
        self._origin = cache(self._resolver.origin)

    def target(self, symbol: Symbol) -> Symbol:
        return (self._member(symbol, self.constructor, 0) if self._kind(symbol) == "class" else None) or symbol

    def callee(self, caller: Symbol, site: CallSite) -> Symbol | None:
        found = None if site.callee.endswith("()") else self._resolve(caller, site.callee, 0)
        if found and not found.name and not site.is_passed:  # A CommonJS module can be a function.
            found = self._export(found.path, "default", 0)
        if found is None or (kind := self._kind(found)) is None:
            return None
        is_value = site.is_passed and (kind == "class" or self._is_instance(caller, site.callee))
        return None if is_value else found

    def imported_names(self, path: str) -> Collection[str]:
        return links_of(path, self._workspace.files[path]).imports

    def possible_callers(self, symbol: Symbol) -> list[str]:
        """Returns the files that use a symbol's name as a member, or that import its file, however indirectly."""
        importers, member = with_importers(self._workspace, [symbol.path]), "." + symbol.name.rpartition(".")[2]
        return [path for path in self.paths if path in importers or member in (self._workspace.files[path].text or "")]

    def _symbols(self, path: str) -> Symbols:
        return script_symbols(path, self._workspace.files[path])

    def _find_declared_names(self, path: str) -> set[str]:
        """Returns the names of a file's definitions, and of the objects and namespaces that hold them."""
        names = (name.split(".") for name in self.symbols(path).definitions)
        return {".".join(parts[:end]) for parts in names for end in range(1, len(parts) + 1)}

    def _kind(self, symbol: Symbol) -> str | None:
        definition = self.symbols(symbol.path).definitions.get(symbol.name)
        return definition.kind if definition else None

    def _is_instance(self, scope: Symbol, dotted: str) -> bool:
        """Whether a variable holds an instance of a function that is used as a class."""
        return self.symbols(scope.path).types.get((scope.name, dotted), "").endswith("()")

    def _resolve(self, scope: Symbol, dotted: str, hops: int) -> Symbol | None:
        found = None
        for at, part in enumerate(dotted.split(".") if hops < _MOST_HOPS else ()):
            name = part.partition("(")[0]
            found = self._member(found, name, hops + 1) if at and found else self._in_scope(scope, name, hops)
            for _ in range(part.count("()")):
                found = found and self._call_result(found, hops)
            if found is None:
                return None
        return found

    def _call_result(self, called: Symbol, hops: int) -> Symbol | None:
        called = called if called.name else self._export(called.path, "default", hops) or called
        if self._kind(called) != "function":
            return called
        returned = self._resolve(called, self.symbols(called.path).types[called.name, RETURNED], hops + 2)
        return returned or (called if called.name.rpartition(".")[2][:1].isupper() else None)

    def _in_scope(self, scope: Symbol, name: str, hops: int) -> Symbol | None:
        path, owner, symbols = scope.path, scope.name, self.symbols(scope.path)
        if name in symbols.imports:
            file = self._resolver.file(path, symbols.imports[name])
            return self._export(file, WHOLE, hops) if file and is_script(file) else None
        if name in ("this", "super"):
            while owner and self._kind(Symbol(path, owner)) == "function" and _outer(owner):
                owner = _outer(owner)
            own = Symbol(path, owner) if owner else None
            return own and (own if name == "this" else self._base(own, hops))
        while owner:
            if f"{owner}.{name}" in self._declared_names(path) and self._has_local_scope(Symbol(path, owner)):
                return Symbol(path, f"{owner}.{name}")
            if value := symbols.types.get((owner, name)):
                return self._resolve(Symbol(path, owner), value, hops + 3)
            owner = _outer(owner)
        if name in ("exports", "module"):
            return Symbol(path, "")
        return self._declared(self._origin(path, name), hops)

    def _has_local_scope(self, owner: Symbol) -> bool:
        """Whether its members can name each other directly, as a function's or a namespace's can."""
        outer, _, own = owner.name.rpartition(".")
        kind = self._kind(owner)
        return kind == "function" if kind else (outer, own) not in self.symbols(owner.path).types

    def _declared(self, origin: tuple[str, str] | None, hops: int) -> Symbol | None:
        if origin is None or not is_script(origin[0]):
            return None
        path, name = origin
        if name == WHOLE or name in self._declared_names(path):
            return Symbol(path, "" if name == WHOLE else name)
        value = self.symbols(path).types.get(("", name))
        found = self._resolve(Symbol(path, ""), value, hops + 3) if value else None
        return found or (Symbol(path, name) if value or name == "default" else None)

    def _export(self, path: str, name: str, hops: int) -> Symbol | None:
        return self._declared(self._resolver.exported(path, name), hops)

    def _member(self, owner: Symbol, name: str, hops: int) -> Symbol | None:
        path, types = owner.path, self.symbols(owner.path).types
        if name == "prototype" or (name == "exports" and not owner.name):
            return owner
        if f"{owner.name}.{name}" in self._declared_names(path):
            return Symbol(path, f"{owner.name}.{name}")
        if hops >= _MOST_HOPS:
            return None
        if not owner.name:
            return self._export(path, name, hops)
        outer, _, own = owner.name.rpartition(".")
        if value := types.get((owner.name, f"this.{name}")) or types.get((outer, f"{own}.{name}")):
            return self._resolve(Symbol(path, outer), value, hops + 2)
        if base := self._base(owner, hops):
            return self._member(base, name, hops + 1)
        if owner.name == "default":  # The members of an exported object go by their own names.
            return self._declared(self._origin(path, name), hops)
        return self._export(path, name, hops) if self._export(path, WHOLE, _MOST_HOPS) == owner else None

    def _base(self, symbol: Symbol, hops: int) -> Symbol | None:
        definition = self.symbols(symbol.path).definitions.get(symbol.name)
        scope = Symbol(symbol.path, _outer(symbol.name))
        return self._resolve(scope, definition.bases[0], hops + 1) if definition and definition.bases else None


def _outer(name: str) -> str:
    return name.rpartition(".")[0]
