"""The material that a file offers at one statement: names in scope, and phrases that its author uses elsewhere."""

from __future__ import annotations

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from bugs_buddy.languages.python.mutations.site import Function, Hints, Module, Site, is_docstring
from bugs_buddy.languages.python.statements import FUNCTIONS

WORD = re.compile(r"[^\W\d]\w*")
_LONGEST_PHRASE, _MOST_PHRASES = 70, 8


class Phrase(NamedTuple):
    text: str
    line: int
    names: frozenset[str]


class Vocabulary:
    def __init__(self, module: Module) -> None:
        self._module = module
        self.nodes = list(ast.walk(module.tree))
        self._idle_in: dict[Function, set[str]] = {}

    @cached_property
    def top_names(self) -> list[str]:
        """What the file defines and imports."""
        names = []
        for statement in self._module.tree.body:
            if isinstance(statement, ast.Import | ast.ImportFrom) and getattr(statement, "module", "") != "__future__":
                names += [(each.asname or each.name).partition(".")[0] for each in statement.names if each.name != "*"]
            elif isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
                names.append(statement.name)
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                names += _names(ast.walk(statement), ast.Store)
        return names

    @cached_property
    def idle(self) -> set[str]:
        """Imports and private definitions that the file never mentions again. Other files may use the rest."""
        mentions, body = Counter(WORD.findall(self._module.text)), self._module.tree.body
        imported = {each.asname or each.name for node in body for each in ast.walk(node) if isinstance(each, ast.alias)}
        own = [name for name in self.top_names if name in imported or re.match("_[^_]", name)]
        return set() if self._module.path.endswith("__init__.py") else {name for name in own if mentions[name] == 1}

    def idle_in(self, function: Function) -> set[str]:
        """Its parameters and variables that it never reads."""
        if function not in self._idle_in:
            nodes = list(ast.walk(function))
            bound = {*_names(nodes, ast.Store), *(each.arg for each in nodes if isinstance(each, ast.arg))}
            unread = bound - {*_names(nodes, ast.Load), "self", "cls"}
            self._idle_in[function] = {name for name in unread if name[0] != "_"}
        return self._idle_in[function]

    @cached_property
    def values(self) -> list[Phrase]:
        callees = {each.func for each in self.nodes if isinstance(each, ast.Call)}
        kinds = ast.Attribute | ast.Call | ast.Subscript
        found = [each for each in self.nodes if isinstance(each, kinds) and each not in callees]
        return self._phrases(each for each in found if not isinstance(getattr(each, "ctx", None), ast.Store | ast.Del))

    @cached_property
    def conditions(self) -> list[Phrase]:
        return self._phrases(each for each in self.nodes if isinstance(each, ast.Compare))

    @cached_property
    def statements(self) -> list[Phrase]:
        kinds = ast.Assign | ast.AugAssign | ast.Expr | ast.Delete
        found = (each for each, function in self._module.statements if function and isinstance(each, kinds))
        return self._phrases(each for each in found if not is_docstring(each))

    def _phrases(self, nodes: Iterable[ast.expr | ast.stmt]) -> list[Phrase]:
        short = (
            each
            for each in nodes
            if each.lineno == each.end_lineno and (each.end_col_offset or 0) - each.col_offset <= _LONGEST_PHRASE
        )
        text, known = self._module.text, {*self.top_names, *vars(builtins)}
        return [
            Phrase(
                text[slice(*self._module.span(each))], each.lineno, frozenset(_names(ast.walk(each), ast.Load)) - known
            )
            for each in short
        ]


class Setting(Site):
    def __init__(
        self, module: Module, statement: ast.stmt, function: Function | None, hints: Hints, vocabulary: Vocabulary
    ) -> None:
        super().__init__(module, statement, function, hints)
        self.vocabulary = vocabulary
        self.idle = vocabulary.idle | (vocabulary.idle_in(function) if function else set())

    def borrowed(self, phrases: list[Phrase]) -> list[str]:
        """The nearest of those that mean something here."""
        known = {*self.variables, "self", "cls"}
        fitting = [each for each in phrases if each.names and each.names <= known]
        fitting.sort(key=lambda each: (self.idle.isdisjoint(each.names), abs(each.line - self.statement.lineno)))
        return list(dict.fromkeys(each.text for each in fitting))[:_MOST_PHRASES]

    @cached_property
    def values(self) -> list[str]:
        return list(dict.fromkeys([*self.variables, *sorted(self.idle), *self.borrowed(self.vocabulary.values)]))

    @cached_property
    def idle_values(self) -> list[str]:
        return [each for each in self.values if not self.idle.isdisjoint(WORD.findall(each))]

    @cached_property
    def fields(self) -> list[str]:
        """The attributes of its variables that the function mentions, and those of `self` that only one place sets."""
        owners = {*self.variables, "self"}
        callees = {each.func for each in ast.walk(self.scope) if isinstance(each, ast.Call)}
        own = [each for each in ast.walk(self.scope) if isinstance(each, ast.Attribute) and each not in callees]
        stored = [n for n in self.vocabulary.nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)]
        counts = Counter(each.attr for each in stored)
        found = [*own, *(each for each in stored if counts[each.attr] == 1)]
        return list(dict.fromkeys(self.text(each) for each in found if getattr(each.value, "id", "") in owners))[:6]


def _names(nodes: Iterable[ast.AST], context: type) -> list[str]:
    return [each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, context)]
