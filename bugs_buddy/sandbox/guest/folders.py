"""Finds the `guest/` folders, which hold all the code that runs inside the sandbox."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

_TOP = Path(__file__).parents[2]
ALIAS = "_sandbox"
"""What a worker calls this package. Under its own name, it would shadow a project's copy of Bugs Buddy."""


def _guest_packages() -> Iterator[tuple[str, str]]:
    for folder, subfolders, files in os.walk(_TOP):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("_"))
        if os.path.basename(folder) == "guest" and "__init__.py" in files:
            yield ".".join([ALIAS, *Path(folder).relative_to(_TOP).parts]), folder


GUEST_PACKAGES = dict(_guest_packages())
"""Each guest package's folder, by the name that it has in a worker."""
GUEST_FOLDERS = tuple(GUEST_PACKAGES.values())
