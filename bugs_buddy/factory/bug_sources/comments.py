"""Gives buggy code the healthy code's comments, since a model that writes a bug often says so beside it."""

from __future__ import annotations

import ast
import io
import tokenize
from typing import NamedTuple

from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.workspace import split_lines
from bugs_buddy.languages.python.statements import parse_python


class _Line(NamedTuple):
    above: list[str]
    """The comments and blank lines before it."""
    code: str
    comment: str
    """The comment at its end, with the spaces before that."""


def commented_like(healthy: str, buggy: str) -> str:
    """Both texts must compile. Blank lines are put back too, since a lost one would also mark the bug's place."""
    (old, ending), (new, _) = _lines(healthy), _lines(buggy)
    lines: list[_Line] = []
    for tag, start, end, new_start, new_end in line_changes([e.code for e in old], [e.code for e in new]):
        if tag == "equal":
            lines += old[start:end]
            continue
        gone = old[start:end]
        known_above = {"", *(text.strip() for each in gone[1:] for text in each.above)}
        for at, (above, code, comment) in enumerate(new[new_start:new_end]):
            kept = gone[0].above if gone and not at else [each for each in above if each.strip() in known_above]
            is_known = any(comment == each.comment for each in gone)
            lines.append(_Line(kept, code, comment if is_known else ""))
    texts = [text for each in lines for text in (*each.above, each.code + each.comment)]
    result = "\n".join([*texts, *ending])
    if healthy.endswith("\n"):
        result += "\n"
    # A line that was code can now be inside a string, or after a backslash.
    ours, theirs = (tree and ast.dump(tree) for tree in map(parse_python, (result, buggy)))
    return result if ours == theirs else buggy


def _lines(text: str) -> tuple[list[_Line], list[str]]:
    """Returns the lines that have code, and the comments and blank lines after the last of them."""
    with_code, comments = set[int](), dict[int, int]()
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT:
            comments[token.start[0]] = token.start[1]
        elif token.string.strip():
            with_code.update(range(token.start[0], token.end[0] + 1))
    found, above = [], list[str]()
    for number, line in enumerate(split_lines(text), 1):
        if number in with_code:
            code = line[: comments.get(number)].rstrip() if number in comments else line
            found.append(_Line(above, code, line[len(code) :]))
            above = []
        else:
            above.append(line)
    return found, above
