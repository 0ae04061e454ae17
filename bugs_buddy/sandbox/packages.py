"""Installs packages with uv, once, in the user's cache folder."""

from __future__ import annotations

import base64
import configparser
import contextlib
import functools
import hashlib
import itertools
import os
import re
import shutil
import stat
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

from bugs_buddy.core.errors import SandboxError, quoted, shortened
from bugs_buddy.core.layout import VENDOR_FOLDERS
from bugs_buddy.core.store import cache_folder
from bugs_buddy.sandbox.guest.copies import remove_copies

_PIN = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?==[0-9][A-Za-z0-9.!+]*")
_HASHES = re.compile(r"[\w-]{43}( [\w-]{43})*", re.ASCII)
_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
_MOST_SECONDS = 300
# Output is scrubbed of paths that look like this.
_SITE = f"lib/python3.{sys.version_info.minor}/site-packages"


class UvError(SandboxError):
    """uv failed. The message is its own."""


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
    requirements: Sequence[str], python: str, abi: str, options: Sequence[str] = (), without: Sequence[str] = ()
) -> Path:
    """Installs the packages once, and returns their folder. It has no copy of the modules named in `without`."""
    key = hashlib.sha256(repr((abi, requirements, options, without)).encode()).hexdigest()[:16]
    home = cache_folder("packages") / key
    if home.exists():
        return home / _SITE
    from filelock import FileLock

    home.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home.with_suffix(".lock")), tempfile.TemporaryDirectory(prefix=f"{key}-", dir=home.parent) as folder:
        for abandoned in set(home.parent.glob(f"{key}-*")) - {Path(folder)}:  # A killed process left it.
            shutil.rmtree(abandoned, ignore_errors=True)
        if not home.exists():
            draft = Path(folder, "draft")
            Path(folder, "pins.txt").write_text("\n".join(requirements), encoding="utf-8")
            arguments = ["-r", "pins.txt", *options, "--compile-bytecode", f"--target={draft / _SITE}"]
            uv_pip(["install", *arguments], folder, python)
            remove_copies(draft / _SITE, without, VENDOR_FOLDERS)
            _make_readable(draft)
            draft.rename(home)
    return home / _SITE


def stored_hash(sha256: str) -> str:
    """Turns a hexadecimal hash into the shorter form that packs store, which is that of a wheel's RECORD file."""
    return base64.urlsafe_b64encode(bytes.fromhex(sha256)).decode().rstrip("=")


def dependency_folder(pins: tuple[str, ...], hashes: tuple[str, ...], own_modules: Sequence[str]) -> Path:
    """Installs a codebase's dependencies. Each file must have one of its pin's `hashes`, unless the pack has none."""
    requirements, abi = requirement_lines(pins, hashes), sysconfig.get_config_var("EXT_SUFFIX")
    options = ["--no-deps", "--require-hashes"] if hashes else ["--no-deps"]
    try:
        return installed(requirements, sys.executable, abi, options, own_modules)
    except (UvError, OSError) as error:
        if mismatch := re.search(r"Hash mismatch for `([^`]+)`", str(error)):
            raise SandboxError(
                f"The index's wheel of {mismatch[1]} has none of the SHA-256 hashes that are pinned for it, so nothing "
                "was installed. Check the index (UV_DEFAULT_INDEX names another). If the wheel is only newer than the "
                "pack, use the platform and Python that the pack was built on."
            ) from None
        raise SandboxError(
            f"The codebase's dependencies ({shortened(', '.join(pins), 200)}) could not be installed: {error} They "
            f"are installed on first use, which needs a package index (UV_DEFAULT_INDEX names another) and leave to "
            f"write in the user's cache folder (XDG_CACHE_HOME moves it)."
        ) from None


@functools.lru_cache(256)
def requirement_lines(pins: tuple[str, ...], hashes: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the lines of a requirements file. They come from a pack, so none may hold an option, a URL or a file."""
    for pin in pins:
        if not _PIN.fullmatch(pin) or pin.endswith((".whl", ".zip", ".gz", ".tgz", ".tar", ".bz2", ".xz", ".zst")):
            raise SandboxError(f"The requirement {quoted(pin)} is not of the form name==version. Build the pack again.")
    if not hashes:
        return pins
    if len(hashes) != len(pins) or not all(map(_HASHES.fullmatch, hashes)):
        raise SandboxError("The codebase does not have SHA-256 hashes for each requirement. Build the pack again.")
    return tuple(
        pin + "".join(f" --hash=sha256:{base64.urlsafe_b64decode(each + '=').hex()}" for each in text.split())
        for pin, text in zip(pins, hashes, strict=True)
    )


def _make_readable(folder: Path) -> None:
    """Lets other users read the folder but not write to it, whatever the umask. The sandbox may run as one."""
    for path in (folder, *folder.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)
