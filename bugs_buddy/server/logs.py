"""Writes the server's log to standard error, with a line of JSON for each event."""

from __future__ import annotations

import contextlib
import datetime
import json
import logging
import os
import queue
import threading
import time
from collections.abc import Iterator

log = logging.getLogger("bugs_buddy.server")
_MOST_LINES_WAITING = 10_000
_SECONDS_TO_FLUSH = 1


def log_event(event: str, level: int = logging.INFO, /, **fields: object) -> None:
    log.log(level, "%s", fields.get("message", event), extra={"fields": {"event": event, **fields}})


class _JsonLines(logging.Handler):
    """Writes from its own thread and drops lines that pile up, so that a stalled reader can't stall episodes."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(_MOST_LINES_WAITING)
        threading.Thread(target=self._write, name="bugs-buddy-log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        moment = datetime.datetime.fromtimestamp(record.created, datetime.UTC).isoformat(timespec="milliseconds")
        fields = vars(record).get("fields") or {"event": "message", "message": record.getMessage()}
        trace = {"traceback": logging.Formatter().formatException(record.exc_info)} if record.exc_info else {}
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(json.dumps({"time": moment, "level": record.levelname.lower(), **fields, **trace}))

    def flush(self) -> None:
        deadline = time.monotonic() + _SECONDS_TO_FLUSH
        while self._lines.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.005)

    def _write(self) -> None:
        while line := self._lines.get():
            with contextlib.suppress(OSError):
                os.write(2, f"{line}\n".encode())  # Not `sys.stderr`, whose lock would be held at exit.
            self._lines.task_done()


@contextlib.contextmanager
def json_logs(level: str) -> Iterator[None]:
    """Replaces the root logger's handlers, so it suits only a dedicated process. `level` is for our own events."""
    root, handler = logging.getLogger(), _JsonLines()
    before, root.handlers = root.handlers, [handler]
    log.setLevel(level.upper())
    try:
        yield
    finally:
        handler.flush()
        root.handlers = before
        log.setLevel(logging.NOTSET)
