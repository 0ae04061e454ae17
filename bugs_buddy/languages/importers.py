"""Finds the files that a change can reach through imports. It parses nothing, and errs towards too many."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.resolver import PythonResolver
from bugs_buddy.languages.typescript.resolver import resolver_for


def with_importers(workspace: Workspace, changed: Collection[str]) -> set[str]:
    """Returns the changed source files, and every file that imports one of them, however indirectly."""
    resolvers = {
        scripts: resolver_for(workspace) if scripts else PythonResolver(workspace, search_all_folders=True)
        for scripts in set(map(is_script, changed))
    }
    importers = defaultdict[str, set[str]](set)
    for path in workspace.files:
        if is_code(path) and is_script(path) in resolvers:
            for imported in resolvers[is_script(path)].imported_files(path):
                importers[imported].add(path)
    found, pending = set(changed), list(changed)
    while pending:
        more = importers[pending.pop()] - found
        found |= more
        pending += more
    return found
