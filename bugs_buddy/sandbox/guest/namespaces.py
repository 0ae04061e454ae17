"""Confines a process's files, and a session's sockets, with user namespaces. They need neither root nor Landlock."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import socket
import struct
from pathlib import Path

from . import kernel
from .grants import Grants, covers

_NEW_MOUNTS, _NEW_HOSTNAME, _NEW_USERS, _NEW_NETWORK = 0x20000, 0x4000000, 0x10000000, 0x40000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 1 << 5, 1 << 12, 1 << 14, 1 << 18
_KEPT_FLAGS = 0b1110  # nosuid, nodev and noexec, which a namespace may not clear. `statvfs` has the same bits.
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_USER = 1000
_NETWORK_FILES = {"etc/hosts": "127.0.0.1 localhost\n::1 localhost\n", "etc/nsswitch.conf": "hosts: files\n"}


def enter(grants: Grants, root: str, shared_memory: str | None) -> None:
    """Makes the new folder `root` the top of a file system that has only what is granted.

    With `shared_memory`, a folder to serve as `/dev/shm`, the process also gets a network that has only loopback.
    """
    _unshare(_NEW_MOUNTS | (_NEW_NETWORK | _NEW_HOSTNAME if shared_memory else 0))
    os.mkdir(root)
    _mount(None, "/", _RECURSIVE | _PRIVATE)
    _mount("tmpfs", root, 0, kind="tmpfs")
    grants = grants.with_real_paths()
    writable = {root + path for path in grants.writable}
    if shared_memory:  # It comes first, since the run's own folders may lie under /dev/shm.
        _start_network(root)
        _bind(shared_memory, f"{root}/dev/shm")
        writable.add(f"{root}/dev/shm")
    _mount_all(grants, root)
    for path in _mounts_under(root) - writable:
        _make_read_only(path)
    os.chroot(root)
    os.chdir("/")
    kernel.drop_capabilities()


def _unshare(kinds: int) -> None:
    user, group = os.geteuid(), os.getegid()
    kernel.checked(kernel.libc().unshare(_NEW_USERS | kinds))
    if os.path.exists("/proc/self/setgroups"):  # gVisor has no such file.
        Path("/proc/self/setgroups").write_bytes(b"deny")
    Path("/proc/self/uid_map").write_bytes(b"%d %d 1\n" % (_USER, user))
    Path("/proc/self/gid_map").write_bytes(b"%d %d 1\n" % (_USER, group))


def _mount_all(grants: Grants, root: str) -> None:
    """Mounts each folder before what is inside it, so that the nearest grant decides."""
    granted, writable = set(grants.visible), set(grants.writable)
    hidden = set(grants.hidden) - granted
    for path in sorted(granted | hidden):
        is_shown = covers(os.path.dirname(path), granted, hidden)
        if path in hidden and is_shown and os.path.isdir(path):
            _mount("tmpfs", root + path, 0, kind="tmpfs")
        elif path in writable or (path in granted and not is_shown and os.path.exists(path)):
            _bind(path, root + path)
    for path in grants.listable:
        os.makedirs(root + path, exist_ok=True)


def _bind(source: str, target: str) -> None:
    if not os.path.exists(target):
        if os.path.isdir(source):
            os.makedirs(target)
        else:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.close(os.open(target, os.O_CREAT | os.O_WRONLY))
    # The kernel refuses to leave out mounts inside the folder, such as a GPU driver's libraries in a container.
    _mount(source, target, _BIND | _RECURSIVE)


def _mounts_under(root: str) -> set[str]:
    escaped = (line.split(b" ")[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    paths = (os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), each)) for each in escaped)
    return {path for path in paths if f"{path}/".startswith(f"{root}/")} | {root}


def _make_read_only(path: str) -> None:
    try:
        flags = os.statvfs(path).f_flag & _KEPT_FLAGS
    except FileNotFoundError:  # It lies in a hidden folder.
        return
    _mount(None, path, _REMOUNT | _BIND | _READ_ONLY | flags)


def _start_network(root: str) -> None:
    with contextlib.suppress(OSError), socket.socket() as any_socket:  # On gVisor it is up already, and this fails.
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    socket.sethostname("localhost")
    os.makedirs(f"{root}/etc", exist_ok=True)
    for path, text in _NETWORK_FILES.items():
        Path(root, path).write_bytes(text.encode())


def _mount(source: str | None, target: str, flags: int, kind: str = "") -> None:
    if kernel.libc().mount(source and os.fsencode(source), os.fsencode(target), kind.encode() or None, flags, None):
        raise kernel.last_error(target)
