"""A seccomp allowlist: no network, no new process, no reach into another process."""

from __future__ import annotations

import ctypes
import errno
import functools
import os
import platform
import signal
import struct
from collections.abc import Iterable

from .kernel import PR_SET_SECCOMP, prctl

# Each call is name:x86-64 number:arm64 number, with a dash where it doesn't exist.
_ALLOWED = """
read:0:63 write:1:64 readv:19:65 writev:20:66 pread64:17:67 pwrite64:18:68 lseek:8:62 close:3:57 close_range:436:436
dup:32:23 dup2:33:- dup3:292:24 pipe:22:- pipe2:293:59 sendfile:40:71 fstat:5:80
statfs:137:43 fstatfs:138:44 access:21:- faccessat:269:48 faccessat2:439:439 readlink:89:-
readlinkat:267:78 getdents64:217:61 getcwd:79:17 chdir:80:49 fchdir:81:50 fsync:74:82 fdatasync:75:83 fadvise64:221:223
flock:73:32 umask:95:166 ftruncate:77:46 listxattr:194:11 llistxattr:195:12 flistxattr:196:13
mmap:9:222 munmap:11:215 mremap:25:216 mprotect:10:226 madvise:28:233 msync:26:227 brk:12:214 futex:202:98
set_robust_list:273:99 set_tid_address:218:96 rseq:334:293 membarrier:324:283 sched_yield:24:124
sched_getaffinity:204:123 getcpu:309:168 rt_sigaction:13:134 rt_sigprocmask:14:135 rt_sigreturn:15:139
rt_sigpending:127:136 rt_sigsuspend:130:133 rt_sigtimedwait:128:137 sigaltstack:131:132 restart_syscall:219:128
pause:34:- alarm:37:- getitimer:36:102 setitimer:38:103 clock_gettime:228:113 clock_getres:229:114
clock_nanosleep:230:115 nanosleep:35:101 gettimeofday:96:169 time:201:- times:100:153 getrusage:98:165 getrlimit:97:163
getrandom:318:278 uname:63:160 getpid:39:172 getppid:110:173 gettid:186:178 getuid:102:174 geteuid:107:175
getgid:104:176 getegid:108:177 getgroups:115:158 getpgrp:111:- poll:7:- ppoll:271:73 select:23:- pselect6:270:72
epoll_create1:291:20 epoll_ctl:233:21 epoll_wait:232:- epoll_pwait:281:22 epoll_pwait2:441:441 eventfd2:290:19
sendto:44:206 recvfrom:45:207 shutdown:48:210 getsockname:51:204 getpeername:52:205 getsockopt:55:209
exit:60:93 exit_group:231:94
"""
# Landlock doesn't confine these, so they tell the size of any file. stat_handler answers the first three if they are
# trapped, and callers of `statx` fall back to those.
_STAT, _STATX = "stat:4:- lstat:6:- newfstatat:262:79", "statx:332:291"
_ALLOWED_UNDER_LANDLOCK = """
mkdir:83:- mkdirat:258:34 rmdir:84:- unlink:87:- unlinkat:263:35 rename:82:- renameat:264:38 renameat2:316:276
link:86:- linkat:265:37 symlink:88:- symlinkat:266:36
"""
# `execve` replaces this process and keeps its confinement, and Landlock lets it start only the runtime.
FOR_RUNTIMES = """
execve:59:221 arch_prctl:158:- sysinfo:99:179 timerfd_create:283:85 timerfd_settime:286:86 sched_getparam:143:121
sched_getscheduler:145:120 getpriority:140:141 capget:125:90 preadv2:327:286 pwritev2:328:287
"""
FOR_SOCKETS = "connect:42:203 setsockopt:54:208 sendmsg:46:211 recvmsg:47:212 socket:41:198"
# Landlock doesn't confine these, and `shutil.copy` needs them to succeed. So they succeed, and do nothing.
_PRETENDED = "chmod:90:- fchmod:91:52 fchmodat:268:53 utimensat:280:88"
# Callers fall back to a call that can be inspected, or that is already allowed.
_ABSENT = "clone3:435:435 copy_file_range:326:285"

_ARCHITECTURES = {"x86_64": (1, 0xC000003E), "aarch64": (2, 0xC00000B7)}  # The column above, and AUDIT_ARCH.
_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_ALLOW, _FAIL_WITH, _TRAP, _KILL = 0x7FFF0000, 0x00050000, 0x00030000, 0x80000000
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_CLONE_THREAD, _SOCK_STREAM, _SOCKET_TYPE = 0x10000, 1, 0xF
_ACCESS_MODE = 0o3
_OWN_PID = 0x7ABCDEF1  # Stands for it until the filter is applied.
# TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX, FIOCLEX.
_IOCTLS = (0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)
# Descriptors, flags and locks. Not F_SETOWN, which would let the kernel signal another process.
_FCNTLS = (0, 1, 2, 3, 4, 5, 6, 7, 36, 37, 38, 1030)


