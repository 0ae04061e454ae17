"""Lets the hidden checks run on a fix that renames or inlines private code, or moves a module."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.function_diff import changed_sources, file_statements
from bugs_buddy.env.grading.imports import modules_imported_by
from bugs_buddy.env.grading.signatures import parameters_of
from bugs_buddy.languages.python.symbols import symbols_of
from bugs_buddy.languages.symbols import Definition, Symbol

_WORD = re.compile(r"\w+")
_LEAST_SIMILARITY = 0.5
_MOVED_MODULE = """
import importlib

_moved = vars(importlib.import_module({!r}))
globals().update({{name: each for name, each in _moved.items() if not name.startswith("__")}})
"""


@dataclass(frozen=True)
class AliasedFix:
    workspace: Workspace
    """The fix, with an alias for each thing that it renamed."""
    optional_names: frozenset[str]
    """The reference's names that the fix dropped, renamed or gave other parameters, as it was free to."""
    unusable: frozenset[str]
    """Those that can no longer be called as they were, even through an alias."""

    def can_run(self, script: Script) -> bool:
        return not self.unusable or self.unusable.isdisjoint(_WORD.findall("\n".join(script)))


def with_aliases(fault: FaultDiff, fixed: Workspace) -> AliasedFix:
    reference, files = fault.reference, dict[str, File]()
    optional_names, unusable = set[str](), set[str]()
    for path in changed_sources(reference, fixed):
        if path not in reference.files:
            continue
        if path not in fixed.files:
            if new_path := _new_path_of(path, reference, fixed):
                files[path] = File(_MOVED_MODULE.format(fixed.layout.module_name(new_path)).encode())
            continue
        before, after = (symbols_of(each.files[path]).definitions for each in (reference, fixed))
        served_words, aliases = set(_WORD.findall(fault.served.text(path))), []
        for name in _names_in(reference, path):
            own = name.rpartition(".")[2]
            if not _is_private(own) and own in served_words:
                continue
            if name in after and name in before and not _is_compatible(name, path, reference, fixed):
                optional_names.add(own)
                unusable.add(own)
            elif name not in after and not _is_used(own, fixed):
                optional_names.add(own)
                if name in before and (new_name := _new_name_of(before[name], path, reference, fixed)):
                    aliases.append(_alias(name, new_name))
                else:
                    unusable.add(own)
        if aliases:
            files[path] = fixed.files[path].rewritten("\n".join([fixed.text(path), *aliases, ""]))
    return AliasedFix(fixed.with_files(files), frozenset(optional_names), frozenset(unusable))


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def _names_in(workspace: Workspace, path: str) -> Iterator[str]:
    """Yields the definitions that are outside any function, each class before its members, then the constants."""
    grouped = file_statements(workspace, path)
    for name, each in symbols_of(workspace.files[path]).definitions.items():
        if name in grouped.functions or (each.kind == "class" and name.rpartition(".")[0] not in grouped.functions):
            yield name
    for statement in grouped.others:
        if assignment := re.match(r"(\w+)(: .*)? = ", statement.text):
            yield assignment[1]


def _is_used(name: str, workspace: Workspace) -> bool:
    """Whether any code still uses the name. If so, removing it broke the fix, and no alias may hide that."""
    word = re.compile(rf"\b{re.escape(name)}\b")
    library = filter(workspace.layout.is_library, workspace.files)
    paths = [path for path in library if word.search(workspace.files[path].text or "")]
    return any(word.search(each.text) for path in paths for each in file_statements(workspace, path).statements)


def _new_name_of(old: Definition, path: str, reference: Workspace, fixed: Workspace) -> str | None:
    """Returns the new definition in the same scope that is most like the old one, if any is similar enough."""
    before, after = (symbols_of(each.files[path]).definitions for each in (reference, fixed))

    def words(workspace: Workspace, definition: Definition) -> set[str]:
        return set(_WORD.findall("\n".join(workspace.lines(path)[definition.first - 1 : definition.last])))

    similarity = {
        name: _similarity(words(reference, old), words(fixed, each))
        for name, each in after.items()
        if name not in before and each.kind == old.kind and name.rpartition(".")[0] == old.name.rpartition(".")[0]
        if _is_compatible(old.name, path, reference, fixed, name)
    }
    new_name = max(similarity, key=similarity.__getitem__, default=None)
    return new_name if new_name and similarity[new_name] >= _LEAST_SIMILARITY else None


def _similarity(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(len(one | other), 1)


def _is_compatible(name: str, path: str, reference: Workspace, fixed: Workspace, new_name: str = "") -> bool:
    """Whether the fix's function begins with the reference's parameters, and needs no more."""
    old = parameters_of(reference, Symbol(path, name))
    new = parameters_of(fixed, Symbol(path, new_name or name))
    if old is None or new is None:
        return old is new
    old_names, new_names = ([each.arg for each in (*given.posonlyargs, *given.args)] for given in (old, new))
    needed = len(new_names) - len(new.defaults) + new.kw_defaults.count(None) - old.kw_defaults.count(None)
    return new_names[: len(old_names)] == old_names and needed <= len(old_names)


def _alias(old: str, new: str) -> str:
    owner, _, own = old.rpartition(".")
    if not owner:
        return f"{old} = {new}"
    names = [own, new.rpartition(".")[2]]
    prefix = "_" + owner.rpartition(".")[2].lstrip("_")
    old_name, new_name = (prefix + each if each.startswith("__") else each for each in names)
    return f"{owner}.{old_name} = {owner}.__dict__[{new_name!r}]"


def _new_path_of(path: str, reference: Workspace, fixed: Workspace) -> str | None:
    """Returns the module that now holds most of a deleted one, provided that nothing still imports the old one."""
    sources = list(filter(fixed.layout.is_library, fixed.files))
    name = fixed.layout.module_name(path)
    importers = (each for each in sources if name.rpartition(".")[2] in (fixed.files[each].text or ""))
    if name in map(fixed.layout.module_name, sources) or any(
        name in modules_imported_by(fixed, each) for each in importers
    ):
        return None

    def texts(workspace: Workspace, each: str) -> set[str]:
        return {statement.text for statement in file_statements(workspace, each).statements}

    old = texts(reference, path)
    shared = {each: len(old & texts(fixed, each)) for each in changed_sources(reference, fixed) if each in sources}
    new_path = max(shared, key=shared.__getitem__, default=None)
    return new_path if new_path and shared[new_path] >= _LEAST_SIMILARITY * len(old) else None
