"""A pool of warm workers, each forking a confined child for one run at a time."""

from __future__ import annotations

import asyncio
import os
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from bugs_buddy.core.concurrency import cores
from bugs_buddy.core.config import SandboxLevel, Settings
from bugs_buddy.core.errors import SandboxError
from bugs_buddy.core.layout import Layout
from bugs_buddy.core.store import Store
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.sandbox.cache import doubt_result
from bugs_buddy.sandbox.guest.jobs import Compile, Job, SelfTest
from bugs_buddy.sandbox.guest.protocol import (
    BYTECODE,
    Confinement,
    Limits,
    Method,
    Mounts,
    Packages,
    Program,
    Request,
    SeedAndClock,
)
from bugs_buddy.sandbox.health import as_sandbox_error, despite_cleaning
from bugs_buddy.sandbox.imports import with_imports
from bugs_buddy.sandbox.interpreter import Interpreter, pytest_folders
from bugs_buddy.sandbox.probe import METHODS, Probe, Sessions
from bugs_buddy.sandbox.runs import Run, read_run, write_request
from bugs_buddy.sandbox.temporary import TemporaryFolder
from bugs_buddy.sandbox.trees import Tree, Trees
from bugs_buddy.sandbox.worker import KilledError, Worker
from bugs_buddy.sandbox.workers import Ticket, WorkerPool

T = TypeVar("T")

