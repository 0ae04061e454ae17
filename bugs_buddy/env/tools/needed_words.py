"""Works out which words a line must hold to match a query, so that a search can skip files without them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from bugs_buddy.core.workspace import words_of

Choice = list[bytes]
"""A match holds at least one of these words."""

_TOKENS = re.compile(
    r"""
    (?P<repeat> (?: [*+?] | \{\d+(?:,\d*)?\} ) \?? )
    | (?P<open> \( (?: \?[imsU-]*: | \?P?<\w+> )? )
    | \\(?P<escaped> [^\w] )
    | \[\^?\]? (?: \[:\^?\w+:\] | \\. | [^]] )* \]
    | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\\d+ | \\. | [.^$|)]
    | (?P<plain> . )
    """,
    re.VERBOSE | re.DOTALL,
)
_LEADING_FLAGS = re.compile(r"\A\(\?[imsU-]*\)")
_NOT_UNDERSTOOD = re.compile(r"\\Q|\(\?(?![imsU-]*:|P?<\w+>)")
# Beyond these, looking for the words would take longer than the search.
_MOST_CHOICES, _MOST_WORDS_IN_A_CHOICE, _MOST_GROUPS = 3, 8, 50


def needed_words(query: str, is_regex: bool) -> list[Choice]:
    """Returns the longest words first, and may leave some out. A regular expression must be one that RE2 accepts."""
    if not is_regex:
        choices = [[word] for word in words_of(query)]
    elif _NOT_UNDERSTOOD.search(query := _LEADING_FLAGS.sub("", query)) or query.count("(") > _MOST_GROUPS:
        choices = []
    else:
        choices = _of_group(_TOKENS.finditer(query))
    return sorted(choices, key=_shortest, reverse=True)[:_MOST_CHOICES]


def _of_group(tokens: Iterator[re.Match[str]]) -> list[Choice]:
    """Consumes the tokens up to the end of the group."""
    branches: list[list[str | list[Choice]]] = [[]]
    for token in tokens:
        parts = branches[-1]
        if token[0] == ")":
            break
        if token[0] == "|":
            branches.append([])
        elif token["repeat"]:  # What is repeated may be absent, and need not be next to what follows.
            parts[-1:] = [*parts[-1:], []] if token[0].startswith("+") else [[]]
        else:
            parts.append(_of_group(tokens) if token["open"] else token["plain"] or token["escaped"] or [])
    needs = [list(_of_branch(parts)) for parts in branches]
    if len(needs) == 1 or not all(needs):
        return min(needs, key=len)
    words = [word for choices in needs for word in max(choices, key=_shortest)]
    return [words] if len(words) <= _MOST_WORDS_IN_A_CHOICE else []


def _of_branch(parts: list[str | list[Choice]]) -> Iterator[Choice]:
    text = "".join(part if isinstance(part, str) else " " for part in parts)
    yield from ([word] for word in words_of(text))
    yield from (choice for part in parts if not isinstance(part, str) for choice in part)


def _shortest(choice: Choice) -> int:
    return min(map(len, choice))
