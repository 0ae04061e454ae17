"""Puts back what a script changes outside Python's heap, so that the next script finds none of it."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...sandbox.guest import codebase

_WRITING = os.O_WRONLY | os.O_RDWR
# For each audit event that changes files, the positions of their paths.
_CHANGES = {
    **dict.fromkeys(("open", "os.mkdir", "os.remove", "os.rmdir", "os.truncate"), (0,)),
    **dict.fromkeys(("shutil.rmtree", "sqlite3.connect"), (0,)),
    **dict.fromkeys(("os.link", "os.symlink"), (1,)),
    "os.rename": (0, 1),
}
_made_by_imports: set[str] = set()
_module_count = 0


@contextlib.contextmanager
def restored() -> Iterator[None]:
    """Afterwards, puts back the process's settings and the codebase's files, and empties the scratch folder."""
    # Results often hold a temporary path, so each run must get the same ones.
    vars(tempfile)["_name_sequence"] = map("{:08}".format, itertools.count())
    try:
        with _journal.undoing() if codebase.is_session else contextlib.nullcontext(), settings_restored():
            yield
    finally:
        empty_scratch()


@contextlib.contextmanager
def settings_restored() -> Iterator[None]:
    """Afterwards, puts back the environment variables, the working folder, the arguments and the standard input."""
    variables, folder, argv, stdin = dict(os.environ), os.getcwd(), list(sys.argv), sys.stdin
    try:
        yield
    finally:
        sys.argv, sys.stdin = argv, stdin
        os.chdir(folder)
        if dict(os.environ) != variables:
            os.environ.clear()
            os.environ.update(variables)


def empty_scratch() -> None:
    """Empties the scratch folder, which is also the home folder. Folders that an import may have made there stay."""
    global _module_count
    has_imported, _module_count = len(sys.modules) != _module_count, len(sys.modules)
    pending = [codebase.scratch] if codebase.scratch else []
    while pending:
        for entry in list(os.scandir(pending.pop())):
            is_lasting = entry.path in _made_by_imports or (has_imported and not entry.name.startswith("tmp"))
            if is_lasting and entry.is_dir(follow_symlinks=False) and os.access(entry.path, os.R_OK):
                _made_by_imports.add(entry.path)
                pending.append(entry.path)
            else:
                _remove(entry.path)


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            os.unlink(path)


class _Journal:
    """Notes what each of the codebase's files held before its first change. Only a session can make one."""

    def __init__(self) -> None:
        self._before: dict[str, bytes | bool] | None = None
        """A file's contents, True for a folder, or False if nothing was there."""
        self._is_listening = False

    @contextlib.contextmanager
    def undoing(self) -> Iterator[None]:
        if not self._is_listening:
            sys.addaudithook(self._notice)
            self._is_listening = True
        before = self._before = {}
        try:
            yield
        finally:
            self._before = None
            for path, held in sorted(before.items()):
                with contextlib.suppress(OSError):
                    if held is not True or not os.path.isdir(path):
                        _remove(path)
                    if held is True:
                        os.makedirs(path, exist_ok=True)
                    elif held is not False:
                        Path(path).write_bytes(held)

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _CHANGES or self._before is None or (event == "open" and not arguments[2] & _WRITING):
            return
        for given in (arguments[at] for at in _CHANGES[event]):
            if isinstance(given, str | bytes | os.PathLike):
                with contextlib.suppress(OSError, ValueError):
                    self._keep(
                        os.path.abspath(os.fsdecode(given)), self._before, event in ("os.rename", "shutil.rmtree")
                    )

    def _keep(self, path: str, before: dict[str, bytes | bool], with_contents: bool) -> None:
        if not codebase.relative(path):
            return
        if path not in before:
            before[path] = os.path.isdir(path) or (os.path.isfile(path) and Path(path).read_bytes())
        for name in os.listdir(path) if with_contents and os.path.isdir(path) else ():
            self._keep(os.path.join(path, name), before, with_contents)


_journal = _Journal()
