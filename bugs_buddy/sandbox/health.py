"""Says whether a sandbox can make runs, and repeats the work under which temporary files were cleaned away."""

from __future__ import annotations

import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from bugs_buddy.core.errors import SandboxError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.sandbox.guest.jobs import Compile
from bugs_buddy.sandbox.temporary import CleanedError, TemporaryFolder

T = TypeVar("T")
_MOST_TRIES = 3


class _Sandbox(Protocol):
    """What this needs of `pool.Sandbox`, which imports it."""

    has_failed: bool

    @property
    def home(self) -> TemporaryFolder: ...

    @property
    def is_closed(self) -> bool: ...

    async def level(self) -> object: ...

    async def run(self, workspace: Workspace, job: Compile) -> object: ...


async def check_health(sandbox: _Sandbox) -> None:
    """Raises `SandboxError` unless runs can be made. It makes one only if the last failed, so it seldom waits."""
    await sandbox.level()
    with as_sandbox_error(), tempfile.TemporaryFile(dir=sandbox.home.path, buffering=0) as file:
        file.write(bytes(4096))
    if sandbox.has_failed:
        await sandbox.run(Workspace({}), Compile({}))


async def despite_cleaning(sandbox: _Sandbox, work: Callable[[], Awaitable[T]]) -> T:
    """Does the work again, in a new folder, if a cleaner has been at the old one. It may have missed some files.

    The work raises `CleanedError` if it finds files gone, as it can before the cleaner has reached the folder's marker.
    """
    for _ in range(_MOST_TRIES):
        await sandbox.level()  # This replaces a folder that is no longer whole.
        home = sandbox.home
        try:
            result = await work()
            if home.is_whole or sandbox.is_closed:
                return result
        except SandboxError as error:
            if shows_cleaning(error, home):
                home.give_up()
            if home.is_whole or sandbox.is_closed:  # Closing removes the folder too.
                raise
    raise CleanedError


def shows_cleaning(error: SandboxError, home: TemporaryFolder) -> bool:
    """Says whether an error came of a file that has gone from this folder."""
    if isinstance(cause := error.__cause__, FileNotFoundError):
        return str(cause.filename).startswith(str(home.path))
    return isinstance(error, CleanedError)


@contextmanager
def as_sandbox_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SandboxError(f"The sandbox failed: {error.strerror}. Check the space for temporary files.") from error
