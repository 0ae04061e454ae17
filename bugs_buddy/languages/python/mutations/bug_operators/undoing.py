"""Whether Repair could stumble on a slip's cure with one mutation."""

from __future__ import annotations

import ast
import re
from collections import Counter

from bugs_buddy.languages.python.mutations import mutations_at
from bugs_buddy.languages.python.mutations.bug_operators.facts import facts_of
from bugs_buddy.languages.python.mutations.site import Hints, Module, Mutation
from bugs_buddy.languages.python.statements import first_line, parse_python

# Repair has the very opposite of these, or something as good.
_ALWAYS = frozenset(
    {
        *("boundary", "wrong operator", "wrong grouping", "truthiness", "wrong variable", "wrong attribute"),
        *("swapped arguments", "similar call", "wrong control flow", "missing copy", "shared default"),
    }
)
_NEVER = frozenset({"wrong exception", "wrong pattern", "swapped results"})
# Each spelling, and the one that it is evidently the same as.
_SAME = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"len\(([\w.]+)\) (== 0|< 1)|([\w.]+) (== (0|''|\[\])|is None)", r"not \1\3"),
        (r"len\(([\w.]+)\) (> 0|!= 0|>= 1)|([\w.]+) is not None", r"\1\3"),
        (r" < 1\b", " <= 0"),
        (r"return None\b", "return"),
        (r"\b(\d+)\.0\b", r"\1"),
        (r"\b(max|min)\((\w+), (.+)\)", r"\1(\3, \2)"),
        (r"\.(casefold|upper)\(", ".lower("),
        (r"\.[lr]strip\(", ".strip("),
    )
]
_TOKEN = re.compile(r"\w+|[^\w\s()'\",:]+")


def can_be_undone(module: Module, slip: Mutation) -> bool:
    """Whether one of Repair's mutations gives back the healthy code, or what is evidently as good. In doubt, True."""
    if slip.kind in _ALWAYS or slip.kind in _NEVER or slip.kind == "repeated slip":
        return slip.kind in _ALWAYS
    statement = next(each for each, _ in module.statements if each.lineno == slip.line)
    outer = facts_of(module).outermost(statement)
    start, end = module.offset(first_line(outer)), module.offset((outer.end_lineno or 0) + 1)
    start, end = min(start, slip.start), max(end, slip.end)
    old = module.text[slip.start : slip.end]
    if slip.kind == "dropped argument" and re.fullmatch(r"[\s,(]*(\w+=)?(\w+)[\s,)]*", old):
        name = re.findall(r"\w+", old)[-1]
        if any(name == each.arg for each in ast.walk(outer) if isinstance(each, ast.arg)):
            return True  # Repair passes parameters on to the file's own functions.
    if re.search(r"^\s*(raise|elif|else)\b", old, re.MULTILINE) and not slip.text:
        return False
    opening = "if _:\n" * module.lines[first_line(outer) - 1][:1].isspace()
    head, tail = opening + module.text[start : slip.start], module.text[slip.end : end]
    return _is_one_mutation_away(head, slip.text, tail, old)


def _is_one_mutation_away(head: str, text: str, tail: str, wanted: str) -> bool:
    buggy = Module("", head + text + tail)
    first, last = head.count("\n") + 1, (head + text).count("\n") + 1
    lines = set(range(first, last + 1))
    if head.endswith("\n"):  # Whole lines differ, so the cure may start from a neighbour.
        above = max((each.end_lineno or 0 for each, _ in buggy.statements if (each.end_lineno or 0) < first), default=0)
        lines |= {each.lineno for each, _ in buggy.statements if each.end_lineno == above}
        lines |= set([each.lineno for each, _ in buggy.statements if each.lineno >= last][:1])
    needed, healthy = _added(text, wanted), None
    start, end = buggy.offset(min(lines)), buggy.offset(max(lines) + 1)  # A table's other rows hold no cure.
    for mutation in mutations_at(buggy, lines, Hints(guards=True)):
        if mutation.start <= end and mutation.end >= start and all(token in mutation.text for token in needed):
            healthy = healthy or _gist(head + wanted + tail)
            is_move = not needed and not _added(buggy.text[mutation.start : mutation.end], mutation.text)
            if (needed or is_move) and _gist(
                buggy.text[: mutation.start] + mutation.text + buggy.text[mutation.end :]
            ) == healthy:
                return True
    return False


def _plainly(text: str) -> str:
    for pattern, replacement in _SAME:
        text = pattern.sub(replacement, text)
    return text


def _added(before: str, after: str) -> list[str]:
    """The tokens that any way of making this change must write."""
    old, new = (Counter(_TOKEN.findall(_plainly(re.sub(r"(^|\s)#.*", "", each)))) for each in (before, after))
    return [token for token in new - old if token not in ("not", "0", "and", "or")]


def _gist(text: str) -> list[tuple[int, list[str]]]:
    """Each line's depth and words, in any order: `a and b` is as good as `b and a`."""
    tree = parse_python(text)
    lines = _plainly(ast.unparse(tree)).split("\n") if tree else []
    return [(len(line) - len(line.lstrip()), sorted(_TOKEN.findall(line))) for line in lines]
