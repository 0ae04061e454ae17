"""Finds the local variables that can be renamed, and every place where each is written."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field

from bugs_buddy.languages.python.mutations.syntax import Function
from bugs_buddy.languages.python.source_text import SourceText
from bugs_buddy.languages.python.statements import T_STRING
from bugs_buddy.languages.python.walking import children, walk
from bugs_buddy.packs.variants.synonyms import WORD

SEES_LOCALS = re.compile(r"""\b(locals|f_locals|(?<!\.)(eval|exec))\b|\b(vars|dir)\(\s*\)|\.eval\(\s*["']""")
_CALL_KEYS_BY_POSITION = ("sorted", "sort", "min", "max", "groupby", "nsmallest", "nlargest")
_FIELDS_WITH_NAMES = {"id", "arg", "name", "asname", "rest", "names", "value"}  # A string may be an annotation.
SHOWS_ITS_SOURCE = re.compile(r"=\s*[}!:]")  # As `f"{total=}"` does.
CODE_IN_PROSE = re.compile(r"(?<=[`*'\"])\w+(?=[`*'\"])|\w+_\w+|\w+(?=[\[(]|\.\w| =)")


@dataclass
class Locals:
    """The variables of an outermost function and of all that is nested in it. Each is renamed everywhere or nowhere."""

    first: int
    last: int
    words: frozenset[str]
    places: dict[str, list[int]] = field(default_factory=dict)
    """The offsets at which each name is written."""
    pinned: set[str] = field(default_factory=set)
    """The names that must not change."""
    loop_variables: set[str] = field(default_factory=set)


def last_name(node: ast.AST) -> str:
    """Returns `c` for `a.b.c`, `a.b.c(d)` and `c[d]`."""
    if isinstance(node, ast.Call | ast.Subscript):
        return last_name(node.func if isinstance(node, ast.Call) else node.value)
    return str(getattr(node, "id", getattr(node, "attr", "?")))


def locals_of(function: Function, text: SourceText) -> Locals:
    code = text.text_of(function)
    found = Locals(function.lineno, function.end_lineno or 0, frozenset(WORD.findall(code)))
    _Finder(found, text).visit(function, [])
    # A comment that speaks of a variable keeps it, since the word may also be plain English there.
    found.pinned.update(WORD.findall(" ".join(re.findall(r"#.*", code))))
    found.pinned.update(re.findall(r"@(\w+)", code))  # A query in pandas names a variable so.
    found.pinned.update(CODE_IN_PROSE.findall(ast.get_docstring(function) or ""))
    found.pinned.update(name for name, places in found.places.items() if len(set(places)) < len(places))
    return found


@dataclass
class _Scope:
    is_comprehension: bool = False
    bound: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)


class _Finder:
    def __init__(self, found: Locals, text: SourceText) -> None:
        self._found, self._text = found, text
        self._keys: set[ast.AST] = set()

    def visit(self, node: ast.AST, scopes: list[_Scope]) -> None:
        match node:
            case ast.Name(name, context):
                self._note(name, self._text.span(node)[0], scopes, binds=not isinstance(context, ast.Load))
            case ast.Constant():
                pass
            case ast.Attribute(value):
                self.visit(value, scopes)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                self._function(node, scopes)
            case ast.keyword("key", ast.Lambda(ast.arguments(args=[_], defaults=[])) as function) if node in self._keys:
                self._function(function, scopes, is_called_by_position=True)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                outermost, inside = node.generators[0].iter, list[ast.AST]()
                self.visit(outermost, scopes)
                for child in children(node):
                    inside += children(child) if isinstance(child, ast.comprehension) else [child]
                self._found.loop_variables.update(getattr(each.target, "id", "") for each in node.generators)
                self._scope([each for each in inside if each is not outermost], scopes, _Scope(is_comprehension=True))
            case ast.NamedExpr(target, value):
                self.visit(target, [each for each in scopes if not each.is_comprehension])
                self.visit(value, scopes)
            case ast.ClassDef() | ast.Global() | ast.Nonlocal() | ast.Import() | ast.ImportFrom() | ast.pattern():
                self._pin(node)
            case ast.JoinedStr() if SHOWS_ITS_SOURCE.search(self._text.text_of(node)):
                self._pin(node)
            case _ if isinstance(node, T_STRING):
                self._pin(node)
            case _:
                if isinstance(node, ast.ExceptHandler) and node.name and node.type:
                    after = self._text.span(node.type)[1]
                    clause = re.compile(r"[\s)]*as\s+").match(self._text.text, after)
                    self._note(node.name, clause.end() if clause else after, scopes, binds=True)
                elif isinstance(node, ast.Call) and last_name(node) in _CALL_KEYS_BY_POSITION:
                    self._keys.update(node.keywords)
                elif isinstance(node, ast.For):
                    self._found.loop_variables.add(getattr(node.target, "id", ""))
                elif type(node).__name__ == "TypeAlias":
                    self._pin(node)
                for child in children(node):
                    self.visit(child, scopes)

    def _function(self, node: Function | ast.Lambda, scopes: list[_Scope], is_called_by_position: bool = False) -> None:
        """Callers can name a parameter, and `__name__` shows a function's name, so both stay."""
        body: list[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else [*node.body]
        scope = _Scope()
        self._found.pinned.add(getattr(node, "name", ""))
        if is_called_by_position:
            (only,) = node.args.args
            self._note(only.arg, self._text.span(only)[0], [scope], binds=True)
            self._found.pinned.update(
                each.arg for each in walk(node.args) if isinstance(each, ast.arg) and each is not only
            )
        else:
            for child in children(node):
                if child not in body:
                    self._pin(child)
        self._scope(body, scopes, scope)

    def _scope(self, nodes: list[ast.AST], scopes: list[_Scope], scope: _Scope) -> None:
        for node in nodes:
            self.visit(node, [*scopes, scope])
        (scopes[-1].used if scopes else self._found.pinned).update(scope.used - scope.bound)

    def _note(self, name: str, offset: int, scopes: list[_Scope], binds: bool) -> None:
        (scopes[-1].bound if binds else scopes[-1].used).add(name)
        self._found.places.setdefault(name, []).append(offset)
        written = WORD.match(self._text.text, offset)  # Before Python 3.12, places in an f-string can be wrong.
        if not written or written[0] != name or name.startswith("_"):
            self._found.pinned.add(name)

    def _pin(self, node: ast.AST) -> None:
        for each in walk(node):
            for key in each._fields:
                if key in _FIELDS_WITH_NAMES:
                    value = getattr(each, key)
                    for name in value if isinstance(value, list) else [value]:
                        if isinstance(name, str):
                            self._found.pinned.add(name.partition(".")[0])
