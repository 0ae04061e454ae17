"""Two servers. One is killed again and again. The other only loses workers, so it shows what a long life does."""

from __future__ import annotations

import asyncio
import contextlib
import random
import signal
from collections import Counter
from pathlib import Path

import psutil
from playing import Server, serving

from bugs_buddy.packs.reading import bundled_pack
from soaking.usage import STORE_MB

LOOKS_FOR_A_BUSY_WORKER, SECONDS_BETWEEN_LOOKS = 40, 0.05
SMALL_CACHES = {"BUGS_BUDDY_MEMORY_MB": "24", "BUGS_BUDDY_CACHE_MB": "8", "BUGS_BUDDY_STORE_MB": str(STORE_MB)}


class Servers:
    """Each has a temporary folder of its own, under `scratch`. Only their processes are ever killed."""

    def __init__(self, scratch: Path) -> None:
        self.kills = Counter[str]()
        self.lasting_folder, self._mortal_folder = scratch / "lasting", scratch / "mortal"
        self._random, self._orphans = random.Random(0), list[psutil.Process]()
        self._stop_lasting, self._stop_mortal = contextlib.ExitStack(), contextlib.ExitStack()
        self.lasting = _started(self._stop_lasting, self.lasting_folder)
        with self._stop_lasting:
            self._mortal = _started(self._stop_mortal, self._mortal_folder)
            self._stop_lasting = self._stop_lasting.pop_all()

    def close(self) -> None:
        with self._stop_lasting:
            self._stop_mortal.close()

    @property
    def urls(self) -> list[str]:
        return [self.lasting.url, self._mortal.url]

    async def kill_server(self) -> None:
        """Kills it in the middle of a run, if one comes soon. One time in three it is asked to stop instead."""
        await _busy_workers(self._mortal)
        how = signal.SIGTERM if self._random.random() < 1 / 3 else signal.SIGKILL
        self._orphans += self._mortal.process.children(recursive=True)
        self._mortal.process.send_signal(how)
        self.kills[f"servers by {how.name}"] += 1
        await asyncio.to_thread(self._stop_mortal.close)
        self._mortal = await asyncio.to_thread(_started, self._stop_mortal, self._mortal_folder)

    async def kill_worker(self) -> None:
        server = self._random.choice([self.lasting, self._mortal])
        busy = await _busy_workers(server)
        if workers := busy or _workers(server):
            with contextlib.suppress(psutil.NoSuchProcess):
                self._random.choice(workers).kill()
                self.kills["busy workers" if busy else "idle workers"] += 1

    def left_behind(self) -> list[str]:
        """Names the processes and folders that killed servers have left. The living server has one folder."""
        self._orphans = [each for each in self._orphans if _is_alive(each)]
        folders = sorted(self._mortal_folder.iterdir(), key=lambda folder: folder.stat().st_mtime)[:-1]
        return [*(f"process {each.pid}" for each in self._orphans), *(f"folder {each.name}" for each in folders)]


def _started(stack: contextlib.ExitStack, folder: Path) -> Server:
    folder.mkdir(exist_ok=True)
    return stack.enter_context(serving(bundled_pack(), TMPDIR=str(folder), **SMALL_CACHES))


def _workers(server: Server) -> list[psutil.Process]:
    """Leaves out a server's other children, such as git."""
    found = []
    for child in server.process.children():
        with contextlib.suppress(psutil.Error):
            if child.name().startswith("python"):
                found.append(child)
    return found


async def _busy_workers(server: Server) -> list[psutil.Process]:
    for _ in range(LOOKS_FOR_A_BUSY_WORKER):
        with contextlib.suppress(psutil.NoSuchProcess):
            if busy := [each for each in _workers(server) if _is_busy(each)]:
                return busy
        await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
    return []


def _is_busy(worker: psutil.Process) -> bool:
    return any(each.status() == psutil.STATUS_RUNNING for each in worker.children(recursive=True))


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
