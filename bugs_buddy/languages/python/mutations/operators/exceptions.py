"""Operators on the exceptions that are raised and caught."""

import ast
import re

from bugs_buddy.languages.python.mutations.mutation_site import Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import bug_operator, in_body, wide_repair_operator
from bugs_buddy.languages.python.mutations.operators.names import other_constants

_RAISED_INSTEAD = {
    "ValueError": "TypeError",
    "TypeError": "ValueError",
    "KeyError": "ValueError",
    "IndexError": "ValueError",
    "AttributeError": "KeyError",
    "ZeroDivisionError": "ValueError",
    "LookupError": "KeyError",
    "RuntimeError": "ValueError",
    "OverflowError": "ValueError",
    "OSError": "FileNotFoundError",
}
_CAUGHT_INSTEAD = _RAISED_INSTEAD | {"KeyError": "IndexError", "IndexError": "KeyError", "Exception": "ValueError"}
_COMMON = ("ValueError", "TypeError", "KeyError", "IndexError", "AttributeError", "ZeroDivisionError")
_EXCEPTION_NAME = re.compile(r"[A-Z]\w*(Error|Exception)")


@bug_operator("wrong exception", when=in_body)
def raise_wrong_exception(site: MutationSite, node: ast.Raise) -> Edits:
    raised, call = _raised_class(node), node.exc
    if not raised or (isinstance(call, ast.Call) and (call.keywords or len(call.args) > 1)):
        return
    names = _raised_names([each for each in _raises(site) if isinstance(each.exc, ast.Call)])
    if raised.id in names and raised.id not in ("NotImplementedError", "AssertionError", "StopIteration"):
        known = {*site.module.imports, *(getattr(each, "name", "") for each in site.module.tree.body)}
        own = [each for each in names if each in known and each != raised.id]
        for other in (_RAISED_INSTEAD.get(raised.id, "ValueError"), *own[:1]):
            yield site.rewrite(raised, other, cost=1.5)


@bug_operator("wrong exception", when=in_body)
def catch_wrong_exception(site: MutationSite, node: ast.Try) -> Edits:
    for handler in node.handlers:
        match handler.type:
            case ast.Name(name) as caught if name in _CAUGHT_INSTEAD:
                yield site.rewrite(caught, _CAUGHT_INSTEAD[name], cost=1.4)
            case ast.Tuple([_, _] as items) as caught:
                yield from (site.keep_only(caught, kept, cost=1.1) for kept in items)
            case ast.Tuple(items) if len(items) > 2:
                yield from (site.delete_item(items, at, cost=1.1) for at in range(len(items)))


@wide_repair_operator("exception", "variable")
def change_raise(site: MutationSite, node: ast.Raise) -> Edits:
    if raised := _raised_class(node):
        yield from (site.replace(raised, name, cost=cost) for name, cost in _candidates(site).items())
        for argument in getattr(node.exc, "args", ()):
            if isinstance(argument, ast.Name):
                yield from other_constants(site, argument)


@wide_repair_operator("exception")
def change_handler(site: MutationSite, node: ast.Try) -> Edits:
    for caught in filter(None, (each.type for each in node.handlers)):
        listed = site.text(caught).strip("()").rstrip(", \n")
        for name, cost in _candidates(site).items():
            yield site.replace(caught, f"({listed}, {name})", cost=cost)
            yield site.replace(caught, name, cost=cost + 0.3)


def _candidates(site: MutationSite) -> dict[str, float]:
    """Maps each exception that a repair may name to its cost. The file's own are likelier than the built-in ones."""
    own = _raised_names(_raises(site))
    own += [name for name in site.module.top_level_names if _EXCEPTION_NAME.fullmatch(name) or name in site.unused]
    return dict.fromkeys(_COMMON, 1.8) | dict.fromkeys(own, 1.3)


def _raises(site: MutationSite) -> list[ast.Raise]:
    return [each for each, _ in site.module.statements if isinstance(each, ast.Raise)]


def _raised_names(raises: list[ast.Raise]) -> list[str]:
    return [raised.id for each in raises if (raised := _raised_class(each)) and raised.id[0].isupper()]


def _raised_class(node: ast.Raise) -> ast.Name | None:
    raised = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
    return raised if isinstance(raised, ast.Name) else None
