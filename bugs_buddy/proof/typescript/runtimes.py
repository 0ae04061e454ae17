"""Finds Deno, Node.js or Bun, and builds the command that runs the guest code on it, confined as Python is."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bugs_buddy.core.errors import BadInputError, SandboxError, obstacle_to_writing
from bugs_buddy.core.store import cache_folder
from bugs_buddy.languages.typescript.transpiler import DENO_SETTINGS, deno_binary, transpile
from bugs_buddy.sandbox.guest.protocol import Program
from bugs_buddy.sandbox.temporary import TemporaryFolder

_OLDEST = {"deno": (2, 9), "node": (20, 19), "bun": (1, 3)}  # Before 20.19, Node.js can't `require` an ES module.
_TITLES = {"deno": "Deno", "node": "Node.js", "bun": "Bun"}
_INSTALLING = {"node": "`nvm install --lts`, or from nodejs.org", "bun": "`npm install --global bun`"}
_ENVIRONMENT = {"TZ": "UTC", "LC_ALL": "C.UTF-8", "NO_COLOR": "1", "DO_NOT_TRACK": "1", "NODE_NO_WARNINGS": "1"}
_NO_CACHES = {"DENO_DIR": "/nonexistent", "BUN_RUNTIME_TRANSPILER_CACHE_PATH": "0"}  # They would last for one run.
_THIS_HOST = "127.0.0.1,[::1],localhost"
_MOST_SECONDS_TO_ANSWER = 20


@dataclass(frozen=True)
class Runtime:
    name: str
    executable: str
    version: str
    guest: Path

    @classmethod
    def named(cls, name: str) -> Runtime:
        """Finds the runtime and checks its version. This blocks while the runtime answers."""
        command = deno_binary() if name == "deno" else shutil.which(name)
        cure = f"Install it with {_INSTALLING.get(name)}, or set sandbox.runtime to `deno`."
        if command is None:
            raise BadInputError(f"sandbox.runtime is `{name}`, which is not on PATH. {cure}")
        executable, version = _path_and_version(name, command)
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST[name]:
            raise BadInputError(
                f"{command} is not {_TITLES[name]} {'.'.join(map(str, _OLDEST[name]))} or later. {cure}"
            )
        return cls(name, os.path.realpath(executable), version, _compiled_guest())

    def __str__(self) -> str:
        return f"{_TITLES[self.name]} {self.version}"

    def program(self, root: Path, memory_bytes: int, *, reaches_host: bool) -> Program:
        """Returns a program that may read the project's visible files, and the packages found from there."""
        packages = (each / "node_modules" for each in (root, *root.parents))
        visible = (each for each in root.iterdir() if not each.name.startswith(".") and not each.is_symlink())
        readable = [str(each.resolve()) for each in (self.guest, *visible, *packages) if each.exists()]
        heap = f"--max-old-space-size={memory_bytes >> 20}"
        options = {
            "deno": [
                *("run", "--quiet", "--no-config", "--no-lock", "--no-remote", "--no-code-cache", "--cached-only"),
                *("--node-modules-dir=manual", "--allow-read", "--allow-env", "--allow-sys", f"--v8-flags={heap}"),
                *([f"--allow-net={_THIS_HOST}"] if reaches_host else []),
            ],
            "node": [heap],
            "bun": ["--no-install", "--smol", f"--config={self.guest / 'bunfig.toml'}"],
        }[self.name]
        arguments = [self.executable, *options, str(self.guest / "main.js")]
        return Program(arguments, {**_ENVIRONMENT, **DENO_SETTINGS, **_NO_CACHES}, str(root), readable, reaches_host)


def _path_and_version(name: str, command: str) -> tuple[str, str]:
    """Asks the runtime itself, since the command on PATH may be a version manager's script."""
    question = ["--version"] if name == "deno" else ["-p", f"process.versions.{name} + ' ' + process.execPath"]
    try:
        answer = subprocess.run([command, *question], capture_output=True, timeout=_MOST_SECONDS_TO_ANSWER).stdout
        line = os.fsdecode(answer).splitlines()[0]
        if name == "deno":  # It prints "deno VERSION ...".
            return command, line.split()[1]
        version, path = line.split(" ", 1)
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return command, ""
    return path, version


@cache
def _in_place_of_the_cache() -> TemporaryFolder:
    return TemporaryFolder()


def _compiled_guest() -> Path:
    """Compiles `guest/` once, into the user's cache folder if that can be written, and returns where it is."""
    files = sorted(Path(__file__).with_name("guest").glob("*.ts"))
    sources = [(each.name, each.read_text(encoding="utf-8")) for each in files]
    home = cache_folder("script-guest") / hashlib.sha256(repr(sources).encode()).hexdigest()[:16]
    if not os.path.exists(home) and obstacle_to_writing(home):
        home = _in_place_of_the_cache().path / home.name
    if not home.exists():
        home.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home.parent) as folder:
            (draft := Path(folder, "draft")).mkdir()
            (draft / "package.json").write_text('{"type": "module"}', encoding="utf-8")
            (draft / "bunfig.toml").touch()  # Stops Bun loading the project's bunfig.toml.
            for file, code in zip(files, transpile(sources), strict=True):
                if not isinstance(code, str):
                    raise SandboxError(f"Deno could not compile {file.name}:{code.line}: {code.message}")
                (draft / f"{file.stem}.js").write_text(code, encoding="utf-8")
            with suppress(OSError):  # Another process was first.
                draft.rename(home)
    return home
