"""Confines this process's files, and then becomes a developer's own command. `sandbox/commands.py` starts it."""

from __future__ import annotations

import json
import os
import signal
import sys

from . import kernel, landlock, namespaces
from .grants import Grants
from .protocol import GRANTS_FILE, ROOT_FOLDER, SCRATCH_FOLDER, SHARED_MEMORY_FOLDER

_SHARED_DEVICES = ("/dev/shm", "/dev/pts", "/dev/ptmx")  # For locks and terminals. A namespace has its own.


def main(method: str, folder: str, *command: str) -> None:
    """`folder` holds the grants, and what stands in for the host's temporary folders."""
    with open(os.path.join(folder, GRANTS_FILE), encoding="ascii") as file:
        grants, here = Grants(*map(tuple, json.load(file))), os.getcwd()
    try:
        kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
        if method == "namespaces":
            scratch, memory = os.path.join(folder, SCRATCH_FOLDER), os.path.join(folder, SHARED_MEMORY_FOLDER)
            namespaces.enter_as_user(os.path.join(folder, ROOT_FOLDER), grants, {"/tmp": scratch, "/dev/shm": memory})
        else:
            _enter_landlock(grants.only_real_paths())
        kernel.drop_capabilities()  # Or root could read the variables of other processes.
        os.chdir(here)
    except OSError as error:
        sys.exit(f"The command could not be confined by {method}: {error}")
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execv(command[0], command)


def _enter_landlock(grants: Grants) -> None:
    _, whole = landlock.around(grants.runnable, grants.hidden)
    runnable = tuple(path for path in whole if not os.path.islink(path))  # A link would grant what it leads to.
    rules = landlock.Ruleset(has_sockets=True)
    # Bun and esbuild list every folder above a module.
    rules.grant(Grants(runnable=runnable, writable=(*grants.writable, *_SHARED_DEVICES), listable=("/",)))
    rules.enforce()
