"""Guesses the types of names from annotations, assignments and use, and so which names are easily confused."""

from __future__ import annotations

import ast
import itertools
import re
from collections import defaultdict
from functools import lru_cache

from bugs_buddy.languages.python.mutations.module import Module
from bugs_buddy.languages.python.mutations.syntax import defaults_of, key_of, name_of
from bugs_buddy.languages.python.statements import FUNCTIONS

# The rough type that each annotation, call or kind of node gives.
_TYPES = {
    name: rough_type
    for rough_type, names in {
        "number": "int float Decimal Fraction len sum abs round ord count index find floor ceil",
        "str": "str join strip lstrip rstrip lower upper format decode JoinedStr",
        "list": "list List Sequence Iterable sorted split splitlines ListComp",
        "dict": "dict Dict Mapping MutableMapping defaultdict OrderedDict Counter DictComp",
        "set": "set Set frozenset FrozenSet SetComp",
        "tuple": "tuple Tuple",
        "bool": "bool Compare isinstance any all startswith endswith",
        "bytes": "bytes bytearray encode",
    }.items()
    for name in names.split()
}
_OPPOSITES = [
    set(group.split())
    for group in (
        *("start end stop begin finish", "low high lo hi lower upper", "min max", "left right", "first last second"),
        *("old new", "prev previous next current", "src dst source target dest destination origin", "i j k", "a b"),
        *("x y z", "width height", "row col column", "rows cols columns", "head tail", "before after", "hits misses"),
        *("year month day", "hour minute second", "hours minutes seconds days weeks", "major minor patch"),
        *("prefix suffix", "self other", "opens closes", "net gross", "debit credit", "lat lon", "parent child"),
    )
]


