"""A project's own Python, and the overlay through which our tools reach it."""

from __future__ import annotations

import hashlib
import importlib.util
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from bugs_buddy.errors import BadInputError, SandboxError

OLDEST = (3, 11)
_ENGINES = {"hypothesis": "hypothesis", "crosshair": "crosshair-tool"}
_PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")
_QUESTION = (
    "import sys; path = sys.path[1:]; del sys.path[0]; import json, sysconfig; print('\\n' + json.dumps("
    "[sys.implementation.name, sys.version_info[:3], sysconfig.get_config_var('EXT_SUFFIX'), path]))"
)
_MOST_SECONDS_TO_ANSWER, _MOST_SECONDS_TO_INSTALL = 20, 300


@dataclass(frozen=True)
class Interpreter:
    executable: str
    runtime: str
    abi: str
    path: tuple[str, ...]
    """Where it finds modules."""

    @classmethod
    def of_project(cls, root: Path, configured: str | None = None) -> Interpreter:
        executable = _executable(root, configured)
        cure = "Set sandbox.python in .debugger.yaml to the project's interpreter."
        try:
            command = [executable, "-c", _QUESTION]
            answer = subprocess.run(command, capture_output=True, check=True, timeout=_MOST_SECONDS_TO_ANSWER).stdout
            name, version, abi, path = json.loads(answer.splitlines()[-1])
        except (OSError, ValueError, IndexError, TypeError, subprocess.SubprocessError):
            raise BadInputError(f"{executable} is not a Python that can be run. {cure}") from None
        runtime = f"{name.replace('cpython', 'CPython')} {'.'.join(map(str, version))}"
        if name != "cpython" or tuple(version) < OLDEST:
            raise BadInputError(f"{executable} is {runtime}, and CPython 3.11 or later is needed. {cure}")
        return cls(executable, runtime, abi, tuple(os.path.abspath(each) for each in path if os.path.exists(each)))

    def engine_folders(self) -> list[str]:
        """The engines hold compiled code. For another version of Python they are installed once, in our cache."""
        if self.abi == sysconfig.get_config_var("EXT_SUFFIX"):
            return _folders_of(*_ENGINES)
        from importlib.metadata import version

        pins = [f"{name}=={version(name)}" for name in _ENGINES.values()]
        key = hashlib.sha256(repr((self.abi, pins)).encode()).hexdigest()[:16]
        overlay = platformdirs.user_cache_path("bugs-buddy") / "overlays" / key
        if not overlay.exists():
            self._install(pins, overlay)
        return [str(overlay)]

    def _install(self, pins: list[str], overlay: Path) -> None:
        from filelock import FileLock
        from uv import find_uv_bin

        overlay.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(overlay.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=overlay.parent) as draft:
            if overlay.exists():
                return
            command = [find_uv_bin(), "pip", "install", "--quiet", "--compile-bytecode", "--python", self.executable]
            command += ["--target", f"{draft}/overlay", *pins]
            try:
                subprocess.run(command, cwd=draft, capture_output=True, check=True, timeout=_MOST_SECONDS_TO_INSTALL)
            except subprocess.SubprocessError as error:
                reason = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip().partition("\n")[0]
                raise SandboxError(f"It could not be installed for {self.runtime}. {reason}".strip()) from None
            os.rename(f"{draft}/overlay", overlay)


def compile_tools(*others: str) -> None:
    """uv installs no bytecode and a confined run can write none, so each would compile its tools. Do that once."""
    modules = ["pytest", "hypothesis.strategies", "crosshair.core_and_libs", *others]
    specs = map(importlib.util.find_spec, ("crosshair", *others))
    lacking = [spec.origin for spec in specs if spec and spec.origin and not os.path.exists(spec.cached or "")]
    if any(os.access(os.path.dirname(file), os.W_OK) for file in lacking):
        subprocess.run([sys.executable, "-I", "-c", f"import {', '.join(modules)}"], capture_output=True, check=False)


def pytest_folders() -> list[str]:
    return _folders_of(*_PYTEST)


def _folders_of(*packages: str) -> list[str]:
    specs = map(importlib.util.find_spec, packages)
    return list(dict.fromkeys(str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin))


def _executable(root: Path, configured: str | None) -> str:
    if configured:
        is_command = os.path.basename(configured) == configured and not (root / configured).exists()
        path = root / os.path.expanduser(configured)
        return configured if is_command else str(_python_in(path) or path)
    # `uv run buggy` activates our own environment, which says nothing about the project.
    for folder in (os.environ.get("VIRTUAL_ENV"), root / ".venv", root / "venv", os.environ.get("CONDA_PREFIX")):
        with suppress(OSError):
            is_ours = folder == os.environ.get("VIRTUAL_ENV") and os.path.samefile(folder or "", sys.prefix)
            if folder and not is_ours and (python := _python_in(Path(folder))):
                return str(python)
    return sys.executable


def _python_in(environment: Path) -> Path | None:
    choices = (environment / name for name in ("bin/python", "Scripts/python.exe"))
    return next((each for each in choices if each.exists()), None)
