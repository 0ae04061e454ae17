import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.llm.service import calls, model_service, refuses
from tests.server.wire import ask, socket_to
from tests.support import named_pack

ONE_EASY = ("--difficulty", "easy", "--limit", "1")


async def test_eval_sums_up_and_writes_episodes_that_replay_to_the_same_score(cli, env, tmp_path, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # Only the main thread may set handlers.
    arguments = "eval", "--policy", "prover", *ONE_EASY, "--out", tmp_path / "out.jsonl", "--json"
    ended = await asyncio.to_thread(cli, *arguments, "--tasks", named_pack(tmp_path / "pack"))
    episode = json.loads((tmp_path / "out.jsonl").read_text())
    assert (ended.code, ended.json["episodes"], episode["format"]) == (0, 1, 1)
    assert ended.json["by_difficulty"] == {"easy": ended.json["mean_score"]} == {"easy": episode["score"]}
    replayed = await env.reset(task_id=episode["task_id"], replay=episode["actions"])
    assert (replayed.reward, replayed.observation.tool_output) == (episode["score"], episode["outputs"][-1])


def test_eval_of_a_model_prints_a_table(cli, monkeypatch):
    with model_service(monkeypatch, calls("no_such_tool")):
        ended = cli("eval", "--policy", "model", *ONE_EASY)
    assert (ended.code, ended.out.split()) == (0, ["tasks", "mean", "score", "easy", "0.00", "all", "1", "0.00"])


def test_eval_exits_with_1_when_the_models_service_fails(cli, monkeypatch):
    with model_service(monkeypatch, refuses(401)):
        ended = cli("eval", "--policy", "model", *ONE_EASY, "--json")
    assert (ended.code, ended.json["errors"], ended.json["mean_score"]) == (1, 1, None)


@pytest.mark.parametrize(
    ("command", "cure"),
    [
        ("eval --policy proover", "Did you mean 'prover'?"),
        ("eval --policy model", "MODEL_NAME"),
        ("eval --policy prover --limit 0", "limit"),
        ("serve --port 99999", "port"),
    ],
)
def test_bad_argument_exits_with_2_and_a_cure(cli, command, cure):
    ended = cli(*command.split())
    assert ended.code == 2 and cure in ended.err


def test_play_takes_short_lines_and_a_slip_costs_no_step(cli):
    lines = [
        "",
        "raed pricing.py",
        "read 'pricing.py",
        "r",
        "read pricing.py 27 end_line=27",
        "run_python print('a  b' + \"!\")",
        "submit pricing.py 27 'It adds the discount.'",
    ]
    ended = cli("play", "task_easy", typed="\n".join(lines))
    assert ended.code == 0 and len(ended.err.splitlines()) == 3
    assert "  27 |     final_price = price + discount\n" in ended.out
    assert "\na  b!\n" in ended.out and "Score 0.60" in ended.out


def test_play_with_json_prints_one_result_a_line_until_input_ends(cli):
    ended = cli("play", "task_easy", "--json", typed='help\n{"tool": "run_tests"}\n{oops\n')
    assert [json.loads(line)["observation"]["steps_remaining"] for line in ended.out.splitlines()] == [20, 19]


@pytest.mark.skipif(sys.platform != "linux", reason="Finds the server's children in /proc.")
def test_serve_stops_on_sigterm_and_leaves_no_process_or_folder(tmp_path):
    command = [Path(sys.executable).with_name("bugs-buddy"), "serve", "--port", "0", "--json"]
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            with socket_to(url) as socket:
                ask(socket, "reset", {"task_id": "task_easy"})
                assert ask(socket, "step", {"tool": "run_tests"})["type"] == "observation"
                assert processes_in(tmp_path)
                server.terminate()
                log = server.communicate(timeout=60)[1]
        finally:
            server.kill()
    assert url.startswith("http://127.0.0.1:") and server.returncode == 0 and b"Traceback" not in log
    assert processes_in(tmp_path) == list(tmp_path.iterdir()) == []


def processes_in(folder):
    def works_there(link):
        try:
            return os.readlink(link).startswith(str(folder))
        except OSError:
            return False

    return [pid for pid in os.listdir("/proc") if pid.isdigit() and works_there(f"/proc/{pid}/cwd")]
