"""Follows a name in TypeScript and JavaScript through imports and the call graph, for the navigation tools."""

from __future__ import annotations

from bugs_buddy.buggy.fix.routes.script_values import ScriptEvaluator
from bugs_buddy.buggy.fix.routes.values import Value
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.context import ScriptNames
from bugs_buddy.languages.callgraph import call_graph
from bugs_buddy.languages.lsp.session import Location
from bugs_buddy.languages.source_files import code_paths, name_row
from bugs_buddy.languages.symbols import place_of

_NAMES = (
    *("identifier", "property_identifier", "private_property_identifier", "type_identifier"),
    *("shorthand_property_identifier", "shorthand_property_identifier_pattern"),
)
_MEMBERS = ("method_definition", "public_field_definition", "pair", "property_signature", "method_signature")


class TracedName(ScriptNames):
    """Traces one name. It knows no types, beyond the classes that the call graph follows."""

    def __init__(self, workspace: Workspace, start: str, name: str) -> None:
        self._workspace, self._start = workspace, start
        self._tracer = ScriptEvaluator(workspace, list(filter(is_script, code_paths(workspace))))
        paths = (path for path in sorted({start, *self._tracer.paths}) if name in workspace.text(path))
        uses = (each for path in paths for each in self._tracer.nodes(path, *_NAMES) if each.code == name)
        self._uses = {Location(each.path, place_of(each.node)): each for each in uses}

    def occurrences(self) -> list[Location]:
        return [each for each in self._uses if each.path == self._start]

    def definitions(self, at: Location) -> tuple[list[Location], list[Location]]:
        if found := self._definition(self._uses[at]):
            return [found], []
        if not self._uses[at].kind.endswith("property_identifier"):
            return [], []
        return [], [location for location, each in self._uses.items() if _defines_member(each)]

    def references(self, at: Location) -> tuple[list[Location], list[Location]]:
        meanings = {location: self._definition(each) for location, each in self._uses.items()}
        if not (meant := meanings[at]):
            return [], list(meanings)
        certain = [each for each, found in meanings.items() if found == meant]
        return certain, [each for each, found in meanings.items() if not found]

    def _definition(self, name: Value) -> Location | None:
        graph, holder = call_graph(self._workspace), next(name.around())
        calls = (edge for edge in graph.edges_from(name.path) if edge.certain and edge.site.at == place_of(name.node))
        found = self._tracer.declaration(holder if holder.field("property") == name else name)
        if _defines_member(name):
            found = holder
        if found is None and (edge := next(calls, None)):
            return Location(
                edge.callee.path, (name_row(graph.symbols(edge.callee.path), graph.definition(edge.callee)), 0)
            )
        return Location(found.path, (found.node.start_point[0], 0)) if found else None


def _defines_member(name: Value) -> bool:
    holder = next(name.around())
    return holder.kind in _MEMBERS and name in (holder.field("name"), holder.field("key"))
