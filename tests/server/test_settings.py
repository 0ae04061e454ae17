import time

import pytest
from websockets.exceptions import InvalidStatus

from bugs_buddy import BugsBuddyEnv, ServerError
from bugs_buddy.core.config import Settings
from bugs_buddy.server.threaded import running
from tests.server.wire import READ, SUBMIT, ask, http_to, socket_to, step

TOKEN = "sesame"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
EASY = {"task_id": "task_easy"}


@pytest.fixture(scope="module")
def url():
    """A server with a token and room for one episode. Each test leaves that room free."""
    with running(Settings(token=TOKEN, max_episodes=1)) as url:
        yield url


@pytest.mark.parametrize("header", [b"", b"Bearer wrong", b"Basic sesame", b"Bearer", b"Bearer s\xe9same"])
def test_only_health_is_open_without_the_token(url, header):
    with http_to(url, headers={b"Authorization": header}) as http:
        assert http.get("/health").status_code == 200
        for path in ("/docs", "/openapi.json", "/schema", "/state", "/bugs_buddy/splits", "/health/splits"):
            assert http.get(path).status_code == 401
        assert http.post("/reset").headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize("options", [{"additional_headers": BEARER}, {"subprotocols": [f"bearer.{TOKEN}"]}])
def test_socket_takes_the_token_as_a_header_or_a_subprotocol(url, options):
    with socket_to(url, **options) as socket:
        assert ask(socket, "state")["type"] == "state"
        assert socket.subprotocol == options.get("subprotocols", [None])[0]


@pytest.mark.parametrize("options", [{}, {"subprotocols": ["bearer.wrong"]}])
def test_socket_without_the_token_is_refused(url, options):
    with pytest.raises(InvalidStatus, match="403"), socket_to(url, **options):
        pass


async def test_client_sends_the_token_or_is_told_to(url):
    async with BugsBuddyEnv(url, token=TOKEN) as env:
        assert (await env.state()).step_count == 0
    with pytest.raises(ServerError, match="token="):
        await BugsBuddyEnv(url).state()


def test_both_transports_share_the_seats_and_an_ended_episode_frees_its_own(url):
    with http_to(url, headers=BEARER) as http, socket_to(url, additional_headers=BEARER) as socket:
        assert ask(socket, "reset", {"task_id": "missing"})["data"]["code"] == "VALIDATION_ERROR"
        episode = http.post("/reset", json=EASY).json()["episode_id"]
        assert ask(socket, "reset", EASY)["data"]["code"] == "CAPACITY_REACHED"
        step(http, episode, SUBMIT)
        assert [ask(socket, "reset", EASY)["type"] for _ in range(2)] == ["observation"] * 2
        refused = http.post("/reset", json=EASY)
        assert (refused.status_code, refused.json()["code"]) == (503, "CAPACITY_REACHED")
        assert ask(socket, "step", SUBMIT)["data"]["done"]


def test_dropped_connection_frees_its_seat(url):
    with socket_to(url, additional_headers=BEARER) as first:
        assert ask(first, "reset", EASY)["type"] == "observation"
    with socket_to(url, additional_headers=BEARER) as second:
        assert any(ask(second, "reset", EASY)["type"] == "observation" for _ in range(1000))
        ask(second, "step", SUBMIT)


def test_idle_episode_expires_and_frees_its_seat():
    with running(Settings(idle_seconds=0.05, max_episodes=1)) as url, http_to(url) as http:
        episode = http.post("/reset", json=EASY).json()["episode_id"]
        time.sleep(0.1)
        assert http.post("/reset", json=EASY).status_code == 200
        expired = step(http, episode, READ)
        assert expired.status_code == 404 and "expires after 0.05 s" in expired.json()["message"]
