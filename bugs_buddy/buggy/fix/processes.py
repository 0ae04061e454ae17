"""The user's commands and our scratch folder, each held by a keeper, so that neither outlasts Buggy."""

from __future__ import annotations

import asyncio
import codecs
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
_KEEPER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("_keeper.py"))]
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|[@-Zc=>78])|\0")
_FIRST_KEPT, _LAST_KEPT = 8000, 24_000
_CHUNK = 1 << 16
_MOST_CHUNKS_LEFT = 16  # A pipe holds 1 MB at most.


@dataclass(frozen=True)
class Scratch:
    path: Path
    held: int
    """The folder stays while any process holds this descriptor."""


@contextmanager
def scratch_folder() -> Iterator[Scratch]:
    path = Path(tempfile.mkdtemp(prefix="buggy-")).resolve()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [*_KEEPER, "folder", path], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as keeper:
        assert keeper.stdin
        yield Scratch(path, keeper.stdin.fileno())


async def in_thread(work: Callable[..., T], *arguments: Any) -> T:
    """If it is cancelled it still waits, since a thread that went on would write the scratch folder anew."""
    task = asyncio.create_task(asyncio.to_thread(work, *arguments))
    try:
        return await asyncio.shield(task)
    finally:
        await asyncio.wait([task])


class Running:
    """A command's status, and the start and the end of its output, in plain text."""

    def __init__(self) -> None:
        self.status: int | None = None
        self.noticed: str | None = None
        """The first line that held what was watched for."""
        self._watched: re.Pattern[str] | None = None
        self._first = self._last = ""
        self._dropped = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._news = asyncio.Event()

    @property
    def output(self) -> str:
        gap = f"\n... {self._dropped:,} characters left out ...\n" * bool(self._dropped)
        return _plain(self._first + gap + self._last)

    async def wait(self, seconds: float, watched: re.Pattern[str] | None = None) -> bool:
        """Until it exits or prints what is watched for. False if the time ran out."""
        self._watched = watched
        self._watch(self._first + self._last)
        try:
            async with asyncio.timeout(seconds):
                while self.status is None and not (watched and self.noticed):
                    await self._news.wait()
                    self._news.clear()
        except TimeoutError:
            return False
        return True

    def _watch(self, text: str) -> None:
        if self._watched and not self.noticed and (found := self._watched.search(_plain(text))):
            self.noticed = found[0]
            self._news.set()

    def _read(self, source: int) -> bool:
        try:
            data = os.read(source, _CHUNK)
        except BlockingIOError:
            return False
        except OSError:  # That is how a terminal ends.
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
        self._news.set()


def _plain(text: str) -> str:
    return re.sub(r"\r+\n?", "\n", _ESCAPES.sub("", text))


@asynccontextmanager
async def running(
    command: str, folder: Path, environment: Mapping[str, str], scratch: Scratch, *, on_terminal: bool = False
) -> AsyncIterator[Running]:
    """All that it starts is ended on leaving. On a terminal, a program in any language prints each line at once."""
    loop, run = asyncio.get_running_loop(), Running()
    (source, sink), (status, told) = os.openpty() if on_terminal else os.pipe(), os.pipe()
    try:
        try:
            keeper = subprocess.Popen(
                [*_KEEPER, "run", str(told), shutil.which("bash") or "/bin/sh", "-c", command],
                cwd=folder,
                env={**environment, "BUGGY_HELD": str(scratch.held)},
                stdin=subprocess.PIPE,
                stdout=sink,
                stderr=sink,
                pass_fds=(told, scratch.held),
                start_new_session=True,
            )
        finally:
            os.close(sink)
            os.close(told)
        os.set_blocking(source, False)
        loop.add_reader(source, run._read, source)
        loop.add_reader(status, run._end, status, source)
        try:
            yield run
        finally:
            loop.remove_reader(status)  # How it takes being ended says nothing of the bug.
            run._drain(source)
            loop.remove_reader(source)
            assert keeper.stdin
            keeper.stdin.close()
            await in_thread(keeper.wait)
    finally:
        os.close(source)
        os.close(status)
