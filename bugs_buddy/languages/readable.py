"""Which of a project's files are its own code that can be read here, and where a definition is named."""

from __future__ import annotations

import re
from importlib.util import find_spec

from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.symbols import Definition, Symbols

_GENERATED = re.compile(r"[.-](min|bundle)\.[cm]?js$")
_LONGEST_USUAL_LINE = 300


def reads_scripts() -> bool:
    """A Python project often holds a few scripts, and its user may lack the `typescript` extra."""
    return find_spec("tree_sitter_typescript") is not None


def code_paths(workspace: Workspace) -> list[str]:
    """Without minified scripts, which are slow to parse and are nobody's to mend."""
    wanted = is_code if reads_scripts() else lambda path: path.endswith(".py")
    texts = {path: text for path, file in workspace.files.items() if wanted(path) and (text := file.text)}
    return [path for path, text in texts.items() if not (is_script(path) and _is_minified(path, text))]


def _is_minified(path: str, text: str) -> bool:
    return bool(_GENERATED.search(path)) or len(text) > _LONGEST_USUAL_LINE * (text.count("\n") + 10)


def name_row(symbols: Symbols, definition: Definition) -> int:
    """From 0. It is below any decorators and overloads."""
    rows = (row for (row, _), name in symbols.named_at.items() if name == definition.name and row < definition.last)
    return max(rows, default=definition.first - 1)
