"""Defines `ProofDebugger`, the Python interface to the whole pipeline on a project on disk."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from bugs_buddy.buggy.graph import GraphQueries
from bugs_buddy.buggy.investigations import Investigations, parse_specification
from bugs_buddy.buggy.project.files import content_of
from bugs_buddy.buggy.project.open_project import OpenProject, PathLike
from bugs_buddy.buggy.regression import regression_test
from bugs_buddy.core.atomic import write_atomically
from bugs_buddy.core.errors import BadInputError, explain
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.proof import verification
from bugs_buddy.proof.certificate import Certificate, SigningKey, public_key
from bugs_buddy.proof.report import Report
from bugs_buddy.proof.specification import Specification
from bugs_buddy.proof.syntax import Callees, FileGraph, GraphNode, ParseResult
from bugs_buddy.proof.verification import Verification


@dataclass(frozen=True)
class DebuggerParts:
    """The components of an open debugger. The commands and the MCP server use these too."""

    project: OpenProject
    graphs: GraphQueries
    investigations: Investigations


class ProofDebugger:
    """Proves and repairs bugs in a project. Each call reads it afresh, and only `apply=True` changes its source."""

    def __init__(
        self,
        project_root: PathLike = ".",
        *,
        language: str | None = None,
        config_path: PathLike | None = None,
        db_path: PathLike | None = None,
        sandbox: Mapping[str, Any] | None = None,
        probe: Mapping[str, Any] | None = None,
        trust: bool = False,
    ) -> None:
        """`trust` lets the project's plugs and language server run, even if `buggy trust` has not."""
        self._root, self._trust = Path(project_root).resolve(), trust
        self._config_path, self._db_path = config_path, Path(db_path) if db_path else None
        self._overrides = {"language": language, "sandbox": sandbox, "probe": probe}
        self._open_parts: DebuggerParts | None = None

    async def __aenter__(self) -> Self:
        await self.initialize()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.shutdown()

    async def initialize(self) -> None:
        """Reads the settings, loads the plugs and opens the database."""
        project = await asyncio.to_thread(
            OpenProject, self._root, self._config_path, self._db_path, self._overrides, self._trust
        )
        self._open_parts = DebuggerParts(project, GraphQueries(project), Investigations(project))

    async def shutdown(self) -> None:
        """Halts any investigation that is still running, and stops the sandboxes and language servers."""
        parts, self._open_parts = self._open_parts, None
        if parts:
            await parts.investigations.close()
            await asyncio.gather(parts.graphs.close(), parts.project.close())

    async def parse(self, file_path: PathLike) -> ParseResult:
        project = self._parts.project
        path = project.path_of(file_path)
        return await asyncio.to_thread(project.parsed, await project.workspace(path), path)

    async def query_file_graph(self, file_path: PathLike) -> FileGraph:
        return await self._parts.graphs.of_file(file_path)

    async def query_node(self, node_id: str, file_path: PathLike | None = None) -> GraphNode:
        """Finds a function or a class by its id, or by its name."""
        return await self._parts.graphs.node(node_id, file_path)

    async def query_callees(self, function_id: str, file_path: PathLike | None = None) -> Callees:
        return await self._parts.graphs.callees(function_id, file_path)

    async def get_status(self, investigation_id: str) -> Report:
        return await asyncio.to_thread(self._parts.project.history.status, investigation_id)

    async def halt(self, investigation_id: str) -> Report:
        """Halts an investigation, which may be running in any process. What it had found is kept."""
        return await asyncio.to_thread(self._parts.project.history.halt, investigation_id)

    async def investigate(
        self,
        function_id: str | None = None,
        file_path: PathLike | None = None,
        specification: Mapping[str, Any] | Specification | None = None,
        *,
        witness: str | None = None,
        apply: bool = False,
        test_path: PathLike | None = None,
        on_progress: Callable[[Report], object] = lambda _: None,
    ) -> Report:
        """Traces a witness's failure, or looks for a bug in a function, and then looks for a repair.

        A witness is a script that fails, or a failing test's id. `on_progress` gets the report as each stage begins.
        """
        investigations, stated = self._parts.investigations, parse_specification(specification)
        workspace, make = await investigations.prepare(function_id, file_path, stated, witness)
        with investigations.begun(make, on_progress) as investigation:
            report = investigation.report
            await investigations.run(investigation)
            if test_path and report.proof and report.proof.test:
                text = regression_test(report, self._root, workspace, self._root / test_path)
                write_atomically(self._root / test_path, text.encode())
            if apply and report.status == "confirmed_and_repaired":
                self._apply(report, workspace, investigation.patched[report.approved_patches[0].diff])
        return report

    async def verify(self, certificate: Certificate | Mapping[str, Any], key: str | None = None) -> Verification:
        """Replays a certificate. It trusts `key` or else the user's own, and never a key that the certificate names."""
        try:
            envelope = Certificate.model_validate(certificate)
        except ValidationError as error:
            raise BadInputError(f"That is not a certificate. {explain(error, 'field')}") from None
        claim = verification.trusted_claim(envelope, [public_key(key) if key else SigningKey.of_user().public])
        if claim is None:
            whose = "that key" if key else "your key. If it is someone else's, give their public key with --key"
            return Verification(valid=False, reason=f"It has been altered, or was not signed by {whose}.")
        project, path = self._parts.project, claim.specification.get("path", "")
        runner = await project.runner(path)
        workspace = await project.workspace_to_run(project.path_of(path) if (self._root / path).is_file() else None)
        return await verification.verify(runner, workspace, claim)

    def _apply(self, report: Report, before: Workspace, patched: Workspace) -> None:
        (path,) = patched.changed_since(before)
        if content_of(self._root / path) == before.files[path].data:
            write_atomically(self._root / path, patched.files[path].data)
            report.applied = True
        else:
            report.notes.append(f"The patch was not applied: {path} changed during the investigation.")

    @property
    def _parts(self) -> DebuggerParts:
        if self._open_parts is None:
            raise BadInputError("The debugger is not open. Use `async with`, or call initialize() first.")
        return self._open_parts


def parts_of(debugger: ProofDebugger) -> DebuggerParts:
    return debugger._parts
