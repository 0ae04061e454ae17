"""The one model of a type, from which inputs are made and against which they are checked.

`type_of` takes off all that merely wraps a type: quotes, aliases, `NewType`, `Annotated`, `Required` and the like. The
types inside it are read only when they are needed, so a type may refer to itself.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import sys
import traceback
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ....languages.python.guest.signatures import annotations_of, signature_of
from ....sandbox.guest import codebase
from .constraints import Constraint, constraints_in
from .django_models import is_model, signature_of_model
from .hints import Names, evaluated, lookup

UNION, UNKNOWN = "union", "unknown"
_QUALIFIERS = ("Required", "NotRequired", "ReadOnly", "Final", "ClassVar", "Unpack")
_SAME_AS: dict[Any, Any] = {None: type(None), typing.LiteralString: str, object: Any, typing.Union: UNION}
_SAME_AS |= {types.UnionType: UNION, typing.SupportsIndex: int}


@dataclass(frozen=True)
class Scope:
    """Where a hint was written: the names there, and what each type variable stands for."""

    names: Names = field(default_factory=dict)
    variables: dict[Any, Type] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Type:
    origin: Any
    """A class, a type variable, `Any`, `Literal`, `...`, `UNION` or `UNKNOWN`."""
    hints: tuple[Any, ...] = ()
    """The hints in its brackets, a literal's values, a variable's bounds, or the reason that it is unknown."""
    scope: Scope = field(default_factory=Scope)
    metadata: tuple[Any, ...] = ()
    is_required: bool | None = None
    """What `Required` or `NotRequired` says, for a key of a `TypedDict`."""
    alias: str | None = None
    """The name that a pydantic field is passed by, which need not be one that Python allows."""

    def __str__(self) -> str:
        if self.origin is UNION:
            return " | ".join(map(str, self.args))
        name = "None" if self.origin is type(None) else getattr(self.origin, "__name__", self.origin)
        inside = ", ".join(map(repr if self.origin is typing.Literal else _text_of, self.hints))
        return f"{name}[{inside}]" if inside else str(name)

    @property
    def is_choice(self) -> bool:
        return self.origin is UNION or isinstance(self.origin, typing.TypeVar)

    @property
    def is_typed_dict(self) -> bool:
        return hasattr(self.origin, "__required_keys__")

    @functools.cached_property
    def args(self) -> tuple[Type, ...]:
        """The types in its brackets. For a choice they are its options, and each but None takes the constraints."""
        args = tuple(type_of(each, self.scope) for each in self.hints)
        if not self.is_choice:
            return args
        options = [option for each in args for option in (each.args if each.origin is UNION else [each])]
        return tuple(each if each.origin is type(None) else each.annotated(*self.metadata) for each in options)

    @functools.cached_property
    def constraints(self) -> list[Constraint]:
        metadata = () if self.is_choice and self.hints else self.metadata
        return [constraint for each in metadata for constraint in constraints_in(each, self.origin)]

    def annotated(self, *metadata: Any) -> Type:
        return replace(self, metadata=(*self.metadata, *metadata)) if metadata else self

    @functools.cached_property
    def scopes(self) -> dict[type, Scope]:
        """The scope of its class and of each base, since each has its own module and its own type variables."""
        variables = dict(zip(getattr(self.origin, "__parameters__", ()), self.args, strict=False))
        scopes = {self.origin: Scope(_names_around(self.origin), variables)}
        for base in (*vars(self.origin).get("__orig_bases__", ()), *self.origin.__bases__):
            if base is not object and isinstance((parent := type_of(base, scopes[self.origin])).origin, type):
                scopes = parent.scopes | scopes
        return {cls: Scope(each.names, each.variables | {typing.Self: self}) for cls, each in scopes.items()}

    def narrowed_to(self, cls: Any) -> Type | None:
        """Returns a subclass with the arguments that make it one of this type, or None if none can."""
        if cls is self.origin:
            return self
        passed = class_type(cls).scopes.get(self.origin, Scope()).variables
        variables = {}
        for have, wanted in zip(map(passed.get, getattr(self.origin, "__parameters__", ())), self.args, strict=False):
            is_open = wanted.origin is Any or isinstance(wanted.origin, typing.TypeVar)
            if have and isinstance(have.origin, typing.TypeVar):
                variables[have.origin] = wanted
            elif have and not is_open and (str(have), have.metadata) != (str(wanted), wanted.metadata):
                return None
        args = tuple(variables.get(each, each) for each in cls.__parameters__) if variables else ()
        return Type(cls, args) if args else class_type(cls)

    @functools.cached_property
    def fields(self) -> dict[str, Type]:
        """The annotated attributes of its class, or the keys of a `TypedDict`."""
        found: dict[str, tuple[Any, Scope]] = {}
        for cls in self.scopes if self.is_typed_dict else reversed(self.origin.__mro__[:-1]):
            for name, hint in annotations_of(cls).items():
                if not (self.is_typed_dict and name in found and found[name][0] == hint):  # It copies its bases' keys.
                    found[name] = hint, self.scopes.get(cls) or Scope(_names_around(cls))
        return {name: type_of(*each) for name, each in found.items()}

    def requires(self, key: str) -> bool:
        """Python's own `__required_keys__` is wrong about a key whose `Required` or `NotRequired` is in quotes."""
        stated = self.fields[key].is_required
        return key in self.origin.__required_keys__ if stated is None else stated

    @functools.cached_property
    def constructor(self) -> tuple[inspect.Signature, dict[str, Type]]:
        """The parameters that build an instance of its class, and their types."""
        cls, hints = self.origin, dict[str, Type]()
        if is_model(cls):
            signature = signature_of_model(cls)
            return signature, {name: type_of(each.annotation) for name, each in signature.parameters.items()}
        if not getattr(cls, "__pydantic_complete__", True) and hasattr(cls, "model_rebuild"):
            cls.model_rebuild(raise_errors=False)
        try:
            signature = signature_of(cls)
        except ValueError:
            signature = inspect.Signature()
        owners = [each for each in cls.__mro__ if inspect.isfunction(vars(each).get("__init__"))]
        kinds = [each.kind.name for each in signature.parameters.values()]
        if kinds == ["VAR_POSITIONAL", "VAR_KEYWORD"] and owners[1:] and cls.__new__ is object.__new__:
            return class_type(owners[1]).constructor  # It passes its arguments on to that base.
        codes = {
            name: getattr(inspect.unwrap(getattr(cls, name)), "__code__", None) for name in ("__new__", "__init__")
        }
        written = [name for name, code in codes.items() if code and codebase.relative(code.co_filename)]
        if is_validated(cls):
            hints = _pydantic_hints(self)
        elif not written:
            hints = _attrs_hints(self) if hasattr(cls, "__attrs_attrs__") else dict(self.fields)
        for name in written:
            hints |= method_hints(self, name)
        return signature, {name: hints[name] for name in signature.parameters if name in hints}


