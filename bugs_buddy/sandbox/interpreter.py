"""Finds a project's own Python, and the folders from which it can import pytest and the engines."""

from __future__ import annotations

import importlib.util
import json
import os
import platform
import subprocess
import sys
import sysconfig
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet

from bugs_buddy.core.errors import BadInputError, SandboxError
from bugs_buddy.sandbox.guest.protocol import PYTEST_PACKAGES
from bugs_buddy.sandbox.packages import UvError, installed

OLDEST = (3, 11)
_ENGINES = {"hypothesis": "hypothesis", "crosshair": "crosshair-tool"}
_QUESTION = (
    "import sys; path = sys.path[1:]; del sys.path[0]; import json, sysconfig; print('\\n' + json.dumps("
    "[sys.implementation.name, sys.version_info[:3], sysconfig.get_config_var('EXT_SUFFIX'), path]))"
)
_MOST_SECONDS_TO_ANSWER = 20


@dataclass(frozen=True)
class Interpreter:
    executable: str
    runtime: str
    abi: str
    path: tuple[str, ...]
    """Where it finds modules."""

    @classmethod
    def of_project(cls, root: Path, configured: str | None = None) -> Interpreter:
        executable = find_python(root, configured)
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

    @classmethod
    def bare(cls) -> Interpreter:
        """Returns our own Python, with none of its packages."""
        return cls(sys.executable, f"CPython {sys.version.split()[0]}", sysconfig.get_config_var("EXT_SUFFIX"), ())

    @property
    def is_newer(self) -> bool:
        """Whether it may know syntax that our own Python does not."""
        return int(self.runtime.split(".")[1]) > sys.version_info.minor

    def engine_folders(self) -> list[str]:
        """Finds Hypothesis and CrossHair. They hold compiled code, so for another Python they are installed once."""
        if self.abi == sysconfig.get_config_var("EXT_SUFFIX"):
            return _folders_of(*_ENGINES)
        from importlib.metadata import version

        pins = [f"{name}=={version(name)}" for name in _ENGINES.values()]
        try:
            return [str(installed(pins, self.executable, self.abi))]
        except UvError as error:
            raise SandboxError(f"It could not be installed for {self.runtime}. {error}") from None
        except OSError as error:
            raise SandboxError(f"{error.filename} cannot be written. XDG_CACHE_HOME moves it.") from None


def compile_tools(*others: str) -> None:
    """Compiles the engines once. uv installs no bytecode and a confined run can write none, so each would do it."""
    modules = ["pytest", "hypothesis.strategies", "crosshair.core_and_libs", *others]
    specs = map(importlib.util.find_spec, ("crosshair", *others))
    lacking = [spec.origin for spec in specs if spec and spec.origin and not os.path.exists(spec.cached or "")]
    if any(os.access(os.path.dirname(file), os.W_OK) for file in lacking):
        subprocess.run([sys.executable, "-I", "-c", f"import {', '.join(modules)}"], capture_output=True, check=False)


def pytest_folders() -> list[str]:
    return _folders_of(*PYTEST_PACKAGES)


def files_of(*modules: str) -> dict[str, str]:
    return {spec.name: spec.origin for spec in map(importlib.util.find_spec, modules) if spec and spec.origin}


def _folders_of(*packages: str) -> list[str]:
    return list(dict.fromkeys(str(Path(file).parents[1]) for file in files_of(*packages).values()))


def find_python(root: Path, configured: str | None) -> str:
    """Chooses a project's interpreter, without running anything of the project's."""
    if configured:
        is_command = os.path.basename(configured) == configured and not (root / configured).exists()
        path = root / os.path.expanduser(configured)
        return configured if is_command else str(_python_in(path) or path)
    # The members of a workspace share the environment at its top.
    above = [each / ".venv" for each in root.parents if (each / "pyproject.toml").exists()]
    own = [root / ".venv", root / "venv", *sorted(each.parent for each in root.glob("*/pyvenv.cfg")), *above]
    for folder in (os.environ.get("VIRTUAL_ENV"), *own, os.environ.get("CONDA_PREFIX")):
        with suppress(OSError):
            # `uv run buggy` activates our own environment, which says nothing about the project.
            is_ours = folder == os.environ.get("VIRTUAL_ENV") and os.path.samefile(folder or "", sys.prefix)
            if folder and not is_ours and (python := _python_in(Path(folder))):
                return str(python)
    if wanted := unmet_requirement(root, platform.python_version()):
        for version in SpecifierSet(wanted).filter(f"3.{minor}" for minor in range(OLDEST[1], 20)):
            with suppress(OSError, subprocess.SubprocessError):  # pyenv has a command for each, in use or not.
                command = [f"python{version}", "-I", "-c", "import sys; print(sys.executable)"]
                return subprocess.run(command, capture_output=True, check=True, text=True).stdout.strip()
    return sys.executable


def unmet_requirement(root: Path, version: str) -> str | None:
    """Returns the project's `requires-python`, if it rules this version out."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        wanted: str = tomllib.loads((root / "pyproject.toml").read_text("utf-8-sig"))["project"]["requires-python"]
        return None if SpecifierSet(wanted).contains(version, prereleases=True) else wanted
    return None


def _python_in(environment: Path) -> Path | None:
    choices = (environment / name for name in ("bin/python", "Scripts/python.exe"))
    return next((each for each in choices if each.exists()), None)
