"""The `find_references` tool, which finds where a name is defined and used."""

from __future__ import annotations

from collections.abc import Collection

from tree_sitter import Node

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.context import ScriptNames
from bugs_buddy.env.tools.navigation import UNKNOWN_CLASS, UNTRACED, Navigation, listed
from bugs_buddy.languages.lsp.session import Location, Session
from bugs_buddy.languages.python.names import alias_of, defines_member, is_attribute
from bugs_buddy.languages.symbols import place_of


class FindReferences(Navigation):
    """List the lines that define or use a function, class, variable or attribute that a line names."""

    def _in_python(self, workspace: Workspace, session: Session, path: str, name: Node) -> list[str]:
        same_name, own = dict(self._occurrences(workspace)), Location(path, place_of(name))
        certain = {each for each in session.references(own) if each.path}
        for location in sorted(certain & same_name.keys()):
            if alias := alias_of(same_name[location]):
                certain.update(session.references(Location(location.path, place_of(alias))))
        possible = []
        if is_attribute(name) or defines_member(name):  # Without hints, most objects could be anything.
            uses = _meanings(session, [location for location, each in same_name.items() if is_attribute(each)])
            possible = [location for location, definitions in uses.items() if not definitions]
            possible += [location for location, each in same_name.items() if not certain and defines_member(each)]
        elif not certain:  # A module, or something that is imported from a package.
            meanings = _meanings(session, [location for location, each in same_name.items() if not is_attribute(each)])
            certain = {location for location, definitions in meanings.items() if definitions == meanings[own]}
        found = _in_two_lists(workspace, certain, UNKNOWN_CLASS, possible)
        return found or [f"No reference to {self._name} was found in the codebase."]

    def _in_script(self, workspace: Workspace, names: ScriptNames, at: Location) -> list[str]:
        certain, possible = names.references(at)
        return _in_two_lists(workspace, certain, UNTRACED, possible)


def _in_two_lists(
    workspace: Workspace, certain: Collection[Location], title: str, possible: list[Location]
) -> list[str]:
    """Lists the certain references, and then under the title any other lines that have possible ones."""
    lines = {(each.path, each.place[0]) for each in certain}
    by_name = listed(workspace, (each for each in possible if (each.path, each.place[0]) not in lines))
    return [*listed(workspace, certain), title, *by_name] if by_name else listed(workspace, certain)


def _meanings(session: Session, locations: list[Location]) -> dict[Location, list[Location]]:
    return dict(zip(locations, session.definitions(locations), strict=True))
