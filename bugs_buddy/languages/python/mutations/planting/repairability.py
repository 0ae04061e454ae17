"""Decides whether Repair could undo a planted bug by chance, with a single mutation."""

from __future__ import annotations

import ast
import re
from collections import Counter

from bugs_buddy.languages.python.mutations import Hints, Module, Mutation, mutations_at
from bugs_buddy.languages.python.mutations.syntax import parameters_in
from bugs_buddy.languages.python.statements import first_line, parse_python

# A repair operator is the very opposite of each of these kinds, or is as good.
_ALWAYS = {
    *("boundary", "wrong operator", "wrong grouping", "truthiness", "wrong variable", "wrong attribute"),
    *("swapped arguments", "similar call", "wrong control flow", "missing copy", "shared default"),
}
_NEVER = {"wrong exception", "wrong pattern", "swapped results", "repeated slip"}
# Ways to write something, each with the form that it is evidently the same as.
_EQUIVALENTS = [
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


def can_be_undone(module: Module, bug: Mutation) -> bool:
    """Whether one repair mutation restores the healthy code, or code that is evidently as good. True if in doubt."""
    if bug.kind in _ALWAYS or bug.kind in _NEVER:
        return bug.kind in _ALWAYS
    outer = module.outermost(module.statement_at(bug.line))
    start, end = module.statement_span(outer)
    start, end = min(start, bug.start), max(end, bug.end)
    old = module.text[bug.start : bug.end]
    if bug.kind == "dropped argument" and re.fullmatch(r"[\s,(]*(\w+=)?(\w+)[\s,)]*", old):
        name = re.findall(r"\w+", old)[-1]
        if name in parameters_in(outer):
            return True  # Repair passes parameters on to the file's own functions.
    if re.search(r"^\s*(raise|elif|else)\b", old, re.MULTILINE) and not bug.text:
        return False
    opening = "if _:\n" if module.lines[first_line(outer) - 1][:1].isspace() else ""
    head, tail = opening + module.text[start : bug.start], module.text[bug.end : end]
    return _is_one_mutation_away(head, bug.text, tail, old)


def _is_one_mutation_away(head: str, text: str, tail: str, wanted: str) -> bool:
    buggy = Module("", head + text + tail)
    first, last = head.count("\n") + 1, (head + text).count("\n") + 1
    lines = set(range(first, last + 1))
    if head.endswith("\n"):  # Whole lines differ, so the repair may start from a neighbour.
        above = buggy.code_above(first)
        lines |= {each.lineno for each, _ in buggy.statements if each.end_lineno == above}
        lines |= set([each.lineno for each, _ in buggy.statements if each.lineno >= last][:1])
    needed, healthy = _added(text, wanted), None
    start, end = buggy.offset(min(lines)), buggy.offset(max(lines) + 1)  # A table's other rows hold no repair.
    for mutation in mutations_at(buggy, lines, Hints(guards=True)):
        if mutation.start <= end and mutation.end >= start and all(token in mutation.text for token in needed):
            healthy = healthy or _fingerprint(head + wanted + tail)
            is_move = not needed and not _added(buggy.text[mutation.start : mutation.end], mutation.text)
            repaired = buggy.text[: mutation.start] + mutation.text + buggy.text[mutation.end :]
            if (needed or is_move) and _fingerprint(repaired) == healthy:
                return True
    return False


def _normalised(text: str) -> str:
    for pattern, replacement in _EQUIVALENTS:
        text = pattern.sub(replacement, text)
    return text


def _added(before: str, after: str) -> list[str]:
    """Returns the tokens that any way of making this change must write."""
    old, new = (Counter(_TOKEN.findall(_normalised(re.sub(r"(^|\s)#.*", "", each)))) for each in (before, after))
    return [token for token in new - old if token not in ("not", "0", "and", "or")]


def _fingerprint(text: str) -> list[tuple[int, list[str]]]:
    """Returns each line's depth and its sorted tokens, since `a and b` is as good as `b and a`."""
    tree = parse_python(text)
    lines = _normalised(ast.unparse(tree)).split("\n") if tree else []
    return [(len(line) - len(line.lstrip()), sorted(_TOKEN.findall(line))) for line in lines]
