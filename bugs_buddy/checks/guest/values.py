"""Holds test inputs as trees of simple values, which can be written as source, varied within their type and shrunk."""

from __future__ import annotations

import ast
import math
import re
import string
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

_LARGEST_NUMBER = 10**7
_LONGEST_SEQUENCE = 300
_MOST_WRITTEN_ITEMS = 6  # A longer list repeats these, which keeps its source short.
_ODD_CHARACTERS = " \t\n-_.,:/'\"0aZé"
_DIGITS = re.compile(r"\d{1,9}")


@dataclass(frozen=True)
class Code:
    """An expression that is kept as it is."""

    text: str


@dataclass(frozen=True)
class Call:
    callee: str
    args: tuple[Any, ...] = ()
    keywords: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class Repeated:
    """A list of `length` that goes round `items`."""

    items: tuple[Any, ...]
    length: int


@dataclass(frozen=True)
class Used:
    """An object after some of its methods have been called."""

    built: Any
    calls: tuple[Call, ...]


@dataclass
class Pool:
    """Values seen in the code and its examples. They, and their neighbours, are where behaviour changes."""

    numbers: list[float] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    def add(self, values: Iterable[Any]) -> None:
        for value in values:
            if isinstance(value, bytes):
                value = value.decode("latin-1")
            if isinstance(value, str) and len(value) <= 80 and value not in self.texts:
                self.texts.append(value)
            elif type(value) in (int, float) and value not in self.numbers and abs(value) < 1e300:
                self.numbers.append(value)


def constants_in(tree: ast.AST) -> list[object]:
    statements = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}  # Docstrings.
    return [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in statements]


def from_ast(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=value) if value is not ...:
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value="inf" | "-inf" | "nan" as text)]):
            return float(text)
        case ast.List(elts=items):
            return [from_ast(item) for item in items]
        case ast.Tuple(elts=items) if not any(isinstance(item, ast.Slice) for item in items):
            return tuple(from_ast(item) for item in items)
        case ast.Dict(keys=keys, values=items) if all(isinstance(key, ast.Constant) for key in keys):
            return {from_ast(key): from_ast(item) for key, item in zip(keys, items, strict=True) if key}
        case ast.Call(func=callee, args=args, keywords=keywords) if all(keyword.arg for keyword in keywords):
            named = tuple((keyword.arg or "", from_ast(keyword.value)) for keyword in keywords)
            return Call(ast.unparse(callee), tuple(map(from_ast, args)), named)
    return Code(ast.unparse(node))


def from_source(text: str) -> Any:
    return from_ast(ast.parse(text, mode="eval").body)


def source(value: Any) -> str:
    match value:
        case Used(built, calls):
            return f"[it := {', it.'.join(map(source, (built, *calls)))}][0]"
        case Code(text):
            return text
        case Call(callee, args, keywords):
            return f"{callee}({', '.join([*map(source, args), *(f'{key}={source(item)}' for key, item in keywords)])})"
        case Repeated(items, length):
            return f"[{source(list(items))}[i % {len(items)}] for i in range({length})]"
        case list():
            return f"[{', '.join(map(source, value))}]"
        case tuple():
            return f"({source(value[0])},)" if len(value) == 1 else f"({', '.join(map(source, value))})"
        case dict():
            return "{" + ", ".join(f"{source(key)}: {source(item)}" for key, item in value.items()) + "}"
        case float() if not math.isfinite(value):
            return f"float('{value}')"
    return repr(value)


def log_uniform(rng: Random, largest: int) -> int:
    """Draws a number that is as likely to have one digit as five, to catch a fix that is right up to some size."""
    return int(math.exp(rng.uniform(0, math.log(largest + 1))))


