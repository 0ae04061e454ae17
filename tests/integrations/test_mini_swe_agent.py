"""What needs no mini-swe-agent: everything before an episode ends. `tests/peers` has the rest."""

import gc
import time

import pytest

from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BadInputError, EpisodeError, ServerError
from bugs_buddy.integrations.mini_swe_agent import BugsBuddyEnvironment
from bugs_buddy.server.threaded import running


@pytest.fixture
def make(server_url):
    return lambda **settings: BugsBuddyEnvironment(**{"base_url": server_url, "task_id": "task_easy", **settings})


def run(env, command, **options):
    return env.execute({"command": command}, **options)


def test_commands_get_their_folder_and_variables_and_give_their_own_output(make):
    variables = {"GREETING": "it's $HOME", "COUNT": 1, "BASH_ENV": "/root/.bashrc"}
    with make(cwd="tests", env=variables, interpreter=["bash", "-lc"], image="unused", forward_env=["HOME"]) as env:
        said = run(env, 'echo "$GREETING" $COUNT; pwd; echo "[Exit status 0]"; exit 3')
        assert said == {
            "output": "it's $HOME 1\n/testbed/tests\n[Exit status 0]\n",
            "returncode": 3,
            "exception_info": "",
        }
        assert run(env, "python -c 'import os, pricing; print(os.getcwd())'", cwd="/tmp")["output"] == "/tmp\n"
        assert run(env, "") == {"output": "", "returncode": 0, "exception_info": ""}
        assert "GREETING" not in run(env, "if (")["output"]
        assert run(env, "echo begun; sleep 9", timeout=0.2)["returncode"] == 124


def test_a_models_bad_command_costs_one_step_and_never_the_episode(make):
    with make(max_steps=9, max_output_chars=100) as env:
        for command, reason in (("\0", "null"), ("😀" * 1_000_000, "100000"), (["ls"], "command"), ("yes", "limit")):
            said = run(env, command)
            assert said["returncode"] == -1 and reason in said["exception_info"] and len(said["output"]) <= 100
        assert (env.get_template_vars()["steps_remaining"], env.score) == (5, 0)


def test_nothing_that_a_prompt_can_use_names_the_task(make):
    with make(difficulty="easy") as env, make(witness_file=None) as without:
        assert "easy" not in str(env.get_template_vars()) and env.task_id == "task_easy"
        assert env.task.startswith(without.task) and "/tmp/witness.py" in env.task.removeprefix(without.task)


def test_the_task_describes_the_reward_that_is_in_force(make):
    with make(reward="strict") as strict, make(reward="shaped") as shaped:
        assert "Nothing else earns anything" in strict.task and "witness" not in strict.task
        assert "shrinks" in shaped.task and "witness" in shaped.task


@pytest.mark.parametrize(
    ("settings", "error", "reason"),
    [
        ({"max_steps": 0}, BadInputError, "max_steps"),
        ({"env": {"A B": ""}}, BadInputError, "env"),
        ({"packs": "folder"}, BadInputError, "give the packs to the server"),
        ({"role": "write"}, BadInputError, "needs solvers' scores"),
        ({"task": "task_easy"}, ServerError, "task_id"),
    ],
)
def test_a_bad_setting_is_explained(make, settings, error, reason):
    with pytest.raises(error, match=reason):
        make(**settings)


def test_one_that_is_closed_or_dropped_gives_up_its_place_and_a_lost_server_gives_no_score(make):
    def make_once_there_is_room():
        for _ in range(200):
            try:
                return make(base_url=url)
            except ServerError:
                time.sleep(0.05)
        pytest.fail("The place was kept.")

    with running(Settings(max_episodes=1)) as url:
        (closed := make(base_url=url)).cleanup()
        with pytest.raises(EpisodeError, match="closed"):
            run(closed, "ls")
        make_once_there_is_room()
        gc.collect()
        env = make_once_there_is_room()
    env._env._connection.patience = 0
    with env, pytest.raises(ServerError):
        run(env, "ls")
    assert env.score is env.reward is env.serialize()["info"]["score"] is None
