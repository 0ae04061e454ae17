"""Varies the literal values in a script, each within its type."""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Iterable, Iterator
from random import Random
from typing import TypeVar

from .literals import ENUM_MEMBER, is_moderate, literals_in, replaced
from .scripts import Script, operations_in, parsed
from .values import Pool, boundaries, constants_in, from_source, log_uniform, source, vary

T = TypeVar("T")
_MOST_EXTRA_STEPS, _MOST_MEMBERS = 12, 8
_MAGNITUDES = (1, 3, 6, 11, 22, 45, 90, 180, 350, 1100)
_SCALES = (250, 40, 1)


def interleaved(streams: Iterable[Iterable[T]]) -> Iterator[T]:
    """Yields the first item of each stream, then the second of each, and so on, so that none crowds out another."""
    return (each for turn in itertools.zip_longest(*streams) for each in turn if each is not None)


def pool_of(texts: list[str]) -> Pool:
    pool = Pool()
    for text in texts:
        pool.add(_constants(text))
    return pool


def varied(script: Script, rng: Random, around: Pool) -> dict[int, str]:
    """Returns random replacements for some steps. `around` holds the values in the faulty code and other scripts."""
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
    """Yields changes that each put one literal at a boundary, from the last step back."""
    for at, step in reversed(list(enumerate(script))):
        for old in dict.fromkeys(literals_in(step)):
            for new in _members(old) or map(source, boundaries(from_source(old))):
                changed = replaced(step, old, new, Random(0))
                if changed != step and is_moderate(changed):
                    yield {at: changed}


def at_each_magnitude(script: Script) -> Iterator[dict[int, str]]:
    """Yields changes that give each whole number every magnitude in turn. Those in a list are left alone."""
    for at, step in reversed(list(enumerate(script))):
        listed = {item for site in literals_in(step) if site[0] == "[" for item in literals_in(site)}
        for old in dict.fromkeys(site for site in literals_in(step) if site.isdigit() and site not in listed):
            changed = (replaced(step, old, str(size), Random(0)) for size in _MAGNITUDES)
            yield from ({at: each} for each in changed if each != step)


def scaled_up(script: Script) -> Iterator[dict[int, str]]:
    """Yields changes that raise a capacity by some amount, and add as many operations on new keys to use it up."""
    operations = {at: step for at, step in operations_in(script).items() if literals_in(step)}
    sizes = [(at, site) for at, step in enumerate(script) if at not in operations for site in literals_in(step)]
    for more in _SCALES:
        for (at, size), (later, step) in itertools.product(sizes, operations.items()):
            key = literals_in(step)[0]
            fresh = f"{key} + str(i)" if key[0] in "'\"" else f"{key} + 1000 + i" if key.isdigit() else None
            if size.isdigit() and at < later and fresh:
                loop = f"for i in range({more}): {replaced(step, key, fresh, None)}"
                yield {at: replaced(script[at], size, str(int(size) + more), None), later: f"{loop}\n{script[later]}"}


def _lengthened(script: Script, rng: Random, pool: Pool) -> dict[int, str]:
    """Repeats some of the script's own operations with other values, before one of them."""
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
    """Lists an enum member's alternatives. If the literal only looks like a member, they fail and are dropped."""
    found = ENUM_MEMBER.fullmatch(literal)
    return [f"list({found[1]})[{at} % len({found[1]})]" for at in range(_MOST_MEMBERS)] if found else []


@functools.lru_cache(20_000)
def _constants(step: str) -> tuple[object, ...]:
    tree = parsed(step)
    return (*constants_in(tree), *(len(node.elts) for node in ast.walk(tree) if isinstance(node, ast.List)))
