"""Reads `catalogue.lock`, which `scripts/lock-catalogue` works out from the catalogue's releases."""

from __future__ import annotations

import functools
import sys
from pathlib import Path

from pydantic import BaseModel

FILE = Path(__file__).with_name("catalogue.lock")


class LockedProject(BaseModel):
    version: str
    fingerprint: str
    pins: dict[int, str]
    """Its dependencies, by the minor version of Python. A later one lists only changes, and `name==` takes one out."""

    def versions(self, python: int = sys.version_info.minor) -> dict[str, str]:
        """Returns each dependency's version on this minor version of Python."""
        pins = [pin for minor, text in sorted(self.pins.items()) if minor <= python for pin in text.split()]
        return {name: version for name, version in dict(pin.split("==") for pin in pins).items() if version}


class Lock(BaseModel):
    projects: dict[str, LockedProject] = {}
    hashes: dict[str, str] = {}
    """The hashes of each pin's files, separated by spaces."""


@functools.cache
def catalogue_lock() -> Lock:
    return Lock.model_validate_json(FILE.read_bytes())
