"""A parsed Python file, with what mutations need to know about the whole of it. Each answer is worked out once."""

from __future__ import annotations

import ast
import bisect
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from bugs_buddy.languages.python.mutations.syntax import WORD, Function, bound_by, key_of, last_line, stored_in
from bugs_buddy.languages.python.source_text import SourceText
from bugs_buddy.languages.python.statements import FUNCTIONS, first_line, parse_python

_LARGEST_TABLE = 40  # In nodes. Each change to a constant costs an import.
_USUAL_LINE_LIMITS = (79, 88, 100, 120)


class Mention(NamedTuple):
    """One place where a variable or an `.attribute` is named."""

    offset: int
    name: str
    is_read: bool


class Module(SourceText):
    """A file that does not parse has no statements."""

    def __init__(self, path: str, text: str) -> None:
        super().__init__(text)
        self.path = path
        self.tree = parse_python(text) or ast.Module([], [])
        self.statements = list(_statements(self.tree, None))
        """Every statement, with the innermost function that it is in. A `def` counts as being in itself."""
        self._parents: dict[ast.AST, dict[ast.AST, ast.AST]] = {}
        self._mentions: dict[ast.AST, list[Mention]] = {}

    def own_lines(self, statement: ast.stmt) -> frozenset[int]:
        """Returns the statement's lines, without those of the statements inside it."""
        body = getattr(statement, "body", None)
        last = max(first_line(body[0]) - 1, statement.lineno) if body else last_line(statement)
        return frozenset(range(statement.lineno, last + 1))

    def statements_on(self, lines: Iterable[int]) -> list[tuple[ast.stmt, Function | None]]:
        """Returns the entries of `statements` that have one of these lines as their own."""
        return [self.statements[at] for at in sorted({at for line in lines for at in self._owners.get(line, ())})]

    def statement_at(self, line: int) -> ast.stmt:
        """Returns the first statement that starts on the line."""
        return next(each for each, _ in self.statements_on([line]) if each.lineno == line)

    @cached_property
    def _owners(self) -> dict[int, list[int]]:
        owners: dict[int, list[int]] = {}
        for at, (statement, _) in enumerate(self.statements):
            for line in self.own_lines(statement):
                owners.setdefault(line, []).append(at)
        return owners

    def statement_span(self, statement: ast.stmt) -> tuple[int, int]:
        """Returns the span of the statement's whole lines, with its decorators and its newline."""
        return self.offset(first_line(statement)), self.offset(last_line(statement) + 1)

    def code_above(self, line: int) -> int:
        """Returns the last line above this one on which a statement ends."""
        return self._statement_ends[bisect.bisect_left(self._statement_ends, line) - 1]

    @cached_property
    def _statement_ends(self) -> list[int]:
        return sorted({0, *(last_line(each) for each, _ in self.statements)})

    def parents_in(self, scope: ast.AST) -> dict[ast.AST, ast.AST]:
        """Maps each node inside the scope to its parent, the outermost nodes first."""
        if scope not in self._parents:
            self._parents[scope] = {child: node for node in ast.walk(scope) for child in ast.iter_child_nodes(node)}
        return self._parents[scope]

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return self.parents_in(self.tree)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def outermost(self, statement: ast.stmt) -> ast.stmt:
        """Returns the outermost function around the statement, or else the statement itself."""
        return [statement, *(each for each in self.ancestors(statement) if isinstance(each, FUNCTIONS))][-1]

    def class_around(self, node: ast.AST) -> ast.ClassDef | None:
        return next((each for each in self.ancestors(node) if isinstance(each, ast.ClassDef)), None)

    # The file's names.

    def mentions(self, scope: ast.AST) -> list[Mention]:
        if scope not in self._mentions:
            found = []
            for node in self.parents_in(scope):
                if isinstance(node, ast.Name | ast.Attribute):
                    found.append(Mention(self.span(node)[1] - 1, key_of(node), isinstance(node.ctx, ast.Load)))
                elif isinstance(node, ast.arg | ast.ExceptHandler):
                    name = node.arg if isinstance(node, ast.arg) else node.name or ""
                    found.append(Mention(self.span(node)[0], name, is_read=False))
            self._mentions[scope] = sorted(found)
        return self._mentions[scope]

    @cached_property
    def imports(self) -> frozenset[str]:
        """The names that an import binds, in any scope."""
        return frozenset(bound_by(each) for each in self.parents if isinstance(each, ast.alias))

    @cached_property
    def functions(self) -> dict[str, Function]:
        return {each.name: each for each, _ in self.statements if isinstance(each, FUNCTIONS)}

    @cached_property
    def constants(self) -> list[str]:
        """The names that are assigned one at a time at the top level."""
        names = []
        for statement in self.tree.body:
            match statement:
                case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), _, ast.expr()):
                    names.append(name)
        return list(dict.fromkeys(names))

    @cached_property
    def top_level_names(self) -> list[str]:
        names = []
        for statement in self.tree.body:
            if isinstance(statement, ast.Import | ast.ImportFrom) and getattr(statement, "module", "") != "__future__":
                names += [bound_by(each) for each in statement.names if each.name != "*"]
            elif isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
                names.append(statement.name)
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                names += stored_in(statement)
        return names

    @cached_property
    def unused_names(self) -> set[str]:
        """The imports and private definitions that the file never mentions again. Other files may use the rest."""
        counts = Counter(WORD.findall(self.text))
        own = [name for name in self.top_level_names if name in self.imports or re.match("_[^_]", name)]
        return set() if self.path.endswith("__init__.py") else {name for name in own if counts[name] == 1}

    def definitions_used_on(self, lines: Sequence[int]) -> list[int]:
        """Returns the lines of the constants and defaults that these lines read."""
        here = [(each, function) for each, function in self.statements if each.lineno in lines]
        used = {getattr(node, "id", None) or getattr(node, "attr", None) for each, _ in here for node in ast.walk(each)}
        constants = [
            each.lineno
            for each, function in self.statements
            if function is None and isinstance(each, ast.Assign | ast.AnnAssign)
            if len(list(ast.walk(each))) <= _LARGEST_TABLE and not used.isdisjoint(stored_in(each))
        ]
        return list(dict.fromkeys(constants + [function.lineno for _, function in here if function]))

    # The file's style.

    @cached_property
    def indent_unit(self) -> str:
        indents = (re.match(r"[ \t]+(?=\S)", self.lines[each.lineno - 1]) for each, _ in self.statements)
        return min((each[0] for each in indents if each), key=len, default="    ")

    @cached_property
    def line_limit(self) -> int:
        """The line length that the file seems to keep to."""
        widths = sorted(map(len, self.lines))
        usual = widths[-1 - len(widths) // 100]
        return next((limit for limit in _USUAL_LINE_LIMITS if usual <= limit), usual)

    @cached_property
    def spaces_slices(self) -> bool:
        """Whether the file writes `a[i + 1 :]`, as Black does."""
        slices = [self.text_of(each) for each in self.parents if isinstance(each, ast.Slice)]
        long = [each for each in slices if not re.fullmatch(r"[-\w]*:[-\w]*(:[-\w]*)?", each)]
        return any(" :" in each or ": " in each for each in long) or not long

    @cached_property
    def _prefers_double_quotes(self) -> bool:
        code = self.text.replace('"""', "")
        return code.count('"') >= code.count("'")

    def literal(self, value: object) -> str:
        """Writes a value as source, with the quotes that the file prefers."""
        text = repr(value)
        return text.replace("'", '"') if '"' not in text and self._prefers_double_quotes else text


def _statements(node: ast.AST, function: Function | None) -> Iterator[tuple[ast.stmt, Function | None]]:
    for child in ast.iter_child_nodes(node):
        inner = child if isinstance(child, FUNCTIONS) else function
        if isinstance(child, ast.stmt):
            yield child, inner
        if not isinstance(child, ast.expr):
            yield from _statements(child, inner)
