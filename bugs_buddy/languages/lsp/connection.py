"""JSON-RPC with a language server's process, over its standard input and output."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from bugs_buddy.core.errors import SandboxError, shortened

_LONGEST_HEADER, _LARGEST_MESSAGE = 1000, 32 << 20
# While another thread computes, each system call here is followed by a wait for the interpreter. So they are few.
_MOST_IN_FLIGHT, _BUFFER = 512, 1 << 16
_SECONDS_TO_EXIT = 0.5
Message = dict[str, Any]


class LanguageServerError(SandboxError):
    """The text ends a sentence that begins with the server's name."""


class RefusalError(LanguageServerError):
    """It answered with an error, and can still be asked about something else."""


class Connection:
    """Each method blocks. One thread asks, and any may close."""

    def __init__(
        self, command: Sequence[str], folder: Path, environment: Mapping[str, str], settings: Mapping[str, Any]
    ) -> None:
        """`settings` are by section, for a server that asks for them."""
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                command,
                _BUFFER,
                cwd=folder,
                env=environment,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise LanguageServerError(f"could not be started ({getattr(error, 'strerror', error)})") from None
        self.pid, self._settings, self._ids = self._process.pid, settings, itertools.count(1)
        self._outgoing: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Message | LanguageServerError] = queue.SimpleQueue()
        self._awaited: set[int] = set()
        self._last_words, self._closing = "", threading.Lock()
        self._listener = threading.Thread(target=self._listen, args=[self._process.stderr], daemon=True)
        self._listener.start()
        # Writing has a thread too, since a server that hangs stops reading.
        for work, stream in ((self._read, self._process.stdout), (self._write, self._process.stdin)):
            threading.Thread(target=work, args=[stream], daemon=True).start()

    def notify(self, method: str, params: Message) -> None:
        self._outgoing.put(_framed({"method": method, "params": params}))

    def ask(self, method: str, questions: Iterable[Message], patience: float) -> Iterator[Any]:
        """In order, each result or its RefusalError. It gives up once no answer has come for `patience` seconds."""
        unasked = iter(questions)
        while batch := {next(self._ids): params for params in itertools.islice(unasked, _MOST_IN_FLIGHT)}:
            self._awaited.update(batch)
            self._outgoing.put(b"".join(_framed({"id": id, "method": method, "params": batch[id]}) for id in batch))
            by_id = {each["id"]: each for each in (self._next_answer(patience) for _ in batch)}
            for answer in map(by_id.pop, batch):
                yield _refusal(method, answer["error"]) if answer.get("error") else answer.get("result")

    def close(self) -> None:
        """Ends it, with whatever it has started. It was only asked questions, so it has nothing to save."""
        self._answers.put(LanguageServerError("was stopped"))
        self._outgoing.put(None)
        with self._closing:
            if self._process.returncode is None:  # Until it is waited for, its number is nobody else's.
                with contextlib.suppress(OSError):
                    self._process.kill() if sys.platform == "win32" else os.killpg(self.pid, signal.SIGKILL)
                self._process.wait()

    def _next_answer(self, patience: float) -> Message:
        try:
            answer = self._answers.get(timeout=patience)
        except queue.Empty:
            answer = LanguageServerError(f"gave no answer for {patience:g} s")
        if isinstance(answer, LanguageServerError):
            self._answers.put(answer)  # For whoever asks next.
            raise answer
        return answer

    def _read(self, stream: IO[bytes]) -> None:
        try:
            with stream:
                for message in _messages(stream):
                    if "method" in message and "id" in message:
                        self._outgoing.put(_framed({"id": message["id"], "result": self._reply_to(message)}))
                    elif message.get("id") in self._awaited:
                        self._awaited.remove(message["id"])
                        self._answers.put(message)
            self._listener.join(_SECONDS_TO_EXIT)
            problem = "exited" + f" ({self._last_words})" * bool(self._last_words)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            problem = "does not speak the Language Server Protocol on its standard output"
        self._answers.put(LanguageServerError(problem))

    def _reply_to(self, request: Message) -> Any:
        if request["method"] == "workspace/configuration":
            return [self._settings.get(each.get("section"), {}) for each in request["params"]["items"]]
        return None

    def _write(self, stream: IO[bytes]) -> None:
        with contextlib.suppress(OSError), stream:
            while (data := self._outgoing.get()) is not None:
                stream.write(data)
                if self._outgoing.empty():
                    stream.flush()

    def _listen(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(_LONGEST_HEADER):
                self._last_words = shortened(line.decode(errors="replace").strip(), 200) or self._last_words


def _refusal(method: str, error: Any) -> RefusalError:
    reason = error.get("message") if isinstance(error, dict) else error
    return RefusalError(f"refused {method} ({shortened(str(reason), 200)})")


def _framed(message: Message) -> bytes:
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def _messages(stream: IO[bytes]) -> Iterator[Message]:
    size = 0
    while line := stream.readline(_LONGEST_HEADER):
        if line.strip():
            name, value = line.split(b":", 1)
            size = int(value) if name.lower() == b"content-length" else size
        elif not 0 < size <= _LARGEST_MESSAGE:
            raise ValueError(size)
        elif len(body := stream.read(size)) == size:
            size = 0
            yield json.loads(body)
