"""`ProofDebugger`: the whole pipeline on a project on disk."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from bugs_buddy.config import Settings
from bugs_buddy.developer import project
from bugs_buddy.developer.graph import StoredGraph
from bugs_buddy.developer.history import POLL_SECONDS, History
from bugs_buddy.developer.settings import FILE_NAME, ProjectSettings, read_settings
from bugs_buddy.errors import BadInputError, BugsBuddyError, explain
from bugs_buddy.proof import verification
from bugs_buddy.proof.certificate import Certificate, SigningKey, public_key
from bugs_buddy.proof.lab import Effort, Lab
from bugs_buddy.proof.pipeline import Investigation
from bugs_buddy.proof.plugs import Plugs, load_plug
from bugs_buddy.proof.report import Report
from bugs_buddy.proof.specification import Specification
from bugs_buddy.proof.syntax import Callees, FileGraph, GraphNode, ParseResult, parse_source
from bugs_buddy.proof.verification import Verification
from bugs_buddy.sandbox import Limits, Sandbox
from bugs_buddy.sandbox.guest.proving.messages import Budget
from bugs_buddy.sandbox.interpreter import Interpreter, compile_tools
from bugs_buddy.source.callgraph import Symbol, call_graph
from bugs_buddy.source.parsing import grammar_in, grammar_named
from bugs_buddy.source.statements import compile_error
from bugs_buddy.workspace import Workspace

log = logging.getLogger("bugs_buddy")
PathLike = str | os.PathLike[str]
_MOST_SECONDS_SEARCHING, _MOST_SECONDS_SCREENING = 8, 6


class ProofDebugger:
    """Each call reads the project afresh. Only `apply=True` changes a file in it."""

    def __init__(
        self,
        project_root: PathLike = ".",
        *,
        language: str | None = None,
        config_path: PathLike | None = None,
        db_path: PathLike | None = None,
        sandbox: Mapping[str, Any] | None = None,
        probe: Mapping[str, Any] | None = None,
    ) -> None:
        self._root = Path(project_root).resolve()
        self._config_path, self._db_path = config_path, Path(db_path) if db_path else None
        self._overrides = {"language": language, "sandbox": sandbox, "probe": probe}
        self._opened: History | None = None
        self._sandbox: Sandbox | None = None
        self._starting = asyncio.Lock()
        self._running: set[asyncio.Task[Report]] = set()

    async def __aenter__(self) -> Self:
        await self.initialize()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.shutdown()

    async def initialize(self) -> None:
        """Reads the settings, loads the plugs and opens the database."""
        if not self._root.is_dir():
            raise BadInputError(f"The project {self._root} is not a folder.")
        file = self._root / (self._config_path or FILE_NAME)
        if self._config_path and not file.is_file():
            raise BadInputError(f"There is no settings file {file}. `buggy init` writes one.")
        self._settings = settings = read_settings(file, self._overrides)
        self._warnings = settings.unused
        self._plugs = _plugs(self._root, settings, self._warnings)
        path, name = settings.parser.grammar_path, settings.parser.command
        self._grammar = grammar_in(self._root / path) if path else grammar_named(name) if name else None
        for warning in self._warnings:
            log.warning(warning)
        self._opened = await asyncio.to_thread(History, self._root, self._db_path)

    async def shutdown(self) -> None:
        """Halts what is still running."""
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        sandbox, self._sandbox, self._opened = self._sandbox, None, None
        if sandbox:
            await sandbox.__aexit__()

    async def parse(self, file_path: PathLike) -> ParseResult:
        _, workspace, path = await self._read(file_path)
        return await asyncio.to_thread(self._parsed, workspace, path)

    async def query_file_graph(self, file_path: PathLike) -> FileGraph:
        graph, _, path = await self._read(file_path)
        return await asyncio.to_thread(graph.of_file, path)

    async def query_node(self, node_id: str, file_path: PathLike | None = None) -> GraphNode:
        """By its id, or by its name."""
        graph, _, symbol = await self._find(node_id, file_path)
        return await asyncio.to_thread(graph.node, symbol)

    async def query_callees(self, function_id: str, file_path: PathLike | None = None) -> Callees:
        graph, _, symbol = await self._find(function_id, file_path)
        return await asyncio.to_thread(graph.callees, symbol)

    async def get_status(self, investigation_id: str) -> Report:
        return await asyncio.to_thread(self._history.status, investigation_id)

    async def halt(self, investigation_id: str) -> Report:
        """It may be running in any process. What it had found is kept."""
        return await asyncio.to_thread(self._history.halt, investigation_id)

    async def investigate(
        self,
        function_id: str,
        file_path: PathLike | None = None,
        specification: Mapping[str, Any] | Specification | None = None,
        *,
        apply: bool = False,
        test_path: PathLike | None = None,
        on_progress: Callable[[Report], object] = lambda _: None,
    ) -> Report:
        """`on_progress` gets the report, with its id, as each stage begins."""
        try:
            stated = Specification.model_validate(specification or {})
        except ValidationError as error:
            raise BadInputError(explain(error, "part of the specification")) from None
        history, lab = self._history, await self._lab()
        lab.sandbox.warm()
        graph, workspace, function = await self._find(function_id, file_path, compiled=True)

        def on_stage(report: Report) -> None:
            history.store.save(report)
            on_progress(report)

        investigation = Investigation(lab, workspace, function, stated, on_stage)
        report = investigation.report
        report.notes += self._warnings
        with history.running(report):
            on_progress(report)
            try:
                await asyncio.gather(self._until_halted(investigation), asyncio.to_thread(graph.of_file, function.path))
            except BugsBuddyError as error:
                report.notes.append(str(error))
                raise
            if test_path and report.proof:
                text = project.regression_test(report, self._root, workspace, self._root / test_path)
                project.write_whole(self._root / test_path, text.encode())
            if apply and report.status == "confirmed_and_repaired":
                self._apply(report, workspace, investigation.patched[report.approved_patches[0].diff])
        return report

    async def verify(self, certificate: Certificate | Mapping[str, Any], key: str | None = None) -> Verification:
        """Trusts the user's own key, or else `key`, and never one that the certificate names."""
        try:
            envelope = Certificate.model_validate(certificate)
        except ValidationError as error:
            raise BadInputError(f"That is not a certificate. {explain(error, 'field')}") from None
        claim = verification.trusted_claim(envelope, [public_key(key) if key else SigningKey.of_user().public])
        if claim is None:
            whose = "that key" if key else "your key. If it is someone else's, give their public key with --key"
            return Verification(valid=False, reason=f"It has been altered, or was not signed by {whose}.")
        lab, path = await self._lab(), claim.specification.get("path", "")
        workspace = await self._workspace(project.path_in(self._root, path) if (self._root / path).is_file() else None)
        return await verification.verify(lab, workspace, claim)

    @property
    def _history(self) -> History:
        if self._opened is None:
            raise BadInputError("The debugger is not open. Use `async with`, or call initialize() first.")
        return self._opened

    async def _until_halted(self, investigation: Investigation) -> None:
        store, task = self._history.store, asyncio.create_task(investigation.run())
        self._running.add(task)
        try:
            while not (await asyncio.wait([task], timeout=POLL_SECONDS))[0]:
                if await asyncio.to_thread(store.is_halt_asked, investigation.report.id):
                    task.cancel()
        finally:
            task.cancel()
            self._running.discard(task)
        if not task.cancelled():
            task.result()

    def _apply(self, report: Report, before: Workspace, patched: Workspace) -> None:
        (path,) = patched.changed_since(before)
        file = self._root / path
        if file.is_file() and file.read_bytes() == before.files[path].data:
            project.write_whole(file, patched.files[path].data)
            report.applied = True
        else:
            report.notes.append(f"The patch was not applied: {path} changed during the investigation.")

    def _parsed(self, workspace: Workspace, path: str) -> ParseResult:
        return self._plugs.parse(workspace.text(path), partial(parse_source, grammar=self._grammar))

    async def _workspace(self, path: str | None) -> Workspace:
        interpreter = self._sandbox.interpreter if self._sandbox else None
        return await asyncio.to_thread(project.read, self._root, path, interpreter.path if interpreter else ())

    async def _read(self, file_path: PathLike | None) -> tuple[StoredGraph, Workspace, str]:
        store, path = self._history.store, project.path_in(self._root, file_path) if file_path else ""
        workspace = await self._workspace(path or None)
        return await asyncio.to_thread(StoredGraph, store, workspace), workspace, path

    async def _find(
        self, name: str, file_path: PathLike | None, *, compiled: bool = False
    ) -> tuple[StoredGraph, Workspace, Symbol]:
        in_id, separator, rest = name.partition(".py::")
        graph, workspace, path = await self._read(f"{in_id}.py" if separator else file_path)
        if compiled and path:
            errors = (await asyncio.to_thread(self._parsed, workspace, path)).errors if self._plugs.parsing else []
            if error := compile_error(workspace, path) or next((f"{path}:{e.line}: {e.message}" for e in errors), None):
                raise BadInputError(f"The file does not compile: {error}. Mend that first.{self._if_too_new()}")
        if rest == "<module>" and not compiled:
            return graph, workspace, Symbol(path, "")
        return graph, workspace, await asyncio.to_thread(call_graph(workspace).find_one, rest or name, path or None)

    def _if_too_new(self) -> str:
        """Files are parsed in this process, whatever interpreter runs them."""
        runtime = self._sandbox.interpreter.runtime if self._sandbox and self._sandbox.interpreter else ""
        theirs = tuple(map(int, re.findall(r"\d+", runtime)[:2]))
        if theirs <= sys.version_info[:2]:
            return ""
        return (
            f" If it is valid on {runtime}, the cause is that Buggy reads it with Python 3.{sys.version_info.minor}: "
            f"install Buggy under the newer one, as `uv tool install --python 3.{theirs[1]}` does."
        )

    async def _lab(self) -> Lab:
        async with self._starting:
            if self._history and self._sandbox is None:
                interpreter = await asyncio.to_thread(Interpreter.of_project, self._root, self._settings.sandbox.python)
                await asyncio.to_thread(compile_tools, __name__, "rich.table", "typer")
                self._sandbox = Sandbox(Settings.from_environment().sandbox, interpreter=interpreter)
        assert self._sandbox
        return Lab(self._sandbox, SigningKey.of_user(), effort_for(self._settings), self._plugs)


