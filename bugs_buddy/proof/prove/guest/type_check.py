"""The check that every input passes before the function is called with it, wherever the input came from."""

from __future__ import annotations

import ast
import copy
import functools
import inspect
import io
import itertools
import typing
from collections import abc
from collections.abc import Iterable
from types import CodeType, FunctionType
from typing import Any

from ....languages.python.guest.signatures import annotations_of, signature_of
from ....sandbox.guest import codebase
from .constraints import is_met, kept_by_pydantic
from .hints import Names
from .type_model import UNION, UNKNOWN, Type, class_type, is_validated, method_hints

_CALL = "__checked_call__"
_MOST_ITEMS = 100_000  # A test may pass a vast `range`.
_PROMOTED: dict[type, Any] = {float: int | float, complex: int | float | complex}
_LIST_ITERATOR: Any = type(iter([]))
_CONTAINER_MODULES = ("builtins", "collections", "collections.abc")


class IllTypedError(Exception):
    """An input breaks its types, so it says nothing about the function."""


class TypeCheck:
    """Checks the values of one input.

    An object does not show what it was built from. So the check evaluates the input's source itself, and looks at the
    arguments of each constructor and method on the way.
    """

    def __init__(self, names: Names) -> None:
        self._names = names
        self._built: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._chosen: dict[Any, Type] = {}
        self._trusts_unknown = False
        self.absent: set[str] = set()
        """The parameters, fields and keys that are None or missing, as their types allow."""
        self.open_mappings: list[Any] = []
        """Those whose types don't say which keys they have."""

    def value(self, name: str, text: str, hint: Type | None, *, is_from_test: bool = False) -> Any:
        """Evaluates the source of a value. Only a test's own value may be of a type that cannot be resolved."""
        self._trusts_unknown, self._names[_CALL] = is_from_test, self._call
        value = eval(_with_checked_calls(text), self._names)
        if hint and not self._field_fits(name, value, hint):
            raise IllTypedError(f"`{name}` breaks its type, {hint}.")
        return value

    def _call(self, callee: Any, /, *args: Any, **keywords: Any) -> Any:
        given = keywords
        cls: Any = callee if isinstance(callee, type) else type(getattr(callee, "__self__", None))
        if inspect.ismethod(callee) and codebase.defines(cls):
            given = self._checked_arguments(
                signature_of(callee), method_hints(class_type(cls), callee.__name__), args, keywords
            )
        elif callee is cls and codebase.defines(cls) and not is_validated(cls):
            given = self._checked_arguments(*class_type(callee).constructor, args, keywords)
        made = callee(*args, **keywords)
        if type(made) is callee:
            self._built[id(made)] = made, given
        if is_validated(callee):
            self.absent.update(name for name, value in getattr(made, "__dict__", {}).items() if value is None)
        return made

    def _checked_arguments(
        self, signature: inspect.Signature, hints: dict[str, Type], args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> dict[str, Any]:
        is_simple = not hints or (not args and keywords.keys() <= signature.parameters.keys())  # Binding is slow.
        given = keywords if is_simple else signature.bind(*args, **keywords).arguments
        for name, parameter in signature.parameters.items():
            value, hint = given.get(name, parameter.default), hints.get(name)
            if hint and value is None:
                self.absent.add(name)
            if hint and value is not parameter.default and not self.fits(value, hint):
                raise IllTypedError(f"`{name}` breaks its type, {hint}.")
        return given

    def _field_fits(self, name: str, value: Any, hint: Type) -> bool:
        if value is None:
            self.absent.add(name)
        return self.fits(value, hint)

    def fits(self, value: Any, hint: Type) -> bool:
        if isinstance(value, dict) and not (hint.is_typed_dict or hint.is_choice):
            self.open_mappings.append(value)
        if type(value) is hint.origin and not (hint.hints or hint.metadata):
            return True
        return self._is_instance(value, hint) and all(is_met(each, value) for each in hint.constraints)

    def _is_instance(self, value: Any, hint: Type) -> bool:
        origin = hint.origin
        if origin is Any or origin is UNKNOWN:
            return origin is Any or self._trusts_unknown
        if origin is typing.Literal:
            return any(type(value) is type(each) and value == each for each in hint.hints)
        if hint.is_choice:
            return self._fits_an_option(value, hint)
        if hint.is_typed_dict:
            return isinstance(value, dict) and self._has_its_keys(value, hint)
        if getattr(origin, "_is_protocol", False) or origin.__module__ == "typing":
            return has_members(value, origin) or (issubclass(origin, typing.IO) and isinstance(value, io.IOBase))
        if isinstance(value, _PROMOTED.get(origin, origin)):
            return not hint.args or self._holds_its_args(value, hint)
        return is_pydantic_type(origin) and is_met(("predicate", _kept_as(origin)), value)

    def _fits_an_option(self, value: Any, hint: Type) -> bool:
        """A type variable stands for the same one of its options all through an input."""
        if chosen := self._chosen.get(hint.origin):
            return self.fits(value, next((each for each in hint.args if each.origin is chosen.origin), chosen))
        option = next((each for each in hint.args if self.fits(value, each)), None)
        if option and hint.origin is not UNION:
            self._chosen[hint.origin] = option
        return bool(option) or not hint.args

    def _has_its_keys(self, value: dict[Any, Any], hint: Type) -> bool:
        missing = hint.fields.keys() - value.keys()
        if value.keys() - hint.fields.keys() or any(map(hint.requires, missing)):
            return False
        self.absent |= missing
        return all(self._field_fits(key, item, hint.fields[key]) for key, item in value.items())

    def _holds_its_args(self, value: Any, hint: Type) -> bool:
        origin, args = hint.origin, hint.args
        if codebase.defines(origin):
            actual, (_, given) = hint.narrowed_to(type(value)), self._built.get(id(value), (None, {}))
            hints = actual.constructor[1] if actual else {}
            return bool(actual) and all(self.fits(given[name], hints[name]) for name in given.keys() & hints.keys())
        if origin is type:
            options = [each.origin for each in (args[0].args if args[0].is_choice else args)]
            return not options or any(each is Any or each in value.__mro__ for each in options)
        if origin is abc.Callable:
            code = getattr(value, "__code__", None)
            is_constant = code and code.co_filename == codebase.SCRIPT_FILE and not code.co_argcount
            return not is_constant or self.fits(value(), args[-1])
        if origin is tuple and args[-1].origin is not ...:
            return len(value) == len(args) and all(map(self.fits, value, args))
        if not isinstance(value, abc.Collection | _LIST_ITERATOR) or origin.__module__ not in _CONTAINER_MODULES:
            return True
        if isinstance(value, abc.Mapping) and args[1:] and not self._all_fit(value.values(), args[1]):
            return False
        return self._all_fit(copy.copy(value), args[0])  # The copy leaves an iterator unread.

    def _all_fit(self, values: Iterable[Any], hint: Type) -> bool:
        items = list(itertools.islice(values, _MOST_ITEMS))
        is_plain = not (hint.hints or hint.metadata) and set(map(type, items)) <= {hint.origin}  # Usual, and quick.
        return is_plain or all(self.fits(each, hint) for each in items)


def could_be(result: Any, hint: Type) -> bool:
    """Checks a result. Only the outermost type counts, and only where a mismatch is surely a bug."""
    if hint.origin is UNION:
        return any(could_be(result, each) for each in hint.args)
    if hint.origin in (type(None), bool, int, float, complex, str, bytes, list, tuple, dict, set):
        return result is NotImplemented or isinstance(result, _PROMOTED.get(hint.origin, hint.origin))
    return result is not None or not hasattr(hint.origin, "__dataclass_fields__")


def has_members(value: Any, protocol: type) -> bool:
    """Whether a value, or a class, has each method and attribute that a protocol declares."""
    bases = [cls for cls in protocol.__mro__ if cls not in (object, typing.Generic, typing.Protocol)]
    methods = [name for cls in bases for name, each in vars(cls).items() if isinstance(each, FunctionType | property)]
    names = {*methods, *(name for cls in bases for name in annotations_of(cls))}
    return all(hasattr(value, name) for name in names if not name.startswith("__annotate"))


def is_pydantic_type(cls: type) -> bool:
    """Whether it is one such as `EmailStr` or `AwareDatetime`, whose values may be of some other class."""
    return hasattr(cls, "__get_pydantic_core_schema__") and not is_validated(cls)


_kept_as = functools.cache(kept_by_pydantic)


@functools.lru_cache(4096)
def _with_checked_calls(text: str) -> CodeType:
    """Compiles an expression with each `f(x)` in it as `__checked_call__(f, x)`."""
    tree = ast.parse(text, mode="eval")
    for node in [node for node in ast.walk(tree) if isinstance(node, ast.Call)] if "(" in text else ():
        node.args.insert(0, node.func)
        node.func = ast.copy_location(ast.Name(_CALL, ast.Load()), node)
    return compile(tree, codebase.SCRIPT_FILE, "eval")
