"""Finds and replaces the literal values in a step. Both searches make new scripts by changing these."""

from __future__ import annotations

import ast
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from .scripts import parsed
from .values import from_source

ENUM_MEMBER = re.compile(r"([A-Z]\w*)\.[A-Z][A-Z0-9_]*")
NUMERAL = re.compile(r"\d{1,15}(?:\.\d{1,15})?")
PIECE = re.compile(r"[^\W\d]+|\d+|\s+|.", re.DOTALL)
"""Splits a text into words, numbers, spaces and single marks."""
SCALARS = (int, float, str, bytes)
_LONGEST_STEP = 1500
_LONG_LIST = re.compile(r"(range\((-?\d+, )?|\] \* )-?([2-9]\d{3}|\d{5})")

value_of = functools.lru_cache(20_000)(from_source)


def literals_in(step: str) -> list[str]:
    """Lists the source of each literal. A list or dict comes several times, so that it is picked more often."""
    return [text for text, _, _ in _places(step)]


def replaced(step: str, old: str, new: str, rng: Random | None) -> str:
    """Replaces one random occurrence of a literal, or all of them if there is no `rng`."""
    found, data = [(start, end) for text, start, end in _places(step) if text == old], step.encode()
    for start, end in [rng.choice(found)] if rng and found else sorted(set(found), reverse=True):
        data = data[:start] + new.encode() + data[end:]
    return data.decode()


def is_moderate(step: str) -> bool:
    """Says whether a step is short and cheap. The `n` of `range(n)` or `[x] * n` may not grow as other numbers do."""
    return len(step) <= _LONGEST_STEP and not _LONG_LIST.search(step)


def holding(step: str, texts: Sequence[str]) -> list[tuple[str, str]]:
    """Lists each of the step's literals that holds one of the texts, with that text."""
    literals = [each for each in dict.fromkeys(literals_in(step)) if type(value_of(each)) is str]
    return [(literal, text) for text in texts for literal in literals if text in value_of(literal)]


def is_like(one: Any, other: Any) -> bool:
    """Says whether two values differ but are of one kind, as two dates are and a date and a name are not."""
    if type(one) is not type(other) or one == other:
        return False
    return not isinstance(one, str) or _form(one) == _form(other)


@functools.lru_cache(5000)
def _form(text: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", text))[:6]


@functools.lru_cache(20_000)
def _places(step: str) -> list[tuple[str, int, int]]:
    """Returns each literal's text and its offsets. They are in bytes, as `ast` counts."""
    data = step.encode()
    starts = [0, 0, *itertools.accumulate(len(line) for line in data.splitlines(keepends=True))]
    spans = [
        (starts[node.lineno] + node.col_offset, starts[node.end_lineno or 0] + (node.end_col_offset or 0))
        for node in _literals(parsed(step))
    ]
    # A callback's source may have one that is joined across lines.
    return [(data[start:end].decode(), start, end) for start, end in spans if b"\n" not in data[start:end]]


def _starts_a_process(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Attribute) and getattr(call.func.value, "id", "") == "subprocess"


def _literals(node: ast.AST) -> Iterator[ast.expr]:
    """Yields the literals, except those in a callback's source and a dict's keys, which are part of its type."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda | ast.JoinedStr):
        return
    if isinstance(node, ast.Call) and _starts_a_process(node):
        # Only what the command is given. With any other change, it could start some other program.
        given = [each for each in ast.walk(node) if isinstance(each, ast.Starred)][:1]
        for part in (*given, *(each for each in node.keywords if each.arg in ("input", "env"))):
            yield from _literals(part)
        return
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Constant):
        yield node
        return
    if (isinstance(node, ast.Constant) and node.value not in (None, ...)) or (
        isinstance(node, ast.Attribute) and ENUM_MEMBER.fullmatch(f"{getattr(node.value, 'id', '')}.{node.attr}")
    ):
        yield node
    elif (isinstance(node, ast.List) and node.elts) or (isinstance(node, ast.Dict) and node.keys):
        yield from (node, node, node)  # Its size matters as much as any one item.
    for child in node.values if isinstance(node, ast.Dict) else ast.iter_child_nodes(node):
        yield from _literals(child)
