"""Makes tasks from a repository's own fixes. Each fix is its own codebase, and undoing it is the bug."""

from __future__ import annotations

import ast
import asyncio
import functools
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from bugs_buddy.core.edits import edits_between, line_changes
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.git import GitError
from bugs_buddy.core.models import Split
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.env.grading.fault import Fault
from bugs_buddy.factory.bug_sources.commits import Commit, files_at, small_fixes
from bugs_buddy.factory.bug_sources.planted import BuildResult
from bugs_buddy.factory.building.run import Plan, Request
from bugs_buddy.factory.building.workers import Workers
from bugs_buddy.factory.hidden_checks import UncomparableError
from bugs_buddy.factory.naming import codebase_name, split_for, task_id_of
from bugs_buddy.factory.parts import module_of, part_of
from bugs_buddy.factory.projects.fetching import Source, fetched
from bugs_buddy.factory.projects.preparing import usable_project
from bugs_buddy.factory.recording import record, tests_reaching
from bugs_buddy.factory.steps.checks import checks_for, with_only_tests
from bugs_buddy.factory.steps.difficulty import difficulty_of, failing_tests
from bugs_buddy.factory.steps.effort import FOR_A_COMMIT
from bugs_buddy.factory.steps.proving import UNSIGNED, CachingRunner, Rejected, proved, require_strong_checks
from bugs_buddy.factory.steps.reports import report_of
from bugs_buddy.factory.validation import Bench
from bugs_buddy.languages.python.statements import FUNCTIONS, compile_error
from bugs_buddy.packs.format import Cuts, Summary, TaskRecord
from bugs_buddy.packs.task import Codebase
from bugs_buddy.packs.writing import existing_pack
from bugs_buddy.proof.certificate import SigningKey

_MOST_SCOPES = 3
_SHARE_HELD_BACK = 0.65  # Of the fixes, whose tests are served as they were before.


@dataclass(frozen=True)
class _Repository:
    source: Source
    request: Request
    split: Split


async def plan_history(bench: Bench, workers: Workers, request: Request, out: Path) -> Plan:
    pack = existing_pack(out)
    source = await asyncio.to_thread(workers.held.enter_context, fetched(request.source, history=True))
    repository = _Repository(source, request, split_for(pack, source.name, request.split))
    commits = await asyncio.to_thread(small_fixes, source.folder)
    if not commits:
        raise BadInputError(
            "The history has no small fix: no commit changes up to 30 lines in one or two files of the library, "
            "together with a test. If the clone is shallow, fetch the rest."
        )
    steps = [functools.partial(workers.run, _revive, repository, commit) for commit in commits]
    return Plan(f"{source.name} history from {commits[0].id[:12]}, seed {request.seed}", steps, request.limit)


async def _revive(bench: Bench, repository: _Repository, commit: Commit) -> BuildResult:
    try:
        return await _crop(bench, repository, commit)
    except Rejected as reason:
        return BuildResult(rejected=Counter([str(reason)]))
    except UncomparableError as error:
        return BuildResult(rejected=Counter([error.reason]))
    except (BadInputError, GitError):
        return BuildResult(rejected=Counter(["does_not_run"]))


