"""The adapter, called as TRL calls it. tests/peers/test_trl.py has TRL itself do so."""

import asyncio
import inspect
import json
import pickle

import pytest

from bugs_buddy import BadInputError, BugsBuddyError, Curriculum, ServerError
from bugs_buddy.core.config import Settings
from bugs_buddy.core.models import TaskForm
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.evaluation.evaluate import Evaluation
from bugs_buddy.evaluation.journal import Journal
from bugs_buddy.integrations.backend import shared_loop
from bugs_buddy.integrations.trl import CurriculumMixin, environment_factory, task_rows
from bugs_buddy.integrations.trl.groups import GroupSeeds
from bugs_buddy.server.threaded import running
from tests.support import named_pack

ROW = {"task_id": "task_easy", "prompt": [], "difficulty": 3, "tools": [{}], "self": "another's", "max_steps": None}
LINE = {"filename": "pricing.py", "line": 27}


@pytest.fixture(scope="module", params=["in process", "remote"])
def factory(request, server_url):
    return environment_factory(server_url if request.param == "remote" else None, variants=False)


def test_reused_environment_scores_each_rollout_once_whatever_follows_a_submission(factory, library):
    env, answer = factory(), answer_to(library.load("task_easy"))
    opening = env.reset(**ROW)
    assert library.load("task_easy").bug_report.title in opening and "easy" not in opening
    assert "3 failed" in env.run_tests() and env.get_reward() == 0
    env.submit_root_cause(**LINE)
    assert "is over" in env.submit_root_cause(**answer) and env.get_reward() == 0.6
    env.reset(**ROW)
    assert env.get_reward() == 0 and "Score 1.00" in env.submit_root_cause(**answer) and env.get_reward() == 1


async def test_by_default_each_group_reads_one_text_that_no_group_read_before(server_url, host, library):
    task_id = next(entry.id for entry in library.select("train") if entry.origin == "mutation")
    [path] = (await host.grader(task_id)).fault.paths
    factory = environment_factory(server_url)
    group = [factory(), factory()]

    def texts(**columns):
        return {env.reset(task_id=task_id, **columns) + env.read_file(path) for env in group}

    first, second = texts(), texts()
    assert len(first) == len(second) == 1 and first != second
    assert texts(variant=7) == texts(group_seed=7) != second


def test_a_group_whose_row_names_no_task_plays_one_task_of_train(server_url, library):
    factory = environment_factory(server_url, variants=False)
    group, played = [factory(), factory()], set()
    for _ in range(12):
        assert len({env.reset(prompt=[]) for env in group}) == 1
        played.add(shared_loop().run(group[0]._env.state()).task_id)
    assert len(played) > 1 and played <= {entry.id for entry in library.select("train")}