def vary(value: Any, rng: Random, pool: Pool) -> Any:
    """Returns another value of the same type: a neighbour, a boundary or something moderately large."""
    match value:
        case bool():
            return not value
        case int():
            return _vary_int(value, rng, pool)
        case float():
            return _vary_float(value, rng, pool)
        case str():
            return _vary_text(value, rng, pool)
        case bytes():
            return _vary_text(value.decode("latin-1"), rng, pool).encode("latin-1", "replace")
        case list():
            return _vary_list(value, rng, pool)
        case Repeated(items, length):
            return Repeated(items, max(0, min(_vary_int(length, rng, pool), _LONGEST_SEQUENCE)))
        case dict() if value and rng.random() < 0.3:
            key = rng.choice(list(value))
            if rng.random() < 0.5:
                return {other: item for other, item in value.items() if other != key}
            return {**value, vary(key, rng, pool): vary(value[key], rng, pool)}
    parts = _parts(value)
    if not parts:
        return value
    at = rng.randrange(len(parts))
    return _with_part(value, at, vary(parts[at], rng, pool))


def boundaries(value: Any) -> list[Any]:
    """Returns the edge cases of the value's type, and a value larger than any that a test would use."""
    match value:
        case bool():
            return [not value]
        case int() | float():
            return [type(value)(each) for each in (0, 1, -1, 257, 12_345, 1_234_567)]
        case str() | bytes():
            text = value if isinstance(value, str) else value.decode("latin-1")
            ends = ["", text[:1], f" {text} ", f"{text}\n{text}", (text * _LONGEST_SEQUENCE)[:_LONGEST_SEQUENCE]]
            return ends if isinstance(value, str) else [each.encode("latin-1") for each in ends]
        case list() if value:
            items = tuple(value[:_MOST_WRITTEN_ITEMS])
            return [[], value[:1], Repeated(items, 65), Repeated(items, _LONGEST_SEQUENCE)]
    return []


