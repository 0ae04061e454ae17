"""Compiles the four builds that a witness is run on: the buggy code, the reference, and a merged build of each.

A merged build holds both versions of each changed statement, under a condition that always goes the same way. It
behaves like one version but has every name and constant of both, so a witness gains nothing by inspecting the code.
"""

from __future__ import annotations

import ast
import base64
import copy
import functools
import marshal
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from bugs_buddy.checks.guest.witness import LOOP_HOOK, REACHED_HOOK
from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.garbage_collection import collection_paused
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.languages.python.changes import Change
from bugs_buddy.languages.python.statements import FUNCTIONS, after_preamble, compiling, lines_of, without_blocks
from bugs_buddy.languages.python.walking import children

Build = dict[str, str]
_BLOCKS = ("body", "orelse", "finalbody")
# A traceback's line numbers would tell the builds apart.
_NO_POSITION = {"lineno": 1, "end_lineno": 1, "col_offset": 0, "end_col_offset": 0}
_TEXT = "text"  # Kept on a definition, since it is much quicker to compare than its tree.


@dataclass(frozen=True)
class Builds:
    workspace: Workspace
    """The files that all four share. Those that differ are blank in it."""
    buggy: Build
    reference: Build
    merged_as_buggy: Build
    merged_as_reference: Build


@collection_paused()
def builds_of(fault: FaultDiff) -> Builds:
    builds = Builds(fault.served.with_files(dict.fromkeys(fault.paths, File(b""))), {}, {}, {}, {})
    changes = fault.changes  # Finding them takes the compiler's lock too.
    with compiling():
        for path in fault.paths:
            watched = frozenset(_watched(change) for change in changes if change.path == path)
            buggy, builds.buggy[path] = _version(fault.served.text(path), path, watched)
            reference, builds.reference[path] = _version(fault.reference.text(path), path, watched)
            for build, merged, switch in (
                (builds.buggy, builds.merged_as_buggy, "'a' < 'b'"),
                (builds.reference, builds.merged_as_reference, "'a' > 'b'"),
            ):
                try:
                    merged[path] = _compiled(ast.Module(_merged(buggy.body, reference.body, switch), []), path)
                except SyntaxError:  # As when both versions declare a name global, and the first has used it.
                    merged[path] = build[path]
    return builds


@functools.lru_cache(2)  # One function's tasks share a reference, and are built one after another.
def _version(text: str, path: str, watched: frozenset[str]) -> tuple[ast.Module, str]:
    tree = _instrumented(text, watched)
    return tree, _compiled(tree, path)


def _watched(change: Change) -> str:
    """Returns the function whose entry counts as reaching a change. For a change in a header, it is the module, ""."""
    in_header = change.old is not None and change.old.first == change.scope.first
    return change.scope.name if change.scope.is_function and not in_header else ""


def _instrumented(text: str, watched: Collection[str]) -> ast.Module:
    """Parses a file, and adds a hook on entering each watched function (or module) and in each `while` loop."""

    def call(hook: str) -> ast.stmt:
        return ast.parse(f"{hook}()").body[0]

    tree, lines = ast.parse(text), text.split("\n")
    pending: list[tuple[ast.AST, str, bool]] = [(tree, "", False)]
    while pending:
        node, name, in_function = pending.pop()
        if isinstance(node, FUNCTIONS) or (isinstance(node, ast.ClassDef) and not in_function):
            name, in_function = f"{name}.{node.name}".lstrip("."), isinstance(node, FUNCTIONS)
            vars(node)[_TEXT] = lines_of(node, lines)
        if isinstance(node, (ast.Module, *FUNCTIONS)) and name in watched:
            node.body.insert(after_preamble(node.body), call(REACHED_HOOK))
        elif isinstance(node, ast.While):
            node.body.insert(0, call(LOOP_HOOK))
        pending += [(child, name, in_function) for child in children(node)]
        if node._attributes:
            vars(node).update(_NO_POSITION)
    return tree


def _merged(buggy: list[Any], reference: list[Any], switch: str) -> list[ast.stmt]:
    merged: list[ast.stmt] = []
    dumps = [[vars(node).get(_TEXT) or ast.dump(node) for node in block] for block in (buggy, reference)]
    for tag, start, end, other_start, other_end in line_changes(*dumps):
        ours, theirs = buggy[start:end], reference[other_start:other_end]
        if tag == "equal":
            merged += ours
        elif len(ours) == len(theirs) and all(map(_differ_only_in_blocks, ours, theirs)):
            for one, other in zip(ours, theirs, strict=True):
                merged.append(copy.copy(one))
                for block in (block for block in _BLOCKS if hasattr(one, block)):
                    setattr(merged[-1], block, _merged(getattr(one, block), getattr(other, block), switch))
        else:
            (choice,) = _instrumented(f"if {switch}: pass", ()).body
            assert isinstance(choice, ast.If)
            choice.body, choice.orelse = ours or choice.body, theirs
            merged.append(choice)
    return merged


def _differ_only_in_blocks(one: ast.stmt, other: ast.stmt) -> bool:
    clauses = [[ast.dump(each) for each in getattr(node, "handlers", ())] for node in (one, other)]
    has_blocks = hasattr(one, "body") and type(one) is type(other)
    same_header = has_blocks and ast.dump(without_blocks(one)) == ast.dump(without_blocks(other))
    return same_header and clauses[0] == clauses[1] and not (isinstance(one, FUNCTIONS) and _scopes_clash(one, other))


def _scopes_clash(*versions: ast.stmt) -> bool:
    """Whether a name is local in one version of a function and not in the other, which one body can't express."""
    bound, used, declared = [], [], []
    for version in versions:
        nodes = list(ast.walk(version))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}
        bound.append({name.id for name in names if not isinstance(name.ctx, ast.Load)} | parameters)
        used.append({name.id for name in names})
        declared.append({name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names})
    return declared[0] != declared[1] or bool((bound[0] ^ bound[1]) & used[0] & used[1])


def _compiled(tree: ast.Module, path: str) -> str:
    return base64.b64encode(marshal.dumps(compile(tree, path, "exec", dont_inherit=True))).decode()
