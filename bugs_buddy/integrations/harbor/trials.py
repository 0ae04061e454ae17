"""Stands in for a trial's two containers, the agent's and the verifier's. Nothing here imports Harbor."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import os
import posixpath
import threading
import weakref
from collections.abc import Coroutine, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache

from bugs_buddy.core.background_loop import Background
from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BadInputError, PackError
from bugs_buddy.core.new_files import name_flaw
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.env.host import Host
from bugs_buddy.env.prompts import WITNESS_FILE
from bugs_buddy.env.submit import grade_text
from bugs_buddy.evaluation.edited_folder import read_codebase, read_note
from bugs_buddy.integrations.harbor import submission
from bugs_buddy.integrations.harbor.task_file import LOCATION_FILE, form_in
from bugs_buddy.integrations.harbor.verifier import unpack
from bugs_buddy.integrations.harbor.verifier_image import PACK_ARCHIVE, TEST_SCRIPT
from bugs_buddy.languages.python.suite import suite_limits
from bugs_buddy.sandbox import Sandbox
from bugs_buddy.sandbox.cache import ResultCache
from bugs_buddy.sandbox.temporary import TemporaryFolder
from bugs_buddy.shell import CODEBASE, Disk, Shell
from bugs_buddy.shell.disk import FOLDER, is_gits
from bugs_buddy.shell.wrapping import wrapped

T = TypeVar("T")
_FOLDERS = ("/logs", "/solution", "/tests")
_LOG_FOLDERS = ("/logs/agent", "/logs/artifacts", submission.REWARD_FOLDER)
_NO_CODE = Workspace({})
_MOST_PACKS_KEPT = 64
_STOPPED, _REFUSED = 124, 126  # As `timeout` and bash report these.
_making_shared = threading.Lock()


class Ended(NamedTuple):
    """How a command ended. `notes` say which limit it went over, and which of its files were not kept."""

    output: str
    status: int
    notes: str = ""


class _Shared:
    """The one sandbox and shell of a process's trials. They have their own event loop, since trials may use many."""

    def __init__(self) -> None:
        self._settings = Settings.from_environment()
        self._sandbox = Sandbox.of(self._settings)
        self.shell = Shell(self._sandbox, ResultCache(self._settings.cache_mb))
        self._loop = Background()
        self._hosts: LRUCache[bytes, Host] = LRUCache(_MOST_PACKS_KEPT)
        self._lock = threading.Lock()

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self._loop.start(work))

    def host_for(self, archive: Path) -> Host:
        """Returns the host of an exported pack, which the tasks of its codebase share. This blocks."""
        if not archive.is_file():
            raise PackError(f"{archive} is missing. Export the task again.")
        key = hashlib.sha256(archive.read_bytes()).digest()
        with self._lock:
            if key not in self._hosts:
                with contextlib.ExitStack() as files:
                    pack = unpack(archive, str(files.enter_context(TemporaryFolder())))
                    self._hosts[key] = Host.of(self._settings, [pack], self._sandbox)
                    weakref.finalize(self._hosts[key], files.pop_all().close)
            return self._hosts[key]


@cache
def _shared_by(_process: int) -> _Shared:
    """A forked process has none of its parent's threads, so it needs its own."""
    return _Shared()


