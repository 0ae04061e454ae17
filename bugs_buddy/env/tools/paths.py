"""Checks the paths that a model gives for a file to edit, remove or create."""

from __future__ import annotations

import posixpath

from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.core.new_files import TakenPaths, name_flaw
from bugs_buddy.env.tools.context import Context


def changeable_path(context: Context, name: str) -> str:
    """Returns the path of an existing file that the model may change."""
    path = context.workspace.find_file(name)
    if context.project:
        context.project.check_changeable(path)
    return path


def removable_path(context: Context, name: str) -> str:
    """As `changeable_path`, but the whole path must be given, so that no file is removed on a guess."""
    path = changeable_path(context, name)
    if path != posixpath.normpath(_with_slashes(name)):
        raise BadInputError(f"No file {quoted(name)}. If you mean {path!r}, give its whole path.")
    return path


def new_path(context: Context, name: str) -> str:
    """Returns a path at which the model may create a file."""
    given = _with_slashes(name)
    path = posixpath.normpath(given)
    if path.startswith(("/", "~")) or path.split("/")[0] == "..":
        raise BadInputError(f"{quoted(name)} is outside the project. Give a path from its top folder.")
    if path == "." or given.endswith("/"):
        raise BadInputError(f"{quoted(name)} is a folder. Name a file: its folders are made for it.")
    if not path.isprintable() or ":" in path or name_flaw(path):
        raise BadInputError(f"{quoted(name)} is not a name that a file can have on every system. Choose a plainer one.")
    if context.project:
        context.project.check_changeable(path)
    if other := TakenPaths(context.workspace.files).obstacle(path):
        if other.casefold() == path.casefold():
            raise BadInputError(f"{other} already exists. Change it with edit_file, or choose another name.")
        raise BadInputError(f"{path} cannot be made, since {other} is in its way. Choose another name.")
    if context.project:
        context.project.check_free(path)
    return path


def _with_slashes(name: str) -> str:
    return name.strip().replace("\\", "/")
