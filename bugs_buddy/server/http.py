"""Serves episodes over plain HTTP, at `/reset`, `/step` and `/state`."""

from __future__ import annotations

from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import BaseModel, Field, PositiveInt

from bugs_buddy.core.models import BugsBuddyState, StepResult
from bugs_buddy.server.service import ServiceDep

router = APIRouter(tags=["Episodes"])


class EpisodeResult(StepResult):
    episode_id: str


class StepRequest(BaseModel):
    episode_id: str = Field(description="From the reply to /reset.")
    action: dict[str, Any] = Field(examples=[{"tool": "run_tests", "args": {}}])
    number: PositiveInt | None = Field(
        default=None, description="Which action this is, from 1. With it, the last can be sent again and counts once."
    )


@router.post("/reset")
async def reset(
    service: ServiceDep, options: Annotated[dict[str, Any] | None, Body(examples=[{"task_id": "task_easy"}])] = None
) -> EpisodeResult:
    """Begin an episode. The body holds the reset options, which /schema lists."""
    with service.in_flight(), service.open_episodes.reserve():
        episode = service.open_episodes.keep(await service.begin(options or {}))
    return EpisodeResult(**dict(episode.latest), episode_id=str(episode.state.episode_id))


@router.post("/step")
async def step(service: ServiceDep, request: StepRequest) -> EpisodeResult:
    with service.in_flight():
        episode = service.open_episodes.find(request.episode_id)
        result = await service.step(episode, request.action, request.number)
    service.open_episodes.keep_unless_replaced(episode)
    return EpisodeResult(**dict(result), episode_id=request.episode_id)


@router.get("/state")
async def state(service: ServiceDep, episode_id: str) -> BugsBuddyState:
    return service.open_episodes.find(episode_id).state
