"""Reads a function's parameters and result, from annotations, overloads, its context or JSDoc, or else guesses."""

from __future__ import annotations

from dataclasses import dataclass, replace

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.nodes import first_part
from bugs_buddy.languages.typescript.syntax import bound_names, field, parts
from bugs_buddy.languages.typescript.types import model
from bugs_buddy.languages.typescript.types.contextual import contextual_type, overloads_of
from bugs_buddy.languages.typescript.types.guessing import Guesser
from bugs_buddy.languages.typescript.types.index import Scope
from bugs_buddy.languages.typescript.types.jsdoc import DocComment, Entry, jsdoc_of
from bugs_buddy.languages.typescript.types.model import Parameter, Type, array_of, optional, union, unsupported
from bugs_buddy.languages.typescript.types.reader import Reader

_MOST_OVERLOADS = 12
_VAGUE = (model.ANY_OBJECT, array_of(model.ANY))


@dataclass
class Function:
    parameters: list[Parameter]
    returns: Type = model.ANY
    this: Type | None = None


@dataclass(frozen=True)
class _ParameterSyntax:
    """A parameter as it is written in the source."""

    target: Node
    annotation: Node | None = None
    default: Node | None = None
    is_optional: bool = False
    is_rest: bool = False

    def parameter(self, at: int, shape: Type, *, is_guessed: bool = False) -> Parameter:
        is_name = self.target.type in ("identifier", "undefined")
        return Parameter(
            name=text_of(self.target) if is_name else f"arg{at}",
            type=shape.required if self.is_rest else optional(shape, self.is_optional),
            pattern="" if is_name else text_of(self.target),
            default=text_of(self.default),
            is_rest=self.is_rest,
            is_guessed=is_guessed,
        )


def read_parameters(reader: Reader, scope: Scope) -> list[Parameter]:
    return read_function(reader, scope, only_parameters=True).parameters


def read_function(reader: Reader, scope: Scope, *, only_parameters: bool = False) -> Function:
    """Reads the function at `scope.node`."""
    node, syntax = scope.node, _syntax_of(scope.node)
    comment = jsdoc_of(node)
    overloads = [_as_declared(reader, *each) for each in overloads_of(reader, scope)[:_MOST_OVERLOADS]]
    if overloads:
        return _fitted(syntax, _merged(overloads))
    context = contextual_type(reader, scope)
    origin = reader.source_of(context) if context else None
    outer = _fitted(syntax, _as_declared(reader, *origin)) if origin else None
    parameters = []
    for at, item in enumerate(syntax):
        reader.table.reset_budget()
        if item.annotation is not None:
            parameters.append(item.parameter(at, reader.read(item.annotation, scope)))
        elif outer is not None:
            parameters += outer.parameters[at : None if item.is_rest else at + 1]
        elif context is not None and context.kind == "unsupported":
            parameters.append(item.parameter(at, context))
        else:
            parameters.append(_undeclared(reader, scope, syntax, at, comment))
    parameters = _spread(reader, parameters)
    if only_parameters:
        return Function(parameters)
    reader.table.reset_budget()
    returns = reader.read_text(comment.returns, scope) if comment.returns else model.ANY
    if outer and outer.returns != model.UNDEFINED:  # A function of the type `() => void` may return anything.
        returns = outer.returns
    if annotation := field(node, "return_type"):
        returns = reader.read(annotation, scope)
    this = _this(reader, node, scope) or (reader.read_text(comment.this, scope) if comment.this else None)
    return Function(parameters, returns, this)


def _undeclared(
    reader: Reader, scope: Scope, syntax: list[_ParameterSyntax], at: int, comment: DocComment
) -> Parameter:
    item, entry = syntax[at], _entry(syntax, at, comment.parameters)
    parent = item.target.parent
    inline = jsdoc_of(parent).type if parent and parent != scope.node else ""
    written = inline or (entry.type if entry else "")
    is_optional = bool(entry and entry.is_optional)
    shape = reader.read_text(written, scope) if written else None
    if shape is not None and item.is_rest and ((entry and entry.is_rest) or shape.kind not in ("array", "tuple")):
        shape = array_of(shape)
    if shape is not None and shape not in _VAGUE:
        is_partly_vague = any(each in _VAGUE for each in shape.alternatives)
        return item.parameter(at, optional(shape, is_optional), is_guessed=is_partly_vague)
    guesser = Guesser(reader, scope, read_parameters)
    guess, is_guessed = guesser.guess(item.target, item.default, at, is_rest=item.is_rest)
    if shape is not None:  # `{Object}` and `{Array}` don't say what must be inside.
        is_sharper = guess.required.kind == ("array" if shape.kind == "array" else "object")
        is_sharper = is_sharper and guess.required != array_of(model.UNTYPED)
        guess, is_guessed = guess.required if is_sharper else shape, True
    return item.parameter(at, optional(guess, is_optional), is_guessed=is_guessed)


