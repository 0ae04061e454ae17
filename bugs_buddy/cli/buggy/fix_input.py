"""Reads the lines that a person or an editor sends while `buggy fix` works."""

from __future__ import annotations

import asyncio
import os
import textwrap
import threading
from abc import ABC, abstractmethod
from contextlib import suppress

from bugs_buddy.buggy.fix.case import Choice


class Listener(ABC):
    def __init__(self) -> None:
        self.stopped = asyncio.Event()
        self._feedback: list[str] = []
        self._is_model_reading = False

    def feedback(self) -> list[str]:
        taken, self._feedback = self._feedback, []
        return taken

    @abstractmethod
    def _on_line(self, line: str | None) -> None:
        """Handles a line, in the event loop. None means the end of input."""

    def _accept_feedback(self, feedback: str) -> str | None:
        """Queues feedback for the model. If it has to be dropped, returns a message that says so."""
        if not self._is_model_reading:
            return "That feedback was not used: no model is at work to read it."
        self._feedback.append(feedback)
        return None

    def _listen(self) -> None:
        threading.Thread(target=self._read, args=[asyncio.get_running_loop()], daemon=True).start()

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        """Reads the descriptor and not `sys.stdin`, whose lock a waiting thread would hold while Python exits."""
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError), os.fdopen(0, "rb", buffering=0, closefd=False) as source:
                for line in source:
                    loop.call_soon_threadsafe(self._on_line, line.decode("utf-8-sig", "replace").strip())
            loop.call_soon_threadsafe(self._on_line, None)


def described(choices: list[Choice]) -> str:
    """Lists the choices, and then what each does with the inputs that tell them apart."""
    lines = [f"{number}. {each.summary} (--choose {each.id})" for number, each in enumerate(choices, 1)]
    for code in choices[0].results:
        lines += ["", "They differ on:", textwrap.indent(code, "    "), ""]
        lines += [f"  {number}. {each.results[code]}" for number, each in enumerate(choices, 1)]
    return "\n".join(["These changes pass:" if choices[1:] else "This change passes:", *lines])
