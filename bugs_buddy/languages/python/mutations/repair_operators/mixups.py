"""One thing written for another: an exception, a constant of the file, an attribute, a comparison or a place."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from bugs_buddy.languages.python.mutations.repair_operators.setting import Setting
from bugs_buddy.languages.python.mutations.site import Mutation
from bugs_buddy.languages.python.mutations.statements import block_of, is_alone_on_its_lines, lines_span, whole_lines

_EXCEPTION = re.compile(r"[A-Z]\w*(Error|Exception)")
_COMMON_EXCEPTIONS = ("ValueError", "TypeError", "KeyError", "IndexError", "AttributeError", "ZeroDivisionError")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_MOST_CONSTANTS = 12


def mixed_up(site: Setting) -> Iterator[Mutation]:
    statement = site.statement
    match statement:
        case ast.Raise(ast.Call(ast.Name() as raised, args)):
            yield from (site.replace(raised, name, "exception", oddity) for name, oddity in _exceptions(site))
            for argument in (each for each in args if isinstance(each, ast.Name)):
                yield from _constants(site, argument)
        case ast.Raise(ast.Name() as raised):
            yield from (site.replace(raised, name, "exception", oddity) for name, oddity in _exceptions(site))
        case ast.Try(handlers=handlers):
            for caught in filter(None, (each.type for each in handlers)):
                listed = site.text(caught).strip("()").rstrip(", \n")
                for name, oddity in _exceptions(site):
                    yield site.replace(caught, f"({listed}, {name})", "exception", oddity)
                    yield site.replace(caught, name, "exception", oddity + 0.3)
        case ast.While(orelse=[]):
            start = site.module.span(statement)[0]
            yield site.splice(start, start + len("while"), "if", "branch", 2)
    if site.function and statement is not site.function and is_alone_on_its_lines(site, statement):
        yield from _moved_far(site)
    for node in site.expressions():
        if node is not getattr(site.parents.get(node), "func", None):
            yield from _in_place_of(site, node)


def _moved_far(site: Setting) -> Iterator[Mutation]:
    block, (start, end) = block_of(site, site.statement), lines_span(site, site.statement)
    at, own = block.index(site.statement), whole_lines(site, start, end)
    for later in block[at + 3 : at + 7]:
        last = lines_span(site, later)[1]
        yield site.splice(start, last, whole_lines(site, end, last) + own, "order", 2.3)


def _exceptions(site: Setting) -> list[tuple[str, float]]:
    """The file's own are likelier than the built-in ones."""
    raised = [getattr(each.exc, "func", each.exc) for each in site.vocabulary.nodes if isinstance(each, ast.Raise)]
    own = [each.id for each in raised if isinstance(each, ast.Name) and each.id[0].isupper()]
    own += [name for name in site.vocabulary.top_names if _EXCEPTION.fullmatch(name) or name in site.idle]
    return list((dict.fromkeys(_COMMON_EXCEPTIONS, 1.8) | dict.fromkeys(own, 1.3)).items())


def _constants(site: Setting, node: ast.expr) -> Iterator[Mutation]:
    names = [name for name in site.vocabulary.top_names if name.isupper()][:_MOST_CONSTANTS]
    oddity = 1.6 if site.text(node).isupper() else 2.8
    yield from (site.replace(node, name, "variable", oddity) for name in names)


def _in_place_of(site: Setting, node: ast.expr) -> Iterator[Mutation]:
    match node:
        case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
            yield from (site.replace(node, other, "variable", 2.6) for other in site.values)
            if isinstance(node, ast.Name):
                yield from _constants(site, node)
        case ast.Constant(int() | float() | str()):
            yield from (site.replace(node, other, "variable", 2.6) for other in site.idle_values)
        case ast.Compare(left, [ast.Eq() | ast.NotEq() | ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]):
            yield from (site.replace_between(left, right, other, "operator", 2.2) for other in _COMPARISONS)
        case ast.Call(ast.Name() as callee):
            yield from (site.replace(callee, name, "call", 2.2) for name in sorted(site.vocabulary.idle))
    if isinstance(node, ast.Attribute):  # An object's own attributes may be named only in another file.
        end = site.module.span(node)[1]
        yield from (site.splice(end - len(node.attr), end, name, "attribute", 2.6) for name in site.variables)
