from __future__ import annotations

import asyncio
from typing import Any

import re2
from pydantic import Field

from bugs_buddy.errors import BadInputError, quoted, shortened
from bugs_buddy.tools.base import MAX_NAME_CHARS, Context, Tool, ToolResult
from bugs_buddy.workspace import Workspace

_MOST_MATCHES = 200
_LONGEST_LINE = 240
_PATTERN_MEMORY = 256 << 10  # RE2's time is linear in the text and in this.


class SearchCode(Tool):
    """Find the lines that hold some text, in any case."""

    query: str = Field(min_length=1, max_length=MAX_NAME_CHARS)
    regex: bool = Field(default=False, description="Read the query as a regular expression (RE2 syntax).")
    path: str = Field(default=".", max_length=MAX_NAME_CHARS, description="A file or folder to search in.")

    async def run(self, context: Context) -> ToolResult:
        """The data is the paths of the files that matched."""
        return await asyncio.to_thread(self._search, context.workspace)

    def _search(self, workspace: Workspace) -> ToolResult:
        pattern, found = self._pattern(), list[tuple[str, int, str]]()
        # The library's own code comes first, since a long answer is cut.
        for path in sorted(workspace.find_files(self.path), key=lambda path: not workspace.layout.is_source(path)):
            text = workspace.files[path].text
            if len(found) <= _MOST_MATCHES and text and pattern.search(text):
                found += [(path, at, line) for at, line in enumerate(workspace.lines(path), 1) if pattern.search(line)]
        shown = found[:_MOST_MATCHES]
        lines = [f"{path}:{number}: {shortened(line.strip(), _LONGEST_LINE)}" for path, number, line in shown]
        advice = "Narrow the query, or give a path."
        if len(found) > _MOST_MATCHES:
            lines.append(f"[Only the first {_MOST_MATCHES} matches are shown. {advice}]")
        nothing = f"No line matches {quoted(self.query)}."
        return ToolResult("\n".join(lines) or nothing, {path for path, _, _ in shown}, see_more=lambda _: advice)

    def _pattern(self) -> Any:
        options = re2.Options()
        options.case_sensitive, options.log_errors, options.max_mem = False, False, _PATTERN_MEMORY
        options.never_capture = True
        try:
            return re2.compile("(?m)" + (self.query if self.regex else re2.escape(self.query)), options)
        except re2.error as error:
            problem = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
            raise BadInputError(
                f"That regular expression cannot be used: {shortened(problem.replace('(?m)', ''))}. "
                "It is RE2's syntax, with no look-around or back-references. Leave `regex` out for plain text."
            ) from None
