"""Makes inputs from type hints."""

from __future__ import annotations

import collections.abc as abc
import contextlib
import dataclasses
import datetime
import decimal
import enum
import fractions
import inspect
import pathlib
import types
import typing
import uuid
from random import Random
from typing import Any

from . import codebase
from .values import Call, Code, Pool, log_uniform, vary

_DEEPEST = 4
_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection, abc.Reversible, abc.Container)
_SETS = (set, frozenset, abc.Set, abc.MutableSet)
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)
_UNIONS = (typing.Union, types.UnionType)
_STAND_INS: dict[Any, type] = {typing.SupportsInt: int, typing.SupportsIndex: int, typing.SupportsFloat: float}
_WORDS = ("", "a", "b", "ab", "A", " ", "0", "1", "x y")


class CannotGenerate(Exception):
    pass


def hints_of(owner: Any) -> dict[str, Any]:
    """Each annotation that can be resolved. One that can't, as under TYPE_CHECKING, doesn't spoil the rest."""
    try:
        return typing.get_type_hints(owner)
    except Exception:
        scope = getattr(inspect.unwrap(owner), "__globals__", None) or vars(inspect.getmodule(owner) or typing)
        hints = {}
        for name, hint in getattr(owner, "__annotations__", {}).items():
            try:
                hints[name] = eval(hint, dict(scope)) if isinstance(hint, str) else hint
            except Exception:
                continue
        return hints


def is_of_type(value: Any, hint: Any) -> bool:
    """Only the outermost type is judged, and whatever is not understood passes."""
    origin = typing.get_origin(hint) or hint
    if origin in _UNIONS:
        return any(is_of_type(value, member) for member in typing.get_args(hint))
    if hint is float or hint is complex:
        return isinstance(value, int | float | hint)
    if origin in (type(None), bool, int, str, bytes, list, tuple, dict, set):
        return value is NotImplemented or isinstance(value, origin)
    return True


