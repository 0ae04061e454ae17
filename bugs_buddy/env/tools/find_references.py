from __future__ import annotations

from tree_sitter import Node

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.navigation import BY_NAME_ONLY, Navigation, listed
from bugs_buddy.languages.lsp.session import Location, Session
from bugs_buddy.languages.python.names import alias_of, defines_member, is_attribute
from bugs_buddy.languages.symbols import place_of


class FindReferences(Navigation):
    """List the lines that define or use a function, class, variable or attribute that a line names."""

    def _answer(self, workspace: Workspace, session: Session, path: str, name: Node) -> list[str]:
        namesakes, own = dict(self._namesakes(workspace)), Location(path, place_of(name))
        certain = {each for each in session.references(own) if each.path}
        for location in sorted(certain & namesakes.keys()):
            if alias := alias_of(namesakes[location]):
                certain.update(session.references(Location(location.path, place_of(alias))))
        possible = []
        if is_attribute(name) or defines_member(name):  # Without hints, most objects could be anything.
            uses = _meanings(session, [location for location, each in namesakes.items() if is_attribute(each)])
            possible = [location for location, definitions in uses.items() if not definitions]
            possible += [location for location, each in namesakes.items() if not certain and defines_member(each)]
        elif not certain:  # A module, or something that is imported from a package.
            meanings = _meanings(session, [location for location, each in namesakes.items() if not is_attribute(each)])
            certain = {location for location, definitions in meanings.items() if definitions == meanings[own]}
        lines = {(each.path, each.place[0]) for each in certain}
        by_name = listed(workspace, (each for each in possible if (each.path, each.place[0]) not in lines))
        found = [*listed(workspace, certain), *[BY_NAME_ONLY] * bool(by_name), *by_name]
        return found or [f"No reference to {self._name} was found in the codebase."]


def _meanings(session: Session, locations: list[Location]) -> dict[Location, list[Location]]:
    return dict(zip(locations, session.definitions(locations), strict=True))
