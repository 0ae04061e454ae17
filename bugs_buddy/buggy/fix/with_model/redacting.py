"""Removes secrets from what commands print. The user's commands can read all the project's files, and may quote any."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from dotenv.parser import parse_stream

from bugs_buddy.buggy.project.gitignore import repository_of
from bugs_buddy.buggy.project.privacy import PrivatePaths
from bugs_buddy.core.credentials import PASSWORD_IN_URL, SECRET_NAME, is_secret
from bugs_buddy.core.workspace import Workspace

_SECRET_SETTING = re.compile(  # In JSON, YAML, TOML, INI or code. With no quotes, it must end its line.
    rf"""(?:{SECRET_NAME.pattern})\w{{0,40}}["']?[ \t]*[:=][ \t]*"""
    r"""(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'(),;]+)\s*$)""",
    re.I | re.M,
)
_MARGIN = re.compile(r"^[\sE>|]*?(?:\d+ *\|)?\s+|^>")  # What pytest and Jest put before a line of source.
# Logs hold the same lines as a new run would print, so their lines are not treated as secret.
_LOG_FILE = re.compile(r"(^|/)(logs?|\.debugger)/|\.(log|out|xml|html)$")
# Shorter values, such as `true` and `3000`, occur in any output and reveal nothing.
_SHORTEST_SECRET, _SHORTEST_VALUE, _SHORTEST_LINE = 4, 6, 12
_LARGEST_SETTINGS_FILE = 1 << 20


class Redactor:
    def __init__(self, root: Path, whole: Workspace, shown: Workspace) -> None:
        """Collects the secret values, and the lines of the files in `whole` that are not `shown`. This blocks."""
        public = "\n".join([*shown.files, *(file.text or "" for file in shown.files.values())])
        variables = [(name, value) for name, value in os.environ.items() if SECRET_NAME.search(name)]
        variables = [pair for pair in variables if len(pair[1]) >= _SHORTEST_VALUE]
        hidden = list(_withheld_texts(root, whole, shown))
        values: set[str] = set()
        for name, value in (*variables, *_variables_in_files(root, whole)):
            has_secret_name = SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
            if has_secret_name or (len(value) >= _SHORTEST_VALUE and value not in public):
                values |= {value, *(line for line in value.splitlines() if len(line) >= _SHORTEST_LINE)}
            values |= {each for each in PASSWORD_IN_URL.findall(value) if len(each) >= _SHORTEST_SECRET}
        for text in (each for each in hidden if len(each) < _LARGEST_SETTINGS_FILE):
            found = (*map("".join, _SECRET_SETTING.findall(text)), *PASSWORD_IN_URL.findall(text))
            values |= {each for each in found if len(each) >= _SHORTEST_VALUE and each not in public}
        # A password such as `test` hides nothing where the code has that word, and would blot it out of every output.
        values -= {"true", "false", *(each for each in values if each.isalpha() and each.islower() and each in public)}
        self._values = sorted(values, key=len, reverse=True)
        lines = {line.strip() for text in hidden for line in text.splitlines()}
        self._lines = {line for line in lines if len(line) >= _SHORTEST_LINE} - set(map(str.strip, public.split("\n")))

    def __call__(self, output: str) -> str:
        output = "\n".join(
            "[a line of a withheld file]" if {line.strip(), _MARGIN.sub("", line).strip()} & self._lines else line
            for line in output.split("\n")
        )
        for value in self._values:
            output = output.replace(value, "[redacted]")
        return output


def _withheld_texts(root: Path, whole: Workspace, shown: Workspace) -> Iterator[str]:
    """Hidden files at the top, such as `.npmrc`, are in no workspace, and are read from disk."""
    contents = {path: file.data for path, file in whole.files.items() if path not in shown.files}
    withheld = PrivatePaths(root)
    for file in (*root.glob(".*"), *root.glob(".*/*")):
        with suppress(OSError):
            path = file.relative_to(root).as_posix()
            if file.is_file() and file.stat().st_size < _LARGEST_SETTINGS_FILE and path in withheld:
                contents[path] = file.read_bytes()
    for path, data in contents.items():
        if b"\0" not in data and not _LOG_FILE.search(path):
            yield data.decode("utf-8-sig", "replace")


def _variables_in_files(root: Path, whole: Workspace) -> Iterator[tuple[str, str]]:
    """Reads `.env` files from disk, since a workspace leaves out hidden files at the top."""
    top = repository_of(root)
    folders = {root / folder for path in whole.files for folder in PurePosixPath(path).parents}
    for folder in folders | {each for each in (root, *root.parents) if each.is_relative_to(top)}:
        for file in folder.glob("*.env*"):
            with suppress(OSError):
                if is_secret(file.name) and file.is_file() and file.stat().st_size < _LARGEST_SETTINGS_FILE:
                    bindings = parse_stream(io.StringIO(file.read_text(encoding="utf-8-sig", errors="replace")))
                    yield from ((each.key, each.value) for each in bindings if each.key and each.value)
