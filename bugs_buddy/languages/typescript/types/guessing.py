"""The type of a parameter that has none declared: from its default, the file's calls, or the body's use of it."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.kinds import BUILTINS, Type
from bugs_buddy.languages.typescript.syntax import CLASSES, FUNCTIONS, field, parts, unquoted, unwrapped, walk
from bugs_buddy.languages.typescript.types import classes, functions, shapes, values
from bugs_buddy.languages.typescript.types.scopes import Found, Scope, outwards
from bugs_buddy.languages.typescript.types.shapes import (
    NULL,
    NUMBER,
    STRING,
    UNDEFINED,
    UNTYPED,
    array_of,
    choices,
    object_of,
    optional,
    present,
    union,
)
from bugs_buddy.languages.typescript.types.uses import Uses, uses_of

if TYPE_CHECKING:
    from bugs_buddy.languages.typescript.types.reading import Reader

_DEEPEST = 4
_MOST_CALLS = 12
_LONGEST_CALLEE = 100
_LITERALS = ("number", "string", "template_string", "true", "false", "array", "object", "regex", "unary_expression")
_SIMPLE = {
    "number": NUMBER,
    "string": STRING,
    "boolean": shapes.BOOLEAN,
    "bigint": Type("bigint"),
    "function": Type("function", of=(UNTYPED,)),
    "promise": Type("promise", of=(UNTYPED,)),
    **{name: Type("builtin", name) for name in BUILTINS},
}
# Where uses disagree, the more particular one wins: a Date can be subtracted, and a Map has `forEach`.
_BY_STRENGTH = ("function", "promise", "Date", "RegExp", "map", "set", "string", "array", "bigint", "number")
_HINTS_BY_STRENGTH: tuple[str, ...] = ("array", "record", "number", "string")


def type_of(
    reader: Reader, scope: Scope, target: Node, default: Node | None, at: int, *, is_rest: bool
) -> tuple[Type, bool]:
    """The type, and whether it is a guess."""
    shape = _telling(reader, scope, default)
    if certain := shape if target.type == "identifier" else _all_defaults(reader, scope, target):
        return certain, False
    uses = uses_of([target])
    if is_rest:
        return array_of(_called_with(reader, scope, at) or _items(reader, scope, uses, 0)), True
    used = _from_uses(reader, scope, uses, 0)
    if target.type == "array_pattern":
        used = Type("tuple", of=tuple(_part(reader, scope, [each], 0) for each in uses.items))
    shape = _reconciled(_called_with(reader, scope, at) or shape, used)
    if shape == UNTYPED and default is not None and default.type in ("array", "object"):
        shape = array_of(UNTYPED) if default.type == "array" else object_of({})
    elif default is not None and default.type == "array" and shape.kind != "array":
        shape = array_of(_items(reader, scope, uses, 0))
    return union([shape, NULL]) if default is not None and default.type == "null" and shape != UNTYPED else shape, True


def _all_defaults(reader: Reader, scope: Scope, pattern: Node) -> Type | None:
    """`{ width = 80, trim = false }` leaves nothing to guess."""
    fields = {}
    for each in parts(pattern) if pattern.type == "object_pattern" else ():
        if not (shape := _telling(reader, scope, field(field(each, "value") or each, "right"))):
            return None
        fields[unquoted(field(each, "key") or field(each, "left"))] = optional(shape)
    return object_of(fields) if fields else None


def _telling(reader: Reader, scope: Scope, value: Node | None) -> Type | None:
    """Its type, unless that says little, as with `null`, `[]` and `{}`."""
    shape = values.type_of(reader, value, scope)
    is_empty = shape in (UNTYPED, NULL, UNDEFINED, array_of(UNTYPED), object_of({}))
    return None if is_empty or not shapes.can_be_made(shape) else shape


def _reconciled(shown: Type | None, used: Type) -> Type:
    """An example may lack a field that the body reads."""
    if shown is None or shown.kind != used.kind:
        return shown or used
    if shown.kind == "array":
        return array_of(_reconciled(shown.of[0], used.of[0]))
    if shown.kind != "object":
        return shown
    read, given = shapes.fields_of(used), shapes.fields_of(shown)
    return object_of(
        {key: optional(each) for key, each in read.items() if key not in given}
        | {key: optional(each, read.get(key, each).kind == "optional") for key, each in given.items()}
    )


def _called_with(reader: Reader, scope: Scope, at: int) -> Type | None:
    calls, found = _calls(reader.index.root(scope.path)), list[Type]()
    own = next((each for each in reader.index.declarations(scope.path).values() if each.node == scope.node), None)
    if own is None:
        return None
    owner, _, name = own.name.rpartition(".")
    callees = [owner] if name == "constructor" else [f"this.{name}"] if own.is_method else [own.reach or name, own.name]
    home = (
        next((each for each in outwards(scope.node) if each.type in CLASSES), None) if name != "constructor" else None
    )
    for arguments in [each for callee in dict.fromkeys(callees) for each in calls.get(callee, ())][:_MOST_CALLS]:
        value = next(iter(parts(arguments)[at:]), None)
        is_elsewhere = own.is_method and home is not None and home not in outwards(arguments)
        if value is not None and not is_elsewhere and (value.type in _LITERALS or value.type in FUNCTIONS):
            found += filter(None, [_telling(reader, Scope(scope.path, value), value)])
    return union(found) if found else None


@lru_cache(16)
def _calls(root: Node) -> dict[str, list[Node]]:
    """The argument lists, by what is called."""
    found: dict[str, list[Node]] = {}
    for node in walk(root):
        callee, arguments = field(node, "function") or field(node, "constructor"), field(node, "arguments")
        if callee and arguments and callee.end_byte - callee.start_byte < _LONGEST_CALLEE:
            found.setdefault(text_of(callee), []).append(arguments)
    return found


def _part(reader: Reader, scope: Scope, nodes: list[Node], depth: int) -> Type:
    uses = uses_of(nodes)
    shape = _from_uses(reader, scope, uses, depth + 1)
    return optional(shape, uses.may_be_missing or "undefined" in uses.tested)


def _items(reader: Reader, scope: Scope, uses: Uses, depth: int) -> Type:
    return NUMBER if "numbers" in uses.kinds else present(_part(reader, scope, uses.items, depth))


def _from_uses(reader: Reader, scope: Scope, uses: Uses, depth: int) -> Type:
    if depth > _DEEPEST:
        return UNTYPED
    needed = next((each for each in _BY_STRENGTH if each in uses.kinds), None)
    is_sequence = bool({"sequence", "iterable"} & set(uses.kinds))
    tested = [_of_kind(reader, scope, each, uses, depth) for each in dict.fromkeys(uses.tested) if each != "undefined"]
    if needed and not (needed == "number" and (uses.fields or is_sequence)):
        is_own_method = needed in ("map", "set", "RegExp", "array") and set(uses.fields) - {"size", "lastIndex"}
        shape = UNTYPED if is_own_method else _of_kind(reader, scope, needed, uses, depth)
    elif uses.fields and "object" not in uses.tested:
        shape = _of_kind(reader, scope, "object", uses, depth)
    elif tested:
        shape = UNTYPED
    elif is_sequence:
        items = _items(reader, scope, uses, depth)
        is_text = "string" in uses.hints or (STRING in choices(items) and _are_characters(items))
        is_text = is_text or (uses.is_named_like_text and items.kind != "object")
        shape = STRING if is_text else array_of(items)
    else:
        shape = _suggested(reader, scope, uses, depth)
    known = [each for each in (*tested, shape) if each != UNTYPED]
    return union(known) if known else UNTYPED


def _are_characters(items: Type) -> bool:
    literals = [each for each in choices(items) if each.kind == "literal"]
    return bool(literals) and all(len(shapes.decoded(each.text)) == 1 for each in literals)


def _suggested(reader: Reader, scope: Scope, uses: Uses, depth: int) -> Type:
    others = [shape for each in uses.others if (shape := _telling(reader, Scope(scope.path, each), each))]
    if plain := [each for each in others if each in (NUMBER, STRING, shapes.BOOLEAN)]:
        words = [values.literal(each) for each in uses.others if each.type == "string"]
        return union([*filter(None, words), *plain])
    if "record" in uses.kinds:
        return _of_kind(reader, scope, "record", uses, depth)
    if passed := next(filter(None, (_taken(reader, scope, *each) for each in uses.passed_to[:4])), None):
        return passed
    hint = next((each for each in _HINTS_BY_STRENGTH if each in uses.hints), None)
    hint = hint or ("boolean" if "boolean" in uses.hints and not uses.passed_to else None)
    return _of_kind(reader, scope, hint, uses, depth) if hint else UNTYPED


def _taken(reader: Reader, scope: Scope, callee: Node, at: int) -> Type | None:
    """What another function of the project takes there."""
    found = _function_called(reader, scope.path, callee)
    if found is None:
        return None

    def parameter() -> Type:
        taken = functions.read(reader, found.scope, only_parameters=True).parameters[at : at + 1]
        return present(taken[0].type) if taken and not taken[0].is_rest else UNTYPED

    shape = reader.ledger.unless_open(("parameter", found, at), parameter)
    return shape if shape and shape.kind not in ("untyped", "any", "unsupported") else None


def _function_called(reader: Reader, path: str, callee: Node) -> Found | None:
    if text_of(field(callee, "object")) == "this":
        owner = next((each for each in outwards(callee) if each.type in CLASSES), None)
        node = classes.member_named(owner, text_of(field(callee, "property"))) if owner else None
    elif found := next(iter(reader.find(text_of(callee), Scope(path, callee))), None):
        path, node = found.path, unwrapped(field(found.node, "value")) or found.node
        node = classes.member_named(node, "constructor") if node.type in CLASSES else node
    else:
        return None
    return Found(path, node) if node is not None and node.type in FUNCTIONS else None


def _of_kind(reader: Reader, scope: Scope, kind: str, uses: Uses, depth: int) -> Type:
    if kind == "object" and uses.fields:
        return object_of({key: _part(reader, scope, nodes, depth) for key, nodes in uses.fields.items()})
    if kind in ("array", "set"):
        return Type("set" if kind == "set" else "array", of=(_items(reader, scope, uses, depth),))
    if kind in ("map", "record", "object"):
        return Type("map" if kind == "map" else "record", of=(STRING, _items(reader, scope, uses, depth)))
    return _SIMPLE.get(kind, UNTYPED)
