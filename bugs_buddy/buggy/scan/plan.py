"""Lists the functions to scan in each file, with the hashes that tell whether each has changed."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property

from pydantic import BaseModel

from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.buggy.scan.chunks import WORD
from bugs_buddy.buggy.scan.environment import hash_all
from bugs_buddy.buggy.scan.fingerprints import Fingerprinter
from bugs_buddy.buggy.scan.report import Problem
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol, call_graph
from bugs_buddy.languages.python.statements import syntax_error
from bugs_buddy.languages.typescript.declarations import declared_in
from bugs_buddy.proof.language import language_of
from bugs_buddy.sandbox.interpreter import Interpreter, unmet_requirement

_IGNORE_COMMENT = r"(#|//|/\*)\s*buggy:\s*ignore\b"
_CALL = re.compile(r"(?<!def )\b(\w+)\((?=((?:[^()]|\([^()]*+\)){0,500}))")
_LITERAL = re.compile(r"\b\d|['\"]")


class Function(BaseModel, frozen=True):
    file: str
    name: str
    line: int
    examples: str
    """A hash of the tests that name it and of the calls to it with literals, which supply inputs and expectations."""
    is_internal: bool
    """Whether only the project calls it. This decides which crashes count, and a new caller can change it."""

    @property
    def key(self) -> tuple[str, str]:
        return self.file, self.name


class Plan(BaseModel):
    functions: list[Function] = []
    error: Problem | None = None


class Planner:
    """Makes the plan for each file. Each method blocks."""

    def __init__(self, project: OpenProject, workspace: Workspace) -> None:
        self._project, self._workspace, self._fingerprinter = project, workspace, Fingerprinter(workspace)

    def plan(self, path: str) -> Plan:
        try:
            error = self._syntax_error(path)
            return Plan(error=error) if error else Plan(functions=self._functions(path))
        except RecursionError:
            return Plan(error=Problem(file=path, message="It is nested too deeply."))

    def _functions(self, path: str) -> list[Function]:
        definitions, lines = call_graph(self._workspace).symbols(path).definitions, self._workspace.lines(path)
        return [
            Function(
                file=path,
                name=name,
                line=definitions[name].first,
                examples=self._examples(Symbol(path, name)),
                is_internal=language_of(path).is_internal(self._workspace, Symbol(path, name)),
            )
            for name in self._searchable_functions(path)
            if self._has_code(Symbol(path, name)) and not _is_ignored(lines, definitions[name].first)
        ]

    def _has_code(self, function: Symbol) -> bool:
        _, chunk = self._fingerprinter.part_of(function) or (None, None)
        return bool(chunk and not chunk.is_stub)

    def _examples(self, function: Symbol) -> str:
        tests = [digest for word in function.name.split(".") for digest in self._tests.get(word, ())]
        module = self._workspace.layout.module_name(function.path).rpartition(".")[2]
        tests = tests or ([] if is_script(function.path) else self._tests.get(module, []))
        calls = [text for word in function.name.split(".") for text in self._literal_calls.get(word, ())]
        return hash_all([*tests, *sorted(calls)])

    def _searchable_functions(self, path: str) -> list[str]:
        """Leaves out nested functions, which are searched through the function around them."""
        definitions = call_graph(self._workspace).symbols(path).definitions
        functions = {name: each for name, each in definitions.items() if each.kind == "function"}
        if is_script(path):
            declared = declared_in(path, self._workspace.files[path])
            spans = [each.node.byte_range for each in declared.values() if not each.is_class]
            return [
                name
                for name, each in declared.items()
                if name in functions and (each.reach or not any(a < each.node.start_byte < b for a, b in spans))
            ]
        return [name for name in functions if not any(name[:at] in functions for at, c in enumerate(name) if c == ".")]

    def _syntax_error(self, path: str) -> Problem | None:
        file = self._workspace.files[path]
        if file.text is None:
            return Problem(file=path, message="It is not text in the encoding that its language expects. Use UTF-8.")
        if not is_script(path) and (error := syntax_error(file.data)):
            message = f"Syntax error: {error.msg}{self._version_hint}"
            return Problem(file=path, line=error.lineno or 1, column=error.offset, message=message)
        if is_script(path) and (fault := language_of(path).compile_error(self._workspace, path)):
            line, column, message = fault.removeprefix(f"{path}:").split(":", 2)
            return Problem(file=path, line=int(line), column=int(column), message=f"Syntax error:{message}")
        if self._project.plugs.parsing:
            for each in self._project.parsed(self._workspace, path).errors:
                return Problem(file=path, line=each.line, column=each.column, message=f"Syntax error: {each.message}")
        return None

    @cached_property
    def _version_hint(self) -> str:
        runtime = Interpreter.of_project(self._project.root, self._project.settings.sandbox.python).runtime
        if wanted := unmet_requirement(self._project.root, runtime.split()[1]):
            return f". This is {runtime}, and the project needs {wanted}. Make its .venv, or set sandbox.python."
        return ""

    @cached_property
    def _literal_calls(self) -> dict[str, set[str]]:
        """Maps each name to the arguments of its calls that pass a literal. The call graph would take much longer."""
        calls = defaultdict[str, set[str]](set)
        for path in filter(self._workspace.layout.is_source, self._workspace.files):
            for name, arguments in _CALL.findall(self._workspace.files[path].text or ""):
                if _LITERAL.search(arguments):
                    calls[name].add(arguments)
        return calls

    @cached_property
    def _tests(self) -> dict[str, list[str]]:
        """Maps each word to the digests of the test files that hold it."""
        digests = defaultdict[str, list[str]](list)
        for path, file in self._workspace.files.items():
            if is_code(path) and self._workspace.layout.is_test(path):
                for word in set(WORD.findall(file.text or "")):
                    digests[word].append(file.digest)
        return digests


def _is_ignored(lines: list[str], first: int) -> bool:
    above = lines[first - 2].lstrip() if first > 1 else ""
    return bool(re.match(_IGNORE_COMMENT, above) or re.search(_IGNORE_COMMENT, lines[first - 1]))
