"""Resolves a project's calls through its language servers, or with tree-sitter when they fail."""

from __future__ import annotations

import shlex
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bugs_buddy.buggy.project.settings import ProjectSettings
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import CallGraph, Edge
from bugs_buddy.languages.lsp import servers
from bugs_buddy.languages.lsp.connection import LanguageServerError, RefusalError
from bugs_buddy.languages.lsp.edges import FileCalls, names_defined
from bugs_buddy.languages.lsp.session import Answer, Location, Session
from bugs_buddy.proof.syntax import TREE_SITTER
from bugs_buddy.sandbox.interpreter import Interpreter

_OPENED_AT_ONCE = 40  # After each opening a server checks what it knows again. Opening all takes more memory.
_SECONDS_BEFORE_RETRYING = 60  # So that a server that hangs doesn't hold up every query.


@dataclass(frozen=True)
class ResolvedCalls:
    path: str
    edges: list[Edge]
    note: str = ""
    """Explains why the server's answer is missing, if it is."""


class CallResolver:
    """Resolves the calls of one language. Each method blocks, and a server runs only during `resolve`."""

    def __init__(self, root: Path, settings: ProjectSettings, *, scripts: bool) -> None:
        self._root, self._settings, self._scripts = root, settings, scripts
        self._command = _choose_command(root, settings, scripts)
        self._sessions: set[Session] = set()
        self._lock, self._is_closed = threading.Lock(), False
        self._failure: tuple[float, str] | None = None
        self._python = cache(self._find_python)
        self.name = shlex.join(self._command) or TREE_SITTER

    @property
    def absence(self) -> str:
        """The note that explains why there is no server to try. It is empty if there is one."""
        if not self._command:
            return "Calls were resolved by tree-sitter alone, since lsp.command turns the language server off."
        is_installed = servers.find_program(self._command[0], self._root)
        return "" if is_installed else self._note("is not installed", is_missing=True)

    def resolve(
        self, workspace: Workspace, graph: CallGraph, paths: Sequence[str], meanwhile: Callable[[str], object]
    ) -> Iterator[ResolvedCalls]:
        """Yields the edges of each file. `meanwhile` does other work on a file while the server is busy with it."""
        done, note = 0, self.absence
        if self._failure and time.monotonic() < self._failure[0]:
            note = note or self._failure[1]
        if paths and not note:
            try:
                for resolved in self._through_server(workspace, graph, paths, meanwhile):
                    yield resolved
                    done += 1
            except LanguageServerError as error:
                note = self._note(str(error))
                self._failure = time.monotonic() + _SECONDS_BEFORE_RETRYING, note
        yield from (ResolvedCalls(path, graph.edges_from(path), note) for path in paths[done:] if not self._is_closed)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for session in self._sessions:
                session.close()

    def _through_server(
        self, workspace: Workspace, graph: CallGraph, paths: Sequence[str], meanwhile: Callable[[str], object]
    ) -> Iterator[ResolvedCalls]:
        """A thread sends the requests, so that the server works on one batch of files while we read the next."""
        own = [path for path in workspace.files if is_code(path) and is_script(path) == self._scripts]
        with ThreadPoolExecutor(1) as requests, self._session(workspace) as session:
            initialized, names = requests.submit(session.begin, own), names_defined(workspace, own)

            def prepare(batch: Sequence[str]) -> None:
                initialized.result()
                session.prepare(batch)

            def answers_for(files: dict[str, FileCalls]) -> dict[Location, Answer]:
                initialized.result()
                asked = [each for calls in files.values() for each in calls.ambiguous]
                return dict(zip(asked, session.definitions_or_refusals(asked), strict=True))

            pending = []
            for batch in (paths[at : at + _OPENED_AT_ONCE] for at in range(0, len(paths), _OPENED_AT_ONCE)):
                requests.submit(prepare, batch)
                files = {
                    path: FileCalls(graph, path, workspace.text(path), names) for path in batch if not self._is_closed
                }
                pending.append((files, requests.submit(answers_for, files)))
            requests.submit(session.close)  # Its memory is free while the graph is built.
            for files, answers in pending:
                for path in files:
                    meanwhile(path)
                for path, calls in files.items():
                    try:
                        yield ResolvedCalls(path, calls.edges(answers.result()))
                    except RefusalError as error:
                        yield ResolvedCalls(path, graph.edges_from(path), self._note(str(error)))

    @contextmanager
    def _session(self, workspace: Workspace) -> Iterator[Session]:
        program = servers.find_program(self._command[0], self._root) or self._command[0]
        options = self._settings.lsp.initialization_options if _is_configured(self._settings, self._scripts) else {}
        server = servers.server_for(self._command, program, None if self._scripts else self._python(), options)
        with self._lock:
            if self._is_closed:
                raise LanguageServerError("was stopped")
            self._sessions.add(session := Session(server, self._root, workspace))
        try:
            with closing(session):
                yield session
        finally:
            with self._lock:
                self._sessions.remove(session)

    def _find_python(self) -> str | None:
        with suppress(BadInputError):  # Investigating says what is wrong with it. The server can look for its own.
            return Interpreter.of_project(self._root, self._settings.sandbox.python).executable
        return None

    def _note(self, problem: str, *, is_missing: bool = False) -> str:
        install = servers.install_command(self._command)
        if is_missing and install:
            cure = f"To install it: {install}"
        elif self._command == servers.split_command(self._settings.lsp.command):
            usual = servers.install_command(["tsc" if self._scripts else "ty"])
            cure = f"Mend lsp.command, or remove it and run: {usual}"
        else:
            cure = f"If that goes on, name another in lsp.command, or install it again: {install}"
        return f"Calls were resolved by tree-sitter alone: the language server `{self.name}` {problem}. {cure}"


def _is_configured(settings: ProjectSettings, scripts: bool) -> bool:
    """Whether the `lsp` settings are for this language."""
    command = servers.split_command(settings.lsp.command)
    serves_language = servers.serves_language(command, scripts=scripts) if command else None
    stated = settings.language if "language" in settings.model_fields_set else None
    return serves_language if serves_language is not None else stated is None or (stated != "python") == scripts


def _choose_command(root: Path, settings: ProjectSettings, scripts: bool) -> list[str]:
    command = servers.split_command(settings.lsp.command)
    if settings.lsp.command is not None and command in ([], ["none"]):
        return []
    return command if command and _is_configured(settings, scripts) else servers.default_command(root, scripts=scripts)