_COMPILING = Limits(cpu_seconds=120, memory_bytes=2 << 30)
_PROBING = Limits(cpu_seconds=60)
_DEFAULT_LIMITS, _DEFAULT_SEED_AND_CLOCK = Limits(), SeedAndClock()
_NEEDS_A_SESSION = "This codebase starts processes or writes beside its own files, so it"
_PLACES_PER_CORE, _WORKERS_PER_CORE, _MOST_WORKERS = 2, 16, 256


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
        methods: Sequence[Method] = METHODS,
        hash_seed: int = 0,
        can_fork: bool = hasattr(os, "fork"),
        interpreter: Interpreter | None = None,
        store: Store | None = None,
    ) -> None:
        """Sets up the pool. Workers start when they are first needed.

        Args:
            weakest: The weakest level of confinement to accept. On a machine that offers less, every run is refused.
            strongest: The strongest level to try.
            methods: The ways to reach `full` that may be tried, in order.
            hash_seed: `PYTHONHASHSEED` for the code that runs.
            can_fork: Whether a worker forks its children. If not, each run starts a new interpreter.
            interpreter: A developer's own Python. Runs can then import its packages, and share what they compile.
            store: Keeps what need not be done again after a restart.
        """
        self.interpreter, self.hash_seed, self.store = interpreter, hash_seed, store
        # A developer's own code may read the system's libraries whole, which is too much to put in a jail.
        usable = [method for method in methods if method != "chroot" or not interpreter]
        self._probe = probe = Probe(weakest, strongest, usable)
        self.problems = probe.problems
        self._trees = Trees(interpreter is None, store)
        self.most_at_once = min(_WORKERS_PER_CORE * cores(), _MOST_WORKERS)
        self.runs = Counter[tuple[str, str]]()
        """By job and ending."""
        self._threads = ThreadPoolExecutor(self.most_at_once, "sandbox")
        self._workers = WorkerPool(
            max(cores(), 2) if interpreter else _PLACES_PER_CORE * cores(),
            lambda bare: Worker(probe.home.path, hash_seed, can_fork, Interpreter.bare() if bare else interpreter),
        )
        self._clean_up = weakref.finalize(self, _clean_up, self._threads, self._workers, probe)
        self.has_failed = False
        """Whether the sandbox itself failed in its last run."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Returns a sandbox for episodes, with the user's store."""
        return cls(settings.sandbox, store=Store.of(settings))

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
    def is_closed(self) -> bool:
        return not self._clean_up.alive

    @property
    def home(self) -> TemporaryFolder:
        """The folder that holds its files. A new one takes its place after a cleaning."""
        return self._probe.home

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
        return (await self._confinement()).level

    async def sessions(self) -> Sessions:
        """Says what this host offers to a workspace whose layout has `needs_session`."""
        found = await self._session_confinement()
        return Sessions(bool(found), bool(found and found.has_sockets))

    async def _confinement(self) -> Confinement:
        if (found := self._probe.for_quick_path) and (self.home.is_whole or self.is_closed):
            return found
        return await asyncio.wrap_future(self._threads.submit(self._self_test))

    async def _session_confinement(self) -> Confinement | None:
        if (found := self._probe.for_sessions) and (self.home.is_whole or self.is_closed):
            return found
        return await asyncio.wrap_future(self._threads.submit(self._test_sessions))

    async def run(
        self,
        workspace: Workspace,
        job: Job[T],
        limits: Limits = _DEFAULT_LIMITS,
        seed_and_clock: SeedAndClock = _DEFAULT_SEED_AND_CLOCK,
    ) -> Run[T]:
        """Runs one job on a copy of a workspace.

        The copy is read-only, and the job can start no process. But if the layout has `needs_session`, the run is a
        session: it can write in its copy, start programs, and use sockets where the host can keep them private.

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

        async def once() -> Run[T]:
            if workspace.layout.needs_session:
                confinement = await self.for_sessions(_NEEDS_A_SESSION)
            else:
                confinement = await self._confinement()
            work = partial(self._run, confinement, workspace, job, limits, seed_and_clock)
            return await self._on_a_thread(job.name, work)

        return await despite_cleaning(self, once)

    async def compiled_paths(self, workspace: Workspace) -> frozenset[str]:
        """Makes a workspace ready for runs, and returns the files that this has shown to compile."""

        def work(confinement: Confinement) -> frozenset[str]:
            with as_sandbox_error(), self._tree(confinement, workspace, Ticket()) as tree:
                return tree.compiled_paths

        async def once() -> frozenset[str]:
            return await asyncio.wrap_future(self._threads.submit(work, await self._confinement()))

        return await despite_cleaning(self, once)

    async def for_sessions(self, subject: str) -> Confinement:
        """Returns how sessions are confined. If the host has none, the error says that `subject` needs them."""
        if confinement := await self._session_confinement():
            return confinement
        raise SandboxError(
            f"{subject} needs the sandbox's sessions, which this host does not offer. `bugs-buddy doctor` says what "
            "to change."
        )

    async def run_in(self, mounts: Mounts, job: Job[T], limits: Limits, warm_for: Workspace | None = None) -> Run[T]:
        """Runs a job as a session that works in the caller's folders, and leaves its changes there.

        Args:
            mounts: The folders, and the paths at which the session sees them.
            job: What to do there. It sets up for itself whatever Python it runs.
            limits: As for `run`.
            warm_for: With this, the job has pytest imported, and finds this workspace's bytecode at `BYTECODE`.
                Without it, the job starts sooner.

        Returns:
            As for `run`, except that the output is exactly what was printed.

        Raises:
            SandboxError: The sandbox itself failed, and the folders may hold part of the run's work.
        """
        confinement = await self.for_sessions("This job")

        def send(mounts: Mounts, ticket: Ticket) -> Run[T]:
            confined = replace(confinement, has_sockets=confinement.has_sockets and mounts.wants_sockets)
            request = Request(job, "", "", [], [], confined, limits, _DEFAULT_SEED_AND_CLOCK, mounts=mounts)
            return self._send_once(request, ticket, bare=warm_for is None)

        def work(ticket: Ticket) -> Run[T]:
            with as_sandbox_error():
                if warm_for is None:
                    return send(mounts, ticket)
                with self._tree(confinement, warm_for, ticket) as tree:
                    return send(replace(mounts, readable={**mounts.readable, BYTECODE: tree.compiled}), ticket)

        return await self._on_a_thread(job.name, work)

    async def run_program(self, program: Program, job: Job[T], limits: Limits) -> Run[T]:
        """Has another language's runtime do a job, under the same confinement. The result is as for `run`."""
        confinement = await self._confinement()
        request = Request(
            job, program.folder, "", [], [], confinement, limits, _DEFAULT_SEED_AND_CLOCK, program=program
        )
        return await self._on_a_thread(job.name, partial(self._send, request))

    async def _on_a_thread(self, job: str, work: Callable[[Ticket], Run[T]]) -> Run[T]:
        ticket = Ticket()
        try:
            running = self._threads.submit(work, ticket)
        except RuntimeError:
            if not self.is_closed:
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
            self.has_failed = True
            raise
        self.has_failed = False
        self.runs[job, run.ending] += 1
        if run.ending != "finished" or run.hit_time_limit:
            doubt_result()
        return run

    def _self_test(self) -> Confinement:
        with as_sandbox_error():
            if not self.is_closed:
                self._probe.replace_cleaned_home()
            with self._workers.one():  # If none starts, that is the error to give.
                pass
            return self._probe.quick_path(self._run_self_test)

    def _test_sessions(self) -> Confinement | None:
        is_possible = self._self_test().level == "full" and not self.interpreter
        return self._probe.session(self._run_self_test) if is_possible else None

    def _run_self_test(self, confinement: Confinement, job: SelfTest, is_session: bool) -> list[str]:
        empty = Workspace({}, Layout(needs_session=is_session))
        done = self._run(confinement, empty, job, _PROBING, SeedAndClock(), Ticket())
        if done.value is None:
            raise SandboxError(f"The self-test {done.complaint}.\n{done.output}".strip())
        return done.value

    def _run(
        self,
        confinement: Confinement,
        workspace: Workspace,
        job: Job[T],
        limits: Limits,
        seed_and_clock: SeedAndClock,
        ticket: Ticket,
    ) -> Run[T]:
        with as_sandbox_error(), self._tree(confinement, workspace, ticket) as tree:
            request = self._request(confinement, workspace, tree, job, limits)
            request = replace(request, seed_and_clock=seed_and_clock, environment=workspace.layout.environment)
            if not self.interpreter:
                request = with_imports(request, workspace, tree)
            return self._send(request, ticket)

    def _tree(self, confinement: Confinement, workspace: Workspace, ticket: Ticket) -> AbstractContextManager[Tree]:
        def compile_files(tree: Tree, files: dict[str, bool]) -> dict[str, str]:
            # Its results are shared and stored, so no module of the workspace may stand in for one that it imports.
            offline = replace(confinement, has_sockets=False)
            request = self._request(offline, workspace, tree, Compile(files), _COMPILING)
            return self._send(replace(request, import_roots=[], provides=[]), ticket).value or {}

        return self._trees.use(workspace, confinement, compile_files)

    def _request(
        self, confinement: Confinement, workspace: Workspace, tree: Tree, job: Job[Any], limits: Limits
    ) -> Request:
        roots, packages, clock = list(workspace.layout.import_roots), self._packages(job), _DEFAULT_SEED_AND_CLOCK
        return Request(
            job, str(tree.project), tree.compiled, roots, tree.provides, confinement, limits, clock, packages
        )

    def _packages(self, job: Job[Any]) -> Packages | None:
        if not self.interpreter:
            return None
        (bytecode := self.home.path / "bytecode").mkdir(exist_ok=True)
        tools = [*(self.interpreter.engine_folders() if job.uses_engines else ()), *pytest_folders()]
        return Packages(list(self.interpreter.path), tools, str(bytecode))

    def _send(self, request: Request, ticket: Ticket) -> Run[Any]:
        bare = request.pytest_files is not None
        try:
            return self._send_once(request, ticket, bare)
        except KilledError:  # No code can bring that about, and a run leaves nothing behind, so it can be repeated.
            return self._send_once(request, ticket, bare)

    def _send_once(self, request: Request, ticket: Ticket, bare: bool) -> Run[Any]:
        with tempfile.TemporaryDirectory(dir=request.confinement.home, ignore_cleanup_errors=True) as name:
            request = write_request(folder := Path(name), request)
            with self._workers.one(bare) as (worker, on_slow), ticket.held_by(worker):
                ending, hit_time_limit = worker.run(folder, request.limits, request.is_session, on_slow)
            return read_run(folder, request, ending, hit_time_limit)


def _clean_up(threads: ThreadPoolExecutor, workers: WorkerPool, probe: Probe) -> None:
    workers.kill()
    threads.shutdown(wait=not threading.current_thread().name.startswith("sandbox"), cancel_futures=True)
    workers.close()
    probe.home.remove()
