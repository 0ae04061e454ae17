"""Guesses the type of a parameter that declares none: from its default, the file's calls, and how it is used."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.nodes import enclosing, kind_of, member_named, outwards
from bugs_buddy.languages.typescript.syntax import CLASSES, FUNCTIONS, field, parts, unquoted, unwrapped, walk
from bugs_buddy.languages.typescript.types import model
from bugs_buddy.languages.typescript.types.index import Definition, Scope
from bugs_buddy.languages.typescript.types.model import (
    BUILTINS,
    Parameter,
    Type,
    array_of,
    decoded,
    object_of,
    optional,
    union,
)
from bugs_buddy.languages.typescript.types.reader import Reader
from bugs_buddy.languages.typescript.types.uses import Uses, uses_of
from bugs_buddy.languages.typescript.types.values import expression_type, literal_type

_DEEPEST = 4
_MOST_CALLS = 12
_LONGEST_CALLEE = 100
_LITERALS = ("number", "string", "template_string", "true", "false", "array", "object", "regex", "unary_expression")
_SIMPLE = {
    "number": model.NUMBER,
    "string": model.STRING,
    "boolean": model.BOOLEAN,
    "bigint": model.BIGINT,
    "function": Type("function", of=(model.UNTYPED,)),
    "promise": Type("promise", of=(model.UNTYPED,)),
    **{name: Type("builtin", name) for name in BUILTINS},
}
# If uses disagree, the more particular one wins: a Date can be subtracted, and a Map has `forEach`.
_BY_STRENGTH = ("function", "promise", "Date", "RegExp", "map", "set", "string", "array", "bigint", "number")
_HINTS_BY_STRENGTH: tuple[str, ...] = ("array", "record", "number", "string")


@dataclass(frozen=True)
class Guesser:
    """Guesses the parameters of the function at `scope.node`."""

    reader: Reader
    scope: Scope
    read_parameters: Callable[[Reader, Scope], list[Parameter]]
    """Reads the parameters of another function, to which this one passes a value."""

    def guess(self, target: Node, default: Node | None, at: int, *, is_rest: bool) -> tuple[Type, bool]:
        """Returns the type of the parameter at that position, and whether it may be wrong."""
        shape = self._informative_type(default, self.scope)
        if certain := shape if target.type == "identifier" else self._from_defaults(target):
            return certain, False
        uses = uses_of([target])
        if is_rest:
            return array_of(self._from_calls(at) or self._item(uses, 0)), True
        used = self._from_uses(uses, 0)
        if target.type == "array_pattern":
            used = Type("tuple", of=tuple(self._part([each], 0) for each in uses.items))
        shape = _reconciled(self._from_calls(at) or shape, used)
        if shape == model.UNTYPED and kind_of(default) in ("array", "object"):
            shape = array_of(model.UNTYPED) if kind_of(default) == "array" else model.EMPTY_OBJECT
        elif kind_of(default) == "array" and shape.kind != "array":
            shape = array_of(self._item(uses, 0))
        return union([shape, model.NULL]) if kind_of(default) == "null" and shape != model.UNTYPED else shape, True

    def _informative_type(self, value: Node | None, scope: Scope) -> Type | None:
        """Returns an expression's type, unless that says little, as with `null`, `[]` and `{}`."""
        shape = expression_type(self.reader, value, scope)
        is_empty = shape in (model.UNTYPED, model.NULL, model.UNDEFINED, array_of(model.UNTYPED), model.EMPTY_OBJECT)
        return shape if shape.can_be_generated and not is_empty else None

    def _from_defaults(self, pattern: Node) -> Type | None:
        """Reads a pattern such as `{ width = 80, trim = false }`, which leaves nothing to guess."""
        fields = {}
        for each in parts(pattern) if pattern.type == "object_pattern" else ():
            if not (shape := self._informative_type(field(field(each, "value") or each, "right"), self.scope)):
                return None
            fields[unquoted(field(each, "key") or field(each, "left"))] = optional(shape)
        return object_of(fields) if fields else None

    def _from_calls(self, at: int) -> Type | None:
        """Returns the type of the literals that the file's own calls pass at that position."""
        path, function = self.scope.path, self.scope.node
        own = self.reader.index.declaration_of(path, function)
        if own is None:
            return None
        owner, _, name = own.name.rpartition(".")
        if name == "constructor":
            callees, home = [owner], None
        elif own.is_method:
            callees, home = [f"this.{name}"], enclosing(function, CLASSES)
        else:
            callees, home = [own.reach or name, own.name], None
        calls, found = _calls(self.reader.index.root(path)), list[Type]()
        for arguments in [each for callee in dict.fromkeys(callees) for each in calls.get(callee, ())][:_MOST_CALLS]:
            value = next(iter(parts(arguments)[at:]), None)
            if value and value.type in (*_LITERALS, *FUNCTIONS) and (home is None or home in outwards(arguments)):
                found += filter(None, [self._informative_type(value, Scope(path, value))])
        return union(found) if found else None

    def _part(self, nodes: list[Node], depth: int) -> Type:
        """Guesses the type of a field or an item, from the expressions that stand for it."""
        uses = uses_of(nodes)
        return optional(self._from_uses(uses, depth + 1), uses.may_be_missing or "undefined" in uses.tested)

    def _item(self, uses: Uses, depth: int) -> Type:
        return model.NUMBER if "numbers" in uses.kinds else self._part(uses.items, depth).required

    def _from_uses(self, uses: Uses, depth: int) -> Type:
        if depth > _DEEPEST:
            return model.UNTYPED
        needed = next((each for each in _BY_STRENGTH if each in uses.kinds), None)
        is_sequence = bool({"sequence", "iterable"} & set(uses.kinds))
        tested = [self._of_kind(each, uses, depth) for each in dict.fromkeys(uses.tested) if each != "undefined"]
        if needed and not (needed == "number" and (uses.fields or is_sequence)):
            is_own_method = needed in ("map", "set", "RegExp", "array") and set(uses.fields) - {"size", "lastIndex"}
            shape = model.UNTYPED if is_own_method else self._of_kind(needed, uses, depth)
        elif uses.fields and "object" not in uses.tested:
            shape = self._of_kind("object", uses, depth)
        elif tested:
            shape = model.UNTYPED
        elif is_sequence:
            items = self._item(uses, depth)
            is_text = "string" in uses.hints or (model.STRING in items.alternatives and _are_characters(items))
            is_text = is_text or (uses.is_named_like_text and items.kind != "object")
            shape = model.STRING if is_text else array_of(items)
        else:
            shape = self._from_hints(uses, depth)
        known = [each for each in (*tested, shape) if each != model.UNTYPED]
        return union(known) if known else model.UNTYPED

    def _from_hints(self, uses: Uses, depth: int) -> Type:
        others = [self._informative_type(each, Scope(self.scope.path, each)) for each in uses.others]
        if plain := [each for each in others if each and each in (model.NUMBER, model.STRING, model.BOOLEAN)]:
            words = [literal_type(each) for each in uses.others if each.type == "string"]
            return union([*filter(None, words), *plain])
        if "record" in uses.kinds:
            return self._of_kind("record", uses, depth)
        if passed := next(filter(None, (self._from_callee(*each) for each in uses.passed_to[:4])), None):
            return passed
        hint = next((each for each in _HINTS_BY_STRENGTH if each in uses.hints), None)
        hint = hint or ("boolean" if "boolean" in uses.hints and not uses.passed_to else None)
        return self._of_kind(hint, uses, depth) if hint else model.UNTYPED

    def _from_callee(self, callee: Node, at: int) -> Type | None:
        """Returns the type that another function of the project takes at that position."""
        found = _function_called(self.reader, self.scope.path, callee)
        if found is None:
            return None

        def parameter() -> Type:
            taken = self.read_parameters(self.reader, found.scope)[at : at + 1]
            return taken[0].type.required if taken and not taken[0].is_rest else model.UNTYPED

        shape = self.reader.table.once_unless_recursive(("parameter", found, at), parameter)
        return shape if shape and shape.kind not in ("untyped", "any", "unsupported") else None

    def _of_kind(self, kind: str, uses: Uses, depth: int) -> Type:
        if kind == "object" and uses.fields:
            return object_of({key: self._part(nodes, depth) for key, nodes in uses.fields.items()})
        if kind in ("array", "set"):
            return Type("set" if kind == "set" else "array", of=(self._item(uses, depth),))
        if kind in ("map", "record", "object"):
            return Type("map" if kind == "map" else "record", of=(model.STRING, self._item(uses, depth)))
        return _SIMPLE.get(kind, model.UNTYPED)


