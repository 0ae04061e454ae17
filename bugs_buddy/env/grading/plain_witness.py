"""Tells whether a witness only calls the library and compares results. Such a witness needs fewer runs."""

from __future__ import annotations

import ast
import builtins
import re
import sys

from bugs_buddy.core.workspace import Workspace, per_origin
from bugs_buddy.languages.python.statements import T_STRING, parse_python
from bugs_buddy.sandbox.trees import library_modules

_STANDARD_NAMES = {
    "asyncio": {"run"},
    "collections": {"Counter", "OrderedDict", "defaultdict", "deque"},
    "contextlib": {"suppress"},
    "datetime": {"UTC", "date", "datetime", "time", "timedelta", "timezone"},
    "decimal": {"Decimal"},
    "fractions": {"Fraction"},
    "math": {"ceil", "floor", "inf", "isclose", "isinf", "isnan", "nan", "pi", "sqrt"},
    "pytest": {"approx", "raises"},
}
_BUILT_INS = {
    *("abs", "all", "any", "bool", "bytes", "dict", "enumerate", "float", "int", "isinstance", "iter", "len", "list"),
    *("max", "min", "next", "range", "reversed", "round", "sorted", "sum", "tuple", "zip"),
    *(name for name, value in vars(builtins).items() if isinstance(value, type) and issubclass(value, BaseException)),
}
_OTHER_BUILT_INS = vars(builtins).keys() - _BUILT_INS
# An object's text, and the order of a set, show memory addresses. Compared whole, they toss no coin.
_SHOWING_CALLS = {"str", "repr", "set", "frozenset", "type"}
_SHOWING_SYNTAX = (ast.JoinedStr, ast.Mod, ast.Set, ast.SetComp, ast.Match, *T_STRING)
_REVEALING_ATTRIBUTE = re.compile(
    r"_.*|(ag|co|cr|f|gi|tb)_.*|args|format(_map)?|items|keys|mro|tb|traceback|exconly|getrepr|match|fail_reason|msg"
)
_IMPORT = re.compile(r"^[ \t]*(?:from +(\S+) +)?import +(\([^)]*\)|.*)", re.MULTILINE)


def is_plain(code: str, workspace: Workspace) -> bool:
    """Whether the witness names nothing that could read code, or give it a value that varies between runs."""
    if not (tree := parse_python(code)):
        return False
    nodes, library = list(ast.walk(tree)), library_modules(workspace)
    standard = {
        alias.asname or alias.name: _STANDARD_NAMES[alias.name]
        for node in nodes
        if isinstance(node, ast.Import)
        for alias in node.names
        if alias.name in _STANDARD_NAMES
    }

    def is_library(module: str) -> bool:
        is_inside = any(f"{module}.".startswith(f"{each}.") for each in library)
        return is_inside and all(map(is_plain_attribute, module.split(".")[1:]))

    def is_plain_attribute(name: str) -> bool:
        return not _REVEALING_ATTRIBUTE.fullmatch(name) and name not in _outside_names(workspace)

    def is_plain_node(node: ast.AST) -> bool:
        match node:
            case ast.Import():
                return all(each.name in _STANDARD_NAMES or is_library(each.name) for each in node.names)
            case ast.ImportFrom(module=str(module), level=0) if module in _STANDARD_NAMES:
                return all(each.name in _STANDARD_NAMES[module] for each in node.names)
            case ast.ImportFrom():
                names = [each.name for each in node.names]
                return is_library(node.module or "") and "*" not in names and all(map(is_plain_attribute, names))
            case ast.Attribute():
                return is_plain_attribute(node.attr)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name) | ast.alias(asname=str(name)):
                return name == "__init__" or not name.startswith("__")  # An `__eq__` would be handed what is compared.
            case ast.keyword():
                return node.arg not in ("match", None)
            case ast.Name():
                return not (node.id.startswith("__") or node.id in _OTHER_BUILT_INS or node.id in standard)
        return not isinstance(node, _SHOWING_SYNTAX)

    excused = {each for node in nodes for each in _excused_by(node, standard)}
    return all(node in excused or is_plain_node(node) for node in nodes)


def _excused_by(node: ast.AST, standard: dict[str, set[str]]) -> list[ast.AST]:
    """Returns the parts of an expression that are harmless where they stand, as `str` is in `str(price) == "1.50"`."""
    match node:
        case ast.Attribute(value=ast.Name(module)) if node.attr in standard.get(module, ()):
            return [node, node.value]
        case ast.Compare(ops=[ast.Eq() | ast.NotEq() | ast.Is() | ast.IsNot()]):
            return [part for side in (node.left, *node.comparators) for part in _showing_parts(side)]
    return []


def _showing_parts(side: ast.expr) -> list[ast.AST]:
    match side:
        case ast.Attribute(attr="__name__"):
            return [side, *_showing_parts(side.value)]
        case ast.Call(func=ast.Name(name)) if name in _SHOWING_CALLS:
            return [side.func]
    return [side] if isinstance(side, ast.Set) else []


@per_origin
def _outside_names(workspace: Workspace) -> frozenset[str]:
    """Returns the names by which other modules could be reached through the library, as in `shop.os.getpid()`."""
    own = {name.partition(".")[0] for name in library_modules(workspace)}
    names = set(sys.stdlib_module_names)
    for path in filter(workspace.layout.is_library, workspace.files):
        for module, taken in _IMPORT.findall(workspace.files[path].text or ""):
            if not module.startswith(".") and module.partition(".")[0] not in own:
                names.update(set(re.findall(r"\w+", taken)) - _STANDARD_NAMES.get(module, set()))
    return frozenset(names)
