"""Holds an open project's settings, plugs, database and sandboxes. Everything that `buggy` does starts from one."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from bugs_buddy.buggy.project import files
from bugs_buddy.buggy.project.history import History
from bugs_buddy.buggy.project.set_up import set_up_file, with_set_up
from bugs_buddy.buggy.project.settings import FILE_NAME, ProjectSettings, read_settings
from bugs_buddy.buggy.project.trust import Trust
from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BadInputError, BugsBuddyError
from bugs_buddy.core.layout import Layout, is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol, call_graph
from bugs_buddy.languages.parsing import grammar_in, grammar_named
from bugs_buddy.languages.python.newer_syntax import NewerParser
from bugs_buddy.languages.typescript.syntax import grammar_for
from bugs_buddy.proof.certificate import SigningKey
from bugs_buddy.proof.language import language_of
from bugs_buddy.proof.plugs import Plugs, load_plug
from bugs_buddy.proof.prove.guest.messages import Budget
from bugs_buddy.proof.runner import Effort, InvestigationRunner
from bugs_buddy.proof.syntax import ParseResult, parse_source
from bugs_buddy.sandbox import Limits, Runner, Sandbox
from bugs_buddy.sandbox.interpreter import Interpreter, compile_tools

if TYPE_CHECKING:
    from bugs_buddy.proof.typescript.runner import ScriptRunner

log = logging.getLogger("bugs_buddy")
PathLike = str | os.PathLike[str]
_MOST_SECONDS_SEARCHING, _MOST_SECONDS_SCREENING = 8, 6


class OpenProject:
    def __init__(
        self,
        root: Path,
        config_path: PathLike | None,
        db_path: Path | None,
        overrides: Mapping[str, Any],
        is_trusted: bool = False,
    ) -> None:
        """Reads the settings, loads the plugs if they are trusted, and opens the database. It blocks."""
        if not root.is_dir():
            raise BadInputError(f"The project {root} is not a folder.")
        file = root / (config_path or FILE_NAME)
        if config_path and not file.is_file():
            raise BadInputError(f"There is no settings file {file}. `buggy init` writes one.")
        is_python_given = bool((overrides.get("sandbox") or {}).get("python"))
        self.trust = Trust(root, read_settings(file, overrides), is_python_given=is_python_given, is_given=is_trusted)
        self.root, self.settings = root, self.trust.settings
        self.warnings = [self.trust.warning] if self.trust.warning else []
        self.plugs = _load_plugs(root, self.settings, self.warnings)
        path, name = self.settings.parser.grammar_path, self.settings.parser.command
        self._grammar = grammar_in(root / path) if path else grammar_named(name) if name else None
        for warning in self.warnings:
            log.warning(warning)
        self.history = History(root, db_path)
        self.serves_assistant = False
        """If set, the code that runs may be the assistant's, so the sandbox must be as strong as an episode's."""
        self._sandbox: Sandbox | None = None
        self._scripts: ScriptRunner | None = None
        self._starting = asyncio.Lock()
        self._set_ups = LRUCache[object, Layout](64)
        self._parser = NewerParser(self._newer_python)

    async def close(self) -> None:
        await asyncio.to_thread(self._parser.close)
        for sandbox in filter(None, (self._sandbox, self._scripts.sandbox if self._scripts else None)):
            await sandbox.__aexit__()

    def path_of(self, file_path: PathLike) -> str:
        return files.path_in(self.root, file_path)

    async def workspace(self, path: str | None = None, files_read: Workspace | None = None) -> Workspace:
        """Reads the project, unless `files_read` has it already, and adds the import roots that `path` needs."""
        interpreter = self._sandbox.interpreter if self._sandbox else None
        workspace = files_read or await asyncio.to_thread(files.read, self.root, path)
        on_path = interpreter.path if interpreter else ()
        return await asyncio.to_thread(files.with_roots, self.root, workspace, path, on_path)

    async def workspace_to_run(self, path: str | None = None, files_read: Workspace | None = None) -> Workspace:
        """Also adds the set-up that the project's tests would give to `path`."""
        workspace = files_read or await asyncio.to_thread(files.read, self.root, path)
        if is_script(path or "") or not any(each.endswith(".py") for each in workspace.files):
            return workspace
        with suppress(BugsBuddyError):  # Whatever runs code next will say so.
            runner = await self.runner("")
            workspace = await self.workspace(path, workspace)
            file = await asyncio.to_thread(set_up_file, workspace, path or "")
            if (key := (workspace.digest, workspace.layout, file)) not in self._set_ups:
                found = await with_set_up(runner, workspace, file, self.settings.sandbox.environment)
                self._set_ups[key] = found.layout
            return Workspace(workspace.files, self._set_ups[key])
        return workspace

    def parsed(self, workspace: Workspace, path: str) -> ParseResult:
        """Parses a file with the project's parsing plug or grammar. It blocks."""
        grammar = grammar_for(path) if is_script(path) else self._grammar
        return self.plugs.parse(workspace.text(path), partial(parse_source, grammar=grammar))

    def named(self, function_id: str, file_path: PathLike | None) -> tuple[str, str | None]:
        """Returns a function's name and its path, if known. An id such as `a.py::f` holds both."""
        file, separator, name = function_id.partition("::")
        if separator and (file.endswith(".py") or is_script(file)):
            return name, self.path_of(file)
        return function_id, self.path_of(file_path) if file_path else None

    async def runnable(
        self, function_id: str, file_path: PathLike | None
    ) -> tuple[InvestigationRunner, Workspace, Symbol]:
        """Finds a function, checks that its file compiles, and returns it with a runner and a workspace for it."""
        name, path = self.named(function_id, file_path)
        workspace = await self.workspace_to_run(path)
        if path:
            errors = (await asyncio.to_thread(self.parsed, workspace, path)).errors if self.plugs.parsing else []
            error = await asyncio.to_thread(language_of(path).compile_error, workspace, path)
            if error := error or next((f"{path}:{e.line}: {e.message}" for e in errors), None):
                raise BadInputError(f"The file does not compile: {error}. Mend that first.")
        function = await asyncio.to_thread(call_graph(workspace).find_one, name, path)
        return await self.runner(function.path), workspace, function

    async def runner(self, path: str) -> InvestigationRunner:
        """Returns a new runner for this file's language. Its sandbox is shared, and has begun to start."""
        async with self._starting:
            sandbox, runtime = await (self._for_scripts() if is_script(path) else self._for_python())
        return InvestigationRunner(sandbox, SigningKey.for_signing(), effort_for(self.settings), self.plugs, runtime)

    async def _for_scripts(self) -> tuple[Runner, str]:
        from bugs_buddy.proof.typescript.runner import ScriptRunner
        from bugs_buddy.proof.typescript.runtimes import Runtime

        if self._scripts is None:
            name = self.settings.sandbox.script_runtime
            reaches_host = self._reaches_host(name)
            runtime = await asyncio.to_thread(Runtime.named, name)
            sandbox = self._new_sandbox(Interpreter.bare())
            self._scripts = ScriptRunner(sandbox, runtime, self.root, reaches_host)
            sandbox.warm()
        return self._scripts, str(self._scripts.runtime)

    def _reaches_host(self, runtime: str) -> bool:
        if (is_asked := self.settings.sandbox.egress_policy == "allow_host_only") and runtime != "deno":
            raise BadInputError(
                f"The setting `sandbox.egress_policy` is 'allow_host_only', which cannot be enforced for {runtime}: "
                "without privileges, Linux can limit connections by port but not by address. Only Deno limits "
                "them itself. Use `deny`."
            )
        return is_asked

    async def _for_python(self) -> tuple[Runner, str]:
        self._reaches_host("python")
        if self._sandbox is None:
            interpreter = await asyncio.to_thread(Interpreter.of_project, self.root, self.settings.sandbox.python)
            await asyncio.to_thread(compile_tools, "bugs_buddy.buggy.debugger", "rich.table", "typer")
            self._sandbox = self._new_sandbox(interpreter)
            self._sandbox.warm()
        assert self._sandbox.interpreter
        return self._sandbox, self._sandbox.interpreter.runtime

    def _new_sandbox(self, interpreter: Interpreter) -> Sandbox:
        settings = Settings.from_environment()
        weakest = settings.sandbox if self.serves_assistant else settings.sandbox_for_own_code
        return Sandbox(weakest, interpreter=interpreter)

    def interpreter(self) -> Interpreter:
        """Looks for the project's Python afresh, and drops what was learned with an earlier one. It blocks."""
        found = Interpreter.of_project(self.root, self.settings.sandbox.python)
        self._set_ups.clear()  # Other packages may be installed.
        if self._sandbox and self._sandbox.interpreter != found:
            self._sandbox = None  # It closes once no investigation has it.
        self._parser.restart()
        return found

    def _newer_python(self) -> str | None:
        with suppress(BadInputError):  # Whatever needs to run code will say so.
            interpreter = Interpreter.of_project(self.root, self.settings.sandbox.python)
            return interpreter.executable if interpreter.is_newer else None
        return None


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


def _load_plugs(root: Path, settings: ProjectSettings, warnings: list[str]) -> Plugs:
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
