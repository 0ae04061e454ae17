"""Lists what a project would have Buggy run outside the sandbox, with the contents of the files that it names."""

from __future__ import annotations

import ast
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from bugs_buddy.buggy.project.files import content_of
from bugs_buddy.buggy.project.gitignore import repository_of
from bugs_buddy.buggy.project.settings import ProjectSettings
from bugs_buddy.core.git import GitError, GitMissingError, run_git
from bugs_buddy.core.layout import SCRIPT_SUFFIXES
from bugs_buddy.languages.lsp.servers import find_program, split_command
from bugs_buddy.sandbox.interpreter import find_python

_WORD = re.compile(r"[\w@./~+-]+")
_NODE_MODULE = re.compile(r"""(?:\bnode +|["'](?=\.))([\w@./-]+)""")
_PYTHON_MODULE = re.compile(r"(?:-m|\bimport|\bfrom) +(\w[\w.]*)")
_OUR_OWN = (["none"], ["ty", "server"])
_SERVERS_FOLDERS = ("node_modules/.bin", "node_modules/typescript", ".venv/bin", ".venv/Scripts")
_LARGEST_SCRIPT = 1 << 20


@dataclass(frozen=True)
class OwnProgram:
    section: str
    """The part of the settings that leads to it."""
    description: str
    contents: object
    is_committed: bool = False
    """Whether it is a package that came with the repository, and needs no setting to be run."""


def own_programs(root: Path, settings: ProjectSettings, *, is_python_given: bool) -> list[OwnProgram]:
    """A description quotes the project's text with `repr`, so that no control character can hide a part of it."""
    plugs, lsp, found = settings.plugs, settings.lsp, []
    for path in filter(None, (plugs.parsing, *plugs.oracles, plugs.repair, plugs.sandbox_executor)):
        found.append(OwnProgram("plugs", f"the plug {path!r}", _contents(root, [root / path])))
    if grammar := settings.parser.grammar_path:
        found.append(OwnProgram("parser", f"the compiled grammar {grammar!r}", _contents(root, [root / grammar])))
    command, options = split_command(lsp.command), json.dumps(lsp.initialization_options, default=str)
    if (command and command not in _OUR_OWN) or lsp.initialization_options:
        files = [root / os.path.expanduser(name) for name in (*command, *_names_in(" ".join([*command, options])))]
        program = find_program(command[0], root) if command else None
        files += [Path(program)] if program and Path(program).is_relative_to(root) else []
        named = f"the language server {lsp.command!r}" if command else "the default language server"
        named += f" with the options {options}" if lsp.initialization_options else ""
        found.append(OwnProgram("lsp", named, _contents(root, files)))
    if committed := _committed(root, [root / each for each in _SERVERS_FOLDERS]):
        found.append(OwnProgram("lsp", "the programs committed in node_modules or .venv", committed, is_committed=True))
    return found if is_python_given else [*found, *_interpreter(root, settings.sandbox.python)]


def _interpreter(root: Path, configured: str | None) -> Iterator[OwnProgram]:
    """Yields the project's interpreter, unless it is a Python that the user has installed, here or elsewhere."""
    given = find_python(root, configured)
    python = Path(os.path.realpath(os.path.dirname(given) or "/"), os.path.basename(given))
    environment, committed = python.parent.parent, ""
    is_ordinary = bool(re.fullmatch(r"python[\d.]*t?(\.exe)?", python.name))
    if python.is_relative_to(repository_of(root)) and os.path.exists(python):
        committed = _committed(root, [python.parent, environment / "pyvenv.cfg", environment / "lib/python*"])
        is_installed = any((environment / mark).exists() for mark in ("pyvenv.cfg", "conda-meta", "include"))
        is_ordinary &= is_installed and not committed and not _text_of(python)
    if not is_ordinary:
        yield OwnProgram("sandbox", f"the interpreter {given!r}", [committed, _contents(root, [python])])


def _committed(root: Path, places: list[Path]) -> str:
    """Hashes what git tracks in these places. It is empty if the user made all that is there."""
    top = repository_of(root)
    paths = [os.path.realpath(each) for each in places if os.path.exists(each.parent)]
    if (paths := [each for each in paths if Path(each).is_relative_to(top)]) and (top / ".git").exists():
        with suppress(GitError, GitMissingError):  # Listing runs nothing, so it is safe in another user's checkout.
            listed = run_git(top, "-c", "safe.directory=*", "ls-files", "--stage", "--recurse-submodules", "--", *paths)
            return hashlib.sha256(listed).hexdigest() if listed else ""
    return ""


def _contents(root: Path, files: Iterable[Path]) -> dict[str, str]:
    """Hashes these files, and those that the project's own scripts among them import or name, however indirectly."""
    hashes, pending = dict[str, str](), list(files)
    while pending:
        if not os.path.isfile(named := pending.pop()) or str(file := named.resolve()) in hashes:
            continue
        if file.suffix == ".log" and not os.access(file, os.X_OK):  # A server writes its own, each time it runs.
            continue
        hashes[str(file)] = hashlib.sha256(content_of(file) or b"").hexdigest()
        if {"node_modules", "site-packages"}.isdisjoint(file.parts) and (text := _text_of(file)):
            names = set(_files_of(_imports(text)) if file.suffix == ".py" else _names_in(text))
            pending += [folder / name for folder in (file.parent, root, root / "src") for name in names]
    return dict(sorted(hashes.items()))


def _names_in(text: str) -> Iterator[str]:
    """Yields the path of each file that a command or a script may mean. Most do not exist."""
    yield from (word for word in _WORD.findall(text) if not word.startswith(("/proc/", "/sys/")))
    yield from (name + ending for name in _NODE_MODULE.findall(text) for ending in (".js", "/index.js"))
    yield from _files_of(_PYTHON_MODULE.findall(text))


def _files_of(modules: Iterable[str]) -> Iterator[str]:
    for module in modules:
        for path in accumulate(module.split("."), os.path.join):
            yield from (f"{path}.py", f"{path}/__init__.py", f"{path}/__main__.py")


def _imports(source: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(source.encode())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                package = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
                yield from ((package + each.name).removesuffix(".*") for each in node.names)


def _text_of(file: Path) -> str:
    """Returns a script's text, and nothing for data or a compiled program."""
    data = (os.path.isfile(file) and file.stat().st_size < _LARGEST_SCRIPT and content_of(file)) or b""
    is_text = data.startswith(b"#!") or file.suffix in (".py", ".sh", *SCRIPT_SUFFIXES)
    return data.decode("utf-8-sig", "replace") if is_text else ""
