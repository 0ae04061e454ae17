"""What the tools that follow a name share."""

from __future__ import annotations

import asyncio
import logging
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar

from pydantic import Field
from tree_sitter import Node

from bugs_buddy.core.errors import BadInputError, SandboxError, did_you_mean, quoted, shortened
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.base import MAX_NAME_CHARS, Context, Tool, ToolResult
from bugs_buddy.languages.lsp.connection import LanguageServerError
from bugs_buddy.languages.lsp.sealed import DEEPEST, check_server, is_too_deep, sealed_session
from bugs_buddy.languages.lsp.session import Location, Session
from bugs_buddy.languages.parsing import first_line
from bugs_buddy.languages.python.names import dotted, identifiers
from bugs_buddy.languages.symbols import place_of

log = logging.getLogger("bugs_buddy")
_MOST_LISTED, _LONGEST_LINE, _MOST_LINES_OFFERED = 100, 240, 5
_TRIES = 2  # Once may be a process that the system ended.
BY_NAME_ONLY = "By name only, since the object's class is not known:"


class Navigation(Tool):
    runs_code: ClassVar[bool] = True  # It starts a process, so it waits its turn, and its results are kept.

    filename: str = Field(min_length=1, max_length=MAX_NAME_CHARS)
    line: int = Field(ge=1, description="A line that has the name.")
    symbol: str = Field(min_length=1, max_length=MAX_NAME_CHARS, description="The name: `total` or `self.total`.")

    async def run(self, context: Context) -> ToolResult:
        """There is no data."""
        text = await asyncio.to_thread(self._navigate, context.workspace)
        return ToolResult(text, see_more=lambda _: "Use search_code with a path.")

    @abstractmethod
    def _answer(self, workspace: Workspace, session: Session, path: str, name: Node) -> list[str]:
        """Its lines."""

    @property
    def _name(self) -> str:
        return self._dotted.rpartition(".")[2]

    @property
    def _dotted(self) -> str:
        return self.symbol.strip().removesuffix("()").replace("::", ".")

    def _navigate(self, workspace: Workspace) -> str:
        path = workspace.find_file(self.filename)
        name = self._meant(workspace, path)
        try:
            for _ in range(_TRIES):
                try:
                    with sealed_session(workspace) as session:
                        return "\n".join(self._answer(workspace, session, path, name))
                except LanguageServerError as error:
                    log.warning("ty server: %s", error)
                    check_server()
        except (LanguageServerError, OSError) as error:
            log.error("ty server: %s", error)  # Its own words can hold this machine's paths.
            raise SandboxError("The language server failed. No step was spent: send it again.") from None
        # It works on other code, so an edit could bring this about, and it must not be the server's error.
        raise BadInputError("The language server cannot analyse this code. Undo any unusual edit, or use search_code.")

    def _meant(self, workspace: Workspace, path: str) -> Node:
        """Of several on the line, the first that is written as it was given."""
        if not path.endswith(".py"):
            raise BadInputError(f"{path} is not a Python file. Use search_code.")
        if is_too_deep(workspace.files[path]):
            raise BadInputError(f"{path} nests its code over {DEEPEST} deep, which is too much. Use search_code.")
        if self.line > len(lines := workspace.lines(path)):
            raise BadInputError(f"{path} has {len(lines)} lines, so there is no line {self.line}.")
        names = list(identifiers(workspace, path, self._name)) if self._name.isidentifier() else []
        if here := [each for each in names if first_line(each) == self.line]:
            return min(here, key=lambda e: (dotted(e) != self._dotted, not dotted(e).endswith(f".{self._dotted}")))
        nearest = sorted({first_line(each) for each in names}, key=lambda line: (abs(line - self.line), line))
        if offered := sorted(nearest[:_MOST_LINES_OFFERED]):
            hint = f"Lines that have it: {', '.join(map(str, offered))}."
        else:
            hint = did_you_mean(self._name, set(re.findall(r"\w+", lines[self.line - 1])) - {self._name})
        problem = f"{quoted(self.symbol)} is not a name in the code on line {self.line} of {path}."
        raise BadInputError(f"{problem} {hint or 'Give one name, as it is written there.'}")

    def _namesakes(self, workspace: Workspace) -> Iterator[tuple[Location, Node]]:
        for path in workspace.files:
            for each in identifiers(workspace, path, self._name) if _is_followed(workspace, path) else ():
                yield Location(path, place_of(each)), each


def _is_followed(workspace: Workspace, path: str) -> bool:
    return path.endswith(".py") and not is_too_deep(workspace.files[path])


def listed(workspace: Workspace, locations: Iterable[Location]) -> list[str]:
    """A line each, the library's before its tests'."""
    rows = sorted({(workspace.layout.is_test(path), path, row) for path, (row, _) in locations if path})
    texts = {path: workspace.text(path).split("\n") for path in {path for _, path, _ in rows[:_MOST_LISTED]}}
    shown = [
        f"{path}:{row + 1}: {shortened(texts[path][row].strip(), _LONGEST_LINE)}".rstrip()
        for _, path, row in rows[:_MOST_LISTED]
    ]
    return shown + [f"[And {len(rows) - _MOST_LISTED} more. Use search_code with a path.]"] * (len(rows) > _MOST_LISTED)
