"""Writes the step for a test's run of one of the codebase's commands."""

from __future__ import annotations

import os
from typing import Any

from ....sandbox.guest import codebase
from ..commands import Command
from ..to_source import NoSourceError
from .settings import ABOUT_THE_RUN
from .transcript import Transcript


def command_step(transcript: Transcript, command: Command, options: dict[str, Any]) -> str:
    """Whichever function the test called, the step is `subprocess.run`. Its starred list is the part to be varied."""
    imported, source_of = transcript.imported, transcript.source_of
    written = {}
    if options.get("input") is not None:
        written["input"] = source_of(options["input"])
    if options.get("cwd") and (folder := os.path.abspath(options["cwd"])) != codebase.root:
        written["cwd"] = source_of(folder)
    changed = sorted((options.get("env") or {}).items() - os.environ.items())
    if variables := {name: value for name, value in changed if not ABOUT_THE_RUN.match(name)}:
        written["env"] = f"{imported('os', None)}.environ | {source_of(variables)}"
    written["capture_output"] = "True"
    if not isinstance(options.get("input"), bytes):
        written["text"] = "True"

    if command.kind == "installed":
        program = repr(command.name)
    elif command.kind == "module":
        program = f"{imported('sys', None)}.executable, '-m', {command.name!r}"
    elif transcript.library.has_file(command.name):
        path = f"{imported('os', None)}.path.abspath({command.name!r})" if "cwd" in written else repr(command.name)
        program = f"{imported('sys', None)}.executable, {path}"
    else:
        raise NoSourceError
    words = f"[{program}, *[{', '.join(map(source_of, command.arguments))}]]"
    return f"__result__ = {imported('subprocess', None)}.run({transcript.arguments([words], written)})"
