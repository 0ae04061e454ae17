"""Confines a child before it runs anyone's code."""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import sys
import sysconfig

from . import kernel, landlock, seccomp, stat_handler
from .folders import GUEST_FOLDERS
from .protocol import PYTEST_PACKAGES, Limits, Program, Request

_MOST_OPEN_FILES = 256
# The last two hold wheels of pip and setuptools, which have copies of many libraries.
_THIRD_PARTY = {"site-packages", "dist-packages", "ensurepip", "test"}
_FOR_RUNTIMES = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/nodejs", "/usr/share/zoneinfo", "/etc/ld.so.cache"),
    *("/dev/urandom", "/proc/meminfo", "/sys/devices/system/cpu", "/etc/ssl/openssl.cnf", "/etc/hosts"),
)
_prepared: list[landlock.Ruleset] = []


def confine(request: Request, scratch: str) -> None:
    _set_limits(request.limits, reserves_much=bool(request.program))
    if request.level != "full" and _prepared:
        _prepared.pop().close()
    if request.level == "none":
        return
    kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
    # A developer's own code has no answers to find, and another runtime would not keep the handler.
    traps_stat = request.level == "full" and not request.packages and not request.program
    if traps_stat:
        stat_handler.install()
    if request.level == "full" and request.program:
        _program_rules(request.program, scratch).enforce()
    elif request.level == "full":
        rules = _prepared.pop() if _prepared else _python_rules()
        rules.allow([request.project, *_package_paths(request), *filter(None, [request.dependencies])], landlock.READ)
        rules.allow([scratch, os.devnull, *([request.packages.bytecode] if request.packages else [])], landlock.WRITE)
        rules.enforce()
    seccomp.restrict(writable=request.level == "full", traps_stat=traps_stat, further=_further_calls(request.program))


def prepare() -> None:
    """Does ahead of time, in the worker, the part of confinement that is the same for every child."""
    if sys.platform != "linux":
        return
    with contextlib.suppress(OSError, KeyError):  # The child will meet the same error, if it needs that level.
        seccomp.program(True, True, "")
        stat_handler.load()
        while _prepared:
            _prepared.pop().close()  # A child's additions are shared with this process.
        _prepared.append(_python_rules())


def _python_rules() -> landlock.Ruleset:
    rules = landlock.Ruleset()
    listable, readable = _python_paths()
    rules.allow(listable, landlock.LIST)
    rules.allow(readable, landlock.READ)
    return rules


def _program_rules(program: Program, scratch: str) -> landlock.Ruleset:
    executable = program.arguments[0]
    loaders = [path for pattern in ("/lib*/ld-*.so*", "/lib*/*-linux-gnu/ld-*.so*") for path in glob.glob(pattern)]
    beside = glob.glob(os.path.join(glob.escape(os.path.dirname(executable)), "..", "lib*", "*.so*"))
    readable = [*program.readable, *beside, *_FOR_RUNTIMES, f"/proc/{os.getpid()}"]
    rules = landlock.Ruleset()
    rules.allow([executable, *loaders], landlock.RUN)
    rules.allow([program.folder], landlock.LIST)
    rules.allow(filter(os.path.exists, readable), landlock.READ)
    rules.allow([scratch, os.devnull], landlock.WRITE)
    return rules


def _further_calls(program: Program | None) -> str:
    if not program:
        return ""
    return seccomp.FOR_RUNTIMES + seccomp.FOR_SOCKETS if program.has_sockets else seccomp.FOR_RUNTIMES


def _set_limits(limits: Limits, *, reserves_much: bool) -> None:
    """Sets the kernel's limits. A JavaScript engine reserves terabytes, so its memory is left to the watchdog."""
    if sys.platform == "win32":
        return
    import resource

    for name, value in (
        (resource.RLIMIT_CPU, limits.cpu_seconds),
        (resource.RLIMIT_AS, resource.RLIM_INFINITY if reserves_much else limits.memory_bytes),
        (resource.RLIMIT_FSIZE, limits.disk_bytes + 1),
        (resource.RLIMIT_NOFILE, _MOST_OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ):
        # A soft limit on CPU sends a signal that names the cause. The hard one is for code that ignores it.
        hard = value + 1 + value // 4 if name == resource.RLIMIT_CPU else value
        # It fails where the system's own limit is lower already, and for memory on macOS.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(name, (value, hard))


@functools.cache
def _python_paths() -> tuple[list[str], list[str]]:
    """Returns the folders that imports list, and the files that Python itself reads, without installed packages."""
    listable, readable = [], []
    for folder in filter(os.path.isdir, sys.path):
        names = set(os.listdir(folder))
        if names & _THIRD_PARTY:
            listable.append(folder)
            readable += [os.path.join(folder, name) for name in sorted(names - _THIRD_PARTY)]
        else:
            readable.append(folder)
    multiarch = sysconfig.get_config_var("MULTIARCH") or f"{os.uname().machine}-linux-gnu"
    readable += [f"/usr/lib/{multiarch}", f"/lib/{multiarch}", "/etc/ld.so.cache", "/usr/share/zoneinfo"]
    readable += ["/usr/lib/locale", "/dev/urandom"]
    # Where libraries lie beside Python's packages, they are granted one by one.
    for folder in (os.path.join(sys.base_prefix, "lib"), "/usr/lib64", "/usr/lib"):
        for stem in ("z", "ssl", "crypto", "sqlite3", "ffi", "bz2", "lzma", "expat", "mpdec", "uuid", "gcc_s"):
            readable += glob.glob(f"{glob.escape(folder)}/lib{stem}.so.*")
    return listable, [path for path in readable if os.path.exists(path)]


def _package_paths(request: Request) -> list[str]:
    if request.pytest_files is not None:
        return [
            *GUEST_FOLDERS,
            *(file.removesuffix("__init__.py") for file in request.pytest_files.values()),
        ]
    if not request.packages:  # pytest and what it needs, less any package that the codebase has its own copy of.
        return [sys.modules[name].__path__[0] for name in PYTEST_PACKAGES if name not in request.provides]
    libraries = [os.path.join(sys.base_prefix, "lib"), "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/share"]
    paths = [*request.packages.path, *request.packages.tools, *GUEST_FOLDERS, *libraries]
    return [path for path in paths if os.path.exists(path)]