def _entry(syntax: list[_ParameterSyntax], at: int, entries: list[Entry]) -> Entry | None:
    """Finds a parameter's `@param` tag by its name. A pattern, or a tag with no name, is matched by position."""
    names = [text_of(each.target) for each in syntax]
    if named := next((each for each in entries if each.name == names[at]), None):
        return named
    if at >= len(entries) or entries[at].name in names:
        return None
    if syntax[at].target.type == "identifier":
        return entries[at] if len(entries) == len(syntax) else None
    bound = bound_names(syntax[at].target)
    if entries[at].name in bound and not entries[at].fields:  # Each field has a tag, as if it were a parameter.
        return Entry("", fields=[each for each in entries if each.name in bound])
    return entries[at]


def _syntax_of(function: Node) -> list[_ParameterSyntax]:
    if lone := field(function, "parameter"):
        return [_ParameterSyntax(lone)]
    syntax = []
    for each in parts(field(function, "parameters")):
        target, default = field(each, "pattern"), field(each, "value")
        if target is not None and target.type != "this":
            is_rest, is_optional = target.type == "rest_pattern", each.type == "optional_parameter" or bool(default)
            target = parts(target)[0] if is_rest else target
            syntax.append(_ParameterSyntax(target, field(each, "type"), default, is_optional, is_rest))
    return syntax


def _this(reader: Reader, function: Node, scope: Scope) -> Type | None:
    first = first_part(field(function, "parameters"))
    return reader.read(field(first, "type"), scope) if text_of(field(first, "pattern")) == "this" else None


def _as_declared(reader: Reader, node: Node, scope: Scope) -> Function:
    reader.table.reset_budget()
    parameters = [item.parameter(at, reader.read(item.annotation, scope)) for at, item in enumerate(_syntax_of(node))]
    return Function(
        _spread(reader, parameters), reader.read(field(node, "return_type"), scope), _this(reader, node, scope)
    )


def _spread(reader: Reader, parameters: list[Parameter]) -> list[Parameter]:
    """Makes sure that a rest parameter is an array. If it is a tuple, each item becomes a parameter."""
    if not parameters or not (last := parameters[-1]).is_rest or last.type.kind in ("array", "unsupported"):
        return parameters
    shape = reader.table.resolved_now(last.type)
    if shape.kind == "tuple":
        return parameters[:-1] + [Parameter(f"arg{at}", each) for at, each in enumerate(shape.of, len(parameters) - 1)]
    shape = array_of(shape) if shape.kind == "any" else shape
    shape = shape if shape.kind == "array" else unsupported(f"...{last.name}")
    return [*parameters[:-1], replace(last, type=shape)]


def _merged(overloads: list[Function]) -> Function:
    """Takes the fullest overload, and widens it by each one that differs from it in a single parameter.

    Every call that fits the result therefore fits some overload.
    """

    def rank(function: Function) -> tuple[bool, int]:
        return all(each.type.required.can_be_generated for each in function.parameters), len(function.parameters)

    base = max(overloads, key=rank)
    parameters = list(base.parameters)
    for other in overloads:
        if len(other.parameters) > len(parameters) or any(each.is_rest for each in (*parameters, *other.parameters)):
            continue
        theirs = [each.type for each in other.parameters] + [model.LEFT_OUT] * (len(parameters) - len(other.parameters))
        differing = [at for at, each in enumerate(parameters) if each.type != theirs[at]]
        if len(differing) == 1:
            pair = (parameters[differing[0]].type, theirs[differing[0]])
            either = union(each.required for each in pair if each != model.LEFT_OUT)
            shape = optional(either, any(each.kind == "optional" for each in pair))
            parameters[differing[0]] = replace(parameters[differing[0]], type=shape)
    return Function(parameters, union(each.returns for each in overloads), base.this)


def _fitted(syntax: list[_ParameterSyntax], outer: Function) -> Function:
    """Gives the types that callers see to the parameter names that the body uses."""
    parameters: list[Parameter] = []
    rest = next((each for each in outer.parameters if each.is_rest), None)
    fixed = [each for each in outer.parameters if not each.is_rest]
    for at, item in enumerate(syntax):
        if item.is_rest and at >= len(fixed):
            parameters.append(item.parameter(at, rest.type) if rest else Parameter(f"arg{at}", model.LEFT_OUT))
        elif item.is_rest:
            break
        elif at < len(fixed):
            parameters.append(item.parameter(at, fixed[at].type))
        else:
            parameters.append(item.parameter(at, rest.type.of[0] if rest and rest.type.of else model.LEFT_OUT))
    if not any(each.is_rest for each in parameters):  # The body may read the others from a rest, or from `arguments`.
        taken = {each.name for each in parameters}
        for at, each in list(enumerate(outer.parameters))[len(parameters) :]:
            parameters.append(replace(each, name=f"arg{at}" if each.name in taken else each.name))
    return replace(outer, parameters=parameters)
