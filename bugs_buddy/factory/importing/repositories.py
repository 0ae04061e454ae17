"""Finds the repository that a row names, and reads its commits. A local clone is only read."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.core.git import GitError, run_git
from bugs_buddy.core.workspace import File
from bugs_buddy.factory.bug_sources.commits import files_at
from bugs_buddy.factory.importing.rows import MIRROR, Skipped
from bugs_buddy.factory.projects.fetching import Remote, is_url

_ON_GITHUB = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*/[A-Za-z0-9_.-]+")


def source_named(repo: str, beside: Path) -> str:
    """A relative path counts from the working folder, or else from `beside`. A folder wins over `owner/name`."""
    if repo.startswith("pypi:") or is_url(repo):
        return repo
    for folder in (os.path.expanduser(repo), beside / repo):
        if os.path.isdir(folder):
            return os.path.realpath(folder)
    repo = f"swesmith/{repo}" if re.fullmatch(MIRROR, repo) else repo  # Its candidates name no owner.
    return f"https://github.com/{repo}" if _ON_GITHUB.fullmatch(repo) else repo


class Repository:
    """Its methods block."""

    def __init__(self, folder: Path, remote: Remote | None) -> None:
        self._folder, self._remote = folder, remote
        self._blobs: dict[str, File] = {}
        self._has_all_branches = False

    def commit(self, name: str) -> str:
        """Its full id. From a remote, it comes with its parent and no other history, if the server allows."""
        found = self._known(name)
        if not found and self._remote:
            with contextlib.suppress(BadInputError):
                self._remote.fetch(self._folder, name, depth=2)
                found = self._known("FETCH_HEAD")
        if not found and self._remote and not self._has_all_branches:
            self._remote.fetch_branches(self._folder)
            self._has_all_branches, found = True, self._known(name)
        if not found:
            raise Skipped("missing_commit", f"The repository has no commit {quoted(name)}. Check it, or fetch it.")
        return found

    def parent(self, commit: str) -> str | None:
        return self._known(f"{commit}^")

    def files(self, commit: str) -> dict[str, File]:
        try:
            return files_at(self._folder, commit, self._blobs)
        except GitError as error:
            raise Skipped("unreadable_commit", f"The commit {commit[:12]} cannot be read: {error}.") from None

    def _known(self, name: str) -> str | None:
        try:
            return run_git(self._folder, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}").decode().strip()
        except GitError:
            return None


@contextlib.contextmanager
def opened(source: str) -> Iterator[Repository]:
    """What was downloaded is removed on leaving."""
    if is_url(source):
        remote = Remote.of(source)
        with tempfile.TemporaryDirectory(prefix="bugs-buddy-source-", ignore_cleanup_errors=True) as home:
            remote.start(Path(home))
            remote.fetch(Path(home), "HEAD", depth=1)  # So that a wrong URL is not taken for a missing commit.
            yield Repository(Path(home), remote)
        return
    cure = "With `base_commit`, give owner/name, a git URL or a clone's path."
    if not os.path.isdir(source):
        raise BadInputError(f"There is no folder {quoted(source)}. {cure}")
    try:
        run_git(Path(source), "rev-parse", "--git-dir")
    except GitError as error:
        raise BadInputError(f"{source} cannot be read as a clone: {error}. {cure}") from None
    yield Repository(Path(source), None)
