"""Makes each node of a Ray cluster a host that builds projects."""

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
from bugs_buddy.factory.building.hosts import BuildHost, HostLostError, this_machine
from bugs_buddy.factory.building.plans import BuildRequest, BuildResult, Plan
from bugs_buddy.integrations.ray.cluster import Node, actor_on, cause_of, nodes, remote_result, unpacked, upload_folder
from bugs_buddy.packs import format as fmt
from bugs_buddy.packs.writing import existing_pack

_SECONDS_TO_STOP = 30


class _Builder:
    """The Ray actor that plans and runs builds on one node."""

    def __init__(self) -> None:
        self._resources = contextlib.ExitStack()
        self._plans: dict[str, Plan] = {}

    async def start(self, weakest: SandboxLevel, cores: int, pack_files: bytes) -> str:
        pack = self._resources.enter_context(unpacked(pack_files))
        self._host = self._resources.enter_context(this_machine(weakest, cores, pack))
        return self._host.public_key

    async def plan(self, request: BuildRequest) -> tuple[Plan, int]:
        plan = await self._host.plan(request)
        self._plans[plan.key] = plan
        return replace(plan, steps=[]), len(plan.steps)

    async def step(self, key: str, index: int) -> BuildResult:
        result = await self._plans[key].steps[index]()
        return result if result.tasks else replace(result, codebase=None)

    async def stop(self) -> None:
        self._resources.close()


class _NodeHost:
    def __init__(self, node: Node, cores: int | None) -> None:
        self.actor, self._address = actor_on(node, _Builder), node.address
        self.cores, self.public_key = cores or node.cores, ""

    async def start(self, weakest: SandboxLevel, pack_files: Any) -> None:
        self.public_key = await self._ask("start", weakest, self.cores, pack_files)

    async def plan(self, request: BuildRequest) -> Plan:
        if request.source and Path(request.source).is_dir():
            request = replace(request, source=str(Path(request.source).resolve()))
        answer: tuple[Plan, int] = await self._ask("plan", request)
        plan, count = answer
        return replace(plan, steps=[functools.partial(self._ask, "step", plan.key, index) for index in range(count)])

    async def _ask(self, method: str, *arguments: object) -> Any:
        call = getattr(self.actor, method).remote(*arguments)
        try:
            return await remote_result(call)
        except asyncio.CancelledError:
            ray.cancel(call)
            raise
        except RayError as error:
            raise HostLostError(f"The node {self._address} failed: {cause_of(error)}") from None


@contextlib.asynccontextmanager
async def cluster_hosts(weakest: SandboxLevel, cores: int | None, pack: Path) -> AsyncIterator[list[BuildHost]]:
    # Planning reads what codebases and builds the pack has, and none of its tasks.
    names = stored.index.codebases if (stored := existing_pack(pack)) else {}
    files = (
        file for name in names for file in [fmt.manifest_file(pack, name), *fmt.files_folder(pack, name).rglob("*")]
    )
    pack_files = upload_folder(pack, [fmt.index_file(pack), *files])
    hosts = [_NodeHost(node, cores) for node in nodes()]
    try:
        await asyncio.gather(*(host.start(weakest, pack_files) for host in hosts))
        yield list(hosts)
    finally:
        ray.wait([host.actor.stop.remote() for host in hosts], num_returns=len(hosts), timeout=_SECONDS_TO_STOP)
