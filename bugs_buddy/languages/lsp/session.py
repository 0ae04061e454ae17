"""Asks a language server about a workspace on disk, converting between its URIs and positions and ours."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.lsp.connection import Connection, LanguageServerError, Message, RefusalError
from bugs_buddy.languages.symbols import Place

SECONDS_TO_START, SECONDS_TO_ANSWER = 10.0, 30.0
_LANGUAGES = {
    **dict.fromkeys((".py", ".pyi"), "python"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    ".tsx": "typescriptreact",
    ".jsx": "javascriptreact",
}
_MODULAR = re.compile(r"^(?:import|export)\b|\brequire\(|^module\.exports\b|^exports\.", re.M)
_AMBIENT = re.compile(r"declare (?:global|module)\b")
_CAPABILITIES = {
    "general": {"positionEncodings": ["utf-16"]},
    "workspace": {"configuration": True, "workspaceFolders": True},
    # A client that can pull diagnostics is sent none, which saves checking every file.
    "textDocument": {"definition": {"linkSupport": True}, "references": {}, "diagnostic": {}},
}


@dataclass(frozen=True)
class Server:
    name: str
    command: tuple[str, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    """Sent with `initialize`."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Returned for `workspace/configuration`, by section."""
    environment: Mapping[str, str] = field(default_factory=dict)
    reads_modules: bool = False
    """The server answers about a script that is not open, and reloads its project whenever one is opened."""


class Location(NamedTuple):
    path: str
    place: Place


OUTSIDE = Location("", (0, 0))
"""Stands for any location that is not in the workspace's files."""
Answer = list[Location] | RefusalError
T = TypeVar("T")


def result_or_raise(answer: T | RefusalError) -> T:
    if isinstance(answer, RefusalError):
        raise answer
    return answer


class Session:
    """Each method blocks, and raises LanguageServerError if the server fails. It must be closed."""

    def __init__(self, server: Server, folder: Path, workspace: Workspace) -> None:
        self._server, self._folder, self._workspace = server, folder, workspace
        self._connection = Connection(server.command, folder, server.environment, server.settings)
        self.pid, self.close = self._connection.pid, self._connection.close
        self._opened: set[str] = set()
        self._lines, self._path_at, self._uri = cache(self._split), cache(self._find_path), cache(self._find_uri)

    def begin(self, paths: Sequence[str]) -> None:
        """Initialises the server. `paths` are the files in its language."""
        root = self._folder.as_uri()
        params = {
            "processId": os.getpid(),
            "rootUri": root,
            "workspaceFolders": [{"uri": root, "name": self._folder.name}],
            "capabilities": _CAPABILITIES,
            "initializationOptions": dict(self._server.options),
        }
        answer = result_or_raise(next(self._connection.ask("initialize", [params], SECONDS_TO_START)))
        offered = answer.get("capabilities") if isinstance(answer, dict) else None
        if not isinstance(offered, dict) or offered.get("definitionProvider") in (None, False):
            raise LanguageServerError("does not offer to find definitions")
        self._connection.notify("initialized", {})
        for path in paths:  # It would read these from the disk otherwise than we do.
            file = self._workspace.files[path]
            if not file.data.isascii() and file.text and file.encoding != "utf-8":
                self._open(path)

    def prepare(self, paths: Iterable[str]) -> None:
        """Opens the files that the server needs to answer about these. The first starts it loading the project."""
        for path in paths:
            if not (self._server.reads_modules and self._opened and _is_module(self._workspace.text(path))):
                self._open(path)

    def _open(self, path: str) -> None:
        """Gives the server our text of the file, since the disk's may have changed."""
        if path not in self._opened:
            self._opened.add(path)
            language, text = _LANGUAGES[posixpath.splitext(path)[1]], self._workspace.files[path].text or ""
            document = {"uri": self._uri(path), "languageId": language, "version": 1, "text": text}
            self._connection.notify("textDocument/didOpen", {"textDocument": document})

    def definitions(self, names: Sequence[Location]) -> list[list[Location]]:
        return list(map(result_or_raise, self.definitions_or_refusals(names)))

    def definitions_or_refusals(self, names: Sequence[Location]) -> list[Answer]:
        return self._ask("textDocument/definition", names, {})

    def references(self, name: Location) -> list[Location]:
        return result_or_raise(
            self._ask("textDocument/references", [name], {"context": {"includeDeclaration": True}})[0]
        )

    def _ask(self, method: str, names: Sequence[Location], more: Message) -> list[Answer]:
        self.prepare(dict.fromkeys(path for path, _ in names))
        results = self._connection.ask(
            method, (self._position_params(each) | more for each in names), SECONDS_TO_ANSWER
        )
        try:
            return [
                e if isinstance(e, RefusalError) else sorted(set(map(self._location, _as_list(e)))) for e in results
            ]
        except (TypeError, LookupError, AttributeError, ValueError):
            raise LanguageServerError(f"answered {method} with something that is not a location") from None

    def _position_params(self, name: Location) -> Message:
        path, (row, offset) = name
        position = {"line": row, "character": _utf16_units(self._lines(path)[row], offset)}
        return {"textDocument": {"uri": self._uri(path)}, "position": position}

    def _location(self, given: Message) -> Location:
        start = (given.get("targetSelectionRange") or given["range"])["start"]
        path, row = self._path_at(given.get("targetUri") or given["uri"]), start["line"]
        if path is None or not 0 <= row < len(self._lines(path)):
            return OUTSIDE
        return Location(path, (row, _utf8_offset(self._lines(path)[row], start["character"])))

    def _find_uri(self, path: str) -> str:
        return (self._folder / path).as_uri()

    def _find_path(self, uri: str) -> str | None:
        parts = urlsplit(uri)
        file = Path(unquote(parts.path.removeprefix("/") if os.name == "nt" else parts.path))
        is_inside = parts.scheme == "file" and file.is_relative_to(self._folder)
        path = file.relative_to(self._folder).as_posix() if is_inside else None
        return path if path in self._workspace.files else None

    def _split(self, path: str) -> list[str]:
        return (self._workspace.files[path].text or "").split("\n")


def _is_module(script: str) -> bool:
    """Whether a script is a module. Any other declares globals, which no import leads a server to."""
    return bool(_MODULAR.search(script)) and not _AMBIENT.search(script)


def _as_list(result: Any) -> list[Any]:
    return [] if result is None else result if isinstance(result, list) else [result]


def _utf16_units(line: str, offset: int) -> int:
    """The protocol counts in UTF-16, and tree-sitter in UTF-8."""
    return offset if line.isascii() else len(line.encode()[:offset].decode(errors="ignore").encode("utf-16-le")) // 2


def _utf8_offset(line: str, units: int) -> int:
    if line.isascii():
        return int(units)
    return len(line.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore").encode())
