"""Chooses the files that an observation lists in `available_files`."""

from __future__ import annotations

from bugs_buddy.core.workspace import Workspace, per_origin

_MOST_LISTED_OF_MANY = 100


@per_origin
def listed_files(workspace: Workspace) -> list[str]:
    """Returns every path or, for a large codebase, the top folder's files and the source nearest to the top.

    The choice goes by paths alone, so it says nothing about where a bug is. Episodes share the list.
    """
    if not workspace.is_large:
        return list(workspace.files)
    layout = workspace.layout
    nearest = sorted(workspace.files, key=lambda path: ("/" in path and not layout.is_library(path), path.count("/")))
    return sorted(nearest[:_MOST_LISTED_OF_MANY])
