"""Which files a change can reach through imports. It parses nothing, and errs towards too many."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.typescript.resolving import resolver

_PYTHON_IMPORT = re.compile(r"\b(?:from +([\w.]+) *)?import\b *(\([^)]*|(?:.*\\\n)*.*)")
_SPECIFIER = re.compile(r"""\b(?:from|import|require)[\s(]*["'`]([^"'`\n]+)""")


def with_importers(workspace: Workspace, changed: Collection[str]) -> set[str]:
    importers = defaultdict[str, list[str]](list)
    for path in filter(is_code, workspace.files):
        for key in _imported(workspace, path):
            importers[key].append(path)
    found, pending = set(changed), list(changed)
    while pending:
        more = set(importers.pop(_key(pending.pop()), ())) - found
        found |= more
        pending += more
    return found


def _key(path: str) -> str:
    """A script is known by its path, and a Python module by the last part of its name."""
    file = PurePosixPath(path)
    return path if is_script(path) else file.parent.name if file.stem == "__init__" else file.stem


def _imported(workspace: Workspace, path: str) -> Iterator[str]:
    text = workspace.files[path].text or ""
    if is_script(path):
        yield from filter(None, (resolver(workspace).file(path, each) for each in set(_SPECIFIER.findall(text))))
        return
    for module, names in _PYTHON_IMPORT.findall(text):
        yield from re.findall(r"\w+", f"{module} {names}")
        if module and not module.strip("."):
            yield from (each.name for each in PurePosixPath(path).parents)
