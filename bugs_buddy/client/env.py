"""The client: one episode at a time, which outlasts a lost connection or server."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, Self, TypeVar

from bugs_buddy.client.connections import Servers
from bugs_buddy.client.resuming import ResumableConnection, frame_of
from bugs_buddy.core.background_loop import Background
from bugs_buddy.core.errors import ServerError
from bugs_buddy.core.models import BugsBuddyAction, BugsBuddyState, StepResult

T = TypeVar("T")


class BugsBuddyEnv:
    """A call that times out or is cancelled may still take effect. The next one waits for it, and drops its reply."""

    def __init__(
        self,
        base_url: str | Sequence[str] = "http://localhost:8000",
        *,
        token: str | None = None,
        timeout: float | None = 600,
        reconnect_seconds: float = 30,
    ) -> None:
        self.base_url, self.timeout, self._token = base_url, timeout, token
        self._line = ResumableConnection(Servers(base_url, token), reconnect_seconds)
        self._turn = asyncio.Lock()
        self._exchange: asyncio.Task[Any] | None = None
        self._on_close: Callable[[], None] | None = None

    @classmethod
    async def from_docker_image(
        cls, image: str, *, token: str | None = None, env_vars: Mapping[str, str] | None = None, timeout: float = 60
    ) -> Self:
        """Start the image and connect to it. `close` removes the container."""
        from bugs_buddy.client.container import Container

        environment = {**(env_vars or {}), **({"BUGS_BUDDY_TOKEN": token} if token else {})}
        starting = asyncio.ensure_future(asyncio.to_thread(Container, image, environment, timeout))
        try:
            container = await asyncio.shield(starting)
        except asyncio.CancelledError:  # Its thread can't be stopped, so remove what it starts.
            starting.add_done_callback(_remove_container)
            raise
        env = cls(container.url, token=container.token)
        env._on_close = container.remove
        return env

    async def __aenter__(self) -> Self:
        try:
            await self._in_turn(self._line.open)
        except BaseException:
            await self.close()  # There may be a container to remove.
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def reset(self, /, **options: Any) -> StepResult:
        episode_id = _new_id() if options.get("episode_id") is None else options["episode_id"]
        frame = frame_of("reset", {**options, "episode_id": episode_id})
        return StepResult.model_validate(await self._in_turn(lambda: self._line.reset(frame, episode_id)))

    async def step(self, action: BugsBuddyAction | Mapping[str, Any]) -> StepResult:
        frame = frame_of("step", vars(action) if isinstance(action, BugsBuddyAction) else dict(action))
        return StepResult.model_validate(await self._in_turn(lambda: self._line.step(frame)))

    async def state(self) -> BugsBuddyState:
        return BugsBuddyState.model_validate(await self._in_turn(self._line.state))

    async def fork(self) -> BugsBuddyEnv:
        """Another client, with its own copy of the episode so far. Close it too."""
        return await (await self._in_turn(self._copy)).__aenter__()

    async def close(self) -> None:
        on_close, self._on_close = self._on_close, None
        try:
            while self._exchange:  # An abandoned call may still be waiting, or connecting.
                self._exchange.cancel()
                await asyncio.wait([self._exchange])
            self._line.history = self._line.url = None
            await self._line.hang_up()
        finally:
            if on_close:
                await asyncio.to_thread(on_close)

    def sync(self) -> SyncBugsBuddyEnv:
        """The same client for blocking code. Use it in place of this one, from the start."""
        return SyncBugsBuddyEnv(self)

    async def _copy(self) -> BugsBuddyEnv:
        """Not yet connected. It begins at the same server, whose cache holds the steps so far."""
        if not self._line.history:
            raise ServerError("There is no episode to fork. Reset first.", "SESSION_ERROR")
        copy = BugsBuddyEnv(
            self.base_url, token=self._token, timeout=self.timeout, reconnect_seconds=self._line.patience
        )
        copy._line.history, copy._line.url = self._line.history.branch(_new_id()), self._line.url
        return copy

    async def _in_turn(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        try:
            async with asyncio.timeout(self.timeout):
                await self._turn.acquire()
                # The exchange outlives a caller that gives up, and holds the turn until it has read its own reply.
                exchange = asyncio.create_task(work())
                self._exchange = exchange
                exchange.add_done_callback(self._end_turn)
                await asyncio.wait([exchange])
        except TimeoutError:
            raise TimeoutError(
                f"{self._line.url or self.base_url} did not answer in {self.timeout} s. Raise `timeout`."
            ) from None
        if exchange.cancelled():
            raise ServerError("The client was closed before the server answered.")
        return exchange.result()

    def _end_turn(self, exchange: asyncio.Task[Any]) -> None:
        if not exchange.cancelled():
            exchange.exception()  # Nobody may be waiting for it.
        self._exchange = None
        self._turn.release()


def _new_id() -> str:
    return os.urandom(16).hex()


def _remove_container(started: asyncio.Future[Any]) -> None:
    if not started.cancelled() and not started.exception():
        started.result().remove()


class SyncBugsBuddyEnv:
    def __init__(self, env: BugsBuddyEnv) -> None:
        self._env = env
        self._background: Background | None = None

    def __enter__(self) -> Self:
        try:
            self._run(self._env.__aenter__())
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reset(self, /, **options: Any) -> StepResult:
        return self._run(self._env.reset(**options))

    def step(self, action: BugsBuddyAction | Mapping[str, Any]) -> StepResult:
        return self._run(self._env.step(action))

    def state(self) -> BugsBuddyState:
        return self._run(self._env.state())

    def fork(self) -> SyncBugsBuddyEnv:
        return self._run(self._env._in_turn(self._env._copy)).sync().__enter__()

    def close(self) -> None:
        self._run(self._env.close())
        if self._background:
            self._background.close()
        self._background = None

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        self._background = self._background or Background()
        return self._background.run(work)
