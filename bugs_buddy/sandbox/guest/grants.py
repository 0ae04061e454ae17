"""Lists the files that a run may use. Landlock, namespaces and the jail each enforce the same list."""

from __future__ import annotations

import functools
import glob
import os
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .folders import GUEST_FOLDERS
from .protocol import PYTEST_PACKAGES, SCRATCH_FOLDER, VENV_FOLDER, WORK_FOLDER, Program, Request

# The last two hold wheels of pip and setuptools, which have copies of many libraries.
_THIRD_PARTY = ("site-packages", "dist-packages", "ensurepip", "test")
_LIBRARIES = (
    *("python3*", "z", "zstd", "ssl", "crypto", "sqlite3", "ffi", "bz2", "lzma", "expat", "mpdec", "uuid", "icu*"),
    *("tinfo*", "ncurses*", "panel*", "readline", "edit"),
    # A manylinux wheel expects these of the system.
    *("c", "m", "mvec", "dl", "rt", "pthread", "util", "resolv", "anl", "nsl", "gcc_s", "stdc++", "atomic"),
)
_FOR_RUNTIMES = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/nodejs", "/usr/share/zoneinfo", "/etc/ld.so.cache"),
    *("/dev/urandom", "/proc/meminfo", "/sys/devices/system/cpu", "/etc/ssl/openssl.cnf", "/etc/hosts", "/proc/self"),
)
PROGRAM_FOLDERS = ("/usr/bin", "/bin")
_HELPER_PROGRAMS = ("/usr/lib/git-core", "/usr/libexec/git-core", "/usr/libexec/coreutils")
_FOR_PROGRAMS = (
    *("/usr/share/git-core", "/usr/share/perl", "/usr/share/perl5", "/usr/share/terminfo", "/lib/terminfo"),
    *("/etc/alternatives", "/etc/protocols", "/etc/services", "/dev/zero", "/dev/random"),
)


