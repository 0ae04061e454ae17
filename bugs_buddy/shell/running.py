"""Runs commands on disks."""

from __future__ import annotations

import asyncio
import re
import threading
import weakref
from dataclasses import dataclass, replace
from functools import cache, partial

from cachetools import LRUCache

from bugs_buddy.core.errors import BadInputError, SandboxError, shortened
from bugs_buddy.core.layout import Layout
from bugs_buddy.core.memory import SharedCache
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.python.suite import suite_limits
from bugs_buddy.sandbox import Limits, Sandbox
from bugs_buddy.sandbox.cache import ResultCache
from bugs_buddy.sandbox.guest.protocol import Confinement
from bugs_buddy.sandbox.health import as_sandbox_error, despite_cleaning
from bugs_buddy.sandbox.worker import KilledError
from bugs_buddy.shell.checkout import Checkout
from bugs_buddy.shell.disk import Disk, Owner
from bugs_buddy.shell.guest.jobs import RunCommand
from bugs_buddy.shell.guest.places import TEMPORARY
from bugs_buddy.shell.image import Image
from bugs_buddy.shell.keeping import Kept, kept_changes
from bugs_buddy.shell.varying_text import varying_parts, with_varying_parts_pinned

MAX_COMMAND_BYTES = 100_000  # Linux takes 128 KB as one argument.
_MOST_IMAGE_BYTES = _MOST_IDLE_BYTES = 256 << 20  # They are on disk too.
_SELF_TEST = f"cd {TEMPORARY} && touch file && chmod +x file && test -x file && env pwd -P"
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")
_STARTS_PYTHON = re.compile(r"(?<![\w-])(python[\d.]*|py\.?test)(?![\w./-])")


@dataclass(frozen=True)
class CommandResult:
    output: str
    """What the command printed, with its errors where they came."""
    status: int | None
    """Its exit status, or None if it went over a limit."""
    notes: list[str]
    """Which limit that was, and which of its files were not kept."""
    disk: Disk


@dataclass(frozen=True)
class _Outcome:
    """A result as it is cached, with only what the command changed."""

    output: str
    status: int | None
    kept: Kept


