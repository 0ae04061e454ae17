"""Finds syntax errors in Python, scripts and JSON, so that a change which adds one can be refused."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace, numbered
from bugs_buddy.languages import lenient_json
from bugs_buddy.languages.python.symbols import symbols_of
from bugs_buddy.languages.source_files import can_parse_scripts
from bugs_buddy.proof.language import language_of

_LINES_AROUND = 3
_MAY_HAVE_COMMENTS = re.compile(
    r"(^|/)([tj]sconfig[^/]*|deno|\.[^/]+|\.(vscode|devcontainer)/[^/]+)\.json$|\.json[c5]$"
)


class SyntaxProblem(NamedTuple):
    line: int
    message: str


def first_syntax_error(workspace: Workspace, path: str) -> SyntaxProblem | None:
    """Returns None if the file parses, or is of a kind that is not checked."""
    if path.endswith((".json", ".jsonc", ".json5")):
        return _json_error(workspace.text(path), is_lenient=bool(_MAY_HAVE_COMMENTS.search(path)))
    if not is_code(path) or (is_script(path) and not can_parse_scripts()):
        return None
    error = language_of(path).compile_error(workspace, path)
    parts = re.fullmatch(r":(\d+)(?::\d+)?: (.*)", error.removeprefix(path), re.S) if error else None
    return SyntaxProblem(int(parts[1]), parts[2].rstrip(".")) if parts else None


def newly_unparsed(before: Workspace, after: Workspace, path: str) -> SyntaxProblem | None:
    """Checks a file that did not compile even before. If it is only for a newer Python, tree-sitter can read it."""
    if not path.endswith(".py") or symbols_of(before.files[path]).faults:
        return None
    return next((SyntaxProblem(each.line, each.message) for each in symbols_of(after.files[path]).faults), None)


def syntax_refusal(workspace: Workspace, path: str, error: SyntaxProblem, outcome: str) -> BadInputError:
    """Returns the error that shows the model the broken lines. `outcome` says what became of its change."""
    lines = workspace.lines(path)
    first = max(min(error.line, len(lines)) - 1 - _LINES_AROUND, 0)
    return BadInputError(
        f"{outcome}, since {path} would have a syntax error on line {error.line}: {error.message}. It would read:\n"
        f"{excerpt(lines, first, error.line + _LINES_AROUND)}\nCheck the brackets and indentation, and send it again."
    )


def excerpt(lines: list[str], start: int, end: int) -> str:
    """Returns `lines[start:end]`, numbered, with very long lines cut."""
    return numbered([line[:400] for line in lines[start:end]], start + 1)


def _json_error(text: str, *, is_lenient: bool) -> SyntaxProblem | None:
    if is_lenient and len(text) > lenient_json.LONGEST:
        return None
    try:
        lenient_json.loads(text) if is_lenient else json.loads(text)
    except json.JSONDecodeError as error:
        return SyntaxProblem(error.lineno, error.msg)
    except (RecursionError, ValueError):
        return SyntaxProblem(1, "it is too deep or too large to read")
    return None
