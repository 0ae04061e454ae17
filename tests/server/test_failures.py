"""What goes wrong with one episode, task or worker stays there."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BadInputError, PackError
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.env.host import Host
from bugs_buddy.packs.format import index_file, task_file
from bugs_buddy.packs.reading import bundled_pack
from bugs_buddy.server.threaded import running
from tests.server.wire import READ, ask, http_to, reply, send, socket_to, step

LOOP = "while True:\n    pass"


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    """Another server, whose task_medium is damaged, and its sandbox."""
    pack = shutil.copytree(bundled_pack(), tmp_path_factory.mktemp("second") / "pack")
    task_file(pack, "task_medium").write_text("{}")
    host = Host.of(Settings(), [pack])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Host, "of", lambda *_: host)
        with running(Settings()) as url:
            patch.undo()
            yield url, host.sandbox


def reply_after_killing_workers(socket, sandbox):
    while True:
        for pid in sandbox.worker_pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with suppress(TimeoutError):
            return json.loads(socket.recv(0.05))


def test_same_actions_give_the_same_bytes_on_two_servers_and_both_transports(server_url, second, library):
    options = {"task_id": "task_easy", "reward": "shaped"}
    actions = [
        {"tool": "run_tests"},
        {"tool": "inspect_function", "args": {"function_name": "get_final_price"}},
        {"tool": "read_fil"},
        {"tool": "submit_root_cause", "args": {**answer_to(library.load("task_easy")), "edits": []}},
    ]

    def frames(url):
        with socket_to(url) as socket:
            for kind, data in [("reset", options), *(("step", action) for action in actions)]:
                send(socket, kind, data)
                yield socket.recv(60)

    first = list(frames(server_url))
    assert first == list(frames(second[0]))
    with http_to(second[0]) as http:
        bodies = [http.post("/reset", json={**options, "episode_id": "e"}).text]
        bodies += [step(http, "e", action).text for action in actions]
    assert first == ['{"type":"observation","data":' + body.replace(',"episode_id":"e"', "") + "}" for body in bodies]


def test_damaged_task_is_refused_by_name_and_the_others_are_served(second):
    with socket_to(second[0]) as socket:
        error = ask(socket, "reset", {"task_id": "task_medium"})["data"]
        assert error["code"] == "FACTORY_ERROR" and "'task_medium'" in error["message"]
        assert ask(socket, "reset", {"task_id": "task_easy"})["type"] == "observation"


def test_looping_code_does_not_hold_up_another_episode(second):
    url, sandbox = second
    with socket_to(url) as looping, socket_to(url) as other:
        ask(looping, "reset", {"task_id": "task_easy", "tools": ["run_python"]})
        send(looping, "step", {"tool": "run_python", "args": {"code": LOOP}})
        ask(other, "reset", {"task_id": "task_easy"})
        for action in (READ, {"tool": "run_tests"}):
            assert ask(other, "step", action)["data"]["observation"]["tool_success"]
        # Had the loop run to its limit first, its reply would be an observation.
        assert reply_after_killing_workers(looping, sandbox)["type"] == "error"


def test_worker_killed_while_grading_gives_an_error_and_the_submission_can_be_repeated(second, library):
    url, sandbox = second
    answer = {**answer_to(library.load("task_easy")), "edits": []}
    with socket_to(url) as socket:
        ask(socket, "reset", {"task_id": "task_easy"})
        send(socket, "step", {"tool": "submit_root_cause", "args": {**answer, "witness": LOOP}})
        assert reply_after_killing_workers(socket, sandbox)["data"]["code"] == "EXECUTION_ERROR"
        assert ask(socket, "state")["data"]["step_count"] == 0
        send(socket, "step", {"tool": "submit_root_cause", "args": answer})
        assert reply(socket)["data"]["reward"] == 0.75


def test_damaged_index_stops_the_server_by_name(tmp_path):
    index_file(tmp_path).write_text("{")
    with pytest.raises(PackError, match=tmp_path.name), running(Settings(), [tmp_path]):
        pass


def test_plain_uvicorn_refuses_a_damaged_index_without_a_traceback(tmp_path):
    index_file(tmp_path).write_text("{")
    ended = subprocess.run(
        [sys.executable, "-m", "uvicorn", "bugs_buddy.server.app:app", "--port", "0"],
        env={**os.environ, "BUGS_BUDDY_TASKS": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert ended.returncode != 0
    assert f"{index_file(tmp_path)} is damaged" in ended.stderr and "Traceback" not in ended.stderr


def test_port_in_use_says_to_choose_another(server_url):
    with pytest.raises(BadInputError, match="--port"), running(Settings(), port=int(server_url.rpartition(":")[2])):
        pass
