"""Decides which places count as having found the bug that a real patch fixes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.errors import BadInputError, did_you_mean
from bugs_buddy.core.layout import PYTEST_CONFIGS, SIDE_FOLDERS, Layout
from bugs_buddy.core.patching import changed_file, parse_diff
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.factory.rejection import Rejected, rejected_as
from bugs_buddy.languages.python.changes import Change, Difference
from bugs_buddy.languages.python.statements import Scope, parse_python
from bugs_buddy.languages.python.symbols import symbols_of
from bugs_buddy.languages.symbols import Definition
from bugs_buddy.packs.format import Place

_CURE = "It must be a unified diff from `base_commit` to the fixed code."
_DOCUMENT = re.compile(
    r"^(docs?|documentation|changelog|changes|news|releasenotes)(\.d)?/|\.(md|rst|adoc|txt)$"
    r"|(^|/)(authors|changelog|changes|contributors|history|licen[cs]e|news|readme|\.mailmap)$",
    re.IGNORECASE,
)
_SETTINGS = (".cfg", ".ini", ".toml", ".yaml", ".yml", ".in", ".lock")
_IMPORT = re.compile(r"(import|from) |__all__\b|if (\w+\.)?TYPE_CHECKING:")
_DEFINED = re.compile(r"^(?:async def|def|class) (\w+)|\A(\w+)(?:: .*)? = ", re.MULTILINE)


class _Rank(NamedTuple):
    """The lowest is the best."""

    is_tooling: bool
    only_supports: bool


def places_of(served: Workspace, patch: str) -> list[Place]:
    """Ranks the patch's changes: library code before tooling, and within each, logic before imports and new helpers.

    The best rank's lines are the answer. Other files of the same kind count only at the level of the file.
    """
    ranked: list[tuple[_Rank, Place]] = []
    changes: list[Change] = []
    for path, after in _patched(served, patch).items():
        before = served.files[path]
        if _DOCUMENT.search(path) or _is_test(path) or not before.text:
            continue
        if path.endswith(".py") and parse_python(before.text) and parse_python(after.text or ""):
            # Under another name, since a package's own `test/` folder would be passed over.
            # An empty file would be too, so a deleted one is given a blank line.
            found = Difference(Workspace({"a.py": before}), Workspace({"a.py": File(after.data or b"\n")})).changes
            changes += [replace(each, path=path) for each in found]
        else:
            ranked += [(_Rank(_is_tooling(path), False), each) for each in _by_lines(path, before, after)]
    helpers = _helpers(changes)
    for change in changes:
        place = Place(path=change.path, lines=sorted(change.lines), scope=_scope(change, served.files[change.path]))
        ranked.append((_Rank(_is_tooling(change.path), _only_supports(change, helpers)), place))
    if not ranked:
        raise Rejected(
            "nothing_to_find",
            "The patch changes no code that the commit has: only tests, documents, comments, layout or new files.",
        )
    best = min(rank for rank, _ in ranked)
    places = [place for rank, place in ranked if rank == best]
    same_kind = {place.path for rank, place in ranked if rank.is_tooling == best.is_tooling}
    supporting = same_kind - {each.path for each in places}
    distinct = {place.model_dump_json(): place for place in places}
    return [*distinct.values(), *(Place(path=path) for path in sorted(supporting))]


def _patched(served: Workspace, patch: str) -> dict[str, File]:
    """Returns each existing text file as the patch leaves it, under its old name."""
    with rejected_as("malformed"):
        parts = parse_diff(patch, "patch", _CURE)
    patched: dict[str, File] = {}
    for part in (each for each in parts if each.hunks and each.action != "add"):
        name = part.old_name
        path = next((each for each in (name, name.partition("/")[2]) if each in served.files), None)
        with rejected_as("patch_does_not_apply"):
            if path is None and any(hunk.old for hunk in part.hunks):
                hint = did_you_mean(name, served.files, _CURE)
                raise BadInputError(
                    f"The patch changes {name}, which the commit lacks, or is a link or over 2 MB. {hint}"
                )
            if path and served.files[path].text is not None:
                patched[path] = changed_file(patched.get(path, served.files[path]), path, part.hunks, "patch", _CURE)
    return patched


def _is_test(path: str) -> bool:
    """A `test/` folder inside a package, as in `django/test/client.py`, counts as library code."""
    return path not in PYTEST_CONFIGS and (path.startswith("testing/") or Layout().is_test(path.replace("/test/", "/")))


def _is_tooling(path: str) -> bool:
    top = path.partition("/")[0]
    return top in (*SIDE_FOLDERS, "setup.py") or top.startswith(".") or PurePosixPath(path).suffix in _SETTINGS


def _by_lines(path: str, before: File, after: File) -> Iterator[Place]:
    """Compares line by line, for other languages and for Python that this version cannot parse."""
    old, new = ([line.rstrip() for line in Workspace({path: each}).lines(path)] for each in (before, after))
    definitions = symbols_of(before).definitions.values() if path.endswith((".py", ".pyi", ".pyx")) else ()
    for tag, start, end, _, _ in line_changes(old, new):
        if tag != "equal":
            lines = list(range(start + 1, end + 1) or range(max(start, 1), start + 2))
            around = [each for each in definitions if each.first <= lines[0] <= each.last]
            yield Place(path=path, lines=lines, scope=_unit(around) or _top_level(lines))


def _scope(change: Change, file: File) -> Scope:
    """What is added to a class or a module belongs to that, and not to whichever function it was put beside."""
    name = (change.new.scope if change.new and not change.old else change.scope).name
    around = [
        each
        for each in symbols_of(file).definitions.values()
        if f"{name}.".startswith(f"{each.name}.") and each.first <= max(change.lines) and min(change.lines) <= each.last
    ]
    # Of several definitions with one name, such as a property's getter and setter, `around` may lack this one.
    own = change.scope if name == change.scope.name else None
    unit = _unit(around)
    return unit if unit and (unit.is_function or not own) else own or _top_level(change.lines)


def _unit(around: list[Definition]) -> Scope | None:
    """Returns the outermost function, as published localisation results count it, or else the innermost class."""
    around = sorted(around, key=lambda each: each.first)
    found = next(iter([each for each in around if each.kind == "function"] or around[-1:]), None)
    return Scope(found.name, found.first, found.last, found.kind == "function") if found else None


def _top_level(lines: Collection[int]) -> Scope:
    return Scope("", min(lines), max(lines), is_function=False)


def _helpers(changes: list[Change]) -> set[tuple[str, int]]:
    """Returns the path and new lines of each added function, class or constant that another change uses."""
    news = [(each.path, each.new) for each in changes if each.new]
    found: set[tuple[str, int]] = set()
    for change in changes:
        added = None if change.old else change.new
        named = added and (added.opens_block or not added.scope.is_function) and _DEFINED.search(added.text)
        if added and named:
            last = added.scope.last if added.opens_block else added.last
            own = {(change.path, line) for line in range(added.first, last + 1)}
            name = named[1] or named[2]
            others = (new.text for path, new in news if (path, new.first) not in own)
            if not name.endswith("__") and any(re.search(rf"(?<!def )\b{name}\b", text) for text in others):
                found |= own
    return found


def _only_supports(change: Change, helpers: set[tuple[str, int]]) -> bool:
    """Where an import or a new helper goes says nothing of the bug, and the top of a file is easy to guess."""
    if change.new and not change.old and (change.path, change.new.first) in helpers:
        return True
    return all(_IMPORT.match(each.text) and not each.scope.name for each in (change.old, change.new) if each)
