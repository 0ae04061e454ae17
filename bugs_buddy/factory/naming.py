"""Names codebases and tasks by their content, so that a build can tell what a pack already has."""

from __future__ import annotations

import hashlib
import re

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.packs.reading import Pack


def tidy_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]+", "-", name).strip("-._")[:60] or "project"


def codebase_name(project: str, healthy: Workspace, *more: str) -> str:
    return f"{project}-{short_hash(8, healthy.digest, repr(healthy.layout), *more)}"


def name_in(pack: Pack | None, codebase: str) -> str:
    """Returns the pack's name for the codebase, since the same files may have come under another project's name."""
    suffix = codebase.removeprefix(project_of(codebase))
    return next((each for each in (pack.index.codebases if pack else ()) if each.endswith(suffix)), codebase)


def project_of(codebase: str) -> str:
    return codebase.rpartition("-")[0]


def task_id_of(project: str, healthy: Workspace, buggy: Workspace) -> str:
    """Returns an id that says nothing of the bug's place or kind. Neither does the order of such ids."""
    return f"{project}-{short_hash(10, healthy.digest, buggy.digest)}"


def short_hash(length: int, *parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:length]
