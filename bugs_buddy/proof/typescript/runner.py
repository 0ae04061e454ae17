"""Runs a proof's jobs for TypeScript and JavaScript: prepares the code, and hands it to a runtime in the sandbox."""

from __future__ import annotations

import asyncio
import json
import posixpath
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.python.guest.jobs import RunSnippet
from bugs_buddy.languages.typescript.declarations import Declaration, declared_in
from bugs_buddy.languages.typescript.syntax import has_keyword
from bugs_buddy.languages.typescript.types import signature_of
from bugs_buddy.languages.typescript.types.model import Signature
from bugs_buddy.proof.prove.guest.messages import Target
from bugs_buddy.proof.runner import LIMITS
from bugs_buddy.proof.typescript.runnable import modules_from, variants_in
from bugs_buddy.proof.typescript.runtimes import Runtime
from bugs_buddy.sandbox import Job, Limits, Run, Sandbox, SeedAndClock

T = TypeVar("T")
_SNIPPET = "<snippet>.ts"


@dataclass(frozen=True)
class ScriptRunner:
    """The project's code comes from the workspace. Its packages and data are read from `root`."""

    sandbox: Sandbox
    runtime: Runtime
    root: Path
    reaches_host: bool = False

    async def run(
        self, workspace: Workspace, job: Job[T], limits: Limits = LIMITS, seed_and_clock: SeedAndClock | None = None
    ) -> Run[T]:
        """Ignores `seed_and_clock`, since every job starts with the same seed and at the same time."""
        given = await asyncio.to_thread(_for_the_guest, workspace, job)
        given |= {"job": job.name, "root": str(self.root), "memory_bytes": limits.memory_bytes}
        program = self.runtime.program(self.root, limits.memory_bytes, reaches_host=self.reaches_host)
        text = await asyncio.to_thread(json.dumps, given, default=vars)
        return await self.sandbox.run_program(replace(program, input=text), job, limits)


def _for_the_guest(workspace: Workspace, job: Job[Any]) -> dict[str, Any]:
    if isinstance(job, RunSnippet):
        workspace = workspace.with_files({_SNIPPET: File(job.code.encode())})
        return {"path": _SNIPPET, "modules": modules_from(workspace, _SNIPPET)}
    arguments = vars(job)
    # A script begins with what it calls.
    target = arguments.get("target") or Target(module="", **json.loads(arguments["scripts"][0][0]))
    declared = declared_in(target.path, workspace.files[target.path]).get(target.name)
    if declared is None:
        return {**arguments, "absent": f"{posixpath.basename(target.path)} no longer has {target.name}."}
    signature = signature_of(workspace, target.path, target.name, target.parameters, target.return_type)
    names = {alias: (path, _reach(workspace, path, name)) for alias, (path, name) in signature.names.items()}
    signature = replace(signature, names=names)
    callee = {"reach": declared.reach, "form": _form(declared, signature), "signature": signature}
    return {
        **arguments,
        "target": target,
        "callee": {**callee, "source": text_of(declared.node), "comment": declared.comment},
        "modules": modules_from(workspace, target.path, *(path for path, _ in signature.names.values())),
        "variants": variants_in(workspace, arguments.get("variants", ())),
    }


def _reach(workspace: Workspace, path: str, name: str) -> str:
    declared = declared_in(path, workspace.files[path]).get(name)
    return (declared and declared.reach) or name


def _form(declared: Declaration, signature: Signature) -> str:
    if has_keyword(declared.node, "get"):
        return "getter" if declared.is_method else "constant"
    if declared.name.endswith(".constructor"):
        return "constructor"
    return "method" if declared.is_method else "borrowed" if signature.receiver else "function"
