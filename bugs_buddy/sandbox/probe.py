"""Finds out, by trying, which kinds of confinement work on this host."""

from __future__ import annotations

import logging
import os
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bugs_buddy.core.config import SandboxLevel
from bugs_buddy.core.errors import SandboxError, shortened
from bugs_buddy.sandbox.guest.jobs import SelfTest
from bugs_buddy.sandbox.guest.protocol import Confinement, Method
from bugs_buddy.sandbox.health import shows_cleaning
from bugs_buddy.sandbox.temporary import TemporaryFolder

log = logging.getLogger("bugs_buddy")
LEVELS: tuple[SandboxLevel, ...] = ("full", "partial", "none")
"""The strongest comes first."""
METHODS: tuple[Method, ...] = ("landlock", "namespaces", "chroot")
"""The quickest comes first."""
WEAKNESS: dict[SandboxLevel, str] = {
    "partial": "The sandbox is partial: this host offers no way to confine files, so an agent's code can read this "
    "user's files, the answers and any credentials among them. Rewards can be cheated here.",
    "none": "There is no sandbox: an agent's code can do whatever this user can. Rewards can be cheated here.",
}
# What the self-test must be able to do. It must be able to do nothing else, but it need not be able to move a file.
_AT_PARTIAL, _AT_FULL = {"import", "read another file"}, {"import", "write a temporary file"}
_IN_A_SESSION, _WITH_SOCKETS, _MOVE = {"fork", "start Python"}, {"make a socket", "connect to itself"}, "move a file"


@dataclass(frozen=True)
class Sessions:
    """What a host offers to a project that needs more than the quick path."""

    available: bool
    has_sockets: bool
    """Whether a session gets a network of its own. If not, it can make no socket."""


RunSelfTest = Callable[[Confinement, SelfTest, bool], list[str]]
"""Does the job under a confinement, as a session or not, and raises `SandboxError` if it cannot."""


class Probe:
    """Runs the self-test under each kind of confinement, once, and keeps what it finds. Every method blocks.

    Attributes:
        home: The sandbox's folder, to which each confinement is tied.
        for_quick_path: What `quick_path` has found.
        for_sessions: What `session` has found.
        problems: Why each kind that was tried and passed over does not work.
    """

    def __init__(self, weakest: SandboxLevel, strongest: SandboxLevel, methods: Sequence[Method]) -> None:
        """Takes the arguments of the same names that `Sandbox` has."""
        self.home = TemporaryFolder()
        self._weakest, self._strongest, self._methods = weakest, strongest, methods
        self.for_quick_path: Confinement | None = None
        self.for_sessions: Confinement | None = None
        self.problems: list[str] = []
        self._has_tested_sessions = False
        self._lock = threading.Lock()

    @property
    def _home(self) -> Path:
        return self.home.path

    def replace_cleaned_home(self) -> None:
        """Starts afresh in a new folder, if files have been cleaned out of the old one."""
        with self._lock:
            if not self.home.is_whole:
                self.for_quick_path, self.for_sessions, self._has_tested_sessions = None, None, False
                self.problems.clear()
                self.home.remove()
                self.home = TemporaryFolder()

    def quick_path(self, run: RunSelfTest) -> Confinement:
        """Returns the strongest confinement that works, and of those the quickest. Raises if that is too weak."""
        with self._lock:
            if not self.for_quick_path:
                home = str(self._home)
                kinds = [Confinement("full", home, method) for method in self._methods if self._strongest == "full"]
                if self._strongest != "none":
                    kinds.append(Confinement("partial", home))
                found = self._first(kinds, run, is_session=False) or Confinement("none", home)
                self._require_level(found.level)
                self.for_quick_path = found
            return self.for_quick_path

    def session(self, run: RunSelfTest) -> Confinement | None:
        """Returns the best confinement for a session, if any works. Only namespaces can keep sockets private."""
        with self._lock:
            if not self._has_tested_sessions:
                kinds = [Confinement("full", str(self._home), method) for method in self._methods]
                if "namespaces" in self._methods:
                    kinds.insert(0, Confinement("full", str(self._home), "namespaces", has_sockets=True))
                self.for_sessions = self._first(kinds, run, is_session=True)
                self._has_tested_sessions = True
            return self.for_sessions

    def _require_level(self, level: SandboxLevel) -> None:
        if LEVELS.index(level) > LEVELS.index(self._weakest):
            raise SandboxError(
                f"This machine offers the sandbox level {level!r}, and at least {self._weakest!r} is required. "
                f"{WEAKNESS[level]} `bugs-buddy doctor` says what to change. Or run the container from the "
                f"Dockerfile on a Linux kernel with Landlock, or accept the risk with BUGS_BUDDY_SANDBOX={level}. "
                "Give that to `docker run` with -e, or to a Hugging Face Space under Settings, Variables and secrets."
            )
        if level in WEAKNESS:
            log.warning(WEAKNESS[level])

    def _first(self, kinds: Sequence[Confinement], run: RunSelfTest, is_session: bool) -> Confinement | None:
        for kind in kinds:
            try:
                return self._tested(kind, run, is_session)
            except SandboxError as error:
                # Such a failure says nothing of this kind, so a weaker one must not win.
                if shows_cleaning(error, self.home) or not self.home.is_whole:
                    raise
                self.problems.append(shortened(str(error).splitlines()[-1], 200))
        return None

    def _tested(self, kind: Confinement, run: RunSelfTest, is_session: bool) -> Confinement:
        if sys.platform != "linux":
            raise SandboxError("This is not Linux.")
        if kind.method == "chroot":
            kind = self._with_jail(kind)
        forbidden_file = self._home / "outside"
        forbidden_file.write_bytes(b"")
        worked = set(run(kind, SelfTest(str(forbidden_file)), is_session))
        expected = set(_AT_FULL if kind.method else _AT_PARTIAL)
        expected.update(_IN_A_SESSION if is_session else (), _WITH_SOCKETS if kind.has_sockets else ())
        if escapes := worked - expected - {_MOVE}:
            raise SandboxError(f"A run could {', and '.join(sorted(escapes))}.")
        if failures := expected - worked:
            raise SandboxError(f"A run could not {', or '.join(sorted(failures))}.")
        return replace(kind, can_move_files=_MOVE in worked or not kind.method)

    def _with_jail(self, kind: Confinement) -> Confinement:
        """Makes a home for runs inside the jail, and a link by which it has the same path outside."""
        from bugs_buddy.sandbox.guest.jail import make_passable

        if os.geteuid() != 0:
            raise SandboxError("This process is not root.")
        jail, home = self._home / "jail", self._home / "jailed"
        if not home.exists():
            make_passable(f"{jail}{home}")
            home.symlink_to(f"{jail}{home}")
        return replace(kind, home=str(home), jail=str(jail))
