import json
import re
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from bugs_buddy.core.config import Settings
from bugs_buddy.server import web
from bugs_buddy.server.threaded import running
from tests.server.process import wait_until
from tests.server.wire import ask, http_to, socket_to

pytestmark = pytest.mark.xdist_group("web")
STATIC = Path(web.__file__).with_name("static")
TOKEN = "sesame"


@pytest.fixture(scope="module")
def url():
    """A server with a token and room for one episode."""
    with running(Settings(token=TOKEN, max_episodes=1)) as url:
        yield url


def watching(url, task_id="task_easy", token=TOKEN):
    address = f"{url.replace('http', 'ws', 1)}/web/watch?task_id={task_id}"
    return connect(address, proxy=None, subprotocols=[f"bearer.{token}"])


def watch(url, task_id="task_easy"):
    with watching(url, task_id) as socket:
        return [json.loads(frame) for frame in socket]


def test_only_the_pages_own_files_are_open_without_the_token(url):
    with http_to(url) as http:
        assert http.get("/?__theme=dark").headers["Location"] == "web?__theme=dark"
        assert http.get("/web/").headers["Location"] == "../web"
        for path in ("/web", *(f"/web/static/{file.name}" for file in STATIC.iterdir() if file.suffix != ".html")):
            assert http.get(path).status_code == 200
        for path in ("/web/tasks", "/web/task", "/web/static/missing.js", "/web/static/..%2Fpage.py"):
            assert http.get(path).status_code == 401
        assert http.post("/web").status_code == 401
    with pytest.raises(InvalidStatus, match="403"), watching(url, token="wrong"):
        pass


def test_page_may_be_framed_and_is_not_sent_twice(http):
    page = http.get("/web")
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert "frame-ancestors" not in policy and "X-Frame-Options" not in page.headers
    assert http.get("/web", headers={"If-None-Match": page.headers["ETag"]}).status_code == 304
    assert http.get("/web/static/missing.js").status_code == 404


def test_page_names_no_other_host_and_parses_no_markup():
    for file in STATIC.iterdir():
        text = file.read_text(encoding="utf-8").replace('xmlns="http://www.w3.org/2000/svg"', "")
        assert not re.search(r"https?://|innerHTML|outerHTML|insertAdjacentHTML", text), file.name


@pytest.mark.parametrize("encoding", ["gzip", "identity"])
def test_listing_has_each_tasks_summary_and_title_and_no_more(http, library, encoding):
    tasks = http.get("/web/tasks", headers={"Accept-Encoding": encoding}).json()["tasks"]
    titles = {task["id"]: task.pop("title") for task in tasks}
    assert tasks == [entry.summary for entry in library.entries]
    assert titles["task_easy"] == library.load("task_easy").bug_report.title


@pytest.mark.slow
def test_watching_gives_what_a_client_would_get(server_url, socket):
    opening, *turns = watch(server_url)
    assert opening == ask(socket, "reset", {"task_id": "task_easy"})
    assert [turn["data"] for turn in turns] == [ask(socket, "step", turn["action"])["data"] for turn in turns]
    assert turns[-1]["data"]["reward"] == 1


def test_watching_takes_a_seat_and_gives_it_back(url):
    with socket_to(url, subprotocols=[f"bearer.{TOKEN}"]) as player:
        ask(player, "reset", {"task_id": "task_easy"})
        assert [frame["data"]["code"] for frame in watch(url)] == ["CAPACITY_REACHED"]

    def is_seat_free():
        return watch(url, "missing")[0]["data"]["code"] == "VALIDATION_ERROR"

    wait_until(is_seat_free)
    with watching(url) as leaver:
        assert json.loads(leaver.recv(60))["type"] == "observation"
    wait_until(is_seat_free)
