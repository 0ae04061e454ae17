"""Runs a command as on a kernel that has no Landlock: `python without_landlock.py COMMAND...`."""

import ctypes
import errno
import os
import struct
import sys

from bugs_buddy.sandbox.guest import kernel

WITHOUT_LANDLOCK = [sys.executable, __file__]
_CREATE_RULESET = 444
# Load the call's number. If it is that one, fail with ENOSYS. Otherwise allow it.
_FILTER = [(0x20, 0, 0, 0), (0x15, 0, 1, _CREATE_RULESET), (6, 0, 0, 0x50000 | errno.ENOSYS), (6, 0, 0, 0x7FFF0000)]

if __name__ == "__main__":
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in _FILTER))
    header = ctypes.create_string_buffer(struct.pack("HP", len(_FILTER), ctypes.addressof(code)))
    kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
    kernel.prctl(kernel.PR_SET_SECCOMP, 2, ctypes.addressof(header))
    os.execv(sys.argv[1], sys.argv[1:])
