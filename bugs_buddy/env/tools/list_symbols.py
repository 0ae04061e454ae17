"""The `list_symbols` tool, which outlines one file."""

from __future__ import annotations

from bugs_buddy.core.errors import BadInputError, shortened
from bugs_buddy.core.layout import is_code
from bugs_buddy.env.tools.base import BlockingTool, Filename, ToolResult
from bugs_buddy.env.tools.context import Context
from bugs_buddy.languages.callgraph import call_graph
from bugs_buddy.languages.source_files import name_row

_LONGEST_LINE = 160


class ListSymbols(BlockingTool):
    """List a file's classes, functions and methods, each with its lines and the line that declares it."""

    filename: Filename

    def run_blocking(self, context: Context) -> ToolResult:
        """The data is the definitions."""
        workspace = context.workspace
        path = workspace.find_file(self.filename)
        if not is_code(path):
            raise BadInputError(f"{path} is not Python, TypeScript or JavaScript. Use read_file.")
        lines, symbols = workspace.lines(path), call_graph(workspace).symbols(path)
        definitions = sorted(symbols.definitions.values(), key=lambda each: (each.first, -each.last))
        outline = []
        for each in definitions:
            header = shortened(lines[name_row(symbols, each)].strip(), _LONGEST_LINE)
            outline.append(f"{each.first}-{each.last} {each.kind} {each.name}: {header}")
        outline = outline or [f"{path} has no named function or class. Use read_file."]
        if symbols.faults:
            outline.append(f"[Line {symbols.faults[0].line} could not be parsed, so some may be missing.]")
        return ToolResult("\n".join(outline), definitions, see_more=lambda _: "Use search_code with this path.")