@lru_cache(maxsize=4096)
def words_of(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def are_opposites(one: str, other: str) -> bool:
    """Whether two names form a pair, such as `start_day` and `end_day`, or `x1` and `x2`."""
    first, second = words_of(one), words_of(other)
    return len(first) == len(second) and any(first ^ second <= group for group in _OPPOSITES)


@lru_cache(maxsize=8)
def types_in(module: Module, scope: ast.AST) -> InferredTypes:
    return InferredTypes(module, scope)


class InferredTypes:
    """Describes the variables of one function or, for a whole file, its `.attributes` and constants."""

    def __init__(self, module: Module, scope: ast.AST) -> None:
        self._module = module
        self._file = self if scope is module.tree else types_in(module, module.tree)
        self._hints: dict[str, str] = {}
        self._types: dict[str, str] = {}
        self._uses: dict[str, set[str]] = defaultdict(set)
        self._peers: dict[str, set[str]] = defaultdict(set)
        self._optional: set[str] = set()
        for node in module.parents_in(scope):
            self._learn(node)

    def of(self, node: ast.AST | None) -> str:
        """Returns a rough type, such as "number", "list" or a class's name, or "" if it is unknown."""
        match node:
            case ast.Name() | ast.Attribute():
                return self._type(key_of(node))
            case ast.Constant(value):
                return _TYPES.get(type(value).__name__, "")
            case ast.Call():
                name = name_of(node)
                if name in self._module.functions:
                    return _hinted_type(self._hint(self._module.functions[name].returns))
                return _TYPES.get(name, name if name[:1].isupper() else "")
            case ast.BinOp(left, _, right):
                return min(self.of(left), self.of(right), key=lambda each: (not each, each == "number"))
            case ast.IfExp(_, body, orelse):
                return self.of(body) or self.of(orelse)
            case ast.UnaryOp(operator, operand):
                return "bool" if isinstance(operator, ast.Not) else self.of(operand)
            case ast.Subscript(value, ast.Slice()):
                return self.of(value)
        return _TYPES.get(type(node).__name__, "")

    def may_be_numbers(self, *nodes: ast.expr) -> bool:
        return all(self.of(each) in ("", "number") for each in nodes)

    def may_be_none(self, name: str) -> bool:
        return name in self._optional

    def cost_of_confusing(self, one: str, other: str) -> float | None:
        """Returns how unusual it is to write one name for the other, or None if hardly anyone would."""
        known = self._file if one.startswith(".") or one in self._module.constants else self
        types, hints = {known._type(one), known._type(other)}, {known._hints.get(one), known._hints.get(other)}
        if len(types - {""}) == 2 or len({each for each in hints if each and "[" in each}) == 2:
            return None
        uses, other_uses = known._uses[one], known._uses[other]
        is_same_type = len(types) == 1 and types != {""}
        if not is_same_type and uses and other_uses and uses.isdisjoint(other_uses):
            return None
        is_peer = other in known._peers[one]
        is_used_alike = bool(uses) and uses == other_uses
        if are_opposites(one, other):
            return 1.1
        if not words_of(one).isdisjoint(words_of(other)) and (is_same_type or is_peer or is_used_alike):
            return 1.2
        return 1.4 if is_peer else 1.8 if is_same_type else 2.2 if is_used_alike and uses != {"()"} else None

    def _type(self, key: str) -> str:
        is_shared = self._file is not self and (key.startswith(".") or key in self._module.constants)
        return self._types.get(key) or (self._file._type(key) if is_shared else "")

    def _hint(self, annotation: ast.expr | None) -> str:
        return self._module.text_of(annotation).strip("'\"") if annotation else ""

    def _declare(self, key: str, annotation: ast.expr | None) -> None:
        hint = self._hint(annotation)
        if re.search(r"\| None$|^(\w+\.)?Optional", hint):
            self._optional.add(key)
            hint = re.sub(r" \| None$|^(?:\w+\.)?Optional\[(.*)\]$", r"\1", hint)
        if found := _hinted_type(hint):
            self._hints[key], self._types[key] = hint, found

    def _relate(self, *nodes: ast.AST) -> None:
        """Notes that these are used together, and so probably have one type."""
        found = next(filter(None, map(self.of, nodes)), "")
        keys = [key for key in map(key_of, nodes) if key]
        for one, other in itertools.permutations(keys, 2):
            self._peers[one].add(other)
        for key in keys if found else ():
            self._types.setdefault(key, found)

    def _learn(self, node: ast.AST) -> None:
        match node:
            case ast.Name() | ast.Constant() | ast.Load() | ast.Store():
                pass
            case ast.Attribute(value, attribute):
                self._uses[key_of(value)].add(attribute)
            case ast.Call(callee, arguments):
                self._uses[key_of(callee)].add("()")
                if name_of(node) in ("min", "max", "range") and len(arguments) > 1:
                    self._relate(*arguments)
            case ast.arguments():
                for each in (*node.posonlyargs, *node.args, *node.kwonlyargs):
                    self._declare(each.arg, each.annotation)
                for each, default in defaults_of(node):
                    self._relate(ast.Name(each.arg), default)
                    if isinstance(default, ast.Constant) and default.value is None:
                        self._optional.add(each.arg)
            case ast.AnnAssign(target, annotation):
                is_field = isinstance(self._module.parents[node], ast.ClassDef)
                self._declare(f".{key_of(target)}" if is_field else key_of(target), annotation)
            case ast.Assign([target], value):
                is_field = isinstance(self._module.parents[node], ast.ClassDef)
                self._relate(ast.Attribute(target, name_of(target)) if is_field else target, value)
                self._relate_to_source(target, value)
            case ast.AugAssign(left, ast.Add() | ast.Sub(), right) | ast.BinOp(left, ast.Add() | ast.Sub(), right):
                self._relate(left, right)
            case ast.Compare(left, [operator, *_], others):
                if not isinstance(operator, ast.In | ast.NotIn | ast.Is | ast.IsNot):
                    self._relate(left, *others)
            case ast.IfExp(_, body, orelse):
                self._relate(body, orelse)
            case ast.Subscript(value):
                self._uses[key_of(value)].add("[]")
            case ast.For(target, source) | ast.comprehension(target, source):
                self._uses[key_of(source)].add("for")
                if name_of(source) in ("range", "enumerate"):
                    self._relate(getattr(target, "elts", [target])[0], ast.Constant(0))
        if isinstance(node, FUNCTIONS) and any(name_of(each).endswith("property") for each in node.decorator_list):
            self._declare(f".{node.name}", node.returns)

    def _relate_to_source(self, target: ast.expr, value: ast.expr) -> None:
        """`clean = raw.strip()` is easily mixed up with `raw`."""
        match value:
            case ast.Call(ast.Attribute(source, "strip" | "lower" | "upper" | "copy" | "replace" | "casefold")):
                self._relate(target, source)
            case ast.Call(ast.Name("sorted" | "min" | "max" | "abs" | "round"), [_, _, *_] | [ast.Name()] as sources):
                if name_of(value) in ("sorted", "abs") or len(sources) > 1:
                    self._relate(target, *sources)
            case ast.BinOp(source, ast.Add() | ast.Sub()) | ast.Subscript(source, ast.Slice()):
                self._relate(target, source)


def _hinted_type(hint: str) -> str:
    head = hint.partition("[")[0].rpartition(".")[2]
    return "" if head in ("Any", "object", "None", "Union") else _TYPES.get(head, head)
