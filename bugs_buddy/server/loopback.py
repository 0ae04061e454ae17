"""Runs the server on a thread of this process."""

from __future__ import annotations

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from bugs_buddy.config import SandboxLevel, Settings
from bugs_buddy.errors import BadInputError
from bugs_buddy.models import MAX_FRAME_BYTES

_GRACE_SECONDS = 5  # For steps in progress. Docker kills a container 10 s after asking it to stop.


@contextmanager
def running(settings: Settings, packs: Sequence[Path] = (), host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
    """Gives the server's URL once it is ready. Whatever stops it from starting is raised here, as itself."""
    import uvicorn

    from bugs_buddy.server.application import create_app

    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise BadInputError(f"Cannot listen on {host}:{port} ({error}). Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    app, ready = create_app(settings, packs), Future[None]()
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        ws_max_size=MAX_FRAME_BYTES,
        ws_ping_timeout=None,  # A client whose loop is blocked by its model answers no pings.
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    logging.getLogger("uvicorn.error").addFilter(_is_news)

    async def serve() -> None:
        try:
            async with app.router.lifespan_context(app):
                ready.set_result(None)
                await server.serve([listener])
        except Exception as error:
            if ready.done():
                raise
            ready.set_exception(error)

    thread = threading.Thread(target=lambda: asyncio.run(serve()), name="bugs-buddy-server", daemon=True)
    with listener:
        thread.start()
        try:
            ready.result()
            yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def _is_news(record: logging.LogRecord) -> bool:
    """uvicorn says in one line that it cut steps short in order to stop, and then prints a traceback for each."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


@contextmanager
def local_server(*, sandbox: SandboxLevel | None = None) -> Iterator[str]:
    """A server on a free loopback port, set up by the environment. `sandbox` overrides BUGS_BUDDY_SANDBOX."""
    settings = Settings.from_environment()
    with running(settings.model_copy(update={"sandbox": sandbox or settings.sandbox})) as url:
        yield url
