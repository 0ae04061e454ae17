"""A set of classes has another order wherever they lie, and a grade must not follow it."""

from dataclasses import replace

import pytest

from bugs_buddy.checks.guest.jobs import Replay
from bugs_buddy.checks.guest.scripts import Check
from bugs_buddy.core.edits import Edit, apply_edits
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.env.grading.reference import Reference
from bugs_buddy.env.kept import Kept
from bugs_buddy.languages.python.guest.suite_result import SuiteResult
from bugs_buddy.packs.format import HiddenChecks
from bugs_buddy.packs.task import Codebase, Task
from tests.support import workspace

SHAPES = """
    ROOM = None
    KINDS = [type(name, (), {}) for name in "ABCDEFGH"]

    def names():
        return [kind.__name__ for kind in set(KINDS)]

    def double(n):
        return n * 2
"""
TESTS = """
    import pytest, shapes

    @pytest.mark.parametrize(("kind", "sizes"), {(kind, (n, 2 * n)) for n, kind in enumerate(shapes.KINDS)})
    def test_double(kind, sizes):
        assert shapes.double(sizes[0]) == sizes[1]
"""
SCRIPTS = [["import shapes", "_1 = shapes.names()", "_2 = shapes.double(50)"]]


@pytest.fixture(scope="module")
def task(library):
    model = library.load("task_easy")
    bug = [Edit(filename="shapes.py", old="n * 2", new="n * 3")]
    witness = "import shapes\nassert shapes.double(1) == 2"
    record = model.record.model_copy(update={"bug": bug, "witness": witness, "edition": None})
    codebase = Codebase("shapes", workspace({"shapes.py": SHAPES, "test_shapes.py": TESTS}), SCRIPTS)
    checks = HiddenChecks(scripts=[], public=[Check(0, 3, {})], direct=[])
    return Task(model.summary, record, codebase, checks)


class OneRun(Kept):
    """Gives one run for both of the reference's, as when they fall to the same worker and so agree on every order."""

    async def run(self, workspace, job, *rest):
        return await super().run(workspace, replace(job, seed=0) if isinstance(job, Replay) else job, *rest)


@pytest.fixture(scope="module")
async def verdict(task, sandbox):
    grader = Grader(sandbox, task, reference=Reference(OneRun(sandbox, 10), task))

    async def verdict(new, room):
        moved = Edit(filename="shapes.py", old="None", new=f"[type('T', (), {{}}) for _ in range({room})]")
        fixed = apply_edits(task.served, [moved, Edit(filename="shapes.py", old="n * 3", new=new)])
        return (await grader.grade(None, None, fixed)).fix

    return verdict


@pytest.mark.slow
@pytest.mark.parametrize(
    ("new", "expected"),
    [("n + n", "correct"), ("n + n if n < 20 else 0", "overfit"), ("n + n if n != 5 else 0", "failing")],
)
async def test_a_fix_gets_its_verdict_wherever_it_leaves_the_classes(verdict, new, expected):
    assert [await verdict(new, room) for room in (1, 3, 7, 20)] == [expected] * 4


@pytest.mark.parametrize(
    ("outcomes", "broken"),
    [
        ({"t[b-case0]": "skipped", "t[a-case1]": "passed"}, []),
        ({"t[b-case0]": "passed", "t[a-case1]": "failed"}, ["t[a-case0]"]),
        ({"t[a-case0]": "failed", "t[a-case1]": "passed"}, ["t[a-case0]"]),
    ],
)
def test_a_case_may_change_places_but_no_other_stands_in_for_one_that_fails(outcomes, broken):
    result = SuiteResult(status=0, outcomes=outcomes, denied=[], import_roots=[], costs={}, unfit=[])
    assert result.not_passing({"t[a-case0]"}) == broken
