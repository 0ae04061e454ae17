"""Makes `stat` tell only of files that may be read.

Landlock does not confine `stat`, and the size of a healthy file, beside that of the served one, shows where the bug is.
So seccomp traps each call that takes a path, and handler.c answers it. That cannot be Python, because C libraries make
the call too, while they hold locks of their own.
"""

from __future__ import annotations

import ctypes
import functools
import mmap
import platform
import signal
import struct
from pathlib import Path

from .. import kernel

_SA_SIGINFO = 4
_SIGACTION = "P128xiP"  # The handler, the signals to block, the flags, and a field that the C library fills.


def install() -> None:
    action = struct.pack(_SIGACTION, _address_of(load()), _SA_SIGINFO, 0)
    kernel.checked(kernel.libc().sigaction(signal.SIGSYS, action, None))


@functools.cache
def load() -> mmap.mmap:
    """The handler's machine code, ready to run. The cache keeps it mapped."""
    code = bytes.fromhex(Path(__file__).with_name(f"{platform.machine()}.hex").read_text(encoding="ascii"))
    page = mmap.mmap(-1, len(code), mmap.MAP_PRIVATE)
    page.write(code)
    start, size = ctypes.c_void_p(_address_of(page)), ctypes.c_size_t(len(code))
    kernel.checked(kernel.libc().mprotect(start, size, mmap.PROT_READ | mmap.PROT_EXEC))
    return page


def _address_of(page: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(page))
