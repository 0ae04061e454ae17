"""Recognises what servers print when they are ready or their port is taken, and finds the listening ports."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

_READY = (
    r"\b(?:uvicorn|hypercorn) running on|\brunning (?:on|at):? +(?:https?://|port\b|localhost|[\d:])",  # Flask too
    r"\bstarting (?:\S+ )*development server at|\bdevelopment server \(.*\) started",  # Django, PHP
    r"\bserving (?:https? )?(?:on|at)\b",  # http.server, waitress
    r"(?<!not )\blistening\b(?![\"'`])",  # Express and its like, gunicorn, Deno, Puma
    r"\blocal: +https?://|\bready in \d|\bready on\b|\bready - started",  # Vite, Next, Astro
    r"\b(?:server|app|application|api|service) (?:is |has )?(?:now )?(?:running|started|ready|up)\b",
    r"\b(?:started|running|available|ready) (?:on|at):? +(?:port\b|https?://|localhost|\d)",
    r"\bapplication successfully started|\bstarted \w+ in [\d.]+ seconds",  # Nest, Spring
)
# Not npm's echo of a script, a shell's trace, or source that a traceback quotes.
_NO_ECHO = r"(?![>$+] )(?!.*(?:\bprint(?:ln|f)?|\.(?:log|info|listen))\()"
_TAKEN = re.compile(
    r"^.*(?:EADDRINUSE|address (?:is )?already in use|port (?:\d+ )?is (?:already )?(?:in use|allocated)"
    r"|already running on port).*$",
    re.I | re.M,
)
_PORT = re.compile(
    r"(?:(?:localhost|\d+\.\d+\.\d+\.\d+|\]|::|\s):|\bport[:= ]+'?|\bon |', )(\d{2,5})\b(?![.-]\d)", re.I
)
_LISTEN = "0A"


def ready_line(text: str | None) -> re.Pattern[str]:
    """Returns a pattern for a whole line that holds `text` or, by default, a known server's ready message."""
    if text:
        return re.compile(rf"^(?!> ).*{re.escape(text)}.*$", re.M)
    return re.compile(rf"^{_NO_ECHO}.*(?:{'|'.join(_READY)}).*$", re.I | re.M)


def port_in_use_line(output: str) -> str | None:
    found = _TAKEN.search(output)
    return found[0].strip() if found else None


def port_in(line: str) -> int | None:
    found = _PORT.search(line)
    return int(found[1]) if found else None


def listeners() -> set[tuple[int, str]]:
    """Returns the port and inode of each listening socket, from Linux's own table. It connects to nothing."""
    found = set()
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            rows = map(str.split, Path("/proc/net", table).read_text().splitlines()[1:])
            found |= {(int(row[1].rpartition(":")[2], 16), row[9]) for row in rows if row[3] == _LISTEN}
    return found


def ports_of(sockets: set[tuple[int, str]]) -> set[int]:
    return {port for port, _ in sockets}
