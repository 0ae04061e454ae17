"""Plays the three named tasks, and prints one line a record. Copy it to plug in a policy of your own.

MODEL_NAME names a model, at API_BASE_URL with API_KEY, or at Hugging Face with HF_TOKEN. Without one, `prover` plays.
ENV_BASE_URL names a running server. Without it, one is started on loopback.
"""

import asyncio
import os
import secrets
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache

from bugs_buddy import BugsBuddyEnv, BugsBuddyError
from bugs_buddy.evaluation import Model, ModelPolicy, Outcome, Policy, Turn, play_episode, prover
from bugs_buddy.server import local_server

TASKS = ("task_easy", "task_medium", "task_hard")
SUCCESS = 0.6  # What the faulty line alone earns.


async def play(connect: Callable[[], BugsBuddyEnv], task: str, policy: Policy, name: str) -> Outcome:
    outcome = Outcome()

    def log_step(turn: Turn) -> None:
        outcome.turns.append(turn)
        result, observation = turn.result, turn.result.observation
        error = "null" if observation.tool_success else " ".join(observation.tool_output.split())[:200]
        print(
            f"[STEP] step={turn.number} action={observation.action_history[-1]} reward={result.reward:.2f} "
            f"done={str(result.done).lower()} error={error}",
            flush=True,
        )

    print(f"[START] task={task} env=bugs_buddy model={name}", flush=True)
    try:
        async with connect() as env:
            outcome.error = (await play_episode(env, policy, on_turn=log_step, task_id=task)).error
    except Exception as error:
        outcome.error = str(error) if isinstance(error, BugsBuddyError) else traceback.format_exc()
    finally:
        rewards = ",".join(f"{reward:.2f}" for reward in outcome.rewards)
        print(
            f"[END] success={str(outcome.score >= SUCCESS).lower()} steps={len(outcome.turns)} "
            f"score={outcome.score:.2f} rewards={rewards}",
            flush=True,
        )
    if outcome.error:
        print(f"{task}: {outcome.error}", file=sys.stderr)
    return outcome


async def main() -> int:
    model = Model.from_environment()
    policy: Policy = ModelPolicy(model) if model else prover
    if not model:
        print("No model is set (MODEL_NAME and API_BASE_URL), so the prover policy plays.", file=sys.stderr)
    with ExitStack() as stack:

        @cache
        def server() -> tuple[str, str | None]:
            """Its address and its token."""
            if url := os.getenv("ENV_BASE_URL"):
                return url, os.getenv("BUGS_BUDDY_TOKEN")
            # `prover` on these tasks runs nobody else's code, so it may run where nothing can be confined.
            # The token keeps anyone else from bringing some.
            unasked = policy is prover and not os.getenv("BUGS_BUDDY_SANDBOX")
            token = secrets.token_urlsafe()
            return stack.enter_context(local_server(sandbox="none" if unasked else None, token=token)), token

        def connect() -> BugsBuddyEnv:
            url, token = server()
            return BugsBuddyEnv(url, token=token)

        outcomes = [await play(connect, task, policy, model.name if model else "prover") for task in TASKS]
    return int(any(outcome.error for outcome in outcomes))


if __name__ == "__main__":
    try:
        sys.exit(asyncio.run(main()))
    except BugsBuddyError as failure:
        sys.exit(f"Error: {failure}")