class Generator:
    def __init__(self, rng: Random, pool: Pool, names: dict[str, Any]) -> None:
        """`names` is where the inputs are evaluated. The classes that they need are added to it."""
        self._rng, self._pool, self._names = rng, pool, names
        self.examples: dict[Any, list[Call]] = {}
        """Ways that the codebase itself builds a class."""
        self.guessed = False
        """Whether a hint left the type open, so that a wrong guess is no fault of the function's."""

    def name_of(self, cls: type) -> str:
        outermost = cls.__qualname__.partition(".")[0]
        self._names[outermost] = getattr(inspect.getmodule(cls), outermost, cls)
        return cls.__qualname__

    def value(self, hint: Any, depth: int = 0) -> Any:
        rng, origin, args = self._rng, typing.get_origin(hint) or hint, typing.get_args(hint)
        if depth > 2 * _DEEPEST:
            raise CannotGenerate(f"{hint} is recursive")
        if origin in _UNIONS:
            return self._one_of(args, depth)
        if origin is typing.Literal:
            chosen = rng.choice(args)
            return Code(
                f"{self.name_of(type(chosen))}.{chosen.name}" if isinstance(chosen, enum.Enum) else repr(chosen)
            )
        if origin in (typing.Annotated, typing.Required, typing.NotRequired, typing.Final):
            return self.value(args[0], depth)
        if isinstance(hint, typing.TypeVar):
            return self._one_of(hint.__constraints__ or (hint.__bound__ or int,), depth)
        if alias := getattr(hint, "__supertype__", None) or getattr(hint, "__value__", None):
            return self.value(alias, depth)
        if hint in (Any, object, abc.Hashable):
            self.guessed = True
            return self.value(rng.choice((int, int, str)), depth)
        if hint is None or hint is type(None):
            return None
        if not isinstance(origin, type):
            raise CannotGenerate(f"no value of the type {hint} can be made")
        if origin in self.examples:
            example = rng.choice(self.examples[origin])
            return vary(example, rng, self._pool) if rng.random() < 0.3 else example
        origin = _STAND_INS.get(origin, origin)
        if origin in (bool, int, float, str, bytes):
            return self._scalar(origin)
        return self._compound(origin, args, depth + 1)

    def _one_of(self, hints: tuple[Any, ...], depth: int) -> Any:
        if depth >= _DEEPEST and type(None) in hints:
            return None
        for hint in self._rng.sample(hints, len(hints)):
            try:
                return self.value(hint, depth)
            except CannotGenerate:
                continue
        raise CannotGenerate(f"no value of the type {' | '.join(map(str, hints))} can be made")

    def _scalar(self, kind: type) -> Any:
        rng = self._rng
        if kind is bool:
            return rng.random() < 0.5
        if kind in (str, bytes):
            text = rng.choice(rng.choice((_WORDS, self._pool.texts or _WORDS)))
            start = text if kind is str else text.encode("latin-1", "replace")
        else:
            start = kind(rng.randrange(6))
        return vary(start, rng, self._pool) if rng.random() < 0.6 else start

    def _compound(self, origin: type, args: tuple[Any, ...], depth: int) -> Any:
        if origin is tuple and args and args[-1] is not ...:
            return tuple(self.value(each, depth) for each in args if each != ())
        if origin in _MAPPINGS:
            keys, item = self._items((args or (str,))[0], depth), args[1] if args else Any
            return {Code(repr(key)) if isinstance(key, list | dict) else key: self.value(item, depth) for key in keys}
        if origin in (*_LISTS, *_SETS, tuple, abc.Iterator, abc.Generator):
            items = self._items(args[0] if args else Any, depth)
            if origin in _LISTS:
                return items
            wrapper = "iter" if issubclass(origin, abc.Iterator) else "set" if origin in _SETS else "tuple"
            return Call("frozenset" if origin is frozenset else wrapper, (items,))
        if issubclass(origin, enum.Enum):
            return Code(f"{self.name_of(origin)}.{self._rng.choice(list(origin)).name}")
        if typing.is_typeddict(origin):
            return {name: self.value(hint, depth) for name, hint in hints_of(origin).items()}
        return self._standard(origin) or self._instance(origin, depth)

    def _items(self, hint: Any, depth: int) -> list[Any]:
        rng = self._rng
        length = 0 if depth > _DEEPEST else rng.choice((0, 1, 1, 2, 2, 3, 4, log_uniform(rng, 12 // depth)))
        items = [self.value(hint, depth) for _ in range(length)]
        if items and rng.random() < 0.25:
            items.append(rng.choice(items))
        if rng.random() < 0.3 and len({type(item) for item in items}) == 1 and type(items[0]) in (int, float, str):
            items.sort()
        return items

    def _standard(self, cls: type) -> Call | None:
        rng = self._rng
        day = (rng.choice((1999, 2000, 2023, 2024)), rng.choice((1, 2, 3, 6, 12)), rng.choice((1, 15, 28, 29, 30, 31)))
        hour = (rng.choice((0, 1, 12, 23)), rng.choice((0, 30, 59)))
        makers: dict[type, typing.Callable[[], tuple[Any, ...]]] = {
            datetime.date: lambda: day,
            datetime.datetime: lambda: day + hour,
            datetime.time: lambda: hour,
            datetime.timedelta: lambda: (rng.choice((0, 0, self._scalar(int))), self._scalar(int)),
            decimal.Decimal: lambda: (str(self._scalar(float)),),
            fractions.Fraction: lambda: (self._scalar(int), rng.randint(1, 12)),
            pathlib.Path: lambda: (self._scalar(str),),
            uuid.UUID: lambda: (Code(repr(f"{rng.getrandbits(rng.choice((4, 128))):032x}")),),
        }
        if cls not in makers:
            return None
        if self._names.get(cls.__module__) is inspect.getmodule(cls):
            return Call(f"{cls.__module__}.{cls.__name__}", makers[cls]())
        return Call(self.name_of(cls), makers[cls]())

    def _instance(self, cls: type, depth: int) -> Call:
        if not codebase.defines(cls) or inspect.isabstract(cls) or getattr(cls, "_is_protocol", False):
            raise CannotGenerate(f"no value of the type {cls.__name__} can be made")
        by_fields = dataclasses.is_dataclass(cls) or issubclass(cls, tuple)
        hints = hints_of(cls if by_fields else cls.__init__)  # type: ignore[misc]
        try:
            signature = inspect.signature(cls)
        except ValueError:
            signature = inspect.Signature()
        given = self.arguments(signature, hints, depth)
        unnamed = [name for name in given if signature.parameters[name].kind is inspect.Parameter.POSITIONAL_ONLY]
        return Call(self.name_of(cls), tuple(map(given.pop, unnamed)), tuple(given.items()))

    def arguments(self, signature: inspect.Signature, hints: dict[str, Any], depth: int = 0) -> dict[str, Any]:
        given = {name: self._argument(each, hints.get(name), depth) for name, each in signature.parameters.items()}
        return {name: value for name, value in given.items() if value is not ...}

    def _argument(self, parameter: inspect.Parameter, hint: Any, depth: int) -> Any:
        """A value for the parameter, or `...` to leave it out."""
        optional = parameter.default is not parameter.empty
        if parameter.kind is parameter.VAR_POSITIONAL and hint is not None and not depth:
            with contextlib.suppress(CannotGenerate):
                return tuple(self._items(hint, 1))
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            return ...
        if optional and self._rng.random() < 0.4:
            return ...
        if hint is None and type(parameter.default) in (bool, int, float, str, bytes):
            self.guessed = True
            return vary(parameter.default, self._rng, self._pool)
        try:
            if hint is None:
                raise CannotGenerate(f"`{parameter.name}` has no type hint, default or example")
            return self.value(hint, depth)
        except CannotGenerate:
            if optional:
                return ...
            raise
