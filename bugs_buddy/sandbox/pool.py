"""A pool of warm workers, each forking a confined child for one run at a time."""

from __future__ import annotations

import asyncio
import json
import logging
import os
import shutil
import sys
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar, get_args

from pydantic import TypeAdapter

from bugs_buddy.core.concurrency import cores
from bugs_buddy.core.config import SandboxLevel
from bugs_buddy.core.errors import SandboxError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.sandbox.cache import doubt_result
from bugs_buddy.sandbox.guest import protocol
from bugs_buddy.sandbox.guest.jobs import Compile, Job, SelfTest
from bugs_buddy.sandbox.guest.protocol import PYTEST_PACKAGES, Ending, Limits, Packages, Program, Request, SeedAndClock
from bugs_buddy.sandbox.guest.scrub import scrub
from bugs_buddy.sandbox.interpreter import Interpreter, files_of, pytest_folders
from bugs_buddy.sandbox.packages import dependency_folder
from bugs_buddy.sandbox.trees import Tree, Trees
from bugs_buddy.sandbox.worker import KilledError, Worker
from bugs_buddy.sandbox.workers import WorkerPool

T = TypeVar("T")
log = logging.getLogger("bugs_buddy")

WEAKNESS: dict[SandboxLevel, str] = {
    "partial": "The sandbox is partial: this kernel has no Landlock, so an agent's code can read this user's files, "
    "the answers and any credentials among them. Rewards can be cheated here.",
    "none": "There is no sandbox: an agent's code can do whatever this user can. Rewards can be cheated here.",
}
_STRONGEST_FIRST: tuple[SandboxLevel, ...] = ("full", "partial", "none")
_EXPECTED_ESCAPES = {"full": [], "partial": ["read"]}
_COMPILING = Limits(cpu_seconds=120, memory_bytes=2 << 30)
_DEFAULT_LIMITS, _DEFAULT_SEED_AND_CLOCK = Limits(), SeedAndClock()
_PLACES_PER_CORE, _WORKERS_PER_CORE, _MOST_WORKERS = 2, 16, 256


@dataclass(frozen=True)
class Run(Generic[T]):
    """What came of one job."""

    ending: Ending
    value: T | None
    """The job's result, if it finished. The code that ran could have forged it."""
    output: str
    limits: Limits
    hit_time_limit: bool = False
    """It finished, but the clock cut some part of it short."""

    @property
    def complaint(self) -> str:
        """Why there is no value, to follow a subject such as "The code"."""
        return {
            "time": f"went over the time limit ({self.limits.cpu_seconds} s of CPU, or "
            f"{self.limits.idle_seconds:g} s of waiting)",
            "memory": f"went over the memory limit ({self.limits.memory_bytes >> 20} MB)",
            "output": f"went over the output limit ({self.limits.output_bytes >> 20} MB)",
            "disk": f"went over the disk limit ({self.limits.disk_bytes >> 20} MB)",
        }.get(self.ending, "ended the process early")


class Runner(Protocol):
    """A sandbox, or something that stands in front of one."""

    async def run(
        self, workspace: Workspace, job: Job[T], limits: Limits = ..., seed_and_clock: SeedAndClock = ...
    ) -> Run[T]: ...


