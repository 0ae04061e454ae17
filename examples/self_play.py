"""One model writes bugs and then tries to solve them. It prints the rewards that a trainer would learn from.

bugs-buddy serve &
MODEL_NAME=... API_BASE_URL=... python examples/self_play.py [--url URL] [--bugs N] [--solvers N]
"""

import argparse
import asyncio
import sys
from typing import Any

from bugs_buddy import BugsBuddyEnv, writer_reward
from bugs_buddy.evaluation import Model, ModelPolicy, Outcome, play_episode


async def main(asked: argparse.Namespace, model: Model) -> None:
    async def play(**options: Any) -> Outcome:
        async with BugsBuddyEnv(asked.url) as env:
            outcome = await play_episode(env, ModelPolicy(model), **options)
        if outcome.error:  # That is no fault of the model's, so it must not become a reward.
            sys.exit(outcome.error)
        return outcome

    for seed in range(asked.bugs):
        written = await play(role="write", task_id=asked.task, seed=seed, max_steps=30)
        # A variant keeps the solver from finding the bug by remembering the healthy code's text.
        attempts = [play(bug=written.bug, variant=seed) for _ in range(asked.solvers) if written.bug]
        scores = [each.score for each in await asyncio.gather(*attempts)]
        print(f"Bug {seed}: the writer earns {writer_reward(bool(written.bug), scores):.2f}, and the solvers {scores}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--url", default="http://localhost:8000")
    parser.add_argument("--task", help="Write in this task's codebase. By default, in any of `train`.")
    parser.add_argument("--bugs", type=int, default=3)
    parser.add_argument("--solvers", type=int, default=4, help="Episodes on each bug.")
    arguments = parser.parse_args()
    asyncio.run(main(arguments, Model.from_environment() or sys.exit("Set MODEL_NAME, with API_BASE_URL and API_KEY.")))