@dataclass(frozen=True)
class Grants:
    """Files and folders that exist. A folder's rights hold for all that is beneath it."""

    readable: tuple[str, ...] = ()
    runnable: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    listable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    """Parts of a readable folder that are left out. What is granted by name inside one is still granted."""

    def __add__(self, other: Grants) -> Grants:
        return Grants(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def visible(self) -> tuple[str, ...]:
        return (*self.readable, *self.runnable, *self.writable)

    def with_real_paths(self) -> Grants:
        """Adds the target of each path that leads through a link, since the kernel knows a file by that name."""
        return self + self.only_real_paths()

    def only_real_paths(self) -> Grants:
        return Grants(*(tuple(map(os.path.realpath, paths)) for paths in vars(self).values()))


@functools.cache
def shared_with_real_paths(shared: Grants) -> Grants:
    """Does `with_real_paths` once for a worker and all its children."""
    return shared.with_real_paths()


def covers(path: str, granted: set[str], hidden: set[str]) -> bool:
    """Says whether a path is granted. The nearest folder above it that is in either set decides."""
    while path and path not in granted and path not in hidden:
        path = path.rpartition("/")[0]
    return path in granted


def library_folders() -> tuple[str, ...]:
    """Returns the folders that hold the system's shared libraries. Debian's kind come first, and then RHEL's."""
    multiarch = sysconfig.get_config_var("MULTIARCH") or f"{os.uname().machine}-linux-gnu"
    return _existing([f"/usr/lib/{multiarch}", f"/lib/{multiarch}", "/usr/lib64", "/lib64"])


def libraries_in(folders: Iterable[str]) -> tuple[str, ...]:
    """Returns the shared libraries in these folders that Python and wheels load."""
    patterns = (f"{glob.escape(folder)}/lib{stem}.so.*" for folder in folders for stem in _LIBRARIES)
    return _existing(path for pattern in patterns for path in glob.glob(pattern))


@functools.cache
def for_python() -> Grants:
    """Grants what Python itself reads, without installed packages."""
    own = [folder for folder in sys.path if os.path.isdir(folder)]
    whole = [folder for folder in library_folders() if folder.endswith("-linux-gnu")]
    # Where libraries lie beside Python's packages, they are granted one by one.
    mixed = [os.path.join(sys.base_prefix, "lib"), "/usr/lib", "/usr/lib64", "/lib64"]
    data = ["/etc/ld.so.cache", "/usr/share/zoneinfo", "/usr/lib/locale", "/dev/urandom"]
    data += _in(sys.base_prefix, "share/terminfo/*/dumb")  # Without it, conda's `readline` prints a complaint.
    return Grants(
        readable=_existing([*own, *whole, *libraries_in(mixed), *data]),
        writable=(os.devnull,),
        hidden=_existing(os.path.join(folder, name) for folder in own for name in _THIRD_PARTY),
    )


@functools.cache
def for_programs() -> Grants:
    """Grants a session the system's programs and what they load, but no other Python's packages."""
    libraries = library_folders()
    pythons = [path for folder in libraries for pattern in ("python*", "pypy*") for path in _in(folder, pattern)]
    return Grants(
        readable=_existing([*libraries, *_FOR_PROGRAMS]),
        runnable=_existing([*PROGRAM_FOLDERS, *_HELPER_PROGRAMS, *_loaders(), os.path.realpath(sys.executable)]),
        hidden=tuple(pythons),
    )


def for_run(request: Request, folder: str) -> Grants:
    """Grants what is particular to one run, whose own files are in `folder`."""
    scratch = os.path.join(folder, SCRATCH_FOLDER)
    if request.program:
        return _for_runtime(request.program, scratch)
    if mounts := request.mounts:
        return Grants(mounts.shared, runnable=tuple(mounts.all.values()), writable=tuple(mounts.writable.values()))
    packages = (*_package_paths(request), *filter(None, [request.dependencies]))
    if request.session:
        tools = (file.removesuffix("/__init__.py") for file in request.session.pytest_files.values())
        work, venv = os.path.join(folder, WORK_FOLDER), os.path.join(folder, VENV_FOLDER)
        return Grants((*packages, *tools, os.path.dirname(__file__)), runnable=(work, venv), writable=(work,))
    bytecode = [request.packages.bytecode] if request.packages else []
    return Grants((request.project, *packages), writable=(scratch, *bytecode))


def shared_by(request: Request) -> Grants:
    """Grants what every run of this one's kind gets."""
    if request.program:
        return Grants()
    return for_python() + for_programs() if request.is_session else for_python()


def kept_beneath(fixed_paths: Iterable[str], granted: Iterable[str]) -> set[str]:
    """Names what must still be reached inside these fixed paths, as `/tmp/venv` if Python is installed there."""
    prefixes = tuple(f"{path}/" for path in fixed_paths)
    return {
        prefix + path.removeprefix(prefix).partition("/")[0]
        for path in granted
        if path.startswith(prefixes)
        for prefix in prefixes
        if path.startswith(prefix)
    }


def translated(path: bytes, folders: Mapping[str, str]) -> bytes:
    """If a path begins with one of the table's keys, this puts its value there instead."""
    name = os.fsdecode(path)
    for old, new in folders.items():
        if f"{name}/".startswith(f"{old}/"):
            return os.fsencode(new + name.removeprefix(old))
    return path


def _for_runtime(program: Program, scratch: str) -> Grants:
    executable = program.arguments[0]
    beside = _in(os.path.dirname(os.path.dirname(executable)), "lib*/*.so*")
    return Grants(
        readable=_existing([*program.readable, *beside, *_FOR_RUNTIMES]),
        runnable=(executable, *_loaders()),
        writable=(scratch, os.devnull),
        listable=(program.folder,),
    )


def _package_paths(request: Request) -> Iterable[str]:
    if request.pytest_files is not None:
        return [*GUEST_FOLDERS, *(file.removesuffix("/__init__.py") for file in request.pytest_files.values())]
    if not request.packages:  # pytest and what it needs, less any package that the codebase has its own copy of.
        return [sys.modules[name].__path__[0] for name in PYTEST_PACKAGES if name not in request.provides]
    libraries = [os.path.join(sys.base_prefix, "lib"), "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/share"]
    return _existing([*request.packages.path, *request.packages.tools, *GUEST_FOLDERS, *libraries])


def _loaders() -> tuple[str, ...]:
    return _existing([*_in("/", "lib*/ld-*.so*"), *_in("/", "lib*/*-linux-gnu/ld-*.so*")])


def _in(folder: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(folder), pattern)))


def _existing(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.path.abspath(path) for path in paths if os.path.exists(path)))
