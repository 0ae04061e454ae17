"""The `inspect_function` tool, which shows a function's source with its callers and callees."""

from __future__ import annotations

from pydantic import Field

from bugs_buddy.core.workspace import Workspace, numbered
from bugs_buddy.env.tools.base import MAX_NAME_CHARS, BlockingTool, ToolResult
from bugs_buddy.env.tools.context import Context
from bugs_buddy.languages.callgraph import CallGraph, Edge, Symbol, call_graph

_MOST_LISTED = 20
_MOST_SHOWN = 3


class InspectFunction(BlockingTool):
    """Show a function's source, what calls it and what it calls."""

    function_name: str = Field(min_length=1, max_length=MAX_NAME_CHARS, description="`f` or `Class.f`.")
    filename: str | None = Field(default=None, max_length=MAX_NAME_CHARS, description="If the name is in several.")

    def run_blocking(self, context: Context) -> ToolResult:
        """The data is the symbols that were shown."""
        workspace, paths = context.importable, context.function_paths
        graph = call_graph(workspace)
        symbols = graph.find(self.function_name, self.filename, paths=paths)
        if len(symbols) > _MOST_SHOWN:
            graph.find_one(self.function_name, self.filename, paths=paths)  # This raises, and lists the choices.
        text = "\n\n".join(_described(workspace, graph, symbol) for symbol in symbols)
        return ToolResult(text, symbols, see_more=lambda _: "Use read_file with start_line.", keep_end=True)


def _described(workspace: Workspace, graph: CallGraph, symbol: Symbol) -> str:
    definition = graph.definition(symbol)
    library_first = sorted(graph.callers(symbol), key=lambda edge: workspace.layout.is_test(edge.caller.path))
    callers = [_entry(edge, edge.caller, edge.site.line) for edge in library_first]
    callees = [_entry(edge, edge.callee, graph.definition(edge.callee).first) for edge in graph.callees(symbol)]
    return "\n".join(
        [
            f"{symbol.name} in {symbol.path}",
            numbered(workspace.lines(symbol.path)[definition.first - 1 : definition.last], definition.first),
            _listed("Callers", callers),
            _listed("Callees", callees),
        ]
    )


def _entry(edge: Edge, symbol: Symbol, line: int) -> str:
    return f"  {symbol.name or '<module>'} ({symbol.path}:{line}){'' if edge.certain else ', by name only'}"


def _listed(title: str, entries: list[str]) -> str:
    entries = list(dict.fromkeys(entries))
    if len(entries) > _MOST_LISTED:
        entries[_MOST_LISTED:] = [f"  and {len(entries) - _MOST_LISTED} more"]
    return "\n".join([f"{title}:", *entries]) if entries else f"{title}: none"
