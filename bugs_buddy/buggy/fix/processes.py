"""Runs the user's commands and makes a scratch folder. A supervisor process ensures that neither outlasts Buggy."""

from __future__ import annotations

import asyncio
import codecs
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
_SUPERVISOR = [sys.executable, "-I", "-S", str(Path(__file__).with_name("_supervisor.py"))]
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|[@-Zc=>78])|\0")
_FIRST_KEPT, _LAST_KEPT = 8000, 24_000
_CHUNK = 1 << 16
_MOST_CHUNKS_LEFT = 16  # A pipe holds 1 MB at most.


@dataclass(frozen=True)
class Scratch:
    path: Path
    held: int
    """A file descriptor. The folder is removed once no process holds it open."""


@contextmanager
def scratch_folder() -> Iterator[Scratch]:
    path = Path(tempfile.mkdtemp(prefix="buggy-")).resolve()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [*_SUPERVISOR, "folder", path], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as supervisor:
        assert supervisor.stdin
        yield Scratch(path, supervisor.stdin.fileno())


async def in_thread(work: Callable[..., T], *arguments: Any) -> T:
    """As `asyncio.to_thread`, but waits even if cancelled, or the thread could recreate the scratch folder."""
    task = asyncio.create_task(asyncio.to_thread(work, *arguments))
    try:
        return await asyncio.shield(task)
    finally:
        await asyncio.wait([task])


class RunningCommand:
    """Holds a command's exit status, and the start and the end of its output as plain text."""

    def __init__(self) -> None:
        self.status: int | None = None
        self.noticed: str | None = None
        """The first line that matched the pattern given to `wait`."""
        self._watched: re.Pattern[str] | None = None
        self._first = self._last = ""
        self._dropped = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._changed = asyncio.Event()

    @property
    def output(self) -> str:
        gap = f"\n... {self._dropped:,} characters left out ...\n" if self._dropped else ""
        return _without_escapes(self._first + gap + self._last)

    async def wait(self, seconds: float, watched: re.Pattern[str] | None = None) -> bool:
        """Waits until the command exits or prints a match for `watched`. Returns False if the time ran out."""
        self._watched = watched
        self._watch(self._first + self._last)
        try:
            async with asyncio.timeout(seconds):
                while self.status is None and not (watched and self.noticed):
                    await self._changed.wait()
                    self._changed.clear()
        except TimeoutError:
            return False
        return True

    def _watch(self, text: str) -> None:
        if self._watched and not self.noticed and (found := self._watched.search(_without_escapes(text))):
            self.noticed = found[0]
            self._changed.set()

    def _read(self, source: int) -> bool:
        try:
            data = os.read(source, _CHUNK)
        except BlockingIOError:
            return False
        except OSError:  # A terminal signals its end with an error.
            data = b""
        if not data:
            asyncio.get_running_loop().remove_reader(source)
            return False
        text = self._decoder.decode(data)
        self._watch((self._first + self._last)[-_FIRST_KEPT:].rpartition("\n")[2] + text)
        room = _FIRST_KEPT - len(self._first)
        self._first, self._last = self._first + text[:room], self._last + text[room:]
        self._dropped += max(len(self._last) - _LAST_KEPT, 0)
        self._last = self._last[-_LAST_KEPT:]
        return True

    def _drain(self, source: int) -> None:
        for _ in range(_MOST_CHUNKS_LEFT):
            if not self._read(source):
                break

    def _end(self, status: int, source: int) -> None:
        asyncio.get_running_loop().remove_reader(status)
        self._drain(source)
        self.status = int(os.read(status, 20) or 1)
        self._changed.set()


def _without_escapes(text: str) -> str:
    return re.sub(r"\r+\n?", "\n", _ESCAPES.sub("", text))


@asynccontextmanager
async def running(
    command: Sequence[str], folder: Path, environment: Mapping[str, str], scratch: Scratch, *, on_terminal: bool = False
) -> AsyncIterator[RunningCommand]:
    """Starts a command, and kills all its processes on leaving. On a terminal, programs do not buffer their lines."""
    loop, run = asyncio.get_running_loop(), RunningCommand()
    (source, sink), (status, status_sink) = os.openpty() if on_terminal else os.pipe(), os.pipe()
    try:
        try:
            supervisor = subprocess.Popen(
                [*_SUPERVISOR, "run", str(status_sink), *command],
                cwd=folder,
                env={**environment, "BUGGY_HELD": str(scratch.held)},
                stdin=subprocess.PIPE,
                stdout=sink,
                stderr=sink,
                pass_fds=(status_sink, scratch.held),
                start_new_session=True,
            )
        finally:
            os.close(sink)
            os.close(status_sink)
        os.set_blocking(source, False)
        loop.add_reader(source, run._read, source)
        loop.add_reader(status, run._end, status, source)
        try:
            yield run
        finally:
            loop.remove_reader(status)  # Its status after being killed says nothing about the bug.
            run._drain(source)
            loop.remove_reader(source)
            assert supervisor.stdin
            supervisor.stdin.close()
            await in_thread(supervisor.wait)
    finally:
        os.close(source)
        os.close(status)
