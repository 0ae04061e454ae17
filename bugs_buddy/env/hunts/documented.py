"""Says whether a codebase's own prose speaks of what a fault changed."""

from __future__ import annotations

import keyword
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from bugs_buddy.core.workspace import Workspace, per_origin
from bugs_buddy.languages.python.changes import Change, Difference
from bugs_buddy.packs.task import Task

_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d]\w*")
_WORD = re.compile(r"\d+(?:\.\d+)?|[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_PROSE_IN_CODE = re.compile(r'""".*?"""|\'\'\'.*?\'\'\'|(?<!\S)# [^\n]*', re.S)
_CALLED = re.compile(r"(\w+)\(")
_CODE_BLOCK = re.compile(r"^```.*?^```", re.S | re.M)
_COMPARISON = re.compile(r" ([<>]=? -?\d*)")
_LIMIT = re.compile(
    r"\b(at (least|most)|up to|\w+er than|(more|less) than|or (more|less|later|fewer)|(in|ex)clu[ds]|exceed|positive|"
    r"negative|zero|minimum|maximum|until|on or|above|below)",
    re.I,
)
_REFUSAL = re.compile(r"\b(raise|must|cannot|refus|reject|invalid|not allowed)|error|exception", re.I)
_STEM = 5
_SAYS_NOTHING = {
    *(each.lower() for each in keyword.kwlist),
    *("self", "cls", "the", "len", "str", "int", "get", "value", "error", "args", "kwargs", "0", "1"),
}


def is_documented(task: Task) -> bool:
    """Whether the prose about each faulty function names what the fault took away.

    That prose is the function's docstring and comments, and the paragraphs of the documents that name it or the call
    that shows the fault. Where only an operator or an order changed, it must name something in that statement. Where
    only the end of a range moved, it must also speak of a limit, and where a `raise` has gone, of a refusal.
    """
    sites = _sites(task.served, task.reference)
    return bool(sites) and all(_is_site_documented(task, changes) for changes in sites)


def names_what_was_lost(served: Workspace, reference: Workspace) -> bool:
    """The stricter test: the fault took a name or a number away, and the prose about each faulty function has it."""
    sites = _sites(served, reference)
    return bool(sites) and all(not _lost(each).isdisjoint(_stems(_prose_about(served, "", each))) for each in sites)


def _sites(served: Workspace, reference: Workspace) -> list[list[Change]]:
    sites = defaultdict[tuple[str, str], list[Change]](list)
    for change in Difference(served, reference).changes:
        sites[change.path, change.scope.name].append(change)
    return list(sites.values())


def _lost(changes: list[Change]) -> set[str]:
    faulty, correct = (each.old.text for each in changes if each.old), (each.new.text for each in changes if each.new)
    return _stems(_tokens(correct)) - _stems(_tokens(faulty))


def _is_site_documented(task: Task, changes: list[Change]) -> bool:
    old, new = [each.old.text for each in changes if each.old], [each.new.text for each in changes if each.new]
    faulty, correct, prose = _tokens(old), _tokens(new), list(_prose_about(task.served, task.record.witness, changes))
    if not (subject := _lost(changes)):
        subject = _stems(correct ^ faulty) or _stems(correct)
        if _COMPARISON.findall("\n".join(old)) != _COMPARISON.findall("\n".join(new)):
            prose = list(filter(_LIMIT.search, prose))
    if "raise" in correct - faulty:  # A guard names a parameter, and so does every docstring.
        prose = list(filter(_REFUSAL.search, prose))
    return not subject.isdisjoint(_stems(prose))


def _prose_about(served: Workspace, witness: str, changes: list[Change]) -> Iterator[str]:
    names = set(_CALLED.findall(witness)[-2:]) - _SAYS_NOTHING
    for change in changes:
        lines = served.lines(change.path)[max(change.scope.first - 2, 0) : change.scope.last]
        yield from _PROSE_IN_CODE.findall("\n".join(lines))
        if change.scope.name:
            names.add(change.scope.name.removesuffix(".__init__").rpartition(".")[2])
    for name in names:
        yield from _paragraphs(served).get(name, ())


@per_origin
def _paragraphs(workspace: Workspace) -> dict[str, list[str]]:
    """Returns the paragraphs of the documents, by each name in them. An example shows use, and states no rule."""
    found: dict[str, list[str]] = {}
    for path, file in workspace.files.items():
        if path.endswith((".md", ".rst")):
            for paragraph in re.split(r"\n\s*\n|\n(?=[|*-] )", _CODE_BLOCK.sub("", file.text or "")):
                for name in set(_TOKEN.findall(paragraph)):
                    found.setdefault(name, []).append(paragraph)
    return found


def _tokens(texts: Iterable[str]) -> set[str]:
    return {token for text in texts for token in _TOKEN.findall(text)}


def _stems(texts: Iterable[str]) -> set[str]:
    """Splits names into words, and cuts each short, so that `rounding_mode` matches "rounds"."""
    words = {word.lower() for text in texts for word in _WORD.findall(text)}
    return {word.removesuffix("s")[:_STEM] for word in words - _SAYS_NOTHING}
