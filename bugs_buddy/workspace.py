"""An immutable tree of files with a content hash. An edited copy shares every file that it didn't change."""

from __future__ import annotations

import hashlib
import io
import posixpath
import re
import tokenize
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from bugs_buddy.errors import BadInputError, did_you_mean, quoted
from bugs_buddy.layout import Layout


class File:
    def __init__(self, data: bytes) -> None:
        self.data = data

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @cached_property
    def text(self) -> str | None:
        """The content with plain newlines, decoded as Python decodes source. None if it is not text."""
        try:
            text = io.TextIOWrapper(io.BytesIO(self.data), self.encoding).read()
        except (SyntaxError, UnicodeError, LookupError):
            return None
        return None if "\0" in text else text

    @property
    def encoding(self) -> str:
        return tokenize.detect_encoding(io.BytesIO(self.data).readline)[0]

    def rewritten(self, text: str) -> File:
        """A file that holds `text` in this one's encoding. Unchanged lines keep their endings."""
        old, new = re.split(r"(\r\n?|\n)", self.data.decode(self.encoding)), text.split("\n")
        lines, endings = old[::2], old[1::2]
        same = next((at for at, pair in enumerate(zip(lines, new, strict=False)) if pair[0] != pair[1]), len(lines))
        added = len(new) - len(lines)
        endings[same : same + max(-added, 0)] = (endings[same : same + 1] or endings[-1:] or ["\n"]) * added
        try:
            return File("".join(map(str.__add__, new, [*endings[: len(new) - 1], ""])).encode(self.encoding))
        except UnicodeEncodeError as error:
            raise BadInputError(
                f"The file is stored as {error.encoding}, which cannot hold {error.object[error.start]!a}. "
                "Write it as an escape."
            ) from None


def split_lines(text: str) -> list[str]:
    """Lines as Python numbers them: `str.splitlines` would also break at form feeds and U+2028."""
    return text.removesuffix("\n").split("\n") if text else []


class Workspace:
    def __init__(self, files: Mapping[str, File], layout: Layout | None = None) -> None:
        self.files: Mapping[str, File] = dict(sorted(files.items()))
        self.layout = layout or Layout()

    @classmethod
    def of_texts(cls, texts: Mapping[str, str], layout: Layout | None = None) -> Workspace:
        return cls({path: File(text.encode()) for path, text in texts.items()}, layout)

    @cached_property
    def digest(self) -> str:
        listing = "".join(f"{file.digest} {path}\0" for path, file in self.files.items())
        return hashlib.sha256(listing.encode()).hexdigest()

    def text(self, path: str) -> str:
        text = self.files[path].text
        if text is None:
            raise BadInputError(f"{path!r} is not a text file, so it cannot be shown or edited.")
        return text

    def lines(self, path: str) -> list[str]:
        return split_lines(self.text(path))

    def with_text(self, path: str, text: str) -> Workspace:
        return self.with_files({path: self.files[path].rewritten(text)})

    def with_files(self, files: Mapping[str, File]) -> Workspace:
        return Workspace({**self.files, **files}, self.layout)

    def changed_since(self, earlier: Workspace) -> list[str]:
        return [path for path, file in self.files.items() if file.data != earlier.files[path].data]

    def find_file(self, name: str) -> str:
        """The path that a caller means by `name`: itself, or the only path that ends in it."""
        path = _normalised(name)
        if path in self.files:
            return path
        endings = [known for known in self.files if known.endswith("/" + path)]
        if len(endings) == 1:
            return endings[0]
        if endings:
            raise BadInputError(f"{quoted(name)} could be any of {', '.join(endings[:10])}. Give the whole path.")
        if inside := self._inside(path):
            raise BadInputError(f"{quoted(name)} is a folder. Name a file in it, such as {inside[0]!r}.")
        raise BadInputError(f"No file {quoted(name)}. {self._suggestion(path)}")

    def find_files(self, name: str) -> list[str]:
        """Every file in the folder `name`, or else that one file."""
        return self._inside(_normalised(name)) or [self.find_file(name)]

    def write_to(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for parent in sorted({posixpath.dirname(path) for path in self.files} - {""}):
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for path, file in self.files.items():
            (folder / path).write_bytes(file.data)

    def _inside(self, folder: str) -> list[str]:
        return [path for path in self.files if folder == "." or path.startswith(folder + "/")]

    def _suggestion(self, path: str) -> str:
        by_name = {posixpath.basename(known): known for known in self.files}
        for name, known in by_name.items():
            if name == posixpath.basename(path):
                return f"Did you mean {known!r}?"
        return did_you_mean(path, self.files) or did_you_mean(path, by_name, "Use a path from available_files.")


def _normalised(name: str) -> str:
    path = posixpath.normpath(name.strip().replace("\\", "/"))
    if path.startswith(("/", "../")) or path == "..":
        raise BadInputError(f"{quoted(name)} is outside the codebase. Use a relative path from available_files.")
    return path
