"""Works out which file a diff means by a name. Diffs put anything before a path: `old/`, or a whole absolute one."""

from __future__ import annotations

import posixpath
from collections.abc import Container, Sequence
from itertools import takewhile

from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.core.patching.parsing import FileDiff
from bugs_buddy.core.workspace import Workspace

_MOST_FOLDERS_SKIPPED = 50


def path_ending(file: FileDiff, paths: Container[str]) -> str | None:
    """Returns the longest ending of either name that is one of the paths."""
    split = [name.split("/", _MOST_FOLDERS_SKIPPED) for name in (file.new_name, file.old_name)]
    endings = ["/".join(parts[skipped:]) for parts in split for skipped in range(len(parts))]
    return max((each for each in endings if each in paths), key=lambda each: each.count("/"), default=None)


class Names:
    """Gives the paths that one patch means.

    A name is taken loosely only where the patch quotes some of the file's lines, which then show whether that was
    right. If all such names have the same folders before them, those are taken off the other names too.
    """

    def __init__(self, workspace: Workspace, files: Sequence[FileDiff]) -> None:
        self._workspace = workspace
        known = [(file, path) for file in files if _quotes_lines(file) and (path := path_ending(file, workspace.files))]
        for file, _ in known:
            if file.old_name == file.new_name:  # Only two trees that were compared may lie outside.
                _inside(file.old_name)
        self._old_root = _shared_root([(file.old_name, path) for file, path in known])
        self._new_root = _shared_root([(file.new_name, path) for file, path in known])

    def source(self, file: FileDiff, paths: Container[str]) -> str:
        """Returns the path that the diff reads. If that file is missing, this is where it would be."""
        if file.action in ("rename", "copy") or file.old_name == file.new_name:
            path = _inside(file.old_name.removeprefix(self._old_root))
        else:
            old, new = posixpath.normpath(file.old_name), posixpath.normpath(file.new_name)
            if old != new and old in paths and (file.had_prefixes or new in paths):
                raise BadInputError(
                    f"The patch names both {quoted(old)} and {quoted(new)} for one file. Give the same path twice, or "
                    "`rename from` and `rename to` lines under `diff --git`."
                )
            if found := path_ending(file, paths):
                return found
            path = self.target(file)
        if path in paths or not any(hunk.old for hunk in file.hunks):
            return path
        longer = [each for each in self._workspace.ending_in(path) if each in paths]
        return path_ending(FileDiff(path, path), paths) or (longer[0] if len(longer) == 1 else path)

    def target(self, file: FileDiff) -> str:
        """Returns the path that the diff writes."""
        if self._new_root and file.new_name.startswith(self._new_root):
            return _inside(file.new_name.removeprefix(self._new_root))
        if file.action in ("rename", "copy") or file.old_name == file.new_name:
            return _inside(file.new_name)
        from_the_end = zip(*(reversed(name.split("/")) for name in (file.old_name, file.new_name)), strict=False)
        shared = [old for old, _ in takewhile(lambda pair: pair[0] == pair[1], from_the_end)]
        return _inside("/".join(shared[::-1]) or file.new_name)


def _quotes_lines(file: FileDiff) -> bool:
    return file.action == "change" and any(hunk.old for hunk in file.hunks)


def _shared_root(names: list[tuple[str, str]]) -> str:
    roots = {name.removesuffix(path) if f"/{name}".endswith(f"/{path}") else "" for name, path in names}
    return roots.pop() if len(roots) == 1 else ""


def _inside(name: str) -> str:
    path = posixpath.normpath(name)
    parts = path.casefold().split("/")
    if path.startswith(("/", "~/")) or path[1:3] == ":/" or ".." in parts or ".git" in parts:
        raise BadInputError(f"The patch names {quoted(name)}, which is outside the codebase. Give paths from its top.")
    if path == "." or name.endswith("/"):
        raise BadInputError(
            f"The patch names {quoted(name)}, which is no file. Give a file's path after `---` and `+++`."
        )
    return path
