import re

import pytest

from bugs_buddy.core.models import TaskForm
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.factory.adding import add_task
from bugs_buddy.factory.sandboxes import open_sandboxes
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.reading import Library
from bugs_buddy.proof.certificate import SigningKey
from tests.support import diff_of, draft, use, workspace


async def test_a_variant_is_other_text_with_the_same_tests_and_its_own_answer(host, env, library):
    entry = library.load("cellcalc-0abe629213").summary  # It has a failing test.
    original, one, other = [(await host.grader(entry.id, TaskForm(variant=seed))).task for seed in (None, 0, 1)]
    assert len({original.served.digest, one.served.digest, other.served.digest}) == 3
    before, after = [(await run_suite(host.sandbox, each.served)).value for each in (original, one)]
    assert before.outcomes == after.outcomes and before.having("failed")
    await env.reset(task_id=entry.id, variant=0)
    answer = answer_to(one)
    assert answer["line"] != answer_to(original)["line"]
    shown = await use(env, "read_file", filename=answer["filename"], start_line=answer["line"], end_line=answer["line"])
    assert one.served.lines(answer["filename"])[answer["line"] - 1] in shown.tool_output
    assert (await use(env, "submit_root_cause", **answer)).grader_score == 1


async def test_a_fix_to_a_variant_is_judged_without_running_the_reference_again(host):
    grader = await host.grader("task_easy", TaskForm(variant=3))
    (path,) = grader.fault.paths
    for version, verdict in ((grader.task.reference, "correct"), (grader.task.served, "failing")):
        before = host.sandbox.runs["tests", "finished"]
        grade = await grader.grade(None, None, version.with_text(path, version.text(path) + "_UNUSED = 1\n"))
        assert grade.fix == verdict
        assert host.sandbox.runs["tests", "finished"] - before == (verdict == "correct")


async def test_another_server_makes_the_same_bytes_and_a_traceback_follows_them(host, library, sandbox):
    tasks = (library.load(each.id) for each in library.entries if each.origin == "mutation")
    task_id = next(task for task in tasks if task.bug_report.stack_trace).summary.id
    one, other = [(await each.grader(task_id, TaskForm(variant=7))).task for each in (host, Host(library, sandbox))]
    assert (one.served.digest, one.bug_report) == (other.served.digest, other.bug_report)
    assert one.bug_report.stack_trace != library.load(task_id).bug_report.stack_trace
    frames = re.findall(r'File "(\w+/.+)", line (\d+).*\n *(.*)', one.bug_report.stack_trace)
    assert frames and all(one.served.lines(path)[int(line) - 1].strip() == code for path, line, code in frames)


@pytest.mark.slow
async def test_reflection_that_reading_cannot_find_is_found_by_running(tmp_path, sandbox):
    project = workspace(
        {
            "meter.py": """
                import sys

                def _total(items):
                    total = 0
                    for item in items:
                        total += item
                    return total

                def mean(items):
                    count = len(items)
                    return sys.modules[__name__]._total(items) / count

                def shown(items):
                    value = mean(items)
                    look = sys.modules["builtins"].__dict__["loc" + "als"]
                    return "{value}".format(**look())
            """,
            "test_meter.py": "import meter\ndef test_it():\n    assert meter.shown([1, 3]) == '2.0'\n",
        }
    )
    bug = draft(
        tmp_path,
        project,
        diff_of(project, "meter.py", "+= item", "-= item"),
        "import meter\nassert meter.mean([2]) == 2",
    )
    with open_sandboxes(await sandbox.level()) as bench:
        task = await add_task(bench, bug, tmp_path / "pack", SigningKey())
    host = Host(Library([tmp_path / "pack"]), sandbox)
    for seed in range(3):
        varied, env = (await host.grader(task.summary.id, TaskForm(variant=seed))).task, LocalEnv(host)
        assert (await run_suite(sandbox, varied.reference)).value.outcomes == {"test_meter.py::test_it": "passed"}
        await env.reset(task_id=task.summary.id, variant=seed)
        assert (await use(env, "submit_root_cause", **answer_to(varied))).grader_score == 1
