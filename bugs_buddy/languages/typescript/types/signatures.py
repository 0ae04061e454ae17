"""Builds a function's signature: its parameters, any types that the user gives, and the object it is called on."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from bugs_buddy.core.errors import BadInputError, did_you_mean, quoted
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.typescript.declarations import Declaration
from bugs_buddy.languages.typescript.types import model
from bugs_buddy.languages.typescript.types.classes import instance, public_methods
from bugs_buddy.languages.typescript.types.functions import read_function
from bugs_buddy.languages.typescript.types.index import Definition, Scope, index_of
from bugs_buddy.languages.typescript.types.jsdoc import parsed_type
from bugs_buddy.languages.typescript.types.library import WIDER_THAN_ARRAYS, awaited
from bugs_buddy.languages.typescript.types.model import Parameter, Signature, Type, array_of, optional, unsupported
from bugs_buddy.languages.typescript.types.reader import Reader
from bugs_buddy.languages.typescript.types.syntax_reader import SyntaxReader

_EXAMPLES = 'Write it in TypeScript, such as number, int, string[], "a" | "b" or {id: string}'


def signature_of(
    workspace: Workspace, path: str, name: str, given: Mapping[str, str] = MappingProxyType({}), return_type: str = ""
) -> Signature:
    """Reads the signature of the function `name`, which is a key of the `declarations` of the file at `path`.

    `given` maps parameters to types, written as TypeScript. It and `return_type` override what the file says.
    Raises BadInputError if there is no such function, or if a given type can't be used.
    """
    reader = SyntaxReader(index_of(workspace), path)
    every = reader.index.declarations(path)
    if name not in every:
        raise BadInputError(f"{path} has no function {quoted(name)}. {did_you_mean(name, every)}".strip())
    declaration, (owner_name, _, member) = every[name], name.rpartition(".")
    if declaration.is_class:
        raise BadInputError(f"{quoted(name)} is a class. Name one of its methods, as in {name}.constructor.")
    owner = _owner(reader, declaration, owner_name)
    itself = _receiver(reader, owner, owner_name) if declaration.is_method else None
    scope = Scope(path, declaration.node, {"this": itself} if itself else {})
    function = read_function(reader, scope)
    returns = reader.read_text(return_type, scope) if return_type else function.returns
    signature = Signature(_overridden(reader, function.parameters, given, scope, name), _loosened(awaited(returns)))
    if itself and member != "constructor":
        signature.receiver = reader.table.resolved_now(itself)
        if owner and signature.receiver.kind != "unsupported":
            signature.methods = public_methods(reader, owner.binding({"this": itself}), member)
    elif function.this and function.this.kind != "any" and function.this != model.UNDEFINED:
        signature.receiver = reader.table.resolved_now(function.this)
    return _with_what_it_names(reader, signature)


def _owner(reader: Reader, declaration: Declaration, name: str) -> Scope | None:
    if not declaration.is_method:
        return None
    own = reader.index.declarations(reader.home).get(name)
    found = Definition(reader.home, own.node) if own else None
    found = found or reader.index.class_among(reader.index.find(name, Scope(reader.home, declaration.node)))
    return reader.instantiated(found, ()) if found else None


def _receiver(reader: Reader, owner: Scope | None, name: str) -> Type:
    if owner is None:
        return unsupported(name)
    return reader.table.attempt(name, lambda: instance(reader, owner))


def _overridden(
    reader: Reader, parameters: list[Parameter], given: Mapping[str, str], scope: Scope, function: str
) -> list[Parameter]:
    names = [each.name for each in parameters]
    for name in given:
        if name not in names:
            cure = f"Use one of: {', '.join(names)}." if names else "It takes none, so leave --param out."
            raise BadInputError(f"{function} has no parameter {quoted(name)}. {did_you_mean(name, names, cure)}")
    overridden = []
    for each in parameters:
        if each.name in given:
            each = replace(each, type=_given_type(reader, each, given[each.name], scope), is_guessed=False)
        elif given and each.default:
            each = replace(each, type=model.LEFT_OUT, is_guessed=False)
        overridden.append(each)
    return overridden


def _given_type(reader: Reader, parameter: Parameter, text: str, scope: Scope) -> Type:
    start = f"The type {quoted(text)}, given for {quoted(parameter.name)},"
    if parsed_type(text) is None:
        raise BadInputError(f"{start} is not a type. {_EXAMPLES}.")
    reader.table.reset_budget()
    shape = reader.read_text(text, scope)
    settled = reader.table.resolved_now(shape)
    faults = [each.text for each in settled.walk() if each.kind == "unsupported"]
    faults = [each for each in faults if not settled.can_be_generated or each in text]
    if faults:
        raise BadInputError(
            f"{start} can't be used: {quoted(faults[0])} is unknown in {scope.path}, or no value of it can be made. "
            f"{_EXAMPLES}, or name a type that the file declares or imports from the project."
        )
    if parameter.is_rest:
        return settled if settled.kind == "array" else array_of(shape)
    return optional(shape, parameter.type.kind == "optional")


def _loosened(shape: Type) -> Type:
    """Replaces the parts of a result's type that can't be read with `any`, so that nothing is expected of them."""
    is_wider = shape is model.ANY_OBJECT or (shape.kind == "array" and shape.text in WIDER_THAN_ARRAYS)
    if shape.kind == "unsupported" or is_wider:
        return model.ANY
    if shape.kind == "instance" or not shape.of:
        return shape
    inner = tuple(map(_loosened, shape.of))
    return model.ANY if shape.kind == "union" and model.ANY in inner else replace(shape, of=inner)


def _with_what_it_names(reader: Reader, signature: Signature) -> Signature:
    """Adds the named types, classes and enums that the signature refers to."""
    roots = [signature.returns, *(each.type for each in signature.parameters), *filter(None, [signature.receiver])]
    roots += [each for method in signature.methods for each in method.parameters]
    signature.definitions = reader.table.definitions(roots)
    used = {
        re.split(r"[.\[]", each.text)[0]
        for root in (*roots, *signature.definitions.values())
        for each in root.walk()
        if each.kind in ("literal", "instance")
    }
    signature.names = {name: origin for name, origin in reader.names.items() if name in used}
    return signature
