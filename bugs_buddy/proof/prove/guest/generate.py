"""Makes inputs from type hints."""

from __future__ import annotations

import builtins
import collections
import collections.abc as abc
import contextlib
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import inspect
import pathlib
import typing
import uuid
from random import Random
from typing import Any

from ....checks.guest.to_source import bind
from ....checks.guest.values import Call, Code, Pool, log_uniform, source, vary
from ....languages.python.guest.signatures import signature_of
from ....sandbox.guest import codebase
from .hints import UNIONS, hints_of
from .mining import ConstantMiner

_DEEPEST = 4
_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection, abc.Reversible, abc.Container)
_SETS = (set, frozenset, abc.Set, abc.MutableSet)
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)
_CONCRETE_TYPES: dict[Any, type] = {typing.SupportsInt: int, typing.SupportsIndex: int, typing.SupportsFloat: float}
_BUILT_FROM: dict[type, Any] = {bytearray: bytes, collections.deque: list, collections.OrderedDict: dict}
if "frozendict" in vars(builtins):  # From Python 3.15.
    _BUILT_FROM[vars(builtins)["frozendict"]] = dict
_WORDS = ("", "a", "b", "ab", "A", " ", "0", "1", "x y")


class CannotGenerate(Exception):
    pass


def _constructor_of(cls: type) -> tuple[inspect.Signature, dict[str, Any]]:
    try:
        signature = signature_of(cls)
    except ValueError:
        signature = inspect.Signature()
    by_fields = dataclasses.is_dataclass(cls) or issubclass(cls, tuple) or hasattr(cls, "__signature__")
    return signature, hints_of(cls if by_fields else cls.__init__)  # type: ignore[misc]


