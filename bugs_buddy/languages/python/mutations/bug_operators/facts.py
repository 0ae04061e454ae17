"""What slips need to know about a whole file, worked out once."""

from __future__ import annotations

import ast
import bisect
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache

from bugs_buddy.languages.python.mutations.site import Function, Module
from bugs_buddy.languages.python.statements import FUNCTIONS

_USUAL_WIDTHS = (79, 88, 100, 120)


def name_of(node: ast.AST | None) -> str:
    """The last name of a variable, an attribute or what is called. Empty for anything else."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


@lru_cache(maxsize=4)
def facts_of(module: Module) -> Facts:
    return Facts(module)


class Facts:
    def __init__(self, module: Module) -> None:
        self.module, self.parents = module, module.parents_in(module.tree)
        self._mentions: dict[ast.AST, list[tuple[int, str, bool]]] = {}

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def outermost(self, statement: ast.stmt) -> ast.stmt:
        """The outermost function around it, or else itself."""
        return [statement, *(each for each in self.ancestors(statement) if isinstance(each, FUNCTIONS))][-1]

    def class_around(self, node: ast.AST) -> ast.ClassDef | None:
        return next((each for each in self.ancestors(node) if isinstance(each, ast.ClassDef)), None)

    def code_above(self, line: int) -> int:
        """The last line above this one on which a statement ends."""
        return self._ends[bisect.bisect_left(self._ends, line) - 1]

    @cached_property
    def _ends(self) -> list[int]:
        return sorted({0, *(each.end_lineno or 0 for each, _ in self.module.statements)})

    @cached_property
    def width(self) -> int:
        """The limit that the file seems to keep to."""
        widths = sorted(map(len, self.module.lines))
        usual = widths[-1 - len(widths) // 100]
        return next((limit for limit in _USUAL_WIDTHS if usual <= limit), usual)

    @cached_property
    def spaces_slices(self) -> bool:
        """Whether it writes `a[i + 1 :]`, as Black does."""
        slices = [
            self.module.text[slice(*self.module.span(each))] for each in self.parents if isinstance(each, ast.Slice)
        ]
        long = [each for each in slices if not re.fullmatch(r"[-\w]*:[-\w]*(:[-\w]*)?", each)]
        return any(" :" in each or ": " in each for each in long) or not long

    def mentions(self, scope: ast.AST) -> list[tuple[int, str, bool]]:
        """Each variable and `.attribute`: its offset, its name, and whether it is read there."""
        if scope not in self._mentions:
            found = self._mentions[scope] = []
            for node in self.module.parents_in(scope):
                if isinstance(node, ast.Name | ast.Attribute):
                    name = node.id if isinstance(node, ast.Name) else f".{node.attr}"
                    found.append((self.module.span(node)[1] - 1, name, isinstance(node.ctx, ast.Load)))
                elif isinstance(node, ast.arg | ast.ExceptHandler):
                    name = node.arg if isinstance(node, ast.arg) else node.name or ""
                    found.append((self.module.offset(node.lineno, node.col_offset), name, False))
            found.sort()
        return self._mentions[scope]

    @cached_property
    def reads(self) -> Counter[str]:
        return Counter(name for _, name, is_read in self.mentions(self.module.tree) if is_read)

    @cached_property
    def imports(self) -> frozenset[str]:
        aliases = (each for each in self.parents if isinstance(each, ast.alias))
        return frozenset((each.asname or each.name).partition(".")[0] for each in aliases)

    @cached_property
    def constants(self) -> dict[str, ast.expr]:
        """What the module assigns at its top level."""
        found = {}
        for statement in self.module.tree.body:
            match statement:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    found[name] = value
        return found

    @cached_property
    def functions(self) -> dict[str, Function]:
        return {each.name: each for each, _ in self.module.statements if isinstance(each, FUNCTIONS)}

    @cached_property
    def run_on_import(self) -> frozenset[str]:
        """The names that the file's own import reads, directly or through its functions."""
        uses: dict[str, set[str]] = {"": set()}
        for node in self.parents:
            if isinstance(node, ast.Name | ast.Attribute):
                path = [node, *self.ancestors(node)]
                inside = [
                    parent.name
                    for child, parent in itertools.pairwise(path)
                    if isinstance(parent, FUNCTIONS) and isinstance(child, ast.stmt)
                ]
                if inside or isinstance(path[1], ast.Call | ast.ClassDef | ast.FunctionDef):
                    uses.setdefault(inside[-1] if inside else "", set()).add(name_of(node))
        reached, pending = set[str](), [""]
        while pending:
            new = uses.get(pending.pop(), set()) - reached
            reached |= new
            pending += new
        return frozenset(reached)

    @cached_property
    def exceptions(self) -> list[str]:
        """Those that the file raises."""
        raised = (each.exc for each, _ in self.module.statements if isinstance(each, ast.Raise))
        calls = (each.func for each in raised if isinstance(each, ast.Call))
        return list(dict.fromkeys(each.id for each in calls if isinstance(each, ast.Name) and each.id[0].isupper()))
