"""Reads the user's test command and its output, to tell which files are checks and which checks fail."""

from __future__ import annotations

import contextlib
import posixpath
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

from bugs_buddy.buggy.fix.case import Case
from bugs_buddy.buggy.fix.changes import Change
from bugs_buddy.buggy.fix.weakening import is_test_change
from bugs_buddy.core.layout import is_code
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.proof.prove.specify import test_files

_SETTING = re.compile(r"([A-Za-z_]\w*)=([^$`]*)", re.S)
_PYTHON = re.compile(r"(.*/)?python[\d.]*")
_SHELL_SYNTAX = re.compile(r"[|&;<>$`*]")
_RUNS_TESTS = re.compile(r"\b(unittest|pytest)\.main\(")
_SELECTION = re.compile(r"::| -k| --deselect|pytest .*(?<!\S)-m|unittest +\w+\.")
_A_TEST = re.compile(r"\bdef test")
_FILE = re.compile(r"[^\s\"'()\[\],:=]+\.\w+")


@dataclass(frozen=True)
class Command:
    text: str
    output: str
    workspace: Workspace
    environment: dict[str, str] = field(default_factory=dict)
    words: list[str] = field(default_factory=list)
    """The command's words, without the `NAME=value` settings that lead it."""

    @classmethod
    def of(cls, case: Case) -> Command:
        text, seen, words, environment = case.test_command or "", case.reproduced, [], {}
        with contextlib.suppress(ValueError):  # Then only the shell can read it.
            words = shlex.split(text)
        while words and (setting := _SETTING.fullmatch(words[0])):
            environment[setting[1]], words = setting[2], words[1:]
        layout = case.workspace.layout
        roots = [posixpath.normpath(each) for each in environment.pop("PYTHONPATH", ".").split(":") if each[:1] != "/"]
        layout = replace(layout, import_roots=tuple(dict.fromkeys([*layout.import_roots, *roots])))
        output = f"{seen.build_output}\n{seen.test_output}" if seen else ""
        return cls(text, output, Workspace(case.workspace.files, layout), environment, words)

    def path_of(self, shown: str) -> str | None:
        """Finds the project's file that a URL, or a path from any folder, refers to."""
        name, files = posixpath.normpath(shown.removeprefix("file://")), self.workspace.files
        if name in files:
            return name
        endings = [path for path in files if path.endswith("/" + name.lstrip("./"))]
        return endings[0] if len(endings) == 1 and not name.startswith("/") else None

    @cached_property
    def files(self) -> list[str]:
        """The project's files that the command names."""
        return list(dict.fromkeys(filter(None, map(self.path_of, self.words))))

    @cached_property
    def test_files(self) -> list[str]:
        """The Python test files that the command or its output names."""
        shown = dict.fromkeys(each for each in _FILE.findall(f"{self.text} {self.output}") if each.endswith(".py"))
        named = [*self.files, *filter(None, map(self.path_of, shown))]
        found = (path for path in dict.fromkeys(named) if path.endswith(".py") and not path.endswith("conftest.py"))
        return [path for path in found if self._holds_tests(path) and [path] != self.program[:1]]

    @cached_property
    def text_of_checks(self) -> str:
        """The command, followed by the files that it runs."""
        files = (self.workspace.files[path] for path in (*self.files, *self.test_files))
        return "\n".join([self.text, *(file.text or "" for file in files)])

    def _holds_tests(self, path: str) -> bool:
        text = self.workspace.files[path].text or ""
        is_named_so = self.workspace.layout.is_test(path) or path in self.files
        return bool(_RUNS_TESTS.search(text) or (_A_TEST.search(text) and (is_named_so or "TestCase" in text)))

    @cached_property
    def program(self) -> list[str]:
        """The script's path and arguments, if the command only runs a plain Python script."""
        at = next((at for at, word in enumerate(self.words) if word.endswith(".py")), None)
        if at is None or _SHELL_SYNTAX.search(self.text) or not (path := self.path_of(self.words[at])):
            return []
        before = self.words[:at]
        is_python = before in ([], ["uv", "run"]) or (any(map(_PYTHON.fullmatch, before)) and "-m" not in before)
        runs_tests = _RUNS_TESTS.search(self.workspace.files[path].text or "")
        return [path, *self.words[at + 1 :]] if is_python and not runs_tests else []

    def reported(self, tests: Collection[str]) -> list[str]:
        """Picks the failing tests that the output names, by pytest's id or else by unittest's name."""
        failures = "\n".join(re.findall(r"^(?:FAIL|ERROR).*", self.output, re.M))

        def named(text: str, name: str) -> bool:
            return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))

        return (
            [test for test in tests if named(self.output, test)]
            or [test for test in tests if named(failures, test.rpartition("::")[2])]
            or [test for test in tests if named(self.output, test.partition("[")[0].rpartition("::")[2])]
        )

    def may_run(self, test: str) -> bool:
        """Whether the test is in the files or folders that the command names. If it names none, any test may be."""
        places = [posixpath.normpath(word.partition("::")[0]) for word in self.words]
        named = [each for each in places if any(_is_in(path, each) for path in test_files(self.workspace))]
        return not named or any(_is_in(test.partition("::")[0], each) for each in named)

    @property
    def selects_tests(self) -> bool:
        return bool(_SELECTION.search(self.text))

    def may_change(self, path: str) -> bool:
        file = self.workspace.files.get(path)
        is_readable_code = file and file.text and is_code(path)
        return bool(is_readable_code) and not self._holds_tests(path) and not self.changes_checks(path, self.workspace)

    def changes_checks(self, path: str, patched: Workspace) -> bool:
        change = Change(path, self.workspace.files[path], patched.files[path])
        return is_test_change(change, self.workspace.layout, self.text)


def _is_in(path: str, place: str) -> bool:
    return f"/{place}/" in f"/{path}/"
