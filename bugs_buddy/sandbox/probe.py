"""Finds out, by trying, which kinds of confinement work on this host."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bugs_buddy.core.config import SandboxLevel
from bugs_buddy.core.errors import SandboxError, shortened
from bugs_buddy.sandbox.guest.jobs import SelfTest
from bugs_buddy.sandbox.guest.protocol import Confinement, Method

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


class Probe:
    """Runs the self-test under each kind of confinement. Every method blocks."""

    def __init__(
        self, home: Path, run: Callable[[Confinement, SelfTest, bool], list[str]], problems: list[str]
    ) -> None:
        """Takes the sandbox's folder, and a list to which it adds why each kind that fails does so.

        `run` does the job under a confinement, as a session or not, and raises `SandboxError` if it cannot.
        """
        self._home, self._run, self._problems = home, run, problems

    def quick_path(self, strongest: SandboxLevel, methods: Sequence[Method]) -> Confinement:
        """Returns the strongest confinement that works, and of those the quickest."""
        kinds = [Confinement("full", str(self._home), method) for method in methods if strongest == "full"]
        if strongest != "none":
            kinds.append(Confinement("partial", str(self._home)))
        return self._first(kinds, is_session=False) or Confinement("none", str(self._home))

    def session(self, methods: Sequence[Method]) -> Confinement | None:
        """Returns the best confinement for a session, if any works. Only namespaces can keep sockets private."""
        kinds = [Confinement("full", str(self._home), method) for method in methods]
        if "namespaces" in methods:
            kinds.insert(0, Confinement("full", str(self._home), "namespaces", has_sockets=True))
        return self._first(kinds, is_session=True)

    def _first(self, kinds: Sequence[Confinement], is_session: bool) -> Confinement | None:
        for kind in kinds:
            try:
                return self._tested(kind, is_session)
            except SandboxError as error:
                self._problems.append(shortened(str(error).splitlines()[-1], 200))
        return None

    def _tested(self, kind: Confinement, is_session: bool) -> Confinement:
        if sys.platform != "linux":
            raise SandboxError("This is not Linux.")
        if kind.method == "chroot":
            kind = self._with_jail(kind)
        forbidden_file = self._home / "outside"
        forbidden_file.write_bytes(b"")
        worked = set(self._run(kind, SelfTest(str(forbidden_file)), is_session))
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
