"""`/mcp`, through the official SDK's client and by hand."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import pytest
from mcp import Client, MCPError

from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import SandboxError
from bugs_buddy.core.models import BugsBuddyObservation
from bugs_buddy.env.dispatch import Dispatcher
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.env.prompts import step_text
from bugs_buddy.env.toolbox import openai_tools, tool_schemas
from bugs_buddy.server.service import Service
from bugs_buddy.server.threaded import running
from tests.server.process import metrics
from tests.server.wire import READ, SUBMIT, ask, http_to, step
from tests.writing import BUG

STATELESS = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": STATELESS, "io.modelcontextprotocol/clientCapabilities": {}}
BEARER = {"Authorization": "Bearer sesame"}


@pytest.fixture
def name():
    return uuid4().hex


@pytest.fixture
def easy(name):
    return f"/mcp?episode_id={name}&task_id=task_easy"


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def rpc(http, path, method, params=None, headers=None):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    return http.post(path, content=body, headers=headers)


def call(http, path, action, headers=None):
    return rpc(http, path, "tools/call", {"name": action["tool"], "arguments": action.get("args")}, headers).json()


def session(http, path="/mcp?task_id=task_easy"):
    return {"Mcp-Session-Id": rpc(http, path, "initialize").headers["Mcp-Session-Id"]}


def outcome(http, name):
    return http.get("/result", params={"episode_id": name}).json()


def test_the_result_has_a_writers_bug_even_after_its_episode_is_closed(http, name):
    call(http, f"/mcp?episode_id={name}&task_id=task_medium&role=write", {"tool": "submit_bug", "args": BUG})
    rpc(http, "/mcp", "openenv/session/close", {"session_id": name})
    played = http.post("/reset", json={"bug": outcome(http, name)["bug"]}).json()
    assert BUG["report"].startswith(played["observation"]["bug_report"]["title"])


@pytest.mark.parametrize(("mode", "version"), [("auto", STATELESS), ("legacy", "2025-11-25")])
async def test_sdk_plays_to_full_marks_and_the_evaluator_reads_the_score(
    server_url, http, library, easy, name, mode, version
):
    task = library.load("task_easy")
    async with Client(server_url + easy, mode=mode) as client:
        assert client.protocol_version == version
        assert task.bug_report.description in client.instructions
        listed = [tool.name for tool in (await client.list_tools()).tools]
        assert listed == ["read_bug_report", *(tool["name"] for tool in tool_schemas())]
        assert (await client.call_tool("read_bug_report")).content[0].text == client.instructions
        assert (await client.call_tool("no such tööl")).is_error
        assert outcome(http, name)["score"] is None
        graded = await client.call_tool("submit_root_cause", answer_to(task))
        assert not graded.is_error and graded.content[0].text.startswith("Score 1.00")
    ended = outcome(http, name)
    assert (ended["done"], ended["score"], ended["steps"], ended["grade"]["fix"]) == (True, 1, 2, "correct")


async def test_sdk_gets_an_episode_for_each_connection_when_the_url_names_none(server_url):
    open_episodes = metrics(server_url)["bugs_buddy_open_episodes"]
    url = f"{server_url}/mcp?task_id=task_easy"
    async with Client(url) as first, Client(url) as second:
        for client in (first, second):
            assert (await client.call_tool(READ["tool"], READ["args"])).content[0].text.endswith("[Steps left: 19]")
    assert metrics(server_url)["bugs_buddy_open_episodes"] == open_episodes


async def test_connecting_again_resumes_and_gives_no_second_try(server_url, http, library, easy, name):
    async with Client(server_url + easy, mode="legacy") as client:
        assert (await client.call_tool("reset", {"task_id": "task_easy"})).is_error
    async with Client(server_url + easy) as client:
        assert client.instructions.endswith("[Steps left: 19]")
        await client.call_tool(SUBMIT["tool"], SUBMIT["args"])
    async with Client(server_url + easy, mode="legacy") as client:
        with pytest.raises(MCPError, match=r"its grade is final\.$"):
            await client.call_tool("submit_root_cause", answer_to(library.load("task_easy")))
    assert outcome(http, name)["score"] == 0.1


def test_same_actions_give_the_text_of_the_socket_and_no_hint(http, socket, easy, name):
    actions = [
        READ,
        {"tool": "run_tests"},
        {"tool": "read_fil"},
        {"tool": "read_file", "args": [1]},
        {"tool": "search_code", "args": {"query": "\ud800"}},
        SUBMIT,
    ]
    ask(socket, "reset", {"task_id": "task_easy", "reward": "shaped", "max_output_chars": 300})
    path = f"{easy}&reward=shaped&max_output_chars=300"
    assert not re.search("task_easy|difficulty|reward", rpc(http, path, "initialize").text)
    for action in actions:
        expected = ask(socket, "step", action)["data"]
        seen = BugsBuddyObservation(**expected["observation"])
        content = [{"type": "text", "text": step_text(seen)}]
        assert call(http, path, action)["result"] == {"content": content, "isError": not seen.tool_success}
        assert outcome(http, name)["reward"] == expected["reward"]


def test_query_holds_any_reset_option(http, name):
    path = f"/mcp?episode_id={name}&task_id=task_easy&tools=read_file,edit_file&tools=run_python&max_steps=2"
    path += f"&replay={json.dumps([READ])}"
    listed = [tool["name"] for tool in rpc(http, path, "tools/list").json()["result"]["tools"]]
    assert listed == ["read_bug_report", "edit_file", "read_file", "run_python", "submit_root_cause"]
    call(http, path, READ)
    assert [outcome(http, name)[field] for field in ("done", "score", "grade")] == [True, 0, None]
    assert "result" in rpc(http, path, "tools/list").json()
    other = rpc(http, path.replace(json.dumps([READ]), "[]"), "tools/list").json()
    assert "in use with another 'replay'" in other["error"]["message"]


@pytest.mark.parametrize("option", ["task_id=nope", "tsak_id=x", "seed=x", "tools=reset", "replay=[", "replay=3"])
def test_bad_option_is_named_when_the_client_connects(http, name, option):
    for path in (f"/mcp?{option}", f"/mcp?{option}&episode_id={name}"):
        error = rpc(http, path, "initialize").json()["error"]
        assert error["data"]["code"] == "VALIDATION_ERROR"
        assert any(f"'{part}" in error["message"] for part in option.split("="))
    assert http.get(f"/result?episode_id={name}").status_code == 404


def test_id_cannot_be_used_again_for_another_task(http, easy):
    rpc(http, easy, "initialize")
    assert "'task_id'" in rpc(http, easy.replace("easy", "hard"), "initialize").json()["error"]["message"]


def test_id_alone_joins_what_the_evaluator_began_and_begins_nothing(http, name):
    path = f"/mcp?episode_id={name}"
    assert rpc(http, path, "initialize").json()["error"]["data"]["code"] == "SESSION_ERROR"
    http.post("/reset", json={"episode_id": name, "task_id": "task_easy", "tools": ["read_file"]})
    assert len(rpc(http, path, "tools/list").json()["result"]["tools"]) == 3
    call(http, path, READ)
    assert step(http, name, READ).json()["observation"]["steps_remaining"] == 18


def test_first_calls_that_come_at_once_share_one_episode(http, easy, name):
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda _: call(http, f"{easy}&reward=shaped", READ), range(6)))
    assert outcome(http, name)["steps"] == 6


def test_server_failure_is_an_error_that_costs_nothing_and_is_counted(http, easy, name, monkeypatch):
    async def fail(*_):
        raise SandboxError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Dispatcher, "run", fail)
        error = call(http, easy, SUBMIT)["error"]
    assert (error["code"], error["data"]["code"]) == (-32603, "EXECUTION_ERROR")
    assert [outcome(http, name)[field] for field in ("steps", "score", "server_failures")] == [0, None, 1]
    assert "result" in call(http, easy, SUBMIT)


def test_token_capacity_metrics_and_drain_are_those_of_the_other_routes(monkeypatch):
    services, start = [], Service.__init__
    monkeypatch.setattr(Service, "__init__", lambda self, *given: services.append(self) or start(self, *given))
    with running(Settings(token="sesame", max_episodes=1)) as url, http_to(url) as http:
        assert [http.post("/mcp").status_code, http.get("/result?episode_id=a").status_code] == [401, 401]
        http.headers.update({**BEARER, "Origin": "https://page.example"})
        first = session(http)
        assert http.post("/reset").status_code == 503
        assert rpc(http, "/mcp", "initialize").json()["error"]["data"]["code"] == "CAPACITY_REACHED"
        assert http.delete("/mcp", headers=first).status_code == 204
        assert rpc(http, "/mcp", "tools/list", headers=first).status_code == 404
        call(http, "/mcp", SUBMIT, session(http))
        assert "bugs_buddy_score_count 1.0" in http.get("/metrics").text
        last = session(http)
        services[0].is_draining = True
        assert "stopping" in call(http, "/mcp", READ, last)["error"]["message"]


def test_idle_episode_keeps_its_score_and_begins_again_only_if_untouched():
    paths = {name: f"/mcp?episode_id={name}&task_id=task_easy" for name in ("graded", "started", "untouched")}
    with running(Settings(idle_seconds=0.5)) as url, http_to(url) as http:
        call(http, paths["graded"], SUBMIT)
        call(http, paths["started"], READ)
        rpc(http, paths["untouched"], "initialize")
        time.sleep(0.6)
        assert metrics(url)["bugs_buddy_open_episodes"] == 0
        for name in ("graded", "started"):
            assert "expired after 0.5 s" in rpc(http, paths[name], "initialize").json()["error"]["message"]
        assert "result" in call(http, paths["untouched"], READ)
        assert [outcome(http, name)["score"] for name in ("graded", "started")] == [0.1, None]


@pytest.mark.parametrize("wanted", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "1999", None, []])
def test_handshake_agrees_on_a_version(http, easy, wanted):
    agreed = rpc(http, easy, "initialize", {"protocolVersion": wanted}).json()["result"]["protocolVersion"]
    assert agreed == (wanted if str(wanted).startswith("20") else "2025-11-25")
    told = http.post(easy, json={"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert (told.status_code, told.content) == (202, b"")
    assert rpc(http, easy, "ping", headers={"MCP-Protocol-Version": agreed}).json()["result"] == {}
    assert http.get(easy).status_code == 405


def test_batch_is_answered_in_order_up_to_a_limit(http):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    replies = http.post("/mcp", json=[ping, {"jsonrpc": "2.0", "method": "notifications/x"}, {**ping, "id": "b"}])
    assert [reply["id"] for reply in replies.json()] == [1, "b"]
    assert http.post("/mcp", json=[ping] * 33).json()["error"]["code"] == -32600


@pytest.mark.parametrize(
    ("method", "params", "headers", "status", "code"),
    [
        ("tools/list", {}, {"MCP-Protocol-Version": "1999"}, 400, -32022),
        ("tools/list", {"_meta": META}, {"MCP-Protocol-Version": "2025-11-25"}, 400, -32020),
        ("tools/list", {}, {}, 400, -32602),
        ("tools/list", {"_meta": META}, {"Mcp-Method": "ping"}, 400, -32020),
        ("tools/call", {"_meta": META, "name": "run_tests"}, {"Mcp-Name": "read_file"}, 400, -32020),
        ("prompts/list", {"_meta": META}, {}, 404, -32601),
        ("tools/list", {"_meta": META}, {"Origin": "http://localhost.example"}, 403, -32600),
        ("tools/list", {"_meta": META}, {"Origin": "null"}, 403, -32600),
        ("tools/list", {"_meta": META}, {"Origin": "http://localhost:6274"}, 200, None),
    ],
)
def test_stateless_request_is_checked_as_the_specification_asks(http, easy, method, params, headers, status, code):
    reply = rpc(http, easy, method, params, {"MCP-Protocol-Version": STATELESS, "Mcp-Method": method, **headers})
    assert (reply.status_code, reply.json().get("error", {}).get("code")) == (status, code)


def test_no_odd_parameter_is_a_failure_of_the_server(http, easy):
    methods = ["initialize", "tools/list", "tools/call", "openenv/session/close", "server/discover", "\ud800"]
    for method in methods:
        for odd in (None, 3, [], {"a": [{}]}, "", "\ud800", float("nan")):
            for field in ("name", "arguments", "session_id", "_meta"):
                for path in (f"{easy}&max_steps=1000", "/mcp?task_id=nope"):
                    reply = rpc(http, path, method, {"name": "read_file", field: odd})
                    assert reply.status_code == 200 and reply.json().get("error", {}).get("code") != -32603
    assert http.delete("/mcp").status_code == 422
    assert http.delete("/mcp", headers={"Mcp-Session-Id": "nobody"}).status_code == 404


def test_schemas_come_in_openais_format(http):
    tools = http.get("/schema").json()["openai_tools"]
    assert tools == openai_tools() and {tool["type"] for tool in tools} == {"function"}
    assert [tool["function"]["name"] for tool in openai_tools(["edit_file"])] == ["edit_file", "submit_root_cause"]


def test_the_docs_example_runs(server_url, capsys):
    page = Path(__file__).parents[2] / "docs/environment/mcp.md"
    example = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S)[0]
    with ThreadPoolExecutor(1) as thread:  # It runs an event loop of its own.
        thread.submit(exec, example.replace("http://localhost:8000", server_url), {}).result()
    assert capsys.readouterr().out.endswith("0.6\n")
