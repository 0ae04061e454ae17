"""Works out what a proposal does to each file, and writes that as a patch for git."""

from __future__ import annotations

import base64
import difflib
import hashlib
import os
import re
import stat
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bugs_buddy.core.edits import unified_diff
from bugs_buddy.core.workspace import File, Workspace

_NOT_THE_PROJECTS = {".git", "node_modules", "site-packages"}
_RENAME_SIMILARITY = 0.5  # Git's own threshold.


@dataclass(frozen=True)
class Change:
    path: str
    before: File | None
    after: File | None
    mode: int | None = None
    moved_from: str | None = None
    """A rename is two changes: a deletion, and a creation that has the old path here."""


def is_writable(root: Path, path: str) -> bool:
    """Whether the path is one of the project's own files, once links are followed."""
    places = (Path(os.path.realpath(root / path)), Path(os.path.realpath((root / path).parent)))
    return all(
        each.is_relative_to(root) and _NOT_THE_PROJECTS.isdisjoint(each.relative_to(root).parts) for each in places
    )


def changes_between(root: Path, before: Workspace, after: Workspace) -> tuple[list[Change], list[str]]:
    """Returns the changes under their files' real paths, and the paths refused as not the project's own."""
    changes, refused = dict[str, Change](), []
    for path in after.changed_since(before):
        old, new = before.files.get(path), after.files.get(path)
        if not is_writable(root, path):
            refused.append(path)
            continue
        file = (root / path).resolve() if new else (root / path).parent.resolve() / Path(path).name
        real = file.relative_to(root).as_posix()
        changes[real] = Change(real, old, new, stat.S_IMODE(file.stat().st_mode) if old and file.exists() else None)
    for gone in [each for each in changes.values() if not each.after]:
        created = (each for each in changes.values() if not each.before and not each.moved_from)
        similarity = {each.path: _similarity(gone.before, each.after) for each in created}
        if similarity and similarity[best := max(similarity, key=similarity.__getitem__)] >= _RENAME_SIMILARITY:
            changes[best] = replace(changes[best], mode=gone.mode, moved_from=gone.path)
    return list(changes.values()), refused


def _similarity(old: File | None, new: File | None) -> float:
    return difflib.SequenceMatcher(None, _data(old).splitlines(), _data(new).splitlines()).quick_ratio()


def grouped_for_review(changes: Iterable[Change]) -> list[list[Change]]:
    """Groups the changes that are accepted together: one file, or both halves of a rename with the new one first."""
    by_path = {each.path: each for each in changes}
    halves = {each.moved_from for each in by_path.values()}
    return [
        [each, by_path[each.moved_from]] if each.moved_from in by_path else [each]
        for each in by_path.values()
        if each.path not in halves
    ]


def readable_diff(path: str, before: File | None, after: File | None) -> str:
    """Returns a unified diff, which is empty if either side is not text."""
    if any(each and each.text is None for each in (before, after)):
        return ""
    if before:
        with suppress(UnicodeError):  # The new side may be in another encoding.
            diff = unified_diff(path, before, after or File(b""))
            return diff if after else re.sub(r"(?m)^\+\+\+ .*", "+++ /dev/null", diff, count=1)
    elif after:
        with suppress(UnicodeError):
            return re.sub(r"^--- .*", "--- /dev/null", unified_diff(path, File(b""), after))
    return ""


def patch_of(changes: Iterable[Change]) -> str:
    """Returns a patch for `git apply` in the project's root. It must be saved as UTF-8."""
    # Git would read a plain header as part of an earlier `diff --git` section with no hunk, so those come last.
    return "".join(sorted(map(_section, changes), key=lambda text: text.startswith("diff --git")))


def _section(change: Change) -> str:
    """Prefers a plain diff, since that is the only kind that git applies relative to a repository's subfolder."""
    diff, old, new = readable_diff(change.path, change.before, change.after), _data(change.before), _data(change.after)
    is_exact = bool(diff) and (diff.isascii() or (change.before or File(b"")).encoding.startswith("utf-8"))
    mode = "100755" if (change.mode or 0) & stat.S_IXUSR else "100644"
    if is_exact and (change.before or mode == "100644"):
        return diff
    header = f"diff --git a/{change.path} b/{change.path}\n"
    if not change.before:
        header += f"new file mode {mode}\n"
    if not change.after:
        header += f"deleted file mode {mode}\n"
    if is_exact or not (old or new):
        return header + diff
    return f"{header}index {_blob_id(change.before)}..{_blob_id(change.after)}\nGIT binary patch\n{_binary_hunk(new)}\n"


def _data(file: File | None) -> bytes:
    return file.data if file else b""


def _blob_id(file: File | None) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(file.data), file.data)).hexdigest() if file else "0" * 40


def _binary_hunk(data: bytes) -> str:
    """Deflates data into lines of base 85. Each starts with its length: A-Z for 1 to 26 bytes, a-z for 27 to 52."""
    packed, lines = zlib.compress(data), [f"literal {len(data)}\n"]
    for part in (packed[at : at + 52] for at in range(0, len(packed), 52)):
        letter = chr(ord("A") + len(part) - 1 if len(part) <= 26 else ord("a") + len(part) - 27)
        lines.append(f"{letter}{base64.b85encode(part, pad=True).decode()}\n")
    return "".join(lines)
