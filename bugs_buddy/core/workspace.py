"""An immutable tree of files with a content hash. An edited copy shares every file that it didn't change."""

from __future__ import annotations

import bisect
import codecs
import hashlib
import io
import posixpath
import re
import threading
import tokenize
from collections.abc import Callable, ItemsView, Iterator, Mapping, Sequence, ValuesView
from functools import cached_property
from pathlib import Path
from typing import TypeVar
from weakref import WeakKeyDictionary

from cachetools import cached

from bugs_buddy.core.errors import BadInputError, UnknownPathError, did_you_mean, first_few, quoted
from bugs_buddy.core.layout import Layout

T = TypeVar("T")
_MOST_FILES_LISTED = 200
_NOT_FOR_FILES = ("punycode",)  # A `coding:` line can name it, and it takes quadratic time.


class File:
    """A file's bytes, and what is worked out from them. It never changes, so workspaces can share it."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @cached_property
    def text(self) -> str | None:
        """The content with plain newlines, decoded as Python decodes source. None if it is not text."""
        return self._decoded()

    @cached_property
    def utf8(self) -> bytes:
        """The text, or nothing if it is not text. For most files this takes no memory beyond `data`."""
        plain = (self._decoded() or "").encode(errors="backslashreplace")
        return self.data if plain == self.data else plain

    @cached_property
    def vocabulary(self) -> bytes:
        """Its distinct words. They are a third of its size, so they rule a file out of a search quickly."""
        return b" ".join(set(words_of(self.utf8.decode())))

    def holds(self, text: str) -> bool:
        return all(word in self.vocabulary for word in words_of(text)) and text.encode() in self.utf8

    def _decoded(self) -> str | None:
        try:
            if codecs.lookup(self.encoding).name in _NOT_FOR_FILES:
                return None
            text = io.TextIOWrapper(io.BytesIO(self.data), self.encoding).read()
        except (SyntaxError, UnicodeError, LookupError):
            return None
        return None if "\0" in text else text

    @property
    def encoding(self) -> str:
        return tokenize.detect_encoding(io.BytesIO(self.data).readline)[0]

    def rewritten(self, text: str) -> File:
        """A file that holds `text` in this one's encoding. Unchanged lines keep their endings."""
        old = self.data.decode(self.encoding)
        try:
            return File((_with_endings_of(old, text) if "\r" in old else text).encode(self.encoding))
        except UnicodeEncodeError as error:
            raise BadInputError(
                f"The file is stored as {error.encoding}, which cannot hold {error.object[error.start]!a}. "
                "Write it as an escape."
            ) from None
        except UnicodeError:  # Such as from `idna`, which a `coding:` line can name.
            raise BadInputError(f"The file is stored as {self.encoding}, which cannot hold that. Use UTF-8.") from None


def _with_endings_of(old: str, text: str) -> str:
    parts, new = re.split(r"(\r\n?|\n)", old), text.split("\n")
    lines, endings = parts[::2], parts[1::2]
    same = next((at for at, pair in enumerate(zip(lines, new, strict=False)) if pair[0] != pair[1]), len(lines))
    added = len(new) - len(lines)
    endings[same : same + max(-added, 0)] = (endings[same : same + 1] or endings[-1:] or ["\n"]) * added
    return "".join(map(str.__add__, new, [*endings[: len(new) - 1], ""]))


def split_lines(text: str) -> list[str]:
    """Lines as Python numbers them: `str.splitlines` would also break at form feeds and U+2028."""
    return text.removesuffix("\n").split("\n") if text else []


def numbered(lines: Sequence[str], first: int) -> str:
    return "\n".join(f"{number:>4} | {line}".rstrip() for number, line in enumerate(lines, first))


def words_of(text: str) -> list[bytes]:
    """Splits a text at white space, ignoring case."""
    return text.casefold().encode(errors="backslashreplace").split()


