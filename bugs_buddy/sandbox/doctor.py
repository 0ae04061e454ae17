"""Works out what this host offers the sandbox, and what to change to get more."""

from __future__ import annotations

import contextlib
import logging
import os
import platform
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bugs_buddy.core.config import SandboxLevel
from bugs_buddy.sandbox.guest.protocol import Method
from bugs_buddy.sandbox.pool import Sandbox
from bugs_buddy.sandbox.probe import LEVELS, METHODS, Sessions

_ELSEWHERE = "Run the container from the Dockerfile, or use a Linux machine. On Windows, WSL 2 is one."
_FOR_LANDLOCK = (
    "Use Linux 5.13 or later, with `landlock` in the kernel's `lsm=` list. In a container, the seccomp profile must "
    "allow the three `landlock_` calls. gVisor has no Landlock."
)
_FOR_NAMESPACES = (
    "In a container, use a seccomp profile that allows `unshare`, `mount` and `chroot`, and an AppArmor profile that "
    "allows mounts. On gVisor, use a release from 2024 or later."
)
_FOR_CHROOT = (
    "Run as root, with the capabilities SYS_CHROOT, SETUID, SETGID, CHOWN, DAC_OVERRIDE, FOWNER, KILL and MKNOD, which "
    "Docker gives by default. TMPDIR must be on a file system without `nodev` or `noexec`, and `ldd` must be installed."
)
_FOR_TRACING = "Allow `ptrace` in the container's seccomp profile. TMPDIR must be on a file system without `noexec`."
# Each setting, the values at which it stands in the way, and the value that does not.
_NAMESPACE_SETTINGS = (
    ("user.max_user_namespaces", {"0"}, "15000"),
    ("user.max_mnt_namespaces", {"0"}, "15000"),
    ("user.max_net_namespaces", {"0"}, "15000"),
    ("kernel.unprivileged_userns_clone", {"0"}, "1"),
    ("kernel.apparmor_restrict_unprivileged_userns", {"1"}, "0"),
)
_TRACING_SETTINGS = (("kernel.yama.ptrace_scope", {"2", "3"}, "1"),)


@dataclass(frozen=True)
class Check:
    name: str
    works: bool
    problem: str = ""
    cure: str = ""


@dataclass(frozen=True)
class Diagnosis:
    system: str
    level: SandboxLevel
    method: Method | None
    """How the quick path reaches `full`."""
    checks: list[Check]


@dataclass(frozen=True)
class _Trial:
    level: SandboxLevel
    problem: str
    sessions: Sessions
    session_problem: str


async def diagnose() -> Diagnosis:
    """Tries each way of confining code, on the quick path and for sessions."""
    trials = {method: await _tried(method) for method in METHODS}
    cures = {
        "landlock": _FOR_LANDLOCK,
        "namespaces": _settings_to_change(_NAMESPACE_SETTINGS) or _FOR_NAMESPACES,
        "chroot": _FOR_CHROOT,
    }
    working = [method for method, trial in trials.items() if trial.level == "full"]
    checks = [_check(method, method in working, trials[method].problem, cures[method]) for method in METHODS]

    has_sessions = any(trial.sessions.available for trial in trials.values())
    if working:
        problem, cure = trials[working[0]].session_problem, _settings_to_change(_TRACING_SETTINGS) or _FOR_TRACING
    else:
        problem, cure = "They need the level `full`.", "Make one of the three above work."
    checks.append(_check("sessions", has_sessions, problem, cure))

    namespaces = trials["namespaces"]
    if not has_sessions:
        problem, cure = "Only sessions have them.", "Make sessions work."
    elif "namespaces" in working:
        problem, cure = namespaces.session_problem, cures["namespaces"]
    else:
        problem, cure = (
            "They need namespaces.",
            "Make namespaces work. Until then, tests that use sockets are set aside.",
        )
    checks.append(_check("private sockets", namespaces.sessions.has_sockets, problem, cure))

    user = "root" if sys.platform != "win32" and os.geteuid() == 0 else "not root"
    system = (
        f"{platform.system()} {platform.release()}, {platform.machine()}, Python {platform.python_version()}, {user}"
    )
    level = min((trial.level for trial in trials.values()), key=LEVELS.index)
    return Diagnosis(system, level, working[0] if working else None, checks)


def _check(name: str, works: bool, problem: str, cure: str) -> Check:
    if works:
        return Check(name, True)
    return Check(name, False, problem, cure if sys.platform == "linux" else _ELSEWHERE)


async def _tried(method: Method) -> _Trial:
    with _without_warnings():
        async with Sandbox("none", methods=[method]) as sandbox:
            level, problems = await sandbox.level(), list(sandbox.problems)
            sessions = await sandbox.sessions()
            later = sandbox.problems[len(problems) :]
    return _Trial(level, problems[0] if problems else "", sessions, later[0] if later else "")


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    """A sandbox warns that it is weak, which is not true of the host while other methods remain to be tried."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _settings_to_change(settings: tuple[tuple[str, set[str], str], ...]) -> str:
    changes = []
    for name, in_the_way, wanted in settings:
        with contextlib.suppress(OSError):
            if Path("/proc/sys", *name.split(".")).read_text(encoding="ascii").strip() in in_the_way:
                changes.append(f"{name}={wanted}")
    return f"As root, run `sysctl -w {' '.join(changes)}`." if changes else ""
