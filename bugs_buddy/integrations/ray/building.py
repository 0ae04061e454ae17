"""Each node of a cluster as a site that builds projects."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from bugs_buddy.core.config import SandboxLevel
from bugs_buddy.factory.bug_sources.planted import BuildResult
from bugs_buddy.factory.building.hosts import BuildHost, HostLostError, this_machine
from bugs_buddy.factory.building.run import Plan, Request
from bugs_buddy.integrations.ray.cluster import Node, actor_on, answer_of, cause_of, nodes, shipped, unpacked
from bugs_buddy.packs import format as fmt
from bugs_buddy.packs.writing import existing_pack

_SECONDS_TO_STOP = 30


class _Builder:
    """The actor."""

    def __init__(self) -> None:
        self._held = contextlib.ExitStack()
        self._plans: dict[str, Plan] = {}

    async def start(self, weakest: SandboxLevel, cores: int, outline: bytes) -> str:
        pack = self._held.enter_context(unpacked(outline))
        self._site = self._held.enter_context(this_machine(weakest, cores, pack))
        return self._site.public_key

    async def plan(self, request: Request) -> tuple[Plan, int]:
        plan = await self._site.plan(request)
        self._plans[plan.key] = plan
        return replace(plan, steps=[]), len(plan.steps)

    async def step(self, key: str, index: int) -> BuildResult:
        crop = await self._plans[key].steps[index]()
        return crop if crop.tasks else replace(crop, codebase=None)

    async def stop(self) -> None:
        self._held.close()


class _NodeSite:
    def __init__(self, node: Node, cores: int | None) -> None:
        self.actor, self._address = actor_on(node, _Builder), node.address
        self.cores, self.public_key = cores or node.cores, ""

    async def start(self, weakest: SandboxLevel, outline: Any) -> None:
        self.public_key = await self._ask("start", weakest, self.cores, outline)

    async def plan(self, request: Request) -> Plan:
        if request.source and Path(request.source).is_dir():
            request = replace(request, source=str(Path(request.source).resolve()))
        answer: tuple[Plan, int] = await self._ask("plan", request)
        plan, count = answer
        return replace(plan, steps=[functools.partial(self._ask, "step", plan.key, index) for index in range(count)])

    async def _ask(self, method: str, *arguments: object) -> Any:
        call = getattr(self.actor, method).remote(*arguments)
        try:
            return await answer_of(call)
        except asyncio.CancelledError:
            ray.cancel(call)
            raise
        except RayError as error:
            raise HostLostError(f"The node {self._address} failed: {cause_of(error)}") from None


@contextlib.asynccontextmanager
async def cluster_sites(weakest: SandboxLevel, cores: int | None, pack: Path) -> AsyncIterator[list[BuildHost]]:
    # Planning reads what codebases and builds the pack has, and none of its tasks.
    names = held.index.codebases if (held := existing_pack(pack)) else {}
    files = (
        file for name in names for file in [fmt.manifest_file(pack, name), *fmt.files_folder(pack, name).rglob("*")]
    )
    outline = shipped(pack, [fmt.index_file(pack), *files])
    sites = [_NodeSite(node, cores) for node in nodes()]
    try:
        await asyncio.gather(*(site.start(weakest, outline) for site in sites))
        yield list(sites)
    finally:
        ray.wait([site.actor.stop.remote() for site in sites], num_returns=len(sites), timeout=_SECONDS_TO_STOP)
