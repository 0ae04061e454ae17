"""Keeps a number of plain servers running across a cluster. Clients talk to them directly, and not through Ray."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import urllib.request
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BugsBuddyError, SandboxError
from bugs_buddy.core.memory import use_one_heap
from bugs_buddy.integrations.ray.cluster import Node, actor_on, cause_of, nodes, remote_result, unpacked, upload_folder
from bugs_buddy.packs.reading import bundled_pack, open_library
from bugs_buddy.server.logs import json_logs, log_event
from bugs_buddy.server.threaded import running

_SECONDS_BETWEEN_CHECKS, _SECONDS_TO_ANSWER, _SECONDS_BETWEEN_STARTS = 1, 60, 2
_TRIES_IN_PLACE = 3


class _Server:
    """The Ray actor that runs one server."""

    def __init__(self) -> None:
        use_one_heap()
        self._held = contextlib.ExitStack()

    def start(self, settings: Settings, with_bundled: bool, host: str, port: int, *packs: bytes) -> str:
        with contextlib.ExitStack() as stack:
            folders = [bundled_pack()] if with_bundled else []
            folders += [stack.enter_context(unpacked(each)) for each in packs]
            stack.enter_context(json_logs(settings.log_level))
            url = stack.enter_context(running(settings, folders, host, port))
            self._held, self._url = stack.pop_all(), url
        return url

    def check_health(self) -> None:
        """Asks the server itself, since the actor could outlive the server's thread."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"{self._url}/health", timeout=_SECONDS_TO_ANSWER).close()

    def stop(self) -> None:
        self._held.close()


class Replicas:
    """Replica N listens on `port` + N. With no `host`, each listens on the address that Ray has for its node."""

    def __init__(
        self, settings: Settings, packs: Sequence[Path], host: str | None, port: int, count: int | None
    ) -> None:
        open_library(settings, packs)  # A damaged index is refused here, under the name that the user knows.
        self._settings, self._with_bundled, self._host, self._port = settings, not packs, host, port
        self._packs = [upload_folder(each, each.rglob("*")) for each in packs or settings.pack_folders]
        self._count = count or len(nodes())
        self._nodes: dict[int, Node] = {}
        self._actors: dict[int, Any] = {}
        self._urls: dict[int, str] = {}

    def serve(self, announce: Callable[[list[str]], object]) -> None:
        """Serves until interrupted. `announce` is given every URL, at first and after each restart."""
        try:
            asyncio.run(self._serve(lambda: announce([url for _, url in sorted(self._urls.items())])))
        finally:
            stopping = [actor.stop.remote() for actor in self._actors.values()]
            ray.wait(stopping, num_returns=len(stopping), timeout=self._settings.drain_seconds + _SECONDS_TO_ANSWER)

    async def _serve(self, announce: Callable[[], object]) -> None:
        try:
            await asyncio.gather(*(self._start(number) for number in range(self._count)))
        except RayError as error:
            raise SandboxError(
                f"A replica did not start: {cause_of(error)} Install the same Bugs Buddy on every node."
            ) from None
        announce()
        await asyncio.gather(*(self._supervise(number, announce) for number in range(self._count)))

    async def _supervise(self, number: int, announce: Callable[[], object]) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)
            try:
                await asyncio.wait_for(remote_result(self._actors[number].check_health.remote()), _SECONDS_TO_ANSWER)
            except (RayError, OSError):
                log_event("replica_lost", logging.WARNING, url=self._urls[number])
                await self._restart(number)
                log_event("replica_restarted", url=self._urls[number])
                announce()

    async def _restart(self, number: int) -> None:
        """Restarts a replica, at the same URL if possible, so that clients find it again."""
        port, tries = int(self._urls[number].rpartition(":")[2]), 0
        while True:
            ray.kill(self._actors[number])
            try:
                return await self._start(number, port if tries < _TRIES_IN_PLACE else 0)
            except (RayError, BugsBuddyError, OSError) as error:
                log_event("replica_not_started", logging.WARNING, message=str(error))
            await asyncio.sleep(_SECONDS_BETWEEN_STARTS)
            tries += 1

    async def _start(self, number: int, port: int | None = None) -> None:
        if not (alive := nodes()):
            raise SandboxError("No node is alive.")
        if port == 0 or self._nodes.get(number) not in alive:
            load = Counter(self._nodes.values())  # Its own counts too, so it leaves a node where it cannot start.
            self._nodes[number] = min(alive, key=lambda node: load[node] / node.cores)
        node = self._nodes[number]
        port = (self._port and self._port + number) if port is None else port
        self._actors[number] = actor = actor_on(node, _Server)
        host = self._host or node.address
        url = await remote_result(actor.start.remote(self._settings, self._with_bundled, host, port, *self._packs))
        self._urls[number] = url.replace("//0.0.0.0:", f"//{node.address}:").replace("//[::]:", f"//{node.address}:")
