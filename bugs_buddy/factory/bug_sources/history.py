"""Supplies bugs by undoing a repository's own fixes. Each fixed commit is a codebase of its own."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace

from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.git import GitError
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.factory.bug_sources.commits import Commit, files_at
from bugs_buddy.factory.candidate import Candidate
from bugs_buddy.factory.naming import codebase_name, task_id_of
from bugs_buddy.factory.projects.fetching import FetchedProject
from bugs_buddy.factory.projects.parts import module_of
from bugs_buddy.factory.projects.preparing import usable_project
from bugs_buddy.factory.projects.recording import record
from bugs_buddy.factory.rejection import Rejected
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.factory.steps.served_tests import failing_tests
from bugs_buddy.languages.python.mutations.syntax import parameters_in
from bugs_buddy.languages.python.statements import FUNCTIONS, compile_error
from bugs_buddy.packs.format import Cuts
from bugs_buddy.packs.task import Codebase
from bugs_buddy.sandbox.temporary import TemporaryFolder

_MOST_SCOPES = 3


async def history_candidate(
    sandboxes: Sandboxes,
    project: FetchedProject,
    commit: Commit,
    tests: Sequence[str],
    seed: int,
    with_packages: Sequence[str] = (),
) -> tuple[Codebase, Candidate]:
    """Returns the code as the commit left it, and the bug that the commit fixed."""
    try:
        before, after = (files_at(project.folder, revision) for revision in (f"{commit.id}^", commit.id))
    except GitError:
        raise Rejected("does_not_run") from None
    _require_only_a_fix(Workspace(before), Workspace(after), commit.library)
    # Other files stay as they were, since a changelog would tell the answer.
    kept = {path: file for path, file in before.items() if path not in commit.tests}
    fixed = kept | {path: after[path] for path in (*commit.library, *commit.tests) if path in after}
    with TemporaryFolder() as folder:
        Workspace(fixed).write_to(folder)
        prepared = await usable_project(sandboxes, replace(project, folder=folder), tests, (), with_packages)
    healthy = prepared.workspace
    buggy = healthy.with_files({path: before[path] for path in commit.library if path in healthy.files})
    failing = frozenset(await failing_tests(sandboxes.main, buggy, must_import=True))
    if not failing:
        raise Rejected("no_failing_test")

    name, scripts = codebase_name(project.name, healthy, commit.id), await record(sandboxes.main, healthy)
    origin = f"{project.origin.rpartition('@')[0] or project.origin}@{commit.id}"
    codebase = Codebase(name, healthy, scripts, [_earlier_tests(healthy, before, commit)], origin)
    task_id, fault = task_id_of(project.name, healthy, buggy), FaultDiff(buggy, healthy)
    return codebase, Candidate(task_id, "history", fault, f"{task_id} {seed}", is_generated=True, fix_tests=failing)


def _require_only_a_fix(before: Workspace, after: Workspace, paths: list[str]) -> None:
    """Rejects a commit that adds a public name or parameter, since nobody could guess that from a report."""
    if any(path not in each.files for each in (before, after) for path in paths):
        raise Rejected("not_a_fix")
    if any(compile_error(each, path) for each in (before, after) for path in paths):
        raise Rejected("does_not_run")
    changes = FaultDiff(before, before.with_files({path: after.files[path] for path in paths})).changes
    if not changes or any(_interface(after, path) - _interface(before, path) for path in paths):
        raise Rejected("not_a_fix")
    if len({(each.path, each.scope.name) for each in changes}) > _MOST_SCOPES:
        raise Rejected("too_scattered")


def _interface(workspace: Workspace, path: str) -> set[tuple[str, str]]:
    """Lists the file's public names, each alone and with each of its parameters."""
    tree, found = module_of(workspace, path).tree, set()
    members = [member for each in tree.body if isinstance(each, ast.ClassDef) for member in each.body]
    for node in tree.body + members:
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)) and (node.name[0] != "_" or node.name == "__init__"):
            parameters = parameters_in(node.args) if isinstance(node, FUNCTIONS) else []
            found |= {(node.name, each) for each in ("", *parameters)}
    return found


def _earlier_tests(healthy: Workspace, before: dict[str, File], commit: Commit) -> Cuts:
    """Returns the cuts that turn the commit's tests back into what they were before it."""
    cuts: Cuts = {}
    for path in (path for path in commit.tests if path in healthy.files and healthy.files[path].text):
        old = Workspace(before).lines(path) if path in before else []
        cuts[path] = [
            (start + 1, end, "".join(f"{line}\n" for line in old[old_start:old_end]))
            for tag, start, end, old_start, old_end in line_changes(healthy.lines(path), old)
            if tag != "equal"
        ]
    return cuts
