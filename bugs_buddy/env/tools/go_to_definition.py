"""The `go_to_definition` tool, which finds where a name is defined."""

from __future__ import annotations

from tree_sitter import Node

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.context import ScriptNames
from bugs_buddy.env.tools.navigation import UNKNOWN_CLASS, UNTRACED, Navigation, listed
from bugs_buddy.languages.lsp.session import Location, Session
from bugs_buddy.languages.python.names import defines_member, is_attribute
from bugs_buddy.languages.symbols import place_of


class GoToDefinition(Navigation):
    """Show where a function, class, variable or attribute that a line names is defined."""

    def _in_python(self, workspace: Workspace, session: Session, path: str, name: Node) -> list[str]:
        (locations,) = session.definitions([Location(path, place_of(name))])
        if locations:
            return listed(workspace, locations) or [f"{self._name} is built in, or from the standard library."]
        occurrences = self._occurrences(workspace) if is_attribute(name) else ()
        if members := listed(workspace, (location for location, each in occurrences if defines_member(each))):
            return [UNKNOWN_CLASS, *members]
        return [f"No definition of {self._name} was found in the codebase."]

    def _in_script(self, workspace: Workspace, names: ScriptNames, at: Location) -> list[str]:
        certain, possible = (listed(workspace, each) for each in names.definitions(at))
        if not certain and not possible:
            return [f"No definition of {self._name} was found. It may be a parameter, built in, or from a package."]
        return certain or [UNTRACED, *possible]
