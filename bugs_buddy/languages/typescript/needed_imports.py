"""Works out the imports that a generated test needs in order to use the names of a function's module."""

from __future__ import annotations

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.parsing import parse, text_of
from bugs_buddy.languages.typescript.declarations import declarations
from bugs_buddy.languages.typescript.links import WHOLE, links_of
from bugs_buddy.languages.typescript.resolver import resolver_for
from bugs_buddy.languages.typescript.syntax import bound_names, field, grammar_for, parts, tree_of, walk
from bugs_buddy.languages.typescript.types import signature_of


def imports_for(workspace: Workspace, path: str, function: str, code: str) -> dict[str, tuple[str, str | None]]:
    """Maps each project name that `code` reads to its file, and to its exported name or None if it has none."""
    nodes = list(walk(parse(code, grammar_for(path))))
    local = {name for node in nodes if node.type == "formal_parameters" for name in bound_names(node)} | {"result"}
    read = dict.fromkeys(text_of(node) for node in nodes if node.type == "identifier")
    origins = {name: resolver_for(workspace).origin(path, name) for name in _top_level_names(workspace, path)}
    origins |= signature_of(workspace, path, function).names
    return {
        name: (origin[0], _exported_as(workspace, *origin))
        for name in read
        if name not in local and (origin := origins.get(name))
    }


def _top_level_names(workspace: Workspace, path: str) -> set[str]:
    root = tree_of(path, workspace.files[path])
    declared = (field(each, "declaration") or each for each in parts(root))
    names = {name for each in declared for node in (each, *parts(each)) for name in bound_names(field(node, "name"))}
    functions = {name.partition(".")[0] for name, each in declarations(root).items() if each.reach}
    return names | functions | set(links_of(path, workspace.files[path]).imports)


def _exported_as(workspace: Workspace, path: str, name: str) -> str | None:
    exports = links_of(path, workspace.files[path]).exports
    found = (each for each, link in exports.items() if not link.specifier and link.name == name)
    return WHOLE if name == WHOLE else next(found, None)
