"""An episode outlasts its connection and its server, and can be copied."""

import asyncio
import json
import signal
from contextlib import AsyncExitStack, ExitStack

import pytest

from bugs_buddy import BugsBuddyEnv, ServerError
from bugs_buddy.core.config import Settings
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.packs.format import Summary
from bugs_buddy.packs.writing import NewTask, add_to_pack
from bugs_buddy.server.threaded import running
from tests.server.process import metrics, serving
from tests.server.wire import READ
from tests.support import use

OPTIONS = {"task_id": "task_easy", "reward": "shaped", "tools": ["read_file", "run_tests", "edit_file"]}
TESTS = {"tool": "run_tests"}


@pytest.fixture(scope="module")
def actions(library):
    answer = answer_to(library.load("task_easy"))
    edit, submit = answer["edits"][0], {**answer, "edits": []}
    return [TESTS, {"tool": "edit_file", "args": edit}, READ, TESTS, {"tool": "submit_root_cause", "args": submit}]


@pytest.fixture(scope="module")
async def undisturbed(server_url, actions):
    async with BugsBuddyEnv(server_url) as env:
        await env.reset(**OPTIONS)
        results = await play(env, actions)
    assert json.loads(results[-1])["observation"]["grader_score"] == 1
    return results


@pytest.fixture(scope="module")
def altered_url(library, tmp_path_factory):
    """A server with two seats, whose task_easy looks the same to an agent, and is stored with another witness."""
    task, pack = library.load("task_easy"), tmp_path_factory.mktemp("altered")
    record = task.record.model_copy(update={"witness": task.record.witness + "\n"})
    add_to_pack(
        pack, [NewTask(Summary(**task.summary.model_dump(exclude={"sha256"})), record, task.checks, task.codebase)], ""
    )
    with running(Settings(max_episodes=2), [pack]) as url:
        yield url


async def play(env, actions):
    return [(await env.step(action)).model_dump_json() for action in actions]


async def test_connection_cut_before_every_step_changes_nothing(relay, actions, undisturbed):
    async with BugsBuddyEnv(relay.url) as env:
        await env.reset(**OPTIONS, episode_id="mine")
        for action, expected in zip(actions, undisturbed, strict=True):
            relay.cut()
            assert await play(env, [action]) == [expected]
        assert (await env.state()).episode_id == "mine"


async def test_step_whose_reply_is_lost_is_applied_once(relay, actions, undisturbed):
    async with BugsBuddyEnv(relay.url) as env:
        await env.reset(**OPTIONS)
        await play(env, actions[:1])
        relay.flowing.clear()
        editing = asyncio.create_task(play(env, actions[1:]))
        await relay.holding.wait()  # The server has made the edit, which could not be made twice.
        relay.cut()
        relay.flowing.set()
        assert await editing == undisturbed[1:]


async def test_task_picked_by_chance_is_the_one_resumed(relay):
    async with BugsBuddyEnv(relay.url) as env:
        picked = (await env.reset()).observation.bug_report.task_id
        relay.cut()
        assert (await env.state()).task_id == picked


async def test_server_killed_in_mid_episode_is_left_for_another_with_the_same_bytes(server_url, actions, undisturbed):
    with serving() as doomed:
        async with AsyncExitStack() as stack:
            envs = [await stack.enter_async_context(BugsBuddyEnv([doomed.url, server_url])) for _ in range(4)]
            for env in envs:
                await env.reset(**OPTIONS)
                assert await play(env, actions[:2]) == undisturbed[:2]
            assert metrics(doomed.url)["bugs_buddy_open_episodes"] == 2
            finishing = asyncio.gather(*(play(env, actions[2:]) for env in envs))
            await asyncio.sleep(0.02)
            doomed.kill()
            assert await finishing == [undisturbed[2:]] * 4


@pytest.mark.slow
async def test_frozen_server_is_left_for_another_and_a_slow_step_is_not(server_url, monkeypatch):
    monkeypatch.setattr("bugs_buddy.client.connections._SECONDS_A_WAIT", 0.1)
    slow = {"tool": "run_python", "args": {"code": "import time; time.sleep(1); print(6 * 7)"}}
    async with BugsBuddyEnv(server_url, reconnect_seconds=0) as env:
        await env.reset(task_id="task_easy", tools=["run_python"])
        assert (await env.step(slow)).observation.tool_output == "42"
    with serving() as frozen:
        async with BugsBuddyEnv([frozen.url, server_url]) as env:
            await env.reset(**OPTIONS)
            if not metrics(frozen.url)["bugs_buddy_open_episodes"]:
                await env.reset(**OPTIONS)
            assert metrics(frozen.url)["bugs_buddy_open_episodes"] == 1
            frozen.send_signal(signal.SIGSTOP)
            try:
                assert (await env.step(READ)).observation.steps_remaining == 19
            finally:
                frozen.send_signal(signal.SIGCONT)


