"""Which files an observation lists."""

from __future__ import annotations

from bugs_buddy.core.workspace import Workspace, per_origin

_MOST_LISTED_OF_MANY = 100


@per_origin
def listed_files(workspace: Workspace) -> list[str]:
    """All, or of a large codebase the top folder's and then the source nearest to it. The list is shared.

    It goes by paths alone, so it says nothing of where a bug is.
    """
    if not workspace.is_large:
        return list(workspace.files)
    layout = workspace.layout
    nearest = sorted(workspace.files, key=lambda path: ("/" in path and not layout.is_library(path), path.count("/")))
    return sorted(nearest[:_MOST_LISTED_OF_MANY])
