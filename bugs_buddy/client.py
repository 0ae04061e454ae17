"""The client: one WebSocket, and one episode at a time."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from pydantic_core import to_jsonable_python
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from bugs_buddy._background import Background
from bugs_buddy.errors import BadInputError, ServerError
from bugs_buddy.models import MAX_FRAME_BYTES, BugsBuddyAction, BugsBuddyState, StepResult

T = TypeVar("T")
_SCHEMES = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LARGEST_REPLY = 64 << 20


class BugsBuddyEnv:
    """A call that times out or is cancelled may still take effect. The next one waits for it, and drops its reply."""

    def __init__(
        self, base_url: str = "http://localhost:8000", *, token: str | None = None, timeout: float | None = 600
    ) -> None:
        try:
            parts = urlsplit(base_url if "://" in base_url else f"http://{base_url}")
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in _SCHEMES or not parts.hostname:
            raise BadInputError(f"{base_url!r} is not a server's address. Give one like 'http://localhost:8000'.")
        self.base_url, self.timeout = base_url, timeout
        self._address = parts._replace(scheme=_SCHEMES[parts.scheme], path=parts.path.rstrip("/") + "/ws")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._connection: ClientConnection | None = None
        self._turn = asyncio.Lock()
        self._exchange: asyncio.Task[str | bytes] | None = None
        self._on_close: Callable[[], None] | None = None

    @classmethod
    async def from_docker_image(
        cls, image: str, *, token: str | None = None, env_vars: Mapping[str, str] | None = None, timeout: float = 60
    ) -> Self:
        """Start the image and connect to it. `close` removes the container."""
        from bugs_buddy._container import Container

        environment = {**(env_vars or {}), **({"BUGS_BUDDY_TOKEN": token} if token else {})}
        starting = asyncio.ensure_future(asyncio.to_thread(Container, image, environment, timeout))
        try:
            container = await asyncio.shield(starting)
        except asyncio.CancelledError:  # Its thread can't be stopped, so remove what it starts.
            starting.add_done_callback(_remove_container)
            raise
        env = cls(container.url, token=environment.get("BUGS_BUDDY_TOKEN"))
        env._on_close = container.remove
        return env

    async def __aenter__(self) -> Self:
        try:
            async with self._turn:
                await self._connected()
        except BaseException:
            await self.close()  # There may be a container to remove.
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def reset(self, /, **options: Any) -> StepResult:
        return StepResult.model_validate(await self._request("reset", options))

    async def step(self, action: BugsBuddyAction | Mapping[str, Any]) -> StepResult:
        return StepResult.model_validate(await self._request("step", dict(action)))

    async def state(self) -> BugsBuddyState:
        return BugsBuddyState.model_validate(await self._request("state", {}))

    async def close(self) -> None:
        on_close, self._on_close = self._on_close, None
        try:
            while self._connection or self._exchange:  # An abandoned call may still be connecting.
                connection, self._connection = self._connection, None
                if connection:
                    await connection.close()
                if self._exchange:
                    await asyncio.wait([self._exchange])
        finally:
            if on_close:
                await asyncio.to_thread(on_close)

    def sync(self) -> SyncBugsBuddyEnv:
        """The same client for blocking code. Use it in place of this one, from the start."""
        return SyncBugsBuddyEnv(self)

    async def _request(self, kind: str, data: dict[str, Any]) -> Any:
        frame = json.dumps({"type": kind, "data": data}, default=to_jsonable_python)
        if len(frame) > MAX_FRAME_BYTES:
            raise ServerError(f"The request is over the limit of {MAX_FRAME_BYTES:,} bytes.", "VALIDATION_ERROR")
        try:
            async with asyncio.timeout(self.timeout):
                await self._turn.acquire()
                # The exchange outlives a caller that gives up, and holds the turn until it has read its own reply.
                self._exchange = asyncio.create_task(self._send(frame))
                self._exchange.add_done_callback(self._end_turn)
                reply = json.loads(await asyncio.shield(self._exchange))
        except TimeoutError:
            raise TimeoutError(f"{self.base_url} did not answer in {self.timeout} s. Raise `timeout`.") from None
        if reply["type"] == "error":
            raise ServerError(reply["data"]["message"], reply["data"]["code"])
        return reply["data"]

    def _end_turn(self, exchange: asyncio.Task[str | bytes]) -> None:
        if not exchange.cancelled():
            exchange.exception()  # Nobody may be waiting for it.
        self._exchange = None
        self._turn.release()

    async def _send(self, frame: str) -> str | bytes:
        connection = await self._connected()
        try:
            await connection.send(frame)
            return await connection.recv()
        except WebSocketException as error:
            self._connection = None
            raise ServerError(f"The connection to {self.base_url} was lost, and its episode with it. Reset.") from error

    async def _connected(self) -> ClientConnection:
        try:
            self._connection = self._connection or await connect(
                self._address.geturl(),
                additional_headers=self._headers,
                proxy=None if self._address.hostname in _LOOPBACK else True,
                compression=None,
                max_size=_LARGEST_REPLY,
                ping_timeout=None,  # Blocking code on the caller's loop must not look like a dead server.
            )
        except InvalidStatus as error:
            status = error.response.status_code
            cure = "Give the server's token as `token=`." if status in (401, 403) else "Is it a Bugs Buddy server?"
            raise ServerError(f"{self.base_url} refused the connection with HTTP {status}. {cure}") from None
        except (OSError, ValueError, WebSocketException) as error:
            raise ServerError(f"Cannot reach {self.base_url} ({error}). Start it with `bugs-buddy serve`.") from error
        return self._connection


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

    def close(self) -> None:
        self._run(self._env.close())
        if self._background:
            self._background.close()
        self._background = None

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        self._background = self._background or Background()
        return self._background.run(work)
