"""Decides which warm worker takes the next run, and how many there are."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bugs_buddy.core.errors import SandboxError
from bugs_buddy.sandbox.worker import Worker

_SECONDS_KEPT_SPARE = 30


class Ticket:
    """Lets a caller that has stopped waiting end its run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: Worker | None = None
        self._withdrawn = False

    @contextmanager
    def held_by(self, worker: Worker) -> Iterator[None]:
        with self._lock:
            if self._withdrawn:
                raise SandboxError("The run was cancelled.")
            self._worker = worker
        try:
            yield
        finally:
            with self._lock:
                self._worker = None
                if self._withdrawn:
                    worker.close()

    def withdraw(self) -> None:
        with self._lock:
            self._withdrawn = True
            if self._worker:
                self._worker.kill()


class WorkerPool:
    """Limits how many runs go at once.

    One that proves slow gives up its place, so that code that loops or sleeps holds up nobody. Its worker stays busy,
    so another is started, and is ended once it has long been spare.
    """

    def __init__(self, places: int, start: Callable[[bool], Worker]) -> None:
        """`start` makes a worker. It is told whether that must be bare, without pytest imported."""
        self._count, self._places, self._start = places, threading.Semaphore(places), start
        self._lock = threading.Lock()
        self._idle: dict[bool, deque[tuple[Worker, float]]] = {False: deque(), True: deque()}
        self._all: set[Worker] = set()
        self._is_closed = False

    @property
    def pids(self) -> list[int]:
        return [worker.pid for worker in self._all.copy()]

    @contextmanager
    def one(self, bare: bool = False) -> Iterator[tuple[Worker, Callable[[], None]]]:
        """Waits for a worker, and gives it with the function that gives up its place."""
        self._places.acquire()
        place = threading.Lock()

        def give_up_place() -> None:
            if place.acquire(blocking=False):
                self._places.release()

        try:
            worker = self._take(bare)
            try:
                yield worker, give_up_place
            finally:
                self._put_back(worker, bare)
        finally:
            give_up_place()

    def kill(self) -> None:
        """Ends every run. `close` follows, once their threads have let go."""
        self._is_closed = True
        for worker in self._all.copy():
            worker.kill()

    def close(self) -> None:
        for worker in self._all.copy():
            self._end(worker)

    def _take(self, bare: bool) -> Worker:
        while not self._is_closed:
            with self._lock:
                worker, _ = self._idle[bare].pop() if self._idle[bare] else (None, 0)
            if worker is None:
                self._all.add(worker := self._start(bare))
            if worker.alive and not self._is_closed:
                return worker
            self._end(worker)
        raise SandboxError("The sandbox has been closed.")

    def _put_back(self, worker: Worker, bare: bool) -> None:
        idle, now, spare = self._idle[bare], time.monotonic(), []
        with self._lock:
            idle.append((worker, now))
            while len(idle) > self._count and idle[0][1] < now - _SECONDS_KEPT_SPARE:
                spare.append(idle.popleft()[0])
        for each in spare:
            self._end(each)

    def _end(self, worker: Worker) -> None:
        worker.close()
        worker.remove_files()
        self._all.discard(worker)