def _vary_int(value: int, rng: Random, pool: Pool) -> int:
    match rng.randrange(10):
        case 0:
            return rng.choice((0, 1, 2, -1, -value))
        case 1 | 2:
            return value + rng.choice((-1, 1, -2, 2))
        case 3 | 4 if pool.numbers:
            return int(rng.choice(pool.numbers)) * rng.choice((1, 1, 1, 2, 3)) + rng.choice((-1, 0, 0, 1))
        case 5:
            return rng.choice((value * 2, value // 2, value * 10))
        case 6:
            return rng.randrange(13)
        case 7 | 8:
            return log_uniform(rng, 1000)
    return log_uniform(rng, _LARGEST_NUMBER)


def _vary_float(value: float, rng: Random, pool: Pool) -> float:
    if not abs(value) < 1e300:
        return 0.0
    match rng.randrange(6):
        case 0:
            return float(f"{value * rng.uniform(0.2, 3):.4g}")
        case 1:
            return round(rng.choice([value, *pool.numbers]) + rng.choice((-0.5, -0.01, 0.0, 0.01, 0.5)), 6)
        case 2:
            return round(rng.random(), rng.choice((1, 2, 3)))
        case 3 | 4:
            return round(_vary_int(int(value), rng, pool) + rng.random(), 2)
    return float(_vary_int(int(value), rng, pool))


def _vary_text(value: str, rng: Random, pool: Pool) -> str:
    at = rng.randint(0, len(value))
    other = rng.choice(pool.texts or ["a"])
    numbers = list(_DIGITS.finditer(value))
    match rng.randrange(14):
        case 0 | 1 | 2 | 3 | 4 if numbers:
            found = rng.choice(numbers)
            width = len(found[0]) if found[0][0] == "0" or value[found.start() - 1] in "-:" else 0  # As in a date.
            return f"{value[: found.start()]}{abs(_vary_int(int(found[0]), rng, pool)):0{width}}{value[found.end() :]}"
        case 0 | 5:
            return other
        case 1 | 6:
            return rng.choice((value + other, other + value, value[:at] + other + value[at:]))
        case 7:
            return rng.choice((value[:at], value[at:], value[:at] + value[at + 1 :], "", value[:1]))
        case 8:
            return rng.choice((value.upper(), value.lower(), value.title(), value[::-1]))
        case 9:
            return value[:at] + rng.choice(_ODD_CHARACTERS) + value[at:]
        case 10:
            return value[:at] + rng.choice(value or "a") + value[at:]
        case 11:
            return (value * log_uniform(rng, 40))[: max(_LONGEST_SEQUENCE // 2, len(value))]
    word = "".join(rng.choices(string.ascii_lowercase, k=log_uniform(rng, 12)))
    return rng.choice((word, value[:at] + word + value[at + 1 :]))


def _vary_list(value: list[Any], rng: Random, pool: Pool) -> Any:
    if not value:
        return value
    at = rng.randrange(len(value))
    match rng.randrange(9):
        case 0:
            return rng.choice(([], value[:1], value[:at], value[at:], value[:at] + value[at + 1 :]))
        case 1:
            return rng.sample(value, len(value))
        case 2:
            return [*value, rng.choice((value[at], vary(value[at], rng, pool)))]
        case 3:
            return [vary(item, rng, pool) for item in value]
        case 4 | 5:
            length = max(0, min(abs(_vary_int(len(value), rng, pool)) % 1000, _LONGEST_SEQUENCE))
            if type(value[at]) is int and abs(value[at]) < 1000 and rng.random() < 0.5:
                return Call("list", (Call("range", (value[at], value[at] + length)),))
            items = [*value[: _MOST_WRITTEN_ITEMS - 1], vary(value[at], rng, pool)]
            return Repeated(tuple(items), length) if length > len(items) else items[:length]
    return _with_part(value, at, vary(value[at], rng, pool))


def _parts(value: Any) -> list[Any]:
    match value:
        case Used(built, calls):
            return [built, *calls]
        case Call(_, args, keywords):
            return [*args, *(item for _, item in keywords)]
        case dict():
            return list(value.values())
        case list() | tuple():
            return list(value)
    return []


def _with_part(value: Any, at: int, part: Any) -> Any:
    parts = _parts(value)
    parts[at] = part
    match value:
        case Used():
            return Used(parts[0], tuple(parts[1:]))
        case Call(_, args, keywords):
            names = (name for name, _ in keywords)
            named = tuple(zip(names, parts[len(args) :], strict=True))
            return replace(value, args=tuple(parts[: len(args)]), keywords=named)
        case dict():
            return dict(zip(value, parts, strict=True))
    return type(value)(parts)


def pick_scalar(value: Any, rng: Random) -> tuple[Any, Callable[[Any], Any]]:
    """Picks an innermost part of the value. The function that comes with it puts another in its place."""
    parts = _parts(value)
    if not parts or (isinstance(value, Call) and value.callee == "range"):  # Its numbers are a list's length.
        return value, lambda other: other
    at = rng.randrange(len(parts))
    scalar, put = pick_scalar(parts[at], rng)
    return scalar, lambda other: _with_part(value, at, put(other))


def simpler(value: Any) -> Iterator[Any]:
    """Yields values that are easier to read, with the largest changes first. Following them always ends."""
    match value:
        case bool():
            if value:
                yield False
        case int():
            sign, size = (-1 if value < 0 else 1), abs(value)
            smaller = (0, 1, 2, 10, 100, size // 10, size // 2, size - size // 8, size - 1)
            if value < 0:
                yield size
            yield from (sign * each for each in dict.fromkeys(smaller) if 0 <= each < size)
        case Used(built, calls):
            yield built
            yield from (Used(built, calls[:at] + calls[at + 1 :]) for at in range(len(calls)) if len(calls) > 1)
        case float() if not math.isfinite(value):
            yield from (0.0, 1.0)
        case float():
            yield from (float(each) for each in simpler(int(value)) if abs(value) < 1e15)
            yield from (each for digits in (0, 1, 2, 4) if (each := round(value, digits)) != value)
        case str() | bytes() | list():
            half = len(value) // 2
            yield from (each for each in (value[:0], value[:half], value[half:]) if len(each) < len(value))
            yield from (value[:at] + value[at + 1 :] for at in range(len(value)))  # type: ignore[operator]
            if isinstance(value, str):
                odd = (at for at, each in enumerate(value) if not (each.isascii() and each.isprintable()))
                yield from (f"{value[:at]}a{value[at + 1 :]}" for at in odd)
        case dict():
            yield from ({key: item for key, item in value.items() if key != gone} for gone in value)
        case Repeated(items, length):
            if length <= 2 * _MOST_WRITTEN_ITEMS:
                yield [items[at % len(items)] for at in range(length)]
            yield from (Repeated(items, shorter) for shorter in simpler(length))
    for at, part in enumerate(_parts(value)):
        yield from (_with_part(value, at, each) for each in simpler(part))
