"""Gives fixes that differ only in their comments the same text, so that they get one verdict, and get it once."""

from __future__ import annotations

import ast
import hashlib
import re
import threading

from cachetools import cached

from bugs_buddy.core.memory import SharedCache
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.env.grading.counted_changes import is_too_long_to_read
from bugs_buddy.env.grading.function_diff import changed_sources
from bugs_buddy.languages.parsing import nodes_of, parse, text_of
from bugs_buddy.languages.python.statements import parse_python, syntax_error

# Python reads the first, and a project's tests may run a tool that reads the others.
_DIRECTIVE = re.compile(r"coding[:=]|\b(noqa|nosec|pragma|(type|fmt|isort|mypy|pylint|pyright|ruff):)", re.IGNORECASE)


def as_graded(served: Workspace, reference: Workspace, fixed: Workspace) -> Workspace:
    """Drops the comments that a fix added. A file that then has the reference's code gets its text too."""
    paths = [path for path in changed_sources(served, fixed) if path in fixed.files and path in served.files]
    if is_too_long_to_read(served, fixed, paths):
        return fixed
    versions = {path: (fixed.files[path], served.files[path], reference.files.get(path)) for path in paths}
    return fixed.with_files({path: _file_as_graded(*each) for path, each in versions.items()})


@cached(
    SharedCache[object, File](lambda file: 3 * len(file.data)),
    key=lambda *files: tuple(file and file.digest for file in files),
    lock=threading.Lock(),
)
def _file_as_graded(fixed: File, served: File, reference: File | None) -> File:
    # An error must name its line in the file that the agent wrote.
    if (reference and fixed.digest == reference.digest) or fixed.text is None or syntax_error(fixed.data):
        return fixed
    plain = _without_new_comments(fixed, served.text or "")
    if plain is None:
        return fixed
    return reference if reference and _code_digest(plain) == _code_digest(reference) else plain


def _without_new_comments(file: File, served: str) -> File | None:
    """Returns None if some of them may matter, or cannot be told from the code."""
    text = file.text or ""
    if text.encode(errors="replace") != file.data or (root := parse(text)).has_error:
        return file if not _DIRECTIVE.search(text) else None
    lines, known = file.data.split(b"\n"), set(re.findall(r"#.*", served))
    for comment in reversed(nodes_of(root, None, frozenset({"comment"}))):
        if text_of(comment) in known:
            continue
        row, column = comment.start_point
        ends_a_continued_line = row > 0 and lines[row - 1].endswith(b"\\")
        if ends_a_continued_line or _DIRECTIVE.search(text_of(comment)):
            return None
        lines[row : row + 1] = filter(None, [lines[row][:column].rstrip()])
    return File(b"\n".join(lines))


@cached(SharedCache[str, str](len), key=lambda file: file.digest, lock=threading.Lock())
def _code_digest(file: File) -> str:
    """Hashes a file's syntax tree, which has no comments or layout. One that cannot be read is hashed as it is."""
    try:
        tree = parse_python(file.text or "")
        return hashlib.sha256(ascii(ast.dump(tree)).encode()).hexdigest() if tree else file.digest
    except (RecursionError, ValueError):
        return file.digest
