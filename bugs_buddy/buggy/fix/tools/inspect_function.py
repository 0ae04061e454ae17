from __future__ import annotations

from dataclasses import replace

from bugs_buddy.buggy.fix.tools.base import in_project_terms
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools import inspect_function
from bugs_buddy.env.tools.base import ToolResult
from bugs_buddy.languages.callgraph import call_graph
from bugs_buddy.languages.python.import_roots import with_import_roots
from bugs_buddy.languages.readable import code_paths

_MOST_FILES = 3


class InspectFunction(inspect_function.InspectFunction):
    """Show a function's source, what calls it and what it calls."""

    def _inspect(self, workspace: Workspace) -> ToolResult:
        """An episode's looks at scripts only where there is no Python."""
        with in_project_terms():
            workspace = with_import_roots(workspace)
            graph, known = call_graph(workspace), code_paths(workspace)
            paths = dict.fromkeys(each.path for each in graph.find(self.function_name, self.filename, paths=known))
            if len(paths) > _MOST_FILES:
                graph.find_one(self.function_name, paths=known)
            located = (self.model_copy(update={"filename": path}) for path in paths)
            results = [inspect_function.InspectFunction._inspect(each, workspace) for each in located]
        symbols = [symbol for each in results for symbol in each.data]
        return replace(results[0], text="\n\n".join(each.text for each in results), data=symbols)
