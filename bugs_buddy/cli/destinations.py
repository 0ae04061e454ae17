"""Checks the files that a command is to write, before its work, so that none of that is lost."""

from __future__ import annotations

from pathlib import Path

from bugs_buddy.core.errors import BadInputError, obstacle_to_writing


def refuse_to_overwrite(file: Path | None, mark: str) -> None:
    """An earlier output may be replaced, and nothing else."""
    if file and mark.encode() not in (data := _content(file))[:200] and data:
        raise BadInputError(f"{file} exists, and Buggy did not write it. Give another name.")


def check_sarif(file: Path | None) -> None:
    if file and b'"runs"' not in (data := _content(file)) and data and file.suffix != ".sarif":
        raise BadInputError(f"{file} exists, and is not a SARIF file. Give another name.")


def _content(file: Path) -> bytes:
    if folder := obstacle_to_writing(file.absolute().parent):
        raise BadInputError(f"{file} cannot be written: {folder} is not a folder that you can write to.")
    if file.exists() and not file.is_file():
        raise BadInputError(f"{file} exists, and is not a file. Give another name.")
    return file.read_bytes() if file.exists() else b""
