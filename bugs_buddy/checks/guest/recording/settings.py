"""Writes steps for what a test has set up out of the recorder's sight: files, environment variables and the like.

There are too many ways to write a file to follow each. So before each step, the process is compared with how the last
step left it.
"""

from __future__ import annotations

import contextlib
import functools
import io
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from os import getcwd, scandir  # By name, since a test may mock the module's.
from typing import Protocol

from ....sandbox.guest import codebase
from ..scripts import text_with_folders
from ..to_source import LONGEST_SOURCE, NoSourceError

ABOUT_THE_RUN = re.compile(r"PYTHON|PYTEST|COVERAGE|COV_|PATH$")
"""Matches the variables that say where code is, or how it is measured."""
_MOST_FILES, _MOST_BYTES = 60, 1 << 18
_Files = dict[str, bytes | None]
"""The contents of each path, which are None for a folder."""


class _Writer(Protocol):
    def imported(self, module: str, name: str | None) -> str: ...
    def source_of(self, value: object) -> str: ...
    def add(self, text: str) -> str: ...
    def add_setting(self, text: str) -> None: ...


@dataclass
class _Folder:
    variable: str
    files: _Files = field(default_factory=dict)


@dataclass(frozen=True)
class _Process:
    variables: dict[str, str]
    folder: str
    argv: list[str]
    stdin: object

    @classmethod
    def now(cls) -> _Process:
        variables = {name: value for name, value in os.environ.items() if not ABOUT_THE_RUN.match(name)}
        try:
            folder = getcwd()
        except OSError:
            folder = codebase.root
        return cls(variables, folder, list(sys.argv), sys.stdin)


class Settings:
    def __init__(self, writer: _Writer) -> None:
        self._writer = writer
        self._folders: dict[str, _Folder] = {}
        self._in_use: dict[str, _Folder] = {}
        self._usual: _Process | None = None
        """How each test finds the process. It is None until the tests have been imported."""
        self._known = _Process.now()

    def begin(self) -> None:
        """Takes the process as it is now for the one that each script starts from."""
        self._usual = self._known = _Process.now()

    def next_script(self) -> None:
        self._known, self._in_use = self._usual or self._known, {}

    def text_with_paths(self, text: str) -> str:
        """Writes a text that holds temporary paths. The script makes a folder of its own for each of the test's."""
        roots = dict.fromkeys(_temporary_root().findall(text))
        if not roots or not all(root in self._folders or os.path.isdir(root) for root in roots):
            raise NoSourceError
        for root in roots:
            if root not in self._folders:
                made = self._writer.add(f"__result__ = {self._writer.imported('tempfile', 'mkdtemp')}()")
                self._folders[root] = _Folder(made)
            self._in_use[root] = self._folders[root]
        source = text_with_folders(text, {root: self._folders[root].variable for root in roots})
        if codebase.scratch in source:
            raise NoSourceError
        return source

    def write_changes(self) -> None:
        if self._usual and (now := _Process.now()) != self._known:
            before, self._known = self._known, now
            self._write(self._process_steps(before, now))
        for root, folder in list(self._in_use.items()):
            before_files, folder.files = folder.files, _files_in(root)
            self._write(self._file_steps(before_files, folder.files))

    def _write(self, steps: Iterator[str]) -> None:
        with contextlib.suppress(NoSourceError):  # The script may well do without the rest.
            for step in steps:
                self._writer.add_setting(step)

    def accept_changes(self) -> None:
        """Takes note of what a step has changed, since replaying that step will change it again."""
        self._known = _Process.now()
        for root, folder in self._in_use.items():
            folder.files = _files_in(root)

    def _process_steps(self, before: _Process, now: _Process) -> Iterator[str]:
        imported, source_of = self._writer.imported, self._writer.source_of
        for name in sorted(before.variables.keys() - now.variables.keys()):
            yield f"{imported('os', None)}.environ.pop({name!r}, None)"
        for name, value in sorted(now.variables.items() - before.variables.items()):
            # As a keyword or a key, the name is safe from being varied.
            given = f"{name}={source_of(value)}" if name.isidentifier() else f"{{{name!r}: {source_of(value)}}}"
            yield f"{imported('os', None)}.environ.update({given})"
        if now.folder != before.folder and now.folder != codebase.root:
            yield f"{imported('os', None)}.chdir({source_of(now.folder)})"
        if now.argv != before.argv:
            yield f"{imported('sys', None)}.argv = {source_of(now.argv)}"
        if now.stdin is not before.stdin and isinstance(now.stdin, io.StringIO):
            yield f"{imported('sys', None)}.stdin = {imported('io', 'StringIO')}({source_of(now.stdin.getvalue())})"

    def _file_steps(self, before: _Files, now: _Files) -> Iterator[str]:
        imported, source_of = self._writer.imported, self._writer.source_of
        for path in sorted(before.keys() - now.keys(), reverse=True):
            yield f"{imported('os', None)}.{'rmdir' if before[path] is None else 'remove'}({source_of(path)})"
        for path, data in sorted(now.items()):
            if path in before and before[path] == data:
                continue
            file = f"{imported('pathlib', 'Path')}({source_of(path)})"
            if data is None:
                yield f"{file}.mkdir()"
            elif (text := _as_text(data)) is not None and len(repr(text)) <= LONGEST_SOURCE:
                yield f"{file}.write_text({source_of(text)})"
            elif len(repr(data)) <= LONGEST_SOURCE:
                yield f"{file}.write_bytes({data!r})"
            elif original := _original_of(data):
                yield f"{file}.write_bytes({imported('pathlib', 'Path')}({original!r}).read_bytes())"


@functools.cache
def _temporary_root() -> re.Pattern[str]:
    """Matches a folder that pytest or `tempfile` has made for a test."""
    return re.compile(rf"{re.escape(codebase.scratch)}/(?:pytest/)?[\w.-]*\w")


def _files_in(root: str) -> _Files:
    files: _Files = {}
    pending = [root]
    while pending and len(files) < _MOST_FILES:
        try:
            for entry in sorted(scandir(pending.pop()), key=lambda each: each.name):
                if entry.is_dir(follow_symlinks=False):
                    files[entry.path] = None
                    pending.append(entry.path)
                elif entry.is_file():
                    files[entry.path] = _read(entry.path)
        except OSError:
            continue
    return files


def _read(path: str) -> bytes:
    with io.FileIO(path) as file:
        return file.read(_MOST_BYTES)


def _as_text(data: bytes) -> str | None:
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def _original_of(data: bytes) -> str | None:
    """Finds the codebase's file that a test has copied."""
    return next((codebase.relative(each) for each in _files_by_size().get(len(data), ()) if _read(each) == data), None)


@functools.cache
def _files_by_size() -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for folder, _, names in sorted(os.walk(codebase.root)):
        for path in filter(os.path.isfile, (os.path.join(folder, name) for name in sorted(names))):
            found.setdefault(os.path.getsize(path), []).append(path)
    return found
