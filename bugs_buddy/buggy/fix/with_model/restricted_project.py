"""Limits a project to what a model may see. Code that the model writes runs in a sandbox that can read no more."""

from __future__ import annotations

import asyncio
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from bugs_buddy.buggy.fix.with_model.redacting import Redactor
from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.buggy.project.privacy import visible_to_model
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.import_roots import with_import_roots
from bugs_buddy.languages.python.newer_syntax import NewerParser
from bugs_buddy.proof.typescript.runtimes import Runtime
from bugs_buddy.sandbox import Runner, Sandbox
from bugs_buddy.sandbox.guest.protocol import Program
from bugs_buddy.sandbox.interpreter import Interpreter

_INSTALLED = re.compile(r"(^|/)(lib(64)?/python\d|(site|dist)-packages)")


class RestrictedProject(OpenProject):
    def __init__(self, project: OpenProject, whole: Workspace) -> None:
        """Shares the project's settings and plugs, but starts sandboxes of its own. This blocks."""
        vars(self).update(vars(project), _sandbox=None, _scripts=None, _starting=asyncio.Lock())
        self._parser = NewerParser(self._newer_python)
        shown = visible_to_model(self.root, whole)
        self._whole = whole
        self.redacted = Redactor(self.root, whole, shown)
        self.has_python = any(path.endswith(".py") for path in shown.files)
        self._interpreter: Interpreter | None = None
        roots = list(shown.layout.import_roots)
        with suppress(BadInputError):  # A tool that needs it will say so.
            if self.has_python:
                found = Interpreter.of_project(self.root, self.settings.sandbox.python)
                # An editable install would let a run read the project on disk, and import the code without its edits.
                own = [each for each in found.path if self._holds_own_files(Path(each).resolve())]
                self._interpreter = replace(found, path=tuple(each for each in found.path if each not in own))
                inside = (os.path.relpath(Path(each).resolve(), self.root) for each in own)
                roots += [each for each in inside if not each.startswith("..")]
        layout = replace(shown.layout, import_roots=tuple(dict.fromkeys(roots)))
        self.start = with_import_roots(Workspace(shown.files, layout))

    def whole(self, workspace: Workspace) -> Workspace:
        """Returns these files together with the ones that the model was not shown."""
        if workspace.digest == self.start.digest:
            return self._whole
        hidden = {path: file for path, file in self._whole.files.items() if path not in self.start.files}
        return Workspace({**workspace.files, **hidden}, self._whole.layout)

    def _holds_own_files(self, folder: Path) -> bool:
        is_inside = folder.is_relative_to(self.root)
        return self.root.is_relative_to(folder) or (
            is_inside and not _INSTALLED.search(folder.relative_to(self.root).as_posix())
        )

    async def _for_python(self) -> tuple[Runner, str]:
        if self._sandbox is None and self._interpreter:
            self._sandbox = self._new_sandbox(self._interpreter)
        found = await super()._for_python()
        await _require_full_sandbox(self._sandbox)
        return found

    async def _for_scripts(self) -> tuple[Runner, str]:
        _, name = await super()._for_scripts()
        assert self._scripts
        await _require_full_sandbox(self._scripts.sandbox)
        runtime = _RestrictedRuntime(**vars(self._scripts.runtime), paths=tuple(self.start.files))
        return replace(self._scripts, runtime=runtime), name


@dataclass(frozen=True)
class _RestrictedRuntime(Runtime):
    paths: tuple[str, ...]

    def program(self, root: Path, memory_bytes: int, *, reaches_host: bool) -> Program:
        """Lets the program read the visible files and installed packages, but not the rest of the project's folder."""
        above = {root / folder for path in self.paths for folder in PurePosixPath(path).parents} | {*root.parents}
        places = [self.guest, *(root / path for path in self.paths), *(each / "node_modules" for each in above)]
        program = super().program(root, memory_bytes, reaches_host=reaches_host)
        return replace(program, readable=[str(each) for each in places if each.exists()])


async def _require_full_sandbox(sandbox: Sandbox | None) -> None:
    if sandbox and not os.getenv("BUGS_BUDDY_SANDBOX") and await sandbox.level() != "full":
        raise BadInputError(
            "A model's code is not run here: on this host, the sandbox cannot keep it from reading files such as "
            ".env. `bugs-buddy doctor` says why. The user can allow it with BUGS_BUDDY_SANDBOX=partial."
        )
