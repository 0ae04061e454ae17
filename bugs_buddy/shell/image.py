"""What all the commands on one codebase share and cannot change: Python's environment, and git's one commit."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from functools import cached_property
from pathlib import Path

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.sandbox.guest.protocol import (
    PYTEST_PACKAGES,
    USER_IN_JAIL,
    USER_IN_NAMESPACE,
    Confinement,
)
from bugs_buddy.sandbox.guest.session import files
from bugs_buddy.sandbox.packages import dependency_folder
from bugs_buddy.sandbox.temporary import Inventory
from bugs_buddy.sandbox.trees import library_modules, top_level_modules
from bugs_buddy.shell.disk import served_entries
from bugs_buddy.shell.guest.places import DEPENDENCIES, SETUP, VENV
from bugs_buddy.shell.repository import GIT_VARIABLES, make_repository
from bugs_buddy.shell.varying_text import varying_parts
from bugs_buddy.shell.venv import write_venv

_VARIABLES = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1", "PAGER": "cat", "SHELL": "/bin/bash"}


class Image:
    """Holds those files in a folder, which is removed once nothing refers to it. Making one blocks.

    Attributes:
        entries: The files and folders that a disk with no changes has, `.git` among them.
        readable: The real file or folder for each fixed path that a command can only read.
        shared: What a command can also read, each at its own path.
        inventory: Tells whether a cleaner has taken any of its files.
        variables: A command's environment.
        can_start_warm: False if the codebase is one of pytest's packages, of which a warm worker has a healthy copy.
    """

    def __init__(self, served: Workspace, confinement: Confinement, hash_seed: int) -> None:
        self.served, layout = served, served.layout
        self._folder = folder = Path(tempfile.mkdtemp(dir=confinement.home))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.readable = {VENV: str(folder / "venv"), "/etc/passwd": str(folder / "passwd")}
        self.readable["/etc/group"] = str(folder / "group")
        if pins := layout.requirements:
            self.readable[DEPENDENCIES] = str(dependency_folder(pins, layout.hashes, library_modules(served)))
        own = dict(each.partition("=")[::2] for each in layout.environment)
        self.variables = {**_VARIABLES, **GIT_VARIABLES, **own, **files.variables(VENV)}
        self.can_start_warm = set(PYTEST_PACKAGES).isdisjoint(top_level_modules(served))
        self.shared = write_venv(folder / "venv", served, self.readable.get(DEPENDENCIES), confinement, str(hash_seed))
        self._write_accounts()
        entries = served_entries(served)
        self.entries = entries | make_repository(entries, folder / "venv/git-objects", f"{VENV}/git-objects")
        self.inventory = Inventory.of(folder)

    @property
    def exists(self) -> bool:
        """A long-running server may outlive the system's patience with temporary files."""
        return all(map(os.path.exists, (self.readable[VENV] + SETUP.removeprefix(VENV), *self.readable.values())))

    @cached_property
    def varying_parts(self) -> set[str]:
        """Whatever the served files hold that would be pinned in an output."""
        return {found for file in self.served.files.values() for found in varying_parts(file.data.decode("latin-1"))}

    def _write_accounts(self) -> None:
        """Gives the user one name, whichever id it has under the host's way of confining."""
        users, groups = ({own, USER_IN_NAMESPACE, USER_IN_JAIL} for own in (os.geteuid(), os.getegid()))
        lines = (f"agent:x:{user}:{user}::/tmp:/bin/bash\n" for user in sorted(users))
        (self._folder / "passwd").write_text("".join(lines), "utf-8")
        (self._folder / "group").write_text("".join(f"agent:x:{group}:\n" for group in sorted(groups)), "utf-8")