async def _crop(bench: Bench, repository: _Repository, commit: Commit) -> BuildResult:
    source = repository.source
    before, after = (files_at(source.folder, revision) for revision in (f"{commit.id}^", commit.id))
    _require_only_a_fix(Workspace(before), Workspace(after), commit.library)
    # Other files stay as they were, since a changelog would tell the answer.
    kept = {path: file for path, file in before.items() if path not in commit.tests}
    fixed = kept | {path: after[path] for path in (*commit.library, *commit.tests) if path in after}
    with tempfile.TemporaryDirectory() as folder:
        Workspace(fixed).write_to(Path(folder))
        healthy = await usable_project(bench, replace(source, folder=Path(folder)), repository.request.tests)
    buggy = healthy.with_files({path: before[path] for path in commit.library if path in healthy.files})
    bench, fault = Bench(CachingRunner(bench.sandbox, healthy), bench.rehashed), Fault(buggy, healthy)
    failing = await failing_tests(bench.sandbox, buggy)
    if not failing or not all("::" in test for test in failing):
        raise Rejected("breaks_imports" if failing else "no_failing_test")

    name, scripts = codebase_name(source.name, healthy, commit.id), await record(bench.sandbox, healthy)
    origin = f"{source.origin.rpartition('@')[0] or source.origin}@{commit.id}"
    codebase = Codebase(name, healthy, scripts, [_earlier_tests(healthy, before, commit)], origin)
    showing = with_only_tests(healthy, failing)
    own = await record(bench.sandbox, showing)
    hardened = await checks_for(bench, codebase, fault, own, FOR_A_COMMIT, with_example=True)
    if not hardened or not hardened.found.examples:
        raise Rejected(
            hardened.found.refused.get(0, "equivalent").replace("equivalent", "not_seen_from_outside")
            if hardened
            else "varies"
        )
    await require_strong_checks(bench, hardened, 0, buggy)

    task_id, example = task_id_of(source.name, healthy, buggy), hardened.found.examples[0]
    rng, edition = Random(f"{task_id} {repository.request.seed}"), None
    if rng.random() < _SHARE_HELD_BACK and not await failing_tests(bench.sandbox, codebase.with_edition(healthy, 0)):
        edition, failing = 0, await failing_tests(bench.sandbox, codebase.with_edition(buggy, 0))
    distances = (await tests_reaching(bench.sandbox, showing, [part_of(fault)])).distances[0] if failing else {}
    difficulty = difficulty_of(failing, distances, is_far=set(fault.paths).isdisjoint(example.files))
    summary = Summary(id=task_id, difficulty=difficulty, split=repository.split, codebase=name, origin="history")
    draft = TaskRecord(
        report=await report_of(bench.sandbox, buggy, example, rng),
        bug=edits_between(healthy, buggy),
        edition=edition,
        witness=example.witness,
        certificate=UNSIGNED,
    )
    task = await proved(bench, summary, draft, codebase, hardened, SigningKey.of_user())
    return BuildResult([(summary, task.record, hardened.checks)], codebase=codebase)


def _require_only_a_fix(before: Workspace, after: Workspace, paths: list[str]) -> None:
    """Nobody could guess a new name or parameter from a report."""
    if any(path not in each.files for each in (before, after) for path in paths):
        raise Rejected("not_a_fix")
    if any(compile_error(each, path) for each in (before, after) for path in paths):
        raise Rejected("does_not_run")
    changes = Fault(before, before.with_files({path: after.files[path] for path in paths})).changes
    if not changes or any(_interface(after, path) - _interface(before, path) for path in paths):
        raise Rejected("not_a_fix")
    if len({(each.path, each.scope.name) for each in changes}) > _MOST_SCOPES:
        raise Rejected("too_scattered")


def _interface(workspace: Workspace, path: str) -> set[tuple[str, str]]:
    tree, found = module_of(workspace, path).tree, set()
    members = [member for each in tree.body if isinstance(each, ast.ClassDef) for member in each.body]
    for node in tree.body + members:
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)) and (node.name[0] != "_" or node.name == "__init__"):
            parameters = [each.arg for each in ast.walk(getattr(node, "args", ast.Pass())) if isinstance(each, ast.arg)]
            found |= {(node.name, each) for each in ("", *parameters)}
    return found


def _earlier_tests(healthy: Workspace, before: dict[str, File], commit: Commit) -> Cuts:
    cuts: Cuts = {}
    for path in (path for path in commit.tests if path in healthy.files and healthy.files[path].text):
        old = Workspace(before).lines(path) if path in before else []
        cuts[path] = [
            (start + 1, end, "".join(f"{line}\n" for line in old[old_start:old_end]))
            for tag, start, end, old_start, old_end in line_changes(healthy.lines(path), old)
            if tag != "equal"
        ]
    return cuts