def _pydantic_hints(model: Type) -> dict[str, Type]:
    cls, hints = model.origin, dict[str, Type]()
    for name, each in (getattr(cls, "__pydantic_fields__", None) or getattr(cls, "model_fields", {})).items():
        # The constructor runs the validators, which may rightly change the value.
        limits = [part for part in each.metadata if not type(part).__name__.endswith("Validator")]
        alias = each.validation_alias if isinstance(each.validation_alias, str) else each.alias or name
        hint = type_of(each.annotation, model.scopes[cls]).annotated(*limits)
        hints |= {name: replace(hint, alias=alias), alias: hint}
    return hints


def _attrs_hints(model: Type) -> dict[str, Type]:
    hints = dict(method_hints(model, "__init__"))  # A converter's hint says what the constructor takes.
    for each in model.origin.__attrs_attrs__:
        name = getattr(each, "alias", None) or each.name.lstrip("_")
        if each.name in model.fields and not (each.converter and name in hints):
            hints[name] = model.fields[each.name].annotated(None if each.converter else each.validator)
    return hints


def validated_field(cls: Any, method: str) -> Type | None:
    """Returns the type of the field that pydantic has already checked by the time that it calls this validator."""
    validator = cls.__pydantic_decorators__.field_validators.get(method) if is_validated(cls) else None
    if validator and validator.info.mode == "after":
        return _pydantic_hints(class_type(cls)).get(validator.info.fields[0])
    return None


def is_validated(cls: Any) -> bool:
    """Whether pydantic checks, and converts, what its constructor is given."""
    return hasattr(cls, "__pydantic_validator__")


def type_of(hint: Any, scope: Scope | None = None) -> Type:
    try:
        return _unwrapped(hint, scope or Scope())
    except (Exception, SystemExit) as error:
        return Type(UNKNOWN, (f"the type `{_text_of(hint)}` cannot be resolved: {codebase.describe(error)}",))


class_type: Callable[[Any], Type] = functools.cache(Type)
"""Returns the same model of a class each time, so that its fields are read only once."""


