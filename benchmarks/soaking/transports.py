"""Plays a rollout over either transport, on whichever of the servers answers."""

from __future__ import annotations

import asyncio
import http.client
import json
import time
from collections import deque
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from bugs_buddy import BugsBuddyEnv
from bugs_buddy.core.errors import ServerError
from bugs_buddy.core.models import StepResult
from soaking.rollouts import Rollout

MOST_TRIES, SECONDS_BETWEEN_TRIES, SECONDS_FOR_A_REPLY = 8, 0.1, 600


async def over_websocket(urls: list[str], rollout: Rollout) -> list[StepResult]:
    async with BugsBuddyEnv(urls) as env:
        return [await env.reset(**rollout.options), *[await env.step(action) for action in rollout.actions]]


async def over_http(urls: list[str], rollout: Rollout) -> list[StepResult]:
    return await asyncio.to_thread(_over_http, deque(urls), rollout)


def _over_http(urls: deque[str], rollout: Rollout) -> list[StepResult]:
    """Does what the protocol asks of an HTTP client: if its server is lost, it replays the episode on another."""
    results: list[StepResult] = []
    for _ in range(MOST_TRIES):
        with closing(http.client.HTTPConnection(urlsplit(urls[0]).netloc, timeout=SECONDS_FOR_A_REPLY)) as connection:
            try:
                reply = _post(connection, "/reset", {**rollout.options, "replay": rollout.actions[: len(results[1:])]})
                results = results or [StepResult.model_validate(reply)]
                for number in range(len(results), len(rollout.actions) + 1):
                    step = {"episode_id": reply["episode_id"], "action": rollout.actions[number - 1], "number": number}
                    results.append(StepResult.model_validate(_post(connection, "/step", step)))
                return results
            except (OSError, http.client.HTTPException) as error:
                failure = str(error)
        urls.rotate()
    raise ServerError(f"No server finished the episode: {failure}")


def _post(connection: http.client.HTTPConnection, route: str, body: dict[str, Any]) -> Any:
    """Sends the request again for as long as the server says to."""
    for _ in range(MOST_TRIES):
        connection.request("POST", route, json.dumps(body).encode(), {"Content-Type": "application/json"})
        response = connection.getresponse()
        reply = response.read()
        if response.status == http.HTTPStatus.OK:
            return json.loads(reply)
        if response.status != http.HTTPStatus.SERVICE_UNAVAILABLE:
            raise ServerError(f"{route} gave {response.status}: {reply.decode()}")
        time.sleep(SECONDS_BETWEEN_TRIES)
    raise ConnectionError(reply.decode())
