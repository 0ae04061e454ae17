from contextlib import suppress

from bugs_buddy.errors import ModelError
from bugs_buddy.evaluation import play_episode
from bugs_buddy.evaluation.evaluate import evaluate, sample, trajectory
from bugs_buddy.grading.grader import answer_to


async def test_end_of_the_episode_stops_a_policy_that_catches_everything(env):
    async def stubborn(play):
        for _ in range(5):
            with suppress(Exception):
                await play.act({})
        raise AssertionError("It was not stopped.")

    outcome = await play_episode(env, stubborn, task_id="task_easy", max_steps=2)
    assert (outcome.rewards, outcome.score, outcome.error) == ([0, 0], 0, None)


async def test_episode_that_ends_in_an_error_is_counted_apart_and_has_no_score(host, library):
    async def answers_only_easy(play):
        if play.observation.bug_report.difficulty != "easy":
            raise ModelError("Down.")
        await play.act({"tool": "submit_root_cause", "args": answer_to(library.load("task_easy"))})

    written, entries = [], [entry for entry in library.entries if entry.id in ("task_easy", "task_hard")]
    summary = await evaluate(host, answers_only_easy, entries, lambda *played: written.append(trajectory(*played)))
    assert (summary["episodes"], summary["errors"], summary["by_difficulty"]) == (1, 1, {"easy": 1.0})
    assert [(each["score"], each["error"]) for each in written] == [(1.0, None), (None, "Down.")]


def test_sample_depends_on_its_seed_alone_and_keeps_the_order():
    chosen = sample(range(100), 5, seed=1)
    assert chosen == sample(range(100), 5, seed=1) == sorted(set(chosen)) != sample(range(100), 5, seed=2)
    assert sample(range(3), 9, seed=1) == sample(range(3), None, seed=1) == [0, 1, 2]
