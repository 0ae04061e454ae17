"""`bugs-buddy serve` runs the server in this process, or as replicas on a Ray cluster."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from bugs_buddy.cli.common import Json, Packs, Ray, print_result
from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BadInputError


def serve(
    host: Annotated[
        str | None, typer.Option(help="The address to listen on. By default 127.0.0.1, or with --ray each node's own.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one. Replicas count up from it.")] = 8000,
    packs: Packs = None,
    is_open: Annotated[
        bool, typer.Option("--open", help="With no token, serve your own packs to other machines and sites too.")
    ] = False,
    ray: Ray = None,
    replicas: Annotated[
        int | None, typer.Option(min=1, max=4096, help="How many servers to run with --ray. By default, one a node.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run the server."""
    from bugs_buddy.server.logs import json_logs

    if replicas and ray is None:
        raise BadInputError("--replicas needs --ray. Without Ray, run `bugs-buddy serve` once for each port.")
    settings = Settings.from_environment()
    if is_open:
        settings = settings.model_copy(update={"open": True})
    with contextlib.suppress(KeyboardInterrupt), json_logs(settings.log_level):
        if ray is None:
            _serve_here(settings, packs or (), host or "127.0.0.1", port, as_json)
        else:
            from bugs_buddy.integrations.ray.cluster import connected_to_cluster
            from bugs_buddy.integrations.ray.serving import Replicas

            with connected_to_cluster(ray) as output:
                servers = Replicas(settings, packs or (), host, port, replicas)
                servers.serve(lambda urls: print(_announcement(urls, as_json), file=output, flush=True))


def _serve_here(settings: Settings, packs: Sequence[Path], host: str, port: int, as_json: bool) -> None:
    from bugs_buddy.core.memory import use_one_heap
    from bugs_buddy.server.threaded import running

    use_one_heap()
    with running(settings, packs, host, port) as url:
        text = f"Serving on {url}. Play at {url}/web, or see the routes at {url}/docs. Ctrl-C stops it."
        print_result(as_json, {"url": url}, text)
        while True:
            time.sleep(0.25)  # Briefly: a signal that lands on another thread is handled only when this one wakes.


def _announcement(urls: list[str], as_json: bool) -> str:
    if as_json:
        return json.dumps({"urls": urls})
    return "\n".join(["Serving on these. Give a client the list as `base_url`. Ctrl-C stops them.", *urls])
