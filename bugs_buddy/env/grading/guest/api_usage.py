"""Learns from the project's tests how its library is called: the methods, their parameters and the arguments."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import re
from collections.abc import Collection, Iterator
from types import FunctionType
from typing import Any

from ....checks.guest.literals import literals_in
from ....checks.guest.scripts import Script
from ....checks.guest.values import source
from ....languages.python.guest.signatures import signature_of
from ....languages.python.guest.swapping import loaded_modules
from ....sandbox.guest import codebase
from .parents import Parameter
from .steps import VARIABLE, calls_of, makers_in, method_in, operation_in, with_literals_inlined

_TEXT = re.compile(r"'[^']*'|\"[^\"]*\"")
_LONGEST_ARGUMENT, _MOST_KEPT = 300, 40
_BY_HINT = {"bool": ["True", "False"], "int": ["0", "1", "2", "5"], "float": ["0.0", "0.5", "2.0"]}


class ApiUsage:
    def __init__(self, examples: list[Script], withheld: Collection[str]) -> None:
        self._withheld = withheld
        self._arguments: dict[tuple[str, int | str], dict[str, None]] = {}
        self._operations: dict[str, dict[str, None]] = {}
        self._methods: dict[type, dict[str, list[str]]] = {}
        self._signatures: dict[tuple[object, int], list[Parameter]] = {}
        self._named: dict[str, list[Parameter]] = {}
        self.collections: dict[str, None] = {}
        """The lists and dicts that the tests write out."""
        self._by_maker: dict[str, dict[str, dict[str, None]]] = {}
        """Uses by the name of what made the object. They take in subscripts, and methods that a proxy passes on."""
        read = set[str]()
        for script in examples:
            makers = makers_in(script)
            for step in with_literals_inlined(script):
                if (found := operation_in(step)) and found[0] in makers:
                    uses = self._by_maker.setdefault(makers[found[0]], {}).setdefault(method_in(found[1]), {})
                    if len(uses) < _MOST_KEPT:
                        uses[found[1]] = None
                if step not in read:
                    read.add(step)
                    self._read(step)

    def signatures(self, script: Script, names: dict[str, Any]) -> dict[str, list[Parameter]]:
        """Returns, by name, the parameters of what a finished script called and of its objects' methods."""
        found: dict[str, list[Parameter]] = {}
        for kind in _objects(names).values():
            found |= {name: self._parameters(each, skip=1) for name, each in _methods_of(kind).items()}
        for step in script:
            for name, call in calls_of(step):
                if callee := _callee(call.func, names):
                    found[name] = self._parameters(*callee)
        self._named |= found
        return found

    def operations(self, script: Script, names: dict[str, Any]) -> dict[str, list[list[str]]]:
        """Returns, for each of a finished script's objects, the ways that each of its members has been used."""
        makers, found = makers_in(script), dict[str, list[list[str]]]()
        for name, kind in _objects(names).items():
            uses = {method: list(each) for method, each in self._by_maker.get(makers.get(name, ""), {}).items()}
            if uses := uses | self._operations_on(kind):
                found[name] = list(uses.values())
        return found

    def values_for(self, function: str, parameter: Parameter) -> list[str]:
        """Returns arguments of the parameter's own type, as source."""
        values = self._given(function, parameter)
        if not values and parameter.hint:
            for other, parameters in self._named.items():
                namesakes = (each for each in parameters if (each.name, each.hint) == (parameter.name, parameter.hint))
                values += [value for each in namesakes for value in self._given(other, each)]
        kinds = parameter.hint.removeprefix("Optional[").removesuffix("]").split(" | ")
        values += [value for kind in kinds for value in _BY_HINT.get(kind, ())]
        if parameter.default in ("True", "False"):
            values += _BY_HINT["bool"]
        elif parameter.default and parameter.default != "None":
            values.append(parameter.default)
        return values

    def texts_in_place_of(self, literal: str, step: str) -> list[str]:
        """Returns the texts that the tests pass where this step passes the literal."""
        for name, call in calls_of(step) if literal[0] in "'\"" else ():
            for place, argument in _arguments_of(call):
                if isinstance(argument, ast.Constant) and repr(argument.value) == literal:
                    return [each for each in self._arguments.get((name, place), ()) if _TEXT.fullmatch(each)]
        return []

    def omissions(self, parameter: Parameter) -> Iterator[str | None]:
        """Yields the ways to give it nothing: "None" if it takes that, and None if it can be left out."""
        is_optional = parameter.hint.startswith("Optional[") or "None" in parameter.hint.split(" | ")
        if (is_optional or parameter.default == "None") and parameter.name not in self._withheld:
            yield "None"
        if parameter.default is not None:
            yield None

    def _given(self, function: str, parameter: Parameter) -> list[str]:
        places = (parameter.name, -1 if parameter.position is None else parameter.position)
        return [value for place in places for value in self._arguments.get((function, place), ())]

    def _read(self, step: str) -> None:
        for name, call in calls_of(step):
            for place, argument in _arguments_of(call):
                text, kept = ast.unparse(argument), self._arguments.setdefault((name, place), {})
                if len(text) <= _LONGEST_ARGUMENT and len(kept) < _MOST_KEPT and not VARIABLE.search(text):
                    kept[text] = None
        if (found := operation_in(step)) and found[1].startswith("."):
            kept = self._operations.setdefault(method_in(found[1]), {})
            if len(kept) < _MOST_KEPT:
                kept[found[1]] = None
        for text in literals_in(step):
            if text[0] in "[{" and len(text) <= _LONGEST_ARGUMENT and not VARIABLE.search(text):
                self.collections[text] = None

    def _parameters(self, function: Any, skip: int) -> list[Parameter]:
        if (function, skip) not in self._signatures:
            self._signatures[function, skip] = _listed(function, skip)
        return self._signatures[function, skip]

    def _operations_on(self, kind: type) -> dict[str, list[str]]:
        if kind not in self._methods:
            uses = {name: list(self._operations.get(name, ())) for cls in kind.__mro__ for name in vars(cls)}
            for name, method in _methods_of(kind).items():
                if all(each.default is not None for each in self._parameters(method, skip=1)):
                    uses[name].append(f".{name}()")
            self._methods[kind] = {name: each for name, each in uses.items() if each}
        return self._methods[kind]