class _Ticket:
    """Lets a caller that has stopped waiting end its run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: Worker | None = None
        self._withdrawn = False

    @contextmanager
    def held_by(self, worker: Worker) -> Iterator[None]:
        with self._lock:
            if self._withdrawn:
                raise SandboxError("The run was cancelled.")
            self._worker = worker
        try:
            yield
        finally:
            with self._lock:
                self._worker = None
                if self._withdrawn:
                    worker.close()

    def withdraw(self) -> None:
        with self._lock:
            self._withdrawn = True
            if self._worker:
                self._worker.kill()


class Sandbox:
    """Runs jobs on untrusted code, each in a confined process of its own.

    It can be used from any event loop, since all blocking work happens on its own threads. Use it with `async with`,
    or call `close`.
    """

    def __init__(
        self,
        weakest: SandboxLevel = "full",
        *,
        strongest: SandboxLevel = "full",
        hash_seed: int = 0,
        can_fork: bool = hasattr(os, "fork"),
        interpreter: Interpreter | None = None,
    ) -> None:
        """Sets up the pool. Workers start when they are first needed.

        Args:
            weakest: The weakest level of confinement to accept. On a machine that offers less, every run is refused.
            strongest: The strongest level to try.
            hash_seed: `PYTHONHASHSEED` for the code that runs.
            can_fork: Whether a worker forks its children. If not, each run starts a new interpreter.
            interpreter: A developer's own Python. Runs can then import its packages, and share what they compile.
        """
        self._weakest, self._strongest, self.interpreter = weakest, strongest, interpreter
        self._level: SandboxLevel | None = None
        self._home = home = Path(tempfile.mkdtemp(prefix="bugs-buddy-")).resolve()
        self._trees = Trees(self._home, precompile=interpreter is None)
        self.most_at_once = min(_WORKERS_PER_CORE * cores(), _MOST_WORKERS)
        self.runs = Counter[tuple[str, str]]()
        """By job and ending."""
        self._threads = ThreadPoolExecutor(self.most_at_once, "sandbox")
        self._workers = WorkerPool(
            max(cores(), 2) if interpreter else _PLACES_PER_CORE * cores(),
            lambda bare: Worker(home, hash_seed, can_fork, Interpreter.bare() if bare else interpreter),
        )
        self._testing = threading.Lock()
        self._clean_up = weakref.finalize(self, _clean_up, self._threads, self._workers, self._home)

    async def __aenter__(self) -> Self:
        try:
            await self.level()
        except BaseException:
            self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def close(self) -> None:
        self._clean_up()

    @property
    def worker_pids(self) -> list[int]:
        return self._workers.pids

    def warm(self, workers: int = 2) -> None:
        """Starts workers while the caller does something else. Any error comes again with the first run."""

        def start_one() -> None:
            with self._workers.one():
                pass

        if not self._workers.pids:
            self._threads.submit(self._self_test)
            for _ in range(workers - 1):
                self._threads.submit(start_one)

    async def level(self) -> SandboxLevel:
        """Returns the confinement that the self-test found to work, unless that is weaker than was asked for."""
        if self._level:
            return self._level
        return await asyncio.wrap_future(self._threads.submit(self._self_test))

    async def run(
        self,
        workspace: Workspace,
        job: Job[T],
        limits: Limits = _DEFAULT_LIMITS,
        seed_and_clock: SeedAndClock = _DEFAULT_SEED_AND_CLOCK,
    ) -> Run[T]:
        """Runs one job on a read-only copy of a workspace.

        Args:
            workspace: The codebase. It is the run's working folder, and can be imported.
            job: What to do there.
            limits: The time, memory, output and disk that the run may use.
            seed_and_clock: Where randomness and the clock begin.

        Returns:
            How the run ended, what it printed, and the job's result if it finished. Whatever the code does, such as
            looping or exiting, is reported here and never raised.

        Raises:
            SandboxError: The sandbox itself failed. The code that ran cannot cause this.
        """
        work = partial(self._run, await self.level(), workspace, job, limits, seed_and_clock)
        return await self._on_a_thread(job.name, work)

    async def run_program(self, program: Program, job: Job[T], limits: Limits) -> Run[T]:
        """Has another language's runtime do a job, under the same confinement. The result is as for `run`."""
        level = await self.level()
        request = Request(job, program.folder, "", [], [], level, limits, _DEFAULT_SEED_AND_CLOCK, program=program)
        return await self._on_a_thread(job.name, partial(self._send, request))

    async def _on_a_thread(self, job: str, work: Callable[[_Ticket], Run[T]]) -> Run[T]:
        ticket = _Ticket()
        try:
            running = self._threads.submit(work, ticket)
        except RuntimeError:
            if self._clean_up.alive:
                raise
            raise SandboxError("The sandbox has been closed.") from None
        try:
            run = await asyncio.wrap_future(running)
        except asyncio.CancelledError:
            if self.interpreter:  # An episode's run is short, and its worker is slow to replace.
                ticket.withdraw()
            raise
        except SandboxError:
            self.runs[job, "failed"] += 1
            raise
        self.runs[job, run.ending] += 1
        if run.ending != "finished" or run.hit_time_limit:
            doubt_result()
        return run

    def _self_test(self) -> SandboxLevel:
        with self._testing:
            if self._level:
                return self._level
            with self._workers.one():  # If none starts, that is the error to give.
                levels = _STRONGEST_FIRST[_STRONGEST_FIRST.index(self._strongest) :]
            level = next(level for level in levels if level == "none" or self._holds(level))
            if _STRONGEST_FIRST.index(level) > _STRONGEST_FIRST.index(self._weakest):
                raise SandboxError(
                    f"This machine offers the sandbox level {level!r}, and at least {self._weakest!r} is required. "
                    f"{WEAKNESS[level]} Run the container from the Dockerfile on a Linux kernel with Landlock, or "
                    f"accept the risk with BUGS_BUDDY_SANDBOX={level}. Give that to `docker run` with -e, or to a "
                    "Hugging Face Space under Settings, Variables and secrets."
                )
            if level in WEAKNESS:
                log.warning(WEAKNESS[level])
            self._level = level
            return level

    def _holds(self, level: SandboxLevel) -> bool:
        if sys.platform != "linux":
            return False
        forbidden_file = self._home / "outside"
        forbidden_file.write_bytes(b"")
        try:
            run = self._run(level, Workspace({}), SelfTest(str(forbidden_file)), Limits(), SeedAndClock(), _Ticket())
        except SandboxError as error:
            log.info("The sandbox level %r does not work here. %s", level, error)
            return False
        return run.value == _EXPECTED_ESCAPES[level]

    def _run(
        self,
        level: SandboxLevel,
        workspace: Workspace,
        job: Job[T],
        limits: Limits,
        seed_and_clock: SeedAndClock,
        ticket: _Ticket,
    ) -> Run[T]:
        def request(tree: Tree, job: Job[Any], limits: Limits) -> Request:
            roots, packages = list(workspace.layout.import_roots), self._packages(job)
            return Request(
                job, str(tree.project), tree.compiled, roots, tree.provides, level, limits, seed_and_clock, packages
            )

        def compile_files(tree: Tree, files: dict[str, bool]) -> dict[str, str]:
            return self._send(request(tree, Compile(files), _COMPILING), ticket).value or {}

        try:
            with self._trees.use(workspace, compile_files) as tree:
                running = self._with_imports(request(tree, job, limits), workspace, tree)
                return self._send(running, ticket)
        except OSError as error:
            raise SandboxError(f"The sandbox failed: {error.strerror}. Check the space for temporary files.") from error

    def _with_imports(self, request: Request, workspace: Workspace, tree: Tree) -> Request:
        """Adds what the codebase needs to be imported. Compiling never gets this, since its results are shared."""
        request = replace(request, environment=workspace.layout.environment)
        if self.interpreter:
            return request
        if pins := workspace.layout.requirements:
            request = replace(request, dependencies=str(dependency_folder(pins, tree.library)))
        if not set(PYTEST_PACKAGES).isdisjoint(tree.provides):  # A warm worker has a healthy copy in its heap.
            others = [name for name in (*PYTEST_PACKAGES, "py") if name not in tree.provides]
            request = replace(request, pytest_files=files_of(*others))
        return request

    def _packages(self, job: Job[Any]) -> Packages | None:
        if not self.interpreter:
            return None
        (bytecode := self._home / "bytecode").mkdir(exist_ok=True)
        tools = self.interpreter.engine_folders() if job.uses_engines else pytest_folders()
        return Packages(list(self.interpreter.path), tools, str(bytecode))

    def _send(self, request: Request, ticket: _Ticket) -> Run[Any]:
        try:
            return self._send_once(request, ticket)
        except KilledError:  # No code can bring that about, and a run leaves nothing behind, so it can be repeated.
            return self._send_once(request, ticket)

    def _send_once(self, request: Request, ticket: _Ticket) -> Run[Any]:
        with tempfile.TemporaryDirectory(dir=self._home, ignore_cleanup_errors=True) as name:
            folder, limits = Path(name), request.limits
            (folder / protocol.SCRATCH_FOLDER).mkdir()
            (folder / protocol.REQUEST_FILE).write_bytes(request.encode())
            with self._workers.one(bare=request.pytest_files is not None) as (worker, on_slow), ticket.held_by(worker):
                ending, hit_time_limit = worker.run(folder, limits, on_slow)
            with (folder / protocol.OUTPUT_FILE).open("rb") as file:
                printed = file.read(limits.output_bytes).decode(errors="replace")
            output = scrub(printed, request.project, str(folder / protocol.SCRATCH_FOLDER))
            if ending != "finished":
                return Run(ending, None, output, limits)
            try:
                answer = json.loads((folder / protocol.RESULT_FILE).read_bytes())
                value = result_adapter(type(request.job)).validate_python(answer)
            except (ValueError, RecursionError):
                return Run("exited", None, output, limits)
            return Run(ending, value, output, limits, hit_time_limit)


@cache
def result_adapter(job: type) -> TypeAdapter[Any]:
    """Returns the validator for a class of job: `Job[list[str]]` gives one for `list[str]`."""
    (result_type,) = get_args(vars(job)["__orig_bases__"][0])
    return TypeAdapter(result_type)


def _clean_up(threads: ThreadPoolExecutor, workers: WorkerPool, home: Path) -> None:
    workers.kill()
    threads.shutdown(wait=not threading.current_thread().name.startswith("sandbox"), cancel_futures=True)
    workers.close()
    shutil.rmtree(home, ignore_errors=True)