def effort_for(settings: ProjectSettings) -> Effort:
    oracles, most = settings.oracles, settings.sandbox.timeout_seconds
    search = Budget(40_000, 20_000_000, patience=600, seconds=min(_MOST_SECONDS_SEARCHING, most / 3), largest=10**30)
    return Effort(
        search=search,
        recheck=replace(search, patience=300, seconds=search.seconds / 3, seed=1, gather=False),
        screening=Budget(4000, 20_000_000, patience=0, seconds=min(_MOST_SECONDS_SCREENING, most / 3)),
        most_patches_tested=8,
        use_engines=True,
        most_properties=settings.probe.search_budget,
        most_refinements=settings.probe.max_refinement_iterations,
        oracles={
            "detect_crashes": oracles.crash_detection,
            "detect_overflow": oracles.overflow_detection,
            "repeats": oracles.determinism_check_count,
            "seconds": min(oracles.timeout_threshold_seconds, most),
        },
        ceiling=Limits(cpu_seconds=most, idle_seconds=most, memory_bytes=settings.sandbox.memory_limit_mb << 20),
    )


def _plugs(root: Path, settings: ProjectSettings, warnings: list[str]) -> Plugs:
    def loaded(path: str | None, method: str) -> Any:
        try:
            return load_plug(root / path, method) if path else None
        except (Exception, SystemExit) as error:
            warnings.append(f"The plug {path} did not load, so the default is used. {type(error).__name__}: {error}")
            return None

    given = settings.plugs
    oracles = [(path, plug) for path in given.oracles if (plug := loaded(path, "detect"))]
    return Plugs(
        parsing=loaded(given.parsing, "parse"),
        oracles={str(getattr(plug, "name", Path(path).stem)): plug for path, plug in oracles},
        repair=loaded(given.repair, "generate_patches"),
        sandbox=loaded(given.sandbox_executor, "execute"),
    )
