"""Orders passages by their words, or by a model's vectors. Fusing the two did worse than the model alone."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from bugs_buddy.buggy.fix.tools.meaning.passages import Passage, words_in

if TYPE_CHECKING:
    from bugs_buddy.buggy.fix.tools.meaning.embedding import Embedder

_WEIGHTS = "4.0, 1.0, 1.0"  # Of a word in the name, in the path and in the code.
_STOP_WORDS = frozenset(
    """a an and are as at be by code do does for from function how in into is it its of on or that the their this to
    what when where whether which who with""".split()  # noqa: SIM905
)


def by_words(passages: Sequence[Passage], query: str) -> list[Passage]:
    """Ranks by BM25 over stemmed words. Passages that share no word with the query are left out."""
    words = words_in(query).split()
    wanted = " OR ".join(f'"{word}"' for word in dict.fromkeys([w for w in words if w not in _STOP_WORDS] or words))
    if not wanted:
        return []
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE passages USING fts5(name, path, code, content='', tokenize=porter)")
        rows = ((at, *each.words) for at, each in enumerate(passages))
        index.executemany("INSERT INTO passages(rowid, name, path, code) VALUES (?, ?, ?, ?)", rows)
        ranked = f"SELECT rowid FROM passages WHERE passages MATCH ? ORDER BY bm25(passages, {_WEIGHTS}), rowid"
        return [passages[at] for (at,) in index.execute(ranked, [wanted])]


def by_vectors(passages: Sequence[Passage], query: str, embedder: Embedder) -> list[Passage]:
    """The model was trained on prose, so it is given the code's words without its punctuation."""
    similarity = embedder.similarity(query, [f"{each.words[0]}: {each.words[2]}" for each in passages])
    return [passages[at] for at in sorted(range(len(passages)), key=lambda at: -similarity[at])]
