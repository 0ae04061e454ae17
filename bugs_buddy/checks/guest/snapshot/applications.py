"""Reads what applications give back, such as responses and the results of commands, by what their users see.

The stored state of such a value also says how it was made: the query's text, the body's chunks, the time that it took.
Where it can, a part is named by the expression that reads it, so that a report can show it.

A refusal counts only by its status, since no fix could guess its wording. An answer that comes of an accident has no
parts, so it binds no fix.
"""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Callable
from typing import Any

from ....sandbox.guest import codebase
from .data import Deferred, Parts
from .members import stored

# They follow from the body's spelling, or from when it was made.
_DERIVED_HEADERS = frozenset({"content-length", "date", "etag", "last-modified"})
_FIRST_REFUSAL, _ACCIDENT = 400, 500
STATUSES = ("status_code", "exit_code", "returncode")
CLIENTS = (
    *("httpx.BaseClient", "httpx2.BaseClient", "werkzeug.Client", "django.ClientMixin"),
    *("click.CliRunner", "typer.CliRunner"),
)
"""The classes through which a test talks to an application."""
ANSWERS = (
    *("httpx.Response", "httpx2.Response", "werkzeug.TestResponse", "django.HttpResponseBase"),
    *("click.Result", "typer.Result", "subprocess.CompletedProcess"),
)
"""The classes of what they give back."""
_APPLICATIONS = (
    *("starlette.Starlette", "starlette.Router", "flask.Scaffold", "flask.AppContext", "flask.RequestContext"),
    *("httpx.ASGITransport", "httpx.WSGITransport", "httpx2.ASGITransport", "httpx2.WSGITransport"),
    *("click.Command", "typer.Command", "typer.Typer"),
)


def is_one_of(value: object, classes: tuple[str, ...]) -> bool:
    """Says whether the value is of one of these classes, where that is not the codebase's own."""
    kind: type = type(value)
    return not _outside_names(kind).isdisjoint(classes)


@functools.cache
def _outside_names(kind: type) -> frozenset[str]:
    outside = (base for base in kind.__mro__ if not codebase.defines(base))
    return frozenset(f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in outside)


def response_parts(response: Any) -> Parts | None:
    """Reads an HTTP response of any library. Returns None if the value is not one, or has no body yet."""
    if not (hasattr(response, "status_code") and hasattr(response, "headers")):
        return None
    if type(response.status_code) is int and response.status_code >= _FIRST_REFUSAL:
        return {} if response.status_code == _ACCIDENT else {"status_code": response.status_code}
    headers: dict[str, str] = {}
    for name, text in response.headers.items():
        if (name := name.lower()) not in _DERIVED_HEADERS:
            headers[name] = f"{headers[name]}, {text}" if name in headers else text
    if not (body := _body_parts(response, is_json="json" in headers.get("content-type", ""))):
        return None
    parts = {"status_code": response.status_code, **body, "headers": headers}
    if isinstance(cookies := stored(response).get("cookies"), dict):  # These are not among the headers yet.
        parts["cookies"] = cookies
    with contextlib.suppress(Exception):
        parts["(url)"] = str(response.url)
    return parts


def _body_parts(response: Any, is_json: bool) -> Parts:
    kind: type = type(response)
    if hasattr(kind, "get_data"):  # Asking for it uses up a stream.
        name = "json" if is_json else "text"
        return {name: Deferred(lambda: _decoded(response.get_data(), is_json))}
    for name in ("content", "body"):
        with contextlib.suppress(Exception):
            body = _decoded(getattr(response, name), is_json)
            if is_json:
                return {"json()" if hasattr(response, "json") else f"({name})": body}
            return {"text" if hasattr(kind, "text") else f"({name})": body}
    return {}


def _decoded(body: bytes, is_json: bool) -> Any:
    text = str(body, errors="backslashreplace")
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text) if is_json else text
    return text


def _command_parts(result: Any) -> Parts:
    """Reads a command that was run in this process. Leaving by `sys.exit` shows in its code alone."""
    error = None if isinstance(result.exception, SystemExit) else result.exception
    if error and not codebase.raised_on_purpose(error):
        return {}
    if result.exit_code:
        return {"exit_code": result.exit_code, "exception": error, **_findings(result.stdout)}
    return {"exit_code": 0, "stdout": result.stdout, "return_value": getattr(result, "return_value", None)}


def _process_parts(process: Any) -> Parts:
    if not process.returncode:
        return {"returncode": 0, "stdout": process.stdout}
    if "Traceback (most recent call last)" in str(process.stderr):
        return {}
    return {"returncode": process.returncode, **_findings(process.stdout)}


def _findings(output: Any) -> Parts:
    """Reads what a failed command printed, if that is a report, as a linter's is. A single line is only a message."""
    return {"stdout": output} if isinstance(output, str | bytes) and len(output.splitlines()) > 1 else {}


# A command's standard error is left out, as a script's is: it holds messages and tracebacks.
READERS: dict[str, Callable[[Any], Parts]] = {
    **dict.fromkeys(("click.Result", "typer.Result"), _command_parts),
    "subprocess.CompletedProcess": _process_parts,
    **dict.fromkeys((*CLIENTS, *_APPLICATIONS), lambda _: {}),  # What they hold shows in their answers.
    "django.QuerySet": lambda query: {"(items)": Deferred(lambda: list(query))},
    "django.BaseManager": lambda manager: {"model": manager.model, "(owner)": getattr(manager, "instance", None)},
}


def row_parts(row: Any) -> Parts:
    """Reads the names in a database's row. A column that was given no name has its SQL instead, which is left out."""
    with contextlib.suppress(Exception):
        names = row.keys()
        return {"keys()": [name.lower() if name.isidentifier() else None for name in names]}
    return {}


def validation_parts(error: Any) -> Parts:
    """Reads where an input was refused and by which rule, from an exception that lists that as pydantic's does."""
    with contextlib.suppress(Exception):
        return {"(errors)": [(each["loc"], each["type"]) for each in error.errors()]}
    return {}
