import pytest

from bugs_buddy.checks.guest.jobs import RunWitness
from bugs_buddy.core.models import TaskForm
from bugs_buddy.core.store import Store
from bugs_buddy.env.host import Host
from bugs_buddy.env.kept import Kept
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.sandbox import Limits, Sandbox
from tests.support import workspace


@pytest.fixture
def storing(sandbox, tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "store", Store(tmp_path, 100))
    return sandbox


async def runs_for(sandbox, work):
    before = sandbox.runs.copy()
    return await work, {job: count for (job, _), count in (sandbox.runs - before).items()}


async def test_after_a_restart_a_first_grade_runs_only_the_fix(library, storing):
    async def verdict(host, added):
        grader = await host.grader("task_easy")
        reference, (path,) = grader.task.reference, grader.fault.paths
        return (await grader.grade(None, None, reference.with_text(path, reference.text(path) + added))).fix

    host = Host(library, storing)
    first, later = [await runs_for(storing, verdict(host, added)) for added in ("_UNUSED = 1\n", "_UNUSED = 2\n")]
    assert first[0] == "correct" and first != later
    assert await runs_for(storing, verdict(Host(library, storing), "_UNUSED = 3\n")) == later


async def test_after_a_restart_the_same_variant_is_served_with_no_run(library, storing):
    async def served():
        task = (await Host(library, storing).grader("task_easy", TaskForm(variant=1))).task
        return task.served.digest, task.bug_report

    first, runs = await runs_for(storing, served())
    assert runs and await runs_for(storing, served()) == (first, {})


async def test_only_the_same_run_on_the_same_files_is_kept_and_never_a_failure(storing):
    def suite_of(body):
        return run_suite(Kept(storing, 1), workspace({"test_it.py": f"def test_it(): {body}"}))

    def sleep():
        return Kept(storing, 1).run(workspace({}), RunWitness("import os; os.read(os.pipe()[0], 1)", {}), limits)

    passed, limits = await suite_of("pass"), Limits(idle_seconds=0.05)
    assert await runs_for(storing, suite_of("pass")) == (passed, {})
    assert (await suite_of("assert 0")).value.having("failed") and (await sleep()).ending == "time"
    assert (await runs_for(storing, suite_of("assert 0")))[1] == {"tests": 1}
    assert (await runs_for(storing, sleep()))[1] == {"witness": 1}


async def test_confined_code_cannot_open_the_store_which_has_a_codebases_own_bytecode_only(tmp_path):
    files = workspace({"lib.py": "VALUE = 1"})
    async with Sandbox(store=Store(tmp_path, 100)) as sandbox:
        assert await sandbox.compiled_paths(files) == {"lib.py"}
        (entry,) = tmp_path.glob("*/*")
        edited = files.with_text("lib.py", "VALUE = 2")
        run = await sandbox.run(edited, RunWitness(f"open({str(entry)!r}, 'rb')", {}))
    assert run.value.raised in ("PermissionError", "FileNotFoundError") and list(tmp_path.glob("*/*")) == [entry]