def test_processes_agree_on_the_variant_of_a_group_that_spans_them():
    def batch(groups, rows):
        variants = [groups.seed_for(rollout, {"task_id": row}) for rollout, row in enumerate(rows)]
        for rollout in range(len(rows)):
            groups.ended(rollout)
        return variants

    first, second, seen = GroupSeeds(), GroupSeeds(), []
    for rows in ["aabbcc", "ccaabb", "dd", "bbbbbb", "bbbbbb"]:  # The short batch is an evaluation.
        variants = batch(first, rows[: len(rows) // 2]) + batch(second, rows[len(rows) // 2 :])
        assert variants[::2] == variants[1::2] and not set(variants) & set(seen)
        seen += variants


def test_a_group_keeps_its_variant_while_other_groups_end_as_they_do_in_the_async_trainer():
    groups, row = GroupSeeds(), {"task_id": "b"}
    groups.seed_for("reused", {"task_id": "a"})
    variant = groups.seed_for("new", row)
    groups.ended("reused")
    assert groups.seed_for("reused", row) == variant


def test_no_mistake_of_a_model_voids_its_reward(factory):
    env, deep, steps_left = factory(), [], 19
    for _ in range(5000):
        deep = [deep]
    env.reset(**ROW)
    assert "[Steps left: 19]" in env.read_file(path="pricing.py", self=1)
    for value in ("x" * 2_000_000, deep, "\ud800", float("nan"), 10**5000):
        steps_left -= 1
        assert env.search_code(query=value).endswith(f"[Steps left: {steps_left}]") and env.get_reward() == 0
    env.submit_root_cause(**LINE)
    assert env.get_reward() == 0.6


def test_only_the_tools_that_are_on_are_public():
    env = pickle.loads(pickle.dumps(environment_factory(tools=["run_python"])))()
    public = [name for name, _ in inspect.getmembers(env, callable) if not name.startswith("_")]
    assert public == ["get_reward", "reset", "run_python", "submit_root_cause"]


async def test_concurrent_calls_of_one_rollout_keep_their_order(server_url):
    env = environment_factory(server_url, concurrent=True, variants=False, reward="shaped")()
    env.reset(**ROW)
    said = await asyncio.gather(env.run_tests(), env.submit_root_cause(**LINE), env.run_tests())
    assert ["3 failed" in said[0], "is over" in said[2], env.get_reward()] == [True, True, 0.62]


def test_servers_failure_gives_no_reward_and_is_recovered_from():
    with running(Settings(max_episodes=1)) as url:
        factory = environment_factory(url, reconnect_seconds=0, variants=False)
        first, second = factory(), factory()
        first.reset(**ROW)
        assert "failed" in second.reset(**ROW) and "is over" in second.run_tests() and second.get_reward() is None
    assert "failed" in first.run_tests() and first.get_reward() is None
    with running(Settings(), port=int(url.rpartition(":")[2])):
        assert "is over" in first.submit_root_cause(**LINE) and first.get_reward() is None
        first.reset(**ROW)
        first.submit_root_cause(**LINE)
        assert first.get_reward() == 0.6


def test_mistake_in_the_setup_raises(factory, server_url):
    with pytest.raises(BadInputError, match="rewards"):
        environment_factory(rewards="strict")
    with pytest.raises(BugsBuddyError, match="task_easy"):
        factory().reset(task_id="task_eazy")
    with pytest.raises(ServerError, match="refused"):
        environment_factory(f"{server_url}/elsewhere")().reset(**ROW)


def test_rows_are_the_same_from_a_server_and_hold_one_split(library):
    with running(Settings(token="secret")) as url:
        assert task_rows([f"{url}/elsewhere", url], token="secret", split=None) == task_rows(split=None)
        with pytest.raises(ServerError, match="401"):
            task_rows(url)
    rows = task_rows(difficulty="hard")
    assert [row["task_id"] for row in rows] == [entry.id for entry in library.select("train", "hard")]
    assert len({json.dumps(row["prompt"]) for row in rows}) == 1


async def test_the_rollouts_of_a_row_play_one_hunt_which_its_seed_picks(factory, host):
    row = task_rows(faults=3, reported=2, report="symptom", seed=7)[0]
    first, second = factory(), factory()
    assert first.reset(**row) == second.reset(**row) != factory().reset(**{**row, "seed": 8})
    hunt = (await host.grader(row["task_id"], TaskForm(faults=3, reported=2, report="symptom", seed=7))).task
    assert hunt.bug_report.description in first.reset(**row)
    first.submit_root_cause(**answer_to(hunt))
    second.submit_root_cause(edits=answer_to(hunt.members[0])["edits"])
    assert [first.get_reward(), second.get_reward()] == pytest.approx([1, 1 / 3], abs=1e-3)


def test_rows_of_hunts_leave_out_codebases_that_are_too_small():
    plain, hunts = ({row["task_id"] for row in task_rows(faults=faults)} for faults in (None, 5))
    assert plain - hunts == {"task_easy", "task_medium", "task_hard"}
    with pytest.raises(BadInputError, match=r"has over \d+ proved faults"):
        task_rows(faults=10_000)
    with pytest.raises(BadInputError, match="at most 2"):
        task_rows(faults=2, reported=3)


def test_a_curriculum_that_a_trainer_could_not_follow_is_refused():
    with_tools = Curriculum(["task_easy"], levels={"shell": {"tools": ["bash"]}})
    with pytest.raises(BadInputError, match="tools only once"):
        CurriculumMixin(curriculum=with_tools, environment_factory=environment_factory())
    with pytest.raises(BadInputError, match="Leave out `train_dataset`"):
        CurriculumMixin(
            curriculum=Curriculum(["task_easy"]), environment_factory=environment_factory(), train_dataset=[]
        )


async def test_rows_can_be_chosen_by_an_evaluations_results(host, library, tmp_path):
    async def policy(play):
        task = play.observation.bug_report.task_id
        if task == "task_easy" or (task == "task_medium" and play.rollout):
            await play.act({"tool": "submit_root_cause", "args": answer_to(library.load(task))})

    evaluation, results = Evaluation(host, "policy", policy, {}), tmp_path / "results.jsonl"
    plan = [(entry, rollout) for entry in library.entries if entry.id.startswith("task_") for rollout in (0, 1)]
    await evaluation.run(plan, Journal(results, evaluation.stamp), 2, lambda _: None)

    def dropped(**choices):
        kept = {row["task_id"] for row in task_rows(split=None, results=results, **choices)}
        return {entry.id for entry in library.entries} - kept

    assert dropped(drop_equal_rewards=True) == {"task_easy", "task_hard"}
    assert dropped(pass_rate=(0, 0.9)) == {"task_easy"}
    rows = task_rows(split=None, results=results)
    assert [row["pass_rate"] for row in rows if row["pass_rate"] is not None] == [1, 0, 0.5]
    assert rows[0]["kind"] == library.load(rows[0]["task_id"]).record.kind and len({row["kind"] for row in rows}) > 9


def test_server_that_lacks_the_task_on_failover_is_no_low_score_and_a_long_outage_raises(tmp_path, monkeypatch):
    with running(Settings()) as url:
        env = environment_factory(url, reconnect_seconds=1, variants=False)()
        env.reset(seed=1)
    with running(Settings(), [named_pack(tmp_path / "pack")], port=int(url.rpartition(":")[2])):
        assert "failed" in env.run_tests() and env.get_reward() is None
    monkeypatch.setattr("bugs_buddy.integrations.trl.environment._LONGEST_OUTAGE_SECONDS", 0)
    with pytest.raises(ServerError):
        env.reset(**ROW)
