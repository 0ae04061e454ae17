"""Runs the server on a thread of this process."""

from __future__ import annotations

import asyncio
import logging
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from bugs_buddy.core.config import SandboxLevel, Settings
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.models import MAX_FRAME_BYTES
from bugs_buddy.core.sockets import give_up_after
from bugs_buddy.sandbox import Sandbox

_MOST_THREADS = 128  # Many episodes may block on one codebase's parse, and others still need threads.
_SECONDS_TO_CLOSE = 1  # For connections, once the steps in flight have been answered or given up.


@contextmanager
def running(settings: Settings, packs: Sequence[Path] = (), host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
    """Gives the server's URL once it is ready. Whatever stops it from starting is raised here, as itself."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise BadInputError(f"Cannot listen on {host}:{port} ({error}). Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit these.
    give_up_after(listener, settings.idle_seconds)
    with listener, closing(Sandbox.of(settings)) as sandbox:
        sandbox.warm(1)  # It takes as long to start as the rest of the server does to import.
        with _serving(settings, packs, sandbox, listener):
            yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


@contextmanager
def _serving(settings: Settings, packs: Sequence[Path], sandbox: Sandbox, listener: socket.socket) -> Iterator[None]:
    import uvicorn

    from bugs_buddy.server.application import create_app

    app, ready = create_app(settings, packs, sandbox, listener.getsockname()[0]), Future[asyncio.AbstractEventLoop]()
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        ws_max_size=MAX_FRAME_BYTES,
        ws_ping_timeout=None,  # A client whose loop is blocked by its model answers no pings.
        ws_per_message_deflate=False,  # It would cost more than the step, and 100 KB a connection.
        timeout_graceful_shutdown=_SECONDS_TO_CLOSE,
    )
    server = uvicorn.Server(config)
    logging.getLogger("uvicorn.error").addFilter(_is_worth_logging)

    async def serve() -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
        try:
            async with app.router.lifespan_context(app):
                ready.set_result(asyncio.get_running_loop())
                await server.serve([listener])
        except Exception as error:
            if ready.done():
                raise
            ready.set_exception(error)

    def run() -> None:
        with asyncio.Runner(loop_factory=_new_loop) as runner:
            runner.run(serve())

    thread = threading.Thread(target=run, name="bugs-buddy-server", daemon=True)
    thread.start()
    try:
        loop = ready.result()
        try:
            yield
        finally:
            with suppress(RuntimeError):  # The loop has failed, and has said why.
                asyncio.run_coroutine_threadsafe(app.state.service.drain(), loop).result()
    finally:
        server.should_exit = True
        thread.join()


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """uvicorn says in one line that it cut steps short in order to stop, and then prints a traceback for each."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


@contextmanager
def local_server(*, sandbox: SandboxLevel | None = None, token: str | None = None) -> Iterator[str]:
    """Runs a server on a free loopback port and yields its URL. Each argument overrides the environment's setting."""
    settings = Settings.from_environment()
    given = {"sandbox": sandbox or settings.sandbox, "token": token or settings.token}
    with running(settings.model_copy(update=given)) as url:
        yield url
