"""Speaks JSON-RPC with a language server's process, over its standard input and output."""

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
# While another thread computes, each system call here is followed by a wait for the GIL, so we batch them.
_MOST_IN_FLIGHT, _BUFFER = 512, 1 << 16
_SECONDS_TO_EXIT = 0.5
Message = dict[str, Any]


class LanguageServerError(SandboxError):
    """A language server failed. The message completes a sentence that begins with the server's name."""


class RefusalError(LanguageServerError):
    """The server answered one request with an error, and can still take others."""


class Connection:
    """A running language server. Each method blocks. One thread sends requests, and any thread may close it."""

    def __init__(
        self, command: Sequence[str], folder: Path, environment: Mapping[str, str], settings: Mapping[str, Any]
    ) -> None:
        """Starts the server. `settings` answer its `workspace/configuration` requests, by section."""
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
        self._last_stderr_line, self._closing = "", threading.Lock()
        self._stderr_reader = threading.Thread(target=self._read_stderr, args=[self._process.stderr], daemon=True)
        self._stderr_reader.start()
        # Writing has a thread too, since a server that hangs stops reading.
        for work, stream in ((self._read, self._process.stdout), (self._write, self._process.stdin)):
            threading.Thread(target=work, args=[stream], daemon=True).start()

    def notify(self, method: str, params: Message) -> None:
        self._outgoing.put(_encode({"method": method, "params": params}))

    def ask(self, method: str, requests: Iterable[Message], timeout: float) -> Iterator[Any]:
        """Yields each request's result or RefusalError, in order. It gives up after `timeout` seconds of silence."""
        remaining = iter(requests)
        while batch := {next(self._ids): params for params in itertools.islice(remaining, _MOST_IN_FLIGHT)}:
            self._awaited.update(batch)
            self._outgoing.put(b"".join(_encode({"id": id, "method": method, "params": batch[id]}) for id in batch))
            by_id = {each["id"]: each for each in (self._next_answer(timeout) for _ in batch)}
            for answer in map(by_id.pop, batch):
                yield _refusal(method, answer["error"]) if answer.get("error") else answer.get("result")

    def close(self) -> None:
        """Kills the server and its children. It only answered queries, so it has nothing to save."""
        self._answers.put(LanguageServerError("was stopped"))
        self._outgoing.put(None)
        with self._closing:
            if self._process.returncode is None:  # Until it is waited for, its pid is nobody else's.
                with contextlib.suppress(OSError):
                    self._process.kill() if sys.platform == "win32" else os.killpg(self.pid, signal.SIGKILL)
                self._process.wait()

    def _next_answer(self, timeout: float) -> Message:
        try:
            answer = self._answers.get(timeout=timeout)
        except queue.Empty:
            answer = LanguageServerError(f"gave no answer for {timeout:g} s")
        if isinstance(answer, LanguageServerError):
            self._answers.put(answer)  # For whoever asks next.
            raise answer
        return answer

    def _read(self, stream: IO[bytes]) -> None:
        try:
            with stream:
                for message in _decode(stream):
                    if "method" in message and "id" in message:
                        self._outgoing.put(_encode({"id": message["id"], "result": self._reply_to(message)}))
                    elif message.get("id") in self._awaited:
                        self._awaited.remove(message["id"])
                        self._answers.put(message)
            self._stderr_reader.join(_SECONDS_TO_EXIT)
            problem = f"exited ({self._last_stderr_line})" if self._last_stderr_line else "exited"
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

    def _read_stderr(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(_LONGEST_HEADER):
                self._last_stderr_line = shortened(line.decode(errors="replace").strip(), 200) or self._last_stderr_line


def _refusal(method: str, error: Any) -> RefusalError:
    reason = error.get("message") if isinstance(error, dict) else error
    return RefusalError(f"refused {method} ({shortened(str(reason), 200)})")


def _encode(message: Message) -> bytes:
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def _decode(stream: IO[bytes]) -> Iterator[Message]:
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