class AgentSandbox:
    """Runs commands and moves files for one trial. All that it holds between commands is a `Disk`."""

    def __init__(self, shared: _Shared, host: Host, grader: Grader) -> None:
        self._shared, self._host, self._grader = shared, host, grader
        self._disk = Disk.of(self._codebase(), _FOLDERS).after("", dict.fromkeys(_LOG_FOLDERS, FOLDER))
        self._turn = asyncio.Lock()

    @classmethod
    async def start(cls, task_folder: Path) -> AgentSandbox:
        """Loads the task in a folder that `tasks harbor` wrote. None of the folder's scripts is run."""
        form = form_in(task_folder)
        with _making_shared:
            shared = _shared_by(os.getpid())
        await shared.run(shared.shell.check_host())
        host = await asyncio.to_thread(shared.host_for, task_folder / "tests" / PACK_ARCHIVE)
        return cls(shared, host, await shared.run(form.grader(host)))

    def _codebase(self) -> Workspace:
        return self._grader.task.served

    async def exec(
        self, command: str, cwd: str | None = None, env: Mapping[str, str] | None = None, seconds: int | None = None
    ) -> Ended:
        """Runs a command with bash. Commands that are sent at the same time take turns.

        Args:
            command: Any number of lines.
            cwd: Where it starts. By default, the top of the codebase.
            env: Variables to add.
            seconds: How much CPU it may use, and how long it may wait. By default, as much as the project's tests may.

        Raises:
            SandboxError: The sandbox itself failed. No command can cause this.
        """
        limits = suite_limits(self._disk.served.layout)
        if seconds:
            limits = replace(limits, cpu_seconds=max(round(seconds), 1), idle_seconds=seconds)
        command = wrapped(command, cwd, env or {})
        async with self._turn:
            try:
                result = await self._shared.run(self._shared.shell.run(self._disk, command, limits))
            except BadInputError as error:
                return Ended("", _REFUSED, str(error))
            self._disk = result.disk
        return Ended(result.output, _STOPPED if result.status is None else result.status, "\n".join(result.notes))

    async def upload_file(self, source: Path, target: str) -> None:
        """Raises `BadInputError` if the target is not in a folder whose files last."""
        if self._disk.entry(target := _absolute(target)) == FOLDER:
            target = f"{target}/{source.name}"
        await self._upload({target: source})

    async def upload_dir(self, source: Path, target: str) -> None:
        if not source.is_dir():
            raise FileNotFoundError(f"{source} is not a folder.")
        places = await asyncio.to_thread(sorted, source.rglob("*"))
        files = (place for place in places if place.is_file() and not place.is_symlink())
        await self._upload({_absolute(f"{target}/{file.relative_to(source).as_posix()}"): file for file in files})

    async def _upload(self, sources: Mapping[str, Path]) -> None:
        files = await asyncio.to_thread(lambda: {path: File(file.read_bytes()) for path, file in sources.items()})
        async with self._turn:
            self._disk = await asyncio.to_thread(self._disk.with_files, files)

    async def download_file(self, source: str, target: Path) -> None:
        entry = self._disk.entry(_absolute(source))
        if not entry or not entry.is_file:
            raise FileNotFoundError(f"{source} is not a plain file in {', '.join(self._disk.folders)}.")
        await asyncio.to_thread(_write, {target: entry.content.data})

    async def download_dir(self, source: str, target: Path) -> None:
        """Leaves out links, git's files, and any name that not every system can hold."""
        if self._disk.entry(folder := _absolute(source)) != FOLDER:
            raise FileNotFoundError(f"{source} is not a folder in {', '.join(self._disk.folders)}.")
        files = self._disk.files_under(folder)
        wanted = (path for path in files if not name_flaw(path) and not is_gits(f"{folder}/{path}"))
        target.mkdir(parents=True, exist_ok=True)
        await asyncio.to_thread(_write, {target / path: files[path] for path in wanted})


class VerifierSandbox(AgentSandbox):
    """Does what the verifier's image would, with the grader of this process.

    The agent's files go straight to the grader, and are not on the disk on which Harbor's own commands run.
    """

    def __init__(self, shared: _Shared, host: Host, grader: Grader) -> None:
        super().__init__(shared, host, grader)
        self._left = submission.LeftBehind(grader.task.served)

    def _codebase(self) -> Workspace:
        return _NO_CODE

    async def exec(
        self, command: str, cwd: str | None = None, env: Mapping[str, str] | None = None, seconds: int | None = None
    ) -> Ended:
        if not command.lstrip("('\"").startswith(f"/tests/{TEST_SCRIPT}"):
            return await super().exec(command, cwd, env, seconds)
        grade = await self._shared.run(submission.grade_of(self._host, self._grader, self._left))
        text = grade_text(grade) + "\n"
        files = {"test-stdout.txt": text.encode(errors="backslashreplace"), **submission.reward_files(grade)}
        async with self._turn:
            paths = {f"{submission.REWARD_FOLDER}/{name}": File(data) for name, data in files.items()}
            self._disk = self._disk.with_files(paths)
        return Ended(text, 0)

    async def upload_file(self, source: Path, target: str) -> None:
        if target == WITNESS_FILE:
            self._left.witness = read_note(source)
        elif target == LOCATION_FILE:
            self._left.location = read_note(source)
        else:
            with contextlib.suppress(BadInputError):  # The agent can leave a file where Harbor expects a folder.
                await super().upload_file(source, target)

    async def upload_dir(self, source: Path, target: str) -> None:
        if target == CODEBASE:
            self._left.codebase = await asyncio.to_thread(read_codebase, source, self._grader.task.served)


def _absolute(path: str) -> str:
    return posixpath.normpath(posixpath.join(CODEBASE, path))


def _write(files: Mapping[Path, bytes]) -> None:
    for file, data in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