async def test_episode_does_not_go_on_where_the_task_differs(relay, altered_url):
    async with BugsBuddyEnv(relay.url) as env:
        await env.reset(**OPTIONS)
        relay.lead_to(altered_url)
        with pytest.raises(ServerError, match="'task_easy' differs"):
            await env.step(READ)
        await env.reset(**OPTIONS)
        assert (await env.step(READ)).observation.tool_success


async def test_full_server_is_passed_over(server_url, altered_url):
    async with AsyncExitStack() as stack:
        for _ in range(8):
            await (await stack.enter_async_context(BugsBuddyEnv([altered_url, server_url]))).reset(**OPTIONS)
        assert metrics(altered_url)["bugs_buddy_open_episodes"] == 2


async def test_client_that_gives_up_keeps_the_episode_for_a_later_try(relay, server_url):
    async with BugsBuddyEnv(relay.url, reconnect_seconds=0.1) as env:
        await env.reset(**OPTIONS)
        await env.step(TESTS)
        relay.lead_to(None)
        with pytest.raises(ServerError, match="can be made again") as lost:
            await env.step(READ)
        assert lost.value.code == "CONNECTION_ERROR"
        relay.lead_to(server_url)
        assert (await env.step(READ)).observation.steps_remaining == 18


async def test_forks_go_their_own_ways(server_url, actions, undisturbed):
    async with BugsBuddyEnv(server_url) as env:
        with pytest.raises(ServerError, match="Reset first"):
            await env.fork()
        await env.reset(**OPTIONS)
        await play(env, actions[:1])
        async with await env.fork() as copy:
            assert await play(copy, actions[1:]) == undisturbed[1:]
            assert (await copy.state()).episode_id != (await env.state()).episode_id
        assert (await env.state()).step_count == 1
        assert "failed" in (await env.step(TESTS)).observation.tool_output


def test_blocking_fork_outlives_the_original(server_url):
    with BugsBuddyEnv(server_url).sync() as env:
        env.reset(**OPTIONS)
        env.step(READ)
        copy = env.fork()
    with copy:
        assert copy.step(TESTS).observation.steps_remaining == 18


async def test_full_server_is_waited_for_and_its_refusal_comes_before_the_timeout(altered_url):
    async with BugsBuddyEnv(altered_url) as one, BugsBuddyEnv(altered_url) as two, BugsBuddyEnv(altered_url) as late:
        await asyncio.gather(one.reset(**OPTIONS), two.reset(**OPTIONS))
        async with BugsBuddyEnv(altered_url, timeout=3) as hasty:
            waiting = asyncio.ensure_future(late.reset(**OPTIONS))
            with pytest.raises(ServerError, match="BUGS_BUDDY_MAX_EPISODES"):
                await hasty.reset(**OPTIONS)
        await one.close()
        assert (await waiting).observation.steps_remaining == 20


async def test_an_episode_whose_server_is_gone_waits_for_a_full_one():
    with running(Settings(max_episodes=1)) as full, ExitStack() as stopping:
        gone = stopping.enter_context(running(Settings()))
        async with BugsBuddyEnv(full) as holder, BugsBuddyEnv([full, gone], reconnect_seconds=1) as moved:
            await holder.reset(**OPTIONS)
            await moved.reset(**OPTIONS)
            await asyncio.to_thread(stopping.close)
            waiting = asyncio.ensure_future(moved.step(READ))
            await asyncio.wait([waiting], timeout=2)
            await holder.close()
            assert (await waiting).observation.steps_remaining == 19


async def test_no_step_in_this_process_is_lost_to_a_full_queue(library, sandbox):
    async def rollout(env, number):
        await env.reset(task_id="task_easy", tools=["run_python"])
        return (await use(env, "run_python", code=f"print({number})")).tool_output

    host = Host(library, sandbox, Settings(max_queued=1))
    assert await asyncio.gather(*(rollout(LocalEnv(host), number) for number in range(3))) == ["0", "1", "2"]


@pytest.mark.slow
async def test_no_step_is_lost_to_a_full_queue():
    async def rollout(url, number):
        async with BugsBuddyEnv(url) as env:
            await env.reset(task_id="task_easy", tools=["run_python"])
            code = f"import time; time.sleep(0.1); print({number})"
            return (await env.step({"tool": "run_python", "args": {"code": code}})).observation

    with running(Settings(max_queued=1)) as url:
        seen = await asyncio.gather(*(rollout(url, number) for number in range(4)))
        assert metrics(url)["bugs_buddy_refusals_total CAPACITY_REACHED"]
    assert [(each.tool_output, each.steps_remaining) for each in seen] == [(str(number), 19) for number in range(4)]
