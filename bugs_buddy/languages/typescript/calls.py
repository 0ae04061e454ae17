"""What the calls in TypeScript and JavaScript files mean, through imports, re-exports and methods."""

from __future__ import annotations

import itertools
import re
import threading
from collections import defaultdict
from functools import cache, cached_property

from cachetools import LRUCache, cached

from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.symbols import MOST_GUESSES, CallSite, Edge, Symbol, Symbols
from bugs_buddy.languages.typescript.links import WHOLE, Links, links_of
from bugs_buddy.languages.typescript.resolving import resolver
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
    """Every name that a function or a method in it may have, and more. It parses nothing."""
    return tuple({plain or assigned for plain, assigned in _MEMBER.findall(file.text or "")})


class ScriptCalls:
    """A Symbol here can also be an object or a namespace that holds definitions. An instance is taken for its class."""

    constructor = "constructor"

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._resolver = workspace, resolver(workspace)
        self.paths = list(filter(is_script, workspace.files))
        self.symbols = cache(self._symbols)
        self._holders, self._methods_named = cache(self._find_holders), cache(self._find_methods)
        self._links, self._imported_by = cache(self._find_links), cache(self._find_imported)
        self._origin = cache(self._resolver.origin)

    def target(self, symbol: Symbol) -> Symbol:
        """What runs when it is called."""
        return (self._member(symbol, self.constructor, 0) if self._kind(symbol) == "class" else None) or symbol

    def edges_at(self, path: str, site: CallSite) -> list[Edge]:
        caller, (receiver, _, name) = Symbol(path, site.scope), site.callee.rpartition(".")
        callee = None if site.callee.endswith("()") else self._resolve(caller, site.callee, 0)
        if callee and not site.is_passed:  # A CommonJS module can be a function.
            callee = callee if callee.name else self._export(callee.path, "default", 0)
        if callee and (kind := self._kind(callee)):
            is_value = site.is_passed and (kind == "class" or self._is_instance(caller, site.callee))
            return [] if is_value else [Edge(caller, self.target(callee), site, certain=True)]
        is_foreign = "()" not in receiver and receiver.partition(".")[0] in self._links(path).imports
        if not receiver or is_foreign or site.is_passed or name in _BUILT_IN_METHODS:
            return []
        guesses = self._methods_named(name)
        return [Edge(caller, guess, site, certain=False) for guess in guesses if len(guesses) <= MOST_GUESSES]

    def naming(self, symbol: Symbol) -> list[str]:
        """The files that could call it: those that hold its name, or that import its file, however indirectly."""
        found, name = {symbol.path}, symbol.name.rpartition(".")[2]
        while more := {path for path in self.paths if path not in found and found & self._imported_by(path)}:
            found |= more
        return [path for path in self.paths if path in found or f".{name}" in self._text(path)]

    def _symbols(self, path: str) -> Symbols:
        return script_symbols(path, self._workspace.files[path])

    def _text(self, path: str) -> str:
        return self._workspace.files[path].text or ""

    def _find_links(self, path: str) -> Links:
        return links_of(path, self._workspace.files[path])

    def _find_imported(self, path: str) -> set[str | None]:
        links = self._links(path)
        specifiers = {each.specifier for each in (*links.imports.values(), *links.exports.values())}
        specifiers |= {*links.stars, *self.symbols(path).imports.values()}
        return {self._resolver.file(path, each) for each in specifiers if each}

    def _find_holders(self, path: str) -> set[str]:
        names = (name.split(".") for name in self.symbols(path).definitions)
        return {".".join(parts[:end]) for parts in names for end in range(1, len(parts) + 1)}

    def _find_methods(self, name: str) -> list[Symbol]:
        found = (Symbol(path, each) for path in self._defining[name] for each in self.symbols(path).definitions)
        methods = (
            each
            for each in found
            if each.name.endswith(f".{name}") and self._kind(Symbol(each.path, _outer(each.name))) != "function"
        )
        return list(itertools.islice(methods, MOST_GUESSES + 1))

    @cached_property
    def _defining(self) -> dict[str, list[str]]:
        """The files that may define a member of each name."""
        paths = defaultdict[str, list[str]](list)
        for path in itertools.filterfalse(self._workspace.layout.is_test, self.paths):
            for name in member_names(self._workspace.files[path]):
                paths[name].append(path)
        return paths

    def _kind(self, symbol: Symbol) -> str | None:
        definition = self.symbols(symbol.path).definitions.get(symbol.name)
        return definition.kind if definition else None

    def _is_instance(self, scope: Symbol, dotted: str) -> bool:
        """Of a function that is used as a class."""
        return self.symbols(scope.path).types.get((scope.name, dotted), "").endswith("()")

    def _resolve(self, scope: Symbol, dotted: str, hops: int) -> Symbol | None:
        found = None
        for at, part in enumerate(dotted.split(".") if hops < _MOST_HOPS else ()):
            name = part.partition("(")[0]
            found = self._member(found, name, hops + 1) if at and found else self._in_scope(scope, name, hops)
            for _ in range(part.count("()")):
                found = found and self._result(found, hops)
            if found is None:
                return None
        return found

    def _result(self, called: Symbol, hops: int) -> Symbol | None:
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
            is_class = self._kind(Symbol(path, owner)) == "class"
            if f"{owner}.{name}" in self._holders(path) and not is_class and self._binds(Symbol(path, owner), name):
                return Symbol(path, f"{owner}.{name}")
            if value := symbols.types.get((owner, name)):
                return self._resolve(Symbol(path, owner), value, hops + 3)
            owner = _outer(owner)
        if name in ("exports", "module"):
            return Symbol(path, "")
        return self._declared(self._origin(path, name), hops)

    def _binds(self, owner: Symbol, name: str) -> bool:
        """An object's members are not in scope in each other, as a function's and a namespace's are."""
        outer, _, own = owner.name.rpartition(".")
        return self._kind(owner) == "function" or (outer, own) not in self.symbols(owner.path).types

    def _declared(self, origin: tuple[str, str] | None, hops: int) -> Symbol | None:
        if origin is None or not is_script(origin[0]):
            return None
        path, name = origin
        if name == WHOLE or name in self._holders(path):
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
        if f"{owner.name}.{name}" in self._holders(path):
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
