"""Rejects a planted bug that a formatter, a linter or a reviewer would notice, since it would give itself away."""

from __future__ import annotations

import ast
import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache

from bugs_buddy.languages.python.mutations.module import Module
from bugs_buddy.languages.python.mutations.mutation import Mutation
from bugs_buddy.languages.python.mutations.mutation_site import MutationSite
from bugs_buddy.languages.python.mutations.planting.lint import lint_warnings
from bugs_buddy.languages.python.mutations.syntax import name_of
from bugs_buddy.languages.python.statements import FUNCTIONS, parse_python, syntax_error

_WORD = re.compile(r"\.?[^\W\d]\w*")
_STORED_LAMBDA = "<lambda>"  # One in a table, say, which does not run until it is looked up.
_NEEDLESS_PARENTHESES = re.compile(r"(?<![\w)\]])\(\s*[\w.]+\s*\)")


def reviewed(site: MutationSite, bug: Mutation) -> Mutation | None:
    """Returns the bug as a formatter would leave it, or None if it would be noticed."""
    module = site.module
    if bug.text == module.text[bug.start : bug.end] or _leaves_something_unused(site, bug):
        return None
    own = module.own_lines(site.statement)
    start, end = module.offset(site.statement.lineno), module.offset(max(own) + 1)
    is_within = start < bug.start and bug.end < end and not isinstance(site.statement, FUNCTIONS)
    is_within = is_within and site.has_own_lines(site.statement)
    if is_within and len(own) > 1:
        bug = _rejoined(site, bug, start, end)
    if not is_within or bug.kind == "wrong control flow" or hasattr(site.statement, "cases"):
        is_within = False
        start, end = module.statement_span(site.outermost)
    before = module.text[start:end]
    after = module.text[start : bug.start] + bug.text + module.text[bug.end : end]
    new_lines = set(after.split("\n")) - set(before.split("\n"))
    width = max(site.module.line_limit, *map(len, module.text[module.offset(bug.line) : bug.end].split("\n")))
    if any(len(line) > max(width, len(module.lines[bug.line - 1])) for line in new_lines):
        return None
    warnings, warnings_before = _lint(after, is_within), _cached_lint(before, is_within)
    if warnings is None or warnings - (warnings_before or Counter()):
        return None
    return replace(bug, in_body=bug.in_body and _needs_only_new_code(site, bug))


def _lint(text: str, is_one_statement: bool) -> Counter[str] | None:
    """Counts the lint warnings in some code. Returns None if it does not compile."""
    source = f"if _:\n{text}" if text[:1].isspace() else text
    if is_one_statement:
        source = text.strip()
        if re.match(r"(async +)?(if|for|while|with)\b", source):
            source += "\n pass"
    tree = parse_python(source)
    if not tree or (not is_one_statement and syntax_error(source)):
        return None
    return lint_warnings(tree) + Counter(parentheses=len(_NEEDLESS_PARENTHESES.findall(text)))


_cached_lint = lru_cache(maxsize=16)(_lint)


def _leaves_something_unused(site: MutationSite, bug: Mutation) -> bool:
    module, mentions = site.module, site.module.mentions(site.outermost)
    kept = set(_WORD.findall(bug.text))
    if bug.kind == "wrong attribute":
        kept.add(f".{bug.text}")
    removed = Counter(
        name for at, name, is_read in mentions if is_read and bug.start <= at < bug.end and name not in kept
    )
    for name, count in removed.items():
        outside = [is_read for at, each, is_read in mentions if each == name and not bug.start <= at < bug.end]
        is_local = not name.startswith(".") and any(each == name and not is_read for _, each, is_read in mentions)
        if is_local and outside and not any(outside) and name not in ("self", "cls"):
            return True
        is_private = name.lstrip(".").startswith("_") and not name.endswith("__")
        is_own = is_private or name in module.imports or name in module.constants
        if not is_local and is_own and _read_counts(module)[name] <= count:
            return True
    return False


@lru_cache(maxsize=4)
def _read_counts(module: Module) -> Counter[str]:
    return Counter(each.name for each in module.mentions(module.tree) if each.is_read)


def _rejoined(site: MutationSite, bug: Mutation, start: int, end: int) -> Mutation:
    """Puts the statement on one line, if it was wrapped only for its length and now fits."""
    text = site.module.text
    after = text[start : bug.start] + bug.text + text[bug.end : end]
    if re.search(r"#|,\s*\n\s*[)\]}]|\"\"\"|'''|\\\n", after):
        return bug
    is_fully_wrapped = re.fullmatch(r"(\s*(?:if|while|return|.* [-+|]?=) )\(\n(.*)\n\s*\)(:?\n)", after, re.DOTALL)
    if is_fully_wrapped and not isinstance(getattr(site.statement, "value", None), ast.Tuple | ast.GeneratorExp):
        after = is_fully_wrapped[1] + is_fully_wrapped[2].strip() + is_fully_wrapped[3]
    joined = _on_one_line(after)
    is_shorter = len(joined) <= site.module.line_limit < len(_on_one_line(text[start:end]))
    if is_shorter or (is_fully_wrapped and after.count("\n") == 1 and len(joined) <= site.module.line_limit):
        return replace(bug, start=start + len(site.indent), end=end - 1, text=joined.lstrip())
    return bug


def _on_one_line(text: str) -> str:
    return re.sub(r"\n\s*", " ", re.sub(r"(?<=[(\[{])\n\s*|\n\s*(?=[)\]}])", "", text.rstrip("\n")))


def _needs_only_new_code(site: MutationSite, bug: Mutation) -> bool:
    """Whether swapping the function's code is enough: it did not run on import, and keeps its `__class__` cell."""
    old = site.module.text[bug.start : bug.end]
    has_run = getattr(site.outermost, "name", "") in _run_on_import(site.module)
    return not has_run and ("super" not in old or "super" in bug.text)


@lru_cache(maxsize=4)
def _run_on_import(module: Module) -> set[str]:
    """Returns the names that importing the file reads, directly or through its functions."""
    uses: dict[str, set[str]] = {"": set()}
    users: dict[ast.AST, str] = {}
    for node, parent in module.parents.items():
        user = users.get(parent, "")
        if isinstance(parent, FUNCTIONS) and isinstance(node, ast.stmt):
            user = parent.name
        elif isinstance(node, ast.Lambda) and not isinstance(parent, ast.Call | ast.keyword):
            user = _STORED_LAMBDA
        users[node] = user
        is_used = isinstance(parent, ast.Call | ast.ClassDef | ast.FunctionDef) or (
            user and not isinstance(parent, ast.Return)  # To return a closure is not to run it.
        )
        if is_used and isinstance(node, ast.Name | ast.Attribute):
            uses.setdefault(user, set()).add(name_of(node))
    reached, pending = set[str](), [""]
    while pending:
        new = uses.get(pending.pop(), set()) - reached
        reached |= new
        pending += new
    return reached
