"""Confines a developer's own commands, such as `npm test`, so that they write in one folder and find no credentials.

The sandbox's namespaces or its Landlock confine their files. Unlike a run, a command keeps the network and all system
calls, since it may be any program, and may start a server that the next command talks to.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from bugs_buddy.core.credentials import USER_IN_URL, is_credential, without_credentials
from bugs_buddy.core.errors import SandboxError, shortened
from bugs_buddy.sandbox.guest.folders import ALIAS, GUEST_PACKAGES, calling_code
from bugs_buddy.sandbox.guest.grants import Grants, covers
from bugs_buddy.sandbox.guest.protocol import GRANTS_FILE, ROOT_FOLDER, SCRATCH_FOLDER, SHARED_MEMORY_FOLDER, Method

METHODS: tuple[Method, ...] = ("namespaces", "landlock")
"""The best comes first. Namespaces give a command its own `/tmp`, and also keep it from changing a file's mode."""
_GUEST = f"{ALIAS}.sandbox.guest"
_BOOT = calling_code({_GUEST: GUEST_PACKAGES[_GUEST]}, f"{_GUEST}.command", "main(*sys.argv[1:])")
_SELF_TEST = 'true > "$1" && ! (true < "$2") 2> /dev/null && ! (true >> "$2") 2> /dev/null'
# These name the registries and the proxies, without which a package manager may not work.
_SETTINGS_AT_HOME = (
    *(".gitconfig", ".npmrc", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".cargo/config.toml"),
    ".config/go/env",
)
_SIGNING = re.compile(rb"(?im)^\s*gpgsign\b.*")  # Without the key, git could not commit.
_NAMES_OWN_FOLDER = re.compile(r"XDG_\w+_HOME|XDG_RUNTIME_DIR|TE?MP|.*CACHE.*|CARGO_TARGET_DIR", re.I)
_NAMES_A_REGISTRY = re.compile(r"\w*(INDEX|INDEX_URL|REGISTRY|GOPROXY)", re.I)
_DENIED = re.compile(r"permission denied|read-only file system|operation not permitted|EACCES|EROFS", re.I)
_MISSING = re.compile(r"no such file|ENOENT|not found|cannot find|can't open|does not exist|nonexistent", re.I)
_PATH = re.compile(r"""['"`‘]([^'"`’\n]*/[^'"`’\n]*)['"`’]|([^\s:'"`]*/[^\s:'"`,)]+)""")  # noqa: RUF001
_LONGEST_LINE = 1000


class ConfinedCommands:
    """Each method blocks.

    Attributes:
        environment: The variables that a command gets. Its home is its own, and TMPDIR is for the caller to set.
        withheld: The names of the variables that it does not get, since they may be credentials.
    """

    def __init__(self, folder: Path, grants: Grants, environment: Mapping[str, str]) -> None:
        """Makes `folder`, for the commands' own files. Raises SandboxError if none of the methods works here."""
        if sys.platform != "linux":
            raise SandboxError("This is not Linux.")
        self._folder, self._home = folder, folder / "home"
        for each in (self._home, folder / SCRATCH_FOLDER, folder / SHARED_MEMORY_FOLDER, folder / ROOT_FOLDER):
            each.mkdir(parents=True)
        grants += Grants(runnable=(str(self._home),), writable=(str(self._home),), hidden=(str(folder),))
        (folder / GRANTS_FILE).write_text(json.dumps(astuple(grants)), encoding="ascii")
        self._grants = grants.only_real_paths()
        self.withheld = {name for name, value in environment.items() if is_credential(name, value)}
        self.environment = {
            name: value
            for name, value in environment.items()
            if name not in self.withheld and not (_NAMES_OWN_FOLDER.fullmatch(name) and os.path.isabs(value))
        }
        for name in filter(_NAMES_A_REGISTRY.fullmatch, self.withheld):  # Or packages would come from the public one.
            if not is_credential(name, address := USER_IN_URL.sub("", environment[name])):
                self.environment[name] = address
        self.environment["HOME"] = str(self._home)
        self._furnish_home(grants.runnable)
        self._method = self._first_that_works()

    @property
    def launcher(self) -> list[str]:
        """The words to put before a program's absolute path and its arguments."""
        return self._launcher(self._method)

    def refusal_in(self, output: str, folder: Path) -> str | None:
        """Names what a command that failed seems to have been refused, from its output. It ran in `folder`."""
        for line in reversed(output.splitlines()):
            is_denied = bool(_DENIED.search(line))
            paths = _PATH.findall(line[:_LONGEST_LINE]) if is_denied or _MISSING.search(line) else []
            if paths and (path := self._refused(os.path.join(folder, "".join(paths[-1])), is_denied)):
                return path
        named = sorted(self.withheld.intersection(re.findall(r"\w+", output)))
        return f"the variable {named[0]}" if named else None

    def _refused(self, path: str, is_denied: bool) -> str | None:
        real, grants = os.path.realpath(path.replace("\0", "")), self._grants
        if Path(real).is_relative_to(self._home):
            at_home = Path.home() / Path(real).relative_to(self._home)
            return str(at_home) if os.path.exists(at_home) and not os.path.exists(real) else None
        if covers(real, set(grants.writable), set()):
            return None
        if is_denied:
            return real
        # In a namespace, what is not granted does not exist.
        parent = os.path.dirname(real)
        exists = os.path.exists(real) or (os.path.isdir(parent) and parent not in ("/", "/tmp"))
        return real if exists and not covers(real, set(grants.visible), set(grants.hidden)) else None

    def _furnish_home(self, readable: Sequence[str]) -> None:
        """Gives the commands' home the user's settings without their credentials, and links to the user's tools."""
        for name in _SETTINGS_AT_HOME:
            with suppress(OSError):
                text = without_credentials((Path.home() / name).read_bytes())
                (self._home / name).parent.mkdir(parents=True, exist_ok=True)
                (self._home / name).write_bytes(_SIGNING.sub(b"", text))
        for path in sorted(Path(each) for each in readable if Path(each).is_relative_to(Path.home())):
            link = self._home / path.relative_to(Path.home())
            if not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)

    def _launcher(self, method: Method) -> list[str]:
        return [sys.executable, "-I", "-S", "-c", _BOOT, method, str(self._folder)]

    def _first_that_works(self) -> Method:
        problems, files = [], (f"{self._home}/.writable", f"{self._folder}/{GRANTS_FILE}")
        for method in METHODS:
            command = [*self._launcher(method), "/bin/sh", "-c", _SELF_TEST, "sh", *files]
            ended = subprocess.run(command, cwd=self._home, stdin=subprocess.DEVNULL, capture_output=True, check=False)
            if not ended.returncode:
                return method
            said = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            problems.append(shortened(said or f"A command could use another file under {method}", 200) + ".")
        raise SandboxError(" ".join(problems))
