"""Infers the folders, such as `backend/`, that must be on `sys.path` for a project's Python to import."""

from __future__ import annotations

import re
import sys
from dataclasses import replace
from pathlib import PurePosixPath

from bugs_buddy.core.workspace import Workspace

_IMPORTED = re.compile(r"^[ \t]*(?:from|import) +(\w+)", re.M)


def with_import_roots(workspace: Workspace) -> Workspace:
    """Returns the workspace with more import roots: each folder that an import in a file below it needs."""
    paths = [path for path in workspace.files if path.endswith(".py")]
    places = {str(each) for path in paths for each in (path.removesuffix(".py"), *PurePosixPath(path).parents)}
    roots = dict.fromkeys(workspace.layout.import_roots)
    for path in paths:
        ancestors = [each for each in PurePosixPath(path).parents if str(each / "__init__.py") not in workspace.files]
        for name in sorted(set(_IMPORTED.findall(workspace.files[path].text or "")) - sys.stdlib_module_names):
            matches = [str(each) for each in (*map(PurePosixPath, roots), *ancestors) if str(each / name) in places]
            if matches and str(PurePosixPath(matches[0], f"{name}.py")) != path:
                roots.setdefault(matches[0])
    return Workspace(workspace.files, replace(workspace.layout, import_roots=tuple(roots)))