class _Overlay(Mapping[str, File]):
    """A workspace's files with some replaced, which takes time and memory only for those."""

    def __init__(self, origin: Workspace, changes: dict[str, File]) -> None:
        self.origin, self.changes, self._base = origin, changes, origin.files

    def __getitem__(self, path: str) -> File:
        return self.changes.get(path) or self._base[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._base)

    def __len__(self) -> int:
        return len(self._base)

    def items(self) -> ItemsView[str, File]:
        return {**self._base, **self.changes}.items()

    def values(self) -> ValuesView[File]:
        return {**self._base, **self.changes}.values()


def per_origin(make: Callable[[Workspace], T]) -> Callable[[Workspace], T]:
    """Caches a function of a workspace for all its edited copies. `make` gets the origin, and must not keep it."""
    once = cached(WeakKeyDictionary[Workspace, T](), key=lambda origin: origin, condition=threading.Condition())(make)
    return lambda workspace: once(workspace.origin)


class Workspace:
    """A codebase in memory. It never changes: editing it returns a copy, which costs only as much as the edit.

    Attributes:
        files: Each file by its path, in order. Paths are relative, with forward slashes.
        layout: Which files are tests or library, and how the project is imported and tested.
    """

    def __init__(self, files: Mapping[str, File], layout: Layout | None = None) -> None:
        self.layout = layout or Layout()
        self._first: Workspace | None = None
        is_copy = isinstance(files, _Overlay) and files.origin.layout is self.layout
        self.files: Mapping[str, File] = files if is_copy else dict(sorted(files.items()))

    @property
    def origin(self) -> Workspace:
        """The workspace that this is an edited copy of, or else itself. The two have the same paths and layout."""
        return self.files.origin if isinstance(self.files, _Overlay) else self

    @property
    def first(self) -> Workspace:
        """Its origin, or the origin that it had before any file was added or deleted."""
        return self.origin._first or self.origin

    @property
    def changes(self) -> Mapping[str, File]:
        """The files that differ from its origin's."""
        return self.files.changes if isinstance(self.files, _Overlay) else {}

    @property
    def is_large(self) -> bool:
        """Whether it has too many files to list them all."""
        return is_large(len(self.files))

    @classmethod
    def of_texts(cls, texts: Mapping[str, str], layout: Layout | None = None) -> Workspace:
        """Makes a workspace from each path's text, which is stored as UTF-8."""
        return cls({path: File(text.encode()) for path, text in texts.items()}, layout)

    @cached_property
    def digest(self) -> str:
        """A hash of every path and its content."""
        listing = "".join(f"{file.digest} {path}\0" for path, file in self.files.items())
        return hashlib.sha256(listing.encode()).hexdigest()

    @cached_property
    def revision(self) -> tuple[str, ...]:
        """A key like `digest` that reads only the changed files. Equal files from two origins have different keys."""
        return self.origin.digest, *(f"{file.digest} {path}" for path, file in self.changes.items())

    def text(self, path: str) -> str:
        """Returns a file's text, with plain newlines. Raises `BadInputError` if the file is not text."""
        text = self.files[path].text
        if text is None:
            raise BadInputError(f"{path!r} is not a text file, so it cannot be shown or edited.")
        return text

    def lines(self, path: str) -> list[str]:
        """Returns a file's lines, without their endings."""
        return split_lines(self.text(path))

    def with_text(self, path: str, text: str) -> Workspace:
        """Returns a copy in which an existing file has this text. The file keeps its encoding and line endings."""
        return self.with_files({path: self.files[path].rewritten(text)})

    def with_files(self, files: Mapping[str, File | None]) -> Workspace:
        """Replaces, adds and deletes files.

        Args:
            files: The new content for each path. None deletes the file, if it is there.

        Returns:
            The edited copy. If its paths differ, it is its own origin, since `per_origin` relies on the paths.
        """
        origin = self.origin
        written = {path: file for path, file in files.items() if file}
        deleted = {path for path, file in files.items() if not file and path in origin.files}
        if deleted or not all(path in origin.files for path in written):
            kept = {path: file for path, file in self.files.items() if path not in deleted}
            edited = Workspace({**kept, **written}, self.layout)
            edited._first = self.first
            return edited
        given = sorted({**self.changes, **written}.items())
        changes = {path: file for path, file in given if _differ(file, origin.files[path])}
        return Workspace(_Overlay(origin, changes), self.layout)

    def changed_since(self, earlier: Workspace) -> list[str]:
        """Returns the paths that were added, deleted or changed since `earlier`, in order."""
        paths = {*self.changes, *earlier.changes} if self.origin is earlier.origin else {*self.files, *earlier.files}
        return sorted(path for path in paths if _differ(self.files.get(path), earlier.files.get(path)))

    def find_file(self, name: str) -> str:
        """Finds the file that an agent or a user means.

        Args:
            name: A path as it was typed. Its last parts are enough if only one file ends in them.

        Returns:
            The file's key in `files`.

        Raises:
            BadInputError: No file fits, or several do. The message suggests a path.
        """
        path = _normalised(name)
        if path in self.files:
            return path
        endings = self.ending_in(path)
        if len(endings) == 1:
            return endings[0]
        if endings:
            raise BadInputError(f"{quoted(name)} could be any of {first_few(endings)}. Give the whole path.")
        if inside := self.inside(path):
            raise BadInputError(f"{quoted(name)} is a folder. Name a file in it, such as {inside[0]!r}.")
        if suggestion := self._suggestion(path):
            raise BadInputError(f"No file {quoted(name)}. {suggestion}")
        listing = "list_files" if self.is_large else "available_files"
        raise UnknownPathError(f"No file {quoted(name)}. Use a path", listing)

    def ending_in(self, path: str) -> list[str]:
        """Returns the paths that end in this one, after one or more folders."""
        return [known for known in _by_name(self).get(posixpath.basename(path), ()) if known.endswith("/" + path)]

    def find_files(self, name: str) -> list[str]:
        """Returns every path in the folder `name`, or else the path of the one file that it names."""
        return self.inside(_normalised(name)) or [self.find_file(name)]

    def write_to(self, folder: Path) -> None:
        """Writes every file under a folder, which is made if it is missing."""
        folder.mkdir(parents=True, exist_ok=True)
        for parent in sorted({posixpath.dirname(path) for path in self.files} - {""}):
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for path, file in self.files.items():
            (folder / path).write_bytes(file.data)

    def inside(self, folder: str) -> list[str]:
        """Returns the paths under a folder, at any depth. `.` is the top."""
        paths = _paths(self)
        if folder == ".":
            return list(paths)
        after_slash = chr(ord("/") + 1)
        return paths[bisect.bisect_left(paths, f"{folder}/") : bisect.bisect_left(paths, folder + after_slash)]

    def _suggestion(self, path: str) -> str:
        if "*" in path:
            return "Name one file or folder, with no wildcards."
        by_name = _by_name(self)
        if namesakes := by_name.get(posixpath.basename(path)):
            return f"Did you mean {namesakes[-1]!r}?"
        return did_you_mean(path, self.files) or did_you_mean(path, by_name)


def is_large(files: int) -> bool:
    return files > _MOST_FILES_LISTED


def _differ(one: File | None, other: File | None) -> bool:
    return one is not other and (one is None or other is None or one.digest != other.digest)


@per_origin
def _paths(workspace: Workspace) -> list[str]:
    return list(workspace.files)


@per_origin
def _by_name(workspace: Workspace) -> dict[str, list[str]]:
    paths: dict[str, list[str]] = {}
    for path in workspace.files:
        paths.setdefault(posixpath.basename(path), []).append(path)
    return paths


def _normalised(name: str) -> str:
    path = posixpath.normpath(name.strip().replace("\\", "/"))
    if path.startswith(("/", "../")) or path == "..":
        raise UnknownPathError(f"{quoted(name)} is outside the codebase. Use a relative path", "available_files")
    return path