def _unwrapped(hint: Any, scope: Scope) -> Type:
    if isinstance(hint, Type):
        return hint
    if isinstance(hint, str | typing.ForwardRef):
        module = sys.modules.get(getattr(hint, "__forward_module__", None) or "")
        if module and module.__name__ != scope.names.get("__name__"):
            scope = replace(scope, names=vars(module))
        return _unwrapped(evaluated(_text_of(hint), scope.names), scope)
    origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
    if generic := getattr(origin, "__pydantic_generic_metadata__", {}).get("origin"):  # `Page[int]` is a subclass.
        origin, args = generic, origin.__pydantic_generic_metadata__["args"]
    if origin is typing.Annotated:
        return _unwrapped(args[0], scope).annotated(*args[1:])
    if not isinstance(origin, type) and (name := getattr(origin, "_name", "")) in _QUALIFIERS:
        inner = _unwrapped(args[0] if args else Any, scope)
        return replace(inner, is_required=name == "Required") if name.endswith("Required") else inner
    if isinstance(origin, dataclasses.InitVar):
        return _unwrapped(origin.type, scope)
    if hasattr(origin, "__supertype__"):
        return _unwrapped(origin.__supertype__, Scope(_names_around(origin)))
    if type(origin).__name__ == "TypeAliasType":
        variables = dict(zip(origin.__type_params__, (type_of(each, scope) for each in args), strict=False))
        return _unwrapped(_lazy_attribute(origin, "__value__"), Scope(_names_around(origin), variables))
    if origin in scope.variables:
        return scope.variables[origin]
    if isinstance(origin, typing.TypeVar):
        bound = _lazy_attribute(origin, "__bound__")
        options = _lazy_attribute(origin, "__constraints__") or ((bound,) if bound else ())
        return Type(origin, options, Scope(_names_around(origin) | scope.names))
    origin = _SAME_AS.get(origin, origin)
    if origin is tuple and getattr(hint, "__args__", None) == ():  # `tuple[()]`
        return class_type(tuple).annotated(slice(0, 1))
    is_unpacked = any(getattr(each, "__unpacked__", False) or repr(each).startswith("*") for each in args)
    if is_unpacked or not (isinstance(origin, type) or origin in (UNION, typing.Literal, ...)):
        raise TypeError("it is of a kind that no input is made for")
    return Type(origin, args, scope) if args else class_type(origin)


def hints_of(function: Any, around: Scope | None = None) -> dict[str, Type]:
    """Returns the types of a function's parameters and result."""
    inner, around = inspect.unwrap(getattr(function, "__func__", function)), around or Scope()
    scope = Scope(around.names | _names_around(inner), around.variables)
    hints = {name: type_of(hint, scope) for name, hint in annotations_of(function).items()}
    with contextlib.suppress(TypeError, ValueError):
        hints = with_variadics(hints, signature_of(function))
    return hints


@functools.cache
def method_hints(owner: Type, name: str) -> dict[str, Type]:
    cls = next((each for each in owner.origin.__mro__ if name in vars(each)), None)
    return hints_of(getattr(cls, name), owner.scopes.get(cls)) if cls else {}


def with_variadics(hints: dict[str, Type], signature: inspect.Signature) -> dict[str, Type]:
    """The hint of `*args` or `**kwargs` is for each item. This puts the type of the whole in its place."""
    for name, each in signature.parameters.items():
        if name in hints and each.kind is each.VAR_POSITIONAL:
            hints[name] = Type(tuple, (hints[name], ...))
        elif name in hints and each.kind is each.VAR_KEYWORD and "Unpack[" not in str(each.annotation):
            hints[name] = Type(dict, (str, hints[name]))
    return hints


def _names_around(definition: Any) -> Names:
    """Returns the names in a definition's module, with its own type parameters and nested classes."""
    module = sys.modules.get(getattr(definition, "__module__", None) or "")
    members = getattr(definition, "__dict__", {})
    nested = {name: each for name, each in members.items() if isinstance(typing.get_origin(each) or each, type)}
    parameters = {each.__name__: each for each in getattr(definition, "__type_params__", ())}
    return nested | (getattr(definition, "__globals__", None) or getattr(module, "__dict__", {})) | parameters


def _lazy_attribute(owner: Any, attribute: str) -> Any:
    """Reads an alias's value or a variable's bound, which Python evaluates now, and without a type checker's names."""
    try:
        return getattr(owner, attribute)
    except NameError as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        name = error.name or ""
        frame.f_globals[name] = lookup(name, frame.f_globals)
        try:
            return _lazy_attribute(owner, attribute)
        finally:
            del frame.f_globals[name]


def _text_of(hint: Any) -> str:
    text = getattr(hint, "__forward_arg__", hint)
    return str(text) if isinstance(text, str | Type) else inspect.formatannotation(hint)
