"""Reads the files in a script's temporary folders, since what the library wrote there is one of its results."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any

from .scripts import Script, folders_in, text_with_folders
from .snapshot.take import snapshot

_MOST_FILES, _MOST_BYTES = 200, 1 << 20
_INCIDENTAL = re.compile(r"(-journal|-wal|-shm|\.pyc|\.lock|__pycache__)$")


def files_written(script: Script, names: dict[str, Any]) -> dict[str, Any]:
    """Returns a snapshot of each file and of each folder's listing. Its key is an expression that reads the same."""
    found = {}
    for variable in folders_in(script):
        if type(folder := names.get(variable)) is not str:
            continue
        paths = sorted(str(each.relative_to(folder)) for each in Path(folder).rglob("*"))
        paths = [path for path in paths if not _INCIDENTAL.search(path)]
        for path in paths[:_MOST_FILES]:
            with contextlib.suppress(OSError):
                file = Path(folder, path)
                if file.is_file() and os.path.getsize(file) <= _MOST_BYTES:
                    reading, contents = _contents(file)
                    found[reading.format(text_with_folders(str(file), {folder: variable}))] = snapshot(contents)
        found[f"sorted(str(each.relative_to({variable})) for each in Path({variable}).rglob('*'))"] = snapshot(paths)
    return found


def _contents(file: Path) -> tuple[str, Any]:
    """Says how to read the file, and what it holds. A database or an archive can hold the same in other bytes."""
    data = file.read_bytes()
    if data.startswith(b"SQLite format 3\0"):
        import sqlite3

        reading = "list(sqlite3.connect({}).iterdump())"
        try:
            with contextlib.closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", timeout=0, uri=True)) as database:
                return reading, [" ".join(statement.split()) for statement in database.iterdump()]
        except sqlite3.Error:
            return reading, None
    if data.startswith(b"PK\3\4"):
        import zipfile

        with contextlib.suppress(Exception), zipfile.ZipFile(file) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
            return "{{name: ZipFile({0}).read(name) for name in ZipFile({0}).namelist()}}", members
    try:
        return "Path({}).read_text()", data.decode()
    except UnicodeDecodeError:
        return "Path({}).read_bytes()", data
