"""Evaluates the operators on types: `&`, `keyof`, indexing, `Record` and template literals."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import partial, reduce
from itertools import product

from bugs_buddy.languages.typescript.types import model
from bugs_buddy.languages.typescript.types.model import (
    Type,
    UnreadableError,
    decoded,
    object_of,
    optional,
    string_literal,
    union,
)
from bugs_buddy.languages.typescript.types.reader import Reader

_MOST_COMBINATIONS = 400
_PRIMITIVES = ("number", "string", "bigint", "literal", "template")
_BRAND = re.compile(r"([\w$]+\.)*\$?(brand|tag)(ed)?<.*", re.IGNORECASE)


def structure(reader: Reader, shape: Type) -> Type:
    """Resolves a type, and turns an instance of a class into an object type of its public members."""
    shape = reader.table.resolved(shape)
    return reader.public_members[shape.text]() if shape.kind == "instance" else shape


def key_text(reader: Reader, key: Type) -> str:
    """Returns the property name that a literal type stands for."""
    key = reader.enum_values.get(key, key)
    if key.kind != "literal":
        raise UnreadableError
    if key.text.startswith('"'):
        return decoded(key.text)
    return str(int(key.text, 0)) if re.fullmatch(r"0x[\da-f]{1,13}", key.text, re.IGNORECASE) else key.text


def without_undefined(shape: Type) -> Type:
    return union(each for each in shape.alternatives if each != model.UNDEFINED) if shape != model.UNDEFINED else shape


def record(reader: Reader, key: Type, value: Type) -> Type:
    keys = reader.table.alternatives(key)
    if any(each.kind == "unsupported" for each in keys):
        raise UnreadableError
    if value == model.NEVER:
        return model.EMPTY_OBJECT
    if fixed := [each for each in keys if each.kind == "literal"]:
        return object_of({key_text(reader, each): value for each in fixed})
    usable = [model.STRING if each.kind == "any" else each for each in keys if each.kind != "builtin"]
    return Type("record", of=(union(usable), value)) if usable else model.EMPTY_OBJECT


def keys_of(reader: Reader, shape: Type) -> Type:
    every = [structure(reader, each) for each in reader.table.alternatives(shape)]
    if len(every) == 1 and every[0].kind == "record" and every[0] is not model.ANY_OBJECT:
        return every[0].of[0]
    if not every or any(each.kind != "object" for each in every):
        raise UnreadableError
    shared = (key for key in every[0].keys if all(key in each.keys for each in every) and not key.startswith("["))
    return union(map(string_literal, shared))


def indexed(reader: Reader, owner: Type, key: Type) -> Type:
    keys = reader.table.alternatives(key)
    return union(
        _item(reader, structure(reader, each), one) for each in reader.table.alternatives(owner) for one in keys
    )


def _item(reader: Reader, owner: Type, key: Type) -> Type:
    name = key_text(reader, key) if key.kind == "literal" else None
    if owner.kind == "record":
        return owner.of[1]
    if owner.kind == "array" and (key == model.NUMBER or (name or "").isdecimal()):
        return owner.of[0]
    if owner.kind == "tuple" and key == model.NUMBER:
        return union(each.required for each in owner.of)
    if owner.kind in ("array", "tuple") and name == "length":
        return model.NUMBER if owner.kind == "array" else Type("literal", str(len(owner.of)))
    items = {str(at): each for at, each in enumerate(owner.of)} if owner.kind == "tuple" else owner.fields
    if name is None or name not in items:
        raise UnreadableError
    return union([items[name].of[0], model.UNDEFINED]) if items[name].kind == "optional" else items[name]


def template(reader: Reader, pieces: Sequence[Type]) -> Type:
    """Returns a template literal type. If it allows few strings, they are listed, so that they can be keys."""
    options = [reader.table.alternatives(each) for each in pieces]
    is_finite = all(reader.enum_values.get(one, one).kind == "literal" for each in options for one in each)
    if is_finite and math.prod(map(len, options)) <= _MOST_COMBINATIONS:
        return union(string_literal("".join(key_text(reader, one) for one in each)) for each in product(*options))
    if any(one.kind not in _PRIMITIVES for each in options for one in each):
        raise UnreadableError
    return Type("template", of=tuple(map(union, options)))


def intersection(reader: Reader, shapes: Sequence[Type]) -> Type:
    options = [reader.table.alternatives(each) for each in shapes]
    if math.prod(map(len, options)) > _MOST_COMBINATIONS * 25 or sum(map(len, options)) > _MOST_COMBINATIONS:
        raise UnreadableError
    found = union(reduce(lambda left, right: _both(reader, left, right), each) for each in product(*options))
    if len(found.alternatives) > _MOST_COMBINATIONS:
        raise UnreadableError
    return found


def _both(reader: Reader, left: Type, right: Type) -> Type:
    if left == right or model.NEVER in (left, right):
        return left if left == right else model.NEVER
    for one, other in ((left, right), (right, left)):
        if other.kind == "any":
            return one
        is_brand = other.kind in ("object", "record") or bool(_BRAND.fullmatch(other.text))
        if (one.kind in _PRIMITIVES and is_brand) or (other == model.EMPTY_OBJECT and one.kind != "any"):
            return model.NEVER if one in (model.NULL, model.UNDEFINED) else one
        if one.kind == "object" and other.kind == "record":
            return one
    if left.kind in _PRIMITIVES and right.kind in _PRIMITIVES:
        return (
            left if is_assignable(reader, left, right) else right if is_assignable(reader, right, left) else model.NEVER
        )
    if left.kind != "object" or right.kind != "object":
        raise UnreadableError
    fields = left.fields
    for key, shape in right.fields.items():
        if (other := fields.get(key, shape)) != shape:
            both = reader.table.attempt(key, partial(intersection, reader, [other.required, shape.required]))
            shape = optional(both, other.kind == shape.kind == "optional")
        fields[key] = shape
    return model.NEVER if model.NEVER in fields.values() else object_of(fields)


def is_assignable(reader: Reader, source: Type, target: Type, depth: int = 0) -> bool:
    """Says whether every value of `source` is one of `target`. Raises UnreadableError if it can't tell."""
    if source == target or target.kind == "any":
        return True
    if depth > 4:
        raise UnreadableError
    sources, targets = reader.table.alternatives(source), reader.table.alternatives(target)
    if (sources, targets) != ((source,), (target,)):
        return all(one in targets or any(is_assignable(reader, one, e, depth + 1) for e in targets) for one in sources)
    if source.kind in _PRIMITIVES and target.kind in _PRIMITIVES:
        return _is_primitive_assignable(reader.enum_values.get(source, source), target)
    if source.kind == target.kind == "object":
        has = source.fields
        return all(
            (has[key].kind != "optional" or wanted.kind == "optional")
            and is_assignable(reader, has[key].required, wanted.required, depth + 1)
            if key in has
            else wanted.kind == "optional"
            for key, wanted in target.fields.items()
        )
    if source.kind == target.kind == "array":
        return is_assignable(reader, source.of[0], target.of[0], depth + 1)
    if source.kind == "function" and target is model.ANY_FUNCTION:
        return True
    is_known = not {source.kind, target.kind} & {"unsupported", "any", "untyped"} and target != model.EMPTY_OBJECT
    if is_known and (source.kind in _PRIMITIVES or target.kind in _PRIMITIVES):
        return False
    raise UnreadableError


def _is_primitive_assignable(source: Type, target: Type) -> bool:
    is_text = source.kind == "template" or source.text.startswith('"')
    if source.kind == "unsupported" or (is_text and target.kind == "template"):
        raise UnreadableError
    if target.kind == "string":
        return is_text
    if target.kind in ("number", "bigint") and re.match(r"-?[\d.]", source.text):
        return source.text.endswith("n") == (target.kind == "bigint")
    return source == target
