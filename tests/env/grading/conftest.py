import pytest

from bugs_buddy.env.grading.grader import answer_to
from tests.env.grading.depot import changed, grader_for


@pytest.fixture
def submit(env, library):
    """Submits a task's answer with some of its arguments replaced, and gives the observation."""

    async def submit(task_id, **changes):
        await env.reset(task_id=task_id)
        result = await env.step({"tool": "submit_root_cause", "args": {**answer_to(library.load(task_id)), **changes}})
        assert result.done, result.observation.tool_output
        return result.observation

    return submit


@pytest.fixture(scope="session")
def judge(sandbox, library):
    """Grades changes to one of the depot's bugs, and gives the fix's verdict and its reason."""
    graders = {}

    async def judge(bug, *changes):
        if bug not in graders:
            graders[bug] = await grader_for(sandbox, library.load("task_easy"), bug)
        grade = await graders[bug].grade(None, None, changed(graders[bug].task.served, *changes))
        return grade.fix, grade.reasons[2]

    return judge
