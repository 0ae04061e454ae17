"""Confines a process's files, and a session's sockets, with user namespaces. They need neither root nor Landlock."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import re
import socket
import stat
import struct
from collections.abc import Mapping
from pathlib import Path

from . import kernel
from .grants import Grants, covers, kept_beneath, shared_with_real_paths
from .protocol import FILE_TIME, ROOT_FOLDER, SHARED_MEMORY_FOLDER, USER_IN_NAMESPACE, Request

_NEW_MOUNTS, _NEW_HOSTNAME, _NEW_USERS, _NEW_PIDS, _NEW_NETWORK = (1 << bit for bit in (17, 26, 28, 29, 30))
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 1 << 5, 1 << 12, 1 << 14, 1 << 18
_KEPT_FLAGS = 0b1110  # nosuid, nodev and noexec, which a namespace may not clear. `statvfs` has the same bits.
_MOUNT_SETATTR, _ALL_BENEATH = 442, 0x8000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_NETWORK_FILES = {"etc/hosts": "127.0.0.1 localhost\n::1 localhost\n", "etc/nsswitch.conf": "hosts: files\n"}
_DESCRIPTOR_LINKS = {"fd": "fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}
_NOTHING = Grants()
has_own_pids = False


def isolate_pids() -> None:
    """Has this process's next child begin a namespace of process ids, on a host that allows it."""
    global has_own_pids
    with contextlib.suppress(OSError):
        _unshare(_NEW_PIDS)
        has_own_pids = True


def enter(request: Request, folder: str, shared: Grants, own: Grants) -> None:
    """Gives this process a file system that has only what is granted, and perhaps a network that has only loopback."""
    root, has_sockets = os.path.join(folder, ROOT_FOLDER), request.confinement.has_sockets
    _unshare(_NEW_MOUNTS | (_NEW_NETWORK | _NEW_HOSTNAME if has_sockets else 0))
    os.mkdir(root)
    _mount(None, "/", _RECURSIVE | _PRIVATE)
    _mount("tmpfs", root, 0, kind="tmpfs")
    if has_sockets:
        _start_network(root)
    shared, own = shared_with_real_paths(shared), (Grants(own.readable) if request.mounts else own).with_real_paths()
    grants = shared + own
    writable = list(grants.writable)
    # These come first, since what is granted may lie under them.
    if request.mounts:
        _mount_at_fixed_paths(request.mounts.all, kept_beneath(request.mounts.writable, grants.visible), root)
        writable += request.mounts.writable
    elif has_sockets:
        _bind(os.path.join(folder, SHARED_MEMORY_FOLDER), f"{root}/dev/shm")
        writable.append("/dev/shm")
    _mount_all(shared, own, root)
    if has_own_pids:
        _mount_processes(root)
    os.utime(root, (FILE_TIME, FILE_TIME))
    _make_read_only(root, {root + path for path in writable})
    os.chroot(root)
    os.chdir("/")
    kernel.drop_capabilities()


def enter_as_user(root: str, grants: Grants, private: Mapping[str, str]) -> None:
    """As `enter`, for a developer's own command, which keeps its ids, the network and the host's `/proc`.

    `private` gives the writable folder that stands in for each of some fixed paths.
    """
    real = grants.only_real_paths()
    _unshare(_NEW_MOUNTS, keeps_ids=True)
    _mount(None, "/", _RECURSIVE | _PRIVATE)
    _mount("tmpfs", root, 0, kind="tmpfs")
    folders = [*filter(os.path.isdir, real.visible), *map(os.path.dirname, (*grants.visible, *real.visible))]
    _mount_at_fixed_paths(private, kept_beneath(private, folders), root)
    _mount_all(_NOTHING, real, root)
    for path in real.hidden:
        if os.path.isfile(root + path):
            _mount(os.devnull, root + path, _BIND)
    links = {path: os.path.realpath(path) for path in sorted(grants.visible)}
    links |= {f"/dev/{name}": f"/proc/self/{target}" for name, target in _DESCRIPTOR_LINKS.items()}
    for path, target in {**links, "/dev/ptmx": "pts/ptmx"}.items():
        if not os.path.lexists(root + path):
            os.makedirs(os.path.dirname(root + path), exist_ok=True)
            os.symlink(target, root + path)
    os.mkdir(f"{root}/dev/pts")
    with contextlib.suppress(OSError):  # Few commands open a terminal.
        _mount("devpts", f"{root}/dev/pts", 0, kind="devpts", options="newinstance,ptmxmode=0666")
    _make_read_only(root, {root + path for path in (*private, *filter(os.path.isdir, real.writable))})
    os.chroot(root)


def _mount_at_fixed_paths(folders: Mapping[str, str], kept: set[str], root: str) -> None:
    for fixed, real in folders.items():
        _bind(real, root + fixed)
    # An earlier run may have left a link here, which must not be followed. Once mounted on, a folder stays in place.
    for path in kept:
        with contextlib.suppress(FileExistsError):
            os.mkdir(root + path)
        if not stat.S_ISDIR(os.lstat(root + path).st_mode):
            raise NotADirectoryError(path)
        _mount("tmpfs", root + path, 0, kind="tmpfs")


