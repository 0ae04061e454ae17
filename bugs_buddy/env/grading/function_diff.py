"""Compares versions of a codebase function by function, to find the code that a change can affect."""

from __future__ import annotations

import re
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from cachetools import cached

from bugs_buddy.checks.guest.scripts import Span
from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.memory import SharedCache
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.python.statements import Statement, parse_python, statements_of
from bugs_buddy.languages.python.symbols import symbols_of

_MOST_USERS, _MOST_FILES_READ, _MOST_CONSTANTS = 40, 3, 12
_BUILT_IN_METHODS = {*dir(dict), *dir(list), *dir(str), *dir(set)}
_CALLED_OR_CONSTANT = re.compile(r"\b(\w+(?=\()|_?[A-Z][A-Z_]+\b)")
_CONSTANT = re.compile(r"'([^'\\]{1,20})'|(?<![\w.])(\d{1,9})(?![\w.])")
_WORD = re.compile(r"[^\W\d]\w*")
_ASSIGNED = re.compile(r"([^=(]*?)(?::[^=]*)?=(?!=)")


@dataclass
class FileStatements:
    """A file's statements grouped by function, with docstrings apart. A nested function's belong to the outer one."""

    functions: dict[str, list[Statement]] = field(default_factory=dict)
    """By dotted name. A name that is defined twice has the statements of both definitions."""
    others: list[Statement] = field(default_factory=list)
    """The statements of the module and its classes that are in no function."""
    docstrings: list[Statement] = field(default_factory=list)
    size: int = 1

    @property
    def statements(self) -> list[Statement]:
        return [*self.others, *(each for body in self.functions.values() for each in body)]


def file_statements(workspace: Workspace, path: str) -> FileStatements:
    """A file that is missing or does not parse has no statements. Very deep nesting raises `RecursionError`."""
    return _group_statements(workspace.files[path]) if path in workspace.files else FileStatements()


@cached(
    SharedCache[str, FileStatements](lambda each: 8 * each.size), key=lambda file: file.digest, lock=threading.Lock()
)
def _group_statements(file: File) -> FileStatements:
    text = file.text or ""
    grouped, tree, outermost = FileStatements(size=len(text) + 1), parse_python(text), ""
    for statement in statements_of(tree, text) if tree else ():
        if statement.is_docstring:
            grouped.docstrings.append(statement)
            continue
        if not statement.scope.is_function:
            grouped.others.append(statement)
            continue
        if not statement.scope.name.startswith(f"{outermost}."):
            outermost = statement.scope.name
        grouped.functions.setdefault(outermost, []).append(statement)
    return grouped


def changed_sources(one: Workspace, other: Workspace) -> list[str]:
    return list(filter(one.layout.is_source, other.changed_since(one)))


@dataclass(frozen=True)
class ChangedCode:
    """Where one version of a codebase can behave differently from another."""

    spans: list[Span]
    """The functions that differ, and those that name a constant or a class that differs."""
    statements: list[tuple[str, Statement]]
    """The statements that the other version lacks, each with its file."""


def changed_code(version: Workspace, other: Workspace) -> ChangedCode:
    spans, statements, names = set[Span](), list[tuple[str, Statement]](), set[str]()
    for path in changed_sources(version, other):
        ours, theirs = file_statements(version, path), file_statements(other, path)
        for name, body in ours.functions.items():
            if body != theirs.functions.get(name):
                spans.update((path, each.scope.first, each.scope.last) for each in body)
                statements += [(path, each) for each in _lacking(body, theirs.functions.get(name, []))]
        own = _lacking(ours.others, theirs.others)
        statements += [(path, each) for each in own]
        outside = own + _lacking(theirs.others, ours.others)
        names |= _names_affected(outside, ours.others)
        # A method that comes or goes, such as `__eq__`, changes its class with no change to any caller.
        methods = [name.rpartition(".") for name in sorted(ours.functions.keys() ^ theirs.functions.keys())]
        names |= {owner for owner, _, name in methods if owner and (name[0] != "_" or name.endswith("__"))}
    return ChangedCode(sorted({*spans, *_functions_naming(version, names)}), statements)


