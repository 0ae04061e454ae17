"""`from_docker_image` with the real `docker` SDK. No real engine takes part: a stand-in answers on loopback."""

import json
import re
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from bugs_buddy import BugsBuddyEnv
from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import ServerError
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.server.threaded import running

ROOT = Path(__file__).parents[2]
LOG = b"Error: BUGS_BUDDY_SANDBOX is 'most'.\n"


class Engine:
    """The part of Docker's Engine API that we use, for one container. The image's name says how it behaves."""

    def __init__(self):
        self.images = {"bugs-buddy", "exits", "hangs", "unstartable", "private"}
        self.container = None
        self.created = []
        self.ports = {}
        self.servers = ExitStack()

    def answer(self, method, url, body):
        match method, re.sub(r"^/v[\d.]+", "", url.path).strip("/").split("/"):
            case "GET", ["version"]:
                return 200, {"ApiVersion": "1.44"}
            case "GET", ["images", name, "json"] if name.removesuffix(":latest") in self.images:
                variables = ["BUGS_BUDDY_TASKS=/pack"] if name == "private" else []
                return 200, {"Id": "sha256:1", "Config": {"Env": variables}}
            case "GET", ["images", name, "json"]:
                return 404, {"message": f"No such image: {name}"}
            case "POST", ["images", "create"] if "fromImage=published" in url.query:
                self.images.add("published")
                return 200, {"status": "Downloaded"}
            case "POST", ["images", "create"]:
                return 404, {"message": "pull access denied, repository does not exist or may require 'docker login'"}
            case "POST", ["containers", "create"]:
                self.container = body
                self.created.append(body)
                return 201, {"Id": "one"}
            case "POST", ["containers", "one", "start"]:
                return self._start()
            case "GET", ["containers", "one", "json"] if self.container:
                state = {"Status": "exited" if self.container["Image"] == "exits" else "running"}
                network = {"Ports": self.ports}
                return 200, {"Id": "one", "State": state, "Config": {"Tty": False}, "NetworkSettings": network}
            case "GET", ["containers", "one", "logs"]:
                return 200, b"\2\0\0\0" + len(LOG).to_bytes(4) + LOG
            case "DELETE", ["containers", "one"] if self.container:
                self.servers.close()
                self.container = None
                return 204, b""
        return 404, {"message": "No such container or route"}

    def _start(self):
        if self.container["Image"] == "unstartable":
            return 500, {"message": "no space left on device"}
        if self.container["Image"] in ("bugs-buddy", "published", "private"):
            variables = dict(each.split("=", 1) for each in self.container.get("Env", ()))
            url = self.servers.enter_context(running(Settings(token=variables.get("BUGS_BUDDY_TOKEN"))))
            self.ports = {"8000/tcp": [{"HostIp": "127.0.0.1", "HostPort": str(urlsplit(url).port)}]}
        return 204, b""


@pytest.fixture(autouse=True)
def _no_engine(monkeypatch, tmp_path):
    """No test here can reach the machine's own engine, or read its logins."""
    for name in ("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "config.json").write_text("{}")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def engine(_no_engine, monkeypatch):
    engine = Engine()

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            status, content = engine.answer(self.command, urlsplit(self.path), body)
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_DELETE = reply

    with HTTPServer(("127.0.0.1", 0), Handler) as server, engine.servers:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.server_port}")
        yield engine
        server.shutdown()


async def test_without_an_engine_the_error_says_so():
    with pytest.raises(ServerError, match=r"Docker could not start 'bugs-buddy'\. Is its engine running"):
        await BugsBuddyEnv.from_docker_image("bugs-buddy")


async def test_an_episode_is_played_and_the_container_removed(engine, library):
    variables = {"BUGS_BUDDY_MAX_EPISODES": "2"}
    async with await BugsBuddyEnv.from_docker_image("bugs-buddy", token="secret", env_vars=variables) as env:
        await env.reset(task_id="task_easy")
        result = await env.step({"tool": "submit_root_cause", "args": answer_to(library.load("task_easy"))})
        with pytest.raises(ServerError, match="token"):
            await BugsBuddyEnv(env.base_url).reset()

    assert result.reward == 1
    [asked] = engine.created
    assert sorted(asked["Env"]) == ["BUGS_BUDDY_MAX_EPISODES=2", "BUGS_BUDDY_TOKEN=secret"]
    assert [each["HostIp"] for each in asked["HostConfig"]["PortBindings"]["8000/tcp"]] == ["127.0.0.1"]
    assert engine.container is None


@pytest.mark.parametrize(
    ("image", "variables", "has_token"),
    [
        ("bugs-buddy", {}, False),
        ("bugs-buddy", {"BUGS_BUDDY_TASKS": "/pack"}, True),
        ("bugs-buddy", {"BUGS_BUDDY_SANDBOX": "partial"}, True),
        ("private", {}, True),
        ("private", {"BUGS_BUDDY_OPEN": "1"}, False),
    ],
)
async def test_own_packs_and_a_weak_sandbox_get_a_token_that_the_client_has(engine, image, variables, has_token):
    async with await BugsBuddyEnv.from_docker_image(image, env_vars=variables) as env:
        assert not (await env.reset(task_id="task_easy")).done
    assert any(each.startswith("BUGS_BUDDY_TOKEN=") for each in engine.created[0].get("Env", ())) == has_token


async def test_a_missing_image_is_pulled(engine):
    async with await BugsBuddyEnv.from_docker_image("published") as env:
        assert not (await env.reset(task_id="task_easy")).done


async def test_closing_survives_a_container_that_is_gone(engine):
    env = await BugsBuddyEnv.from_docker_image("bugs-buddy")
    engine.answer("DELETE", urlsplit("/containers/one"), None)
    await env.close()

    with pytest.raises(ServerError, match="Cannot reach"):
        await env.reset()


@pytest.mark.parametrize(
    ("image", "timeout", "message"),
    [
        ("unknown", 60, "docker build -t unknown"),
        ("unstartable", 60, "refused to run 'unstartable': no space left on device"),
        ("exits", 60, "stopped before its server was ready:\nError: BUGS_BUDDY_SANDBOX is 'most'"),
        ("hangs", 0.3, "not ready in 0.3 s"),
    ],
)
async def test_a_failed_start_is_explained_and_leaves_no_container(engine, image, timeout, message):
    with pytest.raises(ServerError, match=re.escape(message)):
        await BugsBuddyEnv.from_docker_image(image, timeout=timeout)

    assert engine.container is None


def test_the_image_and_the_scripts_use_the_same_uv():
    in_image = re.findall(r"uv==([\d.]+)", (ROOT / "Dockerfile").read_text())
    in_scripts = re.findall(r"^uv_version=([\d.]+)", (ROOT / "scripts/bootstrap.sh").read_text(), re.MULTILINE)

    assert len(in_image) == 1
    assert in_image == in_scripts
