"""Makes values of a type."""

from __future__ import annotations

import builtins
import collections
import collections.abc as abc
import contextlib
import datetime
import decimal
import enum
import fractions
import functools
import inspect
import io
import keyword
import os
import pathlib
import sys
import types
import typing
import uuid
import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random
from types import CodeType, FrameType
from typing import Any

from ....checks.guest.direct_calls import NamespaceWriter
from ....checks.guest.to_source import bind
from ....checks.guest.values import Call, Code, Pool, from_source, log_uniform, source, vary
from ....sandbox.guest import codebase
from ....sandbox.guest.tracer import LineMeter, OverBudget, backstop, untraced
from .constraints import is_met
from .django_models import is_model
from .function_under_test import VARIADIC, quietly
from .mining import ConstantMiner
from .patterns import Sampler, parsed
from .type_check import TypeCheck, has_members, is_pydantic_type
from .type_model import UNION, UNKNOWN, Type, class_type, hints_of, method_hints, type_of

_DEEPEST = 4
_FIRST_TRIES, _LATER_TRIES, _ENOUGH_TO_TRUST, _MOST_LINES_TO_BUILD = 120, 6, 8, 100_000
_LONGEST_REUSED = 1000
_ANY, _INT, _STR = map(type_of, (Any, int, str))
_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection, abc.Reversible, abc.Container)
_SETS = (set, frozenset, abc.Set, abc.MutableSet)
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)
_DATES = (datetime.date, datetime.datetime, datetime.timedelta)
_FILES = {typing.IO: False, typing.TextIO: False, io.TextIOBase: False, io.StringIO: False}  # Whether each is binary.
_FILES |= dict.fromkeys((typing.BinaryIO, io.BufferedIOBase, io.BytesIO), True)
# A new object of one of these only waits, or cannot be used at all.
_NO_STAND_INS = {"asyncio", "_asyncio", "concurrent", "multiprocessing", "queue", "_queue", "socket", "threading"}
_NO_STAND_INS |= {"datetime", "re", "typing", "collections", "ipaddress"}
_PLAIN = (int, str, float, list, dict)  # One of them may do for a protocol.
_BUILT_FROM: dict[type, Any] = {bytearray: bytes, collections.deque: list, collections.OrderedDict: dict}
if "frozendict" in vars(builtins):  # From Python 3.15.
    _BUILT_FROM[vars(builtins)["frozendict"]] = dict
_WORDS = ("", "a", "b", "ab", "A", " ", "0", "1", "x y")


# For pydantic's own types, such as `HttpUrl` and `PastDate`, each of which accepts a few of these.
_FORMATS = (
    *("ann@example.com", "https://example.com/a?b=1", "postgresql://ann@example.com/a", "redis://example.com", "a"),
    *("192.0.2.1", "2000-01-15", "2999-01-15", "2000-01-15T12:30:00Z", "2999-01-15T12:30:00", "1"),
)


class CannotGenerate(Exception):
    pass


@dataclass
class _Attempts:
    """How values of one kind have fared in the type check."""

    accepted: list[Any] = field(default_factory=list)
    mined: set[CodeType] = field(default_factory=set)
    refusals: int = 0
    reason: str = ""


