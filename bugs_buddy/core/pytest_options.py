"""Picks from a project's `addopts` those that decide which tests there are, or whether they pass."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bugs_buddy.core.workspace import Workspace

_FLAGS = {
    *("--doctest-modules", "--doctest-ignore-import-errors", "--doctest-plus", "--doctest-rst", "--runxfail"),
    *("--nomigrations", "--no-migrations", "--migrations", "--fail-on-template-vars", "--block-network"),
}
_OPTIONS = {"--import-mode", "--doctest-glob", "--ignore", "--ignore-glob", "--deselect", "-m", "-k", "-W"}
# These are written as one word, so that the sandbox can drop one whose plugin is absent.
_JOINED_OPTIONS = {
    *("-p", "-o", "--override-ini", "--log-level", "--ds", "--dc", "--asyncio-mode", "--anyio-mode", "--envfile"),
    *("--record-mode", "--vcr-record", "--snapshot-default-extension", "--aiohttp-loops", "--base-url"),
}
# The sandbox's own options need these plugins.
_NEVER = {"-pno:terminal", "-pno:warnings", "-pno:capture", "-pno:tmpdir", "-pno:cacheprovider"}
_ADDED = re.compile(r"""addoption\(\s*(?:["']-\w["'],\s*)?["'](--[\w-]+)["']([^)]*)""")


def options_that_matter(addopts: Sequence[str], project: Workspace) -> tuple[str, ...]:
    """The rest are for reports, or for plugins that are never loaded. Those that the project adds itself are kept."""
    flags, joined = set(_FLAGS), set(_JOINED_OPTIONS)
    for path, file in project.files.items() if addopts else ():
        if path.endswith(".py") and b"pytest_addoption" in file.data:
            for name, settings in _ADDED.findall(file.text or ""):
                (flags if re.search(r"store_(true|false|const)|.count.", settings) else joined).add(name)
    words, kept = iter(addopts), list[str]()
    for word in words:
        name = word.partition("=")[0] if word.startswith("--") else word[:2]
        if word in _OPTIONS:
            kept += [word, next(words, "")]
        elif word in joined:
            value = next(words, "")
            kept.append(f"{word}={value}" if word.startswith("--") else word + value)
        elif name in (*flags, *_OPTIONS, *joined):
            kept.append(word.replace("-p ", "-p", 1))
    return tuple(word for word in kept if word not in _NEVER)
