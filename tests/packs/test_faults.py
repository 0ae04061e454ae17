from bugs_buddy.core.edits import Edit
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.packs.faults import Fault, Site, other_lines_of, with_faults
from bugs_buddy.packs.format import HiddenChecks
from bugs_buddy.packs.task import Task
from tests.env.grading.depot import RULES, STORE, grader_for
from tests.support import workspace

NO_CHECKS = HiddenChecks(scripts=[], public=[], direct=[])


def removing(path, line, text, other_lines=()):
    return Site(Edit(filename=path, old=text, new="", line=line), other_lines)


def test_a_stored_task_has_one_fault_with_a_site_for_each_edit(library):
    task = library.load("task_hard")
    (fault,) = task.faults
    assert [site.edit for site in fault.sites] == task.record.bug


def test_a_sites_other_lines_stay_with_their_file_and_move_with_the_other_faults():
    healthy = workspace({"a.py": "a\nb\nc\nd\ne\n", "b.py": "x\ny\n"})
    late = Fault([removing("a.py", 4, "d\n", [3, 4]), removing("b.py", 1, "x\n")], NO_CHECKS)
    early = Fault([removing("a.py", 1, "a\n")], NO_CHECKS)
    assert with_faults(healthy, [early, late]).lines("a.py") == ["b", "c", "e"]
    assert other_lines_of(healthy, [late]) == {"a.py": {3, 4}, "b.py": set()}
    assert other_lines_of(healthy, [early, late]) == {"a.py": {2, 3}, "b.py": set()}


async def test_with_two_faults_either_can_be_accused_and_both_must_be_fixed(sandbox, library):
    first, second = [(await grader_for(sandbox, library.load("task_easy"), bug)).task for bug in ("range", "default")]
    task = Task(first.summary, first.record, first.codebase, first.checks, second.faults)
    grader = Grader(sandbox, task)
    assert task.reference.changed_since(task.served) == sorted([RULES, STORE])
    assert [grader.fault.judge(each.path, min(each.lines)) for each in grader.fault.changes] == ["line"] * 3
    half_fixed = task.served.with_files({RULES: task.reference.files[RULES]})
    assert (await grader.grade(None, None, half_fixed)).fix != "correct"
    assert (await grader.grade(None, None, task.reference)).fix == "correct"