class Shell:
    """Runs commands for any number of disks, and holds no process between them. Use it from one event loop."""

    def __init__(self, sandbox: Sandbox, cache: ResultCache | None = None) -> None:
        """With a `cache`, the same commands in the same order are run once, and so give the same bytes."""
        self._sandbox, self._cache = sandbox, cache or ResultCache()
        self._works, self._checking = False, asyncio.Lock()
        self._lock = threading.Lock()
        self._images = SharedCache[Workspace, Image](_bytes_of, _MOST_IMAGE_BYTES)
        self._idle: LRUCache[weakref.ref[Owner], Checkout] = LRUCache(_MOST_IDLE_BYTES, _room_taken)

    async def check_host(self) -> None:
        """Raises `SandboxError`, which says what to change, unless this host can run commands.

        Without this, a host's fault would look like the command's own.
        """
        async with self._checking:
            if self._works:
                return
            tried = await asyncio.shield(self._outcome(Disk.of(Workspace({})), _SELF_TEST, suite_limits(Layout())))
            if tried.output != f"{TEMPORARY}\n":
                last_words = shortened(tried.output.strip().rpartition("\n")[2], 200)
                raise SandboxError(
                    f"The shell does not work on this host: {last_words or 'bash printed nothing'}. It needs /bin/bash "
                    "and coreutils. If they are there, allow user namespaces, as `bugs-buddy doctor` describes."
                )
            self._works = True

    async def run(self, disk: Disk, command: str, limits: Limits | None = None) -> CommandResult:
        """Runs a command with bash. It starts at the top of the codebase, and has no input.

        Args:
            disk: The files that it finds.
            command: Any number of lines.
            limits: By default, those for the codebase's tests. They hold for all its processes together.

        Returns:
            Its output and exit status, and the files that it left. A command that went over a limit leaves the files
            that it had written by then.

        Raises:
            BadInputError: The command is too long, or holds a null character or a lone surrogate.
            SandboxError: The sandbox itself failed. The command can be run again.
        """
        if "\0" in command:
            raise BadInputError("The command holds a null character. Write it as an escape, such as with printf '\\0'.")
        if _HALF_A_CHARACTER.search(command):
            raise BadInputError(
                "The command holds half of a character, a lone surrogate. Write it whole, or escape it."
            )
        if len(command.encode()) > MAX_COMMAND_BYTES:
            raise BadInputError(f"The command is over the limit of {MAX_COMMAND_BYTES:,} bytes. Send it in parts.")
        await self.check_host()
        allowed = limits or suite_limits(disk.served.layout)
        key = "bash", disk.served.digest, disk.served.layout, disk.folders, disk.history, command, allowed
        # Even if the caller gives up, the checkout must stay until the command's processes have ended.
        outcome = await self._cache.get(
            key, lambda: asyncio.shield(self._outcome(disk, command, allowed)), lambda done: done.kept.size
        )
        kept = outcome.kept
        if kept.changes or kept.forgotten:
            after = await asyncio.to_thread(disk.after, command, kept.changes, kept.forgotten)
        else:
            after = disk.after(command, {})
        return CommandResult(outcome.output, outcome.status, kept.notes, after)

    async def _outcome(self, disk: Disk, command: str, limits: Limits) -> _Outcome:
        once = partial(despite_cleaning, self._sandbox, partial(self._run_once, disk, command, limits))
        try:
            return await once()
        except KilledError:  # No command can bring that about, and its checkout is not used again.
            return await once()

    async def _run_once(self, disk: Disk, command: str, limits: Limits) -> _Outcome:
        checkout = await asyncio.to_thread(self._check_out, disk, await self._sandbox.for_sessions("The shell"))
        is_warm = checkout.image.can_start_warm and bool(_STARTS_PYTHON.search(command))
        job = RunCommand(command, checkout.image.variables, limits.output_bytes, is_warm)
        run = await self._sandbox.run_in(checkout.mounts(), job, limits, disk.served if is_warm else None)
        output, kept = await asyncio.to_thread(self._check_in, checkout, disk, command, run.output)
        if run.value is None:
            kept = replace(kept, notes=[f"The command {run.complaint}, and was stopped.", *kept.notes])
        return _Outcome(output, run.value, kept)

    def _check_out(self, disk: Disk, confinement: Confinement) -> Checkout:
        with self._lock:
            checkout = self._idle.pop(weakref.ref(disk.owner), None)
            for owner in [owner for owner in self._idle if owner() is None]:
                del self._idle[owner]
        with as_sandbox_error():
            if not checkout or not checkout.is_whole or not checkout.image.exists:
                checkout = Checkout(self._image(disk.served, confinement), disk.folders, confinement)
            checkout.restore(disk)
        return checkout

    def _image(self, served: Workspace, confinement: Confinement) -> Image:
        image = self._images.get(served)
        if not image or not image.exists:
            image = self._images[served] = Image(served, confinement, self._sandbox.hash_seed)
        return image

    def _check_in(self, checkout: Checkout, disk: Disk, command: str, output: str) -> tuple[str, Kept]:
        with as_sandbox_error():
            kept = kept_changes(checkout, disk)
            checkout.check_for_cleaning()

        @cache
        def in_files() -> set[str]:
            edited = (file.data.decode("latin-1") for file in _edited_files(disk))
            return checkout.image.varying_parts.union(*map(varying_parts, edited))

        output = with_varying_parts_pinned(checkout.as_seen(output), lambda part: part in in_files() or part in command)
        if checkout.is_sound and not kept.notes:
            with self._lock:
                self._idle[weakref.ref(disk.owner)] = checkout
        else:
            checkout.remove()  # Or it would be left to the event loop, which holds it last.
        return output, kept


def _bytes_of(image: Image) -> int:
    """Counts the files that it keeps alive, which a variant shares with nothing. There is always room for a few."""
    held = sum(1000 + 4 * len(entry.content.data) for entry in image.entries.values())
    return min(max(held, _MOST_IMAGE_BYTES // 256), _MOST_IMAGE_BYTES // 8)


def _room_taken(checkout: Checkout) -> int:
    """Even the largest codebase has room for a few checkouts."""
    return min(checkout.size, _MOST_IDLE_BYTES // 8)


def _edited_files(disk: Disk) -> list[File]:
    return [
        disk.workspace.files[path] for path in disk.workspace.changed_since(disk.served) if path in disk.workspace.files
    ]
