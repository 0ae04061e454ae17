import asyncio

import pytest

from bugs_buddy.core.config import Settings
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.languages.python.guest.jobs import RunSnippet
from bugs_buddy.sandbox import Limits
from bugs_buddy.sandbox.cache import ResultCache
from tests.support import use


class Work:
    def __init__(self, result="done"):
        self.result, self.times, self.may_finish = result, 0, asyncio.Event()
        self.may_finish.set()

    async def __call__(self):
        self.times += 1
        await self.may_finish.wait()
        if isinstance(self.result, Exception):
            raise self.result
        return self.result


async def test_work_in_flight_is_shared_even_if_the_first_to_ask_leaves():
    cache, work = ResultCache(1), Work()
    work.may_finish.clear()
    first, *others = [asyncio.create_task(cache.get("key", work)) for _ in range(8)]
    await asyncio.sleep(0)
    first.cancel()
    work.may_finish.set()
    assert (await asyncio.gather(*others), await cache.get("key", work), work.times) == (["done"] * 7, "done", 1)


async def test_the_least_recent_results_make_room_and_a_huge_one_is_not_kept():
    cache, work = ResultCache(0.1), Work("x" * 5000)
    for key in [*range(20), 19, 0]:
        await cache.get(key, work)
    assert await cache.get("huge", Work("x" * 10**6))
    assert work.times == 21 and 50_000 < cache.size <= 100_000


async def test_a_failure_is_not_kept():
    cache = ResultCache(1)
    with pytest.raises(OSError, match="full"):
        await cache.get("key", Work(OSError("full")))
    assert await cache.get("key", Work()) == "done"


@pytest.mark.parametrize(("code", "is_kept"), [("print(1)", True), ("import time; time.sleep(60)", False)])
async def test_nothing_that_rests_on_a_run_cut_short_by_the_clock_is_kept(sandbox, code, is_kept):
    cache = ResultCache(1)

    def run():
        return sandbox.run(Workspace({}), RunSnippet(code), Limits(idle_seconds=0.1))

    await cache.get("outer", lambda: cache.get("inner", run))
    assert bool(cache.size) == is_kept


async def test_a_group_runs_its_code_once_and_sees_what_it_would_without_the_cache(library, sandbox):
    answer = answer_to(library.load("task_easy"))

    async def play(host):
        env = LocalEnv(host)
        await env.reset(task_id="task_easy", tools=["run_tests", "edit_file"])
        seen = [await use(env, "run_tests"), await use(env, "edit_file", **answer["edits"][0])]
        return [*seen, await use(env, "run_tests"), await use(env, "submit_root_cause", **{**answer, "edits": []})]

    async def runs_for(host, episodes):
        before = sandbox.runs.total()
        return await asyncio.gather(*(play(host) for _ in range(episodes))), sandbox.runs.total() - before

    uncached, cached = Host(library, sandbox, Settings(cache_mb=0)), Host(library, sandbox)
    (alone,), runs = await runs_for(uncached, 1)
    assert alone[0].tool_output != alone[2].tool_output and alone[3].grader_score == 1
    group, shared_runs = await runs_for(cached, 8)
    assert group == [alone] * 8 and 0 < shared_runs <= runs
    assert (await runs_for(cached, 1))[1] == 0 < (await runs_for(uncached, 1))[1]


@pytest.mark.parametrize(
    ("cache_mb", "ending", "is_tested"),
    [(1, "", False), (1, "  # Fixed.", False), (1, "\n    'Fixed.'", True), (0, "", True)],
)
async def test_only_the_references_own_code_is_spared_its_checks(library, sandbox, cache_mb, ending, is_tested):
    edit = {"filename": "pricing.py", "old": "price + discount", "new": f"price - discount{ending}"}
    env, before = LocalEnv(Host(library, sandbox, Settings(cache_mb=cache_mb))), sandbox.runs["tests", "finished"]
    await env.reset(task_id="task_easy")
    seen = await use(env, "submit_root_cause", filename="pricing.py", line=27, edits=[edit])
    assert (seen.grade.fix, sandbox.runs["tests", "finished"] > before) == ("correct", is_tested)
