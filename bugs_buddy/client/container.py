"""The server in a Docker container, published on loopback."""

from __future__ import annotations

import http.client
import secrets
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress

import docker
from docker.errors import APIError, DockerException, ImageNotFound

from bugs_buddy.core.errors import ServerError

_PORT, _TOKEN = "8000/tcp", "BUGS_BUDDY_TOKEN"


class Container:
    """Starts a container, and removes it again. Every method blocks."""

    def __init__(self, image: str, environment: Mapping[str, str], timeout: float) -> None:
        try:
            with ExitStack() as undo:
                client = undo.enter_context(closing(docker.from_env()))
                environment = _with_token_if_needed(environment, _variables_of(client, image))
                self.token = environment.get(_TOKEN)
                # Not `containers.run`, which leaves behind a container that it could not start.
                self._container = client.containers.create(
                    image, detach=True, environment=environment, ports={_PORT: ("127.0.0.1", 0)}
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


def _variables_of(client: docker.DockerClient, image: str) -> dict[str, str]:
    """Returns the environment that the image sets. The image is pulled if it is missing."""
    try:
        found = client.images.get(image)
    except ImageNotFound:
        found = client.images.pull(image)
    settings = (each.partition("=") for each in (found.attrs.get("Config") or {}).get("Env") or ())
    return {name: value for name, _, value in settings}


def _with_token_if_needed(given: Mapping[str, str], of_image: Mapping[str, str]) -> dict[str, str]:
    """Adds a random token if the server has the user's own packs or a weak sandbox.

    A container sees its host as another machine, so without one it would refuse us those packs. Under a weak sandbox it
    would also run the code of any page in the user's browser.
    """
    settings = {**of_image, **given}
    is_private = settings.get("BUGS_BUDDY_TASKS") or settings.get("BUGS_BUDDY_SANDBOX") in ("partial", "none")
    is_open = settings.get("BUGS_BUDDY_OPEN", "").lower() in ("1", "on", "t", "true", "y", "yes")
    if is_private and not is_open and not settings.get(_TOKEN):
        return {**given, _TOKEN: secrets.token_urlsafe()}
    return dict(given)