def _lacking(statements: list[Statement], others: list[Statement]) -> list[Statement]:
    """Returns the statements that `others` lacks, or has in another place."""
    changes = line_changes(statements, others)
    return [each for tag, start, end, _, _ in changes if tag != "equal" for each in statements[start:end]]


def _names_affected(changed: list[Statement], everything: list[Statement]) -> set[str]:
    """Returns the names that these statements bind, and those of later constants that are made from them."""
    imported = Counter(word for each in changed if _is_import(each) for word in _WORD.findall(each.text))
    names = {name for each in changed if not _is_import(each) for name in _bound_by(each)}
    # A name that both versions import from the same place is not affected by the others on its line.
    for each in filter(_is_import, changed):
        source, _, taken = each.text.rpartition("import ")
        is_same_source = sum(other.text.startswith(f"{source}import ") for other in changed) > 1
        names |= {word for word in _WORD.findall(taken) if imported[word] == 1 or not is_same_source} - {"as"}
    for each in everything:
        if _ASSIGNED.match(each.text) and not names.isdisjoint(_WORD.findall(each.text)):
            names |= _bound_by(each)
    return names


def _is_import(statement: Statement) -> bool:
    return statement.text.startswith(("import ", "from "))


def _bound_by(statement: Statement) -> set[str]:
    """Returns an assignment's targets and class. Any other statement is taken to change every name in it."""
    assignment = _ASSIGNED.match(statement.text)
    return {*_WORD.findall(assignment[1] if assignment else statement.text), *_WORD.findall(statement.scope.name)}


def _functions_naming(version: Workspace, names: Iterable[str]) -> list[Span]:
    """Returns the functions that use one of the names, and the methods of a class with one of the names."""
    if not (words := sorted(names)):
        return []
    pattern, spans = re.compile(rf"\b({'|'.join(map(re.escape, words))})\b"), []
    for path, file in version.files.items():
        if not version.layout.is_library(path) or not pattern.search(file.text or ""):
            continue
        lines = version.lines(path)
        for each in symbols_of(file).definitions.values():
            if each.kind == "function" and pattern.search("\n".join([each.name, *lines[each.first - 1 : each.last]])):
                spans.append((path, each.first, each.last))
        if len(spans) >= _MOST_USERS:
            break
    return spans


def constants_named_by(version: Workspace, statements: list[Statement]) -> list[str | int | float]:
    """Returns the short strings and the numbers in the functions and tables that these statements use."""
    code = "\n".join(each.text for each in statements if not each.text.startswith(("raise ", "def ")))
    names = sorted(set(_CALLED_OR_CONSTANT.findall(code)) - _BUILT_IN_METHODS)[:_MOST_USERS]
    if not names:
        return []
    definition = re.compile(rf"^\s*(?:def )?({'|'.join(names)})(?:\(.*|(?::.*)? = .*)$", re.MULTILINE)
    paths = [path for path in filter(version.layout.is_library, version.files) if _defines(version, path, definition)]
    texts = []
    for grouped in (file_statements(version, path) for path in paths[:_MOST_FILES_READ]):
        texts += [each.text for each in grouped.others if definition.match(each.text)]
        bodies = [body for name, body in grouped.functions.items() if name.rpartition(".")[2] in names]
        texts += [each.text for body in bodies for each in body[1:] if not each.text.startswith("raise ")]
    found = [match[1] or int(match[2]) for text in texts for match in _CONSTANT.finditer(text)]
    return list(dict.fromkeys(found))[:_MOST_CONSTANTS]


def _defines(version: Workspace, path: str, definition: re.Pattern[str]) -> bool:
    return any("def " in each[0] or each[1].isupper() for each in definition.finditer(version.files[path].text or ""))
