"""A NeMo Gym resources server that plays the task of each row. `examples/nemo/write_rows.py` writes the rows.

Episodes run in this process, or on the server at ENV_BASE_URL.
"""

import os
from typing import Any

from fastapi import FastAPI, Request
from nemo_gym.server_utils import SESSION_ID_KEY
from resources_servers.gymnasium import GymnasiumServer, extract_text

from bugs_buddy.integrations.openenv import BugsBuddyEnvironment

BASE_URL, TOKEN = os.getenv("ENV_BASE_URL"), os.getenv("BUGS_BUDDY_TOKEN")
Info = dict[str, Any]


class BugsBuddyServer(GymnasiumServer):  # type: ignore[misc]
    ray_enabled = False

    def setup_webserver(self) -> FastAPI:
        app: FastAPI = super().setup_webserver()

        @app.post("/close")  # So that a rollout which fails does not keep its episode.
        async def close(request: Request) -> None:
            await self.close_session(request.session.get(SESSION_ID_KEY))

        return app

    async def reset(self, metadata: Info, session_id: str | None = None) -> tuple[str, Info]:
        """`metadata` holds the row's own columns. NeMo Gym adds the result to the row's system message."""
        env = BugsBuddyEnvironment(BASE_URL, token=TOKEN)
        opening = await env.reset_async(**metadata["options"])
        self.session_state[session_id] = env
        return opening.result, {"supports_explicit_close": True}

    async def step(
        self, action: Any, metadata: Info, session_id: str | None = None
    ) -> tuple[str | None, float, bool, bool, Info]:
        """`action` is the model's whole reply. Returns Gymnasium's five values, with a user's message first."""
        if action.incomplete_details:  # NeMo Gym also reports a full context in this way, so the rollout cannot go on.
            return None, 0.0, False, True, {}
        env, calls = self.session_state[session_id], [item for item in action.output if item.type == "function_call"]
        tool_calls = [{"function": {"name": call.name, "arguments": call.arguments}} for call in calls]
        earned_before = env.total_reward
        _, *answers = await env.answer_async({"content": extract_text(action), "tool_calls": tool_calls})
        reward = env.total_reward - earned_before
        if not calls:
            return answers[0]["content"], reward, env.done, False, {}
        outputs = [
            {"call_id": call.call_id, "output": each["content"]} for call, each in zip(calls, answers, strict=True)
        ]
        return None, reward, env.done, False, {"tool_outputs": outputs}

    async def close_session(self, session_id: str | None) -> None:
        if env := self.session_state.pop(session_id, None):
            await env.close_async()


if __name__ == "__main__":
    BugsBuddyServer.run_webserver()
