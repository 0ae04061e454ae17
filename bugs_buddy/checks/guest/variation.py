"""Varies the literal values in a script, each within its type."""

from __future__ import annotations

import ast
import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from .scripts import Script
from .values import Pool, boundaries, constants_in, from_source, log_uniform, source, vary

_LONGEST_STEP = 1500
_MOST_EXTRA_STEPS, _MOST_MEMBERS = 12, 8
_LADDER = (1, 3, 6, 11, 22, 45, 90, 180, 350, 1100)
_SCALES = (250, 40, 1)
_MEMBER = re.compile(r"([A-Z]\w*)\.[A-Z][A-Z0-9_]*")
_OPERATION = re.compile(r"(?:_\d+ = )?((?:del )?_\d+(?:\[|\.[^\W_]\w*\().*)")
_NUMBER = re.compile(r"(?<![_\d\\])(?<!\\x)\d{1,9}(?!\d)")
_LONG_LIST = re.compile(r"(range\((-?\d+, )?|\] \* )-?([2-9]\d{3}|\d{5})")


def pool_of(texts: list[str]) -> Pool:
    pool = Pool()
    for text in texts:
        pool.add(_constants(text))
    return pool


def varied(script: Script, rng: Random, around: Pool) -> dict[int, str]:
    """The steps to replace. `around` holds the values in the faulty code and in other scripts."""
    sites = [(at, site) for at, step in enumerate(script) for site in literals_in(step)]
    if not sites:
        return {}
    if rng.random() < 0.15 and (longer := _lengthened(script, rng, around)):
        return longer
    pool = around if rng.random() < 0.6 else pool_of(script)
    changes: dict[int, str] = {}
    for _ in range(rng.choice((1, 1, 2, 3)) + len(sites) // 25):
        # By step first, or one long list would take nearly every turn.
        at = rng.choice(sorted({at for at, _ in sites}))
        old = rng.choice(literals_in(changes.get(at, script[at])) or ["None"])
        new = _other(old, rng, pool)
        everywhere = rng.random() < 0.3  # A key or an id often has to stay the same from step to step.
        for each in sorted({other for other, site in sites if site == old}) if everywhere else [at]:
            changes[each] = replaced(changes.get(each, script[each]), old, new, None if everywhere else rng)
    return {at: step for at, step in changes.items() if step != script[at] and is_moderate(step)}


def at_boundaries(script: Script) -> Iterator[dict[int, str]]:
    """One literal at a time, from the last step back."""
    for at, step in reversed(list(enumerate(script))):
        for old in dict.fromkeys(literals_in(step)):
            for new in _members(old) or map(source, boundaries(from_source(old))):
                changed = replaced(step, old, new, Random(0))
                if changed != step and is_moderate(changed):
                    yield {at: changed}


def up_the_ladder(script: Script) -> Iterator[dict[int, str]]:
    """Each whole number in turn, at every magnitude. Those in a list are its data, and are left alone."""
    for at, step in reversed(list(enumerate(script))):
        listed = {item for site in literals_in(step) if site[0] == "[" for item in literals_in(site)}
        for old in dict.fromkeys(site for site in literals_in(step) if site.isdigit() and site not in listed):
            changed = (replaced(step, old, str(rung), Random(0)) for rung in _LADDER)
            yield from ({at: each} for each in changed if each != step)


def scaled_up(script: Script) -> Iterator[dict[int, str]]:
    """A capacity raised by some amount, and as many more operations on new keys to use it up."""
    operations = {at: step for at, step in operations_in(script).items() if literals_in(step)}
    sizes = [(at, site) for at, step in enumerate(script) if at not in operations for site in literals_in(step)]
    for more in _SCALES:
        for (at, size), (later, step) in itertools.product(sizes, operations.items()):
            key = literals_in(step)[0]
            fresh = f"{key} + str(i)" if key[0] in "'\"" else f"{key} + 1000 + i" if key.isdigit() else None
            if size.isdigit() and at < later and fresh:
                loop = f"for i in range({more}): {replaced(step, key, fresh, None)}"
                yield {at: replaced(script[at], size, str(int(size) + more), None), later: f"{loop}\n{script[later]}"}


def numbers_in(script: Script) -> list[Number]:
    """Those inside texts too, as in a date or a formula."""
    return [
        Number(at, step, found) for at, step in enumerate(script) if _places(step) for found in _NUMBER.finditer(step)
    ]


@dataclass(frozen=True)
class Number:
    at: int
    step: str
    found: re.Match[str]

    def moved(self, by: int) -> dict[int, str]:
        old, (start, end) = self.found[0], self.found.span()
        is_padded = len(old) == 2 and (old[0] == "0" or self.step[start - 1] in "-:T")
        step = f"{self.step[:start]}{int(old) + by:0{2 * is_padded}}{self.step[end:]}"
        return {self.at: step} if is_moderate(step) else {}


def operations_in(script: Script) -> dict[int, str]:
    """The method calls and subscripts on the script's objects, without their results."""
    return {at: found[1] for at, step in enumerate(script) if (found := _OPERATION.fullmatch(step.rpartition("\n")[2]))}


def _lengthened(script: Script, rng: Random, pool: Pool) -> dict[int, str]:
    """More of the script's own operations on its objects, with other values, before one of them."""
    found = operations_in(script)
    if not found:
        return {}
    at, extra = rng.choice(list(found)), []
    for _ in range(log_uniform(rng, _MOST_EXTRA_STEPS)):
        step = found[rng.choice([each for each in found if each <= at])]
        if literals_in(step) and rng.random() < 0.8:
            old = rng.choice(literals_in(step)[:1] * 2 + literals_in(step))
            step = replaced(step, old, _other(old, rng, pool), None)
        extra.append(step)
    longer = "\n".join([*extra, script[at]])
    return {at: longer} if is_moderate(longer) else {}


def _other(literal: str, rng: Random, pool: Pool) -> str:
    members = _members(literal)
    return rng.choice(members) if members else source(vary(from_source(literal), rng, pool))


def _members(literal: str) -> list[str]:
    """If it is an enum's member, the others. If it only looks like one, these fail and are dropped."""
    found = _MEMBER.fullmatch(literal)
    return [f"list({found[1]})[{at} % len({found[1]})]" for at in range(_MOST_MEMBERS)] if found else []


def is_moderate(step: str) -> bool:
    """The number in `range(n)` or `[x] * n` is a length, and may not grow as other numbers do."""
    return len(step) <= _LONGEST_STEP and not _LONG_LIST.search(step)


@functools.lru_cache(5000)
def parsed(step: str) -> ast.Module:
    """The tree is shared, so don't change it. It is empty if the step does not parse."""
    try:
        return ast.parse(step)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


@functools.lru_cache(20_000)
def _constants(step: str) -> tuple[object, ...]:
    tree = parsed(step)
    return (*constants_in(tree), *(len(node.elts) for node in ast.walk(tree) if isinstance(node, ast.List)))


@functools.lru_cache(20_000)
def _places(step: str) -> list[tuple[str, int, int]]:
    """Each literal's text, and its offsets in bytes, as `ast` counts."""
    data = step.encode()
    starts = [0, 0, *itertools.accumulate(len(line) for line in data.splitlines(keepends=True))]
    spans = [
        (starts[node.lineno] + node.col_offset, starts[node.end_lineno or 0] + (node.end_col_offset or 0))
        for node in _literals(parsed(step))
    ]
    # A callback's source may have one that is joined across lines.
    return [(data[start:end].decode(), start, end) for start, end in spans if b"\n" not in data[start:end]]


def literals_in(step: str) -> list[str]:
    return [text for text, _, _ in _places(step)]


def _literals(node: ast.AST) -> Iterator[ast.expr]:
    """Not those in a callback's source, nor a dict's keys, which are part of its type."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda | ast.JoinedStr):
        return
    is_number = (
        isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Constant)
    )
    if (isinstance(node, ast.Constant) and node.value not in (None, ...)) or (
        isinstance(node, ast.Attribute) and _MEMBER.fullmatch(f"{getattr(node.value, 'id', '')}.{node.attr}")
    ):
        yield node
    elif is_number or (isinstance(node, ast.List) and node.elts) or (isinstance(node, ast.Dict) and node.keys):
        assert isinstance(node, ast.expr)
        yield from [node] * (1 if is_number else 3)  # Its size matters as much as any one item.
    for child in () if is_number else node.values if isinstance(node, ast.Dict) else ast.iter_child_nodes(node):
        yield from _literals(child)


def replaced(step: str, old: str, new: str, rng: Random | None) -> str:
    """One occurrence, or with no `rng` all of them."""
    found, data = [(start, end) for text, start, end in _places(step) if text == old], step.encode()
    for start, end in [rng.choice(found)] if rng and found else sorted(set(found), reverse=True):
        data = data[:start] + new.encode() + data[end:]
    return data.decode()