def _reconciled(shown: Type | None, used: Type) -> Type:
    """Combines an example's type with what the body does, since the example may lack a field that it reads."""
    if shown is None or shown.kind != used.kind:
        return shown or used
    if shown.kind == "array":
        return array_of(_reconciled(shown.of[0], used.of[0]))
    if shown.kind != "object":
        return shown
    read, given = used.fields, shown.fields
    return object_of(
        {key: optional(each) for key, each in read.items() if key not in given}
        | {key: optional(each, read.get(key, each).kind == "optional") for key, each in given.items()}
    )


@lru_cache(16)
def _calls(root: Node) -> dict[str, list[Node]]:
    """Returns the argument lists of a file's calls, by the text of what is called."""
    found: dict[str, list[Node]] = {}
    for node in walk(root):
        callee, arguments = field(node, "function") or field(node, "constructor"), field(node, "arguments")
        if callee and arguments and callee.end_byte - callee.start_byte < _LONGEST_CALLEE:
            found.setdefault(text_of(callee), []).append(arguments)
    return found


def _are_characters(items: Type) -> bool:
    literals = [each for each in items.alternatives if each.kind == "literal"]
    return bool(literals) and all(len(decoded(each.text)) == 1 for each in literals)


def _function_called(reader: Reader, path: str, callee: Node) -> Definition | None:
    if text_of(field(callee, "object")) == "this":
        owner = enclosing(callee, CLASSES)
        node = member_named(owner, text_of(field(callee, "property"))) if owner else None
    elif found := next(iter(reader.index.find(text_of(callee), Scope(path, callee))), None):
        path, node = found.path, unwrapped(field(found.node, "value")) or found.node
        node = member_named(node, "constructor") if node.type in CLASSES else node
    else:
        return None
    return Definition(path, node) if node is not None and node.type in FUNCTIONS else None
