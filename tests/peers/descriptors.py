"""What running processes hold open. It imports nothing of ours, so a peer's Python can use it too."""

import contextlib
import glob
import os


def held_open(pid="[0-9]*"):
    """Pairs of a process id and what one of its descriptors leads to. Either can go between listing and reading."""
    for link in glob.glob(f"/proc/{pid}/fd/*"):
        with contextlib.suppress(OSError):
            yield int(link.split("/")[2]), os.readlink(link)
