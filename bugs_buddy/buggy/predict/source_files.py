"""Chooses the files that a prediction covers, and records why the others are left out."""

from __future__ import annotations

import os
import re
from functools import cache
from pathlib import Path, PurePosixPath

from bugs_buddy.buggy.project.files import project_above, read
from bugs_buddy.buggy.project.gitignore import compile_patterns, repository_of
from bugs_buddy.buggy.project.settings import FILE_NAME, ProjectSettings, read_settings
from bugs_buddy.buggy.project.trust import Trust
from bugs_buddy.buggy.scan.selection import Selection, is_within
from bugs_buddy.core.errors import BadInputError, did_you_mean, quoted, shortened
from bugs_buddy.core.layout import VENDOR_FOLDERS, is_code, is_script
from bugs_buddy.core.workspace import File
from bugs_buddy.languages.typescript.syntax import grammar_for

_MOST_BYTES_A_FILE, _HEADER_LINES = 1 << 20, 12
_GENERATED_NAME = re.compile(r"(_pb2(_grpc)?\.py|[._](pb|generated|gen)\.\w+)$|(^|/)_*generated_*/")
_GENERATED_HEADER = re.compile(
    r"@generated\b|// webpackBootstrap\b|\bdo not (edit|modify)( this file| by hand| manually|\W*$)"
    r"""|^ *(#|//|/?\*|"{3}\s*)[ #/*]*(note: |warning: )?(this (file|code|module) (is|was|has been) |file |code )?"""
    r"(auto(matically)?[ -]?generated|generated (by|from|automatically))\b",
    re.I | re.M,
)
_UNREAD_FOLDERS = ("node_modules", "venv", ".venv", "build", "dist")
_OTHER_LANGUAGES = (".c", ".cc", ".cpp", ".cs", ".go", ".java", ".kt", ".php", ".pyx", ".rb", ".rs", ".swift", ".vue")
_BINARY = (".so", ".pyd", ".dll", ".dylib", ".exe", ".bin", ".wasm")
_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x1a]")


class SourceFiles:
    """The files to rank, with the project's settings. Its paths count from the project's root."""

    def __init__(self, root: Path, place: Path, home: Path, *, with_tests: bool = False) -> None:
        """Reads the files, and blocks. `home` is where the settings are: `root`, or a folder above it."""
        self.root, self.settings, self._with_tests = root, _settings_in(home, root), with_tests
        self._prefix = "".join(f"{name}/" for name in root.relative_to(home).parts)
        self.folder = place if place.is_dir() else place.parent
        name, is_named = place.relative_to(root).as_posix(), place.is_file()
        self.as_saved = read(root, name if is_named and File(place.read_bytes()).text is not None else None)
        recoded_files = {
            path: File(file.data.decode(errors="replace").encode())
            for path, file in self.as_saved.files.items()
            if is_code(path) and is_within(path, [name]) and file.text is None and not _CONTROL_BYTE.search(file.data)
        }
        self.workspace = self.as_saved.with_files(recoded_files)
        """The files with undecodable bytes replaced, so that a stray byte in a comment does not hide a file."""
        self._repository_of = cache(repository_of)
        self.lines = cache(self.workspace.lines)
        self._selection = Selection(root, self.workspace, self.settings.language)
        self._excluded = compile_patterns([_as_pattern(each) for each in self.settings.bug_predict.exclude_files])
        reasons = {
            # Whoever names a file wants it read, even if it is a test.
            path: self._why_unreadable(path) or (None if is_named else self._why_not_own_source(path))
            for path in self.workspace.files
            if is_within(path, [name])
        }
        self.paths = [path for path, reason in reasons.items() if is_code(path) and not reason]
        self.left_out = {path: reason for path, reason in reasons.items() if reason}
        for unread in (place / each for each in _UNREAD_FOLDERS if (place / each).is_dir()):
            path = unread.relative_to(root).as_posix()
            if not any(is_within(each, [path]) for each in reasons):
                self.left_out[path] = "it is a build or dependency folder"
        self.notes = self._unmatched_patterns()
        if recoded := [self.shown(path) for path in self.paths if path in recoded_files]:
            self.notes.append(f"Bytes that are not UTF-8 were passed over in {shortened(', '.join(recoded), 300)}.")

    def shown(self, path: str) -> str:
        """The path as a report gives it."""
        return (self.root / path).relative_to(self.folder).as_posix()

    def is_excluded(self, path: str) -> bool:
        return self._excluded.match_file(self._prefix + path) or self._excluded.match_file(self.shown(path))

    def _unmatched_patterns(self) -> list[str]:
        """Notes each exclusion that matches no file, unless the settings also cover files that were not read."""
        paths = [*self.workspace.files, *map(self.shown, self.left_out), *(f"{each}/_" for each in _UNREAD_FOLDERS)]
        return [
            f"{quoted(text)} in `bug_predict.exclude_files` matches no file. Each entry is one .gitignore pattern."
            for text in self.settings.bug_predict.exclude_files
            if not (
                self._prefix or text.startswith("!") or any(compile_patterns([_as_pattern(text)]).match_files(paths))
            )
        ]

    def _why_unreadable(self, path: str) -> str | None:
        file = self.workspace.files[path]
        if not is_code(path):
            if path.endswith(_BINARY):
                return "it is binary"
            return "it is in another language" if path.endswith(_OTHER_LANGUAGES) else None
        if self.is_excluded(path):
            return "`bug_predict.exclude_files` matches it"
        if file.text is None:
            return "it is binary, or not in the encoding that its language expects"
        if len(file.data) > _MOST_BYTES_A_FILE:
            return f"it is over {_MOST_BYTES_A_FILE >> 20} MB"
        try:
            if is_script(path):
                grammar_for(path)
        except BadInputError as error:
            return str(error)
        return None

    def _why_not_own_source(self, path: str) -> str | None:
        """Says why a file is not source that the project's own developers maintain, or returns None if it is."""
        if not is_code(path):
            return None
        is_wanted_test = self._with_tests and path in self._selection.tests
        if not is_wanted_test and (reason := self._selection.reason_to_leave_out(path)):
            return reason
        if not self._selection.is_in_the_language(path):
            return "the setting `language` names another"
        if any(name.strip("_").replace("-", "_") in VENDOR_FOLDERS for name in PurePosixPath(path).parts[:-1]):
            return "it is vendored"
        file, ours = self.root / path, self._repository_of(self.folder)
        if (target := file.resolve()) != file and target.is_relative_to(self.folder) and self._was_read(target):
            return "it is a link to a file that is read under its own name"
        if (ours / ".git").exists() and self._repository_of(file.parent) != ours:
            return "it is in a submodule or another repository, which is read only if named"
        header = "\n".join(self.workspace.text(path).split("\n", _HEADER_LINES)[:_HEADER_LINES])
        return "it is generated" if _GENERATED_NAME.search(path) or _GENERATED_HEADER.search(header) else None

    def _was_read(self, file: Path) -> bool:
        return file.relative_to(self.root).as_posix() in self.workspace.files


