"""Serves the routes that describe the server and list its tasks. None of them reveals an answer."""

from __future__ import annotations

from typing import Any, get_args

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import PlainTextResponse, RedirectResponse
from pydantic import BaseModel

from bugs_buddy.core.errors import BadInputError, CapacityError
from bugs_buddy.core.levels import LEVELS
from bugs_buddy.core.models import ENV_NAME, BugsBuddyObservation, BugsBuddyState, ResetOptions, Split
from bugs_buddy.env.toolbox import ALL_TOOLS, action_schema, openai_tools, tools_for_any_task
from bugs_buddy.sandbox.health import check_health
from bugs_buddy.sandbox.probe import WEAKNESS
from bugs_buddy.server.metrics import MEDIA_TYPE
from bugs_buddy.server.service import STOPPING, Service, ServiceDep
from bugs_buddy.server.web.page import redirect

DESCRIPTION = "Find the root cause of a reported bug. The reward is checked by running code."
router = APIRouter()


@router.get("/", include_in_schema=False)
async def home(request: Request) -> RedirectResponse:
    return redirect(request, "web")


@router.get("/health", tags=["Server"])
async def health(service: ServiceDep) -> dict[str, str]:
    if service.is_draining:
        raise CapacityError(STOPPING)
    await check_health(service.host.sandbox)
    level = await service.host.sandbox.level()
    return {"status": "healthy", "sandbox": level, **({"warning": WEAKNESS[level]} if level in WEAKNESS else {})}


@router.get("/metrics", tags=["Server"], response_class=PlainTextResponse)
async def metrics(service: ServiceDep) -> PlainTextResponse:
    return PlainTextResponse(service.metrics.text(), media_type=MEDIA_TYPE)


@router.get("/metadata", tags=["Server"])
async def metadata(request: Request) -> dict[str, str]:
    return {"name": ENV_NAME, "description": DESCRIPTION, "version": request.app.version}


@router.get("/schema", tags=["Server"])
def schema(service: ServiceDep) -> dict[str, Any]:
    # Not async, since the first call reads every codebase's manifest.
    return {
        "action": action_schema(),
        "observation": BugsBuddyObservation.model_json_schema(),
        "state": BugsBuddyState.model_json_schema(),
        "reset": ResetOptions.model_json_schema(),
        "levels": LEVELS,
        "tools": [tool.describe(name) for name, tool in sorted(ALL_TOOLS.items())],
        "openai_tools": openai_tools(tools_for_any_task(service.host.library)),
    }


@router.get("/list_environments", tags=["Tasks"])
async def list_environments() -> list[str]:
    return [ENV_NAME]


class InSplit(BaseModel):
    split: Split

    def tasks(self, service: Service) -> list[dict[str, str]]:
        """Lists the split's tasks. Each also has `task_id`, which is the reset option that selects it."""
        return [{"task_id": entry.id, **entry.summary} for entry in service.host.library.select(self.split)]


class OneTask(InSplit):
    index: int


class TaskRange(InSplit):
    start: int | None = None
    stop: int | None = None


async def _is_this_environment(env_name: str) -> None:
    if env_name.lower().replace("-", "_") != ENV_NAME:
        raise HTTPException(404, f"The only environment here is {ENV_NAME!r}.")


_tasks = APIRouter(prefix="/{env_name}", tags=["Tasks"], dependencies=[Depends(_is_this_environment)])


@_tasks.get("/splits")
async def splits(service: ServiceDep) -> list[dict[str, str]]:
    return [{"name": split, "type": split} for split in get_args(Split) if service.host.library.select(split)]


@_tasks.post("/tasks")
async def tasks(service: ServiceDep, request: InSplit) -> dict[str, Any]:
    return {"tasks": request.tasks(service), "env_name": ENV_NAME}


@_tasks.post("/num_tasks")
async def num_tasks(service: ServiceDep, request: InSplit) -> dict[str, int]:
    return {"num_tasks": len(service.host.library.select(request.split))}


@_tasks.post("/task")
async def task(service: ServiceDep, request: OneTask) -> dict[str, Any]:
    found = request.tasks(service)
    if not 0 <= request.index < len(found):
        raise BadInputError(f"The split {request.split!r} has {len(found)} tasks. Give an index below that, from 0.")
    return {"task": found[request.index]}


@_tasks.post("/task_range")
async def task_range(service: ServiceDep, request: TaskRange) -> dict[str, Any]:
    return {"tasks": request.tasks(service)[request.start : request.stop]}


router.include_router(_tasks)