class Generator:
    def __init__(self, rng: Random, pool: Pool, names: dict[str, Any], miner: ConstantMiner | None = None) -> None:
        """`names` is where the inputs are evaluated. The classes that they need are added to it."""
        self._rng, self._pool, self._names, self._miner = rng, pool, names, miner
        self._used: dict[type, list[Any]] = {}
        self._reuse = 0.0
        self._constructor: Any = functools.cache(_constructor_of)
        self.examples: dict[Any, list[Any]] = {}
        """Ways that the codebase itself builds a class."""
        self.guessed = False
        """Whether a hint left the type open, so that a wrong guess is no fault of the function's."""

    def name_of(self, cls: type) -> str:
        outermost, dot, rest = cls.__qualname__.partition(".")
        return bind(self._names, outermost, getattr(inspect.getmodule(cls), outermost, cls)) + dot + rest

    def value(self, hint: Any, depth: int = 0) -> Any:
        rng, origin, args = self._rng, typing.get_origin(hint) or hint, typing.get_args(hint)
        if depth > 2 * _DEEPEST:
            raise CannotGenerate(f"{hint} is recursive")
        if origin in UNIONS:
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
        if origin is abc.Callable and args:
            return Code(f"lambda *_: {source(self.value(args[-1], depth + 1))}")
        if not isinstance(origin, type):
            raise CannotGenerate(f"no value of the type {hint} can be made")
        if origin in self.examples:
            example = rng.choice(self.examples[origin])
            with contextlib.suppress(CannotGenerate):
                example = self._instance(origin, depth + 1) if rng.random() < 0.4 else example
            self.guessed |= not self._constructor(origin)[1]
            return vary(example, rng, self._pool) if rng.random() < 0.3 else example
        origin = _CONCRETE_TYPES.get(origin, origin)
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

    def begin_input(self) -> None:
        """Some inputs are made from very few values, so that keys collide and things refer to each other."""
        self._used, self._reuse = {}, self._rng.choice((0, 0, 0.2, 0.7))

    def _scalar(self, kind: type) -> Any:
        used = self._used.setdefault(kind, [])
        if len(used) > self._rng.randrange(3) and self._rng.random() < self._reuse:
            return self._rng.choice(used)
        used[8:] = [self._new_scalar(kind)]
        return used[-1]

    def _new_scalar(self, kind: type) -> Any:
        rng = self._rng
        if kind is bool:
            return rng.random() < 0.5
        if self._miner and rng.random() < (0.4 if kind in (int, float) else 0.65):
            if kind in (int, float):
                return self._miner.number(kind)
            text = self._miner.text()
            return text if kind is str else text.encode(rng.choice(("latin-1", "utf-8")), "replace")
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
            return {
                key if isinstance(key, int | str | bytes) else Code(source(key)): self.value(item, depth)
                for key in keys
            }
        if origin in (*_LISTS, *_SETS, tuple, abc.Iterator, abc.Generator):
            items = self._items(args[0] if args else Any, depth)
            if origin in _LISTS:
                return items
            wrapper = "iter" if issubclass(origin, abc.Iterator) else "set" if origin in _SETS else "tuple"
            return Call("frozenset" if origin is frozenset else wrapper, (items,))
        if issubclass(origin, enum.Enum) and len(origin):
            return self._member(origin)
        if typing.is_typeddict(origin):
            return {name: self.value(hint, depth) for name, hint in hints_of(origin).items()}
        if origin in _BUILT_FROM:
            plain = _BUILT_FROM[origin]
            return Call(
                self.name_of(origin), (self.value(plain[args] if args and plain is not bytes else plain, depth),)
            )
        return self._standard(origin) or self._instance(origin, depth)

    def _member(self, cls: type[enum.Enum]) -> Code:
        name, members = self.name_of(cls), list(cls)
        if issubclass(cls, enum.Flag) and self._rng.random() < 0.6:
            chosen = [f"{name}.{each.name}" for each in members if self._rng.random() < 0.5]
            return Code(f"({' | '.join(chosen)})" if len(chosen) > 1 else chosen[0] if chosen else f"{name}(0)")
        return Code(f"{name}.{self._rng.choice(members).name}")

    def _length(self, depth: int) -> int:
        return self._rng.choice((0, 1, 1, 2, 2, 3, 4, log_uniform(self._rng, 12 // depth)))

    def _items(self, hint: Any, depth: int) -> list[Any]:
        rng = self._rng
        length = 0 if depth > _DEEPEST else self._length(depth)
        items = [self.value(hint, depth) for _ in range(length)]
        if items and rng.random() < 0.25:
            repeat = rng.choice(items)
            items.append(
                vary(repeat, rng, self._pool) if isinstance(repeat, Call | tuple) and rng.random() < 0.5 else repeat
            )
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
            complex: lambda: (self._scalar(float), self._scalar(float)),
            range: lambda: (rng.randrange(-2, 4), rng.randrange(12)),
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

    def _foreign(self, cls: type) -> Any:
        raise CannotGenerate(f"no value of the type {cls.__name__} can be made")

    def _instance(self, cls: type, depth: int) -> Any:
        if not codebase.defines(cls):
            return self._foreign(cls)
        if inspect.isabstract(cls) or getattr(cls, "_is_protocol", False) or issubclass(cls, enum.Enum):
            if not (subclasses := tuple[type, ...](type.__subclasses__(cls))):
                raise CannotGenerate(f"no value of the type {cls.__name__} can be made")
            return self._one_of(subclasses, depth)
        signature, hints = self._constructor(cls)
        return self.call(self.name_of(cls), signature, hints, depth)

    def call(self, callee: str, signature: inspect.Signature, hints: dict[str, Any], depth: int) -> Call:
        given = self.arguments(signature, hints, depth)
        unnamed = [name for name in given if signature.parameters[name].kind is inspect.Parameter.POSITIONAL_ONLY]
        return Call(callee, tuple(map(given.pop, unnamed)), tuple(given.items()))

    def arguments(self, signature: inspect.Signature, hints: dict[str, Any], depth: int = 0) -> dict[str, Any]:
        wanted = [
            each
            for each in signature.parameters.values()
            if each.default is each.empty or (each.name[0] != "_" and self._rng.random() < 0.6)
        ]
        self.guessed |= any(each.name not in hints and each.default is not each.empty for each in wanted)
        given = {each.name: self.argument(each, hints.get(each.name), depth) for each in wanted}
        return {name: value for name, value in given.items() if value is not ...}

    def argument(self, parameter: inspect.Parameter, hint: Any, depth: int) -> Any:
        """Returns a value for the parameter, or `...` to leave it out."""
        optional = parameter.default is not parameter.empty
        if parameter.kind is parameter.VAR_POSITIONAL and hint is not None and not depth:
            with contextlib.suppress(CannotGenerate):
                return tuple(self._items(hint, 1))
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            return ...
        if hint is None and type(parameter.default) in (bool, int, float, str, bytes):
            return vary(parameter.default, self._rng, self._pool)
        if hint is None and type(parameter.default) in (list, dict, set) and not parameter.default:
            hint = type(parameter.default)
        try:
            if hint is None:
                raise CannotGenerate(f"`{parameter.name}` has no type hint, default or example")
            return self.value(hint, depth)
        except CannotGenerate:
            if optional:
                return ...
            raise