def _only_method(name: str) -> tuple[Any, int] | None:
    """Finds the library's one method of that name, if it has just one. A proxy most likely passes the call to it."""
    classes: list[type] = [
        each for module in loaded_modules().values() for each in vars(module).values() if isinstance(each, type)
    ]
    methods = {method for each in classes if (method := _methods_of(each).get(name))}
    return (methods.pop(), 1) if len(methods) == 1 else None


def _arguments_of(call: ast.Call) -> list[tuple[int | str, ast.expr]]:
    """Lists the arguments, each after its position or its name."""
    return [*enumerate(call.args), *((each.arg, each.value) for each in call.keywords if each.arg)]


def _objects(names: dict[str, Any]) -> dict[str, type]:
    kinds: dict[str, type] = {name: type(value) for name, value in names.items() if VARIABLE.fullmatch(name)}
    return {name: kind for name, kind in kinds.items() if codebase.defines(kind)}


@functools.cache
def _methods_of(kind: type) -> dict[str, FunctionType]:
    """Returns the class's public methods, as far as the library defines them."""
    members = {name: each for cls in kind.__mro__[::-1] for name, each in vars(cls).items() if name[0] != "_"}
    return {
        name: each for name, each in members.items() if type(each) is FunctionType and codebase.file_of(each.__module__)
    }


def _callee(callee: ast.expr, names: dict[str, Any]) -> tuple[Any, int] | None:
    """Finds the library's function or class, and how many of its parameters are bound. None of its code runs."""
    match callee:
        case ast.Name(name):
            function, skip = names.get(name), 0
        case ast.Attribute(value=ast.Name(name), attr=attribute) if name in names:
            function = inspect.getattr_static(names[name], attribute, None)
            kind: type = type(names[name])
            if function is None and codebase.defines(kind):
                return _only_method(attribute)
            is_unbound = inspect.ismodule(names[name]) or inspect.isclass(names[name])
            skip = int(isinstance(function, classmethod) or (isinstance(function, FunctionType) and not is_unbound))
            function = function.__func__ if isinstance(function, classmethod | staticmethod) else function
        case _:
            return None
    is_ours = isinstance(function, FunctionType | type) and codebase.file_of(function.__module__)
    return (function, skip) if is_ours else None


def _listed(function: Any, skip: int) -> list[Parameter]:
    found = []
    with contextlib.suppress(TypeError, ValueError):
        for at, each in enumerate(list(signature_of(function).parameters.values())[skip:]):
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) or each.name.startswith("_"):
                continue
            hint = each.annotation if isinstance(each.annotation, str) else inspect.formatannotation(each.annotation)
            default = source(each.default) if type(each.default) in (type(None), bool, int, float, str) else ""
            found.append(
                Parameter(
                    name=each.name,
                    position=None if each.kind is each.KEYWORD_ONLY else at,
                    hint="" if each.annotation is each.empty else hint,
                    default=None if each.default is each.empty else default,
                )
            )
    return found
