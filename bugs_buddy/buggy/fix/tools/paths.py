"""Where the agent may put a file, and which files it may change."""

from __future__ import annotations

import os
import posixpath
from pathlib import PurePosixPath

from bugs_buddy.buggy.fix.tools.base import ProjectContext
from bugs_buddy.buggy.project.privacy import Withheld, is_secret
from bugs_buddy.buggy.project.settings import FILE_NAME
from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.core.new_files import TakenPaths, name_flaw
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.base import Context

_RESERVED = frozenset({".hg", ".debugger", FILE_NAME, "node_modules"})


def changeable(workspace: Workspace, name: str) -> str:
    """The path of a file that exists."""
    return _unreserved(workspace.find_file(name))


def removable(workspace: Workspace, name: str) -> str:
    """As `changeable`, but the end of a path is not enough to take a file away."""
    path = changeable(workspace, name)
    if path != posixpath.normpath(_with_slashes(name)):
        raise BadInputError(f"No file {quoted(name)}. If you mean {path!r}, give its whole path.")
    return path


def new_path(context: Context, name: str) -> str:
    """A path that is free, here and on disk."""
    given = _with_slashes(name)
    path = posixpath.normpath(given)
    if path.startswith(("/", "~")) or path.split("/")[0] == "..":
        raise BadInputError(f"{quoted(name)} is outside the project. Give a path from its top folder.")
    if path == "." or given.endswith("/"):
        raise BadInputError(f"{quoted(name)} is a folder. Name a file: its folders are made for it.")
    if not path.isprintable() or ":" in path or name_flaw(path):
        raise BadInputError(f"{quoted(name)} is not a name that a file can have on every system. Choose a plainer one.")
    _unreserved(path)
    if other := TakenPaths(context.workspace.files).obstacle(path):
        if other.casefold() == path.casefold():
            raise BadInputError(f"{other} already exists. Change it with edit_file, or choose another name.")
        raise BadInputError(f"{path} cannot be made, since {other} is in its way. Choose another name.")
    if isinstance(context, ProjectContext) and path not in context.start.files:
        _check_on_disk(context, path)
    return path


def _with_slashes(name: str) -> str:
    return name.strip().replace("\\", "/")


def _unreserved(path: str) -> str:
    if is_secret(path) or not _RESERVED.isdisjoint(part.casefold().rstrip(". ") for part in path.split("/")):
        raise BadInputError(f"{path} is only for the user to change. If the fix needs that, say so in your answer.")
    return path


def _check_on_disk(context: ProjectContext, path: str) -> None:
    root = context.project.root
    folders = [root / each for each in PurePosixPath(path).parents[:-1]]
    if os.path.lexists(root / path) or any(each.is_symlink() or each.is_file() for each in folders):
        raise BadInputError(
            f"{path} is taken on disk by a link, or by something that you are not shown. Choose another."
        )
    if path in Withheld(root):
        raise BadInputError(f"Git ignores {path}, so it cannot be part of the change. Choose another name.")
