"""Provides a task set for the verifiers library, with a harness that shows a model only our own conversation.

verifiers finds a plugin by the name of a top-level module, so `bugs_buddy_verifiers.py` exports these classes.
"""

from __future__ import annotations

import os
import random
from collections.abc import Iterator
from typing import Any

import verifiers.v1 as vf
from openai import APIStatusError, AsyncOpenAI
from pydantic import Field

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.models import Difficulty, Split
from bugs_buddy.env.prompts import INSTRUCTIONS
from bugs_buddy.integrations.backend import solver_options
from bugs_buddy.integrations.openenv import BugsBuddyEnvironment
from bugs_buddy.integrations.trl.dataset import task_rows
from bugs_buddy.llm.refusals import RefusalError, words_of
from bugs_buddy.packs.written import WrittenBug

_REWARD = "bugs_buddy_reward"


class BugsBuddyConfig(vf.TasksetConfig):  # type: ignore[misc]
    base_url: str | list[str] | None = None
    """The servers to play on. Without it, episodes run in this process."""
    token_var: str = "BUGS_BUDDY_TOKEN"
    """The variable that holds the servers' token. The token itself would be saved with the run's settings."""
    packs: list[str] = Field(default_factory=list)
    split: Split | None = "train"
    difficulty: Difficulty | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    """Reset options for every episode."""
    variants: bool = False
    """Whether to give the tasks over and over, for training, each time as a fresh variant."""


class BugsBuddyData(vf.TaskData):  # type: ignore[misc]
    base_url: str | list[str] | None
    token_var: str
    packs: list[str]
    options: dict[str, Any]


class BugsBuddyTask(vf.Task[BugsBuddyData]):  # type: ignore[misc]
    @vf.reward(weight=1.0)  # type: ignore[untyped-decorator]
    async def bugs_buddy(self, trace: vf.Trace) -> float:
        """The sum of the steps' rewards. verifiers does not ask for it if the rollout failed."""
        if _REWARD not in trace.info:
            raise BadInputError("The episode never began. Leave out `harness.id`, since only our harness plays these.")
        return float(trace.info[_REWARD])


class BugsBuddyTaskset(vf.Taskset[BugsBuddyTask, BugsBuddyConfig]):  # type: ignore[misc]
    def __init__(self, config: BugsBuddyConfig) -> None:
        super().__init__(config)
        self.INFINITE = config.variants

    def load(self) -> Iterator[BugsBuddyTask]:
        ids = self._task_ids()
        if not self.config.variants:
            yield from (self._task(task_id) for task_id in ids)
            return
        chance = random.Random(0)
        while True:
            for task_id in chance.sample(ids, len(ids)):
                yield self._task(task_id, variant=chance.getrandbits(31))

    def _task_ids(self) -> list[str]:
        config, options = self.config, solver_options(self.config.options)
        if options.task_id:
            return [options.task_id]
        if options.bug is not None:
            return [WrittenBug.read(options.bug).id]
        rows = task_rows(
            config.base_url,
            token=os.getenv(config.token_var),
            packs=config.packs,
            split=options.split or config.split,
            difficulty=options.difficulty or config.difficulty,
            faults=options.faults,
            reported=options.reported,
        )
        return [row["task_id"] for row in rows]

    def _task(self, task_id: str, **more_options: Any) -> BugsBuddyTask:
        data = BugsBuddyData(
            id=task_id,
            name=task_id,
            system_prompt=INSTRUCTIONS,
            prompt="",  # The report comes with the reset.
            options={**self.config.options, "task_id": task_id, **more_options},
            **self.config.model_dump(include={"base_url", "token_var", "packs"}),
        )
        return BugsBuddyTask(data, self.config.task)


class BugsBuddyHarness(vf.Harness[vf.HarnessConfig]):  # type: ignore[misc]
    """Runs in verifiers' own process. The model's code runs only in our sandbox, so it needs no container."""

    APPENDS_SYSTEM_PROMPT = True
    EXECUTES_CODE = False
    NEEDS_CONTAINER = False

    async def launch(
        self, ctx: Any, trace: vf.Trace, runtime: Any, endpoint: str, secret: str, mcp_urls: Any, data: BugsBuddyData
    ) -> vf.ProgramResult:
        env = BugsBuddyEnvironment(data.base_url, token=os.getenv(data.token_var), packs=data.packs)
        # verifiers records the trace by standing between us and the model, and it has its own limits on time.
        async with env, AsyncOpenAI(base_url=endpoint, api_key=secret, timeout=None) as client:
            await env.reset_async(**data.options)
            trace.info[_REWARD] = 0.0
            messages = [{"role": "system", "content": data.system_prompt}, env.messages[-1]]
            try:
                await _play(env, client, ctx.model, messages, trace)
            except APIStatusError as error:
                # A context that cannot hold even the report is a bad setting, and must not pass for a low score.
                if _is_context_full(error) and len(messages) > len(env.messages):
                    trace.stop("context_length")
                elif trace.stop_condition is None:  # Otherwise verifiers refused the turn, at one of its limits.
                    raise
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")


async def _play(
    env: BugsBuddyEnvironment, client: AsyncOpenAI, model: str, messages: list[Any], trace: vf.Trace
) -> None:
    tools: list[Any] = env.tools
    while not env.done:
        choice = (await client.chat.completions.create(model=model, messages=messages, tools=tools)).choices[0]
        said = choice.message.model_dump(exclude_none=True)
        messages += await env.answer_async(said, is_cut_short=choice.finish_reason == "length")
        trace.info[_REWARD] = env.total_reward


def _is_context_full(error: APIStatusError) -> bool:
    return error.status_code in (400, 413) and RefusalError(words_of(error.body), error.status_code).is_too_long


class BugsBuddyRunConfig(vf.EnvConfig):  # type: ignore[misc]
    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())
    """verifiers' default runtime is a cloud service, and nothing would run there."""


class BugsBuddyRun(vf.Env[BugsBuddyRunConfig]):  # type: ignore[misc]
    async def run(self, task: BugsBuddyTask, agents: Any) -> None:
        await agents.agent.run(task)