class Generator:
    def __init__(self, rng: Random, pool: Pool, names: dict[str, Any], miner: ConstantMiner | None = None) -> None:
        """`names` is where the inputs are evaluated. The classes that they need are added to it."""
        self._rng, self._pool, self._names, self._miner = rng, pool, names, miner
        self._used: dict[type, list[Any]] = {}
        self._chosen: dict[Any, Any] = {}
        self._reuse, self._has_zones = 0.0, False
        self._sampler = Sampler(rng)
        self._attempts = collections.defaultdict[object, _Attempts](_Attempts)
        self.most_seconds = 0.0
        """A limit on building one value, or 0 for none."""
        self.examples: dict[Any, list[Any]] = {}
        """Ways that the codebase itself builds a class."""
        self.guessed = False
        """Whether a hint left the type open, so that a wrong guess is no fault of the function's."""
        self.stand_ins: set[str] = set()
        """The classes whose objects may lack what a real one has. An input with one is a guess too."""
        self.fills_gaps = False
        """Whether a constructor's parameter with no hint gets an empty object, which does for one that is only kept."""

    def name_of(self, cls: type) -> str:
        outermost, dot, rest = cls.__qualname__.partition(".")
        return bind(self._names, outermost, getattr(inspect.getmodule(cls), outermost, cls)) + dot + rest

    def value(self, hint: Type, depth: int = 0) -> Any:
        if depth > 2 * _DEEPEST:
            raise CannotGenerate(f"{hint} is recursive")
        if unknown := dict(hint.constraints).get("unknown"):
            raise CannotGenerate(
                f"the constraint {type(unknown).__name__} cannot be checked. State it with annotated-types"
            )
        is_built = isinstance(hint.origin, type) and hint.origin.__module__ not in ("builtins", "collections.abc")
        if hint.constraints or (is_built and not hint.is_typed_dict and hint.origin is not Any):
            return self.obeying(hint, lambda: self._candidate(hint, depth), hint)
        return self._candidate(hint, depth)

    def obeying(self, hint: Type | None, make: Callable[[], Any], kind: object) -> Any:
        """Calls `make` until a value passes the type check, which also runs a class's own validators.

        Values of a `kind` that has always passed are soon taken on trust, since the whole input is checked later.
        """
        attempts = self._attempts[kind]
        if not attempts.refusals and len(attempts.accepted) >= _ENOUGH_TO_TRUST:
            return make()
        most = attempts.refusals + _LATER_TRIES if attempts.accepted else _FIRST_TRIES
        refused: tuple[Any, Any] = None, None
        while attempts.refusals < most:
            text, frames = source(value := _with_accepted_fields(make(), *refused)), list[FrameType]()
            try:
                with untraced(), quietly(), backstop(self.most_seconds), LineMeter(_MOST_LINES_TO_BUILD, frames.append):
                    TypeCheck(self._names).value("it", text, hint)
            except (Exception, SystemExit, OverBudget) as error:
                attempts.refusals += _FIRST_TRIES // 3 if isinstance(error, OverBudget) else 1
                attempts.reason = attempts.reason or f"{text[:80]} gave {codebase.describe(error)}"
                refused = value, error
                for frame in frames[1:][-3:]:  # A validator's constants say what it wants.
                    if self._miner and frame.f_code not in attempts.mined:
                        attempts.mined.add(frame.f_code)
                        self._miner.notice(frame)
                        self._miner.read_code(frame.f_code, frame.f_globals)
            else:
                if len(text) < _LONGEST_REUSED or not attempts.accepted:  # It may become a part of the next.
                    attempts.accepted = [*attempts.accepted[-30:], value]
                return value
        if not attempts.accepted:
            raise CannotGenerate(f"no value of the type {hint} was accepted. {attempts.reason.rstrip('.')}")
        return self._rng.choice(attempts.accepted)

    def _candidate(self, hint: Type, depth: int) -> Any:
        rng, origin, limits = self._rng, hint.origin, dict(hint.constraints)
        if origin is UNKNOWN:
            raise CannotGenerate(hint.hints[0])
        if options := hint.hints if origin is typing.Literal else limits.get("options"):
            return Code(self._writer.source_of(rng.choice(sorted(options, key=repr))))
        if origin is UNION:
            return self._one_of(hint.args, depth)
        if hint.is_choice:
            options = hint.args or (_INT.annotated(*hint.metadata),)
            chosen = self._chosen.setdefault(origin, rng.choice(options).origin)
            return self.value(next((each for each in options if each.origin is chosen), options[0]), depth)
        if origin in (Any, abc.Hashable):
            self.guessed = True
            return self._candidate(rng.choice((_INT, _INT, _STR)).annotated(*hint.metadata), depth)
        if origin is type(None):
            return None
        if origin is abc.Callable and hint.args:
            return Code(f"lambda *_: {source(self.value(hint.args[-1], depth + 1))}")
        if origin is type and hint.args and inspect.isclass(base := hint.args[0].origin):
            family = [each for each in (base, *type.__subclasses__(base)) if codebase.file_of(each.__module__)]
            if concrete := [each for each in family if not inspect.isabstract(each)]:
                return Code(self.name_of(rng.choice(concrete)))
        if origin in self.examples:
            example = rng.choice(self.examples[origin])
            with contextlib.suppress(CannotGenerate):
                example = self._instance(hint, depth + 1) if rng.random() < 0.4 else example
            self.guessed |= not hint.constructor[1]
            return vary(example, rng, self._pool) if rng.random() < 0.3 else example
        if limits.keys() & {"gt", "ge", "lt", "le", "multiple_of"}:
            return self._within(hint)
        if origin in (str, bytes) and limits:
            return self._text(origin, limits)
        if origin in (bool, int, float, str, bytes):
            return self._scalar(origin)
        return self._compound(hint, depth + 1)

    @functools.cached_property
    def _writer(self) -> NamespaceWriter:
        return NamespaceWriter(self._names)

    def _one_of(self, hints: tuple[Type, ...], depth: int) -> Any:
        if depth >= _DEEPEST and any(each.origin is type(None) for each in hints):
            return None
        for hint in self._rng.sample(hints, len(hints)):
            try:
                return self.value(hint, depth)
            except CannotGenerate:
                continue
        raise CannotGenerate(f"no value of the type {' | '.join(map(str, hints))} can be made")

    def begin_input(self) -> None:
        """Some inputs are made from very few values, so that keys collide and things refer to each other."""
        self._used, self._chosen, self._reuse = {}, {}, self._rng.choice((0, 0, 0.2, 0.7))
        self._has_zones = not self._has_zones  # Python cannot compare a naive time with an aware one.

    def _within(self, hint: Type) -> Any:
        """Makes a number or a date that is likely to be within its bounds, and is often at one."""
        rng, kind, limits = self._rng, hint.origin, dict(hint.constraints)
        number = self._scalar(float if kind in (float, decimal.Decimal) else int)
        step = rng.choice((0, 1, abs(number), abs(number)))
        low, high = (_plain(limits.get(closed, limits.get(strict))) for closed, strict in (("ge", "gt"), ("le", "lt")))
        with contextlib.suppress(ArithmeticError, TypeError, ValueError):  # The type check then refuses it.
            step = datetime.timedelta(step % 999) if kind in _DATES else step
            if low is not None and high is not None and low < high:
                step %= high - low
            edges = [edge + sign * step for edge, sign in ((low, 1), (high, -1)) if edge is not None]
            if edges and (rng.random() < 0.3 or not all(is_met(each, number) for each in hint.constraints)):
                number = rng.choice(edges)
            if multiple := _plain(limits.get("multiple_of")):
                number = round(number / multiple) * multiple
            if kind not in _DATES:
                number = kind(f"{number:.12g}" if kind is decimal.Decimal else number)
        return from_source(self._writer.source_of(number))

    def _text(self, kind: type, limits: dict[str, Any]) -> Any:
        pattern = limits.get("pattern")
        tree = pattern and parsed(getattr(pattern, "pattern", pattern), getattr(pattern, "flags", 0))
        text = self._sampler.sample([tree]) if tree and kind is str else self._scalar(kind)
        if tree or not limits.keys() & {"min_length", "max_length"}:
            return text
        length = self._limited(len(text), limits)
        return ((text or ("a" if kind is str else b"a")) * length)[:length]

    def _limited(self, length: int, limits: dict[str, Any]) -> int:
        most = limits.get("max_length", sys.maxsize)
        is_longest = most < 300 and self._rng.random() < 0.1
        return int(most if is_longest else min(max(length, limits.get("min_length", 0)), most))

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
            text = self._miner.texts.text()
            return text if kind is str else text.encode(rng.choice(("latin-1", "utf-8")), "replace")
        if kind in (str, bytes):
            text = rng.choice(rng.choice((_WORDS, self._pool.texts or _WORDS)))
            start = text if kind is str else text.encode("latin-1", "replace")
        else:
            start = kind(rng.randrange(6))
        return vary(start, rng, self._pool) if rng.random() < 0.6 else start

    def _compound(self, hint: Type, depth: int) -> Any:
        origin, args = hint.origin, hint.args
        if origin is tuple and args and args[-1].origin is not ...:
            return tuple(self.value(each, depth) for each in args)
        if origin in _MAPPINGS:
            keys, item = self._items(hint, (args or (_STR,))[0], depth), args[-1] if args else _ANY
            return {
                key if isinstance(key, int | str | bytes) else Code(source(key)): self.value(item, depth)
                for key in keys
            }
        if origin in (*_LISTS, *_SETS, tuple, abc.Iterator, abc.Generator):
            items = self._items(hint, args[0] if args else _ANY, depth)
            if origin in _LISTS:
                return items
            if origin is abc.Generator:
                return Code(f"(each for each in {source(items)})")
            wrapper = "iter" if origin is abc.Iterator else "set" if origin in _SETS else "tuple"
            return Call("frozenset" if origin is frozenset else wrapper, (items,))
        if issubclass(origin, enum.Enum) and len(origin):
            return self._member(origin)
        if hint.is_typed_dict:
            keys = [key for key in hint.fields if hint.requires(key) or self._rng.random() < 0.6 * (depth <= _DEEPEST)]
            given = {key: self._field(hint.fields[key], hint.requires(key), depth) for key in keys}
            return {key: value for key, value in given.items() if value is not ...}
        if origin in _BUILT_FROM:
            return Call(self.name_of(origin), (self._candidate(replace(hint, origin=_BUILT_FROM[origin]), depth),))
        return self._standard(origin, dict(hint.constraints)) or self._instance(hint, depth)

    def _member(self, cls: type[enum.Enum]) -> Code:
        name, members = self.name_of(cls), list(cls)
        if issubclass(cls, enum.Flag) and self._rng.random() < 0.6:
            chosen = [f"{name}.{each.name}" for each in members if self._rng.random() < 0.5]
            return Code(f"({' | '.join(chosen)})" if len(chosen) > 1 else chosen[0] if chosen else f"{name}(0)")
        member = self._rng.choice(members).name
        is_name = member.isidentifier() and not keyword.iskeyword(member)
        return Code(f"{name}.{member}" if is_name else f"{name}[{member!r}]")

    def _length(self, depth: int) -> int:
        return self._rng.choice((0, 1, 1, 2, 2, 3, 4, log_uniform(self._rng, 12 // depth)))

    def _items(self, container: Type, hint: Type, depth: int) -> list[Any]:
        rng = self._rng
        length = self._limited(0 if depth > _DEEPEST else self._length(depth), dict(container.constraints))
        items = [self.value(hint, depth) for _ in range(length)]
        if items and rng.random() < 0.25:
            repeat = rng.choice(items)
            if isinstance(repeat, Call | tuple) and rng.random() < 0.5:
                repeat = self.obeying(hint, functools.partial(vary, repeat, rng, self._pool), hint)
            items.append(repeat)
        if rng.random() < 0.3 and len({type(item) for item in items}) == 1 and type(items[0]) in (int, float, str):
            items.sort()
        return items

    def _standard(self, cls: type, limits: dict[str, Any]) -> Call | None:
        rng, kind = self._rng, limits.get("uuid_version")
        day = (rng.choice((1999, 2000, 2023, 2024)), rng.choice((1, 2, 3, 6, 12)), rng.choice((1, 15, 28, 29, 30, 31)))
        hour = (rng.choice((0, 1, 12, 23)), rng.choice((0, 30, 59)))
        makers: dict[type, Callable[[], tuple[Any, ...]]] = {
            datetime.date: lambda: day,
            datetime.datetime: lambda: day + hour,
            datetime.time: lambda: hour,
            datetime.timedelta: lambda: (rng.choice((0, 0, self._scalar(int))), self._scalar(int)),
            complex: lambda: (self._scalar(float), self._scalar(float)),
            range: lambda: (rng.randrange(-2, 4), rng.randrange(12)),
            decimal.Decimal: lambda: (str(self._scalar(float)),),
            fractions.Fraction: lambda: (self._scalar(int), rng.randint(1, 12)),
            pathlib.Path: lambda: (self._scalar(str),),
            uuid.UUID: lambda: (Code(repr(uuid.UUID(int=rng.getrandbits(rng.choice((4, 128))), version=kind).hex)),),
        }
        if cls not in makers:
            return None
        is_qualified = self._names.get(cls.__module__) is inspect.getmodule(cls)
        made = Call(f"{cls.__module__}.{cls.__name__}" if is_qualified else self.name_of(cls), makers[cls]())
        zone = limits.get("tz", cls is datetime.datetime and self._has_zones)
        if not zone:
            return made
        if isinstance(zone, str):
            return replace(made, keywords=(("tzinfo", Code(f"{self.name_of(zoneinfo.ZoneInfo)}({zone!r})")),))
        zone = zone if isinstance(zone, datetime.timezone) else datetime.UTC
        return replace(made, keywords=(("tzinfo", Code(self._writer.source_of(zone))),))

    def _foreign(self, cls: type) -> Any:
        raise CannotGenerate(f"no value of the type {cls.__name__} can be made")

    def _of_a_library(self, hint: Type, depth: int) -> Any:
        """Builds the plainest object of a library's class."""
        cls = hint.origin
        if cls in _FILES:
            kind = bytes if _FILES[cls] or any(each.origin is bytes for each in hint.args) else str
            return Call(self.name_of(io.BytesIO if kind is bytes else io.StringIO), (self._scalar(kind),))
        if issubclass(cls, getattr(sys.modules.get("sqlalchemy.orm"), "Session", ())):
            return self._session(cls)
        if cls is abc.Callable:
            self.stand_ins.add("lambda")
            return Code("lambda *_, **__: None")
        if cls is os.PathLike or issubclass(cls, pathlib.PurePath):
            return self._standard(pathlib.Path, {})
        is_public = not cls.__name__.startswith("_") and hasattr(inspect.getmodule(cls), cls.__name__)
        is_concrete = not (inspect.isabstract(cls) or getattr(cls, "_is_protocol", False))
        with contextlib.suppress(CannotGenerate):
            if is_public and is_concrete and cls.__module__.partition(".")[0] not in _NO_STAND_INS:
                signature, hints = hint.constructor
                required = [each for each in signature.parameters.values() if each.default is each.empty]
                hints = method_hints(hint, "__init__") | hints
                made = self.call(self.name_of(cls), signature.replace(parameters=required), hints, depth)
                self.stand_ins.add(made.callee)
                return made
        return self._foreign(cls)

    def _session(self, cls: type) -> Code:
        """Builds a SQLAlchemy session on a new database in memory, which has the tables of the loaded models."""
        mapped = (
            each.class_ for held in sys.modules["sqlalchemy.orm.mapper"]._all_registries() for each in held.mappers
        )
        models = {each.metadata: each for each in sorted(mapped, key=str) if hasattr(each, "metadata")}
        tables = "".join(f", {self.name_of(each)}.metadata.create_all(_session.bind)" for each in models.values())
        engine = f"{bind(self._names, 'create_engine', sys.modules['sqlalchemy'].create_engine)}('sqlite://')"
        return Code(f"[_session := {self.name_of(cls)}({engine}){tables}][0]")

    def _stand_in(self, protocol: Type, depth: int) -> Call:
        """Builds an object for a protocol that no class inherits. Each method returns one value of its type."""
        members = {name: self.value(each, depth) for name, each in protocol.fields.items()}
        for name, member in inspect.getmembers_static(protocol.origin):
            function = member.fget if isinstance(member, property) else member
            if name.startswith("__annotate"):  # From Python 3.14, the compiler adds this one.
                continue
            if inspect.isfunction(function) and codebase.relative(function.__code__.co_filename):
                if name.startswith("__"):  # Python looks for it in the class.
                    self._foreign(protocol.origin)
                result = source(self.value(hints_of(function).get("return", _ANY), depth))
                if inspect.iscoroutinefunction(function):
                    result = f"__import__('asyncio').sleep(0, {result})"
                members[name] = Code(f"lambda *_, **__: {result}" if function is member else result)
        return self._object_with(members)

    def _object_with(self, members: dict[str, Any]) -> Call:
        self.stand_ins.add(callee := self.name_of(types.SimpleNamespace))
        return Call(callee, (), tuple(members.items()))

    def _instance(self, hint: Type, depth: int) -> Any:
        cls, is_protocol = hint.origin, getattr(hint.origin, "_is_protocol", False)
        if is_pydantic_type(cls) and not codebase.defines(cls):
            adapter = f"{self.name_of(sys.modules['pydantic'].TypeAdapter)}({self.name_of(cls)})"
            return Code(f"{adapter}.validate_python({self._rng.choice(_FORMATS)!r})")
        subclasses = tuple(filter(None, map(hint.narrowed_to, type.__subclasses__(cls))))
        is_structural = cls is abc.Sized or (is_protocol and not any(codebase.defines(e.origin) for e in subclasses))
        if is_structural and (plain := [each for each in _PLAIN if has_members(each, cls)]):
            self.guessed |= codebase.defines(cls)  # Its methods may share only their names with the built-in ones.
            return self.value(class_type(self._chosen.setdefault(cls, self._rng.choice(plain[:2]))), depth)
        if is_model(cls) and not cls._meta.abstract:
            return self.call(self.name_of(cls), *hint.constructor, depth)
        if not codebase.defines(cls):
            return self._of_a_library(hint, depth)
        if is_structural:
            return self._stand_in(hint, depth)
        if inspect.isabstract(cls) or is_protocol or is_model(cls) or issubclass(cls, enum.Enum):
            if not subclasses:
                raise CannotGenerate(f"no value of the type {cls.__name__} can be made")
            return self._one_of(subclasses, depth)
        return self.call(self.name_of(cls), *hint.constructor, depth)

    def call(self, callee: str, signature: inspect.Signature, hints: dict[str, Type], depth: int) -> Call:
        given = self.arguments(signature, hints, depth)
        unnamed = [name for name in given if signature.parameters[name].kind is inspect.Parameter.POSITIONAL_ONLY]
        aliased = {alias: given.pop(name) for name in list(given) if name in hints and (alias := hints[name].alias)}
        args = [*map(given.pop, unnamed), *([Code(f"**{source(aliased)}")] if aliased else [])]
        return Call(callee, tuple(args), tuple(given.items()))

    def arguments(self, signature: inspect.Signature, hints: dict[str, Type], depth: int = 0) -> dict[str, Any]:
        wanted = [
            each
            for each in signature.parameters.values()
            if each.default is each.empty or (each.name[0] != "_" and self._rng.random() < 0.6)
        ]
        self.guessed |= any(each.name not in hints and each.default is not each.empty for each in wanted)
        given = {each.name: self.argument(each, hints.get(each.name), depth) for each in wanted}
        return {name: value for name, value in given.items() if value is not ...}

    def argument(self, parameter: inspect.Parameter, hint: Type | None, depth: int) -> Any:
        """Returns a value for the parameter, or `...` to leave it out."""
        if parameter.kind is parameter.VAR_POSITIONAL and hint and hint.origin is tuple and not depth:
            with contextlib.suppress(CannotGenerate):
                return tuple(self._items(hint, hint.args[0], 1))
        if parameter.kind in VARIADIC:
            return self.value(hint) if hint and hint.is_typed_dict and not depth else ...
        if hint is None and type(parameter.default) in (bool, int, float, str, bytes):
            return vary(parameter.default, self._rng, self._pool)
        if hint is None and type(parameter.default) in (list, dict, set) and not parameter.default:
            hint = class_type(type(parameter.default))
        if hint is None and depth and self.fills_gaps and parameter.default is parameter.empty:
            return self._object_with({})
        hint = hint or Type(UNKNOWN, (f"`{parameter.name}` has no type hint, default or example",))
        return self._field(hint, parameter.default is parameter.empty, depth)

    def _field(self, hint: Type, is_required: bool, depth: int) -> Any:
        with contextlib.suppress(*([] if is_required else [CannotGenerate])):
            return self.value(hint, depth)
        return ...


def _with_accepted_fields(new: Any, refused: Any, error: Any) -> Any:
    """Keeps the fields that pydantic found no fault with, since chance would seldom get them all right at once."""
    if not (isinstance(new, Call) and isinstance(refused, Call) and getattr(error, "title", None) == new.callee):
        return new
    faulty = {each["loc"][0] if each["loc"] else None for each in error.errors()}
    kept = {name: value for name, value in refused.keywords if not faulty & {name, None}}
    return replace(new, keywords=tuple((dict(new.keywords) | kept).items()))


def _plain(bound: Any) -> Any:
    return float(bound) if isinstance(bound, decimal.Decimal | fractions.Fraction) else bound
