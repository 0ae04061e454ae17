"""Finds the project's own functions that return a value on one path and null on another."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.nullable import admits_null, why_absent
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import CALLS, FUNCTIONS, NULLS
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.python.resolver import PythonResolver
from bugs_buddy.languages.python.symbols import join_dotted
from bugs_buddy.languages.typescript.links import WHOLE, required
from bugs_buddy.languages.typescript.nodes import first_part
from bugs_buddy.languages.typescript.resolver import ScriptResolver
from bugs_buddy.languages.typescript.syntax import field, parts, unquoted

_DEFINES = re.compile(r"\n(?:export )?(?:async )?(?:def|function|const) ([\w$]+)")


class OptionalReturns:
    """Answers for imported functions by parsing the files that define them. It caches answers, but no trees."""

    def __init__(self, workspace: Workspace, texts: Mapping[str, str]) -> None:
        self._texts, self._python, self._scripts = texts, PythonResolver(workspace), ScriptResolver(workspace)
        self._defined: dict[str, set[str]] = {}
        self._known: dict[str, set[str]] = {}

    def may_return_null(self, importer: str, origin: str, name: str) -> bool:
        path = (self._scripts if is_script(importer) else self._python).file(importer, origin) or ""
        if path not in self._defined:
            self._defined[path] = set(_DEFINES.findall("\n" + self._texts.get(path, "")))
        if name in self._defined[path] and path not in self._known:
            callees = Callees(ParsedFile(path, self._texts[path]), self)
            self._known[path] = {
                each for each in self._defined[path] & set(callees.defined) if callees.may_return_null(each)
            }
        return name in self._known.get(path, ())

    def imports(self, source: ParsedFile) -> Iterator[tuple[str, str, str]]:
        """Yields each imported name, the module or specifier that it comes from, and its name there."""
        if not source.is_script:
            for statement in source.nodes(syntax.IMPORTS):
                package = text_of(field(statement, "module_name"))
                for each in statement.children_by_field_name("name"):
                    name, local = text_of(field(each, "name") or each), text_of(field(each, "alias") or each)
                    if self._python.file(source.path, module := join_dotted(package, name)):
                        yield local, module, WHOLE
                    elif self._python.file(source.path, package):
                        yield local, package, name
            return
        for each in [*source.nodes(syntax.IMPORTS), *source.nodes(syntax.DECLARATORS)]:
            if specifier := unquoted(field(each, "source")) or required(field(each, "value")):
                listed = text_of(parts(each)[0])
                for name, alias in re.findall(r"([\w$*]+)(?:(?:\s+as\s+|:\s*)([\w$]+))?", listed):
                    yield alias or name, specifier, name if "{" in listed else WHOLE


class Callees:
    """The functions that one file can call, as it spells them: `find`, `self.find` or `users.find`."""

    def __init__(self, source: ParsedFile, returns: OptionalReturns) -> None:
        self._source, self._returns = source, returns
        self.defined: dict[str, list[Node]] = defaultdict(list)
        for function in source.nodes(FUNCTIONS):
            first = text_of(first_part(field(function, "parameters")))
            is_method = function.type == "method_definition" or first == "self"
            name, receiver = syntax.name_of(function), "this" if source.is_script else "self"
            self.defined[f"{receiver}.{name}" if is_method else name].append(function)

    def may_know(self, name: str) -> bool:
        return name in self.defined or name in self._imported or name.rpartition(".")[0] in self._imported

    def may_return_null(self, name: str) -> bool:
        """Whether every definition of the name may return null. An overloaded function never counts."""
        if name in self.defined:
            is_overloaded = self._source.is_script and self._source.has(rf"(?m)function {re.escape(name)}\b[^{{\n]*;$")
            return not is_overloaded and all(_may_return_null(self._source, each) for each in self.defined[name])
        module, _, member = name.rpartition(".")
        origin, original = self._imported.get(module or name, ("", ""))
        if not origin or (module and original != WHOLE):
            return False
        return self._returns.may_return_null(self._source.path, origin, member if original == WHOLE else original)

    @cached_property
    def _imported(self) -> dict[str, tuple[str, str]]:
        return {local: (origin, name) for local, origin, name in self._returns.imports(self._source)}


def _may_return_null(source: ParsedFile, function: Node) -> bool:
    if function.parent is not None and function.parent.type == "decorated_definition":
        return False
    if any(re.search("(?i)throw|raise|strict|required|default|create", each) for each in syntax.parameters(function)):
        return False  # The caller chooses whether it can.
    if (declared := field(function, "return_type")) is not None:
        return admits_null(declared)
    body = field(function, "body")
    if body is None or "yield" in text_of(body):
        return False
    exits = source.own(syntax.RETURNS, function)
    results = [first_part(each) for each in exits] if body.type in syntax.BLOCKS else [body]
    values = [each for each in results if each is not None and text_of(each) not in NULLS]
    if any(each.type in CALLS and why_absent(source, each, "") for each in values):
        return True
    # Giving None back for None is no surprise to a caller that passes something.
    surprises = [each for each in exits if not _mirrors_argument(function, each) and not set(parts(each)) & set(values)]
    return bool(values) and (bool(surprises) or _runs_out(body))


def _mirrors_argument(function: Node, exit_node: Node) -> bool:
    branch = next((each for each in syntax.surroundings(exit_node) if each.type in syntax.BRANCHES), None)
    tested = re.fullmatch(r"(\w+) (is|===?) (None|null|undefined)", text_of(branch and syntax.condition(branch)))
    return tested is not None and tested[1] in syntax.parameters(function)


def _runs_out(body: Node) -> bool:
    """Whether the body ends in a loop or an `if` with no `else`, and so may end without returning."""
    last = next(reversed(syntax.statements(body)), body)
    is_open = last.type in ("for_statement", "for_in_statement", "if_statement") and not field(last, "alternative")
    return is_open and "return" in text_of(last)
