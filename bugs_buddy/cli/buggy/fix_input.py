"""What a person at a terminal and an editor have in common: lines that arrive while `buggy fix` works."""

from __future__ import annotations

import asyncio
import os
import threading
from abc import ABC, abstractmethod
from contextlib import suppress


class Listener(ABC):
    def __init__(self) -> None:
        self.stopped = asyncio.Event()
        self._feedback: list[str] = []
        self._is_read = False

    def feedback(self) -> list[str]:
        taken, self._feedback = self._feedback, []
        return taken

    @abstractmethod
    def _hear(self, line: str | None) -> None:
        """Is called in the event loop. None is the end of input."""

    def _take(self, feedback: str) -> str | None:
        """What to answer if it is dropped."""
        if not self._is_read:
            return "That feedback was not used: no model is at work to read it."
        self._feedback.append(feedback)
        return None

    def _listen(self) -> None:
        threading.Thread(target=self._read, args=[asyncio.get_running_loop()], daemon=True).start()

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        """Not from `sys.stdin`, whose lock a waiting thread would hold while Python exits."""
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError), os.fdopen(0, "rb", buffering=0, closefd=False) as source:
                for line in source:
                    loop.call_soon_threadsafe(self._hear, line.decode("utf-8-sig", "replace").strip())
            loop.call_soon_threadsafe(self._hear, None)
