"""A function's whole signature: its parameters, what the user says of them, and the object it is called on."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from bugs_buddy.core.errors import BadInputError, did_you_mean, quoted
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.typescript.declarations import Declaration
from bugs_buddy.languages.typescript.kinds import Parameter, Signature, Type
from bugs_buddy.languages.typescript.types import classes, declared, functions, library, shapes
from bugs_buddy.languages.typescript.types.jsdoc import parsed_type
from bugs_buddy.languages.typescript.types.reading import Reader
from bugs_buddy.languages.typescript.types.scopes import Found, Scope, index_of
from bugs_buddy.languages.typescript.types.shapes import ANY, LEFT_OUT, optional, within

_EXAMPLES = 'Write it in TypeScript, such as number, int, string[], "a" | "b" or {id: string}'


def signature_of(
    workspace: Workspace, path: str, name: str, given: Mapping[str, str] = MappingProxyType({}), return_type: str = ""
) -> Signature:
    """`name` is a key of the file's `declarations`. `given` and `return_type` override what the file says."""
    reader = Reader(index_of(workspace), path)
    every = reader.index.declarations(path)
    if name not in every:
        raise BadInputError(f"{path} has no function {quoted(name)}. {did_you_mean(name, every)}".strip())
    declaration, (owner_name, _, member) = every[name], name.rpartition(".")
    if declaration.is_class:
        raise BadInputError(f"{quoted(name)} is a class. Name one of its methods, as in {name}.constructor.")
    owner = _owner(reader, declaration, owner_name)
    itself = _receiver(reader, owner, owner_name) if declaration.is_method else None
    scope = Scope(path, declaration.node, {"this": itself} if itself else {})
    function = functions.read(reader, scope)
    returns = reader.read_text(return_type, scope) if return_type else function.returns
    signature = Signature(
        _overridden(reader, function.parameters, given, scope, name), _loosened(library.awaited(reader, returns))
    )
    if itself and member != "constructor":
        signature.receiver = reader.ledger.settled(itself)
        if owner and signature.receiver.kind != "unsupported":
            signature.methods = classes.methods(reader, owner.binding({"this": itself}), member)
    elif function.this and function.this.kind != "any" and function.this != shapes.UNDEFINED:
        signature.receiver = reader.ledger.settled(function.this)
    return _with_what_it_names(reader, signature)


def _owner(reader: Reader, declaration: Declaration, name: str) -> Scope | None:
    if not declaration.is_method:
        return None
    own = reader.index.declarations(reader.home).get(name)
    found = Found(reader.home, own.node) if own else None
    found = found or classes.class_among(reader, reader.find(name, Scope(reader.home, declaration.node)))
    return declared.applied(reader, found, ()) if found else None


def _receiver(reader: Reader, owner: Scope | None, name: str) -> Type:
    if owner is None:
        return shapes.unsupported(name)
    return reader.ledger.attempt(name, lambda: classes.instance(reader, owner))


def _overridden(
    reader: Reader, parameters: list[Parameter], given: Mapping[str, str], scope: Scope, function: str
) -> list[Parameter]:
    names = [each.name for each in parameters]
    for name in given:
        if name not in names:
            cure = f"Use one of: {', '.join(names)}." if names else "It takes none, so leave --param out."
            raise BadInputError(f"{function} has no parameter {quoted(name)}. {did_you_mean(name, names, cure)}")
    return [
        replace(each, type=_given_type(reader, each, given[each.name], scope), is_guessed=False)
        if each.name in given
        else replace(each, type=LEFT_OUT, is_guessed=False)
        if given and each.default
        else each
        for each in parameters
    ]


def _given_type(reader: Reader, parameter: Parameter, text: str, scope: Scope) -> Type:
    start = f"The type {quoted(text)}, given for {quoted(parameter.name)},"
    if parsed_type(text) is None:
        raise BadInputError(f"{start} is not a type. {_EXAMPLES}.")
    reader.ledger.renew()
    shape = reader.read_text(text, scope)
    settled = reader.ledger.settled(shape)
    faults = [each.text for each in within(settled) if each.kind == "unsupported"]
    faults = [each for each in faults if not shapes.can_be_made(settled) or each in text]
    if faults:
        raise BadInputError(
            f"{start} can't be used: {quoted(faults[0])} is unknown in {scope.path}, or no value of it can be made. "
            f"{_EXAMPLES}, or name a type that the file declares or imports from the project."
        )
    if parameter.is_rest:
        return settled if settled.kind == "array" else shapes.array_of(shape)
    return optional(shape, parameter.type.kind == "optional")


def _loosened(shape: Type) -> Type:
    """Nothing is expected of the parts of a result that can't be read."""
    is_wider = shape is shapes.ANY_OBJECT or (shape.kind == "array" and shape.text in library.WIDER_THAN_ARRAYS)
    if shape.kind == "unsupported" or is_wider:
        return ANY
    if shape.kind == "instance" or not shape.of:
        return shape
    inner = tuple(map(_loosened, shape.of))
    return ANY if shape.kind == "union" and ANY in inner else replace(shape, of=inner)


def _with_what_it_names(reader: Reader, signature: Signature) -> Signature:
    roots = [signature.returns, *(each.type for each in signature.parameters), *filter(None, [signature.receiver])]
    roots += [each for method in signature.methods for each in method.parameters]
    signature.definitions = reader.ledger.definitions(roots)
    used = {
        re.split(r"[.\[]", each.text)[0]
        for root in (*roots, *signature.definitions.values())
        for each in within(root)
        if each.kind in ("literal", "instance")
    }
    signature.names = {name: origin for name, origin in reader.names.items() if name in used}
    return signature
