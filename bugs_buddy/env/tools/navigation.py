"""The base of the tools that follow a name: `go_to_definition` and `find_references`.

Python names go through a language server. On a real project, names in scripts go through `Project.script_names`.
"""

from __future__ import annotations

import logging
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar

from pydantic import Field
from tree_sitter import Node

from bugs_buddy.core.errors import BadInputError, SandboxError, did_you_mean, quoted, shortened
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.base import MAX_NAME_CHARS, BlockingTool, ToolResult
from bugs_buddy.env.tools.context import Context, ScriptNames
from bugs_buddy.languages.lsp.connection import LanguageServerError
from bugs_buddy.languages.lsp.isolated import DEEPEST, check_server, is_too_deep, isolated_session
from bugs_buddy.languages.lsp.session import Location, Session
from bugs_buddy.languages.parsing import first_line
from bugs_buddy.languages.python.names import dotted, identifiers
from bugs_buddy.languages.symbols import place_of

log = logging.getLogger("bugs_buddy")
_MOST_LISTED, _LONGEST_LINE, _MOST_LINES_OFFERED = 100, 240, 5
_TRIES = 2  # A first failure may only mean that the system ended the process.
UNKNOWN_CLASS = "By name only, since the object's class is not known:"
UNTRACED = "By name only, since what it means there could not be traced:"


class Navigation(BlockingTool):
    runs_code: ClassVar[bool] = True  # It starts a process, so it is queued and its results are cached.

    filename: str = Field(min_length=1, max_length=MAX_NAME_CHARS)
    line: int = Field(ge=1, description="A line that has the name.")
    symbol: str = Field(min_length=1, max_length=MAX_NAME_CHARS, description="The name: `total` or `self.total`.")

    def run_blocking(self, context: Context) -> ToolResult:
        """There is no data."""
        workspace, path = context.importable, context.workspace.find_file(self.filename)
        if context.project and is_script(path):
            names = context.project.script_names(workspace, path, self._name)
            occurrences = names.occurrences()
            if not (at := next((each for each in occurrences if each.place[0] + 1 == self.line), None)):
                raise self._not_on_line(workspace, path, {each.place[0] + 1 for each in occurrences})
            lines = self._in_script(workspace, names, at)
        else:
            lines = self._ask_server(workspace, path)
        return ToolResult("\n".join(lines), see_more=lambda _: "Use search_code with a path.")

    @abstractmethod
    def _in_python(self, workspace: Workspace, session: Session, path: str, name: Node) -> list[str]:
        """Returns the lines of the answer for a name in Python."""

    @abstractmethod
    def _in_script(self, workspace: Workspace, names: ScriptNames, at: Location) -> list[str]:
        """Returns the lines of the answer for a name in TypeScript or JavaScript."""

    @property
    def _name(self) -> str:
        return self._dotted.rpartition(".")[2]

    @property
    def _dotted(self) -> str:
        return self.symbol.strip().removesuffix("()").replace("::", ".")

    def _ask_server(self, workspace: Workspace, path: str) -> list[str]:
        name = self._python_name(workspace, path)
        try:
            for _ in range(_TRIES):
                try:
                    with isolated_session(workspace) as session:
                        return self._in_python(workspace, session, path, name)
                except LanguageServerError as error:
                    log.warning("ty server: %s", error)
                    check_server()
        except (LanguageServerError, OSError) as error:
            log.error("ty server: %s", error)  # Only logged, since it can hold this machine's paths.
            raise SandboxError("The language server failed. No step was spent: send it again.") from None
        # The server works on other code, so the agent's edit may be the cause. That must not void its rollout.
        raise BadInputError("The language server cannot analyse this code. Undo any unusual edit, or use search_code.")

    def _python_name(self, workspace: Workspace, path: str) -> Node:
        """Finds the name on the line. If it is there twice, the one that is spelled as in `symbol` wins."""
        if not path.endswith(".py"):
            raise BadInputError(f"{path} is not a Python file. Use search_code.")
        if is_too_deep(workspace.files[path]):
            raise BadInputError(f"{path} nests its code over {DEEPEST} deep, which is too much. Use search_code.")
        names = list(identifiers(workspace, path, self._name)) if self._name.isidentifier() else []
        if here := [each for each in names if first_line(each) == self.line]:
            return min(here, key=lambda e: (dotted(e) != self._dotted, not dotted(e).endswith(f".{self._dotted}")))
        raise self._not_on_line(workspace, path, {first_line(each) for each in names})

    def _not_on_line(self, workspace: Workspace, path: str, lines_with_it: set[int]) -> BadInputError:
        if self.line > len(lines := workspace.lines(path)):
            return BadInputError(f"{path} has {len(lines)} lines, so there is no line {self.line}.")
        nearest = sorted(lines_with_it, key=lambda line: (abs(line - self.line), line))
        if offered := sorted(nearest[:_MOST_LINES_OFFERED]):
            hint = f"Lines that have it: {', '.join(map(str, offered))}."
        else:
            hint = did_you_mean(self._name, set(re.findall(r"\w+", lines[self.line - 1])) - {self._name})
        problem = f"{quoted(self.symbol)} is not a name in the code on line {self.line} of {path}."
        return BadInputError(f"{problem} {hint or 'Give one name, as it is written there.'}")

    def _occurrences(self, workspace: Workspace) -> Iterator[tuple[Location, Node]]:
        for path, file in workspace.files.items():
            if path.endswith(".py") and not is_too_deep(file):
                yield from ((Location(path, place_of(each)), each) for each in identifiers(workspace, path, self._name))


def listed(workspace: Workspace, locations: Iterable[Location]) -> list[str]:
    """Returns a line of text for each location, with those in tests last."""
    rows = sorted({(workspace.layout.is_test(path), path, row) for path, (row, _) in locations if path})
    texts = {path: workspace.text(path).split("\n") for path in {path for _, path, _ in rows[:_MOST_LISTED]}}
    shown = [
        f"{path}:{row + 1}: {shortened(texts[path][row].strip(), _LONGEST_LINE)}".rstrip()
        for _, path, row in rows[:_MOST_LISTED]
    ]
    if len(rows) > _MOST_LISTED:
        shown.append(f"[And {len(rows) - _MOST_LISTED} more. Use search_code with a path.]")
    return shown
