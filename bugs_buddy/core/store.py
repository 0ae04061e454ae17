"""A bounded cache on disk, which outlasts a process and is shared by a user's servers.

Each entry is a file that is written whole and then renamed, so there are no locks to wait for or to leave behind. Its
name and its encryption key both come from the caller's key. So an entry tells nothing to whoever lacks that, and one
that was damaged reads as missing.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import platform
import sys
import tempfile
import zlib
from functools import cache
from pathlib import Path

import platformdirs
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from bugs_buddy.core.config import Settings

_SHARDS = 256  # Each folder has its share of the bound, so that a write lists only a few files.
_NONCE_BYTES, _BLOCK_BYTES = 12, 4096


def cache_folder(name: str) -> Path:
    return platformdirs.user_cache_path("bugs-buddy") / name


class Store:
    """Keeps bytes by key, for one version of this program and of what it runs on. A failing disk costs only time."""

    def __init__(self, folder: Path, megabytes: float) -> None:
        self._folder, self._most_bytes_a_shard = folder, megabytes * 1e6 / _SHARDS
        self._version = _version()

    @classmethod
    def of(cls, settings: Settings) -> Store | None:
        """Returns the user's store, or None if it is turned off."""
        return cls(cache_folder("store"), settings.store_mb) if settings.store_mb and settings.cache_mb else None

    def get(self, key: object) -> bytes | None:
        """The key's repr must hold all that the value depends on, apart from the versions."""
        file, cipher = self._entry(key)
        try:
            data = file.read_bytes()
            value = zlib.decompress(cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None))
        except (OSError, ValueError, InvalidTag):
            return None
        with contextlib.suppress(OSError):
            os.utime(file)
        return value

    def put(self, key: object, value: bytes) -> None:
        """Keeps a value if it can, and drops the entries that were used longest ago to make room."""
        file, cipher = self._entry(key)
        nonce = os.urandom(_NONCE_BYTES)
        data = nonce + cipher.encrypt(nonce, zlib.compress(value, 1), None)
        if (room := self._most_bytes_a_shard - _on_disk(len(data))) < 0:
            return
        with contextlib.suppress(OSError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            file.parent.mkdir(exist_ok=True)
            _shrink(file.parent, room)
            # A draft that a killed process leaves is dropped in its turn, like any entry.
            descriptor, draft = tempfile.mkstemp(dir=file.parent)
            with open(descriptor, "wb") as output:
                output.write(data)
            os.replace(draft, file)

    def _entry(self, key: object) -> tuple[Path, AESGCM]:
        digest = hashlib.sha512(self._version + ascii(key).encode()).digest()
        name, secret = digest[:32].hex(), digest[32:]
        return self._folder / name[:2] / name[2:], AESGCM(secret)


def _on_disk(size: int) -> int:
    return (size // _BLOCK_BYTES + 1) * _BLOCK_BYTES


def _shrink(folder: Path, room: float) -> None:
    """Removes all but the most recently used files that fit."""
    files = []
    for entry in list(os.scandir(folder)):
        with contextlib.suppress(FileNotFoundError):  # Another server may be doing the same.
            files.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    for _, size, path in sorted(files, reverse=True):
        room -= _on_disk(size)
        if room < 0:
            Path(path).unlink(missing_ok=True)


@cache
def _version() -> bytes:
    """Hashes this program's source, the versions of the installed packages, the Python and the system."""
    packages = sorted(each.name for folder in sys.path for each in Path(folder).glob("*.dist-info"))
    system = platform.system(), platform.release(), platform.machine()
    digest, root = hashlib.sha256(ascii((packages, sys.version, sys.executable, system)).encode()), Path(__file__)
    for folder, inner, names in os.walk(root.parents[1]):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for name in sorted(names):
            with contextlib.suppress(OSError):
                digest.update(os.fsencode(name) + Path(folder, name).read_bytes())
    return digest.digest()
