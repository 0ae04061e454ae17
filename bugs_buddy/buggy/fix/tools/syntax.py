"""Whether a change breaks a file's syntax."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

import pyjson5

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace, numbered
from bugs_buddy.languages.readable import reads_scripts
from bugs_buddy.languages.symbols import symbols_of
from bugs_buddy.proof.language import language_of

_LINES_AROUND = 3
_MAY_HAVE_COMMENTS = re.compile(
    r"(^|/)([tj]sconfig[^/]*|deno|\.[^/]+|\.(vscode|devcontainer)/[^/]+)\.json$|\.json[c5]$"
)


class Fault(NamedTuple):
    line: int
    message: str


def fault_in(workspace: Workspace, path: str) -> Fault | None:
    """The first. Files of other kinds have none."""
    if path.endswith((".json", ".jsonc", ".json5")):
        return _json_fault(workspace.text(path), is_lenient=bool(_MAY_HAVE_COMMENTS.search(path)))
    if not is_code(path) or (is_script(path) and not reads_scripts()):
        return None
    error = language_of(path).compile_error(workspace, path)
    parts = re.fullmatch(r":(\d+)(?::\d+)?: (.*)", error.removeprefix(path), re.S) if error else None
    return Fault(int(parts[1]), parts[2].rstrip(".")) if parts else None


def newly_unparsed(before: Workspace, after: Workspace, path: str) -> Fault | None:
    """For a file that our compiler refused before. It may be for a newer Python, which tree-sitter can still read."""
    if not path.endswith(".py") or symbols_of(before.files[path]).faults:
        return None
    return next((Fault(each.line, each.message) for each in symbols_of(after.files[path]).faults), None)


def refusal(workspace: Workspace, path: str, fault: Fault, outcome: str) -> BadInputError:
    lines = workspace.lines(path)
    first = max(min(fault.line, len(lines)) - 1 - _LINES_AROUND, 0)
    return BadInputError(
        f"{outcome}, since {path} would have a syntax error on line {fault.line}: {fault.message}. It would read:\n"
        f"{excerpt(lines, first, fault.line + _LINES_AROUND)}\nCheck the brackets and indentation, and send it again."
    )


def excerpt(lines: list[str], start: int, end: int) -> str:
    """As a slice counts."""
    return numbered([line[:400] for line in lines[start:end]], start + 1)


def _json_fault(text: str, *, is_lenient: bool) -> Fault | None:
    try:
        pyjson5.decode(text) if is_lenient else json.loads(text)
    except json.JSONDecodeError as error:
        return Fault(error.lineno, error.msg)
    except pyjson5.Json5Exception as error:
        near = re.search(r"near (\d+)", message := error.message or "")
        return Fault(text.count("\n", 0, int(near[1]) if near else 0) + 1, message)
    except (RecursionError, ValueError):
        return Fault(1, "it is too deep or too large to read")
    return None
