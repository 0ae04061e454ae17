"""The `list_files` tool, which lists a folder or finds files by a glob."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath

import re2
from pydantic import Field

from bugs_buddy.core.errors import BadInputError, counted, did_you_mean, first_few, quoted
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.base import MAX_NAME_CHARS, BlockingTool, ToolResult
from bugs_buddy.env.tools.context import Context

_MOST_LISTED, _MOST_ALTERNATIVES = 200, 64
_CHOICES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_TOKENS = re.compile(r"\*\*/|\*\*|\[!?[^]\[/\\]+\]|.", re.S)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_ADVICE = "Give a folder further in, or a narrower pattern."
_ON_GLOBS = "A glob must match a whole name or path, as in `*part*` or `**/folder/*.py`."


class ListFiles(BlockingTool):
    """List what is in a folder or, with a pattern, find the files under it that match."""

    path: str = Field(default=".", max_length=MAX_NAME_CHARS, description="A folder. By default, the top.")
    pattern: str = Field(
        default="",
        max_length=MAX_NAME_CHARS,
        description="A glob, in any case: `*.py` or `*user*` at any depth, or `src/**/*.{ts,js}` from the folder.",
    )

    def run_blocking(self, context: Context) -> ToolResult:
        """The data is the paths that were shown. A folder's path ends in a slash."""
        workspace = context.workspace
        folder = self._folder(workspace)
        inside = workspace.inside(folder.removesuffix("/") or ".")
        if self.pattern.strip():
            found = dict.fromkeys(self._matching(inside, folder), "")
            nothing = f"No file under {folder or './'} matches {quoted(self.pattern)}. {_ON_GLOBS}"
        else:
            sizes = Counter(folder + "".join(path.removeprefix(folder).partition("/")[:2]) for path in inside)
            entries = sorted(sizes, key=lambda entry: not entry.endswith("/"))
            found = {each: f" ({counted(sizes[each], 'file')})" if each.endswith("/") else "" for each in entries}
            nothing = "There are no files."
        shown = list(found)[:_MOST_LISTED]
        lines = [path + found[path] for path in shown]
        if len(found) > len(shown):
            lines.append(f"[Only the first {len(shown)} of {len(found)} are shown. {_ADVICE}]")
        return ToolResult("\n".join(lines) or nothing, shown, see_more=lambda _: _ADVICE)

    def _folder(self, workspace: Workspace) -> str:
        """Returns the prefix that the folder's files share: its path and a slash, or nothing for the top."""
        name = posixpath.normpath(self.path.strip().replace("\\", "/"))
        if name in (".", "/"):
            return ""
        if workspace.inside(name):
            return f"{name}/"
        if name in workspace.files:
            raise BadInputError(f"{name} is a file. Read it, or list {posixpath.dirname(name) or '.'!r}.")
        if "*" in name:
            raise BadInputError("`path` takes no wildcards. Give the glob as `pattern`.")
        nearest = set(map(posixpath.dirname, workspace.files))
        folders = {str(each) for folder in nearest for each in PurePosixPath(folder, "_").parents} - {"."}
        if deeper := sorted(each for each in folders if each.endswith(f"/{name}")):
            raise BadInputError(f"{quoted(self.path)} is not at the top. Give its whole path: {first_few(deeper)}.")
        hint = did_you_mean(name, folders, "Give a path from the top of the codebase, or leave `path` out.")
        raise BadInputError(f"No folder {quoted(self.path)}. {hint}")

    def _matching(self, paths: list[str], folder: str) -> list[str]:
        globs = list(islice(_expand_braces(self.pattern.strip().replace("\\", "/")), _MOST_ALTERNATIVES + 1))
        if len(globs) > _MOST_ALTERNATIVES:
            raise BadInputError(f"The pattern has over {_MOST_ALTERNATIVES} alternatives. Use `*` for some.")
        options = re2.Options()
        options.case_sensitive = options.log_errors = False
        options.never_nl = options.never_capture = True
        try:
            pattern = re2.compile(f"(?m)^(?:{'|'.join(map(_as_regex, globs))})$", options)
        except re2.error:
            raise BadInputError(f"{quoted(self.pattern)} is not a glob. Check its square brackets.") from None
        # One pass over them all is many times quicker than a call for each.
        listings = {"\n".join(paths), "\n".join(path.removeprefix(folder) for path in paths)}
        found = {name for listing in listings for name in pattern.findall(listing.encode())}
        return [path for path in paths if path.encode() in found or path.removeprefix(folder).encode() in found]


def _expand_braces(glob: str) -> Iterator[str]:
    if choices := _CHOICES.search(glob):
        for choice in choices[1].split(","):
            yield from _expand_braces(glob[: choices.start()] + choice + glob[choices.end() :])
    else:
        yield glob


def _as_regex(glob: str) -> str:
    """Translates for RE2, since a pattern could stall `re`. Glob libraries write look-aheads, which RE2 lacks."""
    glob = glob.removeprefix("./").removeprefix("/") if "/" in glob.rstrip("/") else f"**/{glob}"
    return "".join(map(_translated, _TOKENS.findall(f"{glob}**" if glob.endswith("/") else glob)))


def _translated(token: str) -> str:
    literal = str(re2.escape(token))
    if token.startswith("[") and len(token) > 1:  # The brackets may also be part of a name, such as `[id].tsx`.
        return f"(?:{token.replace('[!', '[^', 1)}|{literal})"
    return _WILDCARDS.get(token, literal)