def select_source_files(given: str) -> SourceFiles:
    """Finds the project that a file or folder is in, and reads its source files. It blocks."""
    place = _existing(given)
    root = project_above(place if place.is_dir() else place.parent)
    in_repository = (each for each in (root, *root.parents) if each.is_relative_to(repository_of(root)))
    home = next((each for each in in_repository if (each / FILE_NAME).exists()), root)  # A monorepo has one at its top.
    sources = SourceFiles(root, place, home)
    is_all_tests = all(map(sources.workspace.layout.is_test, filter(is_code, sources.left_out)))
    if not sources.paths and place.is_dir() and (place != root or is_all_tests):  # Such as the tests, or a dependency.
        sources = SourceFiles(place, place, home, with_tests=True)
    if not sources.paths and not sources.left_out:
        raise BadInputError(f"{quoted(given)} holds no Python, TypeScript or JavaScript. Name a folder that does.")
    return sources


def _settings_in(home: Path, root: Path) -> ProjectSettings:
    """Reads the settings, with their paths made absolute, since the folder that is scanned may be further in."""
    settings = Trust(home).settings
    python = settings.sandbox.python or Trust(root).settings.sandbox.python
    named = {"sandbox": ("python", python), "model": ("prompts", settings.model.prompts)}
    whole = {part: {key: str(home / path)} for part, (key, path) in named.items() if path and (home / path).exists()}
    return read_settings(home / FILE_NAME, whole)


def _existing(given: str) -> Path:
    if not given.strip() or "\0" in given:
        raise BadInputError("No path was given. Name a folder or a source file.")
    place = Path(os.path.realpath(os.path.expanduser(given)))
    if not os.path.exists(place):
        hint = did_you_mean(place.name, (each.name for each in place.parent.glob("*")), "Name one that exists.")
        raise BadInputError(f"No file or folder {quoted(given)}. {hint}")
    if not place.is_dir() and not (place.is_file() and is_code(place.name)):
        raise BadInputError(f"{quoted(given)} is not a source file. Name a folder, or a .py, .ts or .js file.")
    return place


def _as_pattern(text: str) -> str:
    """People write `./src/old` and `src\\old` too."""
    return re.sub(r"^\./", "/", text.strip().replace("\\", "/"))
