import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from bugs_buddy.core.models import MAX_FRAME_BYTES
from bugs_buddy.env.grading.grader import answer_to
from tests.server.wire import READ, SUBMIT, step

POSTED = ["/reset", "/step", "/mcp", *(f"/bugs_buddy/{name}" for name in ("tasks", "task", "task_range"))]
ODD_BODIES = [
    b"hello",
    b"\xff\xfe\xfd",
    b"[]",
    b"NaN",
    b"[" * 200_000,
    b'{"seed": ' + b"9" * 100_000 + b"}",
    b'{"\\ud800": "\\ud800"}',
    b'{"episode_id": "\\ud800", "action": {}}',
    b'{"episode_id": [], "action": 3}',
    b'{"split": "\\ud800", "index": NaN}',
    b'{"jsonrpc": "2.0", "id": "\\ud800", "method": "tools/list"}',
]


def begin(http, **options):
    return http.post("/reset", json={"task_id": "task_easy", **options}).json()["episode_id"]


def test_episode_goes_on_across_requests_and_its_grade_is_final(http, library):
    episode = begin(http)
    assert step(http, episode, READ).json()["observation"]["steps_remaining"] == 19
    last = step(http, episode, {"tool": "submit_root_cause", "args": answer_to(library.load("task_easy"))}).json()
    assert (last["reward"], last["done"], last["episode_id"]) == (1.0, True, episode)
    assert step(http, episode, SUBMIT).status_code == 409
    assert http.get("/state", params={"episode_id": episode}).json()["files_read"] == ["pricing.py"]


@pytest.mark.parametrize("body", [{}, None])
def test_reset_needs_no_options(http, body):
    assert list(http.post("/reset", json=body).json()) == ["observation", "reward", "done", "episode_id"]


def test_unknown_episode_says_how_to_begin_one(http):
    response = step(http, "nobody's", READ)
    assert response.status_code == 404 and "POST /reset" in response.json()["message"]


def test_reset_with_an_id_in_use_replaces_that_episode(http):
    step(http, begin(http, episode_id="twice"), READ)
    begin(http, episode_id="twice")
    assert http.get("/state?episode_id=twice").json()["step_count"] == 0


@pytest.mark.parametrize("path", POSTED)
@pytest.mark.parametrize("kind", ["application/json", "text/plain"])
def test_odd_body_is_refused_with_a_reason(http, path, kind):
    for body in ODD_BODIES:
        response = http.post(path, content=body, headers={"Content-Type": kind})
        if path == "/mcp":
            assert response.json()["error"]["message"], body[:80]
        else:
            assert 400 <= response.status_code < 500, body[:80]
            assert set(response.json()) == {"detail", "message", "code"}


@pytest.mark.parametrize("path", ["/reset", "/mcp"])
def test_body_over_the_limit_is_refused_even_with_no_stated_length(http, path):
    headers, largest = {"Content-Type": "application/json"}, b"{}".ljust(MAX_FRAME_BYTES)
    assert http.post(path, content=largest, headers=headers).status_code == 200
    response = http.post(path, content=iter([largest, b" "]), headers=headers)
    assert response.status_code == 413 and "1,048,576 bytes" in response.json()["message"]


def test_concurrent_steps_on_one_episode_take_turns(http):
    episode = begin(http, max_steps=5)
    with ThreadPoolExecutor(8) as threads:
        responses = list(threads.map(lambda _: step(http, episode, {"tool": "run_tests"}), range(8)))
    left = [each.json()["observation"]["steps_remaining"] for each in responses if each.status_code == 200]
    assert sorted(left) == [0, 1, 2, 3, 4]
    assert sum(each.status_code == 409 for each in responses) == 3


def test_health_gives_the_sandbox_level(http):
    health = http.get("/health").json()
    assert health["status"] == "healthy"
    assert ("warning" in health) == (health["sandbox"] != "full")


def test_listed_task_can_be_reset_to(http):
    split = {"split": http.get("/bugs_buddy/splits").json()[0]["name"]}
    listed = http.post("/bugs_buddy/tasks", json=split).json()["tasks"]
    assert http.post("/bugs_buddy/num_tasks", json=split).json() == {"num_tasks": len(listed)}
    assert http.post("/bugs_buddy/task", json={**split, "index": 0}).json() == {"task": listed[0]}
    assert http.post("/bugs_buddy/task", json={**split, "index": len(listed)}).status_code == 422
    assert http.post("/bugs_buddy/task_range", json={**split, "start": 1}).json() == {"tasks": listed[1:]}
    assert http.post("/reset", json={"task_id": listed[0]["task_id"]}).status_code == 200


def test_mcp_lists_the_tools_and_never_reset(http):
    listed = http.post("/mcp", json={"jsonrpc": "2.0", "id": 7, "method": "tools/list"}).json()
    names = {tool["name"] for tool in listed["result"]["tools"] if tool["inputSchema"]["type"] == "object"}
    assert listed["id"] == 7 and "submit_root_cause" in names and "reset" not in names


def test_no_route_tells_an_answer(http, library):
    entry = next(entry for entry in library.entries if entry.id == "task_hard")
    episode, answer = begin(http, task_id=entry.id), answer_to(library.load(entry.id))
    bodies = {
        "/reset": {"task_id": entry.id},
        "/step": {"episode_id": episode, "action": {}},
        "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
    }
    said = [http.get("/openapi.json").text]
    for path, methods in json.loads(said[0])["paths"].items():
        for method in methods:
            body = bodies.get(path, {"split": entry.split, "index": 0}) if method == "post" else None
            url = f"{path.format(env_name='bugs_buddy')}?episode_id={episode}"
            said.append(http.request(method, url, json=body).raise_for_status().text)
    for secret in ("get_page", answer["edits"][0]["new"].strip(), answer["witness"].splitlines()[-1][:20]):
        assert secret not in "".join(said)
