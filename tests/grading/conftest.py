import pytest

from bugs_buddy.grading.grader import answer_to


@pytest.fixture
def submit(env, library):
    """Submits a task's answer with some of its arguments replaced, and gives the observation."""

    async def submit(task_id, **changes):
        await env.reset(task_id=task_id)
        result = await env.step({"tool": "submit_root_cause", "args": {**answer_to(library.load(task_id)), **changes}})
        assert result.done, result.observation.tool_output
        return result.observation

    return submit
