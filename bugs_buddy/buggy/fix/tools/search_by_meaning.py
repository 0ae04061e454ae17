"""The `search_by_meaning` tool, which ranks functions by how well they fit a description."""

from __future__ import annotations

import logging
import os
from functools import cache
from typing import TYPE_CHECKING

from pydantic import Field

from bugs_buddy.buggy.fix.tools.meaning.passages import passages_in
from bugs_buddy.buggy.fix.tools.meaning.ranking import by_vectors, by_words
from bugs_buddy.core.errors import BadInputError, quoted, shortened
from bugs_buddy.env.tools.base import MAX_NAME_CHARS, BlockingTool, ToolResult
from bugs_buddy.env.tools.context import Context
from bugs_buddy.languages.source_files import code_paths

if TYPE_CHECKING:
    from bugs_buddy.buggy.fix.tools.meaning.embedding import Embedder

log = logging.getLogger("bugs_buddy")
_MOST_SHOWN, _LONGEST_LINE = 10, 140
MODEL_VARIABLE = "BUGS_BUDDY_EMBEDDING_MODEL"


class SearchByMeaning(BlockingTool):
    """Find the functions that best fit a description, when you don't know their names."""

    query: str = Field(min_length=1, max_length=MAX_NAME_CHARS, description="Such as `work out the shipping cost`.")
    path: str = Field(default=".", max_length=MAX_NAME_CHARS, description="A file or folder. Name one for tests.")

    def run_blocking(self, context: Context) -> ToolResult:
        """The data is the passages that were shown."""
        workspace = context.workspace
        paths = sorted(set(workspace.find_files(self.path)).intersection(code_paths(workspace)))
        paths = [path for path in paths if not workspace.layout.is_test(path)] or paths
        passages = list(passages_in(workspace, paths))
        embedder = _embedder(os.environ.get(MODEL_VARIABLE, ""))
        ranked = by_vectors(passages, self.query, embedder) if embedder else by_words(passages, self.query)
        shown = ranked[:_MOST_SHOWN]
        lines = [
            f"{each.path}:{each.first}-{each.last} {each.name}".strip() + f": {shortened(each.header, _LONGEST_LINE)}"
            for each in shown
        ]
        nothing = f"No code has a word of {quoted(self.query)}. Try words that a programmer would use, or search_code."
        return ToolResult("\n".join(lines) or nothing, shown)


@cache
def _embedder(name: str) -> Embedder | None:
    """Loads the model. If it fails, the user is warned once and searches go by words alone."""
    if not name:
        return None
    from bugs_buddy.buggy.fix.tools.meaning.embedding import Embedder

    try:
        return Embedder(name)
    except BadInputError as error:
        log.warning("%s: %s Searching goes by words alone.", MODEL_VARIABLE, error)
        return None
