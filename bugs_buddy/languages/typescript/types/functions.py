"""A function's parameters and result, from wherever they are declared."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.kinds import Parameter, Type
from bugs_buddy.languages.typescript.syntax import bound_names, field, parts
from bugs_buddy.languages.typescript.types import elsewhere, guessing, shapes
from bugs_buddy.languages.typescript.types.jsdoc import Documented, Entry, comment_above, documented
from bugs_buddy.languages.typescript.types.scopes import Scope
from bugs_buddy.languages.typescript.types.shapes import ANY, LEFT_OUT, array_of, can_be_made, optional, present, union

if TYPE_CHECKING:
    from bugs_buddy.languages.typescript.types.reading import Reader

_MOST_OVERLOADS = 12
_VAGUE = (shapes.ANY_OBJECT, array_of(ANY))


@dataclass
class Function:
    parameters: list[Parameter]
    returns: Type = ANY
    this: Type | None = None


@dataclass(frozen=True)
class _Slot:
    """A parameter as it is written."""

    target: Node
    annotation: Node | None = None
    default: Node | None = None
    is_optional: bool = False
    is_rest: bool = False

    def parameter(self, at: int, shape: Type, *, is_guessed: bool = False) -> Parameter:
        is_name = self.target.type in ("identifier", "undefined")
        return Parameter(
            name=text_of(self.target) if is_name else f"arg{at}",
            type=present(shape) if self.is_rest else optional(shape, self.is_optional),
            pattern="" if is_name else text_of(self.target),
            default=text_of(self.default),
            is_rest=self.is_rest,
            is_guessed=is_guessed,
        )


def read(reader: Reader, scope: Scope, *, only_parameters: bool = False) -> Function:
    """`scope.node` is the function."""
    node, slots = scope.node, _slots(scope.node)
    comment = documented(comment_above(node))
    overloads = [_as_declared(reader, *each) for each in elsewhere.overloads(reader, scope)[:_MOST_OVERLOADS]]
    if overloads:
        return _fitted(slots, _merged(overloads))
    context = elsewhere.contextual_type(reader, scope)
    source = reader.source_of(context) if context else None
    outer = _fitted(slots, _as_declared(reader, *source)) if source else None
    parameters = []
    for at, slot in enumerate(slots):
        reader.ledger.renew()
        if slot.annotation is not None:
            parameters.append(slot.parameter(at, reader.read(slot.annotation, scope)))
        elif outer is not None:
            parameters += outer.parameters[at : None if slot.is_rest else at + 1]
        elif context is not None and context.kind == "unsupported":
            parameters.append(slot.parameter(at, context))
        else:
            parameters.append(_undeclared(reader, scope, slots, at, comment))
    parameters = _spread(reader, parameters)
    if only_parameters:
        return Function(parameters)
    reader.ledger.renew()
    returns = reader.read_text(comment.returns, scope) if comment.returns else ANY
    if outer and outer.returns != shapes.UNDEFINED:  # A function of the type `() => void` may return anything.
        returns = outer.returns
    if annotation := field(node, "return_type"):
        returns = reader.read(annotation, scope)
    this = _this(reader, node, scope) or (reader.read_text(comment.this, scope) if comment.this else None)
    return Function(parameters, returns, this)


def _undeclared(reader: Reader, scope: Scope, slots: list[_Slot], at: int, comment: Documented) -> Parameter:
    slot, entry = slots[at], _entry(slots, at, comment.parameters)
    inline = (
        documented(comment_above(slot.target.parent or slot.target)).type if slot.target.parent != scope.node else ""
    )
    written = inline or (entry.type if entry else "")
    is_optional = bool(entry and entry.is_optional)
    shape = reader.read_text(written, scope) if written else None
    if shape is not None and slot.is_rest and ((entry and entry.is_rest) or shape.kind not in ("array", "tuple")):
        shape = array_of(shape)
    if shape is not None and shape not in _VAGUE:
        is_partly_vague = any(each in _VAGUE for each in shapes.choices(shape))
        return slot.parameter(at, optional(shape, is_optional), is_guessed=is_partly_vague)
    guess, is_guessed = guessing.type_of(reader, scope, slot.target, slot.default, at, is_rest=slot.is_rest)
    if shape is not None:  # `{Object}` and `{Array}` don't say what must be inside.
        is_sharper = present(guess).kind == ("array" if shape.kind == "array" else "object")
        is_sharper = is_sharper and present(guess) != array_of(shapes.UNTYPED)
        guess, is_guessed = present(guess) if is_sharper else shape, True
    return slot.parameter(at, optional(guess, is_optional), is_guessed=is_guessed)


def _entry(slots: list[_Slot], at: int, entries: list[Entry]) -> Entry | None:
    """By its name, or for a pattern or a tag that has none, by its place."""
    names = [text_of(each.target) for each in slots]
    if named := next((each for each in entries if each.name == names[at]), None):
        return named
    if at >= len(entries) or entries[at].name in names:
        return None
    if slots[at].target.type == "identifier":
        return entries[at] if len(entries) == len(slots) else None
    bound = bound_names(slots[at].target)
    if entries[at].name in bound and not entries[at].fields:  # Each field has a tag, as if it were a parameter.
        return Entry("", fields=[each for each in entries if each.name in bound])
    return entries[at]


def _slots(function: Node) -> list[_Slot]:
    if lone := field(function, "parameter"):
        return [_Slot(lone)]
    slots = []
    for each in parts(field(function, "parameters")):
        target, default = field(each, "pattern"), field(each, "value")
        if target is not None and target.type != "this":
            is_rest, is_optional = target.type == "rest_pattern", each.type == "optional_parameter" or bool(default)
            slots.append(
                _Slot(parts(target)[0] if is_rest else target, field(each, "type"), default, is_optional, is_rest)
            )
    return slots


def _this(reader: Reader, function: Node, scope: Scope) -> Type | None:
    first = next(iter(parts(field(function, "parameters"))), None)
    return reader.read(field(first, "type"), scope) if text_of(field(first, "pattern")) == "this" else None


def _as_declared(reader: Reader, node: Node, scope: Scope) -> Function:
    reader.ledger.renew()
    parameters = [slot.parameter(at, reader.read(slot.annotation, scope)) for at, slot in enumerate(_slots(node))]
    return Function(
        _spread(reader, parameters), reader.read(field(node, "return_type"), scope), _this(reader, node, scope)
    )


def _spread(reader: Reader, parameters: list[Parameter]) -> list[Parameter]:
    """A rest is always an array: one that is a tuple becomes a parameter for each item."""
    if not parameters or not (last := parameters[-1]).is_rest or last.type.kind in ("array", "unsupported"):
        return parameters
    shape = reader.ledger.settled(last.type)
    if shape.kind == "tuple":
        return parameters[:-1] + [Parameter(f"arg{at}", each) for at, each in enumerate(shape.of, len(parameters) - 1)]
    shape = array_of(shape) if shape.kind == "any" else shape
    return [
        *parameters[:-1],
        replace(last, type=shape if shape.kind == "array" else shapes.unsupported(f"...{last.name}")),
    ]


def _merged(overloads: list[Function]) -> Function:
    """The fullest overload, widened by each that differs from it in one place. So every call fits some overload."""
    base = max(overloads, key=lambda f: (all(can_be_made(present(p.type)) for p in f.parameters), len(f.parameters)))
    parameters = list(base.parameters)
    for other in overloads:
        if len(other.parameters) > len(parameters) or any(each.is_rest for each in (*parameters, *other.parameters)):
            continue
        theirs = [each.type for each in other.parameters] + [LEFT_OUT] * (len(parameters) - len(other.parameters))
        differing = [at for at, each in enumerate(parameters) if each.type != theirs[at]]
        if len(differing) == 1:
            pair = (parameters[differing[0]].type, theirs[differing[0]])
            either = union(present(each) for each in pair if each != LEFT_OUT)
            shape = optional(either, any(each.kind == "optional" for each in pair))
            parameters[differing[0]] = replace(parameters[differing[0]], type=shape)
    return Function(parameters, union(each.returns for each in overloads), base.this)


def _fitted(slots: list[_Slot], outer: Function) -> Function:
    """The types that callers see, under the names that the body uses."""
    parameters: list[Parameter] = []
    rest = next((each for each in outer.parameters if each.is_rest), None)
    fixed = [each for each in outer.parameters if not each.is_rest]
    for at, slot in enumerate(slots):
        if slot.is_rest and at >= len(fixed):
            parameters.append(slot.parameter(at, rest.type) if rest else Parameter(f"arg{at}", LEFT_OUT))
        elif slot.is_rest:
            break
        elif at < len(fixed):
            parameters.append(slot.parameter(at, fixed[at].type))
        else:
            parameters.append(slot.parameter(at, rest.type.of[0] if rest and rest.type.of else LEFT_OUT))
    if not any(each.is_rest for each in parameters):  # The body may read the others from a rest, or from `arguments`.
        taken = {each.name for each in parameters}
        for at, each in list(enumerate(outer.parameters))[len(parameters) :]:
            parameters.append(replace(each, name=f"arg{at}" if each.name in taken else each.name))
    return replace(outer, parameters=parameters)
