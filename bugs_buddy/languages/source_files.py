"""Lists the source files of a project that are worth parsing, and finds the row that names a definition."""

from __future__ import annotations

import re
from importlib.util import find_spec

from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.symbols import Definition, Symbols

MINIFIED_NAME = re.compile(r"[.-](min|bundle)\.[cm]?js$")
_LONGEST_USUAL_LINE = 300


def can_parse_scripts() -> bool:
    """Whether the `typescript` extra is installed. A Python project often holds a few scripts even without it."""
    return find_spec("tree_sitter_typescript") is not None


def code_paths(workspace: Workspace) -> list[str]:
    """Returns the source files that can be parsed, without minified scripts, which are slow and are never edited."""
    wanted = is_code if can_parse_scripts() else lambda path: path.endswith(".py")
    texts = {path: text for path, file in workspace.files.items() if wanted(path) and (text := file.text)}
    return [path for path, text in texts.items() if not (is_script(path) and _is_minified(path, text))]


def _is_minified(path: str, text: str) -> bool:
    return bool(MINIFIED_NAME.search(path)) or len(text) > _LONGEST_USUAL_LINE * (text.count("\n") + 10)


def name_row(symbols: Symbols, definition: Definition) -> int:
    """Returns the row, from 0, that holds a definition's name. It is below any decorators and overloads."""
    rows = (row for (row, _), name in symbols.named_at.items() if name == definition.name and row < definition.last)
    return max(rows, default=definition.first - 1)
