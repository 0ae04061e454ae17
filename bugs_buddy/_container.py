"""The server in a Docker container, published on loopback."""

from __future__ import annotations

import http.client
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress

import docker
from docker.errors import APIError, DockerException, ImageNotFound

from bugs_buddy.errors import ServerError

_PORT = "8000/tcp"


class Container:
    """Every method blocks."""

    def __init__(self, image: str, environment: Mapping[str, str], timeout: float) -> None:
        try:
            with ExitStack() as undo:
                client = undo.enter_context(closing(docker.from_env()))
                if not _has_image(client, image):
                    client.images.pull(image)
                # Not `containers.run`, which leaves behind a container that it could not start.
                self._container = client.containers.create(
                    image, detach=True, environment=dict(environment), ports={_PORT: ("127.0.0.1", 0)}
                )
                undo.callback(self._container.remove, force=True)
                self._container.start()
                self.url = f"http://127.0.0.1:{self._port_when_healthy(timeout)}"
                self._undo = undo.pop_all()
        except ImageNotFound:
            raise ServerError(f"Docker has no image {image!r}. Build it with `docker build -t {image} .`") from None
        except APIError as error:
            raise ServerError(f"Docker refused to run {image!r}: {error.explanation}") from error
        except (DockerException, OSError) as error:
            raise ServerError(f"Docker could not start {image!r}. Is its engine running? {error}") from error

    def remove(self) -> None:
        with suppress(DockerException, OSError):  # The container, or the engine, may be gone already.
            self._undo.close()

    def _port_when_healthy(self, timeout: float) -> int:
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            self._container.reload()
            if self._container.status in ("exited", "dead"):
                log = self._container.logs(tail=20).decode(errors="replace")
                raise ServerError(f"The container stopped before its server was ready:\n{log}")
            for binding in self._container.ports.get(_PORT) or ():
                connection = http.client.HTTPConnection("127.0.0.1", int(binding["HostPort"]), timeout=2)
                with closing(connection), suppress(OSError, http.client.HTTPException):
                    connection.request("GET", "/health")
                    if connection.getresponse().status == http.HTTPStatus.OK:
                        return connection.port
            time.sleep(0.2)
        raise ServerError(f"The container's server was not ready in {timeout:g} s. Give a longer `timeout`.")


def _has_image(client: docker.DockerClient, image: str) -> bool:
    try:
        client.images.get(image)
    except ImageNotFound:
        return False
    return True
