"""With no token, a user's own packs are for this machine alone."""

import asyncio
from urllib.parse import urlsplit

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from bugs_buddy import BadInputError, BugsBuddyEnv, ServerError
from bugs_buddy.core.config import Settings
from bugs_buddy.integrations.trl import task_rows
from bugs_buddy.packs.reading import bundled_pack
from bugs_buddy.sandbox import Sandbox
from bugs_buddy.server.application import create_app
from bugs_buddy.server.threaded import running
from tests.server.process import SERVE, serving
from tests.server.wire import ask, http_to, socket_to
from tests.support import named_pack

ROUTES = ["POST /reset", "POST /mcp", "GET /web/tasks", "GET /bugs_buddy/splits", "GET /metrics", "OPTIONS /step"]
SPACE = {"Host": "me-bugs.hf.space", "Origin": "https://me-bugs.hf.space", "X-Forwarded-For": "192.0.2.7"}


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return named_pack(tmp_path_factory.mktemp("own") / "pack")


@pytest.fixture(scope="module")
def url(pack):
    with running(Settings(), [pack]) as url:
        yield url


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "LOCALHOST", "[::1]"])
def test_this_machines_programs_and_the_servers_own_page_are_served(url, name):
    place = f"{name}:{urlsplit(url).port}"
    with http_to(url) as http, socket_to(url, origin=f"http://{place}") as socket:
        assert http.post("/reset", headers={"Host": place, "Origin": f"http://{place}"}).status_code == 200
        assert ask(socket, "reset")["type"] == "observation"


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, "addressed to 'rebound.example'"),
        ({"Host": "localhost.example"}, "addressed to"),
        ({"Host": "127.0.0.1.example"}, "addressed to"),
        ({"Host": "page.example@localhost"}, "addressed to"),
        ({"Origin": "https://page.example"}, "a page at 'https://page.example'"),
        ({"Origin": "http://localhost:1"}, "a page at"),
        ({"Origin": "null"}, "a page at"),
        ({"Origin": "http://["}, "a page at"),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, "another site's page"),
        ({"X-Forwarded-For": "127.0.0.1"}, "a proxy"),
        ({"Forwarded": "for=192.0.2.7"}, "a proxy"),
    ],
)
def test_anything_else_is_refused_on_every_route_with_the_cause_and_the_cure(url, headers, cause):
    with http_to(url, headers=headers) as http:
        assert http.get("/health").status_code == http.get("/web").status_code == 200
        for route in ROUTES:
            refused = http.request(*route.split())
            assert refused.status_code == 403 and "access-control-allow-origin" not in refused.headers
            assert all(words in refused.json()["message"] for words in (cause, "BUGS_BUDDY_TOKEN", "--open"))


def test_another_sites_page_cannot_open_a_socket(url):
    with pytest.raises(InvalidStatus, match="403") as raised, socket_to(url, origin="https://page.example"):
        pass
    assert b"BUGS_BUDDY_OPEN=1" in raised.value.response.body


async def test_the_client_passes_on_why_it_was_refused(url):
    async def proxy(reader, writer):
        request = await reader.readuntil(b"\r\n\r\n")
        answers, onward = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        onward.write(request.replace(b"\r\n", b"\r\nX-Forwarded-For: 192.0.2.7\r\n", 1))
        writer.write(await answers.readuntil(b'"SESSION_ERROR"}'))
        onward.close()
        writer.close()

    async with await asyncio.start_server(proxy, "127.0.0.1", 0) as listener:
        address = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        with pytest.raises(ServerError, match=r"through a proxy.*BUGS_BUDDY_TOKEN"):
            await BugsBuddyEnv(address).reset()
        with pytest.raises(ServerError, match=r"through a proxy.*BUGS_BUDDY_TOKEN"):
            await asyncio.to_thread(task_rows, address)


@pytest.mark.parametrize(("peer", "status"), [("192.0.2.7", 403), ("::ffff:192.0.2.7", 403), ("::ffff:127.0.0.1", 200)])
async def test_the_peers_address_counts_whatever_host_it_names(pack, monkeypatch, peer, status):
    monkeypatch.setenv("BUGS_BUDDY_TASKS", str(pack))
    app = create_app(Settings.from_environment())
    transport = httpx.ASGITransport(app, client=(peer, 5000))
    async with app.router.lifespan_context(app), httpx.AsyncClient(transport=transport) as http:
        assert (await http.post("http://localhost/reset")).status_code == status


async def test_it_does_not_start_on_an_address_where_it_could_serve_nobody(pack):
    app = create_app(Settings(), [pack], Sandbox(), "192.0.2.7")
    with pytest.raises(BadInputError, match=r"cannot serve on 192\.0\.2\.7.*BUGS_BUDDY_TOKEN"):
        await app.router.lifespan_context(app).__aenter__()


def test_a_token_or_the_bundled_pack_alone_is_served_from_anywhere(pack):
    for settings, packs in ((Settings(token="sesame"), [pack]), (Settings(), [bundled_pack()])):
        with running(settings, packs) as url, http_to(url, headers={**SPACE, "Authorization": "Bearer sesame"}) as http:
            assert http.post("/reset").status_code == 200


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "variables"), [(["--open"], {}), ([], {"BUGS_BUDDY_OPEN": "1"})])
def test_an_open_server_can_be_asked_for(pack, flags, variables):
    with serving([*SERVE, "--tasks", str(pack), *flags], **variables) as server, http_to(server.url) as http:
        assert http.post("/reset", headers=SPACE).status_code == http.post("/mcp", headers=SPACE).status_code == 200
