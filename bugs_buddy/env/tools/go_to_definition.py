from __future__ import annotations

from tree_sitter import Node

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.navigation import BY_NAME_ONLY, Navigation, listed
from bugs_buddy.languages.lsp.session import Location, Session
from bugs_buddy.languages.python.names import defines_member, is_attribute
from bugs_buddy.languages.symbols import place_of


class GoToDefinition(Navigation):
    """Show where a function, class, variable or attribute that a line names is defined."""

    def _answer(self, workspace: Workspace, session: Session, path: str, name: Node) -> list[str]:
        (locations,) = session.definitions([Location(path, place_of(name))])
        if locations:
            return listed(workspace, locations) or [f"{self._name} is built in, or from the standard library."]
        namesakes = self._namesakes(workspace) if is_attribute(name) else ()
        if members := listed(workspace, (location for location, each in namesakes if defines_member(each))):
            return [BY_NAME_ONLY, *members]
        return [f"No definition of {self._name} was found in the codebase."]
