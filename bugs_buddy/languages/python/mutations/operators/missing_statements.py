"""Repairs that insert a statement, which is either copied from nearby or built from the names in scope."""

import ast
import itertools
import re
from collections import Counter

from bugs_buddy.languages.python.mutations.mutation_site import Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import (
    is_movable,
    is_not_called,
    on_own_lines,
    repair_operator,
    wide_repair_operator,
)
from bugs_buddy.languages.python.mutations.snippets import snippets_of
from bugs_buddy.languages.python.mutations.syntax import JUMPS, is_docstring, last_line

_MOST_COPIED, _MOST_FIELDS, _MOST_NAMES = 6, 6, 4
_EMPTY_COLLECTION = re.compile(r"^\s*(\w+)(?:: [^=\n]+)? = (\[\]|set\(\)|deque\(\))", re.M)


@repair_operator("missing statement", when=is_movable)
def insert_statement(site: MutationSite, node: ast.stmt) -> Edits:
    others = [
        each
        for each, function in site.module.statements
        if function is site.function and isinstance(each, ast.Assign | ast.AugAssign | ast.Expr)
        if each is not node and each.lineno == each.end_lineno and not is_docstring(each)
    ]
    others.sort(key=lambda each: abs(each.lineno - node.lineno))
    choices = [(site.text(each), 2.2) for each in others[:_MOST_COPIED]]
    if site.loops:
        assigned = {ast.unparse(each.targets[0]) for each in others if isinstance(each, ast.Assign)}
        counters = [name for name in site.variables if name in assigned][:_MOST_NAMES]
        choices += [("break", 2.2), *((f"{name} {sign}= 1", 2.4) for name in counters for sign in "+-")]
        current = [ast.unparse(loop.target) for loop in site.loops[:1] if isinstance(loop, ast.For)]
        for name, item in itertools.product(counters, current + site.variables[:6]):
            if name != item:
                choices += [(each.format(name, item), 3) for each in ("{} = {}", "{}.add({})", "{}.append({})")]
    if site.function and node is site.function.body[-1] and not isinstance(node, JUMPS):
        choices += [(f"return {name}", 1.5) for name in site.variables]
    line = _insertion_line(node)
    yield from (site.insert_lines(line, [text], cost=cost) for text, cost in choices)
    if isinstance(node, ast.For | ast.While):  # Deals with what is left over when the loop ends.
        inside = [site.text(each) for each in others if node.lineno < each.lineno <= last_line(node)]
        for text, name in itertools.product(inside, site.variables):
            if name in text:
                yield site.insert_lines(line, [f"if {name}:", *site.indented([text])], cost=2.5)


@wide_repair_operator("missing statement", when=on_own_lines)
def insert_update(site: MutationSite, node: ast.stmt) -> Edits:
    fields, unused = _fields(site), [name for name in site.variables if name in site.unused]
    given = list(dict.fromkeys([*unused, *site.parameters]))[:_MOST_NAMES]
    choices = [(text, 2.8) for text in site.usable(snippets_of(site.module).statements)]
    choices += [(f"{field} {sign}= 1", 2.6) for field in fields for sign in "+-"]
    choices += [(f"{field} {sign}= {name}", 3) for field in fields for name in given for sign in ("", "+", "-")]
    for name in (name for name in given if name in site.unused):
        choices += [(f"{owner}.{name} = {name}", 2.6) for owner in ("self", *site.variables) if owner != name]
        choices += [(f"{field}.{add}({name})", 3) for field in fields for add in ("append", "add")]
    choices += [(f"{helper}({name})", 3) for helper in sorted(site.module.unused_names) for name in site.parameters]
    yield from (site.insert_lines(_insertion_line(node), [text], cost=cost) for text, cost in choices)


@wide_repair_operator("missing statement", when=on_own_lines)
def add_to_collection(site: MutationSite, node: ast.stmt) -> Edits:
    """Adds a variable to a collection that began empty. It is likelier if nothing else is ever added."""
    code = site.text(site.outermost)
    for name, empty in dict(_EMPTY_COLLECTION.findall(code)).items():
        call = f"{name}.{'add' if empty == 'set()' else 'append'}("
        for item in (each for each in site.variables if each != name):
            yield site.insert_lines(_insertion_line(node), [f"{call}{item})"], cost=2.6 if call in code else 1.8)


def _insertion_line(node: ast.stmt) -> int:
    """New code goes after a statement, or before it if it is a jump."""
    return node.lineno if isinstance(node, JUMPS) else last_line(node) + 1


def _fields(site: MutationSite) -> list[str]:
    """Returns attributes of `self` and the variables: those that the function uses, then those set in one place."""
    used = [each for each in site.parents if isinstance(each, ast.Attribute) and is_not_called(site, each)]
    stored = [n for n in site.module.parents if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)]
    counts, owners = Counter(each.attr for each in stored), {*site.variables, "self"}
    found = [*used, *(each for each in stored if counts[each.attr] == 1)]
    texts = [site.text(each) for each in found if getattr(each.value, "id", "") in owners]
    return list(dict.fromkeys(texts))[:_MOST_FIELDS]