def _instruction(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


_DENY = _instruction(_RETURN, _FAIL_WITH | errno.EPERM)


def _argument(index: int, mask: int = 0xFFFFFFFF, *, high: bool = False) -> bytes:
    return _instruction(_LOAD, _ARGUMENTS_OFFSET + 8 * index + 4 * high) + _instruction(_AND, mask)


def _one_of(values: Iterable[int]) -> bytes:
    values = tuple(values)
    return b"".join(_instruction(_IF_EQUAL, value, len(values) - at) for at, value in enumerate(values)) + _DENY


def _not(value: int) -> bytes:
    return _instruction(_IF_EQUAL, value, 0, 1) + _DENY


def _opening(flags: int, writable: bool, traps_stat: bool) -> bytes:
    if traps_stat:  # Landlock lets through an open for neither reading nor writing, and `fstat` works on that.
        for_neither = (
            _argument(flags, os.O_PATH) + _not(os.O_PATH) + _argument(flags, _ACCESS_MODE) + _not(_ACCESS_MODE)
        )
        return for_neither + _opening(flags, writable, traps_stat=False)
    if writable:  # Landlock before ABI 3 lets a read-only open truncate.
        return _argument(flags, _ACCESS_MODE | os.O_TRUNC) + _not(os.O_TRUNC) + _not(_ACCESS_MODE | os.O_TRUNC)
    return _argument(flags, _ACCESS_MODE | os.O_CREAT | os.O_TRUNC) + _one_of([0])


@functools.cache
def program(writable: bool, traps_stat: bool, further: str) -> bytes:
    column, architecture = _ARCHITECTURES[platform.machine()]
    allow, absent = _instruction(_RETURN, _ALLOW), _instruction(_RETURN, _FAIL_WITH | errno.ENOSYS)
    to_self = _argument(0) + _one_of([_OWN_PID])
    # SIGKILL must mean that the system ended the run, which is the server's failure and not the code's.
    rules = [
        (_ALLOWED + (_ALLOWED_UNDER_LANDLOCK if writable else "") + further, allow),
        (_PRETENDED, _instruction(_RETURN, _FAIL_WITH) if writable else _DENY),
        (_ABSENT, absent),
        (_STAT, _instruction(_RETURN, _TRAP) if traps_stat else allow),
        (_STATX, absent if traps_stat else allow),
        ("open:2:-", _opening(1, writable, traps_stat) + allow),
        ("openat:257:56", _opening(2, writable, traps_stat) + allow),
        ("clone:56:220", _argument(0, _CLONE_THREAD) + _not(0) + allow),
        ("kill:62:129", to_self + _argument(1) + _not(signal.SIGKILL) + allow),
        ("tgkill:234:131", to_self + _argument(2) + _not(signal.SIGKILL) + allow),
        ("prlimit64:302:261", _argument(2) + _one_of([0]) + _argument(2, high=True) + _one_of([0]) + allow),
        ("ioctl:16:29", _argument(1) + _one_of(_IOCTLS) + allow),
        ("fcntl:72:25", _argument(1) + _one_of(_FCNTLS) + allow),
        # asyncio needs a pair. A datagram socket could be addressed to others.
        ("socketpair:53:199", _argument(1, _SOCKET_TYPE) + _one_of([_SOCK_STREAM]) + allow),
    ]
    code = [
        _instruction(_LOAD, _ARCHITECTURE_OFFSET),
        _instruction(_IF_EQUAL, architecture, 1),
        _instruction(_RETURN, _KILL),
        _instruction(_LOAD, _NUMBER_OFFSET),
    ]
    for calls, verdict in rules:
        numbers = [int(number) for call in calls.split() if (number := call.split(":")[column]) != "-"]
        code += [_instruction(_IF_EQUAL, number, len(numbers) - at) for at, number in enumerate(numbers)]
        skip = len(verdict) // 8
        code += [_instruction(_IF_EQUAL, 0, skip, skip), verdict]
    return b"".join([*code, _DENY])


def restrict(*, writable: bool, traps_stat: bool, further: str = "") -> None:
    """Applies the filter to this process. `writable` leaves file writes for Landlock to judge."""
    instructions = program(writable, traps_stat, further).replace(
        struct.pack("I", _OWN_PID), struct.pack("I", os.getpid())
    )
    code = ctypes.create_string_buffer(instructions)
    header = ctypes.create_string_buffer(struct.pack("HP", len(instructions) // 8, ctypes.addressof(code)))
    prctl(PR_SET_SECCOMP, 2, ctypes.addressof(header))
