"""Chooses which language server to start, and with what settings."""

from __future__ import annotations

import importlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bugs_buddy.languages.lsp.session import Server

_FOR_PYTHON = {
    "ty": "pip install ty",
    "pyright-langserver": "pip install pyright",
    "basedpyright-langserver": "pip install basedpyright",
    "pylsp": "pip install python-lsp-server",
    "jedi-language-server": "pip install jedi-language-server",
    "pyrefly": "pip install pyrefly",
}
_FOR_SCRIPTS = {
    "tsc": "npm install --save-dev typescript@7",
    "tsgo": "npm install --save-dev @typescript/native-preview",
    "typescript-language-server": "npm install --save-dev typescript-language-server typescript@5",
    "vtsls": "npm install --save-dev @vtsls/language-server",
    "deno": "pip install deno",
}
_FIRST_TSC_WITH_A_SERVER, _SECONDS_FOR_A_VERSION = 7, 10
# Left alone, these fetch type packages and look for updates.
_OFFLINE = {"DENO_NO_UPDATE_CHECK": "1", "npm_config_offline": "true"}
_LOW_MEMORY = {"GOGC": "50"}  # tsc is written in Go. This saves a sixth of its memory, at no cost in time.
_NO_FETCHING = {"disableAutomaticTypeAcquisition": True, "tsserver": {"automaticTypeAcquisition": {"enabled": False}}}
_DENO = {"enable": True, "lint": False, "cacheOnSave": False, "suggest": {"imports": {"autoDiscover": False}}}


def split_command(command: str | Sequence[str] | None) -> list[str]:
    if not isinstance(command, str):
        return list(command or ())
    with suppress(ValueError):
        return shlex.split(command, posix=os.name != "nt")
    return [command]  # It is then reported as not installed.


def serves_language(command: Sequence[str], *, scripts: bool) -> bool | None:
    """Whether the command is a server for that language. Returns None for an unknown program."""
    program = Path(command[0]).stem
    return (program in _FOR_SCRIPTS) == scripts if program in _FOR_PYTHON | _FOR_SCRIPTS else None


def install_command(command: Sequence[str]) -> str | None:
    return (_FOR_PYTHON | _FOR_SCRIPTS).get(Path(command[0]).stem)


def default_command(root: Path, *, scripts: bool) -> list[str]:
    """Returns the command of the first server that is installed, or else of the one to install."""
    if not scripts:
        return ["ty", "server"]
    if (tsc := find_program("tsc", root)) and _major_version(tsc) >= _FIRST_TSC_WITH_A_SERVER:
        return ["tsc", "--lsp", "--stdio"]
    if find_program("typescript-language-server", root):
        return ["typescript-language-server", "--stdio"]
    return ["deno", "lsp"]


def find_program(name: str, root: Path) -> str | None:
    """Finds a program: a path from the project's root, or a name in our dependencies, the project or the PATH."""
    if os.path.dirname(name):
        return shutil.which(root / os.path.expanduser(name))
    folders = [root / "node_modules/.bin", root / ".venv/bin", root / ".venv/Scripts"]
    return bundled(name) or shutil.which(name, path=os.pathsep.join(map(str, folders))) or shutil.which(name)


def bundled(name: str) -> str | None:
    """Finds a program that is installed from PyPI, through the module that comes with it."""
    with suppress(ImportError, FileNotFoundError):
        if name in ("ty", "deno", "ruff"):
            return str(getattr(importlib.import_module(name), f"find_{name}_bin")())
    return None


def server_for(command: Sequence[str], program: str, python: str | None, options: Mapping[str, Any]) -> Server:
    """Configures a server. `python` is the project's interpreter, and the user's `options` override ours."""
    own: dict[str, Any] = {}
    settings: dict[str, Any] = dict.fromkeys(("typescript", "javascript", "js/ts"), _NO_FETCHING)
    match name := Path(command[0]).stem:
        case "ty":
            own = {"diagnosticMode": "off", "configuration": {"environment": {"python": python} if python else {}}}
            settings["ty"] = _merged(own, options)
        case "deno":
            own = {**_DENO, "unstable": ["sloppy-imports"]}
            settings["deno"] = _merged(own, options)
        case "typescript-language-server":  # Its syntax server answers first, and knows only one file.
            own = {"disableAutomaticTypingAcquisition": True, "tsserver": {"useSyntaxServer": "never"}}
    settings["python"] = {"pythonPath": python}
    environment = {**_LOW_MEMORY, **os.environ, **_OFFLINE}
    words = (program, *command[1:])
    return Server(shlex.join(command), words, _merged(own, options), settings, environment, reads_modules=name == "tsc")


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    shared = [key for key in over if isinstance(base.get(key), dict) and isinstance(over[key], dict)]
    return {**base, **over, **{key: _merged(base[key], over[key]) for key in shared}}


def _major_version(tsc: str) -> int:
    with suppress(OSError, subprocess.SubprocessError):
        result = subprocess.run(
            [tsc, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS_FOR_A_VERSION,
            check=True,
        )
        return int(match[0]) if (match := re.search(rb"\d+", result.stdout)) else 0
    return 0
