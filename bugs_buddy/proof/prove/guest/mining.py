"""Collects the constants and patterns in the code, and makes values near them, since behaviour changes there."""

from __future__ import annotations

import ast
import dis
import inspect
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from random import Random
from types import BuiltinMethodType, CodeType, FrameType
from typing import Any

from ....checks.guest.values import Pool, constants_in
from ....sandbox.guest import codebase
from .patterns import parsed
from .texts import TextMaker

_BASES = (10, 10, 10, 2, 2, 1000, 1024)
_LOOKS_LIKE_A_PATTERN = re.compile(r"\\[dwsb.]|\[.+\]|\(\?|[)\].][*+?]|^\^|\$$")
_POWER = re.compile(r"\b(2|10) \*\* ([0-9]{1,3})\b")
_MOST_ITEMS, _MOST_CODES, _DEEPEST = 60, 300, 2
_INLINE_CONSTANTS = {dis.opmap[name] for name in ("LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT") if name in dis.opmap}


def _constants_of(code: CodeType) -> Iterator[Any]:
    """Yields a function's constants. From Python 3.14 some are in its instructions, and some in ready-made slices."""
    constants: Iterable[Any] = code.co_consts
    if not _INLINE_CONSTANTS.isdisjoint(code.co_code[::2]):
        loading = _INLINE_CONSTANTS.union(dis.hasconst)
        constants = (each.argval for each in dis.get_instructions(code) if each.opcode in loading)
    for constant in constants:
        yield from (constant.start, constant.stop, constant.step) if isinstance(constant, slice) else [constant]


def _compiled_patterns() -> list[re.Pattern[Any]]:
    return list(vars(re)["_cache"].values())


class ConstantMiner:
    def __init__(self, rng: Random, largest: int) -> None:
        self._rng, self.largest = rng, largest
        self.near, self._far = Pool(), Pool()
        """`near` has the constants of the function, its conditions and its examples. `_far` has its callees'."""
        self.patterns: list[Any] = []
        self._seen: set[CodeType] = set()
        self.texts: TextMaker = TextMaker(rng, self)
        self._compiled = set(_compiled_patterns())

    def pool(self) -> Pool:
        return self._far if self._far.numbers + self._far.texts and self._rng.random() < 0.35 else self.near

    def read_tree(self, tree: ast.AST) -> None:
        text = ast.unparse(tree)
        powers = [int(base) ** int(exponent) for base, exponent in _POWER.findall(text)]
        self._add([*constants_in(tree), *powers], self.near, uses_re="re." in text)

    def read_code(self, code: CodeType, names: Mapping[str, Any], depth: int = 0) -> None:
        """Collects a function's constants and the globals that it names, then does the same for its callees."""
        self._seen.add(code)
        constants = [each for each in _constants_of(code) if not (isinstance(each, str) and each.count(" ") > 3)]
        used = [names[name] for name in code.co_names if name in names]
        self._add([*constants, *used], self._far if depth else self.near, uses_re="re" in code.co_names)
        for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
            self.read_code(inner, names, depth)
        # Callees hold the formats that an input must have before any call can get as far as them.
        owners = [each for each in used if inspect.isclass(each) or inspect.ismodule(each)]
        members = [inspect.getattr_static(owner, name, None) for owner in owners for name in code.co_names]
        for each in (*used, *members) if depth < _DEEPEST else ():
            callee = getattr(each, "__func__", each) if isinstance(each, classmethod | staticmethod) else each
            callee = inspect.unwrap(callee) if inspect.isfunction(callee) else None
            if inspect.isfunction(callee) and codebase.relative(callee.__code__.co_filename):
                attributes = {
                    name: value for owner in owners if inspect.isclass(owner) for name, value in vars(owner).items()
                }
                if callee.__code__ not in self._seen and len(self._seen) < _MOST_CODES:
                    self.read_code(callee.__code__, {**callee.__globals__, **attributes}, depth + 1)

    def notice(self, frame: FrameType) -> None:
        code = frame.f_code
        if code not in self._seen and len(self._seen) < _MOST_CODES and code.co_name != "<module>":
            owner = frame.f_locals.get(code.co_varnames[0]) if code.co_varnames[:1] in (("self",), ("cls",)) else None
            classes = () if owner is None else (owner if isinstance(owner, type) else type(owner)).__mro__
            attributes = {name: value for cls in classes for name, value in vars(cls).items()}
            self.read_code(code, {**frame.f_globals, **attributes}, _DEEPEST)

    def notice_patterns(self) -> None:
        """Collects the regular expressions that the code has compiled as it ran. Ours are compiled on import."""
        new = [each for each in _compiled_patterns() if each not in self._compiled]
        self._compiled.update(new)
        self._add(new, self._far, uses_re=True)

    def _add(self, values: Iterable[Any], pool: Pool, uses_re: bool, depth: int = 0) -> None:
        for value in itertools.islice(values, 4 * _MOST_ITEMS):
            if isinstance(value, BuiltinMethodType):  # As in `match = re.compile(...).match`.
                value = value.__self__ if isinstance(value.__self__, re.Pattern) else None
            if isinstance(value, re.Pattern):
                text = value.pattern if isinstance(value.pattern, str) else value.pattern.decode("latin-1")
                self._add_pattern(text, value.flags & ~re.LOCALE)
            elif type(value) is str and uses_re and _LOOKS_LIKE_A_PATTERN.search(value):
                self._add_pattern(value, re.VERBOSE if "\n " in value else 0)
            elif type(value) in (list, tuple, dict, set, frozenset) and depth < 2:
                items = sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
                items = items[:: len(items) // _MOST_ITEMS + 1]
                held = [value[key] for key in items] if isinstance(value, dict) else []
                self._add(items, pool if len(items) < 12 and not depth else self._far, uses_re, depth + 1)
                self._add(held, self._far, uses_re, depth + 1)
            elif type(value) in (int, float, str, bytes):
                pool.add([value])

    def _add_pattern(self, pattern: str, flags: int) -> None:
        if (tree := parsed(pattern, flags)) and tree not in self.patterns:
            weight = min(1 + len(pattern) // 40, 4)  # A long pattern is a whole format, and a short one a detail.
            self.patterns += [tree] * weight

    def number(self, kind: type) -> Any:
        rng, numbers = self._rng, self.pool().numbers or [10]
        mined, base = rng.choice(numbers), rng.choice(_BASES)
        power = base ** rng.randint(1, max(1, int(math.log(rng.choice((10**4, self.largest)), base))))
        edge = rng.choice((mined, mined, mined, power, power, mined * power, mined * rng.choice(numbers), 0))
        edge = mined // power if rng.random() < 0.1 and abs(mined) > power else edge
        if abs(edge) > self.largest and edge != mined:
            edge = mined
        sign = -1 if rng.random() < 0.2 else 1
        if kind is int:
            return sign * (int(edge) + rng.choice((-1, -1, 0, 0, 1)))
        if rng.random() < 0.15:
            edge = 1 / edge if edge else -0.0
        nearly = 10.0 ** -rng.choice((1, 2, 3, 4, 4, 5, 6, 9))
        beside = (edge, edge, edge * (1 - nearly), edge * (1 - 4 * nearly), edge * (1 + nearly), edge - 1, edge + 1)
        return sign * float(f"{rng.choice((*beside, edge - 0.5, edge + 0.5, edge - nearly)):.12g}")
