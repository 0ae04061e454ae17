"""How to declare a mutation operator.

To add a kind of bug, write a function like this one in the file for its topic.

    @bug_operator("dropped await", when=in_body)
    def drop_await(site: MutationSite, node: ast.Await) -> Edits:
        yield site.keep_only(node, node.value, cost=1.5)

The decorator gives the operator's purpose and the kinds that it makes. An edit has the first kind, unless `of_kind`
names another. The annotation of `node` says which nodes the operator is called with, and `when` narrows
them. Packs store the kinds of bugs, so an existing name must not change. A new file must be listed in `registry.py`.
`cost` is 1 for the mistakes that people make most, and more for rarer ones, which are planted less often.

`planting/review.py` drops an edit that a reviewer or a linter would notice, so look there if a new kind never appears.
A kind can also be kept for the `test` split, or planted twice: see `planting/__init__.py`. Add it to the table in
`docs/environment/building.md`.
"""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any, get_type_hints

from bugs_buddy.languages.python.mutations.mutation_site import Edits, MutationSite
from bugs_buddy.languages.python.mutations.syntax import is_docstring

EditFunction = Callable[[MutationSite, Any], Edits]
Filter = Callable[[MutationSite, Any], bool]


class Purpose(Enum):
    PLANTING = auto()
    """Plants a bug that a person might have written."""
    REPAIR = auto()
    """Proposes a fix. These also make the mutants that hidden checks must catch, so changing one changes tasks."""
    WIDE_REPAIR = auto()
    """Proposes a less likely fix, which is worth trying only when a whole test suite can judge it."""


@dataclass(frozen=True)
class Operator:
    purpose: Purpose
    kinds: tuple[str, ...]
    when: Filter | None
    edits: EditFunction

    @cached_property
    def node_type(self) -> Any:
        return get_type_hints(self.edits)["node"]


def _declare(purpose: Purpose, *kinds: str, when: Filter | None = None) -> Callable[[EditFunction], Operator]:
    return partial(Operator, purpose, kinds, when)


bug_operator = partial(_declare, Purpose.PLANTING)
repair_operator = partial(_declare, Purpose.REPAIR)
wide_repair_operator = partial(_declare, Purpose.WIDE_REPAIR)


def in_body(site: MutationSite, _: ast.AST) -> bool:
    return site.in_body


def on_own_lines(site: MutationSite, statement: ast.stmt) -> bool:
    """Whether the statement is in a function's body, and shares no line with other code."""
    return site.in_body and site.has_own_lines(statement)


def is_movable(site: MutationSite, statement: ast.stmt) -> bool:
    return on_own_lines(site, statement) and not isinstance(statement, ast.ClassDef) and not is_docstring(statement)


def is_not_called(site: MutationSite, node: ast.expr) -> bool:
    return node is not getattr(site.parents.get(node), "func", None)


def is_read(site: MutationSite, node: ast.expr) -> bool:
    """Whether the expression is neither assigned to, deleted nor called."""
    return not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) and is_not_called(site, node)


def is_condition(site: MutationSite, node: ast.expr) -> bool:
    """Whether only the expression's truth matters."""
    parent = site.parents.get(node)
    if isinstance(parent, ast.BoolOp):
        return is_condition(site, parent)
    return node is getattr(parent, "test", None) or node in getattr(parent, "ifs", ())
