"""Following a name in a real project: Python's through its language server, and a script's through its imports."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator

from bugs_buddy.buggy.fix.routes.script_values import ScriptTracer
from bugs_buddy.buggy.fix.routes.values import Value
from bugs_buddy.buggy.fix.tools.base import in_project_terms
from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.navigation import Navigation, listed
from bugs_buddy.languages.callgraph import call_graph
from bugs_buddy.languages.lsp.session import Location
from bugs_buddy.languages.python.import_roots import with_import_roots
from bugs_buddy.languages.readable import code_paths, name_row
from bugs_buddy.languages.symbols import place_of

_NAMES = (
    *("identifier", "property_identifier", "private_property_identifier", "type_identifier"),
    *("shorthand_property_identifier", "shorthand_property_identifier_pattern"),
)
_MEMBERS = ("method_definition", "public_field_definition", "pair", "property_signature", "method_signature")
_MOST_LINES_OFFERED = 5
BY_NAME = "By name only, since what it means there could not be traced:"


class ProjectNavigation(Navigation):
    def _navigate(self, workspace: Workspace) -> str:
        with in_project_terms():
            path = workspace.find_file(self.filename)
            if not is_script(path):
                return super()._navigate(with_import_roots(workspace))
            scripts = Scripts(workspace)
            names = list(scripts.written(self._name, [path]))
            if here := [each for each in names if each.line == self.line]:
                return "\n".join(self._script_answer(scripts, here[0]))
            lines = sorted({each.line for each in names}, key=lambda line: abs(line - self.line))[:_MOST_LINES_OFFERED]
            hint = f"Lines that have it: {', '.join(map(str, sorted(lines)))}." if lines else "Use search_code."
            raise BadInputError(
                f"{quoted(self.symbol)} is not a name in the code on line {self.line} of {path}. {hint}"
            )

    @abstractmethod
    def _script_answer(self, scripts: Scripts, name: Value) -> list[str]:
        """Its lines."""


class Scripts:
    """It knows no types, beyond the classes that the call graph follows."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._tracer = ScriptTracer(workspace, list(filter(is_script, code_paths(workspace))))

    def written(self, name: str, paths: list[str] | None = None) -> Iterator[Value]:
        """Comments and strings have none."""
        for path in (path for path in paths or self._tracer.paths if name in self._workspace.text(path)):
            yield from (each for each in self._tracer.nodes(path, *_NAMES) if each.code == name)

    def definition(self, name: Value) -> Location | None:
        graph, holder = call_graph(self._workspace), next(name.around())
        calls = (edge for edge in graph.edges_from(name.path) if edge.certain and edge.site.at == place_of(name.node))
        found = self._tracer.declaration(holder if holder.field("property") == name else name)
        if self.defines_member(name):
            found = holder
        if found is None and (edge := next(calls, None)):
            return Location(
                edge.callee.path, (name_row(graph.symbols(edge.callee.path), graph.definition(edge.callee)), 0)
            )
        return Location(found.path, (found.node.start_point[0], 0)) if found else None

    def defines_member(self, name: Value) -> bool:
        holder = next(name.around())
        return holder.kind in _MEMBERS and name in (holder.field("name"), holder.field("key"))

    def listed(self, found: Iterable[Value | Location]) -> list[str]:
        places = (Location(each.path, place_of(each.node)) if isinstance(each, Value) else each for each in found)
        return listed(self._workspace, places)
