"""Unpacks a source archive that is not trusted."""

from __future__ import annotations

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from bugs_buddy.core.errors import BadInputError, quoted

MAX_MEMBERS, MAX_BYTES = 20_000, 200 << 20
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)
_Member = tuple[str, int, Callable[[], IO[bytes] | None] | None]


def unpack(archive: Path, folder: Path) -> Path:
    """Returns the project's folder. Only plain files are made, so nothing can be written through a link."""
    folder.mkdir(parents=True)
    room = MAX_BYTES
    try:
        for count, (name, size, opened) in enumerate(_members(archive), 1):
            path = PurePosixPath(name.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts or not (folder / path).is_relative_to(folder):
                raise BadInputError(f"The archive would write {quoted(name)}, outside its folder. Don't trust it.")
            room -= size
            if count > MAX_MEMBERS or room < 0:
                raise BadInputError(
                    f"The archive is over the limit of {MAX_MEMBERS:,} files or {MAX_BYTES >> 20} MB. "
                    "Give a folder without the files that its tests don't need."
                )
            if opened and (content := opened()):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                with content:
                    (folder / path).write_bytes(content.read(size))
    except _DAMAGE as error:
        reason = str(getattr(error, "strerror", None) or error).partition("\n")[0].rstrip(":")
        raise BadInputError(f"The archive cannot be unpacked: {reason}. Try another release.") from None
    inside = [each for each in folder.iterdir() if each.name != "__MACOSX"]
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder


def _members(archive: Path) -> Iterator[_Member]:
    if not tarfile.is_tarfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                yield info.filename, info.file_size, None if info.is_dir() else partial(zipped.open, info)
        return
    with tarfile.open(archive) as tar:
        links = []
        for member in tar:
            if member.issym() or member.islnk():
                links.append(member)
            yield member.name, member.size, partial(tar.extractfile, member) if member.isfile() else None
        for link in links:  # A link to a file in the archive, as a licence often is, becomes a copy.
            try:
                content = tar.extractfile(link)
            except (KeyError, RecursionError):
                continue
            if content:
                size = content.seek(0, 2)
                yield link.name, size, partial(tar.extractfile, link)