def _mount_processes(root: str) -> None:
    """Mounts a `/proc` that has only the run's processes. Linux before 5.8, and many containers, refuse that."""
    os.mkdir(f"{root}/proc")
    with contextlib.suppress(OSError):
        _mount("proc", f"{root}/proc", _READ_ONLY | _KEPT_FLAGS, kind="proc", options="subset=pid")
        for name, target in _DESCRIPTOR_LINKS.items():
            os.symlink(f"/proc/self/{target}", f"{root}/dev/{name}")


def _unshare(kinds: int, *, keeps_ids: bool = False) -> None:
    if has_own_pids:  # The parent has made the user namespace.
        kernel.checked(kernel.libc().unshare(kinds))
        return
    user, group = os.geteuid(), os.getegid()
    kernel.checked(kernel.libc().unshare(_NEW_USERS | kinds))
    if os.path.exists("/proc/self/setgroups"):  # gVisor has no such file.
        Path("/proc/self/setgroups").write_bytes(b"deny")
    Path("/proc/self/uid_map").write_bytes(b"%d %d 1\n" % (user if keeps_ids else USER_IN_NAMESPACE, user))
    Path("/proc/self/gid_map").write_bytes(b"%d %d 1\n" % (group if keeps_ids else USER_IN_NAMESPACE, group))


@functools.cache
def plan(grants: Grants, beneath: Grants = _NOTHING) -> list[tuple[str, bool]]:
    """Lists the paths to mount on once `beneath` is mounted, and whether each is hidden.

    A folder comes before what is inside it, so that the nearest grant decides.
    """
    granted, writable = {*beneath.visible, *grants.visible}, set(grants.writable)
    hidden = {*beneath.hidden, *grants.hidden} - granted
    steps = []
    for path in sorted({*grants.visible, *grants.hidden}):
        is_shown = covers(os.path.dirname(path), granted, hidden)
        if path in hidden and is_shown and os.path.isdir(path):
            steps.append((path, True))
        elif path in writable or (path in granted and not is_shown and os.path.exists(path)):
            steps.append((path, False))
    return steps


def _mount_all(shared: Grants, own: Grants, root: str) -> None:
    if any(covers(path, set(own.visible), set()) for path in (*shared.visible, *shared.hidden)):
        steps = plan(shared + own)  # A developer's own grants hold some of the shared ones.
    else:
        steps = plan(shared) + plan(own, shared)
    for path, is_hidden in steps:
        if is_hidden:
            _mount("tmpfs", root + path, 0, kind="tmpfs")
        else:
            _bind(path, root + path)
    for path in own.listable:
        os.makedirs(root + path, exist_ok=True)


def _bind(source: str, target: str) -> None:
    make = os.mkdir if os.path.isdir(source) else _make_file
    try:
        make(target)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(target))
        make(target)
    except OSError:
        if not os.path.exists(target):
            raise
    # The kernel refuses to leave out mounts inside the folder, such as a GPU driver's libraries in a container.
    _mount(source, target, _BIND | _RECURSIVE)


def _make_file(path: str) -> None:
    os.close(os.open(path, os.O_CREAT | os.O_EXCL))


def _mounts_under(root: str) -> set[str]:
    escaped = (line.split(b" ")[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    paths = (os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), each)) for each in escaped)
    return {path for path in paths if f"{path}/".startswith(f"{root}/")} | {root}


def _make_read_only(root: str, writable: set[str]) -> None:
    """Makes every mount under `root` read-only, except for the writable ones."""
    try:
        _set_attributes(root, _ALL_BENEATH, set_bits=_READ_ONLY)
    except OSError:  # Before Linux 5.12, each must be mounted again.
        for path in _mounts_under(root) - writable:
            with contextlib.suppress(FileNotFoundError):  # It lies in a hidden folder.
                _mount(None, path, _REMOUNT | _BIND | _READ_ONLY | os.statvfs(path).f_flag & _KEPT_FLAGS)
        return
    for path in writable - {root + os.devnull}:  # A device can be written even so.
        _set_attributes(path, 0, clear_bits=_READ_ONLY)


def _set_attributes(path: str, flags: int, set_bits: int = 0, clear_bits: int = 0) -> None:
    attributes = struct.pack("QQ16x", set_bits, clear_bits)
    kernel.syscall(_MOUNT_SETATTR, -1, os.fsencode(path), flags, attributes, len(attributes))


def _start_network(root: str) -> None:
    with contextlib.suppress(OSError), socket.socket() as any_socket:  # On gVisor it is up already, and this fails.
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    socket.sethostname("localhost")
    os.makedirs(f"{root}/etc", exist_ok=True)
    for path, text in _NETWORK_FILES.items():
        Path(root, path).write_bytes(text.encode())


def _mount(source: str | None, target: str, flags: int, kind: str = "", options: str = "") -> None:
    paths = source and os.fsencode(source), os.fsencode(target)
    if kernel.libc().mount(*paths, kind.encode() or None, flags, options.encode() or None):
        raise kernel.last_error(target)
