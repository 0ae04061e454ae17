"""Installs packages with uv, once, in the user's cache folder."""

from __future__ import annotations

import configparser
import contextlib
import hashlib
import itertools
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

import platformdirs

from bugs_buddy.core.errors import SandboxError, quoted, shortened
from bugs_buddy.core.layout import VENDOR_FOLDERS

_PIN = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?==[0-9][A-Za-z0-9.!+]*")
_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
_MOST_SECONDS = 300
# Output is scrubbed of paths that look like this.
_SITE = f"lib/python3.{sys.version_info.minor}/site-packages"


class UvError(SandboxError):
    """uv failed. The message is its own."""


def cache_folder(name: str) -> Path:
    return platformdirs.user_cache_path("bugs-buddy") / name


def named_index() -> str | None:
    """The package index that the user has set for uv or for pip."""
    index = next(filter(None, itertools.chain(map(os.environ.get, _INDEX_VARIABLES), _indexes_in_files())), None)
    return index and re.sub(r"^[\w.-]+=", "", index)  # uv lets it have a name.


def _indexes_in_files() -> Iterator[str | None]:
    """Reads the user's settings, then the system's. It never reads a project's, which may be a stranger's."""
    home = Path(os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or os.path.expanduser("~/.config"))
    uv_files: list[str | Path] = [os.environ.get("UV_CONFIG_FILE", ""), home / "uv/uv.toml", "/etc/uv/uv.toml"]
    for file in () if os.environ.get("UV_NO_CONFIG") else uv_files:
        with contextlib.suppress(OSError, ValueError):
            uv = tomllib.loads(Path(file).read_text(encoding="utf-8"))
            yield from (each.get("url") for each in uv.get("index", ()) if each.get("default"))
            yield uv.get("pip", {}).get("index-url") or uv.get("index-url")
    pip_files: list[str | Path] = [
        home / "pip/pip.conf",
        home / "pip/pip.ini",
        os.path.expanduser("~/.pip/pip.conf"),
        "/etc/pip.conf",
    ]
    for file in (os.environ.get("PIP_CONFIG_FILE", ""), *pip_files):
        with contextlib.suppress(configparser.Error, ValueError):
            (pip := configparser.ConfigParser(interpolation=None)).read(file, encoding="utf-8")
            yield from (pip.get(section, "index-url", fallback=None) for section in ("install", "global"))


def uv_pip(arguments: Sequence[str], folder: str, python: str = sys.executable) -> str:
    """Takes only wheels, so that no build script runs. uv reads settings from `folder`, so it must be our own."""
    from uv import find_uv_bin

    command = [find_uv_bin(), "pip", *arguments, "--quiet", "--color=never", "--only-binary=:all:", "--python", python]
    environment = {"UV_DEFAULT_INDEX": index, **os.environ} if (index := named_index()) else None
    try:
        done = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=_MOST_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise UvError(f"uv did not finish in {_MOST_SECONDS} s.") from None
    if done.returncode:
        words = re.sub(r"[\u2500-\u25ff\xd7]", " ", done.stderr.decode(errors="replace")).split()
        raise UvError(shortened(" ".join(words).removeprefix("error: "), 600).rstrip(".") + ".")
    return done.stdout.decode()


def installed(
    pins: Sequence[str], python: str, abi: str, options: Sequence[str] = (), without: Sequence[str] = ()
) -> Path:
    """Installs the packages once, and returns their folder. It has no copy of the modules named in `without`."""
    home = cache_folder("packages") / hashlib.sha256(repr((abi, pins, options, without)).encode()).hexdigest()[:16]
    if home.exists():
        return home / _SITE
    from filelock import FileLock

    home.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=home.parent) as folder:
        if not home.exists():
            draft = Path(folder, "draft")
            uv_pip(["install", *pins, *options, "--compile-bytecode", f"--target={draft / _SITE}"], folder, python)
            _remove_copies(draft / _SITE, without)
            draft.rename(home)
    return home / _SITE


def dependency_folder(pins: Sequence[str], own_modules: Sequence[str]) -> Path:
    """Installs a codebase's dependencies. The pins come from a pack, so none may be an option, a URL or a file."""
    for pin in pins:
        if not _PIN.fullmatch(pin) or pin.endswith((".whl", ".zip", ".gz", ".tgz", ".tar", ".bz2", ".xz", ".zst")):
            raise SandboxError(f"The requirement {quoted(pin)} is not of the form name==version. Build the pack again.")
    try:
        return installed(pins, sys.executable, sysconfig.get_config_var("EXT_SUFFIX"), ["--no-deps"], own_modules)
    except (UvError, OSError) as error:
        raise SandboxError(
            f"The codebase's dependencies ({shortened(', '.join(pins), 200)}) could not be installed: {error} They "
            f"are installed on first use, which needs a package index (UV_DEFAULT_INDEX names another) and leave to "
            f"write in the user's cache folder (XDG_CACHE_HOME moves it)."
        ) from None


def _remove_copies(site: Path, modules: Sequence[str]) -> None:
    """Deletes any copy of the library under test that a dependency ships, since that copy would have no bug."""
    vendors = [each for each in site.rglob("*") if each.name.strip("_") in {*VENDOR_FOLDERS, "packages"}]
    for folder in (site, *vendors):
        for module in modules:
            copy = folder.joinpath(*module.split("."))
            shutil.rmtree(copy, ignore_errors=True)
            for file in [*copy.parent.glob(f"{copy.name}.*"), *copy.parent.glob(f"__pycache__/{copy.name}.*")]:
                if file.is_file():
                    file.unlink()
