"""What a reviewer or a linter would stop: a slip must get past it, or it gives itself away."""

from __future__ import annotations

import ast
import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache

from bugs_buddy.languages.python.mutations.bug_operators.smells import smells_in
from bugs_buddy.languages.python.mutations.bug_operators.spot import Spot
from bugs_buddy.languages.python.mutations.site import Mutation
from bugs_buddy.languages.python.statements import FUNCTIONS, first_line, parse_python, syntax_error

_WORD = re.compile(r"\.?[^\W\d]\w*")
_NEEDLESS_PARENTHESES = re.compile(r"(?<![\w)\]])\(\s*[\w.]+\s*\)")


def reviewed(spot: Spot, slip: Mutation) -> Mutation | None:
    """The slip as a formatter would leave it, or None if it would be noticed."""
    module = spot.module
    if slip.text == module.text[slip.start : slip.end] or _leaves_something_unused(spot, slip):
        return None
    own = module.own_lines(spot.statement)
    start, end = module.offset(spot.statement.lineno), module.offset(max(own) + 1)
    is_within = start < slip.start and slip.end < end and spot.is_alone and not isinstance(spot.statement, FUNCTIONS)
    if is_within and len(own) > 1:
        slip = _rejoined(spot, slip, start, end)
    if not is_within or slip.kind == "wrong control flow" or hasattr(spot.statement, "cases"):
        is_within = False
        start, end = module.offset(first_line(spot.outer)), module.offset((spot.outer.end_lineno or 0) + 1)
    before = module.text[start:end]
    after = module.text[start : slip.start] + slip.text + module.text[slip.end : end]
    new_lines = set(after.split("\n")) - set(before.split("\n"))
    width = max(spot.facts.width, *map(len, module.text[module.offset(slip.line) : slip.end].split("\n")))
    if any(len(line) > max(width, len(module.lines[slip.line - 1])) for line in new_lines):
        return None
    faults, faults_before = _faults(after, is_within), _known_faults(before, is_within)
    if faults is None or faults - (faults_before or Counter()):
        return None
    return replace(slip, in_body=slip.in_body and _needs_only_new_code(spot, slip))


def _faults(text: str, is_one_statement: bool) -> Counter[str] | None:
    """None if it doesn't compile."""
    source = "if _:\n" * text[:1].isspace() + text
    if is_one_statement:
        source = text.strip()
        source += "\n pass" * bool(re.match(r"(async +)?(if|for|while|with)\b", source))
    tree = parse_python(source)
    if not tree or (not is_one_statement and syntax_error(source)):
        return None
    return smells_in(tree) + Counter(parentheses=len(_NEEDLESS_PARENTHESES.findall(text)))


_known_faults = lru_cache(maxsize=16)(_faults)


def _leaves_something_unused(spot: Spot, slip: Mutation) -> bool:
    facts, mentions = spot.facts, spot.facts.mentions(spot.outer)
    kept = set(_WORD.findall(slip.text))
    kept |= {f".{slip.text}"} if slip.kind == "wrong attribute" else set()
    gone = Counter(
        name for at, name, is_read in mentions if is_read and slip.start <= at < slip.end and name not in kept
    )
    for name, count in gone.items():
        outside = [is_read for at, each, is_read in mentions if each == name and not slip.start <= at < slip.end]
        is_local = not name.startswith(".") and any(each == name and not is_read for _, each, is_read in mentions)
        if is_local and outside and not any(outside) and name not in ("self", "cls"):
            return True
        is_private = name.lstrip(".").startswith("_") and not name.endswith("__")
        is_own = is_private or name in facts.imports or name in facts.constants
        if not is_local and is_own and facts.reads[name] <= count:
            return True
    return False


def _rejoined(spot: Spot, slip: Mutation, start: int, end: int) -> Mutation:
    """On one line, if it was wrapped only because it was too long."""
    text = spot.module.text
    after = text[start : slip.start] + slip.text + text[slip.end : end]
    if re.search(r"#|,\s*\n\s*[)\]}]|\"\"\"|'''|\\\n", after):
        return slip
    is_fully_wrapped = re.fullmatch(r"(\s*(?:if|while|return|.* [-+|]?=) )\(\n(.*)\n\s*\)(:?\n)", after, re.DOTALL)
    if is_fully_wrapped and not isinstance(getattr(spot.statement, "value", None), ast.Tuple | ast.GeneratorExp):
        after = is_fully_wrapped[1] + is_fully_wrapped[2].strip() + is_fully_wrapped[3]
    joined = _on_one_line(after)
    is_shorter = len(joined) <= spot.facts.width < len(_on_one_line(text[start:end]))
    if is_shorter or (is_fully_wrapped and after.count("\n") == 1 and len(joined) <= spot.facts.width):
        return replace(slip, start=start + len(spot.indent), end=end - 1, text=joined.lstrip())
    return slip


def _on_one_line(text: str) -> str:
    return re.sub(r"\n\s*", " ", re.sub(r"(?<=[(\[{])\n\s*|\n\s*(?=[)\]}])", "", text.rstrip("\n")))


def _needs_only_new_code(spot: Spot, slip: Mutation) -> bool:
    """Not if the function may have run on import already, or if its code would lose the `__class__` cell."""
    old = spot.module.text[slip.start : slip.end]
    has_run = getattr(spot.outer, "name", "") in spot.facts.run_on_import
    return not has_run and ("super" not in old or "super" in slip.text)
