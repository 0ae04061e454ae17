"""Makes a private copy of a project, in which the user's commands run.

A file's copy is at the file's own absolute path under the scratch folder, so adding that prefix redirects any path.
"""

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from bugs_buddy.buggy.fix.changes import Change
from bugs_buddy.buggy.project.files import entries_of
from bugs_buddy.buggy.project.gitignore import repository_of
from bugs_buddy.buggy.project.history import FOLDER
from bugs_buddy.core.credentials import without_credentials
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace

_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", FOLDER}
_CACHES_OF_PACKAGES = {".cache", ".vite", ".vite-temp", ".vitest", ".tmp"}
_LARGEST_SCRIPT = 1 << 16
# Not in the middle of a path or a web address, but after an option such as -I.
_START_OF_PATH = r"(?:(?<![\w./~}-])|(?<=file://)|(?<=:///)|(?<=\s-[A-Za-z]))"
Make = Callable[[Path], object]


class ProjectCopy:
    """Plans the copy once, and restores it before each run. Each method blocks."""

    def __init__(self, root: Path, workspace: Workspace, scratch: Path, environments: Sequence[Path] = ()) -> None:
        """`environments` are virtual environments outside the project, which the commands would write to."""
        self.root, self._scratch, self._workspace = root, scratch, workspace
        self.prefix = scratch / "copy"
        self.temporary = self.prefix / ".tmp"  # It is on the copy's mount, so a file can be moved between them.
        self._alias = scratch / "project"  # It needs no quoting, whatever the project is called.
        self._alias.symlink_to(self.copy_of(root))
        self._originals = [root, *environments]
        self._plan: dict[str, Make | None] = {str(self.temporary): None}
        """How each entry is made, parents first. None is a folder."""
        self._made: dict[str, tuple[int, ...]] = {}
        self._bytes = 0
        self.borrowed = [repository_of(root), *environments]
        """What the copy has links to, and needs. The folders beside the project are not among them."""
        self._add_surroundings()
        self._add_folder(root, self._add)
        for each in self._originals[1:]:
            self._add_folder(each, self._add_installed)
        if self._bytes > shutil.disk_usage(scratch).free:
            raise BadInputError(
                f"A copy of {root} takes {self._bytes >> 20:,} MB, and {scratch.parent} has no room for it. Set TMPDIR "
                "to a larger place, or move big data out of the project and link to it."
            )

    def copy_of(self, path: Path) -> Path:
        return self.prefix / path.relative_to(path.anchor)

    def redirected(self, text: str) -> str:
        """Returns the text with the project's absolute path, however a shell would spell it, pointing at the copy."""
        for original in self._originals:
            text = re.sub(rf"{_START_OF_PATH}(?={_path_pattern(original)})", lambda _: str(self.prefix), text)
        if self.root.is_relative_to(home := Path.home()) and self.root != home:
            rest = _path_pattern("/" / self.root.relative_to(home))
            text = re.sub(rf"(~|\$HOME|\${{HOME}})(?=[\"']?{rest})", lambda _: str(self.copy_of(home)), text)
        return text

    def redirected_command(self, command: str) -> str:
        """As `redirected`, for a command, which may also reach the project through a link."""
        paths = map(Path, re.findall(rf"{_START_OF_PATH}/[\w./-]+", command))
        links = {e for path in paths for e in (path, *path.parents) if e != self.root and self._is_root(e)}
        for link in links:
            command = re.sub(_START_OF_PATH + _path_pattern(link), lambda _: str(self._alias), command)
        return self.redirected(command)

    def _is_root(self, path: Path) -> bool:
        return os.path.realpath(path) == str(self.root)

    def with_project_paths(self, output: str) -> str:
        output = output.replace(f"{self.copy_of(self.root)}/", "").replace(f"{self._alias}/", "")
        return output.replace(str(self.prefix), "")

    def reset_to(self, changes: Iterable[Change]) -> None:
        """Makes the copy hold the project with these changes, and nothing that an earlier run left."""
        self._remove_leftovers(str(self.prefix))
        for name, make in self._plan.items():
            if os.path.lexists(name):
                continue
            if make is None:
                os.makedirs(name)
                continue
            with suppress(FileNotFoundError, PermissionError):  # The commands could not have read it either.
                make(Path(name))
                self._made[name] = _signature(os.lstat(name))
        for change in changes:
            file = self.copy_of(self.root / change.path)
            if not file.parent.resolve().is_relative_to(self.copy_of(self.root)):
                raise BadInputError(f"{change.path} is in a folder that is not the project's own.")
            self._made.pop(str(file), None)
            file.unlink(missing_ok=True)
            if change.after:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(change.after.data)
                if change.mode is not None:
                    file.chmod(change.mode)

    def _remove_leftovers(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            os.chmod(folder, 0o755)
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    self._remove_leftovers(entry.path)
                    if self._plan.get(entry.path, ...) is not None:
                        os.rmdir(entry.path)
                elif self._made.get(entry.path) != _signature(entry.stat(follow_symlinks=False)):
                    os.unlink(entry.path)

    def _add_surroundings(self) -> None:
        """Adds what a project reaches by `..`: its neighbours, the rest of its repository, and hoisted packages."""
        top = repository_of(self.root)
        for folder in reversed(self.root.parents):
            self._plan[str(self.copy_of(folder))] = None
            is_near = folder.is_relative_to(top) or (folder == self.root.parent and folder != self._scratch.parent)
            for path in entries_of(folder) if is_near else filter(os.path.exists, [folder / "node_modules"]):
                if path.name in ("node_modules", ".git"):
                    self._add(path)
                elif not any(each.is_relative_to(path) for each in (*self._originals, self._scratch)):
                    self._link(path, path)

    def _add_folder(self, folder: Path, add: Callable[[Path], None]) -> None:
        for each in (*reversed(folder.parents), folder) if folder in self._originals else (folder,):
            self._plan[str(self.copy_of(each))] = None
        for path in entries_of(folder):
            add(path)

    def _add(self, path: Path) -> None:
        if path.name in _CACHES or path == self._scratch:
            return
        if os.path.islink(path):
            self._add_link(path)
        elif os.path.isfile(path):
            if path.name != ".git":  # As a file it leads to a repository that git would write to.
                self._set(path, partial(self._copy, path))
                self._bytes += path.stat().st_size
        elif path.name == "node_modules":
            self._add_folder(path, self._add_package)
            self.borrowed.append(path)
        elif path.name == ".git":
            self._add_folder(path, self._add_of_git)
        elif os.path.exists(path / "pyvenv.cfg"):
            self._add_folder(path, self._add_installed)
        elif os.path.exists(path / "conda-meta"):
            self._link(path, path)
        elif os.path.isdir(path):
            self._add_folder(path, self._add)

    def _add_package(self, path: Path) -> None:
        """Links each package by itself, so that a monorepo's links lead to the copy and caches stay in the copy."""
        if path.name in _CACHES_OF_PACKAGES:
            return
        if path.is_symlink() or not path.is_dir():
            self._add(path)
        elif path.name.startswith("@") or path.name == ".bin":
            self._add_folder(path, self._add_package)
        else:
            self._link(path, path)

    def _add_of_git(self, path: Path) -> None:
        """Adds an entry of `.git`. The copy borrows the real repository's objects."""
        if path.name == "objects":
            for folder in (path, path / "info"):
                self._plan[str(self.copy_of(folder))] = None
            self._set(path / "info/alternates", lambda place: place.write_bytes(bytes(path) + b"\n"))
            self.borrowed.append(path)
        elif path.name == "config":  # A remote's address or a header may hold a token.
            self._set(path, lambda place: place.write_bytes(without_credentials(path.read_bytes())))
        elif path.name not in ("lfs", "modules", "worktrees", "logs", "index.lock"):
            self._add(path)

    def _add_installed(self, path: Path) -> None:
        """Adds an entry of a virtual environment. Scripts and editable installs are redirected, and packages linked."""
        is_package = path.parent.name == "site-packages"
        if path.name in _CACHES:
            return
        if path.is_symlink():
            self._add_link(path)
        elif path.is_file() and path.stat().st_size <= _LARGEST_SCRIPT:
            self._set(path, partial(self._copy_redirected, path))
        elif is_package and os.path.exists(path / "direct_url.json"):
            self._add_reinstallable(path)
        elif path.is_dir() and not is_package and re.fullmatch(r"bin|lib(64)?|py(thon|py).*|site-packages", path.name):
            self._add_folder(path, self._add_installed)
        elif str(self.copy_of(path)) not in self._plan:
            self._link(path, path)

    def _add_reinstallable(self, dist_info: Path) -> None:
        """Copies an installed package that is the project itself, since a build step may install it again."""
        with suppress(OSError):
            if self.root.as_uri() not in (dist_info / "direct_url.json").read_text(errors="replace"):
                return self._link(dist_info, dist_info)
            names = {line.partition("/")[0] for line in (dist_info / "RECORD").read_text().splitlines()}
            for folder in (dist_info.parent / name for name in names - {"..", "", *_CACHES}):
                if folder.is_dir():
                    self._add_folder(folder, self._add)
        return None

    def _add_link(self, path: Path) -> None:
        real = Path(os.path.realpath(path))
        is_inside = any(real.is_relative_to(each) for each in self._originals)
        self._link(path, Path(os.path.relpath(real, path.parent)) if is_inside else real)
        self.borrowed += [] if is_inside else [real]

    def _link(self, path: Path, target: Path) -> None:
        self._set(path, lambda place: place.symlink_to(target))

    def _set(self, path: Path, make: Make) -> None:
        self._plan[str(self.copy_of(path))] = make

    def _copy(self, path: Path, place: Path) -> None:
        """Prefers the workspace's version of a file to the one on disk, since the user may go on editing."""
        known = path.is_relative_to(self.root) and self._workspace.files.get(path.relative_to(self.root).as_posix())
        place.write_bytes(known.data) if known else shutil.copyfile(path, place)
        shutil.copystat(path, place)

    def _copy_redirected(self, path: Path, place: Path) -> None:
        data = path.read_bytes()
        place.write_bytes(data if b"\0" in data else os.fsencode(self.redirected(os.fsdecode(data))))
        shutil.copymode(path, place)


def _path_pattern(path: Path) -> str:
    """Returns a pattern for the path, whole or as the start of a longer one, with any quotes and backslashes in it."""
    return r"""["'\\]*""".join(map(re.escape, str(path))) + r"(?![\w.-])"


def _signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, stat.S_IMODE(status.st_mode)
